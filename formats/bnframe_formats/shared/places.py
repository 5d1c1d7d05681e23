"""Where in a file's text a fault lies: which statement, and which row or number of a table.

Readers keep only the offset at which each statement starts. Anything finer is worked out here,
after an error, so that a sound file pays nothing for it.
"""

from __future__ import annotations

import itertools
import math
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


class PlacedError(FormatError):
    """An error at an offset into the text, which `Draft.at` turns into a line."""

    def __init__(self, message: str, where: int) -> None:
        super().__init__(message)
        self.where = where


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
        for entry in itertools.islice(_ENTRY.finditer(self.value), index, None):
            return self.value_start + entry.start()
        return self.start

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Place errors at this statement or, if they are about one entry, at that entry."""
        try:
            yield
        except PlacedError:
            raise
        except numbers.EntryError as error:
            raise PlacedError(str(error), self.entry_start(error.index)) from None
        except (FormatError, NetworkError) as error:
            raise PlacedError(str(error), self.start) from None

    def floats(self, what: str) -> list[float]:
        """The value as a list of numbers. `what` ends the message if one is not."""
        with self.blamed():
            return list(numbers.floats(numbers.split(self.value), what).tolist())


class PlacedTable:
    """A table rule that knows the statement it came from."""

    def __init__(self, statement: Statement, rule: TableRule) -> None:
        self.statement = statement
        self.rule = rule

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        with self.statement.blamed():
            return self.rule(child, parents)

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        """The offset of the row for these states of the parents."""
        return self.statement.start


class ListedTable(PlacedTable):
    """A table written as one list of numbers, which may run over many lines."""

    def __init__(
        self,
        statement: Statement,
        order: numbers.Order = "child-last",
        rule: TableRule | None = None,
    ) -> None:
        super().__init__(statement, rule or numbers.flat(statement.value, order))
        self._order = order

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        with self.statement.blamed():
            try:
                return self.rule(child, parents)
            except numbers.CountError as error:
                raise PlacedError(str(error), self._uneven_row(child, parents)) from None

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        if self._order != "child-last":
            return self.statement.start  # the numbers of a row are not next to each other
        row = 0
        for parent, state in zip(parents, key):
            row = row * len(parent.states) + state
        entries_in_a_row = len(numbers.split(self.statement.value)) // _row_count(parents)
        return self.statement.entry_start(row * entries_in_a_row)

    def _uneven_row(self, child: Variable, parents: Sequence[Variable]) -> int:
        """The first row of the wrong length, if parentheses or line breaks show the rows."""
        for layout in (_INNERMOST_PARENTHESES, _LINE_WITH_ENTRIES):
            rows = list(layout.finditer(self.statement.value))
            if self._order == "child-last" and len(rows) == _row_count(parents):
                for row in rows:
                    if len(numbers.split(row[0])) != len(child.states):
                        return self.statement.value_start + row.start()
        return self.statement.start


class KeyedTable(PlacedTable):
    """A table with a statement for each row. `rest` supplies the rows that have none.

    `rows` gives each row's key and numbers, and `starts` their offsets. `start` is the offset of
    the whole table, which is blamed for a row that is missing.
    """

    def __init__(
        self,
        start: int,
        rows: Callable[[], Iterable[tuple[list[str], list[str]]]],
        starts: Sequence[int],
        rest: PlacedTable | None,
        by_position: bool = False,
    ) -> None:
        super().__init__(Statement("", start, start), self._read)
        self._rows, self._starts = rows, starts
        self._rest, self._by_position = rest, by_position

    def _read(self, child: Variable, parents: Sequence[Variable]) -> Any:
        try:
            return numbers.keyed(self._rows(), self._rest, self._by_position)(child, parents)
        except numbers.EntryError as error:
            raise PlacedError(str(error), self._starts[error.index]) from None

    def row_start(self, child: Variable, parents: Sequence[Variable], key: Sequence[int]) -> int:
        if self._by_position:
            wanted = [str(state) for state in key]
        else:
            wanted = [parent.states[state] for parent, state in zip(parents, key)]
        for (written, _), start in zip(self._rows(), self._starts):
            if written == wanted:
                return start
        return self._rest.row_start(child, parents, key) if self._rest else self.statement.start


def row_named_in(message: str, parents: Sequence[Variable]) -> tuple[int, ...] | None:
    """The row that a message such as "row (yes, no) of Alarm sums to 2" is about, if any."""
    for key in itertools.product(*(range(len(parent.states)) for parent in parents)):
        states = ", ".join(parent.states[state] for parent, state in zip(parents, key))
        if not parents or message.startswith(f"row ({states}) of "):
            return key
    return None


def _row_count(parents: Sequence[Variable]) -> int:
    return math.prod(len(parent.states) for parent in parents)
