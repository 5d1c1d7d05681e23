"""How a variable looks, in Graphviz's HTML-like labels.

A label cannot hold a curve. So a continuous variable's card has a cell with no background, through
which shows a plot that is painted behind it, in Graphviz's xdot language.
"""

from __future__ import annotations

import html
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bnframe.core.rounding import utility_text
from bnframe.core.variables import Variable
from bnframe.drawing.densities import DensityPlot
from bnframe.drawing.graphviz import Box, Point

FONT = "Helvetica,Arial,sans-serif"

OPEN, TAKEN = "open", "taken"

_UTILITY_FILL = "#fbf6c4"
_BAR_WIDTH = 64  # points
_PLOT_WIDTH, _PLOT_HEIGHT = 136, 42  # points, of the cell
_PLOT_MARGIN = 6  # points
_AXIS_HEIGHT = 14  # points, of the row under a plot
_DOT_RADIUS = 1.8  # points
_LINE_LENGTH = 32  # characters
_MAX_STATES = 24  # on one card
GREY_BORDER = "#8a97a5"
FAINT_TEXT = "#56626e"
_TRANSLUCENT = "55"  # the opacity that follows a colour
_EMPTY_BAR = "#eceff2"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class _Style(NamedTuple):
    background: str
    bar: str
    border: str
    tag: str


# The style for each keyword of a finding, and for None, which is a variable without one. These
# are Okabe and Ito's colours, which colour-blind readers can tell apart; each also has its word.
_STYLES = {
    None: _Style("#e8eef4", "#0072b2", GREY_BORDER, ""),
    "evidence": _Style("#fbe3b0", "#e69f00", "#e69f00", "observed"),
    "likelihood": _Style("#fdf1d7", "#e69f00", "#e69f00", "likelihood"),
    "fixed": _Style("#fdf1d7", "#e69f00", "#e69f00", "fixed"),
    "do": _Style("#f0d3e4", "#b04a86", "#b04a86", "do"),
    # These two stand in the place of a keyword for a decision.
    OPEN: _Style("#cdeee3", "#009e73", "#1c2530", "decision"),
    TAKEN: _Style("#9edcc8", "#009e73", "#1c2530", "decision taken"),
}


def card(
    variable: Variable,
    posterior: Mapping[str, float],
    keyword: str | None,
    utilities: Mapping[str, float] | None = None,
    is_round: bool = False,
) -> dict[str, Any]:
    """A node with a bar and a percentage for each state, and any expected utility of an option.

    `keyword` is that of its finding.
    """
    style = _STYLES[keyword]
    rows = [heading(variable, keyword, columns=4 if utilities else 3)]
    for state, probability in _states_to_show(posterior):
        cells = (
            f'<td align="left" balign="left">{escape(state)}</td>'
            f'<td align="right" width="40">{html.escape(percentage(probability))}</td>'
            f"<td>{_bar(probability, style.bar)}</td>"
        )
        if utilities:
            cells += f'<td align="right">{_option_text(utilities, state, probability)}</td>'
        rows.append(f"<tr>{cells}</tr>")
    return framed(rows, keyword, background="white", is_round=is_round)


def diamond(variable: Variable, expected: float | None) -> dict[str, Any]:
    """A utility's node, with its expected utility if that is known."""
    node = plain_node(variable, "", None)
    if expected is not None:
        name = escape(variable.label or variable.name)
        node["label"] = f"<{name}<br/><b>{utility_text(expected)}</b>>"
    return node | {
        "shape": "diamond",
        "style": "filled",
        "fillcolor": _UTILITY_FILL,
        "margin": 0.02,
    }


def density_card(variable: Variable, plot: DensityPlot, keyword: str | None) -> dict[str, Any]:
    """A node with the captions and the axis of a plot, and room for `painted_plot`."""
    rows = [heading(variable, keyword, columns=2)]
    for caption, size in zip(plot.captions, (10, 8)):
        text = f'<font point-size="{size}">{html.escape(caption)}</font>'
        rows.append(f'<tr><td colspan="2" bgcolor="white">{text}</td></tr>')
    rows.append(f'<tr><td colspan="2" width="{_PLOT_WIDTH}" height="{_PLOT_HEIGHT}"></td></tr>')
    ends = ""
    for text, side in zip(plot.ends, ("left", "right")):
        ends += (
            f'<td align="{side}" height="{_AXIS_HEIGHT}" cellpadding="0" bgcolor="white">'
            f'<font point-size="8" color="{FAINT_TEXT}"> {text} </font></td>'
        )
    rows.append(f"<tr>{ends}</tr>")
    return framed(rows, keyword, background="transparent")


def painted_plot(plot: DensityPlot, keyword: str | None, card: Box) -> str:
    """The xdot operations that draw a plot in its place on a `density_card`."""
    left, right = card.left + _PLOT_MARGIN, card.right - _PLOT_MARGIN
    bottom = card.bottom + _AXIS_HEIGHT + _PLOT_MARGIN / 2 + 1
    height = _PLOT_HEIGHT - _PLOT_MARGIN

    def at(x: float, y: float) -> Point:
        return left + x * (right - left), bottom + y * height

    colour = _STYLES[keyword].bar
    axis = [at(0, 0), at(1, 0)]
    operations = [with_text("c", colour)]  # "c" sets the pen, and "C" the fill
    if plot.heights:
        curve = [at((step + 0.5) / len(plot.heights), y) for step, y in enumerate(plot.heights)]
        outline = [(curve[0][0], bottom), *curve, (curve[-1][0], bottom)]
        operations += [with_text("C", colour + _TRANSLUCENT), with_points("P", outline)]
    operations.append(with_text("C", colour))
    for place, stem_height in plot.stems:
        x, y = at(place, stem_height)
        operations.append(with_points("L", [(x, bottom), (x, y)]))
        operations.append(f"E {x:.1f} {y:.1f} {_DOT_RADIUS} {_DOT_RADIUS}")
    operations += [with_text("c", GREY_BORDER), with_points("L", axis)]
    return " ".join(operations)


def plain_node(variable: Variable, state: str, keyword: str | None) -> dict[str, Any]:
    """A node with only a name, and its finding if it has one. A soft finding's `state` is empty."""
    style = _STYLES[keyword]
    label = escape(variable.label or variable.name)
    if keyword not in (None, OPEN):
        separator = ": " if state else ""
        label += f'<br/><font point-size="9">{style.tag}{separator}{escape(state)}</font>'
    return {
        "label": f"<{label}>",
        "shape": "box",
        "style": "filled" if keyword in (OPEN, TAKEN) else "filled,rounded",
        "height": 0.35,
        "fillcolor": style.background,
        "color": style.border,
        "fontname": FONT,
        "fontsize": 11,
        "tooltip": " ",
    }


def cluster_node(number: int, variables: Sequence[Variable]) -> dict[str, Any]:
    """A cluster of a junction tree, with the number that it has in a trace."""
    title = f'<font point-size="9" color="{FAINT_TEXT}">cluster {number}</font>'
    return plain_node(variables[0], "", None) | {"label": f"<{title}<br/>{_names(variables)}>"}


def separator_edge(variables: Sequence[Variable]) -> dict[str, Any]:
    """An edge of a junction tree, with the variables that its two clusters share."""
    box = f'<table border="0" cellpadding="3"><tr><td>{_names(variables)}</td></tr></table>'
    font = {"fontname": FONT, "fontsize": 9, "fontcolor": FAINT_TEXT}
    return {"dir": "none", "label": f"<{box}>", **font}


def _names(variables: Sequence[Variable]) -> str:
    """Their labels, three to a line."""
    texts = [escape(variable.label or variable.name) for variable in variables]
    return ",<br/>".join(", ".join(texts[at : at + 3]) for at in range(0, len(texts), 3))


def colour_of(keyword: str) -> str:
    """The colour of a kind of finding."""
    return _STYLES[keyword].bar


def percentage(probability: float) -> str:
    """A percentage to a tenth, which is never rounded to 0 or to 100."""
    if 0 < probability < 0.0005:
        return "<0.1%"
    if 0.9995 <= probability < 1 - 1e-12:
        return ">99.9%"
    return f"{probability:.1%}"


def _option_text(utilities: Mapping[str, float], option: str, probability: float) -> str:
    """An option's expected utility, in bold if the policy always takes it."""
    if option not in utilities:  # the row for the rest of very many
        return " "
    text = utility_text(utilities[option])
    return f"<b>{text}</b>" if math.isclose(probability, 1) else text


def heading(variable: Variable, keyword: str | None, columns: int) -> str:
    style = _STYLES[keyword]
    text = f"<b>{escape(variable.label or variable.name)}</b>"
    if keyword:
        text += f'<br/><font point-size="8">{style.tag}</font>'
    return f'<tr><td colspan="{columns}" bgcolor="{style.background}">{text}</td></tr>'


def framed(
    rows: Sequence[str], keyword: str | None, background: str, is_round: bool = False
) -> dict[str, Any]:
    width, color = 2 if keyword else 1, _STYLES[keyword].border
    node = {"shape": "plain", "fontname": FONT, "fontsize": 10, "tooltip": " "}
    border = f'border="{width}" color="{color}"'
    if is_round:  # The node then has the outline, and the table has none.
        border = 'border="0"'
        node |= {"shape": "box", "style": "rounded", "margin": 0.07}
        node |= {"penwidth": width, "color": color}
    label = (
        f'<<table {border} bgcolor="{background}" cellborder="0" cellspacing="0" cellpadding="3">'
        f"{''.join(rows)}</table>>"
    )
    return node | {"label": label}


def filled(outline: Sequence[Point], colour: str) -> list[str]:
    """The xdot operations for a polygon of one colour, with no line around it."""
    return [with_text("c", "#00000000"), with_text("C", colour), with_points("P", outline)]


def with_text(operation: str, text: str) -> str:
    return f"{operation} {len(text.encode())} -{text}"


def with_points(operation: str, points: Sequence[Point]) -> str:
    return " ".join([operation, str(len(points)), *(f"{x:.2f} {y:.2f}" for x, y in points)])


def _states_to_show(posterior: Mapping[str, float]) -> list[tuple[str, float]]:
    """Each state with its probability or, of very many, the likeliest and a sum for the rest."""
    by_probability = sorted(posterior, key=lambda state: -posterior[state])
    likeliest = set(by_probability[:_MAX_STATES])
    shown, rest = [], []
    for state, probability in posterior.items():
        if state in likeliest:
            shown.append((state, probability))
        else:
            rest.append(probability)
    if rest:
        shown.append((f"({len(rest)} less likely)", sum(rest)))
    return shown


def _bar(probability: float, colour: str) -> str:
    filled = round(probability * _BAR_WIDTH)
    cells = ""
    for width, fill in ((filled, colour), (_BAR_WIDTH - filled, _EMPTY_BAR)):
        if width:
            cells += f'<td width="{width}" height="9" fixedsize="true" bgcolor="{fill}"></td>'
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'


def printable(text: str) -> str:
    """A user's text, with a space for each character that a picture cannot hold."""
    return _UNPRINTABLE.sub(" ", text)


def escape(text: str) -> str:
    """Wrap a user's text, and escape it for XML and for Graphviz.

    Graphviz reads a backslash as the start of a substitution.
    """
    lines = textwrap.wrap(printable(text), _LINE_LENGTH, break_on_hyphens=False) or [" "]
    escaped = [html.escape(line).replace("\\", "\\\\").replace("]", "&#93;") for line in lines]
    return "<br/>".join(escaped)
