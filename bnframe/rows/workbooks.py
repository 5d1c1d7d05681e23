"""Reads the table in an Excel workbook, as Excel would show it."""

from __future__ import annotations

import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS

from bnframe.core.errors import DataError, TooLargeError, listing, muted, suggestion
from bnframe.core.limits import MAX_SHEET_ROWS, MAX_WORKBOOK_BYTES, format_bytes
from bnframe.core.values import StateNames, text_of
from bnframe.rows.headers import SAMPLE_ROWS, Rows, find_header, most_expected_names
from bnframe.rows.notes import Note, Tally
from bnframe.rows.reading import ReadOptions
from bnframe.rows.sources import Source, text_batches, text_schema

_COVER_ROWS = 2  # a sheet with no more filled rows than this is a cover, and not a table
_ERROR_CELL = Note(
    "with an error such as #N/A or #DIV/0!: counted as missing", "cell", serious=True
)
_MERGED = Note("of merged cells: every row and column in it has its value", "range")
_MERGED_HEADER = Note(
    "the header has cells merged across columns; if the columns' own names are in the row below, "
    "name that row with `header_row`",
    serious=True,
)
_RECALCULATE = "open the workbook in a spreadsheet and save it, so that they are calculated"

# What zipfile, zlib, lxml and openpyxl raise for a damaged or foreign file.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class _CellRange(NamedTuple):
    """A rectangle of cells. Its bounds count from 1, and are part of it."""

    left: int
    top: int
    right: int
    bottom: int


class Workbook(Source):
    """The sheet of a workbook that holds its table."""

    def __init__(self, path: str, reading: ReadOptions, expected: Collection[str]) -> None:
        self._path = path
        self._decimal = reading.decimal
        samples = self._sample_sheets(reading)
        self._sheet = _choose_sheet(samples, expected)
        sample = samples.pop(self._sheet, [])

        self._width = max(map(len, sample), default=0)
        header = find_header([self._pad(row) for row in sample], reading.header_row, expected)
        self._rows_above = reading.rows_above_header + header.rows
        self.schema = text_schema(header.names)

        self.notes = list(header.notes)
        if samples:
            self.notes.append(_unread_sheets_note(self._sheet, samples))
        elif reading.sheet is not None and reading.sheet.casefold() != self._sheet.casefold():
            self.notes.append(Note(f"sheet {reading.sheet} was taken to be {self._sheet!r}"))

    def batches(self, tally: Tally) -> Iterator[Any]:
        with _open_workbook(self._path) as book:
            sheet = book[self._sheet]
            merged, formula_notes = _merges_and_formulas(sheet)
            tally.update(formula_notes)
            row_count = 0
            for batch in text_batches(self._body(sheet, merged, tally), self.schema, tally):
                row_count += batch.num_rows
                yield batch
        if formula_notes and row_count == 0:
            raise DataError(f"the rows are formulas with no saved value; {_RECALCULATE}")

    def _body(self, sheet: Any, merged: Sequence[_CellRange], tally: Tally) -> Iterator[list[str]]:
        """The rows below the header. Each is as wide as the table, or is an empty list."""
        header_row = self._rows_above
        if any(cells.top == header_row and cells.left < cells.right for cells in merged):
            tally[_MERGED_HEADER] = 1
        merged_below = [cells for cells in merged if cells.top > header_row]
        tally[_MERGED] += len(merged_below)

        rows = itertools.islice(self._rows(sheet, tally), header_row, None)
        for row in _fill_merged_cells(rows, header_row + 1, merged_below):
            yield self._pad(row) if row else row

    def _sample_sheets(self, reading: ReadOptions) -> dict[str, list[list[str]]]:
        """The first rows of each sheet that could hold the table, by the sheet's title."""
        with _open_workbook(self._path) as book:
            if reading.sheet is None:
                sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            else:
                titles = [sheet.title for sheet in book.worksheets]
                sheets = [book[_find_sheet(reading.sheet, titles)]]
            above = reading.rows_above_header
            samples = {sheet.title: self._sample(sheet, above) for sheet in sheets}
        not_empty = {title: rows for title, rows in samples.items() if any(rows)}
        return not_empty or samples

    def _sample(self, sheet: Any, above: int) -> list[list[str]]:
        """The first rows below those `above`, however many empty ones they start with."""
        sample, filled = [], 0
        for row in itertools.islice(self._rows(sheet, Tally()), above, None):
            sample.append(row)
            if row:
                filled += 1
            if filled == SAMPLE_ROWS:
                break
        return sample

    def _rows(self, sheet: Any, tally: Tally) -> Iterator[list[str]]:
        """Every row from the first, without the empty cells at its end."""
        sheet.reset_dimensions()  # Some programs record a sheet's size wrongly.
        rows = sheet.iter_rows()
        for rows_read in itertools.count(0, SAMPLE_ROWS):
            with muted(UserWarning):  # openpyxl warns of features that hold no data.
                chunk = list(itertools.islice(rows, SAMPLE_ROWS))
            if not chunk:
                return
            # openpyxl makes an empty row for each number that is skipped, however many they are.
            if rows_read + len(chunk) > MAX_SHEET_ROWS:
                raise DataError(
                    f"the sheet {sheet.title!r} goes past Excel's last row, {MAX_SHEET_ROWS:,}"
                )
            for cells in chunk:
                texts = [self._text(cell, tally) for cell in cells]
                while texts and not texts[-1]:
                    texts.pop()
                yield texts

    def _text(self, cell: Any, tally: Tally) -> str:
        """A cell as text. An error such as #N/A is counted, and gives an empty text."""
        value = cell.value
        if value is None:
            return ""
        if cell.data_type == "e":
            tally[_ERROR_CELL] += 1
            return ""
        if isinstance(value, str):
            return _decode_escapes(value) if "_x" in value else value
        if isinstance(value, float):
            # This text will be read with the decimal mark that the user named, so write that one.
            return text_of(value).replace(".", self._decimal or ".")
        return str(value) if isinstance(value, int) else text_of(value)

    def _pad(self, row: list[str]) -> list[str]:
        """A row with empty cells added, up to the width of the table."""
        if len(row) > self._width:
            raise DataError(
                f"the cell {row[-1]!r:.40} is to the right of every column of the header"
            )
        return row + [""] * (self._width - len(row))


def sheet_titles(path: str) -> list[str]:
    """The titles of all the sheets of a workbook, hidden or not."""
    with _open_workbook(path) as book:
        return list(book.sheetnames)


def _find_sheet(given: str, titles: Sequence[str]) -> str:
    """The title of the sheet that a user gave by its name, or by its number from 1."""
    place = StateNames(titles).loosely(given)
    if place is None and given.isdecimal() and len(given) < 10 and 1 <= int(given) <= len(titles):
        place = int(given) - 1
    if place is None:
        raise DataError(f"there is no sheet {given!r}; {suggestion(given, titles)}")
    return titles[place]


def _choose_sheet(samples: Mapping[str, Rows], expected: Collection[str]) -> str:
    """The first sheet with the most expected columns, or else the first that is not a cover."""
    name_counts = {title: most_expected_names(rows, expected) for title, rows in samples.items()}
    # One name in a row is not enough, since a sheet that only describes the columns has that.
    if max(name_counts.values(), default=0) > 1:
        return max(name_counts, key=lambda title: name_counts[title])

    cell_counts = {title: sum(map(len, rows)) for title, rows in samples.items()}
    for title, count in cell_counts.items():
        if count >= max(cell_counts.values()) / 4:
            return title
    return ""  # No sheet is visible.


def _unread_sheets_note(chosen: str, others: Mapping[str, Rows]) -> Note:
    text = f"only the sheet {chosen!r} was read, and not {listing(map(repr, others))}"
    for rows in others.values():
        filled_rows = [row for row in rows if row]
        if len(filled_rows) > _COVER_ROWS:
            return Note(f"{text}; to read another, name it with `sheet`")
    return Note(text)


def _merges_and_formulas(sheet: Any) -> tuple[list[_CellRange], Tally]:
    """A sheet's merged ranges, and a note of the formulas that were never calculated.

    openpyxl tells of neither when it streams values, so they are taken from the sheet's XML.
    There, `c` is a cell, `f` its formula, `v` its saved value, `t` its type and `r` its address.
    """
    merged, unsaved = [], []
    formula_count = zero_count = 0
    with sheet._get_source() as xml:
        elements = etree.iterparse(xml, tag=("{*}row", "{*}mergeCell"), resolve_entities=False)
        for _, element in elements:
            if etree.QName(element).localname == "mergeCell":
                merged.append(_CellRange(*range_boundaries(element.get("ref"))))
            for cell in element.iterfind("{*}c[{*}f]"):
                formula_count += 1
                saved = cell.findtext("{*}v")
                if saved == "0":
                    zero_count += 1
                # An empty value is a true result only if the formula gives text.
                if saved is None or (saved == "" and cell.get("t") != "str"):
                    unsaved.append(cell.get("r", "a cell"))
            element.clear()

    notes = Tally()
    if unsaved:
        text = f"with no saved value, first in {unsaved[0]}: counted as missing; {_RECALCULATE}"
        notes[Note(text, "formula", serious=True)] = len(unsaved)
    elif formula_count > 0 and zero_count == formula_count:  # as XlsxWriter leaves them
        text = f"all with the saved value 0; if a program wrote them, {_RECALCULATE}"
        notes[Note(text, "formula", serious=True)] = zero_count
    return merged, notes


def _fill_merged_cells(
    rows: Iterator[list[str]], first_row: int, merged: Sequence[_CellRange]
) -> Iterator[list[str]]:
    """Give every cell of a merged range the value that the file has only in its first."""
    by_top_row = defaultdict(list)
    for cells in merged:
        by_top_row[cells.top].append(cells)

    active: list[tuple[_CellRange, str]] = []  # the ranges that cover this row, with their values
    for number, row in enumerate(rows, first_row):
        for cells in by_top_row.get(number, ()):
            if cells.left <= len(row) and row[cells.left - 1]:
                active.append((cells, row[cells.left - 1]))
        active = [(cells, value) for cells, value in active if cells.bottom >= number]

        for cells, value in active:
            row += [""] * (cells.right - len(row))
            row[cells.left - 1 : cells.right] = [value] * (cells.right - cells.left + 1)
        yield row


def _decode_escapes(text: str) -> str:
    """Text with each `_x000D_` as its character. The escapes are UTF-16, so two may make one."""
    units: bytes = unescape(text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """Read the workbook's shared texts with their escapes as they are.

        openpyxl's method drops the `_x005F_` that keeps real text from looking like an escape.
        """
        part = self.package.find(SHARED_STRINGS)
        if not part:
            return
        with self.archive.open(part.PartName[1:]) as xml:
            for _, element in etree.iterparse(xml, tag="{*}si", resolve_entities=False):
                self.shared_strings.append(Text.from_tree(element).content)
                element.clear()


@contextmanager
def _open_workbook(path: str) -> Iterator[Any]:
    """Open a workbook to stream its values. Damage that shows within the block is a DataError."""
    try:
        with Path(path).open("rb") as file:
            unpacked_size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked_size > MAX_WORKBOOK_BYTES:
                limit = format_bytes(MAX_WORKBOOK_BYTES)
                raise TooLargeError(f"the workbook unpacks to over {limit}; save it as CSV")
            with muted(UserWarning):
                reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
                reader.read()
            yield reader.wb
    except _DAMAGE_ERRORS as error:
        problem = str(error).partition("\n")[0]
        raise DataError(f"this is not a readable xlsx workbook: {problem}") from None
