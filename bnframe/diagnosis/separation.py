"""d-separation (Pearl, 1988), by a search that also gives the active path that it finds."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bnframe.core.diagrams import with_memory_arcs
from bnframe.core.errors import QueryError
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.results import Result
from bnframe.core.slices import DYNAMIC, slice_count
from bnframe.inference.findings import position_of, read_targets
from bnframe.kinds.unrolling import unroll


class Visit(NamedTuple):
    """A variable on a path. Where the path may go next depends on the side that it came from."""

    variable: int
    from_parent: bool


@dataclass(frozen=True)
class Independence(Result):
    """The result of `independent`, which is true if the two variables are d-separated.

    Attributes:
        path: The variables along a shortest active path, or nothing if there is none.
        description: The result as a sentence.

    Example:
        >>> result = bf.independent(bf.load("examples/burglary.bif"), "Burglary", "Earthquake")
        >>> bool(result), result.description
        (True, 'Burglary and Earthquake are independent.')
    """

    path: Sequence[str]
    description: str

    def __bool__(self) -> bool:
        return not self.path

    def _content(self) -> Mapping[str, Any]:
        return {"independent": bool(self), "path": self.path}


def independent(network: Network, a: str, b: str, given: Iterable[str] = ()) -> Independence:
    """Tell whether two variables are d-separated, and so independent whatever the tables are.

    Args:
        network: The network, of which only the graph is used. A decision has an arc from all that
            it remembers.
        a: One variable.
        b: Another variable.
        given: The variables whose states are known.

    Returns:
        A result that is true if they are d-separated. If not, its `path` is an active path.

    Raises:
        UnknownNameError: No variable has a name that was given.
        QueryError: `a` and `b` are the same, or one of them is in `given`.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> bool(bf.independent(network, "Burglary", "Earthquake"))
        True
        >>> bf.independent(network, "Burglary", "Earthquake", given=["JohnCalls"]).path
        ['Burglary', 'Alarm', 'Earthquake']
    """
    a, b = str(a), str(b)
    if DYNAMIC in network.kinds:
        given = [given] if isinstance(given, str) else list(given)
        network = unroll(network, max(slice_count([a, b, *map(str, given)]), slice_count(network)))
    start = position_of(network, a)
    end = position_of(network, b)
    known = read_targets(network, [given])
    if a == b or a in known or b in known:
        raise QueryError("the two variables must differ, and neither may be among those given")

    model = with_memory_arcs(compact_model(network))
    previous = active_paths(model, start, set(known.values()))
    path = [model.names[variable] for variable in _shortest_path(previous, end)]
    condition = f" given {', '.join(known)}" if known else ""
    if not path:
        return Independence([], f"{a} and {b} are independent{condition}.")

    text = a
    for name, next_name in itertools.pairwise(path):
        is_parent = position_of(network, name) in model.parents[position_of(network, next_name)]
        arrow = "->" if is_parent else "<-"
        text += f" {arrow} {next_name}"
    description = f"{a} and {b} may be dependent{condition}, by the active path {text}"
    return Independence(path, description)


def active_paths(
    model: Model, start: int, observed: Collection[int], soft: Iterable[int] = ()
) -> dict[Visit, Visit | None]:
    """Each visit on an active path from `start`, nearest first, with the visit before it.

    A path that comes from a parent and leaves by a parent meets a collider, which it passes only
    if the collider or a descendant has a finding. It passes any other variable unless that is
    observed. So a soft finding opens colliders as an observation does, but blocks nothing.
    """
    open_colliders = set(model.ancestors([*observed, *soft]))
    first = Visit(start, from_parent=False)
    previous: dict[Visit, Visit | None] = {first: None}
    pending = deque([first])
    while pending:
        visit = pending.popleft()
        variable = visit.variable
        may_go_down = variable not in observed
        may_go_up = variable in open_colliders if visit.from_parent else may_go_down

        steps = []
        if may_go_down:
            steps += [Visit(child, from_parent=True) for child in model.children[variable]]
        if may_go_up:
            steps += [Visit(parent, from_parent=False) for parent in model.parents[variable]]
        for step in steps:
            if step not in previous:
                previous[step] = visit
                pending.append(step)
    return previous


def _shortest_path(previous: Mapping[Visit, Visit | None], end: int) -> list[int]:
    """The variables from the search's start to `end`, or nothing if it was not reached."""
    arrivals = [visit for visit in previous if visit.variable == end]
    visit = arrivals[0] if arrivals else None
    backwards = []
    while visit is not None:
        backwards.append(visit.variable)
        visit = previous[visit]
    return backwards[::-1]
