"""Structural EM (Friedman, Learning belief networks in the presence of missing values, 1997).

Each round completes the rows by drawing from the current network, searches for a graph on the
completed rows, and refits its tables by EM. A round stands only if it raises the score on the
rows as observed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnframe import TooLargeError
from bnframe.plugin import Array, Counts, Fit, Model, Monitor, Task, option
from bnframe_plugins.learning.boss import Boss
from bnframe_plugins.learning.climbing import Ascent
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Smoothed
from bnframe_plugins.learning.graph import Graph
from bnframe_plugins.learning.trees import heaviest_forest, pair_information

_COMPLETED_ROWS = 20_000  # aimed for, so that the noise of drawing stays below that of the data
_PATIENCE = 2  # rounds without a gain
_MAX_PLACES = 12  # neighbourhoods in which a hidden variable is tried

_Parents = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class _Candidate:
    score: float
    model: Model


@dataclass(frozen=True)
class StructuralEM(Smoothed):
    """Unknown structure, with blank cells or hidden variables."""

    capabilities = frozenset({"structure", "missing", "hidden"})

    rounds: int = option(15, "The most searches from one start", low=1)
    starts: int = option(3, "Placings of a hidden variable that are followed to the end", low=1)

    def learn(self, task: Task) -> Fit:
        run = _Run(self, task)
        saved = task.monitor.restore() or {}
        given = saved.get("parents") or task.parents or [()] * len(task.names)
        tables = [np.array(table) for table in saved.get("tables", ())]
        graph = tuple(map(tuple, given)) if saved else Graph(task.constraints, given).parents
        unplaced = [h for h in task.hidden if not any(h in own for own in given)]
        best = run.improve(run.fitted(graph, tables), unplaced)
        # Where most cells are blank, completed rows mostly echo the network that completed them,
        # and no arc ever pays. Trees are found from the cells that are there.
        for forest in run.affordable(() if saved else _forests(task)):
            if forest.score > best.score:
                best = run.improve(forest, unplaced)
        while unplaced:
            hidden = unplaced.pop(0)
            graphs = dict.fromkeys(
                Graph(task.constraints, g).parents for g in _placings(best.model, hidden, task)
            )
            placed = sorted(run.affordable(graphs), key=lambda candidate: -candidate.score)
            rivals = [run.improve(start, unplaced) for start in placed[: self.starts]]
            best = max([best, *rivals], key=lambda candidate: candidate.score)
        ascent = run.refined(
            best.model.parents, best.model.tables, ExpectationMaximisation.tolerance, 2000
        )
        idle = [task.names[h] for h in task.hidden if not best.model.children[h]]
        notes = [f"no place for {', '.join(idle)} improved the score"] if idle else []
        return Fit(best.model.parents, ascent.tables, run.trace, ascent.converged, notes)


class _Run:
    def __init__(self, options: StructuralEM, task: Task) -> None:
        self.trace: list[float] = []
        self._options, self._monitor = options, task.monitor
        self._task = replace(task, monitor=_Quiet(task.monitor))

    def improve(self, best: _Candidate, unplaced: Sequence[int]) -> _Candidate:
        task, misses, current = self._task, 0, best
        allowed = task.constraints.allowed.copy()
        allowed[list(unplaced)] = allowed[:, list(unplaced)] = False
        limits = replace(task.constraints, allowed=allowed | task.constraints.required)
        draws = (
            1 if task.rows.complete else max(1, min(20, round(_COMPLETED_ROWS / task.rows.size)))
        )
        for number in range(self._options.rounds):
            if not self.trace or best.score > self.trace[-1]:
                self.trace.append(best.score)
                parents, tables = best.model.parents, best.model.tables
                self._monitor.report(Fit(parents, tables), f"score {best.score:,.2f}")
                self._monitor.save({"parents": parents, "tables": tables})
            if misses == _PATIENCE or task.monitor.expired:
                break
            seed = task.seed * 1000 + number
            rows = task.rows.completed(current.model, draws, seed)
            search = replace(
                task, rows=rows, parents=current.model.parents, constraints=limits, seed=seed
            )
            graph = _as_causes(Boss(restarts=20).learn(search).parents, task)
            counts = rows.counts([(*own, child) for child, own in enumerate(graph)])
            try:
                current = self.fitted(
                    graph, Smoothed(max(self._options.smoothing, 0.1)).tables(task, counts)
                )
            except TooLargeError:
                break
            misses = 0 if current.score > best.score + 1e-5 * abs(best.score) else misses + 1
            best = max(best, current, key=lambda candidate: candidate.score)
        return best

    def fitted(self, graph: _Parents, tables: Sequence[Array] | None = None) -> _Candidate:
        """A graph with roughly fitted tables, and its score on the rows as observed."""
        model = Model(self._task.names, graph, self.refined(graph, tables, 2e-5, 60).tables)
        return _Candidate(self._task.score_of(model, self._task.rows.expected_counts(model)), model)

    def affordable(self, graphs: Iterable[_Parents]) -> Iterator[_Candidate]:
        for graph in graphs:
            try:
                yield self.fitted(graph)
            except TooLargeError:
                continue

    def refined(
        self, graph: _Parents, tables: Sequence[Array] | None, tolerance: float, steps: int
    ) -> Ascent:
        task = replace(self._task, parents=graph)
        em = ExpectationMaximisation(self._options.smoothing, tolerance=tolerance)
        ascent = Ascent(tables or em.initial(task, 0))
        em.climb(task, ascent, lambda: len(ascent.trace) <= steps and not task.monitor.expired)
        return ascent


def _forests(task: Task) -> list[_Parents]:
    """Chow and Liu's tree over the observed variables, whole and with only the arcs that pay."""
    observed = [variable for variable in range(len(task.names)) if variable not in task.hidden]
    weights, _ = pair_information(task, observed, [])
    tree = heaviest_forest(task, observed, weights)
    whole = [tree.get(child, []) for child in range(len(task.names))]

    pruned = list(whole)
    arcs = [(parent, child) for child, [parent] in tree.items()]
    for (_, child), table in zip(arcs, task.rows.counts(arcs)):
        alone = np.zeros_like(table)
        alone[0] = table.sum(0)
        counts = Counts(np.stack([table, alone]), np.array([len(table), 1.0]), task.rows.size)
        with_arc, without = task.score.score(counts)
        if with_arc <= without:
            pruned[child] = []
    return list(dict.fromkeys(Graph(task.constraints, each).parents for each in (pruned, whole)))


def _as_causes(graph: Sequence[Sequence[int]], task: Task) -> _Parents:
    """An equivalent graph in which arcs lead out of hidden variables wherever they can.

    An arc whose ends have the same other parents can be reversed (Chickering, 1995).
    """
    parents = [set(own) for own in graph]
    for hidden in task.hidden:
        for other in sorted(parents[hidden].difference(task.hidden)):
            if (
                parents[hidden] == parents[other] | {other}
                and task.constraints.allowed[hidden, other]
            ):
                parents[hidden].remove(other)
                parents[other].add(hidden)
    return tuple(tuple(sorted(own)) for own in parents)


def _placings(model: Model, hidden: int, task: Task) -> Iterator[_Parents]:
    """Graphs in which the hidden variable is the common cause of all, or of one neighbourhood.

    A hidden cause leaves its effects densely linked (Elidan, Lotner, Friedman and Koller, 2000).
    """
    observed = {v for v in range(len(model)) if v not in task.hidden}
    near = {v: {v, *model.parents[v], *model.children[v]} & observed for v in sorted(observed)}

    def links(group: set[int]) -> int:
        return sum(len(group.intersection(model.parents[member])) for member in group)

    groups = sorted((g for g in near.values() if len(g) > 2), key=lambda g: -links(g) / len(g))
    for group in [observed, *groups[:_MAX_PLACES]]:
        yield [
            (*(p for p in own if p not in group), hidden) if child in group else own
            for child, own in enumerate(model.parents)
        ]


@dataclass(frozen=True)
class _Quiet:
    """A monitor for the inner searches, whose graphs are not yet the best on the observed rows."""

    outer: Monitor

    @property
    def expired(self) -> bool:
        return self.outer.expired

    def report(self, best: Fit, status: str) -> None:
        return None

    def save(self, state: Mapping[str, Any]) -> None:
        return None

    def restore(self) -> None:
        return None
