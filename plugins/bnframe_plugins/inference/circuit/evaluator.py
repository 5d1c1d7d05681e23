"""A circuit with its numbers: runs the kernels, and turns to logarithms where doubles fail."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Array, Batch, Model
from bnframe_plugins.inference.circuit import lanes, single
from bnframe_plugins.inference.circuit.layout import Circuit
from bnframe_plugins.inference.factors import UNDERFLOW, log

# A block of rows has a multiple of `_MIN_LANES` lanes, up to `_MAX_LANES`.
_MIN_LANES = 16
_MAX_LANES = 64

# The most that one thread's block may take. A circuit too large for that takes its rows one by one.
_MAX_BLOCK_BYTES = 2**26

# A slot has a value and a gradient.
_BYTES_PER_SLOT = 16

# Derivatives are capped at exp(690), about 1e300, so that they stay finite.
_MAX_LOG_GRADIENT = 690


class Evaluator:
    """Evaluates a circuit with the tables of a model.

    Threads may share an evaluator, because each has its own workspace.

    Attributes:
        circuit: The circuit, which may have been compiled for other tables of the same graph.
        needs_recompiling: Whether these tables have a non-zero entry that the circuit leaves out.
    """

    def __init__(self, circuit: Circuit, model: Model, max_memory: int) -> None:
        all_entries = np.concatenate([table.ravel() for table in model.tables])
        self.circuit = circuit
        self.needs_recompiling = bool(all_entries[circuit.zeros].any())
        self._model = model
        self._entries = all_entries[circuit.entries]
        self._per_thread = threading.local()
        self._structure = circuit.steps, circuit.terms, circuit.indicator_steps, circuit.offsets
        self._ones = np.ones(model.offsets[-1])

        block_bytes = min(_MAX_BLOCK_BYTES, max_memory // 8)
        lane_count = min(_MAX_LANES, block_bytes // (_BYTES_PER_SLOT * circuit.slots))
        self._lane_count = lane_count - lane_count % _MIN_LANES

        # No possible joint state is less likely than the product of the tables' smallest positive
        # entries. If that is safe, a result of 0 means impossible evidence, and not underflow.
        smallest_entries = (table.min(initial=1, where=table > 0) for table in model.tables)
        self._never_underflows = math.prod(smallest_entries) >= UNDERFLOW

    def marginals(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], targets: Sequence[int]
    ) -> tuple[Array, float]:
        """A vector over all states that holds the targets' posteriors, and log P(findings)."""
        weights = self._state_weights(likelihood)
        # Picking out the steps that the targets need pays only if the targets are few. With none
        # listed, the kernel runs every step.
        listed_targets = targets if 4 * len(targets) < len(self._model.names) else ()
        question = np.array([*evidence, *evidence.values(), *listed_targets], np.int64)
        gradients_at_zeros = False
        probability = single.evaluate(
            *self._structure,
            self._workspace(),
            weights,
            question,
            len(evidence),
            gradients_at_zeros,
        )
        if probability >= UNDERFLOW:
            return weights, math.log(probability)  # The kernel has put the posteriors in `weights`.
        if self._never_underflows and not likelihood:
            return weights, -math.inf

        log_values, log_gradients, log_evidence = self._evaluate_in_logs(weights)
        indicator_slots = slice(len(weights))
        return np.exp(log_values[indicator_slots] + log_gradients[indicator_slots]), log_evidence

    def gradients(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], times_entries: bool
    ) -> tuple[Array, float]:
        """The derivative of log P(findings) by each table entry, by slot, and log P(findings).

        With `times_entries`, each derivative is multiplied by its entry. That gives the posterior
        probability that the family is in the entry's states.
        """
        weights = self._state_weights(likelihood)
        workspace = self._workspace()
        entry_slots = self.circuit.entry_slots
        question = np.array([*evidence, *evidence.values()], np.int64)
        gradients_at_zeros = True
        probability = single.evaluate(
            *self._structure, workspace, weights, question, len(evidence), gradients_at_zeros
        )
        if probability >= UNDERFLOW:
            gradients = workspace[1, entry_slots]
            # Either way the result is a copy, because the next query overwrites the workspace.
            result = gradients * self._entries if times_entries else gradients.copy()
            return result, math.log(probability)

        log_values, log_gradients, log_evidence = self._evaluate_in_logs(weights)
        log_result = log_gradients[entry_slots]
        if times_entries:
            log_result = log_result + log_values[entry_slots]
        return np.exp(np.minimum(log_result, _MAX_LOG_GRADIENT)), log_evidence

    def posteriors(self, batch: Batch) -> tuple[Array, Array]:
        """The posteriors, with axes (the targets' states, row), and each row's log P(findings)."""
        circuit, offsets = self.circuit, self._model.offsets
        target_states: list[int] = []
        for target in batch.targets:
            target_states.extend(range(offsets[target], offsets[target + 1]))
        states = np.array(target_states, np.int64)

        if batch.targets:
            targets = np.array(batch.targets, np.int64)
            wanted_steps = single.steps_above(circuit.steps, circuit.indicator_steps, targets)
        else:
            wanted_steps = np.zeros(len(circuit.steps), bool)

        row_weights = np.ones(batch.codes.shape[1])
        posteriors, log_evidence, _ = self._evaluate_rows(batch, row_weights, wanted_steps, states)
        for row in np.flatnonzero(np.isnan(log_evidence)):
            evidence = _row_evidence(batch, row)
            beliefs, log_evidence[row] = self.marginals(evidence, {}, batch.targets)
            posteriors[:, row] = beliefs[states]
        return posteriors, log_evidence

    def expected_counts(self, batch: Batch, row_weights: Array) -> tuple[Array, Array]:
        """The expected count of each table entry, by slot, and each row's log P(findings)."""
        all_steps = np.ones(len(self.circuit.steps), bool)
        no_states = np.empty(0, np.int64)
        _, log_evidence, gradients = self._evaluate_rows(batch, row_weights, all_steps, no_states)
        counts = gradients * self._entries
        for row in np.flatnonzero(np.isnan(log_evidence)):
            evidence = _row_evidence(batch, row)
            row_counts, log_evidence[row] = self.gradients(evidence, {}, times_entries=True)
            counts += row_weights[row] * row_counts
        return counts, log_evidence

    def as_tables(self, by_slot: Array) -> list[Array]:
        """Arrange numbers for the entries like the model's tables, with 0 for those left out."""
        flat = np.zeros(sum(table.size for table in self._model.tables))
        flat[self.circuit.entries] = by_slot
        tables = []
        start = 0
        for table in self._model.tables:
            tables.append(flat[start : start + table.size].reshape(table.shape))
            start += table.size
        return tables

    def _state_weights(self, likelihood: Mapping[int, Array]) -> Array:
        """A vector over all states that holds the likelihood, and 1 where none is given."""
        weights = self._ones.copy()
        for variable, given in likelihood.items():
            start = self._model.offsets[variable]
            weights[start : start + len(given)] = given
        return weights

    def _workspace(self) -> Any:
        """This thread's array of values and gradients by slot, with the table entries in place."""
        try:
            return self._per_thread.workspace
        except AttributeError:
            workspace = np.zeros((2, self.circuit.slots))
            workspace[0, self.circuit.entry_slots] = self._entries
            self._per_thread.workspace = workspace
            return workspace

    def _evaluate_in_logs(self, indicators: Array) -> tuple[Array, Array, float]:
        """The logarithms of every slot's value, of its gradient, and of P(findings)."""
        circuit = self.circuit
        log_values, log_gradients = np.full((2, circuit.slots), -np.inf)
        log_values[: circuit.entry_slots.stop] = log(np.concatenate([indicators, self._entries]))
        log_evidence = single.evaluate_logs(circuit.steps, circuit.terms, log_values, log_gradients)
        return log_values, log_gradients, log_evidence

    def _evaluate_rows(
        self, batch: Batch, row_weights: Array, wanted_steps: Any, states: Any
    ) -> tuple[Array, Array, Array]:
        """Evaluate a batch in blocks of rows.

        Returns the posteriors of `states`, each row's log P(findings), and the entries' gradients
        summed over the rows. A row has NaN as its log P if the caller must do it singly, either
        because it may have underflowed or because the circuit is too large for blocks.
        """
        circuit = self.circuit
        posteriors = np.empty((len(states), len(row_weights)))
        log_evidence = np.full(len(row_weights), np.nan)
        if self._lane_count == 0:
            return posteriors, log_evidence, np.zeros(len(self._entries))

        workspace = _aligned_zeros((2, circuit.slots, self._lane_count))
        workspace[0, circuit.entry_slots] = self._entries[:, np.newaxis]
        lanes.evaluate(
            circuit.steps,
            circuit.terms,
            circuit.offsets,
            wanted_steps,
            workspace,
            np.ascontiguousarray(batch.codes),
            row_weights,
            states,
            posteriors,
            log_evidence,
        )
        return posteriors, log_evidence, workspace[1, circuit.entry_slots].sum(1)


def _row_evidence(batch: Batch, row: Any) -> dict[int, int]:
    """The observed states of one row."""
    codes = batch.codes[:, row].tolist()
    return {variable: state for variable, state in enumerate(codes) if state >= 0}


def _aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line of 64 bytes, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    bytes_to_next_line = -memory.ctypes.data % 64
    start = bytes_to_next_line // memory.itemsize
    return memory[start : start + size].reshape(shape)
