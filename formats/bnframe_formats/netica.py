"""Netica's DNET-1 text format."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bnframe import FormatError, Network, QueryError, Variable
from bnframe.plugin import Array, Export, Source, TableRule, interval_names
from bnframe_formats.shared import numbers
from bnframe_formats.shared.blocks import C_COMMENTS, Block, Fields, Syntax, excerpt, quoted
from bnframe_formats.shared.draft import Draft, Node, unsupported
from bnframe_formats.shared.fitting import Capacity, Fitted, fit
from bnframe_formats.shared.places import ListedTable
from bnframe_formats.shared.spelling import IDENTIFIER, LINES, Spelling

_SYNTAX = Syntax(C_COMMENTS)
_EXTENSIONS = (".dne", ".dnet")
_READ = {"kind", "discrete", "chance", "states", "numstates", "levels", "parents", "probs"}
_READ |= {"functable", "title", "comment"}
# Netica recomputes these, so nothing that a person put in the file goes with them.
_CACHED = {"belief", "whenchanged", "autoupdate", "autocompile", "elimorder"}


class Reader:
    """Netica DNE, with function tables and interval nodes."""

    extensions = _EXTENSIONS

    def recognizes(self, source: Source) -> bool:
        return re.search(r"\[dnet-1\]|^[ \t]*bnet\s+\w+\s{0,99}\{", source.head, re.M) is not None

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        if [_keyword(block) for block in document.root.blocks] != ["bnet"]:
            raise FormatError("expected exactly one 'bnet Name { ... }'")
        [net] = document.root.blocks
        with draft.at(net.start):
            attributes = net.keywords()
            draft.network.name = net.header[len("bnet") :].strip()
            _read_annotations(net, draft.network, draft, None)
            if (title := _SYNTAX.text(attributes["title"].value)) not in ("", draft.network.name):
                draft.network.keep("title", title)
        for block in net.blocks:
            with draft.at(block.start):
                if _keyword(block) in ("node", "param"):
                    _read_node(block, draft)
                elif _keyword(block) == "visual":
                    if block.statements:
                        draft.drop("display settings")
                elif _keyword(block) != "user":
                    draft.drop(_keyword(block), None, excerpt(block.header))
        return draft.build()


def _keyword(block: Block) -> str:
    return "".join(block.header.lower().split()[:1])


def _read_annotations(block: Block, node: Node, draft: Draft, name: str | None) -> None:
    attributes = block.keywords()
    node.description = _SYNTAX.text(attributes["comment"].value)
    for key in sorted(attributes.keys() - _READ - _CACHED):
        draft.drop("saved evidence" if key == "evidence" else key, name)
    for inner in block.blocks:
        if _keyword(inner) == "user":
            for key, statement in inner.attributes().items():
                node.keep(key, _SYNTAX.text(statement.value))
        elif _keyword(inner) == "visual" and name:
            node.position = numbers.point(inner.keywords()["center"].value)
        elif name:
            draft.drop(_keyword(inner), name)


def _read_node(block: Block, draft: Draft) -> None:
    if len(block.header.split()) != 2:
        raise FormatError(f"expected 'node Name', not {excerpt(block.header)}")
    name = block.header.split()[1]
    attributes = block.keywords()
    kind = attributes["kind"].value.lower() or "nature"
    if kind in ("constant", "assume"):
        return draft.drop("constant or caption", name)
    if kind == "disconnected":
        raise FormatError(
            f"{name} is a DISCONNECTED placeholder with no distribution; the network is incomplete"
        )
    if kind != "nature":
        raise unsupported(name, kind)
    if re.search(r"[1-9]", attributes["delays"].value):
        raise unsupported(name, "temporal")

    levels = attributes["levels"].floats(f"the levels of {name}")
    intervals = attributes["discrete"].value.lower() == "false"
    if intervals and not levels and "states" not in attributes:
        raise unsupported(name, "continuous")
    node = draft.declare(name, _states(attributes, levels, intervals), block.start)
    node.where = attributes["states"].start
    if intervals and levels:
        draft.set_edges(node, levels)
    elif levels and node.states != [numbers.number_text(level) for level in levels]:
        draft.drop("state values", name)
    title = _SYNTAX.text(attributes["title"].value)
    node.label = "" if title == name else title
    _read_annotations(block, node, draft, name)

    if "probs" in attributes:
        probs = attributes["probs"]
        rule: TableRule = ListedTable(probs, rule=_probabilities(numbers.split(probs.value)))
    elif "functable" in attributes:
        rule = _function_table(
            _SYNTAX.words(attributes["functable"].value), [] if intervals else levels
        )
        draft.expand("function table", name)
    else:
        only = ", only an equation; use Equation to Table in Netica" * ("equation" in attributes)
        raise FormatError(f"{name} has no table{only}")
    parents = attributes["parents"]
    return draft.define(name, _SYNTAX.words(parents.value), rule, parents.start)


def _states(attributes: Fields, levels: list[float], intervals: bool) -> list[str]:
    if states := _SYNTAX.words(attributes["states"].value):
        return states
    titles = _SYNTAX.words(attributes["statetitles"].value)
    if titles and all(titles) and len(set(titles)) == len(titles):
        return titles
    if levels:
        return interval_names(levels) if intervals else [numbers.number_text(x) for x in levels]
    count = numbers.whole_number(attributes["numstates"].value[:6] or "0", "a number of states")
    return [str(state) for state in range(count)]


def _probabilities(entries: list[str]) -> TableRule:
    def rule(child: Variable, parents: Sequence[Variable]) -> Any:
        rows = math.prod(len(parent.states) for parent in parents)
        if len(child.states) != 2 or len(entries) != rows:
            return numbers.flat(entries)(child, parents)
        # Netica of the 1990s left out the second of two probabilities.
        first = numbers.floats(entries, f"the table of {child.name}")
        return np.column_stack([first, np.round(1 - first, 15)])

    return rule


def _function_table(results: list[str], levels: list[float]) -> TableRule:
    """A result is a state's name, `#` and its index, its level, or a number in its interval."""

    def state(child: Variable, result: str) -> int:
        if re.fullmatch(r"#[0-9]{1,9}", result) and int(result[1:]) < len(child.states):
            return int(result[1:])
        if numbers.is_number(result) and float(result) in levels[: len(child.states)]:
            return levels.index(float(result))
        try:
            return child.index(result)
        except QueryError as error:
            raise FormatError(str(error)) from None

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        return numbers.one_hot(child, parents, [state(child, result) for result in results])

    return rule


_ID = Spelling(IDENTIFIER, longest=30)
_CAPACITY = Capacity(
    _ID,
    _ID,
    ("label", "description", "position", "edges", "properties"),
    LINES,
    _ID,
    _ID,
    parents_first=True,
    whole_positions=True,
)


class Writer:
    """Netica DNE."""

    extensions = _EXTENSIONS

    def write(self, export: Export) -> str:
        network = fit(export, _CAPACITY)
        lines = ["// ~->[DNET-1]->~", "", f"bnet {network.name or 'unknown'} {{"]
        lines += [*_annotations(network), "visual V1 {", "\t};"]
        for variable, table in network:
            body = "\n\t".join(_node(variable, table))
            lines += ["", f"node {variable.name} {{\n\t{body}\n\t}};"]
        return "\n".join(lines) + "\n};\n"


def _node(variable: Variable, table: Array) -> Iterator[str]:
    yield "kind = NATURE;"
    yield f"discrete = {'FALSE' if variable.edges else 'TRUE'};"
    yield f"states = {_list(variable.states)};"
    if variable.edges:
        edges = (numbers.number_text(edge).replace("inf", "INFINITY") for edge in variable.edges)
        yield f"levels = {_list(edges)};"
    yield f"parents = {_list(variable.parents)};"
    yield "probs =\n\t\t" + ",\n\t\t".join(numbers.nested_rows(table, ", ")) + ";"
    if variable.label:
        yield f"title = {quoted(variable.label)};"
    yield from _annotations(variable)
    if variable.position:
        yield f"visual V1 {{center = {_list(str(int(x)) for x in variable.position)};}};"


def _annotations(holder: Fitted | Variable) -> Iterator[str]:
    if holder.description:
        yield f"comment = {quoted(holder.description)};"
    if holder.properties:
        yield "user U1 {"
        yield from (f"\t{key} = {quoted(value)};" for key, value in holder.properties.items())
        yield "\t};"


def _list(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"
