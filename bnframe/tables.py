"""Conditional probability tables: the ways to write one, and the checks that each must pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.errors import NetworkError, warn
from bnframe.variables import Variable

Array: TypeAlias = npt.NDArray[np.float64]
TableRule: TypeAlias = Callable[[Variable, Sequence[Variable]], npt.ArrayLike]
TableLike: TypeAlias = npt.ArrayLike | Mapping[Any, npt.ArrayLike] | TableRule

ROUNDING = 1e-4  # a row's sum may be this far from 1 without remark
SLOPPINESS = 0.02  # and this far with a warning


class Table(np.ndarray[Any, np.dtype[np.float64]]):
    """A read-only array of shape (*parents, child) that a notebook shows with its labels."""

    family: tuple[Variable, ...] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)  # what is computed from a table is no longer that table
        return plain[()] if return_scalar else plain

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _repr_html_(self) -> str | None:
        from bnframe.drawing.notebook import table_html

        return table_html(self.family, self) if self.family else None


def checked_table(
    given: TableLike, child: Variable, parents: Sequence[Variable], normalize: bool
) -> Array:
    """Turn any way of writing a table into a read-only array whose rows are distributions."""
    shape = tuple(len(variable.states) for variable in (*parents, child))
    if callable(given):
        given = given(child, parents)
    elif isinstance(given, Mapping):
        given = _from_rows(given, child, parents)
    table = _array(given, child)
    if table.shape != shape:
        # A list of rows or a flat list has one reading; any other shape suggests swapped axes.
        rows = math.prod(shape[:-1])
        if table.shape not in ((rows, shape[-1]), (rows * shape[-1],)):
            raise NetworkError(
                f"the table of {child.name} has shape {table.shape} and needs {shape}: "
                "an axis for each parent, then one for the variable itself",
                child.name,
            )
        table = table.reshape(shape)
    _check_rows(table, child, parents, normalize)
    # An array over bytes cannot be made writable again.
    return np.ndarray(shape, np.float64, table.tobytes())


def row_name(parents: Sequence[Variable], key: Sequence[int]) -> str:
    """A row as files key it: "(yes, no)"."""
    return f"({', '.join(parent.states[state] for parent, state in zip(parents, key))})"


def thresholds(table: Array) -> Array:
    """For sampling: where each state but the last ends, by state and row.

    A state of probability 0 gets exactly no room.
    """
    cumulative = table.reshape(-1, table.shape[-1]).cumsum(1)
    return np.ascontiguousarray((cumulative[:, :-1] / cumulative[:, -1:]).T)


def _array(numbers: Any, child: Variable) -> Array:
    try:
        return np.array(numbers, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise NetworkError(
            f"the table of {child.name} must be numbers, in rows of equal length", child.name
        ) from None


def _from_rows(rows: Mapping[Any, Any], child: Variable, parents: Sequence[Variable]) -> Array:
    shape = tuple(len(parent.states) for parent in parents)
    table = np.zeros((*shape, len(child.states)))
    given = np.zeros(shape, bool)
    for key, numbers in rows.items():
        states = key if isinstance(key, tuple) else (key,)
        row = _array(numbers, child)
        if len(states) != len(parents) or row.shape != table.shape[-1:]:
            raise NetworkError(
                f"row {key!r} of {child.name} needs a state for each of {len(parents)} parents "
                f"and {len(child.states)} numbers",
                child.name,
            )
        where = tuple(parent.index(state) for parent, state in zip(parents, states))
        table[where], given[where] = row, True
    if not given.all():
        missing = row_name(parents, np.argwhere(~given)[0].tolist())
        raise NetworkError(f"{child.name} has no row {missing}", child.name)
    return table


def _check_rows(
    table: Array, child: Variable, parents: Sequence[Variable], normalize: bool
) -> None:
    def row(flaw: Any) -> tuple[str, float]:
        key = np.unravel_index(np.argmax(flaw), sums.shape)
        name = f"row {row_name(parents, [int(k) for k in key])} of " if parents else ""
        return name + child.name, float(sums[key])

    with np.errstate(all="ignore"):
        sums = table.sum(axis=-1)
    error = abs(sums - 1)
    slack = 1 + 1e-9  # so that a row exactly at a limit is inside it
    if table.min() >= 0 and error.max() <= ROUNDING * slack:
        return
    for flaw, problem in (
        (~np.isfinite(sums), "holds a number that is not finite"),
        ((table < 0).any(axis=-1), "holds a negative number"),
        (sums == 0, "is all zeros"),
    ):
        if flaw.any():
            name = row(flaw)[0] if parents else f"the table of {child.name}"
            raise NetworkError(f"{name} {problem}", child.name)
    name, total = row(error)
    if normalize:
        table /= sums[..., None]
        warn(f"{name} summed to {total:.6g}; the table's rows were scaled to sum to 1")
    elif error.max() <= SLOPPINESS * slack:
        warn(f"{name} sums to {total:.6g}; queries use it scaled to 1")
    else:
        raise NetworkError(
            f"{name} sums to {total:.6g}, not 1; correct it, or scale it with --normalize",
            child.name,
        )
