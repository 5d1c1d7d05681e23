"""Puts numbers that come with labels into the order of a variable's states.

A user may give probabilities as a dict, a series or a data frame. Reading these by position
would silently mix up the states, so labels that name states decide the order. Other labels are
passed over with a warning, except for the 0, 1, 2 ... that pandas gives to data with no labels.
We call those default labels.

`in_state_order` reads one row of numbers, and `table_from_labels` reads a whole table.
pandas, polars and Arrow are recognised by their methods, so that none of them is imported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import BnframeError, NetworkError, listing, warn
from bnframe.core.values import StateNames, normalize_spelling, text_of
from bnframe.core.variables import Variable

_VALUE_COUNTS_NAMES = ("count", "proportion")  # what `value_counts` calls its result

_MakeError = Callable[[str], BnframeError]


class _Level(NamedTuple):
    """One level of a table's labels, such as its index, its header or a column of states.

    It has a label for each of the table's numbers. Its name may be None.
    """

    name: Any
    labels: list[Any]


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
    numbers: Any, variable: Variable, error: _MakeError, default: float | None = None
) -> Any:
    """A number for each state, from numbers labelled by state.

    Numbers with no labels are returned as they are. A state that has no number gets the
    `default`, or is an error if that is None. `error` makes the exception from a message.
    """
    pairs = _labels_and_numbers(numbers, variable, error)
    if not pairs:
        return numbers
    labels = [label for label, _ in pairs]
    values = [number for _, number in pairs]

    # The keys of a dict must be states, but the labels of a series need not be.
    if not isinstance(numbers, Mapping):
        _warn_if_default_labels_reorder(numbers, [variable])
        if not _may_be_states(labels, [variable]):
            if not _are_default_labels(labels) or _is_from_value_counts(numbers):
                warn(
                    f"the labels {listing(labels, 4)} are not states of {variable.name}, so their "
                    f"numbers were taken to be for {listing(variable.states, 4)}, in that order"
                )
            return values

    ordered = [default] * len(variable.states)
    for position, number in zip(_distinct_positions(labels, variable, error), values):
        ordered[position] = number
    lacking = [state for state, number in zip(variable.states, ordered) if number is None]
    if lacking:
        count = len(variable.states)
        raise error(f"{variable.name} needs {count} numbers, and has none for {listing(lacking)}")
    return ordered


def row_in_state_order(numbers: Any, child: Variable) -> Any:
    """One row of a table in the order of its states. A state with no number has probability 0."""
    return in_state_order(numbers, child, lambda text: NetworkError(text, child.name), default=0.0)


def table_from_labels(given: Any, child: Variable, parents: Sequence[Variable]) -> Any:
    """A table from a series or data frame, whichever axis each variable's states lie along."""
    family = [*parents, child]
    has_state_column = is_frame(given) and child.name in dict(columns_of(given))
    if not parents and (not has_state_column or child.name in child.states):
        return row_in_state_order(given, child)

    _warn_if_default_labels_reorder(given, family)
    levels, numbers = _flatten(given, family)

    if not any(_may_be_states(level.labels, family) for level in levels):
        if not all(map(_is_default_level, levels)):
            warn(f"no label in the table of {child.name} is a state, so it was read by position")
        return np.asarray(given)

    if len(levels) == 2:
        rows, columns = levels
        if numbers and _only_columns_are_states(rows, columns, child, parents):
            return _rows_by_position(rows, columns, numbers, child)

    if len(levels) != len(family):
        names = listing(variable.name for variable in family)
        raise NetworkError(
            f"the table of {child.name} must be labelled by {names}, "
            f"and has {len(levels)} levels of labels",
            child.name,
        )
    return _fill_table(levels, numbers, family)


# One row of numbers


def _labels_and_numbers(
    numbers: Any, variable: Variable, error: _MakeError
) -> list[tuple[Any, Any]]:
    """Each label of one row of numbers, with its number, or nothing if it has no labels."""
    if isinstance(numbers, Mapping) or is_series(numbers):
        return list(numbers.items())

    if is_frame(numbers):
        columns = columns_of(numbers)
        if len(numbers) == 1:
            return [(name, values[0]) for name, values in columns]
        if len(columns) == 1 and hasattr(numbers, "index"):
            _, values = columns[0]
            return list(zip(numbers.index, values))
        raise error(f"{variable.name} needs one row of numbers, not a table")

    # A named tuple has labels, and so has a network's table for a variable with no parents.
    # Either may be meant by position, so its labels count only if they are exactly the states.
    family: Sequence[Variable] = getattr(numbers, "family", ())
    labels = family[0].states if len(family) == 1 else getattr(numbers, "_fields", ())
    if len(labels) == len(variable.states) and _all_states(labels, variable):
        return list(zip(labels, numbers))
    return []


def _distinct_positions(labels: Sequence[Any], variable: Variable, error: _MakeError) -> list[int]:
    """The position of each label's state. No two labels may name the same state."""
    positions = [variable.index(label) for label in labels]
    for position in positions:
        if positions.count(position) > 1:
            state = variable.states[position]
            raise error(f"the state {state!r} of {variable.name} is given twice")
    return positions


def _is_from_value_counts(numbers: Any) -> bool:
    """Whether a series' labels 0, 1 ... are values that were counted, and not default labels."""
    if not is_series(numbers):
        return False
    return numbers.index.name is not None or numbers.name in _VALUE_COUNTS_NAMES


# A whole table


def _flatten(given: Any, family: Sequence[Variable]) -> tuple[list[_Level], list[Any]]:
    """A table as its levels of labels and a flat list of its numbers, column after column.

    The levels that label the rows come before those that label the columns.
    """
    if is_series(given):
        return _index_levels(given.index), given.tolist()

    row_levels, number_columns = _split_columns(given, family)
    numbers = []
    for _, values in number_columns:
        numbers.extend(values)
    levels = [_Level(level.name, level.labels * len(number_columns)) for level in row_levels]

    has_row_for_each_entry = len(number_columns) == 1 and len(row_levels) == len(family)
    if not has_row_for_each_entry:
        levels += _header_levels(given, [header for header, _ in number_columns])
    return levels, numbers


def _split_columns(
    frame: Any, family: Sequence[Variable]
) -> tuple[list[_Level], list[tuple[Any, list[Any]]]]:
    """The levels that label a frame's rows, and the columns that hold its numbers."""
    # A column that is named after a variable holds its states, unless the child has such a state.
    child = family[-1]
    variable_names = {variable.name for variable in family} - set(child.states)
    row_levels, number_columns = [], []
    for name, values in columns_of(frame):
        if name in variable_names:
            row_levels.append(_Level(name, values))
        else:
            number_columns.append((name, values))

    if hasattr(frame, "index"):
        if not row_levels or variable_names.intersection(frame.index.names):
            row_levels = _index_levels(frame.index) + row_levels
    elif not row_levels:  # polars and Arrow have no index, so their rows get default labels
        row_levels = [_Level(None, list(range(len(frame))))]
    return row_levels, number_columns


def _index_levels(index: Any) -> list[_Level]:
    """The levels of a pandas index. A plain index of tuples has a level for each of their items."""
    if index.nlevels == 1 and len(index) and all(isinstance(key, tuple) for key in index):
        return [_Level(None, list(labels)) for labels in zip(*index)]
    return [
        _Level(name, index.get_level_values(depth).tolist())
        for depth, name in enumerate(index.names)
    ]


def _header_levels(frame: Any, headers: Sequence[Any]) -> list[_Level]:
    """The levels that label a frame's columns. Where there are several, each header is a tuple."""
    level_names = getattr(frame.columns, "names", [None])
    levels = []
    for depth, name in enumerate(level_names):
        labels = []
        for header in headers:
            label = header[depth] if len(level_names) > 1 else header
            labels += [label] * len(frame)
        levels.append(_Level(name, labels))
    return levels


def _only_columns_are_states(
    rows: _Level, columns: _Level, child: Variable, parents: Sequence[Variable]
) -> bool:
    """Whether the columns are labelled by the child's states, and the rows by no parent's."""
    if columns.name in [parent.name for parent in parents]:
        return False
    if not _all_states(columns.labels, child):
        return False
    # With several parents, a lone number cannot be a row's label, whatever their states are.
    if len(parents) != 1 and _are_default_labels(rows.labels):
        return True
    return not _may_be_states(rows.labels, parents)


def _rows_by_position(
    rows: _Level, columns: _Level, numbers: list[Any], child: Variable
) -> list[dict[Any, Any]]:
    """The rows in the order given, each as a dict from the child's states to numbers."""
    if not _is_default_level(rows):
        warn(f"the rows of {child.name} are not labelled by states, so they were read by position")
    by_row: dict[Any, dict[Any, Any]] = {}
    for row, column, number in zip(rows.labels, columns.labels, numbers):
        by_row.setdefault(row, {})[column] = number
    return list(by_row.values())


def _fill_table(levels: Sequence[_Level], numbers: list[Any], family: Sequence[Variable]) -> Any:
    """An array with an axis for each variable, and each number where its labels say."""
    level_of = _match_levels(levels, family)
    coordinates = [_state_positions(level_of[variable.name], variable) for variable in family]
    if len(set(zip(*coordinates))) < len(numbers):
        child = family[-1]
        raise NetworkError(f"the table of {child.name} gives an entry twice", child.name)

    # A table made by counting leaves out what never occurs, so an absent entry is 0. If any other
    # entry is absent, the later check of the rows' sums shows it.
    table = np.zeros([len(variable.states) for variable in family], object)
    table[tuple(coordinates)] = numbers
    return table


def _match_levels(levels: Sequence[_Level], family: Sequence[Variable]) -> dict[str, _Level]:
    """A different level for each variable, by the variable's name.

    A variable gets the level that is named after it. Failing that, it gets the first free level
    whose labels are all its states, or else the first free level.
    """
    level_names = [normalize_spelling(str(level.name)) for level in levels]
    chosen: dict[str, int] = {}
    for variable in family:
        name = normalize_spelling(variable.name)
        if level_names.count(name) == 1:
            chosen[variable.name] = level_names.index(name)

    for variable in family:
        if variable.name in chosen:
            continue
        free = [depth for depth in range(len(levels)) if depth not in chosen.values()]
        fitting = [depth for depth in free if _all_states(levels[depth].labels, variable)]
        chosen[variable.name] = fitting[0] if fitting else free[0]
    return {name: levels[depth] for name, depth in chosen.items()}


def _state_positions(level: _Level, variable: Variable) -> list[int]:
    """The position of the state that each label of a level stands for."""
    labels = level.labels
    if _is_default_level(level) and not _may_be_states(labels, [variable]):
        # The labels are positions. Any past the end become the last state, and so are reported
        # as an entry that is given twice.
        last = len(variable.states) - 1
        labels = [variable.states[min(label, last)] for label in labels]
    position_of = {label: variable.index(label) for label in dict.fromkeys(labels)}
    return [position_of[label] for label in labels]


# Telling states from other labels


def _all_states(labels: Iterable[Any], variable: Variable) -> bool:
    """Whether each label names a state. A number inside an interval does not name it."""
    names = StateNames(variable.states)
    return all(text_of(label) in names for label in dict.fromkeys(labels))


def _may_be_states(labels: Sequence[Any], variables: Iterable[Variable]) -> bool:
    """Whether any label names a state of any of the variables.

    Default labels can match a state by chance, so they must all be states of one variable.
    """
    if _are_default_labels(labels):
        return any(_all_states(labels, variable) for variable in variables)
    distinct = dict.fromkeys(labels)
    for variable in variables:
        names = StateNames(variable.states)
        if any(text_of(label) in names for label in distinct):
            return True
    return False


def _are_default_labels(labels: Sequence[Any]) -> bool:
    """Whether these are the 0, 1, 2 ... that pandas puts where there are no labels."""
    distinct = list(dict.fromkeys(labels))
    return all(type(label) is int for label in distinct) and distinct == list(range(len(distinct)))


def _is_default_level(level: _Level) -> bool:
    return level.name is None and _are_default_labels(level.labels)


def _is_default_axis(axis: Any) -> bool:
    """Whether a pandas index is of the sort that pandas makes when it is given no labels."""
    if type(axis).__name__ != "RangeIndex":
        return False
    return axis.name is None and axis.start == 0 and axis.step == 1


def _warn_if_default_labels_reorder(given: Any, variables: Iterable[Variable]) -> None:
    """Warn if the labels 0, 1 ... are also a variable's states, but in another order.

    pandas stores these labels just as it stores none, so the user may have meant either order.
    """
    for axis in getattr(given, "axes", ()):
        if not _is_default_axis(axis):
            continue
        labels = tuple(map(str, axis))
        for variable in variables:
            if labels != variable.states and set(labels) == set(variable.states):
                warn(
                    f"the labels {listing(labels, 4)} were taken for the names of "
                    f"{variable.name}'s states; to go by position, pass a list"
                )
                return
