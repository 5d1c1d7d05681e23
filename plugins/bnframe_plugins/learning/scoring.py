"""Cached family scores, for the searches. A set of variables is the bits of an integer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from bnframe.plugin import Array, Counts, Families, Task

MAX_FAMILY = 2**16  # cells in one table that a search or a test considers
_MAX_REQUEST = 2**21  # cells in the counts of one request


def members(mask: int) -> list[int]:
    found = []
    while mask:
        found.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return found


def mask_of(variables: Iterable[int]) -> int:
    return sum(1 << int(variable) for variable in variables)


class Scorer:
    """Scores the families that a task's constraints allow."""

    def __init__(self, task: Task) -> None:
        self.task, self.size = task, len(task.names)
        self.required = [mask_of(np.flatnonzero(own)) for own in task.constraints.required.T]
        self.epsilon = 1e-11 * max(task.rows.size, 10_000)
        """A gain must be larger than this, lest rounding choose between equivalent graphs."""
        self._sizes = np.array(task.cardinalities)
        self._scores: dict[tuple[int, int], float] = {}

    def total(self, graph: Sequence[int]) -> float:
        return math.fsum(self.scores(list(enumerate(graph))))

    def scores(self, families: Sequence[tuple[int, int]]) -> list[float]:
        """The score of each (child, parents)."""
        if new := [family for family in families if family not in self._scores]:
            counts = self.task.rows.families([Families(child, members(own)) for child, own in new])
            for family, own in zip(new, counts):
                self._scores[family] = float(self.task.score.score(own)[0])
        return [self._scores[family] for family in families]

    def additions(self, families: Sequence[tuple[int, int]]) -> list[Array]:
        """For each (child, parents), the gain from each further parent, or -inf if not allowed."""
        requests, owners = [], []
        for owner, (child, own) in enumerate(families):
            parents, limits = members(own), self.task.constraints
            cells = math.prod(self.task.cardinalities[v] for v in (*parents, child))
            allowed = limits.allowed[:, child] & (self._sizes <= MAX_FAMILY // cells)
            allowed[parents] = False
            candidates = (
                np.flatnonzero(allowed).tolist() if len(parents) < limits.max_parents else []
            )
            step = max(_MAX_REQUEST // min(cells * int(self._sizes.max()), MAX_FAMILY), 1)
            for start in range(0, len(candidates), step):
                requests.append(Families(child, parents, [None, *candidates[start : start + step]]))
                owners.append(owner)
        gains = [np.full(self.size, -np.inf) for _ in families]
        for owner, request, counts in zip(owners, requests, self._counted(requests)):
            scores = self.task.score.score(counts)
            self._scores.setdefault(families[owner], float(scores[0]))
            gains[owner][list(request.candidates[1:])] = scores[1:] - scores[0]  # type: ignore[index]
        return gains

    def _counted(self, requests: Sequence[Families]) -> Iterable[Counts]:
        """At the time limit the rest go uncounted, as if their candidates were not allowed."""
        for start in range(0, len(requests), 32):
            if self.task.monitor.expired:
                return
            yield from self.task.rows.families(requests[start : start + 32])
