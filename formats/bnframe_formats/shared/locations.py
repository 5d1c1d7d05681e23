"""Finds the place of an error in a file: the statement, and the row or number of a table.

Readers keep only the offset at which each statement starts. Anything finer is worked out here,
after an error, so that reading a correct file is no slower for it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bnframe import FormatError, NetworkError, Variable
from bnframe.plugin import TableRule
from bnframe_formats.shared import numbers

_ENTRY = re.compile(r"[^\s(),]+")
_INNERMOST_PARENTHESES = re.compile(r"\([^()]*+\)")
_LINE_WITH_ENTRIES = re.compile(r"[^\s(),].*")


class LocatedError(FormatError):
    """An error at an offset into the text, which `Draft.errors_at` turns into a line."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


@dataclass(frozen=True, slots=True)
class Statement:
    """What follows a statement's key, with the offsets of the statement and of that value."""

    value: str
    start: int
    value_start: int

    @classmethod
    def ending_in(cls, value: str, whole: str, start: int) -> Statement:
        """The statement whose text is `whole`, and whose last part is `value`."""
        return cls(value, start, start + len(whole) - len(value))

    def entry_start(self, index: int) -> int:
        """The offset of one entry, if the value is a list."""
        for count, entry in enumerate(_ENTRY.finditer(self.value)):
            if count == index:
                return self.value_start + entry.start()
        return self.start

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Place errors at this statement or, if they are about one entry, at that entry."""
        try:
            yield
        except LocatedError:
            raise
        except numbers.EntryError as error:
            raise LocatedError(str(error), self.entry_start(error.index)) from None
        except (FormatError, NetworkError) as error:
            raise LocatedError(str(error), self.start) from None

    def parse_floats(self, what: str) -> list[float]:
        """The value as a list of numbers. `what` names the list in any error."""
        with self.locate_errors():
            return list(numbers.parse_floats(numbers.split(self.value), what).tolist())


class LocatedTable:
    """A table rule that knows the statement it came from."""

    def __init__(self, statement: Statement, rule: TableRule) -> None:
        self.statement = statement
        self.rule = rule

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        with self.statement.locate_errors():
            return self.rule(child, parents)

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        """The offset of the row for these states of the parents."""
        return self.statement.start


class FlatTable(LocatedTable):
    """A table written as one list of numbers, which may run over many lines."""

    def __init__(
        self,
        statement: Statement,
        order: numbers.Order = "child-last",
        rule: TableRule | None = None,
    ) -> None:
        super().__init__(statement, rule or numbers.flat_table(statement.value, order))
        self._order = order

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        with self.statement.locate_errors():
            try:
                return self.rule(child, parents)
            except numbers.CountError as error:
                raise LocatedError(str(error), self._wrong_row_start(child, parents)) from None

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        if self._order != "child-last":
            return self.statement.start  # the numbers of a row are not next to each other
        row = 0
        for parent, state in zip(parents, key):
            row = row * len(parent.states) + state
        row_length = len(numbers.split(self.statement.value)) // numbers.row_count(parents)
        return self.statement.entry_start(row * row_length)

    def _wrong_row_start(self, child: Variable, parents: Sequence[Variable]) -> int:
        """The offset of the first row of the wrong length, if parentheses or lines show rows."""
        if self._order != "child-last":
            return self.statement.start
        for row_pattern in (_INNERMOST_PARENTHESES, _LINE_WITH_ENTRIES):
            rows = list(row_pattern.finditer(self.statement.value))
            if len(rows) != numbers.row_count(parents):
                continue
            for row in rows:
                if len(numbers.split(row[0])) != len(child.states):
                    return self.statement.value_start + row.start()
        return self.statement.start


class KeyedTable(LocatedTable):
    """A table with a statement for each row. `default` supplies the rows that have none.

    `rows` gives each row's key and numbers, and `starts` their offsets. `start` is the offset of
    the whole table, where a missing row is reported.
    """

    def __init__(
        self,
        start: int,
        rows: Callable[[], Iterable[tuple[list[str], list[str]]]],
        starts: Sequence[int],
        default: LocatedTable | None,
        keys_are_indices: bool = False,
    ) -> None:
        super().__init__(Statement("", start, start), self._read)
        self._rows = rows
        self._starts = starts
        self._default = default
        self._keys_are_indices = keys_are_indices

    def _read(self, child: Variable, parents: Sequence[Variable]) -> Any:
        try:
            rule = numbers.keyed_table(self._rows(), self._default, self._keys_are_indices)
            return rule(child, parents)
        except numbers.EntryError as error:
            raise LocatedError(str(error), self._starts[error.index]) from None

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        if self._keys_are_indices:
            wanted = [str(state) for state in key]
        else:
            wanted = [parent.states[state] for parent, state in zip(parents, key)]
        for (written, _), start in zip(self._rows(), self._starts):
            if written == wanted:
                return start
        if self._default:
            return self._default.row_start(child, parents, key)
        return self.statement.start


def row_named_in(message: str, parents: Sequence[Variable]) -> tuple[int, ...] | None:
    """The row that a message such as "row (yes, no) of Alarm sums to 2" is about, if any."""
    if not parents:
        return ()
    if not message.startswith("row ("):
        return None
    state_indices = [range(len(parent.states)) for parent in parents]
    for key in itertools.product(*state_indices):
        states = ", ".join(parent.states[state] for parent, state in zip(parents, key))
        if message.startswith(f"row ({states}) of "):
            return key
    return None
