"""`draw`: a network, with its beliefs under some findings, as SVG, PNG or PDF."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, Unpack, get_args

from bnframe.core.decisions import Decision, Utility
from bnframe.core.distributions import is_diagram
from bnframe.core.errors import (
    DeclinedError,
    FormatError,
    ImpossibleEvidenceError,
    OptionError,
    QueryError,
    listing,
    muted,
    reason_of,
    warn,
)
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.network import Network
from bnframe.core.rounding import rounded
from bnframe.core.slices import DYNAMIC, at_step, split_step
from bnframe.core.variables import Variable
from bnframe.drawing import cards
from bnframe.drawing.decisions import Utilities, expected_utilities
from bnframe.drawing.densities import DensityPlot, density_plots
from bnframe.drawing.graphviz import Diagram
from bnframe.drawing.undirected import junction_tree, moral_graph
from bnframe.files.streams import PathLike, check_writable, extension, writing
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.inference.conditions import alternatives
from bnframe.inference.findings import FindingKeywords, Findings, read_findings, read_targets
from bnframe.kinds.unrolling import taken_as_dynamic
from bnframe.learning.results import CONFIDENCE
from bnframe.querying.engine import Engine, engine_for
from bnframe.querying.results import answer_for

_FORMATS = ("svg", "png", "pdf")
_MAX_CARDS = 100  # variables, past which the default style is plain
_MAX_PIXELS = 8000  # along a side
_DOTS_PER_INCH = 144  # in a PNG that is not too large for that

Style: TypeAlias = Literal["cards", "plain", "timeline", "moral", "junction-tree"]

_Nodes: TypeAlias = dict[str, dict[str, Any]]


class Picture:
    """A drawing, as `draw` and `plot` return it. A notebook shows it."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram

    def render(self, format: str = "svg") -> bytes:
        """Give the picture as the content of a file.

        Args:
            format: "svg", "png" or "pdf". A PNG is scaled down to at most 8,000 pixels a side.

        Returns:
            The file's bytes.

        Raises:
            FormatError: The format is none of these.

        Example:
            >>> picture = bf.draw(bf.load("examples/burglary.bif"))
            >>> picture.render("pdf")[:4]
            b'%PDF'
        """
        _check_format(format)
        if format == "png":
            dots_per_inch = min(_DOTS_PER_INCH, _MAX_PIXELS / max(self._diagram.inches, 1))
            return self._diagram.render(format, dots_per_inch)
        content = self._diagram.render(format)
        if format == "svg":  # The titles hold Graphviz's identifiers, which would show as tooltips.
            return re.sub(rb"<title>[^<]*</title>\n?", b"", content)
        return content

    def _repr_svg_(self) -> str:
        return self.render().decode()


def draw(
    network: Network,
    out: PathLike | None = None,
    *,
    style: Style | None = None,
    steps: int | None = None,
    around: Iterable[str] | str = (),
    radius: int = 1,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **findings: Unpack[FindingKeywords],
) -> Picture:
    """Draw a network, with its beliefs under some findings.

    In an influence diagram, decisions are rectangles and utilities are diamonds. They show their
    expected utilities if the best policy is followed.

    Args:
        network: The network to draw.
        out: An .svg, .png or .pdf file to write the picture to.
        style: "cards" shows a bar for each state, and the density of a continuous variable.
            "plain" shows the graph alone, and needs no inference. By default, cards are drawn
            for up to 100 variables. "timeline" plots each variable of a dynamic network over
            time, and is the default for a run that is longer than its slices. "moral" shows the
            moral graph, and "junction-tree" its clusters and their separators.
        steps: For a dynamic network, how many steps to draw. By default, its own slices, or as many
            as the findings need.
        around: Draw only these variables and their neighbourhood. The beliefs are still those of
            the whole network.
        radius: How many arcs that neighbourhood reaches.
        backend: The backend that finds the beliefs.
        options: The backend's options, such as {"samples": 100_000}.
        seed: The random seed, for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        findings: `evidence`, `likelihood`, `fixed` and `do`, as `Engine` describes.

    Returns:
        A picture, which a notebook shows, and whose `render` gives the bytes of a file.

    Raises:
        PluginError: The `draw` extra is not installed.
        FormatError: `out` has another extension, or cannot be written.
        OptionError: `style` or `radius` is not valid, or the network is empty.
        UnknownNameError: No variable, state, backend or option has a name that was given.
        ImpossibleEvidenceError: Cards are drawn, and the findings have probability 0.
        TooLargeError: There are more variables or arcs than a picture holds.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> picture = bf.draw(network, "burglary.png", evidence={"Alarm": "yes"})
        >>> b"37.4%" in picture.render("svg")
        True
    """
    format = format_for(out)
    if style not in (None, *get_args(Style)):
        raise OptionError(f"`style` must be one of {', '.join(get_args(Style))}, not {style!r}")
    if radius < 0:
        raise OptionError(f"`radius` must be at least 0, not {radius}")

    settings = Settings.of(options, seed, max_memory)
    if DYNAMIC in network.kinds or steps is not None or style == "timeline":
        engine = engine_for(taken_as_dynamic(network), backend, settings, 1)
        diagram = _over_time(engine, style, steps, around, radius, findings)
    else:
        diagram = _graph(network, style, around, radius, backend, settings, findings)
    return saved(Picture(diagram), out, format)


def format_for(out: PathLike | None) -> str:
    """The format of a picture's file, once that is seen to be one that can be written."""
    format = "svg" if out is None or out == "-" else extension(out).removeprefix(".")
    _check_format(format, f" ({os.fspath(out)})" if out else "")
    if out is not None:
        check_writable(out)
    return format


def saved(picture: Picture, out: PathLike | None, format: str) -> Picture:
    """The picture, once it is written to any file."""
    if out is not None:
        content = picture.render(format)
        with writing(out) as file:
            file.write(content)
    return picture


def _graph(
    network: Network,
    style: str | None,
    around: Iterable[str] | str,
    radius: int,
    backend: str,
    settings: Settings,
    findings: FindingKeywords,
    slices: Mapping[str, Sequence[str]] = {},
) -> Diagram:
    """The nodes and arcs. `slices` has the variables to frame together, under each title."""
    with muted():  # For cards, the query warns. In the plain style there are no beliefs to warn of.
        known = read_findings(network, **findings)
    keywords, states = _findings_by_name(network, known)
    names = list(network)
    if around:
        names = _neighbourhood(network, read_targets(network, [around]), radius)
    if not names:
        raise OptionError("the network has no variables to draw")
    if style == "moral":
        return moral_graph(network, _plain_nodes(network, names, keywords, states))
    if style == "junction-tree":
        if known.keywords or known.conditions:
            warn("the findings had no effect, since one junction tree serves any findings")
        return junction_tree(network, set(names), backend, settings)
    is_small = len(names) <= _MAX_CARDS

    engine = None
    if style == "cards" or (style is None and is_small):
        engine = engine_for(network, backend, settings, 1)
    if engine is not None and (style == "cards" or _has_policy(engine, known)):
        nodes, plots, remarks = _cards(engine, names, keywords, findings)
    else:
        nodes, plots, remarks = _plain_nodes(network, names, keywords, states), {}, []
    caption: dict[str, Any] = (
        {"label": "; ".join(remarks), "fontname": cards.FONT, "fontsize": 10} if remarks else {}
    )

    arcs = {}
    for parent, child in network.arcs:
        if parent in nodes and child in nodes:
            confidence = network[child].properties.get(CONFIDENCE + parent, "")
            is_cut = keywords.get(child) in ("do", cards.TAKEN)
            arcs[parent, child] = _arc_attributes(confidence, is_cut)
            # An arc between slices must not push the later one down, so that they stand abreast.
            if slices and split_step(parent)[1] not in (None, split_step(child)[1]):
                arcs[parent, child]["constraint"] = "false"

    groups = {title: [name for name in each if name in nodes] for title, each in slices.items()}
    diagram = Diagram(network, nodes, arcs, groups, **caption)
    if plots:
        painted = [cards.painted_plot(plots[v], keywords.get(v), diagram.box(v)) for v in plots]
        diagram.paint_behind(" ".join(painted))
    return diagram


def _over_time(
    engine: Engine,
    style: str | None,
    steps: int | None,
    around: Iterable[str] | str,
    radius: int,
    findings: FindingKeywords,
) -> Diagram:
    """A dynamic network's slices in frames or, for a longer run, its beliefs over time."""
    from bnframe.drawing.timeline import timeline
    from bnframe.querying.temporal.questions import Question

    over_time = engine._over_time
    names = over_time.names
    question = Question.of(names, (), findings, steps, at_least=names.slice_count)
    if style == "timeline" or (style is None and question.steps > names.slice_count):
        processes = names.whole_processes([around]) if around else range(len(names.processes))
        variables = [names.one_step[names.processes[process]] for process in processes]
        asked = [variable.name for variable in variables]
        answer = engine.query(asked, steps=question.steps, **question.keywords())
        keywords = {names.name_of(each.place): each.keyword for each in question.findings}
        return timeline(variables, answer, question.steps, keywords)

    network, _ = over_time.unrolled(question.steps)
    last = question.steps - 1
    slices: dict[str, list[str]] = {}
    for name in network:
        _, step = split_step(name)
        repeats = " and on" if step == last and steps is None else ""
        if step is not None:
            slices.setdefault(f"step {step}{repeats}", []).append(name)
    labelled = [_with_step_in_label(variable) for variable in network.values()]
    network = network.replace(variables=labelled)
    settings = over_time.backend, over_time.settings
    return _graph(network, style, around, radius, *settings, question.keywords(), slices)


def _with_step_in_label(variable: Variable) -> Variable:
    if not variable.label:
        return variable
    return replace(variable, label=at_step(variable.label, split_step(variable.name)[1]))


def _has_policy(engine: Engine, findings: Findings) -> bool:
    """False, with a warning, for a diagram that cannot be solved but is still worth seeing."""
    try:
        engine._dispatcher.for_findings(findings)
    except ImpossibleEvidenceError:
        raise
    except (DeclinedError, QueryError) as error:
        warn(f"only the graph is drawn, since {reason_of(error)}")
        return False
    return True


def _cards(
    engine: Engine, names: Sequence[str], keywords: Mapping[str, str], findings: FindingKeywords
) -> tuple[_Nodes, dict[str, DensityPlot], list[str]]:
    """The nodes with their beliefs, the plots to paint behind some, and remarks for a caption."""
    network = engine.network
    known, targets = read_findings(network, **findings), read_targets(network, [names])
    answer = answer_for(network, engine._dispatcher, targets, known, joint=False)
    remarks = [] if answer.exact else ["approximate beliefs"]
    in_diagram, utilities = is_diagram(network.kinds), Utilities({}, {}, "")
    if in_diagram:
        utilities = expected_utilities(engine, findings)
        remarks.append(utilities.caption)

    nodes, plots = {}, {}
    for name in names:
        variable, keyword = network[name], keywords.get(name)
        if name in utilities.means:
            nodes[name] = cards.diamond(variable, utilities.means[name])
        elif variable.continuous:
            [plots[name]] = density_plots(answer[name])
            nodes[name] = cards.density_card(variable, plots[name], keyword)
        else:
            # In a diagram, only the decisions are rectangles.
            is_round = in_diagram and keyword not in (cards.OPEN, cards.TAKEN)
            options = utilities.options.get(name)
            nodes[name] = cards.card(variable, answer[name], keyword, options, is_round)
    return nodes, plots, remarks


def _plain_nodes(
    network: Network, names: Sequence[str], keywords: Mapping[str, str], states: Mapping[str, str]
) -> _Nodes:
    nodes = {}
    for name in names:
        if isinstance(network.distribution(name), Utility):
            nodes[name] = cards.diamond(network[name], None)
        else:
            nodes[name] = cards.plain_node(network[name], states.get(name, ""), keywords.get(name))
    return nodes


def _findings_by_name(
    network: Network, findings: Findings
) -> tuple[dict[str, str], dict[str, str]]:
    """The keyword of each finding, or a decision's style, and any state or number as text."""
    variables = list(network.values())
    keywords, states = {}, {}
    for position, keyword in findings.keywords.items():
        keywords[variables[position].name] = keyword
    for position in findings.conditions:
        variable = variables[position]
        keywords[variable.name] = "evidence"
        states[variable.name] = alternatives(variable, findings.likelihood[position].nonzero()[0])
    for position, value in (findings.evidence | findings.do).items():
        variable = variables[position]
        states[variable.name] = (
            variable.states[int(value)] if variable.states else rounded(value, 0)
        )
    for name in network if Decision.kind in network.kinds else ():
        if isinstance(network.distribution(name), Decision):
            keywords[name] = cards.TAKEN if keywords.get(name) in ("evidence", "do") else cards.OPEN
    return keywords, states


def _arc_attributes(confidence: str, is_cut: bool) -> dict[str, Any]:
    """An arc is dashed if an intervention cuts it, and as wide as any confidence from 0 to 1."""
    attributes: dict[str, Any] = {"style": "dashed", "color": "#b8c0c8"} if is_cut else {}
    if re.fullmatch(r"1(\.0*)?|0(\.\d+)?", confidence):
        attributes["penwidth"] = 0.4 + 3.6 * float(confidence)
    return attributes


def _neighbourhood(network: Network, centres: Iterable[str], radius: int) -> list[str]:
    """The variables within so many arcs of the centres, in either direction."""
    arcs = network.arcs
    near = set(centres)
    for _ in range(min(radius, len(network))):
        touching = [arc for arc in arcs if not near.isdisjoint(arc)]
        for arc in touching:
            near.update(arc)
    return [name for name in network if name in near]


def _check_format(format: str, where: str = "") -> None:
    if format not in _FORMATS:
        raise FormatError(f"cannot draw as {format!r}{where}; choose from {listing(_FORMATS)}")
