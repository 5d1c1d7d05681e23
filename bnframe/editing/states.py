"""Adds, removes, merges, splits and reorders a variable's states.

Each of these edits says two things about every new state: how much of each old state's probability
it gets, and which old states' rows the children take for it. One function then applies that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnframe.core.decisions import Decision
from bnframe.core.edits import Weights
from bnframe.core.equations import Equation, resolution_of
from bnframe.core.errors import NetworkError, OptionError, counted, listing, warn
from bnframe.core.expressions import SELECTIONS, Term, branch_places
from bnframe.core.gates import NoisyMax, gate_of
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled, relabel_equation
from bnframe.core.tables import Array, Table, labelled_table
from bnframe.core.variables import Variable
from bnframe.editing.equations import by_state, mentions, position_drawn, rewritten
from bnframe.editing.families import (
    Mix,
    distributions_of,
    from_rows,
    mean_rows,
    mixed,
    read_weights,
    rebuilt,
    refusal,
)
from bnframe.editing.lowering import expanded, for_mean
from bnframe.editing.priors import prior_of


@dataclass(frozen=True)
class _State:
    """One state after an edit.

    Attributes:
        name: Its name.
        shares: The share that it gets of each old state's probability.
        rows: The weight of each old state's rows in those that the children have for it.
    """

    name: str
    shares: Mix
    rows: Mix


def reorder_states(network: Network, name: str, states: Sequence[str]) -> Network:
    """See `Network.reorder_states`."""
    variable = network[name]
    kept, places = _kept(variable), _positions(variable, states)
    if len(places) != len(kept):
        raise refusal(
            variable, f"needs all its states in the new order: {listing(variable.states)}"
        )
    if variable.edges and places != sorted(places):
        raise refusal(variable, "has intervals for states, and those must increase")
    return _changed(network, variable, [kept[place] for place in places], variable.edges)


def add_state(
    network: Network, name: str, state: str, like: str | None, edge: float | None
) -> Network:
    """See `Network.add_state`."""
    variable = network[name]
    kept, edges = _kept(variable), variable.edges
    _check_edges_are_given(variable, edge is not None, "edge")
    comes_first = False
    if edges and edge is not None:
        edge = _numbers(edge, variable)[0]
        comes_first = edge < edges[0]
        if edges[0] <= edge <= edges[-1]:
            raise refusal(variable, f"has an interval for {edge:g} already; split that one")
        edges = sorted([*edges, edge])

    neighbour = 0 if comes_first else len(kept) - 1
    new = _State(
        _new_name(state, variable), {}, {neighbour if like is None else variable.index(like): 1.0}
    )
    return _changed(network, variable, [new, *kept] if comes_first else [*kept, new], edges)


def remove_state(network: Network, name: str, state: str) -> Network:
    """See `Network.remove_state`."""
    variable = network[name]
    kept, place, edges = _kept(variable), variable.index(state), variable.edges
    if len(kept) == 1:
        raise refusal(variable, "has no other state; remove the variable")
    if edges and 0 < place < len(kept) - 1:
        raise refusal(
            variable, f"would have a gap between its intervals; merge {state} with a neighbour"
        )
    if edges:
        edges = edges[1:] if place == 0 else edges[:-1]
    del kept[place]
    return _changed(network, variable, kept, edges)


def merge_states(
    network: Network, name: str, states: Sequence[str], into: str, weights: Weights
) -> Network:
    """See `Network.merge_states`."""
    variable = network[name]
    kept, places, edges = _kept(variable), _positions(variable, states), variable.edges
    if len(places) < 2:
        raise refusal(variable, "needs at least two states to merge")
    first, last = min(places), max(places)
    if edges and last - first >= len(places):
        raise refusal(variable, "has intervals for states, so only neighbours can be merged")
    if edges:
        edges = [*edges[: first + 1], *edges[last + 1 :]]

    if weights is None:
        weights = _prior_weights(network, variable, places)
    merged = Variable(name, [variable.states[place] for place in places])
    rows = {places[part]: weight for part, weight in read_weights(weights, merged).items()}
    kept[first] = _State(_new_name(into, variable), dict.fromkeys(places, 1.0), rows)
    remaining = [each for place, each in enumerate(kept) if place == first or place not in places]
    return _changed(network, variable, remaining, edges)


def split_state(
    network: Network,
    name: str,
    state: str,
    into: Sequence[str],
    weights: Weights,
    inner_edges: Sequence[float] | None,
) -> Network:
    """See `Network.split_state`."""
    variable = network[name]
    kept, place, edges = _kept(variable), variable.index(state), variable.edges
    parts = Variable(name, [_new_name(part, variable) for part in _as_list(into, variable)])
    if len(parts.states) < 2:
        raise refusal(variable, f"needs at least two states to split {state} into")
    _check_edges_are_given(variable, inner_edges is not None, "edges")
    is_weighed = weights is not None
    if edges and inner_edges is not None:
        bounds = [edges[place], *_numbers(inner_edges, variable), edges[place + 1]]
        widths = [high - low for low, high in itertools.pairwise(bounds)]
        if len(widths) != len(parts.states) or not min(widths) > 0:
            needed = counted(len(parts.states) - 1, "bound")
            raise refusal(
                variable, f"needs {needed} between {bounds[0]:g} and {bounds[-1]:g}, in order"
            )
        edges = [*edges[:place], *bounds, *edges[place + 2 :]]
        if not is_weighed and math.isfinite(sum(widths)):
            weights = widths

    shares = read_weights(weights, parts)
    kept[place : place + 1] = [
        _State(part, {place: shares[at]} if at in shares else {}, {place: 1.0})
        for at, part in enumerate(parts.states)
    ]
    return _changed(network, variable, kept, edges, is_weighed)


def _kept(variable: Variable) -> list[_State]:
    """The states as they are."""
    if variable.continuous:
        raise refusal(variable, "has no states")
    return [_State(state, {at: 1.0}, {at: 1.0}) for at, state in enumerate(variable.states)]


def _as_list(states: object, variable: Variable) -> list[Any]:
    if isinstance(states, str) or not isinstance(states, Iterable):
        raise OptionError(f"the states of {variable.name} must be a list, not {states!r:.60}")
    return list(states)


def _positions(variable: Variable, states: Sequence[str]) -> list[int]:
    places = [variable.index(state) for state in _as_list(states, variable)]
    if len(set(places)) < len(places):
        raise refusal(variable, f"has a state twice in {listing(states)}")
    return places


def _check_edges_are_given(variable: Variable, are_given: bool, keyword: str) -> None:
    if variable.edges and not are_given:
        raise refusal(variable, f"has intervals for states, so give the new bound with {keyword}=")
    if are_given and not variable.edges:
        raise refusal(variable, f"has no interval bounds, so leave out {keyword}=")


def _prior_weights(network: Network, variable: Variable, places: Sequence[int]) -> Weights:
    """The prior probabilities of some states, or None where they cannot serve as weights."""
    has_children = any(variable.name in other.parents for other in network.values())
    if not has_children or isinstance(network.distribution(variable.name), Decision):
        return None
    purpose = f"the weights of the states of {variable.name} that are merged"
    prior = list(prior_of(network, variable.name, purpose).values())
    weights = [prior[place] for place in places]
    return weights if any(weights) else None


def _changed(
    network: Network,
    old: Variable,
    states: Sequence[_State],
    edges: Sequence[float] | None,
    is_weighed: bool = False,
) -> Network:
    names = [state.name for state in states]
    for name in names:
        if name in old.states and names.count(name) > 1:
            raise refusal(old, f"already has a state named {name!r}")
    new = replace(old, states=names, edges=edges)
    distributions = distributions_of(network)
    for child, variable in network.items():
        if old.name in variable.parents:
            distributions[child] = _for_new_parent(distributions[child], old, new, states)
    distributions[old.name] = _with_new_states(distributions[old.name], new, states, is_weighed)
    return rebuilt(network, distributions)


def _for_new_parent(
    distribution: Labelled, old: Variable, new: Variable, states: Sequence[_State]
) -> Labelled:
    """A child's distribution, once its parent has these states."""
    family = tuple(new if member.name == new.name else member for member in distribution.family)
    child, mixes = family[-1], [state.rows for state in states]
    distribution = for_mean(distribution, old, mixes)
    if isinstance(distribution, Decision):
        return replace(distribution, family=family)
    if isinstance(distribution, NoisyMax):
        effects, place = distribution.effects, child.parents.index(new.name)
        effects[place] = mixed(effects[place], 0, mixes)
        return gate_of(effects, distribution.leak, distribution.order, family)
    if not isinstance(distribution, Equation):
        return from_rows(distribution, mean_rows(distribution, old, mixes), family)

    if not mentions(distribution, new.name):
        return Equation(distribution.text, family)
    old_position = by_state(new, [position_drawn(mix) for mix in mixes])
    return rewritten(distribution, family, {new.name: old_position})


def _with_new_states(
    distribution: Labelled, new: Variable, states: Sequence[_State], is_weighed: bool
) -> Labelled:
    """The variable's own distribution, once it has these states."""
    *parents, old = distribution.family
    family, mixes = (*parents, new), [state.shares for state in states]
    outcomes: list[dict[int, float]] = [{} for _ in old.states]  # the shares, by old state
    for place, mix in enumerate(mixes):
        for old_place, share in mix.items():
            outcomes[old_place][place] = share

    if isinstance(distribution, Decision):
        return replace(distribution, family=family)
    if isinstance(distribution, Equation):
        return _equation_with_new_states(distribution, new, outcomes, is_weighed)
    if isinstance(distribution, NoisyMax):
        order = _order_of_gate(distribution, outcomes, len(states))
        if order is not None:
            rows = mixed(distribution.rows, -1, mixes)
            rows = rows if all(outcomes) else _rescaled(rows, new)
            return NoisyMax(rows, distribution.parent_sizes, order, family)
        distribution = expanded(distribution)
    assert isinstance(distribution, Table)  # The other kinds have no states.
    rows = mixed(np.asarray(distribution), -1, mixes)
    return labelled_table(
        rows if all(outcomes) else _rescaled(rows, new), family, distribution.checked
    )


def _order_of_gate(gate: NoisyMax, outcomes: Sequence[Mix], size: int) -> tuple[int, ...] | None:
    """The new states from the strongest, or None if the result is not a gate.

    It is one if no state is split, and those that merge are next to each other in strength. A state
    that is added is the strongest. One that is removed must never occur, or else be the strongest:
    to rule that out is to rule it out for each cause alone.
    """
    ranked: list[int] = []
    for state in gate.order:
        chances = gate.rows[:, state]
        is_ruled_out = state == gate.order[0] and (chances < gate.rows.sum(axis=1)).all()
        if len(outcomes[state]) > 1 or not (outcomes[state] or is_ruled_out or not chances.any()):
            return None
        ranked += outcomes[state]
    order = [state for state, _ in itertools.groupby(ranked)]
    if len(set(order)) < len(order):
        return None
    return (*[state for state in range(size) if state not in order], *order)


def _rescaled(rows: Array, variable: Variable) -> Array:
    is_empty = ~rows.any(axis=-1)
    if is_empty.any():
        emptied = counted(is_empty.sum(), "row")
        warn(f"{variable.name} had no other state in {emptied}, which is now uniform")
    rows[is_empty] = 1
    scaled: Array = rows / rows.sum(axis=-1, keepdims=True)
    return scaled


def _equation_with_new_states(
    equation: Equation, new: Variable, outcomes: Sequence[Mix], is_weighed: bool
) -> Equation:
    family = (*equation.family[:-1], new)
    gives_a_number = _gives_a_number(equation.tree, resolution_of(equation).tree)
    if gives_a_number and all(outcomes) and not is_weighed:
        return Equation(equation.text, family)  # The new bounds place that number.
    if not all(outcomes):
        try:
            return relabel_equation(equation, family)
        except NetworkError:
            raise refusal(
                new, "has an equation that may give that state; change it first"
            ) from None
    return rewritten(equation, family, outcomes=outcomes)


def _gives_a_number(written: Term, resolved: Term) -> bool:
    """Whether every result of an equation is a number, which is resolved to its interval."""
    if written.symbol not in SELECTIONS:
        return resolved.symbol == "Interval" and written.symbol != "Interval"
    if written.symbol == "Switch" and len(written.operands) % 2:  # It may give the first state.
        return False
    places = branch_places(written)
    return all(_gives_a_number(written.operands[at], resolved.operands[at]) for at in places)


def _new_name(state: object, variable: Variable) -> str:
    if not isinstance(state, str | int | float):
        raise OptionError(f"a state of {variable.name} needs a name, not {state!r:.60}")
    return str(state)


def _numbers(given: Any, variable: Variable) -> list[float]:
    try:
        return [float(number) for number in np.atleast_1d(given)]
    except (TypeError, ValueError):
        raise OptionError(f"an interval bound of {variable.name} must be a number") from None
