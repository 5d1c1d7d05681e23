"""Converts networks to and from pgmpy, and runs its variable elimination as a backend."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe import Network, NetworkError, Variable
from bnframe.plugin import Array, Beliefs, Model, Preparation, Query
from bnframe_peers.numbered import check_possible, numbered


def to_pgmpy(network: Network) -> Any:
    """A `DiscreteBayesianNetwork` with the same variables, states and tables."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    result = DiscreteBayesianNetwork()
    result.add_nodes_from(network)
    result.add_edges_from(network.arcs)
    for name, variable in network.items():
        table = np.asarray(network.table(name))
        parents = list(variable.parents)
        states = {member: list(network[member].states) for member in (name, *parents)}
        columns = table.reshape(-1, table.shape[-1]).T
        result.add_cpds(TabularCPD(name, len(columns), columns, parents, table.shape[:-1], states))
    return result


def from_pgmpy(source: Any) -> Network:
    """The network of a `DiscreteBayesianNetwork`. Names and states become text."""
    cpds = {cpd.variable: cpd for cpd in source.get_cpds()}
    variables, tables = [], {}
    for node in source.nodes():
        if node not in cpds:
            raise NetworkError(f"{node} has no table", str(node))
        cpd = cpds[node]
        table = np.moveaxis(np.asarray(cpd.values), 0, -1)
        for axis, parent in enumerate(cpd.variables[1:]):
            # Each table lists its parents' states for itself, perhaps in another order.
            parent_states = cpds[parent].state_names[parent]
            listed = cpd.state_names[parent]
            if set(parent_states) == set(listed):
                table = table.take([listed.index(state) for state in parent_states], axis)
        variables.append(Variable(str(node), cpd.state_names[node], cpd.variables[1:]))
        tables[str(node)] = table
    return Network(variables, tables)


@dataclass(frozen=True)
class Pgmpy:
    """Exact: pgmpy's variable elimination."""

    capabilities = frozenset({"exact"})

    def prepare(self, request: Preparation) -> "_Solver":
        return _Solver(request.model, numbered(request.model))


@dataclass(frozen=True)
class _Solver:
    model: Model
    network: Network

    def marginals(self, query: Query) -> Beliefs:
        from pgmpy.inference import VariableElimination

        network = self.network
        findings = list(query.evidence.items())
        # A likelihood becomes a child that is observed in its first state, as Pearl describes.
        for variable, weights in query.likelihood.items():
            child = len(network)
            table = np.column_stack([weights, 1 - weights])
            network = network.add(f"v{child}", ["s0", "s1"], table, parents=[f"v{variable}"])
            findings.append((child, 0))
        engine = VariableElimination(to_pgmpy(network))
        evidence: dict[str, str] = {}
        probability = 1.0

        def posterior(variable: int) -> Array:
            return np.array(engine.query([f"v{variable}"], evidence, show_progress=False).values)

        for variable, state in findings:  # pgmpy gives no P(findings), but the chain rule does
            probability *= float(posterior(variable)[state])
            check_possible(probability, self.model, query, "pgmpy")
            evidence[f"v{variable}"] = f"s{state}"
        return Beliefs(
            {target: posterior(target) for target in query.targets}, math.log(probability)
        )
