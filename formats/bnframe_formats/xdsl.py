"""GeNIe's XDSL: the model under <nodes>, and its presentation under <extensions>."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lxml import etree

from bnframe import Network, Variable
from bnframe.plugin import Export, Source, TableRule, interval_names
from bnframe_formats.shared import genie, numbers, xml
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.draft import Draft, Node, unsupported
from bnframe_formats.shared.fitting import Capacity, Fitted, fit
from bnframe_formats.shared.spelling import IDENTIFIER, LINE, LINES, Spelling

_MODEL = ("state", "parents", "probabilities", "resultingstates", "strengths", "parameters")
_STYLE = {
    "interior": {"color": "e5f6f7"},
    "outline": {"color": "000080"},
    "font": {"color": "000000", "name": "Arial", "size": "8"},
}
_HALF_WIDTH, _HALF_HEIGHT = 48, 18


@dataclass(frozen=True)
class Reader(ParentOrder):
    """GeNIe XDSL, with table, deterministic and noisy-MAX nodes."""

    extensions = (".xdsl",)

    def recognizes(self, source: Source) -> bool:
        return "<smile" in source.head

    def read(self, source: Source) -> Network:
        root = xml.parse(source, "smile")
        draft = Draft(source)
        draft.network.name = xml.attribute(root, "id")
        for part in xml.children(root, "dynamic"):
            name = next((xml.attribute(node, "id") for node in xml.children(part)), "<dynamic>")
            with draft.at(xml.line(part)):
                raise unsupported(name, "temporal")
        for part in xml.children(root, "nodes"):
            for element in xml.children(part):
                with draft.at(xml.line(element)):
                    self._read_node(element, draft)
        for part in xml.children(root):
            if xml.tag(part) == "properties":
                _read_properties(part, draft.network)
            elif xml.tag(part) == "extensions":
                for presentation in xml.children(part, "genie"):
                    _read_presentation(presentation, draft)
            elif xml.tag(part) != "nodes":
                draft.drop(xml.tag(part))
        network = draft.build()
        if "created by pyagrum" in source.head:
            self.suspect_agrum(network)
        return network

    def _read_node(self, element: xml.Element, draft: Draft) -> None:
        name = xml.attribute(element, "id")
        kind = xml.tag(element)
        if kind == "cpt":
            rule = numbers.flat(xml.child_text(element, "probabilities"), self.table_order)
        elif kind == "deterministic":
            rule = genie.deterministic(xml.child_text(element, "resultingstates").split())
            draft.expand("deterministic node", name)
        elif kind == "noisymax":
            strengths, parameters = (
                xml.child_text(element, t) for t in ("strengths", "parameters")
            )
            rule = _noisy_max(strengths.split(), parameters.split())
            draft.expand("noisy-MAX node", name)
        else:
            raise unsupported(name, "utility" if kind == "mau" else kind)
        if xml.attribute(element, "dynamic"):
            raise unsupported(name, "temporal")
        states = list(xml.children(element, "state"))
        edges = numbers.floats(xml.child_text(element, "intervals").split(), name).tolist()
        names = [xml.attribute(state, "id") for state in states]
        node = draft.declare(name, names if any(names) else interval_names(edges) if edges else [])
        node.where = xml.line(element)
        if edges:
            draft.set_edges(node, edges)
        draft.define(name, xml.child_text(element, "parents").split(), rule, node.where)
        _read_properties(element, node)
        for key in sorted({key for part in (element, *states) for key in part.attrib} - {"id"}):
            draft.drop(f"{key} attribute", name)
        for child in xml.children(element):
            if xml.tag(child) not in (*_MODEL, "intervals", "property"):
                draft.drop(xml.tag(child), name)


def _read_properties(element: xml.Element, node: Node) -> None:
    for child in xml.children(element, "property"):
        node.keep(xml.attribute(child, "id"), xml.text(child))


def _read_presentation(presentation: xml.Element, draft: Draft) -> None:
    draft.network.description = xml.child_text(presentation, "comment")
    if (title := xml.attribute(presentation, "name")) not in ("", draft.network.name):
        draft.network.keep("title", title)
    groups = [presentation]
    for group in groups:
        for element in xml.children(group):
            node = draft.nodes.get(xml.attribute(element, "id"))
            if xml.tag(element) == "node" and node:
                _read_appearance(element, node, draft)
            elif xml.tag(element) == "submodel":
                groups.append(element)
                draft.drop("submodel", None, xml.attribute(element, "id"))
            elif xml.tag(element) in ("textbox", "arccomment"):
                draft.drop(xml.tag(element))


def _read_appearance(element: xml.Element, node: Node, draft: Draft) -> None:
    label = xml.child_text(element, "name")
    node.label = "" if label == node.name else label
    node.description = xml.child_text(element, "comment")
    box = numbers.floats(xml.child_text(element, "position").split(), node.name).tolist()
    if len(box) == 4:
        node.position = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    for child in xml.children(element):
        plain = xml.tag(child) in ("name", "comment", "position")
        if not plain and dict(child.attrib) != _STYLE.get(xml.tag(child)):
            return draft.drop("display settings", node.name)
    return None


def _noisy_max(strengths: list[str], parameters: list[str]) -> TableRule:
    def rule(child: Variable, parents: Sequence[Variable]) -> Any:
        orders = genie.strength_orders(strengths, child, parents)
        return genie.noisy_max_table(orders, parameters, child, parents)

    return rule


_ID = Spelling(IDENTIFIER)
_FULL = Capacity(
    _ID,
    _ID,
    ("label", "description", "position", "properties"),
    LINES,
    Spelling(LINE),
    _ID,
    parents_first=True,
    whole_positions=True,
)


@dataclass(frozen=True)
class Writer(ParentOrder):
    """GeNIe XDSL."""

    extensions = (".xdsl",)

    def write(self, export: Export) -> bytes:
        # pyAgrum names variables by their display names, so a portable file has no others.
        portable = replace(_FULL, fields=("description", "position", "properties"))
        network = fit(export, portable if export.portable else _FULL)
        name = network.name or "unknown"
        root = etree.Element("smile", version="1.0", id=name, numsamples="10000")
        if self.order == "agrum":
            root.append(etree.Comment(" Parents are reversed, as in files created by pyAgrum. "))
        if network.properties:
            _add_properties(xml.add(root, "properties"), network)
        nodes = xml.add(root, "nodes")
        presentation = xml.add(xml.add(root, "extensions"), "genie", version="1.0", name=name)
        if network.description:
            xml.add(presentation, "comment", network.description)
        for (variable, table), position in zip(network, _positions(network)):
            element = xml.add(nodes, "cpt", id=variable.name)
            for state in variable.states:
                xml.add(element, "state", id=state)
            if variable.parents:
                xml.add(element, "parents", " ".join(variable.parents))
            rows = numbers.row_texts(table, order=self.table_order)
            xml.add(element, "probabilities", " ".join(rows))
            _add_properties(element, variable)
            _add_appearance(xml.add(presentation, "node", id=variable.name), variable, *position)
        return xml.document(root)


def _add_properties(element: xml.Element, holder: Fitted | Variable) -> None:
    for key, value in holder.properties.items():
        xml.add(element, "property", value, id=key)


def _add_appearance(element: xml.Element, variable: Variable, x: float, y: float) -> None:
    xml.add(element, "name", variable.label or variable.name)
    for name, attributes in _STYLE.items():
        xml.add(element, name, None, **attributes)
    box = x - _HALF_WIDTH, y - _HALF_HEIGHT, x + _HALF_WIDTH, y + _HALF_HEIGHT
    xml.add(element, "position", " ".join(str(int(side)) for side in box))
    if variable.description:
        xml.add(element, "comment", variable.description)


def _positions(network: Fitted) -> list[tuple[float, float]]:
    """GeNIe needs a place for every node; those without one go in rows, by generation."""
    depths = dict[str, int]()
    filled = Counter[int]()
    positions = []
    for variable, _ in network:
        depth = max((depths[parent] + 1 for parent in variable.parents), default=0)
        depths[variable.name] = depth
        positions.append(variable.position or (80 + 130 * filled[depth], 50 + 100 * depth))
        filled[depth] += 1
    return positions
