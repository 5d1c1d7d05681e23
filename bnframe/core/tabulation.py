"""A distribution of any kind as labelled rows of numbers.

This is the one layout that `show`, data frames, notebooks, reports, workbooks and the explorer use.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from bnframe.core import notebook
from bnframe.core.errors import DeclinedError, listing
from bnframe.core.results import Result
from bnframe.core.values import text_of
from bnframe.core.variables import Variable


@dataclass(frozen=True)
class Tabulation:
    """What `tabulate` returns. An equation or a decision has no rows.

    Attributes:
        title: What the numbers are, such as "Table" or "Regressions".
        note: Sentences on how to read them, or nothing.
        formula: An equation as text, or nothing.
        keys: The heading of each column of labels. These are the discrete parents' names or, for
            a gate, "cause" and "state".
        columns: The heading of each column of numbers. For a table or a gate, these are the
            variable's states.
        numbers: An array with a row for each item of `labels()`, and a column for each heading.
    """

    title: str
    note: str = ""
    formula: str = ""
    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    numbers: npt.NDArray[np.float64] = field(default_factory=partial(np.zeros, (0, 0)))
    _labels: Callable[[], Iterable[tuple[str, ...]]] = field(default=tuple, repr=False)
    _write: Callable[[float], str] = field(default="{:.6g}".format, repr=False)

    @classmethod
    def _by_parents(
        cls, title: str, family: Sequence[Variable], columns: Sequence[str], rows: Any, **rest: Any
    ) -> Tabulation:
        """A tabulation with a row for each combination of the discrete parents' states."""
        discrete = [parent for parent in family[:-1] if parent.states]
        return cls(
            title,
            keys=tuple(parent.name for parent in discrete),
            columns=tuple(columns),
            numbers=np.asarray(rows).reshape(-1, len(columns)),
            _labels=partial(itertools.product, *(parent.states for parent in discrete)),
            **rest,
        )

    def labels(self) -> Iterator[tuple[str, ...]]:
        """Give the labels of each row, with one for each of `keys`.

        Returns:
            The combinations of the discrete parents' states, with the last changing fastest. For
            a gate, each cause with each of its states, and then the leak.

        Example:
            >>> from bnframe.plugin import tabulate
            >>> next(tabulate(bf.load("examples/burglary.bif").distribution("Alarm")).labels())
            ('yes', 'yes')
        """
        return iter(self._labels())

    def texts(self, most: int | None = None) -> list[list[str]]:
        """Give the rows as text for people to read, with numbers rounded to six digits.

        Args:
            most: How many rows to give, from the first. By default, all.

        Returns:
            For each row, its labels and then its numbers.

        Example:
            >>> from bnframe.plugin import tabulate
            >>> tabulate(bf.load("examples/burglary.bif").distribution("JohnCalls")).texts()
            [['yes', '0.9', '0.1'], ['no', '0.05', '0.95']]
        """
        rows = zip(self.labels(), self.numbers[:most].tolist())
        return [[*labels, *map(self._write, numbers)] for labels, numbers in rows]


class Tabular(Result):
    """The base of every kind of distribution. Each lays itself out in `_tabulate`."""

    __slots__ = ()

    def to_pandas(self) -> Any:
        """Give the numbers as a pandas data frame, labelled as `bnframe show` prints them.

        Returns:
            A frame with a level of its index for each discrete parent. A table has a column for
            each state, and `Network` takes such a frame in place of a table.

        Raises:
            DeclinedError: This is an equation or a decision, which has no rows of numbers.
            ImportError: pandas is not installed.

        Example:
            >>> bf.load("examples/burglary.bif").table("JohnCalls").to_pandas()
            JohnCalls   yes    no
            Alarm
            yes        0.90  0.10
            no         0.05  0.95
        """
        import pandas

        tabulation, child = tabulate(self), _family(self)[-1]
        if not tabulation.columns:
            raise DeclinedError(f"{child.name} has no rows of numbers; to_dict() describes it")
        index = None
        if len(tabulation.keys) == 1:
            index = pandas.Index([key for (key,) in tabulation.labels()], name=tabulation.keys[0])
        elif tabulation.keys:
            index = pandas.MultiIndex.from_tuples(tabulation.labels(), names=tabulation.keys)
        columns = pandas.Index(tabulation.columns, name=child.name)
        return pandas.DataFrame(tabulation.numbers, index, columns, copy=True)

    def _tabulate(self) -> Tabulation:
        raise NotImplementedError

    def _details(self) -> dict[str, Any]:
        """What `to_dict` has for this kind, beside the names and the rows."""
        return {}

    def _content(self) -> Mapping[str, Any]:
        tabulation = tabulate(self)
        *parents, child = _family(self)
        rows = []
        for labels, numbers in zip(tabulation.labels(), tabulation.numbers.tolist()):
            given = dict(zip(tabulation.keys, labels))
            rows.append({"given": given, "values": dict(zip(tabulation.columns, numbers))})
        return {
            "variable": child.name,
            "kind": getattr(self, "kind"),  # noqa: B009
            "states": child.states,
            "parents": [parent.name for parent in parents],
            **self._details(),
            "rows": rows,
        }

    def _repr_html_(self) -> str | None:
        return notebook.render(self) if getattr(self, "family", ()) else None


def tabulate(distribution: Tabular) -> Tabulation:
    """Lay out a distribution of any kind as labelled rows of numbers.

    Args:
        distribution: What `Network.distribution` or `Network.table` returns.

    Returns:
        A `Tabulation`. A gate has its own parameters in it, and not its full table.

    Raises:
        DeclinedError: The distribution was not taken from a network, and so has no labels.

    Example:
        >>> from bnframe.plugin import tabulate
        >>> alarm = tabulate(bf.load("examples/burglary.bif").distribution("Alarm"))
        >>> alarm.keys, alarm.columns, alarm.numbers.shape
        (('Burglary', 'Earthquake'), ('yes', 'no'), (4, 2))
    """
    _family(distribution)
    return distribution._tabulate()


def heading(variable: Variable, tabulation: Tabulation) -> str:
    """What stands above a variable's numbers, such as "Wet: table, given Rain"."""
    has_label = variable.label not in ("", variable.name)
    name = f"{variable.name} ({variable.label})" if has_label else variable.name
    given = f", given {listing(variable.parents)}" if variable.parents else ""
    return f"{name}: {tabulation.title[0].lower()}{tabulation.title[1:]}{given}"


def notes_on(variable: Variable) -> list[str]:
    """What has been written about a variable, and the bounds of any intervals."""
    notes = [variable.description] if variable.description else []
    if variable.edges:
        notes.append(f"Interval bounds: {', '.join(map(text_of, variable.edges))}")
    return notes


def _family(distribution: Tabular) -> Sequence[Variable]:
    family: Sequence[Variable] = getattr(distribution, "family", ())
    if not family:
        raise DeclinedError("these numbers have no labels; take them whole from a network")
    return family
