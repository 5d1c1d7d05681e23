"""The distribution that a variable starts with, when it is made or is given another kind."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import bnframe
from bnframe import BnframeWarning, Network, NetworkError, OptionError, Variable
from bnframe.plugin import Gaussian, check_table_size, suggestion

# The page's kinds, which tell an equation for a number from one for a state.
_WITH_STATES = ("dense", "noisy-max", "discrete-equation", "decision")
_WITHOUT_STATES = ("gaussian", "equation", "utility")

_FIRST_STATES = ("yes", "no")


def with_new_variable(network: Network, name: str, kind: str, position: Any) -> Network:
    """The network with a variable that has no parents."""
    variable = Variable(name, _FIRST_STATES if kind in _WITH_STATES else ())
    return network.add(name, variable.states, _starting(kind, variable, ()), position=position)


def with_kind(network: Network, name: str, kind: str) -> Network:
    """The network with another kind for a variable. Only a gate keeps its numbers, as a table."""
    variable = network[name]
    if kind == "dense" and network.distribution(name).kind == "noisy-max":
        return network.replace(tables={name: network.table(name)})

    if (kind in _WITH_STATES) == variable.continuous:
        for child in network.values():
            if name in child.parents:
                change = "gain" if variable.continuous else "lose"
                raise NetworkError(
                    f"{name} would {change} its states; first remove its arc to {child.name}"
                )
        variable = replace(
            variable, states=_FIRST_STATES if variable.continuous else (), edges=None
        )
    distribution = _starting(kind, variable, [network[parent] for parent in variable.parents])
    edited = network.replace(
        variables={**network, name: variable}.values(), tables={name: distribution}
    )
    warnings.warn(
        f"{name} starts afresh in its new kind; Undo brings back what it had",
        BnframeWarning,
        stacklevel=1,
    )
    return edited


def _starting(kind: str, child: Variable, parents: Sequence[Variable]) -> Any:
    sizes = tuple(len(parent.states) for parent in parents)
    discrete = tuple(size for size in sizes if size)
    if kind in ("dense", "gaussian", "utility"):
        check_table_size(child.name, (*discrete, len(child.states) or 1))
    match kind:
        case "dense":
            return np.full((*discrete, len(child.states)), 1 / len(child.states))
        case "noisy-max":
            return bnframe.noisy_max({parent.name: {} for parent in parents}, compact=True)
        case "gaussian":
            slopes = np.zeros((*discrete, sizes.count(0)))
            return Gaussian(np.zeros(discrete), slopes, np.ones(discrete), sizes)
        case "equation":
            return bnframe.equation("Normal(0, 1)")
        case "discrete-equation":
            return bnframe.equation('"{}"'.format(child.states[0].replace('"', '""')))
        case "decision":
            return bnframe.decision()
        case "utility":
            return bnframe.utility(np.zeros(discrete))
    raise OptionError(f"unknown kind {kind!r}; {suggestion(kind, _WITH_STATES + _WITHOUT_STATES)}")
