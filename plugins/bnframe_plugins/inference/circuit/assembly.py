"""The compiler's inner loops, which list a step's terms and then drop the useless ones.

A kernel that fills an array is called twice: first with an empty array, to count the rows needed,
and then with an array of that size.
"""

from typing import Any

import numpy as np

from bnframe.plugin import kernel


@kernel
def list_terms(shape: Any, strides: Any, out: Any, left: Any, right: Any, terms: Any) -> int:
    """List the terms of a product in which neither operand is always zero, and count them.

    The product runs over a grid of this `shape`. `strides[axis]` says how far one move along an
    axis goes in `out`, `left` and `right`. Those are flat tables that hold each entry's number, or
    -1 for a zero. A row of `terms` gets the numbers (out, left, right).

    If `terms` is empty, this instead marks with 0 the entries of `out` that get a term.
    """
    last = len(shape) - 1
    digits = np.zeros(len(shape), np.int64)  # The position in the grid, but for the last axis.
    out_cell = left_cell = right_cell = 0
    count = 0
    while True:
        for k in range(shape[last]):
            left_number = left[left_cell + k * strides[last, 1]]
            right_number = right[right_cell + k * strides[last, 2]]
            if left_number >= 0 and right_number >= 0:
                if len(terms):
                    terms[count, 0] = out[out_cell + k * strides[last, 0]]
                    terms[count, 1] = left_number
                    terms[count, 2] = right_number
                else:
                    out[out_cell + k * strides[last, 0]] = 0
                count += 1

        # Move on like an odometer: reset the digits that are at their end, and advance the next.
        axis = last - 1
        while axis >= 0 and digits[axis] == shape[axis] - 1:
            out_cell -= digits[axis] * strides[axis, 0]
            left_cell -= digits[axis] * strides[axis, 1]
            right_cell -= digits[axis] * strides[axis, 2]
            digits[axis] = 0
            axis -= 1
        if axis < 0:
            return count
        digits[axis] += 1
        out_cell += strides[axis, 0]
        left_cell += strides[axis, 1]
        right_cell += strides[axis, 2]


@kernel
def number_marked(marks: Any, start: int) -> int:
    """Number the items that are not -1, in place and from `start`, and return the next number."""
    number = start
    for place in range(len(marks)):
        if marks[place] >= 0:
            marks[place] = number
            number += 1
    return number


@kernel
def mark_used(terms: Any, out_slots: Any, left_marks: Any, right_marks: Any) -> int:
    """Mark with 0 the operands of each term whose result has a slot, and count those terms."""
    count = 0
    for term in range(len(terms)):
        if out_slots[terms[term, 0]] >= 0:
            left_marks[terms[term, 1]] = 0
            right_marks[terms[term, 2]] = 0
            count += 1
    return count


@kernel
def list_runs(
    terms: Any, out_slots: Any, left_slots: Any, right_slots: Any, stride: Any, runs: Any
) -> int:
    """Join the terms whose result has a slot into runs with this stride, and count the runs.

    `runs` starts as zeros, and each row gets the slots (out, left, right) and the run's length.
    If it is empty, this only counts.
    """
    count = 0
    next_out = next_left = next_right = -1  # The slots that would continue the current run.
    for term in range(len(terms)):
        out = out_slots[terms[term, 0]]
        left = left_slots[terms[term, 1]]
        right = right_slots[terms[term, 2]]
        if out < 0:
            continue
        if out != next_out or left != next_left or right != next_right:
            if len(runs):
                runs[count, 0] = out
                runs[count, 1] = left
                runs[count, 2] = right
            count += 1
        if len(runs):
            runs[count - 1, 3] += 1
        next_out = out + stride[0]
        next_left = left + stride[1]
        next_right = right + stride[2]
    return count
