"""Renames variables and states."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from bnframe.core.equations import Equation, renamed_tree, resolution_of
from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import NetworkError, OptionError
from bnframe.core.expressions import VARIABLE, walk
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled, with_family
from bnframe.core.variables import EFFECT_OF, Variable
from bnframe.editing.equations import rewritten, value_of
from bnframe.editing.families import Family, rebuilt, refusal
from bnframe.learning.results import CONFIDENCE


def rename(network: Network, names: Mapping[str, str]) -> Network:
    """See `Network.rename`."""
    _check_is_mapping(names)
    new_names = {name: name for name in network}
    for old, new in names.items():
        new_names[network[old].name] = new
    for name, count in Counter(new_names.values()).items():
        if count > 1:
            raise NetworkError(f"there is already a variable named {name}", name)

    variables = {}
    for name, variable in network.items():
        variables[name] = replace(
            variable,
            name=new_names[name],
            parents=[new_names[parent] for parent in variable.parents],
            properties=_renamed_properties(variable.properties, new_names),
        )
    return _relabelled(network, variables)


def rename_states(network: Network, name: str, names: Mapping[str, str]) -> Network:
    """See `Network.rename_states`."""
    _check_is_mapping(names)
    variable = network[name]
    states = list(variable.states)
    for old, new in names.items():
        states[variable.index(old)] = new
    for state, count in Counter(states).items():
        if count > 1:
            raise refusal(variable, f"already has a state named {state!r}")
    return _relabelled(network, {**network, name: replace(variable, states=states)})


def _check_is_mapping(names: object) -> None:
    if not isinstance(names, Mapping):
        raise OptionError(f"the names must be a dict such as {{old: new}}, not {names!r:.60}")


def _renamed_properties(properties: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    """Follow the new names in the properties in which learning has noted other variables."""
    renamed = {}
    for key, value in properties.items():
        parent = key.removeprefix(CONFIDENCE)
        if key.startswith(CONFIDENCE) and parent in names:
            renamed[CONFIDENCE + names[parent]] = value
        elif key == UNDECIDED:
            renamed[key] = ", ".join(names.get(each, each) for each in value.split(", "))
        else:
            renamed[key] = names.get(value, value) if key == EFFECT_OF else value
    return renamed


def _relabelled(network: Network, variables: Mapping[str, Variable]) -> Network:
    """The network with each variable, given by its old name, under its new names."""
    distributions: dict[str, Labelled] = {}
    for name in network:
        old = network.distribution(name)
        family = tuple(variables[member.name] for member in old.family)
        if isinstance(old, Equation) and family != old.family:
            distributions[family[-1].name] = _renamed_equation(old, family)
        else:
            distributions[family[-1].name] = with_family(old, family)
    return rebuilt(network, distributions)


def _renamed_equation(equation: Equation, family: Family) -> Equation:
    """The first of three texts that keeps the meaning: the old, the renamed, and a rewritten one.

    Names alone can decide a meaning, as when `yes` stands for true, or two parents share states.
    """
    renamed = {old.name: new for old, new in zip(equation.family, family)}
    for text in (equation.text, str(renamed_tree(equation, renamed))):
        candidate = Equation(text, family)
        try:
            if _meaning(candidate) == _meaning(equation):
                return candidate
        except NetworkError:
            continue

    values = {old.name: value_of(new) for old, new in zip(equation.family[:-1], family)}
    return rewritten(equation, family, values)


def _meaning(equation: Equation) -> list[tuple[object, ...]]:
    """The resolved tree without any names: each parent is its place in the family."""
    places = {member.name: place for place, member in enumerate(equation.family)}
    terms: list[tuple[object, ...]] = []
    for term in walk(resolution_of(equation).tree):
        value = places[term.value] if term.symbol == VARIABLE else term.value
        terms.append((term.symbol, value, len(term.operands)))
    return terms
