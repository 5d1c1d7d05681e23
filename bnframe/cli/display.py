"""What commands print. Users' text is shown as it is, and never as markup or control codes."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from bnframe.cli.messages import with_flags
from bnframe.core import progress

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from rich.console import Console

_Record = TypeVar("_Record", bound="DataclassInstance")

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BAR = 30  # characters


def literal(text: object) -> str:
    """Text on one line, with whatever would steer a terminal spelt out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def line(text: str = "") -> None:
    print(literal(text))


def remark(kind: str, text: str) -> None:
    """A note, warning or error, on standard error."""
    print(f"{kind}: {literal(with_flags(text))}", file=sys.stderr)


def with_flags_in(record: _Record, field: str) -> _Record:
    """A copy of a dataclass, with flags in the message that one of its fields may hold."""
    message = getattr(record, field)
    if not message:
        return record
    return dataclasses.replace(record, **{field: with_flags(message)})


def naming(path: str, message: str) -> str:
    """A message that says which file it is about."""
    return (
        message
        if re.match(rf"(reading )?{re.escape(path)}[ ,:]", message)
        else f"{path}: {message}"
    )


@contextmanager
def warnings_shown(about: str | None = None) -> Iterator[list[str]]:
    """Keep the warnings that are shown within a block, and have them name the file in hand."""
    messages: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = str(message) if about is None else naming(about, str(message))
        remark("warning", text)
        messages.append(with_flags(text))

    earlier, warnings.showwarning = warnings.showwarning, show
    try:
        yield messages
    finally:
        warnings.showwarning = earlier


def as_json(content: Any) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_plain(content), indent=2, allow_nan=False))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], right: Iterable[int] = ()) -> None:
    """Columns of text, of which those at the places `right` are numbers."""
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, show_header=any(header))
    numeric = set(right)
    for place, title in enumerate(header):
        grid.add_column(
            Text(literal(title)), justify="right" if place in numeric else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(literal(c)) if isinstance(c, str | int) else c for c in row))
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(text.rstrip() for text in captured.get().splitlines()))


def posteriors(
    marginals: Mapping[str, Mapping[str, float]], errors: Mapping[str, Mapping[str, float]] | None
) -> None:
    """Bars on a terminal. Elsewhere plain columns, which spare a script the time to load rich."""
    rows = [
        (
            name if place == 0 else "",
            state,
            probability(p) + (f" ± {errors[name][state]:.2g}" if errors else ""),
            p,
        )
        for name, own in marginals.items()
        for place, (state, p) in enumerate(own.items())
    ]
    if sys.stdout.isatty():
        from rich.bar import Bar

        table([""] * 4, [(*texts, Bar(1, 0, p, width=_BAR, color="cyan")) for *texts, p in rows])
        return
    names, states = (max((len(literal(row[i])) for row in rows), default=0) for i in (0, 1))
    for name, state, number, _ in rows:
        print(f"{literal(name):{names}}  {literal(state):{states}}  {number}")


def probability(p: float) -> str:
    """Six decimals, but a number that is not 0 never looks it."""
    return f"{p:.6f}" if p == 0 or p >= 5e-5 else f"{p:.2e}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("h", 3600), ("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds * 1e6:.0f} µs"


@contextmanager
def working() -> Iterator[None]:
    """Show what a long job reports, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as shown:
        task = shown.add_task("working")
        with progress.heard_by(lambda status: shown.update(task, description=literal(status))):
            yield


def _console() -> Console:
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)


def _plain(content: Any) -> Any:
    if dataclasses.is_dataclass(content):
        content = {
            field.name: getattr(content, field.name) for field in dataclasses.fields(content)
        }
    if isinstance(content, Mapping):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(item) for item in content]
    content = content.item() if hasattr(content, "item") else content
    return None if isinstance(content, float) and not math.isfinite(content) else content
