"""Reads the nodes and potentials of a NET file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from bnframe import FormatError, Network
from bnframe.plugin import Source, interval_names
from bnframe_formats.hugin import clones
from bnframe_formats.hugin.conventions import NETWORK_KEYS, NODE_KEYS, flip_positions
from bnframe_formats.hugin.normals import read_normals
from bnframe_formats.shared import numbers
from bnframe_formats.shared.blocks import Block, Fields, Syntax, excerpt
from bnframe_formats.shared.decisions import Memory
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.shared.headers import HeaderParser
from bnframe_formats.shared.locations import FlatTable, LocatedError, LocatedTable

_SYNTAX = Syntax(r"%[^\n]*")
_NODE = re.compile(
    r"(?i)(?:discrete\s+)?(?P<kind>node|continuous\s+node|decision|utility)\s+(?P<name>.+)"
)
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


@dataclass(frozen=True)
class Reader(Memory):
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

        kinds = _kinds_of_nodes(blocks)
        masters = _masters_of_clones(blocks)
        header_parser = HeaderParser(_SYNTAX, {*kinds, *masters}, commas=False)
        # A potential or a clone may come before its node, which says how it is to be read.
        for block in sorted(blocks, key=lambda each: (_is_potential(each), _is_clone(each))):
            with draft.errors_at(block.start):
                if _is_clone(block):
                    _read_clone(block, masters, kinds, draft)
                else:
                    _read_block(block, header_parser, kinds, draft)
        for name, kind in kinds.items():
            if kind == "decision" and not draft.has_table(name):
                draft.add_decision(name, (), remembers=True)
        for name, position in flip_positions(draft.nodes.values()).items():
            draft.nodes[name].position = position
        network = draft.build(clones.slice_names(masters, draft.nodes) if masters else None)
        if any(loss.what == "saved policy" for loss in source.losses):
            why = (
                "though the file has policies, as do those of Hugin 7 and later, where it does not"
            )
            self.warn_if_it_matters(network, True, why)
        return self.with_memory_as_asked(network)


def _is_class(block: Block) -> bool:
    return block.header.lower().startswith("class")


def _is_potential(block: Block) -> bool:
    return block.header.lower().startswith("potential")


def _is_clone(block: Block) -> bool:
    return clones.CLONE.fullmatch(block.header) is not None


def _masters_of_clones(blocks: list[Block]) -> dict[str, str]:
    matches = [clones.CLONE.fullmatch(block.header) for block in blocks]
    return {match["name"]: match["master"] for match in matches if match}


def _kinds_of_nodes(blocks: list[Block]) -> dict[str, str]:
    """Each node's name, with "node", "continuous", "decision" or "utility"."""
    matches = [_NODE.fullmatch(block.header) for block in blocks]
    return {match["name"]: match["kind"].split()[0].lower() for match in matches if match}


def _read_block(
    block: Block, header_parser: HeaderParser, kinds: dict[str, str], draft: Draft
) -> None:
    node_header = _NODE.fullmatch(block.header)
    match _HEADER_WORD.findall(block.header.lower()):
        case ["net"] | ["class", _]:
            _read_attributes(block, draft.network, NETWORK_KEYS)
            name = _SYNTAX.text(block.fields()["name"].value)
            draft.network.name = name or draft.network.name
        case ["potential", *_]:
            _read_potential(block, header_parser, kinds, draft)
        case _ if node_header:
            _read_node(block, node_header["name"], kinds[node_header["name"]], draft)
        case ["function", *_] | ["discrete" | "continuous", "function", _]:
            raise unsupported_node(block.header.split()[-1], "function")
        case ["continuous", "decision", _]:
            raise unsupported_node(block.header.split()[-1], "continuous decision")
        case ["temporal", *_]:
            raise FormatError(f"expected temporal CLONE : NODE, not {excerpt(block.header)}")
        case ["instance", _, *_]:
            raise unsupported_node(_HEADER_WORD.findall(block.header)[1], "instance")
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


def _read_node(block: Block, name: str, kind: str, draft: Draft) -> None:
    fields = block.fields()
    if kind == "utility":  # UnBBayes gives it one state, which means nothing
        node = draft.add_utility_variable(name, block.start)
    elif kind != "continuous":
        node = _add_discrete_node(fields, name, draft)
    elif _SYNTAX.words(fields["states"].value):
        raise LocatedError(
            f"{name} is continuous, and so cannot have states", fields["states"].start
        )
    else:
        node = draft.add_continuous_variable(name, block.start)
    _read_annotations(block, node, draft)


def _read_clone(block: Block, masters: dict[str, str], kinds: dict[str, str], draft: Draft) -> None:
    """Add a clone with its original's states, and note its kind in `kinds`."""
    [name] = _masters_of_clones([block])
    if block.blocks:
        raise FormatError(f"unexpected '{{' inside {excerpt(block.header)}; is a '}}' missing?")
    original = draft.nodes[clones.original_of(name, masters, draft.nodes)[0]]
    node = draft.add_variable(name, original.states, block.start)
    node.edges, node.continuous = original.edges, original.continuous
    node.is_utility, kinds[name] = original.is_utility, kinds[original.name]
    _read_annotations(block, node, draft)


def _read_annotations(block: Block, node: Node, draft: Draft) -> None:
    fields, name = block.fields(), node.name
    node.set_label(_SYNTAX.text(fields["label"].value))
    node.position = numbers.parse_point(fields["position"].value)
    if "position" in fields and not node.position:
        draft.report_dropped("position", name, "not two numbers")
    _read_attributes(block, node, NODE_KEYS)


def _add_discrete_node(fields: Fields, name: str, draft: Draft) -> Node:
    states = _SYNTAX.words(fields["states"].value)
    values = fields["state_values"].parse_floats(f"the state values of {name}")
    subtype = _SYNTAX.text(fields["subtype"].value).lower()
    if not any(states):
        states = _name_unlabelled_states(subtype, values, len(states))
    node = draft.add_variable(name, states, fields.start)
    node.states_location = fields["states"].start
    if subtype == "interval":
        draft.set_edges(node, values)
    elif values and states != [numbers.number_text(value) for value in values]:
        draft.report_dropped("state values", name)
    return node


def _name_unlabelled_states(subtype: str, values: list[float], count: int) -> list[str]:
    """Names for boolean, interval and numbered states, whose labels Hugin leaves empty."""
    if subtype == "boolean":
        return ["false", "true"]
    if not values:
        return [str(index) for index in range(count)]
    if subtype == "interval":
        return interval_names(values)
    return [numbers.number_text(value) for value in values]


def _read_potential(
    block: Block, header_parser: HeaderParser, kinds: dict[str, str], draft: Draft
) -> None:
    child, *parents = header_parser.parse(block.header)
    fields = block.fields()
    if kinds.get(child) == "decision":
        if any(_SYNTAX.words(statement.value) for statement in fields.values()):
            draft.report_dropped("saved policy", child)
        draft.add_decision(child, parents, remembers=True, location=block.start)
        return
    if "data" not in fields:
        only = ", only an expression (model_data)" if "model_data" in fields else ""
        raise FormatError(f"{child} has no table{only}")
    for key, statement in fields.items():
        if key != "data" and _SYNTAX.words(statement.value):
            draft.report_dropped(key, child)
    if draft.is_utility(child):
        data = fields["data"]
        draft.add_table(
            child, parents, LocatedTable(data, numbers.flat_table(data.value)), block.start
        )
    elif draft.is_continuous(child):
        draft.add_distribution(child, parents, partial(read_normals, fields["data"]), block.start)
    else:
        draft.add_table(child, parents, FlatTable(fields["data"]), block.start)
