"""Placing a network's nodes, by Graphviz or from the positions that its file stored."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.core.errors import TooLargeError, missing_extra, muted
from bnframe.core.limits import MAX_DRAWN
from bnframe.core.network import Network

_POINTS = 72  # to Graphviz's inch
_GAP = 22  # points between nodes placed from stored positions
_MARGIN = 0.2  # inches
_PAGE = 1500  # points of width, past which text is too small to read when fitted to a page
_LARGE = 250  # nodes, past which a tidier layout takes too long
_LOCK = threading.Lock()  # Graphviz keeps its state in globals

Point = tuple[float, float]


@dataclass(frozen=True)
class Layout:
    """Each variable's centre and each arc's cubic Bézier points, in points with y downwards.

    An arc's last point is the tip of its arrow, which lies just past the end of the curve.
    """

    centres: dict[str, Point]
    arcs: dict[tuple[str, str], list[Point]]


def layout(network: Network, sizes: Mapping[str, Sequence[float]]) -> Layout:
    """Place boxes of these widths and heights so that none overlap. Needs the `draw` extra."""
    boxes = {
        name: {"shape": "box", "label": "", "width": w / _POINTS, "height": h / _POINTS}
        for name, (w, h) in sizes.items()
    }
    diagram = Diagram(network, boxes, {})
    return Layout(
        {name: _points(diagram.node(name)["pos"])[0] for name in sizes},
        {arc: _points(diagram.arc(*arc)["pos"]) for arc in diagram.arcs},
    )


class Diagram:
    """A graph of some of a network's variables, each with Graphviz attributes, laid out."""

    def __init__(
        self,
        network: Network,
        nodes: Mapping[str, Mapping[str, Any]],
        arcs: Mapping[tuple[str, str], Mapping[str, Any]],
        **settings: Any,
    ) -> None:
        try:
            import pygraphviz
        except ImportError:
            raise missing_extra("draw", "drawing") from None
        self.arcs = [(a, b) for a, b in network.arcs if a in nodes and b in nodes]
        if len(nodes) > MAX_DRAWN or len(self.arcs) > 2 * MAX_DRAWN:
            raise TooLargeError(
                f"a picture holds {MAX_DRAWN:,} variables and {2 * MAX_DRAWN:,} arcs; "
                "draw a part with --around"
            )
        # Users' names stay out of Graphviz's identifiers, where they would need its escapes.
        self._ids = {name: f"n{number}" for number, name in enumerate(nodes)}
        graph = self._graph = pygraphviz.AGraph(directed=True, name="network")
        graph.graph_attr.update(
            nodesep=0.3, ranksep=0.6, pad=_MARGIN, outputorder="edgesfirst", **settings
        )
        graph.edge_attr.update(color="#6b7785", arrowsize=0.8)
        hurried = len(nodes) > _LARGE or len(self.arcs) > 2 * _LARGE
        if hurried:
            graph.graph_attr.update(nslimit=1, nslimit1=2, mclimit=0.3, splines="line")
        for name, attributes in nodes.items():
            graph.add_node(self._ids[name], **attributes)
        for a, b in self.arcs:
            graph.add_edge(self._ids[a], self._ids[b], **arcs.get((a, b), {}))
        stored = [network[name].position for name in nodes]
        with _LOCK, muted(RuntimeWarning):
            graph.layout("dot")
            if len(nodes) > 1 and None not in stored and len(set(stored)) == len(stored):
                self._follow(np.array(stored), "line" if hurried else "true")
            elif not hurried:
                self._turn_if_too_wide()

    def node(self, name: str) -> Any:
        return self._graph.get_node(self._ids[name]).attr

    def arc(self, parent: str, child: str) -> Any:
        return self._graph.get_edge(self._ids[parent], self._ids[child]).attr

    @property
    def inches(self) -> float:
        """The length of the longer side, margins included."""
        return max(self._extent()) / _POINTS + 2 * _MARGIN

    def render(self, format: str, dots_per_inch: float = _POINTS) -> bytes:
        with _LOCK, muted(RuntimeWarning):
            self._graph.graph_attr["dpi"] = dots_per_inch
            return bytes(self._graph.draw(format=format))

    def _extent(self) -> Point:
        left, bottom, right, top = map(float, self._graph.graph_attr["bb"].split(","))
        return right - left, top - bottom

    def _turn_if_too_wide(self) -> None:
        """Cards are wider than tall, so a long row of them fits a page better as a column."""
        width, height = self._extent()
        if width > max(_PAGE, 3 * height):
            self._graph.graph_attr.update(rankdir="LR", ranksep=0.9)
            self._graph.layout("dot")

    def _follow(self, positions: Any, splines: str) -> None:
        """Keep the stored arrangement, stretched along each axis just until the nodes are apart."""
        sizes = _POINTS * np.array(
            [[float(self.node(n)[key]) for key in ("width", "height")] for n in self._ids]
        )
        positions = (positions - positions.min(0)) / np.ptp(positions, axis=0).max()
        first, second = np.triu_indices(len(sizes), 1)
        room = (sizes[first] + sizes[second]) / 2 + _GAP
        needs = room / np.maximum(np.abs(positions[first] - positions[second]), 1e-12)
        shapes = [np.array([1, ratio]) for ratio in 2 ** np.linspace(-1, 1, 9)]
        scale = min((shape * (needs / shape).min(1).max() for shape in shapes), key=np.prod)
        if np.prod(np.ptp(positions, axis=0) * scale + sizes.max(0)) > 60 * sizes.prod(1).sum():
            return  # some nodes nearly coincide, and the picture would be all empty space
        for name, (x, y) in zip(self._ids, (positions * scale).tolist()):
            self.node(name)["pos"] = f"{x:.1f},{-y:.1f}"
        for arc in self.arcs:
            self.arc(*arc)["pos"] = ""
        self._graph.graph_attr.update(splines=splines, bb="", lp="", esep="+6")
        self._graph.layout("nop")


def _points(text: str) -> list[Point]:
    """Graphviz lists an arrow's tip first, marked with an e, and its y points up."""
    pairs = [pair.split(",") for pair in text.split()]
    tips, curve = ([p[-2:] for p in pairs if (p[0] == "e") == tip] for tip in (True, False))
    return [(float(x), -float(y)) for x, y in itertools.chain(curve, tips)]
