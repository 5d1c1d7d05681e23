"""How networks, tables, gates and answers show in a notebook."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from html import escape

from bnframe.core.answers import Answer
from bnframe.core.errors import BnframeError
from bnframe.core.gates import NoisyMax
from bnframe.core.network import Network
from bnframe.core.tables import Array, Table
from bnframe.core.variables import Variable
from bnframe.drawing.cards import percentage

_MAX_ROWS = 200


def render(thing: object) -> str | None:
    """A network as SVG, or a table, a gate or an answer as HTML. None means plain text."""
    if isinstance(thing, Network):
        return network_svg(thing)
    if isinstance(thing, Table):
        return table_html(thing.family, thing)
    if isinstance(thing, NoisyMax) and thing.family:
        return gate_html(thing)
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
    """A full table, with a row for each combination of the parents' states."""
    *parents, child = family
    numbers = table.reshape(-1, len(child.states))
    combinations = itertools.product(*(parent.states for parent in parents))
    rows = [_header([parent.name for parent in parents], child)]
    for combination, row in zip(combinations, numbers[:_MAX_ROWS]):
        rows.append(_row(combination, row))
    return _table(rows, _rows_left_out(len(numbers)))


def gate_html(gate: NoisyMax) -> str:
    """A gate's own parameters, with a row for each state of each cause and one for the leak."""
    *parents, child = gate.family
    causes = [(parent.name, state) for parent in parents for state in parent.states]
    rows = [_header(["cause", "state"], child)]
    for cause, row in zip(causes[:_MAX_ROWS], gate.rows):
        rows.append(_row(cause, row))
    rows.append(_row(["(leak)", ""], gate.leak))

    ranking = " > ".join(child.states[state] for state in gate.order)
    caption = (
        "A noisy-MAX gate: each row is the effect of one cause alone, "
        f"and {child.name} takes the strongest ({ranking})"
    )
    left_out = _rows_left_out(len(causes))
    return _table(rows, f"{caption}; {left_out}" if left_out else caption)


def answer_html(answer: Answer) -> str:
    """Each posterior as percentages and bars."""
    errors = answer.standard_errors
    rows = []
    for name, posterior in answer.items():
        label = name
        for state, probability in posterior.items():
            number = percentage(probability)
            if errors:
                number += f" ± {errors[name][state]:.1%}"
            bar = f'<div style="width:{probability:.1%};height:.8em;background:#0072b2"></div>'
            labels = _cells("th", [label]) + _cells("td", [state])
            rows.append(f'{labels}<td>{number}</td><td style="width:12em">{bar}</td>')
            label = ""  # a variable is named only beside its first state
    return _table(rows, f"{'exact' if answer.exact else 'approximate'}, by {answer.backend}")


def _header(labels: Sequence[str], child: Variable) -> str:
    return _cells("th", [*labels, *(f"{child.name}={state}" for state in child.states)])


def _row(labels: Iterable[str], probabilities: Array) -> str:
    return _cells("th", labels) + _cells("td", [f"{number:.6g}" for number in probabilities])


def _rows_left_out(count: int) -> str:
    return f"{count - _MAX_ROWS:,} more rows are not shown" if count > _MAX_ROWS else ""


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _table(rows: Iterable[str], caption: str) -> str:
    below = f'<caption style="caption-side:bottom">{escape(caption)}</caption>' if caption else ""
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{below}{body}</table>'
