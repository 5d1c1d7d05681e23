"""The maximum branching: the heaviest forest of arcs in which no variable has two parents.

This is the algorithm of Chu and Liu (1965) and Edmonds (1967), on a dense matrix. networkx's
takes minutes for a few hundred variables, and cannot be stopped at a time limit.

1. Add a root, with an arc of weight 0 to every variable. That arc stands for having no parent.
2. Give each variable its heaviest incoming arc. If that makes no cycle, it is the answer.
3. Contract each cycle into one variable. An arc into the cycle would replace one of the cycle's
   own arcs, so its weight is reduced by that arc's. Repeat until no cycle is left.
4. Expand the cycles in reverse order. Each keeps all its arcs but one: that into the member at
   which the chosen arc from outside enters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from bnframe.plugin import Array

_Variables = npt.NDArray[np.intp]


class _Contraction(NamedTuple):
    """What is needed to expand a cycle again.

    Attributes:
        cycle: Its members. The first stands for them all while the cycle is contracted.
        inner_parents: Each member's parent in the cycle.
        enters_at: For each variable, the member at which its best arc into the cycle ends.
        leaves_from: For each variable, the member at which its best arc from the cycle starts.
    """

    cycle: _Variables
    inner_parents: _Variables
    enters_at: _Variables
    leaves_from: _Variables


def maximum_branching(weights: Array) -> dict[int, int]:
    """The parent of each variable that has one. `weights[parent, child]` is -inf if ruled out."""
    root = len(weights)
    gains = np.full((root + 1, root + 1), -np.inf)
    gains[:root, :root] = weights
    gains[root] = 0
    parents = gains.argmax(axis=0)

    contractions = []
    for start in range(root):
        cycle = _find_cycle(start, parents, root)
        while cycle is not None:
            contractions.append(_contract(cycle, gains, parents))
            cycle = _find_cycle(start, parents, root)

    for contraction in reversed(contractions):
        _expand(contraction, parents)
    return {child: int(parent) for child, parent in enumerate(parents[:root]) if parent != root}


def _find_cycle(start: int, parents: _Variables, root: int) -> _Variables | None:
    """The cycle that following parents from a variable runs into; None if it ends at the root."""
    place_on_path: dict[int, int] = {}
    variable = start
    while variable not in place_on_path:
        if variable == root:
            return None
        place_on_path[variable] = len(place_on_path)
        variable = int(parents[variable])
    path = list(place_on_path)
    return np.array(path[place_on_path[variable] :])


def _contract(cycle: _Variables, gains: Array, parents: _Variables) -> _Contraction:
    """Merge a cycle into its first member, changing `gains` and `parents` in place."""
    inner_parents = parents[cycle]
    entering = gains[:, cycle] - gains[inner_parents, cycle]
    leaving = gains[cycle]
    enters_at = cycle[entering.argmax(axis=1)]
    leaves_from = cycle[leaving.argmax(axis=0)]

    # The first member takes over the best arc to and from each variable outside the cycle.
    merged = cycle[0]
    gains[cycle] = gains[:, cycle] = -np.inf
    gains[:, merged] = entering.max(axis=1)
    gains[merged] = leaving.max(axis=0)
    gains[cycle, merged] = gains[merged, cycle] = -np.inf

    # The members' children, which include the members themselves, become the first one's.
    parents[np.isin(parents, cycle)] = merged
    parents[merged] = gains[:, merged].argmax()
    return _Contraction(cycle, inner_parents, enters_at, leaves_from)


def _expand(contraction: _Contraction, parents: _Variables) -> None:
    """Undo a contraction in `parents`, and open the cycle where the arc from outside enters."""
    merged = contraction.cycle[0]
    outer_parent = parents[merged]
    is_child = parents == merged
    parents[is_child] = contraction.leaves_from[is_child]
    parents[contraction.cycle] = contraction.inner_parents
    parents[contraction.enters_at[outer_parent]] = outer_parent
