"""bnframe's own JSON, which holds everything. `network.schema.json` describes it."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from bnframe import FormatError, Loss, Network, Variable
from bnframe.plugin import Array, Export, Source, TableRule
from bnframe_formats.shared import json, numbers

VERSION = 1

_NETWORK_KEYS = {"$schema", "format", "version", "name", "description", "properties", "variables"}
_VARIABLE_KEYS = {"name", "states", "parents", "table"}
_VARIABLE_KEYS |= {"label", "description", "position", "edges", "properties"}
_TABLE_KEYS = {"kind", "rows"}


class Reader:
    """bnframe's JSON."""

    extensions = (".json",)

    def recognizes(self, source: Source) -> bool:
        return re.search(r'"format"\s*:\s*"bnframe"', source.head) is not None

    def read(self, source: Source) -> Network:
        content = json.expect(source.json(), dict, "the file")
        _check_format(content)
        for key in content:
            if key not in _NETWORK_KEYS:
                source.losses.append(Loss("dropped", "key", None, key))

        variables, tables = [], {}
        for entry in json.expect(content.get("variables"), list, '"variables"'):
            variable = _read_variable(json.expect(entry, dict, "each variable"))
            table = json.expect(entry.get("table"), dict, f"the table of {variable.name}")
            variables.append(variable)
            tables[variable.name] = _read_table(table)
            for key in (*entry, *table):
                if key not in _VARIABLE_KEYS and key not in _TABLE_KEYS:
                    source.losses.append(Loss("dropped", "key", variable.name, key))
        return source.network(
            variables,
            tables,
            name=json.expect(content.get("name", ""), str, "the network's name"),
            description=json.expect(content.get("description", ""), str, "the description"),
            properties=json.expect_text_map(content.get("properties", {}), "the properties"),
        )


def _check_format(content: dict[str, Any]) -> None:
    if content.get("format") != "bnframe":
        raise FormatError('this JSON is not a network: it lacks "format": "bnframe"')
    version = content.get("version")
    if version != VERSION:
        raise FormatError(
            f"the file has format version {version!r} and this bnframe reads version "
            f"{VERSION}; a newer file needs a newer bnframe"
        )


def _read_variable(entry: dict[str, Any]) -> Variable:
    name = json.expect(entry.get("name"), str, "a variable's name")
    position = edges = None
    if "position" in entry:
        position = tuple(json.expect(entry["position"], list, f"the position of {name}"))
    if "edges" in entry:
        edges = json.expect(entry["edges"], list, f"the edges of {name}")
    return Variable(
        name,
        states=json.expect_texts(entry.get("states"), f"the states of {name}"),
        parents=json.expect_texts(entry.get("parents", []), f"the parents of {name}"),
        label=json.expect(entry.get("label", ""), str, f"the label of {name}"),
        description=json.expect(entry.get("description", ""), str, f"the description of {name}"),
        position=position,
        edges=edges,
        properties=json.expect_text_map(entry.get("properties", {}), f"the properties of {name}"),
    )


def _read_table(table: dict[str, Any]) -> TableRule:
    def rule(child: Variable, parents: Sequence[Variable]) -> Any:
        kind = table.get("kind")
        if kind != "dense":
            raise FormatError(
                f"the table of {child.name} has the kind {kind!r}; only 'dense' is known"
            )
        rows = json.expect(table.get("rows"), list, f"the rows of {child.name}")
        width = len(child.states)
        entries = []
        for row in rows:
            if not isinstance(row, list) or len(row) != width:
                raise FormatError(f"each row of {child.name} must list {width} numbers")
            entries += row
        return numbers.flat_table(entries)(child, parents)

    return rule


class Writer:
    """bnframe's JSON, with a line for each field and each table row so that diffs read well."""

    extensions = (".json",)

    def write(self, export: Export) -> str:
        network = export.network
        fields = _field_texts(
            format="bnframe",
            version=VERSION,
            name=network.name,
            description=network.description,
            properties=dict(network.properties),
        )
        variables = []
        for name, variable in network.items():
            variables.append(_variable_text(variable, network.table(name)))
        fields.append('"variables": ' + _bracketed_lines("[]", variables, depth=1))
        return _bracketed_lines("{}", fields, depth=0) + "\n"


def _variable_text(variable: Variable, table: Array) -> str:
    # JSON has no infinite numbers, so such edges are written as the strings "inf" and "-inf".
    edges = [edge if math.isfinite(edge) else str(edge) for edge in variable.edges or ()]
    fields = _field_texts(
        name=variable.name,
        states=variable.states,
        parents=variable.parents,
        label=variable.label,
        description=variable.description,
        position=variable.position,
        edges=edges,
        properties=dict(variable.properties),
    )
    rows = [f"[{row}]" for row in numbers.row_texts(table, ", ")]
    rows_text = _bracketed_lines("[]", rows, depth=3)
    fields.append(f'"table": {{"kind": "dense", "rows": {rows_text}}}')
    return _bracketed_lines("{}", fields, depth=2)


def _field_texts(**values: Any) -> list[str]:
    """The text `"key": value` for each value that is not empty."""
    return [f'"{key}": {json.inline(value)}' for key, value in values.items() if value]


def _bracketed_lines(brackets: str, items: list[str], depth: int) -> str:
    """A JSON list or object with an item on each line, indented for its depth of nesting."""
    opening, closing = brackets[0], brackets[1]
    line_break = "\n" + "  " * depth
    body = ",".join(f"{line_break}  {item}" for item in items)
    return opening + body + line_break + closing
