"""Puts the rows of a table in their sequences, and at their steps, whatever their order."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnframe.core.errors import DataError, OptionError, TooLargeError, counted, listing
from bnframe.core.limits import MAX_STEPS
from bnframe.core.tables import Array
from bnframe.core.values import normalize_spelling
from bnframe.rows.coding import match_columns
from bnframe.rows.parts import Block, Part
from bnframe.rows.reading import find_columns
from bnframe.rows.times import NUMBER, Times, TimeStep, gaps_between, read_times

STEP, SEQUENCE = "step", "sequence"
"""The columns of sampled sequences."""

_USUAL_TIMES = (STEP, "time", "date", "timestamp", "datetime")
_ROUNDING = 1e-4  # of a step, by which a gap may miss a whole number of them


class Keys(NamedTuple):
    """The columns that say when each row is, and in which sequence. Either may be None."""

    time: str | None
    sequence: str | None


def find_keys(part: Part, given: Keys, variables: Collection[str]) -> tuple[Keys, list[str]]:
    """The columns that the user named or, failing that, any with the usual names; and notes."""
    header, index = part.header()
    taken = match_columns(list(variables), header, part.origin).values()
    others = [name for place, name in enumerate(header) if place not in taken and name.strip()]
    time, sequence = (None if name is None else _one_column(str(name), header) for name in given)
    if time is not None and time == sequence:
        raise OptionError(f"`time` and `sequence` cannot both be the column {time}")

    notes = []
    if sequence is None:
        sequence = _usual_column((SEQUENCE,), [name for name in others if name != time])
        notes += [f"the column {sequence} was taken for `sequence`"] if sequence else []
    if time is None:
        types = part.open().schema
        dated = [name for name in index if pa.types.is_temporal(types.field(name).type)]
        time = _usual_column(_USUAL_TIMES, [name for name in others if name != sequence])
        time = time or next(iter(dated), None)
        notes += [f"the column {time} was taken for `time`"] if time else []
    unused = [name for name in others if name not in (time, sequence, *index)]
    if time is None and unused:
        which = "" if sequence else " of one sequence"
        notes.append(
            f"the rows were taken as the steps{which}, in their order; if {listing(unused, 3)} "
            "says otherwise, name it as `time` or `sequence`"
        )
    return Keys(time, sequence), notes


def _one_column(name: str, header: Sequence[str]) -> str:
    found = find_columns([name], header)
    if len(found) > 1:
        raise OptionError(f"expected one column, not {listing(found)}")
    return found[0]


def _usual_column(usual_names: Sequence[str], columns: Sequence[str]) -> str | None:
    by_spelling = {normalize_spelling(column): column for column in columns}
    return next((by_spelling[name] for name in usual_names if name in by_spelling), None)


@dataclass(frozen=True)
class Arrangement:
    """Where the rows of a table belong, among sequences that are laid end to end.

    Attributes:
        sequence_of_row: The number of each row's sequence.
        step_of_row: Its step in that. A sequence starts at its earliest time.
        time_step: The time from one step to the next, if there are times with a gap between them.
        first_time: The earliest time as it was written, or nothing if there are no times.
        notes: What the user should be told.
    """

    sequence_of_row: Any
    step_of_row: Any
    time_step: TimeStep | None = None
    first_time: str = ""
    notes: Sequence[str] = ()

    @cached_property
    def lengths(self) -> Any:
        """The number of steps in each sequence."""
        lengths = np.zeros(self.sequence_of_row.max(initial=-1) + 1, np.int64)
        np.maximum.at(lengths, self.sequence_of_row, self.step_of_row + 1)
        return lengths

    @cached_property
    def starts(self) -> Any:
        """For each row, where its sequence starts among all the steps."""
        return (self.lengths.cumsum() - self.lengths)[self.sequence_of_row]

    @cached_property
    def places(self) -> Any:
        """Where each row is among all the steps."""
        return self.starts + self.step_of_row

    @cached_property
    def steps(self) -> Any:
        """The step in its own sequence of each of all the steps, with those that no row has."""
        starts = self.lengths.cumsum() - self.lengths
        return np.arange(self.lengths.sum()) - starts.repeat(self.lengths)

    def delayed(self, steps: int) -> Arrangement:
        """The same, with so many steps before the first row of each sequence."""
        return replace(self, step_of_row=self.step_of_row + steps)

    def shared_values(self, values: Array) -> tuple[Array, int | None]:
        """The value that the rows of each sequence have, or NaN; and any row that has another."""
        shared = np.full(len(self.lengths), np.nan)
        np.fmin.at(shared, self.sequence_of_row, values)
        differs = values > shared[self.sequence_of_row]
        return shared, int(differs.argmax()) if differs.any() else None


def arrange(
    blocks: Sequence[Block], keys: Keys, step: TimeStep | None, count_by_one: bool = False
) -> Arrangement:
    """Arrange some rows by their keys.

    With no `step`, that is the least gap between times, or 1 for whole numbers if `count_by_one`.
    """
    rows = sum(block.batch.num_rows for block in blocks)
    _check_length(rows, "")
    sequences = np.zeros(rows, np.intp)
    if keys.sequence is not None:
        sequences = _KeyColumn(blocks, keys.sequence).distinct_numbers()
    if keys.time is None or not rows:
        order = np.argsort(sequences, kind="stable")
        return Arrangement(sequences, _steps(order, sequences, np.ones(max(rows - 1, 0))))

    column = _KeyColumn(blocks, keys.time)
    times = column.times()
    order = np.lexsort((times.instants, sequences))
    follows = np.flatnonzero(np.diff(sequences[order]) == 0)
    earlier, later = order[follows], order[follows + 1]
    _check_none_is_repeated(column, times, earlier, later, keys)

    if count_by_one and times.on_the_clock is None and not (times.instants % 1).any():
        step = step if step and step.unit == NUMBER else TimeStep(1, NUMBER)
    gaps, notes = np.ones(rows - 1), []
    if len(follows):
        measured, step = gaps_between(times[earlier], times[later], step)
        gaps[follows] = _whole_steps(measured, column, earlier, later, step)
        _check_length(gaps.sum() + 1, f", since a step of {keys.time} is {step}")
        if step != TimeStep(1, NUMBER):
            notes.append(f"a step of {keys.time} is {step}")
        if gaps.max() > 1:
            first = column.text(earlier[(gaps[follows] > 1).argmax()])
            notes.append(
                f"{counted((gaps - 1).sum(), 'skipped time')} in {keys.time}, the first after "
                f"{first}: each is a step at which nothing was seen"
            )
    first_time = column.text(int(times.instants.argmin()))
    return Arrangement(sequences, _steps(order, sequences, gaps), step, first_time, notes)


def _steps(order: Any, sequences: Any, gaps: Array) -> Any:
    """Each row's step, from the gaps between the rows when they are in this order."""
    elapsed = np.concatenate([[0], gaps.cumsum()]).astype(np.int64)[: len(order)]
    is_first = np.diff(sequences[order], prepend=-1) != 0
    steps = np.empty(len(order), np.int64)
    steps[order] = elapsed - np.maximum.accumulate(elapsed * is_first)
    return steps


def _check_length(steps: float, reason: str) -> None:
    if steps > MAX_STEPS:
        raise TooLargeError(
            f"the table spans {steps:,.0f} steps{reason}; the limit is {MAX_STEPS:,}"
        )


def _check_none_is_repeated(
    column: _KeyColumn, times: Times, earlier: Any, later: Any, keys: Keys
) -> None:
    is_repeated = times.instants[earlier] == times.instants[later]
    if is_repeated.any():
        first, second = earlier[is_repeated.argmax()], later[is_repeated.argmax()]
        advice = "a sequence has one row for each time"
        if keys.sequence is None:
            advice = "if the table has several sequences, name their column with `sequence`"
        raise DataError(
            f"{column.cell(second)}: the time {column.text(second)} is repeated from row "
            f"{column.row_number(first)}; {advice}"
        )


def _whole_steps(gaps: Array, column: _KeyColumn, earlier: Any, later: Any, step: TimeStep) -> Any:
    whole = gaps.round()
    is_uneven = (abs(gaps - whole) > _ROUNDING) | (whole < 1)
    if is_uneven.any():
        first, second = earlier[is_uneven.argmax()], later[is_uneven.argmax()]
        raise DataError(
            f"{column.cell(second)}: from {column.text(first)} to {column.text(second)} is not a "
            f"whole number of steps of {step}; round the times, or number the steps"
        )
    return whole


class _KeyColumn:
    """One column through all the blocks, which must have no blank."""

    def __init__(self, blocks: Sequence[Block], name: str) -> None:
        self._name = name
        self._blocks = [block for block in blocks if block.batch.num_rows]
        self._ends = np.cumsum([block.batch.num_rows for block in self._blocks])
        self._places = []
        for block in self._blocks:
            found = match_columns([name], block.batch.schema.names, block.origin)
            if not found:
                raise DataError(f"{block.origin} lacks the column {name}, which the first part has")
            self._places.append(found[name])

    def distinct_numbers(self) -> Any:
        """For each row, the place of its text among all the different ones, in sorted order."""
        texts, places = self._texts_and_places()
        _, numbers = np.unique([text.strip() for text in texts], return_inverse=True)
        return numbers[places]

    def times(self) -> Times:
        cells = [block.batch.column(place) for block, place in zip(self._blocks, self._places)]
        if all(pa.types.is_integer(each.type) and not each.null_count for each in cells):
            numbers = np.concatenate([each.to_numpy() for each in cells]).astype(float)
            return read_times(numbers, lambda: [f"{each:.0f}" for each in numbers], self._name)
        texts, places = self._texts_and_places()
        numbers = np.concatenate([column.numbers() for column in self._columns])
        # A column may declare a category that no cell holds.
        used, places = np.unique(places, return_inverse=True)
        return read_times(numbers[used], lambda: [texts[at] for at in used], self._name)[places]

    def cell(self, row: int) -> str:
        block, place, within = self._find(row)
        return block.cell(within, place)

    def row_number(self, row: int) -> int:
        block, _, within = self._find(row)
        return block.first_row + within + 1

    def text(self, row: int) -> str:
        block, place, within = self._find(row)
        column = replace(block, batch=block.batch.slice(within, 1)).column(place)
        [text] = column.texts(column.places)
        return text.strip()

    @cached_property
    def _columns(self) -> list[Any]:
        return [block.column(place) for block, place in zip(self._blocks, self._places)]

    def _texts_and_places(self) -> tuple[list[str], Any]:
        """The distinct texts of each block, end to end, and which of them each row has."""
        texts: list[str] = []
        places = [np.zeros(0, np.intp)]
        for block, place, column in zip(self._blocks, self._places, self._columns):
            its_texts = column.texts()
            is_blank = np.array([not text.strip() for text in its_texts] + [True])[column.places]
            if is_blank.any():
                raise DataError(
                    f"{block.cell(int(is_blank.argmax()), place)} is blank, so the row has no "
                    "place in a sequence"
                )
            places.append(len(texts) + column.places.astype(np.intp))
            texts += its_texts
        return texts, np.concatenate(places)

    def _find(self, row: int) -> tuple[Block, int, int]:
        number = int(np.searchsorted(self._ends, row, side="right"))
        block = self._blocks[number]
        return block, self._places[number], int(row - self._ends[number] + block.batch.num_rows)
