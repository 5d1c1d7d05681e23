"""The order in which a circuit multiplies its tensors, two at a time: a contraction tree.

1. Variable elimination gives a first tree. Each table is multiplied by its variable's indicators,
   and then the tensors in each bucket by one another (`_Buckets`).
2. Local rotations improve it (`_rotate`; Kalachev, Panteleev and Yung, Multi-tensor contraction for
   XEB verification of quantum circuits, 2021). They find orders that no elimination order gives,
   such as bringing in an indicator where the tensor is small.

A variable is summed out in the first product that holds every tensor that has it.
"""

from __future__ import annotations

import bisect
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Model
from bnframe_plugins.inference.planning import Plan

# How many tensors to try as the partner in a product. The limit keeps the work in a bucket linear.
_PARTNERS_TO_TRY = 12

_MAX_PASSES = 8  # Of rotations over the whole tree. Few trees still change after so many.
_FEW_TERMS = 24  # Two products that cost no more have too little to gain from a rotation.

# An entry of a result is cleared, written and read, which takes as long as this many terms.
_TERMS_PER_ENTRY = 2


@dataclass(eq=False, slots=True)
class Tensor:
    """A table, a variable's indicators, or the product of two tensors.

    Attributes:
        scope: Its variables. One that has a single state is in no scope.
        density: An estimate of the share of its entries that are not always 0.
        operands: For a product, the two tensors that are multiplied.
        table_of: For a table, its variable.
        indicators_of: For indicators, their variable.
    """

    scope: frozenset[int]
    density: float = 1.0
    operands: tuple[Tensor, ...] = ()
    table_of: int | None = None
    indicators_of: int | None = None


def contraction_order(model: Model, variables: Sequence[int], plan: Plan) -> list[Tensor]:
    """The products that reduce these variables' tables to one number, each after its operands."""
    root = _Buckets(model, plan).eliminate(variables)
    products = _products_below(root)
    for _ in range(_MAX_PASSES):
        rotations = [_rotate(product, model.cardinalities) for product in products]
        products = _products_below(root)
        if not any(rotations):
            break
    return products


def cells(scope: Iterable[int], sizes: Sequence[int]) -> int:
    """The size of a table over these variables."""
    return math.prod([sizes[variable] for variable in scope])


class _Buckets:
    """Runs variable elimination on scopes alone."""

    def __init__(self, model: Model, plan: Plan) -> None:
        self._model = model
        self._sizes = model.cardinalities
        self._position = {variable: place for place, variable in enumerate(plan.separators)}
        # For each variable, how many of the tensors still to be multiplied have it.
        self._occurrences: Counter[int] = Counter()
        # Each bucket is sorted largest first. The last one, None, is for tensors with no variable.
        self._buckets: dict[int | None, list[Tensor]] = {}
        for variable in (*plan.separators, None):
            self._buckets[variable] = []

    def eliminate(self, variables: Sequence[int]) -> Tensor:
        """The product of these variables' tables and indicators, which is a single number."""
        leaves = []
        for variable in variables:
            entries = self._model.tables[variable]
            density = np.count_nonzero(entries) / entries.size
            table = Tensor(self._scope(self._model.family(variable)), density, table_of=variable)
            indicators = Tensor(self._scope([variable]), indicators_of=variable)
            self._occurrences.update([*table.scope, *indicators.scope])
            leaves.append((table, indicators))

        for table, indicators in leaves:
            self._put_in_bucket(self._multiply(table, indicators))
        for bucket in self._buckets.values():
            while len(bucket) > 1:
                smallest = bucket.pop()
                partner = self._pop_best_partner(smallest, bucket)
                self._put_in_bucket(self._multiply(partner, smallest))
        [root] = self._buckets[None]
        return root

    def _scope(self, variables: Iterable[int]) -> frozenset[int]:
        return frozenset(variable for variable in variables if self._sizes[variable] > 1)

    def _put_in_bucket(self, tensor: Tensor) -> None:
        """Give a tensor to the bucket of whichever of its variables is eliminated first."""
        first = min(tensor.scope, key=self._position.__getitem__, default=None)
        bisect.insort(self._buckets[first], tensor, key=lambda t: -cells(t.scope, self._sizes))

    def _pop_best_partner(self, tensor: Tensor, bucket: list[Tensor]) -> Tensor:
        """Of a bucket's smallest tensors, take out the one with the cheapest product."""

        def cells_of_product(place: int) -> int:
            return cells(tensor.scope | bucket[place].scope, self._sizes)

        places = range(len(bucket))[-_PARTNERS_TO_TRY:]
        return bucket.pop(min(reversed(places), key=cells_of_product))

    def _multiply(self, left: Tensor, right: Tensor) -> Tensor:
        """The product, summed over every variable that no other tensor has."""
        self._occurrences.subtract([*left.scope, *right.scope])
        scope = frozenset(v for v in left.scope | right.scope if self._occurrences[v])
        self._occurrences.update(scope)
        return _product((left, right), scope, self._sizes)[0]


def _product(
    operands: Sequence[Tensor], scope: frozenset[int], sizes: Sequence[int]
) -> tuple[Tensor, float]:
    """The product of two tensors, summed down to a scope, and an estimate of its cost in terms."""
    left, right = operands
    entries = cells(scope, sizes)
    terms = cells(left.scope | right.scope, sizes) * (left.density * right.density)
    density = min(terms / entries, 1.0)
    return Tensor(scope, density, (left, right)), terms + _TERMS_PER_ENTRY * entries * density


def _rotate(product: Tensor, sizes: Sequence[int]) -> bool:
    """Change (A B) C to (A C) B or (B C) A if that is cheaper, and say whether it was."""
    best_saving, best = 0.5, None  # Less than half a term is only rounding.
    _, outer_cost = _product(product.operands, product.scope, sizes)
    for inner, third in (product.operands, product.operands[::-1]):
        if not inner.operands:
            continue
        _, inner_cost = _product(inner.operands, inner.scope, sizes)
        if inner_cost + outer_cost <= _FEW_TERMS:
            continue
        for first, last in (inner.operands, inner.operands[::-1]):
            scope = (first.scope | third.scope) & (last.scope | product.scope)
            new_inner, new_inner_cost = _product((first, third), scope, sizes)
            _, new_outer_cost = _product((new_inner, last), product.scope, sizes)
            saving = (inner_cost + outer_cost) - (new_inner_cost + new_outer_cost)
            if saving > best_saving:
                best_saving, best = saving, (new_inner, last)
    if best is not None:
        product.operands = best
    return best is not None


def _products_below(root: Tensor) -> list[Tensor]:
    """The products of a tree, depth first, so that a result is read soon after it is written."""
    products, pending = [], [root]
    while pending:
        tensor = pending.pop()
        if tensor.operands:
            products.append(tensor)
            pending += tensor.operands
    return products[::-1]
