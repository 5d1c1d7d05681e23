"""The `clustering` backend: exact inference on a junction tree, in numpy."""

from __future__ import annotations

from dataclasses import dataclass

from bnframe import TooLargeError
from bnframe.plugin import Beliefs, Cost, Preparation, Query
from bnframe_plugins.inference.elimination import CAPABILITIES, Eliminator
from bnframe_plugins.inference.factors import Factor, StateVector, known_states, sliced
from bnframe_plugins.inference.junction_tree import JunctionTree
from bnframe_plugins.inference.planning import Plan, plan


@dataclass(frozen=True)
class Clustering:
    """Exact: variables merged into the meganodes of a junction tree."""

    capabilities = CAPABILITIES

    def cost(self, request: Preparation) -> Cost:
        _, order, needed = _planned(request, request.query)
        variables = len(order.separators)
        passes = request.queries + request.rows
        each = 2e-5 + 4e-6 * variables + 8e-9 * order.cells
        return Cost(2e-4 + 4e-5 * variables + passes * each, needed)

    def prepare(self, request: Preparation) -> _Solver:
        return _Solver(request)


class _Solver(Eliminator):
    """One tree for all queries if there are to be many and it fits; else a tree for each."""

    def __init__(self, request: Preparation) -> None:
        super().__init__(request)
        self._tree: JunctionTree | None = None
        if request.query is None and request.queries + request.rows > 1:
            try:
                factors, order, _ = _planned(request, None)
            except TooLargeError:
                return
            self._tree = JunctionTree(self.model, factors, order, reuse=True)

    def marginals(self, query: Query) -> Beliefs:
        tree, evidence = self._tree, query.evidence
        if tree is None:
            factors, order, _ = _planned(self.request, query)
            tree = JunctionTree(self.model, factors, order, reuse=False)
            evidence = {}
        beliefs, log_evidence = tree.propagate(evidence, query.likelihood, query.targets)
        return Beliefs(StateVector(beliefs, self.model.offsets, query.targets), log_evidence)


def planned_factors(request: Preparation, query: Query | None) -> tuple[list[Factor], Plan]:
    """The factors that one query needs, or else all of them, and an order to eliminate them in."""
    model = request.model
    if query is None:
        factors = sliced(model, range(len(model)), known_states(model, {}))
    else:
        known = known_states(model, query.evidence)
        factors = sliced(model, model.ancestors(query.variables), known)
    repeats = 1 if query else request.queries + request.rows
    return factors, plan(model, (factor.scope for factor in factors), repeats)


def _planned(request: Preparation, query: Query | None) -> tuple[list[Factor], Plan, int]:
    factors, order = planned_factors(request, query)
    # Potentials and messages, once more if the prior's are kept, and room to work in.
    needed = (16 if query else 32) * order.cells + 8 * order.largest
    order.check(request.model, needed, request.max_memory)
    return factors, order, needed
