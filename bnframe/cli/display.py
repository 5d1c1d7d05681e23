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
from bnframe.core.errors import NoteWarning, counted
from bnframe.core.results import plain

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from rich.console import Console

    from bnframe.core.network import Network

_Record = TypeVar("_Record", bound="DataclassInstance")

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BAR_WIDTH = 30  # characters


def literal(text: object) -> str:
    """Text on one line, with control characters written as escapes so that none can act."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def line(text: str = "") -> None:
    """Print one line on standard output."""
    print(literal(text))


def notify(kind: str, text: str) -> None:
    """Print a note, warning or error on standard error, with flags in place of keywords."""
    print(f"{kind}: {literal(with_flags(text))}", file=sys.stderr)


def with_flags_in(record: _Record, field: str) -> _Record:
    """A copy of a dataclass, with flags in the message that one of its fields may hold."""
    message = getattr(record, field)
    if not message:
        return record
    return dataclasses.replace(record, **{field: with_flags(message)})


def with_path(path: str, message: str) -> str:
    """A message that begins with the file that it is about, unless it already does."""
    if re.match(rf"(reading )?{re.escape(path)}[ ,:]", message):
        return message
    return f"{path}: {message}"


@contextmanager
def warnings_shown(about: str | None = None) -> Iterator[list[str]]:
    """Record the warnings that are shown within a block. Each names the file `about`, if given."""
    messages: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        text = str(message) if about is None else with_path(about, str(message))
        notify("note" if isinstance(message, NoteWarning) else "warning", text)
        messages.append(with_flags(text))

    earlier = warnings.showwarning
    warnings.showwarning = show
    try:
        yield messages
    finally:
        warnings.showwarning = earlier


def as_json(content: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(plain(content), indent=2, allow_nan=False))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], right: Iterable[int] = ()) -> None:
    """Print columns of text. Those whose positions are in `right` are aligned as numbers."""
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, show_header=any(header))
    numeric = set(right)
    for position, title in enumerate(header):
        justify: Any = "right" if position in numeric else "left"
        grid.add_column(Text(literal(title)), justify=justify, overflow="fold")
    for row in rows:
        cells = [Text(literal(cell)) if isinstance(cell, str | int) else cell for cell in row]
        grid.add_row(*cells)
    console = _console()
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(text.rstrip() for text in captured.get().splitlines()))


def columns(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> None:
    """Print so many columns of labels, and then columns of numbers, with no line ever folded.

    Unlike `table`, this is quick for many thousands of rows.
    """
    from rich.cells import cell_len

    grid = [[literal(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid)]
    for row in grid:
        cells = []
        for place, (cell, width) in enumerate(zip(row, widths)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if place < labels else padding + cell)
        print("  ".join(cells).rstrip())


def posteriors(
    marginals: Mapping[str, Mapping[str, float]],
    errors: Mapping[str, Mapping[str, float]] | None,
    intervals: Mapping[str, Mapping[str, tuple[float, float]]] | None = None,
) -> None:
    """Print bars on a terminal, and elsewhere plain columns, which spare a script loading rich."""
    rows = []
    for name, posterior in marginals.items():
        label = name
        for state, value in posterior.items():
            number = probability(value)
            if errors:
                number += f" ± {errors[name][state]:.2g}"
            if intervals:
                number += f" ({' to '.join(map(probability, intervals[name][state]))})"
            rows.append((literal(label), literal(state), number, value))
            label = ""  # a variable is named only beside its first state

    if sys.stdout.isatty():
        from rich.bar import Bar

        rows_with_bars = [
            (label, state, number, Bar(1, 0, value, width=_BAR_WIDTH, color="cyan"))
            for label, state, number, value in rows
        ]
        table(["", "", "", ""], rows_with_bars)
        return
    label_width = max((len(row[0]) for row in rows), default=0)
    state_width = max((len(row[1]) for row in rows), default=0)
    for label, state, number, _ in rows:
        print(f"{label:{label_width}}  {state:{state_width}}  {number}")


def probability(value: float) -> str:
    """Six decimals, or scientific notation for a small number that could be mistaken for 0."""
    return f"{value:.6f}" if value == 0 or value >= 5e-5 else f"{value:.2e}"


def number(value: float, sd: float) -> str:
    """A continuous value to six digits, or to as many more as show four digits of its spread."""
    if not sd:
        return f"{value:.12g}"
    if abs(value) < 1e-12 * sd:  # only rounding keeps it from 0
        return "0"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(sd)) + 4
    return f"{value:.{min(max(digits, 6), 17)}g}"


def duration(seconds: float | None) -> str:
    """A time in the largest unit that fits it, or nothing if it is unknown."""
    if seconds is None:
        return ""
    for unit, size in (("h", 3600), ("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            decimals = 1 if seconds < 10 * size else 0
            return f"{seconds / size:,.{decimals}f} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def network_size(network: Network) -> str:
    """Such as "5 variables, 4 arcs, 10 parameters"."""
    variables = counted(len(network), "variable")
    arcs = counted(len(network.arcs), "arc")
    return f"{variables}, {arcs}, {counted(network.parameters, 'parameter')}"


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
