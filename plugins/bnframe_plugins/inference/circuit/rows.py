"""Evaluates a circuit for a batch of rows, giving each row to the kernel that suits it.

1. `slices.py` takes a row whose evidence leaves much less to do than the circuit has.
2. `lanes.py` takes the others, if the circuit is small enough to be held once for each lane.
3. `single.py` takes whatever is left, and any row that may have underflowed.

The choice depends on the row alone, so its result is the same in any batch.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Array, Batch
from bnframe_plugins.inference.circuit import lanes, slices
from bnframe_plugins.inference.circuit.evaluator import Evaluator
from bnframe_plugins.inference.circuit.lanes import LANES
from bnframe_plugins.inference.circuit.layout import OUT
from bnframe_plugins.inference.circuit.row_plan import RowPlan


class RowEvaluator:
    """Evaluates batches with the circuit and tables of an evaluator. Threads may share one."""

    def __init__(self, evaluator: Evaluator, plan: RowPlan) -> None:
        self.plan = plan
        self._evaluator = evaluator
        self._circuit = evaluator.circuit
        self._model = evaluator.model
        self._per_thread = threading.local()

    def posteriors(self, batch: Batch) -> tuple[Array, Array]:
        """The posteriors, with axes (the targets' states, row), and each row's log P(findings)."""
        offsets = self._model.offsets
        target_states: list[int] = []
        for target in batch.targets:
            target_states.extend(range(offsets[target], offsets[target + 1]))
        states = np.array(target_states, np.int64)
        codes = np.ascontiguousarray(batch.codes)
        posteriors = np.empty((len(states), codes.shape[1]))
        log_evidence = np.full(codes.shape[1], np.nan)  # NaN marks a row that is still to be done.

        if self.plan.max_sliced_terms > 0:
            self._run_slices(codes, batch.targets, states, posteriors, log_evidence)
        is_left = np.isnan(log_evidence)
        if self.plan.has_lanes and is_left.all():
            posteriors, log_evidence = self._posteriors_in_lanes(codes, batch.targets, states)
        elif self.plan.has_lanes and is_left.any():
            rest = self._posteriors_in_lanes(codes.compress(is_left, 1), batch.targets, states)
            posteriors[:, is_left], log_evidence[is_left] = rest
        for evidence, rows in _rows_left(codes, log_evidence):
            beliefs, log_evidence[rows] = self._evaluator.marginals(evidence, {}, batch.targets)
            posteriors[:, rows] = beliefs[states, np.newaxis]
        return posteriors, log_evidence

    def expected_counts(self, batch: Batch, row_weights: Array) -> tuple[Array, Array]:
        """The expected count of each table entry, by slot, and each row's log P(findings)."""
        circuit, codes = self._circuit, np.ascontiguousarray(batch.codes)
        counts = np.zeros(len(circuit.entries))
        log_evidence = np.full(len(row_weights), np.nan)
        if self.plan.has_lanes:
            totals = np.zeros((len(circuit.entries), LANES))
            downward, no_states = self.plan.sums_to_entries, np.empty(0, np.int64)
            _, log_evidence = self._run_lanes(codes, row_weights, downward, no_states, totals)
            counts = totals.sum(1) * self._evaluator.entries
        for evidence, rows in _rows_left(codes, log_evidence):
            own, log_evidence[rows] = self._evaluator.gradients(evidence, {}, times_entries=True)
            counts += row_weights[rows].sum() * own
        return counts, log_evidence

    def _posteriors_in_lanes(
        self, codes: Any, targets: Sequence[int], states: Any
    ) -> tuple[Array, Array]:
        downward, no_totals = self.plan.sums_to_targets(targets), np.empty(0)
        return self._run_lanes(codes, np.ones(codes.shape[1]), downward, states, no_totals)

    def _run_lanes(
        self, codes: Any, row_weights: Array, downward: lanes.Sums, states: Any, entry_totals: Array
    ) -> tuple[Array, Array]:
        """The posteriors of `states`, and each row's log P(findings)."""
        circuit = self._circuit
        posteriors = np.empty((len(states), len(row_weights)))
        log_evidence = np.empty(len(row_weights))
        slots = _aligned_zeros((2 * circuit.slots, LANES))
        slots[circuit.entry_slots] = self._evaluator.entries[:, np.newaxis]
        lanes.evaluate(
            self.plan.upward_sums,
            downward,
            circuit.offsets,
            circuit.steps[-1, OUT],
            self._evaluator.entries,
            slots.ravel(),
            codes,
            row_weights,
            states,
            posteriors,
            log_evidence,
            entry_totals.ravel(),
        )
        return posteriors, log_evidence

    def _run_slices(
        self,
        codes: Any,
        targets: Sequence[int],
        states: Any,
        posteriors: Array,
        log_evidence: Array,
    ) -> None:
        tree = self.plan.tree
        if not hasattr(self._per_thread, "workspace"):
            first_result = tree.starts[0]
            tables = np.concatenate([table.ravel() for table in self._model.tables])
            workspace = np.zeros((2, first_result + self._circuit.slots))
            workspace[0, :first_result] = 1
            workspace[0, self._model.offsets[-1] : first_result - 1] = tables
            self._per_thread.workspace = workspace
        slices.evaluate(
            tree,
            self.plan.wanted_in_tree(targets),
            self._per_thread.workspace,
            self.plan.max_sliced_terms,
            codes,
            np.array(targets, np.int64),
            states,
            posteriors,
            log_evidence,
        )


def _rows_left(codes: Any, log_evidence: Array) -> Iterator[tuple[dict[int, int], list[int]]]:
    """The distinct evidence of the rows whose log P is NaN, each with the rows that have it."""
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(np.isnan(log_evidence)).tolist():
        alike.setdefault(codes[:, row].tobytes(), []).append(row)
    for rows in alike.values():
        states = codes[:, rows[0]].tolist()
        yield {variable: state for variable, state in enumerate(states) if state >= 0}, rows


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line of 64 bytes, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    bytes_to_next_line = -memory.ctypes.data % 64
    start = bytes_to_next_line // memory.itemsize
    return memory[start : start + size].reshape(shape)
