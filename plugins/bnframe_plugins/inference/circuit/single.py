"""Kernels that evaluate a circuit for one set of findings.

The upward pass leaves each slot's value, and the downward pass its gradient: the derivative of
log P(findings) by that value. An indicator's value times its gradient is its state's posterior.
The downward pass divides by nothing but P(findings), so it is right at zeros too.

Slots are unsigned, which spares numba its test for negative indices and lets the loops vectorise.
`layout.py` describes the arrays.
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
        weights[offsets[variable] : offsets[variable + 1]] = 0
        weights[offsets[variable] + observed_state] = 1
    for state in range(len(weights)):
        values[state] = weights[state]

    for step in steps:
        values[step[OUT] : step[OUT_END]] = 0
        _step_up(step[KIND], terms[step[TERMS] : step[TERMS_END]], values)

    root = steps[-1, OUT]
    if values[root] >= UNDERFLOW:
        gradients[root] = 1 / values[root]
        wanted = steps_above(steps, indicator_steps, question[2 * evidence_count :])
        for number in range(len(steps) - 1, -1, -1):
            if wanted[number]:
                step = steps[number]
                gradients[step[LEFT] : step[LEFT_END]] = 0
                gradients[step[RIGHT] : step[RIGHT_END]] = 0
                runs = terms[step[TERMS] : step[TERMS_END]]
                _step_down(step[KIND], runs, values, gradients, gradients_at_zeros)
        for state in range(len(weights)):
            weights[state] *= gradients[state]
    return values[root]


@kernel
def _step_up(kind: int, runs: Any, values: Any) -> None:
    """Add each term of a step to the value of its result."""
    if kind == SCATTERED:
        for run in range(len(runs)):
            values[runs[run, 0]] += values[runs[run, 1]] * values[runs[run, 2]]
        return
    for run in range(len(runs)):
        out = np.uint64(runs[run, 0])
        left = np.uint64(runs[run, 1])
        right = np.uint64(runs[run, 2])
        length = np.uint64(runs[run, 3])
        if kind == SCALE:
            scale = values[right]
            if scale != 0:
                for k in range(length):
                    values[out + k] += values[left + k] * scale
        elif kind == PRODUCT:
            for k in range(length):
                values[out + k] += values[left + k] * values[right + k]
        else:  # DOT
            total = 0.0
            for k in range(length):
                total += values[left + k] * values[right + k]
            values[out] += total


@kernel
def _step_down(kind: int, runs: Any, values: Any, gradients: Any, gradients_at_zeros: bool) -> None:
    """The chain rule: each operand gains its result's gradient times the other operand's value."""
    if kind == SCATTERED:
        for run in range(len(runs)):
            out_gradient = gradients[runs[run, 0]]
            left_slot, right_slot = runs[run, 1], runs[run, 2]
            gradients[left_slot] += out_gradient * values[right_slot]
            gradients[right_slot] += out_gradient * values[left_slot]
        return
    for run in range(len(runs)):
        out = np.uint64(runs[run, 0])
        left = np.uint64(runs[run, 1])
        right = np.uint64(runs[run, 2])
        length = np.uint64(runs[run, 3])
        if kind == SCALE:
            scale = values[right]
            total = 0.0
            if scale != 0 or gradients_at_zeros:
                for k in range(length):
                    total += gradients[out + k] * values[left + k]
                    gradients[left + k] += gradients[out + k] * scale
                gradients[right] += total
        elif kind == PRODUCT:
            for k in range(length):
                out_gradient = gradients[out + k]
                gradients[left + k] += out_gradient * values[right + k]
                gradients[right + k] += out_gradient * values[left + k]
        elif gradients[out] != 0:  # DOT
            out_gradient = gradients[out]
            for k in range(length):
                gradients[left + k] += out_gradient * values[right + k]
                gradients[right + k] += out_gradient * values[left + k]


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
