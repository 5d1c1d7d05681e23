"""Expected counts from an exact backend that does not give them itself.

For each distinct row and each family, the backend is asked for the joint posterior of the members
that the row leaves blank. That is a query for every such pair, and so far slower than a backend
that has the capability `expected_counts`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bnframe.core.gates import NoisyMax
from bnframe.core.queries import MISSING, Batch, ExpectedCounts, Query
from bnframe.core.tables import Array
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.gate_counts import CaseIndex, ObservedGate
from bnframe.learning.observed_families import zero_counts


def expected_counts_from_joints(dispatcher: Dispatcher, batch: Batch) -> ExpectedCounts:
    """Each family's posterior, summed over the possible rows of a batch."""
    model = dispatcher.model
    distinct_rows, row_numbers = np.unique(batch.codes, axis=1, return_inverse=True)
    weights = np.bincount(row_numbers.ravel(), batch.weights).astype(float)
    log_evidence = dispatcher.batch(Batch(distinct_rows))[0].log_evidence
    possible = log_evidence > -np.inf

    counts = zero_counts(model)
    for states, weight in zip(distinct_rows.T[possible].tolist(), weights[possible]):
        evidence = {variable: state for variable, state in enumerate(states) if state != MISSING}
        posteriors = _RowPosteriors(dispatcher, evidence)
        for variable, distribution in enumerate(model.distributions):
            family = model.family(variable)
            joint = weight * posteriors.of_blanks_in(family)
            if isinstance(distribution, NoisyMax):
                family_states = [states[member] for member in family]
                counts[variable] += _gate_counts(distribution, family_states, joint)
            else:
                cells = tuple(evidence.get(member, slice(None)) for member in family)
                counts[variable][cells] += joint

    log_likelihood = float(weights[possible] @ log_evidence[possible])
    return ExpectedCounts(counts, log_likelihood, float(weights[~possible].sum()))


def _gate_counts(gate: NoisyMax, family_states: Sequence[int], joint: Array) -> Array:
    """A gate's counts from one row, by taking each way to fill its blanks as a weighted case."""
    is_possible = np.asarray(joint > 0)
    fillings = np.argwhere(is_possible)
    states = np.array(family_states)
    codes = np.tile(states[:, None], len(fillings))
    codes[states == MISSING] = fillings.T
    observed = ObservedGate(gate, range(len(states)), CaseIndex(codes))
    return observed.expected_counts(np.asarray(joint)[is_possible])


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
