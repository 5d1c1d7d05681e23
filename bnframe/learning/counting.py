"""The one family counter: kernels over coded rows, and over rows packed one to a bit."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bnframe.hooks.jit import kernel

_WORDS = 256  # of each bit column at a time, so that the masks stay in the cache


@kernel
def _cells(codes: Any, sizes: Any, scope: Any) -> Any:
    """Each row's cell in the table over a scope, or a negative number if it lacks a member."""
    cells = np.zeros(codes.shape[1], np.int32)
    for variable in scope:
        size = np.int32(sizes[variable])
        states = codes[variable]
        for n in range(len(cells)):
            cells[n] = cells[n] * size + states[n] if (cells[n] | states[n]) >= 0 else -1
    return cells


@kernel
def count(codes: Any, weights: Any, sizes: Any, scope: Any, table: Any) -> None:
    """Add the rows to the flat table over a scope. No weights means a weight of 1 each."""
    cells = _cells(codes, sizes, scope)
    for n in range(len(cells)):
        if cells[n] >= 0:
            table[np.uint32(cells[n])] += weights[n] if len(weights) else 1.0


@kernel
def extend(codes: Any, weights: Any, sizes: Any, family: Any, candidates: Any, tables: Any) -> None:
    """Add the rows to tables[candidate, its state, the family's cell]. Candidate -1 is nobody."""
    cells = _cells(codes, sizes, family)
    for place, candidate in enumerate(candidates):
        table, states = tables[place], codes[candidate]
        for n in range(len(cells)):
            state = states[n] if candidate >= 0 else 0
            if (cells[n] | state) >= 0:
                table[np.uint32(state), np.uint32(cells[n])] += weights[n] if len(weights) else 1.0


def _ctpop(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_ctpop)  # the processor's own count of the bits that are set


@kernel
def extend_bits(bits: Any, offsets: Any, family: Any, candidates: Any, tables: Any) -> None:
    """The same for complete rows of weight 1, given a bit column for each state."""
    masks = np.empty((tables.shape[2], min(_WORDS, bits.shape[1])), np.uint64)
    for start in range(0, bits.shape[1], _WORDS):
        stop = min(start + _WORDS, bits.shape[1])
        words, filled = stop - start, 1
        masks[0] = ~np.uint64(0)
        for variable in family[::-1]:
            for state in range(offsets[variable + 1] - offsets[variable] - 1, -1, -1):
                column = bits[offsets[variable] + state, start:stop]
                for cell in range(filled):
                    old, new = masks[cell], masks[state * filled + cell]
                    for w in range(words):
                        new[w] = old[w] & column[w]
            filled *= offsets[variable + 1] - offsets[variable]
        for cell in range(filled):
            mask, total = masks[cell], 0
            for w in range(words):
                total += _popcount(mask[w])
            for place in range(len(candidates) if total else 0):
                candidate, rest = candidates[place], total
                last = offsets[candidate + 1] - offsets[candidate] - 1 if candidate >= 0 else 0
                for state in range(last):
                    column, both = bits[offsets[candidate] + state, start:stop], 0
                    for w in range(words):
                        both += _popcount(mask[w] & column[w])
                    tables[place, state, cell] += both
                    rest -= both
                tables[place, last, cell] += rest
