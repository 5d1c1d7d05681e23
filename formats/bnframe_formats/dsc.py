"""Microsoft Research's DSC, as bnlearn and GeNIe write it. Rows are keyed by state index.

node Alarm { type : discrete [ 2 ] = { "yes", "no" }; }
probability ( Alarm | Burglary ) { (0) : 0.9, 0.1; (1) : 0.2, 0.8; }
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from bnframe import FormatError, Network, Variable
from bnframe.plugin import Array, Export, Source
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import Capabilities, adapt
from bnframe_formats.shared.blocks import C_COMMENTS, Block, Syntax, excerpt, quoted
from bnframe_formats.shared.draft import Draft, unsupported_node
from bnframe_formats.shared.headers import HeaderParser
from bnframe_formats.shared.locations import KeyedTable, LocatedError, LocatedTable, Statement
from bnframe_formats.shared.naming import (
    IDENTIFIER,
    LINE,
    PORTABLE_NAME,
    PORTABLE_STATE,
    NameRules,
)

_SYNTAX = Syntax(C_COMMENTS)
# The file's first line has no semicolon, so it arrives as part of the first block's header.
_TITLE = re.compile(r'(?i)(?:belief\s+)?network\s*("(?:[^"\\]|\\.)*"|\w+)?\s*')
_NODE = re.compile(r"(?i)node\s+(.+)")
_DISCRETE_TYPE = re.compile(r"(?i)type\s*[:=]\s*discrete")
_UNSUPPORTED_TYPE = re.compile(r"(?i)continuous|decision|utility")


class Reader:
    """MSR DSC."""

    extensions = (".dsc",)

    def recognizes(self, source: Source) -> bool:
        return re.search(r"^[ \t]*belief\s+network\b", source.head, re.M) is not None

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        blocks = document.root.blocks
        for block in blocks:
            title = _TITLE.match(block.header)
            if title:
                draft.network.name = _SYNTAX.text(title[1] or "")
                block.header = block.header[title.end() :]
                block.start += title.end()

        node_headers = [_NODE.fullmatch(block.header) for block in blocks]
        names = [node_header[1] for node_header in node_headers if node_header]
        header_parser = HeaderParser(_SYNTAX, names, commas=True)
        for block, node_header in zip(blocks, node_headers):
            with draft.errors_at(block.start):
                if node_header:
                    _read_node(block, node_header[1], draft)
                elif re.match(r"(?i)probability\b", block.header):
                    _read_probability(block, header_parser, draft)
                elif block.header.lower() not in ("", "properties"):
                    raise FormatError(f"expected node or probability, not {excerpt(block.header)}")
                elif block.statements:
                    draft.report_dropped("property declarations")
        return draft.build()


def _read_node(block: Block, name: str, draft: Draft) -> None:
    fields = block.fields(":=")
    unsupported_type = _UNSUPPORTED_TYPE.match(fields["type"].value)
    if unsupported_type:
        raise unsupported_node(name, unsupported_type[0])
    # The states are in braces, so a discrete type is parsed as an inner block.
    if len(block.blocks) != 1 or not _DISCRETE_TYPE.match(block.blocks[0].header):
        offset = block.blocks[-1].start if block.blocks else fields["type"].start
        raise LocatedError(f"{name} needs one 'type : discrete [ n ] = {{ states }}'", offset)
    [type_block] = block.blocks
    states = _SYNTAX.words(" ".join(type_block.statements))

    node = draft.add_variable(name, states, block.start)
    node.states_location = type_block.start
    node.set_label(_SYNTAX.text(fields["name"].value))
    node.position = numbers.parse_point(fields["position"].value)
    for key, statement in fields.items():
        if key not in ("name", "position"):
            node.add_property(key, _SYNTAX.text(statement.value))


def _read_probability(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    child, *parents = header_parser.parse(block.header)
    statements = list(zip(block.statements, block.statement_starts))
    statements += [(inner.header, inner.start) for inner in block.blocks]
    rows: list[tuple[list[str], list[str]]] = []
    row_starts: list[int] = []
    default = None
    for text, start in statements:
        key, _, values = text.replace("=", ":").rpartition(":")
        if key.strip().lower() == "default":
            statement = Statement.ending_in(values, text, start)
            default = LocatedTable(statement, numbers.repeated_row(values))
        elif key.strip().lower() in ("function", "type"):
            raise unsupported_node(child, f"causally independent ({values.strip()})")
        elif ":" in key:
            raise LocatedError(f"a ';' is missing after the row {excerpt(text)}", start)
        else:
            rows.append((numbers.split(key), numbers.split(values)))
            row_starts.append(start)
    table = KeyedTable(block.start, lambda: rows, row_starts, default, keys_are_indices=True)
    draft.add_table(child, parents, table, block.start)


_FULL = Capabilities(
    names=NameRules(IDENTIFIER, reserved=frozenset({"probability", "node"})),
    states=NameRules(LINE),
    fields=("label", "position"),
    network_name=NameRules(LINE),
    position_step=1,
)
# bnlearn takes any line that holds this word for the start of a table.
_SAFE_NAME = replace(PORTABLE_NAME, forbidden_word="probability")
_SAFE_STATE = replace(PORTABLE_STATE, forbidden_word="probability")
_PORTABLE = Capabilities(names=_SAFE_NAME, states=_SAFE_STATE, network_name=_SAFE_NAME)


class Writer:
    """MSR DSC, in bnlearn's layout."""

    extensions = (".dsc",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        lines = [f"belief network {quoted(network.name or 'unknown')}"]
        for variable in network.variables.values():
            lines += _node_lines(variable)
        for variable, table in network:
            lines += _probability_lines(variable, table)
        return "\n".join(lines) + "\n"


def _node_lines(variable: Variable) -> Iterator[str]:
    yield f"node {variable.name} {{"
    if variable.label:
        yield f"  name : {quoted(variable.label)};"
    states = ", ".join(map(quoted, variable.states))
    yield f"  type : discrete [ {len(variable.states)} ] = {{ {states} }};"
    if variable.position:
        x, y = variable.position
        yield f"  position : ({int(x)}, {int(y)});"
    yield "}"


def _probability_lines(variable: Variable, table: Array) -> Iterator[str]:
    given = f" | {', '.join(variable.parents)}" if variable.parents else ""
    yield f"probability ( {variable.name}{given} ) {{"
    # The first parent changes fastest, as in the files that bnlearn writes.
    parent_sizes = table.shape[:-1]
    reversed_keys = itertools.product(*map(range, reversed(parent_sizes)))
    rows = numbers.row_texts(table, ", ", "parents-reversed")
    for reversed_key, row in zip(reversed_keys, rows):
        key = ", ".join(map(str, reversed(reversed_key)))
        prefix = f"({key}) :" if key else ""
        yield f"  {prefix} {row};"
    yield "}"
