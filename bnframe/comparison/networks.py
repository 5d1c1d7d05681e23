"""Compares two networks by meaning, whatever the order of variables, parents and states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bnframe.core.equivalence import Pattern
from bnframe.core.errors import OptionError, listing
from bnframe.core.network import Network
from bnframe.core.tables import Array


@dataclass(frozen=True)
class Difference:
    """One way in which the networks differ. For a table, `size` is its largest difference."""

    kind: Literal["variable", "states", "edges", "arc", "table"]
    variable: str
    description: str
    size: float | None = None


@dataclass(frozen=True)
class Diff:
    """True if there is any difference.

    `structural_hamming_distance` counts the pairs of variables that are linked differently in
    the two equivalence classes (Tsamardinos, Brown and Aliferis, 2006).
    """

    differences: Sequence[Difference]
    structural_hamming_distance: int

    def __bool__(self) -> bool:
        return bool(self.differences)


def diff(first: Network, second: Network, *, tolerance: float = 1e-9) -> Diff:
    """Variables, states, arcs, and then the tables that differ by more than `tolerance`."""
    if not tolerance >= 0:
        raise OptionError(f"tolerance must be at least 0, not {tolerance}")
    tables = sorted(_tables(first, second, tolerance), key=lambda found: -(found.size or 0))
    ours, theirs = _links(first), _links(second)
    distance = sum(ours.get(pair) != theirs.get(pair) for pair in ours.keys() | theirs.keys())
    return Diff([*_variables(first, second), *_arcs(first, second), *tables], distance)


def _variables(first: Network, second: Network) -> Iterator[Difference]:
    for which, one, other in (("first", first, second), ("second", second, first)):
        for name, variable in one.items():
            if name not in other:
                yield Difference("variable", name, f"{name} is only in the {which}")
            elif extra := [s for s in variable.states if s not in other[name].states]:
                yield Difference("states", name, f"{name} has {listing(extra)} only in the {which}")
    for name, variable in first.items():
        if (
            name in second
            and variable.edges
            and (edges := second[name].edges)
            and variable.edges != edges
        ):
            yield Difference("edges", name, f"{name} has the edges {variable.edges} and {edges}")


def _arcs(first: Network, second: Network) -> Iterator[Difference]:
    ours = dict.fromkeys(first.arcs)
    theirs = dict.fromkeys(second.arcs)
    for parent, child in (arc for arc in ours if arc not in theirs):
        how = "is reversed in the second" if (child, parent) in theirs else "is only in the first"
        yield Difference("arc", child, f"{parent} -> {child} {how}")
    for parent, child in (arc for arc in theirs if arc not in ours and arc[::-1] not in ours):
        yield Difference("arc", child, f"{parent} -> {child} is only in the second")


def _tables(first: Network, second: Network, tolerance: float) -> Iterator[Difference]:
    for name, variable in first.items():
        family = [first[member] for member in (*variable.parents, name)]
        if name not in second or set(variable.parents) != set(second[name].parents):
            continue
        if any(set(member.states) != set(second[member.name].states) for member in family):
            continue
        axes = [*second[name].parents, name]
        theirs = _scaled(second, name).transpose([axes.index(member.name) for member in family])
        for axis, member in enumerate(family):
            places = {state: place for place, state in enumerate(second[member.name].states)}
            theirs = theirs.take([places[state] for state in member.states], axis)
        ours = _scaled(first, name)
        gaps = np.abs(ours - theirs)
        # Rows are scaled by sums taken in another order, which may differ in the last bit.
        if gaps.max() > max(tolerance, 1e-15):
            cell = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
            *given, own = (f"{member.name}={member.states[k]}" for member, k in zip(family, cell))
            entry = f"P({own}{' | ' if given else ''}{', '.join(given)})"
            description = f"{entry} is {ours[cell]:.10g} and {theirs[cell]:.10g}"
            yield Difference("table", name, description, float(gaps.max()))


def _scaled(network: Network, name: str) -> Array:
    table: Array = network.table(name) / network.table(name).sum(-1, keepdims=True)
    return table


def _links(network: Network) -> dict[frozenset[str], str]:
    """Each linked pair, with the end that its arc must point to, or "" if either will do."""
    names, parents = list(network), network.model.parents
    pattern = Pattern.of(parents)
    return {
        frozenset((names[parent], names[child])): names[child]
        if parent in pattern.parents[child]
        else ""
        for child, own in enumerate(parents)
        for parent in own
    }
