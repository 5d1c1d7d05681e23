"""Arcs that hold at every step, as users write them and as the slices of a network have them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from bnframe.core.errors import OptionError, unknown
from bnframe.core.slices import at_step, split_step
from bnframe.core.values import StateNames
from bnframe.core.variables import Variable
from bnframe.learning.arcs import Arc

MAX_LAG = 100


class LaggedArc(NamedTuple):
    """An arc between two processes, whose parent lies `lag` steps back: 0 if it is static."""

    parent: str
    lag: int
    child: str


def without_steps(arcs: Iterable[Arc]) -> list[Arc]:
    """The processes at the ends of each arc."""
    return [(split_step(parent)[0], split_step(child)[0]) for parent, child in arcs]


def lagged_arcs(arcs: Iterable[Arc], processes: Sequence[str]) -> list[LaggedArc]:
    """Arcs such as `Rain[0] -> Rain[1]`. `A -> B` is within a step, and `A -> A` crosses one."""
    spellings = StateNames(processes)

    def process_and_step(name: str) -> tuple[str, int | None]:
        process, step = split_step(name)
        position = spellings.loosely(process)
        if position is None:
            raise unknown("variable", process, processes)
        return processes[position], step

    found = []
    for arc in arcs:
        (parent, parent_step), (child, step) = map(process_and_step, arc)
        if parent_step is None:
            lag = int(parent == child)
        elif step is None:
            raise OptionError(f"in the arc {arc[0]} -> {arc[1]}, give the child a step too")
        else:
            lag = step - parent_step
        if not 0 <= lag <= MAX_LAG:
            raise OptionError(
                f"the arc {arc[0]} -> {arc[1]} must lead forward in time, "
                f"by {MAX_LAG} steps at most"
            )
        found.append(LaggedArc(parent, lag, child))
    return list(dict.fromkeys(found))


def in_slices(
    processes: Sequence[Variable], static: Collection[str], arcs: Sequence[LaggedArc], lags: int
) -> list[Variable]:
    """The static variables and then slices 0 to `lags`, each with the arcs that fit in it."""
    variables = []
    for step in (None, *range(lags + 1)):
        for process in processes:
            if (step is None) != (process.name in static):
                continue
            parents = []
            for parent, lag, child in arcs:
                if child == process.name and lag <= (step or 0):
                    parents.append(at_step(parent, None if parent in static else (step or 0) - lag))
            variables.append(replace(process, name=at_step(process.name, step), parents=parents))
    return variables
