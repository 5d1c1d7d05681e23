"""The graph of highest score, by dynamic programming (Silander and Myllymäki, 2006).

1. Score each variable with every set of parents (see `local_scores`).
2. For each variable and each set of candidates, find its best parents among those.
3. Every graph has a sink. So the best graph over a set of variables is, for one of them, the best
   graph over the others, with that one's best parents among the others. Find that sink for every
   set, from the smallest up.
4. Peel the sinks off the whole set, which gives each variable its parents.

Time and memory double with each variable. `boss` runs first, so that there is a graph to return at
the time limit, and the report says how close it came.

Sets of variables are masks, as in `scoring`. They index the arrays here.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnframe import TooLargeError
from bnframe.plugin import Array, Fit, Gaussian, Task, check_memory
from bnframe_plugins.learning.boss import Boss
from bnframe_plugins.learning.hill_climb import fit_of
from bnframe_plugins.learning.local_scores import LocalScores, by_bit, sums_over_members
from bnframe_plugins.learning.scoring import Scorer, mask_of, members

_MAX_VARIABLES = 24
_WORKING_ARRAYS = 7  # with a number for each set, beside the one that each variable has
_REMEDY = 'use `learner="boss"`'


@dataclass(frozen=True)
class ExactSearch:
    """Unknown structure, complete rows, up to about 20 variables: the best of all graphs."""

    capabilities = frozenset({"structure", "interventions"})
    kinds = frozenset({"dense", Gaussian.kind})

    def learn(self, task: Task) -> Fit:
        size = len(task.names)
        if size > _MAX_VARIABLES:
            raise TooLargeError(
                f"the exact search takes at most {_MAX_VARIABLES} variables, and there are {size}; "
                f"leave some out with `ignore`, or {_REMEDY}"
            )
        needed = 8 * (size + _WORKING_ARRAYS) << size
        check_memory(f"an exact search over {size} variables", needed, task.max_memory, _REMEDY)
        scorer = Scorer(task)
        local_scores = LocalScores(scorer)
        heuristic = Boss().learn(task)

        best_scores = []
        for child, name in enumerate(task.names):
            task.monitor.report(heuristic, f"scoring all sets of parents for {name}")
            best_scores.append(_best_of_subsets(local_scores.of(child)))
            if task.monitor.expired:
                return replace(heuristic, converged=False)

        graph = _peel_sinks(_best_sinks(best_scores), best_scores, scorer.epsilon)
        gain = scorer.total(graph) - scorer.total(list(map(mask_of, heuristic.parents)))
        if gain <= scorer.epsilon:
            return replace(heuristic, notes=["no graph scores higher than the one that boss finds"])
        return replace(
            fit_of(graph), notes=[f"this graph scores {gain:,.3f} more than that of boss"]
        )


def _best_of_subsets(scores: Array) -> Array:
    """Replace the score of each set by the highest among its subsets, in place."""
    for variable in range(len(scores).bit_length() - 1):
        without, with_it = by_bit(scores, variable)
        np.maximum(with_it, without, out=with_it)
    return scores


def _best_sinks(best_scores: list[Array]) -> Any:
    """For each set of variables, a sink of the best graph over them."""
    set_sizes = sums_over_members(np.ones(len(best_scores)))
    graph_scores = np.where(set_sizes == 0, 0.0, -np.inf)
    sinks = np.zeros(len(set_sizes), np.int8)
    for set_size in range(len(best_scores)):
        smaller_sets = np.flatnonzero(set_sizes == set_size)
        for sink, best in enumerate(best_scores):
            others = smaller_sets[smaller_sets & (1 << sink) == 0]
            whole, scores = others | (1 << sink), graph_scores[others] + best[others]
            is_better = scores > graph_scores[whole]
            graph_scores[whole[is_better]] = scores[is_better]
            sinks[whole[is_better]] = sink
    return sinks


def _peel_sinks(sinks: Any, best_scores: list[Array], epsilon: float) -> list[int]:
    """The best graph. A sink's parents are the candidates without which its best score falls."""
    graph = [0] * len(best_scores)
    remaining = len(sinks) - 1
    while remaining:
        sink = int(sinks[remaining])
        remaining ^= 1 << sink
        best, parents = best_scores[sink], remaining
        for candidate in members(remaining):
            if best[parents ^ (1 << candidate)] >= best[remaining] - epsilon:
                parents ^= 1 << candidate
        graph[sink] = parents
    return graph
