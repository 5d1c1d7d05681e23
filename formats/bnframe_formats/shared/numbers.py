"""Numbers and tables, from text and to text."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from bnframe import FormatError, Variable
from bnframe.plugin import Array, TableRule, suggestion

Order = Literal["child-last", "child-first", "parents-reversed"]
"""The axes of a flat list, slowest first: A B C, C A B, or B A C for a child C of A and B."""

_SEPARATORS = str.maketrans("(),", "   ")


class EntryError(FormatError):
    """One entry of a list, or one row of a keyed table, is wrong. `index` says which."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


class CountError(FormatError):
    """A table has too many numbers or too few."""


def split(text: str) -> list[str]:
    """The entries of a list of numbers, however it is bracketed and separated."""
    return text.translate(_SEPARATORS).split()


def floats(entries: Sequence[Any], where: str) -> Array:
    """Entries as numbers. `where` ends the message if one is not."""
    try:
        return np.fromiter(map(float, entries), np.float64, len(entries))
    except (TypeError, ValueError, OverflowError):
        index = next(index for index, entry in enumerate(entries) if not is_number(entry))
        raise EntryError(f"{entries[index]!r:.40} is not a number, in {where}", index) from None


def is_number(entry: Any) -> bool:
    try:
        float(entry)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def point(text: str) -> tuple[float, float] | None:
    """The position in "(x, y)", if that is what the text is."""
    entries = split(text)
    if len(entries) == 2 and all(is_number(x) and math.isfinite(float(x)) for x in entries):
        return float(entries[0]), float(entries[1])
    return None


def flat(numbers: str | Sequence[Any], order: Order = "child-last") -> TableRule:
    """A table given as one list."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        entries = split(numbers) if isinstance(numbers, str) else numbers
        values = floats(entries, f"the table of {child.name}")
        shape = [len(variable.states) for variable in (*parents, child)]
        if len(values) != math.prod(shape):
            raise CountError(
                f"the table of {child.name} has {len(values):,} numbers "
                f"and needs {math.prod(shape):,}"
            )
        axes = _axes(len(shape), order)
        return values.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))

    return rule


def keyed(
    rows: Iterable[tuple[Sequence[str], Sequence[Any]]],
    rest: TableRule | None = None,
    by_position: bool = False,
) -> TableRule:
    """A table whose rows each carry their parents' states. `rest` supplies any that are missing."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        labels = [
            list(map(str, range(len(p.states)))) if by_position else p.states for p in parents
        ]
        lookups = [dict(zip(own, itertools.count())) for own in labels]
        shape = [len(own) for own in labels]
        width = len(child.states)
        given: dict[int, None] = {}
        entries: list[Any] = []
        for key, numbers in rows:
            position = 0
            for lookup, state in zip(lookups, key):
                position = position * len(lookup) + lookup.get(state, -(2**62))
            if position < 0 or len(key) != len(shape) or len(numbers) != width or position in given:
                problem = _row_problem(child, parents, labels, key, len(numbers))
                raise EntryError(problem, len(given))
            given[position] = None
            entries += numbers
        if rest:
            table = np.array(rest(child, parents), np.float64).reshape(-1, width)
        elif len(given) == math.prod(shape):
            table = np.empty((len(given), width))
        else:
            keys = enumerate(itertools.product(*labels))
            missing = next(key for position, key in keys if position not in given)
            what = f"row ({', '.join(missing)})" if parents else "table"
            raise FormatError(f"{child.name} has no {what}")
        try:
            values = floats(entries, f"the table of {child.name}")
        except EntryError as error:
            raise EntryError(str(error), error.index // width) from None
        table[list(given)] = values.reshape(-1, width)
        return table

    return rule


def repeated(numbers: str) -> TableRule:
    """A table whose rows are all the same."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        shape = [len(variable.states) for variable in (*parents, child)]
        return np.broadcast_to(flat(numbers)(child, ()), shape).astype(np.float64)

    return rule


def one_hot(child: Variable, parents: Sequence[Variable], results: Sequence[int]) -> Array:
    """The table of a deterministic variable, from its state in each row."""
    rows = math.prod(len(parent.states) for parent in parents)
    if len(results) != rows:
        raise FormatError(f"{child.name} has {len(results)} resulting states and needs {rows}")
    table = np.zeros((rows, len(child.states)))
    table[np.arange(rows), results] = 1
    return table


def number_text(number: float) -> str:
    """The shortest digits that read back as the same number."""
    return repr(float(number)).removesuffix(".0")


def row_texts(table: Array, separator: str = " ", order: Order = "child-last") -> Iterator[str]:
    """Each row of a table as text."""
    rows = table.transpose(_axes(table.ndim, order)).reshape(-1, table.shape[-1]) + 0.0  # no -0.0
    return (separator.join(map(repr, row)) for row in rows.tolist())


def nested_rows(table: Array, separator: str) -> list[str]:
    """Each row of a table, in one level of parentheses for each parent."""
    lines = []
    keys = itertools.product(*map(range, table.shape[:-1]))
    for key, row in zip(keys, row_texts(table, separator)):
        opening = _trailing([state == 0 for state in key])
        closing = _trailing([state == size - 1 for state, size in zip(key, table.shape)])
        lines.append(f"{' ' * (len(key) - opening)}{'(' * opening}({row}){')' * closing}")
    return lines


def whole_number(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise FormatError(f"expected {what}, not {text!r:.40}")
    return int(text)


def _trailing(flags: list[bool]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, reversed(flags)))


def _axes(count: int, order: Order) -> list[int]:
    *parents, child = range(count)
    return {
        "child-last": [*parents, child],
        "child-first": [child, *parents],
        "parents-reversed": [*reversed(parents), child],
    }[order]


def _row_problem(
    child: Variable,
    parents: Sequence[Variable],
    labels: Sequence[Sequence[str]],
    key: Sequence[str],
    count: int,
) -> str:
    row = f"row ({', '.join(key)}) of {child.name}" if key else f"the table of {child.name}"
    if len(key) != len(parents):
        return f"{row} needs one state for each of its {len(parents)} parents"
    for parent, valid, state in zip(parents, labels, key):
        if state not in valid:
            return f"{row}: {parent.name} has no state {state!r}; {suggestion(state, valid)}"
    if count != len(child.states):
        return f"{row} has {count} numbers and needs {len(child.states)}"
    return f"{row} is given twice"
