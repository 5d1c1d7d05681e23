"""The order of the axes, which all tensors of a circuit share.

A step is fast if its terms come in long runs. A run goes along the last axes, for as long as those
are alike in which of the step's three tensors have them. So each large step in turn moves a class
of like variables to the end, as far as it can without disturbing the larger steps.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from bnframe_plugins.inference.circuit.contraction import Tensor, cells

_STEPS_TO_SERVE = 400  # The largest; the others have too few terms to matter.

# The zeros of a table that is less dense than this would break up runs along its variables.
_MIN_DENSITY = 0.8

_Membership = tuple[bool, bool, bool]


def axis_ranks(products: Sequence[Tensor], sizes: Sequence[int]) -> list[tuple[int, int]]:
    """A sort key for each variable. Where the steps do not care, longer axes come later."""

    def terms(product: Tensor) -> float:
        left, right = product.operands
        return cells(left.scope | right.scope, sizes) * left.density * right.density

    in_sparse_tables: set[int] = set()
    for product in products:
        for operand in product.operands:
            if operand.table_of is not None and operand.density < _MIN_DENSITY:
                in_sparse_tables |= operand.scope
    lengths = [1 if v in in_sparse_tables else size for v, size in enumerate(sizes)]

    # Each step has one binary digit of the priorities, and a larger step has a higher one.
    priorities = [0] * len(sizes)
    largest = sorted(products, key=terms)[-_STEPS_TO_SERVE:]
    for digit, product in reversed(list(enumerate(largest))):
        for variable in _to_move_last(product, priorities, lengths):
            if variable not in in_sparse_tables:
                priorities[variable] |= 1 << digit
    return list(zip(priorities, sizes))


def _to_move_last(product: Tensor, priorities: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """The variables that would lengthen a step's runs by coming after those they are tied with."""
    left, right = product.operands
    last_first = sorted(left.scope | right.scope, key=lambda v: (-priorities[v], v))
    run: _Membership | None = None
    moved = []
    for _, tied in itertools.groupby(last_first, priorities.__getitem__):
        classes: dict[_Membership, list[int]] = {}
        for variable in tied:
            membership = variable in product.scope, variable in left.scope, variable in right.scope
            classes.setdefault(membership, []).append(variable)
        run = run or max(classes, key=lambda membership: cells(classes[membership], sizes))
        moved += classes.pop(run, [])
        if classes:
            break
    return moved
