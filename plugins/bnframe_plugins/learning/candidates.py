"""Each variable's candidate parents, to which `boss` limits its search on a wide table.

This is the sparse candidate method (Friedman, Nachman and Pe'er, 1999). Counting a family with
every other variable is most of a search's work, and few of them could ever be its parents.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnframe_plugins.learning.scoring import Scorer, mask_of, members

_STRONGEST = 64


def candidate_parents(scorer: Scorer, graph: Sequence[int]) -> list[int]:
    """For each variable, a mask of those that tell most about it, and those near it in a graph.

    The near ones are within two arcs. A variable needs them as parents when an arc is reversed.
    """
    neighbours = list(graph)
    for child, parents in enumerate(graph):
        for parent in members(parents):
            neighbours[parent] |= 1 << child

    candidates = []
    for child in range(scorer.size):
        [gains] = scorer.addition_gains([(child, scorer.required[child])])
        strongest = np.argsort(-gains, kind="stable")[:_STRONGEST]
        mask = mask_of(strongest[gains[strongest] > 0]) | neighbours[child]
        for neighbour in members(neighbours[child]):
            mask |= neighbours[neighbour]
        candidates.append(mask & ~(1 << child))
    return candidates
