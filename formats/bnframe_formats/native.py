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
_DETAILS = ("label", "description", "position", "edges", "properties")
_VARIABLE_KEYS = {"name", "states", "parents", "table", *_DETAILS}


class Reader:
    """bnframe's JSON."""

    extensions = (".json",)

    def recognizes(self, source: Source) -> bool:
        return re.search(r'"format"\s*:\s*"bnframe"', source.head) is not None

    def read(self, source: Source) -> Network:
        content = json.expect(source.json(), dict, "the file")
        if content.get("format") != "bnframe":
            raise FormatError('this JSON is not a network: it lacks "format": "bnframe"')
        if (version := content.get("version")) != VERSION:
            raise FormatError(
                f"the file has format version {version!r} and this bnframe reads version "
                f"{VERSION}; a newer file needs a newer bnframe"
            )
        source.losses += [
            Loss("dropped", "key", None, k) for k in content if k not in _NETWORK_KEYS
        ]
        variables, tables = [], {}
        for entry in json.expect(content.get("variables"), list, '"variables"'):
            variables.append(_variable(json.expect(entry, dict, "each variable")))
            name = variables[-1].name
            tables[name] = _table(json.expect(entry.get("table"), dict, f"the table of {name}"))
            source.losses += [
                Loss("dropped", "key", name, key)
                for key in (*entry, *entry["table"])
                if key not in (*_VARIABLE_KEYS, "kind", "rows")
            ]
        return source.network(
            variables,
            tables,
            name=json.expect(content.get("name", ""), str, "the network's name"),
            description=json.expect(content.get("description", ""), str, "the description"),
            properties=json.text_map(content.get("properties", {}), "the properties"),
        )


def _variable(entry: dict[str, Any]) -> Variable:
    name = json.expect(entry.get("name"), str, "a variable's name")
    position, edges = (
        json.expect(entry[key], list, f"the {key} of {name}") if key in entry else None
        for key in ("position", "edges")
    )
    return Variable(
        name,
        json.texts(entry.get("states"), f"the states of {name}"),
        json.texts(entry.get("parents", []), f"the parents of {name}"),
        json.expect(entry.get("label", ""), str, f"the label of {name}"),
        json.expect(entry.get("description", ""), str, f"the description of {name}"),
        None if position is None else tuple(position),
        edges,
        json.text_map(entry.get("properties", {}), f"the properties of {name}"),
    )


def _table(table: dict[str, Any]) -> TableRule:
    def rule(child: Variable, parents: Sequence[Variable]) -> Any:
        if (kind := table.get("kind")) != "dense":
            raise FormatError(
                f"the table of {child.name} has the kind {kind!r}; only 'dense' is known"
            )
        rows = json.expect(table.get("rows"), list, f"the rows of {child.name}")
        if not all(isinstance(row, list) and len(row) == len(child.states) for row in rows):
            raise FormatError(f"each row of {child.name} must list {len(child.states)} numbers")
        return numbers.flat([number for row in rows for number in row])(child, parents)

    return rule


class Writer:
    """bnframe's JSON, with a line for each field and each table row so that diffs read well."""

    extensions = (".json",)

    def write(self, export: Export) -> str:
        network = export.network
        fields = _fields(
            format="bnframe",
            version=VERSION,
            name=network.name,
            description=network.description,
            properties=dict(network.properties),
        )
        variables = [_variable_text(v, network.table(name)) for name, v in network.items()]
        return _block("{}", [*fields, '"variables": ' + _block("[]", variables, 1)], 0) + "\n"


def _variable_text(variable: Variable, table: Array) -> str:
    fields = _fields(
        name=variable.name,
        states=variable.states,
        parents=variable.parents,
        label=variable.label,
        description=variable.description,
        position=variable.position,
        edges=[edge if math.isfinite(edge) else str(edge) for edge in variable.edges or ()],
        properties=dict(variable.properties),
    )
    rows = _block("[]", [f"[{row}]" for row in numbers.row_texts(table, ", ")], 3)
    return _block("{}", [*fields, f'"table": {{"kind": "dense", "rows": {rows}}}'], 2)


def _fields(**values: Any) -> list[str]:
    return [f'"{key}": {json.inline(value)}' for key, value in values.items() if value]


def _block(brackets: str, items: list[str], depth: int) -> str:
    indent = "\n" + "  " * depth
    return brackets[0] + ",".join(f"{indent}  {item}" for item in items) + indent + brackets[1]
