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
    keys: tuple[str | None, str | None],
    filtered: bool,
    reading: ReadOptions,
    out: PathLike | None,
) -> Any:
    """The rows in their own order with the results added, or None once they are written."""
    targets = over_time.names.whole_processes(asked)
    check_output(out, ())
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    table = read_sequences(rows, over_time.names, Keys(*keys), reading, targets, filtered)
    check_output(out, (block.batch.num_rows for block in table.blocks))
    estimates = _estimates(over_time, table.sequences, targets, filtered)
    for warning in estimates.warnings:
        warn(warning)
    variables = list(over_time.names.one_step.values())
    is_empty = _without_answer(estimates, table, filtered)

    def scored_blocks(_: None) -> Iterator[tuple[Any, Tally]]:
        start = 0
        for block in table.blocks:
            places = table.arrangement.places[start : start + block.batch.num_rows]
            start += len(places)
            beliefs, errors = _beliefs_at(estimates, places, is_empty)
            block.tally.clear()  # Its notes were given when it was read.
            steps = table.sequences.steps[places]
            is_early = {each: steps < (over_time.names.first_steps[each] or 0) for each in targets}
            yield with_results(block, variables, targets, beliefs, errors, is_early), block.tally

    scored, tally = write_rows(scored_blocks, [None], out, LocalRunner())
    for message in messages_of(tally):
        warn(message)
    return scored.replace_schema_metadata(metadata) if metadata else scored


def _estimates(
    over_time: OverTime, sequences: Sequences, targets: Sequence[int], filtered: bool
) -> Estimates:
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
    return over_time.sample(template, targets, sequences, reason, filtered)


def _without_answer(estimates: Estimates, table: SequenceTable, filtered: bool) -> Any:
    """Which steps are in an impossible sequence or, if `filtered`, from its impossible step on."""
    sequences = table.sequences
    is_impossible = np.isneginf(estimates.log_likelihoods)
    is_empty = np.zeros(len(sequences), bool)
    if not is_impossible.any():
        return is_empty
    first_places = []
    for start, stop in sequences.bounds():
        if is_impossible[start:stop].any():
            first_places.append(start + int(is_impossible[start:stop].argmax()))
            is_empty[first_places[-1] if filtered else start : stop] = True
    row = np.isin(table.arrangement.places, first_places).argmax() + 1
    warn(
        f"{counted(len(first_places), 'sequence')} with impossible evidence, first at row {row}: "
        "the results are empty"
    )
    return is_empty


def _beliefs_at(estimates: Estimates, places: Any, is_empty: Any) -> tuple[BatchBeliefs, Any]:
    """The beliefs at some of the steps, and any standard errors."""
    marginals = {each: table[places].T.copy() for each, table in estimates.marginals.items()}
    moments = {each: mixtures.at(places).moments() for each, mixtures in estimates.mixtures.items()}
    log_evidence = np.where(is_empty[places], -np.inf, estimates.log_likelihoods[places])
    errors = None
    if estimates.standard_errors is not None:
        errors = {each: table[places] for each, table in estimates.standard_errors.items()}
    return BatchBeliefs(marginals, log_evidence, moments), errors
