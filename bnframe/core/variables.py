"""A variable: its states, its parents, and what people have written about it."""

from __future__ import annotations

import bisect
import datetime
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from bnframe.core.errors import NetworkError, QueryError, UnknownNameError, suggestion, warn
from bnframe.core.limits import MAX_MAGNITUDE, MAX_STATES
from bnframe.core.values import StateNames, is_ambiguous, normalize_spelling, text_of

EFFECT_OF = "effect_of"
"""The property of a variable that holds what a feature adds to a regression, and has no column."""

_NO_PROPERTIES: Mapping[str, str] = MappingProxyType({})
_state_names = lru_cache(maxsize=1024)(StateNames)


@dataclass(frozen=True, slots=True)
class Variable:
    """One node of a network.

    Args:
        name: Any text that is not empty.
        states: The names of its states. A continuous variable or a utility has none.
        parents: The names of its parents, in the order of its table's axes.
        label: A longer name to show in pictures.
        description: Free text about the variable.
        position: The centre of the node in a drawing, with y growing downwards.
        edges: Numbers that make the states intervals: state i is [edges[i], edges[i + 1]), and
            the last one is closed.
        properties: Free keys and values.

    Raises:
        NetworkError: A name is empty or repeated, or the position or the edges do not fit.

    Example:
        >>> bf.Variable("Wet", ["yes", "no"], parents=["Rain"]).parents
        ('Rain',)
    """

    # Pickles hold these fields by position and checkpoints hash their `repr`, so none may be added.
    name: str
    states: Sequence[str]
    parents: Sequence[str] = ()
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    edges: Sequence[float] | None = None
    properties: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise NetworkError(f"a variable's name must be text and not empty, not {self.name!r}")
        set_field = object.__setattr__  # the way to change a frozen dataclass
        set_field(self, "states", self._distinct("state", self.states))
        set_field(self, "parents", self._distinct("parent", self.parents))
        set_field(self, "properties", frozen_properties(self.properties))
        if len(self.states) > MAX_STATES:
            raise self._error(f"has {len(self.states):,} states; it needs 1 to {MAX_STATES:,}")
        if self.edges is not None and not self.states:
            raise self._error("has interval bounds, and no states for the intervals")
        if self.position is not None:
            position = self._numbers("position", self.position, 2)
            if not all(map(math.isfinite, position)):
                raise self._error(f"has the position {position}, which is not finite")
            set_field(self, "position", position)
        if self.edges is not None:
            edges = self._numbers("interval bounds", self.edges, len(self.states) + 1)
            if not all(low < high for low, high in itertools.pairwise(edges)):
                raise self._error("has interval bounds that do not increase")
            set_field(self, "edges", edges)

    @property
    def continuous(self) -> bool:
        """Whether its values are numbers, and not states."""
        return not self.states

    def index(self, value: object) -> int:
        """Find the state that a value stands for.

        Args:
            value: A state's name or, if the states are intervals, a number. Where only one state
                fits, the value may differ from its name in outer spaces or letter case, and may
                be a boolean, a number, a date or a duration in place of its text.

        Returns:
            The position of that state.

        Raises:
            UnknownNameError: The value names no state.
            QueryError: The number is outside all the intervals, or the variable is continuous.

        Example:
            >>> age = bf.Variable("Age", ["child", "adult"], edges=[0, 18, 120])
            >>> age.index("Child"), age.index(40)
            (0, 1)
        """
        if str(value) in self.states:
            return self.states.index(str(value))
        if self.continuous:
            raise QueryError(f"{self.name} is continuous, and so has no state {text_of(value)!r}")
        number = None if self.edges is None else _as_number(value)
        if self.edges is not None and number is not None:
            if not self.edges[0] <= number <= self.edges[-1]:
                span = f"{self.edges[0]:g} to {self.edges[-1]:g}"
                raise QueryError(f"{value} is outside the range of {self.name}, {span}")
            return min(bisect.bisect_right(self.edges, number), len(self.states)) - 1

        names, text = _state_names(self.states), text_of(value)
        position = names.loosely(text)
        if position is None:
            position = names.by_number(text)
            # Text such as "01" may be a code of its own, and not the number 1.
            if position is not None and isinstance(value, str):
                warn(f"{text!r} was taken for the state {self.states[position]!r} of {self.name}")
        if position is None:
            raise UnknownNameError(
                f"{self.name} has no state {text!r}; {suggestion(text, self.states)}"
            )
        return position

    def __reduce__(self) -> tuple[Any, ...]:
        *plain, properties = (getattr(self, each.name) for each in fields(self))
        return Variable, (*plain, dict(properties))

    def _distinct(self, what: str, names: Iterable[object]) -> tuple[str, ...]:
        if isinstance(names, str):
            raise self._error(f"needs a list of {what}s, not the text {names!r}")
        texts = tuple(map(str, names))
        if len(set(texts)) < len(texts):
            [(repeated, _)] = Counter(texts).most_common(1)
            raise self._error(f"lists the {what} {repeated!r} twice")
        if isinstance(names, set | frozenset) and len(texts) > 1:
            warn(f"{self.name} has its {what}s in a set, which has no order; it got {texts}")
        if "" in texts:
            raise self._error(f"has a {what} with no name")
        return texts

    def _numbers(self, what: str, values: Iterable[float], count: int) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, values))
        except (TypeError, ValueError, OverflowError):
            numbers = ()
        if len(numbers) != count:
            raise self._error(f"needs {count} numbers for its {what}")
        return numbers

    def _error(self, problem: str) -> NetworkError:
        return NetworkError(f"{self.name} {problem}", self.name)


def _as_number(value: object) -> float | None:
    """A value as a number, if it is one. A duration is its seconds."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    try:
        return float(normalize_spelling(str(value)))
    except ValueError:
        return None


def number_for(variable: Variable, value: object) -> float:
    """The value of a continuous variable that a user gave, as a number or as its text."""
    number = value if type(value) is float else _as_number(value)
    if number is None and is_ambiguous(str(value)):
        raise QueryError(
            f"{value!r} for {variable.name} could have a decimal comma or a mark for thousands; "
            "write it with a decimal point, or with no mark"
        )
    if number is None or not math.isfinite(number):
        raise QueryError(f"{variable.name} is continuous and needs a number, not {value!r:.60}")
    if abs(number) > MAX_MAGNITUDE:
        raise QueryError(f"{number:g} for {variable.name} is past the limit of {MAX_MAGNITUDE:g}")
    return number


def frozen_properties(properties: Mapping[str, str] | None) -> Mapping[str, str]:
    """A read-only copy of free properties, as text."""
    if not properties:
        return _NO_PROPERTIES
    return MappingProxyType({str(key): str(value) for key, value in properties.items()})


def interval_names(edges: Sequence[float]) -> list[str]:
    """Name intervals so that every file format and spreadsheet keeps the names.

    Args:
        edges: The ends of the intervals, in increasing order.

    Returns:
        A name for each interval between two edges.

    Example:
        >>> from bnframe.plugin import interval_names
        >>> interval_names([0, 18, float("inf")])
        ['0_to_18', 'from_18']
    """
    ends = [repr(float(edge)).removesuffix(".0") for edge in edges]
    names = [f"{low}_to_{high}" for low, high in itertools.pairwise(ends)]
    if len(names) > 1 and edges[0] == -math.inf:
        names[0] = f"below_{ends[1]}"
    if len(names) > 1 and edges[-1] == math.inf:
        names[-1] = f"from_{ends[-2]}"
    return names
