"""Tables as functions of variables, and arithmetic on their logarithms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnframe.plugin import Array, Model
from bnframe.plugin import StateVector as StateVector  # Pickled answers may name it here.

UNDERFLOW = 1e-280
"""Exact backends work in plain doubles and trust any probability of evidence above this.

No factor exceeds 1, so a term lost to underflow is below 1e-308 and cannot show in such a sum.
Below it the work is done again in logarithms, which also tells improbable from impossible.
"""

_FEW_CELLS = 256  # Up to here one call of NumPy beats several, though it does more for each cell.


class Factor(NamedTuple):
    """A table with one axis for each variable of its scope."""

    scope: tuple[int, ...]
    table: Array

    def given(self, states: Mapping[int, int]) -> Factor:
        """The slice at these states, without the axes of their variables."""
        if states.keys().isdisjoint(self.scope):
            return self
        where = tuple(states.get(variable, slice(None)) for variable in self.scope)
        scope = tuple(variable for variable in self.scope if variable not in states)
        # The ellipsis keeps the result an array even when no axis is left.
        return Factor(scope, self.table[(*where, ...)])

    def along(self, axes: Sequence[int]) -> Array:
        """The table, arranged to broadcast against one with these axes."""
        places = [axes.index(variable) for variable in self.scope]
        shape = [1] * len(axes)
        for place, size in zip(places, self.table.shape):
            shape[place] = size
        order = sorted(range(len(places)), key=places.__getitem__)
        return self.table.transpose(order).reshape(shape)


def known_states(model: Model, evidence: Mapping[int, int]) -> dict[int, int]:
    """The evidence, and the variables that have only one state to be in."""
    known = {variable: 0 for variable, size in enumerate(model.cardinalities) if size == 1}
    known.update(evidence)
    return known


def sliced(model: Model, variables: Iterable[int], known: Mapping[int, int]) -> list[Factor]:
    """These variables' tables as factors, each sliced at the known states."""
    factors = []
    for variable in variables:
        factor = Factor(model.family(variable), model.tables[variable])
        factors.append(factor.given(known))
    return factors


def log(values: Array) -> Array:
    """The natural logarithm, which is -inf at 0."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def peak(logs: Array, axis: int | tuple[int, ...]) -> Array:
    """The maximum along an axis, kept finite so that it can be subtracted."""
    highest: Array = logs.max(axis, keepdims=True, initial=-1e300)
    return highest


def log_sum(logs: Array, axis: int | tuple[int, ...]) -> Array:
    """The logarithm of the sum of numbers given by their logarithms."""
    if logs.size <= _FEW_CELLS:
        return np.logaddexp.reduce(logs, axis)  # type: ignore[no-any-return]
    highest = peak(logs, axis)
    total: Array = log(np.exp(logs - highest).sum(axis)) + highest.squeeze(axis)
    return total


def distribution(logs: Array) -> Array:
    """Weights given as logarithms, scaled to sum to 1 along the last axis; all zeros stay zero."""
    weights = np.exp(logs - peak(logs, -1))
    # The largest weight is 1, so a sum is below 1 only if it is 0.
    scaled: Array = weights / np.maximum(weights.sum(-1, keepdims=True), 1)
    return scaled
