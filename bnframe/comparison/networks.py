"""Compares two networks by meaning, whatever the order of variables, parents and states."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bnframe.comparison.distributions import compare_distributions
from bnframe.core.diagrams import with_memory_arcs
from bnframe.core.equivalence import Pattern
from bnframe.core.errors import OptionError, listing
from bnframe.core.network import Network, compact_model
from bnframe.core.results import Result
from bnframe.core.slices import DYNAMIC


@dataclass(frozen=True)
class Difference(Result):
    """One way in which two networks differ.

    Attributes:
        kind: What differs. "edges" are those of a variable's intervals, and "table" is for a
            distribution of any kind. "dynamic" is for a last slice that repeats in only one.
        variable: The variable that differs. For an arc, it is the child.
        description: The difference in words. For a table, it names the number that differs most.
        size: For a table, how far that number differs. It is None for anything else, for
            large gates that rank their states differently, and for nonlinear equations.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> edited = network.replace(tables={"Burglary": [0.25, 0.75]})
        >>> [found] = bf.diff(network, edited).differences
        >>> found.kind, found.variable, round(found.size, 3)
        ('table', 'Burglary', 0.249)
    """

    kind: Literal["variable", "states", "edges", "arc", "table", "dynamic"]
    variable: str
    description: str
    size: float | None = None


@dataclass(frozen=True)
class Diff(Result):
    """The result of `diff`, which is true if there is any difference.

    Attributes:
        differences: Those in variables and states, then in arcs, and then in tables, the largest
            first.
        structural_hamming_distance: The number of pairs of variables that are linked differently
            in the two equivalence classes (Tsamardinos, Brown and Aliferis, 2006).

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> bf.diff(network, network)
        Diff(differences=[], structural_hamming_distance=0)
    """

    differences: Sequence[Difference]
    structural_hamming_distance: int

    def __bool__(self) -> bool:
        return bool(self.differences)


def diff(first: Network, second: Network, *, tolerance: float = 1e-9) -> Diff:
    """Compare two networks by meaning, matching variables, parents and states by name.

    A variable's distributions are compared if it has the same parents and states in both. Two
    gates are compared by their parameters, and a gate does not differ from its own full table.
    An equation that is linear and Gaussian does not differ from its Gaussian. A decision has an arc
    from all that it knows, whether by an arc of its own or by remembering.

    Args:
        first: One network.
        second: The other network.
        tolerance: The largest difference between two numbers that is ignored. For numbers above
            1 it is relative.

    Returns:
        A result that is true if they differ, with the `differences` and the
        `structural_hamming_distance`.

    Raises:
        OptionError: `tolerance` is negative.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> edited = network.replace(tables={"Burglary": [0.25, 0.75]})
        >>> bf.diff(network, edited).differences[0].description
        'P(Burglary=yes) is 0.001 and 0.25'
        >>> bool(bf.diff(network, edited, tolerance=0.3))
        False
    """
    if not tolerance >= 0:
        raise OptionError(f"`tolerance` must be at least 0, not {tolerance}")
    differences = [
        *_only_in(first, second, "first"),
        *_only_in(second, first, "second"),
        *_time_differences(first, second),
        *_edge_differences(first, second),
        *_arc_differences(first, second),
        *_table_differences(first, second, tolerance),
    ]
    return Diff(differences, _structural_hamming_distance(first, second))


def _only_in(network: Network, other: Network, which: str) -> Iterator[Difference]:
    """The variables and states of one network that the other lacks."""
    for name, variable in network.items():
        if name not in other:
            yield Difference("variable", name, f"{name} is only in the {which}")
            continue
        extra = [state for state in variable.states if state not in other[name].states]
        if extra and other[name].continuous:
            description = f"{name} has states in the {which}, and is continuous in the other"
            yield Difference("states", name, description)
        elif extra:
            yield Difference("states", name, f"{name} has {listing(extra)} only in the {which}")


def _time_differences(first: Network, second: Network) -> Iterator[Difference]:
    if DYNAMIC in first.kinds ^ second.kinds:
        which = "first" if DYNAMIC in first.kinds else "second"
        yield Difference("dynamic", "", f"the last slice repeats only in the {which}")


def _edge_differences(first: Network, second: Network) -> Iterator[Difference]:
    for name in first:
        if name not in second:
            continue
        edges, other_edges = first[name].edges, second[name].edges
        if edges and other_edges and edges != other_edges:
            yield Difference(
                "edges", name, f"{name} has the interval bounds {edges} and {other_edges}"
            )


def _arc_differences(first: Network, second: Network) -> Iterator[Difference]:
    in_first, in_second = _arcs(first), _arcs(second)
    for parent, child in in_first:
        if (child, parent) in in_second:
            yield Difference("arc", child, f"{parent} -> {child} is reversed in the second")
        elif (parent, child) not in in_second:
            yield Difference("arc", child, f"{parent} -> {child} is only in the first")
    for parent, child in in_second:
        if (parent, child) not in in_first and (child, parent) not in in_first:
            yield Difference("arc", child, f"{parent} -> {child} is only in the second")


def _arcs(network: Network) -> dict[tuple[str, str], None]:
    """The arcs, with one for all that a decision remembers, as a set that keeps its order."""
    model = with_memory_arcs(compact_model(network))
    arcs = []
    for child, parents in zip(model.names, model.parents):
        arcs += [(model.names[parent], child) for parent in parents]
    return dict.fromkeys(arcs)


def _table_differences(first: Network, second: Network, tolerance: float) -> list[Difference]:
    differences = []
    for name in first:
        if _has_same_family(first, second, name):
            gap = compare_distributions(first, second, name, tolerance)
            if gap is not None:
                differences.append(Difference("table", name, gap.description, gap.size))
    differences.sort(key=lambda found: -math.inf if found.size is None else -found.size)
    return differences


def _has_same_family(first: Network, second: Network, name: str) -> bool:
    """Whether a variable has the same parents in both, and it and they the same states."""
    if name not in second or set(first[name].parents) != set(second[name].parents):
        return False
    family = (*first[name].parents, name)
    return all(set(first[member].states) == set(second[member].states) for member in family)


def _structural_hamming_distance(first: Network, second: Network) -> int:
    first_links, second_links = _links(first), _links(second)
    pairs = first_links.keys() | second_links.keys()
    return sum(first_links.get(pair) != second_links.get(pair) for pair in pairs)


def _links(network: Network) -> dict[frozenset[str], str]:
    """Each linked pair, with the end that its arc must point to, or "" if either will do."""
    model = with_memory_arcs(compact_model(network))
    pattern = Pattern.of(model.parents)
    links = {}
    for child, parents in enumerate(model.parents):
        for parent in parents:
            pair = frozenset((model.names[parent], model.names[child]))
            is_compelled = parent in pattern.parents[child]
            links[pair] = model.names[child] if is_compelled else ""
    return links
