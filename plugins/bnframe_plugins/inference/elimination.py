"""Bucket elimination (Dechter, 1999), for the questions that are not about single variables.

It works in logarithms, on only the part of the network that the question needs.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Assignment, Model, Preparation, Query
from bnframe_plugins.inference.factors import (
    Factor,
    distribution,
    known_states,
    log,
    log_sum,
    sliced,
)
from bnframe_plugins.inference.planning import plan

CAPABILITIES = frozenset({"exact", "joint", "mpe", "posterior"})


class Eliminator:
    """The methods that `clustering` and `circuit` have in common."""

    def __init__(self, request: Preparation) -> None:
        self.request, self.model = request, request.model

    def joint(self, query: Query) -> Array:
        """The posterior of the targets together, with an axis for each."""
        buckets = _Buckets(self.request, query, maximised=query.targets, together=True)
        shape = [self.model.cardinalities[target] for target in query.targets]
        logs = sum((factor.along(query.targets) for factor in buckets.rest), np.zeros(shape))
        return distribution(logs.ravel()).reshape(shape)

    def mpe(self, query: Query) -> list[Assignment]:
        """The likeliest states of the targets, best first, with all other variables summed out."""
        buckets = _Buckets(self.request, query, maximised=query.targets)
        return [
            Assignment([states[target] for target in query.targets], log_joint)
            for states, log_joint in buckets.ranked(query.top)
        ]

    def posterior(self, query: Query) -> Model:
        """A network whose prior is this one's posterior, so that it can be sampled forwards."""
        buckets = _Buckets(self.request, query)
        parents = list(self.model.parents)
        tables = list(self.model.tables)
        for variable, state in buckets.known.items():
            parents[variable] = ()
            tables[variable] = (np.arange(tables[variable].shape[-1]) == state).astype(np.float64)
        for variable, separator in buckets.separators.items():
            table = distribution(np.moveaxis(buckets.product(variable), 0, -1))
            table[table.sum(-1) == 0] = 1 / table.shape[-1]  # rows that are never reached
            parents[variable], tables[variable] = separator, table
        return Model(self.model.names, parents, tables)


class _Buckets:
    """Sums out the other variables, and then maximises over those given.

    With `together`, `rest` is what remained between the two stages.
    """

    def __init__(
        self,
        request: Preparation,
        query: Query,
        maximised: Collection[int] = (),
        together: bool = False,
    ) -> None:
        model, maximised = request.model, set(maximised)
        self.known = known_states(model, query.evidence)
        factors = sliced(model, model.ancestors(query.variables), self.known)
        factors += [Factor((v,), w).given(self.known) for v, w in query.likelihood.items()]
        self._maximised = maximised - self.known.keys()
        scopes = [factor.scope for factor in factors]
        if together:
            scopes.append(tuple(sorted(self._maximised)))
        summed = {variable for scope in scopes for variable in scope} - self._maximised
        order = plan(model, scopes, last=self._maximised if summed else ())
        kept = 8 if maximised else 24
        order.check(model, kept * order.cells + 24 * order.largest, request.max_memory)

        self.separators = order.separators
        self.rest: list[Factor] = []
        self._position = dict(zip(self.separators, itertools.count()))
        self._buckets: dict[int, list[Factor]] = {variable: [] for variable in self.separators}
        self._constants: list[float] = []
        for factor in factors:
            self._put(Factor(factor.scope, log(factor.table)), original=True)
        for variable, separator in self.separators.items():
            logs = self.product(variable)
            if variable in self._maximised:
                self._put(Factor(separator, logs.max(0)), original=False)
            else:
                self._put(Factor(separator, log_sum(logs, 0)), original=True)
        self._value = math.fsum(self._constants)
        if self._value == -math.inf:
            raise ImpossibleEvidenceError

    def product(self, variable: int) -> Array:
        """The sum of the logarithms in a bucket, along the variable and then its separator."""
        axes = (variable, *self.separators[variable])
        factors = sorted(self._buckets[variable], key=lambda factor: factor.table.size)
        return sum((factor.along(axes) for factor in factors[1:]), factors[0].along(axes))

    def ranked(self, top: int) -> Iterator[tuple[dict[int, int], float]]:
        """The best possible assignments, by Lawler's partition of those not yet listed.

        Decoded in reverse order, each variable has a best state and an exact regret for every
        other. An assignment is a set of departures from the best; its successors add a later one.
        """
        order = [variable for variable in reversed(self.separators) if variable in self._maximised]
        heap: list[tuple[float, tuple[tuple[int, int], ...]]] = [(-self._value, ())]
        for wanted in range(top - 1, -1, -1):
            if not heap:
                return
            loss, departures = heapq.heappop(heap)
            forced = dict(departures)
            states = dict(self.known)
            successors = []
            for place, variable in enumerate(order):
                scores = self._scores(variable, states)
                best = states[variable] = forced.get(place, int(scores.argmax()))
                if wanted and (not departures or place > departures[-1][0]):
                    successors += [
                        (loss + regret, (*departures, (place, state)))
                        for state, regret in enumerate((scores[best] - scores).tolist())
                        if state != best and regret < math.inf
                    ]
            for successor in heapq.nsmallest(wanted, successors):
                heapq.heappush(heap, successor)
            yield states, -loss

    def _scores(self, variable: int, states: Mapping[int, int]) -> Array:
        first, *others = (factor.given(states).table for factor in self._buckets[variable])
        return sum(others, first)

    def _put(self, factor: Factor, original: bool) -> None:
        if not factor.scope:
            self._constants.append(float(factor.table))
            return
        self._buckets[min(factor.scope, key=self._position.__getitem__)].append(factor)
        if original and self._maximised.issuperset(factor.scope):
            self.rest.append(factor)
