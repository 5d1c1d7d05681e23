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

_NODE_KEYS = {"id", "states", "parents", "cpt", "position", "description"}


class Reader:
    """bayesjs JSON."""

    extensions = (".json",)

    def recognizes(self, source: Source) -> bool:
        starts_like_json = source.head.lstrip()[:1] in "[{"
        return starts_like_json and all(key in source.head for key in ('"cpt"', '"id"', '"states"'))

    def read(self, source: Source) -> Network:
        content = _in_editor_layout(source.json())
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
            _read_node(json.expect(entry, dict, "each node"), positions, draft)
        return draft.build()


def _in_editor_layout(content: Any) -> dict[str, Any]:
    """The editor lists the nodes under "nodes". Other files are a list or an object of nodes."""
    if not isinstance(content, dict):
        return {"nodes": content}
    if isinstance(content.get("nodes"), list):
        return content
    return {"nodes": list(content.values())}


def _read_node(entry: dict[str, Any], positions: dict[str, Any], draft: Draft) -> None:
    name = json.expect(entry.get("id"), str, "a node's id")
    states = json.expect_texts(entry.get("states"), f"the states of {name}")
    node = draft.add_variable(name, states)
    node.description = str(entry.get("description") or "")
    position = positions.get(name) or entry.get("position")
    if position:
        position = json.expect(position, dict, f"the position of {name}")
        node.position = numbers.parse_point(f"{position.get('x')} {position.get('y')}")

    parents = json.expect_texts(entry.get("parents", []), f"the parents of {name}")
    rows = list(_read_rows(entry.get("cpt"), name, states, parents))
    draft.add_table(name, parents, numbers.keyed_table(rows))
    for key in sorted(entry.keys() - _NODE_KEYS):
        draft.report_dropped("key", name, key)


def _read_rows(
    table: Any, name: str, states: Sequence[str], parents: list[str]
) -> Iterator[tuple[list[str], list[Any]]]:
    """The key and the numbers of each row."""
    what = f"the table of {name}"
    if isinstance(table, dict):  # a root has only its one distribution
        table = [{"when": {}, "then": table}]
    for entry in json.expect(table, list, what):
        row = json.expect(entry, dict, f"each row of {what}")
        when = json.expect_text_map(row.get("when"), '"when"')
        then = json.expect(row.get("then"), dict, f'"then" in {what}')
        if when.keys() != set(parents) or then.keys() != set(states):
            raise FormatError(f"each row of {what} must name exactly its parents and its states")
        yield [when[parent] for parent in parents], [then[state] for state in states]


_CAPABILITIES = Capabilities(
    names=ANY_NAME,
    states=ANY_NAME,
    fields=("description", "position"),
    text_pattern=ANY_TEXT,
    network_name=ANY_NAME,
)


class Writer:
    """bayesjs JSON, in the editor's layout; the library takes its list of nodes."""

    extensions = (".json",)

    def write(self, export: Export) -> str:
        network = adapt(export, _CAPABILITIES)
        about = {"name": network.name, "description": network.description}
        node_texts, positions = [], {}
        for variable, table in network:
            node_texts.append(json.inline(_node_entry(variable, network.parents(variable), table)))
            if variable.position:
                x, y = variable.position
                positions[variable.name] = {"x": x, "y": y}
        lines = [
            "{",
            '  "version": 2,',
            f'  "network": {json.inline(about)},',
            '  "nodes": [',
            ",\n".join(f"    {text}" for text in node_texts),
            "  ],",
            f'  "positions": {json.inline(positions)}',
            "}",
        ]
        return "\n".join(lines) + "\n"


def _node_entry(variable: Variable, parents: list[Variable], table: Array) -> dict[str, Any]:
    keys = itertools.product(*(parent.states for parent in parents))
    rows = []
    for key, row in zip(keys, table.reshape(-1, len(variable.states)).tolist()):
        when = dict(zip(variable.parents, key))
        then = dict(zip(variable.states, row))
        rows.append({"when": when, "then": then})

    entry: dict[str, Any] = {
        "id": variable.name,
        "states": variable.states,
        "parents": variable.parents,
    }
    if variable.description:
        entry["description"] = variable.description
    entry["cpt"] = rows if parents else rows[0]["then"]
    return entry
