"""What a Python value or a cell's text stands for, so that rows and findings are read alike."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from bnframe.core.errors import OptionError

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
AMBIGUOUS_NUMBER = r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}"  # 1,250 is either 1.25 or 1250

NOT_AVAILABLE = frozenset({"NA", "NaN", "nan"})  # what R and numpy write for a missing number

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[ t])?(\d\d:\d\d)(:\d\d)?(\.\d+)?(z|[+-]\d\d:?\d\d)?")
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d\d?):(\d\d:\d\d(?:\.\d+)?))?")
_MEANS_TRUE = re.compile(r"(?i)yes|y|true|t|1|present|on|pos|positive|active|abnormal")
_MEANS_FALSE = re.compile(
    r"(?i)no|n|false|f|0|none|absent|off|neg|negative|inactive|(no|not|non)[ _-].*"
)
_TRUE_AND_FALSE = (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"))


def is_null(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    can_be_nan = isinstance(value, float | np.floating | np.datetime64 | np.timedelta64 | Decimal)
    return can_be_nan and bool(value != value)


def text_of(value: Any) -> str:
    """A value as the name of a state, written as Arrow writes it where Arrow has the type."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()

    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") if value else "0"
    if isinstance(value, datetime.timedelta):
        clock = datetime.datetime.min + datetime.timedelta(0, value.seconds, value.microseconds)
        return f"{value.days} days {'+' * (value.days < 0)}{clock.time()}"  # as pandas prints it
    if isinstance(value, datetime.datetime | datetime.time):
        return short_moment(str(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def short_moment(text: str) -> str:
    """An ISO time, or date and time, without the zeros that say nothing. Other text is kept."""
    match = _MOMENT.fullmatch(text.lower())
    if not match:
        return text
    date, minutes, seconds, fraction, zone = match.groups("")
    clock = minutes + (seconds or ":00") + fraction.rstrip("0").rstrip(".")
    if zone:
        zone = "+00:00" if zone == "z" else f"{zone[:3]}:{zone[-2:]}"
    if date and clock == "00:00:00" and not zone:
        return date[:-1]
    return f"{date[:-1]} {clock}{zone}".lstrip()


def is_ambiguous(text: str) -> bool:
    """Whether a text, like `1,250`, is two numbers a thousand times apart."""
    return re.fullmatch(AMBIGUOUS_NUMBER, text.strip()) is not None


def loose(text: str) -> str:
    """The form shared by the spellings that one value gets from different programs and people.

    They differ in outer or no-break spaces, letter case, the decimal mark, the `.0` after a whole
    number, or the zeros of a time. Codes such as `01` and `1`, or `1.1` and `1.10`, stay different.
    """
    text = unicodedata.normalize("NFC", text.strip()).casefold().replace("\u00a0", " ")
    dotted = text if is_ambiguous(text) else text.replace(",", ".")
    if re.fullmatch(NUMBER, dotted):
        return dotted.removesuffix(".0") or "0"
    if text and (duration := _DURATION.fullmatch(text)):
        days, hours, rest = duration.groups()
        clock = short_moment(f"{int(hours or 0):02}:{rest or '00:00'}")
        return f"{days} days {clock}" if days and days != "0" else clock
    return short_moment(text)


def truth_of(state: str) -> bool | None:
    """Whether a state's name suggests true or false, if it suggests either."""
    if _MEANS_TRUE.fullmatch(state):
        return True
    return False if _MEANS_FALSE.fullmatch(state) else None


def exact_number(text: str) -> Decimal | None:
    """The number that a text spells, with every digit, or None."""
    text = loose(text)
    return Decimal(text) if re.fullmatch(NUMBER, text) else None


@dataclass(frozen=True)
class MissingCells:
    """Which cells count as missing.

    `marks`, if given, replace `?` and `NA`. `unknown` adds every text that is not a state.
    """

    marks: frozenset[str] | None = None
    unknown: bool = False

    @classmethod
    def of(cls, missing: Iterable[object] | None, unknown: str) -> MissingCells:
        """From the arguments of these names."""
        if unknown not in ("error", "missing"):
            raise OptionError(f"unknown must be 'error' or 'missing', not {unknown!r}")
        if missing is None:
            return cls(None, unknown == "missing")
        marks = [missing] if np.isscalar(missing) else missing
        texts = {text_of(mark).strip() for mark in marks}
        texts |= {loose(text) for text in texts if exact_number(text) is not None}
        return cls(frozenset(texts), unknown == "missing")

    def is_blank(self, text: str) -> bool:
        """Whether a text is missing in any column, and so never becomes a state."""
        text = text.strip()
        if self.marks is None:
            return text in ("", "?")
        if not text or text in self.marks:
            return True
        # A column with gaps is often saved as floats, which turns a mark of -9 into -9.0.
        whole = re.fullmatch(r"([+-]?[0-9]+)[.,]0+", text)
        return whole is not None and whole[1] in self.marks and not is_ambiguous(text)

    def means_missing(self, text: str, is_state: bool) -> bool:
        """Whether a text is missing, given whether its variable has a state of that name."""
        if is_state:
            return self.marks is not None and self.is_blank(text)
        return self.is_blank(text) or (self.marks is None and text.strip() in NOT_AVAILABLE)


class StateNames:
    """Finds the state that a text stands for. A text that could be two states is neither."""

    def __init__(self, states: Sequence[str]) -> None:
        self._states = states
        self._exact = {state: position for position, state in enumerate(states)}

    def __contains__(self, text: str) -> bool:
        return self.loosely(text) is not None or self.by_number(text) is not None

    def exactly(self, text: str) -> int | None:
        """The state of this name, leaving aside outer spaces."""
        return self._exact.get(text, self._exact.get(text.strip()))

    def loosely(self, text: str) -> int | None:
        """The state of this name in any of the spellings that `loose` allows."""
        position = self.exactly(text)
        return self._loose.get(loose(text)) if position is None else position

    def by_number(self, text: str) -> int | None:
        """The state that spells the same number, as `1` does for `01`."""
        number = _as_stored(text)
        return None if number is None else self._numbers.get(number)

    @cached_property
    def _loose(self) -> dict[Hashable, int | None]:
        positions = _unique_positions(self._states, loose)
        for true, false in _TRUE_AND_FALSE:
            if positions.keys() == {true, false}:
                return positions | {"true": positions[true], "false": positions[false]}
        return positions

    @cached_property
    def _numbers(self) -> dict[Hashable, int | None]:
        return _unique_positions(self._states, _as_stored)


def _as_stored(text: str) -> Decimal | None:
    """A text's number, without the false digits that a float32 gains as a float64."""
    number = exact_number(text)
    if number is None or len(text) < 12 or not 1e-30 < abs(float(number)) < 1e7:
        return number
    single = np.float32(float(number))
    return Decimal(str(single)) if float(single) == float(number) else number


def _unique_positions(
    states: Sequence[str], key: Callable[[str], Hashable]
) -> dict[Hashable, int | None]:
    """The position of the state with each key, or None where several have it."""
    positions: dict[Hashable, int | None] = {}
    for position, state in enumerate(states):
        own = key(state)
        positions[own] = None if own in positions else position
    return positions
