"""A network as algorithms see it: variables and states are integers."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from bnframe.core.distributions import Distribution, full_table, kind_of
from bnframe.core.graphs import children_of, reachable, topological_order
from bnframe.core.tables import DENSE, Array


@dataclass(frozen=True, eq=False)
class Model:
    """A network in which each variable is known by its position.

    Variables keep the network's order, so a parent may come after its child.

    Args:
        names: The name of each variable, for messages.
        parents: The parents of each variable.
        tables: The table of each variable, of shape (*parents, variable), with rows that sum
            to 1. `with_tables` takes other kinds of distribution too.

    Example:
        >>> model = bf.load("examples/burglary.bif").model
        >>> model.names[2], model.parents[2], model.tables[2].shape
        ('Alarm', (0, 1), (2, 2, 2))
    """

    names: Sequence[str]
    parents: Sequence[tuple[int, ...]]
    tables: Sequence[Array]
    """Always full tables. With other kinds it is a `_FullTables`, which expands on demand.

    It is the field that is stored, and `distributions` is derived, since pickles name the fields.
    """

    def __len__(self) -> int:
        return len(self.names)

    @property
    def distributions(self) -> Sequence[Distribution]:
        """Each variable's table or, for a component that declares it, another kind."""
        return self.tables.distributions if isinstance(self.tables, _FullTables) else self.tables

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The kinds of the distributions."""
        return frozenset(map(kind_of, self.distributions))

    @cached_property
    def cardinalities(self) -> tuple[int, ...]:
        """The number of states of each variable, which is 0 for a continuous one."""
        return tuple(distribution.shape[-1] for distribution in self.distributions)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Where each variable's states start in a list of all states, and where the list ends."""
        return tuple(itertools.accumulate(self.cardinalities, initial=0))

    @cached_property
    def children(self) -> tuple[tuple[int, ...], ...]:
        """The children of each variable."""
        return children_of(self.parents)

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The variables, parents first."""
        return topological_order(self.parents)

    def family(self, variable: int) -> tuple[int, ...]:
        """The variables along the axes of a table.

        Args:
            variable: The variable whose table it is.

        Returns:
            Its parents, and then the variable itself.

        Example:
            >>> bf.load("examples/burglary.bif").model.family(2)
            (0, 1, 2)
        """
        return (*self.parents[variable], variable)

    def ancestors(self, variables: Iterable[int]) -> list[int]:
        """The part of the network that a question about some variables needs.

        All other variables are barren: they sum to 1 and cannot affect the answer.

        Args:
            variables: The targets of the question, and the variables with findings.

        Returns:
            These variables and their ancestors, parents first.

        Example:
            >>> bf.load("examples/burglary.bif").model.ancestors([3])
            [0, 1, 2, 3]
        """
        found = reachable(variables, self.parents)
        return [variable for variable in self.order if variable in found]

    def with_tables(self, tables: Sequence[Distribution]) -> Model:
        """The same graph with other numbers.

        Args:
            tables: A distribution, of any kind, for every variable.

        Returns:
            A new model.

        Example:
            >>> import numpy as np
            >>> model = bf.load("examples/burglary.bif").model
            >>> model.with_tables([np.array([0.5, 0.5]), *model.tables[1:]]).tables[0].tolist()
            [0.5, 0.5]
        """
        return model_of(self.names, self.parents, tables)


def model_of(
    names: Sequence[str], parents: Sequence[tuple[int, ...]], distributions: Sequence[Distribution]
) -> Model:
    """A model from distributions of any kinds."""
    distributions = tuple(distributions)
    if all(kind_of(distribution) == DENSE for distribution in distributions):
        return Model(names, parents, cast(Sequence[Array], distributions))
    return Model(names, parents, _FullTables(names, distributions))


@dataclass(frozen=True, eq=False)
class _FullTables(Sequence[Array]):
    """The `tables` of a model that has other kinds. Each is expanded, or refused, on demand."""

    names: Sequence[str]
    distributions: Sequence[Distribution]

    def __getitem__(self, variable: Any) -> Any:
        if isinstance(variable, slice):
            return tuple(self[each] for each in range(len(self))[variable])
        return full_table(self.names[variable], self.distributions[variable])

    def __len__(self) -> int:
        return len(self.distributions)
