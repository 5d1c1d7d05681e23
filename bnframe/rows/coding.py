"""Matches a table's columns to a network's variables, and turns their cells into codes.

A cell's code is the position of its state among the variable's states, or `MISSING`. The cells of
a continuous variable become numbers instead, with NaN for those that are missing.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core.errors import DataError, listing, suggestion
from bnframe.core.limits import MAX_MAGNITUDE
from bnframe.core.queries import MISSING, Codes, code_type
from bnframe.core.tables import Array
from bnframe.core.values import StateNames, is_ambiguous, normalize_spelling, text_of
from bnframe.core.variables import Variable
from bnframe.rows.cells import Column
from bnframe.rows.notes import Note, Tally
from bnframe.rows.numerals import AMBIGUOUS_MARK_ADVICE
from bnframe.rows.parts import Block
from bnframe.rows.reading import ReadOptions

NO_HEADER = "if the table has no header, use `header_row=0`"

TIE = 1e-12
"""Probabilities that differ by no more than this are equal."""

_MAX_EXACT_INTEGER = 2**53  # in a float
_UNKNOWN = -2  # the code of a cell that is neither a state nor missing


def match_columns(names: Sequence[str], columns: Sequence[str], origin: str) -> dict[str, int]:
    """The position of the column of each name that has one.

    A name gets the column that is spelt exactly like it, or else the one that is spelt loosely
    like it. `origin` names the table in error messages.
    """
    by_exact_name: dict[str, list[int]] = {}
    by_loose_name: dict[str, list[int]] = {}
    wanted = set(names)
    for place, column in enumerate(columns):
        by_exact_name.setdefault(column, []).append(place)
        if column not in wanted:  # a column that matches one name exactly can serve no other
            by_loose_name.setdefault(normalize_spelling(column), []).append(place)

    name_at: dict[int, str] = {}
    for name in names:
        places = by_exact_name.get(name) or by_loose_name.get(normalize_spelling(name))
        if not places:
            continue
        if len(places) > 1:
            duplicates = listing(repr(columns[place]) for place in places)
            raise DataError(f"{origin} has several columns for {name}: {duplicates}; {NO_HEADER}")
        place = places[0]
        if place in name_at and name_at[place] != name:
            raise DataError(
                f"{origin}: the column {columns[place]!r} could be {name_at[place]} or {name}"
            )
        name_at[place] = name
    return {name: place for place, name in name_at.items()}


def no_variable_error(origin: str, columns: Sequence[str], names: Iterable[str]) -> DataError:
    """The error for a table in which no column is named after a variable."""
    return DataError(
        f"{origin} has no column named after a variable; its columns are "
        f"{listing(columns, 5)} and the variables are {listing(names, 5)}; {NO_HEADER}"
    )


def column_names(header: Sequence[str], variables: Iterable[str], origin: str) -> list[str]:
    """The names of a table's columns, with those that are variables spelt as the variables are."""
    names = [column.strip() for column in header]
    distinct_variables = list(dict.fromkeys(variables))
    for name, place in match_columns(distinct_variables, header, origin).items():
        names[place] = name
    return names


def unobserved_note(names: Sequence[str]) -> Note:
    """The note on variables that a table has no column for."""
    return Note(f"there is no column for {listing(names)}: taken as unobserved")


class Coder:
    """Turns the cells of one variable's column into codes or, if it is continuous, into numbers.

    Attributes:
        reads_numbers: Whether a cell may hold any number, as it may for a variable with intervals.
    """

    def __init__(self, variable: Variable, reading: ReadOptions) -> None:
        self.variable = variable
        self.continuous = variable.continuous
        self._missing = reading.missing
        self._names = StateNames(variable.states)
        self._categorical = variable.name in reading.categorical
        self._numeric = variable.name in reading.numeric
        has_intervals = variable.edges is not None and not self._categorical
        self.reads_numbers = variable.continuous or has_intervals

    def code(self, text: str) -> int:
        """A state's position, MISSING, or a number below MISSING if the text is neither."""
        position = self._names.exactly(text) if self._categorical else self._names.loosely(text)
        if self._missing.means_missing(text, is_state=position is not None):
            return MISSING
        if position is None and not self._categorical:
            position = self._names.by_number(text)
        return _UNKNOWN if position is None else position

    @cached_property
    def plain_texts(self) -> dict[str, int]:
        """The code of an empty text, and of each state's name where that needs no closer look."""
        names = () if self._numeric and self.reads_numbers else self.variable.states
        return {text: self.code(text) for text in ("", *names)}

    def plain(self, value: float | None) -> int | float | None:
        """The code or the number for a cell that is not text, or None if it needs a closer look."""
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return MISSING
        if not self.reads_numbers:
            code = _UNKNOWN if isinstance(value, float) else self.code(text_of(value))
            return None if code == _UNKNOWN else code
        if isinstance(value, bool) or self._has_words_like_numbers:
            return None
        edges = self.variable.edges
        if edges is None:
            return float(value) if abs(value) <= MAX_MAGNITUDE else None
        if not (edges[0] <= value <= edges[-1] and abs(value) <= _MAX_EXACT_INTEGER):
            return None
        return bisect.bisect_right(edges, value, 1, len(edges) - 1) - 1

    @cached_property
    def _has_words_like_numbers(self) -> bool:
        """Whether a state's name, or a mark for missing, could take the place of a number."""
        words = Column.of_texts([*self.variable.states, *(self._missing.marks or ())])
        return not np.isnan(words.numbers()).all()

    def codes(self, block: Block, place: int) -> Any:
        """The code of each cell in the block's column at `place`."""
        column = block.column(place)
        if self.variable.edges is None or self._categorical:
            value_codes = self._codes_by_name(column, block.tally)
        else:
            value_codes = self._codes_by_interval(column, self.variable.edges, block.tally)

        # A null cell points one past the last distinct value, so MISSING goes there.
        dtype = code_type([len(self.variable.states)])
        value_codes = np.append(value_codes, MISSING).astype(dtype)
        codes = value_codes.take(column.places)
        if _UNKNOWN not in value_codes:
            return codes

        unknown = codes == _UNKNOWN
        if unknown.any():  # a column may declare a category that no cell holds
            if not self._missing.unknown:
                raise self._unknown_cell_error(block, place, column, row=int(unknown.argmax()))
            text = f"with an unknown state of {self.variable.name}: counted as missing"
            block.tally[Note(text, "cell")] += int(unknown.sum())
            codes[unknown] = MISSING
        return codes

    def numbers(self, block: Block, place: int) -> Array:
        """The number in each cell of the block's column at `place`, or NaN if it is missing."""
        cells = block.batch.column(place)
        if cells.type == pa.float64() and self._missing.marks is None:
            numbers: Array = cells.to_numpy(zero_copy_only=False)
            if not (abs(numbers) > MAX_MAGNITUDE).any():
                return numbers

        column = block.column(place)
        if column.holds_durations:
            block.tally[Note(f"the durations of {self.variable.name} were read as seconds")] = 1
        # A null cell points one past the last distinct value, so NaN goes there.
        values = np.append(column.numbers(), np.nan)
        is_unknown = ~(abs(values) <= MAX_MAGNITUDE)
        values[is_unknown] = np.nan
        is_unknown[-1] = False

        # A mark for missing, such as -999, counts before the number that it looks like.
        marks = Column.of_texts(list(self._missing.marks or ()), column.notation).numbers()
        to_check = np.flatnonzero(is_unknown | np.isin(values, marks))
        for value_place, text in zip(to_check.tolist(), column.texts(to_check)):
            if self.code(text) == MISSING:
                values[value_place], is_unknown[value_place] = np.nan, False

        unknown = is_unknown.take(column.places)
        if unknown.any():
            if not self._missing.unknown:
                raise self._unknown_cell_error(block, place, column, row=int(unknown.argmax()))
            text = f"with no number for {self.variable.name}: counted as missing"
            block.tally[Note(text, "cell")] += int(unknown.sum())
        return values.take(column.places)

    def blanks(self, block: Block, place: int) -> Any:
        """Which cells are empty or marked as missing. One that only counts as missing is not."""
        block = replace(block, tally=Tally())  # whoever reads the cells makes the notes on them
        if self.continuous:
            is_blank = np.isnan(self.numbers(block, place))
        else:
            is_blank = self.codes(block, place) == MISSING
        if self._missing.unknown:
            column = block.column(place)
            to_check = np.setdiff1d(column.places[is_blank], [len(column.values)])
            is_unknown = [self.code(text) != MISSING for text in column.texts(to_check)]
            is_blank &= ~np.isin(column.places, to_check[is_unknown])
        return is_blank

    def _codes_by_name(self, column: Column, tally: Tally) -> Any:
        """The code of each distinct value, taken as the name of a state."""
        texts = column.texts()
        value_codes = [self.code(text) for text in texts]
        if column.written and not self._numeric:
            for text, code in zip(texts, value_codes):
                matched_only_by_number = code >= 0 and self._names.loosely(text) is None
                if matched_only_by_number:
                    tally[self._same_number_note(text, code)] = 1
                    break
        return value_codes

    def _codes_by_interval(self, column: Column, edges: Sequence[float], tally: Tally) -> Any:
        """The code of each distinct value, taken as a number in one of the variable's intervals."""
        if column.holds_durations:
            tally[Note(f"the durations of {self.variable.name} were read as seconds")] = 1
        numbers = column.numbers()
        in_range = (edges[0] <= numbers) & (numbers <= edges[-1])
        value_codes = np.searchsorted(edges[1:-1], numbers, side="right")

        # A state's name, or a mark for missing, counts before the number that it may look like.
        # So look at the text of those values, and of any that are not numbers within the range.
        words = [*self.variable.states, *(self._missing.marks or ())]
        words_as_numbers = Column.of_texts(words, column.notation).numbers()
        to_check = np.flatnonzero(~in_range | np.isin(numbers, words_as_numbers))
        for place, text in zip(to_check.tolist(), column.texts(to_check)):
            code = self.code(text)
            names_a_state = code >= 0 and not self._numeric
            if not in_range[place] or code == MISSING or names_a_state:
                value_codes[place] = code
        return value_codes

    def _same_number_note(self, text: str, code: int) -> Note:
        name, state = self.variable.name, self.variable.states[code]
        return Note(
            f"{text.strip()!r} was taken for the state {state!r} of {name}, being the same number; "
            f"if they are different codes, use `categorical=[{name!r}]`",
            serious=True,
        )

    def _unknown_cell_error(self, block: Block, place: int, column: Column, row: int) -> DataError:
        variable, edges = self.variable, self.variable.edges
        value_place = int(column.places[row])
        [text] = column.texts([value_place])
        is_text = np.isnan(column.numbers()[value_place])
        if variable.continuous:
            edges = (-MAX_MAGNITUDE, MAX_MAGNITUDE)
        if edges is None or (self._categorical and not variable.continuous):
            problem = f"is not a state of {variable.name}; {suggestion(text, variable.states)}"
        elif is_text and is_ambiguous(text):
            return DataError(f"{block.cell(row, place)}: {text!r} {AMBIGUOUS_MARK_ADVICE}")
        elif np.isinf([edges[0], edges[-1]]).all() or (variable.continuous and is_text):
            problem = "is not a number"
        else:
            problem = f"is not a number from {edges[0]:g} to {edges[-1]:g}"
        return DataError(
            f"{block.cell(row, place)}: {text!r:.60} {problem} "
            '(to count it as missing, use `missing` or `unknown="missing"`)'
        )


def encode_block(
    block: Block, coders: Sequence[Coder], places: Sequence[int | None], dtype: Any
) -> Codes:
    """The codes of a block, as an array of variables by rows.

    `places` has the column of each coder's variable. One that has None is missing in every row,
    and so is a continuous one.
    """
    codes = np.empty((len(coders), block.batch.num_rows), dtype)
    for variable_codes, coder, place in zip(codes, coders, places):
        if place is None or coder.continuous:
            variable_codes[:] = MISSING
        else:
            variable_codes[:] = coder.codes(block, place)
    return codes


def numbers_in_block(
    block: Block, coders: Sequence[Coder], places: Sequence[int | None]
) -> dict[int, Array]:
    """The numbers of each continuous variable that has a column, by the variable's position."""
    numbers = {}
    for variable, (coder, place) in enumerate(zip(coders, places)):
        if place is not None and coder.continuous:
            numbers[variable] = coder.numbers(block, place)
    return numbers


def most_probable_states(posterior: Array) -> Any:
    """The most probable state for each row of data, from an array of states by rows.

    The first of tied states wins. Rounding must not break a tie, or backends would disagree.
    """
    least_tied = posterior.max(0) - TIE
    # Counting the states before the best is many times as fast as `argmax` along this axis.
    best = np.zeros(posterior.shape[1], np.int32)
    is_later = np.ones(posterior.shape[1], bool)
    for probabilities in posterior[:-1]:
        is_later &= probabilities < least_tied
        best += is_later
    return best
