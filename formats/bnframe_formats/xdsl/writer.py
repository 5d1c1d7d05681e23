"""Writes an XDSL file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from lxml import etree

from bnframe import DeclinedError, Loss, NetworkError, TooLargeError, Variable
from bnframe.plugin import Array, Export, NoisyMax
from bnframe_formats.shared import decisions, genie, numbers, slices, xml
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.naming import IDENTIFIER, LINE, LINES, NameRules
from bnframe_formats.xdsl import plate_writer, utilities
from bnframe_formats.xdsl.equation_writer import EquationWriter
from bnframe_formats.xdsl.plate_reader import ORDER_OF_LAGS
from bnframe_formats.xdsl.style import STYLE

_HALF_WIDTH, _HALF_HEIGHT = 48, 18  # of a node's box
_STEPS_SHOWN = 10  # the length of a run that GeNIe starts with
_SMALL_TABLE = 2**16  # cells, which is 15 causes if everything has two states
_MAX_EXPANDED_CELLS = 2**23  # at about 20 bytes each, these stay within the limit on a file's size

_ID = NameRules(IDENTIFIER)
_FULL = Capabilities(
    names=_ID,
    states=_ID,
    fields=("label", "description", "position", "properties"),
    text_pattern=LINES,
    property_keys=NameRules(LINE),
    network_name=_ID,
    parents_first=True,
    position_step=0.5,  # A position is the centre of a box whose sides are whole numbers.
    assumes_memory=True,
)
# pyAgrum names variables by their display names, so a portable file has no labels.
_PORTABLE = replace(_FULL, fields=("description", "position", "properties"))
# In an equation, these words would be read as operators.
_NAME_IN_EQUATIONS = NameRules(IDENTIFIER, reserved=frozenset({"and", "or", "not"}))


@dataclass(frozen=True)
class Writer(ParentOrder):
    """GeNIe XDSL."""

    extensions = (".xdsl",)
    kinds = frozenset({"dense", "noisy-max", "gaussian", "equation", slices.KIND}) | decisions.KINDS

    def write(self, export: Export) -> bytes:
        if not slices.is_dynamic(export.network):
            equations = EquationWriter(export.network, export.losses)
            return xml.serialize(self._root(self._adapt(export, equations.numbered), equations))

        fitted = replace(export, network=plate_writer.on_plate(export))
        network = adapt(fitted, _PORTABLE if export.portable else _FULL)
        processes = slices.steps_by_process(network.original_names[n] for n in network.variables)
        slices.report_order(export, list(processes))
        equations = EquationWriter(fitted.network, export.losses)
        root = self._root(plate_writer.first_slice(network), equations)
        self._add_plate(root, network)
        return xml.serialize(root)

    def _root(self, network: AdaptedNetwork, equations: EquationWriter) -> xml.Element:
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
        positions = _positions(network)
        for variable, position in zip(network.variables.values(), positions):
            original_name = network.original_names[variable.name]
            if variable.name in network.gates:
                element = _add_gate(nodes, variable, network.gates[variable.name])
            elif variable.name in network.tables:
                element = self._add_table(nodes, variable, network.tables[variable.name])
            elif variable.name in network.decisions:
                element = _add_node(nodes, "decision", variable)
            elif variable.name in network.utilities:
                element = _add_node(nodes, "utility", variable)
                rows = numbers.row_texts(network.utilities[variable.name][..., None])
                xml.add(element, "utilities", " ".join(rows))
            elif original_name in equations.tables:
                element = self._add_table(nodes, variable, equations.tables[original_name].table)
            else:
                element, variable = equations.add_node(nodes, original_name, variable, network)
            _add_properties(element, variable)
            _add_appearance(presentation, variable, position)
        if len(network.utilities) > 1:
            total = utilities.add_total(nodes, list(network.utilities), list(network.variables))
            x, y = max(positions, key=lambda position: position[1])
            _add_appearance(presentation, Variable(total, ()), (x, y + 100))
        return root

    def _add_plate(self, root: xml.Element, network: AdaptedNetwork) -> None:
        """Put the processes on the plate, and add the tables of their later slices."""
        [nodes] = xml.children(root, "nodes")
        steps_by_process = slices.steps_by_process(network.variables)
        plate = etree.Element("dynamic", numslices=str(_STEPS_SHOWN))
        nodes.addnext(plate)
        if slices.slice_count(network.variables) > 2:
            root.insert(0, etree.Comment(f" {ORDER_OF_LAGS} "))
        for node in xml.children(nodes):
            process = xml.attribute(node, "id")
            if steps_by_process[process]:
                node.set("dynamic", "plate")
            for step in steps_by_process[process][1:]:
                name = f"{process}[{step}]"
                parents = plate_writer.oldest_parents(network.variables[name])
                if parents:
                    listed = Variable(process, (), parents)
                    self._add_table(plate, listed, network.tables[name]).set("order", str(step))

    def _adapt(self, export: Export, numbered: Collection[str]) -> AdaptedNetwork:
        capabilities = _PORTABLE if export.portable else _FULL
        if not export.network.kinds.isdisjoint({"gaussian", "equation"}):
            capabilities = replace(capabilities, names=_NAME_IN_EQUATIONS)
        # pyAgrum and pgmpy read only tables.
        kept_gates = _choose_gates(export, export.portable or self.order == "agrum", numbered)
        try:
            return adapt(export, capabilities, kept_gates)
        except NetworkError as error:
            raise DeclinedError(
                f"xdsl lists a gate's states from the strongest down, and in that order {error}; "
                "use json"
            ) from None

    def _add_table(self, nodes: xml.Element, variable: Variable, table: Array) -> xml.Element:
        element = _add_node(nodes, "cpt", variable)
        rows = numbers.row_texts(table, order=self.table_order)
        xml.add(element, "probabilities", " ".join(rows))
        return element


def _choose_gates(export: Export, prefer_tables: bool, numbered: Collection[str]) -> set[str]:
    """The variables to write as noisy-MAX nodes. The other gates are written as full tables.

    A noisy-MAX node needs a harmless state in each parent, so a gate that lacks one must become
    a table. It also needs its own states in order of strength. Reordering them is a loss, so a
    small gate with another order becomes a table too, and only a wide one is reordered. The
    variables in `numbered` are written as numbers, which cannot be the causes of a gate.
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
        parents = network[name].parents
        numbers_among_causes = [parent for parent in parents if parent in numbered]
        if position is not None:
            must_expand[name] = f"{parents[position]} has an effect in every state"
        elif numbers_among_causes:
            must_expand[name] = f"{numbers_among_causes[0]} has an equation"
        elif prefer_tables or (not is_in_order and cells[name] <= _SMALL_TABLE):
            should_expand.append(name)

    cells_left = _MAX_EXPANDED_CELLS
    for name in [*must_expand, *sorted(should_expand, key=cells.__getitem__)]:
        if cells[name] <= cells_left:
            cells_left -= cells[name]
            kept.remove(name)
        elif name in must_expand:
            raise TooLargeError(
                f"xdsl cannot hold the gate of {name}, since its parent {must_expand[name]} "
                "and the full table is too large; use json"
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
    for name, attributes in STYLE.items():
        xml.add(element, name, None, **attributes)
    x, y = position
    left, top = math.floor(x - _HALF_WIDTH), math.floor(y - _HALF_HEIGHT)
    right, bottom = math.ceil(x + _HALF_WIDTH), math.ceil(y + _HALF_HEIGHT)
    xml.add(element, "position", f"{left} {top} {right} {bottom}")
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
