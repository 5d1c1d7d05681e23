"""Puts the rows of a table in their sequences, and at their steps, whatever their order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, TooLargeError, counted, warn
from bnframe.core.limits import MAX_STEPS
from bnframe.core.tables import Array
from bnframe.rows.keys import STEP, KeyColumn, Keys
from bnframe.rows.parts import Block
from bnframe.rows.times import NUMBER, Times, TimeStep, gaps_between

SEVERAL_SEQUENCES = ". If the table has several sequences, name their column with `sequence`"

_RARE = 0.1  # a share of the gaps
_ROUNDING = 1e-4  # of a step, by which a gap may miss a whole number of them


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
    def _starts(self) -> Any:
        """Where each sequence starts among all the steps."""
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def places(self) -> Any:
        """Where each row is among all the steps."""
        return self._starts[self.sequence_of_row] + self.step_of_row

    @cached_property
    def steps(self) -> Any:
        """The step in its own sequence of each of all the steps, with those that no row has."""
        return np.arange(self.lengths.sum()) - self._starts.repeat(self.lengths)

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
    blocks: Sequence[Block],
    keys: Keys,
    step: TimeStep | None,
    count_by_one: bool = False,
    advice: str = SEVERAL_SEQUENCES,
) -> Arrangement:
    """Arrange some rows by their keys.

    With no `step`, that is the least gap between times, or 1 for whole numbers if `count_by_one`.
    `advice` ends an error that several sequences, taken for one, could explain.
    """
    rows = sum(block.batch.num_rows for block in blocks)
    _check_length(rows, "")
    sequences = np.zeros(rows, np.intp)
    if keys.sequence is not None:
        sequences = KeyColumn(blocks, keys.sequence).distinct_numbers()
    if keys.time is None or not rows:
        order = np.argsort(sequences, kind="stable")
        return Arrangement(sequences, _steps(order, sequences, np.ones(max(rows - 1, 0))))

    column = KeyColumn(blocks, keys.time)
    times = column.times()
    order = np.lexsort((times.instants, sequences))
    follows = np.flatnonzero(np.diff(sequences[order]) == 0)
    earlier, later = order[follows], order[follows + 1]
    advice = advice if keys.sequence is None else ""
    neighbours = _Neighbours(column, times, earlier, later, keys, advice)
    neighbours.check_none_is_repeated()
    neighbours.check_midnight_is_not_passed()

    notes = []
    if step is not None and (step.unit == NUMBER) != (times.on_the_clock is None):
        if keys.time != STEP:
            notes.append(
                f"the network's step of {step} was not used, as {keys.time} has other units"
            )
        step = None
    if count_by_one and times.on_the_clock is None and not (times.instants % 1).any():
        step = step or TimeStep(1, NUMBER)
    gaps = np.ones(rows - 1)
    if len(follows):
        gaps[follows], step = neighbours.gaps_in_steps(step)
        _check_length(gaps.sum() + 1, f", since a step of {keys.time} is {step}")
        if step != TimeStep(1, NUMBER):
            notes.append(f"a step of {keys.time} is {step}")
        notes += neighbours.on_skipped_times(gaps[follows], step)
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


@dataclass(frozen=True)
class _Neighbours:
    """The pairs of rows that follow each other in a sequence, each an `earlier` and a `later`."""

    column: KeyColumn
    times: Times
    earlier: Any
    later: Any
    keys: Keys
    advice: str

    def check_none_is_repeated(self) -> None:
        is_repeated = self.times.instants[self.earlier] == self.times.instants[self.later]
        if is_repeated.any():
            first, second = self.earlier[is_repeated.argmax()], self.later[is_repeated.argmax()]
            raise DataError(
                f"{self.column.cell(second)}: the time {self.column.text(second)} is repeated from "
                f"row {self.column.row_number(first)}; a sequence has one row for each time"
                f"{self.advice}"
            )

    def check_midnight_is_not_passed(self) -> None:
        """Refuse times of day that are out of order, if the night could as well lie among them."""
        is_in_order = (self.earlier < self.later).all() or (self.earlier > self.later).all()
        if is_in_order or not self.times.have_no_dates:
            return
        longest = (self.times.instants[self.later] - self.times.instants[self.earlier]).max()
        if longest >= self.times.gap_over_midnight():
            raise DataError(
                f"the times in {self.keys.time} could run past midnight; write each with its date"
            )

    def gaps_in_steps(self, given: TimeStep | None) -> tuple[Array, TimeStep]:
        """The whole number of steps in each pair, and the step, which is found if none is given."""
        gaps, step = gaps_between(self.times[self.earlier], self.times[self.later], given)
        whole = gaps.round()
        is_uneven = (abs(gaps - whole) > _ROUNDING) | (whole < 1)
        if is_uneven.any():
            pair = int(is_uneven.argmax())
            source = "" if given else f", which is the least gap, {self._span(gaps.argmin())}"
            raise DataError(
                f"{self.column.cell(self.later[pair])}: {self._span(pair)} is not a whole number "
                f"of steps of {step}{source}; round the times, or number the steps"
                f"{self.advice}"
            )
        return whole, step

    def on_skipped_times(self, gaps: Array, step: TimeStep) -> list[str]:
        """A note on any skipped times. If few rows are one step apart, it warns too."""
        if gaps.max() == 1:
            return []
        if np.median(gaps) >= 2 and (gaps == 1).mean() < _RARE:
            warn(
                f"most steps have no row, since a step is {step} and the usual gap in "
                f"{self.keys.time} is {counted(np.median(gaps).round(), 'step')}; the least is "
                f"{self._span(gaps.argmin())}. If that is not meant, mend the times or number the "
                "steps"
            )
        first = self.column.text(self.earlier[(gaps > 1).argmax()])
        return [
            f"{counted((gaps - 1).sum(), 'skipped time')} in {self.keys.time}, the first after "
            f"{first}: each is a step at which nothing was seen"
        ]

    def _span(self, pair: Any) -> str:
        first, second = self.earlier[pair], self.later[pair]
        return (
            f"from {self.column.text(first)} to {self.column.text(second)} "
            f"(row {self.column.row_number(second)})"
        )
