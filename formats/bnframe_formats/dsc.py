"""Microsoft Research's DSC, as bnlearn and GeNIe write it. Rows are keyed by state index."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace

from bnframe import FormatError, Network
from bnframe.plugin import Export, Source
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


class Reader:
    """MSR DSC."""

    extensions = (".dsc",)

    def recognizes(self, source: Source) -> bool:
        return re.search(r"^[ \t]*belief\s+network\b", source.head, re.M) is not None

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        for block in document.root.blocks:
            if title := _TITLE.match(block.header):
                draft.network.name = _SYNTAX.text(title[1] or "")
                block.header = block.header[title.end() :]
                block.start += title.end()
        nodes = [_NODE.fullmatch(block.header) for block in document.root.blocks]
        header_parser = HeaderParser(_SYNTAX, [node[1] for node in nodes if node], commas=True)
        for block, node in zip(document.root.blocks, nodes):
            with draft.errors_at(block.start):
                if node:
                    _read_node(block, node[1], draft)
                elif re.match(r"(?i)probability\b", block.header):
                    _read_probability(block, header_parser, draft)
                elif block.header.lower() not in ("", "properties"):
                    raise FormatError(f"expected node or probability, not {excerpt(block.header)}")
                elif block.statements:
                    draft.report_dropped("property declarations")
        return draft.build()


def _read_node(block: Block, name: str, draft: Draft) -> None:
    fields = block.fields(":=")
    if kind := re.match(r"(?i)continuous|decision|utility", fields["type"].value):
        raise unsupported_node(name, kind[0])
    lists = [b for b in block.blocks if re.match(r"(?i)type\s*[:=]\s*discrete", b.header)]
    if len(lists) != 1 or len(block.blocks) != 1:
        where = block.blocks[-1].start if block.blocks else fields["type"].start
        raise LocatedError(f"{name} needs one 'type : discrete [ n ] = {{ states }}'", where)
    node = draft.add_variable(name, _SYNTAX.words(" ".join(lists[0].statements)), block.start)
    node.states_location = lists[0].start
    label = _SYNTAX.text(fields["name"].value)
    node.label = "" if label == name else label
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
    NameRules(IDENTIFIER, frozenset({"probability", "node"})),
    NameRules(LINE),
    ("label", "position"),
    network_name=NameRules(LINE),
    whole_positions=True,
)
# bnlearn takes any line that holds this word for the start of a table.
_NAME, _STATE = (
    replace(each, forbidden_word="probability") for each in (PORTABLE_NAME, PORTABLE_STATE)
)
_PORTABLE = Capabilities(_NAME, _STATE, network_name=_NAME)


class Writer:
    """MSR DSC, in bnlearn's layout."""

    extensions = (".dsc",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        lines = [f"belief network {quoted(network.name or 'unknown')}"]
        for variable, _ in network:
            states = ", ".join(map(quoted, variable.states))
            lines.append(f"node {variable.name} {{")
            if variable.label:
                lines.append(f"  name : {quoted(variable.label)};")
            lines.append(f"  type : discrete [ {len(variable.states)} ] = {{ {states} }};")
            if variable.position:
                lines.append(f"  position : {tuple(map(int, variable.position))};")
            lines.append("}")
        for variable, table in network:
            given = f" | {', '.join(variable.parents)}" if variable.parents else ""
            lines.append(f"probability ( {variable.name}{given} ) {{")
            # The first parent changes fastest, as in the files that bnlearn writes.
            keys = itertools.product(*map(range, reversed(table.shape[:-1])))
            for key, row in zip(keys, numbers.row_texts(table, ", ", "parents-reversed")):
                prefix = f"({', '.join(map(str, reversed(key)))}) :" if key else ""
                lines.append(f"  {prefix} {row};")
            lines.append("}")
        return "\n".join(lines) + "\n"
