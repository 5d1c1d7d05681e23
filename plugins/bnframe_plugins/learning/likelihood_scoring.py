"""Scores discrete families by a penalised likelihood, such as BIC, from rows held in memory.

It gives what `Scorer` would get from `Rows` and the score. But a search scores thousands of small
families one after another, and a request to `Rows` costs more than their counting does.
`indicators.py` has the method.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Array, Task
from bnframe_plugins.learning.indicators import (
    WORD_BITS,
    indicator_words,
    log_likelihoods,
    merge_equal_rows,
)

_MAX_ROWS = 2**20  # Past this, `Rows` gains more from its threads or its cluster.
_MAX_BYTES = 2**29
_MAX_COUNTERS = 2**24  # for one family


class LikelihoodScorer:
    """Scores any discrete family, and finds the gain from adding each of `candidates` to it."""

    def __init__(self, task: Task, codes: Any, row_weight: float) -> None:
        self._task = task
        self._codes, self._repeats = merge_equal_rows(codes)
        self._sizes = np.array(task.cardinalities)
        self._price: float = task.score.penalty(task.rows.size)  # type: ignore[attr-defined]
        counts = row_weight * np.arange(codes.shape[1] + 1.0)
        self._n_log_n = counts * np.log(counts, out=np.zeros_like(counts), where=counts > 0)
        self._set_candidates(np.flatnonzero(self._sizes))

    @classmethod
    def of(cls, task: Task) -> LikelihoodScorer | None:
        """The scorer of a task, or None if its score, its weights or its size do not suit."""
        rows = task.rows
        if not getattr(task.score, "is_penalised_likelihood", False) or not rows.complete:
            return None
        # A sample is joined from pieces, and so its codes are held twice for a moment.
        bytes_per_row = 4 * len(task.names) + sum(task.cardinalities) // 4
        if len(rows) > _MAX_ROWS or len(rows) * bytes_per_row > _budget(task):
            return None
        batch = rows.sample(len(rows), task.seed)
        assert batch.weights is not None
        if batch.weights.min() != batch.weights.max():
            return None
        return cls(task, np.ascontiguousarray(batch.codes), float(batch.weights[0]))

    def restricted(self, candidates: Sequence[int]) -> LikelihoodScorer | None:
        """A scorer with fewer candidates, or None if one for each child would be too large."""
        needed = self._codes.shape[1] * (self._sizes[candidates].sum() + WORD_BITS) // 8
        if needed * len(self._sizes) > _budget(self._task):
            return None
        other = copy.copy(self)
        other._set_candidates(np.array([each for each in candidates if self._sizes[each]], int))
        return other

    def can_extend(self, cells: int) -> bool:
        """Whether the counters for a family with so many cells would fit."""
        return min(cells, len(self._words)) * len(self._owners) <= _MAX_COUNTERS

    def score(self, child: int, parents: Sequence[int]) -> float:
        return self._score(child, parents, self._words[:0], self._owners[:0], np.empty(0))[0]

    def score_and_gains(self, child: int, parents: Sequence[int]) -> tuple[float, Array]:
        """A family's score, and the gain from adding each of the candidates as a parent."""
        gains = np.empty(len(self.candidates))
        score, price = self._score(child, parents, self._words, self._owners, gains)
        gains -= score + price * self._candidate_sizes
        return score, gains

    def _score(
        self, child: int, parents: Sequence[int], words: Any, owners: Any, extended: Array
    ) -> tuple[float, float]:
        """A family's score, and the price of its parameters, which is part of it."""
        sizes = self._task.cardinalities
        price = self._price * (sizes[child] - 1) * math.prod([sizes[each] for each in parents])
        family = np.array([*parents, child])
        log_likelihood = log_likelihoods(
            self._codes, self._repeats, self._sizes, self._n_log_n, family, words, owners, extended
        )
        return log_likelihood - price, price

    def _set_candidates(self, candidates: Any) -> None:
        self.candidates = candidates
        self._candidate_sizes = self._sizes[candidates]
        numbers = np.arange(len(candidates), dtype=np.uint32)
        self._owners = np.repeat(numbers, self._candidate_sizes - 1)
        word_count = math.ceil(len(self._owners) / WORD_BITS)
        self._words = indicator_words(self._codes, self._sizes, candidates, word_count)


def _budget(task: Task) -> int:
    return min(_MAX_BYTES, task.max_memory // 4)
