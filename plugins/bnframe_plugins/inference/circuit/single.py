"""Kernels that evaluate a circuit for one set of findings.

The upward pass leaves each slot's value, and the downward pass the derivative of log P(findings)
by that value. It divides by nothing but P(findings), so it is right at zeros too. Slots are
unsigned, which spares numba its test for negative indices and lets the loops vectorise.
"""

import math
from typing import Any

import numpy as np

from bnframe.plugin import kernel
from bnframe_plugins.inference.circuit.layout import (
    CONSUMER,
    KIND,
    LEFT,
    OUT,
    PRODUCT,
    RIGHT,
    SCALE,
    SCATTERED,
    STRIDES,
    TERMS,
)
from bnframe_plugins.inference.factors import UNDERFLOW


@kernel
def steps_above(steps: Any, first_steps: Any, targets: Any) -> Any:
    """Which steps lie between these variables and the root. No target stands for all."""
    wanted = np.full(len(steps), len(targets) == 0)
    for target in targets:
        step = first_steps[target]
        while step >= 0 and not wanted[step]:
            wanted[step], step = True, steps[step, CONSUMER]
    return wanted


@kernel
def evaluate(
    steps: Any,
    terms: Any,
    first_steps: Any,
    offsets: Any,
    work: Any,
    weights: Any,
    question: Any,
    observed: int,
    at_zeros: bool,
) -> Any:
    """Return P(findings), and replace the weights of the targets' states by their posteriors.

    `question` lists the `observed` variables, their states, and then the targets. Unless
    derivatives are wanted `at_zeros`, whatever the findings make zero is passed over.
    """
    values, gradients = work[0], work[1]
    for k in range(observed):
        start = offsets[question[k]]
        weights[start : offsets[question[k] + 1]] = 0
        weights[start + question[observed + k]] = 1
    for state in range(len(weights)):
        values[state] = weights[state]
    for step in steps:
        values[step[OUT] : step[OUT + 1]] = 0
        _up(step[KIND], terms[step[TERMS] : step[TERMS + 1]], values)
    root = steps[-1, OUT]
    if values[root] >= UNDERFLOW:
        gradients[root] = 1 / values[root]
        wanted = steps_above(steps, first_steps, question[2 * observed :])
        for s in range(len(steps) - 1, -1, -1):
            if wanted[s]:
                step = steps[s]
                gradients[step[LEFT] : step[LEFT + 1]] = 0
                gradients[step[RIGHT] : step[RIGHT + 1]] = 0
                _down(step[KIND], terms[step[TERMS] : step[TERMS + 1]], values, gradients, at_zeros)
        for state in range(len(weights)):
            weights[state] *= gradients[state]
    return values[root]


@kernel
def _up(kind: int, terms: Any, values: Any) -> None:
    if kind == SCATTERED:
        for t in range(len(terms)):
            values[terms[t, 0]] += values[terms[t, 1]] * values[terms[t, 2]]
        return
    for t in range(len(terms)):
        o = np.uint64(terms[t, 0])
        i = np.uint64(terms[t, 1])
        j = np.uint64(terms[t, 2])
        length = np.uint64(terms[t, 3])
        if kind == SCALE:
            scale = values[j]
            if scale != 0:
                for k in range(length):
                    values[o + k] += values[i + k] * scale
        elif kind == PRODUCT:
            for k in range(length):
                values[o + k] += values[i + k] * values[j + k]
        else:
            total = 0.0
            for k in range(length):
                total += values[i + k] * values[j + k]
            values[o] += total


@kernel
def _down(kind: int, terms: Any, values: Any, gradients: Any, at_zeros: bool) -> None:
    if kind == SCATTERED:
        for t in range(len(terms)):
            above, left, right = gradients[terms[t, 0]], terms[t, 1], terms[t, 2]
            gradients[left] += above * values[right]
            gradients[right] += above * values[left]
        return
    for t in range(len(terms)):
        o = np.uint64(terms[t, 0])
        i = np.uint64(terms[t, 1])
        j = np.uint64(terms[t, 2])
        length = np.uint64(terms[t, 3])
        if kind == SCALE:
            scale, total = values[j], 0.0
            if scale != 0 or at_zeros:
                for k in range(length):
                    total += gradients[o + k] * values[i + k]
                    gradients[i + k] += gradients[o + k] * scale
                gradients[j] += total
        elif kind == PRODUCT:
            for k in range(length):
                above = gradients[o + k]
                gradients[i + k] += above * values[j + k]
                gradients[j + k] += above * values[i + k]
        elif gradients[o] != 0:
            above = gradients[o]
            for k in range(length):
                gradients[i + k] += above * values[j + k]
                gradients[j + k] += above * values[i + k]


@kernel
def evaluate_logs(steps: Any, terms: Any, values: Any, gradients: Any) -> Any:
    """Both passes in logarithms, over slots that are -inf but for indicators and entries."""
    for step in steps:
        stride = STRIDES[step[KIND]]
        for o, i, j, length in terms[step[TERMS] : step[TERMS + 1]]:
            for k in range(length):
                term = values[i + k * stride[1]] + values[j + k * stride[2]]
                _add_log(values, o + k * stride[0], term)
    root = steps[-1, OUT]
    if values[root] > -math.inf:
        gradients[root] = -values[root]
        for step in steps[::-1]:
            stride = STRIDES[step[KIND]]
            for o, i, j, length in terms[step[TERMS] : step[TERMS + 1]]:
                for k in range(length):
                    above = gradients[o + k * stride[0]]
                    left, right = i + k * stride[1], j + k * stride[2]
                    _add_log(gradients, left, above + values[right])
                    _add_log(gradients, right, above + values[left])
    return values[root]


@kernel
def _add_log(logs: Any, slot: int, term: float) -> None:
    if term > -math.inf:
        logs[slot] = max(logs[slot], term) + math.log1p(math.exp(-abs(logs[slot] - term)))
