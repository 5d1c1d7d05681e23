"""The `sampling` backend: likelihood weighting (Fung and Chang, 1989; Shachter and Peot, 1989).

The unobserved variables are drawn from their own distributions, parents first. A sample's weight is
the probability of the findings, given the states that were drawn.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Model, Query, thresholds
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import Factor, log, sliced
from bnframe_plugins.inference.gates import Gate, gates_among
from bnframe_plugins.inference.weighting import DEFAULT_SAMPLES, Sampler


@dataclass(frozen=True)
class LikelihoodWeighting(Sampler):
    """Approximate, with standard errors: draw from the prior, and weight by the findings."""

    def proposal(self, model: Model, query: Query) -> _PriorProposal:
        """The network itself, with the observed variables held at their states."""
        return _PriorProposal(model, query)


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
