"""Draws sequences from a dynamic network, as a table with a row for each step of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core.distributions import is_diagram
from bnframe.core.limits import check_memory
from bnframe.core.slices import TIME_STEP, at_step
from bnframe.core.tables import Array
from bnframe.dynamic.simulation import Simulator
from bnframe.dynamic.template import Lagged
from bnframe.querying.temporal.answers import OverTime
from bnframe.querying.temporal.names import StepNames
from bnframe.querying.temporal.questions import Question
from bnframe.rows.keys import SEQUENCE, STEP, TIME
from bnframe.rows.notes import Tally
from bnframe.rows.times import NUMBER, TimeStep

_BLOCK_CELLS = 2**22


def sampled_sequences(
    over_time: OverTime, question: Question, count: int, sample_unrolled: Callable[[], Any]
) -> Iterator[tuple[Any, Tally]]:
    """The record batches of so many sequences.

    Under interventions alone, each step is drawn given those before it. Any other finding bears on
    earlier steps too, so `sample_unrolled` must then give a table with a row for each sequence.
    """
    names = over_time.names
    is_forward = all(finding.keyword == "do" for finding in question.findings)
    if is_forward and not is_diagram(over_time.network.kinds):
        blocks = _simulated(over_time, question, count)
    else:
        blocks = iter([_from_unrolled(sample_unrolled(), names, question.steps)])
    first = 0
    for values in blocks:
        yield _as_rows(values, names, first), Tally()
        first += values.shape[1]


def _simulated(over_time: OverTime, question: Question, count: int) -> Iterator[Array]:
    """Arrays of processes by sequences by steps, each for a block of the sequences."""
    template, budget = over_time.template, over_time.settings.max_memory
    cells = len(template.names) * question.steps
    check_memory("one sequence", 32 * cells, budget)
    findings, _ = question.as_sequences(budget)
    simulator = Simulator(template)
    size = max(_BLOCK_CELLS // cells, 1)
    for start in range(0, max(count, 1), size):
        generator = np.random.default_rng([over_time.settings.seed, start])
        values = np.full((len(template.names), min(size, count - start), question.steps), np.nan)
        entering: Any = {}
        for step in range(question.steps):
            samples, _ = simulator.advance(entering, values.shape[1], findings, step, generator)
            for node in template.slices[min(step, template.last)]:
                values[node.process, :, step] = samples[Lagged(node.process, 0)]
            entering = simulator.leaving(samples, step)
        yield values


def _from_unrolled(table: Any, names: StepNames, steps: int) -> Array:
    values = np.full((len(names.processes), table.num_rows, steps), np.nan)
    for process, (name, first) in enumerate(zip(names.processes, names.first_steps)):
        for step in range(first or 0, steps):
            cells = table[at_step(name, None if first is None else step)].combine_chunks()
            values[process, :, step] = getattr(cells, "indices", cells).to_numpy()
    return values


def _as_rows(values: Array, names: StepNames, first_sequence: int) -> Any:
    _, count, steps = values.shape
    time_key, times = _times(names, steps)
    sequences = np.arange(first_sequence, first_sequence + count)
    columns = [pa.array(sequences.repeat(steps)), pa.array(np.tile(times, count))]
    for variable, cells in zip(names.one_step.values(), values.reshape(len(values), -1)):
        is_blank = np.isnan(cells)
        if variable.continuous:
            columns.append(pa.array(cells, mask=is_blank))
        else:
            codes = np.where(is_blank, 0, cells).astype(np.int16)
            states = pa.array(variable.states, pa.string())
            columns.append(pa.DictionaryArray.from_arrays(codes, states, mask=is_blank))
    headings = [_unused(key, names.processes) for key in (SEQUENCE, time_key)]
    return pa.record_batch(columns, [*headings, *names.processes])


def _times(names: StepNames, steps: int) -> tuple[str, Any]:
    """The column of times. A network that was learnt from numbers reads tables by their step."""
    time_step = TimeStep.parse(names.network.properties.get(TIME_STEP, ""))
    if time_step and time_step.unit == NUMBER and time_step.size != 1:
        return TIME, (np.arange(steps) * time_step.size).round(12)
    return STEP, np.arange(steps)


def _unused(name: str, taken: Sequence[str]) -> str:
    while name in [each.casefold() for each in taken]:
        name += "_"
    return name
