"""Collects the parts of a network as a reader finds them, and builds the network at the end.

Variables and tables may come in any order. Each is stored with its location, so that an error
can name a line. A location is whatever number the reader has at hand: an offset into the text,
a line of XML or the index of a word. Zero means that it is unknown.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bnframe import FormatError, Loss, Network, NetworkError, UnknownNameError, Variable
from bnframe.plugin import Decision, Source, TableRule, suggestion
from bnframe_formats.shared import decisions, kinds, stash
from bnframe_formats.shared.locations import LocatedError, LocatedTable, row_named_in
from bnframe_formats.shared.numbers import parse_point


@dataclass(slots=True)
class Node:
    """What is known so far of a variable or, with no states, of the network itself."""

    name: str = ""
    states: Sequence[str] = ()
    location: int = 0
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    edges: Sequence[float] | None = None
    properties: dict[str, str] = field(default_factory=dict)
    states_location: int = 0
    """Where the states are listed, if that is known more exactly than `location`."""
    continuous: bool = False
    """Whether it is meant to have no states, as a utility is too."""
    is_utility: bool = False

    def set_label(self, label: str) -> None:
        """Set the label, unless it only repeats the name, as many tools' labels do."""
        self.label = "" if label == self.name else label

    def read_property(self, text: str) -> None:
        """Read the free text of a BIF or XMLBIF property, which is most often `key = value`."""
        key, _, value = text.partition("=")
        key, value = key.strip(), value.strip()
        if len(value) > 1 and value[0] == value[-1] == '"':
            value = value[1:-1]
        if not text.strip():
            return
        if (key, value) == ("weight", "None"):  # pgmpy writes this, and it means nothing
            return

        is_variable = bool(self.states) or self.continuous
        if key.lower() == "position" and is_variable and (position := parse_point(value)):
            self.position = position
        elif key.lower() == "label" and is_variable and not self.label:
            self.label = value
        elif key.lower() == "description" and not self.description:
            self.description = value
        else:
            self.add_property(key, value)

    def add_property(self, key: str, value: str) -> None:
        """Add a property. If the key is taken, a number is appended to it."""
        if key in self.properties:
            key = f"{key} ({len(self.properties) + 1})"
        self.properties[key] = value


class _Table(NamedTuple):
    """A table that has been found but not read. `rule` reads it once the states are known."""

    parents: Sequence[str]
    rule: Callable[[Variable, Sequence[Variable]], Any]
    location: int
    is_full_table: bool = True


class Draft:
    """A network that is being read. `line_of` turns a location into a line number."""

    def __init__(self, source: Source, line_of: Callable[[int], int] = int) -> None:
        self.network = Node()
        self.nodes: dict[str, Node] = {}
        self._source = source
        self._line_of = line_of
        self._tables: dict[str, _Table] = {}
        # The child and parents of the table that was read last, to find a row in it.
        self._last_family: tuple[Variable, Sequence[Variable]] | None = None

    @contextmanager
    def errors_at(self, location: int) -> Iterator[None]:
        """Give the line of `location` to any error raised inside that has no place of its own."""
        try:
            yield
        except (FormatError, NetworkError, UnknownNameError) as error:
            if isinstance(error, LocatedError):
                location = error.offset
            line = getattr(error, "line", None) or self._line(location)
            raise FormatError(str(error), line) from None

    def add_variable(self, name: str, states: Sequence[str], location: int = 0) -> Node:
        """Add a variable, and return its node so that the reader can fill in the rest."""
        if name in self.nodes:
            raise FormatError(f"the variable {name} is declared twice", self._line(location))
        self.nodes[name] = Node(name, states, location)
        return self.nodes[name]

    def add_continuous_variable(self, name: str, location: int = 0) -> Node:
        """Add a variable that has no states, and return its node."""
        node = self.add_variable(name, (), location)
        node.continuous = True
        return node

    def add_utility_variable(self, name: str, location: int = 0) -> Node:
        """Add the variable of a utility, and return its node."""
        node = self.add_continuous_variable(name, location)
        node.is_utility = True
        return node

    def is_utility(self, name: str) -> bool:
        """Whether a variable of this name has been added as a utility."""
        return name in self.nodes and self.nodes[name].is_utility

    def is_continuous(self, name: str) -> bool:
        """Whether a variable of this name has been added as a continuous one."""
        return name in self.nodes and self.nodes[name].continuous

    def add_table(
        self, name: str, parents: Sequence[str], rule: TableRule, location: int = 0
    ) -> None:
        """Add a variable's parents and table. Unless it is a utility, it may be added later.

        A utility's numbers are read as the table of a variable with one state.
        """
        if self.is_utility(name):
            self.add_distribution(name, parents, decisions.utility_rule(rule), location)
            return
        if name in self._tables:
            raise FormatError(f"{name} has two tables", self._line(location))
        self._tables[name] = _Table(parents, rule, location)

    def add_distribution(
        self, name: str, parents: Sequence[str], rule: kinds.DistributionRule, location: int = 0
    ) -> None:
        """Add a variable's parents, and a distribution of another kind in place of a table."""
        if name in self._tables:
            raise FormatError(f"{name} has two tables", self._line(location))
        self._tables[name] = _Table(parents, rule, location, is_full_table=False)

    def add_decision(
        self, name: str, parents: Sequence[str], remembers: bool, location: int = 0
    ) -> None:
        """Add what a decision sees, in place of a table."""
        self.add_distribution(name, parents, lambda *_: Decision(remembers), location)

    def has_table(self, name: str) -> bool:
        """Whether a variable's table, or what it has in place of one, has been added."""
        return name in self._tables

    def report_dropped(
        self, what: str, variable: str | None = None, detail: str | None = None
    ) -> None:
        """Report a part of the file that a network has no place for."""
        self._source.losses.append(Loss("dropped", what, variable, detail))

    def report_expanded(self, what: str, variable: str) -> None:
        """Report that a compact or incomplete distribution became a full table."""
        self._source.losses.append(Loss("expanded", what, variable))

    def report_changed(self, what: str, variable: str, detail: str) -> None:
        """Report a part of the file that the network holds in another form."""
        self._source.losses.append(Loss("changed", what, variable, detail))

    def set_edges(self, node: Node, edges: Iterable[float]) -> None:
        """Give a node the edges of its intervals, or report them as dropped if they are invalid."""
        edges = list(edges)
        are_increasing = all(lower < upper for lower, upper in itertools.pairwise(edges))
        if are_increasing and len(edges) == len(node.states) + 1:
            node.edges = edges
        else:
            reason = "not increasing, or not one more than the states"
            self.report_dropped("edges", node.name, reason)

    def build(self, slice_names: Mapping[str, str] | None = None, dynamic: bool = False) -> Network:
        """Read the tables, check the network, and restore what a writer put in the stash.

        A dynamic network comes from names such as `Rain[0]` with `dynamic`, or from other names
        with `slice_names`, which gives such a name for each.
        """
        if not self.nodes:
            raise FormatError("the file declares no variables")
        self._check_tables_have_variables()
        variables = {name: self._build_variable(node) for name, node in self.nodes.items()}
        distributions = {}
        for name, table in self._tables.items():
            if table.is_full_table:
                distributions[name] = self._rule_with_location(table)
            else:
                with self.errors_at(table.location):
                    distributions[name] = kinds.read(table.rule, variables[name], variables)
        try:
            network = self._source.network(
                variables.values(),
                distributions,
                name=self.network.name,
                description=self.network.description,
                properties=self.network.properties,
                dynamic=dynamic,
            )
        except NetworkError as error:
            with self.errors_at(self._location_of(error)):
                raise
        if slice_names:
            network = network.rename(slice_names).as_dynamic()
        return stash.restore(network)

    def _line(self, location: int) -> int | None:
        return self._line_of(location) or None

    def _check_tables_have_variables(self) -> None:
        unknown = self._tables.keys() - self.nodes.keys()
        if unknown:
            name = min(unknown)
            message = f"there is a table for the unknown variable {name!r}"
            line = self._line(self._tables[name].location)
            raise FormatError(f"{message}; {suggestion(name, self.nodes)}", line)

    def _build_variable(self, node: Node) -> Variable:
        if node.name not in self._tables:
            raise FormatError(f"{node.name} has no table", self._line(node.location))
        table = self._tables[node.name]
        with self.errors_at(table.location):
            for parent in table.parents:
                if self.is_utility(parent):
                    raise FormatError(f"{node.name} has the parent {parent}, which is a utility")
                if table.is_full_table and self.is_continuous(parent):
                    raise FormatError(
                        f"{node.name} is discrete and has the continuous parent {parent}, "
                        "which this format does not allow"
                    )
        with self.errors_at(node.states_location or node.location):
            if not node.states and not node.continuous:
                raise FormatError(f"{node.name} has no states")
            return Variable(
                node.name,
                node.states,
                table.parents,
                node.label,
                node.description,
                node.position,
                node.edges,
                node.properties,
            )

    def _rule_with_location(self, table: _Table) -> TableRule:
        """Wrap a table's rule, so that its errors have a line."""

        def rule(child: Variable, parents: Sequence[Variable]) -> Any:
            self._last_family = child, parents
            with self.errors_at(table.location):
                return table.rule(child, parents)

        return rule

    def _location_of(self, error: NetworkError) -> int:
        """The location of the row that `Network` refused, or else of the list of parents."""
        if not error.variable:
            return 0
        table = self._tables[error.variable]
        is_about_gate_row = str(error).startswith(("the effect of ", "the leak of "))
        if is_about_gate_row and isinstance(table.rule, LocatedTable):
            return table.rule.statement.start
        # `Network` checks the graph before it reads any table, and each table as soon as it has
        # read it. So if any table has been read, the error is about the last one.
        if self._last_family is None or not isinstance(table.rule, LocatedTable):
            return table.location
        child, parents = self._last_family
        key = row_named_in(str(error), parents)
        if key is None:
            return table.rule.statement.start
        return table.rule.row_start(child, parents, key)


def unsupported_node(name: str, kind: str) -> FormatError:
    """The error for a kind of node that a reader does not take."""
    kind = kind.lower()
    article = "an" if kind[:1] in "aeio" else "a"
    if kind in ("continuous", "equation"):
        return FormatError(
            f"{name} is {article} {kind} node, which bnframe does not read in this format; give "
            "it intervals, or save the network as Hugin's NET or GeNIe's XDSL"
        )
    if kind in decisions.KINDS:
        return FormatError(
            f"{name} is a {kind} node, which bnframe does not read in this format; save the "
            "influence diagram as GeNIe's XDSL, Hugin's NET, Netica's DNE or XMLBIF"
        )
    return FormatError(
        f"{name} is {article} {kind} node; networks with such nodes are not supported"
    )
