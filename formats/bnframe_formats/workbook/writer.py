"""Lays out a network as the sheets of a workbook.

XlsxWriter does the writing, since openpyxl cannot save a formula together with its value.
"""

from __future__ import annotations

import datetime
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from bnframe import Loss, Network, TooLargeError
from bnframe.plugin import Decision, Equation, Export, NoisyMax, tabulate
from bnframe_formats.shared.numbers import number_text
from bnframe_formats.workbook import layout
from bnframe_formats.workbook.quoting import as_cell, list_as_cell

_HEADER_ROW = 2  # of a table, below its name and a note. XlsxWriter counts rows from 0.
_SUM_TOLERANCE = 1e-4  # reading warns of a row whose sum is further from 1
_CREATED = datetime.datetime(2000, 1, 1)  # a fixed date, so that a network always has one file
_NOT_IN_A_TITLE = re.compile(r"[][:*?/\\\x00-\x1f\ufffe\U0000ffff-\U0010ffff]|(?<=_)x(?=\w{1,4}_)")
_NARROWEST, _WIDEST = 12, 50  # columns, in characters
_ELSEWHERE = "save the network in another format, such as JSON"


class _AllDigits(float):
    """A number that keeps all its digits in the file, where XlsxWriter asks for only 16."""

    def __format__(self, specification: str) -> str:
        return repr(self).removesuffix(".0")


def write_network(export: Export, blank: bool) -> bytes:
    """With `blank`, the tables have their labels and sums, and no numbers."""
    network = export.network
    tables = {}
    for name in network:
        tabulation = tabulate(network.distribution(name))
        if tabulation.columns:
            tables[name] = tabulation
    variables, details = _rows_of_variables(network), _rows_of_details(network)
    _check_size(tables, variables, details)

    book = _Book()
    book.add_list(layout.VARIABLES_TITLE, variables)
    for (name, tabulation), title in zip(tables.items(), _titles(tables)):
        book.add_table(title, name, tabulation, bool(network[name].states), blank)
        if blank:
            export.losses.append(Loss("dropped", "table", name))
    if len(details) > 1:
        book.add_list(layout.DETAILS_TITLE, details)
    return book.close()


def _rows_of_variables(network: Network) -> list[list[str]]:
    """The header, and a row for each variable. A column for one kind is there if that is used."""
    headings = list(layout.COMMON_HEADINGS)
    headings += [each for each, kind in layout.KIND_WITH_HEADING.items() if kind in network.kinds]
    rows = [headings]
    for name in network:
        cells = _cells_of_variable(network, name)
        for heading, text in cells.items():
            _check_length(text, f"the cell {heading!r} of {name:.60}")
        rows.append([cells.get(heading, "") for heading in headings])
    return rows


def _cells_of_variable(network: Network, name: str) -> dict[str, str]:
    variable, distribution = network[name], network.distribution(name)
    cells = {
        layout.NAME: as_cell(name),
        layout.KIND: layout.TABLE if distribution.kind == "dense" else distribution.kind,
        layout.STATES: list_as_cell(variable.states),
        layout.PARENTS: list_as_cell(variable.parents),
        layout.LABEL: as_cell(variable.label),
        layout.DESCRIPTION: as_cell(variable.description),
        layout.BOUNDS: ", ".join(map(number_text, variable.edges or ())),
        layout.POSITION: ", ".join(map(number_text, variable.position or ())),
    }
    if isinstance(distribution, NoisyMax):
        cells[layout.ORDER] = list_as_cell(variable.states[each] for each in distribution.order)
    elif isinstance(distribution, Equation):
        cells[layout.EQUATION] = as_cell(distribution.text)
    elif isinstance(distribution, Decision):
        cells[layout.REMEMBERS] = "yes" if distribution.remembers else "no"
    return cells


def _rows_of_details(network: Network) -> list[list[str]]:
    """The header, the network's name and description, and a row for each property."""
    details = []
    if network.name:
        details.append(("name", network.name, "", ""))
    if network.description:
        details.append(("description", network.description, "", ""))
    for key, value in network.properties.items():
        details.append(("property", value, key, ""))
    for name, variable in network.items():
        for key, value in variable.properties.items():
            details.append(("property", value, key, name))

    rows = [list(layout.DETAILS_HEADINGS)]
    for field, value, key, owner in details:
        rows.append([field, as_cell(value), as_cell(key), as_cell(owner)])
        what = f"the property {key!r:.60}" if key else f"the {field}"
        for text in rows[-1]:
            _check_length(text, f"{what} of {owner or 'the network':.60}")
    return rows


def _check_length(text: str, what: str) -> None:
    length = len(text.encode("utf-16-le")) // 2  # Excel counts an emoji as two characters
    if length > layout.MAX_TEXT:
        raise TooLargeError(
            f"{what} needs {length:,} characters, and a cell of Excel holds {layout.MAX_TEXT:,}; "
            f"{_ELSEWHERE}"
        )


def _check_size(tables: Mapping[str, Any], *lists: Sequence[Sequence[str]]) -> None:
    """Refuse what a spreadsheet could not open, or what could not be read again."""
    if len(tables) + len(lists) > layout.MAX_SHEETS:
        raise TooLargeError(
            f"the network has {len(tables):,} tables, and the limit for a workbook is "
            f"{layout.MAX_SHEETS:,} sheets; {_ELSEWHERE}"
        )
    cells = {}
    for name, tabulation in tables.items():
        rows = _HEADER_ROW + 1 + len(tabulation.numbers)
        columns = len(tabulation.keys) + len(tabulation.columns) + 1
        if rows > layout.MAX_ROWS or columns > layout.MAX_COLUMNS:
            raise TooLargeError(
                f"the table of {name} needs {rows:,} rows and {columns:,} columns, and a sheet of "
                f"Excel holds {layout.MAX_ROWS:,} and {layout.MAX_COLUMNS:,}; {_ELSEWHERE}"
            )
        cells[name] = rows * columns

    total = sum(cells.values()) + sum(len(rows) * len(rows[0]) for rows in lists)
    if total > layout.MAX_FILLED_CELLS:
        largest = f", most of all for {max(cells, key=cells.__getitem__)}" if cells else ""
        raise TooLargeError(
            f"the workbook needs {total:,} cells{largest}, and the limit is "
            f"{layout.MAX_FILLED_CELLS:,}; {_ELSEWHERE}"
        )


def _titles(names: Iterable[str]) -> list[str]:
    """For each variable, a title that is near its name, legal, and unlike the others."""
    # Excel keeps the title History for itself, and does not tell letter cases apart.
    taken = {layout.VARIABLES_TITLE.casefold(), layout.DETAILS_TITLE.casefold(), "history"}
    titles = []
    for name in names:
        stem = _NOT_IN_A_TITLE.sub("_", name)[: layout.MAX_TITLE].strip("' ") or "Table"
        title, count = stem, 1
        while title.casefold() in taken:
            count += 1
            suffix = f" ({count})"
            title = stem[: layout.MAX_TITLE - len(suffix)] + suffix
        taken.add(title.casefold())
        titles.append(title)
    return titles


class _Book:
    """A workbook that is being written. Its texts are marked as such, and are never formulas."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._book = xlsxwriter.Workbook(self._file, {"in_memory": True})
        self._book.set_properties({"created": _CREATED})

        # In a cell that is formatted as text, a name such as 007 also stays when it is retyped.
        text = {"num_format": "@"}
        header = text | {"bold": True, "bg_color": "#DDE6F0", "bottom": 1}
        style = self._book.add_format
        self._text = style(text)
        self._wrapped_text = style(text | {"text_wrap": True, "valign": "top"})
        self._heading = style(header)
        self._heading_of_numbers = style(header | {"align": "right"})
        self._name = style(text | {"bold": True, "font_size": 14})
        self._note = style({"italic": True, "font_color": "#595959"})
        self._barred = style({"align": "right"})
        self._sum = style({"font_color": "#595959", "left": 1})
        self._bad_sum = style({"bg_color": "#FFC7CE", "font_color": "#9C0006"})

    def add_list(self, title: str, rows: Sequence[Sequence[str]]) -> None:
        """Add a sheet of texts, whose first row is its header."""
        sheet = self._add_sheet(title, frozen_rows=1, frozen_columns=1)
        for column, texts in enumerate(zip(*rows)):
            sheet.set_column(column, column, _width(texts), self._wrapped_text)
            sheet.write_string(0, column, texts[0], self._heading)
            for row, text in enumerate(texts[1:], 1):
                if text:
                    sheet.write_string(row, column, text, self._wrapped_text)

    def add_table(
        self, title: str, name: str, tabulation: Any, has_sums: bool, blank: bool
    ) -> None:
        """Add a variable's sheet, from what `tabulate` gave for it."""
        key_count = len(tabulation.keys)
        sheet = self._add_sheet(title, _HEADER_ROW + 1, key_count)
        sheet.write_string(0, 0, as_cell(name), self._name)
        sheet.write_string(1, 0, _note(name, tabulation, has_sums), self._note)
        self._write_labels(sheet, tabulation)

        headings = [*tabulation.columns, layout.SUM] if has_sums else tabulation.columns
        for column, heading in enumerate(map(as_cell, headings), key_count):
            sheet.set_column(column, column, _width([heading]))
            sheet.write_string(_HEADER_ROW, column, heading, self._heading_of_numbers)
        if not blank:
            self._write_numbers(sheet, tabulation)
        if has_sums:
            self._write_sums(sheet, tabulation, blank)

    def close(self) -> bytes:
        self._book.close()
        return self._file.getvalue()

    def _add_sheet(self, title: str, frozen_rows: int, frozen_columns: int) -> Any:
        sheet = self._book.add_worksheet(title)
        # Too many frozen columns would fill the window, and leave no room to scroll to the others.
        sheet.freeze_panes(frozen_rows, frozen_columns if frozen_columns <= 4 else 0)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)  # one page wide, and as many long as it takes
        return sheet

    def _write_labels(self, sheet: Any, tabulation: Any) -> None:
        columns = zip(tabulation.keys, zip(*tabulation.labels()))
        for column, (key, labels) in enumerate(columns):
            texts = {label: as_cell(label) for label in {key, *labels}}
            sheet.set_column(column, column, _width(texts.values()), self._text)
            sheet.write_string(_HEADER_ROW, column, texts[key], self._heading)
            for row, label in enumerate(labels, _HEADER_ROW + 1):
                if label:  # the leak of a gate has no state
                    sheet.write_string(row, column, texts[label], self._text)

    def _write_numbers(self, sheet: Any, tabulation: Any) -> None:
        for row, numbers in enumerate(tabulation.numbers.tolist(), _HEADER_ROW + 1):
            for column, number in enumerate(numbers, len(tabulation.keys)):
                if number == -math.inf:
                    sheet.write_string(row, column, layout.BARRED, self._barred)
                else:
                    sheet.write_number(row, column, _AllDigits(number))

    def _write_sums(self, sheet: Any, tabulation: Any, blank: bool) -> None:
        column = len(tabulation.keys) + len(tabulation.columns)
        left, right = xl_col_to_name(len(tabulation.keys)), xl_col_to_name(column - 1)
        for row, numbers in enumerate(tabulation.numbers.tolist(), _HEADER_ROW + 1):
            formula = f"=SUM({left}{row + 1}:{right}{row + 1})"
            sheet.write_formula(row, column, formula, self._sum, 0 if blank else math.fsum(numbers))

        rule = {
            "type": "cell",
            "criteria": "not between",
            "minimum": 1 - _SUM_TOLERANCE,
            "maximum": 1 + _SUM_TOLERANCE,
            "format": self._bad_sum,
        }
        last_row = _HEADER_ROW + len(tabulation.numbers)
        sheet.conditional_format(_HEADER_ROW + 1, column, last_row, column, rule)


def _note(name: str, tabulation: Any, has_sums: bool) -> str:
    """A sentence that tells the expert what the numbers are."""
    if tabulation.note:
        note = tabulation.note
    elif not has_sums:
        note = f'What each case is worth, or "{layout.BARRED}" if it must not happen.'
    elif tabulation.keys:
        note = f"The probability of each state of {name}, given the states at the left."
    else:
        note = f"The probability of each state of {name}."
    return as_cell(note[:1000])


def _width(texts: Iterable[str]) -> int:
    return min(max(_NARROWEST, max(map(len, texts)) + 3), _WIDEST)
