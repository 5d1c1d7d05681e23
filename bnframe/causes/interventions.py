"""An effect as the network's own numbers give it, beside what merely observing the cause shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe.causes.questions import Question
from bnframe.causes.results import QUARTILES, Figures, quartiles_as_values, with_differences
from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError, warn
from bnframe.core.gaussians import Gaussian
from bnframe.core.graphs import reachable
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Beliefs
from bnframe.core.tables import Array
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.inference.hybrid import dispatcher_for
from bnframe.inference.posterior import Posterior
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.continuous import nonlinear_equations, with_gaussians_recognised
from bnframe.learning.job import BackendOptions
from bnframe.querying.intervals import check_has_counts, drawn_figures, middle_of


@dataclass(frozen=True)
class Interventions:
    """Puts a question to a network, by setting its cause to one value after another."""

    network: Network
    question: Question
    dispatcher: Dispatcher

    @classmethod
    def of(cls, network: Network, question: Question, backend: BackendOptions) -> Interventions:
        dispatcher = dispatcher_for(compact_model(network), backend.name, backend.settings)
        return cls(network, question, dispatcher)

    def values(self) -> Sequence[float] | None:
        """The cause's states or, for a number, its quartiles. It is None if one slope says all."""
        states = self.dispatcher.model.cardinalities[self.question.cause]
        if states:
            return range(states)
        if self._is_linear():
            return None
        cause = self._beliefs([self.question.cause]).mixtures[self.question.cause]
        return quartiles_as_values(cause.quantile(QUARTILES), cause.sd)

    def effect(self, values: Sequence[float] | None) -> tuple[Figures, Figures | None]:
        """The outcome with the cause set to each value, or the slope; and any standard errors."""
        if values is not None:
            return self._outcomes("do", values)
        low, high = self._two_values()
        means, errors = self._outcomes("do", (low, high))
        slope = (means[1:] - means[:1]) / (high - low)
        return slope, None if errors is None else np.hypot(errors[1:], errors[:1]) / (high - low)

    def interval(self, values: Sequence[float] | None, level: float, reference: int) -> Array:
        """The credible interval of each figure and difference, with its ends on the last axis.

        Every value meets the same drawn networks, so that their differences are drawn too.
        """
        check_has_counts(self.network)
        cause, outcome = self.question.cause, self.question.outcome
        set_values = values or self._two_values()
        states = self.dispatcher.model.cardinalities[outcome]
        by_value = []
        for value in set_values:
            findings = replace(self.question.findings, do={cause: value})
            posterior = Posterior(self.network, self.dispatcher, findings)
            by_value.append(drawn_figures(posterior, [outcome], level)[outcome][:, : states or 1])
        draws = np.stack(by_value, axis=1)
        if values is None:
            draws = np.diff(draws, axis=1) / (set_values[1] - set_values[0])
        return middle_of(np.array([with_differences(each, reference) for each in draws]), level)

    def observed(self, values: Sequence[float] | None) -> Figures | None:
        """The same where the cause is only seen. It is None if no backend can condition on that."""
        try:
            return self._regression() if values is None else self._outcomes("evidence", values)[0]
        except DeclinedError:
            return None

    def _two_values(self) -> tuple[float, float]:
        """Two usual values of a continuous cause, between which to take the slope."""
        cause = self._beliefs([self.question.cause]).mixtures[self.question.cause]
        step = cause.sd or abs(cause.mean) or 1.0
        return cause.mean - step, cause.mean + step

    def _outcomes(self, keyword: str, values: Sequence[float]) -> tuple[Figures, Figures | None]:
        """A value that makes the evidence impossible gets NaN."""
        cause, outcome = self.question.cause, self.question.outcome
        findings = self.question.findings
        self._beliefs([])  # which refuses evidence that is impossible in itself
        states = self.dispatcher.model.cardinalities[outcome]
        figures, errors = np.full((2, len(values), states or 1), np.nan)
        for row, value in enumerate(values):
            more = {keyword: getattr(findings, keyword) | {cause: value}}
            try:
                beliefs = self._beliefs([outcome], replace(findings, **more))
            except ImpossibleEvidenceError:
                continue
            figures[row] = beliefs.marginals[outcome] if states else beliefs.mixtures[outcome].mean
            if beliefs.standard_errors is not None:
                errors[row] = beliefs.standard_errors[outcome][: states or 1]
        return figures, None if np.isnan(errors).all() else errors

    def _regression(self) -> Figures:
        """The slope of the straight line that best predicts the outcome from the cause.

        An answer has no covariances, but the variance of a sum gives one away.
        """
        pair = self.question.cause, self.question.outcome
        mixtures = self._beliefs(pair).mixtures
        sds = np.array([mixtures[variable].sd for variable in pair])
        if not sds.all():
            return np.array([[0.0 if sds[0] else np.nan]])
        builder = ModelBuilder(compact_model(self.network))
        total = builder.append(
            pair[1], pair, Gaussian(np.array(0.0), 1 / sds, np.array(0.0), (0, 0))
        )
        with_total = dispatcher_for(
            builder.build(), self.dispatcher.backend, self.dispatcher.settings
        )
        variance = replace(self, dispatcher=with_total)._beliefs([total]).mixtures[total].sd ** 2
        correlation = variance / 2 - 1
        return np.array([[correlation * sds[1] / sds[0]]])

    def _is_linear(self) -> bool:
        """Whether the outcome's mean is a linear function of the number that is set."""
        question, model = self.question, with_gaussians_recognised(compact_model(self.network))
        consequences = reachable([question.cause], model.children) - {question.cause}
        ancestors = set(model.ancestors([question.outcome, *question.evidence]))
        if model.cardinalities[question.outcome]:
            return False
        if consequences.isdisjoint(question.evidence):
            return nonlinear_equations(model).isdisjoint(consequences & ancestors)
        # Evidence on a consequence would weigh a mixture's components anew for each value.
        return all(isinstance(model.distributions[each], Gaussian) for each in ancestors)

    def _beliefs(self, targets: Sequence[int], findings: Findings | None = None) -> Beliefs:
        posterior = Posterior(self.network, self.dispatcher, findings or self.question.findings)
        beliefs, _ = posterior.marginals(targets)
        for warning in beliefs.warnings:
            warn(warning)
        return beliefs
