"""Learners of trees: Chow and Liu's, and the naive and tree-augmented Bayes classifiers.

Chow and Liu (1968) find the tree of greatest likelihood:

1. Weigh each pair of variables by its mutual information.
2. Find the maximum spanning tree.
3. Choose a root, and direct the edges away from it.

If the constraints allow some arc in one direction only, steps 2 and 3 become the search for a
maximum branching (see `branching`).

Naive Bayes makes the class the only parent of every other variable, the features. Tree-augmented
naive Bayes adds Chow and Liu's tree over the features, with each pair weighed by its conditional
mutual information given the class.

Where a pair has a continuous variable, its weight is what the other adds to the log-likelihood of
that variable's regression, which is the mutual information of a Gaussian model.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe import DeclinedError
from bnframe.plugin import Fit, Gaussian, Task, option
from bnframe_plugins.learning.branching import maximum_branching
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import (
    Frequencies,
    Smoothed,
    counts_of_families,
    families_of,
)
from bnframe_plugins.learning.g_tests import information
from bnframe_plugins.learning.gaussian_scoring import gain_from_parent
from bnframe_plugins.learning.scoring import MAX_FAMILY

# Pairs are counted in batches, and the time limit is checked between them. The work of counting a
# pair is reckoned as the cells of its table, plus the rows, plus a fixed overhead.
_WORK_PER_BATCH = 2**25
_OVERHEAD_PER_PAIR = 10_000
_MAX_LISTED = 6  # variables that a note names

_Pair = tuple[int, int]
Weights = dict[_Pair, float]


@dataclass(frozen=True)
class NaiveBayes:
    """A classifier in which the class is the only parent of every other variable."""

    capabilities = frozenset({"structure", "classifier", "missing"})
    kinds = frozenset({"dense", Gaussian.kind})

    def learn(self, task: Task) -> Fit:
        return Fit(_naive_bayes_graph(task))


@dataclass(frozen=True)
class TreeAugmented(Smoothed):
    """Naive Bayes, plus a tree over the other variables (Friedman, Geiger and Goldszmidt, 1997).

    A second parent divides each class's rows among more cells, so the tables are noisier than
    naive Bayes's. Each is therefore shrunk towards the naive Bayes table, which acts as its prior.
    """

    capabilities = frozenset({"structure", "classifier", "missing"})
    kinds = frozenset({"dense", Gaussian.kind})

    shrinkage: float = option(3.0, "Rows' worth of pull towards naive Bayes, if smoothing", low=0)

    def learn(self, task: Task) -> Fit:
        assert task.class_variable is not None
        naive_graph = _naive_bayes_graph(task)
        features = list(range(len(task.names)))
        features.remove(task.class_variable)
        weights, notes = pair_information(task, features, given=[task.class_variable])
        tree = maximum_forest(task, features, weights)
        graph = [(*parents, *tree.get(child, ())) for child, parents in enumerate(naive_graph)]

        naive_tables = self.tables(task, counts_of_families(task, families_of(naive_graph)))
        prior = {}
        if self.smoothing:
            for child in filter(task.cardinalities.__getitem__, tree):
                # The added axis is for the parent in the tree, whose states all get the same prior.
                prior[child] = self.shrinkage * naive_tables[child][..., None, :]

        task = replace(task, parents=graph, prior=prior, searched=True)
        estimator = Frequencies if task.rows.complete else ExpectationMaximisation
        fit = estimator(self.smoothing).learn(task)
        return replace(fit, notes=[*notes, *fit.notes])


@dataclass(frozen=True)
class ChowLiu:
    """The tree of greatest likelihood (Chow and Liu, 1968)."""

    capabilities = frozenset({"structure", "missing"})
    kinds = frozenset({"dense", Gaussian.kind})

    def learn(self, task: Task) -> Fit:
        variables = range(len(task.names))
        weights, notes = pair_information(task, variables, given=[])
        tree = maximum_forest(task, variables, weights)
        return Fit([tree.get(child, []) for child in variables], notes=notes)


def _naive_bayes_graph(task: Task) -> list[list[int]]:
    """Each variable's parents: the class, wherever the constraints allow that arc."""
    assert task.class_variable is not None
    if not task.cardinalities[task.class_variable]:
        name = task.names[task.class_variable]
        raise DeclinedError(
            f"the class {name} is continuous, and this classifier needs states; leave out "
            f"`learner` or `continuous`, or use `categorical={[name]!r}`"
        )
    graph: list[list[int]] = [[] for _ in task.names]
    for child, parents in enumerate(graph):
        if task.constraints.allowed[task.class_variable, child]:
            parents.append(task.class_variable)
    return graph


def pair_information(
    task: Task, variables: Sequence[int], given: Sequence[int]
) -> tuple[Weights, list[str]]:
    """The `information` of each pair that may be linked, and a note on those that are too large.

    A pair is weighed on the rows that have both. At the time limit, the rest are left out, except
    that the ends of a required arc always have a weight.
    """
    if task.constraints.max_parents <= len(given):
        return {}, []

    weights: Weights = {}
    is_required = task.constraints.required | task.constraints.required.T
    for first, second in np.argwhere(np.triu(is_required)).tolist():
        if first in variables and second in variables:
            weights[first, second] = 0.0

    too_large: list[_Pair] = []
    for batch in _batches_of_pairs(task, variables, given, too_large):
        if task.monitor.expired:
            break
        weights |= _information_of_pairs(task, batch, given)
    return weights, _too_large_notes(task, too_large)


def _information_of_pairs(task: Task, pairs: Sequence[_Pair], given: Sequence[int]) -> Weights:
    sizes = task.cardinalities
    weights = {}
    discrete = [(first, second) for first, second in pairs if sizes[first] and sizes[second]]
    for pair, table in zip(discrete, task.rows.counts([(*given, *pair) for pair in discrete])):
        weights[pair] = information(table.reshape(-1, *table.shape[-2:]))

    others = [pair for pair in pairs if pair not in weights]
    if others:
        for pair, moments in zip(others, task.rows.moments([(*given, *pair) for pair in others])):
            states = max(sizes[pair[0]], sizes[pair[1]])
            weights[pair] = max(gain_from_parent(moments, states), 0.0)
    return weights


def _batches_of_pairs(
    task: Task, variables: Sequence[int], given: Sequence[int], too_large: list[_Pair]
) -> Iterator[list[_Pair]]:
    """The pairs to count, in batches. Those left out for their size are added to `too_large`."""
    max_cells = max(MAX_FAMILY, task.rows.size)  # more rows can fill a larger table
    work_for_rows = min(task.rows.size, _WORK_PER_BATCH // 64)
    batch = []
    work = 0.0
    for pair in itertools.combinations(variables, 2):
        cells = math.prod(task.cardinalities[variable] or 1 for variable in (*given, *pair))
        if cells > max_cells:
            too_large.append(pair)
            continue
        batch.append(pair)
        work += cells + work_for_rows + _OVERHEAD_PER_PAIR
        if work >= _WORK_PER_BATCH:
            yield batch
            batch = []
            work = 0.0
    yield batch


def _too_large_notes(task: Task, pairs: Sequence[_Pair]) -> list[str]:
    """A note that names the variable with more states in each pair, or no note if there is none."""
    if not pairs:
        return []
    larger_ends = [max(pair, key=lambda variable: task.cardinalities[variable]) for pair in pairs]
    names = [task.names[variable] for variable in dict.fromkeys(larger_ends)]
    listed = ", ".join(names[:_MAX_LISTED])
    if len(names) > _MAX_LISTED:
        listed += ", ..."
    return [f"arcs that need a table of over {MAX_FAMILY:,} cells were not considered for {listed}"]


def maximum_forest(task: Task, variables: Sequence[int], weights: Weights) -> dict[int, list[int]]:
    """The heaviest forest over the pairs that have a weight, within the task's constraints.

    The result maps each variable that has a parent to a list of that one parent.
    """
    allowed = task.constraints.allowed
    if all(allowed[first, second] and allowed[second, first] for first, second in weights):
        return _maximum_spanning_forest(variables, weights)

    # Where directions matter, the spanning tree becomes a branching.
    matrix = np.full(allowed.shape, -np.inf)
    for (first, second), weight in weights.items():
        matrix[first, second] = matrix[second, first] = weight
    bonus = sum(weights.values()) + 1  # makes a required arc outweigh all other arcs together
    matrix = np.where(allowed, matrix + bonus * task.constraints.required, -np.inf)
    return {child: [parent] for child, parent in maximum_branching(matrix).items()}


def _maximum_spanning_forest(variables: Sequence[int], weights: Weights) -> dict[int, list[int]]:
    """The maximum spanning forest, with each tree directed away from its first variable."""
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(variables)
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items())
    forest = nx.maximum_spanning_tree(graph)
    parents = {}
    for tree in nx.connected_components(forest):
        for parent, child in nx.bfs_edges(forest, min(tree)):
            parents[child] = [parent]
    return parents
