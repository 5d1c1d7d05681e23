"""Fits a network to what a format can hold, so that writers need only lay it out."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bnframe import FormatError, Loss, Network, Variable
from bnframe.plugin import Array, Export
from bnframe_formats.shared import stash
from bnframe_formats.shared.spelling import LINE, Spelling


@dataclass(frozen=True)
class Capacity:
    """What a format can hold. If it has properties, they store what it otherwise could not."""

    names: Spelling
    states: Spelling
    fields: Collection[str] = ()
    """Some of label, description, position, edges and properties."""
    text: str = LINE
    """The pattern of the labels, descriptions and property values that read back unchanged."""
    keys: Spelling | None = None
    """The property keys that it can write; none if only the stash is to be written."""
    network_name: Spelling | None = None
    parents_first: bool = False
    whole_positions: bool = False


@dataclass(frozen=True)
class Fitted:
    """A network whose every name and annotation the format can write as it is."""

    name: str
    description: str
    properties: dict[str, str]
    variables: dict[str, Variable]
    tables: dict[str, Array]

    def __iter__(self) -> Iterator[tuple[Variable, Array]]:
        return zip(self.variables.values(), self.tables.values())

    def parents(self, variable: Variable) -> list[Variable]:
        return [self.variables[parent] for parent in variable.parents]


def fit(export: Export, capacity: Capacity) -> Fitted:
    """Rename, stash or drop whatever the format cannot write, and report it."""
    network = export.network
    if not network:
        raise FormatError("the network has no variables, which only bnframe's JSON can store")
    names = dict(zip(network, capacity.names.respell(list(network), "v")))
    order = list(network)
    if capacity.parents_first:
        order = [order[variable] for variable in network.model.order]
        if order != list(network):
            export.losses.append(Loss("changed", "order", old="parents must come first"))
    variables = [_variable(network[name], names, capacity, export.losses) for name in order]

    fitter = _Fitter(network, None, capacity, export.losses)
    name = ""
    if network.name and capacity.network_name:
        name = fitter.renamed("name", [network.name], capacity.network_name, "n")[0]
    elif network.name:
        export.losses.append(Loss("dropped", "name"))
    return Fitted(
        name,
        fitter.field("description") or "",
        fitter.properties(),
        {variable.name: variable for variable in variables},
        {names[name]: network.table(name) for name in order},
    )


def notes(holder: Fitted | Variable) -> Iterator[str]:
    """Annotations as the free text of BIF and XMLBIF properties."""
    if isinstance(holder, Variable):
        if holder.position:
            x, y = (repr(value).removesuffix(".0") for value in holder.position)
            yield f"position = ({x}, {y})"
        if holder.label:
            yield f"label = {holder.label}"
    if holder.description:
        yield f"description = {holder.description}"
    for key, value in holder.properties.items():
        yield f"{key} = {value}" if value else key


NOTE_KEYS = frozenset({"position", "label", "description", "weight", "fast"})
"""Keys that mean something else to a reader of such notes."""


def _variable(
    variable: Variable, names: dict[str, str], capacity: Capacity, losses: list[Loss]
) -> Variable:
    fitter = _Fitter(variable, variable.name, capacity, losses)
    fitter.record("name", [variable.name], [names[variable.name]])
    states = fitter.renamed("states", list(variable.states), capacity.states, "s")
    if variable.label == names[variable.name] != variable.name:
        fitter.stashed["label"] = variable.label  # readers take a label like the name for none
    position = fitter.field("position")
    edges = fitter.field("edges")
    if "edges" in fitter.stashed:
        fitter.stashed["intervals"] = states
    if position and capacity.whole_positions and position != tuple(map(round, position)):
        losses.append(Loss("changed", "position", variable.name, "rounded"))
        position = tuple(map(round, position))
    return replace(
        variable,
        name=names[variable.name],
        states=states,
        parents=[names[parent] for parent in variable.parents],
        label=fitter.field("label") or "",
        description=fitter.field("description") or "",
        position=position,
        edges=edges,
        properties=fitter.properties(),
    )


class _Fitter:
    """Sorts the fields of one variable, or of the network, into written, stashed and dropped."""

    def __init__(
        self, holder: Network | Variable, name: str | None, capacity: Capacity, losses: list[Loss]
    ) -> None:
        self.stashed: dict[str, Any] = {}
        self._holder = holder
        self._name = name
        self._capacity = capacity
        self._losses = losses

    def renamed(self, what: str, names: list[str], spelling: Spelling, prefix: str) -> list[str]:
        written = spelling.respell(names, prefix)
        self.record(what, names, written)
        return written

    def record(self, what: str, names: list[str], written: list[str]) -> None:
        for old, new in zip(names, written):
            if old != new:
                self._losses.append(Loss("renamed", what, self._name, old, new))
                self.stashed.setdefault(what, {})[new] = old

    def field(self, what: str) -> Any:
        value = getattr(self._holder, what)
        if not value:
            return None
        if what in self._capacity.fields and (not isinstance(value, str) or self._holds(value)):
            return value
        self._set_aside(what, value)
        return None

    def properties(self) -> dict[str, str]:
        """The properties to write. The stash is among them, so this comes last."""
        keys = self._capacity.keys
        written = dict[str, str]()
        rest = dict[str, str]()
        for key, value in self._holder.properties.items():
            plain = keys and keys.allows(key) and key != stash.KEY and self._holds(value or "-")
            (written if plain else rest)[key] = value
        if rest:
            self._set_aside("properties", rest)
        return written | stash.packed(self.stashed) if "properties" in self._capacity.fields else {}

    def _holds(self, text: str) -> bool:
        return re.fullmatch(self._capacity.text, text) is not None

    def _set_aside(self, what: str, value: Any) -> None:
        if "properties" in self._capacity.fields:
            self.stashed[what] = value
        else:
            self._losses.append(Loss("dropped", what, self._name))
