"""Lowers an influence diagram to a plain model, in which every variable keeps its number.

A policy is a deterministic table. A utility is a function of its discrete parents, which makes it a
Gaussian with no noise, and so its posterior is found as any number's is.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.kinds.builder import ModelBuilder

if TYPE_CHECKING:
    from bnframe.core.diagrams import Policy


def at_random(model: Model) -> Model:
    """The model in which each decision is a uniform root, and each utility a root with one state.

    Whatever any policy can bring about is possible in it.
    """
    builder = ModelBuilder(model)
    for variable, held in enumerate(model.distributions):
        if isinstance(held, Decision):
            builder.make_uniform_root(variable)
        elif isinstance(held, Utility):
            builder.replace(variable, (), np.ones(1))
    return builder.build()


def without_policies(diagram: Network, remembering: bool) -> Network:
    """The network with no utilities, in which each decision is a uniform chance variable.

    Rows record what was decided, and not why. With `remembering`, a decision has an arc from each
    discrete variable that it knows, and otherwise from its own parents.
    """
    from bnframe.core.diagrams import known_at_decisions

    model = compact_model(diagram)
    known = known_at_decisions(model) if remembering else {}
    variables, tables = [], {}
    for position, (name, variable) in enumerate(diagram.items()):
        held = diagram.distribution(name)
        if position in known:
            parents = [model.names[each] for each in known[position] if model.cardinalities[each]]
            variable = replace(variable, parents=parents)
        if not isinstance(held, Utility):
            variables.append(variable)
            tables[name] = _uniform if isinstance(held, Decision) else held
    return Network(variables, tables, properties=diagram.properties)


def _uniform(child: Variable, parents: Sequence[Variable]) -> Array:
    shape = tuple(len(member.states) for member in (*parents, child))
    check_table_size(child.name, shape)
    return np.full(shape, 1 / shape[-1])


def following(model: Model, policies: Mapping[int, Policy], taken: Mapping[int, int]) -> Model:
    """The model in which each decision follows its policy, or has the option that was taken."""
    builder = ModelBuilder(model)
    for variable, held in enumerate(model.distributions):
        options = model.cardinalities[variable]
        if variable in taken:
            builder.replace(variable, (), _certain(np.array(taken[variable]), options))
        elif variable in policies:
            parents, choices = _without_idle_parents(policies[variable])
            builder.replace(variable, parents, _certain(choices, options))
        elif isinstance(held, Utility):
            # A solution never leads to what is barred, so any finite number can stand there.
            values = np.where(np.isinf(held.values), 0.0, held.values)
            no_slopes, no_noise = np.zeros((*values.shape, 0)), np.zeros(values.shape)
            builder.distributions[variable] = Gaussian(values, no_slopes, no_noise, values.shape)
    return builder.build()


def _without_idle_parents(policy: Policy) -> tuple[list[int], np.ndarray]:
    """The parents that ever change a policy's choice, and its choices over those alone."""
    parents, choices = list(policy.parents), policy.choices
    for axis in reversed(range(len(parents))):
        first = choices.take([0], axis)
        if (choices == first).all():
            choices = first.squeeze(axis)
            del parents[axis]
    return parents, choices


def _certain(choices: np.ndarray, options: int) -> Array:
    table: Array = (choices[..., None] == np.arange(options)).astype(float)
    table.flags.writeable = False
    return table
