"""What every kind of distribution can be asked, whether it is a table or a gate.

A new kind of distribution joins the union `Distribution` and the functions of this module.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from bnframe.core.errors import TooLargeError
from bnframe.core.gates import NoisyMax, baseline_rows, normalised
from bnframe.core.limits import MAX_CELLS, MAX_PARENTS, magnitude
from bnframe.core.tables import DENSE, Array, immutable

Distribution: TypeAlias = Array | NoisyMax

KINDS = frozenset({DENSE, NoisyMax.kind})


def kind_of(distribution: Distribution) -> str:
    """The name of a distribution's kind, which is one of KINDS."""
    return DENSE if isinstance(distribution, np.ndarray) else distribution.kind


def stored_numbers(distribution: Distribution) -> Array:
    """The array that a distribution keeps in memory. Its last axis is the variable's states."""
    return distribution.rows if isinstance(distribution, NoisyMax) else distribution


def free_parameters(distribution: Distribution) -> int:
    """The numbers that can be chosen freely. The last of each row follows from the others."""
    numbers = stored_numbers(distribution)
    states: int = numbers.shape[-1]
    rows = numbers.size // states
    if isinstance(distribution, NoisyMax):
        rows -= int(baseline_rows(distribution).sum())
    return rows * (states - 1)


def with_exact_sums(distribution: Distribution) -> Distribution:
    """The distribution with each row scaled to sum to exactly 1, as algorithms need it."""
    if isinstance(distribution, NoisyMax):
        return replace(distribution, rows=normalised(distribution.rows))
    return normalised(distribution)


def table_size(distribution: Distribution) -> int:
    """The number of cells in the full table."""
    return math.prod(distribution.shape)


def table_fits(distribution: Distribution, other_cells: int = 0) -> bool:
    """Whether the full table is within the limits, beside other tables of so many cells."""
    parents = len(distribution.shape) - 1
    return parents <= MAX_PARENTS and table_size(distribution) + other_cells <= MAX_CELLS


def full_table(name: str, distribution: Distribution) -> Array:
    """A variable's distribution as a read-only table of shape (*parents, variable)."""
    if isinstance(distribution, np.ndarray):
        return distribution
    check_full_tables_fit({name: distribution})
    return immutable(distribution.table())


def check_full_tables_fit(distributions: Mapping[str, Distribution]) -> None:
    """Refuse gates whose full tables are past the limits, and name the largest."""
    gates = {name: held for name, held in distributions.items() if isinstance(held, NoisyMax)}
    if not gates:
        return
    name = max(gates, key=lambda name: table_size(gates[name]))
    cells = table_size(gates[name])
    other_cells = sum(map(table_size, distributions.values())) - cells
    if not table_fits(gates[name], other_cells):
        raise TooLargeError(
            f"{name} is a noisy-max gate with {len(gates[name].parent_sizes)} parents, whose full "
            f"table of {magnitude(cells)} cells would take the network past the limit of "
            f"{MAX_CELLS:,} cells"
        )


def same_numbers(first: Distribution, second: Distribution) -> bool:
    """Whether two distributions are equal to the last digit. A gate equals its own full table."""
    if first.shape != second.shape:
        return False
    if isinstance(first, NoisyMax) and isinstance(second, NoisyMax):
        is_same_gate = first.order == second.order and np.array_equal(first.rows, second.rows)
        if is_same_gate:
            return True
    return table_fits(first) and np.array_equal(full_table("", first), full_table("", second))
