"""Sequences as ordinary rows: each is a *window*, of one step and those just before it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnframe.core.queries import MISSING, code_type
from bnframe.core.slices import split_step
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.dynamic.sequences import Sequences
from bnframe.learning.chunks import UNWEIGHTED, Chunk, Shard
from bnframe.learning.dataset import Dataset
from bnframe.learning.job import BackendOptions
from bnframe.rows.notes import Tally
from bnframe.rows.runners import LocalRunner
from bnframe.rows.sources import block_rows


class Windows:
    """Cuts windows from the sequences of these processes. None reaches across two sequences."""

    def __init__(
        self, sequences: Sequences, processes: Sequence[str], backend: BackendOptions
    ) -> None:
        self.sequences = sequences
        self.processes = list(processes)
        self._backend = backend

    def cells(self, variables: Sequence[Variable], first: int, last: float = math.inf) -> Array:
        """The values of some variables, by windows, with each step from `first` to `last` in turn
        in the place of slice `first`. Later slices are blank.
        """
        steps, values = self.sequences.steps, self.sequences.values
        rows = np.flatnonzero((first <= steps) & (steps <= last))
        cells = np.full((len(variables), len(rows)), np.nan)
        for place, variable in enumerate(variables):
            process, step = split_step(variable.name)
            lag = 0 if step is None else first - step
            if lag >= 0:
                cells[place] = values[rows - lag, self.processes.index(process)]
        return cells

    def dataset(self, variables: Sequence[Variable], cells: Array) -> Dataset:
        """Such cells as learners see rows."""
        sizes = [len(variable.states) for variable in variables]
        is_number: Any = np.array(sizes) == 0
        shard, length = Shard(), block_rows(len(variables))
        for start in range(0, max(cells.shape[1], 1), length):
            block = cells[:, start : start + length]
            codes = np.where(np.isnan(block) | is_number[:, None], MISSING, block)
            chunk = Chunk(
                np.ascontiguousarray(codes, code_type(sizes)),
                UNWEIGHTED,
                (0, start),
                sizes,
                np.ascontiguousarray(block[is_number]),
            )
            shard.add(chunk, math.inf)
        names = [variable.name for variable in variables]
        totals = shard.rows, shard.size, shard.blanks, Tally()
        return Dataset(LocalRunner(), [shard], names, sizes, self._backend, *totals)
