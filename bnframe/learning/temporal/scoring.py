"""Scores a dynamic network on a table of sequences, for `evaluate`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, OptionError, each_warning_once
from bnframe.core.network import Network
from bnframe.learning.held_out import HeldOutScorer
from bnframe.learning.job import BackendOptions
from bnframe.querying.dispatchers import dispatcher_of
from bnframe.querying.temporal.answers import OverTime
from bnframe.querying.temporal.prediction import StepBeliefs, estimates_for
from bnframe.querying.temporal.tables import SequenceTable, read_sequences
from bnframe.rows.coding import column_names
from bnframe.rows.keys import Keys
from bnframe.rows.reading import ReadOptions, find_columns


def score_sequences(
    network: Network,
    rows: Any,
    keys: Keys,
    reading: ReadOptions,
    roles: tuple[str | None, Sequence[str]],
    backend: BackendOptions,
) -> HeldOutScorer:
    """The totals over all steps. `roles` are the class, and the processes to leave unobserved.

    The class is predicted as `predict` does it: from the other columns of the whole sequence.
    """
    class_name, unobserved = roles
    over_time = OverTime(network, dispatcher_of(network, backend.name, backend.settings, 1))
    names = over_time.names
    table = read_sequences(rows, names, keys, reading)
    header = [column for block in table.blocks[:1] for column in block.batch.schema.names]
    columns = column_names(header, names.processes, "the table")
    skipped = find_columns(unobserved, list(dict.fromkeys([*columns, *names.processes])))
    left_out = [process for process, name in enumerate(names.processes) if name in skipped]
    table = _without(table, left_out)

    scorer = HeldOutScorer(backend)
    scorer.parameter_counts.append(network.parameters)
    scorer.rows = len(table.arrangement.places)
    with each_warning_once():
        estimates = estimates_for(over_time, table.sequences, (), filtered=False)
        scorer.log_likelihood = math.fsum(estimates.log_likelihoods)
        if class_name is not None:
            [process] = names.whole_processes([class_name])
            if process in left_out:
                raise OptionError(f"{class_name} is the class, so it cannot be ignored or hidden")
            _predict_class(scorer, over_time, table, process)
    return scorer


def _predict_class(
    scorer: HeldOutScorer, over_time: OverTime, table: SequenceTable, process: int
) -> None:
    variable = list(over_time.names.one_step.values())[process]
    if not any(process in reader.places for reader in table.readers):
        raise DataError(f"{table.blocks[0].origin} has no column for {variable.name}")
    truth = table.sequences.values[table.arrangement.places, process]
    without_class = _without(table, [process])
    has_class = ~np.isnan(truth)
    step_beliefs = StepBeliefs(over_time, without_class, [process], "they count as wrong")
    beliefs, _ = step_beliefs.at(table.arrangement.places[has_class])
    if variable.continuous:
        scorer.add_numbers(beliefs, process, truth[has_class])
    else:
        scorer.class_states = list(variable.states)
        scorer.add_classes(beliefs, process, truth[has_class].astype(np.intp))


def _without(table: SequenceTable, processes: Sequence[int]) -> SequenceTable:
    """The table with nothing known of some processes."""
    values, is_set = table.sequences.values.copy(), table.sequences.is_set.copy()
    values[:, processes], is_set[:, processes] = np.nan, False
    return replace(table, sequences=replace(table.sequences, values=values, is_set=is_set))
