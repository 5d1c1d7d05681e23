"""A circuit with its numbers: answers one query, and turns to logarithms where doubles fail."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Array, Model
from bnframe_plugins.inference.circuit import single
from bnframe_plugins.inference.circuit.layout import Circuit
from bnframe_plugins.inference.factors import UNDERFLOW, log

# Derivatives are capped at exp(690), about 1e300, so that they stay finite.
_MAX_LOG_GRADIENT = 690


class Evaluator:
    """Evaluates a circuit with the tables of a model.

    Threads may share an evaluator, because each has its own workspace.

    Attributes:
        circuit: The circuit, which may have been compiled for other tables of the same graph.
        model: The model whose tables it uses.
        entries: Their entries, by slot.
        needs_recompiling: Whether these tables have a non-zero entry that the circuit leaves out.
    """

    def __init__(self, circuit: Circuit, model: Model) -> None:
        all_entries = np.concatenate([table.ravel() for table in model.tables])
        self.circuit = circuit
        self.needs_recompiling = bool(all_entries[circuit.zeros].any())
        self.model = model
        self.entries = all_entries[circuit.entries]
        self._per_thread = threading.local()
        self._structure = circuit.steps, circuit.terms, circuit.indicator_steps, circuit.offsets
        self._few_targets = len(model) / 4
        self._ones = np.ones(model.offsets[-1])

        # No possible joint state is less likely than the product of the tables' smallest positive
        # entries. If that is safe, a result of 0 means impossible evidence, and not underflow.
        smallest_entries = (table.min(initial=1, where=table > 0) for table in model.tables)
        self._never_underflows = math.prod(smallest_entries) >= UNDERFLOW

    def marginals(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], targets: Sequence[int]
    ) -> tuple[Array, float]:
        """A vector over all states that holds the targets' posteriors, and log P(findings)."""
        weights = self._state_weights(likelihood) if likelihood else self._ones.copy()
        # Picking out the steps that the targets need pays only if the targets are few. With none
        # listed, the kernel runs every step.
        listed_targets = targets if len(targets) < self._few_targets else ()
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
            result = gradients * self.entries if times_entries else gradients.copy()
            return result, math.log(probability)

        log_values, log_gradients, log_evidence = self._evaluate_in_logs(weights)
        log_result = log_gradients[entry_slots]
        if times_entries:
            log_result = log_result + log_values[entry_slots]
        return np.exp(np.minimum(log_result, _MAX_LOG_GRADIENT)), log_evidence

    def as_tables(self, by_slot: Array) -> list[Array]:
        """Arrange numbers for the entries like the model's tables, with 0 for those left out."""
        flat = np.zeros(sum(table.size for table in self.model.tables))
        flat[self.circuit.entries] = by_slot
        tables = []
        start = 0
        for table in self.model.tables:
            tables.append(flat[start : start + table.size].reshape(table.shape))
            start += table.size
        return tables

    def _state_weights(self, likelihood: Mapping[int, Array]) -> Array:
        """A vector over all states that holds the likelihood, and 1 where none is given."""
        weights = self._ones.copy()
        for variable, given in likelihood.items():
            start = self.model.offsets[variable]
            weights[start : start + len(given)] = given
        return weights

    def _workspace(self) -> Any:
        """This thread's array of values and gradients by slot, with the table entries in place."""
        try:
            return self._per_thread.workspace
        except AttributeError:
            workspace = np.zeros((2, self.circuit.slots))
            workspace[0, self.circuit.entry_slots] = self.entries
            self._per_thread.workspace = workspace
            return workspace

    def _evaluate_in_logs(self, indicators: Array) -> tuple[Array, Array, float]:
        """The logarithms of every slot's value, of its gradient, and of P(findings)."""
        circuit = self.circuit
        log_values, log_gradients = np.full((2, circuit.slots), -np.inf)
        log_values[: circuit.entry_slots.stop] = log(np.concatenate([indicators, self.entries]))
        log_evidence = single.evaluate_logs(circuit.steps, circuit.terms, log_values, log_gradients)
        return log_values, log_gradients, log_evidence
