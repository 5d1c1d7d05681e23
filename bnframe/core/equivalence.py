"""Markov equivalence: which directions in a graph no amount of data can tell apart.

Two graphs imply the same independences if they have the same edges and the same v-structures. A
v-structure is a -> c <- b with no edge between a and b. The pattern (CPDAG) of a graph draws an
edge as an arc if all equivalent graphs agree on its direction, and leaves it undirected otherwise.

To find the pattern, direct the edges of the v-structures, and then apply Meek's four rules until
none applies (Meek, Causal inference and causal explanation, 1995).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

UNDECIDED = "undecided"
"""The key, in a learnt variable's properties, of the neighbours that may be causes or effects."""


class Pattern:
    """A graph in which some edges have a direction. It starts with none directed.

    The nodes are the numbers from 0 to `size - 1`. A learner that tests for independence can
    build a pattern from its edges, `orient` the v-structures that it finds, and then `propagate`.

    Args:
        size: The number of nodes.
        edges: The pairs of nodes that are joined, in either order.

    Attributes:
        parents: For each node, the nodes that have an arc into it.
        undirected: For each node, the nodes joined to it by an edge with no direction.
        adjacent: For each node, all the nodes joined to it. Directing an edge leaves this as it is.

    Example:
        >>> from bnframe.plugin import Pattern
        >>> chain = Pattern(3, [(0, 1), (1, 2)])
        >>> chain.undirected
        [{1}, {0, 2}, {1}]
    """

    def __init__(self, size: int, edges: Iterable[tuple[int, int]]) -> None:
        self.parents: list[set[int]] = [set() for _ in range(size)]
        self.undirected: list[set[int]] = [set() for _ in range(size)]
        for first, second in edges:
            self.undirected[first].add(second)
            self.undirected[second].add(first)
        self.adjacent = [frozenset(neighbours) for neighbours in self.undirected]

    @classmethod
    def of(cls, parents: Sequence[Sequence[int]], known: Iterable[tuple[int, int]] = ()) -> Pattern:
        """Find the pattern (CPDAG) of a directed acyclic graph.

        Args:
            parents: For each node, the numbers of its parents.
            known: Arcs of the graph, as (parent, child), whose direction is known beforehand.
                They stay directed, and may settle the direction of other edges.

        Returns:
            A pattern whose arcs are those shared by every equivalent graph that has the known arcs.

        Example:
            The arcs of 0 -> 2 <- 1 form a v-structure, but those of 0 -> 1 -> 2 can be reversed.

            >>> from bnframe.plugin import Pattern
            >>> Pattern.of([[], [], [0, 1]]).parents
            [set(), set(), {0, 1}]
            >>> Pattern.of([[], [0], [1]]).parents
            [set(), set(), set()]
            >>> Pattern.of([[], [0], [1]], known=[(0, 1)]).parents
            [set(), {0}, {1}]
        """
        arcs = []
        for child, its_parents in enumerate(parents):
            arcs += [(parent, child) for parent in its_parents]
        pattern = cls(len(parents), arcs)

        for parent, child in arcs:
            neighbours = pattern.adjacent[parent]
            in_v_structure = any(
                other != parent and other not in neighbours for other in parents[child]
            )
            if in_v_structure:
                pattern.orient(parent, child)
        for parent, child in known:
            pattern.orient(parent, child)
        pattern.propagate()
        return pattern

    def orient(self, parent: int, child: int) -> None:
        """Give an undirected edge its direction, in place.

        It is for the caller to check that the edge exists, and that the arc makes no cycle.

        Args:
            parent: The node that the arc leaves.
            child: The node that the arc enters.

        Example:
            >>> from bnframe.plugin import Pattern
            >>> chain = Pattern(3, [(0, 1), (1, 2)])
            >>> chain.orient(0, 1)
            >>> chain.parents[1], chain.undirected[1]
            ({0}, {2})
        """
        self.undirected[parent].discard(child)
        self.undirected[child].discard(parent)
        self.parents[child].add(parent)

    def propagate(self) -> None:
        """Direct, in place, every edge whose reverse would make a cycle or another v-structure.

        Example:
            Given 0 -> 1, the arc 2 -> 1 would make a v-structure, so the edge becomes 1 -> 2.

            >>> from bnframe.plugin import Pattern
            >>> chain = Pattern(3, [(0, 1), (1, 2)])
            >>> chain.orient(0, 1)
            >>> chain.propagate()
            >>> chain.parents
            [set(), {0}, {1}]
        """
        pending = list(range(len(self.parents)))
        while pending:
            node = pending.pop()
            for neighbour in sorted(self.undirected[node]):
                if self._is_compelled(node, neighbour):
                    self.orient(node, neighbour)
                    # This arc may settle other edges near it, so look at those again.
                    pending += [node, neighbour]
                    pending += self.undirected[node]
                    pending += self.undirected[neighbour]

    def _is_compelled(self, a: int, b: int) -> bool:
        """Whether one of Meek's rules directs the edge a - b as a -> b."""
        parents, undirected, adjacent = self.parents, self.undirected, self.adjacent

        # Rule 1: c -> a, where c and b are not adjacent. b -> a would make a v-structure.
        for c in parents[a]:
            if c not in adjacent[b]:
                return True

        # Rule 2: a -> c -> b. b -> a would make a cycle.
        for c in parents[b]:
            if a in parents[c]:
                return True

        # Rule 3: a - c -> b and a - d -> b, where c and d are not adjacent. With b -> a, only
        # c -> a and d -> a would avoid a cycle, and they would make a v-structure.
        for c, d in itertools.combinations(parents[b] & undirected[a], 2):
            if d not in adjacent[c]:
                return True

        # Rule 4: a - d -> c -> b, where a and c are adjacent, and d and b are not. With b -> a,
        # only d -> a would avoid a cycle, and those two arcs would make a v-structure.
        for c in parents[b] & adjacent[a]:
            for d in parents[c] & undirected[a]:
                if d not in adjacent[b]:
                    return True
        return False
