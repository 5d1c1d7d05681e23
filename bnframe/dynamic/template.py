"""A dynamic network as algorithms see it: each process is an integer, and a parent has a lag."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bnframe.core.distributions import Distribution
from bnframe.core.model import Model
from bnframe.core.slices import first_steps, slice_count, split_step


class Lagged(NamedTuple):
    """A process as it was so many steps before the present one."""

    process: int
    lag: int

    def older(self, steps: int = 1) -> Lagged:
        return Lagged(self.process, self.lag + steps)


class Node(NamedTuple):
    """A process in one slice. `variable` is its position in the model.

    A static variable is drawn in slice 0, and then copied from step to step, so that algorithms can
    treat it as any other process. Such a copy has None for its `distribution`.
    """

    process: int
    parents: tuple[Lagged, ...]
    distribution: Distribution | None
    variable: int


@dataclass(frozen=True)
class Template:
    """At least two slices, each with its parents first, of which the last repeats.

    The processes are numbered as the variables of `one_step` are, with the `static` among them.
    """

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    static: frozenset[int]
    slices: tuple[tuple[Node, ...], ...]

    @classmethod
    def of(cls, model: Model) -> Template:
        """The template of a model whose names are those of a dynamic network."""
        numbers = {name: number for number, name in enumerate(first_steps(model.names))}
        places = [(numbers[name], step) for name, step in map(split_step, model.names)]
        sizes = dict(zip([process for process, _ in places], model.cardinalities))
        static = {process: v for v, (process, step) in enumerate(places) if step is None}

        slices: list[list[Node]] = [[] for _ in range(slice_count(model.names))]
        for variable in model.order:
            process, step = places[variable]
            parents = []
            for parent, parent_step in [places[each] for each in model.parents[variable]]:
                parents.append(
                    Lagged(parent, 0 if parent_step is None else (step or 0) - parent_step)
                )
            node = Node(process, tuple(parents), model.distributions[variable], variable)
            slices[step or 0].append(node)
        if len(slices) == 1:
            slices.append([node for node in slices[0] if node.process not in static])

        copies = [Node(process, (Lagged(process, 1),), None, v) for process, v in static.items()]
        return cls(
            tuple(numbers),
            tuple(sizes[process] for process in numbers.values()),
            frozenset(static),
            (tuple(slices[0]), *(tuple(copies + nodes) for nodes in slices[1:])),
        )

    @property
    def last(self) -> int:
        """The slice that repeats, which is also the longest lag that there can be."""
        return len(self.slices) - 1

    def nodes(self) -> Iterator[tuple[int, Node]]:
        """Every node, with its slice."""
        for number, nodes in enumerate(self.slices):
            for node in nodes:
                yield number, node

    def entering(self, step: int) -> list[Lagged]:
        """The *interface*: the earlier values that are parents of this step or of a later one.

        Given these, the past and the future are independent (Murphy, 2002).
        """
        return self._interfaces[min(step, self.last)]

    def leaving(self, step: int) -> list[Lagged]:
        """The next step's interface, in the same order, with its lags counted from this step."""
        return [member.older(-1) for member in self.entering(step + 1)]

    def restricted(self, processes: Collection[int]) -> Template:
        """The template with nodes for only some processes. Their parents stay as they are."""
        slices = [tuple(n for n in nodes if n.process in processes) for nodes in self.slices]
        return Template(self.names, self.sizes, self.static, tuple(slices))

    def pruned(self, needed: Iterable[int], carried: Collection[int] = ()) -> Template:
        """The template of some processes and their ancestors, since all others are barren.

        A static variable is copied only if a later step has a use for it, or it is to be `carried`.
        """
        found = set(needed)
        count = 0
        while count < len(found):
            count = len(found)
            for _, node in self.nodes():
                if node.process in found:
                    found.update(parent.process for parent in node.parents)
        first, *later = self.restricted(found).slices

        used = set(carried)
        for nodes in later:
            for node in nodes:
                if node.distribution is not None:
                    used.update(parent.process for parent in node.parents)
        unused = self.static - used
        later = [tuple(node for node in nodes if node.process not in unused) for nodes in later]
        return Template(self.names, self.sizes, self.static, (first, *later))

    @cached_property
    def _interfaces(self) -> list[list[Lagged]]:
        interfaces = []
        for step in range(len(self.slices)):
            members: set[Lagged] = set()
            for ahead in range(self.last):
                for node in self.slices[min(step + ahead, self.last)]:
                    members.update(each.older(-ahead) for each in node.parents if each.lag > ahead)
            interfaces.append(sorted(members))
        return interfaces
