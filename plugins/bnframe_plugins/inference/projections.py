"""Moves numbers between a flat table and a smaller flat table over some of its variables.

The junction tree uses these to multiply a message into a potential, and to sum a potential down to
a separator. Broadcasting would do both, but numpy is slow when an array's last axes are short, as
they are in any Bayesian network.

So a small table has an index, which gives for each cell the matching cell of the smaller table. In
a large table, the last axes are flattened into one block. The index covers only that block, and
broadcasting deals with the other axes.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np
import numpy.typing as npt

from bnframe.plugin import Array

# A table with up to this many cells is indexed as a whole.
_MAX_INDEXED_CELLS = 2048

# A block takes as many of the last axes as it needs to have this many cells.
_MIN_BLOCK_CELLS = 48

# A block that sums down to at most this many cells is summed by a matrix product.
_MAX_MATRIX_COLUMNS = 128


def make_projection(axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> Projection:
    """The faster kind of projection for a table of this size. See `Projection`."""
    cells = math.prod(sizes[variable] for variable in axes)
    if cells <= _MAX_INDEXED_CELLS:
        return Projection(axes, onto, sizes)
    return _BlockProjection(axes, onto, sizes)


class Projection:
    """Relates a flat table over the variables `axes` to flat values over those that are in `onto`.

    Both have their variables in the order of `axes`. `sizes` counts each variable's states.
    """

    def __init__(self, axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> None:
        self._index = _matching_cells(axes, onto, sizes)

    def expand(self, values: Array) -> Array:
        """Make a table in which each cell has its matching value."""
        return values.take(self._index)

    def combine(self, operation: np.ufunc, table: Array, values: Array) -> None:
        """Multiply or add each value into its matching cells of the table, in place."""
        operation(table, values.take(self._index), table)

    def marginalise(self, table: Array) -> Array:
        """Sum the table over the variables that are not in `onto`."""
        return np.bincount(self._index, table)  # type: ignore[return-value]


class _BlockProjection(Projection):
    """A projection for a large table, whose index covers only one block of the last axes."""

    def __init__(self, axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> None:
        split = len(axes)
        block_cells = 1
        while block_cells < _MIN_BLOCK_CELLS:
            split -= 1
            block_cells *= sizes[axes[split]]
        outer_axes, block_axes = axes[:split], axes[split:]
        super().__init__(block_axes, onto, sizes)

        self._block_cells = block_cells
        # The cells of a block match this many different values, and its last cell the last one.
        self._block_values = int(self._index[-1]) + 1
        self._table_shape = (*(sizes[variable] for variable in outer_axes), block_cells)
        self._values_shape = (*_broadcast_shape(outer_axes, onto, sizes), -1)
        self._summed_axes = tuple(axis for axis in range(split) if axes[axis] not in onto)

    def expand(self, values: Array) -> Array:
        table = np.empty(self._table_shape)
        table[...] = self._broadcastable(values)
        return table.ravel()

    def combine(self, operation: np.ufunc, table: Array, values: Array) -> None:
        view = table.reshape(self._table_shape)
        operation(view, self._broadcastable(values), view)

    def marginalise(self, table: Array) -> Array:
        blocks = table.reshape(self._table_shape)
        if self._summed_axes:
            blocks = blocks.sum(self._summed_axes)
        blocks = blocks.reshape(-1, self._block_cells)

        # What remains is to sum within each block.
        sums: Array
        if self._block_values == self._block_cells:
            sums = blocks
        elif self._block_values == 1:
            sums = np.einsum("ij->i", blocks)
        elif self._block_values <= _MAX_MATRIX_COLUMNS:
            # The matrix has a 1 where a cell matches a value, and 0 elsewhere.
            sums = blocks @ np.eye(self._block_values)[self._index]
        else:
            # Put the cells that match the same value side by side, and sum each such group.
            grouped = blocks.take(np.argsort(self._index, kind="stable"), axis=1)
            sums = np.einsum("ijk->ij", grouped.reshape(len(blocks), self._block_values, -1))
        return sums.ravel()

    def _broadcastable(self, values: Array) -> Array:
        """The values, arranged to broadcast against the table in its shape of blocks."""
        # A block that matches one value, or a different value in every cell, needs no index.
        if 1 < self._block_values < self._block_cells:
            values = values.reshape(-1, self._block_values).take(self._index, axis=1)
        return values.reshape(self._values_shape)


def _broadcast_shape(axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]) -> list[int]:
    """The shape of a table with these axes, with the length 1 for those that are not in `onto`."""
    return [sizes[variable] if variable in onto else 1 for variable in axes]


def _matching_cells(
    axes: Sequence[int], onto: Collection[int], sizes: Sequence[int]
) -> npt.NDArray[np.intp]:
    """For each cell of a table with these axes, its place in the table over `onto`."""
    shape = _broadcast_shape(axes, onto, sizes)
    index = np.empty([sizes[variable] for variable in axes], np.intp)
    index[...] = np.arange(math.prod(shape)).reshape(shape)
    return index.ravel()
