"""The `sampling` backend: likelihood weighting (Fung and Chang, 1989; Shachter and Peot, 1989).

The unobserved variables are drawn from their own distributions, parents first. A sample's weight is
the probability of the findings, given the states that were drawn. An observed number counts by its
density. Questions that involve a Gaussian or an equation are left to the framework's `Simulation`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe import BnframeError
from bnframe.plugin import Array, Equation, Gaussian, Model, Query, thresholds
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import Factor, log, sliced
from bnframe_plugins.inference.gates import Gate, gates_among
from bnframe_plugins.inference.weighting import DEFAULT_SAMPLES, Proposal, Sampler


@dataclass(frozen=True)
class LikelihoodWeighting(Sampler):
    """Approximate, with standard errors: draw from the prior, and weight by the findings."""

    kinds = Sampler.kinds | {Gaussian.kind, Equation.kind}
    method = (
        "Each unobserved variable is drawn from its own distribution, parents first. The weight is "
        "the probability of the findings, given what was drawn."
    )

    def proposal(self, model: Model, query: Query) -> Proposal:
        """The network itself, with the observed variables held at their values."""
        needed = [model.distributions[each] for each in model.ancestors(query.variables)]
        if any(isinstance(distribution, Gaussian | Equation) for distribution in needed):
            return _HybridProposal(model, query)
        return _PriorProposal(model, query)


class _HybridProposal:
    """Implements `Proposal`. Only the batches with the fewest densities keep their weights."""

    default_samples = DEFAULT_SAMPLES

    def __init__(self, model: Model, query: Query) -> None:
        self.log_ceiling: float | None = None
        from bnframe.plugin import Simulation  # only now, since it brings all of the equations

        self._simulation = Simulation(model, query)
        self._fewest_densities = math.inf
        self._error: BnframeError | None = None

    def draw(self, batch: SampleBatch) -> Array:
        drawn = self._simulation.draw(batch.count, batch.generator)
        batch.samples.update(drawn.values)
        if drawn.densities < self._fewest_densities:
            batch.voids_earlier = True
            self._fewest_densities, self.log_ceiling = drawn.densities, drawn.log_ceiling
            self._error = None
        counts = drawn.densities == self._fewest_densities
        if counts and self._error is None:
            self._error = drawn.error
        batch.error = self._error
        return drawn.log_weights if counts else np.full(batch.count, -math.inf)

    def scout(self, batch: SampleBatch) -> None:
        """There are no scouts, as for `_PriorProposal`."""


class _PriorProposal:
    """Implements `Proposal`."""

    default_samples = DEFAULT_SAMPLES

    def __init__(self, model: Model, query: Query) -> None:
        variables = model.ancestors(query.variables)
        gates = gates_among(model, variables, query.evidence)
        with_tables = [variable for variable in variables if variable not in gates]
        tables = dict(zip(with_tables, sliced(model, with_tables, query.evidence)))

        self._unobserved: list[_Table | Gate] = []
        for variable in variables:
            if variable not in query.evidence:
                self._unobserved.append(gates.get(variable) or _Table(tables[variable]))

        self._log_findings: list[Factor] = []
        self._observed_gates: list[tuple[Gate, int]] = []
        for variable, state in query.evidence.items():
            if variable in gates:
                self._observed_gates.append((gates[variable], state))
            else:
                scope, table = tables[variable]
                self._log_findings.append(Factor(scope, log(table)))
        for variable, weights in query.likelihood.items():
            self._log_findings.append(Factor((variable,), log(weights)))

        ceilings = [float(finding.table.max()) for finding in self._log_findings]
        ceilings += [gate.log_ceiling(state) for gate, state in self._observed_gates]
        self.log_ceiling: float | None = sum(ceilings)

    def draw(self, batch: SampleBatch) -> Array:
        for distribution in self._unobserved:
            distribution.draw(batch)
        log_weights = np.zeros(batch.count)
        for scope, logs in self._log_findings:
            log_weights += logs.take(batch.row_numbers(scope, logs.shape))
        for gate, state in self._observed_gates:
            log_weights += gate.log_probabilities(batch)[state]
        return log_weights

    def scout(self, batch: SampleBatch) -> None:
        """There are no scouts, since the ceiling already says how heavy a missed sample can be."""


class _Table:
    """Draws a variable from its table."""

    def __init__(self, family: Factor) -> None:
        *self._parents, self._variable = family.scope
        self._shape = family.table.shape
        self._thresholds = thresholds(family.table)

    def draw(self, batch: SampleBatch) -> None:
        rows = batch.row_numbers(self._parents, self._shape)
        batch.draw(self._variable, (by_row.take(rows) for by_row in self._thresholds))
