"""The kernel that evaluates a circuit for many rows, a block at a time, each row in a lane."""

import math
from typing import Any

import numpy as np

from bnframe.plugin import kernel
from bnframe_plugins.inference.circuit.layout import KIND, LEFT, OUT, RIGHT, STRIDES, TERMS
from bnframe_plugins.inference.factors import UNDERFLOW


@kernel
def evaluate(
    steps: Any,
    terms: Any,
    offsets: Any,
    wanted: Any,
    work: Any,
    codes: Any,
    weights: Any,
    states: Any,
    posteriors: Any,
    log_evidence: Any,
) -> None:
    """Fill in each row's log-probability, and its weighted posterior of each of `states`.

    A row at risk of underflow gets NaN, and adds nothing. The gradients of table entries are
    never reset, so that they end as weighted sums over the rows.
    """
    values, gradients = work[0], work[1]
    root, lanes = steps[-1, OUT], values.shape[1]
    for start in range(0, len(weights), lanes):
        used = min(lanes, len(weights) - start)
        for variable in range(len(codes)):
            cells = codes[variable, start : start + used]
            for state in range(offsets[variable + 1] - offsets[variable]):
                indicators = values[offsets[variable] + state]
                for lane in range(used):
                    indicators[lane] = (cells[lane] < 0) | (cells[lane] == state)
        for step in steps:
            _clear(values, step[OUT], step[OUT + 1])
            _up(STRIDES[step[KIND]], terms[step[TERMS] : step[TERMS + 1]], values)
        gradients[root] = 0
        for lane in range(used):
            safe = values[root, lane] >= UNDERFLOW
            log_evidence[start + lane] = math.log(values[root, lane]) if safe else math.nan
            gradients[root, lane] = weights[start + lane] / values[root, lane] if safe else 0
        for s in range(len(steps) - 1, -1, -1):
            if wanted[s]:
                step = steps[s]
                for side in (LEFT, RIGHT):
                    if not offsets[-1] <= step[side] < root:
                        _clear(gradients, step[side], step[side + 1])
                _down(STRIDES[step[KIND]], terms[step[TERMS] : step[TERMS + 1]], values, gradients)
        for k in range(len(states)):
            for lane in range(used):
                posteriors[k, start + lane] = values[states[k], lane] * gradients[states[k], lane]


@kernel
def _clear(slots: Any, start: int, stop: int) -> None:
    flat = slots[start:stop].ravel()
    for place in range(len(flat)):
        flat[place] = 0


@kernel
def _up(stride: Any, terms: Any, values: Any) -> None:
    for t in range(len(terms)):
        o = np.uint64(terms[t, 0])
        i = np.uint64(terms[t, 1])
        j = np.uint64(terms[t, 2])
        for _ in range(terms[t, 3]):
            for lane in range(values.shape[1]):
                values[o, lane] += values[i, lane] * values[j, lane]
            o, i, j = o + stride[0], i + stride[1], j + stride[2]


@kernel
def _down(stride: Any, terms: Any, values: Any, gradients: Any) -> None:
    for t in range(len(terms)):
        o = np.uint64(terms[t, 0])
        i = np.uint64(terms[t, 1])
        j = np.uint64(terms[t, 2])
        for _ in range(terms[t, 3]):
            for lane in range(values.shape[1]):
                gradients[i, lane] += gradients[o, lane] * values[j, lane]
            for lane in range(values.shape[1]):
                gradients[j, lane] += gradients[o, lane] * values[i, lane]
            o, i, j = o + stride[0], i + stride[1], j + stride[2]
