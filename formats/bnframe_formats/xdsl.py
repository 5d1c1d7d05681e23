"""GeNIe's XDSL: the model under <nodes>, and its presentation under <extensions>."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lxml import etree

from bnframe import Loss, Network, TooLargeError, Variable
from bnframe.plugin import Array, Export, NoisyMax, Source, TableRule, interval_names
from bnframe_formats.shared import gates, genie, numbers, xml
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.shared.naming import IDENTIFIER, LINE, LINES, NameRules

_KNOWN_NODE_TAGS = (
    "intervals",
    "property",
    "state",
    "parents",
    "probabilities",
    "resultingstates",
    "strengths",
    "parameters",
)
# GeNIe's usual look, which is written for every node. Reading it back is no loss.
_STYLE = {
    "interior": {"color": "e5f6f7"},
    "outline": {"color": "000080"},
    "font": {"color": "000000", "name": "Arial", "size": "8"},
}
_HALF_WIDTH, _HALF_HEIGHT = 48, 18  # of a node's box
_SMALL_TABLE = 2**16  # cells, which is 15 causes if everything has two states
_MAX_EXPANDED_CELLS = 2**23  # at about 20 bytes each, these stay within the limit on a file's size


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
        _refuse_dynamic_network(root, draft)
        for part in xml.children(root, "nodes"):
            for element in xml.children(part):
                with draft.errors_at(xml.line(element)):
                    self._read_node(element, draft)
        for part in xml.children(root):
            if xml.tag(part) == "properties":
                _read_properties(part, draft.network)
            elif xml.tag(part) == "extensions":
                for presentation in xml.children(part, "genie"):
                    _read_presentation(presentation, draft)
            elif xml.tag(part) != "nodes":
                draft.report_dropped(xml.tag(part))
        network = draft.build()
        if "created by pyagrum" in source.head:
            self.warn_if_order_matters(network)
        return network

    def _read_node(self, element: xml.Element, draft: Draft) -> None:
        name = xml.attribute(element, "id")
        is_gate = xml.tag(element) == "noisymax"
        table = None if is_gate else self._read_table(element, name, draft)
        if xml.attribute(element, "dynamic"):
            raise unsupported_node(name, "temporal")

        edges = _child_numbers(element, "intervals", name)
        states = [xml.attribute(state, "id") for state in xml.children(element, "state")]
        if not any(states):
            states = interval_names(edges) if edges else []
        node = draft.add_variable(name, states, xml.line(element))
        if edges:
            draft.set_edges(node, edges)
        parents = xml.child_text(element, "parents").split()
        if table is None:
            draft.add_gate(name, parents, _read_gate(element), node.location)
        else:
            draft.add_table(name, parents, table, node.location)
        _read_properties(element, node)
        _report_unread_parts(element, name, draft)

    def _read_table(self, element: xml.Element, name: str, draft: Draft) -> TableRule:
        kind = xml.tag(element)
        if kind == "cpt":
            return numbers.flat_table(xml.child_text(element, "probabilities"), self.table_order)
        if kind == "deterministic":
            draft.report_expanded("deterministic node", name)
            return genie.deterministic_table(xml.child_text(element, "resultingstates").split())
        # "mau" is GeNIe's multi-attribute utility node.
        raise unsupported_node(name, "utility" if kind == "mau" else kind)


def _refuse_dynamic_network(root: xml.Element, draft: Draft) -> None:
    """The <nodes> of a dynamic network can look like a whole static one, so check first."""
    sections = list(xml.children(root, "dynamic"))
    if not sections:
        return
    nodes = list(xml.children(sections[0]))
    name = xml.attribute(nodes[0], "id") if nodes else "<dynamic>"
    with draft.errors_at(xml.line(sections[0])):
        raise unsupported_node(name, "temporal")


def _read_gate(element: xml.Element) -> gates.GateReader:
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
    for key in sorted(attributes - {"id"}):
        draft.report_dropped(f"{key} attribute", name)
    for child in xml.children(element):
        if xml.tag(child) not in _KNOWN_NODE_TAGS:
            draft.report_dropped(xml.tag(child), name)


def _read_properties(element: xml.Element, node: Node) -> None:
    for child in xml.children(element, "property"):
        node.add_property(xml.attribute(child, "id"), xml.text(child))


def _read_presentation(presentation: xml.Element, draft: Draft) -> None:
    draft.network.description = xml.child_text(presentation, "comment")
    title = xml.attribute(presentation, "name")
    if title and title != draft.network.name:
        draft.network.add_property("title", title)
    # Submodels only group the drawing, and may be nested.
    groups = deque([presentation])
    while groups:
        group = groups.popleft()
        for element in xml.children(group):
            node = draft.nodes.get(xml.attribute(element, "id"))
            if xml.tag(element) == "node" and node:
                _read_appearance(element, node, draft)
            elif xml.tag(element) == "submodel":
                groups.append(element)
                draft.report_dropped("submodel", None, xml.attribute(element, "id"))
            elif xml.tag(element) in ("textbox", "arccomment"):
                draft.report_dropped(xml.tag(element))


def _read_appearance(element: xml.Element, node: Node, draft: Draft) -> None:
    node.set_label(xml.child_text(element, "name"))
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
        if tag not in ("name", "comment", "position") and dict(child.attrib) != _STYLE.get(tag):
            return True
    return False


_ID = NameRules(IDENTIFIER)
_FULL = Capabilities(
    names=_ID,
    states=_ID,
    fields=("label", "description", "position", "properties"),
    text_pattern=LINES,
    property_keys=NameRules(LINE),
    network_name=_ID,
    parents_first=True,
    whole_positions=True,
)
# pyAgrum names variables by their display names, so a portable file has no labels.
_PORTABLE = replace(_FULL, fields=("description", "position", "properties"))


@dataclass(frozen=True)
class Writer(ParentOrder):
    """GeNIe XDSL."""

    extensions = (".xdsl",)
    kinds = frozenset({"dense", "noisy-max"})

    def write(self, export: Export) -> bytes:
        # pyAgrum and pgmpy read only tables.
        kept_gates = _choose_gates(export, prefer_tables=export.portable or self.order == "agrum")
        network = adapt(export, _PORTABLE if export.portable else _FULL, kept_gates)
        name = network.name or "unknown"
        root = etree.Element("smile", version="1.0", id=name, numsamples="10000")
        if self.order == "agrum":
            root.append(etree.Comment(" Parents are reversed, as in files created by pyAgrum. "))
        if network.properties:
            _add_properties(xml.add(root, "properties"), network)
        nodes = xml.add(root, "nodes")
        extensions = xml.add(root, "extensions")
        presentation = xml.add(extensions, "genie", version="1.0", name=name)
        if network.description:
            xml.add(presentation, "comment", network.description)
        for variable, position in zip(network.variables.values(), _positions(network)):
            if variable.name in network.gates:
                element = _add_gate(nodes, variable, network.gates[variable.name])
            else:
                element = self._add_table(nodes, variable, network.tables[variable.name])
            _add_properties(element, variable)
            _add_appearance(presentation, variable, position)
        return xml.serialize(root)

    def _add_table(self, nodes: xml.Element, variable: Variable, table: Array) -> xml.Element:
        element = _add_node(nodes, "cpt", variable)
        rows = numbers.row_texts(table, order=self.table_order)
        xml.add(element, "probabilities", " ".join(rows))
        return element


def _choose_gates(export: Export, prefer_tables: bool) -> set[str]:
    """The variables to write as noisy-MAX nodes. The other gates are written as full tables.

    A noisy-MAX node needs a harmless state in each parent, so a gate that lacks one must become
    a table. It also needs its own states in order of strength. Reordering them is a loss, so a
    small gate with another order becomes a table too, and only a wide one is reordered.
    """
    network = export.network
    kept, cells = set(), {}
    must_expand, should_expand = {}, []
    for name in network:
        gate = network.distribution(name)
        if not isinstance(gate, NoisyMax):
            continue
        kept.add(name)
        cells[name] = math.prod(gate.shape)
        position = genie.parent_without_harmless_state(gate)
        is_in_order = list(gate.order) == sorted(gate.order)
        if position is not None:
            must_expand[name] = network[name].parents[position]
        elif prefer_tables or (not is_in_order and cells[name] <= _SMALL_TABLE):
            should_expand.append(name)

    cells_left = _MAX_EXPANDED_CELLS
    for name in [*must_expand, *sorted(should_expand, key=cells.__getitem__)]:
        if cells[name] <= cells_left:
            cells_left -= cells[name]
            kept.remove(name)
        elif name in must_expand:
            raise TooLargeError(
                f"xdsl cannot hold the gate of {name}, since its parent {must_expand[name]} has "
                "an effect in every state and the full table is too large; use json"
            )
        elif prefer_tables:
            export.losses.append(Loss("dropped", "portability", name, "too wide for a table"))
    return kept


def _add_node(nodes: xml.Element, tag: str, variable: Variable) -> xml.Element:
    element = xml.add(nodes, tag, id=variable.name)
    for state in variable.states:
        xml.add(element, "state", id=state)
    if variable.parents:
        xml.add(element, "parents", " ".join(variable.parents))
    return element


def _add_gate(nodes: xml.Element, variable: Variable, gate: NoisyMax) -> xml.Element:
    element = _add_node(nodes, "noisymax", variable)
    strengths, parameters = genie.strengths_and_parameters(gate)
    if variable.parents:
        xml.add(element, "strengths", strengths)
    xml.add(element, "parameters", parameters)
    return element


def _add_properties(element: xml.Element, owner: AdaptedNetwork | Variable) -> None:
    for key, value in owner.properties.items():
        xml.add(element, "property", value, id=key)


def _add_appearance(
    presentation: xml.Element, variable: Variable, position: tuple[float, float]
) -> None:
    element = xml.add(presentation, "node", id=variable.name)
    xml.add(element, "name", variable.label or variable.name)
    for name, attributes in _STYLE.items():
        xml.add(element, name, None, **attributes)
    x, y = position
    box = x - _HALF_WIDTH, y - _HALF_HEIGHT, x + _HALF_WIDTH, y + _HALF_HEIGHT
    xml.add(element, "position", " ".join(str(int(side)) for side in box))
    if variable.description:
        xml.add(element, "comment", variable.description)


def _positions(network: AdaptedNetwork) -> list[tuple[float, float]]:
    """A position for every node, as GeNIe needs. Those that have none go in a row by depth."""
    depths: dict[str, int] = {}
    nodes_at_depth: Counter[int] = Counter()
    positions = []
    for variable in network.variables.values():  # parents come first
        depth = max((depths[parent] + 1 for parent in variable.parents), default=0)
        depths[variable.name] = depth
        grid_position = (80 + 130 * nodes_at_depth[depth], 50 + 100 * depth)
        positions.append(variable.position or grid_position)
        nodes_at_depth[depth] += 1
    return positions
