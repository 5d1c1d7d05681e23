"""The search for an elimination order, on which the cost of all exact inference depends.

Greedy heuristics with noise, restarted for as long as the work ahead repays it (Kask, Gelfand,
Otten and Dechter, Pushing the power of stochastic greedy ordering schemes, 2011). Effort is
counted and never timed, so a network always gets the same plan.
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
_CELLS_PER_VISIT = 20_000  # one visit to a vertex, against the time that a table cell takes
_HOPELESS = 2**44  # cells; no budget holds a table of this size
_HUB = 48  # neighbours; eliminating such a vertex is hopeless, so its fill is never counted

_Graph = dict[int, set[int]]
_Bucket = tuple[int, frozenset[int]]


@dataclass(frozen=True)
class Plan:
    """Variables in the order of their elimination, each with its neighbours at that time."""

    separators: dict[int, tuple[int, ...]]
    """In elimination order, as is each separator."""
    cells: int
    """The total size of the maximal cliques."""
    widest: tuple[int, ...]
    largest: int

    def check(self, model: Model, needed: int, budget: int) -> None:
        """Refuse a plan that needs more bytes than the budget."""
        names = ", ".join(model.names[variable] for variable in self.widest[:3])
        what = f"exact inference, with a cluster of {len(self.widest)} variables ({names}, ...),"
        check_memory(what, needed, budget, "ask about fewer variables, or use -b importance")


def plan(
    model: Model, scopes: Iterable[Sequence[int]], repeats: int = 1, last: Collection[int] = ()
) -> Plan:
    """An order for tables with these scopes, to be used `repeats` times, that ends with `last`."""
    found = _search(tuple(map(tuple, scopes)), model.cardinalities, repeats, frozenset(last))
    if isinstance(found, Plan):
        return found
    raise TooLargeError(
        f"exact inference needs a cluster around {model.names[found]} with over 2^44 cells; "
        "ask about fewer variables, or use -b importance"
    )


@lru_cache(maxsize=16)
def _search(
    scopes: tuple[tuple[int, ...], ...], sizes: tuple[int, ...], repeats: int, last: frozenset[int]
) -> Plan | int:
    """The best plan found, or else a variable at which the search became hopeless."""
    graph: _Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbours in graph.items():
        neighbours.remove(variable)
    start = _peel(graph, last)
    best: list[_Bucket] = []
    best_cells, visits, stuck = math.inf, 0, 0
    for run in range(_MAX_RUNS):
        greedy = _Greedy({v: set(near) for v, near in graph.items()}, sizes, last, run)
        buckets, cells = greedy.eliminate(best_cells)
        visits += greedy.visits
        if cells < best_cells:
            best, best_cells = buckets, cells
        stuck = buckets[-1][0] if buckets else 0
        if best_cells == math.inf and run >= 2:
            return stuck
        if visits * _CELLS_PER_VISIT >= best_cells * repeats:
            break
    return _finished(start + best, sizes)


def _peel(graph: _Graph, last: frozenset[int]) -> list[_Bucket]:
    """Remove simplicial vertices, which an optimal order may always take first."""
    buckets, pending = [], sorted(graph, reverse=True)
    while pending:
        variable = pending.pop()
        near = graph.get(variable)
        if near is None or variable in last or len(near) > _HUB:
            continue
        if all(len(near - graph[other]) == 1 for other in near):
            buckets.append((variable, frozenset(graph.pop(variable))))
            for other in near:
                graph[other].remove(variable)
            pending += sorted(near)
    return buckets


class _Greedy:
    """One run of min-fill, weighted min-fill or min-weight. Runs after the third add noise."""

    def __init__(self, graph: _Graph, sizes: Sequence[int], last: frozenset[int], run: int) -> None:
        self.visits = 0
        self._graph = graph
        self._sizes = sizes
        self._last = last
        self._heuristic = run % 3
        chance = random.Random(run)
        spread = 0 if run < 3 else (0.01, 0.3, 1.0)[run // 3 % 3]
        self._noise = {variable: 1 + spread * chance.random() for variable in graph}

    def eliminate(self, bound: float) -> tuple[list[_Bucket], float]:
        """The order and its total of cells, or the start of one and inf if it passes the bound."""
        graph, buckets, cells = self._graph, [], 0
        keys = {variable: self._key(variable) for variable in graph}
        heap = sorted(keys.values())
        subsumed: set[frozenset[int]] = set()
        while heap:
            key = heapq.heappop(heap)
            variable = key[-1]
            if keys.get(variable) != key:
                continue
            del keys[variable]
            near = frozenset(graph.pop(variable))
            buckets.append((variable, near))
            if near | {variable} not in subsumed:
                cells += self._sizes[variable] * math.prod(self._sizes[other] for other in near)
            subsumed.add(near)
            if cells >= min(bound, _HOPELESS):
                return buckets, math.inf
            for other in self._connect(variable, near):
                keys[other] = self._key(other)
                heapq.heappush(heap, keys[other])
        return buckets, cells

    def _connect(self, variable: int, near: frozenset[int]) -> set[int]:
        """Make the neighbours a clique, and return every vertex whose key that changes."""
        graph, changed = self._graph, set(near)
        for one in near:
            graph[one].remove(variable)
            for other in near - graph[one] - {one}:
                changed |= graph[one] & graph[other]
                graph[one].add(other)
        return changed

    def _key(self, variable: int) -> tuple[bool, float, float, int]:
        self.visits += 1
        graph = self._graph
        size = self._sizes.__getitem__
        near = self._graph[variable]
        if len(near) > _HUB:
            return variable in self._last, math.inf, len(near), variable
        score = weight = size(variable) * math.prod(map(size, near)) * self._noise[variable]
        if self._heuristic == 0:
            score = sum(size(v) * (sum(map(size, near - graph[v])) - size(v)) for v in near)
            score *= self._noise[variable]
        elif self._heuristic == 1:
            score = sum(len(near - graph[v]) - 1 for v in near) * self._noise[variable]
        return variable in self._last, score, weight, variable


def _finished(buckets: list[_Bucket], sizes: Sequence[int]) -> Plan:
    position = {variable: place for place, (variable, _) in enumerate(buckets)}
    separators = {v: tuple(sorted(near, key=position.__getitem__)) for v, near in buckets}
    cliques = {(v, *separator) for v, separator in separators.items()} - set(separators.values())
    measured = [(math.prod(sizes[v] for v in clique), clique) for clique in cliques]
    largest, widest = max(measured, default=(1, ()))
    return Plan(separators, sum(cells for cells, _ in measured), widest, largest)
