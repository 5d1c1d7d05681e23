"""A network as algorithms see it: variables and states are integers."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bnframe.core.tables import Array


@dataclass(frozen=True, eq=False)
class Model:
    """Variable v has the table `tables[v]`, of shape (*parents, v), whose rows sum to 1.

    Variables keep the network's order, so a parent may come after its child.
    """

    names: Sequence[str]
    parents: Sequence[tuple[int, ...]]
    tables: Sequence[Array]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def cardinalities(self) -> tuple[int, ...]:
        """The number of states of each variable."""
        return tuple(table.shape[-1] for table in self.tables)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each variable's states start in a list of all states, and where the list ends."""
        return tuple(itertools.accumulate(self.cardinalities, initial=0))

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        """The children of each variable."""
        return children_of(self.parents)

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The variables, parents first."""
        return topological_order(self.parents)

    def family(self, variable: int) -> tuple[int, ...]:
        """The variables along the axes of a table."""
        return (*self.parents[variable], variable)

    def ancestors(self, variables: Iterable[int]) -> list[int]:
        """These variables and their ancestors, parents first.

        All others are barren: they sum to 1 and cannot affect a question about these.
        """
        found = set(variables)
        pending = list(found)
        while pending:
            new = set(self.parents[pending.pop()]) - found
            found |= new
            pending += new
        return [variable for variable in self.order if variable in found]

    def with_tables(self, tables: Sequence[Array]) -> Model:
        """The same graph with other numbers."""
        return replace(self, tables=tuple(tables))


def children_of(parents: Sequence[Iterable[int]]) -> tuple[tuple[int, ...], ...]:
    """Reverse lists of parents."""
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    return tuple(map(tuple, children))


def topological_order(parents: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Kahn's algorithm. A sorted list keeps its order; whatever follows a cycle is left out."""
    children = children_of(parents)
    waiting = [len(own) for own in parents]
    ready = [variable for variable, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return tuple(order)
