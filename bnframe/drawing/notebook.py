"""How networks, distributions and answers show in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape

from bnframe.core.answers import Answer
from bnframe.core.equations import Equation
from bnframe.core.errors import BnframeError
from bnframe.core.mixtures import Mixture
from bnframe.core.network import Network
from bnframe.core.rounding import rounded, utility_text
from bnframe.core.tabulation import Tabular, tabulate
from bnframe.core.traces import Stage, rows_not_shown, shown_table
from bnframe.decisions.policies import as_text, option_label
from bnframe.decisions.strategy import Strategy
from bnframe.drawing.cards import percentage
from bnframe.drawing.densities import DensityPlot, density_plots
from bnframe.querying.scenarios import Scenarios, side_by_side

_MAX_ROWS = 200
_BLUE = "#0072b2"
_PLOT_WIDTH, _PLOT_HEIGHT = 170, 36  # pixels


def render(thing: object) -> str | None:
    """A network as SVG, or a distribution or an answer as HTML. None means plain text."""
    if isinstance(thing, Network):
        return network_svg(thing)
    if isinstance(thing, Tabular):
        return distribution_html(thing)
    if isinstance(thing, Strategy):
        return strategy_html(thing)
    if isinstance(thing, Scenarios):
        return scenarios_html(thing)
    if isinstance(thing, Mixture):
        return _table([_density_cells(thing, None)], "")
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


def distribution_html(distribution: Tabular, most_rows: int = _MAX_ROWS) -> str:
    """A distribution of any kind, with what its reader needs to know in the caption."""
    tabulation = tabulate(distribution)
    rows = []
    if isinstance(distribution, Equation):
        name, text = distribution.family[-1].name, escape(str(distribution.tree))
        rows.append(_cells("th", [name]) + f"<td><code>= {text}</code></td>")
    if tabulation.columns:
        rows.append(_cells("th", [*tabulation.keys, *tabulation.columns]))
    labels = len(tabulation.keys)
    for texts in tabulation.texts(most_rows):
        rows.append(_cells("th", texts[:labels]) + _cells("td", texts[labels:]))
    left_out = _rows_left_out(len(tabulation.numbers), most_rows)
    return _table(rows, f"{tabulation.note} {left_out}".strip())


def strategy_html(strategy: Strategy) -> str:
    """The expected utilities, and a table for each policy."""
    title = "best policy" if strategy.exact else "local optimum"
    utilities = {title: strategy.expected_utility}
    for decision, options in strategy.options.items():
        for option, utility in options.items():
            utilities[option_label(decision, option, strategy.policy[decision])] = utility
    rows = [_cells("th", ["", "expected utility"])]
    for label, utility in utilities.items():
        rows.append(_cells("th", [label]) + _cells("td", [utility_text(utility)]))
    tables = [_table(rows, "")]
    for decision, situations in strategy.policy.items():
        head, texts = as_text(decision, situations[:_MAX_ROWS])
        rows = [_cells("th", head), *(_cells("td", each) for each in texts)]
        tables.append(_table(rows, _rows_left_out(len(situations))))
    return "".join(tables)


def answer_html(answer: Answer) -> str:
    """Each posterior as percentages and bars or, if it is continuous, as a density."""
    errors = answer.standard_errors
    rows = []
    for name, posterior in answer.items():
        if isinstance(posterior, Mixture):
            its_errors = errors[name] if errors else None
            rows.append(_cells("th", [name]) + _density_cells(posterior, its_errors))
            continue
        label = name
        for state, probability in posterior.items():
            number = escape(percentage(probability))
            if errors:
                number += f" ± {errors[name][state]:.1%}"
            if answer.intervals:
                number += escape(
                    f" ({' to '.join(map(percentage, answer.intervals[name][state]))})"
                )
            bar = f'<div style="width:{probability:.1%};height:.8em;background:{_BLUE}"></div>'
            labels = _cells("th", [label]) + _cells("td", [state])
            rows.append(f'{labels}<td>{number}</td><td style="width:12em">{bar}</td>')
            label = ""  # a variable is named only beside its first state
    beliefs = _table(rows, f"{'exact' if answer.exact else 'approximate'}, by {answer.backend}")
    return "".join(map(_stage_html, answer.trace or ())) + beliefs


def _stage_html(stage: Stage) -> str:
    table = shown_table(stage)
    rows = [_cells("td" if place else "th", row) for place, row in enumerate(table)]
    text = f"<h4>{escape(stage.title)}</h4><p>{escape(stage.text)}</p>"
    return text + (_table(rows, rows_not_shown(stage)) if rows else "")


def scenarios_html(scenarios: Scenarios) -> str:
    """The answers side by side, with a column for each scenario."""

    def write(figure: float, sd: float | None) -> str:
        return percentage(figure) if sd is None else rounded(figure, sd)

    rows = [_cells("th", ["", "", *scenarios.findings])]
    for texts in side_by_side(scenarios, write):
        rows.append(_cells("th", texts[:2]) + _cells("td", texts[2:]))
    return _table(rows, "")


def _density_cells(mixture: Mixture, errors: Mapping[str, float] | None) -> str:
    [plot] = density_plots(mixture)
    captions = list(plot.captions)
    if errors and any(errors.values()):
        captions.append(f"standard errors {errors['mean']:.2g} and {errors['sd']:.2g}")
    return f'<td colspan="2">{"<br>".join(map(escape, captions))}</td><td>{_plot_svg(plot)}</td>'


def _plot_svg(plot: DensityPlot) -> str:
    def at(x: float, y: float) -> str:
        return f"{x * _PLOT_WIDTH:.1f},{(1 - y) * _PLOT_HEIGHT:.1f}"

    shapes = []
    if plot.heights:
        curve = [at((step + 0.5) / len(plot.heights), y) for step, y in enumerate(plot.heights)]
        shapes.append(f'<path d="M{at(0, 0)} {" ".join(curve)} {at(1, 0)}" fill-opacity=".33"/>')
    for place, height in plot.stems:
        shapes.append(f'<path d="M{at(place, 0)} {at(place, height)}"/>')
        shapes.append(f'<circle r="2" transform="translate({at(place, height)})"/>')
    shapes.append(f'<path d="M{at(0, 0)} {at(1, 0)}" stroke="#8a97a5"/>')
    for text, x, anchor in zip(plot.ends, (0, _PLOT_WIDTH), ("start", "end")):
        shapes.append(
            f'<text x="{x}" y="{_PLOT_HEIGHT + 12}" text-anchor="{anchor}" font-size="10" '
            f'fill="currentColor" stroke="none">{text}</text>'
        )
    width, height = _PLOT_WIDTH + 6, _PLOT_HEIGHT + 18  # with room for the dots and the labels
    return (
        f'<svg width="{width}" height="{height}" viewBox="-3 -3 {width} {height}" '
        f'fill="{_BLUE}" stroke="{_BLUE}">{"".join(shapes)}</svg>'
    )


def _rows_left_out(count: int, shown: int = _MAX_ROWS) -> str:
    return f"{count - shown:,} more rows are not shown" if count > shown else ""


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _table(rows: Iterable[str], caption: str) -> str:
    below = f'<caption style="caption-side:bottom">{escape(caption)}</caption>' if caption else ""
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{below}{body}</table>'
