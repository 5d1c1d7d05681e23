"""Pearl's messages (Fusion, propagation and structuring in belief networks, 1986).

Messages are logarithms, so that no state is ever lost to underflow. They have a leading axis
along which `cutset` conditions on many instantiations at once; elsewhere it has length 1.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bnframe.plugin import Array, Model, Query
from bnframe_plugins.inference.factors import Factor, log, log_sum, peak


class Region:
    """The part of the graph that matters to a query.

    Barren variables are left out. The arcs out of observed variables and those in `cut` are
    gone: with its state known, such a variable is just a slice of each child's table.
    """

    def __init__(self, model: Model, query: Query, cut: Collection[int] = ()) -> None:
        self.model, self.query = model, query
        self.variables = model.ancestors(query.variables)
        gone = {*query.evidence, *cut}
        gone.update(v for v in self.variables if model.cardinalities[v] == 1)
        self.parents = {v: [p for p in model.parents[v] if p not in gone] for v in self.variables}
        self.children: dict[int, list[int]] = {variable: [] for variable in self.variables}
        for child, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(child)

    def neighbours(self, variable: int) -> list[int]:
        return self.parents[variable] + self.children[variable]

    def spanning_forest(self) -> dict[int, int | None]:
        """Each variable's neighbour on the way to its root, in breadth-first order."""
        towards: dict[int, int | None] = {}
        for root in self.variables:
            if root not in towards:
                towards[root], frontier = None, [root]
                for variable in frontier:
                    new = [other for other in self.neighbours(variable) if other not in towards]
                    towards.update(dict.fromkeys(new, variable))
                    frontier += new
        return towards

    @property
    def work(self) -> int:
        """The table cells that one round of messages touches."""
        sizes = self.model.cardinalities
        return sum(
            (2 + len(parents)) * sizes[v] * int(np.prod([sizes[p] for p in parents]))
            for v, parents in self.parents.items()
        )


class Messages:
    """The message along every arc in each direction, `sent[sender, receiver]`.

    From a parent it is causal support, π; from a child, diagnostic support, λ. Both are over the
    parent's states. `conditions` gives each cut variable's state in every instantiation.
    """

    def __init__(self, region: Region, conditions: Mapping[int, Any] | None = None) -> None:
        self.region = region
        self.sent: dict[tuple[int, int], Array] = {}
        self.tables: dict[int, Array] = {}
        self.findings: dict[int, Array] = {}
        model, query = region.model, region.query
        states = {v: np.array([s]) for v, s in query.evidence.items()} | dict(conditions or {})
        for variable, free in region.parents.items():
            fixed = [parent for parent in model.parents[variable] if parent not in free]
            table = log(model.tables[variable])
            if fixed:
                table = Factor(model.family(variable), table).along([*fixed, *free, variable])
                table = table[tuple(states.get(parent, [0]) for parent in fixed)]
            self.tables[variable] = table if fixed else table[None]
            finding = np.zeros((1, table.shape[-1]))
            if variable in states:
                finding = log(np.arange(table.shape[-1]) == states[variable][:, None]).astype(float)
            if variable in query.likelihood:
                finding = finding + log(query.likelihood[variable])
            self.findings[variable] = finding

    def causal(self, variable: int) -> Array:
        """π(x) = P(x | the evidence above)."""
        parents = self.region.parents[variable]
        weighted = sum(self._from_parents(variable), self.tables[variable])
        return log_sum(weighted, tuple(range(1, len(parents) + 1))) if parents else weighted

    def diagnostic(self, variable: int) -> Array:
        """λ(x) = P(the evidence below | x)."""
        return sum(self._from_children(variable), self.findings[variable])

    def belief(self, variable: int) -> Array:
        """The product of causal and diagnostic support."""
        return self.causal(variable) + self.diagnostic(variable)

    def family_belief(self, variable: int) -> Array:
        """The same for a variable together with its parents."""
        table = self.tables[variable]
        return sum(
            self._from_parents(variable), table + _along(self.diagnostic(variable), -1, table)
        )

    def outgoing(self, variable: int, receivers: Collection[int]) -> Iterator[tuple[int, Array]]:
        """What a variable has to tell these neighbours: all that it has heard from the others."""
        parents = self.region.parents[variable]
        children = self.region.children[variable]
        if any(parent in receivers for parent in parents):
            table = self.tables[variable]
            below = log_sum(table + _along(self.diagnostic(variable), -1, table), -1)
            others = _leave_one_out(below, [pi[..., 0] for pi in self._from_parents(variable)])
            for axis, (parent, logs) in enumerate(zip(parents, others), 1):
                if parent in receivers:
                    rest = tuple(a for a in range(1, logs.ndim) if a != axis)
                    yield parent, log_sum(logs, rest) if rest else logs
        if any(child in receivers for child in children):
            above = self.causal(variable) + self.findings[variable]
            for child, logs in zip(children, _leave_one_out(above, self._from_children(variable))):
                if child in receivers:
                    yield child, logs

    def _from_parents(self, variable: int) -> list[Array]:
        table, parents = self.tables[variable], self.region.parents[variable]
        messages = (self.sent.get((parent, variable), _SILENCE) for parent in parents)
        return [_along(message, axis, table) for axis, message in enumerate(messages, 1)]

    def _from_children(self, variable: int) -> list[Array]:
        return [self.sent.get((c, variable), _SILENCE) for c in self.region.children[variable]]


_SILENCE = np.zeros((1, 1))


def scaled(message: Array) -> tuple[Array, Array]:
    """A message with its largest entry made 1, and the logarithm of the factor taken out."""
    highest = peak(message, -1)
    return message - highest, message.max(-1)


def _along(message: Array, axis: int, table: Array) -> Array:
    shape = [len(message)] + [1] * (table.ndim - 1)
    shape[axis] = message.shape[1]
    return message.reshape(shape)


def _leave_one_out(start: Array, terms: Sequence[Array]) -> Iterator[Array]:
    """For each term, the start plus all the others. Subtracting would fail on -inf."""
    after = [*itertools.accumulate(terms[:0:-1])][::-1]
    for before, later in itertools.zip_longest(
        itertools.accumulate(terms[:-1], initial=start), after
    ):
        yield before if later is None else before + later
