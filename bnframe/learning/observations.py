"""Reads rows of a network's variables, for work that judges or uses a network and learns none."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnframe.core.counts import INTERVENED
from bnframe.core.errors import DataError, listing, note, suggestion, warn
from bnframe.core.network import Network
from bnframe.learning.chunks import Chunk, read_shard
from bnframe.learning.columns import Columns
from bnframe.learning.dataset import Dataset, hold_parts
from bnframe.learning.job import BackendOptions
from bnframe.learning.regimes import read_only_observed
from bnframe.learning.schema import Schema
from bnframe.learning.weights import weight_scale
from bnframe.rows.coding import column_names, no_variable_error
from bnframe.rows.notes import messages_of
from bnframe.rows.parts import Part
from bnframe.rows.reading import ReadOptions, find_columns, one_column
from bnframe.rows.runners import LocalRunner


class ColumnRoles(NamedTuple):
    """The columns of weights and of what experiments set, and those to leave out."""

    weights: str | None
    intervened: str | None
    ignore: Sequence[str] = ()


@dataclass(frozen=True)
class Observations:
    """The rows, and the parts that they came from.

    Attributes:
        columns: The variables that were read from a column.
        other_columns: The columns that had no use.
        seen: For each variable, the weight of the rows that have it.
    """

    dataset: Dataset
    parts: Sequence[Part]
    columns: Collection[str]
    other_columns: Sequence[str]
    seen: Sequence[float]

    @classmethod
    def read(
        cls,
        network: Network,
        parts: Sequence[Part],
        reading: ReadOptions,
        roles: ColumnRoles,
        backend: BackendOptions,
    ) -> Observations:
        """Read the columns that are named after variables. A row from an experiment weighs 0."""
        runner, origin = LocalRunner(), parts[0].origin
        header = column_names(parts[0].header()[0], network, origin)
        reading = reading.match_names(header)
        weight = None if roles.weights is None else one_column(str(roles.weights), header)
        intervened = _column_of_experiments(network, roles, header)
        ignored = find_columns(roles.ignore, list(dict.fromkeys([*header, *network])))
        unused = [column for column in header if column not in (weight, intervened, *ignored)]
        names = [name for name in network if name in unused]
        if not names:
            raise no_variable_error(origin, header, network)

        scale = weight_scale(parts, weight, reading, runner) if weight else 1.0
        columns = Columns(names, weight, reading, scale, interventions=intervened)
        schema = Schema(list(network.values()), columns, None, [], [])
        read = read_only_observed if intervened else read_shard
        shards = hold_parts(read, parts, schema, backend, runner, keep_in_memory=True)
        dataset = Dataset.of(shards, schema, backend, runner)
        if not dataset.size:
            raise DataError(f"{origin} has no rows{' but experiments' if dataset.rows else ''}")
        for message in messages_of(dataset.tally):
            warn(message)

        others = [column for column in unused if column and column not in network]
        if others and not weight and _has_each_combination_once(dataset, names):
            note(f"no two rows are alike; if {listing(others, 3)} counts the cases, use `weights`")
        return cls(dataset, parts, names, others, dataset.seen())

    def note_unobserved(self, variables: Sequence[int]) -> None:
        """Say that no row has these variables, and name any column that may have been meant."""
        names, hint = [self.dataset.names[variable] for variable in variables], ""
        for name in names:
            guess = suggestion(name, self.other_columns)
            if guess.startswith("did you mean") and name not in self.columns:
                hint = f"; for {name}, {guess}"
        if names:
            note(f"no row has {listing(names)}: taken as unobserved{hint}")

    def chunks(self) -> Iterator[Chunk]:
        """The coded rows, in their order."""
        for shard in self.dataset.shards:
            for stored in shard.chunks:
                yield stored.load()

    @property
    def unobserved(self) -> list[int]:
        """The variables that no row has."""
        return np.flatnonzero(np.equal(self.seen, 0)).tolist()


def _column_of_experiments(
    network: Network, roles: ColumnRoles, header: Sequence[str]
) -> str | None:
    """The one that was named, or else the one that the network was learnt with, if there is one."""
    if roles.intervened is not None:
        return one_column(str(roles.intervened), header)
    recorded = network.properties.get(INTERVENED)
    return recorded if recorded in header and recorded not in roles.ignore else None


def _has_each_combination_once(dataset: Dataset, names: Sequence[str]) -> bool:
    """Whether the rows look like a table of counts, with most combinations and none twice."""
    variables = [dataset.names.index(name) for name in names]
    cells = math.prod(dataset.cardinalities[variable] for variable in variables)
    return cells / 2 < dataset.rows <= cells and dataset.counts([variables])[0].max() == 1
