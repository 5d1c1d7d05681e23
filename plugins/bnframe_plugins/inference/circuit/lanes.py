"""Evaluates a circuit for many rows of evidence, a block of rows at a time.

The passes are those of `single.py`, but each slot holds one number for every row of the block. A
row's position in the block is its lane, and a term is one operation on vectors of all the lanes.

Vectors are slow to move, so each pass is first rewritten as a list of sums of products. A sum then
stays in registers until it is complete, and is written once. The slots of the gradients follow
those of the values, in one array.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bnframe.plugin import kernel
from bnframe_plugins.inference.circuit.layout import KIND, STRIDES, TERMS, TERMS_END, Circuit
from bnframe_plugins.inference.circuit.vectors import broadcast, inline, load, store
from bnframe_plugins.inference.factors import UNDERFLOW

LANES = 16
"""How many rows make a block. With more, the slots would not stay in the processor's cache."""


class Sums(NamedTuple):
    """One pass over a circuit.

    Attributes:
        results: For each sum in turn, its slot, where its rows of `factors` end, and whether its
            first factors are table entries.
        factors: The two slots of each product. A first factor that is a table entry is given by
            its place among the entries instead, since one number serves all lanes.
    """

    results: Any
    factors: Any


def upward_sums(circuit: Circuit) -> Sums:
    """The sums that give every result its value."""
    steps, out, left, right = _single_terms(circuit)
    return _gather(circuit, steps, out, left, right)


def downward_sums(circuit: Circuit, wanted: Any) -> Sums:
    """The sums that give operands their gradients: the result's times the other operand's value.

    `wanted[step]` says whether those of its left operand, and of its right one, are to be found.
    """
    steps, out, left, right = _single_terms(circuit)
    for_left, for_right = wanted[steps].T

    def both(of_left: Any, of_right: Any) -> Any:
        return np.concatenate([of_left[for_left], of_right[for_right]])

    gradient = circuit.slots
    operands, others = both(left, right), both(right, left)
    turns = -both(steps, steps)
    return _gather(circuit, turns, gradient + operands, others, gradient + both(out, out))


def _single_terms(circuit: Circuit) -> tuple[Any, Any, Any, Any]:
    """Every term's step and its slots (out, left, right), with the runs written out."""
    steps, lengths = circuit.steps, circuit.terms[:, 3].astype(np.int64)
    step_of_run = np.repeat(np.arange(len(steps)), steps[:, TERMS_END] - steps[:, TERMS])
    runs = np.repeat(np.arange(len(lengths)), lengths)
    place_in_run = np.arange(len(runs)) - (lengths.cumsum() - lengths)[runs]
    strides = STRIDES[steps[step_of_run, KIND]]
    slots = circuit.terms[runs, :3] + place_in_run[:, np.newaxis] * strides[runs]
    return step_of_run[runs], slots[:, 0], slots[:, 1], slots[:, 2]


def _gather(circuit: Circuit, turns: Any, results: Any, first: Any, second: Any) -> Sums:
    """Group products by the slot that they add to, and order the groups by their turns."""
    start, stop = circuit.entry_slots.start, circuit.entry_slots.stop
    swaps = (start <= second) & (second < stop)
    first, second = np.where(swaps, second, first), np.where(swaps, first, second)
    is_entry = (start <= first) & (first < stop)
    factors = np.column_stack([first - start * is_entry, second])

    order = np.lexsort((results, turns))
    ends = np.flatnonzero(np.diff(results[order], append=-1)) + 1
    last_products = order[ends - 1]
    sums = np.column_stack([results[last_products], ends, is_entry[last_products]])
    return Sums(sums.astype(np.uint32), factors[order].astype(np.uint32))


@kernel
def evaluate(
    upward: Any,
    downward: Any,
    offsets: Any,
    root: int,
    entries: Any,
    slots: Any,
    codes: Any,
    row_weights: Any,
    states: Any,
    posteriors: Any,
    log_evidence: Any,
    entry_totals: Any,
) -> None:
    """Fill in each row's `log_evidence`, and its `posteriors` of `states` times the row's weight.

    `codes[variable, row]` is the observed state, or negative if there is none. `slots` is flat,
    with the lanes of a slot side by side, and has the table entries in place. The entries'
    gradients, times the rows' weights, are added by lane to `entry_totals`, unless it is empty.

    A row at risk of underflow gets NaN, and adds nothing.
    """
    gradient = len(slots) // 2
    for first_row in range(0, len(row_weights), LANES):
        used_lanes = min(LANES, len(row_weights) - first_row)

        for variable in range(len(codes)):
            _set_indicators(codes, variable, first_row, used_lanes, offsets, slots)
        _add_up(upward.results, upward.factors, entries, slots)

        store(slots, gradient + root * LANES, broadcast(0.0, LANES))
        for lane in range(used_lanes):
            row, probability = first_row + lane, slots[root * LANES + lane]
            if probability >= UNDERFLOW:
                log_evidence[row] = math.log(probability)
                slots[gradient + root * LANES + lane] = row_weights[row] / probability
            else:
                log_evidence[row] = math.nan

        _add_up(downward.results, downward.factors, entries, slots)

        for place in range(len(states)):
            first = states[place] * LANES
            for lane in range(used_lanes):
                posterior = slots[first + lane] * slots[gradient + first + lane]
                posteriors[place, first_row + lane] = posterior
        for first in range(0, len(entry_totals), LANES):
            gradients = load(slots, gradient + offsets[-1] * LANES + first, LANES)
            store(entry_totals, first, load(entry_totals, first, LANES) + gradients)


@inline
def _set_indicators(
    codes: Any, variable: int, first_row: int, used_lanes: int, offsets: Any, slots: Any
) -> None:
    """Give all of a variable's states 1 in the rows where it is blank, and then the state seen."""
    first = offsets[variable] * LANES
    for lane in range(used_lanes):
        slots[np.uint64(first + lane)] = codes[variable, np.uint64(first_row + lane)] < 0
    is_blank = load(slots, first, LANES)
    for state in range(offsets[variable] + 1, offsets[variable + 1]):
        store(slots, state * LANES, is_blank)
    for lane in range(used_lanes):
        state = max(codes[variable, np.uint64(first_row + lane)], 0)
        slots[np.uint64(first + state * LANES + lane)] = 1


@inline
def _add_up(results: Any, factors: Any, entries: Any, slots: Any) -> None:
    """Work out a list of sums, in all lanes."""
    start = np.uint32(0)
    for number in range(len(results)):
        end = results[number, 1]
        total = broadcast(0.0, LANES)
        if results[number, 2]:
            for product in range(start, end):
                first = broadcast(entries[factors[product, 0]], LANES)
                total = total + first * load(slots, factors[product, 1] * LANES, LANES)
        else:
            for product in range(start, end):
                first = load(slots, factors[product, 0] * LANES, LANES)
                total = total + first * load(slots, factors[product, 1] * LANES, LANES)
        store(slots, results[number, 0] * LANES, total)
        start = end
