"""Coded rows, held where they were read: in memory up to a budget, and past it on disk."""

from __future__ import annotations

import math
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import DataError, counted, file_problem
from bnframe.core.queries import Batch, Codes, code_type
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.columns import Columns
from bnframe.rows.coding import encode_block, numbers_in_block
from bnframe.rows.notes import Tally
from bnframe.rows.parts import Block, Part
from bnframe.rows.sources import block_rows
from bnframe.rows.threads import imap

UNWEIGHTED = np.empty(0)
"""The weights of rows that each count once. The kernels need an array, and not None."""

_HUGE_COUNT = 1e15  # a weight from here up hardly varies in a resample, and so is kept


@dataclass(eq=False)
class Chunk:
    """Some rows, as the positions of their states, and as numbers.

    `numbers` has a row for each continuous variable, with NaN where a cell is blank. The codes of
    those variables are all MISSING.

    `key` is the number of their part and their place in it. It seeds any random draws for these
    rows, which are thus the same in whichever process holds them.
    """

    codes: Codes
    weights: Array
    key: tuple[int, ...]
    cardinalities: Sequence[int]
    numbers: Array

    def load(self) -> Chunk:
        return self

    def as_batch(self) -> Batch:
        weights = self.weights if len(self.weights) else None
        return Batch(self.codes, (), weights, dict(zip(self.continuous, self.numbers)))

    def row_weights(self) -> Array:
        """The weight of each row, which is 1 if the table has none."""
        return self.weights if len(self.weights) else np.ones(self.codes.shape[1])

    def only(self, rows: Any) -> Chunk:
        """The rows at these positions."""
        weights = self.weights[rows] if len(self.weights) else UNWEIGHTED
        codes, numbers = self.codes.take(rows, 1), self.numbers.take(rows, 1)
        return replace(self, codes=codes, weights=weights, numbers=numbers)

    def numbers_of(self, variables: Sequence[int]) -> Array:
        """A row of numbers for each of these continuous variables. It must not be changed."""
        if tuple(variables) == self.continuous:
            return self.numbers
        return self.numbers[[self.continuous.index(variable) for variable in variables]]

    @cached_property
    def continuous(self) -> tuple[int, ...]:
        return tuple(variable for variable, size in enumerate(self.cardinalities) if not size)

    @property
    def blanks(self) -> int:
        """The number of blank cells."""
        blank_codes = np.count_nonzero(self.codes < 0) - self.numbers.size
        return int(blank_codes + np.count_nonzero(np.isnan(self.numbers)))

    @cached_property
    def bits(self) -> Any:
        """For each state of each variable, which rows have it, 64 to a word."""
        rows = self.codes.shape[1]
        words, used_bytes = math.ceil(rows / 64), math.ceil(rows / 8)
        bits = np.zeros((sum(self.cardinalities), 8 * words), np.uint8)
        start = 0
        for cells, size in zip(self.codes, self.cardinalities):
            states = np.arange(size, dtype=cells.dtype)[:, None]
            bits[start : start + size, :used_bytes] = np.packbits(cells == states, 1)
            start += size
        return bits.view(np.uint64)


class SpilledChunk:
    """A chunk in a temporary file, which is read for each pass and never mapped into memory."""

    def __init__(self, chunk: Chunk) -> None:
        self._key, self._cardinalities = chunk.key, chunk.cardinalities
        try:
            descriptor, name = tempfile.mkstemp(prefix="bnframe-")
            self._path = Path(name)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                np.save(file, chunk.codes)
                np.save(file, chunk.weights)
                np.save(file, chunk.numbers)
        except OSError as error:
            problem = file_problem("keep coded rows in", tempfile.gettempdir(), error)
            raise DataError(f"{problem}; set TMPDIR to a folder with room") from None

    def load(self) -> Chunk:
        with self._path.open("rb") as file:
            codes, weights, numbers = np.load(file), np.load(file), np.load(file)
        return Chunk(codes, weights, self._key, self._cardinalities, numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpilledChunk, (self.load(),)


@dataclass(eq=False)
class Shard:
    """The chunks that one process holds, and the backend that it has prepared for them.

    `size` is the total weight of the rows, and `blanks` the number of blank cells.
    """

    chunks: list[Chunk | SpilledChunk] = field(default_factory=list)
    rows: int = 0
    size: float = 0
    blanks: int = 0
    tally: Tally = field(default_factory=Tally)
    dispatcher: Dispatcher | None = None
    coded_bytes: int = 0

    def add(self, chunk: Chunk, budget: float) -> None:
        """Take in a chunk, which goes to disk if the shard has outgrown `budget` bytes."""
        rows = chunk.codes.shape[1]
        self.rows += rows
        self.size += float(chunk.weights.sum()) if len(chunk.weights) else rows
        self.blanks += chunk.blanks
        self.coded_bytes += chunk.codes.nbytes + chunk.weights.nbytes + chunk.numbers.nbytes
        self.chunks.append(chunk if self.coded_bytes <= budget else SpilledChunk(chunk))


class _Piece(NamedTuple):
    """Some rows that are yet to be made a chunk. They are the last axis of each array."""

    codes: Codes
    weights: Array
    numbers: Array

    def copy_of(self, rows: slice) -> _Piece:
        return _Piece(
            self.codes[:, rows].copy(), self.weights[rows].copy(), self.numbers[:, rows].copy()
        )


def read_shard(
    variables: Sequence[Variable],
    columns: Columns,
    budget: float,
    parts: Sequence[tuple[int, Part]],
) -> Shard:
    """Code these numbered parts, keeping at most `budget` bytes of each in memory."""
    shard = Shard()
    for chunk in read_chunks(variables, columns, parts, shard.tally):
        shard.add(chunk, budget * len(parts))
    return shard


def read_chunks(
    variables: Sequence[Variable],
    columns: Columns,
    parts: Sequence[tuple[int, Part]],
    tally: Tally,
    label: Callable[[Block, Mapping[str, int]], Array] | None = None,
) -> Iterator[Chunk]:
    """The coded rows. Whatever `label` gives for them comes as a last row of their `numbers`."""
    cardinalities = [len(variable.states) for variable in variables]
    coders = [columns.coder(variable) for variable in variables]
    names = [variable.name if variable.name in columns.names else "" for variable in variables]

    continuous = [position for position, size in enumerate(cardinalities) if not size]

    def encode(pair: Any) -> tuple[_Piece, Tally]:
        block, places = pair
        variable_places = [places.get(name) for name in names]
        codes = encode_block(block, coders, variable_places, code_type(cardinalities))
        observed = numbers_in_block(block, coders, variable_places)
        numbers = np.empty((len(continuous), codes.shape[1]))
        for values, variable in zip(numbers, continuous):
            values[:] = observed.get(variable, np.nan)
        if label is not None:
            numbers = np.vstack([numbers, label(block, places)])
        weights = columns.weights(block, places)
        return _Piece(codes, UNWEIGHTED if weights is None else weights, numbers), block.tally

    rows = 0
    for number, part in parts:
        blocks = imap(encode, columns.blocks(part))
        pieces = _in_equal_pieces(blocks, block_rows(len(variables)), tally)
        for place, (codes, weights, numbers) in enumerate(pieces):
            yield Chunk(codes, weights, (number, place), cardinalities, numbers)
            rows += codes.shape[1]
            progress.report(f"reading: {counted(rows, 'row')}")


def resample_shard(seed: int, shard: Shard) -> Shard:
    """A Poisson bootstrap sample (Oza and Russell, 2001), which needs no count of all the rows.

    Each row is repeated a random number of times, whose mean is 1. A row of weight w stands for w
    cases, each drawn on its own, and so gets a random weight whose mean is w.
    """
    sample = Shard()
    for stored in shard.chunks:
        chunk = stored.load()
        generator = np.random.default_rng([seed, *chunk.key])
        if len(chunk.weights):
            counts = generator.poisson(np.minimum(chunk.weights, _HUGE_COUNT))
            weights = np.where(chunk.weights < _HUGE_COUNT, counts, chunk.weights)
            drawn = replace(chunk, weights=weights)
        else:
            repeats = generator.poisson(1, chunk.codes.shape[1])
            codes, numbers = chunk.codes.repeat(repeats, 1), chunk.numbers.repeat(repeats, 1)
            drawn = replace(chunk, codes=codes, numbers=numbers)
        if drawn.codes.size:
            sample.add(drawn, math.inf)
    return sample


def filter_shard(variable: int, budget: float, shard: Shard) -> Shard:
    """The rows that have a variable, of which at most `budget` bytes are kept in memory."""
    kept = Shard()
    for stored in shard.chunks:
        chunk = stored.load()
        if chunk.cardinalities[variable]:
            rows = np.flatnonzero(chunk.codes[variable] >= 0)
        else:
            rows = np.flatnonzero(~np.isnan(chunk.numbers_of([variable])[0]))
        if len(rows):
            kept.add(chunk.only(rows), budget)
    return kept


def sample_shard(threshold: float, seed: int, shard: Shard) -> list[_Piece]:
    """Some rows of each chunk.

    A row lighter than `threshold` is kept with a chance in proportion to its weight, and then
    weighs `threshold`, so that every sum over the rows keeps its expected value.
    """
    samples = []
    for stored in shard.chunks:
        chunk = stored.load()
        weights = chunk.row_weights()
        generator = np.random.default_rng([seed, *chunk.key])
        is_kept = weights > threshold * generator.random(len(weights))
        kept_weights = np.maximum(weights[is_kept], threshold)
        samples.append(_Piece(chunk.codes[:, is_kept], kept_weights, chunk.numbers[:, is_kept]))
    return samples


def joined(pieces: Iterable[_Piece]) -> _Piece:
    """The rows of several pieces in one."""
    return _Piece(*(np.concatenate(arrays, axis=-1) for arrays in zip(*pieces)))


def _in_equal_pieces(
    pieces: Iterable[tuple[_Piece, Tally]], size: int, tally: Tally
) -> Iterator[_Piece]:
    """The same rows in pieces of `size`, so that no result depends on the file's format."""
    pending: list[_Piece] = []
    pending_rows = 0
    for piece, notes in pieces:
        tally.update(notes)
        pending.append(piece)
        pending_rows += piece.codes.shape[1]
        while pending_rows >= size:
            whole = joined(pending)
            yield whole.copy_of(slice(size))
            pending = [whole.copy_of(slice(size, None))]
            pending_rows -= size
    if pending_rows:
        yield joined(pending).copy_of(slice(None))
