"""Turns what the user has said about arcs into `Constraints`, and checks graphs by them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnframe.core.errors import DeclinedError, OptionError, unknown
from bnframe.core.graphs import topological_order
from bnframe.core.values import StateNames, exact_number
from bnframe.core.variables import Variable
from bnframe.hooks.tasks import Constraints
from bnframe.learning.job import GraphOptions


class BrokenConstraintError(DeclinedError):
    """A graph breaks the constraints. The conformance kit tells this from a learner's refusal."""


def build_constraints(variables: Sequence[Variable], options: GraphOptions) -> Constraints:
    """The graphs over these variables that the user allows. Contradictions are refused.

    No arc leads from a continuous variable to a discrete one, since no table could hold it.
    """
    names = [variable.name for variable in variables]
    spellings = StateNames(names)

    def position_of(name: str) -> int:
        position = spellings.loosely(name)
        if position is None:
            raise unknown("variable", name, names)
        return position

    allowed = ~np.eye(len(names), dtype=bool)
    is_continuous = np.array([variable.continuous for variable in variables])
    allowed[np.ix_(is_continuous, ~is_continuous)] = False
    if is_continuous.any():
        given = [(parent, child.name) for child in variables for parent in child.parents]
        for parent, child in [*given, *options.required]:
            _check_is_no_discrete_child(*(variables[position_of(end)] for end in (parent, child)))

    if options.allowed is not None:
        is_listed = np.zeros_like(allowed)
        for parent, child in [*options.allowed, *options.required]:
            is_listed[position_of(parent), position_of(child)] = True
        allowed &= is_listed
    for parent, child in options.forbidden:
        allowed[position_of(parent), position_of(child)] = False

    earlier: list[int] = []
    for tier in options.tiers:
        members = [position_of(name) for name in tier]
        repeated = set(members) & set(earlier)
        if repeated:
            raise OptionError(f"{names[min(repeated)]} is in two tiers")
        allowed[np.ix_(members, earlier)] = False
        earlier += members

    required = np.zeros_like(allowed)
    for parent, child in options.required:
        if not allowed[position_of(parent), position_of(child)]:
            raise OptionError(f"the arc {parent} -> {child} is both required and ruled out")
        required[position_of(parent), position_of(child)] = True

    max_parents = len(names) if options.max_parents is None else options.max_parents
    parent_counts = required.sum(axis=0)
    if parent_counts.max() > max_parents:
        name = names[parent_counts.argmax()]
        raise OptionError(f"`max_parents` is {max_parents}, and {name} needs more")
    required_parents = [np.flatnonzero(column).tolist() for column in required.T]
    if len(topological_order(required_parents)) < len(names):
        raise OptionError("the required arcs form a cycle")
    return Constraints(allowed & ~required.T, required, max_parents)


def _check_is_no_discrete_child(parent: Variable, child: Variable) -> None:
    if not parent.continuous or child.continuous:
        return
    remedy = "reverse the arc"
    if all(exact_number(state) is not None for state in child.states):
        remedy += f", make {child.name} continuous too with `numeric={[child.name]!r}`"
    raise OptionError(
        f"the arc {parent.name} -> {child.name} leads from a continuous variable to a discrete "
        f"one, which cannot be learnt; {remedy}, or bin the numbers by leaving out `continuous`"
        " (for a causal effect, keep the arc, and give the arcs and the rows to effect itself)"
    )


def find_violation(
    constraints: Constraints, graph: Sequence[Sequence[int]], names: Sequence[str]
) -> str | None:
    """A way in which a graph breaks the constraints, as the end of a sentence, or None."""
    for child, parents in enumerate(graph):
        for parent in parents:
            if not constraints.allowed[parent, child]:
                return f"has the arc {names[parent]} -> {names[child]}, which is ruled out"
        for parent in np.flatnonzero(constraints.required[:, child]).tolist():
            if parent not in parents:
                return f"lacks the required arc {names[parent]} -> {names[child]}"
        if len(parents) > constraints.max_parents:
            return f"gives {names[child]} more than {constraints.max_parents} parents"
    return None
