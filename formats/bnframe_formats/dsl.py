"""DSL, the text format of GeNIe and SMILE before XDSL. It is only read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from bnframe import FormatError, Network, Variable
from bnframe.plugin import Source
from bnframe_formats.shared import genie, numbers
from bnframe_formats.shared.blocks import C_COMMENTS, Block, Fields, Syntax, excerpt, unescaped
from bnframe_formats.shared.draft import Draft, Node, unsupported
from bnframe_formats.shared.places import ListedTable, PlacedError, PlacedTable

_TABLE_KEYS = {
    "cpt": {"probabilities"},
    "truthtable": {"resultingstates"},
    "noisy_max": {"strengths", "probabilities"},
}
_OTHER_KINDS = {"list": "decision", "table": "utility", "mau": "utility"}
# What a loss calls the parts of a file that a network has no place for.
_DROPPED_AS = {
    "screen": "display settings",
    "windowposition": "display settings",
    "bkcolor": "display settings",
    "showas": "display settings",
    "screencomment": "caption",
    "extra_definition": "diagnosis settings",
    "user_properties": "user properties",
}


def _unescaped(text: str) -> str:
    """GeNIe continues a string with a backslash, a space and a line break."""
    return unescaped(text.replace("\\ \n", "\\\n")).replace("\r\n", "\n")


_SYNTAX = Syntax(rf"{C_COMMENTS}|/#[\s\S]*?(?:#/|\Z)", _unescaped)


class Reader:
    """GeNIe's old DSL, with table, deterministic and noisy-MAX nodes."""

    extensions = (".dsl",)

    def recognizes(self, source: Source) -> bool:
        has_net = re.search(r"^[ \t]*net\s[^\n{;]{0,200}\s{0,99}\{", source.head, re.M)
        has_section = re.search(r"\b(header|definition)\s{0,9}=\s{0,99}\{", source.head)
        return bool(has_net and has_section)

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        if [_keyword(block) for block in document.root.blocks] != ["net"]:
            raise FormatError("expected exactly one 'net Name { ... }'")
        [net] = document.root.blocks
        with draft.at(net.start):
            draft.network.name = net.header[len("net") :].strip()
            header = _section(net, "header").keywords()
            draft.network.description = _SYNTAX.text(header["comment"].value)
            if (title := _SYNTAX.text(header["name"].value)) not in ("", draft.network.name):
                draft.network.keep("title", title)
            for key, statement in _section(net, "creation").keywords().items():
                if text := _SYNTAX.text(statement.value):
                    draft.network.keep(key, text)
            _read_group(net, draft)
        return draft.build()


def _keyword(block: Block) -> str:
    """The first word of a header such as `node Rain` or `DEFINITION =`, in lower case."""
    return "".join(block.header.lower().replace("=", " ").split()[:1])


def _section(block: Block, keyword: str) -> Block:
    """The one inner block of this kind that holds anything, or else an empty one."""
    found = [inner for inner in block.blocks if _keyword(inner) == keyword and not _is_empty(inner)]
    if len(found) > 1:
        raise PlacedError(f"{keyword.upper()} is given twice", found[1].start)
    return found[0] if found else Block("", block.start)


def _is_empty(block: Block) -> bool:
    return not block.statements and all(map(_is_empty, block.blocks))


def _holds_nodes(block: Block) -> bool:
    return any(_keyword(inner) == "node" or _holds_nodes(inner) for inner in block.blocks)


def _drop(keyword: str, name: str | None, draft: Draft) -> None:
    draft.drop(_DROPPED_AS.get(keyword, keyword), name)


def _read_group(group: Block, draft: Draft) -> None:
    """The nodes of the network, or of a submodel, which only groups the drawing."""
    for key in sorted(group.keywords().keys() - {"numsamples"}):
        _drop(key, None, draft)
    for block in group.blocks:
        with draft.at(block.start):
            if _keyword(block) == "node":
                _read_node(block, draft)
            elif _keyword(block) == "observation_cost":
                _drop_costs(block, draft)
            elif _holds_nodes(block):
                draft.drop("submodel", None, excerpt(block.header))
                _read_group(block, draft)
            elif not _is_empty(_section(block, "definition")):
                raise FormatError(f"expected 'node Name', not {excerpt(block.header)}")
            elif _keyword(block) not in ("header", "creation") and not _is_empty(block):
                _drop(_keyword(block), None, draft)


def _drop_costs(costs: Block, draft: Draft) -> None:
    """This section has a `node` block for every variable, nearly always with a cost of zero."""
    for block in costs.blocks:
        if any(block.keywords()["costs"].floats("the observation costs")):
            draft.drop("observation cost", block.header[len("node") :].strip())


def _read_node(block: Block, draft: Draft) -> None:
    if len(block.header.split()) != 2:
        raise FormatError(f"expected 'node Name', not {excerpt(block.header)}")
    name = block.header.split()[1]
    fields = block.keywords()
    kind = fields["type"].value.lower()
    if not kind:
        raise FormatError(f"{name} has no TYPE")
    if kind not in _TABLE_KEYS:
        with draft.at(fields["type"].start):
            raise unsupported(name, _OTHER_KINDS.get(kind, kind))

    definition = _section(block, "definition").keywords()
    for key in sorted(_TABLE_KEYS[kind] | {"namestates"}):
        if key not in definition:
            raise PlacedError(f"the DEFINITION of {name} has no {key.upper()}", definition.start)
    for key in sorted(definition.keys() - _TABLE_KEYS[kind] - {"namestates"}):
        draft.drop(key, name)
    for key in sorted(fields.keys() - {"type", "parents"}):
        _drop(key, name, draft)

    node = draft.declare(name, _SYNTAX.words(definition["namestates"].value), block.start)
    node.states_where = definition["namestates"].start
    _read_annotations(block, node, draft)
    table = _table(name, kind, definition, draft)
    draft.define(name, _SYNTAX.words(fields["parents"].value), table, fields["parents"].start)


def _read_annotations(block: Block, node: Node, draft: Draft) -> None:
    header = _section(block, "header").keywords()
    label = _SYNTAX.text(header["name"].value)
    node.label = "" if label == node.name else label
    node.description = _SYNTAX.text(header["comment"].value)
    position = _section(_section(block, "screen"), "position").keywords()
    node.position = numbers.point(f"{position['center_x'].value} {position['center_y'].value}")
    for inner in block.blocks:
        if _keyword(inner) == "node":
            raise PlacedError(f"a node starts inside {node.name}; is a '}}' missing?", inner.start)
        if _keyword(inner) not in ("header", "definition") and not _is_empty(inner):
            _drop(_keyword(inner), node.name, draft)


def _table(name: str, kind: str, definition: Fields, draft: Draft) -> PlacedTable:
    if kind == "cpt":
        return ListedTable(definition["probabilities"])
    if kind == "truthtable":
        draft.expand("deterministic node", name)
        results = definition["resultingstates"]
        return PlacedTable(results, genie.deterministic(_SYNTAX.words(results.value)))

    strengths, parameters = definition["strengths"], definition["probabilities"]

    def noisy_max(child: Variable, parents: Sequence[Variable]) -> Any:
        with strengths.blamed():
            orders = genie.strength_orders(numbers.split(strengths.value), child, parents)
        return genie.noisy_max_table(orders, numbers.split(parameters.value), child, parents)

    draft.expand("noisy-MAX node", name)
    return PlacedTable(parameters, noisy_max)
