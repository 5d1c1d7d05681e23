"""Tables that follow from a few numbers or a rule (Díez and Druzdzel's canonical models)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnframe.errors import NetworkError, listing
from bnframe.tables import ROUNDING, Array, TableRule
from bnframe.variables import Variable


def deterministic(function: Callable[..., object]) -> TableRule:
    """A table in which `function(*parent_states)` names the variable's state."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        rows = itertools.product(*(parent.states for parent in parents))
        results = [child.index(function(*row)) for row in rows]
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
        active = {parent.name: true or parent.states[0] for parent in parents}
        effects = {name: {active.get(name, ""): (p, 1 - p)} for name, p in causes.items()}
        table = np.asarray(noisy_max(effects, (leak, 1 - leak))(child, parents))
        return table[..., ::-1] if true and child.index(true) else table

    return rule


def _at_most(effect: Sequence[float] | None, child: Variable) -> Array:
    """P(the effect is no stronger than state k), for each k."""
    if effect is None:
        return np.ones(len(child.states))
    row = np.array(effect, dtype=np.float64)
    if row.shape != (len(child.states),) or not (row.min() >= 0 and abs(row.sum() - 1) <= ROUNDING):
        raise NetworkError(
            f"({listing(effect)}) is not a distribution over the states of {child.name}", child.name
        )
    cumulative = np.cumsum(row[::-1])[::-1]
    scaled: Array = cumulative / cumulative[0]
    return scaled
