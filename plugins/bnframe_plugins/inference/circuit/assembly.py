"""The compiler's inner loops, which list a step's terms and then drop the useless ones."""

from typing import Any

import numpy as np

from bnframe.plugin import kernel


@kernel
def join(shape: Any, strides: Any, out: Any, left: Any, right: Any, terms: Any) -> int:
    """Visit each cell at which neither operand is always zero, and return their number.

    The three arrays number the entries of dense tables, with -1 for a zero. With no room for
    `terms`, this only marks in `out` which results occur.
    """
    last = len(shape) - 1
    digits = np.zeros(len(shape), np.int64)
    count = o = i = j = 0
    while True:
        for k in range(shape[last]):
            a, b = left[i + k * strides[last, 1]], right[j + k * strides[last, 2]]
            if a >= 0 and b >= 0:
                if len(terms):
                    terms[count, 0] = out[o + k * strides[last, 0]]
                    terms[count, 1], terms[count, 2] = a, b
                else:
                    out[o + k * strides[last, 0]] = 0
                count += 1
        axis = last - 1
        while axis >= 0 and digits[axis] == shape[axis] - 1:
            o -= digits[axis] * strides[axis, 0]
            i -= digits[axis] * strides[axis, 1]
            j -= digits[axis] * strides[axis, 2]
            digits[axis] = 0
            axis -= 1
        if axis < 0:
            return count
        digits[axis] += 1
        o, i, j = o + strides[axis, 0], i + strides[axis, 1], j + strides[axis, 2]


@kernel
def number(marks: Any, start: int) -> int:
    """Number the entries that are not -1, from `start`, and return the next number."""
    for place in range(len(marks)):
        if marks[place] >= 0:
            marks[place] = start
            start += 1
    return start


@kernel
def mark_used(terms: Any, out: Any, left: Any, right: Any) -> int:
    """Mark the operands of the terms whose result has a slot, and return how many terms do."""
    count = 0
    for t in range(len(terms)):
        if out[terms[t, 0]] >= 0:
            left[terms[t, 1]] = right[terms[t, 2]] = 0
            count += 1
    return count


@kernel
def encode(terms: Any, out: Any, left: Any, right: Any, stride: Any, runs: Any) -> int:
    """Write those terms in slots, joined into runs with this stride, and return the run count.

    With no room for `runs`, this only counts.
    """
    count, next_o, next_i, next_j = 0, -1, -1, -1
    for t in range(len(terms)):
        o, i, j = out[terms[t, 0]], left[terms[t, 1]], right[terms[t, 2]]
        if o < 0:
            continue
        if o != next_o or i != next_i or j != next_j:
            count += 1
            if len(runs):
                runs[count - 1, 0], runs[count - 1, 1], runs[count - 1, 2] = o, i, j
        if len(runs):
            runs[count - 1, 3] += 1
        next_o, next_i, next_j = o + stride[0], i + stride[1], j + stride[2]
    return count
