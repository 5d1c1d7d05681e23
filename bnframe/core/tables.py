"""The conditional probability table, and the checks that its rows must pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.core.errors import NetworkError, warn
from bnframe.core.tabulation import Tabular, Tabulation
from bnframe.core.variables import Variable

Array: TypeAlias = npt.NDArray[np.float64]

DENSE = "dense"
"""The kind of a distribution that is a full table."""

ROUNDING = 1e-4  # a row whose sum is further from 1 gets a warning
MAX_SUM_ERROR = 0.02  # a row whose sum is further from 1 is refused
_FEW_CELLS = 48  # up to here, a loop checks a table sooner than NumPy does


class Table(Tabular, np.ndarray[Any, np.dtype[np.float64]]):
    """A read-only array of shape (*parents, child) that knows the labels of its axes."""

    kind = DENSE
    family: tuple[Variable, ...] = ()
    """The variable along each axis."""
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

    def _tabulate(self) -> Tabulation:
        return Tabulation._by_parents("Table", self.family, self.family[-1].states, self)


def labelled_table(numbers: Array, family: Sequence[Variable], checked: bool = False) -> Table:
    """A view of an array that knows the variable along each of its axes."""
    table = numbers.view(Table)
    table.family, table.checked = tuple(family), checked
    return table


def row_name(parents: Sequence[Variable], key: Sequence[int]) -> str:
    """The parents' states for one row, as files write them: "(yes, no)"."""
    states = [parent.states[state] for parent, state in zip(parents, key)]
    return f"({', '.join(states)})"


def thresholds(table: Array) -> Array:
    """Cumulative probabilities for sampling: a uniform draw's state is how many it reaches.

    Args:
        table: A table of shape (*parents, variable).

    Returns:
        An array of shape (states - 1, rows), with the point at which each state but the last
        ends. A state of probability 0 gets exactly no room.

    Example:
        >>> import numpy as np
        >>> from bnframe.plugin import thresholds
        >>> thresholds(np.array([0.25, 0.25, 0.5])).tolist()
        [[0.25], [0.5]]
    """
    cumulative = table.reshape(-1, table.shape[-1]).cumsum(1)
    return np.ascontiguousarray((cumulative[:, :-1] / cumulative[:, -1:]).T)


def as_array(numbers: Any, child: Variable) -> Array:
    """A user's numbers for a variable, as a new array of floats."""
    try:
        return np.array(numbers, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise NetworkError(
            f"the table of {child.name} must be numbers, in rows of equal length", child.name
        ) from None


def immutable(array: Array) -> Array:
    """A copy that cannot be made writable again, since its memory is a `bytes` object."""
    return np.ndarray(array.shape, np.float64, array.tobytes())


def check_rows(
    rows: Array, child: Variable, describe_row: Callable[[int], str], normalize: bool
) -> None:
    """Check that each row of a matrix is a distribution over the child's states.

    With `normalize`, rows that do not sum to 1 are scaled in place. `describe_row` gives the
    words for the row at a position, for messages.
    """
    if rows.size <= _FEW_CELLS and all(map(_is_distribution, rows.tolist())):
        return
    with np.errstate(all="ignore"):
        sums = rows.sum(axis=-1)
    errors = abs(sums - 1)
    slack = 1 + 1e-9  # so that a row exactly at a limit is inside it
    if rows.min() >= 0 and errors.max() <= ROUNDING * slack:
        return

    for is_flawed, problem in (
        (~np.isfinite(sums), "holds a number that is not finite"),
        ((rows < 0).any(axis=-1), "holds a negative number"),
        (sums == 0, "is all zeros"),
    ):
        if is_flawed.any():
            row = describe_row(int(is_flawed.argmax()))
            if row == child.name:
                row = f"the table of {child.name}"
            raise NetworkError(f"{row} {problem}", child.name)

    worst = int(errors.argmax())
    row, total = describe_row(worst), float(sums[worst])
    if normalize:
        rows /= sums[:, None]
        warn(f"{row} summed to {total:.6g}; the table's rows were scaled to sum to 1")
    elif errors[worst] <= MAX_SUM_ERROR * slack:
        warn(f"{row} sums to {total:.6g}; queries use it scaled to 1")
    else:
        raise NetworkError(
            f"{row} sums to {total:.6g}, not 1; correct it, or scale it with `normalize=True`",
            child.name,
        )


def _is_distribution(row: list[float]) -> bool:
    return abs(sum(row) - 1) <= ROUNDING and min(row) >= 0
