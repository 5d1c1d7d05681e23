"""The JSON of bayesjs and its editor, in which each row names its parents' states."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from bnframe import FormatError, Network, Variable
from bnframe.plugin import Array, Export, Source
from bnframe_formats.shared import json, numbers
from bnframe_formats.shared.adapting import Capabilities, adapt
from bnframe_formats.shared.draft import Draft
from bnframe_formats.shared.naming import ANY_NAME, ANY_TEXT


class Reader:
    """bayesjs JSON."""

    extensions = (".json",)

    def recognizes(self, source: Source) -> bool:
        head = source.head
        return head.lstrip()[:1] in "[{" and all(k in head for k in ('"cpt"', '"id"', '"states"'))

    def read(self, source: Source) -> Network:
        content = source.json()
        if not (isinstance(content, dict) and isinstance(content.get("nodes"), list)):
            content = {"nodes": list(content.values()) if isinstance(content, dict) else content}
        draft = Draft(source)
        about = json.expect(content.get("network", {}), dict, '"network"')
        draft.network.name = json.expect(about.get("name", ""), str, "the network's name")
        draft.network.description = str(about.get("description") or "")
        if about.get("beliefs"):
            draft.report_dropped("saved evidence")
        if about.get("subnetworks") or about.get("linkages"):
            raise FormatError("networks made of linked subnetworks are not supported")
        positions = json.expect(content.get("positions", {}), dict, '"positions"')
        for entry in json.expect(content["nodes"], list, "the list of nodes"):
            name = json.expect(json.expect(entry, dict, "each node").get("id"), str, "a node's id")
            node = draft.add_variable(
                name, json.expect_texts(entry.get("states"), f"the states of {name}")
            )
            node.description = str(entry.get("description") or "")
            if place := positions.get(name) or entry.get("position"):
                place = json.expect(place, dict, f"the position of {name}")
                node.position = numbers.parse_point(f"{place.get('x')} {place.get('y')}")
            parents = json.expect_texts(entry.get("parents", []), f"the parents of {name}")
            rows = list(_rows(entry.get("cpt"), name, node.states, parents))
            draft.add_table(name, parents, numbers.keyed_table(rows))
            for key in sorted(entry.keys() - {"id", "states", "parents", "cpt", "position"}):
                if key != "description":
                    draft.report_dropped("key", name, key)
        return draft.build()


def _rows(
    table: Any, name: str, states: Sequence[str], parents: list[str]
) -> Iterator[tuple[list[str], list[Any]]]:
    what = f"the table of {name}"
    rows = [{"when": {}, "then": table}] if isinstance(table, dict) else table
    for row in json.expect(rows, list, what):
        when = json.expect_text_map(
            json.expect(row, dict, f"each row of {what}").get("when"), '"when"'
        )
        then = json.expect(row.get("then"), dict, f'"then" in {what}')
        if when.keys() != set(parents) or then.keys() != set(states):
            raise FormatError(f"each row of {what} must name exactly its parents and its states")
        yield [when[parent] for parent in parents], [then[state] for state in states]


_CAPABILITIES = Capabilities(
    ANY_NAME, ANY_NAME, ("description", "position"), ANY_TEXT, network_name=ANY_NAME
)


class Writer:
    """bayesjs JSON, in the editor's layout; the library takes its list of nodes."""

    extensions = (".json",)

    def write(self, export: Export) -> str:
        network = adapt(export, _CAPABILITIES)
        about = {"name": network.name, "description": network.description}
        nodes = ",\n    ".join(json.inline(_node(v, network.parents(v), t)) for v, t in network)
        positions = {v.name: dict(zip("xy", v.position)) for v, _ in network if v.position}
        return (
            f'{{\n  "version": 2,\n  "network": {json.inline(about)},\n'
            f'  "nodes": [\n    {nodes}\n  ],\n  "positions": {json.inline(positions)}\n}}\n'
        )


def _node(variable: Variable, parents: list[Variable], table: Array) -> dict[str, Any]:
    keys = itertools.product(*(parent.states for parent in parents))
    rows = [
        {"when": dict(zip(variable.parents, key)), "then": dict(zip(variable.states, row))}
        for key, row in zip(keys, table.reshape(-1, len(variable.states)).tolist())
    ]
    node = {"id": variable.name, "states": variable.states, "parents": variable.parents}
    described = {"description": variable.description} if variable.description else {}
    return {**node, **described, "cpt": rows if parents else rows[0]["then"]}
