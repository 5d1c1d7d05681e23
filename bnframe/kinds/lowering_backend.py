"""Stands in front of a backend that takes only tables, so that it can answer about gates.

For many questions or rows, the whole network is lowered once if that is cheap. Otherwise it is
simplified and lowered for each question. Auxiliary variables are numbered after the network's
own, which keep their numbers, so the backend's results need little translation.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bnframe.core.distributions import table_size
from bnframe.core.errors import DeclinedError, TooLargeError
from bnframe.core.model import Model
from bnframe.core.queries import (
    MISSING,
    Assignment,
    Batch,
    BatchBeliefs,
    Beliefs,
    Cost,
    Derivatives,
    ExpectedCounts,
    Preparation,
    Query,
)
from bnframe.core.tables import Array
from bnframe.kinds import gate_parameters
from bnframe.kinds.builder import ModelBuilder, without_auxiliary_names
from bnframe.kinds.chains import (
    Chain,
    accumulator_count,
    check_accumulator_count,
    gates_of,
    lower_gates,
)
from bnframe.kinds.simplification import simplify
from bnframe.kinds.treewidth import check_treewidth, least_cluster_width

T = TypeVar("T")

_SMALL_TABLE = 2**12  # cells; up to here a gate's full table is cheaper than its chain
_LARGE_TABLES = 2**22  # cells; the most that is expanded for a backend that declines chains

# Past these, lowering each question is cheaper than sharing a lowering of the whole network.
_MAX_SHARED_ACCUMULATORS = 2000
_MAX_SHARED_WIDTH = 12
_MAX_SHARED_BYTES = 2**28
_MAX_SHARED_CHAINS = 4  # for a backend that cannot estimate its bytes

_ON_GATES = (
    "The gates were turned into tables. An observed cause joins its gate's leak. A finding on a "
    "gate becomes a likelihood on each cause and, unless it is the absent state, an auxiliary "
    "variable that is observed as 0, meaning that some cause has that effect. A large gate becomes "
    "a chain of auxiliary variables, one for each cause. Their names have # and a number."
)


class LoweringBackend:
    """A backend for models with gates, made from one for tables."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend

    def cost(self, request: Preparation) -> Cost | None:
        if not hasattr(self.backend, "cost"):
            return None
        if request.query is None:
            _, whole_cost = _lower_whole(self.backend, request)
            return whole_cost
        cost: Cost = _try_lowerings(self.backend, request, request.query, self.backend.cost, 0)[0]
        return cost

    def prepare(self, request: Preparation) -> LoweringSolver:
        solver = LoweringSolver(self.backend, request)
        if request.query is None and request.queries > 1:
            solver.prepare_whole()
        return solver


class _Lowered(NamedTuple):
    """A model of tables, and the backend's solver for it."""

    model: Model
    solver: Any


class LoweringSolver:
    """Has every method of a solver, and calls the backend's method of the same name.

    It keeps up to two lowerings of the whole network, each made on first use: `_whole` for
    marginals and batches, and `_all_chains` for expected counts.
    """

    def __init__(self, backend: Any, request: Preparation) -> None:
        self._backend = backend
        self._request = request
        self._model = request.model
        self._should_try_whole = request.query is None and request.queries + request.rows > 1
        self._whole: _Lowered | None = None
        self._all_chains: _Lowered | None = None

    def prepare_whole(self) -> _Lowered | None:
        """Lower the whole network, once, if many questions can share it. Otherwise give None."""
        if self._should_try_whole:
            with suppress(DeclinedError):
                model, _ = _lower_whole(self._backend, self._request)
                self._whole = _Lowered(model, self._prepare(replace(self._request, model=model)))
            self._should_try_whole = False
        return self._whole

    def marginals(self, query: Query) -> Beliefs:
        if query.trace is not None:
            query.trace.add("The gates", _ON_GATES)
        beliefs, log_scale = self._marginals(query)
        warnings = [without_auxiliary_names(warning) for warning in beliefs.warnings]
        return replace(beliefs, log_evidence=beliefs.log_evidence + log_scale, warnings=warnings)

    def joint(self, query: Query) -> Array:
        table: Array = self._ask_alone("joint", query)[0]
        return table

    def mpe(self, query: Query) -> list[Assignment]:
        """Accumulators are not among the targets, and so the backend sums them out."""
        assignments, log_scale = self._ask_alone("mpe", query)
        return [replace(each, log_joint=each.log_joint + log_scale) for each in assignments]

    def posterior(self, query: Query) -> Model:
        """The posterior has auxiliary variables after the network's own, and gates where it can."""
        builder = ModelBuilder(self._ask_alone("posterior", query)[0])
        needed = set(self._model.ancestors(query.variables))
        for variable, distribution in enumerate(self._model.distributions):
            # The findings do not change a barren variable, and it may have been dropped.
            if variable not in needed:
                builder.replace(variable, self._model.parents[variable], distribution)
        return builder.build()

    def batch(self, batch: Batch) -> BatchBeliefs:
        whole = self.prepare_whole()
        if whole is None:
            raise DeclinedError("these gates must be lowered for each row")
        beliefs: BatchBeliefs = whole.solver.batch(_with_auxiliaries_missing(batch, whole.model))
        return beliefs

    def derivatives(self, query: Query) -> Derivatives:
        def solve(model: Model, lowered_query: Query) -> Derivatives:
            request = replace(self._request, model=model, queries=1, rows=0, query=lowered_query)
            found: Derivatives = self._prepare(request).derivatives(lowered_query)
            return found

        try:
            return gate_parameters.derivatives(self._model, query, solve)
        except DeclinedError as refusal:
            raise _reworded(refusal) from None

    def expected_counts(self, batch: Batch) -> ExpectedCounts:
        """Every gate becomes a chain here, since a full table would not tell its causes apart."""
        model, chains = self._as_chains
        try:
            if self._all_chains is None:
                solver = self._prepare(replace(self._request, model=model))
                self._all_chains = _Lowered(model, solver)
            counts = self._all_chains.solver.expected_counts(
                _with_auxiliaries_missing(batch, model)
            )
        except DeclinedError as refusal:
            raise _reworded(refusal) from None
        return gate_parameters.expected_counts(self._model, model, chains, counts)

    def with_tables(self, model: Model) -> LoweringSolver:
        other = LoweringSolver(self._backend, replace(self._request, model=model))
        if self._whole is not None:
            lowered, _ = lower_gates(model, _preferred_chains(model))
            other._whole = _Lowered(lowered, self._whole.solver.with_tables(lowered))
            other._should_try_whole = False
        if self._all_chains is not None:
            lowered, _ = other._as_chains
            other._all_chains = _Lowered(lowered, self._all_chains.solver.with_tables(lowered))
        return other

    @cached_property
    def _as_chains(self) -> tuple[Model, dict[int, Chain]]:
        """The whole network with every gate as a chain, which all batches of rows share."""
        return lower_gates(self._model, gates_of(self._model))

    def _marginals(self, query: Query) -> tuple[Beliefs, float]:
        """As `_ask_alone`, but from the whole network's lowering if there is one."""
        whole = self.prepare_whole()
        if whole is not None:
            with suppress(DeclinedError):  # it may yet take the question once that is simplified
                return whole.solver.marginals(query), 0.0
        return self._ask_alone("marginals", query)

    def _ask_alone(self, method: str, query: Query) -> tuple[Any, float]:
        """The result from a lowering for this question, and what to add to its log-probability."""

        def solve(request: Preparation) -> Any:
            return getattr(self._prepare(request), method)(request.query)

        return _try_lowerings(self._backend, self._request, query, solve, _LARGE_TABLES)

    def _prepare(self, request: Preparation) -> Any:
        return copy.copy(self._backend).prepare(request)  # a backend may be its own solver


def _try_lowerings(
    backend: Any,
    request: Preparation,
    query: Query,
    solve: Callable[[Preparation], T],
    max_cells: int,
) -> tuple[T, float]:
    """Give `solve` one lowering of a question after another, until it does not decline.

    The last resort is to expand even the large gates, if that takes at most `max_cells`.
    """
    model, query, log_scale = simplify(request.model, query)
    refusals = []
    for chained in _chains_to_try(model, max_cells):
        try:
            check_accumulator_count(model, chained)
            if chained and "exact" in backend.capabilities:
                check_treewidth(model, query, request.max_memory)
            lowered, _ = lower_gates(model, chained)
            return solve(replace(request, model=lowered, queries=1, rows=0, query=query)), log_scale
        except DeclinedError as refusal:
            refusals.append(refusal)
    raise _reworded(refusals[0])


def _preferred_chains(model: Model) -> set[int]:
    """The gates to turn into chains: none if all are small, and otherwise the small ones too.

    A chain adds one variable to the width of the sweep along the causes. A full table would add
    all its causes, since none can be eliminated until the sweep has reached the last of them.
    """
    large = _large_gates(model)
    return large | _gates_with_many_causes(model) if large else set()


def _chains_to_try(model: Model, max_cells: int) -> list[set[int]]:
    """The preferred set of gates to turn into chains, and then others in case it is declined."""
    if _large_gates(model):
        # Fewer chains mean fewer variables, which matters to a backend that enumerates them.
        choices = [_preferred_chains(model), _large_gates(model)]
        if sum(map(table_size, gates_of(model).values())) <= max_cells:
            choices.append(set())
    else:
        # Even small tables make a wide cluster if they overlap, and chains may not.
        choices = [set(), _gates_with_many_causes(model)]
    return [choice for choice, _ in itertools.groupby(choices)]


def _large_gates(model: Model) -> set[int]:
    return {v for v, gate in gates_of(model).items() if table_size(gate) > _SMALL_TABLE}


def _gates_with_many_causes(model: Model) -> set[int]:
    """With one or two causes, a chain is no smaller than the table."""
    return {variable for variable in gates_of(model) if len(model.parents[variable]) > 2}


def _lower_whole(backend: Any, request: Preparation) -> tuple[Model, Cost | None]:
    """The whole network as tables, with the backend's estimate for it if it gives any.

    It is declined if its chains make it too costly to be worth sharing.
    """
    model = request.model
    chained = _preferred_chains(model)
    too_costly = TooLargeError("these gates are lowered for each question")
    if accumulator_count(model, chained) > _MAX_SHARED_ACCUMULATORS:
        raise too_costly
    if chained and least_cluster_width(model, chained) > _MAX_SHARED_WIDTH:
        raise too_costly
    lowered, _ = lower_gates(model, chained)
    cost = None
    if hasattr(backend, "cost"):
        cost = backend.cost(replace(request, model=lowered))
        if chained and cost.bytes > _MAX_SHARED_BYTES:
            raise too_costly
    elif len(chained) > _MAX_SHARED_CHAINS:
        raise too_costly
    return lowered, cost


def _with_auxiliaries_missing(batch: Batch, lowered: Model) -> Batch:
    variables, rows = batch.codes.shape
    blanks = np.full((len(lowered) - variables, rows), MISSING, batch.codes.dtype)
    return replace(batch, codes=np.vstack([batch.codes, blanks]))


def _reworded(refusal: DeclinedError) -> DeclinedError:
    """The same refusal, with no auxiliary variable in its message."""
    refusal.args = (without_auxiliary_names(str(refusal)),)
    return refusal
