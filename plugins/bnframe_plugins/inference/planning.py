"""The search for an elimination order, on which the cost of all exact inference depends.

Two variables are neighbours in the moral graph if some table holds both. Eliminating a variable
joins its neighbours to one another, and with them it forms a cluster. Eliminating them all
triangulates the graph. The best order has the fewest cells in its clusters, and `plan` looks for
a good one in three steps:

1. `_eliminate_simplicial` takes the variables whose neighbours are all joined already.
2. `_sweep` tries the order in which the tables finish with their variables. It suits long, narrow
   graphs, such as gates' chains, on which the greedy heuristics do badly.
3. `_Greedy` runs min-fill and its relatives, with noise, for as long as the work ahead repays the
   restarts (Kask, Gelfand, Otten and Dechter, Pushing the power of stochastic greedy ordering
   schemes, 2011).

Effort is counted and never timed, so a network always gets the same plan.
"""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bnframe import TooLargeError
from bnframe.plugin import Model, check_memory

_MAX_RUNS = 60
_MAX_REPEATS = 10_000  # uses of a plan; a longer search for more would only delay the first
_CELLS_PER_VISIT = 20_000  # one visit to a vertex takes as long as this many table cells
_HOPELESS = 2**44  # cells; no budget holds a table of this size
# Noise seldom brings a plan of so many cells within a budget, so the search for that is kept short.
_FAR_TOO_LARGE = 2**34
_VISITS_BEFORE_GIVING_UP = 30_000
_HUB = 48  # neighbours; eliminating such a vertex is hopeless, so its fill is never counted
_MIN_SWEPT = 64  # vertices; the greedy heuristics do well enough on a smaller graph
_LARGE_GRAPH = 500  # vertices; a run of min-fill can take seconds on one
_MIN_FILL_ADVANTAGE = 100  # the factor by which min-fill may be hoped to beat min-weight

_HEURISTICS = _WEIGHTED_MIN_FILL, _MIN_FILL, _MIN_WEIGHT = range(3)

_REMEDY = 'ask about fewer variables, or for posteriors use `backend="importance"`'

_Graph = dict[int, set[int]]
_Step = tuple[int, frozenset[int]]
"""A variable that is eliminated, and its neighbours at that time."""


@dataclass(frozen=True)
class Plan:
    """An elimination order, and the sizes of the clusters that it makes."""

    separators: dict[int, tuple[int, ...]]
    """Each variable's neighbours when it is eliminated. All are in elimination order."""
    cells: int
    """The total size of the maximal clusters."""
    largest_cluster: tuple[int, ...]
    """The variables of the largest cluster."""
    largest_cells: int
    """The size of that cluster."""

    def check(self, model: Model, needed: int, budget: int) -> None:
        """Refuse a plan that needs more bytes than the budget."""
        names = ", ".join(model.names[variable] for variable in self.largest_cluster[:3])
        width = len(self.largest_cluster)
        what = f"exact inference, with a cluster of {width} variables ({names}, ...),"
        check_memory(what, needed, budget, _REMEDY)


def plan(
    model: Model, scopes: Iterable[Sequence[int]], repeats: int = 1, last: Collection[int] = ()
) -> Plan:
    """An order for tables with these scopes, to be used `repeats` times, that ends with `last`."""
    found = _remembered_search(
        tuple(map(tuple, scopes)), model.cardinalities, min(repeats, _MAX_REPEATS), frozenset(last)
    )
    if isinstance(found, Plan):
        return found
    # The search returns its failure, and does not raise it, so that its cache remembers that too.
    raise TooLargeError(
        f"exact inference needs a cluster around {model.names[found]} with over 2^44 cells; "
        f"{_REMEDY}"
    )


def search(
    scopes: tuple[tuple[int, ...], ...], sizes: Sequence[int], repeats: int, last: frozenset[int]
) -> Plan | int:
    """The best plan found, or else a variable at which the search became hopeless."""
    graph = _moral_graph(scopes)
    first_steps = _eliminate_simplicial(graph, last)

    best_steps: list[_Step] = []
    best_cells = math.inf
    if len(graph) >= _MIN_SWEPT:
        best_steps, best_cells = _sweep(_Elimination(graph, sizes), scopes, last)
    swept_cells = best_cells

    if len(graph) >= _LARGE_GRAPH and swept_cells < math.inf:
        # Min-weight is by far the quickest heuristic, and shows whether greed suits this graph.
        trial = _Greedy(_Elimination(graph, sizes), last, _MIN_WEIGHT, run=0)
        _, cells = trial.eliminate_all(bound=_MIN_FILL_ADVANTAGE * swept_cells)
        if cells == math.inf:
            return _plan_from_steps(first_steps + best_steps, sizes)

    visits = 0
    for run in range(_MAX_RUNS):
        greedy = _Greedy(_Elimination(graph, sizes), last, _HEURISTICS[run % 3], run)
        steps, cells = greedy.eliminate_all(bound=best_cells)
        if cells < best_cells:
            best_steps, best_cells = steps, cells
        visits += greedy.visits
        is_worth_more_runs = visits * _CELLS_PER_VISIT < best_cells * repeats
        if run >= 2 and best_cells > _FAR_TOO_LARGE and visits > _VISITS_BEFORE_GIVING_UP:
            is_worth_more_runs = False
        # If none of the three heuristics has beaten the sweep, noise is not likely to.
        if not is_worth_more_runs or (run >= 2 and best_cells == swept_cells):
            break
    if best_cells == math.inf:
        stuck_at, _ = steps[-1]
        return stuck_at
    return _plan_from_steps(first_steps + best_steps, sizes)


_remembered_search = lru_cache(maxsize=16)(search)


def _moral_graph(scopes: Iterable[Sequence[int]]) -> _Graph:
    graph: _Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbours in graph.items():
        neighbours.remove(variable)
    return graph


def _eliminate_simplicial(graph: _Graph, last: frozenset[int]) -> list[_Step]:
    """Remove each vertex whose neighbours form a clique. An optimal order may take those first."""
    steps = []
    pending = sorted(graph, reverse=True)
    while pending:
        variable = pending.pop()
        neighbours = graph.get(variable)
        if neighbours is None or variable in last or len(neighbours) > _HUB:
            continue
        # The only one of these vertices that each is not joined to is itself.
        if all(len(neighbours - graph[other]) == 1 for other in neighbours):
            steps.append((variable, frozenset(graph.pop(variable))))
            for other in neighbours:
                graph[other].remove(variable)
            pending += sorted(neighbours)
    return steps


class _Elimination:
    """A copy of a graph from which vertices are eliminated, and the cells that this has cost."""

    def __init__(self, graph: _Graph, sizes: Sequence[int]) -> None:
        self.graph = {variable: set(neighbours) for variable, neighbours in graph.items()}
        self.sizes = sizes
        self.steps: list[_Step] = []
        self.cells = 0
        self._separators: set[frozenset[int]] = set()

    def record(self, variable: int) -> frozenset[int]:
        """Take a vertex out and count its cluster. `join` must follow, with what this returns."""
        neighbours = frozenset(self.graph.pop(variable))
        self.steps.append((variable, neighbours))
        if neighbours | {variable} not in self._separators:  # or an earlier cluster contains it
            self.cells += self.sizes[variable] * math.prod([self.sizes[v] for v in neighbours])
        self._separators.add(neighbours)
        return neighbours

    def join(self, variable: int, neighbours: frozenset[int]) -> set[int]:
        """Make a vertex's neighbours a clique, and return the vertices whose fill that changes."""
        graph, changed = self.graph, set(neighbours)
        for one in neighbours:
            graph[one].remove(variable)
            for other in neighbours - graph[one] - {one}:
                changed |= graph[one] & graph[other]
                graph[one].add(other)
        return changed


def _sweep(
    elimination: _Elimination, scopes: Sequence[Sequence[int]], last: frozenset[int]
) -> tuple[list[_Step], float]:
    """Eliminate each variable after the last table that holds it. The cost is inf if hopeless."""
    last_table: dict[int, int] = {}
    for position, scope in enumerate(scopes):
        if len(scope) > 1:  # a table of one variable fits into any cluster that has it
            last_table.update(dict.fromkeys(scope, position))
    for variable in sorted(elimination.graph, key=lambda v: (v in last, last_table.get(v, 0))):
        neighbours = elimination.record(variable)
        if elimination.cells >= _HOPELESS:
            return elimination.steps, math.inf
        elimination.join(variable, neighbours)
    return elimination.steps, elimination.cells


class _Greedy:
    """One run of weighted min-fill, min-fill or min-weight. Runs after the third add noise."""

    def __init__(
        self, elimination: _Elimination, last: frozenset[int], heuristic: int, run: int
    ) -> None:
        self.visits = 0
        self._elimination = elimination
        self._last = last
        self._heuristic = heuristic
        generator = random.Random(run)
        spread = 0 if run < 3 else (0.01, 0.3, 1.0)[run // 3 % 3]
        self._noise = {variable: 1 + spread * generator.random() for variable in elimination.graph}

    def eliminate_all(self, bound: float) -> tuple[list[_Step], float]:
        """The order and its total of cells, or the start of one and inf if it passes the bound."""
        elimination = self._elimination
        priorities = {variable: self._priority(variable) for variable in elimination.graph}
        heap = sorted(priorities.values())
        while heap:
            priority = heapq.heappop(heap)
            variable = priority[-1]
            if priorities.get(variable) != priority:  # the heap keeps outdated entries
                continue
            del priorities[variable]
            neighbours = elimination.record(variable)
            if elimination.cells >= min(bound, _HOPELESS):
                return elimination.steps, math.inf
            for other in elimination.join(variable, neighbours):
                priorities[other] = self._priority(other)
                heapq.heappush(heap, priorities[other])
        return elimination.steps, elimination.cells

    def _priority(self, variable: int) -> tuple[bool, float, float, int]:
        """The least goes first: by the heuristic's score, and then by the size of its cluster."""
        self.visits += 1
        graph, size = self._elimination.graph, self._elimination.sizes.__getitem__
        neighbours = graph[variable]
        if len(neighbours) > _HUB:
            return variable in self._last, math.inf, len(neighbours), variable

        noise = self._noise[variable]
        weight = size(variable) * math.prod(map(size, neighbours)) * noise
        if self._heuristic == _MIN_WEIGHT:
            return variable in self._last, weight, weight, variable
        # The fill is the pairs of neighbours that are not yet joined, each counted from both ends.
        fill = 0
        if self._heuristic == _MIN_FILL:
            for one in neighbours:
                fill += len(neighbours) - 1 - len(neighbours & graph[one])
        else:
            total_size = sum(map(size, neighbours))
            for one in neighbours:
                joined_size = sum(map(size, neighbours & graph[one]))
                fill += size(one) * (total_size - size(one) - joined_size)
        return variable in self._last, fill * noise, weight, variable


def _plan_from_steps(steps: list[_Step], sizes: Sequence[int]) -> Plan:
    position = {variable: place for place, (variable, _) in enumerate(steps)}
    separators = {}
    for variable, neighbours in steps:
        separators[variable] = tuple(sorted(neighbours, key=position.__getitem__))
    # A cluster that is another's separator is contained in that other, and so is not maximal.
    clusters = {(variable, *separator) for variable, separator in separators.items()}
    maximal = clusters - set(separators.values())
    measured = [(math.prod(sizes[v] for v in cluster), cluster) for cluster in maximal]
    largest_cells, largest_cluster = max(measured, default=(1, ()))
    return Plan(separators, sum(cells for cells, _ in measured), largest_cluster, largest_cells)
