"""Estimates of an effect from rows, with no smoothing. Only the network's graph has a part in them.

Each estimator holds the rows that have all its variables, and takes a weight for each, so that the
bootstrap can call it again. It gives the figures, and the share of the population that the rows
say nothing about, since none has that combination with that value of the cause.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from bnframe.causes.factors import Potential, Table, check_strata
from bnframe.causes.formulas import Formula, Probability, evaluate
from bnframe.causes.questions import Question
from bnframe.causes.results import Figures
from bnframe.core.errors import DataError, listing
from bnframe.core.model import Model
from bnframe.core.queries import Batch
from bnframe.core.tables import Array

_COLLINEAR = 1e-10  # the least eigenvalue of a matrix of correlations, below which it is singular


class Estimator:
    """The rows that have all of some variables. If those are discrete, equal rows are merged.

    Attributes:
        weights: The weight of each row.
        left_out: The weight of the rows that lack a variable.
    """

    def __init__(
        self, question: Question, model: Model, rows: Batch, variables: Sequence[int]
    ) -> None:
        assert rows.weights is not None
        self._question = question
        self._sizes = model.cardinalities
        self.variables = sorted(variables)
        cells = np.array(
            [rows.numbers.get(each, rows.codes[each]) for each in self.variables], float
        )
        is_discrete = np.array([self._sizes[variable] > 0 for variable in self.variables])
        is_whole = ~np.isnan(cells).any(axis=0) & (cells[is_discrete] >= 0).all(axis=0)
        if not is_whole.any():
            names = listing(model.names[variable] for variable in self.variables)
            raise DataError(f"no row has all of {names}, which the estimate needs")
        cells, self.weights = cells[:, is_whole], rows.weights[is_whole]
        self.left_out = float(rows.weights[~is_whole].sum())
        if is_discrete.all():
            cells, distinct_row = np.unique(cells.astype(np.int16), axis=1, return_inverse=True)
            self.weights = np.bincount(distinct_row.ravel(), self.weights)
        self._columns = dict(zip(self.variables, cells))

    def estimate(self, formula: Formula, weights: Array) -> tuple[Figures, Array]:
        """The figures, with NaN where there are none, and the unknown share of each row of them."""
        raise NotImplementedError

    def _strata(self, variables: Sequence[int]) -> tuple[Array, list[int]]:
        """Each row's cell in the table over some discrete variables, and that table's shape."""
        shape = [self._sizes[variable] for variable in variables]
        check_strata(shape)
        cells = np.zeros(len(self.weights), int)
        for variable in variables:
            cells = cells * self._sizes[variable] + self._columns[variable].astype(int)
        return cells, shape


class Frequencies(Estimator):
    """For discrete variables: the formula, with each probability taken from the counts."""

    def estimate(self, formula: Formula, weights: Array) -> tuple[Figures, Array]:
        @cache
        def frequencies(term: Probability) -> Table:
            variables = sorted(term.free)
            cells, shape = self._strata(variables)
            sums: Any = np.bincount(cells, weights, math.prod(shape))
            counts = Table(variables, sums.reshape(shape))
            totals = counts
            for variable in term.variables:
                totals = totals.summed(variable)
            return counts * totals.reciprocal()

        cause, outcome = self._question.cause, self._question.outcome
        table = evaluate(formula, frequencies).at(self._question.findings.evidence)
        values = table.over(sorted([cause, outcome]))
        shape = self._sizes[cause], self._sizes[outcome]
        values = np.broadcast_to(values if cause < outcome else values.T, shape)
        known = values.sum(axis=1, keepdims=True)
        figures = np.divide(values, known, out=np.full(shape, np.nan), where=known > 0)
        return figures, (1 - known).round(12).clip(0)


class Covariances(Estimator):
    """For continuous variables: the formula, with each density taken as a linear regression."""

    def estimate(self, formula: Formula, weights: Array) -> tuple[Figures, Array]:
        values = np.array(list(self._columns.values()))
        deviations = values - np.average(values, axis=1, weights=weights)[:, None]
        products = (deviations * weights) @ deviations.T
        scales = np.sqrt(products.diagonal())
        no_share = np.zeros((1, 1))
        if not scales.all():
            return np.full((1, 1), np.nan), no_share
        correlations = products / scales / scales[:, None]

        def joint(variables: frozenset[int]) -> Potential:
            places = np.searchsorted(self.variables, sorted(variables))
            return Potential(sorted(variables), _inverse(correlations[np.ix_(places, places)]))

        found = evaluate(formula, lambda term: joint(term.free) * joint(term.given).reciprocal())
        cause, outcome = map(self.variables.index, (self._question.cause, self._question.outcome))
        precision = found.over(self.variables)
        slope = -precision[outcome, cause] / precision[outcome, outcome]
        return np.array([[slope * scales[outcome] / scales[cause] + 0]]), no_share


class Regressions(Estimator):
    """For a continuous outcome with variables of both sorts, whose formula is an adjustment.

    The outcome is regressed on the continuous variables within each stratum of the discrete ones.
    The strata are then averaged, each by its share of all the rows.
    """

    def estimate(self, formula: Formula, weights: Array) -> tuple[Figures, Array]:
        cause, outcome = self._question.cause, self._question.outcome
        for variable, state in self._question.findings.evidence.items():
            weights = weights * (self._columns[variable] == state)
        adjusted = sorted(formula.variables - formula.free)
        strata, _ = self._strata([each for each in adjusted if self._sizes[each]])
        regressors = [each for each in [*adjusted, cause] if not self._sizes[each]]

        known, totals = np.zeros((2, self._sizes[cause] or 1, 1))
        order = np.flatnonzero(weights)[np.argsort(strata[weights > 0], kind="stable")]
        for rows in (
            np.split(order, np.flatnonzero(np.diff(strata[order])) + 1) if len(order) else ()
        ):
            values = np.array([self._columns[each][rows] for each in [*regressors, outcome]])
            figures = self._in_stratum(values, self._columns[cause][rows], weights[rows], formula)
            share = weights[rows].sum() / weights.sum()
            known += share * ~np.isnan(figures)
            totals += share * np.nan_to_num(figures)
        figures = np.divide(totals, known, out=np.full(known.shape, np.nan), where=known > 0)
        return figures, (1 - known).round(12).clip(0)

    def _in_stratum(
        self, values: Array, causes: Array, weights: Array, formula: Formula
    ) -> Figures:
        """The slope on the cause, or the outcome's mean if all these rows had each state."""
        states = self._sizes[self._question.cause]
        if self._question.cause not in formula.free:
            mean = np.average(values[-1], weights=weights)
            return np.full((states, 1), mean) if states else np.zeros((1, 1))
        if not states:
            return _regression(values, weights)[0][-1:, None]

        centre = np.average(values[:-1], axis=1, weights=weights)
        means = np.full((states, 1), np.nan)
        for state in np.unique(causes).astype(int).tolist():
            slopes, own_centre = _regression(values[:, causes == state], weights[causes == state])
            means[state] = own_centre[-1] + slopes @ (centre - own_centre[:-1])
        return means


def _regression(values: Array, weights: Array) -> tuple[Array, Array]:
    """The slopes of the last row of values on the others, NaN if unknown; and all their means."""
    means = np.average(values, axis=1, weights=weights)
    deviations = values - means[:, None]
    products = (deviations * weights) @ deviations.T
    if not np.ptp(values[:-1], axis=1).all():
        return np.full(len(values) - 1, np.nan), means
    scales = np.sqrt(products.diagonal()[:-1])
    inverse = _inverse(products[:-1, :-1] / scales / scales[:, None])
    return inverse @ (products[:-1, -1] / scales) / scales, means


def _inverse(correlations: Array) -> Array:
    """The inverse, or NaN throughout if there is none."""
    if len(correlations) and np.linalg.eigvalsh(correlations)[0] < _COLLINEAR:
        return np.full(correlations.shape, np.nan)
    return np.asarray(np.linalg.inv(correlations), float)
