"""Placing a network's nodes, by Graphviz, in layers of our own, or as its file stored them."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import TooLargeError, missing_extra, muted
from bnframe.core.limits import MAX_DRAWN
from bnframe.core.network import Network
from bnframe.core.tables import Array
from bnframe.drawing.layers import layered_centres

_POINTS_PER_INCH = 72
_GAP = 22  # points between nodes placed from stored positions
_LAYER_GAPS = (_GAP, 60)  # points between the nodes of a layer, and between layers
_MARGIN = 0.2  # inches
_PAGE_WIDTH = 1500  # points, past which text is too small to read when fitted to a page
_MANY_NODES = 250  # past which Graphviz's own layout takes too long
_MAX_AREA_RATIO = 60  # of a picture to its nodes, past which it is nearly all empty space
_FRAME = {"color": "#b8c0c8", "style": "rounded,dashed", "fontname": "Helvetica", "fontsize": 11}
_LOCK = threading.Lock()  # Graphviz keeps its state in globals

Point = tuple[float, float]


class Box(NamedTuple):
    """Where a node's sides are, in Graphviz's own points, with y growing upwards."""

    left: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Layout:
    """Where `layout` put everything, in points, with y growing downwards.

    Attributes:
        centres: The centre of each variable's box.
        arcs: For each (parent, child), the control points of a cubic Bézier curve. One more
            point follows them: the tip of the arrow, which lies just past the end of the curve.
    """

    centres: dict[str, Point]
    arcs: dict[tuple[str, str], list[Point]]


def layout(network: Network, sizes: Mapping[str, Sequence[float]]) -> Layout:
    """Place a box for each variable so that none overlap, and route the arcs between them.

    If every variable has a stored position, that arrangement is kept and spread out.

    Args:
        network: The network to lay out.
        sizes: The width and height of each variable's box, in points. A variable that is left
            out is not placed, and nor are its arcs.

    Returns:
        A `Layout`, with the boxes' `centres` and the curves of the `arcs`.

    Raises:
        PluginError: The `draw` extra is not installed.
        TooLargeError: There are more variables or arcs than a picture holds.

    Example:
        >>> from bnframe.plugin import layout
        >>> network = bf.load("examples/burglary.bif")
        >>> centres = layout(network, dict.fromkeys(network, (120, 40))).centres
        >>> centres["Burglary"][1] < centres["Alarm"][1] < centres["JohnCalls"][1]
        True
    """
    boxes = {}
    for name, (width, height) in sizes.items():
        inches = {"width": width / _POINTS_PER_INCH, "height": height / _POINTS_PER_INCH}
        boxes[name] = {"shape": "box", "label": "", **inches}
    diagram = Diagram(network, boxes, {})
    centres = {name: _parse_points(diagram.node(name)["pos"])[0] for name in sizes}
    curves = {arc: _parse_points(diagram.arc(*arc)["pos"]) for arc in diagram.arcs}
    return Layout(centres, curves)


def check_fits_picture(nodes: int, arcs: int) -> None:
    """Refuse a graph that is too large to draw."""
    if nodes > MAX_DRAWN or arcs > 2 * MAX_DRAWN:
        raise TooLargeError(
            f"a picture holds {MAX_DRAWN:,} variables and {2 * MAX_DRAWN:,} arcs; "
            "draw a part with `around`"
        )


class Diagram:
    """A graph of some of a network's variables, laid out by Graphviz.

    `nodes`, `arcs` and `graph_attributes` hold Graphviz's attributes. Only the variables in
    `nodes` are drawn, with all the arcs between them and any others that `arcs` has. `groups` puts
    the variables of each in one frame, under a title. `in_a_column` puts the nodes one below
    another, in their order.
    """

    def __init__(
        self,
        network: Network,
        nodes: Mapping[str, Mapping[str, Any]],
        arcs: Mapping[tuple[str, str], Mapping[str, Any]],
        groups: Mapping[str, Sequence[str]] | None = None,
        in_a_column: bool = False,
        **graph_attributes: Any,
    ) -> None:
        try:
            import pygraphviz
        except ImportError:
            raise missing_extra("draw", "drawing") from None
        self.arcs = [arc for arc in network.arcs if arc[0] in nodes and arc[1] in nodes]
        edges = list(dict.fromkeys([*self.arcs, *arcs]))
        check_fits_picture(len(nodes), len(edges))

        # Users' names stay out of Graphviz's identifiers, where they would need its escapes.
        self._ids = {name: f"n{number}" for number, name in enumerate(nodes)}
        self._graph = graph = pygraphviz.AGraph(directed=True, name="network")
        graph.graph_attr.update(
            nodesep=0.3, ranksep=0.6, pad=_MARGIN, outputorder="edgesfirst", **graph_attributes
        )
        graph.edge_attr.update(color="#6b7785", arrowsize=0.8)
        for name, attributes in nodes.items():
            graph.add_node(self._ids[name], **attributes)
        for parent, child in edges:
            graph.add_edge(self._ids[parent], self._ids[child], **arcs.get((parent, child), {}))

        for number, (title, names) in enumerate((groups or {}).items()):
            members = [self._ids[name] for name in names]
            graph.add_subgraph(
                members, name=f"cluster{number}", label=title, labelloc="b", **_FRAME
            )

        stored = [network[name].position for name in nodes]
        each_has_its_own_position = None not in stored and len(set(stored)) == len(stored)
        is_large = len(nodes) > _MANY_NODES or len(edges) > 2 * _MANY_NODES
        with _LOCK, muted(RuntimeWarning):
            centres = None
            if in_a_column:
                heights = self._sizes[:, 1] + _GAP / 2
                centres = np.column_stack([np.zeros(len(nodes)), heights.cumsum() - heights / 2])
            elif len(nodes) > 1 and each_has_its_own_position and not groups:
                centres = _spread_apart(np.array(stored), self._sizes)
            if centres is None and is_large:
                centres = layered_centres(self._parents(), self._sizes + _LAYER_GAPS)

            if centres is None:
                graph.graph_attr["splines"] = "true"
                graph.layout("dot")
                self._turn_if_too_wide()
            else:
                self._move_nodes(centres, splines="line" if is_large else "true")

    def node(self, name: str) -> Any:
        """The Graphviz attributes of a variable's node."""
        return self._graph.get_node(self._ids[name]).attr

    def arc(self, parent: str, child: str) -> Any:
        """The Graphviz attributes of an arc."""
        return self._graph.get_edge(self._ids[parent], self._ids[child]).attr

    def box(self, name: str) -> Box:
        """Where a variable's node was placed."""
        node = self.node(name)
        x, y = map(float, node["pos"].split(","))
        width, height = (float(node[side]) * _POINTS_PER_INCH for side in ("width", "height"))
        return Box(x - width / 2, x + width / 2, y - height / 2)

    def paint_behind(self, operations: str) -> None:
        """Have shapes drawn under the nodes and arcs, by operations of the xdot language."""
        self._graph.graph_attr["_background"] = operations

    @property
    def inches(self) -> float:
        """The length of the longer side, margins included."""
        return max(self._width_and_height()) / _POINTS_PER_INCH + 2 * _MARGIN

    def render(self, format: str, dots_per_inch: float = _POINTS_PER_INCH) -> bytes:
        """The content of a file in one of Graphviz's formats."""
        with _LOCK, muted(RuntimeWarning):
            self._graph.graph_attr["dpi"] = dots_per_inch
            # Graphviz rewrites the bounding box as it draws, rounded and in another syntax.
            bounding_box = self._graph.graph_attr["bb"]
            content = bytes(self._graph.draw(format=format))
            self._graph.graph_attr["bb"] = bounding_box
        return content

    def _width_and_height(self) -> tuple[float, float]:
        left, bottom, right, top = map(float, self._graph.graph_attr["bb"].split(","))
        return right - left, top - bottom

    def _turn_if_too_wide(self) -> None:
        """Cards are wider than tall, so a long row of them fits a page better as a column."""
        width, height = self._width_and_height()
        if width > max(_PAGE_WIDTH, 3 * height):
            self._graph.graph_attr.update(rankdir="LR", ranksep=0.9)
            self._graph.layout("dot")

    def _parents(self) -> list[list[int]]:
        """The parents of each node, as positions among the nodes."""
        positions = {name: position for position, name in enumerate(self._ids)}
        parents: list[list[int]] = [[] for _ in positions]
        for parent, child in self.arcs:
            parents[positions[child]].append(positions[parent])
        return parents

    @cached_property
    def _sizes(self) -> Array:
        """The width and height of each node. Graphviz tells them only after a layout."""
        self._move_nodes(np.zeros((len(self._ids), 2)), splines="none")
        nodes = [self.node(name) for name in self._ids]
        inches = [(float(node["width"]), float(node["height"])) for node in nodes]
        sizes: Array = _POINTS_PER_INCH * np.array(inches)
        return sizes

    def _move_nodes(self, centres: Array, splines: str) -> None:
        for name, (x, y) in zip(self._ids, centres.tolist()):
            self.node(name)["pos"] = f"{x:.1f},{-y:.1f}"
        self._graph.graph_attr.update(splines=splines, bb="", lp="", esep="+6")
        self._graph.layout("nop")  # This keeps the nodes in place, and routes the arcs.


def _spread_apart(positions: Array, sizes: Array) -> Array | None:
    """Stretch an arrangement along each axis, just until boxes of these sizes are apart.

    It is None if the picture would be mostly empty space, because some positions nearly coincide.
    """
    positions = (positions - positions.min(axis=0)) / np.ptp(positions, axis=0).max()

    # Try stretching y from half to twice as much as x, and keep what gives the least area.
    ratios = 2 ** np.linspace(-1, 1, 9)[:, np.newaxis]
    factors = np.zeros(len(ratios))
    for box in range(1, len(sizes)):
        distances_needed = (sizes[:box] + sizes[box]) / 2 + _GAP
        distances = np.maximum(np.abs(positions[:box] - positions[box]), 1e-12)
        along_x, along_y = (distances_needed / distances).T
        # Two boxes are apart as soon as they are apart along either axis.
        factors = np.maximum(factors, np.minimum(along_x, along_y / ratios).max(axis=1))
    stretches = [(factor, factor * ratio) for factor, ratio in zip(factors, ratios[:, 0])]
    centres: Array = positions * min(stretches, key=np.prod)

    picture_area = np.prod(np.ptp(centres, axis=0) + sizes.max(axis=0))
    return centres if picture_area <= _MAX_AREA_RATIO * sizes.prod(axis=1).sum() else None


def _parse_points(text: str) -> list[Point]:
    """The points of a `pos` attribute, with y downwards and any arrow's tip last.

    Graphviz lists the tip first, as "e,x,y", and its y points up.
    """
    curve, tips = [], []
    for item in text.split():
        x, y = item.split(",")[-2:]
        point = (float(x), -float(y))
        if item.startswith("e,"):
            tips.append(point)
        else:
            curve.append(point)
    return curve + tips
