"""Finds the sets of variables that d-separate two others.

Two variables are d-separated by a set if it parts them in the moral graph of the ancestors of all
three (Lauritzen and others, 1990). A minimal set holds only ancestors of the two, so one moral
graph serves for all of those (Tian, Paz and Pearl, 1998).

A graph is given as the parents of each variable.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator

from bnframe.core.graphs import Parents, reachable

_Neighbours = dict[int, set[int]]


def are_separated(graph: Parents, first: int, second: int, given: Collection[int]) -> bool:
    """Whether a set d-separates two variables."""
    moral = _moral_graph(graph, [first, second, *given])
    return second not in reachable([first], moral, within=moral.keys() - set(given))


def minimal_separators(
    graph: Parents, first: int, second: int, usable: Collection[int], given: Collection[int] = ()
) -> Iterator[frozenset[int]]:
    """Each minimal set of `usable` variables that, with those `given`, d-separates two.

    The first lies as close to `first` as any can. Each of the others comes from an earlier one, by
    pushing one member towards `second` (Kloks and Kratsch, 1998).
    """
    moral = _moral_graph(graph, [first, second, *given])
    kept = {first, second, *(each for each in moral if each in usable)} - set(given)
    neighbours = _bridged(moral, kept, removed=given)

    def border_of_far_side(wall: set[int]) -> frozenset[int]:
        far_side = reachable([second], neighbours, within=kept - wall)
        return frozenset(each for each in wall if not neighbours[each].isdisjoint(far_side))

    if second in neighbours[first]:
        return
    pending = deque([border_of_far_side(neighbours[first])])
    found = set(pending)
    while pending:
        separator = pending.popleft()
        yield separator
        for member in sorted(separator):
            if second not in neighbours[member]:
                pushed = border_of_far_side(neighbours[member] | separator)
                if pushed not in found:
                    found.add(pushed)
                    pending.append(pushed)


def _moral_graph(graph: Parents, variables: Iterable[int]) -> _Neighbours:
    """The ancestors of some variables, with each family joined together."""
    moral: _Neighbours = {each: set() for each in reachable(variables, graph)}
    for child in moral:
        _join(moral, {child, *graph[child]})
    return moral


def _bridged(graph: _Neighbours, kept: set[int], removed: Collection[int]) -> _Neighbours:
    """The graph over the `kept` nodes, with an edge for each path that no kept node can block."""
    neighbours = {node: graph[node] & kept for node in kept}
    unblockable = graph.keys() - kept - set(removed)
    while unblockable:
        group = reachable([unblockable.pop()], graph, within=unblockable)
        unblockable -= group
        _join(neighbours, kept & set[int]().union(*(graph[node] for node in group)))
    return neighbours


def _join(graph: _Neighbours, nodes: set[int]) -> None:
    for node in nodes:
        graph[node] |= nodes - {node}
