"""One property that carries whatever a format cannot spell but has room to store.

Its value is JSON, percent-encoded down to characters that mean nothing in any format. Names are
stored against their written forms, so a file that another tool has since edited is still safe.
"""

from __future__ import annotations

import json
import warnings
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from bnframe import BnframeError, BnframeWarning, Network, Variable

KEY = "bnframe"


def packed(content: dict[str, Any]) -> dict[str, str]:
    """The property for this content, or none if there is no content."""
    return {KEY: quote(json.dumps(content, separators=(",", ":")), safe="")} if content else {}


def restored(network: Network) -> Network:
    """The network with all stashes unpacked or, if one no longer fits, as it stands."""
    if KEY not in network.properties and all(KEY not in v.properties for v in network.values()):
        return network
    try:
        unpacked = {name: _variable(variable) for name, variable in network.items()}
        variables = [
            replace(variable, parents=[unpacked[parent].name for parent in variable.parents])
            for variable in unpacked.values()
        ]
        tables = {variable.name: network.table(name) for name, variable in unpacked.items()}
        return Network(variables, tables, **_fields(network, _content(network)))
    except (BnframeError, AttributeError, KeyError, TypeError, ValueError, RecursionError):
        message = "the original names kept in the file no longer fit it, so they were not restored"
        warnings.warn(message, BnframeWarning, stacklevel=2)
        return network


def _content(holder: Network | Variable) -> dict[str, Any]:
    return dict(json.loads(unquote(holder.properties.get(KEY, "{}"))))


def _fields(holder: Network | Variable, content: dict[str, Any]) -> dict[str, Any]:
    properties = {key: value for key, value in holder.properties.items() if key != KEY}
    return {
        "name": content.get("name", {}).get(holder.name, holder.name),
        "description": holder.description or str(content.get("description", "")),
        "properties": content.get("properties", {}) | properties,
    }


def _variable(variable: Variable) -> Variable:
    content = _content(variable)
    fields = _fields(variable, content)
    if "edges" in content:
        if content["intervals"] != list(variable.states):
            raise ValueError("the states have changed since their edges were stored")
        fields["edges"] = content["edges"]
    return replace(
        variable,
        states=[content.get("states", {}).get(state, state) for state in variable.states],
        label=variable.label or str(content.get("label", "")),
        position=variable.position or content.get("position"),
        **fields,
    )
