"""Makes a network dynamic, and lowers a dynamic one by copying its last slice."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bnframe.core.distributions import stored_numbers
from bnframe.core.equations import Equation, renamed_tree
from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import NetworkError, OptionError, TooLargeError, listing, note
from bnframe.core.gaussians import point_mass
from bnframe.core.limits import MAX_CELLS, MAX_STEPS, MAX_UNROLLED
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled, with_family
from bnframe.core.slices import (
    DYNAMIC,
    at_step,
    check_no_slice_is_empty,
    first_steps,
    shifted,
    slice_count,
    split_step,
)
from bnframe.core.variables import Variable


def as_dynamic(network: Network) -> Network:
    """See `Network.as_dynamic`."""
    if DYNAMIC in network.kinds:
        return network
    if not slice_count(network):
        network = _with_steps_in_names(network)

    builder = _Builder(network)
    builder.keep(network)
    firsts = first_steps(network)
    for step in range(1, check_no_slice_is_empty(network)):
        for process in firsts:
            if at_step(process, step) in network:
                continue
            declared = [s for s in range(step) if at_step(process, s) in network]
            if declared:
                builder.repeat(at_step(process, declared[-1]), step - declared[-1])

    places = {process: place for place, process in enumerate(firsts)}

    def slice_and_place(name: str) -> tuple[int, int]:
        process, step = split_step(name)
        return -1 if step is None else step, places[process]

    return builder.build(sorted(builder.variables, key=slice_and_place), dynamic=True)


def taken_as_dynamic(network: Network) -> Network:
    """The network for a question about some steps. Where only its names show time, it says so."""
    if DYNAMIC not in network.kinds and slice_count(network):
        note(
            f"the network was taken as dynamic, with its slice {slice_count(network) - 1} repeated"
        )
    return as_dynamic(network)


def unroll(network: Network, steps: int) -> Network:
    """See `Network.unroll`."""
    steps = checked_steps(steps)
    network = taken_as_dynamic(network)
    check_can_unroll(network, steps)
    builder = _Builder(network)
    builder.keep(name for name in network if (split_step(name)[1] or 0) < steps)
    last = slice_count(network) - 1
    last_slice = [name for name in network if split_step(name)[1] == last]
    for later in range(1, steps - last):
        for name in last_slice:
            builder.repeat(name, later)
    return builder.build(builder.variables)


def checked_steps(steps: Any) -> int:
    """A number of steps that a user gave."""
    try:
        count = operator.index(steps)
    except TypeError:
        count = 0
    if count < 1:
        raise OptionError(f"`steps` must be a whole number from 1 up, not {steps!r:.40}")
    if count > MAX_STEPS:
        raise TooLargeError(f"a run of {count:,} steps is past the limit of {MAX_STEPS:,}")
    return count


def unrolled_size(network: Network, steps: int) -> int:
    """The number of variables in so many steps."""
    firsts = first_steps(network).values()
    return sum(1 if first is None else max(steps - first, 0) for first in firsts)


def check_can_unroll(network: Network, steps: int) -> None:
    """Refuse, before anything is copied, an unrolled network that would be past the limits."""
    last = slice_count(network) - 1
    cells = 0
    for name in network:
        copies = steps - last if split_step(name)[1] == last else 1
        cells += copies * stored_numbers(network.distribution(name)).size
    size = unrolled_size(network, steps)
    if size > MAX_UNROLLED or cells > MAX_CELLS:
        raise TooLargeError(
            f"unrolled to {steps:,} steps, the network would have {size:,} variables and "
            f"{cells:,} numbers; the limits are {MAX_UNROLLED:,} and {MAX_CELLS:,}"
        )


def one_step(network: Network) -> Network:
    """A network with no arcs, and a variable for each process and each static variable.

    The findings of one step, or the cells of one row, are read against it.
    """
    variables = {}
    for name, variable in network.items():
        process, _ = split_step(name)
        variables[process] = replace(variable, name=process, parents=())
    return Network(variables.values(), {name: placeholder(v) for name, v in variables.items()})


def placeholder(variable: Variable) -> Any:
    """A distribution for a variable with no parents, where its numbers do not matter."""
    size = len(variable.states)
    return [1 / size] * size if size else point_mass(0)


def _with_steps_in_names(network: Network) -> Network:
    """Rename each pair such as `A0` and `At`, which is pyAgrum's older convention."""
    processes = [name[:-1] for name in network if name[1:].endswith("t")]
    processes = [process for process in processes if f"{process}0" in network]
    if not processes:
        raise NetworkError(
            "the network is not dynamic, so it has no steps; its variables would need names such "
            "as Rain[0] and Rain[1], or Rain0 and Raint"
        )
    new_names = {}
    for process in processes:
        new_names[f"{process}0"], new_names[f"{process}t"] = (
            at_step(process, 0),
            at_step(process, 1),
        )
    static = [name for name in network if name not in new_names]
    first = processes[0]
    note(
        f"the network was taken as dynamic, with {first}0 as {first}[0] and {first}t as every "
        f"later step; in time: {listing(processes)}; outside time: {listing(static) or 'none'}"
    )
    new_names |= {name: name for name in static}
    builder = _Builder(network)
    for name in network:
        builder.copy(name, new_names)
    return builder.build(builder.variables)


class _Builder:
    """Collects copies of a network's variables, under other names, into a new network."""

    def __init__(self, network: Network) -> None:
        self.variables: dict[str, Variable] = {}
        self._network = network
        self._originals = {name: network.distribution(name) for name in network}
        self._sources: dict[str, Labelled] = {}

    def keep(self, names: Iterable[str]) -> None:
        for name in names:
            self.variables[name], self._sources[name] = self._network[name], self._originals[name]

    def copy(self, name: str, new_names: Mapping[str, str]) -> None:
        variable = self._network[name]
        parents = [new_names[parent] for parent in variable.parents]
        self.variables[new_names[name]] = replace(variable, name=new_names[name], parents=parents)
        self._sources[new_names[name]] = self._originals[name]

    def repeat(self, name: str, steps: int) -> None:
        """Copy a variable to so many steps later, with its arcs."""
        variable = self._network[name]
        self.copy(name, {each: shifted(each, steps) for each in (*variable.parents, name)})
        neighbours = variable.properties.get(UNDECIDED)
        if neighbours:
            later = ", ".join(shifted(each, steps) for each in neighbours.split(", "))
            copy = self.variables[shifted(name, steps)]
            self.variables[copy.name] = replace(
                copy, properties={**copy.properties, UNDECIDED: later}
            )

    def build(self, order: Iterable[str], dynamic: bool = False) -> Network:
        variables = [self.variables[name] for name in order]
        old = self._network
        return Network(
            variables,
            {variable.name: self._distribution(variable) for variable in variables},
            name=old.name,
            description=old.description,
            properties=old.properties,
            dynamic=dynamic,
        )

    def _distribution(self, child: Variable) -> Labelled:
        source = self._sources[child.name]
        family = (*(self.variables[parent] for parent in child.parents), child)
        if family == source.family:
            return source
        if isinstance(source, Equation):
            renamed = {old.name: new for old, new in zip(source.family, family)}
            return Equation(str(renamed_tree(source, renamed)), family)
        return with_family(source, family)
