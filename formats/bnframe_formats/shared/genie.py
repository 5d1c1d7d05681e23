"""GeNIe's deterministic and noisy-MAX nodes, which its XDSL and DSL files describe alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bnframe import FormatError, QueryError, UnknownNameError, Variable, noisy_max
from bnframe.plugin import Array, TableRule
from bnframe_formats.shared import numbers


def deterministic(results: list[str]) -> TableRule:
    """`results` names the variable's state in each row."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        states = []
        for index, result in enumerate(results):
            try:
                states.append(child.index(result))
            except (QueryError, UnknownNameError) as error:
                raise numbers.EntryError(str(error), index) from None
        return numbers.one_hot(child, parents, states)

    return rule


def strength_orders(
    strengths: list[str], child: Variable, parents: Sequence[Variable]
) -> list[list[int]]:
    """For each parent of a noisy-MAX node, the indices of its states from the strongest down."""
    count = sum(len(parent.states) for parent in parents)
    if len(strengths) != count:
        raise FormatError(f"the noisy-MAX node {child.name} needs {count} strengths")
    indices = (numbers.whole_number(each, "a state's index") for each in strengths)
    orders = []
    for parent in parents:
        order = [next(indices) for _ in parent.states]
        if sorted(order) != list(range(len(parent.states))):
            raise FormatError(f"the strengths of {child.name} do not order {parent.name}'s states")
        orders.append(order)
    return orders


def noisy_max_table(
    orders: list[list[int]], parameters: list[str], child: Variable, parents: Sequence[Variable]
) -> Any:
    """`parameters` has a row for each state in `orders`, in that order, and then the leak."""
    width = len(child.states)
    needed = (sum(map(len, orders)) + 1) * width
    if len(parameters) != needed:
        raise FormatError(f"the noisy-MAX node {child.name} needs {needed} parameters")
    rows = iter(numbers.floats(parameters, child.name).reshape(-1, width).tolist())
    effects = {}
    for parent, order in zip(parents, orders):
        effects[parent.name] = {parent.states[state]: next(rows) for state in order}
    return noisy_max(effects, leak=next(rows))(child, parents)
