"""The Bayesian network: immutable, and valid from the moment it is made."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bnframe.core import distributions, notebook
from bnframe.core.decisions import check_no_parent_is_utility
from bnframe.core.distributions import Distribution
from bnframe.core.edits import Editable
from bnframe.core.errors import NetworkError, OptionError, counted
from bnframe.core.gates import normalised
from bnframe.core.graphs import by_name, check_graph, parent_positions
from bnframe.core.model import Model, model_of
from bnframe.core.relabelling import Labelled, carry_over
from bnframe.core.slices import DYNAMIC, check_slices, unknown_variable
from bnframe.core.tables import DENSE, Array, labelled_table
from bnframe.core.validation import TableLike, checked_distribution
from bnframe.core.variables import Variable, frozen_properties

if TYPE_CHECKING:
    import networkx


class Network(Editable, Mapping[str, Variable]):
    """A mapping from names to variables, each with a distribution given its parents.

    Args:
        variables: The variables, in any order.
        tables: Each variable's distribution, by name: an array of shape (*parents, variable), a
            list of rows with the last parent changing fastest, a dict from parent states to
            rows, a labelled series or data frame, or a rule such as `noisy_or`. Wherever
            numbers have labels, they are matched by them. A continuous variable takes a
            `gaussian` or an `equation`. A `decision` or a `utility` stands in the same place.
        name: The network's name.
        description: Free text about the network.
        properties: Free keys and values about the network.
        normalize: Scale rows that are far from summing to 1, instead of refusing them.
        dynamic: Let the last slice repeat. The variables then have names such as `Rain[0]` and
            `Rain[1]`, and any others stand outside time. `as_dynamic` is a shorter way.

    Raises:
        NetworkError: A parent is unknown, the arcs form a cycle, a table does not fit, or the
            slices of a dynamic network do not agree.
        TooLargeError: The tables are past the limits of docs/reference/limits.md.

    Example:
        >>> bf.Network([bf.Variable("Rain", ["yes", "no"])], {"Rain": [0.2, 0.8]}, name="sky")
        <Network 'sky': 1 variable, 0 arcs>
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
        dynamic: bool = False,
    ) -> None:
        self._name = str(name)
        self._description = str(description)
        self._properties = frozen_properties(properties)
        self._variables = by_name(variables)
        self._positions = {name: position for position, name in enumerate(self._variables)}
        self._parents = check_graph(self._variables)
        self._dynamic = bool(dynamic)
        if dynamic:
            check_slices(self._variables)
        self._distributions: dict[str, Distribution] = {}
        self._expanded_gates: dict[str, Array] = {}
        self._cells = 0
        tables = tables or {}
        for owner in tables:
            if owner not in self._variables:
                raise NetworkError(f"there is a table for {owner!r} but no such variable", owner)
        for child in self._variables.values():
            if child.name not in tables:
                raise NetworkError(f"{child.name} has no table", child.name)
            check_no_parent_is_utility(child, tables)
            self._set_distribution(child, tables[child.name], normalize)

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

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The kinds of distribution in use.

        They are `dense`, `noisy-max`, `gaussian`, `equation`, `decision` and `utility`. A network
        whose last slice repeats has the kind `dynamic` too.
        """
        kinds = frozenset(map(distributions.kind_of, self._distributions.values()))
        return kinds | {DYNAMIC} if self._dynamic else kinds

    @property
    def parameters(self) -> int:
        """The number of free parameters in what the distributions store."""
        return sum(map(distributions.free_parameters, self._distributions.values()))

    @cached_property
    def model(self) -> Model:
        """The network in integers, with full tables whose rows sum to exactly 1.

        It raises DeclinedError if a variable has no table, as a continuous one does not, and
        TooLargeError if the full tables of the gates are past the limits.
        """
        return Model(tuple(self), self._parents, tuple(map(normalised, full_tables(self))))

    def distribution(self, name: str) -> Labelled:
        """A variable's distribution as the network holds it. Its `kind` says what it is.

        Args:
            name: The variable.

        Returns:
            What `table` returns for the kind `dense`, and otherwise the `NoisyMax`, `Gaussian`,
            `Equation`, `Decision` or `Utility` that `bnframe.plugin` describes.

        Raises:
            UnknownNameError: There is no such variable.

        Example:
            >>> bf.load("examples/burglary.bif").distribution("Alarm").kind
            'dense'
        """
        family, held = self._family(name), self._distributions[name]
        if isinstance(held, np.ndarray):
            return labelled_table(held, family, checked=True)
        # A decision has its family already. So has an equation, whose copy would be parsed again.
        return held if held.family else dataclasses.replace(held, family=family)

    def table(self, name: str) -> Array:
        """A variable's full table, with the numbers as they were given.

        Args:
            name: The variable.

        Returns:
            A read-only array of shape (*parents, variable). A gate is expanded.

        Raises:
            UnknownNameError: There is no such variable.
            DeclinedError: The variable is a decision, or it or a parent has no states.
            TooLargeError: The variable is a gate whose full table is past the limits.

        Example:
            >>> bf.load("examples/burglary.bif").table("JohnCalls").tolist()
            [[0.9, 0.1], [0.05, 0.95]]
        """
        family, held = self._family(name), self._distributions[name]
        if not isinstance(held, np.ndarray):
            if name not in self._expanded_gates:
                self._expanded_gates[name] = distributions.full_table(name, held)
            held = self._expanded_gates[name]
        return labelled_table(held, family, checked=True)

    def markov_blanket(self, name: str) -> list[str]:
        """The variables that make one independent of all others.

        Args:
            name: The variable.

        Returns:
            Its parents, its children and their other parents, in the network's order.

        Raises:
            UnknownNameError: There is no such variable.

        Example:
            >>> bf.load("examples/burglary.bif").markov_blanket("Burglary")
            ['Earthquake', 'Alarm']
        """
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
        """Make a network with one more variable.

        In a dynamic network, a variable such as `Wet[0]` is copied into the later slices.

        Args:
            name: The variable's name.
            states: Its states, or `()` if it is continuous or a utility.
            table: Its distribution, written in any of the ways that `Network` takes.
            parents: Its parents, which must be in the network already.
            details: Further fields of `Variable`, such as `label`.

        Returns:
            A new network. This one is unchanged.

        Raises:
            NetworkError: The name is taken, a parent is unknown, or the table does not fit.

        Example:
            >>> network = bf.Network().add("Rain", ["yes", "no"], [0.2, 0.8])
            >>> network.add("Wet", ["yes", "no"], [[0.9, 0.1], [0.1, 0.9]], parents=["Rain"])
            <Network: 2 variables, 1 arc>
        """
        variable = Variable(name, states, parents, **details)
        if name in self or name in variable.parents:  # a name that is taken, or a loop
            check_graph(by_name([*self.values(), variable]))
        # The other variables are not checked again, so that adding thousands stays quick.
        larger = Network(name=self.name, description=self.description, properties=self.properties)
        larger._variables = self._variables | {name: variable}
        larger._positions = self._positions | {name: len(self)}
        larger._parents = (*self._parents, parent_positions(variable, self._positions))
        larger._distributions, larger._cells = dict(self._distributions), self._cells
        check_no_parent_is_utility(variable, self._distributions)
        larger._set_distribution(variable, table, normalize=False)
        return larger.as_dynamic() if self._dynamic else larger

    def replace(
        self,
        *,
        variables: Iterable[Variable] | None = None,
        tables: Mapping[str, TableLike] | None = None,
        name: str | None = None,
        description: str | None = None,
        properties: Mapping[str, str] | None = None,
        dynamic: bool | None = None,
    ) -> Network:
        """Make a network with other parts.

        Args:
            variables: All the variables of the new network. One that is left out is dropped,
                with a warning.
            tables: New distributions for some variables. Any other keeps its own, whose numbers
                follow their parents and states by name if those have been reordered.
            name: The network's new name.
            description: Its new description.
            properties: Its new properties.
            dynamic: Whether its last slice repeats.

        Returns:
            A new network. This one is unchanged.

        Raises:
            NetworkError: A variable's parents or states have changed so that its old table no
                longer fits, and it was given no new one.

        Example:
            >>> network = bf.load("examples/burglary.bif")
            >>> network.replace(tables={"Burglary": [0.1, 0.9]}).table("Burglary").tolist()
            [0.1, 0.9]
        """
        edited = by_name(self.values() if variables is None else variables)
        new_tables = dict(tables or {})
        kept = {}
        for variable in edited.values():
            if variable.name in self and variable.name not in new_tables:
                kept[variable.name] = self.distribution(variable.name)
        new_tables |= carry_over(self, edited, kept)
        return Network(
            edited.values(),
            new_tables,
            name=self.name if name is None else name,
            description=self.description if description is None else description,
            properties=self.properties if properties is None else properties,
            dynamic=self._dynamic if dynamic is None else dynamic,
        )

    def to_networkx(self) -> networkx.DiGraph[str]:
        """The graph, for use with networkx.

        Returns:
            A graph whose nodes have `states` and their full `table` as attributes. A variable
            that has no full table, or a gate whose table is past the limits, has only `states`.

        Example:
            >>> list(bf.load("examples/burglary.bif").to_networkx().successors("Alarm"))
            ['JohnCalls', 'MaryCalls']
        """
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph(name=self.name)
        cells = 0
        for name, held in self._distributions.items():
            graph.add_node(name, states=self[name].states)
            if isinstance(held, np.ndarray) or distributions.table_fits(held, cells):
                graph.nodes[name]["table"] = distributions.full_table(name, held)
                cells += distributions.table_size(held)
        graph.add_edges_from(self.arcs)
        return graph

    def __getitem__(self, name: str) -> Variable:
        try:
            return self._variables[name]
        except KeyError:
            raise unknown_variable(name, self) from None

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __eq__(self, other: object) -> bool:
        """Equal in every name, order, number and annotation. `diff` compares by meaning."""
        if not isinstance(other, Network) or self._parts() != other._parts():
            return False
        if self._dynamic != other._dynamic:
            return False
        pairs = zip(self._distributions.values(), other._distributions.values())
        return all(distributions.same_numbers(mine, theirs) for mine, theirs in pairs)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (*self._parts(), self._distributions, self._dynamic)

    def __repr__(self) -> str:
        size = f"{counted(len(self), 'variable')}, {counted(len(self.arcs), 'arc')}"
        if self._dynamic:
            size = f"dynamic, {size}"
        return f"<Network {self.name!r}: {size}>" if self.name else f"<Network: {size}>"

    def _repr_svg_(self) -> str | None:
        return notebook.render(self)

    def _family(self, name: str) -> tuple[Variable, ...]:
        child = self[name]
        return (*map(self._variables.__getitem__, child.parents), child)

    def _set_distribution(self, child: Variable, given: TableLike, normalize: bool) -> None:
        parents = [self._variables[parent] for parent in child.parents]
        checked = checked_distribution(given, child, parents, self._cells, normalize)
        self._distributions[child.name] = checked
        self._cells += distributions.stored_numbers(checked).size

    @cached_property
    def _compact_model(self) -> Model:
        if self.kinds <= {DENSE, DYNAMIC}:  # so that the tables are not scaled and held twice
            return self.model
        scaled = [distributions.with_exact_sums(held) for held in self._distributions.values()]
        return model_of(tuple(self), self._parents, scaled)

    def _parts(self) -> tuple[Any, ...]:
        return list(self.values()), self.name, self.description, dict(self.properties)


def compact_model(network: Network) -> Model:
    """The network in integers, like `network.model`, but with each distribution of its own kind."""
    return network._compact_model


def full_tables(network: Network) -> list[Array]:
    """Every variable's full table. If together they are too large, none is allocated."""
    distributions.check_full_tables_fit(network._distributions)
    return [distributions.full_table(name, held) for name, held in network._distributions.items()]


def positions_of(network: Network) -> Mapping[str, int]:
    """The position of each variable, by which a model knows it."""
    return network._positions


def variables_of(network: Network) -> Mapping[str, Variable]:
    """The variables by name, in a plain dict, which is quicker to look in than the network."""
    return network._variables


def check_is_network(network: object) -> None:
    """Refuse what was passed in a network's place, such as the path of its file."""
    if not isinstance(network, Network):
        hint = "; use its .network" if hasattr(network, "network") else ""
        raise OptionError(f"expected a Network, such as load() returns, not {network!r:.60}{hint}")


def _unpickled(
    variables: list[Variable],
    name: str,
    description: str,
    properties: dict[str, str],
    tables: dict[str, Distribution],
    dynamic: bool = False,
) -> Network:
    details: Any = {"name": name, "description": description, "properties": properties}
    return Network(variables, tables, dynamic=dynamic, **details)
