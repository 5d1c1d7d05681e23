"""`draw` and `report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    NetworkFile,
    ScenarioFlags,
    command,
    listed,
    repeated,
)
from bnframe.cli.findings import FindingFlags


@command
def draw(
    file: NetworkFile,
    out: Annotated[str, Argument(metavar="OUT", help="An .svg, .png or .pdf file.")],
    findings: FindingFlags,
    *,
    style: Annotated[
        Literal["cards", "plain", "timeline", "moral", "junction-tree"] | None,
        Option(
            "--style",  # typer 0.27 would take the name from the metavar
            metavar="STYLE",
            help="cards, plain, timeline, moral or junction-tree. By default, cards up to 100 "
            "variables, and a timeline for a run of steps.",
        ),
    ] = None,
    around: Annotated[
        list[str] | None, repeated(metavar="VAR", help="Draw only this variable's neighbourhood.")
    ] = None,
    radius: Annotated[int, Option(metavar="ARCS", help="How far the neighbourhood reaches.")] = 1,
    flags: BackendFlags,
) -> None:
    """Draw a network, with its beliefs.

    \b
    bnframe draw examples/burglary.bif burglary.svg -e JohnCalls=yes
    bnframe draw examples/sprinkler.bif tree.svg --style junction-tree
    bnframe draw munin.bif part.pdf --around DIFFN_TYPE --radius 2
    bnframe draw examples/umbrella.xdsl week.svg --observations week.csv --steps 10
    """
    steps = file.take_steps()
    network, settings = flags.open(file)
    bnframe.draw(
        network,
        out,
        style=style,
        steps=steps,
        around=listed(around, network),
        radius=radius,
        backend=flags.backend,
        **vars(settings),
        **findings.read(network),
    )


@command
def report(
    file: NetworkFile,
    out: Annotated[str, Argument(metavar="OUT", help="An .html file.")],
    findings: FindingFlags,
    *,
    table: ScenarioFlags,
    target: Annotated[
        list[str] | None,
        repeated("--target", "-t", metavar="VAR", help="Compare the scenarios on this variable."),
    ] = None,
    flags: BackendFlags,
) -> None:
    """Write one HTML page about a network.

    It has the picture, the beliefs, any scenarios and the tables. It opens in any browser, and
    needs no server.

    \b
    bnframe report examples/burglary.bif burglary.html -e JohnCalls=yes
    bnframe report examples/burglary.bif nights.html --scenarios nights.csv -t Burglary
    """
    from bnframe.drawing.report import check_is_page, write_report

    check_is_page(out)
    reading = table.read(file)
    with display.warnings_shown() as remarks:
        engine = flags.engine(file)
    network = engine.network
    targets, known = listed(target, network), findings.read(network)
    title = network.name if network.name not in ("", "unknown") else Path(file.path).name
    write_report(engine, out, title, table.scenarios, reading, targets, known, remarks)
