"""Keeps each number under its own names when a variable's parents or states are reordered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.equations import Equation, renamed_tree, resolution_of
from bnframe.core.errors import NetworkError, listing, warn
from bnframe.core.gates import NoisyMax, gate_of
from bnframe.core.gaussians import Gaussian, gaussian_from_rows, regression_rows
from bnframe.core.graphs import check_graph
from bnframe.core.tables import Table, labelled_table
from bnframe.core.values import normalize_spelling, truth_of
from bnframe.core.variables import Variable

Labelled: TypeAlias = Table | NoisyMax | Gaussian | Equation | Decision | Utility
"""A distribution that knows its family."""


def carry_over(
    old: Mapping[str, Variable], new: Mapping[str, Variable], kept: Mapping[str, Labelled]
) -> dict[str, Labelled]:
    """Arrange the distributions that an edit keeps for the new variables, and warn of any guess."""
    _warn_of_dropped_variables(old, new)
    check_graph(new)
    arranged = dict(kept)
    matches: dict[tuple[Variable, Variable], None] = {}  # each variable as it was and as it is
    for name, distribution in kept.items():
        family = (*[new[parent] for parent in new[name].parents], new[name])
        # A decision has no numbers, and so fits any family.
        if distribution.family == family or isinstance(distribution, Decision):
            continue
        if isinstance(distribution, NoisyMax):
            arranged[name] = relabel_gate(distribution, family)
        elif isinstance(distribution, Gaussian):
            arranged[name] = relabel_gaussian(distribution, family)
        elif isinstance(distribution, Equation):
            arranged[name] = relabel_equation(distribution, family)
        elif isinstance(distribution, Utility):
            arranged[name] = relabel_utility(distribution, family)
        else:
            arranged[name] = relabel_table(distribution, family)
        for member in family:
            if member.name in old:
                matches[old[member.name], member] = None
        if len(old[name].parents) != len(new[name].parents):
            continue  # Only an equation allows that, and it has matched its parents by name.
        for old_parent, parent in zip(old[name].parents, new[name].parents):
            # If the old parent is gone and the new one is new, it has only been renamed.
            if parent not in old[name].parents and (old_parent in new or parent in old):
                warn(f"{name} keeps its table, with {parent} in the place of {old_parent}")
    for before, after in matches:
        _warn_of_doubtful_states(before, after)
    return arranged


def with_family(distribution: Labelled, family: tuple[Variable, ...]) -> Labelled:
    """The same numbers in the same places, under other labels."""
    if isinstance(distribution, Table):
        return labelled_table(distribution, family, distribution.checked)
    return replace(distribution, family=family)


def is_reordered(old_family: Sequence[Variable], new_family: Sequence[Variable]) -> bool:
    """Whether two families differ, and yet have the same parents and states in some order."""
    if not old_family or tuple(old_family) == tuple(new_family):
        return False
    return _unordered_names(old_family) == _unordered_names(new_family)


def relabel_table(table: Table, family: Sequence[Variable]) -> Table:
    """A labelled table for an edited family, which is the parents and then the variable."""
    parent_places, state_places = _match_families(table.family, family)
    numbers = np.asarray(table).transpose([*parent_places, len(parent_places)])
    for axis, places in enumerate(state_places):
        if places != sorted(places):
            numbers = numbers.take(places, axis)
    return labelled_table(numbers, family, table.checked)


def relabel_utility(utility: Utility, family: Sequence[Variable]) -> Utility:
    """A labelled utility for an edited family, which is the parents and then the variable."""
    as_table = labelled_table(utility.values[..., None], utility.family)
    return Utility(np.asarray(relabel_table(as_table, family))[..., 0], tuple(family))


def relabel_gate(gate: NoisyMax, family: Sequence[Variable]) -> NoisyMax:
    """A labelled gate for an edited family, which is the parents and then the variable."""
    parent_places, state_places = _match_families(gate.family, family)
    old_effects, child_places = gate.effects, state_places[-1]
    effects = [old_effects[parent][places] for parent, places in zip(parent_places, state_places)]
    order = [child_places.index(state) for state in gate.order]
    effects = [effect[:, child_places] for effect in effects]
    return gate_of(effects, gate.leak[child_places], order, family)


def relabel_gaussian(gaussian: Gaussian, family: Sequence[Variable]) -> Gaussian:
    """A labelled Gaussian for an edited family, which is the parents and then the variable."""
    parent_places, state_places = _match_families(gaussian.family, family)
    old_discrete = [place for place, size in enumerate(gaussian.parent_sizes) if size]
    old_continuous = [place for place, size in enumerate(gaussian.parent_sizes) if not size]
    axes = [old_discrete.index(place) for place in parent_places if place in old_discrete]
    slopes = [1 + old_continuous.index(place) for place in parent_places if place in old_continuous]

    rows = regression_rows(gaussian).transpose([*axes, len(axes)])
    for axis, places in enumerate(places for places in state_places if places):
        rows = rows.take(places, axis)
    rows = rows.take([0, *slopes, -1], axis=-1)
    parent_sizes = [len(parent.states) for parent in family[:-1]]
    return replace(gaussian_from_rows(rows, parent_sizes), family=tuple(family))


def relabel_equation(equation: Equation, family: Sequence[Variable]) -> Equation:
    """An equation with the same meaning for an edited family, in the names that that has.

    Unlike a table, it can gain parents and states, and lose those that it does not mention.
    """
    child, before = family[-1], resolution_of(equation)
    successors = _successors(equation.family, family)
    in_old_order = {}
    for old in equation.family:
        new = successors.get(old.name, old)
        places = _old_places(old.states, new.states)
        states = old.states if places is None else [new.states[i] for i in np.argsort(places)]
        in_old_order[old.name] = Variable(new.name, states)
        is_numbered_alike = new.states[: len(states)] == tuple(states)
        if old.continuous != new.continuous:
            raise _needs_new_equation(child, f"{new.name} has gained or lost its states")
        if old.name in before.by_position and not is_numbered_alike:
            raise _needs_new_equation(child, f"it counts the states of {new.name} by position")

    old_child = equation.family[-1]
    if old_child.name in before.by_position and (old_child.edges is None) != (child.edges is None):
        raise _needs_new_equation(child, f"{child.name} has gained or lost its interval bounds")

    tree = renamed_tree(equation, in_old_order)
    # The user's own text is kept if no name is new, since it can then only be read as before.
    old_names = {member.name: member for member in equation.family}
    is_same_text = child.name == old_child.name and all(each.name in old_names for each in family)
    is_same_text = is_same_text and tree == renamed_tree(equation, old_names)
    relabelled = Equation(equation.text if is_same_text else str(tree), tuple(family))
    try:
        after = resolution_of(relabelled)
    except NetworkError as error:
        raise _needs_new_equation(child, str(error)) from None

    # States that are matched without being quoted, as `yes` is with true, must match as they did.
    members = {member.name: member for member in family}
    expected = {
        (in_old_order[name].name, in_old_order[name].states[i]) for name, i in before.implied
    }
    if expected != {(name, members[name].states[i]) for name, i in after.implied}:
        raise _needs_new_equation(child, "it relies on the names that some states had")
    return relabelled


def _successors(old_family: Sequence[Variable], family: Sequence[Variable]) -> dict[str, Variable]:
    """For the name of each member of an old family that is still there, the member that it is."""
    old_names = [parent.name for parent in old_family[:-1]]
    places = _old_places(old_names, [parent.name for parent in family[:-1]])
    if places is None:
        successors = {parent.name: parent for parent in family[:-1]}
    else:
        successors = {old_names[place]: parent for place, parent in zip(places, family)}
    return successors | {old_family[-1].name: family[-1]}


def _needs_new_equation(child: Variable, reason: str) -> NetworkError:
    return NetworkError(f"{child.name} needs a new equation, since {reason}", child.name)


def _warn_of_dropped_variables(old: Mapping[str, Variable], new: Mapping[str, Variable]) -> None:
    dropped = [name for name in old if name not in new]
    keep_their_places = all(before == after or after not in old for before, after in zip(old, new))
    only_renamed = len(new) == len(old) and keep_their_places
    if dropped and not only_renamed:
        warn(f"replace dropped {listing(dropped)}; to keep a variable, list it too")


def _warn_of_doubtful_states(old: Variable, new: Variable) -> None:
    """Warn if a variable's new states may not mean what the old ones in their places did."""
    if len(old.states) != len(new.states):
        return
    places = _old_places(old.states, new.states)
    if places is None or _reverses_truth(old, new, places):
        warn(
            f"the states {listing(new.states)} of {new.name} took the numbers of "
            f"{listing(old.states)}, in that order; if that is wrong, give new tables"
        )


def _match_families(
    old_family: Sequence[Variable], new_family: Sequence[Variable]
) -> tuple[list[int], list[list[int]]]:
    """The old place of each new parent, and of each state of each member of the new family.

    A parent or state with a new name is matched with the one whose place it has.
    """
    *old_parents, old_child = old_family
    child = new_family[-1]
    old_names = [parent.name for parent in old_parents]
    parent_places = _old_places(old_names, [parent.name for parent in new_family[:-1]])
    if parent_places is None:
        raise _needs_new_table(child, "parents", old_names, child.parents)

    old_members = [old_parents[place] for place in parent_places] + [old_child]
    state_places = []
    for old, new in zip(old_members, new_family):
        if len(old.states) != len(new.states):
            raise _needs_new_table(child, f"states of {new.name}", old.states, new.states)
        places = _old_places(old.states, new.states)
        state_places.append(places or list(range(len(new.states))))
    return parent_places, state_places


def _unordered_names(family: Sequence[Variable]) -> tuple[dict[str, set[str]], set[str]]:
    *parents, child = family
    return {parent.name: set(parent.states) for parent in parents}, set(child.states)


def _old_places(old: Sequence[str], new: Sequence[str]) -> list[int] | None:
    """Where each new name stood among the old ones, or None if that cannot be told."""
    if len(old) != len(new):
        return None
    if old == new:
        return list(range(len(new)))
    # Spelling is left aside, unless it is all that tells two names apart.
    if len(set(map(normalize_spelling, old))) == len(set(map(normalize_spelling, new))) == len(old):
        old = [normalize_spelling(name) for name in old]
        new = [normalize_spelling(name) for name in new]
    old_place = {name: place for place, name in enumerate(old)}
    # A name that is new must have the place of one that is gone.
    places = [old_place.get(name, place) for place, name in enumerate(new)]
    return places if len(set(places)) == len(places) else None


def _reverses_truth(old: Variable, new: Variable, places: Sequence[int]) -> bool:
    """Whether a state like `yes` has been renamed to one like `false`."""
    for place, state in zip(places, new.states):
        before = old.states[place]
        if before != state and {truth_of(before), truth_of(state)} == {True, False}:
            return True
    return False


def _needs_new_table(
    child: Variable, what: str, old: Sequence[str], new: Sequence[str]
) -> NetworkError:
    return NetworkError(
        f"{child.name} needs a new table, since its old one is for the {what} ({listing(old)}) "
        f"and not ({listing(new)})",
        child.name,
    )
