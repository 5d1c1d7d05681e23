"""The Bayesian Interchange Format: 0.1, JavaBayes' 0.15, and bnlearn's, pgmpy's and aGrUM's.

    variable Alarm { type discrete [ 2 ] { yes, no }; }
    probability ( Alarm | Burglary ) { (yes) 0.9, 0.1; (no) 0.2, 0.8; }

A table may have keyed rows, as here, a `default` row, or one `table` list in which the child
changes slowest.
"""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from bnframe import BnframeWarning, FormatError, Network, Variable
from bnframe.plugin import Array, Export, Source, TableRule
from bnframe_formats import plain_bif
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
_FIRST_BLOCK = re.compile(
    r"""
    ^ [ \t]*
    ( network \b [^\n<=;]{0,200} | variable \s [^\n<=;]{1,200}? )
    \s{0,99} \{
    """,
    re.VERBOSE | re.MULTILINE,
)
_KEYWORD = re.compile(r"[A-Za-z]*")
_QUOTED_OR_BARE_ITEM = re.compile(r'"([^"\n]*)"|([^\s,"]+)')
_DISCRETE_TYPE = re.compile(
    r"""
    (?: ^ | \n ) [ \t]* type \s+ discrete \s*
    (?: \[ \s* (?P<count> \d{1,9} ) \s* \] )? $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UNSUPPORTED_TYPE = re.compile(r"(?i)type\s+(continuous|decision|utility)")
_NEXT_PROPERTY = re.compile(r"(?i)\n[ \t]*property\b")
_NOISY_MAX_PROPERTY = re.compile(r'(?i)"?function\W+max"?')
# The end of one row's key, its numbers, and the next row's key on another line.
_ROWS_RUN_TOGETHER = re.compile(r"\)[^()]*\d\s*\n\s*\(")


class Reader:
    """BIF in all its dialects."""

    extensions = (".bif",)

    def recognizes(self, source: Source) -> bool:
        return _FIRST_BLOCK.search(source.head) is not None

    def read(self, source: Source) -> Network:
        plain = plain_bif.read_network(source)
        if plain is not None:
            return plain

        document = _SYNTAX.parse(source.text)
        draft = Draft(source, document.line)
        headers = [_split_keyword(block.header) for block in document.root.blocks]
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


def _split_keyword(statement: str) -> tuple[str, str]:
    """A statement's leading letters in lower case, and the rest of it."""
    match = _KEYWORD.match(statement)
    end = match.end() if match else 0
    return statement[:end].lower(), statement[end:].strip()


def _split_names(text: str, expected: int) -> list[str]:
    """The names in a list that should have `expected` of them.

    Commas count as white space, unless splitting at commas alone is what gives the expected
    count, as in `very low, high`.
    """
    if '"' in text:
        return [quoted or bare for quoted, bare in _QUOTED_OR_BARE_ITEM.findall(text)]
    items = text.replace(",", " ").split()
    if len(items) != expected and text.count(",") == expected - 1 and text.strip():
        return [item.strip() for item in text.split(",")]
    return items


def _read_property(statement: str, start: int, node: Node) -> None:
    """Read a property, or several where semicolons were left out."""
    keyword, rest = _split_keyword(statement)
    if keyword != "property":
        raise LocatedError(f"expected a property, not {excerpt(statement)}", start)
    for text in _NEXT_PROPERTY.split(rest):
        text = text.strip()
        is_one_string = re.fullmatch(r'"[^"]*"', text)
        node.read_property(text[1:-1] if is_one_string else text)


def _read_properties(block: Block, braced: list[Block], node: Node) -> None:
    """Read the properties in a block.

    A property with braces in its text is parsed as an inner block. `braced` lists those.
    """
    for statement, start in zip(block.statements, block.statement_starts):
        _read_property(statement, start, node)
    for inner in braced:
        statement = inner.header + "{" + ";".join(inner.statements) + "}"
        _read_property(statement, inner.start, node)


def _read_variable(block: Block, name: str, draft: Draft) -> None:
    for statement, start in zip(block.statements, block.statement_starts):
        unsupported_type = _UNSUPPORTED_TYPE.match(statement)
        if unsupported_type:
            with draft.errors_at(start):
                raise unsupported_node(name, unsupported_type[1])

    type_block, type_match = _find_type(block, name)
    declared = int(type_match["count"] or 0)
    states = _split_names(" ".join(type_block.statements), declared)
    if type_match["count"] and declared != len(states):
        message = f"{name} declares {declared} states and lists {len(states)}; the list was used"
        warnings.warn(message, BnframeWarning, stacklevel=2)
    node = draft.add_variable(name, states, block.start)
    node.states_location = type_block.start + type_match.end()

    if type_match.start() > 0:  # a property without its semicolon came before the type
        block.statements.append(type_block.header[: type_match.start()])
        block.statement_starts.append(type_block.start)
    other_blocks = [inner for inner in block.blocks if inner is not type_block]
    _read_properties(block, other_blocks, node)


def _find_type(block: Block, name: str) -> tuple[Block, re.Match[str]]:
    """The inner block that lists a variable's states, and where its header gives the type."""
    for inner in block.blocks:
        match = _DISCRETE_TYPE.search(inner.header)
        if match:
            return inner, match

    # The type is probably misspelt, so point at the first thing that is not a property.
    parts = list(zip(block.statements, block.statement_starts))
    parts += [(inner.header, inner.start) for inner in block.blocks]
    starts = [start for text, start in parts if _split_keyword(text)[0] != "property"]
    problem = f"{name} has no 'type discrete [ n ] {{ states }}'"
    raise LocatedError(problem, min(starts, default=block.start))


def _read_probability(block: Block, header_parser: HeaderParser, draft: Draft) -> None:
    child, *parents = header_parser.parse(block.header)
    if block.blocks:
        problem = f"unexpected '{{' in the table of {child}; is a '}}' missing?"
        raise LocatedError(problem, block.blocks[0].start)
    draft.add_table(child, parents, _read_table(block, child, parents, draft), block.start)


def _read_table(block: Block, child: str, parents: list[str], draft: Draft) -> TableRule:
    rows: list[str] = []
    row_starts: list[int] = []
    whole_tables: dict[str, LocatedTable] = {}
    for text, start in zip(block.statements, block.statement_starts):
        if text[0] == "(":
            rows.append(text)
            row_starts.append(start)
            continue
        keyword, rest = _split_keyword(text)
        statement = Statement.ending_in(rest, text, start)
        if keyword in whole_tables:
            raise LocatedError(f"{child} has two '{keyword}' entries", start)
        if keyword == "table":
            whole_tables[keyword] = FlatTable(statement, "child-first")
        elif keyword == "default":
            whole_tables[keyword] = LocatedTable(statement, numbers.repeated_row(rest))
        elif keyword != "property":
            raise LocatedError(f"unexpected {excerpt(text)} in the table of {child}", start)
        elif parents and _NOISY_MAX_PROPERTY.fullmatch(rest):
            return _refuse_noisy_max
        else:
            draft.report_dropped("table property", child, excerpt(rest))

    # As in JavaBayes, `table` wins over `default`, and keyed rows win over both.
    whole_table = whole_tables.get("table") or whole_tables.get("default")
    if whole_table and not rows:
        return whole_table
    return _RowTable(block.start, rows, row_starts, len(parents), whole_table)


class _RowTable(KeyedTable):
    """Keyed rows. They are read all at once if possible, which is much faster than one by one."""

    def __init__(
        self,
        start: int,
        rows: list[str],
        starts: list[int],
        parent_count: int,
        default: LocatedTable | None,
    ) -> None:
        super().__init__(start, partial(_split_rows, rows, starts, parent_count), starts, default)
        self._texts = rows

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Any:
        family_states = [variable.states for variable in (*parents, child)]
        table = plain_bif.read_table(";".join(self._texts) + ";", family_states)
        return super().__call__(child, parents) if table is None else table


def _split_rows(
    rows: list[str], starts: list[int], parent_count: int
) -> Iterator[tuple[list[str], list[str]]]:
    """The key and the numbers of each row."""
    for row, start in zip(rows, starts):
        key, closing_parenthesis, values = row.rpartition(")")
        if not closing_parenthesis:
            raise LocatedError(f"a ')' is missing in the row {excerpt(row)}", start)
        if "\n" in key and _ROWS_RUN_TOGETHER.search(key):
            raise LocatedError(f"a ';' is missing after the row {excerpt(row)}", start)
        yield _split_names(key[1:], parent_count), values.replace(",", " ").split()


def _refuse_noisy_max(child: Variable, parents: Sequence[Variable]) -> float:
    raise FormatError(
        f"{child.name} is a noisy-max node ('property function max') that lists only some rows, "
        "and BIF does not define how to complete them"
    )


_QUOTABLE = rf'(?![^"]*"){LINE}'  # BIF strings have no escapes
# A name that needs no quotes. A slash is allowed unless it starts a comment.
_BARE_NAME = re.compile(r'(?:[^\s,;(){}|"/]|/(?![/*]))+')
_FULL = Capabilities(
    names=NameRules(_QUOTABLE),
    states=NameRules(_QUOTABLE),
    fields=("label", "description", "position", "properties"),
    text_pattern=_QUOTABLE,
    property_keys=NameRules(rf"(?!.*=){_QUOTABLE}", RESERVED_PROPERTY_KEYS),
    network_name=NameRules(_QUOTABLE),
)
# pgmpy and bnlearn search the whole text for keywords, so no free text is safe with them.
_PORTABLE = Capabilities(names=PORTABLE_NAME, states=PORTABLE_STATE, network_name=PORTABLE_NAME)


class Writer:
    """BIF in bnlearn's layout, which the most tools read."""

    extensions = (".bif",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        name = _quote_if_needed(network.name or "unknown")
        lines = [f"network {name} {{", *_property_lines(network), "}"]
        written_states = {}
        for variable in network.variables.values():
            written_states[variable.name] = [_quote_if_needed(state) for state in variable.states]
            lines += _variable_lines(variable, written_states[variable.name])
        for variable, table in network:
            parent_states = [written_states[parent] for parent in variable.parents]
            lines += _probability_lines(variable, table, parent_states)
        return "\n".join(lines) + "\n"


def _variable_lines(variable: Variable, states: list[str]) -> list[str]:
    return [
        f"variable {_quote_if_needed(variable.name)} {{",
        f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};",
        *_property_lines(variable),
        "}",
    ]


def _probability_lines(
    variable: Variable, table: Array, parent_states: list[list[str]]
) -> list[str]:
    family = _quote_if_needed(variable.name)
    if variable.parents:
        family += " | " + ", ".join(map(_quote_if_needed, variable.parents))
    lines = [f"probability ( {family} ) {{"]
    for key, row in zip(itertools.product(*parent_states), numbers.row_texts(table, ", ")):
        lines.append(f"  ({', '.join(key)}) {row};" if key else f"  table {row};")
    lines.append("}")
    return lines


def _property_lines(owner: AdaptedNetwork | Variable) -> list[str]:
    lines = []
    for text in property_texts(owner):
        key, _, value = text.partition(" = ")
        # JavaBayes writes a property as one string, which pyAgrum refuses. So the user's own
        # properties have only their values quoted, where the key can stand without quotes.
        if key in owner.properties and value and re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII):
            lines.append(f'  property {key} = "{value}";')
        else:
            lines.append(f'  property "{text}";')
    return lines


def _quote_if_needed(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else f'"{name}"'
