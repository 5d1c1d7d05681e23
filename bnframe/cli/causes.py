"""`effect`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from typer import Argument, Option

import bnframe
from bnframe.causes.results import DEFAULT_CONFIDENCE, DEFAULT_RESAMPLES, Effect
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Json,
    NetworkFile,
    TableFlags,
    Weights,
    command,
    listed,
    optional_number,
    repeated,
)
from bnframe.cli.findings import Evidence, FindingFlags
from bnframe.core.errors import counted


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
    bootstrap: Annotated[
        int, Option(metavar="N", help="Resample the rows so many times, for an interval.")
    ] = DEFAULT_RESAMPLES,
    interval: Annotated[
        float | None, optional_number("LEVEL", "The confidence of that interval; 0.95 by default.")
    ] = None,
    table: TableFlags,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Show what an action would do, and whether observations can tell.

    \b
    bnframe effect stones.bif Treatment Success
    bnframe effect stones.bif Treatment Success --unobserved Size
    bnframe effect stones.bif Treatment Success --data stones.csv --weights Patients
    """
    encoding = None
    if data is not None:  # --encoding is then for the rows, as in `predict`
        encoding, file.encoding = file.encoding, None
    network, settings = flags.open(file)
    level = DEFAULT_CONFIDENCE if interval is None or interval is True else interval
    with display.working():
        found = bnframe.effect(
            network,
            cause,
            outcome,
            unobserved=listed(unobserved, network),
            evidence=FindingFlags(evidence).read(network)["evidence"],
            data=data,
            weights=weights,
            bootstrap=bootstrap,
            interval=level,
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
    if found.rows is not None:
        display.line(f"Estimated from {counted(found.rows, 'row')}.")


def _show_figures(found: Effect, level: float) -> None:
    """Print the effect beside what is observed, and then any errors, intervals and ranges."""
    own = {"outcomes": found.outcomes, "differences": found.differences, "slope": found.slope}
    seen = {"outcomes": found.observed, "slope": found.observed_slope}
    seen["differences"] = _differences(found.observed, found.baseline)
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
    for part, suffix in (("outcomes", ""), ("differences", f" less {found.baseline}")):
        write = _number if is_number else "{:+.4f}".format if suffix else "{:.4f}".format
        for value in getattr(found, part):
            for place, key in enumerate(keys):
                rows.append(["" if place else value + suffix, key, *cells(write, part, value, key)])
    display.table([found.cause, found.outcome, *columns], rows, right=range(2, 7))


def _differences(outcomes: Any, baseline: str | None) -> Any:
    if not outcomes or not outcomes[baseline]:
        return None
    return {
        value: row and {key: figure - outcomes[baseline][key] for key, figure in row.items()}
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
