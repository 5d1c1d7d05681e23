"""`report`: one page of HTML about a network, which has no script and fetches nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources
from typing import Any, Unpack

from bnframe.core.decisions import Utility
from bnframe.core.errors import (
    DeclinedError,
    FormatError,
    OptionError,
    QueryError,
    collected_warnings,
    counted,
    muted,
    reason_of,
    warn,
    warn_again,
)
from bnframe.core.limits import DEFAULT_MEMORY, MAX_DRAWN
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC
from bnframe.core.tabulation import heading, notes_on, tabulate
from bnframe.drawing import notebook
from bnframe.drawing.picture import draw
from bnframe.files.streams import PathLike, check_writable, extension, is_standard_output, writing
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import FindingKeywords, describe_findings, read_findings
from bnframe.querying.engine import Engine, engine_for

_MAX_ROWS = 20_000  # of one table
_OPEN_ROWS = 64  # A longer table is folded away until it is clicked.
_WIDEST_FITTED = 1600  # points, past which the picture scrolls, since it could not be read

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{introduction}
<nav>{contents}</nav>
{sections}
</body>
</html>
"""


def report(
    network: Network,
    out: PathLike,
    *,
    scenarios: Any = None,
    targets: Iterable[str] | str = (),
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **findings: Unpack[FindingKeywords],
) -> None:
    """Write one page about a network, which opens in a browser with no server and no network.

    It has the picture with its beliefs, the findings, any scenarios side by side, the best policy
    of an influence diagram, and every table with its notes.

    Args:
        network: The network.
        out: The .html file to write.
        scenarios: Named scenarios, in any form that `Engine.scenarios` takes.
        targets: The variables on which the scenarios are compared. By default, all.
        backend: The backend that finds the beliefs.
        options: The backend's options, such as {"samples": 100_000}.
        seed: The random seed, for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        findings: `evidence`, `likelihood`, `fixed` and `do`, as `Engine` describes.

    Raises:
        PluginError: The `draw` extra is not installed.
        FormatError: `out` has another extension, or cannot be written.
        ImpossibleEvidenceError: The findings have probability 0.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> bf.report(network, "burglary.html", evidence={"Alarm": "yes"})
        >>> from pathlib import Path
        >>> "37.4%" in Path("burglary.html").read_text("utf-8")
        True
    """
    check_is_page(out)
    engine = engine_for(network, backend, Settings.of(options, seed, max_memory), 1)
    names = [targets] if isinstance(targets, str) else list(targets)
    write_report(
        engine, out, network.name or "Bayesian network", scenarios, {}, names, findings, ()
    )


def check_is_page(out: PathLike) -> None:
    """Refuse a path that is not for HTML, which may well be that of the network."""
    if not is_standard_output(out) and extension(out) not in (".html", ".htm"):
        raise FormatError(
            f"a report is HTML, so its name must end in .html, unlike {os.fspath(out)}"
        )
    check_writable(out)


def write_report(
    engine: Engine,
    out: PathLike,
    title: str,
    scenarios: Any,
    reading: Mapping[str, Any],
    targets: Sequence[str],
    findings: FindingKeywords,
    remarks: Sequence[str],
) -> None:
    """Write the page. Its reader is told the `remarks`, and whatever its author is warned of."""
    network = engine.network
    if targets and scenarios is None:
        raise OptionError("`targets` has no effect without `scenarios`")
    with collected_warnings() as warnings:
        run = engine
        if DYNAMIC in network.kinds:
            run, findings = engine._unrolled([], findings)
        texts = describe_findings(run.network, read_findings(run.network, **findings))
        sections = {"Findings": _list(texts) or "<p>There are none, so the beliefs are priors.</p>"}
        beliefs = _beliefs(engine, findings)
        sections["Picture"] = _picture(engine, findings, has_beliefs=bool(beliefs))
        if beliefs and Utility.kind in network.kinds:
            sections["Decisions"] = _decisions(engine, findings)
        if scenarios is not None:
            answers = engine.scenarios(scenarios, *targets, **reading, **findings)
            described = [
                f"{name}: {', '.join(each) or 'no findings'}"
                for name, each in answers.findings.items()
            ]
            sections["Scenarios"] = _list(described) + _scrolling(notebook.scenarios_html(answers))
        sections["Beliefs"] = beliefs
    sections["Tables"] = "\n".join(_table(network, name) for name in network)

    for warning in dict.fromkeys(warnings):
        warn_again(warning)
    # Advice that names a keyword is of no use to a reader who has only the page.
    remarks = [re.sub(r";[^;]*`[^;]*$", "", text) for text in (*remarks, *warnings)]
    sections = {"Remarks": _list(dict.fromkeys(remarks)), **sections}
    page = _page(network, title, {name: content for name, content in sections.items() if content})
    with writing(out) as file:
        file.write(page.encode(errors="backslashreplace"))


def _page(network: Network, title: str, sections: Mapping[str, str]) -> str:
    size = f"{counted(len(network), 'variable')} and {counted(len(network.arcs), 'arc')}."
    return _PAGE.format(
        title=escape(title),
        style=resources.files("bnframe.drawing").joinpath("report.css").read_text("utf-8"),
        introduction=_paragraphs([network.description, size, *_properties(network.properties)]),
        contents=" ".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections),
        sections="\n".join(
            f'<section id="{name.lower()}"><h2>{name}</h2>\n{content}</section>'
            for name, content in sections.items()
        ),
    )


def _beliefs(engine: Engine, findings: FindingKeywords) -> str:
    """The posteriors or, with a warning, nothing, since the tables are still worth reading."""
    try:
        return _scrolling(notebook.answer_html(engine.query(**findings)))
    except DeclinedError as error:
        if engine._dispatcher.backend != AUTO:
            raise
        warn(f"the report has no beliefs, since {reason_of(error)}")
        return ""


def _decisions(engine: Engine, findings: FindingKeywords) -> str:
    """The best policy or, with a warning, nothing, if a consequence is already known."""
    try:
        return _scrolling(notebook.strategy_html(engine.decide(**findings)))
    except QueryError as error:
        warn(f"the report compares no options, since {reason_of(error)}")
        return ""


def _picture(engine: Engine, findings: FindingKeywords, has_beliefs: bool) -> str:
    network, dispatcher = engine.network, engine._dispatcher
    if len(network) > MAX_DRAWN or len(network.arcs) > 2 * MAX_DRAWN:
        warn("the report has no picture, since the network is too large for one")
        return ""
    style: Any = "cards" if has_beliefs else "plain"
    if has_beliefs and DYNAMIC in network.kinds:
        style = None  # which is a timeline if the findings go past the slices
    with muted():  # The beliefs have given their warnings.
        picture = draw(
            network,
            style=style,
            backend=dispatcher.backend,
            **vars(dispatcher.settings),
            **findings,
        )
    svg = picture.render().decode()
    # Within HTML, a picture needs none of XML's declarations.
    tag, rest = svg[svg.index("<svg") :].split(">", 1)
    tag = re.sub(r'\s+xmlns[:\w]*="[^"]*"', "", tag)
    is_fitted = float(re.findall(r'width="([\d.]+)', tag)[0]) <= _WIDEST_FITTED
    return f'<div class="picture{" fitted" if is_fitted else ""}" tabindex="0">{tag}>{rest}</div>'


def _table(network: Network, name: str) -> str:
    variable, distribution = network[name], network.distribution(name)
    tabulation = tabulate(distribution)
    notes = _paragraphs([*notes_on(variable), *_properties(variable.properties)])
    table = _scrolling(notebook.distribution_html(distribution, _MAX_ROWS))
    if len(tabulation.numbers) > _OPEN_ROWS:
        size = counted(len(tabulation.numbers), "row")
        table = f"<details><summary>{size}</summary>{table}</details>"
    return f"<article><h3>{escape(heading(variable, tabulation))}</h3>{notes}{table}</article>"


def _properties(properties: Mapping[str, str]) -> list[str]:
    return [f"{key}: {value}" for key, value in properties.items()]


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def _list(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts)
    return f"<ul>{items}</ul>" if items else ""


def _scrolling(table: str) -> str:
    return f'<div class="scrolling">{table}</div>'
