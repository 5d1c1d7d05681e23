"""Scores discrete families by a penalised likelihood, such as BIC, from rows held in memory.

It gives what `Scorer` would get from `Rows` and the score. But a search scores thousands of small
families one after another, and a request to `Rows` costs more than their counting does.
`indicators.py` has the method.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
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
        self._set_candidates(range(len(self._sizes)))
        self._indicators = _cached_indicators(self._codes, self._sizes, limit=1)

    @classmethod
    def of(cls, task: Task) -> LikelihoodScorer | None:
        """The scorer of a task, or None if its score, its weights or its size do not suit."""
        rows = task.rows
        if not getattr(task.score, "is_penalised_likelihood", False) or not rows.complete:
            return None
        if task.interventions:  # each child then has rows of its own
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

    def restricted(self, candidates: Sequence[Sequence[int]]) -> list[LikelihoodScorer]:
        """A scorer for each list of candidates.

        Their indicators may not all fit in memory. So they share a cache of the latest used.
        """
        scorers = [copy.copy(self) for _ in candidates]
        for scorer, own in zip(scorers, candidates):
            scorer._set_candidates(own)
        most_bits = max(len(scorer._owners) for scorer in scorers)
        most_bytes = len(self._repeats) * (most_bits + WORD_BITS) // 8
        limit = max(_budget(self._task) // most_bytes, 1)
        shared = _cached_indicators(self._codes, self._sizes, limit)
        for scorer in scorers:
            scorer._indicators = shared
        return scorers

    def can_extend(self, cells: int) -> bool:
        """Whether the counters for a family with so many cells would fit."""
        return min(cells, len(self._repeats)) * len(self._owners) <= _MAX_COUNTERS

    def score(self, child: int, parents: Sequence[int]) -> float:
        no_words = np.empty((0, 0), np.uint64)
        return self._score(child, parents, no_words, self._owners[:0], np.empty(0))[0]

    def score_and_gains(self, child: int, parents: Sequence[int]) -> tuple[float, Array]:
        """A family's score, and the gain from adding each of the candidates as a parent."""
        gains = np.empty(len(self.candidates))
        words = self._indicators(tuple(self.candidates.tolist()))
        score, price = self._score(child, parents, words, self._owners, gains)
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

    def _set_candidates(self, variables: Sequence[int]) -> None:
        """Take the discrete ones among these variables as the candidates."""
        self.candidates = np.array([each for each in variables if self._sizes[each]], int)
        self._candidate_sizes = self._sizes[self.candidates]
        numbers = np.arange(len(self.candidates), dtype=np.uint32)
        self._owners = np.repeat(numbers, self._candidate_sizes - 1)


def _cached_indicators(codes: Any, sizes: Any, limit: int) -> Callable[[tuple[int, ...]], Any]:
    """A function that gives some candidates' indicators, and keeps its last `limit` results."""

    @lru_cache(limit)
    def indicators(candidates: tuple[int, ...]) -> Any:
        numbers = np.array(candidates, int)
        word_count = math.ceil((sizes[numbers] - 1).sum() / WORD_BITS)
        return indicator_words(codes, sizes, numbers, word_count)

    return indicators


def _budget(task: Task) -> int:
    return min(_MAX_BYTES, task.max_memory // 4)
