"""Numbers that come with labels, in a dict, a series or a data frame, put in a variable's order.

pandas, polars and Arrow are recognised by their methods, so that none of them is imported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.core.errors import BnframeError, NetworkError, listing, warn
from bnframe.core.values import StateNames, loose, text_of
from bnframe.core.variables import Variable

_COUNTS = ("count", "proportion")  # what `value_counts` calls its result


def is_series(value: Any) -> bool:
    """Whether this is a pandas series."""
    return hasattr(value, "reindex") and value.ndim == 1


def is_frame(value: Any) -> bool:
    """Whether this is a pandas, polars or Arrow table."""
    return hasattr(value, "columns")


def columns_of(frame: Any) -> list[tuple[Any, list[Any]]]:
    """The name and the values of each column of a pandas, polars or Arrow table."""
    if hasattr(frame, "to_pydict"):
        return list(frame.to_pydict().items())
    if hasattr(frame, "get_columns"):
        return [(column.name, column.to_list()) for column in frame.get_columns()]
    return [(name, column.tolist()) for name, column in frame.items()]


def in_state_order(
    numbers: Any,
    variable: Variable,
    error: Callable[[str], BnframeError],
    default: float | None = None,
) -> Any:
    """A number for each state, from numbers labelled by state. Unlabelled ones are returned.

    A state that has no number gets the `default` or, with none, is an error.
    """
    if not (pairs := _pairs(numbers, variable, error)):
        return numbers
    labels = [label for label, _ in pairs]
    if not isinstance(numbers, Mapping):
        _doubt_counters(numbers, [variable])
        if not _may_be_states(labels, [variable]):
            if not _are_counters(labels) or _counts_values(numbers):
                _warn_of_position(labels, variable)
            return [number for _, number in pairs]
    ordered = [default] * len(variable.states)
    for position, (_, number) in zip(_distinct_positions(labels, variable, error), pairs):
        ordered[position] = number
    if lacking := [state for state, number in zip(variable.states, ordered) if number is None]:
        count = len(variable.states)
        raise error(f"{variable.name} needs {count} numbers, and has none for {listing(lacking)}")
    return ordered


def row_in_state_order(numbers: Any, child: Variable) -> Any:
    """The same for one row of a table, in which a state that has no number is impossible."""
    return in_state_order(numbers, child, lambda text: NetworkError(text, child.name), default=0.0)


def table_from_labels(given: Any, child: Variable, parents: Sequence[Variable]) -> Any:
    """A table from a series or data frame, whichever axis each variable's states lie along."""
    family = [*parents, child]
    has_state_column = is_frame(given) and child.name in dict(columns_of(given))
    if not parents and not has_state_column:
        return row_in_state_order(given, child)

    _doubt_counters(given, family)
    levels, numbers = _levels(given, family)
    if not any(_may_be_states(labels, family) for _, labels in levels):
        if not all(name is None and _are_counters(labels) for name, labels in levels):
            warn(f"no label in the table of {child.name} is a state, so it was read by position")
        return np.asarray(given)
    if len(levels) == 2 and (rows := _rows_by_position(levels, numbers, child, parents)):
        return rows
    if len(levels) != len(family):
        raise NetworkError(
            f"the table of {child.name} must be labelled by {listing(v.name for v in family)}, "
            f"and has {len(levels)} levels of labels",
            child.name,
        )

    cells = []
    for variable, labels in zip(family, _one_level_each(levels, family)):
        positions = {label: variable.index(label) for label in dict.fromkeys(labels)}
        cells.append([positions[label] for label in labels])
    if len(set(zip(*cells))) < len(numbers):
        raise NetworkError(f"the table of {child.name} gives an entry twice", child.name)
    # Counting leaves out what never occurs. The rows' sums will show if more than zeros is absent.
    table = np.zeros([len(variable.states) for variable in family], object)
    table[tuple(cells)] = numbers
    return table


def _pairs(
    numbers: Any, variable: Variable, error: Callable[[str], BnframeError]
) -> list[tuple[Any, Any]]:
    """Each label of one row of numbers, with its number. Without labels there are none."""
    if isinstance(numbers, Mapping) or is_series(numbers):
        return list(numbers.items())
    if is_frame(numbers):
        columns = columns_of(numbers)
        if len(numbers) == 1:
            return [(name, values[0]) for name, values in columns]
        if len(columns) == 1 and hasattr(numbers, "index"):
            return list(zip(numbers.index, columns[0][1]))
        raise error(f"{variable.name} needs one row of numbers, not a table")
    # A named tuple, or a network's table for a variable with no parents, may be meant by position.
    family: Sequence[Variable] = getattr(numbers, "family", ())
    labels = family[0].states if len(family) == 1 else getattr(numbers, "_fields", ())
    if len(labels) == len(variable.states) and _all_states(labels, variable):
        return list(zip(labels, numbers))
    return []


_Level = tuple[Any, list[Any]]
"""A name, which may be None, and a label for each number in a table."""


def _levels(given: Any, family: Sequence[Variable]) -> tuple[list[_Level], list[Any]]:
    """A table as a flat list of numbers, with each level of its labels: rows' first."""
    if is_series(given):
        return _index_levels(given.index), given.tolist()

    names = {variable.name for variable in family} - set(family[-1].states)
    columns = columns_of(given)
    keys = [(name, values) for name, values in columns if name in names]
    columns = [(name, values) for name, values in columns if name not in names]
    if hasattr(given, "index") and (not keys or names.intersection(given.index.names)):
        keys = _index_levels(given.index) + keys
    elif not keys:
        keys = [(None, list(range(len(given))))]
    numbers = [number for _, values in columns for number in values]
    levels = [(name, labels * len(columns)) for name, labels in keys]
    if len(columns) == 1 and len(keys) == len(family):  # a row for each entry
        return levels, numbers

    header_names = getattr(given.columns, "names", [None])
    for depth, name in enumerate(header_names):
        headers = [header[depth] if len(header_names) > 1 else header for header, _ in columns]
        levels.append((name, [header for header in headers for _ in range(len(given))]))
    return levels, numbers


def _index_levels(index: Any) -> list[_Level]:
    if index.nlevels == 1 and len(index) and all(isinstance(key, tuple) for key in index):
        return [(None, list(labels)) for labels in zip(*index)]
    return [(name, index.get_level_values(k).tolist()) for k, name in enumerate(index.names)]


def _rows_by_position(
    levels: Sequence[_Level], numbers: list[Any], child: Variable, parents: Sequence[Variable]
) -> list[Any]:
    """The rows of a frame that has states only as its columns' labels. Otherwise nothing."""
    (row_name, rows), (column_name, columns) = levels
    if column_name in [parent.name for parent in parents] or not _all_states(columns, child):
        return []
    # With several parents, a lone number cannot be a row's label, whatever their states are.
    only_counted = len(parents) != 1 and _are_counters(rows)
    if not only_counted and _may_be_states(rows, parents):
        return []
    if row_name is not None or not _are_counters(rows):
        warn(f"the rows of {child.name} are not labelled by states, so they were read by position")
    by_row: dict[Any, dict[Any, Any]] = {}
    for row, column, number in zip(rows, columns, numbers):
        by_row.setdefault(row, {})[column] = number
    return list(by_row.values())


def _one_level_each(levels: Sequence[_Level], family: Sequence[Variable]) -> list[list[Any]]:
    """The labels of each member of a family: by the level's name, by its labels, or in order."""
    names = [loose(str(name)) for name, _ in levels]
    chosen: dict[str, int] = {}
    for variable in family:
        if names.count(loose(variable.name)) == 1:
            chosen[variable.name] = names.index(loose(variable.name))

    for variable in [variable for variable in family if variable.name not in chosen]:
        free = [place for place in range(len(levels)) if place not in chosen.values()]
        fitting = [place for place in free if _all_states(levels[place][1], variable)]
        chosen[variable.name] = (fitting or free)[0]

    found = []
    for variable in family:
        name, labels = levels[chosen[variable.name]]
        if name is None and _are_counters(labels) and not _may_be_states(labels, [variable]):
            labels = [variable.states[min(label, len(variable.states) - 1)] for label in labels]
        found.append(labels)
    return found


def _warn_of_position(labels: Sequence[Any], variable: Variable) -> None:
    warn(
        f"the labels {listing(labels, 4)} are not states of {variable.name}, so their numbers "
        f"were taken to be for {listing(variable.states, 4)}, in that order"
    )


def _counts_values(numbers: Any) -> bool:
    """Whether a series' labels 0, 1 ... are values that were counted, and not mere positions."""
    return is_series(numbers) and (numbers.index.name is not None or numbers.name in _COUNTS)


def _doubt_counters(given: Any, variables: Iterable[Variable]) -> None:
    """pandas stores the labels 0, 1 ... just as it stores none, so either may be meant."""
    for axis in getattr(given, "axes", ()):
        if (
            type(axis).__name__ != "RangeIndex"
            or axis.name is not None
            or axis.start
            or axis.step != 1
        ):
            continue
        labels = tuple(map(str, axis))
        for variable in variables:
            if labels != variable.states and set(labels) == set(variable.states):
                warn(
                    f"the labels {listing(labels, 4)} were taken for the names of "
                    f"{variable.name}'s states; to go by position, pass a list"
                )
                return


def _are_counters(labels: Sequence[Any]) -> bool:
    """Whether these are the 0, 1, 2 ... that pandas puts where there are no labels."""
    distinct = list(dict.fromkeys(labels))
    return all(type(label) is int for label in distinct) and distinct == list(range(len(distinct)))


def _may_be_states(labels: Sequence[Any], variables: Iterable[Variable]) -> bool:
    """Whether any label names a state of any of the variables. Counters must all do so."""
    if _are_counters(labels):
        return any(_all_states(labels, variable) for variable in variables)
    distinct = dict.fromkeys(labels)
    return any(_all_states([label], variable) for variable in variables for label in distinct)


def _all_states(labels: Iterable[Any], variable: Variable) -> bool:
    """Whether each label names a state. A number inside an interval does not name it."""
    names = StateNames(variable.states)
    return all(text_of(label) in names for label in dict.fromkeys(labels))


def _distinct_positions(
    labels: Sequence[Any], variable: Variable, error: Callable[[str], BnframeError]
) -> list[int]:
    positions = [variable.index(label) for label in labels]
    for position in positions:
        if positions.count(position) > 1:
            raise error(
                f"the state {variable.states[position]!r} of {variable.name} is given twice"
            )
    return positions
