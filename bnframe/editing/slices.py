"""Edits a dynamic network, by making an ordinary edit in each slice that it concerns.

The name of a process, such as `Rain`, stands for that variable in every slice. So does `Rain[0]`
where the slices must agree, as they must in their states.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from bnframe.core.errors import NetworkError, note
from bnframe.core.network import Network
from bnframe.core.slices import at_step, copies_of, slice_count, split_step, unknown_variable

_OF_ARCS = ("add_arc", "remove_arc", "reverse_arc")


def edit_slices(network: Network, edit: Callable[..., Network], *arguments: Any) -> Network:
    """The dynamic network after one of the edits of this folder."""
    edited = network.replace(dynamic=False)
    if edit.__name__ == "rename":
        edited = edit(edited, _names_in_every_slice(network, *arguments))
        if _static_count(edited) < _static_count(network):  # One has become a process.
            return edited.as_dynamic()
    elif edit.__name__ in _OF_ARCS:
        parent, child, *rest = arguments
        for arc in _arcs_meant(network, parent, child):
            if edit.__name__ == "reverse_arc":
                _check_is_within_step(*arc)
            edited = edit(edited, *arc, *rest)
    else:
        name, *rest = arguments
        copies = _copies_of(network, name)
        if edit.__name__ == "remove":
            _check_links_no_steps(network, copies)
        if edit.__name__ == "merge_states" and rest[-1] is None and len(copies) > 1:
            note(
                f"the merged rows were weighted by the priors of the first {slice_count(network)} "
                "steps, so later steps may now have other beliefs; to choose, give `weights`"
            )
        for copy in copies:
            edited = edit(edited, copy, *rest)
    return edited.replace(dynamic=slice_count(edited) > 0)


def _static_count(network: Network) -> int:
    return sum(split_step(name)[1] is None for name in network)


def _copies_of(network: Network, name: str) -> list[str]:
    """A process in every slice, or a static variable alone."""
    process = split_step(name)[0] if name in network else name
    copies = copies_of(process, network)
    if not copies:
        raise unknown_variable(name, network)
    return copies


def _names_in_every_slice(network: Network, names: Any) -> Any:
    if not isinstance(names, Mapping):
        return names  # for `rename` to refuse
    new_names = {}
    for old, new in names.items():
        for copy in _copies_of(network, old):
            _, step = split_step(copy)
            new_names[copy] = new if step is None else at_step(split_step(new)[0], step)
    return new_names


def _arcs_meant(network: Network, parent: str, child: str) -> list[tuple[str, str]]:
    """The arc as it was named or, if the child is a process, the arc in each of its slices."""
    if child in network:
        return [(parent, child)]
    is_process = parent not in network
    _copies_of(network, parent)
    arcs = []
    for copy in _copies_of(network, child):
        arcs.append((at_step(parent, split_step(copy)[1]) if is_process else parent, copy))
    return [arc for arc in arcs if arc[0] in network]


def _check_is_within_step(parent: str, child: str) -> None:
    if split_step(parent)[1] != split_step(child)[1]:
        raise NetworkError(
            f"the arc {parent} -> {child} is not within one step, so it cannot be reversed in a "
            "dynamic network; first unroll it",
            child,
        )


def _check_links_no_steps(network: Network, copies: list[str]) -> None:
    """Summing out what links two steps would make every step depend on all the earlier ones."""
    for parent, child in network.arcs:
        if parent in copies and split_step(parent)[1] != split_step(child)[1]:
            raise NetworkError(
                f"{parent} links the steps through {child}, so no dynamic network is left if it is "
                "summed out; first remove its arcs, or unroll the network",
                parent,
            )
