"""The `sampling` backend: likelihood weighting (Fung and Chang, 1989; Shachter and Peot, 1989)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Model, Query, thresholds
from bnframe_plugins.inference.factors import Factor, log, sliced
from bnframe_plugins.inference.tally import Samples
from bnframe_plugins.inference.weighting import Sampler, row_numbers


@dataclass(frozen=True)
class LikelihoodWeighting(Sampler):
    """Approximate, with standard errors: draw from the prior, and weight by the findings."""

    def proposal(self, model: Model, query: Query) -> _Prior:
        return _Prior(model, query)


class _Prior:
    def __init__(self, model: Model, query: Query) -> None:
        variables = model.ancestors(query.variables)
        tables = dict(zip(variables, sliced(model, variables, query.evidence)))
        findings = [tables.pop(variable) for variable in query.evidence]
        findings += [Factor((variable,), weights) for variable, weights in query.likelihood.items()]
        self._findings = [Factor(scope, log(table)) for scope, table in findings]
        self._steps = [(scope, table.shape, thresholds(table)) for scope, table in tables.values()]
        self.log_ceiling: float | None = sum(float(f.table.max()) for f in self._findings)

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Samples, Array]:
        samples: Samples = {}
        for (*parents, variable), shape, ends in self._steps:
            rows = row_numbers(parents, shape, samples)
            chance = generator.random(count)
            states = samples[variable] = np.zeros(count, np.int16)
            for end in ends:
                states += chance >= end.take(rows)
        log_weights = np.zeros(count)
        for scope, logs in self._findings:
            log_weights += logs.take(row_numbers(scope, logs.shape, samples))
        return samples, log_weights

    def scout(self, count: int, generator: np.random.Generator) -> None:
        """There are no scouts, since the ceiling already says how heavy a missed sample can be."""
