"""Reads the filled cells of a workbook's sheets.

The cells are taken from the XML, since openpyxl, when it streams a sheet, tells neither of merged
cells nor of a formula that has no saved value. In that XML, `c` is a cell, `r` its address, `t` its
type, `s` its style, `f` its formula and `v` its saved value.
"""

from __future__ import annotations

import bisect
import datetime
import io
import itertools
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from bnframe import FormatError, TooLargeError
from bnframe_formats.workbook import layout

TOP_ROWS = 30
"""A header is looked for among this many filled rows."""

_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"  # how such a file begins
_WORKBOOK_PART = "xl/workbook.xml"
_LINKS_PART = "xl/_rels/workbook.xml.rels"

# What zipfile, zlib, lxml and openpyxl raise for a damaged or foreign file.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


class Percentage(float):
    """A number that is shown with a percent sign. It is 0.3 for 30%."""


@dataclass(frozen=True)
class NoValue:
    """A cell with an error or an uncalculated formula. It is a mistake only if it is needed."""

    problem: str


Value: TypeAlias = str | float | bool | datetime.date | datetime.time | NoValue
Row: TypeAlias = dict[int, Value]
"""The filled cells of a row, by the number of their column."""

_NOT_CALCULATED = NoValue(
    "the formula has no saved value; open the workbook in a spreadsheet and save it, so that it "
    "is calculated"
)


@dataclass(frozen=True)
class Cell:
    """A place in a workbook. Rows and columns count from 1."""

    sheet: str
    row: int
    column: int

    @property
    def address(self) -> str:
        return f"{get_column_letter(self.column)}{self.row}"

    def __str__(self) -> str:
        return f"sheet {self.sheet!r}, cell {self.address}"

    def mistake(self, problem: object) -> FormatError:
        """The error for a problem with this cell."""
        return FormatError(f"{self}: {problem}")


@dataclass(frozen=True)
class Sheet:
    """A sheet's filled rows, in order and by their numbers. Text has no outer spaces."""

    title: str
    rows: dict[int, Row]

    def cell(self, row: int, column: int) -> Cell:
        return Cell(self.title, row, column)

    def top_rows(self) -> list[tuple[int, Row]]:
        """The rows among which the header must be."""
        return list(itertools.islice(self.rows.items(), TOP_ROWS))

    def rows_below(self, header: int) -> list[tuple[int, Row]]:
        return [(number, row) for number, row in self.rows.items() if number > header]

    def columns_below(self, header: int) -> set[int]:
        """The columns that have anything below a header."""
        return {column for _, row in self.rows_below(header) for column in row}


class Workbook:
    """An xlsx file, whose sheets are read when they are asked for."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(_OLD_OR_ENCRYPTED):
            raise FormatError(
                "this is an old or encrypted Excel file; save it as xlsx, with no password"
            )
        self._cells_left = layout.MAX_FILLED_CELLS
        self._texts: list[str] = []
        self._date_styles: set[str] = set()
        self._percent_styles: set[str] = set()
        self._parts: dict[str, str] = {}  # the member of the zip file for each sheet's title
        self._epoch = WINDOWS_EPOCH
        with _damage_reported():
            self._archive = zipfile.ZipFile(io.BytesIO(data))
            self._check_unpacked_size()
            self._read_contents()

    @property
    def titles(self) -> list[str]:
        return list(self._parts)

    @property
    def has_comments(self) -> bool:
        """Whether any cell has a comment or a note attached to it."""
        return any("comments" in member.casefold() for member in self._archive.namelist())

    def sheet(self, title: str, only_top: bool = False) -> Sheet:
        """Read a sheet. The size that it claims to have is ignored, since it is often wrong."""
        rows: dict[int, Row] = {}
        merged_ranges = []
        number = 0
        with _damage_reported():
            for element in self._elements(self._parts[title], "row", "mergeCell"):
                if str(element.tag).endswith("mergeCell"):
                    merged_ranges.append(element.attrib["ref"])
                    continue
                number = int(element.get("r", number + 1))
                if row := self._read_row(element):
                    self._check_row(title, number, row)
                    rows[number] = row
                if only_top and len(rows) == TOP_ROWS:
                    break
            sheet = Sheet(title, dict(sorted(rows.items())))
            self._fill_merged_cells(sheet, merged_ranges)
        return sheet

    def _check_unpacked_size(self) -> None:
        if sum(member.file_size for member in self._archive.infolist()) > layout.MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"the workbook unpacks to over {layout.MAX_UNPACKED_BYTES >> 20} MiB, which is the "
                "limit for one that holds a network"
            )

    def _read_contents(self) -> None:
        """Find the sheets, and read the texts and the styles that they share."""
        sheet_parts = {}
        for link in self._elements(_LINKS_PART, "Relationship"):
            kind = link.attrib["Type"]
            part = posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")
            if kind.endswith("/worksheet"):
                sheet_parts[link.attrib["Id"]] = part
            elif kind.endswith("/sharedStrings"):
                self._texts = [_rich_text(item) for item in self._elements(part, "si")]
            elif kind.endswith("/styles"):
                self._read_styles(part)

        for element in self._elements(_WORKBOOK_PART, "workbookPr", "sheet"):
            if element.get("date1904") in ("1", "true"):
                self._epoch = MAC_EPOCH
            for attribute, value in element.items():
                # A sheet that holds only a chart has no part among those with cells.
                if attribute.endswith("}id") and value in sheet_parts:
                    self._parts[_unescaped(element.attrib["name"])] = sheet_parts.pop(value)
        if len(self._parts) > layout.MAX_SHEETS:
            raise TooLargeError(f"the workbook has more than {layout.MAX_SHEETS:,} sheets")

    def _read_styles(self, part: str) -> None:
        """Find the styles that show a number as a date or as a percentage."""
        formats = dict(BUILTIN_FORMATS)
        for group in self._elements(part, "numFmts", "cellXfs"):
            for custom in group.iterfind("{*}numFmt"):
                formats[int(custom.attrib["numFmtId"])] = custom.attrib["formatCode"]
            for position, style in enumerate(group.iterfind("{*}xf")):
                code = formats.get(int(style.get("numFmtId", 0)), "")
                if is_date_format(code):
                    self._date_styles.add(str(position))
                elif "%" in code and '"%' not in code and "\\%" not in code:
                    # A quoted or escaped sign is only shown, and does not scale the number.
                    self._percent_styles.add(str(position))

    def _elements(self, part: str, *names: str) -> Iterator[etree._Element]:
        """The elements with these names, each of which is emptied once it has been used."""
        tags = [f"{{*}}{name}" for name in names]
        with self._archive.open(part) as xml:
            for _, element in etree.iterparse(xml, tag=tags, resolve_entities=False):
                yield element
                element.clear()

    def _read_row(self, element: etree._Element) -> Row:
        row: Row = {}
        column = 0
        for cell in element.iterchildren("{*}c"):
            address = cell.get("r")
            letters = address.rstrip("0123456789") if address else None
            column = column_index_from_string(letters) if letters else column + 1
            value = self._read_cell(cell)
            if value != "":
                row[column] = value
        return row

    def _read_cell(self, cell: etree._Element) -> Value:
        """A cell's saved value, or an empty text if it is empty."""
        saved, has_formula = None, False
        for child in cell.iterchildren(etree.Element):
            tag = str(child.tag)
            if tag.endswith("}v"):
                saved = child.text or ""
            elif tag.endswith("}f"):
                has_formula = True
            elif tag.endswith("}is"):
                return _rich_text(child)

        kind = cell.get("t", "n")
        if kind == "str" and saved is not None:  # a formula that gives text, which may be empty
            return _unescaped(saved).strip()
        if not saved:
            return _NOT_CALCULATED if has_formula else ""
        if kind == "n":
            return self._styled(float(saved), cell.get("s"))
        if kind == "s":
            return self._texts[int(saved)]
        if kind == "b":
            return saved in ("1", "true")
        if kind == "d":
            date: datetime.date = from_ISO8601(saved)
            return date
        return NoValue(f"the cell has the error {saved:.20}; mend its formula, or type the value")

    def _styled(self, number: float, style: str | None) -> Value:
        if style in self._percent_styles:
            return Percentage(number)
        if style not in self._date_styles:
            return number
        try:
            date: datetime.date = from_excel(number, self._epoch)
        except (OverflowError, ValueError):
            return number  # no date is that early or that late
        return date

    def _check_row(self, title: str, number: int, row: Row) -> None:
        if not 1 <= number <= layout.MAX_ROWS or max(row) > layout.MAX_COLUMNS:
            raise TooLargeError(
                f"sheet {title!r} has a cell outside Excel's {layout.MAX_ROWS:,} rows and "
                f"{layout.MAX_COLUMNS:,} columns"
            )
        self._count_cells(title, len(row))

    def _count_cells(self, title: str, count: int) -> None:
        self._cells_left -= count
        if self._cells_left < 0:
            raise TooLargeError(
                f"sheet {title!r} takes the workbook past the limit of "
                f"{layout.MAX_FILLED_CELLS:,} filled cells"
            )

    def _fill_merged_cells(self, sheet: Sheet, ranges: list[str]) -> None:
        """Copy the value of each merged range down its first column, in the filled rows.

        It is not copied across, since a title or a name that spans columns stands only once.
        """
        numbers = list(sheet.rows)
        for merged in ranges:
            left, top, _, bottom = range_boundaries(merged)
            value = sheet.rows.get(top, {}).get(left)
            if value is None:
                continue
            covered = numbers[bisect.bisect(numbers, top) : bisect.bisect(numbers, bottom)]
            self._count_cells(sheet.title, len(covered))
            for number in covered:
                sheet.rows[number][left] = value


def _rich_text(element: etree._Element) -> str:
    """The text of a cell, which comes in several runs if its parts have different fonts."""
    runs = [*element.iterfind("{*}t"), *element.iterfind("{*}r/{*}t")]
    return "".join(_unescaped(run.text or "") for run in runs).strip()


def _unescaped(text: str) -> str:
    """Text with each `_x000D_` as its character. The escapes are UTF-16, so two may make one."""
    units: bytes = unescape(text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        problem = str(error).partition("\n")[0]
        raise FormatError(f"this is not a readable xlsx workbook: {problem}") from None
