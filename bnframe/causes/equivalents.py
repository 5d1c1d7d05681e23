"""The networks that a learnt one might as well have been, as far as one cause's effects go.

Equivalent networks have the same joint distribution, and an intervention depends only on that and
on the parents of the variable that is set. So one network for each possible set of parents gives
all the possible effects (Maathuis, Kalisch and Bühlmann, 2009).
"""

from __future__ import annotations

import copy
import re

from bnframe.core.equivalence import UNDECIDED, Pattern
from bnframe.core.errors import TooLargeError
from bnframe.core.limits import MAX_EQUIVALENTS
from bnframe.core.network import Network, compact_model
from bnframe.core.variables import Variable

_CUT_SHORT = re.compile(r".* and [\d,]+ more", re.DOTALL)  # as release 1.0 ended a long list


def undecided_pattern(network: Network) -> Pattern:
    """The graph, with no direction on the arcs that learning marked as undecided."""
    variables, parents = list(network.values()), compact_model(network).parents
    known = []
    for child, own_parents in enumerate(parents):
        for parent in own_parents:
            ends = variables[parent], variables[child]
            if not (_is_in_doubt(*ends) and _is_in_doubt(*ends[::-1])):
                known.append((parent, child))
    return Pattern.of(parents, known)


def other_equivalents(network: Network, pattern: Pattern, cause: int) -> list[Network]:
    """An equivalent network for each other set of parents that the cause could have."""
    own_parents = set(compact_model(network).parents[cause])
    found, pending = [], [pattern]
    while pending:
        pattern = pending.pop()
        if pattern.undirected[cause]:
            neighbour = min(pattern.undirected[cause])
            pending += [_with_arc(pattern, cause, neighbour), _with_arc(pattern, neighbour, cause)]
        elif pattern.parents[cause] != own_parents:
            found.append(pattern)
        if len(found) >= MAX_EQUIVALENTS:
            raise TooLargeError(
                f"{list(network)[cause]} could have over {MAX_EQUIVALENTS} sets of parents"
            )
    return [_reoriented(network, pattern) for pattern in found]


def _is_in_doubt(variable: Variable, neighbour: Variable) -> bool:
    listed = variable.properties.get(UNDECIDED, "")
    return f", {neighbour.name}, " in f", {listed}, " or bool(_CUT_SHORT.fullmatch(listed))


def _with_arc(pattern: Pattern, parent: int, child: int) -> Pattern:
    """Either direction of an edge that Meek's rules leave open is that of some graph."""
    pattern = copy.deepcopy(pattern)
    pattern.orient(parent, child)
    pattern.propagate()
    return pattern


def _reoriented(network: Network, pattern: Pattern) -> Network:
    """The network with the directions of a pattern, and otherwise its own where those can stay.

    While two equivalent graphs differ, one of the differing arcs has ends with the same other
    parents. Reversing that one adds no arc (Chickering, 1995).
    """
    names, wrong = list(network), []
    for child, parents in enumerate(compact_model(network).parents):
        for parent in parents:
            if parent in pattern.undirected[child]:
                pattern.orient(parent, child)
                pattern.propagate()
            elif child in pattern.parents[parent]:
                wrong.append((names[parent], names[child]))

    while wrong:
        covered = next(arc for arc in wrong if _is_covered(network, *arc))
        network = network.reverse_arc(*covered)
        wrong.remove(covered)
    return network


def _is_covered(network: Network, parent: str, child: str) -> bool:
    return set(network[child].parents) == {parent, *network[parent].parents}
