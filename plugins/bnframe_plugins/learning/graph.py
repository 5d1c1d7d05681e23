"""A graph that stays acyclic and within constraints as a search changes it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnframe.plugin import Constraints


class Graph:
    """The required arcs, and as many of `start`'s as the constraints admit.

    `arcs[a, b]` says that a is a parent of b, and `reach[a, b]` that a is b or an ancestor of it.
    """

    def __init__(self, limits: Constraints, start: Sequence[Sequence[int]]) -> None:
        self.arcs = np.zeros_like(limits.required)
        self.reach = np.eye(len(limits.required), dtype=bool)
        for parent, child in np.argwhere(limits.required).tolist():
            self.add(parent, child)
        for child, parents in enumerate(start):
            for parent in parents:
                room = self.arcs[:, child].sum() < limits.max_parents
                if room and limits.allowed[parent, child] and not self.reach[child, parent]:
                    self.add(parent, child)

    @property
    def parents(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(np.flatnonzero(own).tolist()) for own in self.arcs.T)

    def add(self, parent: int, child: int) -> None:
        self.arcs[parent, child] = True
        self.reach[self.reach[:, parent]] |= self.reach[child]

    def remove(self, parent: int, child: int) -> None:
        self.arcs[parent, child] = False
        ancestors = np.flatnonzero(self.reach[:, parent])
        # An ancestor reaches more than any of its descendants, so this takes children first.
        for variable in ancestors[np.argsort(self.reach[ancestors].sum(1))].tolist():
            self.reach[variable] = self.reach[self.arcs[variable]].any(0)
            self.reach[variable, variable] = True

    def is_only_path(self, parent: int, child: int) -> bool:
        """Whether an arc can be reversed without making a cycle."""
        return int(np.count_nonzero(self.arcs[parent] & self.reach[:, child])) == 1
