"""GeNIe's deterministic and noisy-MAX nodes, which its XDSL and DSL files describe alike.

The states of a noisy-MAX node run from the strongest to the absent one. Its strengths have a run
for each parent, which lists the indices of that parent's states and ends with one that has no
effect. Its parameters are a distribution of the node for each strength, and then one for the leak.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe import FormatError, QueryError, TooLargeError, UnknownNameError, Variable
from bnframe.plugin import Array, NoisyMax, TableRule, check_table_size
from bnframe_formats.shared import gates, numbers

Indices: TypeAlias = npt.NDArray[np.intp]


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


def rows_of_strengths(
    strengths: list[str], child: Variable, parents: Sequence[Variable]
) -> Indices:
    """For each strength of a noisy-MAX node, the row of its gate that it stands for."""
    sizes = np.array([len(parent.states) for parent in parents], np.intp)
    if len(strengths) != sizes.sum():
        raise FormatError(f"the noisy-MAX node {child.name} needs {sizes.sum()} strengths")
    # A wide gate has hundreds of strengths but few different ones, so each is parsed once.
    indices = {}
    for text in dict.fromkeys(strengths):
        indices[text] = numbers.parse_whole_number(text, "a state's index")
    states = np.array([indices[text] for text in strengths], np.intp)

    # Each run, once it is sorted, must count from zero.
    parent_of_row = np.arange(len(parents)).repeat(sizes)
    first_row = gates.first_rows(sizes.tolist()).repeat(sizes)
    sorted_states = states[np.lexsort((states, parent_of_row))]
    is_wrong = first_row + sorted_states != np.arange(len(states))
    if is_wrong.any():
        parent = parents[parent_of_row[is_wrong.argmax()]]
        raise FormatError(f"the strengths of {child.name} do not order {parent.name}'s states")
    return first_row + states


def read_noisy_max(
    row_order: Indices, parameters: list[str], child: Variable, parents: Sequence[Variable]
) -> NoisyMax:
    """The gate of a noisy-MAX node. `row_order` is what `rows_of_strengths` gives."""
    width = len(child.states)
    needed = (len(row_order) + 1) * width
    if len(parameters) != needed:
        raise FormatError(f"the noisy-MAX node {child.name} needs {needed} parameters")
    as_written = numbers.parse_floats(parameters, child.name).reshape(-1, width)
    rows = as_written.copy()  # the leak stays last
    rows[row_order] = as_written[:-1]
    gate = NoisyMax(rows, tuple([len(parent.states) for parent in parents]), tuple(range(width)))

    # GeNIe writes no such node. One is accepted only if it can be written again, as a table.
    position = parent_without_harmless_state(gate)
    if position is not None:
        try:
            check_table_size(child.name, gate.shape)
        except TooLargeError:
            raise FormatError(
                f"the noisy-MAX node {child.name} needs a state of {parents[position].name} that "
                "has no effect, with the parameters 0 ... 0 1"
            ) from None
    return gate


def parent_without_harmless_state(gate: NoisyMax) -> int | None:
    """The position of the first parent that has an effect in all its states, if there is one."""
    starts = gates.first_rows(gate.parent_sizes)
    has_harmless_state = np.logical_or.reduceat(gates.harmless_rows(gate), starts)
    return None if has_harmless_state.all() else int(has_harmless_state.argmin())


def strengths_and_parameters(gate: NoisyMax) -> tuple[str, str]:
    """The two lists of a noisy-MAX node, for a gate whose states are in order of strength."""
    sizes = np.array(gate.parent_sizes, np.intp)
    parent_of_row = np.arange(len(sizes)).repeat(sizes)
    # This stable sort moves each parent's harmless states to the end of its run.
    row_order = np.lexsort((gates.harmless_rows(gate), parent_of_row))
    strengths = row_order - gates.first_rows(gate.parent_sizes).repeat(sizes)
    rows = np.vstack([gate.rows[row_order], gate.leak])
    [parameters] = numbers.row_texts(rows.ravel())
    return " ".join(map(str, strengths.tolist())), parameters
