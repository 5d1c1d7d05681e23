"""A sheet for charts, on which Graphviz paints lines, bars and text by its xdot language."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bnframe.core.network import Network
from bnframe.drawing.cards import (
    FAINT_TEXT,
    FONT,
    GREY_BORDER,
    filled,
    printable,
    with_points,
    with_text,
)
from bnframe.drawing.graphviz import Diagram, Point

LEFT, CENTRE, RIGHT = -1, 0, 1
"""Which end of a text stands at its point."""

INK = "#1c2530"
_GRID = "#e3e7eb"
_CHARACTER_WIDTH = 0.56  # of the font's size, on average


class Sheet:
    """A sheet of some size, in points, with y growing upwards from its lower left corner."""

    def __init__(self, width: float, height: float) -> None:
        name = "sheet"
        inches = {"width": width / 72, "height": height / 72}
        node = {"shape": "box", "style": "invis", "label": "", "fixedsize": "true", **inches}
        self._diagram = Diagram(Network().add(name, [name], [1]), {name: node}, {})
        box = self._diagram.box(name)
        self._corner = box.left, box.bottom
        self._operations: list[str] = []

    def line(self, points: Sequence[Point], colour: str, width: float = 1) -> None:
        self._operations += [with_text("S", f"setlinewidth({width})"), with_text("c", colour)]
        self._operations.append(with_points("L", [self._placed(point) for point in points]))

    def bar(self, corner: Point, opposite: Point, colour: str) -> None:
        corners = corner, (opposite[0], corner[1]), opposite, (corner[0], opposite[1])
        self._operations += filled([self._placed(point) for point in corners], colour)

    def dot(self, centre: Point, radius: float, colour: str) -> None:
        x, y = self._placed(centre)
        self._operations += [with_text("c", "#00000000"), with_text("C", colour)]
        self._operations.append(f"E {x:.1f} {y:.1f} {radius:.1f} {radius:.1f}")

    def text(self, text: str, at: Point, align: int, size: int = 10, colour: str = INK) -> None:
        x, y = self._placed(at)
        place = f"T {x:.1f} {y:.1f} {align} {text_width(text, size):.0f}"
        self._operations += [with_text("c", colour), with_text(f"F {size}", FONT)]
        # Some versions of Graphviz do not count a backslash, and so read on past the text's end.
        spare = " " * text.count("\\")
        self._operations.append(with_text(place, printable(text) or " ") + spare)

    def finished(self) -> Diagram:
        self._diagram.paint_behind(" ".join(self._operations))
        return self._diagram

    def _placed(self, point: Point) -> Point:
        return self._corner[0] + point[0], self._corner[1] + point[1]


@dataclass(frozen=True)
class Square:
    """A part of a sheet in which both axes run from 0 to 1."""

    sheet: Sheet
    corner: Point
    side: float

    def at(self, x: float, y: float) -> Point:
        return self.corner[0] + x * self.side, self.corner[1] + y * self.side

    def frame(self, title: str, across: str, up: str) -> None:
        """Draw the grid, the diagonal and the labels."""
        sheet, (left, bottom) = self.sheet, self.corner
        for tick in (0, 0.25, 0.5, 0.75, 1):
            sheet.line([self.at(tick, 0), self.at(tick, 1)], _GRID)
            sheet.line([self.at(0, tick), self.at(1, tick)], _GRID)
            x, y = self.at(tick, tick)
            sheet.text(f"{tick:g}", (x, bottom - 13), CENTRE, 9, FAINT_TEXT)
            sheet.text(f"{tick:g}", (left - 5, y - 3), RIGHT, 9, FAINT_TEXT)
        sheet.line([self.at(0, 0), self.at(1, 1)], GREY_BORDER)
        top = bottom + self.side
        sheet.text(across, (left + self.side / 2, bottom - 28), CENTRE, 9, FAINT_TEXT)
        sheet.text(up, (left - 22, top + 9), LEFT, 9, FAINT_TEXT)
        sheet.text(title, (left - 22, top + 26), LEFT, 12)


def text_width(text: str, size: int = 10) -> float:
    """About how wide a text is. Graphviz does not measure what it only paints."""
    return _CHARACTER_WIDTH * size * sum(1 if ord(each) < 0x2E80 else 2 for each in text)
