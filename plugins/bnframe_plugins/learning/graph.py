"""A graph that stays acyclic and within constraints as a search changes it.

The graph keeps its transitive closure up to date. An arc from a to b would make a cycle exactly
if b already reaches a, so a search can rule out all such arcs at once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnframe.plugin import Constraints


class Graph:
    """The required arcs, and as many of the arcs in `start` as the constraints admit.

    `start` lists each variable's parents.

    Attributes:
        arcs: `arcs[a, b]` says that a is a parent of b.
        reach: `reach[a, b]` says that a is b or an ancestor of b.
    """

    def __init__(self, constraints: Constraints, start: Sequence[Sequence[int]]) -> None:
        self.arcs = np.zeros_like(constraints.required)
        self.reach = np.eye(len(constraints.required), dtype=bool)
        for parent, child in np.argwhere(constraints.required).tolist():
            self.add(parent, child)
        for child, parents in enumerate(start):
            for parent in parents:
                has_room = self.arcs[:, child].sum() < constraints.max_parents
                makes_cycle = self.reach[child, parent]
                if has_room and constraints.allowed[parent, child] and not makes_cycle:
                    self.add(parent, child)

    @property
    def parents(self) -> tuple[tuple[int, ...], ...]:
        """Each variable's parents, in ascending order."""
        return tuple(tuple(np.flatnonzero(column).tolist()) for column in self.arcs.T)

    def add(self, parent: int, child: int) -> None:
        """Add an arc, which must not make a cycle."""
        self.arcs[parent, child] = True
        # Whatever reaches the parent also reaches all that the child does.
        self.reach[self.reach[:, parent]] |= self.reach[child]

    def remove(self, parent: int, child: int) -> None:
        """Remove an arc, and work out again what the parent and its ancestors reach."""
        self.arcs[parent, child] = False
        ancestors = np.flatnonzero(self.reach[:, parent])
        # A variable reaches itself and whatever its children reach, so children must come first.
        # Sorting by the number reached does that: an ancestor reaches more than its descendants.
        children_first = ancestors[np.argsort(self.reach[ancestors].sum(axis=1))]
        for variable in children_first.tolist():
            self.reach[variable] = self.reach[self.arcs[variable]].any(axis=0)
            self.reach[variable, variable] = True

    def can_reverse(self, parent: int, child: int) -> bool:
        """Whether an arc is the only path between its ends, so that its reverse makes no cycle."""
        first_steps_to_child = self.arcs[parent] & self.reach[:, child]
        return int(np.count_nonzero(first_steps_to_child)) == 1
