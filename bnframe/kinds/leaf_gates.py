"""Exact posteriors of many gates, where a question about all of them at once is too large.

A target that is not an ancestor of a finding or of another target has no bearing on the rest of
the question, so it can be asked about alone. If its causes are independent given the findings, it
needs no question at all: its posterior follows from theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnframe.core.gates import NoisyMax
from bnframe.core.limits import MAX_ACCUMULATORS
from bnframe.core.model import Model
from bnframe.core.queries import Beliefs, Query
from bnframe.core.tables import Array
from bnframe.kinds.chains import accumulator_count, gates_of
from bnframe.kinds.simplification import simplify, strongest_of_all
from bnframe.kinds.treewidth import least_cluster_width

_MAX_ACCUMULATORS_IN_ALL = 5 * MAX_ACCUMULATORS
_WIDEST_TOGETHER = 10  # variables in a cluster


def leaf_gates_are_entangled(model: Model, query: Query) -> bool:
    """Whether the leaf gates share so many causes that one at a time is surely the quicker way."""
    leaves = _leaf_gates(model, query, gates_of(model))
    if accumulator_count(model, leaves) > MAX_ACCUMULATORS:
        return True
    return least_cluster_width(model, leaves, query.evidence) > _WIDEST_TOGETHER


def marginals_one_by_one(
    model: Model, query: Query, solve: Callable[[Query], Beliefs]
) -> Beliefs | None:
    """Answer by several smaller questions to `solve`, or return None if that would not help."""
    gates = gates_of(model)
    leaves = _leaf_gates(model, query, gates)
    if not leaves:
        return None
    causes = {cause for leaf in leaves for cause in model.parents[leaf]} - query.evidence.keys()
    simpler, simpler_query, _ = simplify(model, replace(query, targets=sorted(causes)))
    component = _components(simpler, simpler_query)

    independent, dependent = [], []
    for leaf in leaves:
        components = [component[cause] for cause in model.parents[leaf] if cause in causes]
        if len(set(components)) == len(components):
            independent.append(leaf)
        else:
            dependent.append(leaf)
    if dependent == list(query.targets) and len(dependent) == 1:
        return None
    shared = accumulator_count(simpler, gates_of(simpler))
    if shared * len(dependent) + accumulator_count(model, dependent) > _MAX_ACCUMULATORS_IN_ALL:
        return None

    others = set(query.targets).difference(leaves)
    for leaf in independent:
        others.update(causes.intersection(model.parents[leaf]))
    beliefs = solve(replace(query, targets=sorted(others)))
    marginals = {variable: beliefs.marginals[variable] for variable in others}
    for variable, state in query.evidence.items():
        marginals[variable] = np.eye(1, model.cardinalities[variable], state)[0]
    for leaf in independent:
        marginals[leaf] = _marginal(gates[leaf], [marginals[c] for c in model.parents[leaf]])
    for leaf in dependent:
        marginals[leaf] = solve(replace(query, targets=[leaf])).marginals[leaf]
    return replace(beliefs, marginals={target: marginals[target] for target in query.targets})


def _leaf_gates(model: Model, query: Query, gates: Mapping[int, NoisyMax]) -> list[int]:
    """The targets that are gates, and that nothing else in the question depends on."""
    parents_of_targets = {parent for target in query.targets for parent in model.parents[target]}
    needed = set(model.ancestors([*parents_of_targets, *query.evidence, *query.likelihood]))
    return [v for v in query.targets if v in gates and model.parents[v] and v not in needed]


def _components(model: Model, query: Query) -> dict[int, int]:
    """Number the parts of the moral ancestral graph that remain without the observed variables.

    Variables in different parts are independent given the findings.
    """
    neighbours: dict[int, list[int]] = {}
    for variable in model.ancestors(query.variables):
        family = [member for member in model.family(variable) if member not in query.evidence]
        for member in family:  # joining each to the first is enough to connect them
            neighbours.setdefault(member, []).append(family[0])
            neighbours[family[0]].append(member)

    component: dict[int, int] = {}
    for start in neighbours:
        pending = [start]
        while pending:
            variable = pending.pop()
            if variable not in component:
                component[variable] = start
                pending += neighbours[variable]
    return component


def _marginal(gate: NoisyMax, cause_marginals: Sequence[Array]) -> Array:
    """A gate's distribution, if its causes are independent and have these distributions."""
    weighted_rows = np.concatenate([*cause_marginals, [1.0]])[:, None] * gate.rows
    effects = np.add.reduceat(weighted_rows, np.cumsum([0, *gate.parent_sizes]))
    return strongest_of_all(effects, gate.order)
