"""The edits that the page can ask for. Each reads a request, and calls those of `Network`.

A request names its variable in `name`, its state in `state`, and an arc by `parent` and `child`.
"""

from __future__ import annotations

import itertools
import math
import re
import warnings
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any

import bnframe
from bnframe import BnframeWarning, Network, NetworkError, OptionError, Variable
from bnframe.plugin import split_step
from bnframe_plugins.explorer.editor.grids import with_rows
from bnframe_plugins.explorer.editor.kinds import with_kind, with_new_variable
from bnframe_plugins.explorer.requests import Message, field

Edit = Callable[[Network, Message], Network]

EDITS: dict[str, Edit] = {}


def _edit(function: Edit) -> Edit:
    EDITS[function.__name__] = function
    return function


# Variables


@_edit
def add_variable(network: Network, request: Message) -> Network:
    name, kind = _unused("Node", network), field(request, "kind", str)
    return with_new_variable(network, name, kind, _position(request))


@_edit
def rename(network: Network, request: Message) -> Network:
    return network.rename({_variable(network, request).name: _text(request)})


@_edit
def set_label(network: Network, request: Message) -> Network:
    return _with_fields(network, request, label=_text(request))


@_edit
def set_description(network: Network, request: Message) -> Network:
    return _with_fields(network, request, description=_text(request))


@_edit
def move(network: Network, request: Message) -> Network:
    return _with_fields(network, request, position=_position(request))


@_edit
def set_kind(network: Network, request: Message) -> Network:
    return with_kind(network, _variable(network, request).name, field(request, "kind", str))


@_edit
def delete(network: Network, request: Message) -> Network:
    """Remove a variable with its arcs, which unlike summing it out adds no others.

    In a dynamic network it is removed from every slice.
    """
    name, is_dynamic = _variable(network, request).name, "dynamic" in network.kinds
    for parent, child in network.arcs:
        if parent == name or (is_dynamic and split_step(parent)[0] == split_step(name)[0]):
            network = remove_arc(network, {"parent": parent, "child": child})
    return network.remove(name)


@_edit
def sum_out(network: Network, request: Message) -> Network:
    return network.remove(_variable(network, request).name)


# Arcs


@_edit
def add_arc(network: Network, request: Message) -> Network:
    return network.add_arc(*_arc(request))


@_edit
def reverse_arc(network: Network, request: Message) -> Network:
    return network.reverse_arc(*_arc(request))


@_edit
def remove_arc(network: Network, request: Message) -> Network:
    """The page has no field for weights, so where no mean can be held, the first state is kept."""
    parent, child = _arc(request)
    try:
        return network.remove_arc(parent, child)
    except NetworkError:
        if (parent, child) not in network.arcs or network[parent].continuous:
            raise
    state = network[parent].states[0]
    edited = network.remove_arc(parent, child, {state: 1})
    warnings.warn(f"{child} keeps what it had for {parent}={state}", BnframeWarning, stacklevel=1)
    return edited


# States


@_edit
def add_state(network: Network, request: Message) -> Network:
    """A new interval is as wide as the last."""
    variable = _variable(network, request)
    edge = 2 * variable.edges[-1] - variable.edges[-2] if variable.edges else None
    if edge is not None and not math.isfinite(edge):
        raise NetworkError(f"the last interval of {variable.name} is unbounded; split it instead")
    return network.add_state(variable.name, _unused("state", variable.states), edge=edge)


@_edit
def rename_state(network: Network, request: Message) -> Network:
    variable, place = _state(network, request)
    return network.rename_states(variable.name, {variable.states[place]: _text(request)})


@_edit
def remove_state(network: Network, request: Message) -> Network:
    variable, place = _state(network, request)
    return network.remove_state(variable.name, variable.states[place])


@_edit
def raise_state(network: Network, request: Message) -> Network:
    variable, place = _state(network, request)
    states = list(variable.states)
    states.insert(max(place - 1, 0), states.pop(place))
    return network.reorder_states(variable.name, states)


@_edit
def merge_state(network: Network, request: Message) -> Network:
    """Merge a state into the one before it."""
    variable, place = _state(network, request)
    pair = variable.states[max(place - 1, 0) : place + 1]
    return network.merge_states(variable.name, pair, pair[0])


@_edit
def split_state(network: Network, request: Message) -> Network:
    """Split a state into halves."""
    variable, place = _state(network, request)
    state, edges = variable.states[place], None
    if variable.edges:
        low, high = variable.edges[place : place + 2]
        edges = [_within(low, high)]
    parts = [state, _unused(state, variable.states)]
    return network.split_state(variable.name, state, parts, edges=edges)


@_edit
def set_bounds(network: Network, request: Message) -> Network:
    try:
        edges = [float(word) for word in re.findall(r"[^\s,;]+", _text(request))]
    except ValueError:
        raise OptionError(
            "interval bounds are numbers with commas between, such as 0, 1.5, inf"
        ) from None
    return _with_fields(network, request, edges=edges or None)


# Numbers


@_edit
def set_rows(network: Network, request: Message) -> Network:
    return with_rows(network, _variable(network, request).name, field(request, "rows", list))


@_edit
def set_equation(network: Network, request: Message) -> Network:
    return _with_distribution(network, request, bnframe.equation(_text(request)))


@_edit
def set_memory(network: Network, request: Message) -> Network:
    mark = bnframe.decision(remembers=field(request, "remembers", bool))
    return _with_distribution(network, request, mark)


@_edit
def fill_by_equation(network: Network, request: Message) -> Network:
    return _with_distribution(network, request, bnframe.equation_table(_text(request)))


@_edit
def fill_by_rank(network: Network, request: Message) -> Network:
    weights = dict(zip(_variable(network, request).parents, field(request, "weights", list)))
    spread: Any = request.get("sd")
    rule = bnframe.ranked(weights, sd=spread, function=field(request, "function", str))
    return _with_distribution(network, request, rule)


def _variable(network: Network, request: Message) -> Variable:
    return network[field(request, "name", str)]


def _state(network: Network, request: Message) -> tuple[Variable, int]:
    variable = _variable(network, request)
    return variable, variable.index(field(request, "state", str))


def _arc(request: Message) -> tuple[str, str]:
    return field(request, "parent", str), field(request, "child", str)


def _text(request: Message) -> str:
    text: str = field(request, "text", str)
    return text.strip()


def _position(request: Message) -> tuple[float, float]:
    """The editor has put this in the request, for the `centre` that the page gave."""
    position: tuple[float, float] = field(request, "position", tuple)
    return position


def _with_fields(network: Network, request: Message, **fields: Any) -> Network:
    variable = replace(_variable(network, request), **fields)
    return network.replace(variables={**network, variable.name: variable}.values())


def _with_distribution(network: Network, request: Message, distribution: Any) -> Network:
    return network.replace(tables={_variable(network, request).name: distribution})


def _unused(stem: str, taken: Container[str]) -> str:
    return next(name for number in itertools.count(1) if (name := f"{stem}{number}") not in taken)


def _within(low: float, high: float) -> float:
    """A bound at which to split an interval, which may be unbounded."""
    if math.isinf(low):
        return 0.0 if math.isinf(high) else high - max(abs(high), 1)
    return low + max(abs(low), 1) if math.isinf(high) else (low + high) / 2
