"""Hugin's NET language, as Hugin, GeNIe, SamIam, UnBBayes, bnlearn and aGrUM write it.

    node Alarm { states = ("yes" "no"); }
    potential ( Alarm | Burglary ) { data = ((0.9 0.1) (0.2 0.8)); }

In `data` the child changes fastest and the parentheses only group.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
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
# The attributes that have a meaning to the reader. Any other becomes a property.
_NETWORK_KEYS = frozenset({"name", "hr_desc", "inputs", "outputs"})
_NODE_KEYS = frozenset({"states", "label", "position", "subtype", "state_values", "hr_desc"})
_NODE = re.compile(r"(?i)(?:discrete\s+)?node\s+(.+)")
_HEADER_WORD = re.compile(r"[^\s(:]+")
_NET_OR_POTENTIAL = re.compile(
    r"""
    ^ [ \t]* ( net | class \s+ \w+ ) \s{0,99}
    ( %.* \s{1,99} )?                           # a comment before the brace
    \{
    | \b potential \s{0,9} \(
    """,
    re.VERBOSE | re.MULTILINE,
)


class Reader:
    """Hugin NET."""

    extensions = (".net", ".hugin", ".oobn")

    def recognizes(self, source: Source) -> bool:
        return _NET_OR_POTENTIAL.search(source.head) is not None and "<?xml" not in source.head

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        blocks = document.root.blocks
        classes = [block for block in blocks if _is_class(block)]
        if len(classes) > 1:
            line = document.line(classes[1].start)
            raise FormatError("object-oriented networks of several classes are not supported", line)
        if classes:  # a lone class is a network, with its own attributes
            draft.network.name = classes[0].header[len("class") :].strip()
            blocks = blocks + classes[0].blocks

        header_parser = HeaderParser(_SYNTAX, _node_names(blocks), commas=False)
        for block in blocks:
            with draft.errors_at(block.start):
                _read_block(block, header_parser, draft)
        for name, position in _flip_positions(draft.nodes.values()).items():
            draft.nodes[name].position = position
        return draft.build()


def _is_class(block: Block) -> bool:
    return block.header.lower().startswith("class")


def _node_names(blocks: list[Block]) -> list[str]:
    matches = [_NODE.fullmatch(block.header) for block in blocks]
    return [match[1] for match in matches if match]


def _flip_positions(nodes: Iterable[Node | Variable]) -> dict[str, tuple[float, float]]:
    """The positions of the nodes that have one, by name, turned upside down.

    Hugin's y axis points up and ours points down. Mirroring within the bounding box keeps the
    nodes on the page, and doing it twice gives the original, so it serves reading and writing.
    """
    positions = {node.name: node.position for node in nodes if node.position}
    if not positions:
        return {}
    heights = [y for _, y in positions.values()]
    top_plus_bottom = min(heights) + max(heights)
    return {name: (x, top_plus_bottom - y) for name, (x, y) in positions.items()}


def _read_block(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    node_header = _NODE.fullmatch(block.header)
    match _HEADER_WORD.findall(block.header.lower()):
        case ["net"] | ["class", _]:
            _read_attributes(block, draft.network, _NETWORK_KEYS)
            name = _SYNTAX.text(block.fields()["name"].value)
            draft.network.name = name or draft.network.name
        case ["potential", *_]:
            _read_potential(block, header_parser, draft)
        case _ if node_header:
            _read_node(block, node_header[1], draft)
        case ["continuous" | "decision" | "utility" | "function" as kind, *_]:
            raise unsupported_node(block.header.split()[-1], kind)
        case ["discrete", "decision" | "function" as kind, _]:
            raise unsupported_node(block.header.split()[-1], kind)
        case ["temporal" | "instance" as kind, _, *_]:
            raise unsupported_node(_HEADER_WORD.findall(block.header)[1], kind)
        case _:
            raise FormatError(f"expected net, node or potential, not {excerpt(block.header)}")
    if block.blocks and not _is_class(block):
        problem = f"unexpected '{{' inside {excerpt(block.header)}; is a '}}' missing?"
        raise LocatedError(problem, block.blocks[0].start)


def _read_attributes(block: Block, node: Node, known_keys: frozenset[str]) -> None:
    """Read the description, and keep the attributes that are not known as properties."""
    for key, statement in block.attributes().items():
        if key.lower() == "hr_desc":
            node.description = _SYNTAX.text(statement.value)
        elif key.lower() not in known_keys:
            value = _SYNTAX.text(statement.value)
            # An ID that repeats the name is left out, since renaming would make it wrong.
            if key != "ID" or value != node.name:
                node.add_property(key, value)


def _read_node(block: Block, name: str, draft: Draft) -> None:
    fields = block.fields()
    states = _SYNTAX.words(fields["states"].value)
    values = fields["state_values"].parse_floats(f"the state values of {name}")
    subtype = _SYNTAX.text(fields["subtype"].value).lower()
    if not any(states):
        states = _name_unlabelled_states(subtype, values, len(states))
    node = draft.add_variable(name, states, block.start)
    node.states_location = fields["states"].start
    if subtype == "interval":
        draft.set_edges(node, values)
    elif values and states != [numbers.number_text(value) for value in values]:
        draft.report_dropped("state values", name)

    node.set_label(_SYNTAX.text(fields["label"].value))
    node.position = numbers.parse_point(fields["position"].value)
    if "position" in fields and not node.position:
        draft.report_dropped("position", name, "not two numbers")
    _read_attributes(block, node, _NODE_KEYS)


def _name_unlabelled_states(subtype: str, values: list[float], count: int) -> list[str]:
    """Names for boolean, interval and numbered states, whose labels Hugin leaves empty."""
    if subtype == "boolean":
        return ["false", "true"]
    if not values:
        return [str(index) for index in range(count)]
    if subtype == "interval":
        return interval_names(values)
    return [numbers.number_text(value) for value in values]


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
    names=NameRules(_NAME, reserved=frozenset({"node"})),
    states=NameRules(LINES),
    fields=("label", "description", "position", "edges", "properties"),
    text_pattern=LINES,
    property_keys=NameRules(_NAME, reserved=_NODE_KEYS | _NETWORK_KEYS | {"id"}),
    network_name=NameRules(LINES),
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

    extensions = (".net", ".hugin")

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        attributes = {"name": quoted(network.name)} if network.name else {}
        lines = _block_lines("net", attributes | _annotations(network))
        positions = _flip_positions(network.variables.values())
        for name, variable in network.variables.items():
            lines += _block_lines(f"node {name}", _node_attributes(variable, positions.get(name)))
        for variable, table in network:
            given = f" | {' '.join(variable.parents)}" if variable.parents else ""
            data = "\n         ".join(numbers.nested_rows(table, " "))
            lines += _block_lines(f"potential ( {variable.name}{given} )", {"data": data})
        return "\n".join(lines) + "\n"


def _node_attributes(variable: Variable, position: tuple[float, float] | None) -> dict[str, str]:
    attributes = {"states": _list_text(map(quoted, variable.states))}
    if variable.label:
        attributes["label"] = quoted(variable.label)
    if position:
        attributes["position"] = _list_text(str(int(coordinate)) for coordinate in position)
    if variable.edges:
        edges = _list_text(map(numbers.number_text, variable.edges))
        attributes["subtype"] = "interval"
        attributes["state_values"] = edges.replace("inf", "infinity")
    return attributes | _annotations(variable)


def _annotations(owner: AdaptedNetwork | Variable) -> dict[str, str]:
    """The description and the properties, as attributes."""
    attributes = {}
    if owner.description:
        attributes["HR_Desc"] = quoted(owner.description)
    for key, value in owner.properties.items():
        # Hugin's node_size is a pair of numbers and not a string.
        is_size = key == "node_size" and re.fullmatch(r"\([\d. ]+\)", value)
        attributes[key] = value if is_size else quoted(value)
    return attributes


def _list_text(items: Iterable[str]) -> str:
    return f"( {' '.join(items)} )"


def _block_lines(header: str, attributes: Mapping[str, str]) -> list[str]:
    statements = [f"  {key} = {value};" for key, value in attributes.items()]
    return [f"{header} ", "{", *statements, "}"]
