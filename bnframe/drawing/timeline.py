"""Plots each variable's belief over time, one above another, as cards that Graphviz draws.

A discrete variable's states are stacked, so that the height of each band is its probability. A
number has its mean, in a band of two standard deviations on each side.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.answers import Answer
from bnframe.core.network import Network
from bnframe.core.rounding import rounded
from bnframe.core.slices import at_step
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.drawing import cards
from bnframe.drawing.cards import FAINT_TEXT, FONT, GREY_BORDER, escape, with_points, with_text
from bnframe.drawing.graphviz import Diagram, Point
from bnframe.kinds.unrolling import placeholder

_WIDTH, _HEIGHT = 560, 84  # points, of a plot
_LEFT, _RIGHT, _BOTTOM, _TOP = 44, 12, 18, 12  # points, around it
_MOST_COLUMNS = 560  # past which neighbouring steps are averaged
_MOST_TICKS = 12
# Okabe and Ito's colours, but for the orange that marks findings. The last is for all other states.
_COLOURS = ("#0072b2", "#b9dff5", "#009e73", "#f0e442", "#d55e00", "#cc79a7", "#1c2530", "#b8c0c8")
_LEGEND_ROW = 4  # states


def timeline(
    variables: Sequence[Variable],
    answer: Answer,
    steps: int,
    keywords: Mapping[str, str],
) -> Diagram:
    """A card for each process or static variable. `keywords` has each finding's, by its name."""
    nodes, plots = {}, {}
    for variable in variables:
        if variable.name in answer and variable.states:
            nodes[variable.name] = cards.card(
                variable, answer[variable.name], keywords.get(variable.name)
            )
            continue
        is_static = variable.name in answer
        names = [variable.name if is_static else at_step(variable.name, s) for s in range(steps)]
        plots[variable.name] = _Plot(variable, answer, names, keywords)
        nodes[variable.name] = plots[variable.name].card()

    unlinked = [replace(variable, position=None) for variable in variables]
    column = Network(unlinked, {variable.name: placeholder(variable) for variable in unlinked})
    remarks = ["steps run from left to right"]
    for keyword, mark in (("evidence", "orange marks: findings"), ("do", "purple marks: do")):
        if any((found == "do") == (keyword == "do") for found in keywords.values()):
            remarks.append(mark)
    if steps > _MOST_COLUMNS:
        remarks.append("neighbouring steps are averaged, and a band spans all of theirs")
    remarks += [] if answer.exact else ["approximate beliefs"]
    diagram = Diagram(
        column, nodes, {}, in_a_column=True, label="; ".join(remarks), fontname=FONT, fontsize=10
    )
    diagram.paint_behind(" ".join(plot.painted(diagram.box(name)) for name, plot in plots.items()))
    return diagram


class _Plot:
    """One variable's beliefs. `names` has its name in the answer at each step."""

    def __init__(
        self, variable: Variable, answer: Answer, names: Sequence[str], keywords: Mapping[str, str]
    ) -> None:
        self._variable = variable
        self._steps = len(names)
        self._keywords = [keywords.get(name) for name in names]
        self._first = next((step for step, name in enumerate(names) if name in answer), len(names))
        posteriors = [answer[name] for name in names[self._first :]]
        if variable.continuous:
            figures = np.array([(each.mean, each.sd) for each in posteriors]).reshape(-1, 2)
        else:
            rows = [list(each.values()) for each in posteriors]
            figures = self._likeliest_states(np.reshape(rows, (-1, len(variable.states))))
        self._figures = figures
        self._left = self._bottom = 0.0

    def card(self) -> dict[str, Any]:
        """The node, with a legend and with room for what is `painted`."""
        if self._variable.continuous:
            legend = (
                '<font point-size="9">the mean, and two standard deviations on each side</font>'
            )
        else:
            keys = [
                f'<font color="{colour}">&#9632;</font> {escape(state)}'
                for state, colour in zip(self._states, _COLOURS)
            ]
            starts = range(0, len(keys), _LEGEND_ROW)
            legend = "<br/>".join("     ".join(keys[at : at + _LEGEND_ROW]) for at in starts)
        size = f'width="{_LEFT + _WIDTH + _RIGHT}" height="{_BOTTOM + _HEIGHT + _TOP}"'
        rows = [
            cards.heading(self._variable, None, columns=1),
            f'<tr><td bgcolor="white">{legend}</td></tr>',
            f"<tr><td {size}></td></tr>",
        ]
        return cards.framed(rows, None, background="transparent")

    def painted(self, box: Any) -> str:
        """The xdot operations that draw the plot on its card."""
        self._left = (box.left + box.right - _WIDTH + _LEFT - _RIGHT) / 2
        self._bottom = box.bottom + _BOTTOM
        operations = []
        if len(self._figures):
            operations += self._band() if self._variable.continuous else self._stack()
        operations += self._marks()
        corners = [self._at(0, 1), self._at(0, 0), self._at(self._steps, 0)]
        operations += [with_text("c", GREY_BORDER), with_points("L", corners)]
        spacing = _round_number_above(self._steps / _MOST_TICKS)
        for step in range(0, self._steps, spacing):
            x, y = self._at(step + 0.5, 0)
            operations += [with_text("c", GREY_BORDER), with_points("L", [(x, y), (x, y - 3)])]
            operations.append(_text(f"{step:,}", (x, y - 12), align=0))
        return " ".join(operations)

    def _likeliest_states(self, probabilities: Array) -> Array:
        """The probabilities of as many states as there are colours, with a last for the others."""
        states = list(self._variable.states)
        self._states = states
        if len(states) <= len(_COLOURS):
            return probabilities
        kept = np.sort(np.argsort(-probabilities.sum(axis=0), kind="stable")[: len(_COLOURS) - 1])
        self._states = [*(states[each] for each in kept), f"({len(states) - len(kept)} more)"]
        return np.column_stack([probabilities[:, kept], 1 - probabilities[:, kept].sum(axis=1)])

    def _columns(self, figures: Array) -> tuple[Any, Array]:
        """The steps at which the plot's columns begin and end, and each one's mean figures."""
        count = min(len(figures), _MOST_COLUMNS)
        edges = np.linspace(0, len(figures), count + 1).round().astype(int)
        means = np.add.reduceat(figures, edges[:-1]) / np.diff(edges)[:, None]
        return self._first + edges, means

    def _stack(self) -> list[str]:
        edges, probabilities = self._columns(self._figures)
        tops = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]  # The first state is at the top.
        operations = []
        for heights, colour in zip(tops.T, _COLOURS):
            outline = [self._at(edges[0], 0)]
            for start, stop, height in zip(edges, edges[1:], heights):
                outline += [self._at(start, height), self._at(stop, height)]
            outline.append(self._at(edges[-1], 0))
            operations += cards.filled(outline, colour)
        return [*operations, self._label("0%", 0), self._label("50%", 0.5), self._label("100%", 1)]

    def _band(self) -> list[str]:
        means, sds = self._figures.T
        edges, mean_line = self._columns(means[:, None])
        starts = edges[:-1] - self._first
        lowest = np.minimum.reduceat(means - 2 * sds, starts)
        highest = np.maximum.reduceat(means + 2 * sds, starts)
        lines = np.column_stack([lowest, mean_line, highest])
        low, high = lines.min(), lines.max()
        spread = high - low or max(abs(high), 1)
        middle = (low + high) / 2
        centres = (edges[:-1] + edges[1:]) / 2
        below, mean, above = (
            [self._at(step, 0.5 + (value - middle) / spread) for step, value in zip(centres, line)]
            for line in lines.T
        )
        operations = cards.filled(below + above[::-1], _COLOURS[1])
        operations.append(with_text("c", _COLOURS[0]))
        operations.append(with_points("L", mean * 2 if len(mean) == 1 else mean))
        for height in (0, 0.5, 1):
            text = rounded(middle + (height - 0.5) * spread, spread, digits=2)
            operations.append(self._label(text, height))
        return operations

    def _marks(self) -> list[str]:
        """A bar above each run of steps that have findings, or interventions."""
        operations = []
        for is_do in (False, True):
            has_mark = [each is not None and (each == "do") == is_do for each in self._keywords]
            width = math.ceil(self._steps / _MOST_COLUMNS)
            marked = np.logical_or.reduceat(has_mark, np.arange(0, self._steps, width))
            ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)) * width
            colour = cards.colour_of("do" if is_do else "evidence")
            for start, stop in ends.clip(0, self._steps).reshape(-1, 2):
                corners = (start, 1.03), (stop, 1.03), (stop, 1.09), (start, 1.09)
                operations += cards.filled([self._at(*corner) for corner in corners], colour)
        return operations

    def _label(self, text: str, height: float) -> str:
        x, y = self._at(0, height)
        return _text(text, (x - 4, y - 3), align=1)

    def _at(self, step: float, height: float) -> Point:
        return self._left + _WIDTH * step / self._steps, self._bottom + _HEIGHT * height


def _text(text: str, at: Point, align: int) -> str:
    """Small text that is centred on a point if `align` is 0, and ends there if it is 1."""
    font = with_text("F 8", FONT)
    place = f"T {at[0]:.1f} {at[1]:.1f} {align} {4.5 * len(text):.0f}"
    return f"{with_text('c', FAINT_TEXT)} {font} {with_text(place, text)}"


def _round_number_above(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is at least this."""
    power = 10 ** max(math.floor(math.log10(least)), 0)
    return int(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least))
