"""Coded rows, held where they were read: in memory up to a budget, and past it on disk."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import DataError, counted, file_problem
from bnframe.core.queries import Codes, code_type
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.inference.dispatch import Dispatcher
from bnframe.learning.columns import Columns
from bnframe.rows.coding import encode_block
from bnframe.rows.notes import Tally
from bnframe.rows.parts import Part
from bnframe.rows.sources import block_rows
from bnframe.rows.threads import imap

UNWEIGHTED = np.empty(0)


@dataclass(eq=False)
class Chunk:
    """Some rows. `key` names them for seeding, the same wherever they are held."""

    codes: Codes
    weights: Array
    key: tuple[int, int]
    sizes: Sequence[int]

    def load(self) -> Chunk:
        return self

    @cached_property
    def bits(self) -> Any:
        """For each state of each variable, which rows have it, 64 to a word."""
        rows = self.codes.shape[1]
        bits = np.zeros((sum(self.sizes), -(-rows // 64) * 8), np.uint8)
        start = 0
        for cells, size in zip(self.codes, self.sizes):
            states = np.arange(size, dtype=cells.dtype)[:, None]
            bits[start : start + size, : -(-rows // 8)] = np.packbits(cells == states, 1)
            start += size
        return bits.view(np.uint64)


class Spilled:
    """A chunk in a temporary file, which is read for each pass and never mapped into memory."""

    def __init__(self, chunk: Chunk) -> None:
        self._key, self._sizes = chunk.key, chunk.sizes
        try:
            descriptor, name = tempfile.mkstemp(prefix="bnframe-")
            self._path = Path(name)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                np.save(file, chunk.codes)
                np.save(file, chunk.weights)
        except OSError as error:
            problem = file_problem("keep coded rows in", tempfile.gettempdir(), error)
            raise DataError(f"{problem}; set TMPDIR to a folder with room") from None

    def load(self) -> Chunk:
        with self._path.open("rb") as file:
            return Chunk(np.load(file), np.load(file), self._key, self._sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spilled, (self.load(),)


@dataclass(eq=False)
class Share:
    """The chunks that one process holds, and the backend that it has prepared for them."""

    chunks: list[Chunk | Spilled] = field(default_factory=list)
    rows: int = 0
    size: float = 0
    blanks: int = 0
    tally: Tally = field(default_factory=Tally)
    dispatcher: Dispatcher | None = None
    resident: int = 0

    def add(self, chunk: Chunk, budget: float) -> None:
        rows = chunk.codes.shape[1]
        self.rows += rows
        self.size += float(chunk.weights.sum()) if len(chunk.weights) else rows
        self.blanks += int(np.count_nonzero(chunk.codes < 0))
        self.resident += chunk.codes.nbytes + chunk.weights.nbytes
        self.chunks.append(chunk if self.resident <= budget else Spilled(chunk))


def read_share(
    variables: Sequence[Variable],
    columns: Columns,
    budget: float,
    parts: Sequence[tuple[int, Part]],
) -> Share:
    """Code these numbered parts, keeping at most `budget` bytes of each in memory."""
    share = Share()
    sizes = [len(variable.states) for variable in variables]
    coders = [columns.coder(variable) for variable in variables]
    names = [variable.name if variable.name in columns.names else "" for variable in variables]

    def code(pair: Any) -> tuple[Codes, Array, Tally]:
        block, places = pair
        codes = encode_block(block, coders, [places.get(name) for name in names], code_type(sizes))
        weights = columns.weights(block, places)
        return codes, UNWEIGHTED if weights is None else weights, block.tally

    for number, part in parts:
        pieces = _regrouped(imap(code, columns.blocks(part)), block_rows(len(sizes)), share.tally)
        for place, (codes, weights) in enumerate(pieces):
            share.add(Chunk(codes, weights, (number, place), sizes), budget * len(parts))
            progress.report(f"reading: {counted(share.rows, 'row')}")
    return share


def _regrouped(
    pieces: Iterable[tuple[Codes, Array, Tally]], size: int, tally: Tally
) -> Iterator[tuple[Codes, Array]]:
    """Pieces of equal size, so that no result depends on the file's format."""
    codes: list[Codes] = []
    weights = UNWEIGHTED
    for more_codes, more_weights, own in pieces:
        tally.update(own)
        codes = [*codes, more_codes]
        weights = np.append(weights, more_weights)
        while sum(piece.shape[1] for piece in codes) >= size:
            whole = np.concatenate(codes, 1)
            yield np.ascontiguousarray(whole[:, :size]), weights[:size].copy()
            codes, weights = [whole[:, size:]], weights[size:]
    if any(piece.shape[1] for piece in codes):
        yield np.ascontiguousarray(np.concatenate(codes, 1)), weights
