"""The Bayesian network: immutable, and valid from the moment it is made."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bnframe.core import notebook
from bnframe.core.errors import (
    NetworkError,
    OptionError,
    counted,
    listing,
    suggestion,
    unknown,
    warn,
)
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model, topological_order
from bnframe.core.tables import Array, Table, TableLike, carried_over, checked_table, labelled_table
from bnframe.core.variables import Variable, frozen_properties

if TYPE_CHECKING:
    import networkx


class Network(Mapping[str, Variable]):
    """A mapping from names to variables, each with a conditional probability table.

    A table is an array of shape (*parents, variable), a list of rows with the last parent
    changing fastest, a dict from parent states to rows, a labelled series or data frame, or a
    rule such as `noisy_or`. Wherever numbers have labels, they are matched by them.
    `normalize` scales rows that are far from summing to 1 instead of refusing them.
    """

    def __init__(
        self,
        variables: Iterable[Variable] = (),
        tables: Mapping[str, TableLike] | None = None,
        *,
        name: str = "",
        description: str = "",
        properties: Mapping[str, str] | None = None,
        normalize: bool = False,
    ) -> None:
        self._name = str(name)
        self._description = str(description)
        self._properties = frozen_properties(properties)
        self._variables = by_name(variables)
        self._parents = parent_indices(self._variables)
        self._tables: dict[str, Array] = {}
        tables, cells = tables or {}, 0
        for extra in tables.keys() - self._variables.keys():
            raise NetworkError(f"there is a table for {extra!r} but no such variable", extra)
        for child in self._variables.values():
            if child.name not in tables:
                raise NetworkError(f"{child.name} has no table", child.name)
            parents = [self._variables[parent] for parent in child.parents]
            check_table_size(child.name, tuple(len(v.states) for v in (*parents, child)), cells)
            self._tables[child.name] = checked_table(tables[child.name], child, parents, normalize)
            cells += self._tables[child.name].size

    @property
    def name(self) -> str:
        """The network's name, which may be empty."""
        return self._name

    @property
    def description(self) -> str:
        """Free text about the network."""
        return self._description

    @property
    def properties(self) -> Mapping[str, str]:
        """Free keys and values about the network."""
        return self._properties

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """Every (parent, child) pair."""
        return [(parent, child.name) for child in self.values() for parent in child.parents]

    @property
    def parameters(self) -> int:
        """The number of free parameters: each row has one fewer than it has entries."""
        return sum(table.size - table.size // table.shape[-1] for table in self._tables.values())

    @cached_property
    def model(self) -> Model:
        """The network in integers, with rows scaled to sum to exactly 1, as plugins see it."""
        tables = tuple(table / table.sum(-1, keepdims=True) for table in self._tables.values())
        for table in tables:
            table.flags.writeable = False
        return Model(tuple(self), self._parents, tables)

    def table(self, name: str) -> Array:
        """A variable's table, with the numbers as given: read-only, of shape (*parents, name)."""
        return self._labelled_table(name)

    def markov_blanket(self, name: str) -> list[str]:
        """Its parents, children and children's parents: given them, nothing else counts."""
        blanket = set(self[name].parents)
        for child in self.values():
            if name in child.parents:
                blanket |= {child.name, *child.parents}
        return [other for other in self if other in blanket and other != name]

    def add(
        self,
        name: str,
        states: Sequence[str],
        table: TableLike,
        *,
        parents: Sequence[str] = (),
        **details: Any,
    ) -> Network:
        """A network with one more variable. `details` are further fields of `Variable`."""
        variable = Variable(name, states, parents, **details)
        return self.replace(variables=[*self.values(), variable], tables={name: table})

    def replace(
        self,
        *,
        variables: Iterable[Variable] | None = None,
        tables: Mapping[str, TableLike] | None = None,
        name: str | None = None,
        description: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> Network:
        """A network with other parts.

        Args:
            variables: All the variables of the new network. One that is left out is dropped,
                with a warning.
            tables: New tables for some variables. Any other keeps its own, whose numbers
                follow their parents and states by name if those have been reordered.
            name: The network's new name.
            description: Its new description.
            properties: Its new properties.

        Raises:
            NetworkError: A variable's parents or states have changed so that its old table no
                longer fits, and it was given no new one.
        """
        edited = by_name(self.values() if variables is None else variables)
        dropped = [old for old in self if old not in edited]
        places = zip(self, edited)
        renamed = len(edited) == len(self) and all(a == b or b not in self for a, b in places)
        if dropped and not renamed:
            warn(f"replace dropped {listing(dropped)}; to keep a variable, list it too")
        new_tables = dict(tables or {})
        for variable in edited.values():
            if variable.name in self and variable.name not in new_tables:
                new_tables[variable.name] = partial(self._kept_table, edited)
        return Network(
            edited.values(),
            new_tables,
            name=self.name if name is None else name,
            description=self.description if description is None else description,
            properties=self.properties if properties is None else properties,
        )

    def to_networkx(self) -> networkx.DiGraph[str]:
        """The graph, with each node's `states` and `table` as attributes."""
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph(name=self.name)
        for name, variable in self.items():
            graph.add_node(name, states=variable.states, table=self._tables[name])
        graph.add_edges_from(self.arcs)
        return graph

    def __getitem__(self, name: str) -> Variable:
        try:
            return self._variables[name]
        except KeyError:
            raise unknown("variable", name, self) from None

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __eq__(self, other: object) -> bool:
        """Equal in every name, order, number and annotation. `diff` compares by meaning."""
        return (
            isinstance(other, Network)
            and self._parts() == other._parts()
            and all(np.array_equal(self._tables[name], other._tables[name]) for name in self)
        )

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (*self._parts(), self._tables)

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'variable')}, {counted(len(self.arcs), 'arc')}"
        return f"<Network {self.name!r}: {size}>" if self.name else f"<Network: {size}>"

    def _repr_svg_(self) -> str | None:
        return notebook.render(self)

    def _labelled_table(self, name: str) -> Table:
        family = [self[member] for member in (*self[name].parents, name)]
        return labelled_table(self._tables[name], family, checked=True)

    def _kept_table(
        self, edited: Mapping[str, Variable], child: Variable, parents: Sequence[Variable]
    ) -> Table:
        """The table of a variable that `replace` was given no new one for."""
        table = self._labelled_table(child.name)
        if table.family == (*parents, child):
            return table
        moved = carried_over(table, child, parents)
        old_parents = self[child.name].parents
        for old, new in zip(old_parents, child.parents):
            # If the old parent is gone and the new one is new, it has only been renamed.
            if new not in old_parents and (old in edited or new in self):
                warn(f"{child.name} keeps its table, with {new} in the place of {old}")
        return moved

    def _parts(self) -> tuple[Any, ...]:
        return list(self.values()), self.name, self.description, dict(self.properties)


def check_is_network(network: object) -> None:
    """Refuse what was passed in a network's place, such as the path of its file."""
    if not isinstance(network, Network):
        raise OptionError(f"expected a Network, such as load() returns, not {network!r:.60}")


def by_name(variables: Iterable[Variable]) -> dict[str, Variable]:
    """Index variables by their names, which must differ."""
    named: dict[str, Variable] = {}
    for variable in variables:
        if variable.name in named:
            raise NetworkError(f"the variable {variable.name} is declared twice", variable.name)
        named[variable.name] = variable
    return named


def parent_indices(variables: Mapping[str, Variable]) -> tuple[tuple[int, ...], ...]:
    """Each variable's parents by position. They must exist and form no cycle."""
    index = {name: position for position, name in enumerate(variables)}
    for child in variables.values():
        for parent in child.parents:
            if parent not in index:
                raise NetworkError(
                    f"{child.name} has the unknown parent {parent!r}; {suggestion(parent, index)}",
                    child.name,
                )
    parents = tuple(tuple(index[p] for p in child.parents) for child in variables.values())
    if unsorted := set(range(len(parents))).difference(topological_order(parents)):
        # Every unsorted variable has an unsorted parent, so walking upwards must close a cycle.
        walk, variable = dict[int, int](), min(unsorted)
        while variable not in walk:
            walk[variable] = len(walk)
            variable = next(parent for parent in parents[variable] if parent in unsorted)
        names = list(index)
        cycle = [names[v] for v in (variable, *reversed(list(walk)[walk[variable] :]))]
        shown = cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]]
        raise NetworkError(f"the arcs form a cycle: {' -> '.join(shown)}", cycle[0])
    return parents


def _unpickled(
    variables: list[Variable],
    name: str,
    description: str,
    properties: dict[str, str],
    tables: dict[str, Array],
) -> Network:
    return Network(variables, tables, name=name, description=description, properties=properties)
