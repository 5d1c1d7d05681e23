"""Joint posteriors and batches for a backend that gives only marginals, by asking it many times."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from bnframe.core import progress
from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.core.model import Model
from bnframe.core.queries import MISSING, Batch, BatchBeliefs, Beliefs, Query
from bnframe.core.tables import Array
from bnframe.inference.backends import PreparedBackend

MAX_QUERIES_FOR_A_JOINT = 10_000


def joint_by_chain_rule(model: Model, query: Query, solve: Callable[[Query], Beliefs]) -> Array:
    """P(A, B, C) as P(A) P(B | A) P(C | A, B), with a query for each possible condition."""
    joint = np.ones(())
    for target in query.targets:
        earlier = joint
        joint = np.zeros((*earlier.shape, model.cardinalities[target]))
        for states in map(tuple, np.argwhere(earlier > 0).tolist()):
            evidence = {**query.evidence, **dict(zip(query.targets, states))}
            likelihood = {
                v: weights for v, weights in query.likelihood.items() if v not in evidence
            }
            part = replace(query, targets=[target], evidence=evidence, likelihood=likelihood)
            conditional = solve(part).marginals[target]
            joint[states] = earlier[states] * conditional
    return joint


def batch_by_targets(
    model: Model, batch: Batch, solve: Callable[[Batch], BatchBeliefs]
) -> BatchBeliefs:
    """Posteriors for targets that some rows observe, from a batch of each target's other rows.

    A backend is promised that no row observes a target, and that there is at least one row.
    """
    blanks = {target: is_blank(batch, target) for target in batch.targets}
    if all(rows.all() for rows in blanks.values()):
        return solve(batch)

    count = batch.codes.shape[1]
    found = _no_beliefs(model, batch.targets, count)
    is_done = np.zeros(count, bool)
    for target, is_asked in blanks.items():
        if not is_asked.any():
            continue
        rows = rows_of(batch, is_asked)
        numbers = {v: column for v, column in rows.numbers.items() if v != target}
        beliefs = solve(Batch(rows.codes, [target], numbers=numbers))
        found.log_evidence[is_asked] = beliefs.log_evidence
        if target in found.marginals:
            found.marginals[target][:, is_asked] = beliefs.marginals[target]
        else:
            found.moments[target][:, is_asked] = beliefs.moments[target]
        is_done |= is_asked
    if not is_done.all():
        rest = replace(rows_of(batch, ~is_done), targets=())
        found.log_evidence[~is_done] = solve(rest).log_evidence
    return found


def batch_by_rows(
    model: Model,
    batch: Batch,
    solve: Callable[[Query], tuple[Beliefs, PreparedBackend]],
    skip_declined: bool = False,
) -> tuple[BatchBeliefs, set[str]]:
    """Posteriors from a query for each distinct row, and a few warnings for all of them.

    With `skip_declined`, a row that is declined gets a log-probability of NaN and a warning.
    """
    distinct_rows, row_numbers = _distinct_rows(model, batch)
    count = distinct_rows.shape[1]
    found = _no_beliefs(model, batch.targets, count)
    warnings: dict[str, str] = {}
    for row, values in enumerate(distinct_rows.T.tolist()):
        progress.report(f"row {row + 1:,} of {count:,}, one at a time")
        states = values[: len(model)]
        evidence = {v: int(state) for v, state in enumerate(states) if state != MISSING}
        numbers = {v: x for v, x in zip(batch.numbers, values[len(model) :]) if x != np.inf}
        targets = [each for each in batch.targets if each not in evidence and each not in numbers]
        try:
            beliefs, prepared = solve(Query(targets, evidence, numbers=numbers))
        except ImpossibleEvidenceError:
            continue
        except DeclinedError as refusal:
            if not skip_declined:
                raise
            found.log_evidence[row] = np.nan
            warnings.setdefault("declined", f"in a row with no answer, {refusal}")
            continue
        found.log_evidence[row] = beliefs.log_evidence
        for target in targets:
            if target in found.marginals:
                found.marginals[target][:, row] = beliefs.marginals[target]
            else:
                mixture = beliefs.mixtures[target]
                found.moments[target][:, row] = mixture.mean, mixture.sd
        if not prepared.exact:
            warnings["approximate"] = f"the results are approximate, from {prepared.name}"
        if beliefs.warnings:
            warnings["from the backend"] = f"in some rows, {beliefs.warnings[-1]}"

    marginals = {v: table[:, row_numbers] for v, table in found.marginals.items()}
    moments = {v: table[:, row_numbers] for v, table in found.moments.items()}
    return BatchBeliefs(marginals, found.log_evidence[row_numbers], moments), set(warnings.values())


def _distinct_rows(model: Model, batch: Batch) -> tuple[Any, Any]:
    """The distinct rows in order, by codes and then numbers, and which of them each row is."""
    # A blank number is made infinite here, since NaN would differ from itself.
    columns = [np.nan_to_num(values, nan=np.inf) for values in batch.numbers.values()]
    cells = np.vstack([batch.codes, *columns])
    bases = [states + 1 for states in model.cardinalities]
    if columns or len(bases) > 62 or math.prod(bases) > 2**62:
        distinct_rows, row_numbers = np.unique(cells, axis=1, return_inverse=True)
        return distinct_rows, row_numbers.ravel()

    # A short row makes the digits of one integer, and integers sort many times as fast.
    keys = np.zeros(cells.shape[1], np.int64)
    for base, codes in zip(bases, batch.codes):
        keys = keys * base + codes
    distinct_keys, row_numbers = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct_keys), np.intp)
    examples[row_numbers] = np.arange(len(keys))
    return cells[:, examples], row_numbers


def is_blank(batch: Batch, variable: int) -> npt.NDArray[np.bool_]:
    """Which rows do not observe a variable."""
    blank: npt.NDArray[np.bool_] = batch.codes[variable] == MISSING
    return np.isnan(batch.numbers[variable]) if variable in batch.numbers else blank


def rows_of(batch: Batch, is_kept: npt.NDArray[np.bool_]) -> Batch:
    """Some of the rows of a batch that has no weights."""
    numbers = {variable: values[is_kept] for variable, values in batch.numbers.items()}
    return replace(batch, codes=batch.codes.compress(is_kept, axis=1), numbers=numbers)


def merged(
    first: BatchBeliefs, second: BatchBeliefs, is_second: npt.NDArray[np.bool_]
) -> BatchBeliefs:
    """The beliefs for a batch, from those for the two sets of rows into which it was split."""

    def merge(of_first: Array, of_second: Array) -> Array:
        both = np.empty((*of_first.shape[:-1], len(is_second)))
        both[..., ~is_second], both[..., is_second] = of_first, of_second
        return both

    return BatchBeliefs(
        {v: merge(table, second.marginals[v]) for v, table in first.marginals.items()},
        merge(first.log_evidence, second.log_evidence),
        {v: merge(table, second.moments[v]) for v, table in first.moments.items()},
    )


def _no_beliefs(model: Model, targets: Sequence[int], rows: int) -> BatchBeliefs:
    """Beliefs to be filled in, in which every row is impossible so far."""
    sizes = model.cardinalities
    marginals = {target: np.zeros((sizes[target], rows)) for target in targets if sizes[target]}
    moments = {target: np.zeros((2, rows)) for target in targets if not sizes[target]}
    return BatchBeliefs(marginals, np.full(rows, -np.inf), moments)
