"""Hugin's NET language, as Hugin, GeNIe, SamIam, UnBBayes, bnlearn and aGrUM write it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from bnframe import FormatError, Network, Variable
from bnframe.plugin import Export, Source, interval_names
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.blocks import Block, Syntax, excerpt, quoted
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.shared.headers import HeaderParser
from bnframe_formats.shared.locations import FlatTable, LocatedError
from bnframe_formats.shared.naming import LINES, PORTABLE_NAME, PORTABLE_STATE, NameRules

_SYNTAX = Syntax(r"%[^\n]*")
_NODE_KEYS = frozenset({"states", "label", "position", "subtype", "state_values", "hr_desc"})
_NODE = re.compile(r"(?i)(?:discrete\s+)?node\s+(.+)")
_EXTENSIONS = (".net", ".hugin", ".oobn")


class Reader:
    """Hugin NET."""

    extensions = _EXTENSIONS

    def recognizes(self, source: Source) -> bool:
        pattern = r"^[ \t]*(net|class\s+\w+)\s{0,99}(%.*\s{1,99})?\{|\bpotential\s{0,9}\("
        return re.search(pattern, source.head, re.M) is not None and "<?xml" not in source.head

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        blocks = document.root.blocks
        classes = [block for block in blocks if block.header.lower().startswith("class")]
        if len(classes) > 1:
            line = document.line(classes[1].start)
            raise FormatError("object-oriented networks of several classes are not supported", line)
        for block in classes:  # a lone class is a network, with its own attributes
            draft.network.name = block.header[len("class") :].strip()
            blocks = [*blocks, *block.blocks]
        declarations = [_NODE.fullmatch(block.header) for block in blocks]
        header_parser = HeaderParser(
            _SYNTAX, [each[1] for each in declarations if each], commas=False
        )
        for block in blocks:
            with draft.errors_at(block.start):
                _read_block(block, header_parser, draft)
        nodes = [node for node in draft.nodes.values() if node.position]
        for node, position in zip(nodes, _flipped(node.position for node in nodes)):
            node.position = position
        return draft.build()


def _flipped(positions: Iterable[tuple[float, float] | None]) -> list[tuple[float, float] | None]:
    """Hugin's y points up. Mirroring in the bounding box undoes itself and stays on the page."""
    points = list(positions)
    heights = [point[1] for point in points if point] or [0]
    span = min(heights) + max(heights)
    return [point and (point[0], span - point[1]) for point in points]


def _read_block(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    match re.findall(r"[^\s(:]+", block.header.lower()):
        case ["net"] | ["class", _]:
            _read_attributes(block, draft.network, {"name", "hr_desc", "inputs", "outputs"})
            name = _SYNTAX.text(block.fields()["name"].value)
            draft.network.name = name or draft.network.name
        case ["potential", *_]:
            _read_potential(block, header_parser, draft)
        case _ if declaration := _NODE.fullmatch(block.header):
            _read_node(block, declaration[1], draft)
        case ["continuous" | "decision" | "utility" | "function" as kind, *_]:
            raise unsupported_node(block.header.split()[-1], kind)
        case ["discrete", "decision" | "function" as kind, _]:
            raise unsupported_node(block.header.split()[-1], kind)
        case ["temporal" | "instance" as kind, _, *_]:
            raise unsupported_node(re.findall(r"[^\s(:]+", block.header)[1], kind)
        case _:
            raise FormatError(f"expected net, node or potential, not {excerpt(block.header)}")
    if block.blocks and not block.header.lower().startswith("class"):
        problem = f"unexpected '{{' inside {excerpt(block.header)}; is a '}}' missing?"
        raise LocatedError(problem, block.blocks[0].start)


def _read_attributes(block: Block, node: Node, known: set[str] | frozenset[str]) -> None:
    for key, statement in block.attributes().items():
        if key.lower() == "hr_desc":
            node.description = _SYNTAX.text(statement.value)
        # ID repeats the name, and would be stale after any renaming.
        elif key.lower() not in known and (key, _SYNTAX.text(statement.value)) != ("ID", node.name):
            node.add_property(key, _SYNTAX.text(statement.value))


def _read_node(block: Block, name: str, draft: Draft) -> None:
    fields = block.fields()
    states = _SYNTAX.words(fields["states"].value)
    values = fields["state_values"].parse_floats(f"the state values of {name}")
    subtype = _SYNTAX.text(fields["subtype"].value).lower()
    if not any(states):  # Hugin leaves the labels of numbered, interval and boolean states empty
        if subtype == "boolean":
            states = ["false", "true"]
        elif subtype == "interval" and values:
            states = interval_names(values)
        else:
            states = [numbers.number_text(value) for value in values or range(len(states))]
    node = draft.add_variable(name, states, block.start)
    node.states_location = fields["states"].start
    if subtype == "interval":
        draft.set_edges(node, values)
    elif values and states != [numbers.number_text(value) for value in values]:
        draft.report_dropped("state values", name)
    node.label = _SYNTAX.text(fields["label"].value)
    node.label = "" if node.label == name else node.label
    node.position = numbers.parse_point(fields["position"].value)
    if "position" in fields and not node.position:
        draft.report_dropped("position", name, "not two numbers")
    _read_attributes(block, node, _NODE_KEYS)


def _read_potential(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    child, *parents = header_parser.parse(block.header)
    fields = block.fields()
    if "data" not in fields:
        only = ", only an expression (model_data)" if "model_data" in fields else ""
        raise FormatError(f"{child} has no table{only}")
    for key, statement in fields.items():
        if key != "data" and _SYNTAX.words(statement.value):
            draft.report_dropped(key, child)
    draft.add_table(child, parents, FlatTable(fields["data"]), block.start)


_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_FULL = Capabilities(
    NameRules(_NAME, frozenset({"node"})),
    NameRules(LINES),
    ("label", "description", "position", "edges", "properties"),
    LINES,
    NameRules(_NAME, _NODE_KEYS | {"name", "id", "inputs", "outputs"}),
    NameRules(LINES),
    whole_positions=True,
)
_PORTABLE = replace(
    _FULL,
    names=PORTABLE_NAME,
    states=PORTABLE_STATE,
    fields=("position", "properties"),
    property_keys=None,
    network_name=PORTABLE_NAME,
)


class Writer:
    """Hugin NET, in the plain layout of bnlearn and GeNIe."""

    extensions = _EXTENSIONS[:2]

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        name = {"name": quoted(network.name)} if network.name else {}
        lines = list(_block("net", name | _annotations(network)))
        positions = _flipped(variable.position for variable, _ in network)
        for (variable, _), position in zip(network, positions):
            attributes = {"states": _list(map(quoted, variable.states))}
            if variable.label:
                attributes["label"] = quoted(variable.label)
            if position:
                attributes["position"] = _list(str(int(value)) for value in position)
            if variable.edges:
                edges = (numbers.number_text(e).replace("inf", "infinity") for e in variable.edges)
                attributes |= {"subtype": "interval", "state_values": _list(edges)}
            lines += _block(f"node {variable.name}", attributes | _annotations(variable))
        for variable, table in network:
            given = f" | {' '.join(variable.parents)}" if variable.parents else ""
            data = "\n         ".join(numbers.nested_rows(table, " "))
            lines += _block(f"potential ( {variable.name}{given} )", {"data": data})
        return "\n".join(lines) + "\n"


def _annotations(holder: AdaptedNetwork | Variable) -> dict[str, str]:
    texts = {"HR_Desc": holder.description} if holder.description else {}
    return {
        key: value if key == "node_size" and re.fullmatch(r"\([\d. ]+\)", value) else quoted(value)
        for key, value in (texts | dict(holder.properties)).items()
    }


def _list(items: Iterable[str]) -> str:
    return f"( {' '.join(items)} )"


def _block(header: str, attributes: Mapping[str, str]) -> Iterator[str]:
    yield f"{header} \n{{"
    yield from (f"  {key} = {value};" for key, value in attributes.items())
    yield "}"
