"""Adapts a network to what a format can hold, so that a writer only has to lay it out.

Each writer describes its format with `Capabilities` and calls `adapt`. A name that the format
cannot spell is replaced. An annotation that it has no field for goes into the stash (see
`stash.py`) if the format has properties, and is dropped if it has none. Whatever is renamed,
changed or dropped is reported as a `Loss`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bnframe import FormatError, Loss, Network, Variable
from bnframe.plugin import Array, Decision, Equation, Export, Gaussian, Model, NoisyMax, Utility
from bnframe_formats.shared import decisions, gates, slices, stash
from bnframe_formats.shared.naming import LINE, NameRules
from bnframe_formats.shared.numbers import number_text

RESERVED_PROPERTY_KEYS = frozenset({"position", "label", "description", "weight", "fast"})
"""The keys to which readers of BIF and XMLBIF properties give a special meaning."""


@dataclass(frozen=True)
class Capabilities:
    """What a format can hold."""

    names: NameRules
    """The names of variables that it can write."""
    states: NameRules
    """The names of states that it can write."""
    fields: Collection[str] = ()
    """Which of label, description, position, edges and properties it has."""
    text_pattern: str = LINE
    """The pattern of the labels, descriptions and property values that read back unchanged."""
    property_keys: NameRules | None = None
    """The property keys that it can write. With None, the only property written is the stash."""
    network_name: NameRules | None = None
    """The names of networks that it can write. With None, the name is dropped."""
    parents_first: bool = False
    """Whether a variable must come after its parents."""
    position_step: float | None = None
    """What its coordinates must be multiples of, if anything."""
    assumes_memory: bool = False
    """Whether its decisions are read as knowing all that earlier ones knew."""
    memory_arcs: bool = False
    """Whether to write an arc for all that a decision remembers, since some reader needs that."""
    can_bar: bool = False
    """Whether it can mark a utility as barred. If not, a large penalty is written."""


@dataclass(frozen=True)
class AdaptedNetwork:
    """A network whose every name and annotation the format can write as it is."""

    name: str
    description: str
    properties: dict[str, str]
    variables: dict[str, Variable]
    tables: dict[str, Array]
    gates: dict[str, NoisyMax]
    """The gates that the writer asked to keep. Their variables have no entry in `tables`."""
    gaussians: dict[str, Gaussian]
    """The Gaussians, if the writer takes them. They are to be used by position."""
    equations: dict[str, Equation]
    """The equations, if the writer takes them. They are still in the original names."""
    decisions: set[str]
    utilities: dict[str, Array]
    """The values of each utility, with an axis for each parent."""
    original_names: dict[str, str]

    def __iter__(self) -> Iterator[tuple[Variable, Array]]:
        """Each variable with its table, in the order in which to write them."""
        for name, variable in self.variables.items():
            yield variable, self.tables[name]

    def parents(self, variable: Variable) -> list[Variable]:
        return [self.variables[parent] for parent in variable.parents]


def adapt(
    export: Export, capabilities: Capabilities, kept_gates: Collection[str] = ()
) -> AdaptedNetwork:
    """Rename, stash or drop whatever the format cannot write, and add to `export.losses`.

    The variables in `kept_gates` stay gates, with their states put in order of strength. Any
    other gate becomes a full table.
    """
    network = export.network
    if not network:
        raise FormatError("the network has no variables, which only bnframe's JSON can store")
    names = list(network)
    written_names = _written_names(network, capabilities.names)

    order = names
    if capabilities.parents_first:
        order = _parents_first(network)
        if order != names:
            export.losses.append(Loss("changed", "order", old="parents must come first"))

    reordered = gates.with_state_orders(network, _orders_of_strength(network, kept_gates))
    variables, tables, written_gates, gaussians, equations = {}, {}, {}, {}, {}
    diagram = _DiagramAdapter(network, capabilities, export.losses)
    for name in order:
        variable = _adapt_variable(
            network[name], reordered[name].states, written_names, capabilities, export.losses
        )
        variables[variable.name] = variable
        distribution = reordered.distribution(name)
        if isinstance(distribution, Decision):
            variables[variable.name] = diagram.adapt_decision(
                name, variable, distribution.remembers, written_names
            )
        elif isinstance(distribution, Utility):
            variables[variable.name] = diagram.adapt_utility(name, variable, distribution.values)
        elif name in kept_gates and isinstance(distribution, NoisyMax):
            written_gates[variable.name] = distribution
        elif isinstance(distribution, Gaussian):
            gaussians[variable.name] = distribution
        elif isinstance(distribution, Equation):
            equations[variable.name] = distribution
        else:
            tables[variable.name] = reordered.table(name)

    adapter = _FieldAdapter(network, capabilities, export.losses)
    network_name = ""
    if network.name and capabilities.network_name:
        [network_name] = capabilities.network_name.rename([network.name], prefix="n")
        adapter.record_renames("name", [network.name], [network_name])
    elif network.name:
        export.losses.append(Loss("dropped", "name"))
    description = adapter.adapt_field("description") or ""
    properties = adapter.adapt_properties()
    return AdaptedNetwork(
        network_name,
        description,
        properties,
        variables,
        tables,
        written_gates,
        gaussians,
        equations,
        diagram.decisions,
        diagram.utilities,
        original_names={written: name for name, written in written_names.items()},
    )


def property_texts(owner: AdaptedNetwork | Variable) -> Iterator[str]:
    """The annotations of a network or variable, as the free text of BIF and XMLBIF properties."""
    if isinstance(owner, Variable):
        if owner.position:
            x, y = owner.position
            yield f"position = ({number_text(x)}, {number_text(y)})"
        if owner.label:
            yield f"label = {owner.label}"
    if owner.description:
        yield f"description = {owner.description}"
    for key, value in owner.properties.items():
        yield f"{key} = {value}" if value else key


def _written_names(network: Network, rules: NameRules) -> dict[str, str]:
    """In a dynamic network, the rules apply to the names of the processes, without their steps."""
    is_dynamic = slices.is_dynamic(network)
    stems = {name: slices.process_of(name) if is_dynamic else name for name in network}
    distinct = list(dict.fromkeys(stems.values()))
    written = dict(zip(distinct, rules.rename(distinct, prefix="v")))
    return {name: written[stem] + name.removeprefix(stem) for name, stem in stems.items()}


def _parents_first(network: Network) -> list[str]:
    """The variables with each after its parents. If they are in such an order, they keep it."""
    names = list(network)
    positions = {name: position for position, name in enumerate(names)}
    parents = []
    for variable in network.values():
        parents.append(tuple([positions[parent] for parent in variable.parents]))
    return [names[position] for position in Model(names, parents, ()).order]


def _orders_of_strength(network: Network, names: Collection[str]) -> dict[str, list[str]]:
    """The states from the strongest down, of those gates that list them in another order."""
    orders = {}
    for name in names:
        gate = network.distribution(name)
        if isinstance(gate, NoisyMax) and list(gate.order) != sorted(gate.order):
            orders[name] = [network[name].states[state] for state in gate.order]
    return orders


def _adapt_variable(
    variable: Variable,
    state_order: Sequence[str],
    written_names: dict[str, str],
    capabilities: Capabilities,
    losses: list[Loss],
) -> Variable:
    adapter = _FieldAdapter(variable, capabilities, losses)
    name = written_names[variable.name]
    adapter.record_renames("name", [variable.name], [name])
    states = capabilities.states.rename(variable.states, prefix="s")
    adapter.record_renames("states", variable.states, states)
    if name != variable.name and variable.label == name:
        # Readers ignore a label that repeats the written name, so only the stash can keep it.
        adapter.stashed["label"] = variable.label

    position = adapter.adapt_field("position")
    edges = adapter.adapt_field("edges")
    if "edges" in adapter.stashed:
        # With these, a reader can tell whether another tool has since changed the states.
        adapter.stashed["intervals"] = states
    if state_order != variable.states:
        losses.append(Loss("changed", "order of states", variable.name, "strongest first"))
        adapter.stashed["order"] = states
        written_states = dict(zip(variable.states, states))
        states = [written_states[state] for state in state_order]
    if position and (step := capabilities.position_step):
        rounded = tuple(each - math.remainder(each, step) for each in position)
        if rounded != position:
            losses.append(Loss("changed", "position", variable.name, "rounded"))
            position = rounded

    return replace(
        variable,
        name=name,
        states=states,
        parents=[written_names[parent] for parent in variable.parents],
        label=adapter.adapt_field("label") or "",
        description=adapter.adapt_field("description") or "",
        position=position,
        edges=edges,
        properties=adapter.adapt_properties(),
    )


class _DiagramAdapter:
    """Fits decisions to a format's idea of memory, and utilities to the numbers that it has.

    Its methods take a variable's original name, and the variable as it is to be written so far.
    """

    def __init__(self, network: Network, capabilities: Capabilities, losses: list[Loss]) -> None:
        self.decisions: set[str] = set()
        self.utilities: dict[str, Array] = {}
        self._network = network
        self._capabilities = capabilities
        self._losses = losses
        self._remembered = decisions.remembered(network) if capabilities.memory_arcs else {}

    def adapt_decision(
        self, name: str, variable: Variable, remembers: bool, written_names: dict[str, str]
    ) -> Variable:
        self.decisions.add(variable.name)
        if name in self._remembered:
            parents = [*variable.parents, *(written_names[each] for each in self._remembered[name])]
            content = {"remembers": True, "sees": variable.parents}
            return replace(stash.extended(variable, content), parents=parents)
        if remembers == self._capabilities.assumes_memory:
            return variable
        if not remembers and name in self._relying_on_memory:
            self._losses.append(Loss("changed", "memory", name, "other tools take it to remember"))
        return stash.extended(variable, {"remembers": remembers})

    def adapt_utility(self, name: str, variable: Variable, values: Array) -> Variable:
        if values.min() == -math.inf and not self._capabilities.can_bar:
            penalty = self._penalty
            values = decisions.with_value_replaced(values, -math.inf, penalty)
            self._losses.append(
                Loss("changed", "what is barred", name, f"a utility of {penalty:g}")
            )
            variable = stash.extended(variable, {"barred": penalty})
        self.utilities[variable.name] = values
        return variable

    @cached_property
    def _relying_on_memory(self) -> set[str]:
        return set(decisions.relying_on_memory(self._network))

    @cached_property
    def _penalty(self) -> float:
        return decisions.penalty_for(self._network)


class _FieldAdapter:
    """Decides whether each field of a variable, or of a network, is written, stashed or dropped."""

    def __init__(
        self, owner: Network | Variable, capabilities: Capabilities, losses: list[Loss]
    ) -> None:
        self.stashed: dict[str, Any] = {}
        self._owner = owner
        self._variable_name = owner.name if isinstance(owner, Variable) else None
        self._capabilities = capabilities
        self._has_properties = "properties" in capabilities.fields
        self._losses = losses

    def record_renames(self, field: str, originals: Collection[str], written: list[str]) -> None:
        """Report each name that has changed, and stash its original."""
        for old, new in zip(originals, written):
            if old != new:
                self._losses.append(Loss("renamed", field, self._variable_name, old, new))
                self.stashed.setdefault(field, {})[new] = old

    def adapt_field(self, field: str) -> Any:
        """The value to write for a field, or None if it is empty, stashed or dropped."""
        value = getattr(self._owner, field)
        if not value:
            return None
        is_writable = field in self._capabilities.fields
        if is_writable and isinstance(value, str):
            is_writable = self._can_write_text(value)
        if is_writable:
            return value
        self._stash_or_drop(field, value)
        return None

    def adapt_properties(self) -> dict[str, str]:
        """The properties to write. The stash is one of them, so call this last."""
        writable, unwritable = {}, {}
        for key, value in self._owner.properties.items():
            if self._can_write_property(key, value):
                writable[key] = value
            else:
                unwritable[key] = value
        if unwritable:
            self._stash_or_drop("properties", unwritable)
        if not self._has_properties:
            return {}
        return writable | stash.pack(self.stashed)

    def _can_write_property(self, key: str, value: str) -> bool:
        key_rules = self._capabilities.property_keys
        if key_rules is None or not key_rules.allows(key) or key == stash.KEY:
            return False
        return not value or self._can_write_text(value)

    def _can_write_text(self, text: str) -> bool:
        return re.fullmatch(self._capabilities.text_pattern, text) is not None

    def _stash_or_drop(self, field: str, value: Any) -> None:
        if self._has_properties:
            self.stashed[field] = value
        else:
            self._losses.append(Loss("dropped", field, self._variable_name))
