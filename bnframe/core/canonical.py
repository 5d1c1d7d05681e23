"""Distributions that follow from a few numbers or a rule (Díez and Druzdzel's canonical models)."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.core.errors import NetworkError, listing, warn
from bnframe.core.gates import NoisyMax
from bnframe.core.labelled import row_in_state_order
from bnframe.core.tables import ROUNDING, Array, as_array
from bnframe.core.values import text_of, truth_of
from bnframe.core.variables import Variable

TableRule: TypeAlias = Callable[[Variable, Sequence[Variable]], npt.ArrayLike]
"""A function that gives the table of a variable, once it and its parents are known."""


@dataclass(frozen=True)
class GateRule:
    """The rule that `noisy_or` and `noisy_max` return.

    Like any rule, it gives a full table when it is called. If it is `compact`, a network asks
    it for the gate instead.
    """

    gate: Callable[[Variable, Sequence[Variable]], NoisyMax]
    compact: bool

    def __call__(self, child: Variable, parents: Sequence[Variable]) -> Array:
        return self.gate(child, parents).table()


def deterministic(function: Callable[..., object]) -> TableRule:
    """A table in which a function of the parents' states names the variable's state.

    Args:
        function: It is called with a state of each parent. If its parameters are named after
            the parents, each gets that parent's state; otherwise they go by position.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        UnknownNameError: When the rule is used, the function returns what is not a state.

    Example:
        >>> network = bf.Network().add("Switch", ["up", "down"], [0.3, 0.7])
        >>> rule = bf.deterministic(lambda switch: "on" if switch == "up" else "off")
        >>> network.add("Lamp", ["on", "off"], rule, parents=["Switch"]).table("Lamp").tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        argument_order = _argument_order(function, [parent.name for parent in parents])
        results = []
        for parent_states in itertools.product(*(parent.states for parent in parents)):
            arguments = [parent_states[place] for place in argument_order]
            results.append(child.index(function(*arguments)))
        table = np.zeros((len(results), len(child.states)))
        table[np.arange(len(results)), results] = 1
        return table

    return rule


def noisy_max(
    effects: Mapping[str, Mapping[str, Sequence[float]]],
    leak: Sequence[float] | None = None,
    *,
    compact: bool = False,
) -> TableRule:
    """A distribution in which each cause acts alone and the strongest effect prevails.

    The variable's states must run from the strongest to the absent one.

    Args:
        effects: `effects[parent][state]` is the distribution that this cause produces alone.
            A state that is left out has no effect.
        leak: The distribution when no cause has any effect. By default it is surely absent.
        compact: Keep these numbers as a gate, in place of expanding them to a full table. A
            gate may have hundreds of parents.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: When the rule is used, the causes are not the variable's parents, or an
            effect is not a distribution over its states.
        TooLargeError: The full table would be too large, and `compact` is not set.

    Example:
        >>> network = bf.Network().add("Flu", ["yes", "no"], [0.1, 0.9])
        >>> rule = bf.noisy_max({"Flu": {"yes": [0.5, 0.4, 0.1]}}, compact=True)
        >>> network = network.add("Fever", ["high", "mild", "none"], rule, parents=["Flu"])
        >>> round(bf.query(network, "Fever")["Fever"]["mild"], 3)
        0.04
    """

    def gate(child: Variable, parents: Sequence[Variable]) -> NoisyMax:
        _check_causes(effects, child, parents)
        no_effect = np.eye(1, len(child.states), len(child.states) - 1)[0]
        rows = []
        for parent in parents:
            parent_rows = [no_effect] * len(parent.states)
            for state, effect in effects[parent.name].items():
                parent_rows[parent.index(state)] = _checked_effect(effect, child)
            rows += parent_rows
        rows.append(no_effect if leak is None else _checked_effect(leak, child))

        leak_confirms_order = leak is not None and rows[-1].argmax() > 0
        if truth_of(child.states[0]) is False and not leak_confirms_order:
            warn(
                f"noisy_max takes {child.states[0]!r}, the first state of {child.name}, for its "
                "strongest; if that means absent, list the states in reverse"
            )
        return NoisyMax(np.array(rows), _sizes(parents), tuple(range(len(child.states))))

    return GateRule(gate, compact)


def noisy_or(
    causes: Mapping[str, float],
    leak: float = 0.0,
    *,
    true: str | None = None,
    compact: bool = False,
) -> TableRule:
    """A distribution in which each true parent, alone, may make a binary variable true.

    Args:
        causes: For each parent, the chance that it makes the variable true.
        leak: The chance that the variable is true with no cause.
        true: The state that means true, in the variable and in its parents. By default it is
            each one's first state.
        compact: Keep these numbers as a gate, in place of expanding them to a full table. A
            gate may have hundreds of parents.

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: When the rule is used, the variable does not have two states, the causes
            are not its parents, or a chance is not from 0 to 1.
        TooLargeError: The full table would be too large, and `compact` is not set.

    Example:
        >>> network = bf.Network().add("Flu", ["yes", "no"], [0.1, 0.9])
        >>> rule = bf.noisy_or({"Flu": 0.9}, leak=0.01)
        >>> network = network.add("Fever", ["yes", "no"], rule, parents=["Flu"])
        >>> network.table("Fever").round(3).tolist()
        [[0.901, 0.099], [0.01, 0.99]]
    """

    def true_state(variable: Variable) -> int:
        return 0 if true is None else variable.index(text_of(true))

    def gate(child: Variable, parents: Sequence[Variable]) -> NoisyMax:
        if len(child.states) != 2:
            raise NetworkError(f"{child.name} needs two states to be a noisy-OR", child.name)
        _check_causes(causes, child, parents)
        chances = []
        for parent in parents:
            by_state = [0.0] * len(parent.states)
            by_state[true_state(parent)] = causes[parent.name]
            chances += by_state
        chances.append(leak)
        for chance in chances:
            if not 0 <= chance <= 1:
                raise _not_a_distribution((chance, 1 - chance), child)
        if true is None:
            _warn_if_first_states_seem_false(child, parents)

        order = (true_state(child), 1 - true_state(child))
        rows = np.empty((len(chances), 2))
        rows[:, order[0]] = chances
        rows[:, order[1]] = 1 - rows[:, order[0]]
        return NoisyMax(rows, _sizes(parents), order)

    return GateRule(gate, compact)


def _sizes(parents: Sequence[Variable]) -> tuple[int, ...]:
    return tuple([len(parent.states) for parent in parents])


def _check_causes(causes: Collection[str], child: Variable, parents: Sequence[Variable]) -> None:
    names = [parent.name for parent in parents]
    if set(causes) != set(names):
        raise NetworkError(
            f"{child.name} has the parents {listing(names)} but the causes {listing(causes)}",
            child.name,
        )


def _checked_effect(effect: Sequence[float], child: Variable) -> Array:
    numbers = row_in_state_order(effect, child)
    row = as_array(numbers, child)
    has_right_length = row.shape == (len(child.states),)
    if not (has_right_length and row.min() >= 0 and abs(row.sum() - 1) <= ROUNDING):
        raise _not_a_distribution(numbers, child)
    return row


def _not_a_distribution(numbers: Sequence[float], child: Variable) -> NetworkError:
    return NetworkError(
        f"({listing(numbers)}) is not a distribution over the states of {child.name}", child.name
    )


def _warn_if_first_states_seem_false(child: Variable, parents: Sequence[Variable]) -> None:
    suspects = []
    for variable in (*parents, child):
        if _first_seems_false(tuple(variable.states)):
            suspects.append(f"{variable.name}={variable.states[0]}")
    if suspects:
        warn(
            f"the noisy-OR of {child.name} takes each first state to mean true, even "
            f"{listing(suspects)}; name the right state with true=, or reorder the states"
        )


@lru_cache(maxsize=256)  # a large network has many gates, and few different lists of states
def _first_seems_false(states: tuple[str, ...]) -> bool:
    """Whether the names of the states suggest that the first is not the true one."""
    first, *others = map(truth_of, states)
    return first is False or (first is None and True in others)


def _argument_order(function: Callable[..., object], parents: Sequence[str]) -> list[int]:
    """The place among the parents of each argument of a function."""
    try:
        parameters = [name.casefold() for name in inspect.signature(function).parameters]
    except (TypeError, ValueError):  # some built-in functions have no signature
        parameters = []
    names = [name.casefold() for name in parents]
    are_distinct = len(set(names)) == len(names)
    if are_distinct and sorted(parameters) == sorted(names):
        return [names.index(parameter) for parameter in parameters]
    for parameter, name, parent in zip(parameters, names, parents):
        if parameter in names and parameter != name:
            warn(
                f"the parameter {parameter} was given the state of {parent}, by position; to go by "
                f"name, the function's parameters must be {listing(parents)}"
            )
            break
    return list(range(len(parents)))
