"""Reads the table in an Excel workbook, as Excel would show it."""

from __future__ import annotations

import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS

from bnframe.core.errors import DataError, TooLargeError, listing, muted, suggestion
from bnframe.core.limits import MAX_WORKBOOK_BYTES, format_bytes
from bnframe.core.values import StateNames, text_of
from bnframe.rows.headers import SAMPLE, Rows, columns_named, find_header
from bnframe.rows.notes import Note, Tally
from bnframe.rows.reading import Reading
from bnframe.rows.sources import Source, text_batches, text_schema

_COVER_ROWS = 2  # a sheet with no more than this is not a table that anyone would ask for
_ERROR = Note("with an error such as #N/A or #DIV/0!: counted as missing", "cell", serious=True)
_MERGED = Note("of merged cells: every row and column in it has its value", "range")
_MERGED_HEADER = Note(
    "the header has cells merged across columns; if the columns' own names are in the row below, "
    "name that row with --header-row",
    serious=True,
)
_RECALCULATE = "open the workbook in a spreadsheet and save it, so that they are calculated"

# What zipfile, zlib, lxml and openpyxl raise for a damaged or foreign file.
_DAMAGE = (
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


class Workbook(Source):
    """The sheet of a workbook that holds its table."""

    def __init__(self, path: str, reading: Reading, expected: Collection[str]) -> None:
        self._path, self._decimal = path, reading.decimal
        above = reading.rows_above_header
        with _opened(path) as book:
            titles = [sheet.title for sheet in book.worksheets]
            if reading.sheet is None:
                sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            else:
                sheets = [book[_named_sheet(reading.sheet, titles)]]
            samples = {sheet.title: self._sample(sheet, above) for sheet in sheets}
        samples = {title: rows for title, rows in samples.items() if any(rows)} or samples

        self._sheet = _table_sheet(samples, expected)
        sample = samples.pop(self._sheet, [])
        self._width = max(map(len, sample), default=0)
        header = find_header([self._padded(row) for row in sample], reading.header_row, expected)
        self._rows_above = above + header.rows
        self.schema = text_schema(header.names)
        self.notes = list(header.notes)
        if samples:
            text = f"only the sheet {self._sheet!r} was read, and not {listing(map(repr, samples))}"
            if any(sum(map(bool, rows)) > _COVER_ROWS for rows in samples.values()):
                text += "; to read another, name it with --sheet"
            self.notes.append(Note(text))
        elif reading.sheet is not None and reading.sheet.casefold() != self._sheet.casefold():
            self.notes.append(Note(f"sheet {reading.sheet} was taken to be {self._sheet!r}"))

    def batches(self, tally: Tally) -> Iterator[Any]:
        with _opened(self._path) as book:
            sheet = book[self._sheet]
            merged, uncalculated = _merges_and_formulas(sheet)
            if any(top == self._rows_above and left < right for left, top, right, _ in merged):
                tally[_MERGED_HEADER] = 1
            merged = [cells for cells in merged if cells[1] > self._rows_above]
            tally[_MERGED] += len(merged)
            tally.update(uncalculated)
            body = itertools.islice(self._rows(sheet, tally), self._rows_above, None)
            rows = _unmerged(body, self._rows_above + 1, merged)
            padded = (row and self._padded(row) for row in rows)
            found = 0
            for batch in text_batches(padded, self.schema, tally):
                found += batch.num_rows
                yield batch
        if uncalculated and not found:
            raise DataError(f"the rows are formulas with no saved value; {_RECALCULATE}")

    def _sample(self, sheet: Any, above: int) -> list[list[str]]:
        """The first rows below those `above`, however many empty ones they start with."""
        sample, filled = [], 0
        for row in itertools.islice(self._rows(sheet, Tally()), above, None):
            sample.append(row)
            filled += bool(row)
            if filled == SAMPLE:
                break
        return sample

    def _rows(self, sheet: Any, tally: Tally) -> Iterator[list[str]]:
        """Every row from the first, without the empty cells at its end."""
        sheet.reset_dimensions()  # which some programs record wrongly
        rows = sheet.iter_rows()
        while True:
            with muted(UserWarning):  # openpyxl's, about features that hold no data
                chunk = list(itertools.islice(rows, SAMPLE))
            if not chunk:
                return
            for cells in chunk:
                texts = [self._text(cell, tally) for cell in cells]
                while texts and not texts[-1]:
                    texts.pop()
                yield texts

    def _text(self, cell: Any, tally: Tally) -> str:
        value = cell.value
        if value is None:
            return ""
        if cell.data_type == "e":
            tally[_ERROR] += 1
            return ""
        if isinstance(value, str):
            return _unescaped(value) if "_x" in value else value
        if isinstance(value, float):  # written as the sheet's numbers in text are said to be
            return text_of(value).replace(".", self._decimal or ".")
        return str(value) if isinstance(value, int) else text_of(value)

    def _padded(self, row: list[str]) -> list[str]:
        if len(row) > self._width:
            raise DataError(
                f"the cell {row[-1]!r:.40} is to the right of every column of the header"
            )
        return row + [""] * (self._width - len(row))


def _named_sheet(given: str, titles: Sequence[str]) -> str:
    place = StateNames(titles).loosely(given)
    if place is None and given.isdecimal() and 1 <= int(given[:9]) <= len(titles):
        place = int(given) - 1
    if place is None:
        raise DataError(f"there is no sheet {given!r}; {suggestion(given, titles)}")
    return titles[place]


def _table_sheet(samples: Mapping[str, Rows], expected: Collection[str]) -> str:
    """The first sheet with the most expected columns, or else that is too full to be a cover."""
    named = {title: columns_named(rows, expected) for title, rows in samples.items()}
    if max(named.values(), default=0) > 1:  # a sheet that explains the columns has one in a row
        return max(named, key=named.__getitem__)
    cells = {title: sum(map(len, rows)) for title, rows in samples.items()}
    return next((title for title, count in cells.items() if 4 * count >= max(cells.values())), "")


def _merges_and_formulas(sheet: Any) -> tuple[list[tuple[int, ...]], Tally]:
    """A sheet's merged ranges, and a note of the formulas that were never calculated.

    openpyxl tells of neither when it streams values, so they are taken from the sheet's XML.
    """
    merged, unsaved = [], []
    formulas = zeros = 0
    with sheet._get_source() as xml:
        for _, element in etree.iterparse(
            xml, tag=("{*}row", "{*}mergeCell"), resolve_entities=False
        ):
            if etree.QName(element).localname == "mergeCell":
                merged.append(range_boundaries(element.get("ref")))
            for cell in element.iterfind("{*}c[{*}f]"):
                saved = cell.findtext("{*}v")
                formulas += 1
                zeros += saved == "0"
                if saved is None or (not saved and cell.get("t") != "str"):
                    unsaved.append(cell.get("r", "a cell"))
            element.clear()

    notes = Tally()
    if unsaved:
        text = f"with no saved value, first in {unsaved[0]}: counted as missing; {_RECALCULATE}"
        notes[Note(text, "formula", serious=True)] = len(unsaved)
    elif zeros == formulas > 0:  # as XlsxWriter leaves them
        text = f"all with the saved value 0; if a program wrote them, {_RECALCULATE}"
        notes[Note(text, "formula", serious=True)] = zeros
    return merged, notes


def _unmerged(
    rows: Iterator[list[str]], first_row: int, merged: Sequence[tuple[int, ...]]
) -> Iterator[list[str]]:
    """Give every cell of a merged range the value that the file has only in its first."""
    starting = defaultdict(list)
    for left, top, right, bottom in merged:
        starting[top].append((left, right, bottom))
    active: list[tuple[int, int, int, str]] = []
    for number, row in enumerate(rows, first_row):
        for left, right, bottom in starting.get(number, ()):
            if left <= len(row) and row[left - 1]:
                active.append((left, right, bottom, row[left - 1]))
        active = [each for each in active if each[2] >= number]
        for left, right, _, value in active:
            row += [""] * (right - len(row))
            row[left - 1 : right] = [value] * (right - left + 1)
        yield row


def _unescaped(text: str) -> str:
    """Text with each `_x000D_` as its character. The escapes are UTF-16, so two may make one."""
    units: bytes = unescape(text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """openpyxl's own drops the `_x005F_` that keeps real text from looking like an escape."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, element in etree.iterparse(xml, tag="{*}si", resolve_entities=False):
                    self.shared_strings.append(Text.from_tree(element).content)
                    element.clear()


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with Path(path).open("rb") as file:
            if sum(i.file_size for i in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
                limit = format_bytes(MAX_WORKBOOK_BYTES)
                raise TooLargeError(f"the workbook unpacks to over {limit}; save it as CSV")
            with muted(UserWarning):
                reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
                reader.read()
            yield reader.wb
    except _DAMAGE as error:
        problem = str(error).partition("\n")[0]
        raise DataError(f"this is not a readable xlsx workbook: {problem}") from None
