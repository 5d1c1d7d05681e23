"""d-separation (Pearl, 1988), by a search that also gives the active path that it finds."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from bnframe.core.errors import QueryError
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.inference.findings import position_of, read_targets

_Visit = tuple[int, bool]
"""A variable, and whether it was reached from a parent."""


@dataclass(frozen=True)
class Independence:
    """True if the graph makes two variables independent. If not, `path` is an active path."""

    path: Sequence[str]
    description: str

    def __bool__(self) -> bool:
        return not self.path


def independent(network: Network, a: str, b: str, given: Iterable[str] = ()) -> Independence:
    """Whether `a` and `b` are d-separated by `given`, and so independent whatever the tables."""
    a, b = str(a), str(b)
    start = position_of(network, a)
    end = position_of(network, b)
    known = read_targets(network, [given])
    if a == b or a in known or b in known:
        raise QueryError("the two variables must differ, and neither may be among those given")
    trail = reachable(compact_model(network), start, set(known.values()))
    condition = f" given {', '.join(known)}" if known else ""
    visit = next((visit for visit in trail if visit[0] == end), None)
    path = []
    while visit:
        path.append(compact_model(network).names[visit[0]])
        visit = trail[visit]
    if not path:
        return Independence([], f"{a} and {b} are independent{condition}.")
    steps = itertools.pairwise(reversed(path))
    shown = a + "".join(f" {'->' if x in network[y].parents else '<-'} {y}" for x, y in steps)
    return Independence(
        path[::-1], f"{a} and {b} may be dependent{condition}, by the active path {shown}"
    )


def reachable(
    model: Model, start: int, observed: Collection[int], soft: Iterable[int] = ()
) -> dict[_Visit, _Visit | None]:
    """Each visit on an active path from `start`, with the one before it, nearest first.

    A soft finding opens colliders as an observation does, but blocks nothing.
    """
    open_colliders = set(model.ancestors([*observed, *soft]))
    trail: dict[_Visit, _Visit | None] = {(start, False): None}
    for visit in (frontier := list(trail)):
        variable, from_parent = visit
        steps = [] if variable in observed else [(c, True) for c in model.children[variable]]
        if variable in open_colliders if from_parent else variable not in observed:
            steps += [(parent, False) for parent in model.parents[variable]]
        for step in steps:
            if step not in trail:
                trail[step] = visit
                frontier.append(step)
    return trail
