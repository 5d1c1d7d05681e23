"""`draw`: a network, with its beliefs under some findings, as SVG, PNG or PDF."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from bnframe.core.errors import FormatError, OptionError, listing, muted
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.network import Network
from bnframe.drawing import cards
from bnframe.drawing.graphviz import Diagram
from bnframe.files.streams import PathLike, check_writable, extension, writing
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import FindingKeywords, read_findings, read_targets
from bnframe.learning.results import CONFIDENCE
from bnframe.querying.engine import query

_FORMATS = ("svg", "png", "pdf")
_MAX_CARDS = 100  # variables, past which the default style is plain
_MAX_PIXELS = 8000  # along a side


class Picture:
    """A drawing, which a notebook shows."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram

    def render(self, format: str = "svg") -> bytes:
        """The content of an `svg`, `png` or `pdf` file."""
        _check_format(format)
        if format == "png":
            return self._diagram.render(
                format, min(144, _MAX_PIXELS / max(self._diagram.inches, 1))
            )
        content = self._diagram.render(format)
        # Graphviz's own identifiers would show as tooltips.
        return re.sub(rb"<title>[^<]*</title>\n?", b"", content) if format == "svg" else content

    def _repr_svg_(self) -> str:
        return self.render().decode()


def draw(
    network: Network,
    out: PathLike | None = None,
    *,
    style: Literal["cards", "plain"] | None = None,
    around: Iterable[str] | str = (),
    radius: int = 1,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **findings: Unpack[FindingKeywords],
) -> Picture:
    """Draw a network, and write the picture to `out` if that is given. Needs the `draw` extra.

    `around` keeps only these variables and those within `radius` arcs of them.
    """
    format = "svg" if out is None or out == "-" else extension(out).removeprefix(".")
    _check_format(format, f" ({os.fspath(out)})" if out else "")
    if out is not None:
        check_writable(out)
    if style not in (None, "cards", "plain") or radius < 0:
        raise OptionError("style must be 'cards' or 'plain', and radius at least 0")
    all_names = list(network)
    with muted():  # the query below gives the warnings; the plain style has no beliefs to doubt
        case = read_findings(network, **findings)
    kinds = {all_names[position]: kind for position, kind in case.keywords.items()}
    names = (
        _neighbourhood(network, set(read_targets(network, [around])), radius)
        if around
        else list(network)
    )
    if not names:
        raise OptionError("the network has no variables to draw")
    settings = {}
    if style == "cards" or (style is None and len(names) <= _MAX_CARDS):
        answer = query(
            network,
            names,
            backend=backend,
            options=options,
            seed=seed,
            max_memory=max_memory,
            **findings,
        )
        nodes = {name: cards.card(network[name], answer[name], kinds.get(name)) for name in names}
        if not answer.exact:
            settings = {"label": "approximate beliefs", "fontname": cards.FONT, "fontsize": 10}
    else:
        states = {}
        for position, state in (case.evidence | case.do).items():
            states[all_names[position]] = network[all_names[position]].states[state]
        nodes = {n: cards.oval(network[n], states.get(n, ""), kinds.get(n)) for n in names}
    arcs = {
        (p, c): _arc(network[c].properties.get(CONFIDENCE + p, ""), kinds.get(c))
        for p, c in network.arcs
    }
    picture = Picture(Diagram(network, nodes, arcs, **settings))
    if out is not None:
        content = picture.render(format)
        with writing(out) as file:
            file.write(content)
    return picture


def _arc(confidence: str, kind: str | None) -> dict[str, Any]:
    look: dict[str, Any] = {"style": "dashed", "color": "#b8c0c8"} if kind == "do" else {}
    if re.fullmatch(r"1(\.0*)?|0(\.\d+)?", confidence):
        look["penwidth"] = 0.4 + 3.6 * float(confidence)
    return look


def _neighbourhood(network: Network, near: set[str], radius: int) -> list[str]:
    arcs = network.arcs
    for _ in range(min(radius, len(network))):
        near |= {end for arc in arcs if not near.isdisjoint(arc) for end in arc}
    return [name for name in network if name in near]


def _check_format(format: str, where: str = "") -> None:
    if format not in _FORMATS:
        raise FormatError(f"cannot draw as {format!r}{where}; choose from {listing(_FORMATS)}")
