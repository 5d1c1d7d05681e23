"""aGrUM's JSON, in which the first parent changes fastest."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bnframe import DeclinedError, FormatError, Network
from bnframe.plugin import Array, Export, Source
from bnframe_formats.shared import decisions, json, numbers, slices, stash
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.agrum import parse_descriptor
from bnframe_formats.shared.draft import Draft
from bnframe_formats.shared.naming import (
    ANY_NAME,
    LINE,
    PORTABLE_NAME,
    PORTABLE_STATE,
    NameRules,
)

# Only the network has properties, so each variable's stash is one of those.
_STASH_PREFIX = f"{stash.KEY}:"
# For each type of model, the keys that list its variables and those that hold its numbers.
_VARIABLE_KEYS = {"BN": ("nodes",), "ID": ("chance", "decision", "utility")}
_TABLE_KEYS = {"BN": ("cpt",), "ID": ("cpt", "reward")}
_OTHER_KEYS = ("type", "GumJsonVersion", "parents", "properties")

# These properties mark a dynamic network: its number of slices, its processes and its static
# variables. In a list of names, a comma or a backslash has a backslash before it.
_KTBN_KEYS = ("KTBN.k", "KTBN.temporal", "KTBN.atemporal")
_ITEM = re.compile(r"(?:[^,\\]|\\.)+")


@dataclass(frozen=True)
class Reader(decisions.Memory):
    """aGrUM jgum."""

    extensions = (".jgum",)

    def recognizes(self, source: Source) -> bool:
        return '"gumjsonversion"' in source.head

    def read(self, source: Source) -> Network:
        content = json.expect(source.json(), dict, "the file")
        model_type = _type_of(content)
        draft = Draft(source)
        properties = json.expect_text_map(content.get("properties", {}), '"properties"')
        parents = json.expect(content.get("parents"), dict, '"parents"')

        def parents_of(name: str) -> list[str]:
            return json.expect_texts(parents.get(name, []), f"the parents of {name}")

        for key, name, states, edges in _declarations(content, model_type):
            if key == "utility":
                node = draft.add_utility_variable(name)
            else:
                node = draft.add_variable(name, states)
            if key == "decision":
                draft.add_decision(name, parents_of(name), remembers=False)
            if edges:
                draft.set_edges(node, edges)
            if _STASH_PREFIX + name in properties:
                node.add_property(stash.KEY, properties.pop(_STASH_PREFIX + name))
        draft.network.name = properties.pop("name", "")
        marks = {key: properties.pop(key) for key in _KTBN_KEYS if key in properties}
        draft.network.properties = properties

        for key in _TABLE_KEYS[model_type]:
            tables = content.get(key, {} if model_type == "ID" else None)
            for name, table in json.expect(tables, dict, f'"{key}"').items():
                entries = json.expect(table, list, f"the table of {name}")
                rule = numbers.flat_table(entries, "parents-reversed")
                draft.add_table(name, parents_of(name), rule)
        known_keys = {*_VARIABLE_KEYS[model_type], *_TABLE_KEYS[model_type], *_OTHER_KEYS}
        for key in sorted(content.keys() - known_keys):
            draft.report_dropped("key", None, key)
        if marks:
            _check_marks(marks, draft.nodes)
        return self.as_in_pyagrum(draft.build(dynamic=bool(marks)))


def _check_marks(marks: Mapping[str, str], names: Collection[str]) -> None:
    """Refuse a k-TBN whose properties and names tell different stories."""
    expected = _marks_of(names)
    for key in _KTBN_KEYS:
        listed = [sorted(_ITEM.findall(each.get(key, ""))) for each in (marks, expected)]
        if listed[0] != listed[1]:
            raise FormatError(
                f"the property {key} is {marks.get(key)!r:.60}, but the names of the variables "
                f"make it {expected[key]!r:.60}"
            )


def _marks_of(names: Collection[str]) -> dict[str, str]:
    """The properties by which pyAgrum knows a network with these variables for a k-TBN."""
    temporal: list[str] = []
    static: list[str] = []
    for process, steps in slices.steps_by_process(names).items():
        (temporal if steps else static).append(re.sub(r"([\\,])", r"\\\1", process))
    values = str(slices.slice_count(names)), ",".join(temporal), ",".join(static)
    return dict(zip(_KTBN_KEYS, values))


def _type_of(content: dict[str, Any]) -> str:
    model_type = str(content.get("type"))
    if model_type not in _VARIABLE_KEYS:
        models = "Markov networks" if model_type == "MRF" else "such models"
        raise FormatError(
            f"the model has type {model_type:.20}, not BN or ID; {models} are not supported"
        )
    if model_type == "BN" and (content.get("decision") or content.get("utility")):
        raise FormatError("the model has decisions or utilities, so its type must be ID and not BN")
    return model_type


def _declarations(
    content: dict[str, Any], model_type: str
) -> list[tuple[str, str, list[str], list[float] | None]]:
    """Each variable's key, name, states and edges."""
    found = []
    for key in _VARIABLE_KEYS[model_type]:
        descriptors = content.get(key, [] if model_type == "ID" else None)
        for descriptor in json.expect_texts(descriptors, f'"{key}"'):
            found.append((key, *parse_descriptor(descriptor)))
    if model_type == "ID":  # Only "parents" has the variables of all kinds, in their order.
        places = {name: place for place, name in enumerate(content["parents"])}
        found.sort(key=lambda declaration: places.get(declaration[1], len(places)))
    return found


# Names cannot hold the brackets and bars that have a meaning in a descriptor.
_FULL = Capabilities(
    names=NameRules(rf"(?!.*[\[\]{{}}|]){LINE}"),
    states=NameRules(rf"(?!.*[{{}}|]){LINE}"),
    fields=("properties",),
    network_name=ANY_NAME,
    memory_arcs=True,
)
# pyAgrum sorts states that are all numbers, but does not reorder the table to match.
_PORTABLE_STATE = replace(PORTABLE_STATE, numbers_must_ascend=True)
_PORTABLE = replace(_FULL, names=PORTABLE_NAME, states=_PORTABLE_STATE)


class Writer:
    """aGrUM jgum."""

    extensions = (".jgum",)
    kinds = frozenset({"dense", slices.KIND}) | decisions.KINDS

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        properties = dict(network.properties)
        if slices.is_dynamic(export.network):
            slices.check_all_begin_together(export.network, "jgum")
            if network.decisions or network.utilities:
                raise DeclinedError(
                    f"jgum cannot hold a dynamic influence diagram; use json, {slices.UNROLL}"
                )
            properties |= _marks_of(network.variables)
        if network.name:
            properties["name"] = network.name
        for name, variable in network.variables.items():
            if stash.KEY in variable.properties:
                properties[_STASH_PREFIX + name] = variable.properties[stash.KEY]

        is_diagram = bool(network.decisions or network.utilities)
        fields = {"type": '"ID"' if is_diagram else '"BN"', "GumJsonVersion": '"1.0"'}
        fields["chance" if is_diagram else "nodes"] = _descriptors(network, network.tables)
        if is_diagram:
            fields["utility"] = _descriptors(network, network.utilities)
            fields["decision"] = _descriptors(network, network.decisions)
        parents = {name: variable.parents for name, variable in network.variables.items()}
        fields["parents"] = json.inline(parents)
        fields["cpt"] = _tables_text(network.tables)
        if is_diagram:
            as_tables = {name: values[..., None] for name, values in network.utilities.items()}
            fields["reward"] = _tables_text(as_tables)
        fields["properties"] = json.inline(properties)
        body = ",\n".join(f'  "{key}": {text}' for key, text in fields.items())
        return "{\n" + body + "\n}\n"


def _descriptors(network: AdaptedNetwork, names: Collection[str]) -> str:
    descriptors = []
    for name, variable in network.variables.items():
        if name in names:
            states = "{" + "|".join(variable.states) + "}" if variable.states else "[1]"
            descriptors.append(name + states)
    return json.inline(descriptors)


def _tables_text(tables: Mapping[str, Array]) -> str:
    lines = []
    for name, table in tables.items():
        entries = ", ".join(numbers.row_texts(table, ", ", "parents-reversed"))
        lines.append(f"{json.inline(name)}: [{entries}]")
    return "{\n    " + ",\n    ".join(lines) + "\n  }"
