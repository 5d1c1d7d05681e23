"""Scores a table of sequences: each step's beliefs, and its probability after the steps before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError, counted, reason_of, warn
from bnframe.core.queries import BatchBeliefs
from bnframe.dynamic.sequences import Estimates, Sequences
from bnframe.files.streams import PathLike
from bnframe.querying.prediction import with_results
from bnframe.querying.temporal.answers import OverTime
from bnframe.querying.temporal.tables import SequenceTable, read_sequences
from bnframe.rows.frames import without_range_index
from bnframe.rows.keys import Keys
from bnframe.rows.notes import Tally, messages_of
from bnframe.rows.output import check_output, write_rows
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import LocalRunner


def predict_sequences(
    over_time: OverTime,
    rows: Any,
    asked: Sequence[Any],
    keys: Keys,
    filtered: bool,
    reading: ReadOptions,
    out: PathLike | None,
) -> Any:
    """The rows in their own order with the results added, or None once they are written."""
    targets = over_time.names.whole_processes(asked)
    check_output(out, ())
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    table = read_sequences(rows, over_time.names, keys, reading, targets, filtered)
    check_output(out, (block.batch.num_rows for block in table.blocks))
    step_beliefs = StepBeliefs(over_time, table, targets, "the results are empty", filtered)
    variables = list(over_time.names.one_step.values())

    def scored_blocks(_: None) -> Iterator[tuple[Any, Tally]]:
        for block, places in table.blocks_with_places():
            beliefs, errors = step_beliefs.at(places)
            is_early = {each: step_beliefs.is_early(each, places) for each in targets}
            yield with_results(block, variables, targets, beliefs, errors, is_early), block.tally

    scored, tally = write_rows(scored_blocks, [None], out, LocalRunner())
    for message in messages_of(tally):
        warn(message)
    return scored.replace_schema_metadata(metadata) if metadata else scored


class StepBeliefs:
    """The beliefs about some processes at every step of a table. It issues any warnings.

    `outcome` ends the warning of impossible sequences, by saying what becomes of them.

    Attributes:
        is_empty: Which steps are in an impossible sequence or, if `filtered`, at or after its
            impossible step.
    """

    def __init__(
        self,
        over_time: OverTime,
        table: SequenceTable,
        targets: Sequence[int],
        outcome: str,
        filtered: bool = False,
    ) -> None:
        self._first_steps, self._steps = over_time.names.first_steps, table.sequences.steps
        self._estimates = estimates_for(over_time, table.sequences, targets, filtered)
        self.is_empty = np.zeros(len(table.sequences), bool)
        is_impossible = np.isneginf(self._estimates.log_likelihoods)
        if not is_impossible.any():
            return
        is_first = np.zeros_like(is_impossible)
        for start, stop in table.sequences.bounds():
            if is_impossible[start:stop].any():
                first = start + int(is_impossible[start:stop].argmax())
                is_first[first] = self.is_empty[first if filtered else start : stop] = True
        warn(
            f"{counted(is_first.sum(), 'sequence')} with impossible evidence, first at row "
            f"{table.first_row_among(is_first)}: {outcome}"
        )

    def at(self, places: Any) -> tuple[BatchBeliefs, Any]:
        """The beliefs at some of the steps, and any standard errors."""
        found = self._estimates
        marginals = {each: table[places].T.copy() for each, table in found.marginals.items()}
        moments = {each: mixtures.at(places).moments() for each, mixtures in found.mixtures.items()}
        log_evidence = np.where(self.is_empty[places], -np.inf, found.log_likelihoods[places])
        errors = None
        if found.standard_errors is not None:
            errors = {each: table[places] for each, table in found.standard_errors.items()}
        return BatchBeliefs(marginals, log_evidence, moments), errors

    def is_early(self, process: int, places: Any) -> Any:
        """Which of some steps come before a process begins."""
        return self._steps[places] < (self._first_steps[process] or 0)


def estimates_for(
    over_time: OverTime, sequences: Sequences, targets: Sequence[int], filtered: bool
) -> Estimates:
    """Those of the interface algorithm or, with a warning, of a particle filter."""
    needed = [*targets, *sequences.with_findings()]
    template = over_time.template.pruned(needed, carried=needed if filtered else targets)
    if not len(sequences):
        return Estimates.of_no_rows({target: template.sizes[target] for target in targets})
    reason = over_time.reason_to_sample
    if not reason:
        over_time.note_own_method()
        try:
            return over_time.run(template, targets, sequences).estimates(filtered)
        except DeclinedError as refusal:
            reason = reason_of(refusal)
    estimates = over_time.sample(template, targets, sequences, reason, filtered)
    for warning in estimates.warnings:
        warn(warning)
    return estimates
