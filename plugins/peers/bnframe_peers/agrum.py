"""Converts networks to and from pyAgrum, and runs its lazy propagation as a backend."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe import Network, Variable
from bnframe.plugin import Beliefs, Model, Preparation, Query
from bnframe_peers.numbered import check_possible, numbered


def to_pyagrum(network: Network) -> Any:
    """A `pyagrum.BayesNet` with the same variables, states, labels and tables."""
    import pyagrum

    result = pyagrum.BayesNet(network.name)
    for name, variable in network.items():
        node = pyagrum.LabelizedVariable(name, variable.label, 0)
        for state in variable.states:  # one by one, since a list of numbers would be sorted
            node.addLabel(state)
        result.add(node)
    for name, variable in network.items():
        for parent in reversed(variable.parents):  # the first arc added is the fastest axis
            result.addArc(parent, name)
        result.cpt(name).fillWith(network.table(name).ravel().tolist())
    return result


def from_pyagrum(source: Any) -> Network:
    """The network of a `pyagrum.BayesNet`."""
    import pyagrum

    variables, tables = [], {}
    for node in sorted(source.nodes()):
        variable, table = source.variable(node), source.cpt(node)
        name = variable.name()
        has_intervals = variable.varType() == pyagrum.VarType_DISCRETIZED
        edges = list(variable.ticks()) if has_intervals else None
        label = "" if variable.description() == name else variable.description()
        # A table names its fastest axis first, which is the child. Ours have that axis last.
        parents = list(reversed(table.names[1:]))
        variables.append(Variable(name, variable.labels(), parents, label, edges=edges))
        tables[name] = table.toarray()
    return Network(variables, tables, name=source.propertyWithDefault("name", ""))


@dataclass(frozen=True)
class PyAgrum:
    """Exact: pyAgrum's lazy propagation."""

    capabilities = frozenset({"exact"})

    known_failures = {  # noqa: RUF012
        "one-state variables": "pyAgrum gives a one-state parent a posterior over two variables"
    }

    def prepare(self, request: Preparation) -> "_Solver":
        return _Solver(request.model, to_pyagrum(numbered(request.model)))


@dataclass(frozen=True)
class _Solver:
    model: Model
    network: Any

    def marginals(self, query: Query) -> Beliefs:
        import pyagrum

        engine = pyagrum.LazyPropagation(self.network)  # a new one, as an engine keeps its evidence
        for variable, state in query.evidence.items():
            engine.addEvidence(variable, state)
        for variable, weights in query.likelihood.items():
            engine.addEvidence(variable, weights.tolist())
        try:
            probability = engine.evidenceProbability()
        except pyagrum.GumException:
            probability = 0.0
        check_possible(probability, self.model, query, "pyAgrum")
        marginals = {
            target: np.array(engine.posterior(target).toarray()) for target in query.targets
        }
        return Beliefs(marginals, math.log(probability))
