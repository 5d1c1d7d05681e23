"""The scores of families, counted in batches and cached, for the searches over structures.

A decomposable score is a sum over families, so a search that changes one variable's parents needs
to score only that family again. The families of continuous variables are passed on to
`gaussian_scoring`.

For speed, the searches hold a set of variables as a mask: an integer in which bit v is set if
variable v is in the set. A family is a pair of a child and the mask of its parents, and a graph
is a list of each variable's mask of parents.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bnframe.plugin import Array, Counts, Families, Task
from bnframe_plugins.learning.gaussian_scoring import MAX_GROUPS, GaussianScorer

if TYPE_CHECKING:
    from bnframe_plugins.learning.likelihood_scoring import LikelihoodScorer

MAX_FAMILY = 2**16  # cells in one table that a search or a test considers
_MAX_REQUEST = 2**21  # cells in the counts of one request
_REQUESTS_PER_BATCH = 32  # counted between two checks of the time limit


def members(mask: int) -> list[int]:
    """The variables in a mask, in ascending order."""
    variables = []
    while mask:
        lowest_bit = mask & -mask
        variables.append(lowest_bit.bit_length() - 1)
        mask ^= lowest_bit
    return variables


def mask_of(variables: Iterable[int]) -> int:
    """The mask of some distinct variables."""
    return sum([1 << int(variable) for variable in variables])


class Scorer:
    """Scores the families that a task's constraints allow.

    Attributes:
        size: The number of variables.
        required: For each variable, the mask of the parents that it must have.
        epsilon: A gain must be larger than this to count. Otherwise rounding errors would choose
            between equivalent graphs.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.size = len(task.names)
        self.required = [mask_of(np.flatnonzero(column)) for column in task.constraints.required.T]
        self.epsilon = 1e-11 * max(task.rows.size, 10_000)
        self._cardinalities = np.array(task.cardinalities)
        self._cache: dict[tuple[int, int], float] = {}
        self._gaussians = GaussianScorer(task) if 0 in task.cardinalities else None
        self._allowed = task.constraints.allowed.T.copy()  # by child, and then by parent
        self._likelihoods: list[LikelihoodScorer | None] = [None] * self.size  # by child
        if any(task.cardinalities):  # Only then is numba needed.
            from bnframe_plugins.learning.likelihood_scoring import LikelihoodScorer

            self._likelihoods = [LikelihoodScorer.of(task)] * self.size

    def restricted(self, candidates: Sequence[int]) -> Scorer:
        """A scorer for which each variable's parents must come from its mask of candidates."""
        other = copy.copy(self)
        other._allowed = np.zeros_like(self._allowed)
        lists = [members(mask) for mask in candidates]
        for child, parents in enumerate(lists):
            other._allowed[child, parents] = self._allowed[child, parents]
        if unrestricted := self._likelihoods[0]:
            other._likelihoods = list(unrestricted.restricted(lists))
        return other

    def total(self, graph: Sequence[int]) -> float:
        """The score of a whole graph."""
        return math.fsum(self.scores(list(enumerate(graph))))

    def scores(self, families: Sequence[tuple[int, int]]) -> list[float]:
        """The score of each family."""
        unscored = [family for family in families if family not in self._cache]
        if unscored and self._gaussians:
            continuous = [family for family in unscored if not self._cardinalities[family[0]]]
            with_members = [(child, members(parents)) for child, parents in continuous]
            self._cache.update(zip(continuous, self._gaussians.scores(with_members)))
            unscored = [family for family in unscored if family not in self._cache]
        for child, mask in unscored:
            parents = members(mask)
            likelihoods = self._likelihoods[child]
            if likelihoods and self._cells(child, parents) <= MAX_FAMILY:
                self._cache[child, mask] = likelihoods.score(child, parents)
        unscored = [family for family in unscored if family not in self._cache]
        if unscored:
            requests = [Families(child, members(parents)) for child, parents in unscored]
            for family, counts in zip(unscored, self.task.rows.families(requests)):
                self._cache[family] = float(self.task.score.score(counts)[0])
        return [self._cache[family] for family in families]

    def addition_gains(self, families: Sequence[tuple[int, int]]) -> list[Array]:
        """For each family, the gain from adding each variable as a parent; -inf if not allowed.

        At the time limit the remaining candidates go uncounted, as if they were not allowed.
        """
        requests = []
        positions = []  # for each request, the position of its family in `families`
        gains = [np.full(self.size, -np.inf) for _ in families]
        for position, (child, mask) in enumerate(families):
            if self.task.monitor.expired:
                break
            if not self.task.cardinalities[child]:
                gains[position] = self._gaussian_gains(child, mask)
                continue
            parents = members(mask)
            cells, likelihoods = self._cells(child, parents), self._likelihoods[child]
            allowed = self._may_add(child, parents, cells)
            if likelihoods and cells <= MAX_FAMILY and likelihoods.can_extend(cells):
                score, found = likelihoods.score_and_gains(child, parents)
                self._cache.setdefault((child, mask), score)
                gains[position][likelihoods.candidates] = found
                gains[position][~allowed] = -np.inf
                continue
            for request in self._addition_requests(child, parents, allowed, cells):
                requests.append(request)
                positions.append(position)

        for position, request, counts in zip(positions, requests, self._count(requests)):
            scores = self.task.score.score(counts)
            self._cache.setdefault(families[position], float(scores[0]))
            candidates = list(request.candidates[1:])
            gains[position][candidates] = scores[1:] - scores[0]  # type: ignore[index]
        return gains

    def _gaussian_gains(self, child: int, mask: int) -> Array:
        """The gain from adding each variable to the parents of a continuous one."""
        assert self._gaussians is not None
        constraints, parents = self.task.constraints, members(mask)
        if len(parents) >= constraints.max_parents:
            return np.full(self.size, -np.inf)
        groups = math.prod(self.task.cardinalities[parent] or 1 for parent in parents)
        allowed = self._allowed[child] & (self._cardinalities <= MAX_GROUPS // groups)
        allowed[parents] = False

        scores = np.where(allowed, self._gaussians.scores_with_each(child, parents), -np.inf)
        discrete = np.flatnonzero(allowed & (self._cardinalities > 1)).tolist()
        families = [(child, mask | 1 << candidate) for candidate in discrete]
        score, *scores[discrete] = self.scores([(child, mask), *families])

        # Where columns are nearly collinear, two ways to one score differ by more than `epsilon`,
        # and a search could go round in circles. So a family that may be chosen keeps its first.
        helpful = np.flatnonzero(scores > score)
        scores[helpful] = [
            self._cache.setdefault((child, mask | 1 << candidate), extended_score)
            for candidate, extended_score in zip(helpful.tolist(), scores[helpful].tolist())
        ]
        return scores - score

    def _addition_requests(
        self, child: int, parents: list[int], allowed: Any, cells: int
    ) -> list[Families]:
        """Requests to count a family with each parent that may be added to it.

        Each request begins with the family as it is, from which the gains are measured.
        """
        candidates = np.flatnonzero(allowed).tolist()
        largest_table = min(cells * int(self._cardinalities.max()), MAX_FAMILY)
        per_request = max(_MAX_REQUEST // largest_table, 1)
        requests = []
        for start in range(0, len(candidates), per_request):
            batch = candidates[start : start + per_request]
            requests.append(Families(child, parents, [None, *batch]))
        return requests

    def _may_add(self, child: int, parents: list[int], cells: int) -> Any:
        """Which variables may be added to the parents of a discrete one."""
        has_room = len(parents) < self.task.constraints.max_parents
        most_states = MAX_FAMILY // cells if has_room else 0
        allowed = self._allowed[child] & (self._cardinalities <= most_states)
        allowed[parents] = False
        return allowed

    def _cells(self, child: int, parents: list[int]) -> int:
        return math.prod([self.task.cardinalities[variable] for variable in (*parents, child)])

    def _count(self, requests: Sequence[Families]) -> Iterator[Counts]:
        """The counts for each request, until the time limit passes."""
        for start in range(0, len(requests), _REQUESTS_PER_BATCH):
            if self.task.monitor.expired:
                return
            yield from self.task.rows.families(requests[start : start + _REQUESTS_PER_BATCH])
