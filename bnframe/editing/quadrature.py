"""Averages over where a variable's parents lie within their states, to fill the rows of a table.

The points are those of a Sobol' sequence, each with its mirror image, so that a symmetric rule
gives a symmetric table. They are the same in every row and in every run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bnframe.core.tables import Array
from bnframe.core.variables import Variable

_MOST_POINTS, _FEWEST_POINTS = 2**14, 2**5  # in a row
_ALL_POINTS = 2**23  # in a table, which gives each row fewer if it has many
_BATCH = 2**18  # points

Chances = Callable[[Sequence[Any], Sequence[Array], int], Iterable[Array]]
"""Given each parent's state and its offset from 0 to 1 within that, at so many points, the
probability of each of the variable's states at those points."""


def averaged_table(
    child: Variable, parents: Sequence[Variable], chances: Chances, points: int | None = None
) -> Array:
    """The mean of the `chances` in each row. By default the table's size decides the `points`."""
    sizes = [len(parent.states) for parent in parents]
    row_count = math.prod(sizes)
    if points is None:
        affordable = 2 ** (_ALL_POINTS // row_count).bit_length() // 2
        points = min(max(affordable, _FEWEST_POINTS), _MOST_POINTS)
    offsets = _offsets(len(parents), points)

    table = np.empty((row_count, len(child.states)))
    step = _BATCH // points
    for start in range(0, row_count, step):
        rows = np.arange(start, min(start + step, row_count))
        states = [each.repeat(points) for each in np.unravel_index(rows, sizes or 1)]
        tiled = [np.tile(each, len(rows)) for each in offsets]
        with np.errstate(all="ignore"):
            for state, at_points in enumerate(chances(states, tiled, len(rows) * points)):
                table[rows, state] = at_points.reshape(len(rows), points).mean(axis=1)
    return table.reshape(*sizes, len(child.states))


def _offsets(dimensions: int, points: int) -> Array:
    """A row of numbers between 0 and 1 for each dimension."""
    if points == 1 or dimensions == 0:
        return np.full((dimensions, points), 0.5)
    from scipy.stats import qmc

    half = qmc.Sobol(dimensions, seed=0).random(points // 2)
    return np.concatenate([half, 1 - half]).T
