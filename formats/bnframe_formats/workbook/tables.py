"""Reads a variable's numbers from its sheet, by the labels of the rows and columns."""

from __future__ import annotations

import difflib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe import FormatError, Loss, Variable
from bnframe.plugin import Array, NoisyMax, Utility, suggestion
from bnframe_formats.shared import gaussians
from bnframe_formats.workbook import layout
from bnframe_formats.workbook.sheets import Cell, Percentage, Row, Sheet, Value
from bnframe_formats.workbook.values import (
    Labels,
    folded,
    hundredth_of,
    is_number,
    listing,
    mistakes_at,
    number_of,
    text_of,
)
from bnframe_formats.workbook.variables import Declaration, unread_column

_LEAK = Labels(["(leak)", "leak"])
_PERCENT_TOLERANCE = 2  # as far from 100 as a row of probabilities may be from 1


class Form:
    """The rows and columns that a variable's sheet must have, which are those of `tabulate`.

    Attributes:
        keys: The headings of the columns of labels.
        columns: The headings of the columns of numbers.
        headings: All of those and, for probabilities, the heading of the sums.
    """

    def __init__(self, declaration: Declaration, parents: Sequence[Variable]) -> None:
        self.declaration = declaration
        self.name = declaration.variable.name
        self.kind = declaration.kind
        self.parents = parents
        self.discrete = gaussians.discrete(parents)
        self.sizes = tuple([len(parent.states) for parent in self.discrete])
        self.is_gate = self.kind == "noisy-max"
        self.has_probabilities = self.kind in (layout.TABLE, "noisy-max")

        self.keys = ["cause", "state"] if self.is_gate else [each.name for each in self.discrete]
        self.row_count = sum(self.sizes) + 1 if self.is_gate else math.prod(self.sizes)
        if self.has_probabilities:
            self.columns = list(declaration.variable.states)
        elif self.kind == "utility":
            self.columns = ["utility"]
        else:
            slopes = [f"× {name}" for name in gaussians.regressors(parents)]
            self.columns = ["intercept", *slopes, "sd"]
        sums = [layout.SUM] if self.has_probabilities else []
        self.headings = Labels([*self.keys, *self.columns, *sums])
        self.needed = len(self.keys) + len(self.columns)

    def match_headings(self, row: Row) -> dict[int, int]:
        """The column of each heading that a row has, by the heading's position.

        A state may have the name of a parent, or be called Sum. Equal headings go by their order.
        """
        columns: dict[int, int] = {}
        for column, value in sorted(row.items()):
            matches = self._matches(value)
            is_ambiguous = len({self.headings.names[each] for each in matches}) > 1
            free = [each for each in matches if each not in columns]
            if free and not is_ambiguous:
                columns[free[0]] = column
        return columns

    def count_headings(self, row: Row) -> int:
        """How many of the needed headings a row has."""
        positions = {position for value in row.values() for position in self._matches(value)}
        return sum(position < self.needed for position in positions)

    def row_name(self, index: int) -> str:
        """A row in words, for a message."""
        if not self.keys:
            return f"the row of {self.name}"
        if not self.is_gate:
            states = zip(self.discrete, map(int, np.unravel_index(index, self.sizes)))
            given = listing(f"{parent.name}={parent.states[state]}" for parent, state in states)
            return f"the row of {self.name} for {given}"
        for parent in self.parents:
            if index < len(parent.states):
                return f"the row of {self.name} for {parent.name}={parent.states[index]}"
            index -= len(parent.states)
        return f"the row of {self.name} for the cause (leak)"

    def default_rows(self) -> Array:
        """What stands for rows that are not filled in: uniform, standard normal, or no utility."""
        rows = np.zeros((self.row_count, len(self.columns)))
        if self.has_probabilities:
            rows[:] = 1 / len(self.columns)
        elif self.kind == "gaussian":
            rows[:, -1] = 1
        return rows

    def distribution(self, rows: Array) -> Any:
        """What `Network` takes for these rows."""
        if self.is_gate:
            return NoisyMax(rows, self.sizes, self.declaration.order)
        if self.kind == "gaussian":
            return gaussians.from_rows(rows, self.parents)
        return Utility(rows.reshape(self.sizes)) if self.kind == "utility" else rows

    def _matches(self, value: Value) -> list[int]:
        matches = self.headings.matches(value)
        if not matches and self.kind == "gaussian" and isinstance(value, str):
            # Keyboards have no multiplication sign, so a slope may have just its parent's name.
            return self.headings.matches(f"× {value}")
        return matches


@dataclass(frozen=True)
class TableSheet:
    """A variable's sheet, with the number of its header row."""

    sheet: Sheet
    header: int


class TableReader:
    """Reads one variable's sheet.

    Attributes:
        numbers: The rows, in the network's order. One that is not filled in has its default.
        is_filled: For each of them, whether it was filled in.
        percent_rows: The first cell of each row of plain numbers that was taken as percentages.
        losses: The rows and columns of notes, which were not read.
    """

    def __init__(self, form: Form, found: TableSheet, variables: Labels, normalize: bool) -> None:
        self.numbers = form.default_rows()
        self.is_filled = np.zeros(form.row_count, bool)
        self.percent_rows: list[Cell] = []
        self.losses: list[Loss] = []

        self._form = form
        self._sheet = found.sheet
        self._header = found.header
        # A probability is never in the thousands, unless counts are to be scaled.
        self._may_be_thousands = normalize or not form.has_probabilities
        self._states = [Labels(parent.states) for parent in form.discrete]
        self._causes = Labels([parent.name for parent in form.parents])
        self._first_rows = list(itertools.accumulate(form.sizes, initial=0))  # of a gate's causes
        self._places: dict[int, int] = {}  # for each row of `numbers`, its row in the sheet
        self._labels_above: dict[int, Value] = {}
        self._notes: dict[int, FormatError] = {}  # why each is not a row of the table

        columns = self._read_header(variables)
        self._key_columns = columns[: len(form.keys)]
        self._number_columns = columns[len(form.keys) :]

    def read(self, may_lack_rows: bool) -> None:
        """Read the rows below the header, and raise FormatError for the first mistake."""
        for number, row in self._sheet.rows_below(self._header):
            self._read_row(number, row)
        if not may_lack_rows:
            self._check_no_row_is_missing()
        for number in self._notes:
            where = f"{number} of sheet {self._sheet.title!r} was not read"
            self.losses.append(Loss("dropped", "row", self._form.name, where))

    def first_cell(self, index: int) -> Cell:
        """Where a row's numbers begin. The only row of a variable with no parents has no label."""
        number = self._places.get(index, self._header + 1)
        return self._sheet.cell(number, min(self._number_columns))

    def most_suspect_cell(self) -> Cell:
        """The row whose sum is furthest from 1, or else the largest number."""
        if self._form.has_probabilities:
            with np.errstate(over="ignore"):
                return self.first_cell(int(abs(self.numbers.sum(axis=1) - 1).argmax()))
        sizes = np.where(np.isfinite(self.numbers), abs(self.numbers), 0)
        index, column = divmod(int(sizes.argmax()), len(self._number_columns))
        return self._sheet.cell(self.first_cell(index).row, self._number_columns[column])

    def _read_header(self, variables: Labels) -> list[int]:
        """The column of each needed heading. Columns of notes are reported."""
        form, header = self._form, self._sheet.rows[self._header]
        columns = form.match_headings(header)
        used = set(columns.values())
        others = {column: value for column, value in header.items() if column not in used}
        missing = [position for position in range(form.needed) if position not in columns]

        for column, value in others.items():
            with mistakes_at(self._sheet.cell(self._header, column)):
                self._check_other_heading(value, variables)
        if missing:
            raise self._missing_heading(missing, others)

        for column in sorted(self._sheet.columns_below(self._header) - used):
            self.losses.append(unread_column(self._sheet, column, form.name))
        return [columns[position] for position in range(form.needed)]

    def _check_other_heading(self, value: Value, variables: Labels) -> None:
        """Refuse a heading that is not expected, unless it could be that of some notes."""
        form = self._form
        if any(position < form.needed for position in form.headings.matches(value)):
            form.headings.position(value, "")  # which refuses one that fits several headings
            raise FormatError(f"the heading {text_of(value)!r:.60} is there twice; delete one")

        if isinstance(value, str):
            value = value.removeprefix("× ")
        for match in variables.matches(value):
            name = variables.names[match]
            if form.kind == "gaussian" and name in gaussians.regressors(form.parents):
                raise FormatError(f"the slope for {name} is there twice; delete one")
            if name != form.name and name not in form.declaration.variable.parents:
                cell = form.declaration.record.cell(layout.PARENTS)
                raise FormatError(
                    f"{name} is not among the parents of {form.name} in {cell}; add it there, or "
                    "delete this column"
                )

    def _missing_heading(self, missing: list[int], others: Row) -> FormatError:
        """Blame a heading that is not known, if there is one, since it is likely to be mistyped."""
        form = self._form
        names = [form.headings.names[position] for position in missing]
        if others:
            column = min(others)
            cell = self._sheet.cell(self._header, column)
            with mistakes_at(cell):
                text = text_of(others[column])
            # Notes stand at the right, so a heading there is blamed only if it is nearly right.
            is_last = column == max(self._sheet.rows[self._header])
            if not is_last or difflib.get_close_matches(text[:200], names):
                hint = suggestion(text[:200], names)
                return cell.mistake(f"{form.name} has no parent or state {text!r:.60}; {hint}")

        cell = self._sheet.cell(self._header, min(self._sheet.rows[self._header]))
        is_key = missing[0] < len(form.keys)
        if is_key and not form.is_gate:
            what, listed = "parent", form.declaration.record.cell(layout.PARENTS)
        elif not is_key and form.has_probabilities:
            what, listed = "state", form.declaration.record.cell(layout.STATES)
        else:
            return cell.mistake(f"a {form.kind} needs a column with the heading {names[0]!r}")
        return cell.mistake(
            f"this header has no column for the {what} {names[0]!r}, which {form.name} has in "
            f"{listed}; add the column, or change that cell"
        )

    def _read_row(self, number: int, row: Row) -> None:
        values = [row[column] for column in self._number_columns if column in row]
        has_labels = any(column in row for column in self._key_columns)
        if not values and not has_labels:
            return
        try:
            index = self._index_of(number, row)
            numbers = self._numbers_in(number, row) if values else None
        except FormatError as mistake:
            # A row with no numbers that has no place in the table is a remark, such as a source.
            is_in_table = has_labels and self._has_known_labels(number, row)
            if is_in_table or any(map(is_number, values)):
                raise
            self._notes[number] = mistake
            return

        if index in self._places:
            first_column = min(self._key_columns or self._number_columns)
            raise self._sheet.cell(number, first_column).mistake(
                f"{self._form.row_name(index)} is in row {self._places[index]} already; correct "
                "the labels, or delete one of the two"
            )
        self._places[index] = number
        self._labels_above.update({each: row[each] for each in self._key_columns if each in row})
        if numbers is not None:
            self.numbers[index] = numbers
            self.is_filled[index] = True

    def _has_known_labels(self, number: int, row: Row) -> bool:
        try:
            self._index_of(number, row)
        except FormatError:
            return False
        return True

    def _index_of(self, number: int, row: Row) -> int:
        """The position of a row among the network's rows, going by its labels."""
        if self._form.is_gate:
            return self._index_in_gate(number, row)
        index = 0
        for parent, states, column in zip(self._form.discrete, self._states, self._key_columns):
            state = self._label(number, row, column, states, f"{parent.name} has no state")
            index = index * len(parent.states) + state
        return index

    def _index_in_gate(self, number: int, row: Row) -> int:
        cause_column, state_column = self._key_columns
        if state_column not in row and _LEAK.matches(row.get(cause_column, "")):
            return self._form.row_count - 1
        unknown = f"{self._form.name} has no parent"
        cause = self._label(number, row, cause_column, self._causes, unknown)
        unknown = f"{self._causes.names[cause]} has no state"
        state = self._label(number, row, state_column, self._states[cause], unknown)
        return self._first_rows[cause] + state

    def _label(self, number: int, row: Row, column: int, labels: Labels, unknown: str) -> int:
        """The position of a cell's label. An empty cell repeats the label above it."""
        value = row.get(column, self._labels_above.get(column))
        try:
            if value is None:
                raise FormatError(f"the label is missing; choose from {listing(labels.names)}")
            return labels.position(value, unknown)
        except FormatError as error:
            raise self._sheet.cell(number, column).mistake(error) from None

    def _numbers_in(self, number: int, row: Row) -> list[float]:
        numbers = []
        for heading, column in zip(self._form.columns, self._number_columns):
            try:
                numbers.append(self._number(row.get(column), heading))
            except FormatError as error:
                raise self._sheet.cell(number, column).mistake(error) from None
        if self._form.has_probabilities:
            return self._as_probabilities(number, numbers)
        return numbers

    def _number(self, value: Value | None, heading: str) -> float:
        form = self._form
        if value is None:
            raise FormatError("the cell is empty and its row is not; type a number, even if 0")
        if form.kind == "utility" and isinstance(value, str) and folded(value) == layout.BARRED:
            return -math.inf
        number = number_of(value, self._may_be_thousands)
        if number < 0 and form.has_probabilities:
            raise FormatError(f"the probability {number:g} is negative; type one from 0 to 1")
        if number < 0 and heading == "sd":
            raise FormatError(f"the standard deviation {number:g} is negative; type 0 or more")
        return number

    def _as_probabilities(self, number: int, numbers: list[float]) -> list[float]:
        """A row, in which plain numbers that sum to 100 are percentages."""
        total = sum(numbers)
        if 0 < total <= 1 + _PERCENT_TOLERANCE / 100:
            return numbers
        first = self._sheet.cell(number, min(self._number_columns))
        if total == 0:
            raise first.mistake("the row is all zeros; its probabilities must sum to 1")

        if any(isinstance(each, Percentage) for each in numbers):
            for column, each in zip(self._number_columns, numbers):
                if each > 1 and not isinstance(each, Percentage):
                    raise self._sheet.cell(number, column).mistake(
                        f"{each:g} has no percent sign and others in its row have; write {each:g}%"
                    )
        elif round(abs(total - 100), 9) <= _PERCENT_TOLERANCE:
            self.percent_rows.append(first)
            return [hundredth_of(each) for each in numbers]
        return numbers

    def _check_no_row_is_missing(self) -> None:
        form = self._form
        if len(self._places) == form.row_count:
            return
        if self._notes:  # what was taken for a remark is more likely to be the missing row
            raise next(iter(self._notes.values()))
        if not form.keys:  # its one row has no label, so it is there but is not filled in
            return
        index = next(index for index in range(form.row_count) if index not in self._places)
        others = form.row_count - len(self._places) - 1
        rest = f", and {others:,} more" if others else ""
        end = max(self._places.values(), default=self._header) + 1
        raise self._sheet.cell(end, min(self._key_columns)).mistake(
            f"{form.row_name(index)} is missing{rest}; add what is missing here"
        )
