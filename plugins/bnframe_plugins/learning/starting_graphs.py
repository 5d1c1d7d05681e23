"""The graphs from which structural EM starts: Chow and Liu's tree, and hidden common causes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from bnframe.plugin import Constraints, Counts, Model, Task
from bnframe_plugins.learning.graph import Graph
from bnframe_plugins.learning.trees import maximum_forest, pair_information

_MAX_NEIGHBOURHOODS = 12  # in which a hidden variable is tried

Parents = Sequence[tuple[int, ...]]


def within_constraints(
    graphs: Iterable[Sequence[Sequence[int]]], constraints: Constraints
) -> list[Parents]:
    """The distinct graphs that remain when each of these is made to obey the constraints."""
    distinct: list[Parents] = []
    for graph in graphs:
        admitted = Graph(constraints, graph).parents
        if admitted not in distinct:
            distinct.append(admitted)
    return distinct


def chow_liu_forests(task: Task) -> list[Parents]:
    """Chow and Liu's tree over the observed variables, first pruned and then whole.

    The pruned tree has only the arcs that raise the score.
    """
    variables = range(len(task.names))
    observed = [variable for variable in variables if variable not in task.hidden]
    weights, _ = pair_information(task, observed, given=[])
    tree = maximum_forest(task, observed, weights)
    whole = [tree.get(child, []) for child in variables]

    pruned = list(whole)
    arcs = []
    for child, [parent] in tree.items():
        if task.cardinalities[child]:
            arcs.append((parent, child))
            continue
        # A continuous parent adds a slope, and a discrete one a mean and an sd for each new state.
        added_parameters = 2 * (task.cardinalities[parent] - 1) if task.cardinalities[parent] else 1
        price = task.score.penalty(task.rows.size)  # type: ignore[attr-defined]
        if weights.get((min(parent, child), max(parent, child)), 0) <= price * added_parameters:
            pruned[child] = []
    for (parent, child), table in zip(arcs, task.rows.counts(arcs)):
        # Both families are scored on the same rows. Without its parent, the child has one
        # configuration, and zeros pad its counts to the same shape.
        table_without_arc = np.zeros_like(table)
        table_without_arc[0] = table.sum(axis=0)
        configurations = np.array([len(table), 1.0])
        tables, parents = np.stack([table, table_without_arc]), [(task.names[parent],), ()]
        counts = Counts(tables, configurations, task.rows.size, task.names[child], parents)
        score_with_arc, score_without_arc = task.score.score(counts)
        if score_with_arc <= score_without_arc:
            pruned[child] = []
    return within_constraints([pruned, whole], task.constraints)


def placements(model: Model, hidden: int, task: Task) -> list[Parents]:
    """Graphs in which a hidden variable causes all observed variables, or one neighbourhood.

    A hidden cause leaves its effects densely linked (Elidan, Lotner, Friedman and Koller, 2000),
    so the neighbourhoods with the most arcs for each member are tried.
    """
    observed = set(range(len(model))).difference(task.hidden)
    neighbourhoods = []
    for variable in sorted(observed):
        neighbourhood = {variable, *model.parents[variable], *model.children[variable]} & observed
        if len(neighbourhood) > 2:
            neighbourhoods.append(neighbourhood)

    def arcs_per_member(group: set[int]) -> float:
        arcs = sum(len(group.intersection(model.parents[member])) for member in group)
        return arcs / len(group)

    neighbourhoods.sort(key=arcs_per_member, reverse=True)
    groups = [observed, *neighbourhoods[:_MAX_NEIGHBOURHOODS]]
    return [_with_common_cause(model.parents, group, hidden) for group in groups]


def _with_common_cause(graph: Parents, group: set[int], cause: int) -> Parents:
    """The graph with the arcs within a group replaced by an arc from `cause` to each member."""
    changed = list(graph)
    for member in group:
        outside_parents = [parent for parent in graph[member] if parent not in group]
        changed[member] = (*outside_parents, cause)
    return changed
