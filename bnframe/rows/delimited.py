"""Reads CSV, TSV and columns that are lined up with spaces.

The separator and the header are worked out from the first lines. Arrow's fast reader then reads
the rows for as long as they are regular. At a row of the wrong length, or a quote that spans
lines, Python's slower reader takes over, because it can say what is wrong and on which line.
"""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from bnframe.core.errors import DataError, OptionError
from bnframe.files.streams import GZIP_MAGIC
from bnframe.files.streams import reading as open_for_reading
from bnframe.hooks.documents import detect_encoding
from bnframe.rows.csv_output import remove_guards
from bnframe.rows.headers import ROW_NAMES, Rows, find_header, is_filled, usual_width
from bnframe.rows.notes import Note, Tally
from bnframe.rows.reading import ReadOptions
from bnframe.rows.separators import ANY_GAPS, WIDE_GAPS, find_separator, first_rows, split_rows
from bnframe.rows.sources import TEXT, Source, text_batches, text_schema, without_blank_rows
from bnframe.rows.threads import imap

_BLOCK_BYTES = 2**22  # also the longest that a cell may be

# Each column of a piece has a cost of its own, so a wide table is read in larger pieces.
_PIECE_BYTES = 2**21
_COLUMNS_PER_PIECE = 128
_MAX_PIECE_BYTES = 2**25

_SAMPLE_LINES = 2000

# Excel lets a first line such as `sep=;` name the separator.
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=([^\r\n"])"?[\r\n]+')
_ROWS_IN_QUOTES = Note(
    "with a quoted cell over several lines that look like rows themselves; if the quotes are "
    "stray, remove them",
    "row",
    serious=True,
)


class DelimitedFile(Source):
    """A text file whose encoding, separator and header have been settled."""

    def __init__(self, path: str, reading: ReadOptions, expected: Collection[str]) -> None:
        self._path = path
        self._encoding = encoding_of(path, reading.encoding)
        skipped = reading.rows_above_header
        lines = _first_lines(text_lines(path, self._encoding), skipped)

        delimiter = reading.delimiter
        separator_line = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
        if separator_line:
            delimiter = delimiter or separator_line[1]
            lines = lines[1:]
            skipped += 1
        self._separator = find_separator(lines, delimiter, expected)
        self.semicolons = self._separator == ";"

        sample = first_rows(lines, self._separator)
        rows = [cells for cells, _ in sample]
        header = find_header(rows, reading.header_row, expected)
        header_lines = sum(len(row_lines) for _, row_lines in sample[: header.rows])
        self._lines_above = skipped + header_lines
        self.notes: list[Note] = list(header.notes)

        # R leaves the column of row names out of its header. A file from R that is separated by
        # commas or semicolons has its names in quotes, unless R was told otherwise.
        may_have_row_names = (
            self._separator not in ",;" or lines[0].startswith('"') or bool(reading.header_row)
        )
        body = [row for row in rows[header.rows :] if is_filled(row)]
        names = self._complete_header(header.names, body, may_have_row_names)
        if reading.delimiter is None:
            self._note_uncertain_separator(names, body)
        self.schema = text_schema(remove_guards(pa.array(names, pa.string())).to_pylist())

    def batches(self, tally: Tally) -> Iterator[Any]:
        for batch in self._raw_batches(tally):
            columns = batch.columns
            if b"'" in _characters(batch):
                columns = [remove_guards(column) for column in columns]
            yield pa.record_batch(columns, schema=self.schema)

    def _complete_header(self, names: list[str], body: Rows, may_have_row_names: bool) -> list[str]:
        """The header's names, with one more if the rows plainly have an unnamed column."""
        width = usual_width([names, *body])
        if width == len(names):
            return names
        problem = f"the header has {len(names)} columns and the rows have {width}"
        if width != len(names) + 1:
            raise DataError(f"{problem}; `header_row` or `delimiter` can say how it is laid out")
        if not any(row[-1].strip() for row in body):  # each row ends in a separator
            return [*names, ""]
        first_cells = {row[0] for row in body}
        if len(first_cells) < len(body):  # row names never repeat
            raise DataError(f"{problem}; give the header a name for each")
        if not may_have_row_names:
            raise DataError(
                f"{problem}; if the first holds row names, say where the header is with "
                "`header_row`"
            )
        self.notes.append(Note(f"{problem}, so the first was taken for row names"))
        return [ROW_NAMES, *names]

    def _note_uncertain_separator(self, names: Sequence[str], body: Rows) -> None:
        """Tell the user if the separator that was worked out may well be wrong."""
        remedy = "if that is wrong, name the separator with `delimiter`"
        if self._separator in (" ", WIDE_GAPS, ANY_GAPS):
            self.notes.append(Note(f"the cells were split at spaces; {remedy}"))
        elif len(names) == 1 and _may_hide_separator(names[0], body):
            text = f"{names[0]!r:.50} was taken for the name of a single column; {remedy}"
            self.notes.append(Note(text, serious=True))

    def _raw_batches(self, tally: Tally) -> Iterator[Any]:
        """The rows from Arrow's reader while they are regular, and the rest from Python's."""
        rows_read = 0
        is_one_byte = len(self._separator) == 1 and self._separator.isascii()
        # Arrow skips empty lines, which in a table of one column are missing cells.
        if is_one_byte and len(self.schema) > 1:
            try:
                for batch in self._arrow_batches():
                    characters = _characters(batch)
                    if b"\n" in characters or b"\r" in characters:
                        break
                    rows_read += batch.num_rows
                    yield without_blank_rows(batch, tally)
                else:
                    return  # Arrow has read the whole file.
            except (pa.ArrowInvalid, UnicodeError):
                pass  # Python's reader will meet the same problem, and explain it.
        yield from text_batches(self._python_rows(rows_read, tally), self.schema, tally)

    def _arrow_batches(self) -> Iterator[Any]:
        # The columns are numbered, since their true names may repeat.
        numbered = [str(place) for place in range(len(self.schema))]
        with Path(self._path).open("rb") as file:
            compression = "gzip" if file.read(2) == GZIP_MAGIC else None
        stream = pa.input_stream(self._path, compression)
        if codecs.lookup(self._encoding).name != "utf-8":
            stream = pa.transcoding_input_stream(stream, self._encoding, "utf-8")

        def parse(numbered_piece: tuple[int, memoryview]) -> Any:
            number, piece = numbered_piece
            return pyarrow.csv.read_csv(
                pa.BufferReader(piece),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(piece) + 1,
                    skip_rows=self._lines_above if number == 0 else 0,
                    column_names=numbered,
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, TEXT)),
            )

        size = min(_PIECE_BYTES * math.ceil(len(numbered) / _COLUMNS_PER_PIECE), _MAX_PIECE_BYTES)
        with stream:
            for table in imap(parse, enumerate(_whole_lines(stream, size))):
                yield from table.to_batches()

    def _python_rows(self, skip: int, tally: Tally) -> Iterator[list[str]]:
        """The rows after the `skip` that Arrow has read. A blank row is an empty list."""
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK_BYTES))
        lines = itertools.islice(text_lines(self._path, self._encoding), self._lines_above, None)
        line_number = self._lines_above + 1
        width = len(self.schema)
        try:
            for cells, row_lines in split_rows(lines, self._separator):
                if len(row_lines) > 1:
                    self._check_quotes(row_lines, line_number, tally)
                if skip:
                    if cells:  # Arrow does not count empty lines as rows
                        skip -= 1
                elif len(cells) == width:
                    yield cells
                elif not is_filled(cells):
                    yield []
                else:
                    hint = "; is a quote left open?" if row_lines[0].count('"') % 2 else ""
                    raise DataError(
                        f"the header has {width} columns and a row has {len(cells)}, on line "
                        f"{line_number:,}: {row_lines[0].rstrip()!r:.80}{hint}"
                    )
                line_number += len(row_lines)
        except csv.Error:
            raise DataError(
                f"line {line_number:,} opens a quote that is never closed, or has a cell of over "
                "4 MiB"
            ) from None

    def _check_quotes(self, row_lines: Sequence[str], line_number: int, tally: Tally) -> None:
        """Check that a row spans lines because a cell has line breaks, and not a stray quote."""
        separator = " " if self._separator == ANY_GAPS else self._separator
        try:
            # A strict reader refuses a quote that closes in the middle of a cell.
            list(csv.reader(row_lines, delimiter=separator, strict=True))
        except csv.Error:
            raise DataError(
                f"line {line_number:,} opens a quote that is not closed at the end of a cell: "
                f"{row_lines[0].rstrip()!r:.80}"
            ) from None

        # Two stray quotes make a valid cell out of all the rows between them.
        filled = [line for line in row_lines if line.strip()]
        like_rows = [line for line in filled if line.count(separator) == len(self.schema) - 1]
        if len(like_rows) > 1 and len(like_rows) > len(filled) / 2:
            tally[_ROWS_IN_QUOTES] += 1


def encoding_of(path: str, given: str | None) -> str:
    """The encoding given, or else the one that the start of a file is in."""
    if given:
        return given
    with open_for_reading(path, DataError) as file:
        head = file.read(_BLOCK_BYTES)
    if len(head) == _BLOCK_BYTES:
        # Cut at the end of a line, so as not to split a character, but keep a byte order mark.
        head = head[: max(head.rfind(b"\n"), 2)]
    return detect_encoding(head)


def text_lines(path: str, encoding: str) -> Iterator[str]:
    """The lines of a file, with their ends as they are."""
    with open_for_reading(path, DataError) as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
            first = text.readline(_BLOCK_BYTES).removeprefix("\ufeff")
            if "\0" in first:
                raise DataError("this is not CSV, TSV, ARFF, Parquet or xlsx")
            if first:
                yield first
            yield from text
        except UnicodeError:
            raise DataError(
                f"the text is not all {encoding}; name the right encoding with `encoding`"
            ) from None
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}") from None


def _first_lines(lines: Iterator[str], above: int) -> list[str]:
    """Enough lines to tell the layout from, starting below the first `above`."""
    kept, size = [], 0
    for line in itertools.islice(lines, above, above + _SAMPLE_LINES):
        kept.append(line)
        size += len(line)
        if size > _BLOCK_BYTES and len(kept) > 1:
            break
    return kept


def _may_hide_separator(name: str, body: Rows) -> bool:
    """Whether a punctuation mark in the name of the only column is also in most of its cells."""
    for mark in set(re.findall(r"[^\w.\-]", name.strip())):
        cells_with_mark = sum(mark in row[0] for row in body)
        if cells_with_mark > len(body) / 2:
            return True
    return False


def _characters(batch: Any) -> bytes:
    """The distinct cells of every column, run together. They are a string array's third buffer."""
    return b"".join(column.dictionary.buffers()[2] or b"" for column in batch.columns)


def _whole_lines(stream: Any, size: int) -> Iterator[memoryview]:
    """A stream in pieces that end where a line does, and that Arrow can thus read on their own.

    Its own streaming reader has one thread, and keeps dozens of pieces in memory.
    """
    piece = stream.read(size)
    while following := stream.read(size):
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r") + 1
        if len(piece) - end > _BLOCK_BYTES:
            raise pa.ArrowInvalid("the line is too long")
        if end:
            yield memoryview(piece)[:end]
        piece = piece[end:] + following
    yield memoryview(piece)
