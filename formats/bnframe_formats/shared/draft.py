"""A network as a reader gathers it: in any order, and remembering where each part came from."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from bnframe import FormatError, Loss, Network, NetworkError, UnknownNameError, Variable
from bnframe.plugin import Source, TableRule, suggestion
from bnframe_formats.shared import stash
from bnframe_formats.shared.numbers import point
from bnframe_formats.shared.places import PlacedError, PlacedTable, row_named_in

_REFUSALS = {
    "decision": "influence diagrams",
    "utility": "influence diagrams",
    "continuous": "continuous networks",
    "equation": "continuous networks",
    "temporal": "dynamic networks",
}


@dataclass(slots=True)
class Node:
    """What is known so far of a variable or, with no states, of the network itself."""

    name: str = ""
    states: Sequence[str] = ()
    where: int = 0
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    edges: Sequence[float] | None = None
    properties: dict[str, str] = field(default_factory=dict)
    states_where: int = 0
    """Where the states are listed, if that is known more exactly than `where`."""

    def note(self, text: str) -> None:
        """Take in the free text of a BIF or XMLBIF property, most often `key = value`."""
        key, _, value = (part.strip() for part in text.partition("="))
        if len(value) > 1 and value[0] == value[-1] == '"':
            value = value[1:-1]
        if key.lower() == "position" and self.states and (position := point(value)):
            self.position = position
        elif key.lower() == "label" and self.states and not self.label:
            self.label = value
        elif key.lower() == "description" and not self.description:
            self.description = value
        elif text.strip() and (key, value) != ("weight", "None"):  # pgmpy's, which says nothing
            self.keep(key, value)

    def keep(self, key: str, value: str) -> None:
        """Add a property, numbering it if its key is taken."""
        taken = key in self.properties
        self.properties[f"{key} ({len(self.properties) + 1})" if taken else key] = value


class Draft:
    """Collects nodes and tables. `line` turns a reader's own `where` into a line number."""

    def __init__(self, source: Source, line: Callable[[int], int] = int) -> None:
        self.network = Node()
        self.nodes: dict[str, Node] = {}
        self._source, self._line = source, line
        self._tables: dict[str, tuple[Sequence[str], TableRule, int]] = {}
        self._last_read: tuple[Variable, Sequence[Variable]] | None = None

    @contextmanager
    def at(self, where: int) -> Iterator[None]:
        """Give this place to errors that have none."""
        try:
            yield
        except (FormatError, NetworkError, UnknownNameError) as error:
            if isinstance(error, PlacedError):
                where = error.where
            line = getattr(error, "line", None) or self._line(where) or None
            raise FormatError(str(error), line) from None

    def declare(self, name: str, states: Sequence[str], where: int = 0) -> Node:
        if name in self.nodes:
            raise FormatError(f"the variable {name} is declared twice", self._line(where) or None)
        self.nodes[name] = Node(name, states, where)
        return self.nodes[name]

    def define(self, name: str, parents: Sequence[str], rule: TableRule, where: int = 0) -> None:
        if name in self._tables:
            raise FormatError(f"{name} has two tables", self._line(where) or None)
        self._tables[name] = (parents, rule, where)

    def drop(self, what: str, variable: str | None = None, detail: str | None = None) -> None:
        self._source.losses.append(Loss("dropped", what, variable, detail))

    def expand(self, what: str, variable: str) -> None:
        self._source.losses.append(Loss("expanded", what, variable))

    def change(self, what: str, variable: str, detail: str) -> None:
        self._source.losses.append(Loss("changed", what, variable, detail))

    def set_edges(self, node: Node, edges: Iterable[float]) -> None:
        """Give a node intervals, if they are ones that a variable can have."""
        edges = list(edges)
        if len(edges) == len(node.states) + 1 and all(a < b for a, b in itertools.pairwise(edges)):
            node.edges = edges
        else:
            self.drop("edges", node.name, "not increasing, or not one more than the states")

    def build(self) -> Network:
        """Check the whole, and give back the original names that a writer set aside."""
        if not self.nodes:
            raise FormatError("the file declares no variables")
        for name in sorted(self._tables.keys() - self.nodes.keys()):
            message = f"there is a table for the unknown variable {name!r}"
            line = self._line(self._tables[name][2]) or None
            raise FormatError(f"{message}; {suggestion(name, self.nodes)}", line)
        variables = []
        for name, node in self.nodes.items():
            if name not in self._tables:
                raise FormatError(f"{name} has no table", self._line(node.where) or None)
            with self.at(node.states_where or node.where):
                variables.append(
                    Variable(
                        name,
                        node.states,
                        self._tables[name][0],
                        node.label,
                        node.description,
                        node.position,
                        node.edges,
                        node.properties,
                    )
                )
        try:
            network = self._source.network(
                variables,
                {
                    name: self._located(rule, where)
                    for name, (_, rule, where) in self._tables.items()
                },
                name=self.network.name,
                description=self.network.description,
                properties=self.network.properties,
            )
        except NetworkError as error:
            with self.at(self._place_of(error)):
                raise
        return stash.restored(network)

    def _place_of(self, error: NetworkError) -> int:
        """The row that the network's own checks refused, or else where the parents are listed."""
        if not error.variable:
            return 0
        _, rule, where = self._tables[error.variable]
        # Each table is checked as soon as it is read, and the graph before any table.
        if self._last_read and isinstance(rule, PlacedTable):
            child, parents = self._last_read
            key = row_named_in(str(error), parents)
            return rule.statement.start if key is None else rule.row_start(child, parents, key)
        return where

    def _located(self, rule: TableRule, where: int) -> TableRule:
        def located(child: Variable, parents: Sequence[Variable]) -> Any:
            self._last_read = child, parents
            with self.at(where):
                return rule(child, parents)

        return located


def unsupported(name: str, kind: str) -> FormatError:
    """The error for a node that no discrete Bayesian network has."""
    family = _REFUSALS.get(kind.lower(), "networks with such nodes")
    article = "an" if kind[:1].lower() in "aeio" else "a"
    return FormatError(f"{name} is {article} {kind.lower()} node; {family} are not supported")
