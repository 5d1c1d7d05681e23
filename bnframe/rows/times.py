"""Reads a column of times, and measures the gaps between them in steps.

A time is a number or a date. The gaps between dates are in calendar units, so that months of
different lengths are all one step, as are days on which the clocks change.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import DataError
from bnframe.core.tables import Array

NUMBER, MONTH, DAY, SECOND = "", "month", "day", "second"

# Each unit in which a step is reported, as so many of those that are measured, largest first.
_UNITS = {
    "year": (12, MONTH),
    "month": (1, MONTH),
    "week": (7, DAY),
    "day": (1, DAY),
    "hour": (3600, SECOND),
    "minute": (60, SECOND),
    "second": (1, SECOND),
}
_MICROSECONDS_A_DAY = 86_400 * 10**6
_NO_DATE = np.datetime64("1900-01-01", "us").astype(int)  # which `strptime` gives to a bare clock

# The spellings of a date beside ISO's, once whatever separates its parts has become a space.
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_NAMED_MONTHS = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%b %y")
_DATES = (
    *("%Y %m %d", "%Y %m", "%m %Y"),
    *_DAY_FIRST,
    *_MONTH_FIRST,
    *_NAMED_MONTHS,
    *(spelling.replace("%b", "%B") for spelling in _NAMED_MONTHS),
    "",
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_DATE_AND_CLOCK = re.compile(r"(?P<date>.*?)[ T,]*(?P<clock>\d{1,2}:\d\d.*)?", re.DOTALL)
_QUARTER = re.compile(r"(?i)(?P<year>\d{4})\W?Q(?P<quarter>[1-4])|Q(?P<q>[1-4])\W?(?P<y>\d{4})")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")


class TimeStep(NamedTuple):
    """The time from one step to the next, in months, days, seconds or no unit."""

    size: float
    unit: str

    @classmethod
    def parse(cls, text: str) -> TimeStep | None:
        """The reverse of `str`, or None for any other text."""
        match = re.fullmatch(r"(\d{1,20}(?:\.\d*)?(?:e[+-]?\d\d?)?)(?: ([a-z]+?)s?)?", text)
        if not match or not float(match[1]) or match[2] not in (None, *_UNITS):
            return None
        factor, unit = _UNITS.get(match[2], (1, NUMBER))
        return cls(float(match[1]) * factor, unit)

    def __str__(self) -> str:
        for name, (factor, unit) in _UNITS.items():
            if unit == self.unit and (self.size % factor == 0 or factor == 1):
                return f"{self.size / factor:.12g} {name}{'' if self.size == factor else 's'}"
        return f"{self.size:.12g}"


@dataclass(frozen=True)
class Times:
    """Some times. `instants` are numbers or, for dates, microseconds, and give their order.

    `on_the_clock` is None for numbers. For dates it has the local time, with any zone left out.
    """

    instants: Any
    on_the_clock: Any = None

    def __getitem__(self, where: Any) -> Times:
        on_the_clock = None if self.on_the_clock is None else self.on_the_clock[where]
        return Times(self.instants[where], on_the_clock)

    @classmethod
    def of_durations(cls, seconds: Array) -> Times:
        microseconds = (seconds * 10**6).round().astype(np.int64)
        return cls(microseconds, microseconds)

    @property
    def have_no_dates(self) -> bool:
        """Whether they are only times of day."""
        if self.on_the_clock is None:
            return False
        return not ((self.on_the_clock - _NO_DATE) // _MICROSECONDS_A_DAY).any()

    def gap_over_midnight(self) -> int:
        """For times of day, that from the latest round to the earliest."""
        return _MICROSECONDS_A_DAY - int(np.ptp(self.instants))


def read_times(numbers: Array, get_texts: Callable[[], list[str]], column: str) -> Times:
    """The times for some distinct cells, given each as a number, or NaN, and as text."""
    if np.isfinite(numbers).all():
        if abs(numbers).max() >= 2**53:
            raise DataError(
                f"the times in {column} have too many digits for their gaps to be exact; give them "
                "as dates, or count them from the first"
            )
        may_be_dates = 190_000 < numbers.min() < numbers.max() < 21_000_000
        if not (may_be_dates and all(map(_PACKED_DATE.fullmatch, get_texts()))):
            return Times(numbers)
        dates = _dates([f"{text[:4]} {text[4:6]} {text[6:]}" for text in get_texts()], column)
    elif 2 * np.isfinite(numbers).sum() > len(numbers):
        text = get_texts()[np.isfinite(numbers).argmin()]
        raise DataError(f"{column} has {text!r:.60}, where its other times are numbers")
    else:
        dates = _dates(get_texts(), column)

    if len({date.tzinfo is None for date in dates}) > 1:
        raise DataError(f"some times in {column} have a time zone and some have none")
    epoch, microsecond = datetime(1970, 1, 1), timedelta(microseconds=1)
    on_the_clock = np.array([(date.replace(tzinfo=None) - epoch) // microsecond for date in dates])
    offsets = np.array([(date.utcoffset() or timedelta()) // microsecond for date in dates])
    return Times(on_the_clock - offsets, on_the_clock)


def gaps_between(earlier: Times, later: Times, step: TimeStep | None) -> tuple[Array, TimeStep]:
    """How many steps each later time is after its earlier one, and the step.

    That is the one given, or else the least gap. A gap may be no whole number of steps.
    """
    gaps = _gaps_by_unit(earlier, later)
    if step is None:
        unit = next(unit for unit in gaps if unit in (NUMBER, SECOND) or _are_whole(gaps[unit]))
        step = TimeStep(float(f"{gaps[unit].min():.9g}"), unit)
        if unit == NUMBER and _are_whole(gaps[unit]):
            step = TimeStep(float(np.gcd.reduce(gaps[unit].astype(np.int64))), unit)
    return gaps[step.unit] / step.size, step


def _gaps_by_unit(earlier: Times, later: Times) -> dict[str, Array]:
    """The gaps in each unit that they have, the largest first."""
    if earlier.on_the_clock is None:
        return {NUMBER: later.instants - earlier.instants}
    days = (later.on_the_clock - earlier.on_the_clock) / _MICROSECONDS_A_DAY
    first_month, first_day, is_first_at_end = _calendar(earlier)
    month, day, is_at_end = _calendar(later)
    # A short month ends before the day of the others.
    is_same_day = (day == first_day) | np.where(day < first_day, is_at_end, is_first_at_end)
    months = np.where(is_same_day & (days % 1 == 0) & (days >= 28), month - first_month, 0.5)
    return {MONTH: months, DAY: days, SECOND: (later.instants - earlier.instants) / 1e6}


def _calendar(times: Times) -> tuple[Any, Any, Any]:
    """The number of each time's month, its day in that, and whether that is the month's last."""
    days = times.on_the_clock.astype("datetime64[us]").astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    return months.astype(int), (days - months).astype(int), days + 1 == months + 1


def _are_whole(gaps: Array) -> bool:
    return bool((gaps % 1 == 0).all() and gaps.min() > 0)


def _dates(texts: Sequence[str], column: str) -> list[datetime]:
    """The dates that some texts spell, all in one way."""
    texts = [text.strip() for text in texts]
    try:
        return [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        pass
    parts = [_date_and_clock(text) for text in texts]
    readings: dict[str, list[datetime]] = {}
    most_read = 0
    for spelling in _DATES:
        dates = []
        for date, clock in parts:
            parsed = _parsed(date, clock, spelling)
            if parsed is None:
                break
            dates.append(parsed)
        most_read = max(most_read, len(dates))
        if len(dates) == len(texts):
            readings[spelling] = dates
    if not readings:
        raise DataError(
            f"{column} has {texts[most_read]!r:.60}, which is neither a number nor a date that is "
            "spelt as the others are; write times as in 2024-01-31 or 2024-01-31 14:30"
        )

    spelling, dates = next(iter(readings.items()))
    if "%y" in spelling:
        _check_short_years(dates, texts, column)
    day_first, month_first = (
        next((readings[each] for each in spellings if each in readings), None)
        for spellings in (_DAY_FIRST, _MONTH_FIRST)
    )
    # With dots between its parts, a date has its day first wherever it is written so.
    if day_first and month_first and day_first != month_first and "." not in texts[0][:3]:
        doubtful = next(text for text, a, b in zip(texts, day_first, month_first) if a != b)
        raise DataError(
            f"the dates in {column}, such as {doubtful!r}, could have the day or the month first; "
            "write them as in 2024-01-31"
        )
    return dates


def _check_short_years(dates: Sequence[datetime], texts: Sequence[str], column: str) -> None:
    """Refuse years of two digits if their century, or their place in the date, is in doubt."""
    span = max(dates) - min(dates)
    is_doubtful = span > timedelta(days=50 * 365)
    year_first = [_parsed(*_date_and_clock(text), "%y %m %d") for text in texts]
    if "." not in texts[0][:3] and all(year_first):
        other_dates = list(filter(None, year_first))
        is_doubtful |= max(other_dates) - min(other_dates) < span
    if is_doubtful:
        raise DataError(
            f"the years in {column} are in doubt, as in {texts[0]!r:.60}; write them with four "
            "digits, as in 2024-01-31"
        )


def _date_and_clock(text: str) -> tuple[str, str]:
    if quarter := _QUARTER.fullmatch(text):
        month = 3 * int(quarter["quarter"] or quarter["q"]) - 2
        return f"{quarter['year'] or quarter['y']} {month}", ""
    match = _DATE_AND_CLOCK.fullmatch(text[:100])
    assert match is not None
    return re.sub(r"[\s/.,-]+", " ", match["date"]).strip(), match["clock"] or ""


def _parsed(date: str, clock: str, spelling: str) -> datetime | None:
    for clock_spelling in _CLOCKS if clock else [""]:
        try:
            return datetime.strptime(f"{date}|{clock}", f"{spelling}|{clock_spelling}")
        except ValueError:
            continue
    return None
