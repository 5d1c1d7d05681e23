"""Draws and weights noisy-MAX gates in a batch of samples, without their tables.

Number a gate's states by rank, from 0 for the strongest. The gate *misses* rank k if no effect has
that rank, given that none is stronger. The effects are independent, so the chance of a miss is a
product with one factor for each cause and one for the leak. Then

    P(rank k) = P(miss 0) ... P(miss k - 1) (1 - P(miss k))

where the last factor is left out for the weakest state. The products are kept as sums of
logarithms, which do not underflow, and 1 - P(miss) is taken by `expm1`, which keeps the digits of
a tiny leak.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from bnframe.plugin import Array, Model, NoisyMax
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import log

_NO_STATE = -1


class Gate:
    """A gate in one query, with the effects of its observed causes merged into its leak.

    Attributes:
        order: The gate's states, strongest first.
        causes: The causes that are not observed.
        log_misses: For each of them, its part of log P(miss), with axes (its state, rank).
        leak_log_misses: The part of the leak and of the observed causes, by rank.
    """

    def __init__(
        self, variable: int, parents: Sequence[int], gate: NoisyMax, evidence: Mapping[int, int]
    ) -> None:
        self.variable = variable
        self.order = gate.order
        self._rows = _log_misses(gate.rows.take(gate.order, axis=-1))
        is_harmless = (np.count_nonzero(self._rows, axis=1) == 0).tolist()

        self.causes: list[int] = []
        self.log_misses: list[Array] = []
        self.leak_log_misses: Array = self._rows[-1]
        self._first_rows: list[int] = []
        self._harmless_states: list[int] = []
        bounds = itertools.pairwise(itertools.accumulate(gate.parent_sizes, initial=0))
        for parent, (start, end) in zip(parents, bounds):
            if parent in evidence:
                self.leak_log_misses = self.leak_log_misses + self._rows[start + evidence[parent]]
                continue
            self.causes.append(parent)
            self.log_misses.append(self._rows[start:end])
            self._first_rows.append(start)
            harmless = is_harmless[start:end]
            self._harmless_states.append(harmless.index(True) if any(harmless) else _NO_STATE)

    def draw(self, batch: SampleBatch) -> None:
        """Draw the gate's state from its distribution given the causes."""
        thresholds = -np.expm1(self.total_log_misses(batch).cumsum(axis=0))
        ranks = batch.draw(self.variable, thresholds)
        batch.samples[self.variable] = np.array(self.order, np.int16).take(ranks)

    def log_probabilities(self, batch: SampleBatch) -> Array:
        """log P(state | causes), with axes (state, sample)."""
        log_misses = self.total_log_misses(batch)
        by_rank = np.zeros((len(self.order), batch.count))
        by_rank[1:] = log_misses.cumsum(axis=0)
        by_rank[:-1] += log_complement(log_misses)
        return by_rank.take(np.argsort(self.order), axis=0)

    def log_ceiling(self, state: int) -> float:
        """The logarithm of a bound on P(state | causes), whatever the causes' states."""
        rank = self.order.index(state)
        ceiling = self.leak_log_misses[:rank].sum()
        ceiling += sum(logs[:, :rank].sum(axis=1).max() for logs in self.log_misses)
        if state != self.order[-1]:
            least_log_miss = sum(logs[:, rank].min() for logs in self.log_misses)
            ceiling += log_complement(self.leak_log_misses[rank] + least_log_miss)
        return float(ceiling)

    def total_log_misses(self, batch: SampleBatch) -> Array:
        """log P(miss | causes), with axes (rank, sample).

        Most causes are absent from most samples, so only the others are visited.
        """
        totals = np.repeat(self.leak_log_misses[:, np.newaxis], batch.count, axis=1)
        if not self.causes:
            return totals
        positions, states = zip(*map(batch.outside, self.causes, self._harmless_states))
        rows = np.repeat(self._first_rows, list(map(len, states))) + np.concatenate(states)
        all_positions = np.concatenate(positions)
        for total, column in zip(totals, self._rows.T):
            total += np.bincount(all_positions, column.take(rows), batch.count)
        return totals


def gates_among(
    model: Model, variables: Sequence[int], evidence: Mapping[int, int]
) -> dict[int, Gate]:
    """The gates of those variables that have one, in the same order."""
    gates = {}
    distributions = model.distributions
    for variable in variables:
        distribution = distributions[variable]
        if isinstance(distribution, NoisyMax):
            gates[variable] = Gate(variable, model.parents[variable], distribution, evidence)
    return gates


def log_complement(logs: Array) -> Array:
    """log(1 - p), from log p."""
    return log(-np.expm1(logs))


def _log_misses(effects: Array) -> Array:
    """From rows of P(rank k), the rows of log P(weaker than k | no stronger than k)."""
    no_stronger = effects[:, ::-1].cumsum(axis=1)[:, ::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        hit = effects[:, :-1] / no_stronger[:, :-1]
        miss = no_stronger[:, 1:] / no_stronger[:, :-1]
        # Of the two, the smaller has the more digits.
        logs = np.where(hit < 0.5, np.log1p(-hit), np.log(miss))
    # An effect that is always stronger than k has already made an earlier miss impossible.
    return np.where(no_stronger[:, :-1] > 0, logs, 0.0)
