"""A row of weight w counts as w rows. This checks that the weights can have been meant so."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from bnframe.core.errors import counted, warn
from bnframe.learning.columns import Columns
from bnframe.rows.parts import Part
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import LocalRunner

_ROUNDING = 0.02  # of shares that were saved with a few decimals
_MANY_ROWS = 100
_SMALL_COUNT = 10


def weight_scale(
    parts: Sequence[Part], weight: str, reading: ReadOptions, runner: LocalRunner
) -> float:
    """What to multiply the weights by: 1, unless they are shares that add up to a single row.

    The sample size decides how many arcs the data can bear and how much smoothing counts, so
    weights that are neither counts nor about 1 on average get a warning.
    """
    sums = runner.map(partial(_summarise_weights, Columns([], weight, reading)), parts)
    rows, total, fractions, small = np.sum(list(sums), axis=0).tolist()
    # A long table of counts has some rare combinations, and so some small weights. The weights of
    # a survey, where each person stands for many, are all large.
    are_counts = not fractions and (small or rows < _MANY_ROWS)
    if are_counts or rows / 2 <= total <= 2 * rows:
        return 1.0
    if total <= 1 + _ROUNDING:
        warn(
            f"the weights sum to {total:.3g}, so they were taken as shares of the "
            f"{counted(rows, 'row')}; if the rows stand for more cases, multiply the weights by "
            "that number"
        )
        return float(rows / total)
    warn(
        f"the weights make {counted(rows, 'row')} count as {total:,.1f} cases; if that is not the "
        "size of the sample, divide them by their mean"
    )
    return 1.0


def _summarise_weights(columns: Columns, part: Part) -> tuple[int, float, int, int]:
    """The rows with any weight, their total, and how many weights are not whole or are small."""
    rows, total, fractions, small = 0, 0.0, 0, 0
    for block, places in columns.blocks(part):
        weights = columns.weights(block, places)
        assert weights is not None
        rows += int(np.count_nonzero(weights))
        total += float(weights.sum())
        fractions += int(np.count_nonzero(weights % 1))
        small += int(np.count_nonzero((weights > 0) & (weights < _SMALL_COUNT)))
    return rows, total, fractions, small
