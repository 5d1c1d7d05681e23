"""The inner loops of forward sampling.

Each draws the last variable of a family in every row of `codes`, once its parents have been
drawn. `sizes` is every variable's number of states.

A row takes one random number from `stream`, which is the state of NumPy's SFC64 generator. The
kernels step it themselves, since that takes half as long as filling an array. They get the very
numbers that `Generator.random` would give, as whole multiples of 1 / `CHANCES`.
"""

from typing import Any

import numpy as np

from bnframe.hooks.jit import kernel

CHANCES = 2**53


@kernel
def draw_from_table(codes: Any, family: Any, sizes: Any, thresholds: Any, stream: Any) -> None:
    """`thresholds` gives, for each row of the table, where each state but the last ends."""
    table_rows = np.zeros(codes.shape[1], np.uint32)
    for parent in family[:-1]:
        size, states = np.uint32(sizes[parent]), codes[parent]
        for n in range(len(table_rows)):
            table_rows[n] = table_rows[n] * size + np.uint32(states[n])
    drawn = codes[family[-1]]
    state = stream[0], stream[1], stream[2], stream[3]
    for n in range(len(table_rows)):
        chance, state = _next_chance(state)
        table_row, passed = table_rows[n], 0
        for end in range(thresholds.shape[1]):
            passed += chance >= thresholds[table_row, end]
        drawn[n] = passed
    stream[0], stream[1], stream[2], stream[3] = state


@kernel
def _next_chance(state: Any) -> Any:
    """A step of Doty-Humphrey's Small Fast Chaotic generator: its top 53 bits, and its state."""
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    state = (
        b ^ (b >> np.uint64(11)),
        c + (c << np.uint64(3)),
        rotated + bits,
        counter + np.uint64(1),
    )
    return bits >> np.uint64(11), state


@kernel
def draw_from_gate(codes: Any, family: Any, sizes: Any, gate: Any, stream: Any) -> None:
    """`gate` is the gate's order of states, and P(an effect is weaker than rank k) by k and row.

    The variable is weaker than a state if every effect is, so that chance is a product.
    """
    order, weaker_than = gate
    chances = np.empty(codes.shape[1])
    state = stream[0], stream[1], stream[2], stream[3]
    for n in range(len(chances)):
        chance, state = _next_chance(state)
        chances[n] = chance / CHANCES
    stream[0], stream[1], stream[2], stream[3] = state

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
