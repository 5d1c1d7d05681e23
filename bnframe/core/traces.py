"""The workings of a query, which an algorithm writes down for those who teach and learn."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bnframe.core.limits import MAX_TRACED_ROWS
from bnframe.core.results import Result, plain

AUXILIARY_MARK = "\ufdd0"
"""What joins a gate's name and a number in the name of an auxiliary variable.

It is a Unicode noncharacter, which is set aside for programs' own use and so is in no user's name.
"""

_ROWS_SHOWN = 60


@dataclass(frozen=True)
class Stage(Result):
    """One stage of an algorithm's work. Printing it gives its text and its table.

    Attributes:
        title: A few words, such as "The messages".
        text: What was done, and how to read the table.
        columns: The table's headings. A stage may have no table.
        rows: Its first 1,000 rows. A cell is text, a number, a list of names, or a dict.
        complete: Whether those are all the rows.
    """

    title: str
    text: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    complete: bool = True

    def __str__(self) -> str:
        import textwrap

        lines = [self.title, *textwrap.wrap(self.text, 96, break_on_hyphens=False)]
        table = shown_table(self)
        widths = [max(map(len, column)) for column in zip(*table)]
        for row in table:
            cells = [cell.ljust(width) for cell, width in zip(row, widths)]
            lines.append(f"  {'  '.join(cells)}".rstrip())
        if rows_not_shown(self):
            lines.append(f"  {rows_not_shown(self)}")
        return "\n".join(lines)


class Trace:
    """Collects the stages of one query. A backend finds it as `Query.trace`.

    Args:
        states: The names of each variable's states, by the variable's position.

    Example:
        >>> from bnframe.plugin import Trace
        >>> trace = Trace([["yes", "no"]])
        >>> trace.add("The draws", "Two were made.", ["state"], [[trace.state(0, 1)], ["yes"]])
        >>> print(trace.stages[0])
        The draws
        Two were made.
          state
          no
          yes
    """

    def __init__(self, states: Sequence[Sequence[str]]) -> None:
        self._states = states
        self._stages: list[Stage] = []

    @property
    def stages(self) -> Sequence[Stage]:
        """The stages so far, in their order."""
        return tuple(self._stages)

    def state(self, variable: int, state: int) -> str:
        """Give the name of a state, which a model does not have.

        Args:
            variable: The variable's position.
            state: The state's position.

        Returns:
            The name. An auxiliary variable's states have none, and so get their numbers.

        Example:
            >>> from bnframe.plugin import Trace
            >>> Trace([["yes", "no"]]).state(0, 1)
            'no'
        """
        names = self._states[variable] if variable < len(self._states) else ()
        return names[state] if names else str(state)

    def add(
        self, title: str, text: str, columns: Sequence[str] = (), rows: Iterable[Sequence[Any]] = ()
    ) -> None:
        """Write down a stage.

        Args:
            title: A few words for it.
            text: A sentence or two on what was done.
            columns: The headings of its table, if it has one.
            rows: The table's rows. Only the first 1,000 are taken, so a generator may have many
                more. A cell is text, a number, a list of names, or a dict of numbers or texts.

        Raises:
            ValueError: A row has not one cell for each column.

        Example:
            >>> from bnframe.plugin import Trace
            >>> trace = Trace([])
            >>> trace.add("Counting", "It goes on.", ["n"], ([n] for n in range(10**9)))
            >>> len(trace.stages[0].rows), trace.stages[0].complete
            (1000, False)
        """
        taken = [list(row) for row in itertools.islice(rows, MAX_TRACED_ROWS + 1)]
        if any(len(row) != len(columns) for row in taken):
            raise ValueError(f"each row of the stage {title!r} must have {len(columns)} cells")
        complete = len(taken) <= MAX_TRACED_ROWS
        content = [title, text, list(columns), taken[:MAX_TRACED_ROWS], complete]
        self._stages.append(Stage(*_with_plain_names(plain(content))))


def shown_table(stage: Stage) -> list[list[str]]:
    """The headings and the first rows as text, or nothing if there are no rows."""
    if not stage.rows:
        return []
    return [[_as_text(cell) for cell in row] for row in (stage.columns, *stage.rows[:_ROWS_SHOWN])]


def rows_not_shown(stage: Stage) -> str:
    """A remark on the rows that `shown_table` leaves out, if there are any."""
    more = len(stage.rows) - _ROWS_SHOWN
    if more <= 0:
        return ""
    return f"and {'' if stage.complete else 'over '}{more:,} more"


def _as_text(cell: Any) -> str:
    if isinstance(cell, Mapping):
        return ", ".join(f"{_as_text(key)}={_as_text(value)}" for key, value in cell.items())
    if isinstance(cell, list):
        return ", ".join(map(_as_text, cell))
    if isinstance(cell, numbers.Real):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:.6g}"
    return "" if cell is None else str(cell).replace("\n", "\\n")


def _with_plain_names(content: Any) -> Any:
    """The content, with each auxiliary variable named as in Fever#7."""
    if isinstance(content, dict):
        return {_with_plain_names(key): _with_plain_names(each) for key, each in content.items()}
    if isinstance(content, list):
        return [_with_plain_names(each) for each in content]
    return content.replace(AUXILIARY_MARK, "#") if isinstance(content, str) else content
