"""Learners of trees: Chow and Liu's, and the naive and tree-augmented Bayes classifiers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe.plugin import Array, Fit, Task, option
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Frequencies, Smoothed

_BATCH = 10_000  # pairs counted at a time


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
        tree = _tree(task, features, [task.class_variable])
        naive = _class_arcs(task)
        parents = [(*own, *tree.get(child, ())) for child, own in enumerate(naive)]
        simpler = self.tables(task, task.rows.counts([(*own, v) for v, own in enumerate(naive)]))
        prior = {v: self.shrinkage * simpler[v][..., None, :] for v in tree if self.smoothing}
        estimator = Frequencies if task.rows.complete else ExpectationMaximisation
        return estimator(self.smoothing).learn(replace(task, parents=parents, prior=prior))


@dataclass(frozen=True)
class ChowLiu:
    """The tree of greatest likelihood (Chow and Liu, 1968)."""

    capabilities = frozenset({"structure", "missing"})

    def learn(self, task: Task) -> Fit:
        tree = _tree(task, range(len(task.names)), [])
        return Fit([tree.get(child, []) for child in range(len(task.names))])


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


def _tree(task: Task, variables: Sequence[int], given: Sequence[int]) -> dict[int, list[int]]:
    """Each variable's parent in the heaviest tree. A pair is weighed on the rows that have both."""
    import networkx as nx

    if task.constraints.max_parents <= len(given) or not variables:
        return {}
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(variables)
    pairs = itertools.combinations(variables, 2)
    while batch := list(itertools.islice(pairs, _BATCH)):
        for pair, table in zip(batch, task.rows.counts([(*given, *pair) for pair in batch])):
            graph.add_edge(*pair, weight=information(table.reshape(-1, *table.shape[-2:])))
    allowed, required = task.constraints.allowed, task.constraints.required
    if all(allowed[a, b] and allowed[b, a] for a, b in graph.edges):
        arcs = nx.bfs_edges(nx.maximum_spanning_tree(graph), variables[0])
        return {child: [parent] for parent, child in arcs}
    # Where directions matter, the spanning tree becomes Edmonds's branching.
    directed: nx.DiGraph[int] = nx.DiGraph()
    bonus = graph.size("weight") + 1
    for a, b in graph.to_directed().edges:
        if allowed[a, b]:
            directed.add_edge(a, b, weight=graph[a][b]["weight"] + bonus * required[a, b])
    return {child: [parent] for parent, child in nx.maximum_branching(directed).edges}
