"""Conditional probability tables: the ways to write one, and the checks that each must pass."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.core import notebook
from bnframe.core.errors import NetworkError, listing, warn
from bnframe.core.labelled import is_frame, is_series, row_in_state_order, table_from_labels
from bnframe.core.values import loose, truth_of
from bnframe.core.variables import Variable

Array: TypeAlias = npt.NDArray[np.float64]
TableRule: TypeAlias = Callable[[Variable, Sequence[Variable]], npt.ArrayLike]
TableLike: TypeAlias = npt.ArrayLike | Mapping[Any, npt.ArrayLike] | TableRule

ROUNDING = 1e-4  # a row's sum may be this far from 1 without remark
SLOPPINESS = 0.02  # and this far with a warning


class Table(np.ndarray[Any, np.dtype[np.float64]]):
    """A read-only array of shape (*parents, child) that a notebook shows with its labels."""

    family: tuple[Variable, ...] = ()
    checked = False
    """Whether these are a network's own numbers, whose rows have been checked and warned of."""

    def copy(self, order: Any = "C") -> Table:
        """A copy that can be edited, and that keeps its labels."""
        return labelled_table(np.array(self, order=order), self.family)

    def __copy__(self) -> Table:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Table:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return labelled_table, (np.array(self), self.family)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)  # what is computed from a table is no longer that table
        return plain[()] if return_scalar else plain

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _repr_html_(self) -> str | None:
        return notebook.render(self) if self.family else None


def labelled_table(numbers: Array, family: Sequence[Variable], checked: bool = False) -> Table:
    """A view of an array that knows the variable along each of its axes."""
    table = numbers.view(Table)
    table.family, table.checked = tuple(family), checked
    return table


def checked_table(
    given: TableLike, child: Variable, parents: Sequence[Variable], normalize: bool
) -> Array:
    """Turn any way of writing a table into a read-only array whose rows are distributions."""
    shape = tuple(len(variable.states) for variable in (*parents, child))
    if callable(given):
        given = given(child, parents)
    is_checked = isinstance(given, Table) and given.checked and given.ndim == len(shape)
    table = _array(_in_order(given, child, parents), child)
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
    if normalize or not is_checked:
        _check_rows(table, child, parents, normalize)
    # An array over bytes cannot be made writable again.
    return np.ndarray(shape, np.float64, table.tobytes())


def carried_over(table: Table, child: Variable, parents: Sequence[Variable]) -> Table:
    """A variable's table for its edited family, with every number still under its own names.

    A parent or state with a new name takes the numbers of the one whose place it has.
    """
    *old_parents, old_child = table.family
    axes = _old_places([p.name for p in old_parents], [p.name for p in parents])
    if axes is None:
        raise _needs_new_table(child, "parents", [p.name for p in old_parents], child.parents)
    numbers = np.asarray(table).transpose([*axes, len(axes)])

    old_family = [*(old_parents[axis] for axis in axes), old_child]
    for axis, (old, new) in enumerate(zip(old_family, (*parents, child))):
        if old.states != new.states:
            if len(old.states) != len(new.states):
                raise _needs_new_table(child, f"states of {new.name}", old.states, new.states)
            places = _old_places(old.states, new.states)
            if new is child and (places is None or _reverses_truth(old, new, places)):
                warn(
                    f"the states {listing(new.states)} of {new.name} took the numbers of "
                    f"{listing(old.states)}, in that order; if that is wrong, give new tables"
                )
            numbers = numbers.take(places or range(len(new.states)), axis)
    return labelled_table(numbers, (*parents, child), table.checked)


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


def _in_order(given: Any, child: Variable, parents: Sequence[Variable]) -> Any:
    """The numbers of a table, with any labels used to put them in the family's order."""
    if isinstance(given, Table) and _is_reordered(given.family, (*parents, child)):
        return carried_over(given, child, parents)
    if is_series(given) or is_frame(given):
        given = table_from_labels(given, child, parents)
    if _is_named_rows(given, parents):
        given = {row.name: row for row in given}
    if isinstance(given, Mapping) and (parents or () in given):
        return _from_rows(given, child, parents)
    return _rows_in_order(given, child, depth=len(parents))


def _is_named_rows(given: Any, parents: Sequence[Variable]) -> bool:
    """Whether this is a list of series, each named after its parents' states."""
    if not (parents and isinstance(given, list | tuple) and given and all(map(is_series, given))):
        return False
    names = [row.name if isinstance(row.name, tuple) else (row.name,) for row in given]
    keys = sorted(tuple(map(str, name)) for name in names)
    return keys == sorted(itertools.product(*(p.states for p in parents)))


def _rows_in_order(given: Any, child: Variable, depth: int) -> Any:
    """Lists, nested up to `depth` deep, in which any row may be labelled."""
    if depth and isinstance(given, list | tuple) and given and not np.isscalar(given[0]):
        return [_rows_in_order(inner, child, depth - 1) for inner in given]
    return row_in_state_order(given, child)


def _is_reordered(old: Sequence[Variable], new: Sequence[Variable]) -> bool:
    """Whether two families have the same parents and states, in whatever order."""

    def names(family: Sequence[Variable]) -> tuple[dict[str, set[str]], set[str]]:
        return {parent.name: set(parent.states) for parent in family[:-1]}, set(family[-1].states)

    return bool(old) and tuple(old) != tuple(new) and names(old) == names(new)


def _old_places(old: Sequence[str], new: Sequence[str]) -> list[int] | None:
    """Where each new name stood among the old ones, or None if that cannot be told."""
    if len(old) != len(new):
        return None
    if len(set(map(loose, old))) == len(set(map(loose, new))) == len(old):
        old, new = [loose(name) for name in old], [loose(name) for name in new]
    stood = {name: place for place, name in enumerate(old)}
    # A name that is new must have the place of one that is gone.
    places = [stood.get(name, place) for place, name in enumerate(new)]
    return places if len(set(places)) == len(places) else None


def _reverses_truth(old: Variable, new: Variable, places: Sequence[int]) -> bool:
    """Whether a state like `yes` has been renamed to one like `false`."""
    pairs = ((old.states[place], state) for place, state in zip(places, new.states))
    return any({truth_of(before), truth_of(after)} == {True, False} for before, after in pairs)


def _needs_new_table(
    child: Variable, what: str, old: Sequence[str], new: Sequence[str]
) -> NetworkError:
    return NetworkError(
        f"{child.name} needs a new table, since its old one is for the {what} ({listing(old)}) "
        f"and not ({listing(new)})",
        child.name,
    )


def _from_rows(rows: Mapping[Any, Any], child: Variable, parents: Sequence[Variable]) -> Array:
    shape = tuple(len(parent.states) for parent in parents)
    table = np.zeros((*shape, len(child.states)))
    given = np.zeros(shape, bool)
    for key, numbers in rows.items():
        states = key if isinstance(key, tuple) else (key,)
        row = _array(row_in_state_order(numbers, child), child)
        if len(states) != len(parents) or row.shape != table.shape[-1:]:
            raise NetworkError(
                f"row {key!r} of {child.name} needs a state for each of {len(parents)} parents "
                f"and {len(child.states)} numbers",
                child.name,
            )
        where = tuple(parent.index(state) for parent, state in zip(parents, states))
        if given[where]:
            raise NetworkError(f"{child.name} has two rows {row_name(parents, where)}", child.name)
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
