"""The kernel that evaluates a circuit for many rows of evidence, a block of rows at a time.

The passes are those of `single.py`, but each slot holds one number for every row of the block. A
row's position in the block is its lane. The innermost loops run across lanes, and so vectorise.
"""

import math
from typing import Any

import numpy as np

from bnframe.plugin import kernel
from bnframe_plugins.inference.circuit.layout import (
    KIND,
    LEFT,
    LEFT_END,
    OUT,
    OUT_END,
    RIGHT,
    RIGHT_END,
    STRIDES,
    TERMS,
    TERMS_END,
)
from bnframe_plugins.inference.factors import UNDERFLOW


@kernel
def evaluate(
    steps: Any,
    terms: Any,
    offsets: Any,
    wanted_steps: Any,
    workspace: Any,
    codes: Any,
    row_weights: Any,
    states: Any,
    posteriors: Any,
    log_evidence: Any,
) -> None:
    """Fill in each row's `log_evidence`, and its `posteriors` of `states` times the row's weight.

    `codes[variable, row]` is the observed state, or negative if there is none. `workspace` has the
    values and the gradients, by slot and lane, with the table entries in place. The downward pass
    runs only the `wanted_steps`.

    A row at risk of underflow gets NaN, and adds nothing to the gradients. The gradients of table
    entries are never reset, so that they end as weighted sums over the rows.
    """
    values, gradients = workspace[0], workspace[1]
    root = steps[-1, OUT]
    lane_count = values.shape[1]
    for first_row in range(0, len(row_weights), lane_count):
        used_lanes = min(lane_count, len(row_weights) - first_row)

        # Set the indicators.
        for variable in range(len(codes)):
            observed = codes[variable, first_row : first_row + used_lanes]
            for state in range(offsets[variable + 1] - offsets[variable]):
                indicators = values[offsets[variable] + state]
                for lane in range(used_lanes):
                    indicators[lane] = (observed[lane] < 0) | (observed[lane] == state)

        # The upward pass.
        for step in steps:
            _clear(values, step[OUT], step[OUT_END])
            _step_up(STRIDES[step[KIND]], terms[step[TERMS] : step[TERMS_END]], values)

        gradients[root] = 0
        for lane in range(used_lanes):
            row = first_row + lane
            if values[root, lane] >= UNDERFLOW:
                log_evidence[row] = math.log(values[root, lane])
                gradients[root, lane] = row_weights[row] / values[root, lane]
            else:
                log_evidence[row] = math.nan

        # The downward pass.
        for number in range(len(steps) - 1, -1, -1):
            if wanted_steps[number]:
                step = steps[number]
                for start, end in ((step[LEFT], step[LEFT_END]), (step[RIGHT], step[RIGHT_END])):
                    is_table = offsets[-1] <= start < root
                    if not is_table:
                        _clear(gradients, start, end)
                runs = terms[step[TERMS] : step[TERMS_END]]
                _step_down(STRIDES[step[KIND]], runs, values, gradients)

        for place in range(len(states)):
            slot = states[place]
            for lane in range(used_lanes):
                posteriors[place, first_row + lane] = values[slot, lane] * gradients[slot, lane]


@kernel
def _clear(slots: Any, start: int, end: int) -> None:
    """Set a range of slots to 0 in every lane."""
    flat = slots[start:end].ravel()
    for place in range(len(flat)):
        flat[place] = 0


@kernel
def _step_up(stride: Any, runs: Any, values: Any) -> None:
    """Add each term of a step to the value of its result."""
    for run in range(len(runs)):
        out = np.uint64(runs[run, 0])
        left = np.uint64(runs[run, 1])
        right = np.uint64(runs[run, 2])
        for _ in range(runs[run, 3]):
            for lane in range(values.shape[1]):
                values[out, lane] += values[left, lane] * values[right, lane]
            out, left, right = out + stride[0], left + stride[1], right + stride[2]


@kernel
def _step_down(stride: Any, runs: Any, values: Any, gradients: Any) -> None:
    """The chain rule: each operand gains its result's gradient times the other operand's value."""
    for run in range(len(runs)):
        out = np.uint64(runs[run, 0])
        left = np.uint64(runs[run, 1])
        right = np.uint64(runs[run, 2])
        for _ in range(runs[run, 3]):
            for lane in range(values.shape[1]):
                gradients[left, lane] += gradients[out, lane] * values[right, lane]
            for lane in range(values.shape[1]):
                gradients[right, lane] += gradients[out, lane] * values[left, lane]
            out, left, right = out + stride[0], left + stride[1], right + stride[2]
