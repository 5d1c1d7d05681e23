"""The order in which the frontier takes in a slice's factors, which decides how large it grows.

The best order is as hard to find as a graph's pathwidth. A greedy order serves a small slice, and a
larger one gets a beam search.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from bnframe.dynamic.template import Lagged

_SMALL = 2000  # cells in all the operations of a slice, below which a search would not repay itself
_BEAM_WORK = 20_000  # the beam's width times the number of factors
_WIDEST_BEAM = 300


class Factor(NamedTuple):
    """A table, whose variable `new` joins the frontier, or else weights that differ by row."""

    scope: tuple[Lagged, ...]
    new: Lagged | None
    offset: int


class _Partial(NamedTuple):
    """Some factors in an order. `taken` and `ready` have a bit for each factor."""

    order: tuple[int, ...]
    taken: int
    ready: int
    cells: int  # in the frontier that they leave
    work: int  # the cells that their operations visit


@lru_cache(maxsize=64)  # EM asks again at every iteration.
def best_order(
    factors: tuple[Factor, ...],
    entering: tuple[Lagged, ...],
    leaving: tuple[Lagged, ...],
    sizes: tuple[int, ...],
) -> list[Factor]:
    """The factors in an order that has each variable's table before any other use of it."""
    search = _Search(factors, entering, leaving, sizes)
    best = search.run(width=1)
    if best.work > _SMALL:
        width = min(_BEAM_WORK // len(factors) + 1, _WIDEST_BEAM)
        best = min(best, search.run(width), key=lambda each: each.work)
    return [factors[place] for place in best.order]


class _Search:
    def __init__(
        self,
        factors: Sequence[Factor],
        entering: Sequence[Lagged],
        leaving: Sequence[Lagged],
        sizes: Sequence[int],
    ) -> None:
        self._factors = factors
        self._sizes = sizes
        self._entering_cells = math.prod(sizes[member.process] for member in entering)
        # A variable that leaves the slice has a use that is never taken.
        self._uses = dict.fromkeys(leaving, 1 << len(factors))
        for place, factor in enumerate(factors):
            for member in factor.scope:
                self._uses[member] = self._uses.get(member, 0) | 1 << place
        tables = {factor.new: 1 << place for place, factor in enumerate(factors)}
        self._needs = [
            sum(tables.get(member, 0) for member in factor.scope if member != factor.new)
            for factor in factors
        ]

    def run(self, width: int) -> _Partial:
        """Extend the orders one factor at a time, and keep those that look the cheapest."""
        ready = sum(1 << place for place, needs in enumerate(self._needs) if not needs)
        beam = [_Partial((), 0, ready, self._entering_cells, 0)]
        for remaining in reversed(range(len(self._factors))):
            extended: dict[int, _Partial] = {}
            for partial in beam:
                for each in self._extensions(partial):
                    if each.taken not in extended or each.work < extended[each.taken].work:
                        extended[each.taken] = each
            beam = sorted(extended.values(), key=lambda each: each.work + remaining * each.cells)
            beam = [self._with_ready(each) for each in beam[:width]]
        return beam[0]

    def _extensions(self, partial: _Partial) -> list[_Partial]:
        found = []
        for place in _bits(partial.ready):
            factor, taken = self._factors[place], partial.taken | 1 << place
            visited = cells = partial.cells * (self._sizes[factor.new.process] if factor.new else 1)
            for member in factor.scope:
                if not self._uses[member] & ~taken:
                    cells //= self._sizes[member.process]
            ready = partial.ready & ~taken
            extension = _Partial(
                (*partial.order, place), taken, ready, cells, partial.work + visited
            )
            if cells <= partial.cells:  # A factor that adds nothing to the frontier need not wait.
                return [extension]
            found.append(extension)
        return found

    def _with_ready(self, partial: _Partial) -> _Partial:
        """The same, with the factors that its latest variable has made ready."""
        new = self._factors[partial.order[-1]].new
        ready = partial.ready
        for place in _bits(self._uses[new] & ~partial.taken if new else 0):
            if place < len(self._factors) and not self._needs[place] & ~partial.taken:
                ready |= 1 << place
        return partial._replace(ready=ready)


def _bits(number: int) -> list[int]:
    places = []
    while number:
        places.append((number & -number).bit_length() - 1)
        number &= number - 1
    return places
