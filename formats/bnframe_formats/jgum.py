"""aGrUM's JSON, in which the first parent changes fastest."""

from __future__ import annotations

from dataclasses import replace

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


class Reader:
    """aGrUM jgum."""

    extensions = (".jgum",)

    def recognizes(self, source: Source) -> bool:
        return '"gumjsonversion"' in source.head

    def read(self, source: Source) -> Network:
        content = json.expect(source.json(), dict, "the file")
        for kind in ("decision", "utility"):
            for descriptor in json.expect_texts(content.get(kind, []), f'"{kind}"'):
                raise unsupported_node(parse_descriptor(descriptor)[0], kind)
        if (kind := str(content.get("type"))) != "BN":
            what = {"ID": "influence diagrams", "MRF": "Markov networks"}.get(kind, "such models")
            raise FormatError(f"the model has type {kind:.20}, not BN; {what} are not supported")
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
        parents = json.expect(content.get("parents"), dict, '"parents"')
        for name, table in json.expect(content.get("cpt"), dict, '"cpt"').items():
            rule = numbers.flat_table(
                json.expect(table, list, f"the table of {name}"), "parents-reversed"
            )
            draft.add_table(
                name, json.expect_texts(parents.get(name, []), f"the parents of {name}"), rule
            )
        for key in sorted(content.keys() - {"type", "GumJsonVersion", "nodes", "parents", "cpt"}):
            if key != "properties":
                draft.report_dropped("key", None, key)
        return draft.build()


_FULL = Capabilities(
    NameRules(rf"(?!.*[\[\]{{}}|]){LINE}"),
    NameRules(rf"(?!.*[{{}}|]){LINE}"),
    ("properties",),
    network_name=ANY_NAME,
)
# pyAgrum sorts states that are all numbers, and would leave the table as it was.
_PORTABLE = replace(
    _FULL, names=PORTABLE_NAME, states=replace(PORTABLE_STATE, numbers_must_ascend=True)
)


class Writer:
    """aGrUM jgum."""

    extensions = (".jgum",)

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        properties = network.properties | ({"name": network.name} if network.name else {})
        for variable, _ in network:
            if stash.KEY in variable.properties:
                properties[_STASH_PREFIX + variable.name] = variable.properties[stash.KEY]
        tables = (
            f"{json.inline(v.name)}: [{', '.join(numbers.row_texts(t, ', ', 'parents-reversed'))}]"
            for v, t in network
        )
        fields = {
            "type": '"BN"',
            "GumJsonVersion": '"1.0"',
            "nodes": json.inline([_descriptor(variable) for variable, _ in network]),
            "parents": json.inline({v.name: v.parents for v, _ in network}),
            "cpt": "{\n    " + ",\n    ".join(tables) + "\n  }",
            "properties": json.inline(properties),
        }
        return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in fields.items()) + "\n}\n"


def _descriptor(variable: Variable) -> str:
    return f"{variable.name}{{{'|'.join(variable.states)}}}"
