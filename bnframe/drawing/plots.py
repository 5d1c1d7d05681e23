"""`plot`: a tornado for a sensitivity analysis, and calibration and ROC curves for classifiers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from bnframe.core.errors import DeclinedError, OptionError, listing
from bnframe.core.expressions import shortened
from bnframe.core.rounding import rounded
from bnframe.core.values import truth_of
from bnframe.diagnosis.sensitivity import Sensitivity
from bnframe.drawing.cards import FAINT_TEXT, GREY_BORDER
from bnframe.drawing.charts import CENTRE, INK, LEFT, RIGHT, Sheet, Square, text_width
from bnframe.drawing.graphviz import Diagram
from bnframe.drawing.picture import Picture, format_for, saved
from bnframe.files.streams import PathLike
from bnframe.learning.evaluation import Evaluation

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#1c2530", "#8a97a5")
_LOWERED, _RAISED = _COLOURS[:2]
_MOST_BARS = 100
_LONGEST_LABEL = 110  # characters
_BARS_WIDTH, _ROW_HEIGHT, _FIGURE_WIDTH = 300, 20, 60  # points
_SIDE, _GAP = 240, 60  # points, of a square chart and before it


def plot(
    result: Sensitivity | Evaluation | Sequence[Evaluation], out: PathLike | None = None
) -> Picture:
    """Plot the result of `Engine.sensitivity` or of `evaluate`.

    Args:
        result: A sensitivity analysis gives a tornado. An evaluation with a discrete class gives
            its calibration and its ROC curve, and a list of them gives those together.
        out: An .svg, .png or .pdf file to write the picture to.

    Returns:
        A picture, which a notebook shows, and whose `render` gives the bytes of a file.

    Raises:
        PluginError: The `draw` extra is not installed.
        FormatError: `out` has another extension, or cannot be written.
        DeclinedError: The result has nothing to plot.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> result = engine.sensitivity("Burglary", "yes", evidence={"Alarm": "yes"})
        >>> b"P(Earthquake=yes)" in bf.plot(result, "tornado.svg").render()
        True
    """
    format = format_for(out)
    if isinstance(result, Sensitivity):
        return saved(Picture(_tornado(result)), out, format)
    evaluations: list[Any] = list(result) if isinstance(result, list | tuple) else [result]
    if not evaluations or not all(isinstance(each, Evaluation) for each in evaluations):
        raise OptionError(
            f"plot takes the result of sensitivity or evaluate, not {result!r:.60}; draw takes a "
            "network"
        )
    return saved(Picture(_curves(evaluations)), out, format)


class _Bar(NamedTuple):
    label: str
    lowered: float
    raised: float


def _tornado(result: Sensitivity) -> Diagram:
    """A bar for each entry, from the posterior as it is to that with the entry moved."""
    bars = []
    for entry in result.entries:
        if entry.lowered is not None and entry.raised is not None:
            label = f"{shortened(str(entry), _LONGEST_LABEL)} = {entry.value:.3g}"
            bars.append(_Bar(label, entry.lowered, entry.raised))
    if not bars:
        raise DeclinedError("this posterior depends on no entry, so there is no tornado to plot")
    bars = sorted(bars, key=lambda bar: -abs(bar.raised - bar.lowered))[:_MOST_BARS]

    ends = [end for bar in bars for end in bar[1:]]
    low, span = min(ends), (max(ends) - min(ends)) or 1.0
    left = max(text_width(bar.label) for bar in bars) + _FIGURE_WIDTH
    top = _ROW_HEIGHT * (len(bars) + 1)
    given = f" | {listing(result.findings, 4)}" if result.findings else ""
    event = shortened(f"{result.target}={result.state}{given}", _LONGEST_LABEL)
    title = f"P({event}) = {result.probability:.4g}"
    sheet = Sheet(max(left + _BARS_WIDTH + _FIGURE_WIDTH, text_width(title, 12)), top + 45)

    def x_of(probability: float) -> float:
        return left + _BARS_WIDTH * (probability - low) / span

    centre = x_of(result.probability)
    for place, bar in enumerate(bars):
        y = top - _ROW_HEIGHT * (place + 1)
        sheet.text(bar.label, (left - _FIGURE_WIDTH, y + 3), RIGHT)
        sheet.bar((centre, y), (x_of(bar.lowered), y + 13), _LOWERED)
        sheet.bar((centre, y), (x_of(bar.raised), y + 13), _RAISED)
        for end, side in ((min(bar[1:]), RIGHT), (max(bar[1:]), LEFT)):
            sheet.text(rounded(end, span), (x_of(end) - 4 * side, y + 3), side, 9, FAINT_TEXT)
    sheet.line([(centre, _ROW_HEIGHT - 6), (centre, top)], INK)
    sheet.text(rounded(result.probability, span), (centre, 3), CENTRE, 9, FAINT_TEXT)

    sheet.text(title, (0, top + 30), LEFT, 12)
    for x, colour, word in ((0, _LOWERED, "lowered"), (190, _RAISED, "raised")):
        sheet.bar((x, top + 10), (x + 9, top + 19), colour)
        sheet.text(f"with the entry {word} by {result.spread:g}", (x + 14, top + 11), LEFT, 9)
    return sheet.finished()


class _Series(NamedTuple):
    """The curves of one class in one evaluation."""

    label: str
    area: float
    calibration: Sequence[tuple[float, float, float]]
    roc: Sequence[tuple[float, float]]


def _curves(evaluations: Sequence[Evaluation]) -> Diagram:
    """The calibration beside the ROC curve, with a key below them."""
    series = [each for evaluation in evaluations for each in _series_of(evaluation)]
    left_out = len(series) - len(_COLOURS)
    if left_out > 0:
        series = sorted(series, key=lambda each: each.area)[: len(_COLOURS)]
    key_height = 14 * (len(series) + (left_out > 0))
    sheet = Sheet(2 * (_SIDE + _GAP), key_height + _SIDE + 85)
    calibration = Square(sheet, (_GAP / 2, key_height + 42), _SIDE)
    roc = Square(sheet, (_SIDE + 1.7 * _GAP, key_height + 42), _SIDE)
    calibration.frame(
        "Calibration", "predicted probability", "share that was so; larger dots have more rows"
    )
    roc.frame("ROC curve", "false positive rate", "true positive rate")

    for place, (each, colour) in enumerate(zip(series, _COLOURS)):
        points = [calibration.at(predicted, share) for predicted, share, _ in each.calibration]
        total = sum(rows for _, _, rows in each.calibration)
        if len(points) > 1:
            sheet.line(points, colour, 1.3)
        for point, (_, _, rows) in zip(points, each.calibration):
            sheet.dot(point, 1.5 + 7 * math.sqrt(rows / total), colour)
        sheet.line([roc.at(*point) for point in each.roc], colour, 1.6)
        y = key_height - 14 * place - 10
        sheet.bar((_GAP / 2, y), (_GAP / 2 + 9, y + 9), colour)
        sheet.text(shortened(each.label, 90), (_GAP / 2 + 14, y + 1), LEFT)
    if left_out > 0:
        sheet.text(
            f"{left_out:,} more, with a higher AUC, are not drawn",
            (_GAP / 2, 4),
            LEFT,
            9,
            GREY_BORDER,
        )
    return sheet.finished()


def _series_of(evaluation: Evaluation) -> list[_Series]:
    """Each class against the rest. Two classes mirror each other, so only one is drawn."""
    if not evaluation.roc or not evaluation.calibration:
        raise DeclinedError(
            "calibration and ROC curves need a `class_variable` with states, of which the rows "
            "have at least two"
        )
    states = list(evaluation.roc)
    if len(evaluation.confusion or ()) == 2:
        states = [max(reversed(states), key=lambda state: truth_of(state) is True)]
    series = []
    for state in states:
        roc = evaluation.roc[state]
        area = sum((x - x0) * (y + y0) / 2 for (x0, y0), (x, y) in itertools.pairwise(roc))
        area = evaluation.auc if len(states) == 1 and evaluation.auc is not None else area
        learner = f"{evaluation.learner}, " if evaluation.learner else ""
        label = f"{learner}class {state}: AUC {area:.3f}"
        series.append(_Series(label, area, evaluation.calibration[state], roc))
    return series
