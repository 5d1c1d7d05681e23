"""The stash: one property that keeps the names and annotations that a format cannot write.

The network and each variable may have a stash. Its value is JSON, percent-encoded so that it
holds no character that is special in any format. An original name is stored under its written
form, not by position, so it is restored correctly even after another tool has edited the file.
"""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from bnframe import BnframeError, BnframeWarning, Network, Variable
from bnframe.plugin import Decision, Equation, Utility, split_step
from bnframe_formats.shared import decisions, equations, gates, kinds, slices

KEY = "bnframe"

# The stash is text from a file, so it may hold anything.
_MISFITS = (
    BnframeError,
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


def pack(content: dict[str, Any]) -> dict[str, str]:
    """The property for this content, or none if there is no content."""
    if not content:
        return {}
    text = json.dumps(content, separators=(",", ":"))
    return {KEY: quote(text, safe="")}


def extended(variable: Variable, content: dict[str, Any]) -> Variable:
    """A variable that is about to be written, with more in its stash."""
    return replace(
        variable, properties={**variable.properties, **pack(_unpack(variable) | content)}
    )


def peek(text: str, key: str) -> object:
    """One entry of a stash that is still packed, or None if it has none or is damaged."""
    try:
        return json.loads(unquote(text)).get(key)
    except (AttributeError, ValueError, RecursionError):
        return None


def restore(network: Network) -> Network:
    """Unpack every stash. If one does not fit the network, warn and leave them all packed."""
    variable_has_stash = any(KEY in variable.properties for variable in network.values())
    if KEY not in network.properties and not variable_has_stash:
        return network
    try:
        return _restore_network(network)
    except _MISFITS:
        message = "the original names kept in the file no longer fit it, so they were not restored"
        warnings.warn(message, BnframeWarning, stacklevel=2)
        return network


def _restore_network(network: Network) -> Network:
    network = gates.with_state_orders(network, _original_state_orders(network))
    network = _with_memory_restored(network)
    restored = {name: _restore_variable(variable) for name, variable in network.items()}
    variables = []
    tables: dict[str, Any] = {}
    for written_name, variable in restored.items():
        parents = [restored[parent].name for parent in variable.parents]
        variables.append(replace(variable, parents=parents))
        distribution = network.distribution(written_name)
        if isinstance(distribution, Equation):
            tables[variable.name] = _restore_equation(distribution, restored)
        elif isinstance(distribution, Utility):
            penalty = float(_unpack(network[written_name]).get("barred", math.nan))
            values = decisions.with_value_replaced(distribution.values, penalty, -math.inf)
            tables[variable.name] = Utility(values)
        else:
            tables[variable.name] = kinds.unlabelled(distribution)
    details = _common_fields(network, _unpack(network))
    return Network(variables, tables, dynamic=slices.is_dynamic(network), **details)


def _with_memory_restored(network: Network) -> Network:
    """Mark each decision as it was, and take out any arcs that were written for its memory."""
    variables, marks = dict(network), {}
    for name in decisions.decisions_of(network):
        content = _unpack(network[name])
        if "remembers" in content:
            marks[name] = Decision(bool(content["remembers"]))
            parents = network[name].parents
            seen = [each for each in content.get("sees", parents) if each in parents]
            variables[name] = replace(network[name], parents=seen)
    if not marks:
        return network
    restored = network.replace(variables=variables.values(), tables=marks)
    remembered = decisions.remembered(restored)
    for name in marks:
        known = {*restored[name].parents, *remembered.get(name, ())}
        if "sees" in _unpack(network[name]) and known != set(network[name].parents):
            warnings.warn(
                f"the arcs into {name} have changed since bnframe added some for its memory, so "
                "all decisions are read as the file now has them",
                BnframeWarning,
                stacklevel=2,
            )
            return network
    return restored


def _restore_equation(written: Equation, restored: Mapping[str, Variable]) -> Equation:
    """The equation as the user wrote it or, if it has since been edited, in the old names."""
    content = _unpack(written.family[-1])
    if content.get("written") == equations.fingerprint(written.tree, written.family):
        return Equation(content["equation"], quiet=True)
    if "equation" in content and "edges" in content:
        raise ValueError(
            "with its interval bounds, the position that it gives would be taken for a number"
        )
    return equations.renamed(written, restored)


def _original_state_orders(network: Network) -> dict[str, list[str]]:
    """The written states in their original order, for each variable that was reordered."""
    orders = {}
    for name, variable in network.items():
        order = _unpack(variable).get("order")
        if order is None:
            continue
        if sorted(order) != sorted(variable.states):
            raise ValueError("the states have changed since their order was stored")
        orders[name] = order
    return orders


def _restore_variable(variable: Variable) -> Variable:
    """The variable as it was before it was written, except for the names of its parents."""
    content = _unpack(variable)
    fields = _common_fields(variable, content)
    if "edges" in content:
        if content["intervals"] != list(variable.states):
            raise ValueError("the states have changed since their interval bounds were stored")
        fields["edges"] = content["edges"]
    original_states = content.get("states", {})
    return replace(
        variable,
        states=[original_states.get(state, state) for state in variable.states],
        label=variable.label or str(content.get("label", "")),
        position=variable.position or content.get("position"),
        **fields,
    )


def _unpack(owner: Network | Variable) -> dict[str, Any]:
    text = unquote(owner.properties.get(KEY, "{}"))
    return dict(json.loads(text))


def _common_fields(owner: Network | Variable, content: dict[str, Any]) -> dict[str, Any]:
    """The fields that both networks and variables have. What the file says openly wins."""
    properties = {key: value for key, value in owner.properties.items() if key != KEY}
    return {
        "name": _original_name(owner.name, content.get("name", {})),
        "description": owner.description or str(content.get("description", "")),
        "properties": content.get("properties", {}) | properties,
    }


def _original_name(written: str, originals: Mapping[str, str]) -> str:
    """A format may have one stash for all the slices of a process, which is that of slice 0."""
    process, step = split_step(written)
    if written not in originals and step and f"{process}[0]" in originals:
        return f"{slices.process_of(originals[f'{process}[0]'])}[{step}]"
    return originals.get(written, written)
