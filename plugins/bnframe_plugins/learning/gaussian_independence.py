"""The tests of conditional independence for a pair in which a variable is continuous.

Where the given variables are continuous too, the pair's partial correlation r is that of their
residuals on the given ones. If they are independent, t = r √(d / (1 − r²)) has Student's
distribution, with d = rows − given − 2 degrees of freedom. This is bnlearn's test `cor`.

Otherwise a continuous end is regressed on the given variables, with and without the other end.
Twice the gain in log-likelihood has about a chi-squared distribution, with a degree of freedom for
each added parameter. This is bnlearn's `mi-cg`.

A test says nothing if the given variables determine an end, or leave too few rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, stdtr

from bnframe.plugin import Array, Moments, Rows
from bnframe_plugins.learning.gaussian_scoring import (
    gain_from_parent,
    without_first_column,
    without_last_discrete,
)
from bnframe_plugins.learning.least_squares import (
    EXACT,
    SPARE_ROWS_IF_SEARCHED,
    cholesky_rows,
    fit_regressions,
    negligible,
)

_MAX_THIN_SHARE = 0.2  # of the rows, which may be in groups too small for a regression


Outcome = tuple[float, float]
"""A p-value and a statistic, which is twice a gain in log-likelihood, as G is."""


def gaussian_tests(rows: Rows, scopes: Sequence[Sequence[int]]) -> list[Outcome | None]:
    """Test the last two variables of each scope given the others. None says nothing."""
    sizes = rows.cardinalities
    outcomes: list[Outcome | None] = [None] * len(scopes)
    continuous_by_length: dict[int, list[int]] = {}
    for place, scope in enumerate(scopes):
        if any(sizes[variable] for variable in scope):
            outcomes[place] = _likelihood_ratio_test(rows, scope)
        else:
            continuous_by_length.setdefault(len(scope), []).append(place)

    for places in continuous_by_length.values():
        all_moments = rows.moments([scopes[place] for place in places])
        for place, outcome in zip(places, _partial_correlation_tests(all_moments)):
            outcomes[place] = outcome
    return outcomes


def are_copies(rows: Rows, pairs: Sequence[Sequence[int]]) -> list[bool]:
    """For each pair of continuous variables, whether one is a linear function of the other."""
    if not pairs:
        return []
    r_squared, _, _ = _squared_partial_correlations(rows.moments(pairs))
    return [each == 1 - EXACT for each in r_squared.tolist()]


def _partial_correlation_tests(all_moments: Sequence[Moments]) -> list[Outcome | None]:
    """Tests that have equally many given variables, and so are worked out as one array."""
    r_squared, weights, freedom = _squared_partial_correlations(all_moments)
    p_values = 2 * stdtr(freedom, -np.sqrt(freedom * r_squared / (1 - r_squared)))
    statistics = -weights * np.log1p(-r_squared)
    outcomes = zip(p_values.tolist(), statistics.tolist())
    return [None if is_void else each for each, is_void in zip(outcomes, np.isnan(r_squared))]


def _squared_partial_correlations(all_moments: Sequence[Moments]) -> tuple[Array, Array, Array]:
    """Each r², or NaN if it cannot be tested; the rows behind it; and its degrees of freedom."""
    stacked = Moments(
        np.concatenate([moments.weights for moments in all_moments]),
        np.concatenate([moments.means for moments in all_moments]),
        np.concatenate([moments.products for moments in all_moments]),
    )
    given = stacked.means.shape[1] - 2
    tolerances = negligible(stacked)
    explained = cholesky_rows(stacked.products, range(given), tolerances)[:, :, -2:]
    residual = stacked.products[:, -2:, -2:] - explained.transpose(0, 2, 1) @ explained
    own = residual.diagonal(axis1=1, axis2=2)
    freedom = stacked.weights - given - 2
    is_testable = (own > tolerances[:, -2:]).all(axis=1) & (freedom > 0)
    with np.errstate(all="ignore"):  # which concerns only the untestable
        r_squared = np.minimum((residual[:, 0, 1] / np.sqrt(own).prod(axis=1)) ** 2, 1 - EXACT)
    return np.where(is_testable, r_squared, np.nan), stacked.weights, freedom


def _likelihood_ratio_test(rows: Rows, scope: Sequence[int]) -> Outcome | None:
    *given, other, child = scope
    if rows.cardinalities[child]:
        other, child = child, other
    states = rows.cardinalities[other]
    # `gain_from_parent` needs the other end as the last discrete or the first continuous variable.
    family = [*given, other, child] if states else [other, *given, child]
    [moments] = rows.moments([family])
    without = without_last_discrete(moments, states) if states else without_first_column(moments)

    full = fit_regressions(moments, SPARE_ROWS_IF_SEARCHED)
    reduced = fit_regressions(without, SPARE_ROWS_IF_SEARCHED)
    is_determined = (reduced.is_exact | reduced.is_thin).all()
    if not states:
        is_determined |= full.is_redundant.sum() > reduced.is_redundant.sum()
    is_sparse = moments.weights[full.is_thin].sum() > _MAX_THIN_SHARE * moments.weights.sum()
    if is_determined or (given and is_sparse):
        return None

    groups = np.count_nonzero(~full.is_thin)
    if states:
        freedom = (groups - np.count_nonzero(~reduced.is_thin)) * full.rows.shape[1]
    else:
        freedom = groups
    if freedom <= 0:
        return None
    statistic = max(2 * gain_from_parent(moments, states), 0.0)
    return float(chdtrc(freedom, statistic)), statistic
