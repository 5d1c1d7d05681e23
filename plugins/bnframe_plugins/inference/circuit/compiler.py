"""Compiles a contraction tree by running it on the positions of the tables' non-zero entries.

1. From the leaves up, record each product as a step, with a term wherever neither operand is
   always zero (`_Recorder`).
2. From the root down, give slots to just the entries that can affect the root, and join each
   step's terms into runs (`_Assembler`).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.plugin import Model
from bnframe_plugins.inference.circuit import assembly
from bnframe_plugins.inference.circuit.axes import axis_ranks
from bnframe_plugins.inference.circuit.contraction import Tensor, cells, contraction_order
from bnframe_plugins.inference.circuit.layout import (
    DOT,
    PRODUCT,
    SCALE,
    SCATTERED,
    STRIDES,
    Circuit,
)
from bnframe_plugins.inference.planning import Plan

# A step whose runs are shorter than this on average is left as single terms, because so short a
# loop costs more to start than it saves.
_MIN_RUN_LENGTH = 4

_BYTES_PER_TERM = 24

# A limit on any memory budget, which keeps the number of terms within 32-bit integers.
_MAX_BYTES = 2**35

# Passed to a kernel of `assembly` to make it count rows and not write them.
_NO_TERMS = np.empty((0, 3), np.int32)
_NO_RUNS = np.empty((0, 4), np.uint32)


@dataclass(eq=False, slots=True)
class _Tensor:
    """A variable's indicators, a table, or the result of a step.

    Attributes:
        scope: The variables along its axes.
        numbers: A flat table that numbers the entries that can be non-zero, with -1 for the others.
        count: How many entries can be non-zero.
        indicator_of: For indicators, their variable.
        table_places: For a table, each numbered entry's place in all tables laid end to end.
        slots: Each numbered entry's slot, or -1 if it cannot affect the root.
        slot_range: Where its slots start and end.
        consumer: The number of the step that reads it, or -1 for the root.

    The last three are set by `_Assembler`.
    """

    scope: tuple[int, ...]
    numbers: Any
    count: int
    indicator_of: int | None = None
    table_places: Any = None
    slots: Any = None
    slot_range: tuple[int, int] = (0, 0)
    consumer: int = -1


@dataclass(slots=True)
class _Step:
    """A product of two tensors. Each row of `terms` has the entries' numbers (out, left, right)."""

    kind: int
    out: _Tensor
    left: _Tensor
    right: _Tensor
    terms: Any


def compile_circuit(
    model: Model, variables: Sequence[int], plan: Plan, max_memory: int, keep_zeros: bool = False
) -> Circuit:
    """The circuit of these variables, which must include their own ancestors.

    With `keep_zeros`, table entries that are 0 stay in the circuit, and so have derivatives.
    """
    is_dropped = np.concatenate([table.ravel() for table in model.tables]) == 0
    if keep_zeros:
        is_dropped[:] = False
    products = contraction_order(model, variables, plan)
    recorder = _Recorder(model, products, plan, max_memory)
    recorder.record(is_dropped)
    assembler = _Assembler(model, recorder.entry_count)
    return assembler.assemble(products, recorder.steps, np.flatnonzero(is_dropped))


class _Recorder:
    """Runs the products of a contraction tree without numbers.

    Attributes:
        steps: The products that it took, in order.
        entry_count: The number of table entries that they read.
    """

    def __init__(
        self, model: Model, products: Sequence[Tensor], plan: Plan, max_memory: int
    ) -> None:
        self.steps: list[_Step] = []
        self.entry_count = 0
        self._model = model
        self._products = products
        self._plan = plan
        self._max_memory = min(max_memory, _MAX_BYTES)
        self._sizes = model.cardinalities
        self._position = {variable: place for place, variable in enumerate(plan.separators)}
        self._ranks = axis_ranks(products, self._sizes)
        self._term_count = 0

    def record(self, is_dropped: Any) -> None:
        """Take the products in order, until a single number is left.

        `is_dropped` tells which entries to leave out, for all tables laid end to end.
        """
        starts = [0, *itertools.accumulate(table.size for table in self._model.tables)]
        results: dict[Tensor, _Tensor] = {}
        for product in self._products:
            operands = []
            for operand in product.operands:
                if operand.table_of is not None:
                    table = self._table(operand.table_of, starts[operand.table_of], is_dropped)
                    self.entry_count += table.count
                    operands.append(table)
                elif operand.indicators_of is not None:
                    operands.append(self._indicators(operand.indicators_of))
                else:
                    operands.append(results.pop(operand))
            left, right = operands
            results[product] = self._multiply(left, right, product.scope)

    def _table(self, variable: int, start: int, is_dropped: Any) -> _Tensor:
        """The tensor of a table, which begins at `start` in all tables laid end to end."""
        family = [member for member in self._model.family(variable) if self._sizes[member] > 1]
        scope = tuple(sorted(family, key=self._axis_order))
        shape = [self._sizes[member] for member in family]
        places = start + np.arange(math.prod(shape)).reshape(shape)
        places = places.transpose([family.index(member) for member in scope]).ravel()
        numbers = -is_dropped[places].astype(np.int32)  # -1 where dropped, and 0 elsewhere.
        count = assembly.number_marked(numbers, 0)
        return _Tensor(scope, numbers, count, table_places=places[numbers >= 0])

    def _indicators(self, variable: int) -> _Tensor:
        """The tensor of a variable's indicators. A variable with one state needs no axis."""
        size = self._sizes[variable]
        scope = (variable,) if size > 1 else ()
        return _Tensor(scope, np.arange(size, dtype=np.int32), size, indicator_of=variable)

    def _multiply(self, left: _Tensor, right: _Tensor, kept: frozenset[int]) -> _Tensor:
        """Record the product, summed over every variable that is not `kept`."""
        variables = sorted({*left.scope, *right.scope}, key=self._axis_order)
        out_scope = tuple(variable for variable in variables if variable in kept)

        # Runs go along the last variable. In every kind of run, the left operand advances.
        if variables and variables[-1] not in left.scope:
            left, right = right, left
        kind = _kind_of_run(variables, out_scope, right.scope)
        loops = _loop_order(variables, out_scope, left.scope, right.scope)
        shape, strides = self._grid(loops, out_scope, left.scope, right.scope)

        # The first pass finds which results can be non-zero, and the second lists their terms.
        numbers = np.full(cells(out_scope, self._sizes), -1, np.int32)
        count = assembly.list_terms(shape, strides, numbers, left.numbers, right.numbers, _NO_TERMS)
        self._term_count += count
        self._plan.check(self._model, _BYTES_PER_TERM * self._term_count, self._max_memory)
        out = _Tensor(out_scope, numbers, assembly.number_marked(numbers, 0))
        terms = np.empty((count, 3), np.int32)
        assembly.list_terms(shape, strides, numbers, left.numbers, right.numbers, terms)

        left.numbers = right.numbers = None  # They are not needed again, and may be large.
        self.steps.append(_Step(kind, out, left, right, terms))
        return out

    def _grid(self, loops: Sequence[int], *scopes: Sequence[int]) -> tuple[Any, Any]:
        """The length of each loop, and how far its variable moves in a table with each scope."""
        if not loops:
            return np.array([1]), np.zeros((1, len(scopes)), int)
        shape = np.array([self._sizes[variable] for variable in loops])
        strides = np.zeros((len(loops), len(scopes)), int)
        for column, scope in enumerate(scopes):
            stride = 1
            for variable in reversed(scope):
                strides[loops.index(variable), column] = stride
                stride *= self._sizes[variable]
        return shape, strides

    def _axis_order(self, variable: int) -> tuple[int, ...]:
        """A sort key. All tensors order their axes alike, to make runs long."""
        return *self._ranks[variable], self._position[variable]


def _kind_of_run(variables: Sequence[int], out: Sequence[int], right: Sequence[int]) -> int:
    """The kind of a run along the last variable, which the left operand has."""
    if not variables:
        return PRODUCT
    if variables[-1] not in out:
        return DOT
    if variables[-1] in right:
        return PRODUCT
    return SCALE


def _loop_order(
    variables: list[int], out: Sequence[int], left: Sequence[int], right: Sequence[int]
) -> list[int]:
    """How to nest the loops over the variables of a product, outermost first.

    The last variables that are all in the same tensors stay innermost, where they make one run.
    Variables that are summed out go just outside them, so that their results stay in the cache.
    """
    memberships = [(variable in out, variable in left, variable in right) for variable in variables]
    run_start = len(variables)
    while run_start > 0 and memberships[run_start - 1] == memberships[-1]:
        run_start -= 1
    kept = [variable for variable in variables[:run_start] if variable in out]
    summed = [variable for variable in variables[:run_start] if variable not in out]
    return kept + summed + variables[run_start:]


class _Assembler:
    """Turns recorded steps into the arrays of a circuit, with room for `entry_count` entries."""

    def __init__(self, model: Model, entry_count: int) -> None:
        self._offsets = model.offsets
        self._next_entry_slot = model.offsets[-1]
        self._next_result_slot = model.offsets[-1] + entry_count
        self._indicator_steps = np.full(len(model), -1, np.int64)
        self._entry_places: list[Any] = []

    def assemble(self, products: Sequence[Tensor], steps: list[_Step], zeros: Any) -> Circuit:
        """Make the circuit. This empties `steps`, to free each step's terms as soon as it can."""
        root = steps[-1].out
        root.slots = np.zeros(1, np.int32)
        self._assign_slots(root, consumer=-1)

        encoded = []
        while steps:
            step = steps.pop()
            step.left.slots = np.full(step.left.count, -1, np.int32)
            step.right.slots = np.full(step.right.count, -1, np.int32)
            used = assembly.mark_used(step.terms, step.out.slots, step.left.slots, step.right.slots)
            self._assign_slots(step.left, consumer=len(steps))
            self._assign_slots(step.right, consumer=len(steps))
            kind, runs = _join_into_runs(step, used)
            slot_ranges = (*step.out.slot_range, *step.left.slot_range, *step.right.slot_range)
            encoded.append((kind, step.out.consumer, runs, slot_ranges))

        rows = []
        all_runs = []
        start = 0
        for kind, consumer, runs, slot_ranges in reversed(encoded):
            rows.append((kind, consumer, start, start + len(runs), *slot_ranges))
            all_runs.append(runs)
            start += len(runs)
        return Circuit(
            steps=np.array(rows, np.int64),
            terms=np.concatenate(all_runs),
            indicator_steps=self._indicator_steps,
            offsets=np.array(self._offsets, np.int64),
            entries=np.concatenate(self._entry_places),
            zeros=zeros,
            slots=self._next_result_slot,
            products=products,
        )

    def _assign_slots(self, tensor: _Tensor, consumer: int) -> None:
        """Replace the marks in `tensor.slots` by slots. Indicators have theirs, used or not."""
        variable = tensor.indicator_of
        if variable is not None:
            start, end = self._offsets[variable], self._offsets[variable + 1]
            tensor.slots[:] = range(start, end)
            self._indicator_steps[variable] = consumer
        elif tensor.table_places is not None:
            self._entry_places.append(tensor.table_places[tensor.slots >= 0])
            start = self._next_entry_slot
            end = assembly.number_marked(tensor.slots, start)
            self._next_entry_slot = end
        else:
            start = self._next_result_slot
            end = assembly.number_marked(tensor.slots, start)
            self._next_result_slot = end
        tensor.slot_range = (start, end)
        tensor.consumer = consumer


def _join_into_runs(step: _Step, used_terms: int) -> tuple[int, Any]:
    """A step's final kind, and its rows of `Circuit.terms`."""
    slots = (step.out.slots, step.left.slots, step.right.slots)
    kind = step.kind
    run_count = assembly.list_runs(step.terms, *slots, STRIDES[kind], _NO_RUNS)
    if used_terms < _MIN_RUN_LENGTH * run_count:
        kind = SCATTERED
        run_count = used_terms
    runs = np.zeros((run_count, 4), np.uint32)
    assembly.list_runs(step.terms, *slots, STRIDES[kind], runs)
    return kind, runs
