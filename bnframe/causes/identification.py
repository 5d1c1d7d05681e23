"""Whether the observed distribution settles an effect, and by what formula.

This is the complete algorithm of Shpitser and Pearl (2006): ID, and IDC for an effect given
evidence. It is written as loops over c-components, in the manner of Tian and Pearl (2002).

A c-component is a set of observed variables that unobserved common causes link together. Q[S] is
the distribution of a set S when all the other observed variables are set.

1. Only the variables that affect the outcome, otherwise than through the action, matter. The effect
   is a sum over them of the product of Q for each of their c-components.
2. Q is known for a c-component of the whole graph: it is the product of its members' probabilities,
   each given what comes before it.
3. From Q[T], sum out what is no ancestor of the wanted set, and take the c-component of the rest
   that holds it. Repeat until only the wanted set is left. If a round leaves T as it was, the two
   form a hedge, and no formula exists.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from bnframe.causes.formulas import Formula, probability, summed
from bnframe.core.graphs import Parents, reachable, topological_order, without_arcs
from bnframe.diagnosis.separators import are_separated


@dataclass(frozen=True)
class Hedge:
    """Why an effect has no formula: the unobserved `causes` confound these `variables`."""

    variables: frozenset[int]
    causes: frozenset[int]


def identify(
    graph: Parents, unobserved: Collection[int], cause: int, outcome: int, evidence: Collection[int]
) -> Formula | Hedge:
    """A formula for P(outcome | do(cause), evidence) in the observed variables, if there is one."""
    action, seen = {cause}, set(evidence)
    # By the second rule of the do-calculus, seeing some variables is as good as setting them.
    while (variable := _as_good_as_set(graph, outcome, action, seen)) is not None:
        seen.remove(variable)
        action.add(variable)

    formula = _LatentProjection(graph, unobserved, {outcome, *seen}).effect(action)
    if isinstance(formula, Hedge):
        return formula
    if seen:
        formula = formula / summed([outcome], formula)
    # The formula may name further variables, and has the same value whatever theirs are.
    idle = formula.free - {cause, outcome, *evidence}
    return summed(idle, probability(idle) * formula)


def _as_good_as_set(graph: Parents, outcome: int, action: set[int], seen: set[int]) -> int | None:
    for variable in sorted(seen):
        cut = without_arcs(graph, into=action, out_of=[variable])
        if are_separated(cut, variable, outcome, action | seen - {variable}):
            return variable
    return None


class _LatentProjection:
    """The observed ancestors of some outcomes, with each path through unobserved ones as an arc."""

    def __init__(self, graph: Parents, unobserved: Collection[int], outcomes: set[int]) -> None:
        self._outcomes = outcomes
        ancestors = reachable(outcomes, graph)
        order = topological_order([list(parents) for parents in graph])
        self._order = [each for each in order if each in ancestors and each not in unobserved]
        self._parents: dict[int, set[int]] = {}
        self._hidden_causes: dict[int, set[int]] = {}
        for variable in self._order:
            hidden = reachable([variable], graph, within=unobserved)
            self._parents[variable] = {each for own in hidden for each in graph[own]} - hidden
            self._hidden_causes[variable] = hidden - {variable}

        self._confounded: dict[int, list[int]] = {variable: [] for variable in self._order}
        with_hidden_causes = [each for each in self._order if self._hidden_causes[each]]
        for first in with_hidden_causes:
            for second in with_hidden_causes:
                if self._hidden_causes[first] & self._hidden_causes[second]:
                    self._confounded[first].append(second)

    def effect(self, action: set[int]) -> Formula | Hedge:
        """The outcomes' distribution under an action."""
        relevant = reachable(self._outcomes, self._parents, within=set(self._order) - action)
        product, done = Formula(), set[int]()
        for variable in reversed(self._order):
            if variable in relevant and variable not in done:
                component = self._component(variable, relevant)
                factor = self._q(component)
                if isinstance(factor, Hedge):
                    return factor
                product, done = product * factor, done | component
        return summed(relevant - self._outcomes, product)

    def _q(self, wanted: set[int]) -> Formula | Hedge:
        """Q of a set that is a single c-component."""
        known = self._component(min(wanted), set(self._order))
        q = Formula()
        for variable in reversed(self._order):
            if variable in known:
                q *= probability([variable], self._markov_pillow(variable))

        while (ancestors := reachable(wanted, self._parents, within=known)) != wanted:
            if ancestors == known:
                return self._hedge(known)
            of_ancestors = summed(known - ancestors, q)
            known = self._component(min(wanted), ancestors)
            q = Formula()
            for variable in reversed(self._order):
                if variable in ancestors:  # `of_ancestors` is now over it and those before it
                    of_earlier = summed([variable], of_ancestors)
                    if variable in known:
                        q *= of_ancestors / of_earlier
                    of_ancestors = of_earlier
        return summed(known - wanted, q)

    def _component(self, variable: int, within: set[int]) -> set[int]:
        return reachable([variable], self._confounded, within)

    def _markov_pillow(self, variable: int) -> set[int]:
        """Those of a variable's predecessors that make it independent of the others."""
        so_far = set(self._order[: self._order.index(variable) + 1])
        component = self._component(variable, so_far)
        return component.union(*(self._parents[each] for each in component)) - {variable}

    def _hedge(self, variables: set[int]) -> Hedge:
        seen, shared = set[int](), set[int]()
        for variable in variables:
            shared |= seen & self._hidden_causes[variable]
            seen |= self._hidden_causes[variable]
        return Hedge(frozenset(variables), frozenset(shared))
