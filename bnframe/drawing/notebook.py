"""How networks, tables and answers show in a notebook."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from html import escape

from bnframe.core.answers import Answer
from bnframe.core.errors import BnframeError
from bnframe.core.network import Network
from bnframe.core.tables import Array, Table
from bnframe.core.variables import Variable
from bnframe.drawing.cards import percentage

_MAX_ROWS = 200


def render(thing: object) -> str | None:
    """A network as SVG, or a table or an answer as HTML."""
    if isinstance(thing, Network):
        return network_svg(thing)
    if isinstance(thing, Table):
        return table_html(thing.family, thing)
    if isinstance(thing, Answer):
        return answer_html(thing)
    return None


def network_svg(network: Network) -> str | None:
    """The picture or, if it cannot be drawn, nothing, so that the notebook shows plain text."""
    from bnframe.drawing.picture import draw

    try:
        return draw(network).render().decode()
    except BnframeError:
        return None


def table_html(family: Sequence[Variable], table: Array) -> str:
    *parents, child = family
    head = _cells("th", [*(p.name for p in parents), *(f"{child.name}={s}" for s in child.states)])
    rows = table.reshape(-1, len(child.states))
    keys = itertools.product(*(parent.states for parent in parents))
    body = [
        _cells("th", key) + _cells("td", (f"{p:.6g}" for p in row))
        for key, row in zip(keys, rows[:_MAX_ROWS])
    ]
    rest = f"{len(rows) - _MAX_ROWS:,} more rows are not shown" if len(rows) > _MAX_ROWS else ""
    return _table([head, *body], rest)


def answer_html(answer: Answer) -> str:
    rows, errors = [], answer.standard_errors
    for name, posterior in answer.items():
        for place, (state, p) in enumerate(posterior.items()):
            error = f" ± {errors[name][state]:.1%}" if errors else ""
            bar = f'<div style="width:{p:.1%};height:.8em;background:#0072b2"></div>'
            labels = _cells("th", ["" if place else name]) + _cells("td", [state])
            rows.append(f'{labels}<td>{percentage(p)}{error}</td><td style="width:12em">{bar}</td>')
    return _table(rows, f"{'exact' if answer.exact else 'approximate'}, by {answer.backend}")


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _table(rows: Iterable[str], caption: str) -> str:
    below = f'<caption style="caption-side:bottom">{escape(caption)}</caption>' if caption else ""
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{below}{body}</table>'
