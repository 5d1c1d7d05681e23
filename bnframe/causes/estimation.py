"""Chooses the estimator for an effect, says what it rests on, and bootstraps it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnframe.causes.estimators import Covariances, Estimator, Frequencies, Regressions
from bnframe.causes.formulas import Formula, probability
from bnframe.causes.questions import Identification, Question
from bnframe.causes.results import Figures, with_differences
from bnframe.causes.wording import binned_in
from bnframe.core import progress
from bnframe.core.equations import Equation
from bnframe.core.errors import DataError, DeclinedError, counted, listing, warn
from bnframe.core.expressions import VARIABLE, walk
from bnframe.core.graphs import reachable, without_arcs
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Batch
from bnframe.core.tables import Array
from bnframe.kinds.continuous import nonlinear_equations, with_gaussians_recognised


class Resampling(NamedTuple):
    """So many resamples, for an interval of this level."""

    resamples: int
    level: float
    seed: int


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

        # Given a number, an unseen state may be likelier, and have a slope of its own.
        is_mixture = any(model.cardinalities[each] for each in model.ancestors(variables))

        kind: type[Estimator]
        if not numbers:
            kind = Frequencies
        elif len(numbers) == len(variables) and not (is_mixture and question.evidence):
            kind = Covariances
        elif is_adjustment and not numbers & question.evidence:
            kind = Regressions
        else:
            raise DeclinedError(
                "where states and numbers meet, an estimate from rows needs an adjustment set, and "
                "no number among the evidence; leave out `data`, or cut the numbers into intervals"
            )
        return cls(network, question, formula, kind(question, model, rows, variables))

    def effect(self) -> Figures:
        return self.estimator.estimate(self.formula, self.estimator.weights)[0]

    def observed(self) -> Figures:
        question = self.question
        association = probability([question.outcome], {question.cause, *question.evidence})
        return self.estimator.estimate(association, self.estimator.weights)[0]

    def describe(self) -> str:
        """A sentence on what the estimate rests on."""
        rows = f"The estimate is from {counted(self.estimator.weights.sum(), 'row')}"
        if not self._regressors:
            return f"{rows}."
        variables = list(self.network.values())
        outcome = variables[self.question.outcome]
        subject = outcome.name if outcome.continuous else f"the log odds of {outcome.name}"
        names = listing(variables[each].name for each in self._regressors)
        return f"{rows}, and takes {subject} to be linear in {names}."

    def interval(self, resampling: Resampling, reference: int) -> Array:
        """The percentile interval of each figure and difference, with its ends on the last axis.

        The resamples are Poisson's, as in `learn`. A share that no row speaks for could have any
        outcome, so the ends of a probability take the worst and the best for it (Manski, 1990).
        """
        resamples, level, seed = resampling
        generator = np.random.default_rng(seed)
        lows, highs = [], []
        for resample in range(resamples):
            progress.report(f"bootstrap sample {resample + 1:,} of {resamples:,}")
            weights = generator.poisson(np.minimum(self.estimator.weights, 1e15)).astype(float)
            if not weights.any():
                continue
            low, unknown = self.estimator.estimate(self.formula, weights)
            high = low
            if self._has_probabilities:
                low = np.nan_to_num(low) * (1 - unknown)
                high = low + unknown
            lows.append(np.vstack([low, low - high[reference]]))
            highs.append(np.vstack([high, high - low[reference]]))

        effect = with_differences(self.effect(), reference)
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
        self._warn_of_unknown_shares(figures, unknown)
        if binned := binned_in(self.formula, self.network):
            warn(
                f"adjusting for the intervals of {listing(binned)} leaves some confounding; to "
                "adjust for the numbers, give only the arcs in the network's place"
            )
        if self._regressors and (curved := _curved_equations(model, self.question)):
            warn(f"the estimate fits straight lines, and the equation of {listing(curved)} bends")

    @property
    def _has_probabilities(self) -> bool:
        return compact_model(self.network).cardinalities[self.question.outcome] > 0

    @property
    def _regressors(self) -> list[int]:
        sizes = compact_model(self.network).cardinalities
        others = self.formula.variables - {self.question.outcome}
        return [variable for variable in sorted(others) if not sizes[variable]]

    def _warn_of_unknown_shares(self, figures: Figures, unknown: Array) -> None:
        cause = list(self.network.values())[self.question.cause]
        interval = "and any interval allows them any outcome"
        if not self._has_probabilities:
            interval = "as does any interval"
        for row in np.flatnonzero(unknown).tolist():
            value = f"{cause.name}={cause.states[row]}" if cause.states else f"varying {cause.name}"
            if np.isnan(figures[row]).all():
                warn(f"no row tells the effect of {value}")
            else:
                warn(
                    f"{unknown[row, 0]:.2%} of the cases are of a sort that has too few rows with "
                    f"{value}; the estimate leaves those out, {interval}"
                )


def _curved_equations(model: Model, question: Question) -> list[str]:
    """The nonlinear functions of parents that shape the outcome once the cause is set."""
    upstream = reachable([question.outcome], without_arcs(model.parents, into=[question.cause]))
    curved = []
    for variable in sorted(nonlinear_equations(model) & upstream - {question.cause}):
        equation = model.distributions[variable]
        assert isinstance(equation, Equation)
        if any(term.symbol == VARIABLE for term in walk(equation.tree)):
            curved.append(model.names[variable])
    return curved
