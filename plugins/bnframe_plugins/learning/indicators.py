"""Kernels that find a family's log-likelihood with each further parent, in one pass over the rows.

Each row is held as indicators: one bit for each state of each candidate parent, which is set if the
row has that state. Adding a row's bits to the counters of its cell in the family's table counts it
for all the candidates at once. A candidate's first state has no bit, as it follows by subtraction.
Equal rows are merged, and counted as often as they were repeated.

With f(n) = n log n, a family's log-likelihood is Σ f(N(x, u)) - Σ f(N(u)). A further parent splits
each of those counts by its own states.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from bnframe.plugin import kernel

WORD_BITS = 64
_MAX_COUNT = 2**16 - 1  # The counters have 16 bits, so that many fit in a register.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplier for hashing


def merge_equal_rows(codes: Any) -> tuple[Any, Any]:
    """Fewer rows, and how often each is repeated. `codes` has the states by variable and row."""
    return _merge_neighbours(codes, np.argsort(_hashes(codes)))  # type: ignore[no-any-return]


@kernel
def _hashes(codes: Any) -> Any:
    hashes = np.zeros(codes.shape[1], np.uint64)
    for states in codes:
        for row in range(len(states)):
            hashes[row] = hashes[row] * _GOLDEN_RATIO + np.uint64(states[row])
    return hashes


@kernel
def _merge_neighbours(codes: Any, order: Any) -> Any:
    """Merge the equal rows that follow one another in an order."""
    differs = np.zeros(len(order), np.bool_)
    for states in codes:
        for place in range(1, len(order)):
            differs[place] |= states[order[place]] != states[order[place - 1]]
    kept, repeats = np.empty_like(order), np.zeros(len(order), np.uint16)
    last = -1
    for place in range(len(order)):
        if last < 0 or differs[place] or repeats[last] == _MAX_COUNT:
            last += 1
            kept[last] = order[place]
        repeats[last] += 1
    merged = np.empty((len(codes), last + 1), codes.dtype)
    for variable in range(len(codes)):
        for row in range(last + 1):
            merged[variable, row] = codes[variable, kept[row]]
    return merged, repeats[: last + 1].copy()


@kernel
def indicator_words(codes: Any, sizes: Any, candidates: Any, word_count: int) -> Any:
    """Some candidates' bits, by row and word. `codes` has all states, by variable and row."""
    words = np.zeros((word_count, codes.shape[1]), np.uint64)
    first_bit = 0
    for candidate in candidates:
        for row in range(codes.shape[1]):
            state = codes[candidate, row]
            if state > 0:
                bit = np.uint64(first_bit + state - 1)
                words[bit // WORD_BITS, row] |= np.uint64(1) << np.uint64(bit % WORD_BITS)
        first_bit += sizes[candidate] - 1
    return np.ascontiguousarray(words.T)


@kernel
def log_likelihoods(
    codes: Any,
    repeats: Any,
    sizes: Any,
    n_log_n: Any,
    family: Any,
    words: Any,
    owners: Any,
    extended: Any,
) -> float:
    """A family's log-likelihood. `extended` gets that with each candidate as a further parent.

    `family` lists the parents and then the child, and `n_log_n` is f for each number of rows.
    `words` are the candidates' indicators, and `owners` says which candidate each bit is of.
    """
    cells, totals = _cells_of_rows(codes, repeats, sizes, family)
    places = np.cumsum(totals > 0) - 1  # Only the cells that occur get counters.
    counts = _count_bits(words, repeats, cells, places)

    extended[:] = 0
    log_likelihood = 0.0
    child_size = sizes[family[-1]]
    configuration_counts = np.zeros(counts.shape[1], np.uint32)
    by_bit, rest = np.zeros(len(owners)), np.empty(len(extended), np.uint32)
    for first_cell in range(0, len(totals), child_size):
        configuration_total = 0
        for cell in range(first_cell, first_cell + child_size):
            if totals[cell]:
                cell_counts = counts[places[cell]]
                log_likelihood += n_log_n[totals[cell]]
                _add_terms(1.0, n_log_n, totals[cell], cell_counts, owners, rest, by_bit, extended)
                configuration_total += totals[cell]
                configuration_counts += cell_counts
        if configuration_total:
            total = configuration_total
            log_likelihood -= n_log_n[total]
            _add_terms(-1.0, n_log_n, total, configuration_counts, owners, rest, by_bit, extended)
            configuration_counts[:] = 0
    for bit in range(len(owners)):
        extended[owners[bit]] += by_bit[bit]
    return log_likelihood


@kernel
def _cells_of_rows(codes: Any, repeats: Any, sizes: Any, family: Any) -> Any:
    """Each row's cell in a family's table, and the number of rows in each cell."""
    cells = np.zeros(codes.shape[1], np.uint32)
    cell_count = 1
    for variable in family:
        size = np.uint32(sizes[variable])
        for row in range(len(cells)):
            cells[row] = cells[row] * size + np.uint32(codes[variable, row])
        cell_count *= sizes[variable]
    totals = np.zeros(cell_count, np.int64)
    for row in range(len(cells)):
        totals[cells[row]] += repeats[row]
    return cells, totals


@kernel
def _count_bits(words: Any, repeats: Any, cells: Any, places: Any) -> Any:
    """How many rows have each bit, by the place of their cell."""
    shape = (places[-1] + 1, words.shape[1] * WORD_BITS)
    counts, counters = np.zeros(shape, np.uint32), np.zeros(shape, np.uint16)
    row = 0
    while row < len(words):
        row = _fill_counters(counters, words, repeats, cells, places, row)
        counts += counters
        counters[:] = 0
    return counts


@kernel
def _fill_counters(
    counters: Any, words: Any, repeats: Any, cells: Any, places: Any, first_row: int
) -> int:
    """Count rows until a counter could overflow, and return the first row that is not counted.

    This loop must assign no array. numba would count references to it at each row, which takes
    several times as long as the work does.
    """
    room = _MAX_COUNT
    for row in range(np.uint64(first_row), np.uint64(len(words))):
        amount = repeats[row]
        if amount > room:
            return np.intp(row)  # type: ignore[return-value]
        room -= amount
        start = places[cells[row]] * counters.shape[1]
        for word in range(words.shape[1]):
            _add_bits(counters, start + word * WORD_BITS, words[row, word], amount)
    return len(words)


@kernel
def _add_terms(
    sign: float,
    n_log_n: Any,
    total: int,
    counts: Any,
    owners: Any,
    rest: Any,
    by_bit: Any,
    by_candidate: Any,
) -> None:
    """Add f of each bit's count to `by_bit`, and f of each first state's to `by_candidate`."""
    rest[:] = total
    for bit in range(len(owners)):
        by_bit[bit] += sign * n_log_n[counts[bit]]
        rest[owners[bit]] -= counts[bit]
    for candidate in range(len(rest)):
        by_candidate[candidate] += sign * n_log_n[rest[candidate]]


def _generate_add_bits(_: Any, counters: Any, start: Any, word: Any, amount: Any) -> Any:
    """Add an amount to the counter of each bit that is set in a word, with SIMD instructions."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(16), WORD_BITS)
        zeros = amounts = ir.Constant(vector, None)
        for bit in range(WORD_BITS):
            amounts = builder.insert_element(amounts, arguments[3], ir.IntType(32)(bit))
        bits = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), WORD_BITS))

        first = context.make_array(counters)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), vector.as_pointer())
        before = builder.load(address, align=2, typ=vector)
        builder.store(builder.add(before, builder.select(bits, amounts, zeros)), address, align=2)
        return context.get_dummy_value()

    return types.none(counters, types.intp, types.uint64, types.uint16), generate


_add_bits: Any = intrinsic(_generate_add_bits)
