"""The kernels that count families, for every learner.

`count` and `extend` visit each row and add its weight to its cell. `extend_bits` works on a column
of bits for each state: the rows in a cell are the AND of its states' columns, and the processor
counts them 64 at a time. That is faster for small tables, and slower for large ones.
"""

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
        for row in range(len(cells)):
            cells[row] = cells[row] * size + states[row] if (cells[row] | states[row]) >= 0 else -1
    return cells


@kernel
def count(codes: Any, weights: Any, sizes: Any, scope: Any, table: Any) -> None:
    """Add the rows to the flat table over a scope. No weights means a weight of 1 each."""
    cells = _cells(codes, sizes, scope)
    for row in range(len(cells)):
        if cells[row] >= 0:
            table[np.uint32(cells[row])] += weights[row] if len(weights) else 1.0


@kernel
def extend(codes: Any, weights: Any, sizes: Any, family: Any, candidates: Any, tables: Any) -> None:
    """Add the rows to tables[candidate, its state, the family's cell]. Candidate -1 adds none."""
    cells = _cells(codes, sizes, family)
    for place, candidate in enumerate(candidates):
        table, states = tables[place], codes[candidate]
        for row in range(len(cells)):
            state = states[row] if candidate >= 0 else 0
            if (cells[row] | state) >= 0:
                table[np.uint32(state), np.uint32(cells[row])] += (
                    weights[row] if len(weights) else 1.0
                )


def _ctpop(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_ctpop)  # the processor's own count of the bits that are set


@kernel
def extend_bits(bits: Any, offsets: Any, family: Any, candidates: Any, tables: Any) -> None:
    """What `extend` does, for complete rows of weight 1, given a column of bits for each state.

    `masks` gets the rows of each cell of the family, and grows by one variable at a time. It is
    filled from the last state down, since state 0 overwrites the masks that the others start from.
    A candidate's last state is not counted, as it has whatever rows the others leave.
    """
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
                    for word in range(words):
                        new[word] = old[word] & column[word]
            filled *= offsets[variable + 1] - offsets[variable]
        for cell in range(filled):
            mask, total = masks[cell], 0
            for word in range(words):
                total += _popcount(mask[word])
            for place in range(len(candidates) if total else 0):
                candidate, rest = candidates[place], total
                last = offsets[candidate + 1] - offsets[candidate] - 1 if candidate >= 0 else 0
                for state in range(last):
                    column, both = bits[offsets[candidate] + state, start:stop], 0
                    for word in range(words):
                        both += _popcount(mask[word] & column[word])
                    tables[place, state, cell] += both
                    rest -= both
                tables[place, last, cell] += rest
