"""The forward-backward algorithm for discrete variables, by a frontier (Zweig, 1996; Murphy, 2002).

A message holds the joint belief over the *frontier*: the variables that have been taken in, and
that still have a child to come. The frontier enters a step as the interface. One operation after
another multiplies in a variable's table, and sums out whatever is finished, until it has become
the next step's interface. With one hidden variable, this is the forward pass of a hidden Markov
model.

Each step's message is scaled to sum to 1, so a long run does not underflow. One state can still
fall so far behind the others that a float cannot hold it, and yet be needed later. A run in which
that is near is done again in logarithms.

The backward pass needs every message. A long run keeps only those between blocks of steps, and
computes each block again when its turn comes (Binder, Murphy and Russell, 1997).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import TooLargeError
from bnframe.core.limits import MAX_FRONTIER, check_memory
from bnframe.core.tables import Array
from bnframe.dynamic import frontier_kernels as kernels
from bnframe.dynamic.frontier_kernels import LOG_MAX, LOG_SUM, SMALLEST, SUM
from bnframe.dynamic.frontier_plan import FrontierPlan
from bnframe.dynamic.sequences import Sequences

_BLOCK_CELLS = 2**17  # in the history of one block, which then stays in the processor's cache
_NO_COUNTS = np.zeros(0)


class FrontierRun:
    """A plan at work on some sequences.

    `log_weights` has the plan's weights for each row. `entering` is the message that enters the
    first row, in logarithms, if that row begins no sequence.
    """

    def __init__(
        self,
        plan: FrontierPlan,
        sequences: Sequences,
        log_weights: Array,
        max_memory: int,
        entering: Array | None = None,
    ) -> None:
        self._plan = plan
        self._sequences = sequences
        self._log_weights = log_weights
        self._entering = entering
        self._lay_out_history(max_memory)

    def forward(self, maximise: bool = False) -> Array:
        """Each row's log-likelihood. With `maximise`, their sum is that of the likeliest path."""
        if maximise:
            return self._forward_in_logarithms(LOG_MAX)
        # A stream cannot be run again, so it is always in logarithms.
        log_likelihoods = None if self._entering is not None else self._forward_in_probabilities()
        return self._forward_in_logarithms(LOG_SUM) if log_likelihoods is None else log_likelihoods

    def leaving(self) -> Array:
        """The message that leaves the last row, as the next run's `entering`."""
        number = min(self._sequences.steps[-1], len(self._plan.starts) - 2)
        cells = self._arrays[1][self._plan.starts[number + 1] - 1]["outputs"]
        message: Array = self._checkpoints[-1][:cells].copy()
        return message

    def backward(self, filtered: bool, with_counts: bool) -> tuple[Array, Array]:
        """The targets' marginals in each row and, if wanted, the expected count of each number."""
        marginals = np.zeros((len(self._sequences), self._plan.marginal_width))
        counts = np.zeros(len(self._data[-1])) if with_counts else _NO_COUNTS
        results = np.zeros(self._history.shape[1]), marginals, counts
        for first, history in self._blocks_from_the_end():
            kernels.backward(
                self._arrays, self._data, history, first, self._arithmetic, filtered, results
            )
        return marginals, counts

    def likeliest_path(self) -> Array:
        """The values of one sequence with every state filled in, after `forward` has maximised."""
        path = self._sequences.values.copy()
        best = int(self.leaving().argmax())
        for first, history in self._blocks_from_the_end():
            best = kernels.trace_back(self._arrays, self._data, history, first, best, path)
        return path

    def _lay_out_history(self, max_memory: int) -> None:
        plan, sequences = self._plan, self._sequences
        operations, members = plan.operations.copy(), plan.members.copy()
        inputs, outputs = np.ones((2, len(operations)))
        no_indices = np.empty((0, 2), np.uint32)
        arrays = plan.starts, operations, members, no_indices
        kernels.measure(arrays, self._with_numbers(_NO_COUNTS), sequences.past, inputs, outputs)
        sizes = kernels.place(arrays, inputs, outputs, MAX_FRONTIER)
        largest, self._message_cells, width, index_count = sizes
        if largest > MAX_FRONTIER:
            raise TooLargeError(
                f"the belief that crosses a step has 2^{math.log2(largest):.0f} cells, "
                f"and the limit is {MAX_FRONTIER:,}"
            )

        rows = len(sequences) - sequences.past
        block = min(
            rows, max(_BLOCK_CELLS // width, math.isqrt(rows * self._message_cells // width), 1)
        )
        cells = (block + 3) * width + index_count + (rows // block + 2) * self._message_cells
        cells += len(sequences) * (plan.marginal_width + 3 * plan.width)
        check_memory("passing the belief between steps", 8 * cells, max_memory)
        self._arrays = (*arrays[:-1], np.empty((index_count, 2), np.uint32))
        self._history = np.empty((block + 1, width))
        self._firsts = range(sequences.past, len(sequences), block)

    def _forward_in_probabilities(self) -> Array | None:
        """The log-likelihoods, or None if a number is too small for this arithmetic."""
        log_scales = np.zeros(len(self._sequences))
        log_weights = self._log_weights.copy()
        for columns in self._plan.weight_columns.values():
            largest = log_weights[:, columns].max(axis=1)
            log_weights[:, columns] -= largest[:, None]
            log_scales += largest
        tables = self._plan.tables
        has_tiny_weight = (log_weights[log_weights > -np.inf] < math.log(SMALLEST)).any()
        if has_tiny_weight or tables[tables > 0].min() < SMALLEST:
            return None
        numbers = np.concatenate([tables, np.exp(log_weights).ravel()])
        return log_scales if self._forward(SUM, numbers, log_scales) else None

    def _forward_in_logarithms(self, arithmetic: int) -> Array:
        log_likelihoods = np.zeros(len(self._sequences))
        numbers = np.concatenate([self._plan.log_tables, self._log_weights.ravel()])
        self._forward(arithmetic, numbers, log_likelihoods)
        return log_likelihoods

    def _forward(self, arithmetic: int, numbers: Array, log_likelihoods: Array) -> bool:
        self._arithmetic, self._data = arithmetic, self._with_numbers(numbers)
        self._checkpoints = [_NO_COUNTS if self._entering is None else self._entering]
        for first in self._firsts:
            history = self._block(first, self._checkpoints[-1])
            if not self._fill(history, first, log_likelihoods):
                return False
            self._checkpoints.append(history[-1, : self._message_cells].copy())
        return True

    def _blocks_from_the_end(self) -> Iterator[tuple[int, Array]]:
        """Each block's first row and its history. The last block's is still there."""
        unused = np.zeros(len(self._sequences))
        for first, message in zip(self._firsts[::-1], self._checkpoints[-2::-1]):
            history = self._block(first, message)
            if first != self._firsts[-1]:
                self._fill(history, first, unused)
            yield first, history

    def _fill(self, history: Array, first: int, log_likelihoods: Array) -> bool:
        sums = np.empty(history.shape[1])
        return kernels.forward(
            self._arrays, self._data, history, first, self._arithmetic, sums, log_likelihoods
        )

    def _block(self, first: int, entering: Array) -> Array:
        if first > self._firsts[0]:
            progress.report(f"step {first:,} of {len(self._sequences):,}")
        history = self._history[: len(self._sequences) - first + 1]
        history[0, : len(entering)] = entering
        return history

    def _with_numbers(self, numbers: Array) -> tuple[Any, ...]:
        sequences = self._sequences
        return sequences.values, sequences.is_set, sequences.steps, numbers
