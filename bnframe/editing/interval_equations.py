"""Fills a table from an equation, in which a parent whose states are intervals is a number."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.canonical import TableRule
from bnframe.core.equations import Equation, checked_equation, equation, resolution_of
from bnframe.core.errors import NetworkError, note, warn
from bnframe.core.expressions import (
    COMPARISONS,
    NUMBER,
    SELECTIONS,
    STATE,
    VARIABLE,
    Term,
    branch_places,
    is_random,
    walk,
)
from bnframe.core.limits import check_table_size
from bnframe.core.tables import Array, Table, labelled_table, row_name
from bnframe.core.variables import Variable
from bnframe.editing.quadrature import averaged_table
from bnframe.kinds.discretisation import chances_by_equation


def equation_table(text: str) -> TableRule:
    """A table that is filled from an equation over variables whose states are intervals.

    A parent that has `edges` is a number, spread evenly over its interval. An unbounded interval is
    taken to be as wide as its neighbour, with a note. Any other parent, and the result, are as in
    `equation`. A result beyond the variable's intervals counts for the nearest, with a warning.

    Args:
        text: An expression, as for `equation`, such as "Normal(A + B, 2)".

    Returns:
        A rule, to be given to `Network` or `Network.add` in place of a table.

    Raises:
        NetworkError: The text is malformed or, when the rule is used, it names what is not a
            parent or is undefined throughout a row.

    Example:
        >>> network = bf.Network().add("Side", ["short", "long"], [0.5, 0.5], edges=[0, 2, 4])
        >>> rule = bf.equation_table("Side^2")
        >>> network = network.add("Area", ["low", "big"], rule, parents=["Side"], edges=[0, 9, 16])
        >>> network.table("Area").tolist()
        [[1.0, 0.0], [0.5, 0.5]]
    """
    written = equation(text)

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        numbers = _used_as_numbers(written.tree, child, parents)
        bounds = {each.name: _finite_edges(each) for each in parents if each.name in numbers}
        as_seen = [Variable(each.name, ()) if each.name in numbers else each for each in parents]
        given = checked_equation(written, child, as_seen)
        table = _table(given, parents, bounds)
        if child.edges:
            unbounded = replace(child, edges=[-math.inf, *child.edges[1:-1], math.inf])
            within, table = table, _table(Equation(text, (*as_seen, unbounded)), parents, bounds)
            beyond = "falls beyond its intervals, and counts for the nearest,"
            _warn_of_worst_row(table.sum(-1) - within.sum(-1), child, parents, beyond)

        undefined = 1 - table.sum(axis=-1)
        if not table.any(axis=-1).all():
            where = _where(undefined, parents)
            raise NetworkError(f"the equation of {child.name} is undefined{where}", child.name)
        _warn_of_worst_row(undefined, child, parents, "is undefined, which is left out,")
        scaled: Array = table / table.sum(axis=-1, keepdims=True)
        return scaled

    return rule


def exact_table(given: Equation) -> Table | None:
    """The table that a discrete variable's equation amounts to, if no sampling is needed for it."""
    *parents, child = given.family
    if 0 in given.parent_sizes or not _has_plain_chances(resolution_of(given).tree):
        return None
    check_table_size(child.name, given.shape)
    table = _table(given, parents, {})
    return labelled_table(table, given.family) if np.allclose(table.sum(axis=-1), 1) else None


def _has_plain_chances(term: Term) -> bool:
    """Whether all that is random is the final choice of a state, with chances that are given."""
    if term.symbol in ("Bernoulli", "Categorical"):
        return not any(map(is_random, term.operands))
    if term.symbol in ("+", "*"):  # as which a truth value is resolved
        varying = [operand for operand in term.operands if operand.symbol != NUMBER]
        return _has_plain_chances(varying[0]) if len(varying) == 1 else not is_random(term)
    if term.symbol not in SELECTIONS:
        return not is_random(term)
    branches = branch_places(term)
    return all(
        _has_plain_chances(operand) if place in branches else not is_random(operand)
        for place, operand in enumerate(term.operands)
    )


def _table(given: Equation, parents: Sequence[Variable], bounds: dict[str, Array]) -> Array:
    """A row falls short of 1 by the share of it in which the equation is undefined."""
    child, generator = given.family[-1], np.random.default_rng(0)

    def chances(states: Sequence[Any], offsets: Sequence[Array], count: int) -> Iterator[Array]:
        values = []
        for parent, state, offset in zip(parents, states, offsets):
            edges = bounds.get(parent.name)
            values.append(state if edges is None else edges[state] + offset * np.diff(edges)[state])
        return chances_by_equation(given, child, values, count, generator)

    is_exact = not bounds and _has_plain_chances(resolution_of(given).tree)
    return averaged_table(child, parents, chances, points=1 if is_exact else None)


def _used_as_numbers(tree: Term, child: Variable, parents: Sequence[Variable]) -> set[str]:
    """The parents with intervals that an equation uses, unless it compares them with states."""
    uses, tests = Counter[str](), Counter[str]()
    for term in walk(tree):
        if term.symbol == VARIABLE:
            uses[term.value] += 1
        compared = term.operands[:2] if term.symbol in (*COMPARISONS, "Switch") else ()
        if any(operand.symbol == STATE for operand in compared):
            tests.update(operand.value for operand in compared if operand.symbol == VARIABLE)

    numbers = {each.name for each in parents if each.edges and uses[each.name] > tests[each.name]}
    for name in sorted(numbers.intersection(tests)):
        raise NetworkError(
            f"the equation of {child.name} uses {name} as a number and also compares it with a "
            "state; compare it with an interval bound instead",
            child.name,
        )
    return numbers


def _finite_edges(parent: Variable) -> Array:
    edges = np.array(parent.edges)
    if np.isfinite(edges).all():
        return edges
    if np.isfinite(edges).sum() < 2:
        raise NetworkError(
            f"{parent.name} needs finite interval bounds to be a number", parent.name
        )
    if edges[0] == -math.inf:
        edges[0] = edges[1] - (edges[2] - edges[1])
    if edges[-1] == math.inf:
        edges[-1] = edges[-2] + (edges[-2] - edges[-3])
    note(f"{parent.name} is unbounded, and was taken to run from {edges[0]:g} to {edges[-1]:g}")
    return edges


def _warn_of_worst_row(
    shares: Array, child: Variable, parents: Sequence[Variable], what: str
) -> None:
    if shares.max() > 1e-3:
        where = _where(shares, parents)
        warn(f"the equation of {child.name} {what} in {shares.max():.1%} of the cases{where}")


def _where(shares: Array, parents: Sequence[Variable]) -> str:
    worst = [int(state) for state in np.unravel_index(shares.argmax(), shares.shape)]
    return f" in row {row_name(parents, worst)}" if parents else ""
