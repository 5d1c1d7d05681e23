"""Hill climbing: greedy search over graphs, one arc at a time.

1. Start from the given graph, or from one with only the required arcs.
2. Among all additions, removals and reversals of one arc that keep the graph acyclic and within
   the constraints, find the move that raises the score most.
3. Make that move, and repeat until no move raises the score.

The score is decomposable, so a move changes the gains of only the one or two families that it
touches. All other gains are kept from step to step.

The result is a local maximum, and two options look beyond it. Tabu search goes on with the best
move even if that lowers the score, and may not touch the arcs of its latest moves, so that it
cannot go straight back. Random restarts reverse some arcs of the best graph, and climb again.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bnframe.plugin import Array, Fit, Gaussian, Task, option
from bnframe_plugins.learning.graph import Graph
from bnframe_plugins.learning.scoring import Scorer, mask_of, members

_STEPS_PER_REPORT = 8


@dataclass(frozen=True)
class HillClimb:
    """Unknown structure, complete rows: take the best single change until none helps."""

    capabilities = frozenset({"structure", "interventions"})
    kinds = frozenset({"dense", Gaussian.kind})

    tabu: int = option(0, "Steps downhill to try, never undoing the last so many", low=0)
    restarts: int = option(0, "Times to disturb the best graph and climb again", low=0)

    def learn(self, task: Task) -> Fit:
        scorer = Scorer(task)
        generator = random.Random(task.seed)
        best = climb(scorer, task.parents or (), self.tabu)
        for _ in range(self.restarts):
            if task.monitor.expired:
                break
            start = _reverse_random_arcs(best, generator)
            candidate = climb(scorer, start, self.tabu, report=False)
            if scorer.total(candidate) > scorer.total(best) + scorer.epsilon:
                best = candidate
            task.monitor.report(fit_of(best), f"score {scorer.total(best):,.2f}")
        return fit_of(best)


def fit_of(graph: Sequence[int]) -> Fit:
    """A graph of masks, in the form that a learner returns."""
    return Fit([members(parents) for parents in graph])


def climb(
    scorer: Scorer, start: Sequence[Sequence[int]], tabu: int = 0, report: bool = True
) -> list[int]:
    """The best graph on a climb from those arcs of `start` that the constraints admit.

    `start` lists each variable's parents, and the result has them as masks. The climb ends when
    `tabu` steps in a row have not beaten the best graph, and the next one would not either.
    """
    search = _Search(scorer, start)
    monitor = scorer.task.monitor
    best = list(search.graph)
    score = 0.0  # relative to that of the start
    best_score = 0.0
    steps = 0
    steps_since_best = 0
    tabu_list: deque[tuple[int, int]] = deque(maxlen=tabu)
    while not monitor.expired:
        move = search.best_move(tabu_list)
        if move.gain == -np.inf:  # no move is allowed
            break
        score += move.gain
        beats_best = score > best_score + scorer.epsilon
        steps_since_best = 0 if beats_best else steps_since_best + 1
        if steps_since_best > tabu:
            break

        search.apply(move)
        steps += 1
        tabu_list.append((move.parent, move.child))
        if beats_best:
            best = list(search.graph)
            best_score = score
            if report and steps % _STEPS_PER_REPORT == 1:
                monitor.report(fit_of(best), f"climbing: {steps} steps")
    return best


def _reverse_random_arcs(graph: Sequence[int], generator: random.Random) -> list[list[int]]:
    """Each variable's parents, after two arcs and a further eighth of all arcs are reversed.

    The result may have cycles or break constraints. `climb` leaves out the arcs that would.
    """
    arcs = []
    for child, mask in enumerate(graph):
        for parent in members(mask):
            arcs.append((parent, child))
    how_many = min(len(arcs), 2 + len(arcs) // 8)
    to_reverse = set(generator.sample(arcs, how_many))

    parents: list[list[int]] = [[] for _ in graph]
    for parent, child in arcs:
        if (parent, child) in to_reverse:
            parents[parent].append(child)
        else:
            parents[child].append(parent)
    return parents


class _Move(NamedTuple):
    """Reverses an arc, or else toggles it: adds it if it is absent and removes it if present."""

    gain: float
    parent: int
    child: int
    is_reversal: bool


class _Search:
    """A graph, with the gain from toggling each arc. All matrices are indexed [parent, child].

    The graph is held twice: as masks in `graph` for scoring, and in `_dag` for finding cycles.
    Each child's best toggle that makes no cycle is kept, so that a step need not read every gain.
    """

    def __init__(self, scorer: Scorer, start: Sequence[Sequence[int]]) -> None:
        self._scorer = scorer
        self._dag = Graph(scorer.task.constraints, start)
        self.graph = [mask_of(parents) for parents in self._dag.parents]
        self._children = np.arange(scorer.size)
        self._gains = np.empty(self._dag.arcs.shape, order="F")
        self._best_parents = np.empty(scorer.size, int)
        self._best_gains = np.empty(scorer.size)
        self._update_gains(range(scorer.size))
        self._update_best(self._children)

    def best_move(self, tabu_list: Sequence[tuple[int, int]]) -> _Move:
        """The move of highest gain that makes no cycle and touches no pair in the tabu list."""
        best_toggle = self._best_toggle(tabu_list)

        # A reversal gains what removing the arc does, plus what adding the opposite arc does.
        parents, children = np.divmod(np.flatnonzero(self._dag.arcs), self._scorer.size)
        reversal_gains = self._gains[parents, children] + self._gains[children, parents]
        better = np.flatnonzero(reversal_gains > best_toggle.gain + self._scorer.epsilon)
        for arc in better[np.argsort(-reversal_gains[better], kind="stable")].tolist():
            parent, child = int(parents[arc]), int(children[arc])
            is_tabu = (parent, child) in tabu_list or (child, parent) in tabu_list
            if not is_tabu and self._dag.can_reverse(parent, child):
                return _Move(float(reversal_gains[arc]), parent, child, is_reversal=True)
        return best_toggle

    def _best_toggle(self, tabu_list: Sequence[tuple[int, int]]) -> _Move:
        epsilon = self._scorer.epsilon
        in_tabu_list = np.zeros(self._scorer.size, bool)
        in_tabu_list[np.array(tabu_list, int)] = True
        least_gain = self._best_gains.max(where=~in_tabu_list, initial=-np.inf) - epsilon
        children = np.flatnonzero(self._best_gains >= least_gain)

        gains = self._toggle_gains(children)
        for one, other in tabu_list:
            gains[one, children == other] = gains[other, children == one] = -np.inf

        # Gains that differ only by rounding are a tie, and the first of them is taken.
        ties_for_best = gains >= gains.max() - epsilon
        parent, place = divmod(int(ties_for_best.argmax()), len(children))
        return _Move(float(gains[parent, place]), parent, int(children[place]), is_reversal=False)

    def apply(self, move: _Move) -> None:
        is_stale = np.zeros(self._scorer.size, bool)
        if self._dag.arcs[move.parent, move.child]:
            # Without this arc, an arc into its parent or an ancestor may no longer make a cycle.
            is_stale |= self._dag.reach[:, move.parent]
        changed = [move.child]
        self._toggle(move.parent, move.child)
        if move.is_reversal:
            self._toggle(move.child, move.parent)
            changed.append(move.parent)
        self._update_gains(changed)

        is_stale[changed] = True
        is_stale |= self._dag.reach[self._children, self._best_parents] & (
            self._best_gains > -np.inf
        )
        self._update_best(np.flatnonzero(is_stale))

    def _toggle(self, parent: int, child: int) -> None:
        self.graph[child] ^= 1 << parent
        if self._dag.arcs[parent, child]:
            self._dag.remove(parent, child)
        else:
            self._dag.add(parent, child)

    def _toggle_gains(self, children: Any) -> Array:
        """The columns of some children's gains, with -inf for an arc that would make a cycle."""
        return np.where(self._dag.reach[children].T, -np.inf, self._gains[:, children])

    def _update_best(self, children: Any) -> None:
        gains = self._toggle_gains(children)
        self._best_parents[children] = gains.argmax(axis=0)
        self._best_gains[children] = gains.max(axis=0)

    def _update_gains(self, children: Sequence[int]) -> None:
        """Work out the gain from adding or removing each arc into these variables."""
        scorer = self._scorer
        families = [(child, self.graph[child]) for child in children]
        for (child, parents), gains in zip(families, scorer.addition_gains(families)):
            removable = members(parents & ~scorer.required[child])
            smaller_families = [(child, parents ^ (1 << parent)) for parent in removable]
            score, *smaller_scores = scorer.scores([(child, parents), *smaller_families])
            gains[removable] = np.subtract(smaller_scores, score)
            self._gains[:, child] = gains
