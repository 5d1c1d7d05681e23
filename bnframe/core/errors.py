"""Every error and warning that bnframe raises on purpose.

A message that speaks of an argument gives its Python keyword in backticks, as in `max_memory` or
`backend="importance"`. The command line prints the flag in its place.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_LINE_BREAKS = {ord(mark): ascii(mark)[1:-1] for mark in "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"}


class BnframeError(Exception):
    """The base of all bnframe errors. The message is one line, written for users."""

    def __str__(self) -> str:
        # A name from a file may hold line breaks. KeyError's own method would add quotes.
        return Exception.__str__(self).translate(_LINE_BREAKS)


class NetworkError(BnframeError):
    """The variables and tables do not make a Bayesian network."""

    def __init__(self, message: str, variable: str | None = None) -> None:
        super().__init__(message)
        self.variable = variable


class FormatError(BnframeError):
    """A network file cannot be read or written."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class LossError(FormatError):
    """A strict conversion would have lost something."""


class DataError(BnframeError):
    """Rows of data cannot be read or used."""


class UnknownNameError(BnframeError, KeyError):
    """No variable, state, component or option has this name."""


class OptionError(BnframeError):
    """An option or argument has a value that cannot be used."""


class QueryError(BnframeError):
    """The findings or targets of a query make no sense."""


class ImpossibleEvidenceError(QueryError):
    """The findings have probability zero. `conflict` names a minimal set of them that does."""

    def __init__(
        self, message: str = "the evidence is impossible", conflict: Iterable[str] = ()
    ) -> None:
        super().__init__(message)
        self.conflict = tuple(conflict)


class DeclinedError(BnframeError):
    """A component cannot do this job, and says why."""


class TooLargeError(DeclinedError):
    """The job is past the memory budget or a documented limit."""


class PluginError(BnframeError):
    """A plugin is missing, failed to load, or crashed."""


class BnframeWarning(UserWarning):
    """The result stands, but there is something to know about it."""


class LossWarning(BnframeWarning):
    """Something was dropped or changed in reading or writing a network."""


class NoteWarning(BnframeWarning):
    """Nothing is amiss, but a result rests on something that its reader should be told."""


# `warnings.catch_warnings` swaps the filters of the whole process, so one thread would silence
# or steal another's warnings. `collected_warnings` and `muted` touch only their own thread.
_collected: ContextVar[list[str] | None] = ContextVar("_collected", default=None)


def warn(message: str, category: type[BnframeWarning] = BnframeWarning) -> None:
    """Issue a warning that points at the first line outside bnframe."""
    import inspect

    messages = _collected.get()
    if messages is not None:
        messages.append(_Note(message) if category is NoteWarning else message)
        return
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("bnframe"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def note(message: str) -> None:
    """Issue a warning that the command line shows as a note."""
    warn(message, NoteWarning)


class _Note(str):
    """A message that was collected, and that is only a note."""


def warn_again(message: str, prefix: str = "") -> None:
    """Issue a message from `collected_warnings`, as the warning or the note that it was."""
    warn(prefix + message, NoteWarning if isinstance(message, _Note) else BnframeWarning)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather the messages that this thread gives to `warn`, in place of issuing them."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Hold back a block's warnings, and then issue them without the repeats."""
    try:
        with collected_warnings() as messages:
            yield
    finally:
        for message in dict.fromkeys(messages):
            warn_again(message)


@contextmanager
def muted(category: type[Warning] = BnframeWarning) -> Iterator[None]:
    """Ignore this thread's warnings of a category, whichever package issues them."""
    thread = _OneThread()
    rule: Any = ("ignore", thread, category, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, rule)
    try:
        with collected_warnings():
            yield
    finally:
        thread.identity = None  # someone may have copied the filters meanwhile
        with suppress(ValueError):
            filters.remove(rule)


class _OneThread:
    """Stands for the pattern in a warnings filter, and matches all messages of one thread."""

    def __init__(self) -> None:
        self.identity: int | None = threading.get_ident()

    def match(self, message: str) -> bool:
        return self.identity == threading.get_ident()


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, cut short after `limit`."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest


def counted(number: float, noun: str) -> str:
    """A number with its noun: "1 row", "2,500 rows"."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggestion(name: Any, valid: Iterable[str]) -> str:
    """Say what would be accepted in place of a mistyped name.

    Args:
        name: What the user typed.
        valid: The names that exist.

    Returns:
        The end of a message: the nearest name or, if none is near, a list of them.

    Example:
        >>> from bnframe.plugin import suggestion
        >>> suggestion("alrm", ["Alarm", "Burglary"])
        "did you mean 'Alarm'?"
    """
    import difflib

    names = list(valid)
    by_lower_case = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_lower_case, n=1)
    if nearest:
        return f"did you mean {by_lower_case[nearest[0]]!r}?"
    return f"choose from {listing(names, 12)}" if names else "there are none"


def unknown(what: str, name: Any, valid: Iterable[str]) -> UnknownNameError:
    """The error for a mistyped name."""
    return UnknownNameError(f"unknown {what} {name!r}; {suggestion(name, valid)}")


def reason_of(error: BnframeError) -> str:
    """What an error says is wrong, without the advice that follows its first semicolon."""
    return str(error).partition(";")[0]


def missing_extra(extra: str, purpose: str) -> PluginError:
    """The error for a feature whose optional dependencies are not installed."""
    return PluginError(
        f"{purpose} needs the {extra!r} extra; in a clone of bnframe, run: pip install '.[{extra}]'"
    )


def file_problem(verb: str, path: str | Path, error: Exception) -> str:
    """Describe a failure to read or write a file, without the system's error number."""
    return f"cannot {verb} {path}: {getattr(error, 'strerror', None) or error}"
