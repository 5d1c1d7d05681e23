"""Directed acyclic graphs, given as a list of each variable's parents."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence

from bnframe.core.errors import NetworkError, suggestion
from bnframe.core.variables import Variable

Parents = Sequence[Collection[int]]


def children_of(parents: Sequence[Iterable[int]]) -> tuple[tuple[int, ...], ...]:
    """The children of each variable, from the parents of each."""
    children: list[list[int]] = [[] for _ in parents]
    for child, its_parents in enumerate(parents):
        for parent in its_parents:
            children[parent].append(child)
    return tuple(map(tuple, children))


def topological_order(parents: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """The variables with parents before their children, by Kahn's algorithm.

    Variables that are in such an order already keep it. Those on a cycle, and their
    descendants, are left out.
    """
    if all(max(its_parents, default=-1) < child for child, its_parents in enumerate(parents)):
        return tuple(range(len(parents)))
    children = children_of(parents)
    parents_left = [len(its_parents) for its_parents in parents]
    ready = [variable for variable, count in enumerate(parents_left) if count == 0]
    order = []
    while ready:
        variable = heapq.heappop(ready)
        order.append(variable)
        for child in children[variable]:
            parents_left[child] -= 1
            if parents_left[child] == 0:
                heapq.heappush(ready, child)
    return tuple(order)


def reachable(
    starts: Iterable[int],
    steps: Parents | Mapping[int, Collection[int]],
    within: Collection[int] | None = None,
) -> set[int]:
    """Some variables and all that their `steps` lead to. Parents lead to ancestors."""
    found = set(starts)
    pending = list(found)
    while pending:
        for other in steps[pending.pop()]:
            if other not in found and (within is None or other in within):
                found.add(other)
                pending.append(other)
    return found


def without_arcs(
    graph: Parents, into: Collection[int] = (), out_of: Collection[int] = ()
) -> list[tuple[int, ...]]:
    """The graph with the arcs into some variables cut, and those out of some others."""
    cut = []
    for child, parents in enumerate(graph):
        kept = [] if child in into else [each for each in parents if each not in out_of]
        cut.append(tuple(kept))
    return cut


def by_name(variables: Iterable[Variable]) -> dict[str, Variable]:
    """Index variables by their names, which must differ."""
    named: dict[str, Variable] = {}
    for variable in variables:
        if not isinstance(variable, Variable):
            raise NetworkError(
                f"a network is made of variables and their tables, not of {variable!r:.60}; build "
                "one with Network().add, or fit tables to a list of arcs with learn"
            )
        if variable.name in named:
            raise NetworkError(f"the variable {variable.name} is declared twice", variable.name)
        named[variable.name] = variable
    return named


def check_graph(variables: Mapping[str, Variable]) -> tuple[tuple[int, ...], ...]:
    """Check that all parents exist and form no cycle, and return each variable's by position."""
    positions = {name: position for position, name in enumerate(variables)}
    parents = tuple(parent_positions(child, positions) for child in variables.values())
    unsorted = set(range(len(parents))).difference(topological_order(parents))
    if unsorted:
        names = list(variables)
        cycle = [names[variable] for variable in _find_cycle(parents, unsorted)]
        shown = cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]]
        raise NetworkError(f"the arcs form a cycle: {' -> '.join(shown)}", cycle[0])
    return parents


def parent_positions(child: Variable, positions: Mapping[str, int]) -> tuple[int, ...]:
    """The positions of one variable's parents, which must exist."""
    try:
        return tuple([positions[parent] for parent in child.parents])
    except KeyError as error:
        parent = error.args[0]
        raise NetworkError(
            f"{child.name} has the unknown parent {parent!r}; {suggestion(parent, positions)}",
            child.name,
        ) from None


def _find_cycle(parents: Sequence[Sequence[int]], unsorted: set[int]) -> list[int]:
    """A cycle in the direction of its arcs, which ends with the variable that it starts with.

    Every variable that could not be sorted has a parent that could not be either, so a walk
    from child to parent among them must come back to a variable that it has visited.
    """
    step_of: dict[int, int] = {}
    variable = min(unsorted)
    while variable not in step_of:
        step_of[variable] = len(step_of)
        variable = next(parent for parent in parents[variable] if parent in unsorted)
    loop = list(step_of)[step_of[variable] :]
    return [variable, *reversed(loop)]
