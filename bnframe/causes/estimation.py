"""Chooses the estimator for an effect, says what it rests on, and bootstraps it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnframe.causes.estimators import Covariances, Estimator, Frequencies, Regressions
from bnframe.causes.formulas import Formula, probability
from bnframe.causes.questions import Identification, Question
from bnframe.causes.results import Figures, with_differences
from bnframe.core import progress
from bnframe.core.errors import DataError, DeclinedError, counted, listing, warn
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Batch
from bnframe.core.tables import Array
from bnframe.kinds.continuous import nonlinear_equations, with_gaussians_recognised


@dataclass(frozen=True)
class Estimation:
    """An effect's formula, and the estimator that works it out from the rows."""

    network: Network
    question: Question
    formula: Formula
    estimator: Estimator

    @classmethod
    def of(
        cls, network: Network, question: Question, identification: Identification, rows: Batch
    ) -> Estimation:
        formula, model = identification.formula, compact_model(network)
        assert isinstance(formula, Formula)
        variables = sorted({question.cause, *question.evidence, *formula.variables})
        numbers = {variable for variable in variables if not model.cardinalities[variable]}
        is_adjustment = identification.adjusted_for is not None or not identification.has_path

        kind: type[Estimator]
        if not numbers:
            kind = Frequencies
        elif len(numbers) == len(variables):
            kind = Covariances
        elif question.outcome in numbers and is_adjustment and not numbers & question.evidence:
            kind = Regressions
        else:
            names = listing(model.names[each] for each in sorted(numbers))
            raise DeclinedError(
                f"this effect needs the numbers {names} together with states, which an estimate "
                "from rows can take only to adjust a continuous outcome; leave out `data`, or cut "
                "the numbers into intervals with `save(bins=N)`"
            )
        return cls(network, question, formula, kind(question, model, rows, variables))

    def effect(self) -> Figures:
        return self.estimator.estimate(self.formula, self.estimator.weights)[0]

    def observed(self) -> Figures:
        question = self.question
        association = probability([question.outcome], {question.cause, *question.evidence})
        return self.estimator.estimate(association, self.estimator.weights)[0]

    def interval(self, resamples: int, level: float, seed: int, baseline: int) -> Array:
        """The percentile interval of each figure and difference, with its ends on the last axis.

        The resamples are Poisson's, as in `learn`. A share that no row speaks for could have any
        outcome, so the ends of a probability take the worst and the best for it (Manski, 1990).
        """
        generator = np.random.default_rng(seed)
        lows, highs = [], []
        for resample in range(resamples):
            progress.report(f"bootstrap sample {resample + 1:,} of {resamples:,}")
            weights = generator.poisson(np.minimum(self.estimator.weights, 1e15)).astype(float)
            if not weights.any():
                continue
            low, unknown = self.estimator.estimate(self.formula, weights)
            high = low
            if isinstance(self.estimator, Frequencies):
                low = np.nan_to_num(low) * (1 - unknown)
                high = low + unknown
            lows.append(np.vstack([low, low - high[baseline]]))
            highs.append(np.vstack([high, high - low[baseline]]))

        effect = with_differences(self.effect(), baseline)
        ends = np.full((*effect.shape, 2), np.nan)
        tail = (1 - level) / 2
        for place in zip(*np.nonzero(~np.isnan(effect))):
            for end, (samples, quantile) in enumerate([(lows, tail), (highs, 1 - tail)]):
                found = [sample[place] for sample in samples if not np.isnan(sample[place])]
                ends[(*place, end)] = np.quantile(found, quantile) if found else np.nan
        return ends

    def warn_of_assumptions(self) -> None:
        """Say where the estimate rests on more than the rows, or refuse it if it has no number."""
        model, estimator = with_gaussians_recognised(compact_model(self.network)), self.estimator
        names = listing(model.names[variable] for variable in estimator.variables)
        figures, unknown = estimator.estimate(self.formula, estimator.weights)
        if np.isnan(figures).all():
            raise DataError(
                f"the rows cannot give this effect: too few fit the evidence, or among {names} "
                "one is constant or follows from the others"
            )
        if estimator.left_out:
            warn(
                f"{counted(estimator.left_out, 'row')} with a blank in {names}: left out, which "
                "is right only if the blanks fell by chance"
            )
        cause = self.network[model.names[self.question.cause]]
        for row in np.flatnonzero(unknown).tolist():
            value = f"{cause.name}={cause.states[row]}" if cause.states else f"varying {cause.name}"
            is_bounded = isinstance(estimator, Frequencies)
            treatment = (
                "and any interval allows them any outcome" if is_bounded else "as does any interval"
            )
            if np.isnan(figures[row]).all():
                warn(f"no row tells the effect of {value}")
            else:
                warn(
                    f"{unknown[row, 0]:.2%} of the cases are of a sort that has too few rows with "
                    f"{value}; the estimate leaves those out, {treatment}"
                )

        curved = nonlinear_equations(model).intersection(model.ancestors([self.question.outcome]))
        curved = {each for each in curved if not model.cardinalities[each] and model.parents[each]}
        if curved - {self.question.cause} and not isinstance(estimator, Frequencies):
            equations = listing(model.names[each] for each in sorted(curved))
            warn(f"the estimate fits straight lines, though the equation of {equations} is not one")
