"""Best order score search (Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld, 2023).

An order of the variables stands for a graph: each variable takes its parents from its
predecessors, by growing and shrinking (see `grow_shrink`). Moving one variable to another place
changes many arcs at once, which is how the search leaves the local optima of hill climbing.

1. Climb to a first graph by hill climbing, and start from a topological order of it.
2. Move each variable in turn to the place in the order where the score is highest. While the
   score rises, repeat this for the variables whose families changed.
3. Restart as in iterated local search: shuffle a few connected variables in the best order, run
   step 2 again, and keep the result if it is no worse.
4. Polish the best order's graph by hill climbing.

With hundreds of variables, steps 2 and 3 take each variable's parents from its `candidates` alone.

Sets of variables are masks, and graphs are lists of masks, as in `scoring`.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bnframe.plugin import Fit, Gaussian, Task, option
from bnframe_plugins.learning.candidates import candidate_parents
from bnframe_plugins.learning.grow_shrink import Family, GrowShrink
from bnframe_plugins.learning.hill_climb import climb, fit_of
from bnframe_plugins.learning.scoring import Scorer, mask_of, members

_MAX_UNRESTRICTED = 500  # variables
_MOVES_PER_REPORT = 100


@dataclass(frozen=True)
class Boss:
    """Unknown structure, complete rows: search over orders of the variables."""

    capabilities = frozenset({"structure", "interventions"})
    kinds = frozenset({"dense", Gaussian.kind})

    restarts: int = option(30, "Times to disturb the best order and search again", low=0)

    def learn(self, task: Task) -> Fit:
        scorer = Scorer(task)
        generator = random.Random(task.seed)
        variables = range(scorer.size)
        first_graph = climb(scorer, task.parents or ())
        if scorer.size > _MAX_UNRESTRICTED:
            task.monitor.report(fit_of(first_graph), "choosing candidate parents")
            restricted = scorer.restricted(candidate_parents(scorer, first_graph))
            grow_shrink = GrowShrink(restricted, first_graph)
        else:
            grow_shrink = GrowShrink(scorer, first_graph)
        best = _ScoredOrder(grow_shrink, _topological_order(first_graph, variables))
        best.improve(variables, generator, report=True)

        for restart in range(self.restarts):
            status = f"restart {restart + 1} of {self.restarts}: score {best.score:,.2f}"
            task.monitor.report(fit_of(best.graph), status)
            if task.monitor.expired:
                break
            candidate = _ScoredOrder(grow_shrink, _perturb(best, scorer.required, generator))
            candidate.improve(candidate.changed_variables(best.graph), generator)
            if candidate.score >= best.score - scorer.epsilon:
                best = candidate

        polished = climb(scorer, fit_of(best.graph).parents, report=False)
        # Equivalent graphs differ in score by rounding alone, which must not choose between them.
        is_worse = scorer.total(polished) < scorer.total(first_graph) - scorer.epsilon
        return fit_of(first_graph if is_worse else polished)


class _Relocation(NamedTuple):
    """A place to move a variable to, and the families that change if it moves there.

    Another place is better only if it gains more than `gain_to_beat`.
    """

    gain_to_beat: float
    place: int
    families: dict[int, Family]


class _ScoredOrder:
    """An order, with the family that it gives each variable."""

    def __init__(self, grow_shrink: GrowShrink, order: Sequence[int]) -> None:
        self.order = list(order)
        self._grow_shrink = grow_shrink
        self._scorer = grow_shrink.scorer
        self._families: dict[int, Family] = {}
        predecessors = 0
        for variable in order:
            self._families[variable] = grow_shrink.family(variable, predecessors)
            predecessors |= 1 << variable

    @property
    def score(self) -> float:
        return sum(family.score for family in self._families.values())

    @property
    def graph(self) -> list[int]:
        return [self._families[variable].parents for variable in range(len(self.order))]

    def changed_variables(self, other_graph: Sequence[int]) -> list[int]:
        """Each child whose parents differ in another graph, and its parents in either graph."""
        changed = 0
        for child, (parents, other_parents) in enumerate(zip(self.graph, other_graph)):
            if parents != other_parents:
                changed |= parents | other_parents | (1 << child)
        return members(changed)

    def improve(
        self, variables: Iterable[int], generator: random.Random, report: bool = False
    ) -> None:
        """Move each of these to its best place, and then those that the moves have affected."""
        monitor = self._scorer.task.monitor
        pending = list(variables)
        while pending:
            graph_before = self.graph
            score_before = self.score
            generator.shuffle(pending)
            for done, variable in enumerate(pending, 1):
                if monitor.expired:
                    return
                self._move_to_best_place(variable)
                if report and done % _MOVES_PER_REPORT == 0:
                    status = f"ordering: {done:,} of {len(pending):,} variables"
                    monitor.report(fit_of(self.graph), f"{status}, score {self.score:,.2f}")
            has_improved = self.score > score_before + self._scorer.epsilon
            pending = self.changed_variables(graph_before) if has_improved else []

    def _move_to_best_place(self, variable: int) -> None:
        origin = self.order.index(variable)
        earlier_places = range(origin - 1, -1, -1)
        later_places = range(origin + 1, len(self.order))
        best = _Relocation(self._scorer.epsilon, origin, {})
        best = self._slide(origin, earlier_places, best)
        best = self._slide(origin, later_places, best)
        self.order.insert(best.place, self.order.pop(origin))
        self._families.update(best.families)

    def _slide(self, origin: int, places: range, best: _Relocation) -> _Relocation:
        """The best of `best` and these places, for the variable at `origin`. Nothing is moved.

        The places lead away from the origin, so each step swaps the variable with one other. A
        swap changes the predecessors of only those two, and so at most their two families.
        """
        choose_family = self._grow_shrink.family
        required = self._scorer.required
        families = self._families
        order = self.order

        variable = order[origin]
        bit = 1 << variable
        family = families[variable]
        predecessors = mask_of(order[:origin])
        gain_to_beat = best.gain_to_beat
        changed_families: dict[int, Family] = {}
        # The gain at a place is this, plus the score of the variable's family at that place.
        partial_gain = -family.score
        for place in places:
            other = order[place]
            other_bit = 1 << other
            other_family = families[other]
            predecessors ^= other_bit
            if not (family.depends_on & other_bit or other_family.depends_on & bit):
                continue  # The swap changes neither family.
            if required[variable] & other_bit or required[other] & bit:
                break  # A required parent must stay before its child.

            if family.depends_on & other_bit:
                family = choose_family(variable, predecessors)
            if other_family.depends_on & bit:
                if place < origin:  # The variable has just come before the other.
                    other_predecessors = predecessors | bit
                else:  # The variable has just come after it.
                    other_predecessors = predecessors ^ other_bit
                changed_families[other] = choose_family(other, other_predecessors)
                partial_gain += changed_families[other].score - other_family.score

            gain = partial_gain + family.score
            if gain > gain_to_beat:
                gain_to_beat = gain + self._scorer.epsilon
                best = _Relocation(gain_to_beat, place, changed_families | {variable: family})
        return best


def _topological_order(graph: Sequence[int], preferred_order: Iterable[int]) -> list[int]:
    """The preferred order, with ancestors brought forward so that parents precede children."""
    order = []
    placed = 0
    for variable in preferred_order:
        stack = [variable]
        while stack:
            top = stack[-1]
            unplaced_parents = graph[top] & ~placed
            if unplaced_parents:
                stack.append(members(unplaced_parents)[0])
                continue
            stack.pop()
            if not placed & (1 << top):
                order.append(top)
                placed |= 1 << top
    return order


def _perturb(best: _ScoredOrder, required: Sequence[int], generator: random.Random) -> list[int]:
    """The order with a few connected variables shuffled among their places.

    Required parents still come before their children.
    """
    group = _random_connected_group(best, generator)
    order = list(best.order)
    places = sorted(order.index(variable) for variable in group)
    shuffled = generator.sample(group, len(group))
    for place, variable in zip(places, shuffled):
        order[place] = variable
    return _topological_order(required, order)


def _random_connected_group(best: _ScoredOrder, generator: random.Random) -> list[int]:
    """A random variable, and 3 to 12 more that each neighbour an earlier one, if so many exist."""
    graph = best.graph
    group = [generator.choice(best.order)]
    for _ in range(generator.randint(3, 12)):
        group_mask = mask_of(group)
        parents_of_group = 0
        for member in group:
            parents_of_group |= graph[member]

        neighbours = []
        for variable in best.order:
            is_adjacent = graph[variable] & group_mask or parents_of_group & (1 << variable)
            if is_adjacent and variable not in group:
                neighbours.append(variable)
        if not neighbours:
            break
        group.append(generator.choice(neighbours))
    return group
