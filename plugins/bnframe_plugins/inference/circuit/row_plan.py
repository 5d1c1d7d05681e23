"""Which kernels suit a circuit's batches, and the arrays that they need, made on first use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bnframe.plugin import Model
from bnframe_plugins.inference.circuit import lanes, slices
from bnframe_plugins.inference.circuit.lanes import LANES
from bnframe_plugins.inference.circuit.layout import CONSUMER, LEFT, OUT, RIGHT, Circuit

# The most that one thread's lanes may take. A circuit too large for that takes its rows one by one.
_MAX_LANE_BYTES = 2**26

# A slot has a value and a gradient.
_BYTES_PER_SLOT = 16
_BYTES_PER_TERM = 64  # while the passes are rewritten

# Measured times for one row. Only their ratios matter.
_NANOSECONDS_PER_TERM_IN_LANES = 0.3
_NANOSECONDS_PER_SINGLE_TERM = 1.0
_NANOSECONDS_PER_SLICED_TERM = 3.5
_NANOSECONDS_PER_SLICED_STEP = 80

_KEPT_PASSES = 8


class RowPlan:
    """What the kernels need for batches, beyond a circuit. It serves any tables that suit that.

    Attributes:
        has_lanes: Whether the circuit is small enough for `lanes.py`.
        max_sliced_terms: The most terms for which `slices.py` is faster. It may be negative.
    """

    def __init__(self, circuit: Circuit, model: Model, max_memory: int) -> None:
        self.circuit = circuit
        self._model = model
        self._downward_sums: dict[tuple[int, ...], lanes.Sums] = {}
        term_count = int(circuit.terms[:, 3].sum())
        lane_bytes = max(_BYTES_PER_SLOT * LANES * circuit.slots, _BYTES_PER_TERM * term_count)
        self.has_lanes = lane_bytes <= min(_MAX_LANE_BYTES, max_memory // 8)

        per_term = _NANOSECONDS_PER_SINGLE_TERM
        if self.has_lanes:
            per_term = _NANOSECONDS_PER_TERM_IN_LANES
        saved = per_term * term_count - _NANOSECONDS_PER_SLICED_STEP * len(circuit.steps)
        self.max_sliced_terms = saved / _NANOSECONDS_PER_SLICED_TERM

    @cached_property
    def upward_sums(self) -> lanes.Sums:
        return lanes.upward_sums(self.circuit)

    @cached_property
    def sums_to_entries(self) -> lanes.Sums:
        """The downward pass to every table, which leaves out the indicators."""
        operands = self.circuit.steps.take([LEFT, RIGHT], 1)
        return lanes.downward_sums(self.circuit, operands >= self.circuit.entry_slots.start)

    def sums_to_targets(self, targets: Sequence[int]) -> lanes.Sums:
        """The downward pass to these variables' indicators. The latest few are kept."""
        sums = self._downward_sums.get(tuple(targets))
        if sums is None:
            steps = self.circuit.steps
            indicators = [self._model.offsets[target] for target in targets]
            wanted = self._wanted_operands(targets, indicators, steps[:, OUT], steps[:, LEFT])
            sums = lanes.downward_sums(self.circuit, wanted)
            kept = self._downward_sums if len(self._downward_sums) < _KEPT_PASSES else {}
            self._downward_sums = {**kept, tuple(targets): sums}  # so threads need no lock
        return sums

    @cached_property
    def tree(self) -> slices.Tree:
        return slices.tree_of(self.circuit.products, self._model)

    def wanted_in_tree(self, targets: Sequence[int]) -> Any:
        """For each product of `tree`, whether each operand holds any target's indicators."""
        tensors = self.tree.tensors
        indicators = [len(tensors) + len(self._model) + target for target in targets]
        return self._wanted_operands(targets, indicators, tensors[:, 0], tensors[:, 1])

    def _wanted_operands(
        self, targets: Sequence[int], indicators: Sequence[int], results: Any, left_operands: Any
    ) -> Any:
        """For each step, whether its left and its right operand hold any target's indicators.

        The other arguments name tensors, in any one way: each target's indicators, each step's
        result, and each step's left operand.
        """
        consumers = self.circuit.steps[:, CONSUMER]
        wanted = np.zeros((len(consumers), 2), bool)
        for target, operand in zip(targets, indicators):
            step = self.circuit.indicator_steps[target]
            while step >= 0:
                side = 0 if left_operands[step] == operand else 1
                if wanted[step, side]:
                    break
                wanted[step, side] = True
                operand, step = results[step], consumers[step]
        return wanted
