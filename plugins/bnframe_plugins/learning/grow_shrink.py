"""Grow and shrink: chooses a variable's parents among its predecessors in an order, for `boss`.

1. Start from the required parents.
2. Grow: add the predecessor that raises the score most, until none raises it.
3. Shrink: make the best removal of one parent, or exchange of one parent for another predecessor.
   If one raises the score, go back to step 2. Otherwise stop.

Exchanges are needed because a sibling can stand in for a true parent. The sibling is then added
first, and removals alone would never lose it.

A search asks about the same variable for many orders. So the moves that improve on a set of parents
are ranked once, over all variables, and cached. For a given order, each step is then the first move
in the cached list that needs no variable from later in the order.

Sets of variables are masks, as in `scoring`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnframe_plugins.learning.scoring import Scorer, members


class Family(NamedTuple):
    """The parents chosen for a variable, and their score.

    `depends_on` has the variables that could change the choice by joining or leaving the
    predecessors. Any other variable can do so without effect.
    """

    score: float
    parents: int
    depends_on: int


# The score after a move, the parents after it, and the mask of the parent that it adds (0 for a
# removal). It is a plain tuple because the innermost loop of the search unpacks it.
_Move = tuple[float, int, int]


class GrowShrink:
    """Chooses parents for any variable and any predecessors, and caches the moves.

    `known_graph` is a good graph from another search. A variable gets its parents from that graph
    if they are all predecessors and score higher. That keeps parents which help only together, as
    in an exclusive or, and which growing one by one would never find.
    """

    def __init__(self, scorer: Scorer, known_graph: Sequence[int]) -> None:
        self.scorer = scorer
        # For each child and each set of its parents, the moves that raise the score, best first.
        self._grow_cache: list[dict[int, list[_Move]]] = [{} for _ in known_graph]
        self._shrink_cache: list[dict[int, list[_Move]]] = [{} for _ in known_graph]
        self._required_scores = scorer.scores(list(enumerate(scorer.required)))
        known_scores = scorer.scores(list(enumerate(known_graph)))
        self._known_families = list(zip(known_scores, known_graph))

    def family(self, child: int, predecessors: int) -> Family:
        """The best parents that growing and shrinking find for a child among its predecessors."""
        grow_cache = self._grow_cache[child]
        shrink_cache = self._shrink_cache[child]
        unavailable = ~predecessors
        score = self._required_scores[child]
        parents = self.scorer.required[child]
        depends_on = 0
        growing = True
        while True:
            if growing:
                moves = grow_cache.get(parents)
                if moves is None:
                    moves = self._grow_moves(child, [parents])[0]
            else:
                moves = shrink_cache.get(parents)
                if moves is None:
                    moves = self._shrink_moves(child, parents)

            for score_after, parents_after, added in moves:
                depends_on |= added
                if not added & unavailable:
                    score = score_after
                    parents = parents_after
                    growing = True
                    break
            else:
                # No move is available: turn from growing to shrinking, or stop after shrinking.
                if not growing:
                    break
                growing = False

        known_score, known_parents = self._known_families[child]
        if known_score > score and not known_parents & unavailable:
            score = known_score
            parents = known_parents
        return Family(score, parents, depends_on | known_parents)

    def _grow_moves(self, child: int, parent_sets: Sequence[int]) -> list[list[_Move]]:
        """For each set of parents, the additions that raise the score, best first."""
        cache = self._grow_cache[child]
        uncached = [(child, parents) for parents in parent_sets if parents not in cache]
        all_gains = self.scorer.addition_gains(uncached)
        scores = self.scorer.scores(uncached)
        for (_, parents), gains, score in zip(uncached, all_gains, scores):
            number_helpful = np.count_nonzero(gains > self.scorer.epsilon)
            helpful = np.argsort(-gains, kind="stable")[:number_helpful]
            moves = []
            for variable, gain in zip(helpful.tolist(), gains[helpful].tolist()):
                added = 1 << variable
                moves.append((score + gain, parents | added, added))
            cache[parents] = moves
        return [cache[parents] for parents in parent_sets]

    def _shrink_moves(self, child: int, parents: int) -> list[_Move]:
        """The removals and exchanges of one parent that raise the score, best first."""
        removable = members(parents & ~self.scorer.required[child])
        subsets = [parents ^ (1 << parent) for parent in removable]

        # An exchange is a removal followed by an addition.
        moves = []
        for exchanges in self._grow_moves(child, subsets):
            moves += exchanges
        smaller_families = [(child, subset) for subset in subsets]
        score, *subset_scores = self.scorer.scores([(child, parents), *smaller_families])
        for subset_score, subset in zip(subset_scores, subsets):
            moves.append((subset_score, subset, 0))

        score_to_beat = score + self.scorer.epsilon
        helpful = [move for move in moves if move[0] > score_to_beat]
        helpful.sort(reverse=True)
        self._shrink_cache[child][parents] = helpful
        return helpful
