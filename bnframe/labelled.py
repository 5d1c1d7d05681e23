"""Numbers that come with labels, in a dict, a series or a data frame, put in a variable's order.

pandas, polars and Arrow are recognised by their methods, so that none of them is imported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.errors import BnframeError, NetworkError, listing, warn
from bnframe.values import loose
from bnframe.variables import Variable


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
    if is_frame(numbers):
        columns = columns_of(numbers)
        if len(numbers) == 1:
            pairs = [(name, values[0]) for name, values in columns]
        elif len(columns) == 1 and hasattr(numbers, "index"):
            pairs = list(zip(numbers.index, columns[0][1]))
        else:
            raise error(f"{variable.name} needs one row of numbers, not a table")
    elif isinstance(numbers, Mapping) or is_series(numbers):
        pairs = list(numbers.items())
    else:
        return numbers

    labels = [label for label, _ in pairs]
    if not isinstance(numbers, Mapping) and not _are_states(labels, variable):
        return [number for _, number in pairs]
    ordered = [default] * len(variable.states)
    for position, (_, number) in zip(_distinct_positions(labels, variable, error), pairs):
        ordered[position] = number
    if lacking := [state for state, number in zip(variable.states, ordered) if number is None]:
        count = len(variable.states)
        raise error(f"{variable.name} needs {count} numbers, and has none for {listing(lacking)}")
    return ordered


def table_from_labels(given: Any, child: Variable, parents: Sequence[Variable]) -> Any:
    """A table from a series or data frame, whichever axis each variable's states lie along."""
    family = [*parents, child]
    has_state_column = is_frame(given) and child.name in dict(columns_of(given))
    if not parents and not has_state_column:
        return in_state_order(given, child, lambda text: NetworkError(text, child.name), 0.0)

    levels, numbers = _levels(given, family)
    if not any(_may_be_states(labels, family) for _, labels in levels):
        if not all(_are_counters(labels) for _, labels in levels):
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
    return [(name, index.get_level_values(k).tolist()) for k, name in enumerate(index.names)]


def _rows_by_position(
    levels: Sequence[_Level], numbers: list[Any], child: Variable, parents: Sequence[Variable]
) -> list[Any]:
    """The rows of a frame that labels only its columns. Otherwise nothing."""
    (row_name, rows), (column_name, columns) = levels
    if not _are_counters(rows) or row_name is not None or column_name in [p.name for p in parents]:
        return []
    if len(parents) == 1 and {str(row) for row in rows} == set(parents[0].states):
        return []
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
        labels = levels[chosen[variable.name]][1]
        if _are_counters(labels) and not _may_be_states(labels, [variable]):
            labels = [variable.states[min(label, len(variable.states) - 1)] for label in labels]
        found.append(labels)
    return found


def _are_states(labels: Sequence[Any], variable: Variable) -> bool:
    """Whether a series is labelled by states, as opposed to counters or unrelated labels."""
    if _are_counters(labels):
        return _all_states(labels, variable) and variable.edges is None
    if _may_be_states(labels, [variable]):
        return True
    warn(
        f"the labels {listing(labels, 4)} are not states of {variable.name}, so their numbers "
        f"were taken to be for {listing(variable.states, 4)}, in that order"
    )
    return False


def _are_counters(labels: Sequence[Any]) -> bool:
    """Whether these are the 0, 1, 2 ... that pandas puts where there are no labels."""
    distinct = list(dict.fromkeys(labels))
    return all(type(label) is int for label in distinct) and distinct == list(range(len(distinct)))


def _may_be_states(labels: Sequence[Any], variables: Iterable[Variable]) -> bool:
    """Whether any label names a state of any of the variables. Counters must all do so."""
    for variable in variables:
        if _are_counters(labels):
            if variable.edges is None and _all_states(labels, variable):
                return True
        elif any(_all_states([label], variable) for label in dict.fromkeys(labels)):
            return True
    return False


def _all_states(labels: Iterable[Any], variable: Variable) -> bool:
    try:
        for label in dict.fromkeys(labels):
            variable.index(label)
    except BnframeError:
        return False
    return True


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
