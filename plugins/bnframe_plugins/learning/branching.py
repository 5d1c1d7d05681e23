"""The heaviest branching: a forest of arcs in which no variable has two parents.

This is the algorithm of Chu and Liu (1965) and Edmonds (1967), on a dense matrix. networkx's
takes minutes for a few hundred variables, and cannot be stopped at a time limit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bnframe.plugin import Array


def maximum_branching(weights: Array) -> dict[int, int]:
    """The parent of each variable that has one. `weights[parent, child]` is -inf if ruled out."""
    root = len(weights)  # an extra variable, whose arcs stand for having no parent
    gains = np.full((root + 1, root + 1), -np.inf)
    gains[:root, :root] = weights
    gains[root] = 0
    parents = gains.argmax(0)

    # Everyone takes their best parent. Each cycle that results is contracted into its first member.
    contractions = []
    for start in range(root):
        while len(cycle := _cycle_above(start, parents)):
            head = cycle[0]
            entering = gains[:, cycle] - gains[parents[cycle], cycle]
            leaving = gains[cycle]
            contractions.append(
                (cycle, parents[cycle], cycle[entering.argmax(1)], cycle[leaving.argmax(0)])
            )
            gains[cycle] = gains[:, cycle] = -np.inf
            gains[:, head], gains[head] = entering.max(1), leaving.max(0)
            gains[cycle, head] = gains[head, cycle] = -np.inf
            parents[np.isin(parents, cycle)] = head
            parents[cycle] = head
            parents[head] = gains[:, head].argmax()

    # A cycle is opened again at the member that the best arc from outside enters.
    for cycle, inner_parents, enters_at, leaves_from in reversed(contractions):
        outer_parent = parents[cycle[0]]
        children = parents == cycle[0]
        parents[children] = leaves_from[children]
        parents[cycle] = inner_parents
        parents[enters_at[outer_parent]] = outer_parent
    return {child: int(parent) for child, parent in enumerate(parents[:root]) if parent != root}


def _cycle_above(start: int, parents: Any) -> Any:
    """The cycle that following parents from a variable runs into, if it does not reach the root."""
    path: dict[int, int] = {}
    variable = start
    while variable not in path:
        if variable == len(parents) - 1:
            return np.empty(0, int)
        path[variable] = len(path)
        variable = int(parents[variable])
    return np.array(list(path)[path[variable] :])
