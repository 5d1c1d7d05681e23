"""Derivatives and expected counts for gates' own parameters, from a backend that takes tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bnframe.core.model import Model
from bnframe.core.queries import Derivatives, ExpectedCounts, Query
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.chains import Chain, gate_derivatives, gates_of, lower_gates


def derivatives(
    model: Model, query: Query, solve: Callable[[Model, Query], Derivatives]
) -> Derivatives:
    """The derivatives of `log_evidence`. `solve` gives them for a model of tables.

    A gate that is observed to be absent says that each of its effects is. So each effect becomes
    an observed variable of its own, which links no causes. Other gates become chains.
    """
    needed = model.ancestors(query.variables)
    gates = gates_of(model)
    builder = ModelBuilder(model)
    for variable in gates.keys() - set(needed):
        builder.make_uniform_root(variable)

    evidence = dict(query.evidence)
    absent_effects: dict[int, list[int]] = {}
    for variable in needed:
        gate = gates.get(variable)
        if gate is None or query.evidence.get(variable) != gate.order[-1]:
            continue
        builder.replace(variable, (), gate.leak)
        absent_effects[variable] = []
        for cause, effect in zip(model.parents[variable], gate.effects):
            auxiliary = builder.append(variable, (cause,), effect)
            evidence[auxiliary] = gate.order[-1]
            absent_effects[variable].append(auxiliary)

    simpler = builder.build()
    lowered, chains = lower_gates(simpler, gates_of(simpler))
    found = solve(lowered, replace(query, evidence=evidence))
    tables = {}
    for variable in needed:
        if variable in absent_effects:
            members = [*absent_effects[variable], variable]
            tables[variable] = np.vstack([found.tables[member] for member in members])
        elif variable in chains:
            tables[variable] = gate_derivatives(
                variable, gates[variable], chains[variable], found.tables
            )
        else:
            tables[variable] = found.tables[variable]
    return Derivatives(tables, found.log_evidence)


def expected_counts(
    model: Model, lowered: Model, chains: Mapping[int, Chain], counts: ExpectedCounts
) -> ExpectedCounts:
    """The counts for a model with gates, from those for its lowering to chains.

    For tables and gates alike, an expected count is a parameter times the derivative of the
    log-likelihood by that parameter.
    """
    tables = list(counts.tables[: len(model)])
    for variable, gate in gates_of(model).items():
        chain = chains[variable]
        by_table = {}
        for member in (chain.leak, *chain.links):
            table = lowered.tables[member]
            zeros = np.zeros(table.shape)
            by_table[member] = np.divide(counts.tables[member], table, out=zeros, where=table > 0)
        tables[variable] = gate.rows * gate_derivatives(variable, gate, chain, by_table)
    return replace(counts, tables=tables)
