"""Reads CSV, TSV and columns that are lined up with spaces.

Arrow reads a regular file. At the first thing that it cannot be trusted with, a ragged row or a
quote that spans lines, Python's slower reader takes over, which can say what and where that is.
"""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from bnframe.core.errors import DataError, OptionError
from bnframe.files.streams import reading as opened
from bnframe.hooks.documents import detect_encoding
from bnframe.rows.csv_output import unguarded
from bnframe.rows.headers import ROW_NAMES, Rows, find_header, is_filled, usual_width
from bnframe.rows.notes import Note, Tally
from bnframe.rows.reading import Reading
from bnframe.rows.separators import ANY_GAPS, WIDE_GAPS, find_separator, first_rows, split_rows
from bnframe.rows.sources import TEXT, Source, text_batches, text_schema, without_blank_rows

_BLOCK = 2**22  # bytes; also the longest that a cell may be
_EXCELS_HINT = re.compile(r'(?i)"?sep=([^\r\n"])"?[\r\n]+')
_SWALLOWED = Note(
    "with a quoted cell over several lines that look like rows themselves; if the quotes are "
    "stray, remove them",
    "row",
    serious=True,
)


class DelimitedFile(Source):
    """A text file whose encoding, separator and header have been settled."""

    def __init__(self, path: str, reading: Reading, expected: Collection[str]) -> None:
        self._path = path
        self._encoding = encoding_of(path, reading.encoding)
        above = reading.rows_above_header
        lines = _first_lines(text_lines(path, self._encoding), above)

        delimiter = reading.delimiter
        if lines and (hint := _EXCELS_HINT.fullmatch(lines[0])):
            delimiter, lines, above = delimiter or hint[1], lines[1:], above + 1
        self._separator = find_separator(lines, delimiter, expected)
        self.semicolons = self._separator == ";"

        sample = first_rows(lines, self._separator)
        rows = [cells for cells, _ in sample]
        header = find_header(rows, reading.header_row, expected)
        self._lines_above = above + sum(len(taken) for _, taken in sample[: header.rows])
        self.notes: list[Note] = list(header.notes)
        body = [row for row in rows[header.rows :] if is_filled(row)]
        # R names no column for its row names. With commas it quotes, unless told otherwise.
        like_r = self._separator not in ",;" or lines[0].startswith('"') or reading.header_row
        names = self._as_wide_as(body, header.names, bool(like_r))
        if reading.delimiter is None:
            self._doubt_separator(names, body)
        self.schema = text_schema(unguarded(pa.array(names, pa.string())).to_pylist())

    def batches(self, tally: Tally) -> Iterator[Any]:
        for batch in self._plain_batches(tally):
            yield pa.record_batch(
                [unguarded(column) for column in batch.columns], schema=self.schema
            )

    def _as_wide_as(self, body: Rows, names: list[str], like_r: bool) -> list[str]:
        """The header's names, with one more if the rows plainly have an unnamed column."""
        width = usual_width([names, *body])
        if width == len(names):
            return names
        problem = f"the header has {len(names)} columns and the rows have {width}"
        if width != len(names) + 1:
            raise DataError(f"{problem}; --header-row or --delimiter can say how it is laid out")
        if not any(row[-1].strip() for row in body):  # each row ends in a separator
            return [*names, ""]
        if len({row[0] for row in body}) < len(body):
            raise DataError(f"{problem}; give the header a name for each")
        if not like_r:
            raise DataError(
                f"{problem}; if the first holds row names, say where the header is with "
                "--header-row"
            )
        self.notes.append(Note(f"{problem}, so the first was taken for row names"))
        return [ROW_NAMES, *names]

    def _doubt_separator(self, names: Sequence[str], body: Rows) -> None:
        remedy = "if that is wrong, name the separator with --delimiter"
        if self._separator in (" ", WIDE_GAPS, ANY_GAPS):
            self.notes.append(Note(f"the cells were split at spaces; {remedy}"))
        elif len(names) == 1 and body:
            marks = set(re.findall(r"[^\w.\-]", names[0].strip()))
            if any(2 * sum(mark in row[0] for row in body) > len(body) for mark in marks):
                text = f"{names[0]!r:.50} was taken for the name of a single column; {remedy}"
                self.notes.append(Note(text, serious=True))

    def _plain_batches(self, tally: Tally) -> Iterator[Any]:
        done = 0
        fits_arrow = len(self._separator) == 1 and self._separator.isascii()
        if fits_arrow and len(self.schema) > 1:  # with one column, empty lines count
            try:
                for batch in self._regular_batches():
                    if any(map(_has_line_break, batch.columns)):
                        break
                    done += batch.num_rows
                    yield without_blank_rows(batch, tally)
                else:
                    return
            except (pa.ArrowInvalid, UnicodeError):
                pass
        yield from text_batches(self._checked_rows(done, tally), self.schema, tally)

    def _regular_batches(self) -> Iterator[Any]:
        places = [str(place) for place in range(len(self.schema))]
        with Path(self._path).open("rb") as file:
            compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        with pyarrow.csv.open_csv(
            pa.input_stream(self._path, compression),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK,
                skip_rows=self._lines_above,
                column_names=places,
                encoding=self._encoding,
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, TEXT)),
        ) as reader:
            yield from reader

    def _checked_rows(self, skip: int, tally: Tally) -> Iterator[list[str]]:
        """The rows after the first `skip` that are not empty lines."""
        csv.field_size_limit(max(csv.field_size_limit(), _BLOCK))
        lines = itertools.islice(text_lines(self._path, self._encoding), self._lines_above, None)
        line, width = self._lines_above + 1, len(self.schema)
        try:
            for cells, taken in split_rows(lines, self._separator):
                if len(taken) > 1:
                    self._check_quotes(taken, line, tally)
                if skip:
                    skip -= bool(cells)
                elif len(cells) == width:
                    yield cells
                elif not is_filled(cells):
                    yield []
                else:
                    hint = "; is a quote left open?" if taken[0].count('"') % 2 else ""
                    raise DataError(
                        f"the header has {width} columns and a row has {len(cells)}, on line "
                        f"{line:,}: {taken[0].rstrip()!r:.80}{hint}"
                    )
                line += len(taken)
        except csv.Error:
            raise DataError(
                f"line {line:,} opens a quote that is never closed, or has a cell of over 4 MiB"
            ) from None

    def _check_quotes(self, taken: Sequence[str], line: int, tally: Tally) -> None:
        """A row of several lines has either a cell with line breaks or a stray quote."""
        separator = " " if self._separator == ANY_GAPS else self._separator
        try:
            next(csv.reader(taken, delimiter=separator, strict=True))
        except csv.Error:
            raise DataError(
                f"line {line:,} opens a quote that is not closed at the end of a cell: "
                f"{taken[0].rstrip()!r:.80}"
            ) from None
        filled = [text for text in taken if text.strip()]
        like_rows = [text for text in filled if text.count(separator) == len(self.schema) - 1]
        if len(like_rows) > max(len(filled) / 2, 1):
            tally[_SWALLOWED] += 1


def encoding_of(path: str, given: str | None) -> str:
    """The encoding given, or else the one that the start of a file is in."""
    if given:
        return given
    with opened(path, DataError) as file:
        head = file.read(_BLOCK)
    # Cut at the end of a line, so as not to split a character.
    return detect_encoding(head if len(head) < _BLOCK else head[: max(head.rfind(b"\n"), 2)])


def text_lines(path: str, encoding: str) -> Iterator[str]:
    """The lines of a file, with their ends as they are."""
    with opened(path, DataError) as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
            first = text.readline(_BLOCK).removeprefix("\ufeff")
            if "\0" in first:
                raise DataError("this is not CSV, TSV, ARFF, Parquet or xlsx")
            if first:
                yield first
            yield from text
        except UnicodeError:
            raise DataError(
                f"the text is not all {encoding}; name the right encoding with --encoding"
            ) from None
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}") from None


def _first_lines(lines: Iterator[str], above: int) -> list[str]:
    """Enough lines to tell the layout from, starting below the first `above`."""
    kept, size = [], 0
    for line in itertools.islice(lines, above, above + 2000):
        kept.append(line)
        size += len(line)
        if size > _BLOCK and len(kept) > 1:
            break
    return kept


def _has_line_break(column: Any) -> bool:
    characters = column.dictionary.buffers()[2]
    text = b"" if characters is None else characters.to_pybytes()
    return b"\n" in text or b"\r" in text
