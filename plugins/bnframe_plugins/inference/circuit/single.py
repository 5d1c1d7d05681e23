"""Kernels that evaluate a circuit for one set of findings.

The upward pass leaves each slot's value, and the downward pass its gradient: the derivative of
log P(findings) by that value. An indicator's value times its gradient is its state's posterior.
The downward pass divides by nothing but P(findings), so it is right at zeros too.

Slots are unsigned, which spares numba its test for negative indices. No array is sliced for a step,
since a slice costs more than a small step does. `layout.py` describes the arrays.
"""

import math
from typing import Any

import numpy as np

from bnframe.plugin import kernel
from bnframe_plugins.inference.circuit.layout import (
    CONSUMER,
    KIND,
    LEFT,
    LEFT_END,
    OUT,
    OUT_END,
    PRODUCT,
    RIGHT,
    RIGHT_END,
    SCALE,
    SCATTERED,
    STRIDES,
    TERMS,
    TERMS_END,
)
from bnframe_plugins.inference.circuit.runs import add_products, add_scaled, dot
from bnframe_plugins.inference.circuit.vectors import inline
from bnframe_plugins.inference.factors import UNDERFLOW


@kernel
def steps_above(steps: Any, indicator_steps: Any, targets: Any) -> Any:
    """Which steps lie between the targets' indicators and the root. With no target, all do."""
    wanted = np.full(len(steps), len(targets) == 0)
    for target in targets:
        step = indicator_steps[target]
        while step >= 0 and not wanted[step]:
            wanted[step] = True
            step = steps[step, CONSUMER]
    return wanted


@kernel
def evaluate(
    steps: Any,
    terms: Any,
    indicator_steps: Any,
    offsets: Any,
    workspace: Any,
    weights: Any,
    question: Any,
    evidence_count: int,
    gradients_at_zeros: bool,
) -> Any:
    """Return P(findings), and replace the weights of the targets' states by their posteriors.

    `workspace` has a row of values, with the table entries in place, and a row of gradients.
    `weights` has the likelihood of each state. `question` lists the `evidence_count` observed
    variables, then their states, and then the targets. Whatever the findings make zero is passed
    over on the way down, unless `gradients_at_zeros` is set.

    If P(findings) is below `UNDERFLOW`, there is no downward pass, and `weights` is left holding
    the indicators.
    """
    values, gradients = workspace[0], workspace[1]
    for k in range(evidence_count):
        variable = question[k]
        observed_state = question[evidence_count + k]
        _clear(weights, offsets[variable], offsets[variable + 1])
        weights[offsets[variable] + observed_state] = 1
    for state in range(len(weights)):
        values[state] = weights[state]

    for step in range(len(steps)):
        _clear(values, steps[step, OUT], steps[step, OUT_END])
        _step_up(steps, step, terms, values)

    root = steps[-1, OUT]
    if values[root] >= UNDERFLOW:
        gradients[root] = 1 / values[root]
        wanted = steps_above(steps, indicator_steps, question[2 * evidence_count :])
        for step in range(len(steps) - 1, -1, -1):
            if wanted[step]:
                _clear(gradients, steps[step, LEFT], steps[step, LEFT_END])
                _clear(gradients, steps[step, RIGHT], steps[step, RIGHT_END])
                _step_down(steps, step, terms, values, gradients, gradients_at_zeros)
        for state in range(len(weights)):
            weights[state] *= gradients[state]
    return values[root]


@inline
def _clear(slots: Any, start: int, end: int) -> None:
    for slot in range(np.uint64(start), np.uint64(end)):
        slots[slot] = 0


@inline
def _step_up(steps: Any, step: int, terms: Any, values: Any) -> None:
    """Add each term of a step to the value of its result."""
    kind = steps[step, KIND]
    runs = range(np.uint64(steps[step, TERMS]), np.uint64(steps[step, TERMS_END]))
    if kind == SCATTERED:
        for run in runs:
            values[terms[run, 0]] += values[terms[run, 1]] * values[terms[run, 2]]
        return
    for run in runs:
        out, left, right, length = terms[run, 0], terms[run, 1], terms[run, 2], terms[run, 3]
        if kind == SCALE:
            if values[right] != 0:
                add_scaled(values, out, values, left, values[right], length)
        elif kind == PRODUCT:
            add_products(values, out, values, left, values, right, length)
        else:  # DOT
            values[out] += dot(values, left, values, right, length)


@inline
def _step_down(
    steps: Any, step: int, terms: Any, values: Any, gradients: Any, gradients_at_zeros: bool
) -> None:
    """The chain rule: each operand gains its result's gradient times the other operand's value."""
    kind = steps[step, KIND]
    runs = range(np.uint64(steps[step, TERMS]), np.uint64(steps[step, TERMS_END]))
    if kind == SCATTERED:
        for run in runs:
            out_gradient, left, right = gradients[terms[run, 0]], terms[run, 1], terms[run, 2]
            gradients[left] += out_gradient * values[right]
            gradients[right] += out_gradient * values[left]
        return
    for run in runs:
        out, left, right, length = terms[run, 0], terms[run, 1], terms[run, 2], terms[run, 3]
        if kind == SCALE:
            if values[right] != 0 or gradients_at_zeros:
                add_scaled(gradients, left, gradients, out, values[right], length)
                gradients[right] += dot(gradients, out, values, left, length)
        elif kind == PRODUCT:
            add_products(gradients, left, gradients, out, values, right, length)
            add_products(gradients, right, gradients, out, values, left, length)
        elif gradients[out] != 0:  # DOT
            add_scaled(gradients, left, values, right, gradients[out], length)
            add_scaled(gradients, right, values, left, gradients[out], length)


@kernel
def evaluate_logs(steps: Any, terms: Any, values: Any, gradients: Any) -> Any:
    """Run both passes in logarithms, and return log P(findings).

    All gradients must start as -inf, and so must all values but those of indicators and entries.
    """
    for step in steps:
        stride = STRIDES[step[KIND]]
        for out, left, right, length in terms[step[TERMS] : step[TERMS_END]]:
            for k in range(length):
                term = values[left + k * stride[1]] + values[right + k * stride[2]]
                _add_in_logs(values, out + k * stride[0], term)

    root = steps[-1, OUT]
    if values[root] > -math.inf:
        gradients[root] = -values[root]
        for step in steps[::-1]:
            stride = STRIDES[step[KIND]]
            for out, left, right, length in terms[step[TERMS] : step[TERMS_END]]:
                for k in range(length):
                    out_gradient = gradients[out + k * stride[0]]
                    left_slot = left + k * stride[1]
                    right_slot = right + k * stride[2]
                    _add_in_logs(gradients, left_slot, out_gradient + values[right_slot])
                    _add_in_logs(gradients, right_slot, out_gradient + values[left_slot])
    return values[root]


@kernel
def _add_in_logs(logs: Any, slot: int, term: float) -> None:
    """Add a number to a slot, where both are given by their logarithms."""
    if term > -math.inf:
        logs[slot] = max(logs[slot], term) + math.log1p(math.exp(-abs(logs[slot] - term)))
