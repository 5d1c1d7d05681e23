"""Moves numbers between a flat table and a flat table over some of its variables.

numpy is slow when an array's last axes are short, as they are in any Bayesian network. So the
last axes are flattened into one block, and the work within the block is done by an index.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np
import numpy.typing as npt

from bnframe.plugin import Array

_SMALL = 2048  # cells; a table up to this size is all one block
_BLOCK = 48


def positions(
    axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]
) -> npt.NDArray[np.intp]:
    """For each cell of a table with these axes, its place in the table over `onto`."""
    kept = [sizes[variable] if variable in onto else 1 for variable in axes]
    index = np.empty([sizes[variable] for variable in axes], np.intp)
    index[...] = np.arange(math.prod(kept)).reshape(kept)
    return index.ravel()


class Projection:
    """From a small table with these axes onto some of them, in the same order."""

    def __init__(self, axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> None:
        self._index = positions(axes, onto, sizes)

    def spread(self, values: Array) -> Array:
        """A new table in which each cell has the value of its projection."""
        return values.take(self._index)

    def combine(self, operation: np.ufunc, table: Array, values: Array) -> None:
        """Multiply, or add, the values into the table."""
        operation(table, values.take(self._index), table)

    def total(self, table: Array) -> Array:
        """Sum the table over its other variables."""
        return np.bincount(self._index, table)  # type: ignore[return-value]


class _Blocked(Projection):
    def __init__(self, axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> None:
        split, block = len(axes), 1
        while block < _BLOCK:
            split -= 1
            block *= sizes[axes[split]]
        super().__init__(axes[split:], onto, sizes)
        self._inner = int(self._index[-1]) + 1
        self._block = block
        self._shape = (*(sizes[v] for v in axes[:split]), block)
        self._narrow = (*(sizes[v] if v in onto else 1 for v in axes[:split]), -1)
        self._summed = tuple(axis for axis in range(split) if axes[axis] not in onto)

    def spread(self, values: Array) -> Array:
        table = np.empty(self._shape)
        table[...] = self._widened(values)
        return table.ravel()

    def combine(self, operation: np.ufunc, table: Array, values: Array) -> None:
        view = table.reshape(self._shape)
        operation(view, self._widened(values), view)

    def total(self, table: Array) -> Array:
        sums = table.reshape(self._shape)
        sums = (sums.sum(self._summed) if self._summed else sums).reshape(-1, self._block)
        if self._inner == 1:
            sums = np.einsum("ij->i", sums)
        elif self._inner < self._block and self._inner <= 128:
            sums = sums @ np.eye(self._inner)[self._index]
        elif self._inner < self._block:
            grouped = sums.take(np.argsort(self._index, kind="stable"), axis=1)
            sums = np.einsum("ijk->ij", grouped.reshape(len(sums), self._inner, -1))
        return sums.ravel()

    def _widened(self, values: Array) -> Array:
        if 1 < self._inner < self._block:
            values = values.reshape(-1, self._inner).take(self._index, axis=1)
        return values.reshape(self._narrow)


def projection(axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> Projection:
    """The faster kind of projection for a table of this size."""
    small = math.prod(sizes[variable] for variable in axes) <= _SMALL
    return (Projection if small else _Blocked)(axes, onto, sizes)
