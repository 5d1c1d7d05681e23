"""Best order score search (Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld, 2023).

An order of the variables stands for a graph: each takes its parents, by growing and shrinking,
from those before it. Moving one variable to its best place changes many arcs at once, which is
how the search leaves the local optima of hill climbing. Restarts disturb the best order, as in
iterated local search.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnframe.plugin import Fit, Task, option
from bnframe_plugins.learning.hill_climb import climb, fit_of
from bnframe_plugins.learning.scoring import EPSILON, Scorer, mask_of, members


@dataclass(frozen=True)
class Boss:
    """Unknown structure, complete rows: search over orders of the variables."""

    capabilities = frozenset({"structure"})

    restarts: int = option(100, "Times to disturb the best order and search again", low=0)

    def learn(self, task: Task) -> Fit:
        scorer, chance = Scorer(task), random.Random(task.seed)
        climbed = climb(scorer, task.parents or ())
        parents = _GrowShrink(scorer, climbed)
        best = _Order(parents, _sorted(climbed, range(scorer.size)))
        best.settle(range(scorer.size), chance)
        for restart in range(self.restarts):
            task.monitor.report(
                fit_of(best.graph),
                f"restart {restart + 1} of {self.restarts}: score {best.score:,.2f}",
            )
            if task.monitor.expired:
                break
            rival = _Order(parents, _disturbed(best, scorer.required, chance))
            rival.settle(rival.differences(best.graph), chance)
            if rival.score >= best.score - EPSILON:
                best = rival
        polished = climb(scorer, fit_of(best.graph).parents, report=False)
        return fit_of(max(polished, climbed, key=scorer.total))


class _Family(NamedTuple):
    score: float
    parents: int
    considered: int
    """The variables whose presence among the earlier ones could change the result."""


class _GrowShrink:
    """Chooses a variable's parents among those before it, remembering every step."""

    def __init__(self, scorer: Scorer, known: Sequence[int]) -> None:
        self.scorer = scorer
        self._helpers: list[dict[int, list[int]]] = [{} for _ in known]
        self._shrunk: list[dict[int, tuple[float, int]]] = [{} for _ in known]
        # Parents that help only together, as in an exclusive or, are never grown one by one.
        self._known = [
            _Family(score, own, own)
            for score, own in zip(scorer.scores(list(enumerate(known))), known)
        ]

    def family(self, child: int, before: int) -> _Family:
        helpers, known = self._helpers[child], self._known[child]
        grown, considered = self.scorer.required[child], known.parents
        while True:
            if grown not in helpers:
                [gains] = self.scorer.additions([(child, grown)])
                ranked = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > EPSILON)]
                helpers[grown] = [1 << variable for variable in ranked.tolist()]
            for bit in helpers[grown]:
                considered |= bit
                if before & bit:
                    grown |= bit
                    break
            else:
                break
        score, parents = self._shrunk[child].get(grown) or self._shrink(child, grown)
        if known.score > score and not known.parents & ~before:
            score, parents = known.score, known.parents
        return _Family(score, parents, considered)

    def _shrink(self, child: int, grown: int) -> tuple[float, int]:
        parents = grown
        while True:
            options = [
                parents,
                *(parents ^ 1 << p for p in members(parents & ~self.scorer.required[child])),
            ]
            scores = self.scorer.scores([(child, option) for option in options])
            if max(scores) <= scores[0] + EPSILON:
                return self._shrunk[child].setdefault(grown, (scores[0], parents))
            parents = options[scores.index(max(scores))]


class _Order:
    """An order, with the family that it gives each variable."""

    def __init__(self, parents: _GrowShrink, order: Sequence[int]) -> None:
        self.order, self._parents, before = list(order), parents, 0
        self._families: dict[int, _Family] = {}
        for variable in order:
            self._families[variable] = parents.family(variable, before)
            before |= 1 << variable

    @property
    def score(self) -> float:
        return sum(family.score for family in self._families.values())

    @property
    def graph(self) -> list[int]:
        return [self._families[variable].parents for variable in range(len(self.order))]

    def differences(self, graph: Sequence[int]) -> list[int]:
        """The members of every family that is not as in another graph."""
        mask = 0
        for child, (mine, theirs) in enumerate(zip(self.graph, graph)):
            mask |= mine | theirs | 1 << child if mine != theirs else 0
        return members(mask)

    def settle(self, variables: Iterable[int], chance: random.Random) -> None:
        """Move each of these to its best place, and then those that the moves have affected."""
        pending, monitor = list(variables), self._parents.scorer.task.monitor
        while pending:
            graph, score = self.graph, self.score
            chance.shuffle(pending)
            for variable in pending:
                if not monitor.expired:
                    self._relocate(variable)
            pending = self.differences(graph) if self.score > score + EPSILON else []

    def _relocate(self, variable: int) -> None:
        """Slide a variable both ways. Each swap changes at most the two families involved."""
        family_of, families, order = self._parents.family, self._families, self.order
        required, home, bit = self._parents.scorer.required, order.index(variable), 1 << variable
        best_gain, best_place, best_changes = EPSILON, home, dict[int, _Family]()
        for places in (range(home - 1, -1, -1), range(home + 1, len(order))):
            before, own = mask_of(order[:home]), families[variable]
            others, changes = -own.score, dict[int, _Family]()
            for place in places:
                other = order[place]
                other_bit, theirs = 1 << other, families[other]
                before ^= other_bit
                if not (own.considered & other_bit or theirs.considered & bit):
                    continue
                if required[variable] & other_bit or required[other] & bit:
                    break
                if own.considered & other_bit:
                    own = family_of(variable, before)
                if theirs.considered & bit:
                    changes[other] = family_of(
                        other, before | bit if place < home else before ^ other_bit
                    )
                    others += changes[other].score - theirs.score
                if others + own.score > best_gain:
                    best_gain, best_place = others + own.score + EPSILON, place
                    best_changes = changes | {variable: own}
        order.insert(best_place, order.pop(home))
        families.update(best_changes)


def _sorted(graph: Sequence[int], preference: Iterable[int]) -> list[int]:
    """The order nearest the preferred one in which parents come first."""
    order, placed = [], 0
    for variable in preference:
        stack = [variable]
        while stack:
            if waiting := graph[stack[-1]] & ~placed:
                stack.append(members(waiting)[0])
            elif not placed >> (last := stack.pop()) & 1:
                order.append(last)
                placed |= 1 << last
    return order


def _disturbed(best: _Order, required: Sequence[int], chance: random.Random) -> list[int]:
    """The order with a connected handful of variables shuffled among their places."""
    graph, order = best.graph, list(best.order)
    patch = [chance.choice(order)]
    for _ in range(chance.randint(3, 12)):
        inside = mask_of(patch)
        near = [
            v
            for v in order
            if v not in patch and (graph[v] & inside or any(graph[p] >> v & 1 for p in patch))
        ]
        patch += chance.sample(near, min(len(near), 1))
    places = sorted(map(order.index, patch))
    for place, variable in zip(places, chance.sample(patch, len(patch))):
        order[place] = variable
    return _sorted(required, order)
