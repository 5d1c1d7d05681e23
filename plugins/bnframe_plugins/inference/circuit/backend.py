"""The `circuit` backend's plugin and solver. The package's docstring explains the method.

The compiler and the evaluator import numba, which is slow to load. So they are imported only once
there is something to compile.
"""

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
    StateVector,
)
from bnframe_plugins.inference.clustering import factors_and_plan
from bnframe_plugins.inference.costs import Work, query_units
from bnframe_plugins.inference.elimination import CAPABILITIES, Eliminator
from bnframe_plugins.inference.planning import Plan

if TYPE_CHECKING:
    from bnframe_plugins.inference.circuit.evaluator import Evaluator
    from bnframe_plugins.inference.circuit.rows import RowEvaluator


@dataclass(frozen=True)
class Compiled:
    """Exact: the network compiled to an arithmetic circuit, for many queries or rows."""

    capabilities = CAPABILITIES | {"batch", "expected_counts", "derivatives", "with_tables"}

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, or decline if the circuit cannot fit."""
        return self.work(request).cost

    def work(self, request: Preparation) -> Work:
        """What that estimate counts."""
        elimination_plan = _plan_within_memory(request, request.query)
        variables, cells = len(elimination_plan.separators), elimination_plan.cells
        units = query_units(request.queries, variables, cells)
        units |= {"numba": 1, "compiled variable": variables, "compiled cell": cells}
        units |= {"row variable": request.rows * variables, "row cell": request.rows * cells}
        return Work("circuit", units, min(40 * cells, request.max_memory))

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver, and compile the circuit at once if many queries are expected."""
        solver = _Solver(request)
        if request.query is None and request.queries + request.rows > 1:
            solver.evaluator = _compile_network(request)
        return solver


class _Solver(Eliminator):
    """Answers queries on one network."""

    @cached_property
    def evaluator(self) -> Evaluator:
        """The circuit of the whole network, compiled on first use unless it has been set."""
        return _compile_network(self.request)

    @cached_property
    def rows(self) -> RowEvaluator:
        """What evaluates batches, made on first use unless it has been set."""
        from bnframe_plugins.inference.circuit.row_plan import RowPlan
        from bnframe_plugins.inference.circuit.rows import RowEvaluator

        plan = RowPlan(self.evaluator.circuit, self.model, self.request.max_memory)
        return RowEvaluator(self.evaluator, plan)

    def marginals(self, query: Query) -> Beliefs:
        """The posterior of each target, and log P(findings)."""
        beliefs, log_evidence = self.evaluator.marginals(
            query.evidence, query.likelihood, query.targets
        )
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        return Beliefs(StateVector(beliefs, self.model.offsets, query.targets), log_evidence)

    def batch(self, batch: Batch) -> BatchBeliefs:
        """The posterior of each target, and log P(findings), for every row."""
        posteriors, log_evidence = self.rows.posteriors(batch)
        by_target = {}
        start = 0
        for target in batch.targets:
            end = start + self.model.cardinalities[target]
            by_target[target] = posteriors[start:end]
            start = end
        return BatchBeliefs(by_target, log_evidence)

    def expected_counts(self, batch: Batch) -> ExpectedCounts:
        """The expected count of every table entry over the rows: the E step of EM."""
        weights = np.ones(batch.codes.shape[1]) if batch.weights is None else batch.weights
        counts, log_evidence = self.rows.expected_counts(batch, np.array(weights, np.float64))
        possible = log_evidence > -np.inf
        log_likelihood = float((weights[possible] * log_evidence[possible]).sum())
        impossible_weight = float(weights[~possible].sum())
        return ExpectedCounts(self.evaluator.as_tables(counts), log_likelihood, impossible_weight)

    def derivatives(self, query: Query) -> Derivatives:
        """The derivatives of log P(findings) by the table entries of all but barren variables."""
        relevant = tuple(self.model.ancestors(query.variables))
        if not relevant:
            return Derivatives({}, 0.0)
        evaluator = _compile_with_zeros(self.model, relevant, self.request.max_memory)
        gradients, log_evidence = evaluator.gradients(
            query.evidence, query.likelihood, times_entries=False
        )
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        tables = evaluator.as_tables(gradients)
        return Derivatives({variable: tables[variable] for variable in relevant}, log_evidence)

    def with_tables(self, model: Model) -> _Solver:
        """A solver for the same graph with other numbers, which reuses the circuit if it can."""
        from bnframe_plugins.inference.circuit.evaluator import Evaluator
        from bnframe_plugins.inference.circuit.rows import RowEvaluator

        solver = _Solver(replace(self.request, model=model))
        evaluator = Evaluator(self.evaluator.circuit, model)
        if evaluator.needs_recompiling:
            solver.evaluator = _compile_network(solver.request)
        else:
            solver.evaluator, solver.rows = evaluator, RowEvaluator(evaluator, self.rows.plan)
        return solver


def _plan_within_memory(request: Preparation, query: Query | None) -> Plan:
    """An elimination order. Raises `TooLargeError` if its circuit has no hope of fitting.

    How much the zeros save shows only while compiling, so the compiler checks the budget again.
    """
    if len(request.model) == 0:
        raise DeclinedError("the network has no variables to compile")
    _, elimination_plan = factors_and_plan(request, query)
    elimination_plan.check(
        request.model,
        4 * elimination_plan.cells + 4 * elimination_plan.largest_cells,
        request.max_memory,
    )
    return elimination_plan


def _compile_network(request: Preparation) -> Evaluator:
    """Compile the whole network, leaving out the table entries that are 0."""
    from bnframe_plugins.inference.circuit.compiler import compile_circuit
    from bnframe_plugins.inference.circuit.evaluator import Evaluator

    model = request.model
    elimination_plan = _plan_within_memory(request, None)
    circuit = compile_circuit(model, model.order, elimination_plan, request.max_memory)
    return Evaluator(circuit, model)


@lru_cache(maxsize=1)  # A sensitivity analysis asks several times about the same variables.
def _compile_with_zeros(model: Model, variables: tuple[int, ...], max_memory: int) -> Evaluator:
    """Compile these variables, keeping the entries that are 0, which have derivatives too."""
    from bnframe_plugins.inference.circuit.compiler import compile_circuit
    from bnframe_plugins.inference.circuit.evaluator import Evaluator

    elimination_plan = _plan_within_memory(
        Preparation(model, max_memory=max_memory), Query(variables)
    )
    circuit = compile_circuit(model, variables, elimination_plan, max_memory, keep_zeros=True)
    return Evaluator(circuit, model)
