"""The ways in which users write a distribution, each turned into a checked one of some kind."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.core.canonical import GateRule, TableRule
from bnframe.core.decisions import Decision, Utility, checked_decision, checked_utility
from bnframe.core.distributions import Distribution
from bnframe.core.equations import Equation, checked_equation
from bnframe.core.errors import NetworkError, TooLargeError, collected_warnings
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import (
    Gaussian,
    Regression,
    gaussian_from_regressions,
    gaussian_from_rows,
    is_regression,
    regression_rows,
)
from bnframe.core.labelled import is_frame, is_series, row_in_state_order, table_from_labels
from bnframe.core.limits import MAX_CELLS, MAX_MAGNITUDE, check_table_size
from bnframe.core.relabelling import (
    is_reordered,
    relabel_equation,
    relabel_gate,
    relabel_gaussian,
    relabel_table,
    relabel_utility,
)
from bnframe.core.tables import Array, Table, as_array, check_rows, immutable, row_name
from bnframe.core.variables import Variable

TableLike: TypeAlias = (
    npt.ArrayLike
    | Mapping[Any, npt.ArrayLike]
    | TableRule
    | NoisyMax
    | Equation
    | Gaussian
    | Regression
    | Mapping[Any, Regression]
    | Decision
    | Utility
)


def checked_distribution(
    given: TableLike,
    child: Variable,
    parents: Sequence[Variable],
    other_cells: int,
    normalize: bool,
) -> Distribution:
    """A read-only distribution that fits the variable and its parents.

    `other_cells` is the size of the network's other distributions. The size is checked before
    a rule is called, so that a table that is too large is never allocated.
    """
    shape = _shape(child, parents)
    if type(given) is np.ndarray and all(shape):  # the commonest case, as files give it
        check_table_size(child.name, shape, other_cells)
        return _checked_numbers(as_array(given, child), shape, child, parents, normalize)
    if isinstance(given, Equation):
        if is_reordered(given.family, (*parents, child)):
            given = relabel_equation(given, (*parents, child))
        return checked_equation(given, child, parents)
    if isinstance(given, Decision):
        return checked_decision(given, child, parents)
    if isinstance(given, Utility):
        if is_reordered(given.family, (*parents, child)):
            given = relabel_utility(given, (*parents, child))
        return checked_utility(given.values, child, parents, other_cells)
    if child.continuous:
        return _checked_gaussian(given, child, parents, other_cells)
    _check_can_have_table(given, child, parents)
    if isinstance(given, GateRule) and given.compact:
        given = given.gate(child, parents)
    if not isinstance(given, NoisyMax):
        _check_size(given, child, parents, other_cells)
    if callable(given):
        given = given(child, parents)
    if isinstance(given, NoisyMax):
        return _checked_gate(given, child, parents, other_cells, normalize)
    return _checked_table(given, child, parents, normalize)


def _shape(child: Variable, parents: Sequence[Variable]) -> tuple[int, ...]:
    return tuple([len(member.states) for member in (*parents, child)])


def _check_can_have_table(given: Any, child: Variable, parents: Sequence[Variable]) -> None:
    if isinstance(given, Gaussian) or is_regression(given):
        raise NetworkError(
            f"{child.name} has states, and a gaussian is for a continuous variable, which has none",
            child.name,
        )
    for parent in parents:
        if parent.continuous:
            raise NetworkError(
                f"{child.name} has the continuous parent {parent.name}, and so needs an "
                "equation in place of a table",
                child.name,
            )


def _checked_gaussian(
    given: Any, child: Variable, parents: Sequence[Variable], other_cells: int
) -> Gaussian:
    if not isinstance(given, Gaussian) and not is_regression(given):
        raise NetworkError(
            f"{child.name} has no states; give it some or, if it is continuous, give it a "
            "gaussian, an equation or a utility in place of a table",
            child.name,
        )
    parent_sizes = _shape(child, parents)[:-1]
    sizes, slopes = tuple(size for size in parent_sizes if size), parent_sizes.count(0)
    check_table_size(child.name, (*sizes, slopes + 2), other_cells)
    if not isinstance(given, Gaussian):
        given = gaussian_from_regressions(given, child, parents)
    elif is_reordered(given.family, (*parents, child)):
        given = relabel_gaussian(given, (*parents, child))

    arrays = [as_array(each, child) for each in (given.intercepts, given.coefficients, given.sds)]
    shapes = [array.shape for array in arrays]
    if tuple(given.parent_sizes) != parent_sizes or shapes != [sizes, (*sizes, slopes), sizes]:
        raise NetworkError(
            f"{child.name} needs intercepts and sds of shape {sizes}, an axis for each discrete "
            f"parent, and coefficients of shape {(*sizes, slopes)}",
            child.name,
        )
    rows = regression_rows(Gaussian(arrays[0], arrays[1], arrays[2], parent_sizes))
    if not (abs(rows) <= MAX_MAGNITUDE).all():
        raise NetworkError(
            f"the gaussian of {child.name} holds a number that is not finite, or is past "
            f"{MAX_MAGNITUDE:g}",
            child.name,
        )
    if (rows[..., -1] < 0).any():
        raise NetworkError(f"{child.name} has a negative standard deviation", child.name)
    return gaussian_from_rows(immutable(rows), parent_sizes)


def _check_size(given: Any, child: Variable, parents: Sequence[Variable], other_cells: int) -> None:
    try:
        check_table_size(child.name, _shape(child, parents), other_cells)
    except TooLargeError as error:
        if isinstance(given, GateRule):
            raise TooLargeError(f"{error}, or keep it as a gate with `compact=True`") from None
        raise


def _checked_gate(
    gate: NoisyMax, child: Variable, parents: Sequence[Variable], other_cells: int, normalize: bool
) -> NoisyMax:
    if is_reordered(gate.family, (*parents, child)):
        gate = relabel_gate(gate, (*parents, child))
    rows = as_array(gate.rows, child)
    shape = _shape(child, parents)
    parent_sizes, states = shape[:-1], shape[-1]
    if tuple(gate.parent_sizes) != parent_sizes or rows.shape != (sum(parent_sizes) + 1, states):
        raise NetworkError(
            f"the gate of {child.name} needs a row of {states} numbers for each state of each of "
            f"its {len(parents)} parents, and one for the leak",
            child.name,
        )
    if sorted(gate.order) != list(range(states)):
        raise NetworkError(f"the gate of {child.name} must rank each state once", child.name)
    if rows.size + other_cells > MAX_CELLS:
        raise TooLargeError(
            f"the gate of {child.name} takes the network past the limit of {MAX_CELLS:,} cells"
        )

    def describe_row(row: int) -> str:
        for parent in parents:
            if row < len(parent.states):
                return f"the effect of {parent.name}={parent.states[row]} on {child.name}"
            row -= len(parent.states)
        return f"the leak of {child.name}"

    # A gate that was taken from a network has been warned of already.
    with collected_warnings() if gate.family and not normalize else nullcontext():
        check_rows(rows, child, describe_row, normalize)
    return NoisyMax(immutable(rows), parent_sizes, tuple(map(int, gate.order)))


def _checked_table(
    given: Any, child: Variable, parents: Sequence[Variable], normalize: bool
) -> Array:
    shape = _shape(child, parents)
    table = as_array(_in_family_order(given, child, parents), child)
    was_checked = isinstance(given, Table) and given.checked and given.ndim == len(shape)
    return _checked_numbers(table, shape, child, parents, normalize, was_checked)


def _checked_numbers(
    table: Array,
    shape: tuple[int, ...],
    child: Variable,
    parents: Sequence[Variable],
    normalize: bool,
    was_checked: bool = False,
) -> Array:
    """A table from an array that has no labels, and that may be scaled in place."""
    # A list of rows or a flat list has one reading; any other shape suggests swapped axes.
    row_count = math.prod(shape[:-1])
    if table.shape not in (shape, (row_count, shape[-1]), (row_count * shape[-1],)):
        raise NetworkError(
            f"the table of {child.name} has shape {table.shape} and needs {shape}: "
            "an axis for each parent, then one for the variable itself",
            child.name,
        )

    def describe_row(row: int) -> str:
        if not parents:
            return child.name
        key = [int(state) for state in np.unravel_index(row, shape[:-1])]
        return f"row {row_name(parents, key)} of {child.name}"

    rows = table.reshape(row_count, shape[-1])
    if normalize or not was_checked:
        check_rows(rows, child, describe_row, normalize)
    return immutable(rows.reshape(shape))


def _in_family_order(given: Any, child: Variable, parents: Sequence[Variable]) -> Any:
    """The numbers of a table, with any labels used to put them in the family's order."""
    if isinstance(given, Table) and is_reordered(given.family, (*parents, child)):
        return relabel_table(given, (*parents, child))
    if is_series(given) or is_frame(given):
        given = table_from_labels(given, child, parents)
    if _is_list_of_named_rows(given, parents):
        given = {row.name: row for row in given}
    # With no parents, a dict is one row keyed by states, unless its key is the empty tuple.
    if isinstance(given, Mapping) and (parents or (() in given)):
        return _table_from_keyed_rows(given, child, parents)
    return _rows_in_state_order(given, child, depth=len(parents))


def _is_list_of_named_rows(given: Any, parents: Sequence[Variable]) -> bool:
    """Whether this is a list of series, each named after its parents' states."""
    if not parents or not isinstance(given, list | tuple) or not given:
        return False
    if not all(map(is_series, given)):
        return False
    keys = []
    for row in given:
        states = row.name if isinstance(row.name, tuple) else (row.name,)
        keys.append(tuple(map(str, states)))
    return sorted(keys) == sorted(itertools.product(*(parent.states for parent in parents)))


def _rows_in_state_order(given: Any, child: Variable, depth: int) -> Any:
    """Lists, nested up to `depth` deep, with each labelled row put in the order of the states."""
    if depth and isinstance(given, list | tuple) and given and not np.isscalar(given[0]):
        return [_rows_in_state_order(inner, child, depth - 1) for inner in given]
    return row_in_state_order(given, child)


def _table_from_keyed_rows(
    rows: Mapping[Any, Any], child: Variable, parents: Sequence[Variable]
) -> Array:
    """A table from a dict whose keys are the parents' states."""
    table = np.zeros(_shape(child, parents))
    is_given = np.zeros(table.shape[:-1], bool)
    for key, numbers in rows.items():
        states = key if isinstance(key, tuple) else (key,)
        row = as_array(row_in_state_order(numbers, child), child)
        if len(states) != len(parents) or row.shape != table.shape[-1:]:
            raise NetworkError(
                f"row {key!r} of {child.name} needs a state for each of {len(parents)} parents "
                f"and {len(child.states)} numbers",
                child.name,
            )
        where = tuple(parent.index(state) for parent, state in zip(parents, states))
        if is_given[where]:
            raise NetworkError(f"{child.name} has two rows {row_name(parents, where)}", child.name)
        table[where] = row
        is_given[where] = True
    if not is_given.all():
        missing = row_name(parents, np.argwhere(~is_given)[0].tolist())
        raise NetworkError(f"{child.name} has no row {missing}", child.name)
    return table
