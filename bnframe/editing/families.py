"""What all edits share: a distribution as rows over its family, and the network made from those.

A family is a variable's parents and then the variable. An edit works on distributions that know
their families, and `rebuilt` reads the new network's variables and arcs off them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.decisions import Utility
from bnframe.core.edits import Weights
from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import NetworkError, OptionError, listing
from bnframe.core.gaussians import Gaussian, gaussian_from_rows, regression_rows
from bnframe.core.labelled import in_state_order
from bnframe.core.limits import check_table_size
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled, with_family
from bnframe.core.tables import Array, Table, labelled_table
from bnframe.core.variables import Variable
from bnframe.learning.results import CONFIDENCE

Family: TypeAlias = tuple[Variable, ...]
WithRows: TypeAlias = Table | Gaussian | Utility
"""The kinds that have a row of numbers for each combination of their discrete parents' states."""

Mix: TypeAlias = Mapping[int, float]
"""The weight that each of some states has in a sum, by the state's position."""


def distributions_of(network: Network) -> dict[str, Labelled]:
    """Each variable's distribution, with its family."""
    return {name: network.distribution(name) for name in network}


def rebuilt(network: Network, distributions: Mapping[str, Labelled]) -> Network:
    """The network that has these distributions, and the annotations of the old one."""
    variables = {}
    for distribution in distributions.values():
        child = distribution.family[-1]
        variables[child.name] = child
    variables = {name: _without_stale_properties(name, variables, network) for name in variables}

    tables: dict[str, Any] = {}
    for name, distribution in zip(variables, distributions.values()):
        family = tuple(variables[member.name] for member in distribution.family)
        is_current = distribution.family == family
        tables[name] = distribution if is_current else with_family(distribution, family)
    details: Any = {key: getattr(network, key) for key in ("name", "description", "properties")}
    return Network(variables.values(), tables, **details)


def family_of(child: Variable, parents: Sequence[Variable]) -> Family:
    """The family of a variable once it has these parents."""
    return (*parents, replace(child, parents=[parent.name for parent in parents]))


def parents_without(distribution: Labelled, name: str) -> list[Variable]:
    """All the parents but one."""
    return [parent for parent in distribution.family[:-1] if parent.name != name]


def joined(first: Sequence[Variable], second: Sequence[Variable]) -> list[Variable]:
    """The variables of one list, and then those that only the other has."""
    return list({member.name: member for member in (*first, *second)}.values())


def rows_of(distribution: WithRows) -> Array:
    """An array with an axis for each discrete parent, and a last one for the numbers of a row."""
    if isinstance(distribution, Gaussian):
        return regression_rows(distribution)
    if isinstance(distribution, Utility):
        return distribution.values[..., None]
    return np.asarray(distribution)


def from_rows(model: WithRows, rows: Array, family: Family) -> WithRows:
    """The reverse of `rows_of`, for a distribution of the same kind as the `model`."""
    if isinstance(model, Gaussian):
        parent_sizes = [len(parent.states) for parent in family[:-1]]
        return replace(gaussian_from_rows(rows, parent_sizes), family=family)
    if isinstance(model, Utility):
        return Utility(rows[..., 0], family)
    return labelled_table(rows, family, model.checked)


def rows_over(distribution: WithRows, parents: Sequence[Variable]) -> Array:
    """The rows for a list of parents that has all the old ones. The new ones have no effect."""
    *old_parents, child = distribution.family
    rows = rows_of(distribution)
    if isinstance(distribution, Gaussian):
        old_slopes = _names(old_parents, continuous=True)
        slopes = dict(zip(old_slopes, np.moveaxis(distribution.coefficients, -1, 0)))
        zeros = np.zeros(rows.shape[:-1])
        new_slopes = [slopes.get(name, zeros) for name in _names(parents, continuous=True)]
        rows = np.stack([distribution.intercepts, *new_slopes, distribution.sds], axis=-1)

    old_axes, new_axes = _names(old_parents, continuous=False), _names(parents, continuous=False)
    shape = (*[len(parent.states) for parent in parents if parent.states], rows.shape[-1])
    check_table_size(child.name, shape)
    order = [old_axes.index(name) for name in new_axes if name in old_axes]
    added = [axis for axis, name in enumerate(new_axes) if name not in old_axes]
    return np.broadcast_to(np.expand_dims(rows.transpose([*order, len(order)]), added), shape)


def axis_of(distribution: WithRows, parent: Variable) -> int:
    """A parent's place among the discrete parents or, if it is continuous, among those."""
    return _names(distribution.family[:-1], parent.continuous).index(parent.name)


def mixed(numbers: Array, axis: int, mixes: Sequence[Mix]) -> Array:
    """An array that has, along one axis, a weighted sum of the old entries for each mix."""
    old = np.moveaxis(numbers, axis, 0)
    new = np.zeros((len(mixes), *old.shape[1:]))
    for place, mix in enumerate(mixes):
        for state, weight in mix.items():
            new[place] += weight * old[state]
    return np.moveaxis(new, 0, axis)


def mean_rows(distribution: WithRows, parent: Variable, mixes: Sequence[Mix]) -> Array:
    """The rows, with a weighted mean over a discrete parent's states for each mix."""
    rows, axis = rows_of(distribution), axis_of(distribution, parent)
    means = mixed(rows, axis, mixes)
    for place, mix in enumerate(mixes):
        parts = rows.take(list(mix), axis)
        first = parts.take([0], axis)
        if (parts == first).all():  # Rounding must not change the mean of equal rows.
            np.moveaxis(means, axis, 0)[place] = first.squeeze(axis)
        elif isinstance(distribution, Gaussian):
            child = distribution.family[-1]
            states = listing(parent.states[state] for state in mix)
            raise refusal(
                child,
                f"would become a mixture of its regressions for {parent.name}={states}, which a "
                "Gaussian cannot hold; give one state all the weight",
            )
    return means


def read_weights(weights: Weights, variable: Variable) -> dict[int, float]:
    """A user's weights for a variable's states, scaled to sum to 1. By default they are equal."""
    size = len(variable.states)
    given = [1] * size if weights is None else in_state_order(weights, variable, OptionError, 0.0)
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.shape != (size,) or not (numbers.min() >= 0 and 0 < numbers.sum() < np.inf):
        raise OptionError(
            f"the weights for {variable.name} must be a number for each of "
            f"{listing(variable.states)}, none negative and not all 0"
        )
    shares = (numbers / numbers.sum()).tolist()
    return {state: share for state, share in enumerate(shares) if share}


def refusal(variable: Variable, problem: str) -> NetworkError:
    """The error for an edit that cannot be made."""
    return NetworkError(f"{variable.name} {problem}", variable.name)


def _names(variables: Sequence[Variable], continuous: bool) -> list[str]:
    return [variable.name for variable in variables if variable.continuous == continuous]


def _without_stale_properties(
    name: str, variables: Mapping[str, Variable], old: Network
) -> Variable:
    """Leave out what learning noted about arcs that a variable no longer has."""
    variable = variables[name]

    def is_gone(other: str) -> bool:
        if other not in variables:
            return other in old
        return other not in variable.parents and name not in variables[other].parents

    properties = {}
    for key, value in variable.properties.items():
        if key == UNDECIDED:
            value = ", ".join(other for other in value.split(", ") if not is_gone(other))
        is_stale = (
            key.startswith(CONFIDENCE) and key.removeprefix(CONFIDENCE) not in variable.parents
        )
        if not is_stale and (value or key != UNDECIDED):
            properties[key] = value
    return (
        variable if properties == variable.properties else replace(variable, properties=properties)
    )
