"""The Bayesian Interchange Format: 0.1, JavaBayes' 0.15, and bnlearn's, pgmpy's and aGrUM's."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from bnframe import BnframeWarning, FormatError, Network, Variable
from bnframe.plugin import Export, Source
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import (
    RESERVED_PROPERTY_KEYS,
    AdaptedNetwork,
    Capabilities,
    adapt,
    property_texts,
)
from bnframe_formats.shared.blocks import C_COMMENTS, Block, Syntax, excerpt
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.shared.headers import HeaderParser
from bnframe_formats.shared.locations import (
    FlatTable,
    KeyedTable,
    LocatedError,
    LocatedTable,
    Statement,
)
from bnframe_formats.shared.naming import LINE, PORTABLE_NAME, PORTABLE_STATE, NameRules

_SYNTAX = Syntax(C_COMMENTS, unescape=None)
_ITEM = re.compile(r'"([^"\n]*)"|([^\s,"]+)')
_KEYWORD = re.compile(r"[A-Za-z]*")


class Reader:
    """BIF in all its dialects."""

    extensions = (".bif",)

    def recognizes(self, source: Source) -> bool:
        pattern = r"^[ \t]*(network\b[^\n<=;]{0,200}|variable\s[^\n<=;]{1,200}?)\s{0,99}\{"
        return re.search(pattern, source.head, re.M) is not None

    def read(self, source: Source) -> Network:
        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        headers = [_keyword(block.header) for block in document.root.blocks]
        declared = [name for keyword, name in headers if keyword == "variable"]
        header_parser = HeaderParser(_SYNTAX, declared, commas=True)
        for block, (keyword, name) in zip(document.root.blocks, headers):
            with draft.errors_at(block.start):
                if keyword == "network":
                    draft.network.name = _SYNTAX.text(name)
                    _read_properties(block, block.blocks, draft.network)
                elif keyword == "variable":
                    _read_variable(block, _SYNTAX.text(name), draft)
                elif keyword == "probability":
                    _read_probability(block, header_parser, draft)
                else:
                    raise FormatError(
                        f"expected network, variable or probability, not {excerpt(block.header)}"
                    )
        return draft.build()


def _keyword(statement: str) -> tuple[str, str]:
    end = match.end() if (match := _KEYWORD.match(statement)) else 0
    return statement[:end].lower(), statement[end:].strip()


def _items(text: str, expected: int) -> list[str]:
    """Commas are white space, unless only they give the right count, as in `very low, high`."""
    if '"' in text:
        return [quoted or bare for quoted, bare in _ITEM.findall(text)]
    items = text.replace(",", " ").split()
    if len(items) != expected and text.count(",") == expected - 1 and text.strip():
        return [item.strip() for item in text.split(",")]
    return items


def _read_property(statement: str, start: int, node: Node) -> None:
    """Take in a property, or several where semicolons were left out."""
    keyword, rest = _keyword(statement)
    if keyword != "property":
        raise LocatedError(f"expected a property, not {excerpt(statement)}", start)
    for text in re.split(r"(?i)\n[ \t]*property\b", rest):
        text = text.strip()
        node.read_property(text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text)


def _read_properties(block: Block, braced: list[Block], node: Node) -> None:
    """`braced` are the inner blocks that are only properties with braces in their text."""
    for statement, start in zip(block.statements, block.statement_starts):
        _read_property(statement, start, node)
    for inner in braced:
        _read_property(f"{inner.header}{{{';'.join(inner.statements)}}}", inner.start, node)


def _malformed_type(block: Block) -> int:
    """Where the type of a variable probably is: the first thing in it that is no property."""
    parts = [
        *zip(block.statement_starts, block.statements),
        *((b.start, b.header) for b in block.blocks),
    ]
    starts = [start for start, text in parts if _keyword(text)[0] != "property"]
    return min(starts, default=block.start)


def _read_variable(block: Block, name: str, draft: Draft) -> None:
    for statement, start in zip(block.statements, block.statement_starts):
        if match := re.match(r"(?i)type\s+(continuous|decision|utility)", statement):
            with draft.errors_at(start):
                raise unsupported_node(name, match[1])
    for inner in block.blocks:
        if match := re.search(
            r"(?i)(?:^|\n)[ \t]*type\s+discrete\s*(?:\[\s*(\d{1,9})\s*\])?$", inner.header
        ):
            break
    else:
        problem = f"{name} has no 'type discrete [ n ] {{ states }}'"
        raise LocatedError(problem, _malformed_type(block))
    declared = int(match[1] or 0)
    states = _items(" ".join(inner.statements), declared)
    if match[1] and declared != len(states):
        message = f"{name} declares {declared} states and lists {len(states)}; the list was used"
        warnings.warn(message, BnframeWarning, stacklevel=2)
    node = draft.add_variable(name, states, block.start)
    node.states_location = inner.start + match.end()
    if match.start():  # a property without its semicolon came before the type
        block.statements.append(inner.header[: match.start()])
        block.statement_starts.append(inner.start)
    _read_properties(block, [other for other in block.blocks if other is not inner], node)


def _read_probability(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    child, *parents = header_parser.parse(block.header)
    rows: list[str] = []
    row_starts: list[int] = []
    whole: dict[str, LocatedTable] = {}
    if block.blocks:
        problem = f"unexpected '{{' in the table of {child}; is a '}}' missing?"
        raise LocatedError(problem, block.blocks[0].start)
    for text, start in zip(block.statements, block.statement_starts):
        if text[0] == "(":
            rows.append(text)
            row_starts.append(start)
            continue
        keyword, rest = _keyword(text)
        statement = Statement.ending_in(rest, text, start)
        if keyword in whole:
            raise LocatedError(f"{child} has two '{keyword}' entries", start)
        if keyword == "table":
            whole[keyword] = FlatTable(statement, "child-first")
        elif keyword == "default":
            whole[keyword] = LocatedTable(statement, numbers.repeated_row(rest))
        elif keyword != "property":
            raise LocatedError(f"unexpected {excerpt(text)} in the table of {child}", start)
        elif parents and re.fullmatch(r'(?i)"?function\W+max"?', rest):
            return draft.add_table(child, parents, _incomplete_noisy_max, block.start)
        else:
            draft.report_dropped("table property", child, excerpt(rest))
    # As in JavaBayes, a table comes first, the default fills what is unset, and rows override.
    rule = whole.get("table") or whole.get("default")
    if rows or not rule:
        rule = _Rows(block.start, rows, row_starts, len(parents), rule)
    return draft.add_table(child, parents, rule, block.start)


class _Rows(KeyedTable):
    """Keyed rows, read all at once if they are plain, whole and in one of the two usual orders."""

    def __init__(
        self,
        start: int,
        rows: list[str],
        starts: list[int],
        parents: int,
        rest: LocatedTable | None,
    ) -> None:
        super().__init__(start, partial(_keyed_rows, rows, starts, parents), starts, rest)
        self._texts = rows

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        # After a bad number, reading row by row finds the row that holds it.
        with contextlib.suppress(numbers.EntryError):
            if (table := _regular_rows(self._texts, child, parents)) is not None:
                return table
        return super().__call__(child, parents)


def _regular_rows(rows: list[str], child: Variable, parents: Sequence[Variable]) -> Any:
    """The table, or None if the rows must be read one by one."""
    shape = [len(parent.states) for parent in parents]
    width = len(child.states)
    words = " ".join(rows).replace(",", " ").replace("(", "( ").replace(")", " ) ").split()
    keyed = len(parents) + 2
    stride = len(parents) + 2 + width
    if len(rows) == math.prod(shape) and len(words) == len(rows) * stride:
        keys = list(zip(*(words[place::stride] for place in range(keyed))))
        axes = [("(",), *(parent.states for parent in parents), (")",)]
        for step in (-1, 1):
            if keys == [key[::step] for key in itertools.product(*axes[::step])]:
                for place in range(keyed):
                    del words[:: stride - place]
                return numbers.flat_table(words, "child-last" if step == 1 else "parents-reversed")(
                    child, parents
                )
    return None


def _keyed_rows(
    rows: list[str], starts: list[int], parents: int
) -> Iterator[tuple[list[str], list[str]]]:
    for row, start in zip(rows, starts):
        key, closed, values = row.rpartition(")")
        if not closed:
            raise LocatedError(f"a ')' is missing in the row {excerpt(row)}", start)
        if "\n" in key and re.search(r"\)[^()]*\d\s*\n\s*\(", key):
            raise LocatedError(f"a ';' is missing after the row {excerpt(row)}", start)
        yield _items(key[1:], parents), values.replace(",", " ").split()


def _incomplete_noisy_max(child: Variable, parents: Sequence[Variable]) -> float:
    raise FormatError(
        f"{child.name} is a noisy-max node ('property function max') that lists only some rows, "
        "and BIF does not define how to complete them"
    )


_QUOTABLE = rf'(?![^"]*"){LINE}'  # BIF strings have no escapes
_BARE = re.compile(r'(?:[^\s,;(){}|"/]|/(?![/*]))+')
_FULL = Capabilities(
    NameRules(_QUOTABLE),
    NameRules(_QUOTABLE),
    ("label", "description", "position", "properties"),
    _QUOTABLE,
    NameRules(rf"(?!.*=){_QUOTABLE}", RESERVED_PROPERTY_KEYS),
    NameRules(_QUOTABLE),
)
# pgmpy and bnlearn search the whole text for keywords, so no free text is safe with them.
_PORTABLE = Capabilities(PORTABLE_NAME, PORTABLE_STATE, network_name=PORTABLE_NAME)


class Writer:
    """BIF in bnlearn's layout, which the most tools read."""

    extensions = (".bif",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        lines = [f"network {_name(network.name or 'unknown')} {{", *_properties(network), "}"]
        states = {v.name: [_name(state) for state in v.states] for v, _ in network}
        for variable, _ in network:
            listed = ", ".join(states[variable.name])
            lines += [
                f"variable {_name(variable.name)} {{",
                f"  type discrete [ {len(variable.states)} ] {{ {listed} }};",
                *_properties(variable),
                "}",
            ]
        for variable, table in network:
            given = f" | {', '.join(map(_name, variable.parents))}" if variable.parents else ""
            lines.append(f"probability ( {_name(variable.name)}{given} ) {{")
            keys = itertools.product(*(states[parent] for parent in variable.parents))
            for key, row in zip(keys, numbers.row_texts(table, ", ")):
                lines.append(f"  ({', '.join(key)}) {row};" if key else f"  table {row};")
            lines.append("}")
        return "\n".join(lines) + "\n"


def _name(name: str) -> str:
    return name if _BARE.fullmatch(name) else f'"{name}"'


def _properties(holder: AdaptedNetwork | Variable) -> list[str]:
    lines = []
    for note in property_texts(holder):
        key, _, value = note.partition(" = ")
        # pyAgrum refuses a property that is all one string, as JavaBayes writes its own.
        is_free = key in holder.properties and value and re.fullmatch(r"[A-Za-z]\w*", key, re.A)
        lines.append(f'  property {key} = "{value}";' if is_free else f'  property "{note}";')
    return lines
