"""The score of a continuous variable's family: its log-likelihood, less a price for each parameter.

With the price of BIC, this is bnlearn's `bic-g` or `bic-cg`. Each combination of the discrete
parents has an intercept, its slopes and an sd as parameters, and the likelihood is taken at the
estimates of `least_squares`.

Every continuous candidate for a further parent is scored at once. If r is the child's residual on
its parents, and c a candidate's, then adding that candidate takes (r · c)² / (c · c) off the
residual sum of squares. The Cholesky rows of the parents give both products for all candidates.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bnframe.plugin import Array, Moments, Task
from bnframe_plugins.learning.least_squares import (
    SPARE_ROWS_IF_SEARCHED,
    Mask,
    cholesky_rows,
    continuous_variables,
    negligible,
    noise_variances,
    variance_of,
)

MAX_GROUPS = 2**10  # combinations of discrete parents that a search or a test considers
_ROWS_PER_SLOPE = 5  # at least, in a table that has few rows for its columns
_MAX_PRODUCTS = 2**24  # in the moments of one request


class GaussianScorer:
    """Scores the families of a task's continuous variables, on complete rows."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._continuous = continuous_variables(task)
        self._column_of = {variable: column for column, variable in enumerate(self._continuous)}
        self._penalty: float = task.score.penalty(task.rows.size)  # type: ignore[attr-defined]
        singles = task.rows.moments([[variable] for variable in self._continuous])
        self._variances = dict(zip(self._continuous, (variance_of(each, 0) for each in singles)))
        # Among nearly as many candidates as rows, a search can fit any variable closely by luck.
        is_wide = len(self._continuous) > task.rows.size / 2
        self._max_slopes = max(task.rows.size // _ROWS_PER_SLOPE, 2) if is_wide else math.inf

    def scores(self, families: Sequence[tuple[int, Sequence[int]]]) -> list[float]:
        """The score of each child with its parents."""
        sizes = self._task.cardinalities
        scopes = [(*parents, child) for child, parents in families]
        if self._task.interventions:
            moments = [self._moments(scope, child=scope[-1]) for scope in scopes]
        else:
            moments = self._task.rows.moments(scopes)

        # Families that differ only in their discrete parents are scored together, which is faster.
        alike: dict[tuple[int, ...], list[int]] = {}
        for position, (child, parents) in enumerate(families):
            continuous = [parent for parent in parents if not sizes[parent]]
            alike.setdefault((*continuous, child), []).append(position)

        scores = [0.0] * len(families)
        for (*_, child), positions in alike.items():
            splits = [moments[position] for position in positions]
            fits = _log_likelihoods_of_splits(splits, self._variances[child])
            for position, split, fit in zip(positions, splits, fits):
                groups, columns = split.means.shape
                scores[position] = fit - self._penalty * groups * (columns + 1)
        return scores

    def scores_with_each(self, child: int, parents: Sequence[int]) -> Array:
        """The family's score with each variable added, which is -inf for the discrete ones."""
        sizes = self._task.cardinalities
        discrete = [parent for parent in parents if sizes[parent]]
        columns = [self._column_of[parent] for parent in parents if not sizes[parent]]
        groups = math.prod(sizes[parent] for parent in discrete)
        scores = np.full(len(sizes), -np.inf)
        is_too_large = discrete and groups * len(self._continuous) ** 2 > _MAX_PRODUCTS
        if is_too_large or len(columns) >= self._max_slopes:
            return scores

        moments = self._moments([*discrete, *self._continuous], child)
        regression = _Extensions(columns, self._column_of[child])
        fits = _log_likelihoods(moments, regression, self._variances[child])
        scores[self._continuous] = fits - self._penalty * groups * (len(columns) + 3)
        return scores

    def _moments(self, scope: Sequence[int], child: int) -> Moments:
        return self._task.rows.without_interventions_on(child).moments([scope])[0]


def log_likelihood(moments: Moments, scale: float) -> float:
    """The log-likelihood of the last variable, whose variance is `scale`, given the others."""
    columns = moments.means.shape[1]
    return float(_log_likelihoods(moments, _Regression(range(columns - 1), columns - 1), scale))


def gain_from_parent(moments: Moments, states: int) -> float:
    """What one parent adds to the log-likelihood of the last variable.

    If the parent has `states`, it is the last discrete variable, and otherwise the first column.
    """
    scale = variance_of(moments, -1)
    without = without_last_discrete(moments, states) if states else without_first_column(moments)
    return log_likelihood(moments, scale) - log_likelihood(without, scale)


def without_last_discrete(moments: Moments, states: int) -> Moments:
    """The moments with their last discrete variable, which has so many states, summed out."""
    if len(moments.weights) == states:
        return moments.pooled()
    by_state = []
    for state in range(states):
        groups = slice(state, None, states)
        by_state.append(
            Moments(moments.weights[groups], moments.means[groups], moments.products[groups])
        )
    return sum(by_state[1:], by_state[0])


def without_first_column(moments: Moments) -> Moments:
    """The moments of all their continuous variables but the first."""
    return Moments(moments.weights, moments.means[:, 1:], moments.products[:, 1:, 1:])


class _Regression:
    """The regression of one column of some moments on others."""

    def __init__(self, parents: Sequence[int], child: int) -> None:
        self.parents = parents
        self.child = child
        self.slopes = len(parents)

    def residual_squares(self, moments: Moments) -> Array:
        """Each group's residual sum of squares, which is 0 for an exact fit."""
        tolerances = negligible(moments)
        explained = cholesky_rows(moments.products, self.parents, tolerances)[:, :, self.child]
        squares = moments.products[:, self.child, self.child] - (explained**2).sum(axis=1)
        return np.where(squares > tolerances[:, self.child], squares, 0)


class _Extensions(_Regression):
    """That regression with each column in turn as one more parent."""

    def __init__(self, parents: Sequence[int], child: int) -> None:
        super().__init__(parents, child)
        self.slopes += 1

    def residual_squares(self, moments: Moments) -> Array:
        """The residual sums of squares, with the axes (added column, group)."""
        products, child = moments.products, self.child
        tolerances = negligible(moments)
        factor = cholesky_rows(products, self.parents, tolerances)
        own = products.diagonal(axis1=1, axis2=2) - (factor**2).sum(axis=1)
        shared = products[:, child] - (factor[:, None, :, child] @ factor)[:, 0]
        explained = (shared / np.sqrt(np.where(own > tolerances, own, np.inf))) ** 2
        squares = own[:, child] - explained.T
        return np.where(squares > tolerances[:, child], squares, 0)


def _log_likelihoods(moments: Moments, regression: _Regression, scale: float) -> Array:
    """The log-likelihood of all the groups together, for each of the regression's variants.

    The rows of a group that is too thin are taken to fit as the average row does when the discrete
    parents are ignored. So splitting the rows ever more finely gains nothing.
    """
    weights, slopes = moments.weights, regression.slopes
    has_rows = _has_enough_rows(weights, slopes)
    if has_rows.all():
        return _sum_over_groups(weights, regression.residual_squares(moments), slopes, scale)

    kept = Moments(weights[has_rows], moments.means[has_rows], moments.products[has_rows])
    total = _sum_over_groups(kept.weights, regression.residual_squares(kept), slopes, scale)
    thin_weight = float(weights[~has_rows].sum())
    if len(weights) == 1:
        return total - thin_weight * (math.log(math.tau * scale) + 1) / 2
    if thin_weight:
        total += _log_likelihoods(moments.pooled(), regression, scale) * thin_weight / weights.sum()
    return total


def _log_likelihoods_of_splits(splits: Sequence[Moments], scale: float) -> list[float]:
    """`log_likelihood` for each of several ways to split the same rows and columns into groups."""
    if len(splits) == 1:
        return [log_likelihood(splits[0], scale)]

    # The groups of all the splits are regressed at once.
    slopes = splits[0].means.shape[1] - 1
    split_of_group = np.arange(len(splits)).repeat([len(split.weights) for split in splits])
    weights = np.concatenate([split.weights for split in splits])
    has_rows = _has_enough_rows(weights, slopes)
    means = np.concatenate([split.means for split in splits])
    products = np.concatenate([split.products for split in splits])
    kept = Moments(weights[has_rows], means[has_rows], products[has_rows])
    squares = _Regression(range(slopes), slopes).residual_squares(kept)

    # They are then laid out with a row for each split, which is padded with empty groups.
    kept_groups = np.bincount(split_of_group[has_rows], minlength=len(splits))
    is_filled = np.arange(kept_groups.max()) < kept_groups[:, None]
    padded_weights, padded_squares = np.zeros((2, *is_filled.shape))
    padded_weights[is_filled], padded_squares[is_filled] = kept.weights, squares
    totals = _sum_over_groups(padded_weights, padded_squares, slopes, scale)

    thin_weights = np.bincount(split_of_group, weights * ~has_rows)
    if thin_weights.any():
        pooled = splits[0].pooled()
        totals += log_likelihood(pooled, scale) * thin_weights / pooled.weights[0]
    return totals.tolist()  # type: ignore[no-any-return]


def _has_enough_rows(weights: Array, slopes: int) -> Mask:
    return weights - slopes - 1 >= SPARE_ROWS_IF_SEARCHED


def _sum_over_groups(weights: Array, squares: Array, slopes: int, scale: float) -> Array:
    """The log-likelihood of the groups on the last axis. Each has enough rows, or none at all."""
    variances = noise_variances(weights, squares, slopes + 1, weights > 0, scale)
    by_group = -(weights * np.log(math.tau * variances) + squares / variances) / 2
    return by_group.sum(axis=-1)  # type: ignore[no-any-return]
