"""The built-in tests of conditional independence.

Each configuration of the given variables is a stratum, with its own contingency table of the pair.
The statistic is

    G = 2 Σ observed × log(observed / expected),

where the expected counts are those of independence within each stratum. If the pair is independent,
G has about a chi-squared distribution, which gives the p-value.

Pairs with a continuous variable are passed on to `gaussian_independence`. Every `learn` imports
this module, so what only a test needs is imported on use.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Gaussian, Rows

_NEARLY_NORMAL = 25  # the variance of a count, past which a normal distribution stands in for it
_REACH = 7  # standard deviations, and as many counts again, past which a count has no chance


@dataclass(frozen=True)
class GTest:
    """The likelihood-ratio test, with degrees of freedom for only the states that occur."""

    kinds = frozenset({"dense", Gaussian.kind})

    def test(self, counts: Array) -> tuple[float, float]:
        from scipy.special import chdtrc

        statistic = 2 * information(counts)
        freedom = self.degrees_of_freedom(counts)
        return (float(chdtrc(freedom, statistic)) if freedom else 1.0), statistic

    def test_numbers(
        self, rows: Rows, scopes: Sequence[Sequence[int]]
    ) -> list[tuple[float, float] | None]:
        from bnframe_plugins.learning.gaussian_independence import gaussian_tests

        return gaussian_tests(rows, scopes)

    def degrees_of_freedom(self, counts: Array) -> float:
        rows_seen = np.count_nonzero(counts.sum(axis=2), axis=1)
        columns_seen = np.count_nonzero(counts.sum(axis=1), axis=1)
        return int(np.maximum(rows_seen - 1, 0) @ np.maximum(columns_seen - 1, 0))


@dataclass(frozen=True)
class Semiparametric(GTest):
    """The G-test for sparse tables, where the plain one finds dependence too often.

    With a few cases in each of many cells, G is on average larger than its degrees of freedom. So
    those are raised to the mean of G over all shuffles of the rows within each stratum (Tsamardinos
    and Borboudakis, 2010). They are never lowered, since one coincidence of two rare states would
    then look like proof.
    """

    def degrees_of_freedom(self, counts: Array) -> float:
        plain = super().degrees_of_freedom(counts)
        return max(plain, _mean_over_shuffles(counts)) if plain else 0


def information(table: Array) -> float:
    """The mutual information of the last two axes given the first, times the number of rows.

    `table` holds counts. The result is the sum of observed × log(observed / expected), where the
    expected counts are those of independence within each index of the first axis.
    """
    row_totals = table.sum(axis=2, keepdims=True)
    column_totals = table.sum(axis=1, keepdims=True)
    totals = row_totals.sum(axis=1, keepdims=True)
    expected = row_totals * column_totals / np.maximum(totals, 1e-300)
    is_seen = table > 0
    observed = table[is_seen]
    total = float((observed * np.log(observed / expected[is_seen])).sum())
    return max(total, 0.0)  # rounding can make it slightly negative


def _mean_over_shuffles(counts: Array) -> float:
    """The mean of G, as a sum over the cells. Shuffling makes each count hypergeometric."""
    from scipy.special import gammaln, xlogy

    margins = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    totals = counts.sum(axis=(1, 2), keepdims=True)
    row, column, total = (each.round() for each in np.broadcast_arrays(*margins, totals))
    can_vary = (row > 0) & (row < total) & (column > 0) & (column < total)
    row, column, total = row[can_vary], column[can_vary], total[can_vary]
    mean = row * column / total
    variance = mean * (1 - row / total) * (total - column) / (total - 1)
    is_small = variance < _NEARLY_NORMAL
    of_large_cells = (variance / mean)[~is_small].sum()

    # From here on, there is a row for each small cell, and a column for each count that it may get.
    row, column, total, mean = (each[is_small, None] for each in (row, column, total, mean))
    reach = np.ceil(_REACH * (1 + np.sqrt(variance[is_small].max(initial=0))))
    inside = mean.round() + np.arange(-reach, reach + 1)
    quadrants = np.array([inside, row - inside, column - inside, total - row - column + inside])
    log_ways = -gammaln(quadrants.clip(0) + 1).sum(axis=0)
    log_ways[(quadrants < 0).any(axis=0)] = -np.inf
    chances = np.exp(log_ways - log_ways.max(axis=1, keepdims=True))
    terms = 2 * xlogy(inside.clip(0), inside.clip(0) / mean)
    of_small_cells = ((chances * terms).sum(axis=1) / chances.sum(axis=1)).sum()
    return float(of_small_cells + of_large_cells)
