"""The backend itself. It imports numba only once there is something to compile."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from bnframe import DeclinedError, ImpossibleEvidenceError
from bnframe.plugin import (
    Batch,
    BatchBeliefs,
    Beliefs,
    Cost,
    Derivatives,
    ExpectedCounts,
    Model,
    Preparation,
    Query,
)
from bnframe_plugins.inference.clustering import factors_and_plan
from bnframe_plugins.inference.elimination import CAPABILITIES, Eliminator
from bnframe_plugins.inference.factors import StateVector
from bnframe_plugins.inference.planning import Plan

if TYPE_CHECKING:
    from bnframe_plugins.inference.circuit.evaluator import Evaluator

_LOADING_NUMBA = 0.6  # seconds


@dataclass(frozen=True)
class Compiled:
    """Exact: the network compiled to an arithmetic circuit, for many queries or rows."""

    capabilities = CAPABILITIES | {"batch", "expected_counts", "derivatives", "with_tables"}

    def cost(self, request: Preparation) -> Cost:
        order = _planned(request, request.query)
        variables = len(order.separators)
        compiling = _LOADING_NUMBA + 1.5e-4 * variables + 6e-8 * order.cells
        query = 5e-6 + 1e-7 * variables + 2e-9 * order.cells
        row = 1e-9 * order.cells
        seconds = compiling + request.queries * query + request.rows * row
        return Cost(seconds, min(40 * order.cells, request.max_memory))

    def prepare(self, request: Preparation) -> _Solver:
        solver = _Solver(request)
        if request.query is None and request.queries + request.rows > 1:
            _ = solver.evaluator
        return solver


class _Solver(Eliminator):
    @cached_property
    def evaluator(self) -> Evaluator:
        return _evaluator(self.request, None)

    def marginals(self, query: Query) -> Beliefs:
        beliefs, log_evidence = self.evaluator.marginals(
            query.evidence, query.likelihood, query.targets
        )
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        return Beliefs(StateVector(beliefs, self.model.offsets, query.targets), log_evidence)

    def batch(self, batch: Batch) -> BatchBeliefs:
        posteriors, log_evidence = self.evaluator.posteriors(batch)
        ends = np.cumsum([self.model.cardinalities[target] for target in batch.targets], dtype=int)
        return BatchBeliefs(dict(zip(batch.targets, np.split(posteriors, ends))), log_evidence)

    def expected_counts(self, batch: Batch) -> ExpectedCounts:
        weights = np.ones(batch.codes.shape[1]) if batch.weights is None else batch.weights
        counts, logs = self.evaluator.counts(batch, np.array(weights, np.float64))
        possible = logs > -np.inf
        return ExpectedCounts(
            self.evaluator.tables(counts),
            float((weights[possible] * logs[possible]).sum()),
            float(weights[~possible].sum()),
        )

    def derivatives(self, query: Query) -> Derivatives:
        relevant = tuple(self.model.ancestors(query.variables))
        if not relevant:
            return Derivatives({}, 0.0)
        evaluator = _with_zeros(self.model, relevant, self.request.max_memory)
        gradients, log_evidence = evaluator.gradients(query.evidence, query.likelihood, False)
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        tables = evaluator.tables(gradients)
        return Derivatives({variable: tables[variable] for variable in relevant}, log_evidence)

    def with_tables(self, model: Model) -> _Solver:
        from bnframe_plugins.inference.circuit.evaluator import Evaluator

        solver = _Solver(replace(self.request, model=model))
        evaluator = Evaluator(self.evaluator.circuit, model, self.request.max_memory)
        solver.evaluator = _evaluator(solver.request, None) if evaluator.stale else evaluator
        return solver


def _planned(request: Preparation, query: Query | None) -> Plan:
    """The plan, if it might fit. How much the zeros save shows only in compiling."""
    if not len(request.model):
        raise DeclinedError("the network has no variables to compile")
    order = factors_and_plan(request, query)[1]
    order.check(request.model, 4 * order.cells + 4 * order.largest, request.max_memory)
    return order


def _evaluator(request: Preparation, relevant: tuple[int, ...] | None) -> Evaluator:
    """The circuit of the whole network or, with every zero kept, of the `relevant` variables."""
    from bnframe_plugins.inference.circuit.compiler import compiled
    from bnframe_plugins.inference.circuit.evaluator import Evaluator

    model = request.model
    order = _planned(request, Query(relevant) if relevant else None)
    circuit = compiled(model, relevant or model.order, order, request.max_memory, bool(relevant))
    return Evaluator(circuit, model, request.max_memory)


@lru_cache(maxsize=1)  # a sensitivity analysis asks several times about the same variables
def _with_zeros(model: Model, relevant: tuple[int, ...], max_memory: int) -> Evaluator:
    return _evaluator(Preparation(model, max_memory=max_memory), relevant)
