"""Takes many samples of a dynamic network one step forward, with any kinds of distribution."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import DeclinedError, QueryError
from bnframe.core.tables import Array
from bnframe.dynamic.sequences import Sequences
from bnframe.dynamic.template import Lagged, Node, Template
from bnframe.equations.conditionals import conditional, unknown_density

Samples = Mapping[Lagged, Any]
"""For some processes at some lags, an array with the value in each sample."""


class Step(NamedTuple):
    """The samples of one step and of the interface before it, and its findings' log weight."""

    samples: Samples
    log_weights: Array


class Simulator:
    """Draws each blank variable from its own distribution, and weighs each finding."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self._conditionals = {}
        for _, node in template.nodes():
            if node.distribution is not None:
                name = template.names[node.process]
                self._conditionals[node.variable] = conditional(name, node.distribution)

    def advance(
        self, entering: Samples, count: int, sequences: Sequences, row: int, generator: Any
    ) -> Step:
        """Draw one row's step, given `count` samples of the interface that enters it."""
        template = self.template
        samples = dict(entering)
        log_weights, densities = np.zeros(count), np.zeros(count, np.int32)
        with np.errstate(all="ignore"):
            for node in template.slices[min(sequences.steps[row], template.last)]:
                parents = [samples[parent] for parent in node.parents]
                value = sequences.values[row, node.process]
                if np.isnan(value):
                    values = self._draw(node, parents, count, generator)
                else:
                    values = np.full(count, value)
                    if not sequences.is_set[row, node.process]:
                        logs, is_density = self._weigh(
                            node, parents, values, sequences, row, generator
                        )
                        log_weights += logs
                        densities += is_density
                if template.sizes[node.process]:
                    values = values.astype(np.int16, copy=False)
                if node.process in sequences.likelihoods:
                    log_weights += np.log(sequences.likelihoods[node.process][row])[values]
                samples[Lagged(node.process, 0)] = values

        # A point mass is infinitely more likely than any density, as in `equations/simulation.py`.
        has_weight = log_weights > -np.inf
        if densities.any() and has_weight.any():
            log_weights[densities > densities[has_weight].min()] = -np.inf
        return Step(samples, log_weights)

    def leaving(self, samples: Samples, step: int) -> Samples:
        """Those samples of a step that enter the next, with their lags counted from there."""
        return {member.older(): samples[member] for member in self.template.leaving(step)}

    def _draw(self, node: Node, parents: list[Any], count: int, generator: Any) -> Any:
        if node.distribution is None:
            return parents[0]
        values, explain = self._conditionals[node.variable].draw(parents, count, generator)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise QueryError(explain(int(np.isfinite(values).argmin())))
        return values

    def _weigh(
        self,
        node: Node,
        parents: list[Any],
        values: Array,
        sequences: Sequences,
        row: int,
        generator: Any,
    ) -> tuple[Array, Any]:
        """The log-likelihood of an observed value in each sample, and whether it is a density."""
        sizes, name = self.template.sizes, self.template.names[node.process]
        diffuse = set()
        for place, parent in enumerate(node.parents):
            if not sizes[parent.process] and np.isnan(sequences.values_of(parent, row)):
                diffuse.add(place)
        if node.distribution is None:
            if diffuse:
                raise DeclinedError(f"a particle filter can observe {name} only at the first step")
            return np.log(parents[0] == values, dtype=float), False

        found, explain = self._conditionals[node.variable].weigh(
            values, parents, diffuse, generator
        )
        if np.isnan(found.logs).any():
            raise QueryError(explain(int(np.isnan(found.logs).argmax())))
        if found.is_unknown.any() or np.isposinf(found.logs).any():
            raise unknown_density(name, values[0])
        return found.logs, found.is_density
