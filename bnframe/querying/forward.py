"""The inner loop of forward sampling."""

from typing import Any

import numpy as np

from bnframe.hooks.jit import kernel


@kernel
def draw(codes: Any, family: Any, sizes: Any, thresholds: Any, chances: Any) -> None:
    """Draw the last variable of a family in every row, its parents having been drawn.

    `thresholds` gives, for each row of the table, where each state but the last ends.
    """
    rows = np.zeros(len(chances), np.uint32)
    for parent in family[:-1]:
        size, states = np.uint32(sizes[parent]), codes[parent]
        for n in range(len(rows)):
            rows[n] = rows[n] * size + np.uint32(states[n])
    drawn = codes[family[-1]]
    drawn[:] = 0
    for threshold in thresholds:
        for n in range(len(rows)):
            drawn[n] += chances[n] >= threshold[rows[n]]
