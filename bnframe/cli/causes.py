"""`effect`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from typer import Argument, Option

import bnframe
from bnframe.causes.results import DEFAULT_CONFIDENCE, DEFAULT_RESAMPLES, Effect
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Intervened,
    Json,
    NetworkFile,
    TableFlags,
    Weights,
    assignments,
    command,
    listed,
    optional_number,
    options_from,
    repeated,
)
from bnframe.cli.findings import Evidence, FindingFlags
from bnframe.hooks.options import Settings
from bnframe.learning.arcs import is_network_file, read_structure


@command
def effect(
    file: NetworkFile,
    cause: Annotated[str, Argument(metavar="CAUSE", help="The variable that is set.")],
    outcome: Annotated[str, Argument(metavar="OUTCOME", help="The variable that is watched.")],
    *,
    unobserved: Annotated[
        list[str] | None, repeated(metavar="VAR", help="A variable that cannot be observed.")
    ] = None,
    evidence: Evidence = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Estimate from these rows, not from the tables.")
    ] = None,
    weights: Weights = None,
    intervened: Intervened = None,
    bootstrap: Annotated[
        int, Option(metavar="N", help="Resample the rows so many times, for an interval.")
    ] = DEFAULT_RESAMPLES,
    interval: Annotated[
        float | None,
        optional_number("LEVEL", "Its level, 0.95 by default. Without --data, use kept counts."),
    ] = None,
    table: TableFlags,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Show what an action would do, and whether data can tell.

    With --data, NET may be bare arcs, in a file or as a string.

    \b
    bnframe effect examples/stones.bif Treatment Success
    bnframe effect examples/stones.bif Treatment Success --unobserved Size
    bnframe effect examples/stones.bif Treatment Success --data examples/stones.csv \\
        --weights Patients
    bnframe effect '[Age][Drug|Age][Cured|Age:Drug]' Drug Cured --data patients.csv
    """
    encoding = None if data is None else file.take_encoding()
    network: Any
    if data is None or file.source_format or is_network_file(file.path):
        network, settings = flags.open(file)
        known = FindingFlags(evidence).read(network)["evidence"]
    else:
        network = read_structure(file.path, encoding)
        settings = Settings.of(options_from(flags.option), flags.seed, flags.max_memory)
        known = assignments(evidence, "--evidence VAR=STATE")
    level = DEFAULT_CONFIDENCE if interval is None or interval is True else interval
    with display.working():
        found = bnframe.effect(
            network,
            cause,
            outcome,
            unobserved=listed(unobserved, network),
            evidence=known,
            data=data,
            weights=weights,
            bootstrap=bootstrap,
            intervened=intervened,
            interval=False if interval is None else interval,
            backend=flags.backend,
            encoding=encoding,
            **vars(settings),
            **table.read(),
        )
    if json:
        display.as_json(found)
        return

    if found.identifiable:
        _show_figures(found, level)
        display.line()
    for sentence in found.sentences:
        display.line(sentence)
    if found.formula:
        display.line(found.formula)


def _show_figures(found: Effect, level: float) -> None:
    """Print the effect beside what is observed, and then any errors, intervals and ranges."""
    own = {"outcomes": found.outcomes, "differences": found.differences, "slope": found.slope}
    seen = {"outcomes": found.observed, "slope": found.observed_slope}
    seen["differences"] = _differences(found.observed, found.reference)
    columns = {"if set": own, "if only seen": seen}
    for title, figures in (
        ("standard error", found.standard_errors),
        (f"{100 * level:g}% interval", found.intervals),
        ("range", found.ranges),
    ):
        if figures:
            columns[title] = dict(figures)

    def cells(write: Callable[[float], str], *keys: str) -> list[str]:
        return [_cell(figures, keys, write) for figures in columns.values()]

    if found.outcomes is None:
        title = f"slope of {found.outcome} on {found.cause}"
        display.table(["", *columns], [[title, *cells(_number, "slope")]], right=range(1, 6))
        return
    keys = list(next(filter(None, found.outcomes.values()), ()))
    is_number = keys == ["mean"]
    rows = []
    for part, suffix in (("outcomes", ""), ("differences", f" less {found.reference}")):
        write = _number if is_number else "{:+.4f}".format if suffix else "{:.4f}".format
        for value in getattr(found, part):
            for place, key in enumerate(keys):
                rows.append(["" if place else value + suffix, key, *cells(write, part, value, key)])
    display.table([found.cause, found.outcome, *columns], rows, right=range(2, 7))


def _differences(outcomes: Any, reference: str | None) -> Any:
    if not outcomes or not outcomes[reference]:
        return None
    return {
        value: row and {key: figure - outcomes[reference][key] for key, figure in row.items()}
        for value, row in outcomes.items()
    }


def _cell(figures: Mapping[str, Any], keys: tuple[str, ...], write: Callable[[float], str]) -> str:
    figure: Any = figures
    for key in keys:
        figure = figure and figure.get(key)
    if figure is None:
        return "-"
    return " to ".join(map(write, figure)) if isinstance(figure, tuple) else write(figure)


def _number(value: float) -> str:
    return f"{value:.6g}"
