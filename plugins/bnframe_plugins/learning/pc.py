"""The PC algorithm, in the stable form of Colombo and Maathuis (2014).

Each round tests against the neighbours that the round began with, and colliders are decided by
the separating set of highest p-value (Ramsey's PC-Max, 2016), the surest first. What is left to
choose is settled by name, so the order of the columns never matters.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from scipy.special import chdtrc

from bnframe.plugin import Array, Fit, Pattern, Task, option
from bnframe_plugins.learning.trees import information

_MAX_CELLS = 2**16  # in the table of one test
_BATCH = 256

_Mask = npt.NDArray[np.bool_]
_Pair = tuple[int, int]
_Verdict = tuple[float, float, tuple[int, ...]]
"""A test's p-value, its statistic negated, and the variables given: higher is more independent."""


@dataclass(frozen=True)
class PC:
    """Unknown structure: keep the links that no set of other variables explains away."""

    capabilities = frozenset({"structure", "missing"})

    alpha: float = option(0.01, "The significance level of each G-test", low=0, high=1)
    max_given: int = option(4, "The most variables that one test conditions on", low=0)

    def learn(self, task: Task) -> Fit:
        # Within this module a variable is its rank by name.
        order = sorted(range(len(task.names)), key=task.names.__getitem__)
        grid, limits = np.ix_(order, order), task.constraints
        allowed, required = limits.allowed[grid], limits.required[grid]
        tests = _Tests(task, order)
        edges = self._skeleton(tests, allowed, required | required.T)
        pattern = Pattern(len(order), edges)
        for a, b in edges:
            if allowed[a, b] != allowed[b, a]:
                pattern.orient(*((a, b) if allowed[a, b] else (b, a)))
        for a, middle, b in _colliders(pattern, tests):
            if pattern.parents[a].isdisjoint([middle]) and middle not in pattern.parents[b]:
                pattern.orient(a, middle)
                pattern.orient(b, middle)
        pattern.propagate()
        parents: list[list[int]] = [[] for _ in order]
        for child, own in _extension(pattern, required):
            own.sort(key=lambda p: (not required[p, child], edges[min(p, child), max(p, child)]))
            kept = [parent for parent in own if allowed[parent, child]][: limits.max_parents]
            parents[order[child]] = [order[parent] for parent in sorted(kept)]
        return Fit(parents)

    def _skeleton(self, tests: _Tests, allowed: _Mask, kept: _Mask) -> dict[_Pair, _Verdict]:
        """The links that remain, each with the test that came nearest to removing it."""
        pairs = itertools.combinations(range(len(allowed)), 2)
        edges = {(a, b): _DEPENDENT for a, b in pairs if allowed[a, b] or allowed[b, a]}
        for size in range(self.max_given + 1):
            near = Pattern(len(allowed), edges).adjacent
            for done, pair in enumerate(list(edges)):
                if size and tests.task.monitor.expired:
                    return edges
                if not done % 100:
                    tests.task.monitor.report(
                        Fit([()] * len(allowed)), f"testing {len(edges):,} links, given {size}"
                    )
                edges[pair] = max(edges[pair], tests.best(pair, near, [size]))
                if edges[pair][0] > self.alpha and not kept[pair]:
                    del edges[pair]
        return edges


_DEPENDENT: _Verdict = (0.0, -math.inf, ())


@dataclass
class _Tests:
    task: Task
    order: Sequence[int]

    def best(self, pair: _Pair, near: Sequence[frozenset[int]], sizes: Sequence[int]) -> _Verdict:
        """The most independent that the pair is, given so many neighbours of either."""
        pools = [sorted(near[end] - set(pair)) for end in pair]
        subsets = sorted(
            {s for pool in pools for n in sizes for s in itertools.combinations(pool, n)}
        )
        best, cardinalities = _DEPENDENT, self.task.cardinalities
        for start in range(0, len(subsets), _BATCH):
            scopes = {
                s: [self.order[v] for v in (*s, *pair)] for s in subsets[start : start + _BATCH]
            }
            scopes = {
                s: own
                for s, own in scopes.items()
                if not s or math.prod(cardinalities[v] for v in own) <= _MAX_CELLS
            }
            for given, table in zip(scopes, self.task.rows.counts(list(scopes.values()))):
                best = max(best, (*_g_test(table.reshape(-1, *table.shape[-2:])), given))
        return best


def _g_test(table: Array) -> tuple[float, float]:
    """With degrees of freedom counted from the states that each stratum actually shows."""
    rows, columns = (np.maximum(np.count_nonzero(table.sum(axis), 1) - 1, 0) for axis in (2, 1))
    freedom = int(rows @ columns)
    statistic = 2 * information(table)
    return float(chdtrc(freedom, statistic)) if freedom else 1.0, -statistic


def _colliders(pattern: Pattern, tests: _Tests) -> list[tuple[int, int, int]]:
    found, near = [], pattern.adjacent
    apart = {
        pair
        for own in near
        for pair in itertools.combinations(sorted(own), 2)
        if pair[0] not in near[pair[1]]
    }
    for a, b in sorted(apart):
        if tests.task.monitor.expired:
            break
        verdict = tests.best((a, b), near, range(4))
        found += [
            (verdict, a, middle, b) for middle in near[a] & near[b] if middle not in verdict[2]
        ]
    return [triple[1:] for triple in sorted(found, reverse=True)]


def _extension(pattern: Pattern, required: _Mask) -> Iterator[tuple[int, list[int]]]:
    """Each variable with its parents, in a graph of the pattern's class (Dor and Tarsi, 1992).

    Tests can contradict one another and leave no such graph; then the least is overruled.
    """
    left = set(range(len(pattern.parents)))

    def objections(v: int) -> tuple[int, int, int, int]:
        near = pattern.adjacent[v] & left
        children = [other for other in near if v in pattern.parents[other]]
        colliders = sum(len(near - pattern.adjacent[u]) - 1 for u in pattern.undirected[v] & left)
        return sum(bool(required[v, child]) for child in children), len(children), colliders, -v

    while left:
        sink = min(left, key=objections)
        left.remove(sink)
        yield sink, sorted(pattern.adjacent[sink] & left)
