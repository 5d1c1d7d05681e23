"""aGrUM's JSON, in which the first parent changes fastest."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bnframe import FormatError, Network, Variable
from bnframe.plugin import Export, Source
from bnframe_formats.shared import json, numbers, stash
from bnframe_formats.shared.adapting import Capabilities, adapt
from bnframe_formats.shared.agrum import parse_descriptor
from bnframe_formats.shared.draft import Draft, unsupported_node
from bnframe_formats.shared.naming import (
    ANY_NAME,
    LINE,
    PORTABLE_NAME,
    PORTABLE_STATE,
    NameRules,
)

# Only the network has properties, so each variable's stash is one of those.
_STASH_PREFIX = f"{stash.KEY}:"
_KEYS = {"type", "GumJsonVersion", "nodes", "parents", "cpt", "properties"}
_MODELS_BY_TYPE = {"ID": "influence diagrams", "MRF": "Markov networks"}


class Reader:
    """aGrUM jgum."""

    extensions = (".jgum",)

    def recognizes(self, source: Source) -> bool:
        return '"gumjsonversion"' in source.head

    def read(self, source: Source) -> Network:
        content = json.expect(source.json(), dict, "the file")
        _refuse_other_models(content)
        draft = Draft(source)
        properties = json.expect_text_map(content.get("properties", {}), '"properties"')
        for descriptor in json.expect_texts(content.get("nodes"), '"nodes"'):
            name, states, edges = parse_descriptor(descriptor)
            node = draft.add_variable(name, states)
            if edges:
                draft.set_edges(node, edges)
            if _STASH_PREFIX + name in properties:
                node.add_property(stash.KEY, properties.pop(_STASH_PREFIX + name))
        draft.network.name = properties.pop("name", "")
        draft.network.properties = properties

        parents_by_name = json.expect(content.get("parents"), dict, '"parents"')
        for name, table in json.expect(content.get("cpt"), dict, '"cpt"').items():
            entries = json.expect(table, list, f"the table of {name}")
            parents = json.expect_texts(parents_by_name.get(name, []), f"the parents of {name}")
            draft.add_table(name, parents, numbers.flat_table(entries, "parents-reversed"))
        for key in sorted(content.keys() - _KEYS):
            draft.report_dropped("key", None, key)
        return draft.build()


def _refuse_other_models(content: dict[str, Any]) -> None:
    for kind in ("decision", "utility"):
        descriptors = json.expect_texts(content.get(kind, []), f'"{kind}"')
        if descriptors:
            name, _, _ = parse_descriptor(descriptors[0])
            raise unsupported_node(name, kind)
    model_type = str(content.get("type"))
    if model_type != "BN":
        models = _MODELS_BY_TYPE.get(model_type, "such models")
        raise FormatError(
            f"the model has type {model_type:.20}, not BN; {models} are not supported"
        )


# Names cannot hold the brackets and bars that have a meaning in a descriptor.
_FULL = Capabilities(
    names=NameRules(rf"(?!.*[\[\]{{}}|]){LINE}"),
    states=NameRules(rf"(?!.*[{{}}|]){LINE}"),
    fields=("properties",),
    network_name=ANY_NAME,
)
# pyAgrum sorts states that are all numbers, but does not reorder the table to match.
_PORTABLE_STATE = replace(PORTABLE_STATE, numbers_must_ascend=True)
_PORTABLE = replace(_FULL, names=PORTABLE_NAME, states=_PORTABLE_STATE)


class Writer:
    """aGrUM jgum."""

    extensions = (".jgum",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        properties = dict(network.properties)
        if network.name:
            properties["name"] = network.name
        descriptors, parents, tables = [], {}, []
        for variable, table in network:
            descriptors.append(_descriptor(variable))
            parents[variable.name] = variable.parents
            entries = ", ".join(numbers.row_texts(table, ", ", "parents-reversed"))
            tables.append(f"{json.inline(variable.name)}: [{entries}]")
            if stash.KEY in variable.properties:
                properties[_STASH_PREFIX + variable.name] = variable.properties[stash.KEY]
        fields = {
            "type": '"BN"',
            "GumJsonVersion": '"1.0"',
            "nodes": json.inline(descriptors),
            "parents": json.inline(parents),
            "cpt": "{\n    " + ",\n    ".join(tables) + "\n  }",
            "properties": json.inline(properties),
        }
        body = ",\n".join(f'  "{key}": {text}' for key, text in fields.items())
        return "{\n" + body + "\n}\n"


def _descriptor(variable: Variable) -> str:
    return variable.name + "{" + "|".join(variable.states) + "}"
