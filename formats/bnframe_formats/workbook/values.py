"""What a typed cell means: a text, a number, or one of some known names.

The errors that are raised here say what is wrong, and the caller adds the cell.
"""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import cached_property

from bnframe import FormatError, NetworkError
from bnframe.plugin import suggestion
from bnframe_formats.workbook import quoting
from bnframe_formats.workbook.sheets import Cell, NoValue, Percentage, Value

_NUMBER = re.compile(
    r"(?P<digits>[+-]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++)(?:[eE][+-]?[0-9]{1,3})?)\s*(?P<percent>%)?"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/]([0-9]{1,2})")
_HOURS_AND_MINUTES = re.compile(r"([0-9]{1,2}):([0-9]{2})")
# Keyboards for Chinese and Japanese give wide digits, and word processors a long minus sign.
_PLAIN_SIGNS = str.maketrans("０１２３４５６７８９．，％－−", "0123456789.,%--")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


@contextmanager
def mistakes_at(cell: Cell) -> Iterator[None]:
    """Begin any error that is raised inside with a sheet and a cell."""
    try:
        yield
    except (FormatError, NetworkError) as error:
        raise cell.mistake(error) from None


def shown(value: Value) -> str:
    """A cell's content, much as a spreadsheet shows it."""
    if isinstance(value, NoValue):
        raise FormatError(value.problem)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Percentage):
        return f"{value * 100:.15g}%"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def text_of(value: Value) -> str:
    """The text that a cell stands for."""
    return quoting.from_cell(shown(value))


def number_of(value: Value, may_be_thousands: bool = False) -> float:
    """The finite number in a cell, which may be text with a decimal comma or a percent sign.

    With `may_be_thousands`, a text such as 1,250 has two readings, and is refused.
    """
    if isinstance(value, float) and math.isfinite(value):
        return value
    text = shown(value)
    if isinstance(value, datetime.date | datetime.time):
        raise FormatError(
            f"the cell has the date or time {text}, as a spreadsheet makes of 1/4; format it as "
            "a number, and type 0.25 or =1/4"
        )
    if may_be_thousands and _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise FormatError(
            f"the text {text!r} could have a decimal comma or a mark for thousands; write it with "
            "a decimal point, or with no mark"
        )
    number = _parse_number(text)
    if number is None:
        raise FormatError(f"{text!r:.60} is not a number; type one such as 0.25 or 25%")
    return number


def is_number(value: Value) -> bool:
    return isinstance(value, float) or (isinstance(value, str) and _parse_number(value) is not None)


def hundredth_of(number: float) -> float:
    """Move the decimal point, so that 33.3 gives 0.333, which dividing by 100 does not."""
    return float(Decimal(repr(number)) / 100)


def _parse_number(text: str) -> float | None:
    match = _NUMBER.fullmatch(text.translate(_PLAIN_SIGNS))
    if match is None:
        return None
    number = float(match["digits"].replace(",", "."))
    if not math.isfinite(number):
        return None
    return Percentage(hundredth_of(number)) if match["percent"] else number


def folded(text: str) -> str:
    """A text without the differences of letter case and spacing that typing brings."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def listing(names: Iterable[str], most: int = 8) -> str:
    """Join names for a message, cut short if there are many."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


class Labels:
    """Finds the names that a cell may stand for, such as a variable's states.

    A name that is spelt exactly comes first. Otherwise a cell may differ in letter case and
    spacing, or hold the number, boolean or date into which a spreadsheet turned the name.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._by_content: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._by_content[quoting.as_cell(name)].append(position)

    def matches(self, value: Value) -> list[int]:
        """The positions of the names that fit a cell best."""
        if isinstance(value, NoValue):
            return []
        if isinstance(value, str) and value in self._by_content:
            return self._by_content[value]
        for meaning in _meanings_of_cell(value):
            if meaning in self._by_meaning:
                return self._by_meaning[meaning]
        return []

    def position(self, value: Value, unknown: str) -> int:
        """The position of the one name that fits. `unknown` begins the error if none does."""
        matches = self.matches(value)
        if len(matches) == 1:
            return matches[0]
        text = text_of(value)
        if not matches:
            raise FormatError(f"{unknown} {text!r:.60}; {suggestion(text[:200], self.names)}")
        choices = " or ".join(repr(self.names[match]) for match in matches[:4])
        raise FormatError(
            f"{text!r:.60} could be {choices}; format the cell as text, and type the name exactly"
        )

    @cached_property
    def _by_meaning(self) -> dict[tuple[str, object], list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            for meaning in _meanings_of_name(name):
                positions[meaning].append(position)
        return positions


def _meanings_of_name(name: str) -> Iterator[tuple[str, object]]:
    """The values that a spreadsheet may make of a name that is typed, each with its type."""
    text = folded(name)
    yield "text", text
    if text in _BOOLEANS:
        yield "boolean", _BOOLEANS[text]
    if (number := _parse_number(text)) is not None:
        yield "number", number
    with suppress(ValueError):
        yield "date", datetime.datetime.fromisoformat(text)
    if match := _HOURS_AND_MINUTES.fullmatch(text):
        yield "time", (int(match[1]), int(match[2]), 0)
    if match := _DAY_AND_MONTH.fullmatch(text):
        # A range such as 1-5 becomes 5 January or 1 May, depending on the country.
        yield "day and month", frozenset(map(int, match.groups()))


def _meanings_of_cell(value: Value) -> Iterator[tuple[str, object]]:
    """What `_meanings_of_name` gives for a name that a cell stands for, the closest first."""
    if isinstance(value, float):
        yield "number", value
        return
    yield "text", folded(text_of(value))
    if isinstance(value, bool):
        yield "boolean", value
    elif isinstance(value, datetime.date):
        yield "date", value
        yield "day and month", frozenset((value.day, value.month))
    elif isinstance(value, datetime.time):
        yield "time", (value.hour, value.minute, value.second)
