"""The names that a dynamic network has at any step, such as `Rain[7]`, without unrolling it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bnframe.core.errors import QueryError, UnknownNameError, suggestion, unknown
from bnframe.core.network import Network, positions_of
from bnframe.core.slices import at_step, first_steps, slice_count, split_step
from bnframe.core.values import StateNames
from bnframe.core.variables import Variable
from bnframe.inference.findings import each_name
from bnframe.kinds.unrolling import one_step


class Place(NamedTuple):
    """A process at a step, or a static variable with None."""

    process: int
    step: int | None


class StepNames(Mapping[str, Variable]):
    """A mapping that has each variable of a dynamic network at every step, but lists only its own.

    Attributes:
        one_step: A network with a variable for each process, and for each static variable.
        processes: Their names. A process is known by its position here.
        first_steps: The first step of each, or None for a static variable.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.one_step = one_step(network)
        self.processes = list(self.one_step)
        self.first_steps = list(first_steps(network).values())
        self.slice_count = slice_count(network)
        self._spellings = StateNames(self.processes)

    def __getitem__(self, name: str) -> Variable:
        process, step = self.of_one_step(name)
        variable = self.one_step[self.processes[process]]
        return replace(variable, name=at_step(variable.name, step))

    def __contains__(self, name: object) -> bool:
        process, step = split_step(str(name))
        return name in self.network or (step is not None and process in self.one_step)

    def __iter__(self) -> Iterator[str]:
        return iter(self.network)

    def __len__(self) -> int:
        return len(self.network)

    def find(self, name: object) -> Place:
        """The process that a name means, and the step in its brackets if it has any."""
        stem, step = split_step(str(name))
        process = positions_of(self.one_step).get(stem)
        if process is None:
            process = self._spellings.loosely(stem)
        if process is None:
            raise self._unknown(str(name), stem)
        first = self.first_steps[process]
        if step is not None and first is None:
            raise QueryError(f"{stem} stands outside time, so write it without the step of {name}")
        if step is not None and step < (first or 0):
            raise UnknownNameError(f"there is no {name}, since {stem} begins at step {first}")
        return Place(process, step)

    def of_one_step(self, name: object) -> Place:
        """The same for a name that must mean one variable, and not a whole process."""
        process, step = self.find(name)
        if step is None and self.first_steps[process] is not None:
            example = at_step(self.processes[process], self.first_steps[process])
            raise QueryError(f"{name} has a value at each step; say which, as in {example}")
        return Place(process, step)

    def name_of(self, place: Place) -> str:
        """The reverse of `find`."""
        return at_step(self.processes[place.process], place.step)

    def whole_processes(self, targets: Iterable[Any]) -> list[int]:
        """The processes that some names mean, singly or in lists. None may have a step."""
        processes = []
        for name in each_name(targets):
            process, step = self.find(name)
            if step is not None:
                raise QueryError(
                    f"every step gets a belief here, "
                    f"so name {self.processes[process]} and not {name}"
                )
            processes.append(process)
        return list(dict.fromkeys(processes))

    def _unknown(self, name: str, stem: str) -> UnknownNameError:
        if "[" not in name:
            return unknown("variable", name, self.processes)
        hint = suggestion(stem, self.processes)
        if name.rpartition("[")[0].strip() in self.one_step:
            hint = "a step is a whole number from 0, in brackets straight after the name"
        return UnknownNameError(f"unknown variable {name!r}; {hint}")
