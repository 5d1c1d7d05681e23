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

_LANES = 64
_MIN_LANES = 16
_BLOCK_BYTES = 2**26  # for one thread; a larger circuit takes its rows one by one


class Evaluator:
    """Threads may share one: each has its own slots."""

    def __init__(self, circuit: Circuit, model: Model, max_memory: int) -> None:
        self.circuit, self._model = circuit, model
        numbers = np.concatenate([table.ravel() for table in model.tables])
        self.stale = bool(numbers[circuit.zeros].any())
        """Whether these tables have a number where the circuit was compiled for a zero."""
        self._entries = numbers[circuit.entries]
        self._local = threading.local()
        self._arrays = circuit.steps, circuit.terms, circuit.first_steps, circuit.offsets
        self._ones = np.ones(model.offsets[-1])
        self._lanes = min(_LANES, min(_BLOCK_BYTES, max_memory // 8) // (16 * circuit.slots))
        # If even the least likely world is safe, a result of 0 needs no second look.
        least = (table.min(initial=1, where=table > 0) for table in model.tables)
        self._never_underflows = math.prod(least) >= UNDERFLOW

    def marginals(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], targets: Sequence[int]
    ) -> tuple[Array, float]:
        """A vector over all states that holds the targets' posteriors, and log P(findings)."""
        weights = self._weights(likelihood)
        few = targets if 4 * len(targets) < len(self._model.names) else ()
        question = np.array([*evidence, *evidence.values(), *few], np.int64)
        mass = single.evaluate(*self._arrays, self._work(), weights, question, len(evidence), False)
        if mass >= UNDERFLOW:
            return weights, math.log(mass)
        if self._never_underflows and not likelihood:
            return weights, -math.inf
        logs, log_evidence = self._in_logs(weights)
        return np.exp(logs[:, : len(weights)].sum(0)), log_evidence

    def gradients(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], posteriors: bool
    ) -> tuple[Array, float]:
        """For each entry's slot, the derivative of log P(findings) or else the family posterior."""
        weights = self._weights(likelihood)
        work = self._work()
        slots = self.circuit.entry_slots
        question = np.array([*evidence, *evidence.values()], np.int64)
        mass = single.evaluate(*self._arrays, work, weights, question, len(evidence), True)
        if mass >= UNDERFLOW:
            return work[1, slots] * (self._entries if posteriors else 1), math.log(mass)
        logs, log_evidence = self._in_logs(weights)
        return np.exp(
            np.minimum(logs[1, slots] + (logs[0, slots] if posteriors else 0), 690)
        ), log_evidence

    def posteriors(self, batch: Batch) -> tuple[Array, Array]:
        """The posteriors of the targets' states, end to end, by row; and each row's log P."""
        offsets, count = self._model.offsets, batch.codes.shape[1]
        states = np.array([s for v in batch.targets for s in range(*offsets[v : v + 2])], np.int64)
        wanted = single.steps_above(
            self.circuit.steps, self.circuit.first_steps, np.array(batch.targets, np.int64)
        )
        wanted &= bool(batch.targets)
        posteriors, log_evidence, _ = self._in_lanes(batch.codes, np.ones(count), wanted, states)
        for row in np.flatnonzero(np.isnan(log_evidence)):
            beliefs, log_evidence[row] = self.marginals(_evidence(batch, row), {}, batch.targets)
            posteriors[:, row] = beliefs[states]
        return posteriors, log_evidence

    def counts(self, batch: Batch, weights: Array) -> tuple[Array, Array]:
        """The expected count for each entry's slot, and each row's log P."""
        wanted = np.ones(len(self.circuit.steps), bool)
        _, log_evidence, sums = self._in_lanes(batch.codes, weights, wanted, np.empty(0, np.int64))
        counts = sums * self._entries
        for row in np.flatnonzero(np.isnan(log_evidence)):
            family, log_evidence[row] = self.gradients(_evidence(batch, row), {}, posteriors=True)
            counts += weights[row] * family
        return counts, log_evidence

    def tables(self, entries: Array) -> list[Array]:
        """Numbers by slot, put in the shape of the model's tables."""
        tables = self._model.tables
        ends = np.cumsum([table.size for table in tables]).tolist()
        flat = np.zeros(ends[-1])
        flat[self.circuit.entries] = entries
        return [flat[end - t.size : end].reshape(t.shape) for t, end in zip(tables, ends)]

    def _weights(self, likelihood: Mapping[int, Array]) -> Array:
        weights = self._ones.copy()
        for variable, given in likelihood.items():
            start = self._model.offsets[variable]
            weights[start : start + len(given)] = given
        return weights

    def _work(self) -> Any:
        try:
            return self._local.work
        except AttributeError:
            self._local.work = np.zeros((2, self.circuit.slots))
            self._local.work[0, self.circuit.entry_slots] = self._entries
            return self._local.work

    def _in_logs(self, indicators: Array) -> tuple[Array, float]:
        circuit = self.circuit
        logs = np.full((2, self.circuit.slots), -np.inf)
        logs[0, : circuit.entry_slots.stop] = log(np.concatenate([indicators, self._entries]))
        return logs, single.evaluate_logs(circuit.steps, circuit.terms, logs[0], logs[1])

    def _in_lanes(
        self, codes: Any, weights: Array, wanted: Any, states: Any
    ) -> tuple[Array, Array, Array]:
        """Posteriors, log P with NaN for the rows left to do, and the entries' summed gradients."""
        circuit = self.circuit
        posteriors = np.empty((len(states), len(weights)))
        log_evidence = np.full(len(weights), np.nan)
        if self._lanes < _MIN_LANES:
            return posteriors, log_evidence, np.zeros(len(self._entries))
        work = _aligned((2, circuit.slots, self._lanes // _MIN_LANES * _MIN_LANES))
        work[0, circuit.entry_slots] = self._entries[:, None]
        lanes.evaluate(
            circuit.steps,
            circuit.terms,
            circuit.offsets,
            wanted,
            work,
            np.ascontiguousarray(codes),
            weights,
            states,
            posteriors,
            log_evidence,
        )
        return posteriors, log_evidence, work[1, circuit.entry_slots].sum(1)


def _evidence(batch: Batch, row: Any) -> dict[int, int]:
    return {v: state for v, state in enumerate(batch.codes[:, row].tolist()) if state >= 0}


def _aligned(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)
