"""The `clustering` backend: exact inference on a junction tree, in numpy.

Message passing is exact only on a tree, so the variables are merged into overlapping clusters that
form one. Two neighbouring clusters share the variables of their separator, and a variable that is
in two clusters is in all those between them. A message over a separator then says all that one side
of the tree needs to know about the other.

A query is answered in these steps:

1. Take the tables that it needs as factors (`factors_and_plan`).
2. Join every two variables that share a factor, which gives the moral graph, and search for a good
   order in which to eliminate its variables (`planning.plan`). Eliminating a variable joins up its
   neighbours, so this triangulates the graph.
3. Make a cluster of each variable and the neighbours that it has when it is eliminated. Link the
   clusters into a tree, and merge those that are too small to be worth keeping (`clusters.py`).
4. Multiply each factor into a cluster that has all its variables. A cluster's table is called its
   potential (`junction_tree.JunctionTree`).
5. Enter the findings, collect messages from the leaves to the root, and distribute messages back.
   Each potential is then the posterior of its cluster, and a target's posterior is a sum over it
   (`JunctionTree.propagate`).

Time and memory grow exponentially with the size of the largest cluster. When many queries are
expected, steps 1 to 4 are done once, for the whole network (`_Solver`). Joint distributions and
most probable explanations come from variable elimination instead (`elimination.py`).
"""

from __future__ import annotations

from dataclasses import dataclass

from bnframe import TooLargeError
from bnframe.plugin import Beliefs, Cost, Preparation, Query, StateVector, Trace
from bnframe_plugins.inference.clusters import build_clusters
from bnframe_plugins.inference.costs import Work, queries_without_batches, query_units
from bnframe_plugins.inference.elimination import CAPABILITIES, Eliminator
from bnframe_plugins.inference.factors import Factor, known_states, sliced
from bnframe_plugins.inference.junction_tree import JunctionTree
from bnframe_plugins.inference.planning import Plan, plan


@dataclass(frozen=True)
class Clustering:
    """Exact: variables merged into the meganodes of a junction tree."""

    capabilities = CAPABILITIES | {"trace", "clusters"}

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, or decline if the clusters do not fit."""
        return self.work(request).cost

    def work(self, request: Preparation) -> Work:
        """What that estimate counts."""
        _, elimination_plan, memory = _plan_within_memory(request, request.query)
        variables, cells = len(elimination_plan.separators), elimination_plan.cells
        units = query_units(queries_without_batches(request), variables, cells)
        units |= {"tree": 1, "tree variable": variables, "tree cell": cells}
        return Work("clustering", units, memory)

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver, which builds the junction tree at once if many queries are expected."""
        return _Solver(request)


class _Solver(Eliminator):
    """Answers queries on one network.

    If many are expected, they share one tree of the whole network, provided that it fits in memory.
    Otherwise each query gets a smaller tree, without its barren and observed variables.
    """

    def __init__(self, request: Preparation) -> None:
        super().__init__(request)
        self._shared_tree: JunctionTree | None = None
        if request.query is None and request.queries + request.rows > 1:
            try:
                factors, elimination_plan, _ = _plan_within_memory(request, None)
            except TooLargeError:
                return  # The tree for a single query may still fit.
            self._shared_tree = JunctionTree(self.model, factors, elimination_plan, reuse=True)

    def marginals(self, query: Query) -> Beliefs:
        """The posterior of each target, and log P(findings)."""
        if query.trace is not None:
            return self._marginals_with_trace(query, query.trace)
        if self._shared_tree is not None:
            tree = self._shared_tree
            evidence = query.evidence
        else:
            factors, elimination_plan, _ = _plan_within_memory(self.request, query)
            tree = JunctionTree(self.model, factors, elimination_plan, reuse=False)
            evidence = {}  # The factors have been sliced at the evidence already.
        beliefs, log_evidence = tree.propagate(evidence, query.likelihood, query.targets)
        return Beliefs(StateVector(beliefs, self.model.offsets, query.targets), log_evidence)

    def clusters(self, query: Query) -> list[tuple[list[int], int | None]]:
        """Each cluster's variables, and the place of the next cluster on the way to the root."""
        _, elimination_plan = factors_and_plan(self.request, query)
        clusters = build_clusters(elimination_plan, self.model.cardinalities, tuned=False)
        parents = {child: place for place, each in enumerate(clusters) for child in each.children}
        return [([*each.residual, *each.separator], parents.get(each)) for each in clusters]

    def _marginals_with_trace(self, query: Query, trace: Trace) -> Beliefs:
        """As in a textbook, with the observed variables in the tree and no clusters merged."""
        from bnframe_plugins.inference.junction_tree_trace import add_stages

        factors, elimination_plan, _ = _plan_within_memory(self.request, query)
        tree = JunctionTree(self.model, factors, elimination_plan, reuse=False, tuned=False)
        beliefs, log_evidence = tree.propagate(query.evidence, query.likelihood, query.targets)
        records = tree.records(query.evidence, query.likelihood)
        add_stages(trace, self.model, query, elimination_plan, records)
        return Beliefs(StateVector(beliefs, self.model.offsets, query.targets), log_evidence)


def factors_and_plan(request: Preparation, query: Query | None) -> tuple[list[Factor], Plan]:
    """The factors that a query needs, and an order in which to eliminate their variables.

    With no query, these are the factors of the whole network. The plan will then serve every query
    of the request, so a longer search for it pays.
    """
    model = request.model
    if query is None:
        factors = sliced(model, range(len(model)), known_states(model, {}))
        repeats = request.queries + request.rows
    else:
        known = known_states(model, {} if query.trace else query.evidence)
        factors = sliced(model, model.ancestors(query.variables), known)
        repeats = 1
    return factors, plan(model, (factor.scope for factor in factors), repeats)


def _plan_within_memory(
    request: Preparation, query: Query | None
) -> tuple[list[Factor], Plan, int]:
    """The factors, the plan and the bytes needed. Raises `TooLargeError` past the budget."""
    factors, elimination_plan = factors_and_plan(request, query)
    # Potentials and messages take 16 bytes a cell. A shared tree or a trace keeps a second set.
    bytes_per_cell = 32 if query is None or query.trace else 16
    # The arithmetic needs room for one more copy of the largest potential.
    memory = bytes_per_cell * elimination_plan.cells + 8 * elimination_plan.largest_cells
    elimination_plan.check(request.model, memory, request.max_memory)
    return factors, elimination_plan, memory
