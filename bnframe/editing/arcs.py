"""Adds, removes and reverses arcs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.edits import Weights
from bnframe.core.equations import Equation
from bnframe.core.errors import NetworkError, OptionError, note
from bnframe.core.expressions import number
from bnframe.core.gates import NoisyMax, gate_of, normalised, strongest_of
from bnframe.core.gaussians import Gaussian
from bnframe.core.graphs import check_graph
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled, relabel_equation
from bnframe.core.variables import Variable
from bnframe.editing.equations import mentions, position_drawn, rewritten
from bnframe.editing.families import (
    Mix,
    axis_of,
    distributions_of,
    family_of,
    from_rows,
    mean_rows,
    parents_without,
    read_weights,
    rebuilt,
    refusal,
    rows_of,
    rows_over,
)
from bnframe.editing.lowering import for_mean
from bnframe.editing.memory import check_knowledge_is_kept, note_knowledge_changes
from bnframe.editing.priors import prior_of
from bnframe.editing.reversal import reversed_pair


def add_arc(network: Network, parent: str, child: str) -> Network:
    """See `Network.add_arc`."""
    if network[parent].name in network[child].parents:
        raise refusal(network[child], f"already has the parent {parent}")
    if isinstance(network.distribution(parent), Utility):
        raise refusal(network[parent], "is a utility, and so can have no children")
    _check_acyclic(network, {child: [*network[child].parents, parent]})
    distributions = distributions_of(network)
    distributions[child] = with_parent(distributions[child], network[parent])
    edited = rebuilt(network, distributions)
    note_knowledge_changes(network, edited, parent, child)
    return edited


def remove_arc(network: Network, parent: str, child: str, weights: Weights) -> Network:
    """See `Network.remove_arc`."""
    _check_arc(network, parent, child)
    distributions, variable = distributions_of(network), network[parent]
    old = distributions[child]
    if variable.states:
        mix = read_weights(weights, variable)
        distributions[child] = averaged_over(old, variable, mix)
    elif weights is not None:
        raise OptionError(f"{parent} is continuous, and so has no states to weigh")
    elif isinstance(old, Decision) or not depends_on(old, variable):
        distributions[child] = without_parent(old, variable)
    else:
        mean = prior_of(network, parent, f"the mean of {parent}").mean
        distributions[child] = _held_at(old, variable, mean)
        note(f"{child} takes {parent} to be at its mean, {mean:.6g}")
    edited = rebuilt(network, distributions)
    note_knowledge_changes(network, edited, parent, child)
    return edited


def reverse_arc(network: Network, parent: str, child: str) -> Network:
    """See `Network.reverse_arc`."""
    _check_arc(network, parent, child)
    others = [name for name in network[child].parents if name != parent]
    _check_acyclic(network, {child: others, parent: [*network[parent].parents, child]})
    distributions = distributions_of(network)
    for name in (parent, child):
        if isinstance(distributions[name], Decision | Utility):
            kind = distributions[name].kind
            raise refusal(network[name], f"is a {kind}, so Bayes' rule cannot turn its arcs round")

    if depends_on(distributions[child], network[parent]):
        pair = reversed_pair(distributions[parent], distributions[child])
        distributions[parent], distributions[child] = pair
    else:
        distributions[child] = without_parent(distributions[child], network[parent])
        distributions[parent] = with_parent(distributions[parent], network[child])
    edited = rebuilt(network, distributions)
    check_knowledge_is_kept(network, edited)
    return edited


def depends_on(distribution: Labelled, parent: Variable) -> bool:
    """Whether a parent can make any difference to its child."""
    if isinstance(distribution, Decision):
        return True
    if isinstance(distribution, Equation):
        return mentions(distribution, parent.name) > 0
    if isinstance(distribution, NoisyMax):
        effects = distribution.effects[distribution.family[-1].parents.index(parent.name)]
        return bool((effects != effects[0]).any())
    axis = axis_of(distribution, parent)
    if isinstance(distribution, Gaussian) and parent.continuous:
        return bool(distribution.coefficients[..., axis].any())
    rows = rows_of(distribution)
    return bool((rows != rows.take([0], axis)).any())


def with_parent(distribution: Labelled, parent: Variable) -> Labelled:
    """A distribution with one more parent, which has no effect."""
    *parents, child = distribution.family
    family = family_of(child, [*parents, parent])
    if isinstance(distribution, Decision):
        return replace(distribution, family=family)
    if isinstance(distribution, Equation):
        return relabel_equation(distribution, family)
    if parent.continuous and not isinstance(distribution, Gaussian):
        remedy = (
            "" if isinstance(distribution, Utility) else f"; give {child.name} an equation first"
        )
        raise refusal(
            child, f"has a table, which cannot have the continuous parent {parent.name}{remedy}"
        )
    if isinstance(distribution, NoisyMax):
        no_effect = np.zeros((len(parent.states), len(child.states)))
        no_effect[:, distribution.order[-1]] = 1
        effects = [*distribution.effects, no_effect]
        return gate_of(effects, distribution.leak, distribution.order, family)
    return from_rows(distribution, rows_over(distribution, family[:-1]), family)


def without_parent(distribution: Labelled, parent: Variable) -> Labelled:
    """A distribution without a parent that it does not depend on."""
    if parent.continuous:
        return _held_at(distribution, parent, 0.0)
    return averaged_over(distribution, parent, {0: 1.0})


def averaged_over(distribution: Labelled, parent: Variable, mix: Mix) -> Labelled:
    """The distribution that a child has if a discrete parent is drawn by these weights, unseen."""
    child = distribution.family[-1]
    family = family_of(child, parents_without(distribution, parent.name))
    distribution = for_mean(distribution, parent, [mix])
    if isinstance(distribution, Decision):
        return replace(distribution, family=family)
    if isinstance(distribution, Equation):
        if not mentions(distribution, parent.name):
            return Equation(distribution.text, family)
        return rewritten(distribution, family, {parent.name: position_drawn(mix)})
    if isinstance(distribution, NoisyMax):
        effects = distribution.effects
        effect = normalised(effects.pop(child.parents.index(parent.name)))
        mean_effect = sum(weight * effect[state] for state, weight in mix.items())
        order = list(distribution.order)
        leak = np.empty(len(order))
        leak[order] = strongest_of(np.take(mean_effect, order), distribution.leak[order])
        return gate_of(effects, leak, order, family)
    rows = mean_rows(distribution, parent, [mix]).squeeze(axis_of(distribution, parent))
    return from_rows(distribution, rows, family)


def _held_at(distribution: Labelled, parent: Variable, value: float) -> Labelled:
    """The distribution that a child has where a continuous parent has one value."""
    family = family_of(distribution.family[-1], parents_without(distribution, parent.name))
    if isinstance(distribution, Equation):
        if mentions(distribution, parent.name):
            return rewritten(distribution, family, {parent.name: number(value)})
        return Equation(distribution.text, family)
    if isinstance(distribution, Decision):
        return replace(distribution, family=family)
    assert isinstance(distribution, Gaussian)  # No other kind has continuous parents.
    rows, column = rows_of(distribution), 1 + axis_of(distribution, parent)
    rows[..., 0] += value * rows[..., column]
    return from_rows(distribution, np.delete(rows, column, axis=-1), family)


def _check_arc(network: Network, parent: str, child: str) -> None:
    if network[parent].name not in network[child].parents:
        hint = (
            f"; the arc goes from {child} to {parent}" if child in network[parent].parents else ""
        )
        raise NetworkError(f"there is no arc from {parent} to {child}{hint}", child)


def _check_acyclic(network: Network, new_parents: dict[str, list[str]]) -> None:
    changed = {name: replace(network[name], parents=each) for name, each in new_parents.items()}
    try:
        check_graph({**network, **changed})
    except NetworkError as error:
        message = str(error).replace("the arcs form", "the arcs would form", 1)
        raise NetworkError(message, error.variable) from None
