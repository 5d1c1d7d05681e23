"""Compiles a network by running variable elimination on the positions of its non-zero entries."""

from __future__ import annotations

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.plugin import Model
from bnframe_plugins.inference.circuit import assembly
from bnframe_plugins.inference.circuit.layout import (
    DOT,
    PRODUCT,
    SCALE,
    SCATTERED,
    STRIDES,
    TERMS,
    Circuit,
)
from bnframe_plugins.inference.planning import Plan

_MIN_RUN = 4  # a shorter loop costs more to start than it saves
_PARTNERS = 12  # tensors to try, so that a hub's bucket stays linear work
_BYTES_PER_TERM = 24
_NO_TERMS = np.empty((0, 3), np.int32)
_NO_RUNS = np.empty((0, 4), np.uint32)


@dataclass(eq=False, slots=True)
class _Tensor:
    """An indicator, a table or a result, of which `count` entries can be other than zero."""

    scope: tuple[int, ...]
    numbers: Any
    """A dense table of the entries' numbers, with -1 for a zero."""
    count: int
    variable: int | None = None
    """For an indicator, whose it is."""
    places: Any = None
    """For a table, each entry's place in all the tables laid end to end."""
    slots: Any = None
    span: tuple[int, int] = (0, 0)
    consumer: int = -1


@dataclass(slots=True)
class _Step:
    kind: int
    out: _Tensor
    left: _Tensor
    right: _Tensor
    terms: Any


def compiled(
    model: Model, variables: Sequence[int], plan: Plan, max_memory: int, keep_zeros: bool = False
) -> Circuit:
    """The circuit of these variables, which must include their own ancestors."""
    return _Compiler(model, plan, max_memory).run(variables, keep_zeros)


class _Compiler:
    def __init__(self, model: Model, plan: Plan, max_memory: int) -> None:
        self._model, self._plan, self._max_memory = model, plan, max_memory
        self._sizes = model.cardinalities
        self._position = dict(zip(plan.separators, itertools.count()))
        # All tensors order their axes alike, with the longest last, to make runs long.
        self._rank = {v: (self._sizes[v], place) for v, place in self._position.items()}
        self._holders: Counter[int] = Counter()
        self._steps: list[_Step] = []
        self._terms = 0

    def run(self, variables: Sequence[int], keep_zeros: bool) -> Circuit:
        starts = [0, *itertools.accumulate(table.size for table in self._model.tables)]
        zero = np.concatenate([table.ravel() for table in self._model.tables]) == 0
        zero &= not keep_zeros
        leaves = [(self._table(v, starts[v], zero), self._indicator(v)) for v in variables]
        for tensor in itertools.chain(*leaves):
            self._holders.update(tensor.scope)

        buckets: dict[int | None, list[_Tensor]] = {v: [] for v in (*self._plan.separators, None)}

        def put(tensor: _Tensor) -> None:
            home = min(tensor.scope, key=self._position.__getitem__, default=None)
            bisect.insort(buckets[home], tensor, key=lambda other: -other.numbers.size)

        for table, indicator in leaves:
            put(self._multiply(table, indicator))
        for bucket in buckets.values():
            while len(bucket) > 1:
                smallest = bucket.pop()
                places = range(len(bucket) - 1, max(len(bucket) - _PARTNERS, 0) - 1, -1)
                place = min(places, key=lambda p: self._cells({*smallest.scope, *bucket[p].scope}))
                put(self._multiply(bucket.pop(place), smallest))
        return self._assembled(sum(table.count for table, _ in leaves), np.flatnonzero(zero))

    def _table(self, variable: int, start: int, zero: Any) -> _Tensor:
        family = [member for member in self._model.family(variable) if self._sizes[member] > 1]
        scope = tuple(sorted(family, key=self._rank.__getitem__))
        places = start + np.arange(self._cells(family)).reshape([self._sizes[v] for v in family])
        places = places.transpose([family.index(member) for member in scope]).ravel()
        numbers = -zero[places].astype(np.int32)
        return _Tensor(scope, numbers, assembly.number(numbers, 0), places=places[numbers >= 0])

    def _indicator(self, variable: int) -> _Tensor:
        size = self._sizes[variable]
        scope = (variable,) if size > 1 else ()
        return _Tensor(scope, np.arange(size, dtype=np.int32), size, variable)

    def _multiply(self, left: _Tensor, right: _Tensor) -> _Tensor:
        """The product, summed over every variable that no other tensor has."""
        self._holders.subtract(left.scope + right.scope)
        union = sorted({*left.scope, *right.scope}, key=self._rank.__getitem__)
        scope = tuple(variable for variable in union if self._holders[variable])
        self._holders.update(scope)
        if union and union[-1] not in left.scope:
            left, right = right, left
        scopes = (scope, left.scope, right.scope)
        roles = [tuple(variable in own for own in scopes) for variable in union]
        # The last axes with the same role make a run; sums go just outside it, for the cache.
        run = len(list(itertools.takewhile(lambda role: role == roles[-1], reversed(roles))))
        loops = sorted(union[: len(union) - run], key=lambda v: v not in scope) + union[-run:]
        shape = np.array([self._sizes[variable] for variable in loops] or [1])
        steps = [self._strides(own) for own in scopes]
        strides = np.array([[own.get(v, 0) for own in steps] for v in loops] or [[0, 0, 0]])

        numbers = np.full(self._cells(scope), -1, np.int32)
        count = assembly.join(shape, strides, numbers, left.numbers, right.numbers, _NO_TERMS)
        self._terms += count
        self._plan.check(self._model, _BYTES_PER_TERM * self._terms, min(self._max_memory, 2**35))
        out = _Tensor(scope, numbers, assembly.number(numbers, 0))
        terms = np.empty((count, 3), np.int32)
        assembly.join(shape, strides, numbers, left.numbers, right.numbers, terms)
        left.numbers = right.numbers = None
        kept, _, shared = roles[-1] if roles else (True, True, True)
        self._steps.append(
            _Step(DOT if not kept else PRODUCT if shared else SCALE, out, left, right, terms)
        )
        return out

    def _assembled(self, table_entries: int, zeros: Any) -> Circuit:
        """Give slots, from the root down, to just the entries that can reach the root."""
        offsets = np.array(self._model.offsets, np.int64)
        next_entry = int(offsets[-1])
        root = self._steps[-1].out
        root.slots = np.full(1, next_entry + table_entries, np.int32)
        root.span = (next_entry + table_entries, next_entry + table_entries + 1)
        next_result = root.span[1]
        first_steps = np.full(len(self._model), -1, np.int64)
        rows, runs, entries = [], [], []
        while self._steps:
            step = self._steps.pop()
            out, operands = step.out, (step.left, step.right)
            marks = [np.full(operand.count, -1, np.int32) for operand in operands]
            count = assembly.mark_used(step.terms, out.slots, marks[0], marks[1])
            for operand, slots in zip(operands, marks):
                operand.slots = slots
                operand.consumer = len(self._steps)
                if (variable := operand.variable) is not None:
                    operand.span = self._model.offsets[variable], self._model.offsets[variable + 1]
                    slots[:] = range(*operand.span)
                    first_steps[variable] = len(self._steps)
                elif operand.places is not None:
                    entries.append(operand.places[slots >= 0])
                    operand.span = next_entry, (next_entry := assembly.number(slots, next_entry))
                else:
                    operand.span = next_result, (next_result := assembly.number(slots, next_result))
            listed = (step.terms, out.slots, marks[0], marks[1])
            kind = step.kind
            length = assembly.encode(*listed, STRIDES[step.kind], _NO_RUNS)
            if count < _MIN_RUN * length:
                kind, length = SCATTERED, count
            runs.append(np.zeros((length, 4), np.uint32))
            assembly.encode(*listed, STRIDES[kind], runs[-1])
            rows.append(
                (kind, out.consumer, 0, length, *out.span, *step.left.span, *step.right.span)
            )
        steps = np.array(rows[::-1], np.int64)
        ends = steps[:, TERMS + 1].cumsum()
        steps[:, TERMS], steps[:, TERMS + 1] = ends - steps[:, TERMS + 1], ends
        terms = np.concatenate(runs[::-1])
        return Circuit(
            steps, terms, first_steps, offsets, np.concatenate(entries), zeros, next_result
        )

    def _cells(self, scope: Any) -> int:
        return math.prod(self._sizes[variable] for variable in scope)

    def _strides(self, scope: Sequence[int]) -> dict[int, int]:
        strides, stride = {}, 1
        for variable in reversed(scope):
            strides[variable], stride = stride, stride * self._sizes[variable]
        return strides
