"""A network conditioned on findings, and the questions that can be put to it."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from bnframe.core.distributions import DISCRETE_KINDS
from bnframe.core.errors import ImpossibleEvidenceError
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Assignment, Beliefs, Query
from bnframe.core.tables import Array
from bnframe.core.traces import Trace
from bnframe.inference import jeffrey
from bnframe.inference.backends import PreparedBackend
from bnframe.inference.conflict import impossible_evidence
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings

T = TypeVar("T")


class Posterior:
    """Reduces the four kinds of finding to the two that backends know: evidence and likelihoods.

    An intervention cuts the arcs into its variable and then observes it. A fixed distribution
    becomes the likelihood that brings it about.

    Attributes:
        dispatcher: The dispatcher of the network with those arcs cut, and any policy followed.
        evidence: The observed states, with the interventions among them.
        numbers: The observed numbers, with the interventions among them.
        observed: Both of those together.
        likelihood: The likelihoods, with those that stand for fixed distributions.
        intervened: The variables that were set by an intervention.
        log_scale: What to add to a backend's log-probability to get that of the user's findings.
    """

    __slots__ = (
        "dispatcher",
        "evidence",
        "intervened",
        "likelihood",
        "log_scale",
        "network",
        "numbers",
        "observed",
    )

    def __init__(self, network: Network, dispatcher: Dispatcher, findings: Findings) -> None:
        self.network = network
        self.dispatcher = dispatcher.for_findings(findings)
        self.likelihood = findings.likelihood
        self.intervened = findings.do
        self.log_scale = findings.log_scale
        self._observe(findings.evidence | findings.do if findings.do else findings.evidence)
        if findings.do:
            self._intervene(findings.do)
        if findings.fixed:
            fit = partial(jeffrey.fit_likelihoods, self.dispatcher, findings.fixed)
            weights, log_scale = self._ask(fit, self.query())
            self.likelihood = findings.likelihood | weights
            self.log_scale += log_scale

    def query(self, targets: Iterable[int] = (), top: int = 1) -> Query:
        """The backend's question about those of the targets that are not observed."""
        observed = self.observed
        unobserved = [v for v in targets if v not in observed]
        return Query(unobserved, self.evidence, self.likelihood, top, self.numbers)

    def marginals(
        self, targets: Iterable[int] = (), exactly: bool = False, trace: Trace | None = None
    ) -> tuple[Beliefs, PreparedBackend]:
        """The posterior of each unobserved target, and the backend that gave them."""
        method = self.dispatcher.marginals_as_asked if exactly else self.dispatcher.marginals
        query = self.query(targets)
        return self._ask(method, query if trace is None else replace(query, trace=trace))

    def exact_marginals(self, targets: Iterable[int], purpose: str) -> Beliefs:
        """The same for a purpose that estimates would not serve."""
        exactly = partial(self.dispatcher.exact_marginals, purpose=purpose)
        return self._ask(exactly, self.query(targets))

    def joint(self, targets: Iterable[int]) -> tuple[Array, str]:
        """The unobserved targets' joint posterior, and the name of the backend that gave it."""
        return self._ask(self.dispatcher.joint, self.query(targets))

    def mpe(self, targets: Iterable[int], top: int) -> Sequence[Assignment]:
        """The likeliest joint states of the unobserved targets, best first."""
        best, _ = self._ask(partial(self.dispatcher.run, "mpe"), self.query(targets, top))
        return list(best)

    def as_model(self) -> Model:
        """A model whose prior is this posterior. Auxiliary variables may follow the network's."""
        model, _ = self._ask(partial(self.dispatcher.run, "posterior"), self.query())
        return cast(Model, model)

    def given(self, variable: int, value: float) -> Posterior:
        """This posterior with one more observation, which replaces any likelihood on it."""
        other = copy.copy(self)
        other._observe(self.observed | {variable: value})
        other.likelihood = {v: weights for v, weights in self.likelihood.items() if v != variable}
        return other

    def _observe(self, observed: dict[int, Any]) -> None:
        self.observed = observed
        self.evidence: dict[int, int] = observed
        self.numbers: dict[int, float] = {}
        if not self.dispatcher.model.kinds <= DISCRETE_KINDS:
            sizes = self.dispatcher.model.cardinalities
            self.evidence = {v: state for v, state in observed.items() if sizes[v]}
            self.numbers = {v: number for v, number in observed.items() if not sizes[v]}

    def _intervene(self, variables: Collection[int]) -> None:
        """Cut the arcs into these variables, whose values are already among the observations."""
        discrete = frozenset(variable for variable in variables if variable in self.evidence)
        if discrete:
            # Each is now a uniform root, and observing it must not count towards P(findings).
            sizes = self.dispatcher.model.cardinalities
            self.log_scale += sum(math.log(sizes[v]) for v in variables if v in discrete)
            self.dispatcher = self.dispatcher.intervened(discrete)
        numbers = {v: self.numbers[v] for v in variables if v in self.numbers}
        if numbers:
            self.dispatcher = self.dispatcher.with_numbers_set(numbers)

    def _ask(self, method: Callable[[Query], T], query: Query) -> T:
        """Put a query to the dispatcher. If the findings are impossible, the error says which."""
        try:
            return method(query)
        except ImpossibleEvidenceError:
            error = impossible_evidence(self.network, self.dispatcher, query, self.intervened)
        raise error
