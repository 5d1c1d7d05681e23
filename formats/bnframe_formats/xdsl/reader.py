"""Reads the nodes of an XDSL file, and their presentation."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bnframe import Network, Variable
from bnframe.plugin import NoisyMax, Source, TableRule, interval_names
from bnframe_formats.shared import genie, kinds, numbers, xml
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.decisions import Memory
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.xdsl import utilities
from bnframe_formats.xdsl.equation_reader import EquationReader
from bnframe_formats.xdsl.plate_reader import ORDER_OF_LAGS, Plate, warn_if_order_of_lags_matters
from bnframe_formats.xdsl.style import STYLE

_KNOWN_NODE_TAGS = (
    "intervals",
    "property",
    "state",
    "parents",
    "probabilities",
    "resultingstates",
    "strengths",
    "parameters",
    "definition",
    "discretization",
    "utilities",
)


@dataclass(frozen=True)
class Reader(Memory, ParentOrder):
    """GeNIe XDSL, with tables, gates, equations, decisions, utilities and temporal plates."""

    extensions = (".xdsl",)

    def recognizes(self, source: Source) -> bool:
        return "<smile" in source.head

    def read(self, source: Source) -> Network:
        root = xml.parse(source, "smile")
        draft = Draft(source)
        draft.network.name = xml.attribute(root, "id")
        nodes = [node for part in xml.children(root, "nodes") for node in xml.children(part)]
        plate = Plate(root, nodes)
        nodes = plate.elements()
        equations = EquationReader(nodes, draft, source)
        weights = utilities.final_weights(nodes, draft)
        for element in nodes:
            if xml.tag(element) != "mau":
                with draft.errors_at(xml.line(element)):
                    self._read_node(element, equations, weights, draft)
        for part in xml.children(root):
            if xml.tag(part) == "properties":
                _read_properties(part, draft.network)
            elif xml.tag(part) == "extensions":
                for presentation in xml.children(part, "genie"):
                    _read_presentation(presentation, plate, draft)
            elif xml.tag(part) not in ("nodes", "dynamic"):
                draft.report_dropped(xml.tag(part))
        network = draft.build(dynamic=not plate.is_empty)
        if not plate.is_empty and ORDER_OF_LAGS.lower() not in source.head:
            warn_if_order_of_lags_matters(network)
        equations.report_bounds(xml.attribute(root, "rejectoutliers").lower() in ("true", "1"))
        if "created by pyagrum" in source.head:
            self.warn_if_order_matters(network)
        return self.with_memory_as_asked(network)

    def _read_node(
        self,
        element: xml.Element,
        equations: EquationReader,
        weights: dict[str, float],
        draft: Draft,
    ) -> None:
        name, kind = xml.attribute(element, "id"), xml.tag(element)
        parents = xml.child_text(element, "parents").split()
        if kind == "equation":
            node = equations.read_node(element, name, parents)
        elif kind == "decision":
            node = _add_discrete_variable(element, name, draft)
            draft.add_decision(name, parents, remembers=True, location=node.location)
        elif kind == "utility":
            node = draft.add_utility_variable(name, xml.line(element))
            table = utilities.weighted_table(element, weights.get(name, 1))
            draft.add_table(name, parents, table, node.location)
        else:
            is_gate = kind == "noisymax"
            rule = _read_gate(element) if is_gate else self._read_table(element, name, draft)
            node = _add_discrete_variable(element, name, draft)
            if equations.has_numbers(parents):
                by_intervals = partial(equations.table_equation, rule)
                draft.add_distribution(name, parents, by_intervals, node.location)
            elif is_gate:
                draft.add_distribution(name, parents, rule, node.location)
            else:
                draft.add_table(name, parents, rule, node.location)
        _read_properties(element, node)
        _report_unread_parts(element, name, draft)

    def _read_table(self, element: xml.Element, name: str, draft: Draft) -> TableRule:
        kind = xml.tag(element)
        if kind == "cpt":
            return numbers.flat_table(xml.child_text(element, "probabilities"), self.table_order)
        if kind == "deterministic":
            draft.report_expanded("deterministic node", name)
            return genie.deterministic_table(xml.child_text(element, "resultingstates").split())
        raise unsupported_node(name, kind)


def _add_discrete_variable(element: xml.Element, name: str, draft: Draft) -> Node:
    edges = _child_numbers(element, "intervals", name)
    states = [xml.attribute(state, "id") for state in xml.children(element, "state")]
    if not any(states):
        states = interval_names(edges) if edges else []
    node = draft.add_variable(name, states, xml.line(element))
    if edges:
        draft.set_edges(node, edges)
    return node


def _read_gate(element: xml.Element) -> kinds.DistributionRule:
    strengths = xml.child_text(element, "strengths")
    parameters = xml.child_text(element, "parameters")

    def rule(child: Variable, parents: Sequence[Variable]) -> NoisyMax:
        row_order = genie.rows_of_strengths(strengths.split(), child, parents)
        return genie.read_noisy_max(row_order, parameters.split(), child, parents)

    return rule


def _child_numbers(element: xml.Element, tag: str, name: str) -> list[float]:
    """The numbers in a child element. `name` is that of the variable, for errors."""
    entries = xml.child_text(element, tag).split()
    return list(numbers.parse_floats(entries, name).tolist())


def _report_unread_parts(element: xml.Element, name: str, draft: Draft) -> None:
    attributes = set(element.keys())
    for state in xml.children(element, "state"):
        attributes.update(state.keys())
    for key in sorted(attributes - {"id", "dynamic"}):
        draft.report_dropped(f"{key} attribute", name)
    for child in xml.children(element):
        if xml.tag(child) not in _KNOWN_NODE_TAGS:
            draft.report_dropped(xml.tag(child), name)


def _read_properties(element: xml.Element, node: Node) -> None:
    for child in xml.children(element, "property"):
        node.add_property(xml.attribute(child, "id"), xml.text(child))


def _read_presentation(presentation: xml.Element, plate: Plate, draft: Draft) -> None:
    draft.network.description = xml.child_text(presentation, "comment")
    title = xml.attribute(presentation, "name")
    if title and title != draft.network.name:
        draft.network.add_property("title", title)
    # Submodels only group the drawing, and may be nested.
    groups = deque([presentation])
    while groups:
        group = groups.popleft()
        for element in xml.children(group):
            if xml.tag(element) == "node":
                for name in plate.names_of(xml.attribute(element, "id")):
                    if name in draft.nodes:
                        with draft.errors_at(xml.line(element)):
                            _read_appearance(element, draft.nodes[name], draft)
            elif xml.tag(element) == "submodel":
                groups.append(element)
                draft.report_dropped("submodel", None, xml.attribute(element, "id"))
            elif xml.tag(element) in ("textbox", "arccomment"):
                draft.report_dropped(xml.tag(element))


def _read_appearance(element: xml.Element, node: Node, draft: Draft) -> None:
    label = xml.child_text(element, "name")
    node.label = "" if label == xml.attribute(element, "id") else label
    node.description = xml.child_text(element, "comment")
    box = _child_numbers(element, "position", node.name)
    if len(box) == 4:
        left, top, right, bottom = box
        node.position = (left + right) / 2, (top + bottom) / 2
    if _has_custom_style(element):
        draft.report_dropped("display settings", node.name)


def _has_custom_style(element: xml.Element) -> bool:
    for child in xml.children(element):
        tag = xml.tag(child)
        if tag not in ("name", "comment", "position") and dict(child.attrib) != STYLE.get(tag):
            return True
    return False
