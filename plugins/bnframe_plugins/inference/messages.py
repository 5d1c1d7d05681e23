"""Pearl's π and λ messages (Fusion, propagation and structuring in belief networks, 1986).

Each arc from a parent U to a child X carries two messages, both over the states of U:

- The π message goes down, from U to X. It sums up the findings on U's side of the arc.
- The λ message goes up, from X to U. It is the likelihood of the findings on X's side.

From the messages that it has received, a variable X with parents U1, ..., Un works out

    π(x) = the sum over u1, ..., un of P(x | u1, ..., un) times the π message for each ui
    λ(x) = the weight that X's own finding gives to x, times the λ message from each child

and its belief is proportional to π(x) λ(x). Its message to a neighbour is made in the same way,
from everything except that neighbour's own message.

`Region` is the graph along which messages travel, and `Messages` stores and computes them. The
order in which they are sent is left to `polytree` and `loopy`.

All tables and messages hold logarithms, so that no state is ever lost to underflow: `+` multiplies
and `log_sum` adds. They also have a leading axis, along which `cutset` works on many instantiations
at once. For the other backends that axis has length 1.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bnframe.plugin import Array, Model, Query
from bnframe_plugins.inference.factors import Factor, log, log_sum

# Stands for a message that has not been sent. It is log 1, and broadcasts to any shape.
_UNIFORM_MESSAGE = np.zeros((1, 1))


class Region:
    """The part of the graph that matters to a query.

    It holds the query's variables and their ancestors. All others are barren, and are left out.

    It has no arc out of a variable whose state is known: one that is observed, is in `cutset` or
    has a single state. Such a variable just selects a slice of each child's table. Dropping these
    arcs is how an observation breaks a loop.

    Attributes:
        variables: The variables of the region, parents first.
        parents: For each variable, its parents along the arcs that remain.
        children: For each variable, its children along the arcs that remain.
    """

    def __init__(self, model: Model, query: Query, cutset: Collection[int] = ()) -> None:
        self.model = model
        self.query = query
        self.variables = model.ancestors(query.variables)

        known = {*query.evidence, *cutset}
        for variable in self.variables:
            if model.cardinalities[variable] == 1:
                known.add(variable)

        self.parents: dict[int, list[int]] = {variable: [] for variable in self.variables}
        self.children: dict[int, list[int]] = {variable: [] for variable in self.variables}
        for child in self.variables:
            for parent in model.parents[child]:
                if parent not in known:
                    self.parents[child].append(parent)
                    self.children[parent].append(child)

    def neighbours(self, variable: int) -> list[int]:
        """The parents and children of a variable."""
        return self.parents[variable] + self.children[variable]

    @cached_property
    def spanning_forest(self) -> dict[int, int | None]:
        """Each variable's neighbour on the way to its root, or None for a root.

        Each connected part has a root, and is searched breadth first, along arcs either way. So a
        variable comes after that neighbour in the dict.
        """
        towards_root: dict[int, int | None] = {}
        for root in self.variables:
            if root in towards_root:
                continue
            towards_root[root] = None
            queue = [root]
            for variable in queue:  # The queue grows as the loop runs.
                for neighbour in self.neighbours(variable):
                    if neighbour not in towards_root:
                        towards_root[neighbour] = variable
                        queue.append(neighbour)
        return towards_root

    @property
    def work(self) -> int:
        """The number of table cells that one round of messages touches."""
        sizes = self.model.cardinalities
        total = 0
        for variable, parents in self.parents.items():
            rows = math.prod([sizes[parent] for parent in parents])
            # A table is read once for π(x), once to take in λ(x), and once for each parent.
            passes = 2 + len(parents)
            total += passes * rows * sizes[variable]
        return total


class Messages:
    """The messages sent so far in a region, and the rules for computing more.

    `instantiations` gives, for each variable of a cutset, an array of its state in every
    instantiation.

    Attributes:
        sent: The message `sent[sender, receiver]`, with axes (instantiation, parent's state). It
            is a π message if the sender is the parent, and a λ message if it is the child.
        tables: Each variable's table, with axes (instantiation, *parents in the region, variable).
        findings: The weight that a variable's own findings give to each of its states, with axes
            (instantiation, variable).
    """

    def __init__(self, region: Region, instantiations: Mapping[int, Any] | None = None) -> None:
        known_states = {
            variable: np.array([state]) for variable, state in region.query.evidence.items()
        }
        if instantiations:
            known_states.update(instantiations)

        self.region = region
        self.sent: dict[tuple[int, int], Array] = {}
        self.tables = _log_tables(region, known_states)
        self.findings = _log_findings(region, known_states)

    def causal(self, variable: int) -> Array:
        """The causal support π(x), proportional to P(x | the findings on the parents' side)."""
        parents = self.region.parents[variable]
        table = self.tables[variable]
        if not parents:
            return table
        weighted = sum(self._pi_from_parents(variable), start=table)
        parent_axes = tuple(range(1, len(parents) + 1))
        return log_sum(weighted, parent_axes)

    def diagnostic(self, variable: int) -> Array:
        """The diagnostic support λ(x), proportional to P(the findings at X and below | x)."""
        return sum(self._lambda_from_children(variable), start=self.findings[variable])

    def belief(self, variable: int) -> Array:
        """The product π(x) λ(x), which is the variable's posterior before it is normalised."""
        return self.causal(variable) + self.diagnostic(variable)

    def family_belief(self, variable: int) -> Array:
        """The belief in a variable and its parents together, with the axes of its table."""
        table = self.tables[variable]
        weighted = table + _along_axis(self.diagnostic(variable), -1, table)
        return sum(self._pi_from_parents(variable), start=weighted)

    def outgoing(self, variable: int, receivers: Collection[int]) -> Iterator[tuple[int, Array]]:
        """Compute a variable's messages to these neighbours, as pairs (receiver, message).

        The caller stores them in `sent`.
        """
        parents = self.region.parents[variable]
        children = self.region.children[variable]

        # The λ message to a parent is P(x | parents) λ(x), times the π messages from the other
        # parents, summed over x and over those other parents.
        if not set(parents).isdisjoint(receivers):
            table = self.tables[variable]
            likelihood = log_sum(table + _along_axis(self.diagnostic(variable), -1, table), -1)
            if len(parents) == 1:
                yield parents[0], likelihood
            else:
                # The axis of x has been summed out, so the π messages drop it too.
                pi_messages = [message[..., 0] for message in self._pi_from_parents(variable)]
                products = _leave_one_out(likelihood, pi_messages)
                for axis, (parent, product) in enumerate(zip(parents, products), start=1):
                    if parent in receivers:
                        other_axes = (*range(1, axis), *range(axis + 1, product.ndim))
                        yield parent, log_sum(product, other_axes)

        # The π message to a child is π(x), times the variable's own finding, times the λ messages
        # from the other children.
        if not set(children).isdisjoint(receivers):
            support = self.causal(variable) + self.findings[variable]
            products = _leave_one_out(support, self._lambda_from_children(variable))
            for child, product in zip(children, products):
                if child in receivers:
                    yield child, product

    def _pi_from_parents(self, variable: int) -> list[Array]:
        """The π message from each parent, laid along that parent's axis of the variable's table."""
        table = self.tables[variable]
        messages = []
        for axis, parent in enumerate(self.region.parents[variable], start=1):
            message = self.sent.get((parent, variable), _UNIFORM_MESSAGE)
            messages.append(_along_axis(message, axis, table))
        return messages

    def _lambda_from_children(self, variable: int) -> list[Array]:
        """The λ message from each child."""
        children = self.region.children[variable]
        return [self.sent.get((child, variable), _UNIFORM_MESSAGE) for child in children]


def rescale(message: Array) -> tuple[Array, Array]:
    """Divide a message by its largest entry. Returns the result and the logarithm of that entry."""
    highest = np.maximum.reduce(message, -1, keepdims=True)
    return message - np.maximum(highest, -1e300), highest[..., 0]  # A message of zeros stays so.


def _log_tables(region: Region, known_states: Mapping[int, Any]) -> dict[int, Array]:
    """Each variable's table, sliced at the states of the parents whose arcs the region dropped."""
    model = region.model
    with np.errstate(divide="ignore"):
        tables = {each: np.log(model.tables[each][np.newaxis]) for each in region.variables}
    for variable, free_parents in region.parents.items():
        if len(free_parents) == len(model.parents[variable]):
            continue
        known_parents = [parent for parent in model.parents[variable] if parent not in free_parents]
        axes = [*known_parents, *free_parents, variable]
        table = Factor(model.family(variable), tables[variable][0]).along(axes)
        # Indexing with an array for each known parent turns their axes into one, the axis of
        # instantiations. A parent that is not in `known_states` has the single state 0.
        states = tuple(known_states.get(parent, [0]) for parent in known_parents)
        tables[variable] = table[states]
    return tables


def _log_findings(region: Region, known_states: Mapping[int, Any]) -> dict[int, Array]:
    """Each variable's weights: 0 for a state that is ruled out, else 1, times any likelihood."""
    likelihood = region.query.likelihood
    no_findings = {size: np.zeros((1, size)) for size in set(region.model.cardinalities)}
    findings = {}
    for variable in region.variables:
        size = region.model.cardinalities[variable]
        if variable in known_states:
            is_known_state = np.arange(size) == known_states[variable][:, np.newaxis]
            finding = np.where(is_known_state, 0.0, -np.inf)
        else:
            finding = no_findings[size]
        if variable in likelihood:
            finding = finding + log(likelihood[variable])
        findings[variable] = finding
    return findings


def _along_axis(message: Array, axis: int, table: Array) -> Array:
    """Reshape a message to broadcast against a table, with its states along the given axis."""
    shape = [len(message)] + [1] * (table.ndim - 1)
    shape[axis] = message.shape[1]
    return message.reshape(shape)


def _leave_one_out(start: Array, terms: Sequence[Array]) -> Iterator[Array]:
    """For each term in turn, yield `start` plus all the other terms.

    Subtracting the term from the total would fail where it is -inf. Instead, the sum of the
    earlier terms is added to the sum of the later ones, which also takes linear time.
    """
    sums_of_later = list(itertools.accumulate(reversed(terms[1:])))
    sum_of_earlier = start
    for term in terms[:-1]:
        yield sum_of_earlier + sums_of_later.pop()
        sum_of_earlier = sum_of_earlier + term
    yield sum_of_earlier
