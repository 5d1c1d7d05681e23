"""How a variable looks, in Graphviz's HTML-like labels."""

from __future__ import annotations

import html
import re
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from bnframe.core.variables import Variable

FONT = "Helvetica,Arial,sans-serif"

_BAR = 64  # points
_MAX_STATES = 24
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class _Look(NamedTuple):
    tint: str
    bar: str
    tag: str


# Okabe and Ito's colours, which colour-blind readers can tell apart; each also has its word.
_LOOKS = {
    None: _Look("#e8eef4", "#0072b2", ""),
    "evidence": _Look("#fbe3b0", "#e69f00", "observed"),
    "likelihood": _Look("#fdf1d7", "#e69f00", "likelihood"),
    "fixed": _Look("#fdf1d7", "#e69f00", "fixed"),
    "do": _Look("#f0d3e4", "#b04a86", "do"),
}


def card(variable: Variable, posterior: Mapping[str, float], kind: str | None) -> dict[str, Any]:
    """A node with a bar and a percentage for each state, or for the likeliest of very many."""
    look = _LOOKS[kind]
    shown = set(sorted(posterior, key=lambda state: -posterior[state])[:_MAX_STATES])
    rows = [(state, p) for state, p in posterior.items() if state in shown]
    if rest := [p for state, p in posterior.items() if state not in shown]:
        rows.append((f"({len(rest)} more)", sum(rest)))
    tag = f'<br/><font point-size="8">{look.tag}</font>' if look.tag else ""
    cells = "".join(
        f'<tr><td align="left" balign="left">{_text(state)}</td>'
        f'<td align="right" width="40">{percentage(p)}</td><td>{_bar(p, look.bar)}</td></tr>'
        for state, p in rows
    )
    label = (
        f'<<table border="{2 if kind else 1}" color="{look.bar if kind else "#8a97a5"}" '
        'bgcolor="white" cellborder="0" cellspacing="0" cellpadding="3"><tr><td colspan="3" '
        f'bgcolor="{look.tint}"><b>{_text(variable.label or variable.name)}</b>{tag}</td></tr>'
        f"{cells}</table>>"
    )
    return {"shape": "plain", "label": label, "fontname": FONT, "fontsize": 10, "tooltip": " "}


def oval(variable: Variable, finding: str, kind: str | None) -> dict[str, Any]:
    """A node with only a name, and its finding if it has one."""
    look = _LOOKS[kind]
    tag = (
        f'<br/><font point-size="9">{look.tag}{": " * bool(finding)}{_text(finding)}</font>'
        if kind
        else ""
    )
    return {
        "label": f"<{_text(variable.label or variable.name)}{tag}>",
        "shape": "box",
        "style": "filled,rounded",
        "height": 0.35,
        "fillcolor": look.tint,
        "color": look.bar if kind else "#8a97a5",
        "fontname": FONT,
        "fontsize": 11,
        "tooltip": " ",
    }


def percentage(p: float) -> str:
    """To a tenth, but never 0 or 100 unless it is so."""
    text = "<0.1%" if 0 < p < 0.0005 else ">99.9%" if 0.9995 <= p < 1 - 1e-12 else f"{p:.1%}"
    return html.escape(text)


def _bar(p: float, colour: str) -> str:
    filled = round(p * _BAR)
    parts = ((filled, colour), (_BAR - filled, "#eceff2"))
    cells = (
        f'<td width="{w}" height="9" fixedsize="true" bgcolor="{c}"></td>' for w, c in parts if w
    )
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'


def _text(text: str) -> str:
    """Escaped for XML, and for Graphviz, which reads a backslash as the start of a substitution."""
    lines = textwrap.wrap(_UNPRINTABLE.sub(" ", text), 32, break_on_hyphens=False) or [" "]
    return "<br/>".join(
        html.escape(line).replace("\\", "\\\\").replace("]", "&#93;") for line in lines
    )
