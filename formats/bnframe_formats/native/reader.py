"""Reads the variables and tables of bnframe's JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from bnframe import FormatError, Loss, Network, NetworkError, Variable
from bnframe.plugin import (
    Equation,
    Gaussian,
    Source,
    TableRule,
    Utility,
)
from bnframe_formats.native.distributions import READERS
from bnframe_formats.shared import json, kinds, numbers

VERSION = 2
"""The newest version that is read."""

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
            if key not in _NETWORK_KEYS and (key != "dynamic" or content["version"] == 1):
                source.losses.append(Loss("dropped", "key", None, key))

        entries = json.expect(content.get("variables"), list, '"variables"')
        variables = [_read_variable(json.expect(entry, dict, "each variable")) for entry in entries]
        by_name = {variable.name: variable for variable in variables}
        distributions = {}
        for variable, entry in zip(variables, entries):
            if _has_distribution(entry, variable.name, content["version"]):
                with _errors_at_distribution(entries, source, variable.name):
                    distribution = _read_distribution(entry, variable, by_name, source)
                distributions[variable.name] = distribution
            else:
                distributions[variable.name] = _read_table(entry, variable.name, source)
        with _errors_at_distribution(entries, source):
            return source.network(
                variables,
                distributions,
                name=json.expect(content.get("name", ""), str, "the network's name"),
                description=json.expect(content.get("description", ""), str, "the description"),
                properties=json.expect_text_map(content.get("properties", {}), "the properties"),
                dynamic=_is_dynamic(content),
            )


@contextmanager
def _errors_at_distribution(
    entries: list[dict[str, Any]], source: Source, name: str | None = None
) -> Iterator[None]:
    """Give an error the line of the `distribution` of this variable, or of the one it names."""
    try:
        yield
    except (FormatError, NetworkError) as error:
        name = name or getattr(error, "variable", None)
        for position, entry in enumerate(entries):
            if entry["name"] == name and "distribution" in entry:
                line = json.line_of(source.text, ["variables", position, "distribution"])
                raise FormatError(str(error), line) from None
        raise


def _check_format(content: dict[str, Any]) -> None:
    if content.get("format") != "bnframe":
        raise FormatError('this JSON is not a network: it lacks "format": "bnframe"')
    version = content.get("version")
    if not isinstance(version, int | float):
        raise FormatError(f'"version" must be a number such as {VERSION}, not {version!r:.40}')
    if version not in range(1, VERSION + 1):
        raise FormatError(
            f"the file has format version {version!r} and this bnframe reads versions 1 to "
            f"{VERSION}; a newer file needs a newer bnframe"
        )


def _is_dynamic(content: dict[str, Any]) -> bool:
    mark = content.get("dynamic", False) if content["version"] > 1 else False
    if not isinstance(mark, bool):
        raise FormatError(f'"dynamic" must be true or false, not {mark!r:.40}')
    return mark


def _read_variable(entry: dict[str, Any]) -> Variable:
    name = json.expect(entry.get("name"), str, "a variable's name")
    kind = "dense"
    if "table" not in entry and "distribution" in entry:
        kind = _kind_of(
            json.expect(entry["distribution"], dict, f"the distribution of {name}"), name
        )
    may_be_continuous = kind in (Gaussian.kind, Equation.kind, Utility.kind)
    states = entry.get("states", [] if may_be_continuous else None)
    if states == [] and not may_be_continuous:
        raise FormatError(f"{name} has no states")
    position = edges = None
    if "position" in entry:
        position = tuple(json.expect(entry["position"], list, f"the position of {name}"))
    if "edges" in entry:
        edges = json.expect(entry["edges"], list, f"the interval bounds of {name}")
    return Variable(
        name,
        states=json.expect_texts(states, f"the states of {name}"),
        parents=json.expect_texts(entry.get("parents", []), f"the parents of {name}"),
        label=json.expect(entry.get("label", ""), str, f"the label of {name}"),
        description=json.expect(entry.get("description", ""), str, f"the description of {name}"),
        position=position,
        edges=edges,
        properties=json.expect_text_map(entry.get("properties", {}), f"the properties of {name}"),
    )


def _kind_of(distribution: dict[str, Any], name: str) -> str:
    kind = json.expect(distribution.get("kind"), str, f"the kind of the distribution of {name}")
    if kind == "dense":
        raise FormatError(f"{name} has the kind 'dense', which belongs under \"table\"")
    if kind not in READERS:
        raise FormatError(
            f"the distribution of {name} has the kind {kind!r} and this bnframe knows only "
            f"{', '.join(map(repr, READERS))}; a newer file needs a newer bnframe"
        )
    return kind


def _has_distribution(entry: dict[str, Any], name: str, version: int) -> bool:
    """Whether a variable has a `distribution` in place of a `table`."""
    if "distribution" not in entry:
        return False
    if version == 1:
        if "table" in entry:
            return False  # the key means nothing in this version, and is reported as dropped
        raise FormatError(f'{name} has a "distribution", which needs "version": 2')
    if "table" in entry:
        raise FormatError(f'{name} has both a "table" and a "distribution"')
    return True


def _read_table(entry: dict[str, Any], name: str, source: Source) -> TableRule:
    table = json.expect(entry.get("table"), dict, f"the table of {name}")
    for key in (*entry, *table):
        if key not in _VARIABLE_KEYS and key not in _TABLE_KEYS:
            source.losses.append(Loss("dropped", "key", name, key))

    def rule(child: Variable, parents: Sequence[Variable]) -> Any:
        kind = table.get("kind")
        if kind != "dense":
            raise FormatError(
                f"the table of {child.name} has the kind {kind!r}; only 'dense' is known, and "
                'any other kind belongs under "distribution"'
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


def _read_distribution(
    entry: dict[str, Any], child: Variable, variables: Mapping[str, Variable], source: Source
) -> Any:
    for key in entry:
        if key not in _VARIABLE_KEYS and key != "distribution":
            source.losses.append(Loss("dropped", "key", child.name, key))
    content = entry["distribution"]
    return kinds.read(partial(READERS[content["kind"]], content), child, variables)
