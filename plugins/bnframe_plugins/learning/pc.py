"""The PC algorithm, in the stable form of Colombo and Maathuis (2014).

Each round tests against the neighbours that the round began with, and colliders are decided by
the separating set of highest p-value (Ramsey's PC-Max, 2016), the surest first. What is left to
choose is settled by name, so the order of the columns never matters.

PC assumes that no variable determines another. Given its copy, a variable is independent of
everything, and would lose every link; so a copy is set aside, and then made its original's child.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
from scipy.special import chdtrc

from bnframe.plugin import Array, Fit, Pattern, Task, option
from bnframe_plugins.learning.scoring import MAX_FAMILY
from bnframe_plugins.learning.trees import information

_BATCH = 256
_HURRIED_LINKS = 3  # for each variable, of those that the time limit left untested
_FEW_EXCEPTIONS = 10  # rows, too few for a test to find anything in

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
        tests = _Tests(task, order, self.alpha)
        kept = required | required.T
        edges = self._dependent_pairs(tests, allowed | allowed.T, kept)
        originals = _originals(tests.copies, allowed, kept) if limits.max_parents else {}
        edges = {pair: edges[pair] for pair in edges if originals.keys().isdisjoint(pair)}
        self._thin(edges, tests, kept)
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
            chosen = [parent for parent in own if allowed[parent, child]][: limits.max_parents]
            # The weakest parents give way where the table would be too large.
            while len(chosen) > max(required[:, child].sum(), 1):
                if tests.cells([*chosen, child]) <= MAX_FAMILY:
                    break
                chosen.pop()
            parents[order[child]] = [order[parent] for parent in sorted(chosen)]
        notes = []
        for copy, original in originals.items():
            parents[order[copy]] = [order[original]]
            names = task.names[order[copy]], task.names[order[original]]
            notes.append("{} all but copies {}, so it is linked to that alone".format(*names))
        return Fit(parents, notes=notes)

    def _dependent_pairs(self, tests: _Tests, allowed: _Mask, kept: _Mask) -> dict[_Pair, _Verdict]:
        """The pairs that are dependent given nothing, of those that there is time to test."""
        edges = {(int(a), int(b)): _DEPENDENT for a, b in np.argwhere(np.triu(kept))}
        pairs = (pair for pair in itertools.combinations(range(len(allowed)), 2) if allowed[pair])
        while batch := list(itertools.islice(pairs, _BATCH)):
            if tests.task.monitor.expired:
                break
            tests.report(f"testing pairs: {len(edges):,} links")
            for pair, verdict in zip(batch, tests.marginal(batch)):
                if verdict[0] <= self.alpha or kept[pair]:
                    edges[pair] = verdict
        return dict(sorted(edges.items()))

    def _thin(self, edges: dict[_Pair, _Verdict], tests: _Tests, kept: _Mask) -> None:
        """Remove the links that others explain away. Each keeps the test that came nearest."""
        for size in range(1, self.max_given + 1):
            near = Pattern(len(kept), edges).adjacent
            for done, pair in enumerate(list(edges)):
                if tests.task.monitor.expired:
                    break
                if not done % 100:
                    tests.report(f"testing {len(edges):,} links, given {size}")
                edges[pair] = max(edges[pair], tests.best(pair, near, [size]))
                if edges[pair][0] > self.alpha and not kept[pair]:
                    del edges[pair]
            if tests.task.monitor.expired:
                _keep_strongest(edges, kept)
                return


_DEPENDENT: _Verdict = (0.0, -math.inf, ())


@dataclass
class _Tests:
    task: Task
    order: Sequence[int]
    alpha: float
    copies: list[_Pair] = field(default_factory=list)
    """The pairs, of those tested, in which each variable determines the other."""

    def report(self, status: str) -> None:
        self.task.monitor.report(Fit([()] * len(self.order)), status)

    def cells(self, variables: Sequence[int]) -> int:
        return math.prod(self.task.cardinalities[self.order[variable]] for variable in variables)

    def marginal(self, pairs: Sequence[_Pair]) -> Iterator[_Verdict]:
        """How independent each pair is, given nothing."""
        tables = self.task.rows.counts([[self.order[v] for v in pair] for pair in pairs])
        for pair, table in zip(pairs, tables):
            if _is_determined(table) and _is_determined(table.T):
                self.copies.append(pair)
            yield (*_g_test(table[None]), ())

    def best(self, pair: _Pair, near: Sequence[frozenset[int]], sizes: Sequence[int]) -> _Verdict:
        """The most independent that the pair is, given so many neighbours of either."""
        best, scopes = _DEPENDENT, self._scopes(pair, near, sizes)
        while (batch := dict(itertools.islice(scopes, _BATCH))) and not self.task.monitor.expired:
            for given, counts in zip(batch, self.task.rows.counts(list(batch.values()))):
                table = counts.reshape(-1, *counts.shape[-2:])
                verdict = (*_g_test(table), given)
                if verdict > best and not self._is_void(table):
                    best = verdict
        return best

    def _is_void(self, table: Array) -> bool:
        """Whether what is given explains a link away only because it determines one of its ends.

        That end is then independent of everything. The link is still its own if it tells the
        other end all that the given variables could.
        """
        for end, other in ((1, 2), (2, 1)):
            if _is_determined(table.sum(other)):
                p_value, statistic = _g_test(table.transpose(end, 0, other))
                # With many cells the test is weak, so the end must also carry most of the link.
                own = 2 * information(table.sum(0)[None])
                if p_value > self.alpha and own > -statistic:
                    return True
        return False

    def _scopes(
        self, pair: _Pair, near: Sequence[frozenset[int]], sizes: Sequence[int]
    ) -> Iterator[tuple[tuple[int, ...], list[int]]]:
        """Each set of variables to test the pair given, with the scope of its table."""
        first, second = (near[end] - set(pair) for end in pair)
        for size in sizes:
            others = itertools.combinations(sorted(second), size)
            for given in itertools.chain(
                itertools.combinations(sorted(first), size),
                (given for given in others if not first.issuperset(given)),
            ):
                if not given or self.cells([*given, *pair]) <= MAX_FAMILY:
                    yield given, [self.order[variable] for variable in (*given, *pair)]
                elif self.task.monitor.expired:
                    return


def _is_determined(table: Array) -> bool:
    """Whether a table's row fixes its column, but for a few of the cases that could differ."""
    exceptions = table.sum() - table.max(1).sum()
    exceptions_by_chance = table.sum() - table.sum(0).max()
    return bool(
        exceptions_by_chance > 0 and exceptions <= min(exceptions_by_chance / 50, _FEW_EXCEPTIONS)
    )


def _originals(copies: Sequence[_Pair], allowed: _Mask, kept: _Mask) -> dict[int, int]:
    """The original of each variable that is set aside as a copy. One in a required arc is not."""
    originals: dict[int, int] = {}
    for pair in copies:
        for original, copy in (pair, pair[::-1]):
            is_free = originals.keys().isdisjoint(pair) and copy not in originals.values()
            if is_free and allowed[original, copy] and not kept[copy].any():
                originals[copy] = original
    return originals


def _keep_strongest(edges: dict[_Pair, _Verdict], kept: _Mask) -> None:
    """Links that were not all tested would be far too many for any table to hold."""
    links: list[list[_Pair]] = [[] for _ in kept]
    for pair in edges:
        for end in pair:
            links[end].append(pair)
    for own in links:
        strongest = heapq.nsmallest(
            _HURRIED_LINKS, filter(edges.__contains__, own), key=edges.__getitem__
        )
        for pair in own:
            if pair not in strongest and not kept[pair]:
                edges.pop(pair, None)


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

    costs = {variable: objections(variable) for variable in left}
    while left:
        sink = min(left, key=costs.__getitem__)
        left.remove(sink)
        neighbours = sorted(pattern.adjacent[sink] & left)
        costs |= {variable: objections(variable) for variable in neighbours}
        yield sink, neighbours
