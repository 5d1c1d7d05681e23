"""The stages of the `clustering` backend: from the moral graph to the messages between clusters."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Model, Query, Trace
from bnframe_plugins.inference.factors import Factor
from bnframe_plugins.inference.junction_tree import ClusterRecord
from bnframe_plugins.inference.planning import Plan
from bnframe_plugins.inference.traces import add_relevant_part, assignment, names_of

_Edge = frozenset[int]


def add_stages(
    trace: Trace, model: Model, query: Query, plan: Plan, records: Sequence[ClusterRecord]
) -> None:
    """Add all the stages. The records are those of the clusters, children first."""
    add_relevant_part(trace, model, query)
    edges = _moral_edges(model, model.ancestors(query.variables))
    trace.add(
        "The moral graph",
        "Each arc becomes an edge, and the parents of each variable are married. So every table's "
        "variables are all joined.",
        ["between", "because"],
        ([names_of(model, edge), reason] for edge, reason in edges.items()),
    )
    trace.add(
        "The elimination order",
        "Each variable in turn is taken out, and the neighbours that it still has are joined. Any "
        "new edges are the fill-in, which triangulates the graph.",
        ["variable", "neighbours", "fill-in"],
        _elimination_rows(model, plan, set(edges)),
    )
    trace.add(
        "The clusters and their tree",
        "A variable and those neighbours form a cluster, unless a larger one holds them all. Each "
        "cluster but a root is joined to a later one, by the separator of the variables that they "
        "share. Each table goes to one cluster that has all its variables.",
        ["cluster", "variables", "tables of", "joined to", "separator"],
        _cluster_rows(model, records),
    )
    _add_messages(trace, model, records)
    _add_potentials(trace, model, records)


def _moral_edges(model: Model, variables: Sequence[int]) -> Mapping[_Edge, str]:
    """Each edge, with its reason. A variable with one state is in no factor, and has no edge."""
    edges: dict[_Edge, str] = {}
    for child in variables:
        for parent in model.parents[child]:
            edges[frozenset((parent, child))] = "an arc"
    for child in variables:
        for pair in itertools.combinations(model.parents[child], 2):
            edges.setdefault(frozenset(pair), f"both are parents of {model.names[child]}")
    sizes = model.cardinalities
    return {edge: why for edge, why in edges.items() if all(sizes[each] > 1 for each in edge)}


def _elimination_rows(model: Model, plan: Plan, edges: set[_Edge]) -> Iterator[list[Any]]:
    for variable, neighbours in plan.separators.items():
        pairs = map(frozenset, itertools.combinations(neighbours, 2))
        fill = [pair for pair in pairs if pair not in edges]
        edges.update(fill)
        new_edges = [" - ".join(names_of(model, pair)) for pair in fill]
        yield [model.names[variable], names_of(model, neighbours), new_edges]


def _cluster_rows(model: Model, records: Sequence[ClusterRecord]) -> Iterator[list[Any]]:
    # A factor's variable is the last of its scope, unless that has a single state.
    for number, record in enumerate(records, start=1):
        owners = names_of(model, {factor.scope[-1] for factor in record.factors})
        parent = "" if record.parent is None else record.parent + 1
        separator = names_of(model, record.separator)
        yield [number, names_of(model, record.posterior.scope), owners, parent, separator]


def _add_messages(trace: Trace, model: Model, records: Sequence[ClusterRecord]) -> None:
    def rows() -> Iterator[list[Any]]:
        senders = [pair for pair in enumerate(records, start=1) if pair[1].parent is not None]
        for name, order in (("collect", senders), ("distribute", senders[::-1])):
            for number, record in order:
                ends, potential = [number, (record.parent or 0) + 1], record.collected
                if name == "distribute":
                    ends, potential = ends[::-1], record.posterior
                if potential is not None:
                    for states, value in _entries(_summed_to(potential, record.separator)):
                        yield [name, *ends, assignment(trace, model, states), value]

    trace.add(
        "The messages",
        "To collect, a cluster multiplies its tables, its findings and the messages that it has, "
        "and sums that down to the separator. A root's product then sums to the probability of the "
        "findings. To distribute, a cluster sends back the separator's posterior.",
        ["pass", "from", "to", "separator", "value"],
        rows(),
    )


def _add_potentials(trace: Trace, model: Model, records: Sequence[ClusterRecord]) -> None:
    def rows() -> Iterator[list[Any]]:
        for number, record in enumerate(records, start=1):
            collected = record.collected or record.posterior
            for (states, value), (_, posterior) in zip(
                _entries(collected), _entries(record.posterior)
            ):
                if value:
                    shown = None if record.collected is None else value
                    yield [number, assignment(trace, model, states), shown, posterior]

    text = (
        "A cluster multiplies what it collected by the message that comes back, over the one that "
        "it sent. That gives its posterior, from which a target's is a sum. Rows of 0 are left out."
    )
    if any(record.collected is None for record in records):
        text += " The findings are so improbable that what was collected is too small to show."
    trace.add("The potentials", text, ["cluster", "states", "collected", "posterior"], rows())


def _summed_to(potential: Factor, variables: Sequence[int]) -> Factor:
    others = tuple(axis for axis, each in enumerate(potential.scope) if each not in variables)
    kept = tuple(each for each in potential.scope if each in variables)
    return Factor(kept, potential.table.sum(others))


def _entries(factor: Factor) -> Iterator[tuple[dict[int, int], float]]:
    """Each combination of states with its number, with the variables in the network's order."""
    scope = sorted(factor.scope)
    table = factor.along(scope)
    for states in np.ndindex(table.shape):
        yield dict(zip(scope, states)), float(table[states])
