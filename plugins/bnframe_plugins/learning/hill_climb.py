"""Greedy search over graphs, by adding, removing or reversing one arc at a time."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Fit, Task, option
from bnframe_plugins.learning.graph import Graph
from bnframe_plugins.learning.scoring import Scorer, mask_of, members


@dataclass(frozen=True)
class HillClimb:
    """Unknown structure, complete rows: take the best single change until none helps."""

    capabilities = frozenset({"structure"})

    tabu: int = option(0, "Steps downhill to try, never undoing the last so many", low=0)
    restarts: int = option(0, "Times to disturb the best graph and climb again", low=0)

    def learn(self, task: Task) -> Fit:
        scorer, chance = Scorer(task), random.Random(task.seed)
        best = climb(scorer, task.parents or (), self.tabu)
        for _ in range(self.restarts):
            if task.monitor.expired:
                break
            arcs = [(p, c) for c, own in enumerate(best) for p in members(own)]
            turned = set(chance.sample(arcs, min(len(arcs), 2 + len(arcs) // 8)))
            start: list[list[int]] = [[] for _ in best]
            for parent, child in arcs:
                parent, child = (child, parent) if (parent, child) in turned else (parent, child)
                start[child].append(parent)
            rival = climb(scorer, start, self.tabu, report=False)
            if scorer.total(rival) > scorer.total(best) + scorer.epsilon:
                best = rival
            task.monitor.report(fit_of(best), f"score {scorer.total(best):,.2f}")
        return fit_of(best)


def fit_of(graph: Sequence[int]) -> Fit:
    return Fit([members(own) for own in graph])


def climb(
    scorer: Scorer, start: Sequence[Sequence[int]], tabu: int = 0, report: bool = True
) -> list[int]:
    """The best graph on a climb from those arcs of `start` that the constraints admit."""
    search = _Search(scorer, start)
    monitor = scorer.task.monitor
    best = list(search.graph)
    height = 0.0
    best_height = 0.0
    downhill = 0
    recent: deque[tuple[int, int]] = deque(maxlen=tabu)
    while not monitor.expired:
        gain, parent, child, reverse = search.best_move(recent)
        downhill = 0 if height + gain > best_height + scorer.epsilon else downhill + 1
        if gain == -np.inf or downhill > tabu:
            break
        search.move(parent, child, reverse)
        height += gain
        recent.append((parent, child))
        if not downhill:
            best, best_height = list(search.graph), height
            if report and search.moves % 8 == 1:
                monitor.report(fit_of(best), f"climbing: {search.moves} steps")
    return best


class _Search:
    """A graph, with the gain from toggling each arc. All matrices are indexed [parent, child]."""

    def __init__(self, scorer: Scorer, start: Sequence[Sequence[int]]) -> None:
        self._scorer = scorer
        self._dag = Graph(scorer.task.constraints, start)
        self.moves = 0
        self.graph = [mask_of(own) for own in self._dag.parents]
        self._gains = np.empty(self._dag.arcs.shape)
        self._rescore(range(scorer.size))

    def best_move(self, forbidden: Sequence[tuple[int, int]]) -> tuple[float, int, int, bool]:
        toggles = np.where(self._dag.reach.T, -np.inf, self._gains)
        for a, b in forbidden:
            toggles[a, b] = toggles[b, a] = -np.inf
        # Of moves that tie, the first is taken, whatever the rounding.
        place = int((toggles >= toggles.max() - self._scorer.epsilon).argmax())
        best = (float(toggles.flat[place]), *divmod(place, len(toggles)), False)
        parents, children = np.nonzero(self._dag.arcs)
        reversals = toggles[parents, children] + self._gains[children, parents]
        for place in np.argsort(-reversals, kind="stable").tolist():
            parent = int(parents[place])
            child = int(children[place])
            if not reversals[place] > best[0] + self._scorer.epsilon:
                break
            if self._dag.is_only_path(parent, child):
                return float(reversals[place]), parent, child, True
        return best

    def move(self, parent: int, child: int, reverse: bool) -> None:
        self.moves += 1
        self.graph[child] ^= 1 << parent
        if self._dag.arcs[parent, child]:
            self._dag.remove(parent, child)
        else:
            self._dag.add(parent, child)
        if reverse:
            self.graph[parent] ^= 1 << child
            self._dag.add(child, parent)
        self._rescore([child, parent] if reverse else [child])

    def _rescore(self, children: Sequence[int]) -> None:
        scorer = self._scorer
        families = [(child, self.graph[child]) for child in children]
        for (child, own), gains in zip(families, scorer.additions(families)):
            removable = members(own & ~scorer.required[child])
            now, *fewer = scorer.scores([(child, own), *((child, own ^ 1 << p) for p in removable)])
            gains[removable] = np.subtract(fewer, now)
            self._gains[:, child] = gains
