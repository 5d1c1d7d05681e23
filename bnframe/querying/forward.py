"""The inner loops of forward sampling.

Each draws the last variable of a family in every row of `codes`, once its parents have been
drawn. `sizes` is every variable's number of states, and `chances` a uniform number for each row.
"""

from typing import Any

import numpy as np

from bnframe.hooks.jit import kernel


@kernel
def draw_from_table(codes: Any, family: Any, sizes: Any, thresholds: Any, chances: Any) -> None:
    """`thresholds` gives, for each row of the table, where each state but the last ends."""
    table_rows = np.zeros(len(chances), np.uint32)
    for parent in family[:-1]:
        size, states = np.uint32(sizes[parent]), codes[parent]
        for n in range(len(table_rows)):
            table_rows[n] = table_rows[n] * size + np.uint32(states[n])
    drawn = codes[family[-1]]
    drawn[:] = 0
    for threshold in thresholds:
        for n in range(len(table_rows)):
            drawn[n] += chances[n] >= threshold[table_rows[n]]


@kernel
def draw_from_gate(codes: Any, family: Any, sizes: Any, gate: Any, chances: Any) -> None:
    """`gate` is the gate's order of states, and P(an effect is weaker than rank k) by k and row.

    The variable is weaker than a state if every effect is, so that chance is a product.
    """
    order, weaker_than = gate
    ranks = np.zeros(len(chances), np.int32)
    all_weaker = np.empty(len(chances))
    for weaker in weaker_than:
        all_weaker[:] = weaker[-1]  # the leak
        first_row = 0
        for parent in family[:-1]:
            states = codes[parent]
            for n in range(len(chances)):
                all_weaker[n] *= weaker[first_row + states[n]]
            first_row += sizes[parent]
        for n in range(len(chances)):
            ranks[n] += chances[n] >= 1 - all_weaker[n]
    drawn = codes[family[-1]]
    for n in range(len(chances)):
        drawn[n] = order[ranks[n]]
