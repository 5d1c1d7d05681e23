"""Reads rows of a network's variables, for work that judges or uses a network and learns none."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, warn
from bnframe.core.network import Network
from bnframe.learning.chunks import Chunk, read_shard
from bnframe.learning.columns import Columns
from bnframe.learning.dataset import Dataset, hold_parts
from bnframe.learning.job import BackendOptions
from bnframe.learning.schema import Schema, one_column
from bnframe.learning.weights import weight_scale
from bnframe.rows.coding import column_names, no_variable_error
from bnframe.rows.notes import messages_of
from bnframe.rows.parts import Part, parts_of
from bnframe.rows.reading import ReadOptions, find_columns
from bnframe.rows.runners import LocalRunner


@dataclass(frozen=True)
class Observations:
    """The rows, and the parts that they came from.

    Attributes:
        columns: The variables that were read from a column.
        seen: For each variable, the weight of the rows that have it.
    """

    dataset: Dataset
    parts: Sequence[Part]
    columns: Collection[str]
    seen: Sequence[float]

    @classmethod
    def read(
        cls,
        network: Network,
        rows: Any,
        reading: ReadOptions,
        weights: str | None,
        ignore: Sequence[str],
        backend: BackendOptions,
    ) -> Observations:
        """Read the columns that are named after variables, but for those to `ignore`."""
        parts, runner = parts_of(rows, reading, network), LocalRunner()
        origin = parts[0].origin
        header = column_names(parts[0].header()[0], network, origin)
        reading = reading.match_names(header)
        weight = None if weights is None else one_column(str(weights), header)
        skipped = {weight, *find_columns(ignore, list(dict.fromkeys([*header, *network])))}
        names = [name for name in network if name in header and name not in skipped]
        if not names:
            raise no_variable_error(origin, header, network)

        scale = weight_scale(parts, weight, reading, runner) if weight else 1.0
        schema = Schema(
            list(network.values()), Columns(names, weight, reading, scale), None, [], []
        )
        shards = hold_parts(read_shard, parts, schema, backend, runner, keep_in_memory=True)
        dataset = Dataset.of(shards, schema, backend, runner)
        if not dataset.size:
            raise DataError(f"{origin} has no rows")
        for message in messages_of(dataset.tally):
            warn(message)
        return cls(dataset, parts, names, dataset.seen())

    def chunks(self) -> Iterator[Chunk]:
        """The coded rows, in their order."""
        for shard in self.dataset.shards:
            for stored in shard.chunks:
                yield stored.load()

    @property
    def unobserved(self) -> list[int]:
        """The variables that no row has."""
        return np.flatnonzero(np.equal(self.seen, 0)).tolist()
