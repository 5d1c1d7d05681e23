"""`draw`."""

from typing import Annotated, Literal

from typer import Argument, Option

import bnframe
from bnframe.cli.arguments import BackendFlags, FindingFlags, NetworkFile, command, listed, repeated


@command
def draw(
    file: NetworkFile,
    out: Annotated[str, Argument(metavar="OUT", help="An .svg, .png or .pdf file.")],
    findings: FindingFlags,
    *,
    style: Annotated[
        Literal["cards", "plain"] | None, Option(help="By default, cards up to 100 variables.")
    ] = None,
    around: Annotated[
        list[str] | None, repeated(metavar="VAR", help="Draw only this variable's neighbourhood.")
    ] = None,
    radius: Annotated[int, Option(metavar="ARCS", help="How far the neighbourhood reaches.")] = 1,
    flags: BackendFlags,
) -> None:
    """Draw a network, with its beliefs.

    \b
    bnframe draw burglary.bif burglary.svg -e JohnCalls=yes
    bnframe draw munin.bif part.pdf --around DIFFN_TYPE --radius 2
    """
    network, settings = flags.open(file)
    bnframe.draw(
        network,
        out,
        style=style,
        around=listed(around, network),
        radius=radius,
        backend=flags.backend,
        **vars(settings),
        **findings.read(network),
    )
