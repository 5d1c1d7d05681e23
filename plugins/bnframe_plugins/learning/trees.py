"""Learners of trees: Chow and Liu's, and the naive and tree-augmented Bayes classifiers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe.plugin import Array, Fit, Task, option
from bnframe_plugins.learning.branching import maximum_branching
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Frequencies, Smoothed
from bnframe_plugins.learning.scoring import MAX_FAMILY

_BATCH = 2**25  # cells and rows that are counted between two looks at the clock
_PER_PAIR = 10_000  # what a pair costs besides, in the same units

Weights = dict[tuple[int, int], float]


@dataclass(frozen=True)
class NaiveBayes:
    """A classifier in which the class is the only parent of every other variable."""

    capabilities = frozenset({"structure", "classifier", "missing"})

    def learn(self, task: Task) -> Fit:
        return Fit(_class_arcs(task))


@dataclass(frozen=True)
class TreeAugmented(Smoothed):
    """Naive Bayes, plus a tree over the other variables (Friedman, Geiger and Goldszmidt, 1997).

    A second parent spreads a class's rows thin, so each table is drawn towards naive Bayes's.
    """

    capabilities = frozenset({"structure", "classifier", "missing"})

    shrinkage: float = option(3.0, "Rows' worth of pull towards naive Bayes, if smoothing", low=0)

    def learn(self, task: Task) -> Fit:
        assert task.class_variable is not None
        features = [v for v in range(len(task.names)) if v != task.class_variable]
        weights, notes = pair_information(task, features, [task.class_variable])
        tree = heaviest_forest(task, features, weights)
        naive = _class_arcs(task)
        parents = [(*own, *tree.get(child, ())) for child, own in enumerate(naive)]
        simpler = self.tables(task, task.rows.counts([(*own, v) for v, own in enumerate(naive)]))
        prior = {v: self.shrinkage * simpler[v][..., None, :] for v in tree if self.smoothing}
        estimator = Frequencies if task.rows.complete else ExpectationMaximisation
        fit = estimator(self.smoothing).learn(replace(task, parents=parents, prior=prior))
        return replace(fit, notes=[*notes, *fit.notes])


@dataclass(frozen=True)
class ChowLiu:
    """The tree of greatest likelihood (Chow and Liu, 1968)."""

    capabilities = frozenset({"structure", "missing"})

    def learn(self, task: Task) -> Fit:
        variables = range(len(task.names))
        weights, notes = pair_information(task, variables, [])
        tree = heaviest_forest(task, variables, weights)
        return Fit([tree.get(child, []) for child in variables], notes=notes)


def information(table: Array) -> float:
    """The mutual information of the last two axes given the first, times the number of rows."""
    rows = table.sum(2, keepdims=True)
    columns = table.sum(1, keepdims=True)
    expected = rows * columns / np.maximum(rows.sum(1, keepdims=True), 1e-300)
    seen = table > 0
    return max(float((table[seen] * np.log(table[seen] / expected[seen])).sum()), 0.0)


def _class_arcs(task: Task) -> list[list[int]]:
    target, allowed = task.class_variable, task.constraints.allowed
    assert target is not None
    return [[target] if allowed[target, child] else [] for child in range(len(task.names))]


def pair_information(
    task: Task, variables: Sequence[int], given: Sequence[int]
) -> tuple[Weights, list[str]]:
    """The `information` of each pair that may be linked, and a note on those that are too large.

    A pair is weighed on the rows that have both. At the time limit, the rest are left out.
    """
    if task.constraints.max_parents <= len(given):
        return {}, []
    required = task.constraints.required | task.constraints.required.T
    forced = np.argwhere(np.triu(required)).tolist()
    weights = {(a, b): 0.0 for a, b in forced if a in variables and b in variables}
    too_large: dict[str, None] = {}

    def cells(pair: tuple[int, int]) -> int:
        return math.prod(task.cardinalities[variable] for variable in (*given, *pair))

    def batches() -> Iterator[list[tuple[int, int]]]:
        batch, work = [], 0.0
        for pair in itertools.combinations(variables, 2):
            if cells(pair) > max(MAX_FAMILY, task.rows.size):  # more rows can fill a larger table
                too_large[task.names[max(pair, key=task.cardinalities.__getitem__)]] = None
                continue
            batch.append(pair)
            work += cells(pair) + min(task.rows.size, _BATCH // 64) + _PER_PAIR
            if work >= _BATCH:
                yield batch
                batch, work = [], 0.0
        yield batch

    for batch in batches():
        if task.monitor.expired:
            break
        for pair, table in zip(batch, task.rows.counts([(*given, *pair) for pair in batch])):
            weights[pair] = information(table.reshape(-1, *table.shape[-2:]))
    names = ", ".join(list(too_large)[:6]) + (", ..." if len(too_large) > 6 else "")
    note = f"arcs that need a table of over {MAX_FAMILY:,} cells were not considered for {names}"
    return weights, [note] if too_large else []


def heaviest_forest(task: Task, variables: Sequence[int], weights: Weights) -> dict[int, list[int]]:
    """Each variable's parent in the heaviest forest over the pairs that have a weight."""
    import networkx as nx

    allowed, required = task.constraints.allowed, task.constraints.required
    if all(allowed[a, b] and allowed[b, a] for a, b in weights):
        graph: nx.Graph[int] = nx.Graph()
        graph.add_nodes_from(variables)
        graph.add_weighted_edges_from((a, b, weight) for (a, b), weight in weights.items())
        forest = nx.maximum_spanning_tree(graph)
        roots = [min(tree) for tree in nx.connected_components(forest)]
        return {child: [parent] for root in roots for parent, child in nx.bfs_edges(forest, root)}

    # Where directions matter, the spanning tree becomes a branching.
    matrix = np.full(allowed.shape, -np.inf)
    for (a, b), weight in weights.items():
        matrix[a, b] = matrix[b, a] = weight
    bonus = sum(weights.values()) + 1
    matrix = np.where(allowed, matrix + bonus * required, -np.inf)
    return {child: [parent] for child, parent in maximum_branching(matrix).items()}
