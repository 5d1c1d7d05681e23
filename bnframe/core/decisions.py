"""The two kinds that make a network an influence diagram (Howard and Matheson, 1984).

A decision has states, which are its options, and no numbers. Its parents are what is seen when it
is taken. A utility has no states, and a number for each combination of its parents.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from bnframe.core.errors import NetworkError, listing
from bnframe.core.labelled import is_frame, is_series
from bnframe.core.limits import MAX_MAGNITUDE, check_table_size
from bnframe.core.rounding import utility_text
from bnframe.core.tables import Array, as_array, immutable, row_name
from bnframe.core.tabulation import Tabular, Tabulation
from bnframe.core.variables import Variable


@dataclass(frozen=True, eq=False)
class Decision(Tabular):
    """What a variable of the kind `decision` has in place of a distribution.

    Args:
        remembers: Whether it also knows each decision that has a directed path to it, and all
            that that decision saw.
        family: The parents and then the variable, if it was taken from a network.

    Example:
        >>> bf.load("examples/oil.xdsl").distribution("Drill").remembers
        True
    """

    kind: ClassVar[str] = "decision"

    remembers: bool = True
    family: tuple[Variable, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each parent, and then the number of options."""
        return tuple([len(member.states) for member in self.family])

    def _tabulate(self) -> Tabulation:
        *parents, child = self.family
        sees = listing(parent.name for parent in parents) or "nothing"
        memory = "remembers" if self.remembers else "does not remember"
        note = (
            f"{child.name} is a choice among {listing(child.states)}. "
            f"It sees {sees}, and {memory} earlier decisions."
        )
        return Tabulation("Decision", note)

    def _details(self) -> dict[str, Any]:
        return {"remembers": self.remembers}


@dataclass(frozen=True, eq=False)
class Utility(Tabular):
    """What a variable of the kind `utility` has in place of a distribution.

    Args:
        values: An array with an axis for each parent. It is -inf at a combination that is barred,
            which means that no policy may lead to it.
        family: The parents and then the variable, if it was taken from a network. With them,
            its numbers follow their names into a network that has another order.

    Example:
        >>> bf.load("examples/oil.xdsl").distribution("Fee").values.tolist()
        [-10.0, 0.0]
    """

    kind: ClassVar[str] = "utility"

    values: Array
    family: tuple[Variable, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each parent, and then of the variable, which has none."""
        return (*self.values.shape, 0)

    def _tabulate(self) -> Tabulation:
        return Tabulation._by_parents(
            "Utilities", self.family, ["utility"], self.values, _write=utility_text
        )


def decision(*, remembers: bool = True) -> Decision:
    """Mark a variable as a decision. Its states are the options, and its parents what is seen.

    Args:
        remembers: Whether it also knows each decision that has a directed path to it, and all
            that that decision saw. Without this, it knows only its parents.

    Returns:
        A mark, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: `remembers` is not a boolean or, when the mark is used, the variable has no
            states.

    Example:
        >>> network = bf.Network().add("Forecast", ["wet", "dry"], [0.3, 0.7])
        >>> network.add("Umbrella", ["take", "leave"], bf.decision(), parents=["Forecast"])
        <Network: 2 variables, 1 arc>
    """
    if not isinstance(remembers, bool | np.bool_):
        raise NetworkError(
            f"whether a decision remembers must be True or False, not {remembers!r:.40}"
        )
    return Decision(bool(remembers))


def utility(values: Any) -> Utility:
    """Say what each combination of a variable's parents is worth. Several utilities add up.

    The variable has no states and no children.

    Args:
        values: A dict keyed by the parents' states or, for several parents, by tuples of them.
            It may also be dicts within dicts, a labelled series or data frame, an array with an
            axis for each parent, or a flat list with the last parent changing fastest. A value of
            `-math.inf` bars its combination, so that no policy leads to it.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: When the rule is used, the variable has states, a parent is continuous, or
            a combination has no number.

    Example:
        >>> network = bf.Network().add("Test", ["yes", "no"], bf.decision())
        >>> network = network.add("Fee", (), bf.utility({"yes": -10, "no": 0}), parents=["Test"])
        >>> network.distribution("Fee").values.tolist()
        [-10.0, 0.0]
    """
    return Utility(values)


def checked_decision(given: Decision, child: Variable, parents: Sequence[Variable]) -> Decision:
    """The decision with its family, which gives it its shape."""
    if child.continuous:
        raise _error(child, "is a decision, and needs its options as states")
    return Decision(bool(given.remembers), (*parents, child))


def checked_utility(
    given: Any, child: Variable, parents: Sequence[Variable], other_cells: int
) -> Utility:
    """A read-only utility, from values in any of the forms that `utility` takes."""
    if not child.continuous:
        raise _error(child, "is a utility, and so has no states; give it () for them")
    for parent in parents:
        if parent.continuous:
            raise _error(
                child, f"is a utility, and cannot have the continuous parent {parent.name}"
            )
    shape = tuple([len(parent.states) for parent in parents])
    check_table_size(child.name, (*shape, 1), other_cells)

    if is_series(given) or is_frame(given):
        given = _by_labels(given, child, parents)
    if isinstance(given, Mapping):
        given = _from_keys(given, child, parents)
    values = as_array(given, child)
    if values.shape not in (shape, (math.prod(shape),), (*shape, 1)):
        raise _error(
            child,
            f"has utilities of shape {values.shape} and needs {shape}: an axis for each parent",
        )
    if not ((abs(values) <= MAX_MAGNITUDE) | np.isneginf(values)).all():
        raise _error(
            child,
            f"has a utility that is not a number or is past {MAX_MAGNITUDE:g}; only -inf, which "
            "bars a combination, may be infinite",
        )
    return Utility(immutable(values.reshape(shape)))


def check_no_parent_is_utility(child: Variable, distributions: Mapping[str, object]) -> None:
    """Refuse an arc out of a utility."""
    for parent in child.parents:
        if isinstance(distributions.get(parent), Utility):
            raise _error(
                child, f"has the parent {parent}, which is a utility; utilities only add up"
            )


def _by_labels(given: Any, child: Variable, parents: Sequence[Variable]) -> dict[Any, Any]:
    """A pandas series or data frame as a dict. Levels that are named after parents go by name."""
    if not hasattr(given, "index"):
        raise _error(child, "needs its utilities in a dict, an array, or a table of pandas")
    names = [parent.name for parent in parents]
    if is_frame(given) and set(names) < set(given.columns):
        given = given.set_index(names)
    if is_frame(given):
        has_all_levels = given.index.nlevels == len(parents) and len(given.columns) == 1
        given = given.iloc[:, 0] if has_all_levels else given.unstack().swaplevel(0, -1)
        if not has_all_levels and given.index.nlevels != 2:
            raise _error(child, "needs a series, or a table with one level along each side")

    levels = list(given.index.names)
    if len(levels) == len(names) > 1:
        unnamed = iter([depth for depth, level in enumerate(levels) if level not in names])
        order = [levels.index(name) if name in levels else next(unnamed) for name in names]
        given = given.reorder_levels(order)
    if not given.index.is_unique:
        raise _error(child, "has two utilities for one combination")
    return dict(given.items())


def _from_keys(given: Mapping[Any, Any], child: Variable, parents: Sequence[Variable]) -> Array:
    values = np.zeros([len(parent.states) for parent in parents])
    is_given = np.zeros(values.shape, bool)
    for states, number in _entries(given, len(parents)):
        value = as_array(number, child)
        if len(states) != len(parents) or value.ndim:
            names = listing(parent.name for parent in parents) or "no parents"
            raise _error(child, f"needs one number for each combination of {names}")
        where = tuple(parent.index(state) for parent, state in zip(parents, states))
        if is_given[where]:
            raise _error(child, f"has two utilities for {row_name(parents, where)}")
        values[where] = value
        is_given[where] = True
    if not is_given.all():
        missing = row_name(parents, np.argwhere(~is_given)[0].tolist())
        raise _error(child, f"has no utility for {missing}")
    return values


def _entries(given: Mapping[Any, Any], depth: int) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each value in dicts that are nested up to `depth` deep, with all the states of its keys."""
    for key, value in given.items():
        states = key if isinstance(key, tuple) else (key,)
        if depth > 1 and isinstance(value, Mapping):
            for inner_states, number in _entries(value, depth - 1):
                yield (*states, *inner_states), number
        else:
            yield states, value


def _error(child: Variable, problem: str) -> NetworkError:
    return NetworkError(f"{child.name} {problem}", child.name)
