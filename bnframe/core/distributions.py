"""What every kind of distribution can be asked, from a table to an equation.

A new kind of distribution joins the union `Distribution` and the functions of this module.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError, TooLargeError
from bnframe.core.expressions import NUMBER, walk
from bnframe.core.gates import NoisyMax, baseline_rows, normalised
from bnframe.core.gaussians import Gaussian, regression_rows
from bnframe.core.limits import MAX_CELLS, MAX_PARENTS, magnitude
from bnframe.core.slices import DYNAMIC
from bnframe.core.tables import DENSE, Array, immutable

Distribution: TypeAlias = Array | NoisyMax | Gaussian | Equation | Decision | Utility

DISCRETE_KINDS = frozenset({DENSE, NoisyMax.kind})
"""The kinds that have a full table. A network of only these has no continuous variable."""

DIAGRAM_KINDS = frozenset({Decision.kind, Utility.kind})
"""The kinds that make a network an influence diagram."""

KINDS = DISCRETE_KINDS | DIAGRAM_KINDS | {Gaussian.kind, Equation.kind, DYNAMIC}


def is_diagram(kinds: frozenset[str]) -> bool:
    """Whether a network or a model with these kinds is an influence diagram."""
    return not kinds.isdisjoint(DIAGRAM_KINDS)


def kind_of(distribution: Distribution) -> str:
    """The name of a distribution's kind, which is one of KINDS."""
    return DENSE if isinstance(distribution, np.ndarray) else distribution.kind


def stored_numbers(distribution: Distribution) -> Array:
    """The numbers that a distribution keeps. A table's or a gate's have its states last."""
    if isinstance(distribution, Gaussian):
        return regression_rows(distribution)
    if isinstance(distribution, Equation):
        return np.array([term.value for term in walk(distribution.tree) if term.symbol == NUMBER])
    if isinstance(distribution, Decision):
        return np.zeros(0)
    if isinstance(distribution, Utility):
        return distribution.values
    return distribution.rows if isinstance(distribution, NoisyMax) else distribution


def free_parameters(distribution: Distribution) -> int:
    """The numbers that can be chosen freely. A row's last probability is not one of them."""
    numbers = stored_numbers(distribution)
    if isinstance(distribution, Gaussian | Equation | Decision | Utility):
        return numbers.size
    states: int = numbers.shape[-1]
    rows = numbers.size // states
    if isinstance(distribution, NoisyMax):
        rows -= int(baseline_rows(distribution).sum())
    return rows * (states - 1)


def with_exact_sums(distribution: Distribution) -> Distribution:
    """The distribution with each row scaled to sum to exactly 1, as algorithms need it."""
    if isinstance(distribution, NoisyMax):
        return replace(distribution, rows=normalised(distribution.rows))
    return normalised(distribution) if isinstance(distribution, np.ndarray) else distribution


def table_size(distribution: Distribution) -> int:
    """The number of cells in the full table."""
    return math.prod(distribution.shape)


def table_fits(distribution: Distribution, other_cells: int = 0) -> bool:
    """Whether there is a full table within the limits, beside other tables of so many cells."""
    if kind_of(distribution) not in DISCRETE_KINDS:
        return False
    parents = len(distribution.shape) - 1
    return parents <= MAX_PARENTS and table_size(distribution) + other_cells <= MAX_CELLS


def full_table(name: str, distribution: Distribution) -> Array:
    """A variable's distribution as a read-only table of shape (*parents, variable)."""
    if isinstance(distribution, np.ndarray):
        return distribution
    check_full_tables_fit({name: distribution})
    assert isinstance(distribution, NoisyMax)
    return immutable(distribution.table())


def check_full_tables_fit(distributions: Mapping[str, Distribution]) -> None:
    """Refuse a kind that has no table, and gates whose tables are past the limits."""
    for name, held in distributions.items():
        if kind_of(held) not in DISCRETE_KINDS:
            raise DeclinedError(
                f"{name} has no table, since its distribution is of the kind {kind_of(held)}; "
                f"the network gives that as distribution({name!r})"
            )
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
    if isinstance(first, Decision) and isinstance(second, Decision):
        return first.remembers == second.remembers
    if isinstance(first, Utility) and isinstance(second, Utility):
        return np.array_equal(first.values, second.values)
    if isinstance(first, Equation) and isinstance(second, Equation):
        return first == second
    if isinstance(first, Gaussian) and isinstance(second, Gaussian):
        return np.array_equal(regression_rows(first), regression_rows(second))
    if isinstance(first, NoisyMax) and isinstance(second, NoisyMax):
        is_same_gate = first.order == second.order and np.array_equal(first.rows, second.rows)
        if is_same_gate:
            return True
    have_tables = table_fits(first) and table_fits(second)
    return have_tables and np.array_equal(full_table("", first), full_table("", second))
