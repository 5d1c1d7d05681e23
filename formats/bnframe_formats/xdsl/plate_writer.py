"""Fits a dynamic network to GeNIe's temporal plate, which `plate_reader.py` describes.

On a plate, an arc holds at every step at which both its ends exist, and a slice can have a table
of its own only if an arc reaches from it back to slice 0. Any network can be given that form by
arcs that have no effect.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnframe import DeclinedError, Loss, Network, NetworkError, Variable
from bnframe.plugin import Export, split_step
from bnframe_formats.shared import slices
from bnframe_formats.shared.adapting import AdaptedNetwork

_Parent = tuple[str, int | None]
"""A process and how many steps back it lies, or a static variable and None."""

_ANNOTATIONS = ("label", "description", "position", "properties")


def on_plate(export: Export) -> Network:
    """The network as a plate can hold it. What that changes is added to the export's losses."""
    network = export.network
    slices.check_all_begin_together(network, "xdsl")
    for name in network:
        kind = network.distribution(name).kind
        if kind not in ("dense", "noisy-max"):
            raise DeclinedError(
                f"xdsl holds only tables in a dynamic network, and {name} has the kind {kind}; "
                f"use json, {slices.UNROLL}"
            )

    for process, steps in slices.steps_by_process(export.network).items():
        parents = _all_parents(export.network, process, steps)
        for step in steps:
            name = f"{process}[{step}]"
            network = _with_parents(network, name, _in_slice(parents, step), export.losses)
            _report_annotations(network[f"{process}[0]"], network[name], export.losses)

    # A plate is read with as many slices as its arcs span.
    lags = [lag or 0 for variable in network.values() for _, lag in _parents_by_lag(variable)]
    if max(lags, default=0) + 1 < slices.slice_count(network):
        raise DeclinedError(
            "xdsl cannot hold a last slice that only copies the one before it; use json, "
            f"{slices.UNROLL}"
        )
    return network


def first_slice(network: AdaptedNetwork) -> AdaptedNetwork:
    """The static variables and slice 0, named without their steps, as <nodes> has them."""
    variables, tables, original_names = {}, {}, {}
    for name, variable in network.variables.items():
        process, step = split_step(name)
        if not step:
            parents = [slices.process_of(parent) for parent in variable.parents]
            variables[process] = replace(variable, name=process, parents=parents)
            tables[process] = network.tables[name]
            original_names[process] = network.original_names[name]
    return replace(network, variables=variables, tables=tables, original_names=original_names)


def oldest_parents(variable: Variable) -> list[str]:
    """The processes that are parents in slice 0, which are those that a temporal table lists."""
    return [process for process, step in map(split_step, variable.parents) if step == 0]


def _parents_by_lag(variable: Variable) -> list[_Parent]:
    step = split_step(variable.name)[1] or 0
    split = map(split_step, variable.parents)
    return [(process, None if at is None else step - at) for process, at in split]


def _all_parents(network: Network, process: str, steps: list[int]) -> list[_Parent]:
    """The parents that a process has in any slice: the ordinary ones, and then by their lag."""
    by_step = [_parents_by_lag(network[f"{process}[{step}]"]) for step in steps]
    parents = list(dict.fromkeys(parent for each in by_step for parent in each))
    for step in steps[1:]:
        earlier, later = (network.table(f"{process}[{each}]") for each in (step - 1, step))
        is_copy = by_step[step] == by_step[step - 1] and np.array_equal(earlier, later)
        if not is_copy and all(lag != step for _, lag in parents):
            parents.append((process, step))
    return sorted(parents, key=lambda parent: parent[1] or 0)


def _in_slice(parents: list[_Parent], step: int) -> list[str]:
    names = []
    for process, lag in parents:
        if lag is None:
            names.append(process)
        elif lag <= step:
            names.append(f"{process}[{step - lag}]")
    return names


def _with_parents(network: Network, name: str, parents: list[str], losses: list[Loss]) -> Network:
    if list(network[name].parents) == parents:
        return network
    added = [parent for parent in parents if parent not in network[name].parents]
    try:
        for parent in added:
            network = network.add_arc(parent, name)
    except NetworkError as error:
        raise DeclinedError(
            f"on a plate every slice has the same arcs, and then {error}; use json, {slices.UNROLL}"
        ) from None
    detail = f"{', '.join(added)} added, with no effect" if added else "earlier steps come last"
    losses.append(Loss("changed", "parents", name, detail))
    losses.append(Loss("changed", "table", name, "the same probabilities, for those parents"))
    variables = {**network, name: replace(network[name], parents=parents)}
    return network.replace(variables=variables.values())


def _report_annotations(first: Variable, later: Variable, losses: list[Loss]) -> None:
    for field in _ANNOTATIONS:
        if getattr(later, field) and getattr(later, field) != getattr(first, field):
            losses.append(Loss("dropped", field, later.name, "all slices share that of slice 0"))
