"""Lays out the operations of the frontier algorithm for each slice, as its kernels read them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bnframe.core.distributions import full_table
from bnframe.core.limits import check_table_size
from bnframe.core.tables import Array
from bnframe.dynamic.frontier_kernels import NONE, ONE
from bnframe.dynamic.frontier_order import Factor, best_order
from bnframe.dynamic.template import Lagged, Node, Template

_OPERATION = np.dtype(
    [
        (name, np.int64)
        for name in (
            # These are set by the plan.
            "process",  # the new variable, or NONE
            "offset",  # of the factor in the numbers
            "row_stride",  # from one row's factor to the next, which is 0 for a table
            "first_member",
            "end_member",
            "marginal",  # the first of the new variable's columns among the marginals, or NONE
            # These say where its input and output lie in the history, and its indices.
            "input",
            "output",
            "first_index",
            # These are set by the kernels, for the row at hand.
            "is_cut",
            "base",
            "first_state",
            "inputs",
            "outputs",
            "states",
            "factor_stride",
            "output_stride",
            "passed",  # how many neighbouring cells share a factor, and stay neighbours
            "summed",  # how many neighbouring cells go into one
        )
    ]
)
_MEMBER = np.dtype(
    [
        (name, np.int64)
        for name in ("process", "lag", "states", "stride", "is_new", "is_kept", "is_blank")
    ]
)


class FrontierPlan:
    """The operations for a template. Each takes in one factor, and sums out what is then finished.

    The `numbers` of a run begin with the `tables`. Then come `width` weights for each row: those of
    the processes in `weighed`, which have likelihoods, and those of each Gaussian that has discrete
    parents, for every combination of their states.

    Attributes:
        table_cells: For each slice and discrete process, where its table is among the `tables`.
        weight_columns: For each process that has weights, which of a row's they are.
        marginal_columns: For each discrete target, which of a row's marginals are its own.
    """

    def __init__(
        self, template: Template, targets: Sequence[int], weighed: Collection[int]
    ) -> None:
        self._template = template
        self._weighed = weighed
        self.tables, self.table_cells = self._lay_out_tables()
        with np.errstate(divide="ignore"):
            self.log_tables = np.log(self.tables)
        self.weight_columns, self.width = _end_to_end(self._weight_counts())
        sizes = {target: template.sizes[target] for target in targets if template.sizes[target]}
        self.marginal_columns, self.marginal_width = _end_to_end(sizes)

        self._operations: list[tuple[int, ...]] = []
        self._members: list[tuple[int, ...]] = []
        starts = [0]
        for number in range(len(template.slices)):
            self._add_slice(number)
            starts.append(len(self._operations))
        self.starts = np.array(starts)
        self.operations = np.array(self._operations, _OPERATION)
        self.members = np.array(self._members, _MEMBER)

    def _lay_out_tables(self) -> tuple[Array, dict[tuple[int, int], slice]]:
        names, sizes = self._template.names, self._template.sizes
        tables = [np.ones(ONE + 1)]
        cells, count = {}, len(tables[0])
        for number, node in self._template.nodes():
            size = sizes[node.process]
            if not size:
                continue
            if node.distribution is None:
                check_table_size(names[node.process], (size, size), count)
                table = np.eye(size)
            else:
                check_table_size(names[node.process], node.distribution.shape, count)
                table = full_table(names[node.process], node.distribution)
            tables.append(np.asarray(table).ravel())
            cells[number, node.process] = slice(count, count + table.size)
            count += table.size
        return np.concatenate(tables), cells

    def _weight_counts(self) -> dict[int, int]:
        sizes = self._template.sizes
        counts = {process: sizes[process] for process in sorted(self._weighed)}
        for _, node in self._template.nodes():
            if not sizes[node.process]:
                combinations = self._cells(self._discrete_parents(node))
                counts[node.process] = max(counts.get(node.process, 0), combinations)
        return counts

    def _factors(self, number: int) -> list[Factor]:
        factors = []
        for node in self._template.slices[number]:
            itself = Lagged(node.process, 0)
            is_discrete = self._template.sizes[node.process] > 0
            if is_discrete:
                offset = self.table_cells[number, node.process].start
                factors.append(Factor((*node.parents, itself), itself, offset))
            if node.process in self.weight_columns:
                offset = len(self.tables) + self.weight_columns[node.process].start
                scope = (itself,) if is_discrete else self._discrete_parents(node)
                factors.append(Factor(scope, None, offset))
        return factors or [Factor((), None, ONE)]

    def _add_slice(self, number: int) -> None:
        entering = self._discrete(self._template.entering(number))
        leaving = self._discrete(self._template.leaving(number))
        factors = best_order(tuple(self._factors(number)), entering, leaving, self._template.sizes)
        uses = Counter([*leaving, *(member for factor in factors for member in factor.scope)])
        frontier = set(entering)
        for factor in factors:
            uses.subtract(factor.scope)
            members = frontier | set(factor.scope)
            frontier = {member for member in members if uses[member]}
            self._add_operation(factor, members, frontier)

    def _add_operation(self, factor: Factor, members: set[Lagged], kept: set[Lagged]) -> None:
        strides = {}
        for axis, member in enumerate(factor.scope):
            strides[member] = self._cells(factor.scope[axis + 1 :])
        first_member = len(self._members)
        # Every message has its axes in sorted order, which a step forward in time does not change.
        for member in sorted(members, reverse=True):
            states, stride = self._template.sizes[member.process], strides.get(member, 0)
            self._members.append((*member, states, stride, member == factor.new, member in kept, 0))

        process = factor.new.process if factor.new else NONE
        row_stride = self.width if factor.offset >= len(self.tables) else 0
        marginal = (
            self.marginal_columns[process].start if process in self.marginal_columns else NONE
        )
        fields = process, factor.offset, row_stride, first_member, len(self._members), marginal
        self._operations.append((*fields, *[0] * (len(_OPERATION.names or ()) - len(fields))))

    def _discrete(self, members: Sequence[Lagged]) -> tuple[Lagged, ...]:
        return tuple(member for member in members if self._template.sizes[member.process])

    def _discrete_parents(self, node: Node) -> tuple[Lagged, ...]:
        return self._discrete(node.parents)

    def _cells(self, members: Sequence[Lagged]) -> int:
        return math.prod(self._template.sizes[member.process] for member in members)


def _end_to_end(lengths: dict[int, int]) -> tuple[dict[int, slice], Any]:
    """Places for runs of these lengths, one after another, and their total length."""
    places, total = {}, 0
    for key, length in lengths.items():
        places[key] = slice(total, total + length)
        total += length
    return places, total
