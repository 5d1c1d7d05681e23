"""Findings that leave several states open: one of some states, any but some, or a threshold.

Such a finding is a likelihood of 1 on the states that meet it, and of 0 on the others.
"""

from __future__ import annotations

import bisect
import operator
import re
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import Any

import numpy as np

from bnframe.core.errors import QueryError, UnknownNameError, listing, suggestion, warn
from bnframe.core.values import StateNames, exact_number, is_ambiguous, text_of
from bnframe.core.variables import Variable, number_for

OPERATOR = re.compile(r"!=|<>|≠|>=|<=|≥|≤|>|<")

_NEGATIONS = ("!=", "<>", "≠")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "≥": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "≤": operator.le,
}
_AND = re.compile(rf"(?:,|&|\band\b)\s*(?={OPERATOR.pattern})")
_OR = (r"\|", ",", r"\sor\s")  # The first of these that a text has is its separator.


def is_several(value: object) -> bool:
    """Whether a value is a collection of states."""
    return isinstance(value, list | tuple | Set) or (
        isinstance(value, np.ndarray) and value.ndim == 1
    )


def states_meeting(variable: Variable, condition: Any) -> frozenset[int] | None:
    """The positions of the states that a condition leaves open, or None if it is no condition.

    A condition is a collection of states, or text such as "red, green", "!=red" or ">=18, <65".
    """
    if is_several(condition):
        _check_has_states(variable, listing(condition))
        return _not_empty(
            _positions(variable, list(map(text_of, condition))), variable, "an empty list"
        )
    if not isinstance(condition, str):
        return None
    text = condition.strip()
    if is_list(variable, text):
        return frozenset(_named(variable, text))
    if not OPERATOR.match(text):
        if variable.states and len(_parts(text)) > 1:
            _positions(variable, _parts(text))  # to name the part that is no state
        return None

    if variable.continuous and exact_number(OPERATOR.sub("", _AND.split(text)[0])) is None:
        return None
    _check_has_states(variable, text)
    states = set(range(len(variable.states)))
    for part in _AND.split(text):
        sign = OPERATOR.match(part)
        assert sign is not None
        operand = part[sign.end() :].strip()
        if sign[0] in _NEGATIONS:
            states -= _named(variable, operand)
        else:
            states &= _compared(variable, sign[0], operand)
    return _not_empty(states, variable, text)


def describe(variable: Variable, states: Iterable[int]) -> str:
    """A finding that leaves these states open, as a message names it."""
    return f"{variable.name}={alternatives(variable, states)}"


def alternatives(variable: Variable, states: Iterable[int]) -> str:
    """Some states as "red or green"."""
    return " or ".join(variable.states[state] for state in sorted(states))


def intervention_key(name: str) -> str:
    """What a scenario calls an intervention on a variable."""
    return f"do({name})"


def name_in_key(key: str) -> str:
    """The reverse of `intervention_key`."""
    return key.removeprefix("do(").removesuffix(")")


def is_list(variable: Variable, text: str) -> bool:
    """Whether a text lists several of a variable's states."""
    parts, names = _parts(text), StateNames(variable.states)
    return len(parts) > 1 and all(part in names for part in parts)


def warn_if_also_list(variable: Variable, text: str, state: int) -> None:
    """Warn if a text that was taken for one state, as "1,0" is for 1, could also be a list."""
    if "," in text and text.strip() not in variable.states and is_list(variable, text):
        warn(
            f"{text!r} was taken for the one state {variable.states[state]!r} of {variable.name}; "
            f"for several, write {'|'.join(_parts(text))}"
        )


def _parts(text: str) -> list[str]:
    separator = next((each for each in _OR if re.search(each, text)), _OR[0])
    return [part.strip() for part in re.split(separator, text)]


def _named(variable: Variable, text: str) -> set[int]:
    """The state or the states that a text names."""
    state = StateNames(variable.states).loosely(text)
    if state is not None:
        warn_if_also_list(variable, text, state)
        return {state}
    if is_ambiguous(text) and is_list(variable, text):
        raise QueryError(
            f"{text!r} for {variable.name} could be one number or two states; write it with no "
            f"comma, or as {'|'.join(_parts(text))}"
        )
    return _positions(variable, _parts(text))


def _positions(variable: Variable, texts: Sequence[str]) -> set[int]:
    """A number inside an interval names no state here, since two may be meant as a range."""
    names = StateNames(variable.states)
    for text in texts:
        if text not in names:
            hint = suggestion(text, variable.states)
            raise UnknownNameError(f"{variable.name} has no state {text!r}; {hint}")
    return {variable.index(text) for text in texts}


def _compared(variable: Variable, sign: str, operand: str) -> set[int]:
    """The states on one side of a threshold."""
    compare, finding = _COMPARISONS[sign], f"{variable.name}{sign}{operand}"
    numbers = [exact_number(state) for state in variable.states]
    if not variable.edges and None in numbers:
        hint = f"list the states that you mean, from {listing(variable.states)}"
        if f"{sign}{operand}" in variable.states:
            hint = f"for the state of that name, write {variable.name}={sign}{operand}"
        raise UnknownNameError(f"{finding} needs states that are intervals or numbers; {hint}")
    try:
        threshold = number_for(Variable(variable.name, ()), operand)
    except QueryError:
        raise QueryError(f"{finding} needs a number, with a point for any decimals") from None
    if not variable.edges:
        return {at for at, each in enumerate(numbers) if compare(float(each or 0), threshold)}

    # A single point has no probability within an interval, so > and >= are the same.
    edges = variable.edges
    place = bisect.bisect_left(edges, threshold)
    if 0 < place < len(edges) and edges[place] != threshold:
        low, high = (text_of(edge) for edge in edges[place - 1 : place + 1])
        raise QueryError(
            f"{finding} cuts through the interval {variable.states[place - 1]}; the nearest "
            f"bounds are {low} and {high}"
        )
    states = range(len(variable.states))
    return set(states[place:] if compare(1, 0) else states[:place])


def _check_has_states(variable: Variable, condition: str) -> None:
    if variable.continuous:
        raise QueryError(
            f"{variable.name} is continuous and needs a number, not {condition!r:.60}; for a "
            "range, observe a discrete child whose equation tests it, or cut it into intervals "
            "with `save(bins=N)`"
        )


def _not_empty(states: Collection[int], variable: Variable, condition: str) -> frozenset[int]:
    if not states:
        raise QueryError(f"the finding on {variable.name} ({condition}) rules out all its states")
    return frozenset(states)
