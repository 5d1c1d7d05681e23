"""Writes a NET file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from bnframe import Variable
from bnframe.plugin import Export
from bnframe_formats.hugin import clones
from bnframe_formats.hugin.conventions import NETWORK_KEYS, NODE_KEYS, flip_positions
from bnframe_formats.hugin.normals import normal_lines
from bnframe_formats.shared import decisions, numbers, slices
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.blocks import quoted
from bnframe_formats.shared.naming import LINES, PORTABLE_NAME, PORTABLE_STATE, NameRules

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_FULL = Capabilities(
    names=NameRules(_NAME, reserved=frozenset({"node"})),
    states=NameRules(LINES),
    fields=("label", "description", "position", "edges", "properties"),
    text_pattern=LINES,
    property_keys=NameRules(_NAME, reserved=NODE_KEYS | NETWORK_KEYS | {"id"}),
    network_name=NameRules(LINES),
    position_step=1,
    assumes_memory=True,
    memory_arcs=True,  # for Hugin 7 and later
)
_PORTABLE = replace(
    _FULL,
    names=PORTABLE_NAME,
    states=PORTABLE_STATE,
    fields=("position", "properties"),
    property_keys=None,
    network_name=PORTABLE_NAME,
)


class Writer:
    """Hugin NET, in the plain layout of bnlearn and GeNIe."""

    extensions = (".net", ".hugin", ".oobn")
    kinds = frozenset({"dense", "gaussian", slices.KIND}) | decisions.KINDS

    def write(self, export: Export) -> str:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        attributes = {"name": quoted(network.name)} if network.name else {}
        attributes |= _annotations(network)
        if not slices.is_dynamic(export.network):
            return "\n".join(_block_lines("net", attributes) + _body_lines(network, {})) + "\n"

        # Only a class can have temporal clones.
        clones.check_can_hold(export.network)
        slices.report_order(export, list(slices.steps_by_process(export.network)))
        [name] = PORTABLE_NAME.rename([network.name or "unknown"], prefix="n")
        *opening, closing = _block_lines(
            f"class {name}", {"inputs": "()", "outputs": "()"} | attributes
        )
        return "\n".join([*opening, *_body_lines(*clones.with_clones(network)), closing]) + "\n"


def _body_lines(network: AdaptedNetwork, masters: Mapping[str, str]) -> list[str]:
    """The nodes, any clones of these masters, and the potentials."""
    lines = []
    positions = flip_positions(network.variables.values())
    for name, variable in network.variables.items():
        header = f"{_keyword(variable, network)} {name}"
        if name in masters:
            header = f"temporal {name} : {masters[name]}"
            variable = replace(variable, states=(), edges=None)
        lines += _block_lines(header, _node_attributes(variable, positions.get(name)))
    for name, variable in network.variables.items():
        given = f" | {' '.join(variable.parents)}" if variable.parents else ""
        data = "\n         ".join(_data_lines(variable, network))
        lines += _block_lines(f"potential ( {name}{given} )", {"data": data} if data else {})
    return lines


def _keyword(variable: Variable, network: AdaptedNetwork) -> str:
    if variable.name in network.decisions:
        return "decision"
    if variable.name in network.utilities:
        return "utility"
    return "continuous node" if variable.continuous else "node"


def _data_lines(variable: Variable, network: AdaptedNetwork) -> list[str]:
    name = variable.name
    if name in network.decisions:
        return []
    if name in network.utilities:
        return numbers.nested_rows(np.atleast_1d(network.utilities[name]), " ")
    if name in network.gaussians:
        return normal_lines(network.gaussians[name], network.parents(variable))
    return numbers.nested_rows(network.tables[name], " ")


def _node_attributes(variable: Variable, position: tuple[float, float] | None) -> dict[str, str]:
    attributes = {"states": _list_text(map(quoted, variable.states))} if variable.states else {}
    if variable.label:
        attributes["label"] = quoted(variable.label)
    if position:
        attributes["position"] = _list_text(str(int(coordinate)) for coordinate in position)
    if variable.edges:
        edges = _list_text(map(numbers.number_text, variable.edges))
        attributes["subtype"] = "interval"
        attributes["state_values"] = edges.replace("inf", "infinity")
    return attributes | _annotations(variable)


def _annotations(owner: AdaptedNetwork | Variable) -> dict[str, str]:
    """The description and the properties, as attributes."""
    attributes = {}
    if owner.description:
        attributes["HR_Desc"] = quoted(owner.description)
    for key, value in owner.properties.items():
        # Hugin's node_size is a pair of numbers and not a string.
        is_size = key == "node_size" and re.fullmatch(r"\([\d. ]+\)", value)
        attributes[key] = value if is_size else quoted(value)
    return attributes


def _list_text(items: Iterable[str]) -> str:
    return f"( {' '.join(items)} )"


def _block_lines(header: str, attributes: Mapping[str, str]) -> list[str]:
    statements = [f"  {key} = {value};" for key, value in attributes.items()]
    return [f"{header} ", "{", *statements, "}"]
