"""Reads a table with a row for each step, as the findings of a dynamic network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, note, warn
from bnframe.core.queries import cells_of
from bnframe.core.slices import TIME_STEP, at_step, split_step
from bnframe.core.tables import Array
from bnframe.dynamic.sequences import Sequences
from bnframe.querying.temporal.names import StepNames
from bnframe.rows.coding import match_columns
from bnframe.rows.evidence import EvidenceReader
from bnframe.rows.keys import Keys, find_keys
from bnframe.rows.notes import Tally, messages_of
from bnframe.rows.parts import Block, Part, parts_of
from bnframe.rows.reading import ReadOptions
from bnframe.rows.sequences import SEVERAL_SEQUENCES, Arrangement, arrange
from bnframe.rows.sources import BLANK_ROW
from bnframe.rows.times import TimeStep

FirstSteps = Mapping[str, int | None]
"""Each column's process with its first step, which is None for a static variable."""


@dataclass(frozen=True)
class SequenceTable:
    """A table's rows as they came, where each belongs, and their findings in that order."""

    parts: Sequence[Part]
    blocks: Sequence[Block]
    readers: Sequence[EvidenceReader]  # one for each block
    arrangement: Arrangement
    sequences: Sequences

    def blocks_with_places(self) -> Iterator[tuple[Block, Any]]:
        """Each block, with where its rows are among all the steps."""
        start = 0
        for block in self.blocks:
            yield block, self.arrangement.places[start : start + block.batch.num_rows]
            start += block.batch.num_rows

    def first_row_among(self, is_marked: Any) -> int:
        """The number, from 1, of the first row that is at one of some steps."""
        return int(is_marked[self.arrangement.places].argmax()) + 1


def read_sequences(
    rows: Any,
    names: StepNames,
    keys: Keys,
    reading: ReadOptions,
    targets: Sequence[int] = (),
    filtered: bool = False,
    advice: str = SEVERAL_SEQUENCES,
) -> SequenceTable:
    """Read a whole table, and tell the user what is odd about it. `targets` are not evidence.

    If it is to be `filtered`, a static variable is known only from the first row that has it.
    `advice` is as for `arrange`.
    """
    parts = parts_of(rows, reading, names.one_step)
    header, _ = parts[0].header()
    _check_has_no_steps_in_header(header, names)
    keys, notes = find_keys(parts[0], keys, names.processes)
    variables = list(names.one_step.values())
    # Most dynamic networks have hidden processes. A column that is left over may be one, misspelt.
    columns_used = len(match_columns(names.processes, header, parts[0].origin))
    columns_used += sum(key is not None for key in keys)
    optional = range(len(variables)) if columns_used == len(header) else ()
    blocks, readers, values, tally = [], [], [], Tally()
    for part in parts:
        reader = EvidenceReader(variables, part, reading, targets, optional)
        for block in part.blocks():
            blocks.append(block)
            readers.append(reader)
            values.append(cells_of(reader.read(block)).T)
            tally.update(block.tally)
            block.tally.clear()  # so that its notes are given once, here

    # Numbers count the steps, unless the network was learnt from times that were further apart.
    step = TimeStep.parse(names.network.properties.get(TIME_STEP, ""))
    arrangement = arrange(blocks, keys, step, count_by_one=True, advice=advice)
    cells, firsts = np.concatenate(values), dict(zip(names.processes, names.first_steps))
    arrangement, late_notes = start_in_time(arrangement, cells, firsts)
    for message in messages_of(tally):
        warn(message)
    if tally[BLANK_ROW] and keys == Keys(None, None):
        warn("a row that is left out is no step, so any rows after it were taken for earlier steps")
    for message in [*notes, *arrangement.notes, *late_notes]:
        note(message)
    sequences = sequences_of(cells, arrangement, firsts, filtered, advice)
    return SequenceTable(parts, blocks, readers, arrangement, sequences)


def evidence_in_table(
    rows: Any, names: StepNames, time: str | None = None, **reading: Any
) -> dict[str, Any]:
    """The evidence in a table of one sequence, by names such as Rain[0]."""
    advice = ". The findings of a question are one sequence; predict takes many"
    table = read_sequences(rows, names, Keys(time, None), ReadOptions.of(**reading), advice=advice)
    arrangement = table.arrangement
    if len(arrangement.lengths) != 1:
        raise DataError(
            f"the findings of a question are one sequence, and the table has "
            f"{len(arrangement.lengths):,}; predict takes many"
        )
    first_step = str(arrangement.step_of_row.min())
    if arrangement.first_time not in ("", first_step):
        last_step = arrangement.step_of_row.max()
        note(f"the time {arrangement.first_time} is step {first_step}, and the last is {last_step}")

    evidence: dict[str, Any] = {}
    for variable, first, column in zip(
        names.one_step.values(), names.first_steps, table.sequences.values.T
    ):
        for step in np.flatnonzero(~np.isnan(column[: 1 if first is None else None])).tolist():
            name = at_step(variable.name, None if first is None else step)
            value = float(column[step])
            evidence[name] = variable.states[int(value)] if variable.states else value

    # A last row with nothing in it still counts as a step.
    last = len(table.sequences) - 1
    in_time = [name for name, first in zip(names.processes, names.first_steps) if first == 0]
    if not any(at_step(name, last) in evidence for name in names.processes):
        evidence[at_step(in_time[0], last)] = None
    return evidence


def start_in_time(
    arrangement: Arrangement, cells: Array, firsts: FirstSteps
) -> tuple[Arrangement, list[str]]:
    """Let the sequences start late, if their first rows show a process that has no step 0."""
    delay, late = 0, ""
    for (process, first), column in zip(firsts.items(), cells.T):
        if first:
            needed = first - arrangement.step_of_row[~np.isnan(column)].min(initial=first)
            if needed > delay:
                delay, late = int(needed), f"{process} begins at step {first}"
    if not delay:
        return arrangement, []
    if arrangement.first_time == "0":
        raise DataError(f"{late}, and the table has it before that; leave those cells blank")
    return arrangement.delayed(delay), [f"each first row was taken for step {delay}, since {late}"]


def sequences_of(
    cells: Array,
    arrangement: Arrangement,
    firsts: FirstSteps,
    filtered: bool = False,
    advice: str = SEVERAL_SEQUENCES,
) -> Sequences:
    """The findings of a table's rows, each in its place. A static variable has one a sequence."""
    sequences = Sequences.blank(arrangement.steps, len(firsts))
    sequences.values[arrangement.places] = cells
    static = [process for process, first in enumerate(firsts.values()) if first is None]
    for process in static:
        shared, odd_row = arrangement.shared_values(cells[:, process])
        if odd_row is not None:
            raise DataError(
                f"{list(firsts)[process]} stands outside time, and yet row {odd_row + 1} differs "
                f"in it from another row of its sequence{advice if len(shared) == 1 else ''}"
            )
        if not filtered:
            sequences.values[sequences.steps == 0, process] = shared
    sequences.hold_static(static)
    return sequences


def _check_has_no_steps_in_header(header: Sequence[str], names: StepNames) -> None:
    for column in header:
        process, step = split_step(column.strip())
        if step is not None and process in names.one_step:
            raise DataError(
                f"a table of sequences has a row for each step, and a column {process} and not "
                f"{column}; for a row that has a whole run, use the network from `unroll(N)`"
            )
