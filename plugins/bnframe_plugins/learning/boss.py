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

from bnframe.plugin import Fit, Task, option
from bnframe_plugins.learning.grow_shrink import Family, GrowShrink
from bnframe_plugins.learning.hill_climb import climb, fit_of
from bnframe_plugins.learning.scoring import Scorer, mask_of, members


@dataclass(frozen=True)
class Boss:
    """Unknown structure, complete rows: search over orders of the variables."""

    capabilities = frozenset({"structure"})

    restarts: int = option(30, "Times to disturb the best order and search again", low=0)

    def learn(self, task: Task) -> Fit:
        scorer, chance = Scorer(task), random.Random(task.seed)
        climbed = climb(scorer, task.parents or ())
        parents = GrowShrink(scorer, climbed)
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
            if rival.score >= best.score - scorer.epsilon:
                best = rival
        polished = climb(scorer, fit_of(best.graph).parents, report=False)
        return fit_of(max(polished, climbed, key=scorer.total))


class _Order:
    """An order, with the family that it gives each variable."""

    def __init__(self, parents: GrowShrink, order: Sequence[int]) -> None:
        self.order = list(order)
        self._parents = parents
        before = 0
        self._epsilon = parents.scorer.epsilon
        self._families: dict[int, Family] = {}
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
        pending = list(variables)
        monitor = self._parents.scorer.task.monitor
        while pending:
            graph, score = self.graph, self.score
            chance.shuffle(pending)
            for variable in pending:
                if not monitor.expired:
                    self._relocate(variable)
            pending = self.differences(graph) if self.score > score + self._epsilon else []

    def _relocate(self, variable: int) -> None:
        """Slide a variable both ways. Each swap changes at most the two families involved."""
        family_of = self._parents.family
        families = self._families
        order = self.order
        required = self._parents.scorer.required
        home = order.index(variable)
        bit = 1 << variable
        best_gain = self._epsilon
        best_place = home
        best_changes = dict[int, Family]()
        for places in (range(home - 1, -1, -1), range(home + 1, len(order))):
            before, own = mask_of(order[:home]), families[variable]
            others, changes = -own.score, dict[int, Family]()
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
                    best_gain, best_place = others + own.score + self._epsilon, place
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
