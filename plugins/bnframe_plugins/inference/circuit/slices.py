"""Evaluates a contraction tree for one row at a time, on the slices that the row's evidence leaves.

The circuit does the same work whatever is observed. But a row of data may observe most variables,
and a tensor then matters only at those states. Here each product loops over just its unobserved
variables, so a cluster of millions of cells may shrink to a few. A barren variable is fixed at its
first state, with 1 for its table.

The slots hold the indicators, which are all 1, then the tables in full, then one more 1, and then
the results, whose places and strides are worked out for each row. The two passes are those of
`single.py`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnframe.plugin import Model, kernel
from bnframe_plugins.inference.circuit.contraction import Tensor
from bnframe_plugins.inference.circuit.vectors import inline
from bnframe_plugins.inference.factors import UNDERFLOW

_PER_ROW = -1  # The stride of a result's axis, which depends on what the row observes.


class Tree(NamedTuple):
    """A contraction tree as arrays. A product's three tensors are its result and its two operands.

    Attributes:
        tensors: For each product, the numbers of its three tensors. A result has the number of
            its product, and then come each variable's table, and each variable's indicators.
        starts: The first slot of each tensor. For a result, it is the first that results may use.
        axes: For each variable of each product, the variable and its stride in the three tensors,
            which is 0 in one that lacks it.
        first_axes: Where each product's rows of `axes` start, and where the last one's end.
        sizes: The number of states of each variable.
        arcs: Each child and parent, with a variable's children before the variable.
    """

    tensors: Any
    starts: Any
    axes: Any
    first_axes: Any
    sizes: Any
    arcs: Any


def tree_of(products: Sequence[Tensor], model: Model) -> Tree:
    """The arrays for these products of a model's tables."""
    sizes = model.cardinalities
    numbers = {product: number for number, product in enumerate(products)}
    tensors, axes, first_axes = [], [], [0]
    for product in products:
        three = (product, *product.operands)
        for operand in product.operands:
            if operand.table_of is not None:
                numbers[operand] = len(products) + operand.table_of
            elif operand.indicators_of is not None:
                numbers[operand] = len(products) + len(model) + operand.indicators_of
        tensors.append([numbers[tensor] for tensor in three])
        strides = [_strides(tensor, model) for tensor in three]
        for variable in sorted(strides[1] | strides[2], key=lambda v: (-sizes[v], v)):
            axes.append([variable, *(each.get(variable, 0) for each in strides)])
        first_axes.append(len(axes))

    table_sizes = [table.size for table in model.tables]
    *table_starts, lone_one = itertools.accumulate(table_sizes, initial=model.offsets[-1])
    starts = [*[lone_one + 1] * len(products), *table_starts, *model.offsets[:-1]]
    arcs = [(child, parent) for child in reversed(model.order) for parent in model.parents[child]]
    return Tree(
        np.array(tensors, np.int64),
        np.array(starts, np.int64),
        np.array(axes, np.int64).reshape(-1, 4),
        np.array(first_axes, np.int64),
        np.array(sizes, np.int64),
        np.array(arcs, np.int64).reshape(-1, 2),
    )


def _strides(tensor: Tensor, model: Model) -> dict[int, int]:
    """How far one move along each of a tensor's axes goes."""
    if tensor.table_of is None:
        return dict.fromkeys(tensor.scope, _PER_ROW if tensor.operands else 1)
    strides, stride = {}, 1
    for variable in reversed(model.family(tensor.table_of)):
        if variable in tensor.scope:
            strides[variable] = stride
        stride *= model.cardinalities[variable]
    return strides


@kernel
def evaluate(
    tree: Any,
    wanted: Any,
    workspace: Any,
    max_terms: float,
    codes: Any,
    targets: Any,
    states: Any,
    posteriors: Any,
    log_evidence: Any,
) -> None:
    """Fill in each row's `log_evidence` and its `posteriors` of `states`, as `lanes.evaluate` does.

    A row gets NaN if it is at risk of underflow, needs more than `max_terms`, or needs more slots
    than the workspace has.
    """
    values, gradients = workspace[0], workspace[1]
    product_count, variable_count = len(tree.tensors), len(tree.sizes)
    starts, lengths = tree.starts.copy(), np.zeros(len(tree.starts), np.int64)
    lengths[product_count + variable_count :] = tree.sizes
    is_relevant = np.empty(variable_count, np.bool_)
    fixed = np.empty(variable_count, np.int64)  # Each variable's state, or -1 if it is free.
    loops = np.zeros((np.diff(tree.first_axes).max() + 2, 5), np.int64)

    for row in range(codes.shape[1]):
        for variable in range(variable_count):
            fixed[variable] = codes[variable, row]
            is_relevant[variable] = fixed[variable] >= 0
        for target in targets:
            is_relevant[target] = True
        for arc in range(len(tree.arcs)):
            is_relevant[tree.arcs[arc, 1]] |= is_relevant[tree.arcs[arc, 0]]
        for variable in range(variable_count):
            table = product_count + variable
            starts[table] = tree.starts[table] if is_relevant[variable] else tree.starts[0] - 1
            if not is_relevant[variable]:
                fixed[variable] = 0

        log_evidence[row] = math.nan
        if not _place_results(tree, fixed, max_terms, len(values), starts, lengths):
            continue

        # The upward pass.
        for product in range(product_count):
            count = _plan_loops(tree, product, fixed, starts, loops)
            for slot in range(starts[product], starts[product] + lengths[product]):
                values[slot] = 0
            _add_terms(loops, count, values, 0, values, 1, values, 2)
        root = starts[product_count - 1]
        if values[root] < UNDERFLOW:
            continue
        log_evidence[row] = math.log(values[root])

        # The downward pass.
        gradients[root] = 1 / values[root]
        for product in range(product_count - 1, -1, -1):
            for side in (1, 2):
                if wanted[product, side - 1]:
                    operand = tree.tensors[product, side]
                    count = _plan_loops(tree, product, fixed, starts, loops)
                    gradients[starts[operand] : starts[operand] + lengths[operand]] = 0
                    _add_terms(loops, count, gradients, side, gradients, 0, values, 3 - side)
        for place in range(len(states)):
            posteriors[place, row] = gradients[states[place]]


@inline
def _place_results(
    tree: Any, fixed: Any, max_terms: float, slots: int, starts: Any, lengths: Any
) -> bool:
    """Give each result its start and its length, and say whether the row is within the limits."""
    terms, next_slot = 0.0, tree.starts[0]
    for product in range(len(tree.tensors)):
        own_terms = length = 1.0  # These are floats, which do not wrap round.
        for axis in range(tree.first_axes[product], tree.first_axes[product + 1]):
            variable = tree.axes[axis, 0]
            size = tree.sizes[variable] if fixed[variable] < 0 else 1
            own_terms *= size
            length *= size if tree.axes[axis, 1] else 1
        terms += own_terms
        if terms > max_terms or next_slot + length > slots:
            return False
        starts[product], lengths[product] = next_slot, int(length)
        next_slot += int(length)
    return True


# A row of `loops` has a stride for each of the three tensors, and then these two columns.
_LENGTH, _DIGIT = 3, 4


@inline
def _plan_loops(tree: Any, product: int, fixed: Any, starts: Any, loops: Any) -> int:
    """List a product's loops from row 1 of `loops`, innermost first, and count them.

    Row 0 gets the first slot of each of the three tensors.
    """
    count = 0
    for side in range(3):
        slot = starts[tree.tensors[product, side]]
        is_barren = slot == tree.starts[0] - 1
        count, next_stride = 0, 1
        for axis in range(tree.first_axes[product], tree.first_axes[product + 1]):
            variable, stride = tree.axes[axis, 0], 0 if is_barren else tree.axes[axis, 1 + side]
            if fixed[variable] >= 0:
                slot += fixed[variable] * max(stride, 0)
                continue
            if stride == _PER_ROW:
                stride = next_stride
                next_stride *= tree.sizes[variable]
            count += 1
            loops[count, side], loops[count, _LENGTH] = stride, tree.sizes[variable]
        loops[0, side] = slot
    if count == 0:
        loops[1, _LENGTH] = 1
    return count


@inline
def _add_terms(
    loops: Any,
    count: int,
    sums: Any,
    sum_side: int,
    first: Any,
    first_side: int,
    second: Any,
    second_side: int,
) -> None:
    """Run the loops, and add the product of a slot of `first` and one of `second` to `sums`."""
    at_sum, at_first, at_second = loops[0, sum_side], loops[0, first_side], loops[0, second_side]
    while True:
        for k in range(loops[1, _LENGTH]):
            sums[np.uint64(at_sum + k * loops[1, sum_side])] += (
                first[np.uint64(at_first + k * loops[1, first_side])]
                * second[np.uint64(at_second + k * loops[1, second_side])]
            )

        # Move on like an odometer. All digits are 0 again when the loops have ended.
        loop = 2
        while loop <= count:
            is_at_end = loops[loop, _DIGIT] == loops[loop, _LENGTH] - 1
            move = -loops[loop, _DIGIT] if is_at_end else 1
            loops[loop, _DIGIT] += move
            at_sum += move * loops[loop, sum_side]
            at_first += move * loops[loop, first_side]
            at_second += move * loops[loop, second_side]
            if not is_at_end:
                break
            loop += 1
        if loop > count:
            return
