"""Sends each request about a model to the backend that was named, or to one that `auto` finds."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from bnframe.core.distributions import kind_of
from bnframe.core.errors import DeclinedError, reason_of
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import point_mass
from bnframe.core.limits import check_memory
from bnframe.core.model import Model
from bnframe.core.queries import Batch, BatchBeliefs, Beliefs, ExpectedCounts, Preparation, Query
from bnframe.core.tables import Array
from bnframe.hooks.options import Settings
from bnframe.hooks.registry import Entry
from bnframe.inference import fallbacks
from bnframe.inference.backends import (
    AUTO,
    PreparedBackend,
    configure_backends,
    default_sampler,
    not_offered,
    offering,
    prepare_backend,
    prepare_cheapest,
    takes_any_graph,
)
from bnframe.inference.findings import Findings
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.leaf_gates import leaf_gates_are_entangled, marginals_one_by_one

BYTES_PER_JOINT_STATE = 200  # in the dict that the user gets
_KEPT_INTERVENTIONS = 4


class Dispatcher:
    """Answers requests about one model, and prepares backends for them on first use.

    `queries` and `rows` are about how many are to come. It works in one of three ways:

    - A backend that was named is prepared once, and *shared* by all requests.
    - For `auto` and many requests, the cheapest exact backend for the whole network is shared.
    - For `auto` and one request, or where no backend takes the whole network, nothing is shared.
      A backend is chosen for each question, from the part of the network that it needs.

    Threads may use one dispatcher.
    """

    has_decisions = False

    def __init__(
        self, model: Model, backend: str, settings: Settings, queries: int = 1, rows: int = 0
    ) -> None:
        self.backend = backend
        self.settings = settings
        self._backends = configure_backends(backend, settings)
        self._start(Preparation(model, queries, rows, None, settings.seed, settings.max_memory))

    def for_findings(self, findings: Findings) -> Dispatcher:
        """The dispatcher that answers under some findings. Only a diagram's is another one."""
        return self

    def for_rows(self, count_rows: Callable[[], int]) -> Dispatcher:
        """The dispatcher for a table's rows, which are counted unless it is prepared for many."""
        if self.has_decisions or self.request.queries + self.request.rows > 1:
            return self
        rows = max(count_rows(), 2)  # Even a single row is a batch, and needs a shared backend.
        return type(self)(self.model, self.backend, self.settings, 0, rows)

    def open_decisions(self, findings: Findings) -> list[int]:
        """The decisions that some findings do not take. Only a diagram has any."""
        return []

    def note_policy(self, findings: Findings | None) -> None:
        """Tell the user of any policy that is followed under some findings, or else in each row."""

    def marginals(self, query: Query) -> tuple[Beliefs, PreparedBackend]:
        """The targets' posteriors and who gave them. If nothing exact fits, `auto` samples."""
        try:
            shared = self._shared.get("marginals")
            if shared and not self._has_gates:  # the short way, for an engine's many queries
                return shared.run("marginals", query), shared
            return self.marginals_as_asked(query)
        except DeclinedError as refusal:
            if self.backend != AUTO:
                raise
            cause = reason_of(refusal)
        if query.trace is not None:
            query.trace.add("No exact answer", f"Exact inference was given up, since {cause}.")
        sampler = prepare_backend(*self._sampler(), self._request_for(query))
        beliefs = sampler.run("marginals", query)
        method = f"{sampler.name.removesuffix('sampling')} sampling".strip()
        warning = f"the answer is approximate, from {method}: {cause}"
        return replace(beliefs, warnings=[warning, *beliefs.warnings]), sampler

    def marginals_as_asked(self, query: Query) -> tuple[Beliefs, PreparedBackend]:
        """Posteriors from the backend that was named, or for `auto` from an exact one."""
        if not self._has_gates or not self._lowers_each_question():
            return self.run("marginals", query)
        if leaf_gates_are_entangled(self.model, query):
            return self._marginals_one_by_one(query) or self.run("marginals", query)
        try:
            return self.run("marginals", query)
        except DeclinedError:
            answer = self._marginals_one_by_one(query)
            if answer is None:
                raise
            return answer

    def exact_marginals(self, query: Query, purpose: str) -> Beliefs:
        """The targets' posteriors, for a purpose that estimates would not serve."""
        shared = self.shared()
        if shared and not shared.exact:
            raise DeclinedError(f"{purpose} needs an exact backend, and {shared.name} is not one")
        return self.marginals_as_asked(query)[0]

    def joint(self, query: Query) -> tuple[Array, str]:
        """The targets' joint posterior, with an axis for each, and the name of who gave it."""
        shape = [self.model.cardinalities[target] for target in query.targets]
        needed = BYTES_PER_JOINT_STATE * math.prod(shape)
        check_memory("this joint posterior", needed, self.settings.max_memory)
        if offering(self._backends, "joint"):
            table, prepared = self.run("joint", query)
            return np.asarray(table, float), prepared.name
        if math.prod(shape[:-1]) > fallbacks.MAX_QUERIES_FOR_A_JOINT:
            raise DeclinedError(
                f'{self.backend} cannot give so large a joint; use `backend="{AUTO}"`'
            )
        table = fallbacks.joint_by_chain_rule(
            self.model, query, lambda part: self.exact_marginals(part, "a joint posterior")
        )
        return table, self.backend

    def batch(self, batch: Batch, skip_declined: bool = False) -> tuple[BatchBeliefs, set[str]]:
        """Posteriors for many rows, and any warnings about them.

        A row may observe a target, whose results in that row then mean nothing. With
        `skip_declined`, a row that is declined alone gets a log-probability of NaN.
        """
        shared = self.shared()
        if shared and shared.offers("batch"):
            with suppress(DeclinedError):  # each row alone needs less than all of them
                solve = partial(shared.run, "batch")
                return fallbacks.batch_by_targets(self.model, batch, solve), set()
        return fallbacks.batch_by_rows(self.model, batch, self.marginals, skip_declined)

    def run(self, method: str, query: Query) -> tuple[Any, PreparedBackend]:
        """Call one of a solver's methods, and say whose it was."""
        prepared = self.shared(method) or self._prepare(method, self._request_for(query))
        return prepared.run(method, query), prepared

    def expected_counts(self, batch: Batch) -> ExpectedCounts:
        """Each family's posterior, summed over many rows."""
        prepared = self.shared("expected_counts")
        assert prepared is not None
        counts: ExpectedCounts = prepared.run("expected_counts", batch)
        return counts

    def shared(self, method: str = "marginals") -> PreparedBackend | None:
        """The backend that serves all such requests, or None if `auto` chooses for each."""
        if method in self._shared:
            return self._shared[method]
        with self._lock:
            if method not in self._shared:
                self._shared[method] = self._prepare_shared(method)
            return self._shared[method]

    def with_model(self, model: Model) -> Dispatcher:
        """A dispatcher for another model. If only the numbers differ, backends keep their plans."""
        other = copy.copy(self)
        other._start(replace(self.request, model=model))
        if _differ_only_in_numbers(self.model, model):
            for method, prepared in list(self._shared.items()):
                if prepared and prepared.offers("with_tables"):
                    other._shared[method] = prepared.with_model(model)
                    break  # other methods find it among those that are prepared
        return other

    def intervened(self, variables: frozenset[int]) -> Dispatcher:
        """The dispatcher for the network in which these variables are roots with uniform tables."""
        with self._lock:
            dispatcher = self._interventions.pop(variables, None)
            if dispatcher is None:
                builder = ModelBuilder(self.model)
                for variable in variables:
                    builder.make_uniform_root(variable)
                dispatcher = self.with_model(builder.build())
            self._interventions[variables] = dispatcher  # the most recently used come last
            if len(self._interventions) > _KEPT_INTERVENTIONS:
                del self._interventions[next(iter(self._interventions))]
            return dispatcher

    def with_numbers_set(self, numbers: Mapping[int, float]) -> Dispatcher:
        """The dispatcher for the network in which these variables are roots with these values."""
        builder = ModelBuilder(self.model)
        for variable, value in numbers.items():
            builder.replace(variable, (), point_mass(value))
        return self.with_model(builder.build())

    def __reduce__(self) -> tuple[Any, ...]:
        counts = self.request.queries, self.request.rows
        return type(self), (self.model, self.backend, self.settings, *counts)

    def _start(self, request: Preparation) -> None:
        self.request = request
        self.model = request.model
        self._has_gates = NoisyMax.kind in self.model.kinds
        # By method. None records that a backend must be chosen for each question.
        self._shared: dict[str, PreparedBackend | None] = {}
        self._interventions: dict[frozenset[int], Dispatcher] = {}
        self._lock = threading.RLock()

    def _sampler(self) -> tuple[Entry, Any]:
        return default_sampler(self._backends)

    def _lowers_each_question(self) -> bool:
        """Whether gates are lowered anew for each question, and for an exact backend."""
        from bnframe.kinds.lowering_backend import LoweringSolver

        shared = self.shared()
        if shared is None:
            return True
        if not shared.exact or not isinstance(shared.solver, LoweringSolver):
            return False
        with shared.entry.catching_crashes():
            return shared.solver.prepare_whole() is None

    def _marginals_one_by_one(self, query: Query) -> tuple[Beliefs, PreparedBackend] | None:
        used: list[PreparedBackend] = []

        def solve(part: Query) -> Beliefs:
            # The parts are much alike, and choosing a backend can take longer than its answer.
            if used and takes_any_graph(used[-1].capabilities):
                return cast(Beliefs, used[-1].run("marginals", part))
            beliefs, prepared = self.run("marginals", part)
            used.append(prepared)
            return cast(Beliefs, beliefs)

        beliefs = marginals_one_by_one(self.model, query, solve)
        return None if beliefs is None else (beliefs, used[-1])

    def _prepare_shared(self, method: str) -> PreparedBackend | None:
        for prepared in self._shared.values():
            if prepared and prepared.offers(method):
                return prepared
        # Expected counts always need the whole network, so there is nothing to choose for each.
        if self.backend != AUTO or method == "expected_counts":
            return self._prepare(method, self.request)
        if method == "marginals" and self.request.queries + self.request.rows > 1:
            with suppress(DeclinedError):  # single questions may fit where the whole does not
                return self._prepare(method, self.request)
        return None

    def _prepare(self, method: str, request: Preparation) -> PreparedBackend:
        if not offering(self._backends, method):
            raise not_offered(self.backend, method)
        if self.backend != AUTO:
            return prepare_backend(*self._backends[0], request)
        is_traced = request.query is not None and request.query.trace is not None
        able = offering(self._backends, "trace") if is_traced else self._backends
        return prepare_cheapest(able, method, request)

    def _request_for(self, query: Query) -> Preparation:
        return replace(self.request, queries=1, rows=0, query=query)


def _differ_only_in_numbers(first: Model, second: Model) -> bool:
    return (
        first.parents == second.parents
        and first.cardinalities == second.cardinalities
        and list(map(kind_of, first.distributions)) == list(map(kind_of, second.distributions))
    )
