"""Estimates of an effect from rows, with no smoothing. Only the network's graph has a part in them.

Each estimator holds the rows that have all its variables, and takes a weight for each, so that the
bootstrap can call it again. It gives the figures, and the share of the population that the rows
say nothing about, since none has that combination with that value of the cause.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from bnframe.causes.factors import Potential, Table, check_strata
from bnframe.causes.formulas import Formula, Probability, evaluate
from bnframe.causes.questions import Question
from bnframe.causes.regressions import Predictor, is_singular, linear, logistic
from bnframe.causes.results import QUARTILES, Figures, quartiles_as_values
from bnframe.core.errors import DataError, listing
from bnframe.core.model import Model
from bnframe.core.queries import Batch
from bnframe.core.tables import Array


class Estimator:
    """The rows that have all of some variables. If those are discrete, equal rows are merged.

    Attributes:
        weights: The weight of each row.
        left_out: The weight of the rows that lack a variable.
        values: What the cause is set to, or None if the figure is a slope.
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

        self.values: Sequence[float] | None = range(self._sizes[question.cause]) or None
        if self.values is None and self._sizes[question.outcome]:
            causes = self._columns[question.cause]
            order = np.argsort(causes)
            shares = self.weights[order].cumsum() / self.weights.sum()
            quartiles = causes[order][np.searchsorted(shares, QUARTILES)]
            self.values = quartiles_as_values(quartiles, float(causes.std()))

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
        """A probability given what no row has is taken as 0, so that its share goes missing.

        A quotient can hide such a loss. So those probabilities are also put at two extremes, and
        the unknown share is made large enough to explain how far that moves the figures.
        """
        frequencies = cache(partial(self._frequencies, weights))
        values = self._figures(formula, lambda term: frequencies(term)[0])
        known = values.sum(axis=1, keepdims=True)
        figures = np.divide(values, known, out=np.full(values.shape, np.nan), where=known > 0)
        unknown = 1 - known
        for end in (0, -1):
            moved = self._figures(formula, partial(_filled, frequencies, end))
            room = np.where(moved < figures, figures, 1 - figures)
            shares = np.nan_to_num(abs(moved - figures).round(12) / np.maximum(room, 1e-12))
            unknown = np.maximum(unknown, shares.max(axis=1, keepdims=True))
        return figures, unknown.round(12).clip(0, 1)

    def _frequencies(self, weights: Array, term: Probability) -> tuple[Table, Table]:
        """A probability, and the counts of what it is given."""
        variables = sorted(term.free)
        cells, shape = self._strata(variables)
        sums: Any = np.bincount(cells, weights, math.prod(shape))
        totals = counts = Table(variables, sums.reshape(shape))
        for variable in term.variables:
            totals = totals.summed(variable)
        return counts * totals.reciprocal(), totals

    def _figures(self, formula: Formula, factor_of: Callable[[Probability], Table]) -> Array:
        cause, outcome = self._question.cause, self._question.outcome
        table = evaluate(formula, factor_of).at(self._question.findings.evidence)
        values = table.over(sorted([cause, outcome]))
        shape = self._sizes[cause], self._sizes[outcome]
        return np.broadcast_to(values if cause < outcome else values.T, shape)


def _filled(
    frequencies: Callable[[Probability], tuple[Table, Table]], end: int, term: Probability
) -> Table:
    """A probability that is all on the first or the last state wherever there are no rows."""
    probabilities, totals = frequencies(term)
    variables = probabilities.variables
    values = probabilities.values.copy()
    place = tuple(end if variable in term.variables else slice(None) for variable in variables)
    values[place] += totals.values == 0
    return Table(variables, values)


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
    """For variables of both sorts, whose formula is an adjustment: Robins's g-computation.

    Within each stratum of the discrete variables, the outcome is regressed on the continuous ones.
    Each row's outcome is then predicted with the cause set to a value, and those are averaged.
    """

    def estimate(self, formula: Formula, weights: Array) -> tuple[Figures, Array]:
        for variable, state in self._question.findings.evidence.items():
            weights = weights * (self._columns[variable] == state)
        adjusted = sorted(formula.variables - formula.free)
        strata, _ = self._strata([each for each in adjusted if self._sizes[each]])
        numbers = [each for each in adjusted if not self._sizes[each]]

        shape = len(self.values or [None]), self._sizes[self._question.outcome] or 1
        known, totals = np.zeros((shape[0], 1)), np.zeros(shape)
        order = np.flatnonzero(weights)[np.argsort(strata[weights > 0], kind="stable")]
        for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
            if len(rows):
                figures = self._in_stratum(rows, weights, numbers, formula)
                share = weights[rows].sum() / weights.sum()
                known += share * ~np.isnan(figures[:, :1])
                totals += share * np.nan_to_num(figures)
        figures = np.divide(totals, known, out=np.full(shape, np.nan), where=known > 0)
        return figures, (1 - known).round(12).clip(0)

    def _in_stratum(
        self, rows: Any, weights: Array, numbers: list[int], formula: Formula
    ) -> Figures:
        """The mean prediction for these rows under each value, or the slope; NaN if unknown."""
        cause = self._question.cause
        is_regressor = cause in formula.free and not self._sizes[cause]
        regressors = [*numbers, cause] if is_regressor else numbers
        points = self._cells(regressors, rows)
        values = self.values or [self._columns[cause].min(), self._columns[cause].max()]

        means = np.full((len(values), self._sizes[self._question.outcome] or 1), np.nan)
        is_split = cause in formula.free and not is_regressor
        predict = None if is_split else self._fit(regressors, rows, weights)
        for place, value in enumerate(values):
            if is_split:
                predict = self._fit(regressors, rows[self._columns[cause][rows] == value], weights)
            elif is_regressor:
                points[-1] = value
            if predict is not None:
                means[place] = np.average(predict(points), axis=1, weights=weights[rows])
        return means if self.values else np.diff(means, axis=0) / (values[1] - values[0] or 1)

    def _fit(self, regressors: list[int], rows: Any, weights: Array) -> Predictor | None:
        if not len(rows):
            return None
        outcome = self._question.outcome
        data = self._cells(regressors, rows), self._columns[outcome][rows], weights[rows]
        return logistic(*data, self._sizes[outcome]) if self._sizes[outcome] else linear(*data)

    def _cells(self, variables: list[int], rows: Any) -> Array:
        return np.reshape([self._columns[each][rows] for each in variables], (-1, len(rows)))


def _inverse(correlations: Array) -> Array:
    """The inverse, or NaN throughout if there is none."""
    if is_singular(correlations):
        return np.full(correlations.shape, np.nan)
    return np.asarray(np.linalg.inv(correlations), float)
