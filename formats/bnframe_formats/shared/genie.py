"""GeNIe's deterministic and noisy-MAX nodes, which its XDSL and DSL files describe alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from bnframe import FormatError, QueryError, UnknownNameError, Variable, noisy_max
from bnframe.plugin import Array, TableRule
from bnframe_formats.shared import numbers


def deterministic_table(results: list[str]) -> TableRule:
    """The rule for a deterministic node. `results` names the variable's state in each row."""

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
    orders = []
    start = 0
    for parent in parents:
        end = start + len(parent.states)
        order = [
            numbers.parse_whole_number(text, "a state's index") for text in strengths[start:end]
        ]
        start = end
        if sorted(order) != list(range(len(parent.states))):
            raise FormatError(f"the strengths of {child.name} do not order {parent.name}'s states")
        orders.append(order)
    return orders


def noisy_max_table(
    orders: list[list[int]], parameters: list[str], child: Variable, parents: Sequence[Variable]
) -> Any:
    """The full table of a noisy-MAX node.

    `parameters` has a distribution of the child for each state of each parent, in the order of
    `orders` rather than that of the parent's states, and then one for the leak.
    """
    width = len(child.states)
    needed = (sum(map(len, orders)) + 1) * width
    if len(parameters) != needed:
        raise FormatError(f"the noisy-MAX node {child.name} needs {needed} parameters")
    rows = numbers.parse_floats(parameters, child.name).reshape(-1, width).tolist()
    effects = {}
    start = 0
    for parent, order in zip(parents, orders):
        states = [parent.states[index] for index in order]
        end = start + len(states)
        effects[parent.name] = dict(zip(states, rows[start:end]))
        start = end
    rule = noisy_max(effects, leak=rows[-1])
    return rule(child, parents)
