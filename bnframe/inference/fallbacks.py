"""Joint posteriors and batches for a backend that gives only marginals, by asking it many times."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bnframe.core.errors import ImpossibleEvidenceError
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
            conditional = solve(Query([target], evidence, likelihood)).marginals[target]
            joint[states] = earlier[states] * conditional
    return joint


def batch_by_rows(
    model: Model, batch: Batch, solve: Callable[[Query], tuple[Beliefs, PreparedBackend]]
) -> tuple[BatchBeliefs, set[str]]:
    """Posteriors from a query for each distinct row, and at most two warnings for all of them."""
    distinct_rows, row_numbers = np.unique(batch.codes, axis=1, return_inverse=True)
    count = distinct_rows.shape[1]
    marginals = {target: np.zeros((model.cardinalities[target], count)) for target in batch.targets}
    log_evidence = np.full(count, -np.inf)
    warnings: dict[str, str] = {}
    for row, states in enumerate(distinct_rows.T.tolist()):
        evidence = {variable: state for variable, state in enumerate(states) if state != MISSING}
        try:
            beliefs, prepared = solve(Query(batch.targets, evidence))
        except ImpossibleEvidenceError:
            continue
        log_evidence[row] = beliefs.log_evidence
        for target, table in marginals.items():
            table[:, row] = beliefs.marginals[target]
        if not prepared.exact:
            warnings["approximate"] = f"the results are approximate, from {prepared.name}"
        if beliefs.warnings:
            warnings["from the backend"] = f"in some rows, {beliefs.warnings[-1]}"

    row_numbers = row_numbers.ravel()
    by_row = {target: table[:, row_numbers] for target, table in marginals.items()}
    return BatchBeliefs(by_row, log_evidence[row_numbers]), set(warnings.values())
