"""Expected counts from an exact backend that does not give them itself.

For each distinct row and each family, the backend is asked for the joint posterior of the members
that the row leaves blank. That is a query for every such pair, and so far slower than a backend
that has the capability `expected_counts`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bnframe.core.queries import MISSING, Batch, ExpectedCounts, Query
from bnframe.core.tables import Array
from bnframe.inference.dispatch import Dispatcher


def expected_counts_from_joints(dispatcher: Dispatcher, batch: Batch) -> ExpectedCounts:
    """Each family's posterior, summed over the possible rows of a batch."""
    model = dispatcher.model
    distinct_rows, row_numbers = np.unique(batch.codes, axis=1, return_inverse=True)
    weights = np.bincount(row_numbers.ravel(), batch.weights).astype(float)
    log_evidence = dispatcher.batch(Batch(distinct_rows))[0].log_evidence
    possible = log_evidence > -np.inf

    counts = [np.zeros(table.shape) for table in model.tables]
    for states, weight in zip(distinct_rows.T[possible].tolist(), weights[possible]):
        evidence = {variable: state for variable, state in enumerate(states) if state != MISSING}
        posteriors = _RowPosteriors(dispatcher, evidence)
        for variable, table in enumerate(counts):
            family = model.family(variable)
            cells = tuple(evidence.get(member, slice(None)) for member in family)
            table[cells] += weight * posteriors.of_blanks_in(family)

    log_likelihood = float(weights[possible] @ log_evidence[possible])
    return ExpectedCounts(counts, log_likelihood, float(weights[~possible].sum()))


class _RowPosteriors:
    """Joint posteriors given one row. Families that have the same blanks share one query."""

    def __init__(self, dispatcher: Dispatcher, evidence: Mapping[int, int]) -> None:
        self._dispatcher = dispatcher
        self._evidence = evidence
        self._joints: dict[tuple[int, ...], Array] = {(): np.ones(())}

    def of_blanks_in(self, family: Sequence[int]) -> Array:
        """The joint posterior of a family's unobserved members, with an axis for each."""
        blanks = tuple(member for member in family if member not in self._evidence)
        if blanks not in self._joints:
            self._joints[blanks], _ = self._dispatcher.joint(Query(blanks, self._evidence))
        return self._joints[blanks]
