"""Turns columns into the positions of a network's states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnframe.errors import DataError, listing, suggestion
from bnframe.queries import MISSING, Codes, code_type
from bnframe.rows.cells import Column, Reading, loose
from bnframe.rows.numerals import DOUBTFUL, is_ambiguous
from bnframe.rows.parts import Block
from bnframe.tables import Array
from bnframe.variables import Variable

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
            raise DataError(f"{origin} has several columns for {name}: {twins}")
        if places and found.setdefault(places[0], name) != name:
            rival = found[places[0]]
            raise DataError(
                f"{origin}: the column {columns[places[0]]!r} could be {rival} or {name}"
            )
    return {name: place for place, name in found.items()}


class Coder:
    """Reads the cells of one variable."""

    def __init__(self, variable: Variable, reading: Reading) -> None:
        self._variable, self._reading = variable, reading
        self._exact = {state: code for code, state in enumerate(variable.states)}
        self._near: dict[str, int] = {}
        for state, code in self._exact.items():
            self._near[loose(state)] = _UNKNOWN if loose(state) in self._near else code

    def code(self, text: str) -> int:
        """A state's position, MISSING, or a lower number if the text is neither."""
        missing, stripped = self._reading.missing, text.strip()
        if missing and stripped in missing:
            return MISSING
        for spelling in (text, stripped):
            if spelling in self._exact:
                return self._exact[spelling]
        if self._reading.is_blank(text):
            return MISSING
        return self._near.get(
            loose(text), MISSING if stripped == "NA" and missing is None else _UNKNOWN
        )

    def codes(self, block: Block, place: int) -> Any:
        """The codes of one column."""
        column = block.column(place)
        lookup = np.append(self._lookup(column), MISSING).astype(code_type([len(self._exact)]))
        codes = lookup.take(column.places)
        if _UNKNOWN in lookup and (unknown := codes == _UNKNOWN).any():
            if not self._reading.unknown_is_missing:
                raise self._error(block, place, column, int(unknown.argmax()))
            block.tally["unknown"] += int(unknown.sum())
            codes[unknown] = MISSING
        return codes

    def _lookup(self, column: Column) -> Any:
        edges = self._variable.edges
        if edges is None:
            return [self.code(text) for text in column.texts()]
        numbers = column.numbers()
        inside = (edges[0] <= numbers) & (numbers <= edges[-1])
        lookup = np.searchsorted(edges[1:-1], numbers, side="right")
        # A state's name, or a mark for missing, counts before the number that it may look like.
        words = [*self._exact, *(self._reading.missing or ())]
        named = Column.of_texts(words).numbers()
        for place in np.flatnonzero(~inside | np.isin(numbers, named)).tolist():
            code = self.code(column.texts([place])[0])
            if code != _UNKNOWN or not inside[place]:
                lookup[place] = code
        return lookup

    def _error(self, block: Block, place: int, column: Column, row: int) -> DataError:
        variable = self._variable
        [text] = column.texts([int(column.places[row])])
        if variable.edges is None:
            problem = f"is not a state of {variable.name}; {suggestion(text, variable.states)}"
        elif is_ambiguous(text) and np.isnan(column.numbers()[column.places[row]]):
            return DataError(f"{block.cell(row, place)}: {text!r} {DOUBTFUL}")
        else:
            problem = f"is not a number from {variable.edges[0]:g} to {variable.edges[-1]:g}"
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
