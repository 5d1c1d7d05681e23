"""Reads Netica's DNET-1 text format."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bnframe import FormatError, Network
from bnframe.plugin import Source, interval_names
from bnframe_formats.netica.classes import Classes, Declaration
from bnframe_formats.netica.levels import are_falling, to_edges
from bnframe_formats.netica.syntax import EXTENSIONS, SYNTAX, keyword
from bnframe_formats.netica.tables import TableReader
from bnframe_formats.shared import numbers
from bnframe_formats.shared.blocks import Block, Fields, excerpt
from bnframe_formats.shared.decisions import Memory
from bnframe_formats.shared.draft import Draft, Node, unsupported_node

_KNOWN_KEYS = {"kind", "discrete", "chance", "states", "numstates", "levels", "parents", "probs"}
_KNOWN_KEYS |= {"functable", "title", "comment"}
# Netica recomputes these, so leaving them out is no loss.
_CACHED_KEYS = {"belief", "whenchanged", "autoupdate", "autocompile", "elimorder"}


@dataclass(frozen=True)
class Reader(Memory):
    """Netica DNE, with function tables, interval nodes, decisions, utilities and classes."""

    extensions = EXTENSIONS

    def recognizes(self, source: Source) -> bool:
        return re.search(r"\[dnet-1\]|^[ \t]*bnet\s+\w+\s{0,99}\{", source.head, re.M) is not None

    def read(self, source: Source) -> Network:
        document = SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        classes, tables = Classes(), TableReader(draft)
        outer_classes = [block for block in document.root.blocks if _is_node_class(block)]
        others = [block for block in document.root.blocks if not _is_node_class(block)]
        if [keyword(block) for block in others] != ["bnet"]:
            raise FormatError("expected exactly one 'bnet Name { ... }'")
        [net] = others
        with draft.errors_at(net.start):
            _read_network(net, draft)
        for block in outer_classes + net.blocks:
            with draft.errors_at(block.start):
                _read_block(block, classes, tables, draft)
        tables.bar_impossible_rows()
        network = draft.build()
        tables.warn_of_unfinished()
        return self.with_memory_as_asked(network)


def _is_node_class(block: Block) -> bool:
    return re.match(r"(?i)define\s+(node|param)\b", block.header) is not None


def _read_block(block: Block, classes: Classes, tables: TableReader, draft: Draft) -> None:
    kind = keyword(block)
    if _is_node_class(block):
        classes.define(block)
    elif kind in ("node", "param"):
        _read_node(classes.resolve(block), tables, draft)
    elif kind == "visual":
        if block.statements:
            draft.report_dropped("display settings")
    elif kind != "user":  # the network's properties, which `_read_network` reads
        draft.report_dropped(kind, None, excerpt(block.header))


def _read_network(net: Block, draft: Draft) -> None:
    fields = net.fields()
    draft.network.name = net.header[len("bnet") :].strip()
    _read_annotations(fields, net.blocks, draft.network, draft, None)
    title = SYNTAX.text(fields["title"].value)
    if title and title != draft.network.name:
        draft.network.add_property("title", title)


def _read_annotations(
    fields: Fields, blocks: list[Block], node: Node, draft: Draft, name: str | None
) -> None:
    """Read the description, properties and position. `name` is None for the network itself."""
    node.description = SYNTAX.text(fields["comment"].value)
    for key in sorted(fields.keys() - _KNOWN_KEYS - _CACHED_KEYS):
        draft.report_dropped("saved evidence" if key == "evidence" else key, name)
    for inner in blocks:
        if keyword(inner) == "user":
            for key, statement in inner.attributes().items():
                node.add_property(key, SYNTAX.text(statement.value))
        elif keyword(inner) == "visual" and name:
            node.position = numbers.parse_point(inner.fields()["center"].value)
        elif name:
            draft.report_dropped(keyword(inner), name)


def _read_node(declaration: Declaration, tables: TableReader, draft: Draft) -> None:
    name, fields = declaration.name, declaration.fields
    kind = fields["kind"].value.lower() or "nature"
    if kind in ("constant", "assume"):
        draft.report_dropped("constant or caption", name)
        return
    if kind == "disconnected":
        raise FormatError(
            f"{name} is a DISCONNECTED placeholder with no distribution; the network is incomplete"
        )
    if kind not in ("nature", "decision", "utility"):
        raise unsupported_node(name, kind)
    if re.search(r"[1-9]", fields["delays"].value):
        raise FormatError(
            f"{name} has a link with a time delay, and bnframe does not read Netica's dynamic "
            "networks; expand the time in Netica, and save the result"
        )

    levels = fields["levels"].parse_floats(f"the levels of {name}")
    parents, location = SYNTAX.words(fields["parents"].value), fields["parents"].start
    if kind == "utility":
        node = draft.add_utility_variable(name, fields.start)
        node.set_label(SYNTAX.text(fields["title"].value))
        _read_annotations(fields, declaration.blocks, node, draft, name)
        draft.add_table(name, parents, tables.read_utility(name, fields, levels), location)
        return

    is_continuous = fields["discrete"].value.lower() == "false"
    if is_continuous and not levels and "states" not in fields:
        raise unsupported_node(name, "continuous")
    node = draft.add_variable(name, _read_states(fields, levels, is_continuous), fields.start)
    node.states_location = fields["states"].start
    # The levels of a continuous node are the edges of its intervals. Those of a discrete node
    # are the numbers that its states stand for.
    if is_continuous and levels:
        _read_intervals(node, levels, tables, draft)
    elif levels and node.states != [numbers.number_text(level) for level in levels]:
        draft.report_dropped("state values", name)
    node.set_label(SYNTAX.text(fields["title"].value))
    _read_annotations(fields, declaration.blocks, node, draft, name)

    if kind == "decision":
        tables.pass_over_policy(name, fields)
        draft.add_decision(name, parents, remembers=True, location=location)
    else:
        state_values = [] if is_continuous else levels
        draft.add_table(name, parents, tables.read(name, fields, state_values), location)


def _read_intervals(node: Node, levels: list[float], tables: TableReader, draft: Draft) -> None:
    """A variable's intervals rise, so the states of a node with falling levels are reversed."""
    if are_falling(levels):
        draft.set_edges(node, to_edges(levels[::-1]))
        if node.edges:
            node.states = node.states[::-1]
            tables.reversed_variables.add(node.name)
            draft.report_changed(
                "order of states", node.name, "reversed, so that the intervals rise"
            )
    else:
        draft.set_edges(node, to_edges(levels))


def _read_states(fields: Fields, levels: list[float], is_continuous: bool) -> list[str]:
    """The states' names or, failing those, their titles, their levels or their indices."""
    states = SYNTAX.words(fields["states"].value)
    if states:
        return states
    expected_count = len(levels) - 1 if is_continuous else len(levels)
    titles = _read_titles(fields["statetitles"].value, expected_count)
    if titles:
        return titles
    if levels and is_continuous:
        return interval_names(levels)
    if levels:
        return [numbers.number_text(level) for level in levels]
    count_text = fields["numstates"].value[:6] or "0"  # more digits could exhaust the memory
    with fields["numstates"].locate_errors():
        count = numbers.parse_whole_number(count_text, "a number of states")
    return [str(state) for state in range(count)]


def _read_titles(listed: str, expected: int) -> list[str]:
    """The titles of the states, or an empty list unless each has a title of its own."""
    titles = SYNTAX.words(listed)
    # A state without a title has an empty string in the list, or nothing beside its comma.
    has_gaps = len(titles) < expected <= listed.count(",") + 1
    if has_gaps or not all(titles) or len(set(titles)) < len(titles):
        return []
    return titles
