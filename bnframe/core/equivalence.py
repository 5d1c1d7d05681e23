"""Markov equivalence: which directions in a graph no amount of data can tell apart."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

UNDECIDED = "undecided"
"""A learnt variable's property of this name lists the neighbours that may be causes or effects."""


class Pattern:
    """A graph in which some edges have a direction. It starts with none directed."""

    def __init__(self, size: int, edges: Iterable[tuple[int, int]]) -> None:
        self.parents: list[set[int]] = [set() for _ in range(size)]
        self.undirected: list[set[int]] = [set() for _ in range(size)]
        for a, b in edges:
            self.undirected[a].add(b)
            self.undirected[b].add(a)
        self.adjacent = [frozenset(neighbours) for neighbours in self.undirected]

    @classmethod
    def of(cls, parents: Sequence[Sequence[int]], known: Iterable[tuple[int, int]] = ()) -> Pattern:
        """The equivalence class (CPDAG) of a graph, given that the `known` arcs are as they are."""
        arcs = [(parent, child) for child, own in enumerate(parents) for parent in own]
        pattern = cls(len(parents), arcs)
        for parent, child in arcs:
            if any(o != parent and o not in pattern.adjacent[parent] for o in parents[child]):
                pattern.orient(parent, child)
        for parent, child in known:
            pattern.orient(parent, child)
        pattern.propagate()
        return pattern

    def orient(self, parent: int, child: int) -> None:
        """Give an edge its direction."""
        self.undirected[parent].discard(child)
        self.undirected[child].discard(parent)
        self.parents[child].add(parent)

    def propagate(self) -> None:
        """Orient every edge whose reverse would make a cycle or a new collider."""
        pending = list(range(len(self.parents)))
        while pending:
            a = pending.pop()
            for b in sorted(self.undirected[a]):
                if self._compelled(a, b):
                    self.orient(a, b)
                    pending += [a, b, *self.undirected[a], *self.undirected[b]]

    def _compelled(self, a: int, b: int) -> bool:
        """Meek's four rules (Causal inference and causal explanation, 1995) for a -> b."""
        into_b = self.parents[b]
        return (
            any(c not in self.adjacent[b] for c in self.parents[a])
            or any(a in self.parents[c] for c in into_b)
            or any(
                d not in self.adjacent[c]
                for c, d in itertools.combinations(into_b & self.undirected[a], 2)
            )
            or any(
                d not in self.adjacent[b]
                for c in into_b & self.adjacent[a]
                for d in self.parents[c] & self.undirected[a]
            )
        )
