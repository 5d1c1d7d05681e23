"""Lowers gates to tables: a small gate to its full table, and a large one to a chain.

A chain has an auxiliary variable, an accumulator, for each cause. The first accumulator is the
leak, each later one is the stronger of the one before and its cause's effect, and the gate's own
variable comes last:

    leak -> accumulator -> accumulator -> variable
                 ^              ^            ^
              cause 1        cause 2      cause 3

All chains take their causes in one order, and the accumulators are numbered cause by cause. An
elimination that sweeps along the causes then holds one accumulator of each gate at a time, so its
width is about the number of gates, however many causes they share.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bnframe.core.errors import TooLargeError
from bnframe.core.gates import NoisyMax, strongest_of
from bnframe.core.limits import MAX_ACCUMULATORS, check_table_size
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.kinds.builder import ModelBuilder


def gates_of(model: Model) -> dict[int, NoisyMax]:
    """The variables that are gates, each with its gate."""
    numbered = enumerate(model.distributions)
    return {variable: held for variable, held in numbered if isinstance(held, NoisyMax)}


@dataclass(frozen=True)
class Chain:
    """Where a gate's numbers went: the variables with its leak and with each parent's effect."""

    leak: int
    links: list[int]


def lower_gates(model: Model, chained: Collection[int]) -> tuple[Model, dict[int, Chain]]:
    """A model of tables, in which some gates are chains and the others are expanded.

    The model's variables keep their numbers, and the auxiliary ones follow them.
    """
    check_accumulator_count(model, chained)
    builder = ModelBuilder(model)
    gates = gates_of(model)
    for variable, gate in gates.items():
        if variable not in chained:
            builder.replace(variable, model.parents[variable], gate.table())

    chains, link_tables, last_link, causes_left = {}, {}, {}, {}
    uses: dict[int, list[tuple[int, int]]] = {}  # each cause's gates, and its place in each
    for variable in sorted(chained):
        gate, causes = gates[variable], model.parents[variable]
        if not causes:
            builder.replace(variable, (), gate.leak)
            chains[variable] = Chain(variable, [])
            continue
        last_link[variable] = builder.append(variable, (), gate.leak.take(gate.order))
        chains[variable] = Chain(last_link[variable], [0] * len(causes))
        link_tables[variable] = _link_tables(model.names[variable], gate)
        causes_left[variable] = len(causes)
        for place, cause in enumerate(causes):
            uses.setdefault(cause, []).append((variable, place))

    for cause in model.order:
        for variable, place in uses.get(cause, ()):
            parents, table = (last_link[variable], cause), link_tables[variable][place]
            causes_left[variable] -= 1
            if causes_left[variable]:
                last_link[variable] = builder.append(variable, parents, table)
            else:
                # Accumulators list their states by strength, and the variable in its own order.
                in_own_order = table.take(np.argsort(gates[variable].order), axis=-1)
                builder.replace(variable, parents, in_own_order)
                last_link[variable] = variable
            chains[variable].links[place] = last_link[variable]
    return builder.build(), chains


def gate_derivatives(
    variable: int, gate: NoisyMax, chain: Chain, by_table: Mapping[int, Array]
) -> Array:
    """The derivatives of some function by a gate's `rows`, from those by its chain's tables.

    If the accumulator is in state a, a cause's effect e leads to the stronger of a and e. So the
    derivative by the chance of e is the sum, over a, of the derivatives by those entries.

    A link's table has the axes (accumulator, cause, next accumulator). Its part of the result has
    the axes (cause, effect).
    """
    states = np.arange(len(gate.order))
    stronger = np.minimum.outer(states, states)

    def by_strength(member: int) -> Array:
        table = by_table[member]
        return table.take(gate.order, axis=-1) if member == variable else table

    rows = []
    for link in chain.links:
        entries = by_strength(link)[states[:, None], :, stronger]  # by a, e and the cause's state
        rows.append(entries.sum(axis=0).T)
    rows.append(by_strength(chain.leak))
    return np.vstack(rows).take(np.argsort(gate.order), axis=-1)


def _link_tables(name: str, gate: NoisyMax) -> list[Array]:
    """For each cause, P(next accumulator | accumulator, cause), with states by strength."""
    states = len(gate.order)
    check_table_size(name, (states, len(gate.rows), states))
    effects = gate.rows[:-1].take(gate.order, axis=-1)
    all_links = strongest_of(np.eye(states)[:, None, :], effects)
    starts = np.cumsum(gate.parent_sizes[:-1], dtype=int)
    return [np.ascontiguousarray(table) for table in np.split(all_links, starts, axis=1)]


def accumulator_count(model: Model, gates: Iterable[int]) -> int:
    """How many accumulators these gates have as chains: one for each of their causes."""
    return sum(len(model.parents[gate]) for gate in gates)


def check_accumulator_count(model: Model, chained: Collection[int]) -> None:
    """Refuse chains that are past the limit on their total length."""
    count = accumulator_count(model, chained)
    if count > MAX_ACCUMULATORS:
        raise TooLargeError(
            f"exact inference on these {len(chained):,} gates needs a step for each of their "
            f"{count:,} causes, and the limit is {MAX_ACCUMULATORS:,}; ask about fewer variables"
        )
