"""Chooses a variable's parents among those before it in an order, remembering every step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnframe_plugins.learning.scoring import Scorer, members


class Family(NamedTuple):
    score: float
    parents: int
    considered: int
    """The variables whose presence among the earlier ones could change the result."""


_Move = tuple[float, int, int]
"""A better score, the parents that have it, and the one among them that is new, if any."""


class GrowShrink:
    """Adds the best parent until none helps, then drops or exchanges one, and so on.

    Without exchanges, a sibling that stands in for a true parent is taken first and never lost.
    """

    def __init__(self, scorer: Scorer, known: Sequence[int]) -> None:
        self.scorer = scorer
        self._additions: list[dict[int, list[_Move]]] = [{} for _ in known]
        self._exchanges: list[dict[int, list[_Move]]] = [{} for _ in known]
        self._least = scorer.scores(list(enumerate(scorer.required)))
        # Parents that help only together, as in an exclusive or, are never grown one by one.
        self._known = list(zip(scorer.scores(list(enumerate(known))), known))

    def family(self, child: int, before: int) -> Family:
        additions = self._additions[child]
        exchanges = self._exchanges[child]
        absent = ~before
        score = self._least[child]
        parents = self.scorer.required[child]
        considered = 0
        growing = True
        while True:
            moves = (additions if growing else exchanges).get(parents)
            if moves is None:
                moves = (
                    self._grow(child, [parents])[0] if growing else self._exchange(child, parents)
                )
            for better, others, newcomer in moves:
                considered |= newcomer
                if not newcomer & absent:
                    score, parents, growing = better, others, True
                    break
            else:
                if not growing:
                    break
                growing = False
        known_score, known = self._known[child]
        if known_score > score and not known & absent:
            score, parents = known_score, known
        return Family(score, parents, considered | known)

    def _grow(self, child: int, sets: Sequence[int]) -> list[list[_Move]]:
        additions = self._additions[child]
        new = [(child, parents) for parents in sets if parents not in additions]
        for (_, parents), gains, score in zip(
            new, self.scorer.additions(new), self.scorer.scores(new)
        ):
            ranked = np.argsort(-gains, kind="stable")[
                : np.count_nonzero(gains > self.scorer.epsilon)
            ]
            pairs = zip(gains[ranked].tolist(), ranked.tolist())
            additions[parents] = [(score + gain, parents | 1 << v, 1 << v) for gain, v in pairs]
        return [additions[parents] for parents in sets]

    def _exchange(self, child: int, parents: int) -> list[_Move]:
        fewer = [parents ^ 1 << p for p in members(parents & ~self.scorer.required[child])]
        moves = [move for own in self._grow(child, fewer) for move in own]
        now, *scores = self.scorer.scores([(child, each) for each in (parents, *fewer)])
        moves += [(score, each, 0) for score, each in zip(scores, fewer)]
        better = sorted(
            (move for move in moves if move[0] > now + self.scorer.epsilon), reverse=True
        )
        return self._exchanges[child].setdefault(parents, better)
