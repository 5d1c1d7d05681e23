"""Temporal clones, by which a Hugin class is a dynamic network.

    temporal T_Rain : Rain { }

A clone is its master one step earlier, and has the master's states. The clones and their tables are
thus the first slice, and the ordinary nodes are the last, which repeats. A node with no clone has
no first slice. A clone may have a clone of its own, for arcs that reach back further.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from bnframe import DeclinedError, FormatError, Network
from bnframe.plugin import suggestion
from bnframe_formats.shared import slices
from bnframe_formats.shared.adapting import AdaptedNetwork

CLONE = re.compile(r"(?i)temporal\s+(?P<name>[^\s:]+)\s*:\s*(?P<master>\S+)")

T = TypeVar("T")


def original_of(clone: str, masters: Mapping[str, str], nodes: Collection[str]) -> tuple[str, int]:
    """The ordinary node that a clone stands for, and how many steps before that it is."""
    name, lag = clone, 0
    while name in masters and lag <= len(masters):
        name, lag = masters[name], lag + 1
    if name in masters or name not in nodes:
        hint = suggestion(name, [node for node in nodes if node not in masters])
        raise FormatError(f"{clone} is a clone of {name!r}, which is no ordinary node; {hint}")
    return name, lag


def slice_names(masters: Mapping[str, str], nodes: Collection[str]) -> dict[str, str]:
    """The name in the dynamic network of each node and clone, given the master of each clone."""
    originals = {name: original_of(name, masters, nodes) for name in nodes}
    if len(set(originals.values())) < len(originals):
        cloned = list(masters.values())
        raise FormatError(f"{max(cloned, key=cloned.count)} has two temporal clones")
    last = max(lag for _, lag in originals.values())
    return {name: f"{original}[{last - lag}]" for name, (original, lag) in originals.items()}


def check_can_hold(network: Network) -> None:
    """Decline a dynamic network that clones cannot stand for."""
    for process, steps in slices.steps_by_process(network).items():
        if not steps:
            raise DeclinedError(
                f"net cannot hold {process}, since every node of Hugin's belongs to a step; use "
                f"json, {slices.UNROLL}"
            )
    if slices.slice_count(network) == 1:
        raise DeclinedError(
            f"net cannot mark a single slice as repeating; use json, {slices.UNROLL}"
        )


def with_clones(network: AdaptedNetwork) -> tuple[AdaptedNetwork, dict[str, str]]:
    """The network in the names of nodes and clones, and the master of each clone."""
    steps_by_process = slices.steps_by_process(network.variables)
    taken = set(steps_by_process)
    names, masters = {}, {}
    for process, steps in steps_by_process.items():
        name = names[f"{process}[{steps[-1]}]"] = process
        for step in reversed(steps[:-1]):
            master = name
            while name in taken:
                name = f"T_{name}"
            taken.add(name)
            names[f"{process}[{step}]"], masters[name] = name, master

    def renamed(by_name: Mapping[str, T]) -> dict[str, T]:
        return {names[name]: value for name, value in by_name.items()}

    def all_renamed(old_names: Iterable[str]) -> list[str]:
        return [names[name] for name in old_names]

    variables = {}
    for old, new in names.items():
        variable = network.variables[old]
        variables[new] = replace(variable, name=new, parents=all_renamed(variable.parents))
    flat = replace(
        network,
        variables=variables,
        tables=renamed(network.tables),
        gaussians=renamed(network.gaussians),
        decisions=set(all_renamed(network.decisions)),
        utilities=renamed(network.utilities),
    )
    return flat, masters
