"""Tables that follow from a few numbers or a rule (Díez and Druzdzel's canonical models)."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnframe.core.errors import NetworkError, listing, warn
from bnframe.core.labelled import row_in_state_order
from bnframe.core.tables import ROUNDING, Array, TableRule
from bnframe.core.values import text_of, truth_of
from bnframe.core.variables import Variable


def deterministic(function: Callable[..., object]) -> TableRule:
    """A table in which `function(*parent_states)` names the variable's state.

    If the function's parameters are named after the parents, each gets that parent's state.
    """

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        order = _argument_order(function, [parent.name for parent in parents])
        results = []
        for row in itertools.product(*(parent.states for parent in parents)):
            results.append(child.index(function(*(row[place] for place in order))))
        table = np.zeros((len(results), len(child.states)))
        table[np.arange(len(results)), results] = 1
        return table

    return rule


def noisy_max(
    effects: Mapping[str, Mapping[str, Sequence[float]]], leak: Sequence[float] | None = None
) -> TableRule:
    """A table in which each cause acts alone and the strongest effect prevails.

    The variable's states run from strongest to absent. `effects[parent][state]` is the
    distribution which that cause alone produces; a state left out produces nothing. `leak` is
    the distribution when no cause is active.
    """

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        table = _strongest_effect(effects, leak, child, parents)
        leak_agrees = leak is not None and _row(leak, child).argmax() > 0
        if truth_of(child.states[0]) is False and not leak_agrees:
            warn(
                f"noisy_max takes {child.states[0]!r}, the first state of {child.name}, for its "
                "strongest; if that means absent, list the states in reverse"
            )
        return table

    return rule


def noisy_or(
    causes: Mapping[str, float], leak: float = 0.0, *, true: str | None = None
) -> TableRule:
    """A table in which each true parent, alone, makes the variable true with the given chance.

    `true` names the state that means true, in the variable and its parents; by default it is
    each one's first state. `leak` is the chance that the variable is true with no cause.
    """

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        if len(child.states) != 2:
            raise NetworkError(f"{child.name} needs two states to be a noisy-OR", child.name)
        chosen = {
            parent.name: parent.states[0] if true is None else text_of(true) for parent in parents
        }
        effects = {name: {chosen.get(name, ""): (p, 1 - p)} for name, p in causes.items()}
        table = _strongest_effect(effects, (leak, 1 - leak), child, parents)
        if true is not None:
            return table[..., ::-1] if child.index(true) else table
        doubtful = [f"{v.name}={v.states[0]}" for v in (*parents, child) if _starts_false(v)]
        if doubtful:
            warn(
                f"the noisy-OR of {child.name} takes each first state to mean true, even "
                f"{listing(doubtful)}; name the right state with true=, or reorder the states"
            )
        return table

    return rule


def _strongest_effect(
    effects: Mapping[str, Mapping[str, Sequence[float]]],
    leak: Sequence[float] | None,
    child: Variable,
    parents: Sequence[Variable],
) -> Array:
    names = [parent.name for parent in parents]
    if set(effects) != set(names):
        raise NetworkError(
            f"{child.name} has the parents {listing(names)} but the causes {listing(effects)}",
            child.name,
        )
    at_most = _at_most(leak, child)
    for parent in parents:
        rows = np.ones((len(parent.states), len(child.states)))
        for state, effect in effects[parent.name].items():
            rows[parent.index(state)] = _at_most(effect, child)
        at_most = at_most[..., None, :] * rows
    table: Array = np.abs(np.diff(at_most, axis=-1, append=0))
    return table


def _at_most(effect: Sequence[float] | None, child: Variable) -> Array:
    """P(the effect is no stronger than state k), for each k."""
    if effect is None:
        return np.ones(len(child.states))
    cumulative = np.cumsum(_row(effect, child)[::-1])[::-1]
    scaled: Array = cumulative / cumulative[0]
    return scaled


def _row(effect: Sequence[float], child: Variable) -> Array:
    numbers = row_in_state_order(effect, child)
    row = np.array(numbers, dtype=np.float64)
    if row.shape != (len(child.states),) or not (row.min() >= 0 and abs(row.sum() - 1) <= ROUNDING):
        raise NetworkError(
            f"({listing(numbers)}) is not a distribution over the states of {child.name}",
            child.name,
        )
    return row


def _starts_false(variable: Variable) -> bool:
    """Whether the names of a variable's states suggest that its first is not the true one."""
    first, *others = map(truth_of, variable.states)
    return first is False or (first is None and True in others)


def _argument_order(function: Callable[..., object], parents: Sequence[str]) -> list[int]:
    """The place among the parents of each argument of a function."""
    try:
        parameters = [name.casefold() for name in inspect.signature(function).parameters]
    except (TypeError, ValueError):  # some built-in functions have no signature
        parameters = []
    names = [name.casefold() for name in parents]
    if sorted(parameters) == sorted(set(names)) == sorted(names):
        return [names.index(parameter) for parameter in parameters]
    return list(range(len(parents)))
