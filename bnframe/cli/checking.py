"""`check`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from typer import Option

import bnframe
from bnframe.checking.results import DEFAULT_ALPHA, DEFAULT_OUTLIERS, Check, Outlier
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Data,
    Intervened,
    Json,
    NetworkFile,
    TableFlags,
    Test,
    Weights,
    command,
    repeated,
)
from bnframe.core.errors import counted
from bnframe.learning.defaults import DEFAULT_SCORE

_ROWS_SHOWN = 10  # of each list but the arcs
_ARCS_SHOWN = 60


@command
def check(
    file: NetworkFile,
    data: Data,
    *,
    alpha: Annotated[
        float, Option(metavar="P", help="The chance of any false violation, or any false drift.")
    ] = DEFAULT_ALPHA,
    top: Annotated[
        int, Option(metavar="K", help="How many surprising rows to list.")
    ] = DEFAULT_OUTLIERS,
    score: Annotated[
        str, Option(metavar="NAME", help="The score that measures an arc's strength.")
    ] = DEFAULT_SCORE,
    test: Test = None,
    weights: Weights = None,
    intervened: Intervened = None,
    ignore: Annotated[
        list[str] | None, repeated(metavar="COLUMN", help="A column to leave out.")
    ] = None,
    table: TableFlags,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Find where a network and a table disagree.

    \b
    bnframe check model.bif rows.csv
    bnframe check model.bif this-month.csv --top 20
    """
    encoding = file.take_encoding()
    network, settings = flags.open(file)
    with display.working():
        found = bnframe.check(
            network,
            data,
            alpha=alpha,
            top=top,
            score=score,
            test=test,
            weights=weights,
            intervened=intervened,
            ignore=ignore or (),
            backend=flags.backend,
            encoding=encoding,
            **vars(settings),
            **table.read(),
        )
    if json:
        display.as_json(found)
        return

    _show_arcs(found, score)
    _show_misfits(found)
    _show_outliers(found.outliers)
    rows = counted(found.rows, "row")
    display.line(f"The log-likelihood a row is {found.log_likelihood:.4f}, over {rows}.")
    for sentence in found.sentences:
        display.line(sentence)


def _show_arcs(found: Check, score: str) -> None:
    rows = []
    for arc in found.arcs:
        strength = "-" if arc.strength is None else f"{arc.strength:,.1f}"
        rows.append((f"{arc.parent} -> {arc.child}", strength, _p_value(arc.p_value)))
    _show(["arc", f"change in {score} without it", "p-value"], rows, (1, 2), _ARCS_SHOWN)


def _show_misfits(found: Check) -> None:
    violations = [
        (" and ".join(each.between), ", ".join(each.given), _p_value(each.p_value))
        for each in found.violations
    ]
    _show(["related, against the arcs", "given", "corrected p-value"], violations, [2])

    thin = [(row.variable, _condition(row.given), f"{row.cases:g}") for row in found.thin_rows]
    _show(["rests on few cases", "given", "cases"], thin, [2])

    drift = []
    for each in found.drift:
        value = f"{each.value}, given {_condition(each.given)}" if each.given else each.value
        shares = f"{each.share:.1%}", f"{each.expected:.1%}"
        drift.append((each.variable, value, *shares, _p_value(each.p_value)))
    _show(["drifted", "value", "share", "expected", "corrected p-value"], drift, (2, 3, 4))


def _show_outliers(outliers: Sequence[Outlier]) -> None:
    has_several_files = len({each.input for each in outliers}) > 1
    rows = []
    for each in outliers:
        row = f"{each.input}, {each.row}" if has_several_files else str(each.row)
        chance = "-" if each.probability is None else display.probability(each.probability)
        cell = f"{each.variable}={_value(each.value)}"
        rows.append((row, f"{each.log_likelihood:.2f}", cell, chance, _value(each.expected)))
    header = ["surprising row", "log-likelihood", "cell", "its probability", "expected"]
    _show(header, rows, (0, 1, 3), len(rows))


def _show(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    right: Iterable[int],
    most: int = _ROWS_SHOWN,
) -> None:
    if not rows:
        return
    display.table(header, rows[:most], right)
    if len(rows) > most:
        display.line(f"... and {len(rows) - most:,} more, which --json lists")
    display.line()


def _condition(given: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={state}" for name, state in given.items())


def _p_value(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if value >= 1e-300 else "<1e-300"


def _value(value: str | float | None) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value or "-"
