"""Turns Python values and the text of cells into names of states.

One value reaches us in many spellings: 1 as `1.0`, a time with or without its seconds, a word in
either case. Rows of data and the findings of a query both go through this module, so that they
accept the same spellings.

- `text_of` writes any Python value as text.
- `normalize_spelling` reduces a text to a form that all its spellings share.
- `StateNames` finds the state that a text stands for.
- `MissingCells` says which texts stand for no value at all.
"""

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

# Digits can match in only one way, or else a long run of them would take quadratic time to refuse.
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
AMBIGUOUS_NUMBER = r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}"  # 1,250 is either 1.25 or 1250

NOT_AVAILABLE = frozenset({"NA", "NaN", "nan"})  # what R and numpy write for a missing number

# Both patterns are matched against text in lower case.
_TIME = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d[ t])?"
    r"(?P<hours_and_minutes>\d\d:\d\d)(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?"
    r"(?P<zone>z|[+-]\d\d:?\d\d)?"
)
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<hours>\d\d?):(?P<minutes_and_seconds>\d\d:\d\d(?:\.\d+)?))?"
)

_MEANS_TRUE = re.compile(r"(?i)yes|y|true|t|1|present|on|pos|positive|active|abnormal")
_MEANS_FALSE = re.compile(
    r"(?i)no|n|false|f|0|none|absent|off|neg|negative|inactive|(no|not|non)[ _-].*"
)

# A boolean can stand for a state of a variable whose two states are one of these pairs.
_TRUE_AND_FALSE = (("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"))


def is_null(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or pandas' NA."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    can_be_nan = isinstance(value, float | np.floating | np.datetime64 | np.timedelta64 | Decimal)
    return can_be_nan and bool(value != value)  # only NaN and NaT differ from themselves


def text_of(value: Any) -> str:
    """A value as the name of a state, written as Arrow writes it where Arrow has the type."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()

    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if value == 0:  # -0.0 too
            return "0"
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        return _duration_text(value)
    if isinstance(value, datetime.datetime | datetime.time):
        return standard_time(str(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _duration_text(duration: datetime.timedelta) -> str:
    """A duration as pandas prints it, such as `2 days 03:00:00` or `-1 days +23:00:00`."""
    within_day = datetime.timedelta(seconds=duration.seconds, microseconds=duration.microseconds)
    clock = (datetime.datetime.min + within_day).time()
    sign = "+" if duration.days < 0 else ""
    return f"{duration.days} days {sign}{clock}"


def standard_time(text: str) -> str:
    """An ISO time, or date and time, in one standard spelling. Other text is returned as it is.

    The seconds are always written, and their fraction has no zeros at its end. A date at
    midnight with no time zone is only the date.
    """
    match = _TIME.fullmatch(text.lower())
    if not match:
        return text
    date, hours_and_minutes, seconds, fraction, zone = match.groups("")
    date = date[:-1]  # without the space or the T that follows it
    fraction = fraction.rstrip("0").rstrip(".")
    clock = hours_and_minutes + (seconds or ":00") + fraction

    if zone == "z":
        zone = "+00:00"
    elif zone:
        zone = f"{zone[:3]}:{zone[-2:]}"

    if not date:
        return f"{clock}{zone}"
    if clock == "00:00:00" and not zone:
        return date
    return f"{date} {clock}{zone}"


def is_ambiguous(text: str) -> bool:
    """Whether a text has one mark that could be for decimals or for thousands, as `1,250` has."""
    return re.fullmatch(AMBIGUOUS_NUMBER, text.strip()) is not None


def normalize_spelling(text: str) -> str:
    """The form shared by the spellings that one value gets from different programs and people.

    They differ in outer or no-break spaces, letter case, the decimal mark, the `.0` after a whole
    number, or the zeros of a time. Codes such as `01` and `1`, or `1.1` and `1.10`, stay different.
    """
    text = unicodedata.normalize("NFC", text.strip())
    text = text.casefold().replace("\u00a0", " ")

    with_decimal_point = text if is_ambiguous(text) else text.replace(",", ".")
    if re.fullmatch(NUMBER, with_decimal_point):
        return with_decimal_point.removesuffix(".0") or "0"  # nothing is left of ".0"

    duration = _DURATION.fullmatch(text)
    if text and duration:  # the pattern also matches an empty text
        return _standard_duration(duration)
    return standard_time(text)


def _standard_duration(match: re.Match[str]) -> str:
    """A match of `_DURATION` as `2 days 03:00:00`, or as `03:00:00` if it has no whole day."""
    days = match["days"] or "0"
    hours = int(match["hours"] or 0)
    minutes_and_seconds = match["minutes_and_seconds"] or "00:00"
    clock = standard_time(f"{hours:02}:{minutes_and_seconds}")
    return clock if days == "0" else f"{days} days {clock}"


def truth_of(state: str) -> bool | None:
    """Whether a state's name suggests true or false, if it suggests either."""
    if _MEANS_TRUE.fullmatch(state):
        return True
    if _MEANS_FALSE.fullmatch(state):
        return False
    return None


def exact_number(text: str) -> Decimal | None:
    """The number that a text spells, with every digit, or None."""
    text = normalize_spelling(text)
    return Decimal(text) if re.fullmatch(NUMBER, text) else None


@dataclass(frozen=True)
class MissingCells:
    """Which cells count as missing.

    An empty cell is always missing. By default so is `?`, and so are `NA`, `NaN` and `nan`
    unless the variable has a state of that name.

    Attributes:
        marks: The texts that the user named as missing, in place of those defaults.
        unknown: Whether a text that is not a state counts as missing, and not as an error.
    """

    marks: frozenset[str] | None = None
    unknown: bool = False

    @classmethod
    def of(cls, missing: Iterable[object] | None, unknown: str) -> MissingCells:
        """The rules that the keywords `missing` and `unknown` of a public function ask for."""
        if unknown not in ("error", "missing"):
            raise OptionError(f"`unknown` must be 'error' or 'missing', not {unknown!r}")
        unknown_is_missing = unknown == "missing"
        if missing is None:
            return cls(None, unknown_is_missing)

        given = [missing] if np.isscalar(missing) else missing
        marks = set()
        for mark in given:
            text = text_of(mark).strip()
            marks.add(text)
            if exact_number(text) is not None:
                marks.add(normalize_spelling(text))  # so that a mark of "-9.0" also covers "-9"
        return cls(frozenset(marks), unknown_is_missing)

    def is_blank(self, text: str) -> bool:
        """Whether a text is missing in any column, and so never becomes a state."""
        text = text.strip()
        if self.marks is None:
            return text in ("", "?")
        if not text or text in self.marks:
            return True
        # A column with gaps is often saved as floats, which turns a mark of -9 into -9.0.
        match = re.fullmatch(r"(?P<whole_number>[+-]?[0-9]+)[.,]0+", text)
        if match is None:
            return False
        return match["whole_number"] in self.marks and not is_ambiguous(text)

    def means_missing(self, text: str, is_state: bool) -> bool:
        """Whether a text is missing, given whether its variable has a state of that name."""
        if self.marks is not None:
            return self.is_blank(text)  # the user's marks count even if they are states
        if is_state:
            return False
        return self.is_blank(text) or text.strip() in NOT_AVAILABLE


class StateNames:
    """Finds the position of the state that a text stands for.

    `exactly`, `loosely` and `by_number` accept more and more distant spellings. Each returns
    None if no state fits the text, or if several fit it equally well.
    """

    def __init__(self, states: Sequence[str]) -> None:
        self._states = states
        self._by_name = {state: position for position, state in enumerate(states)}

    def __contains__(self, text: str) -> bool:
        return self.loosely(text) is not None or self.by_number(text) is not None

    def exactly(self, text: str) -> int | None:
        """The state of this name, leaving aside outer spaces."""
        if text in self._by_name:
            return self._by_name[text]
        return self._by_name.get(text.strip())

    def loosely(self, text: str) -> int | None:
        """The state of this name in any of the spellings that `normalize_spelling` allows."""
        position = self.exactly(text)
        if position is not None:
            return position
        return self._by_loose_name.get(normalize_spelling(text))

    def by_number(self, text: str) -> int | None:
        """The state that spells the same number, as `1` does for `01`."""
        number = _intended_number(text)
        if number is None:
            return None
        return self._by_value.get(number)

    @cached_property
    def _by_loose_name(self) -> dict[Hashable, int | None]:
        positions = _unique_positions(self._states, normalize_spelling)
        # `text_of` writes a boolean as "true" or "false", which must also find "yes" and "no".
        for true, false in _TRUE_AND_FALSE:
            if positions.keys() == {true, false}:
                return positions | {"true": positions[true], "false": positions[false]}
        return positions

    @cached_property
    def _by_value(self) -> dict[Hashable, int | None]:
        return _unique_positions(self._states, _intended_number)


def _intended_number(text: str) -> Decimal | None:
    """A text's number, without the false digits that a float32 gains as a float64.

    For example, 0.1 stored as a float32 is later printed as 0.10000000149011612.
    """
    number = exact_number(text)
    if number is None:
        return None
    # A short text has no false digits. Outside this range, rounding could drop true ones.
    may_have_false_digits = len(text) >= 12 and 1e-30 < abs(float(number)) < 1e7
    if not may_have_false_digits:
        return number
    as_float32 = np.float32(float(number))
    if float(as_float32) == float(number):
        return Decimal(str(as_float32))
    return number


def _unique_positions(
    states: Sequence[str], key: Callable[[str], Hashable]
) -> dict[Hashable, int | None]:
    """The position of the state with each key, or None where several have it."""
    positions: dict[Hashable, int | None] = {}
    for position, state in enumerate(states):
        state_key = key(state)
        positions[state_key] = None if state_key in positions else position
    return positions
