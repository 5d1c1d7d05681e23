"""Turns columns into the positions of a network's states."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, listing, suggestion
from bnframe.core.queries import MISSING, Codes, code_type
from bnframe.core.tables import Array
from bnframe.core.values import StateNames, is_ambiguous, loose
from bnframe.core.variables import Variable
from bnframe.rows.cells import Column
from bnframe.rows.notes import Note, Tally
from bnframe.rows.numerals import DOUBTFUL
from bnframe.rows.parts import Block
from bnframe.rows.reading import Reading

NO_HEADER = "if the table has no header, use --header-row 0"

_UNKNOWN = -2


def match_columns(names: Sequence[str], columns: Sequence[str], origin: str) -> dict[str, int]:
    """The column of each name that has one: its own, or else the one that is spelt nearly so."""
    exact: dict[str, list[int]] = {}
    near: dict[str, list[int]] = {}
    wanted = set(names)
    for place, column in enumerate(columns):
        exact.setdefault(column, []).append(place)
        if column not in wanted:
            near.setdefault(loose(column), []).append(place)
    found: dict[int, str] = {}
    for name in names:
        places = exact.get(name) or near.get(loose(name), [])
        if len(places) > 1:
            twins = listing(repr(columns[place]) for place in places)
            raise DataError(f"{origin} has several columns for {name}: {twins}; {NO_HEADER}")
        if places and found.setdefault(places[0], name) != name:
            rival = found[places[0]]
            raise DataError(
                f"{origin}: the column {columns[places[0]]!r} could be {rival} or {name}"
            )
    return {name: place for place, name in found.items()}


def column_names(header: Sequence[str], variables: Iterable[str], origin: str) -> list[str]:
    """The names of a table's columns, with those that are variables spelt as the variables are."""
    names = [column.strip() for column in header]
    for name, place in match_columns(list(dict.fromkeys(variables)), header, origin).items():
        names[place] = name
    return names


def unobserved(names: Sequence[str]) -> Note:
    """The note on variables that a table has no column for."""
    return Note(f"there is no column for {listing(names)}: taken as unobserved")


class Coder:
    """Reads the cells of one variable."""

    def __init__(self, variable: Variable, reading: Reading) -> None:
        self._variable, self._missing = variable, reading.missing
        self._names = StateNames(variable.states)
        self._categorical = variable.name in reading.categorical
        self._numeric = variable.name in reading.numeric

    def code(self, text: str) -> int:
        """A state's position, MISSING, or a lower number if the text is neither."""
        position = self._names.exactly(text) if self._categorical else self._names.loosely(text)
        if self._missing.means_missing(text, is_state=position is not None):
            return MISSING
        if position is None and not self._categorical:
            position = self._names.by_number(text)
        return _UNKNOWN if position is None else position

    def codes(self, block: Block, place: int) -> Any:
        """The codes of one column."""
        column = block.column(place)
        if self._variable.edges is None or self._categorical:
            lookup = self._states(column, block.tally)
        else:
            lookup = self._intervals(column, self._variable.edges, block.tally)
        lookup = np.append(lookup, MISSING).astype(code_type([len(self._variable.states)]))
        codes = lookup.take(column.places)
        if _UNKNOWN in lookup and (unknown := codes == _UNKNOWN).any():
            if not self._missing.unknown:
                raise self._error(block, place, column, int(unknown.argmax()))
            note = Note(
                f"with an unknown state of {self._variable.name}: counted as missing", "cell"
            )
            block.tally[note] += int(unknown.sum())
            codes[unknown] = MISSING
        return codes

    def _states(self, column: Column, tally: Tally) -> Any:
        texts = column.texts()
        lookup = [self.code(text) for text in texts]
        if column.written and not self._numeric:
            for text, code in zip(texts, lookup):
                if code >= 0 and self._names.loosely(text) is None:
                    tally[self._taken_for(text, code)] = 1
                    break
        return lookup

    def _intervals(self, column: Column, edges: Sequence[float], tally: Tally) -> Any:
        if column.holds_durations:
            tally[Note(f"the durations of {self._variable.name} were read as seconds")] = 1
        numbers = column.numbers()
        inside = (edges[0] <= numbers) & (numbers <= edges[-1])
        lookup = np.searchsorted(edges[1:-1], numbers, side="right")
        # A state's name, or a mark for missing, counts before the number that it may look like.
        words = [*self._variable.states, *(self._missing.marks or ())]
        named = Column.of_texts(words, column.notation).numbers()
        doubtful = np.flatnonzero(~inside | np.isin(numbers, named))
        for place, text in zip(doubtful.tolist(), column.texts(doubtful)):
            code = self.code(text)
            if not inside[place] or code == MISSING or (code >= 0 and not self._numeric):
                lookup[place] = code
        return lookup

    def _taken_for(self, text: str, code: int) -> Note:
        name, state = self._variable.name, self._variable.states[code]
        return Note(
            f"{text.strip()!r} was taken for the state {state!r} of {name}, being the same number; "
            f"if they are different codes, use --categorical {name}",
            serious=True,
        )

    def _error(self, block: Block, place: int, column: Column, row: int) -> DataError:
        variable, edges = self._variable, self._variable.edges
        [text] = column.texts([int(column.places[row])])
        if edges is None or self._categorical:
            problem = f"is not a state of {variable.name}; {suggestion(text, variable.states)}"
        elif is_ambiguous(text) and np.isnan(column.numbers()[column.places[row]]):
            return DataError(f"{block.cell(row, place)}: {text!r} {DOUBTFUL}")
        elif np.isinf([edges[0], edges[-1]]).all():
            problem = "is not a number"
        else:
            problem = f"is not a number from {edges[0]:g} to {edges[-1]:g}"
        return DataError(
            f"{block.cell(row, place)}: {text!r:.60} {problem} "
            "(to count it as missing, use --missing or --unknown missing)"
        )


def coded(block: Block, coders: Sequence[Coder], places: Sequence[int | None], dtype: Any) -> Codes:
    """The codes of all variables, of which those with no column are missing throughout."""
    codes = np.empty((len(coders), block.batch.num_rows), dtype)
    for row, coder, place in zip(codes, coders, places):
        row[:] = MISSING if place is None else coder.codes(block, place)
    return codes


def likeliest(posterior: Array) -> Any:
    """The best state in each row. Rounding must not decide a tie, lest backends disagree."""
    return (posterior >= posterior.max(0) - 1e-12).argmax(0).astype(np.int32)
