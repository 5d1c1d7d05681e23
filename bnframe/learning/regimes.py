"""Reads the column that names what an experiment set in each row, and sorts the rows by it.

A regime is a set of variables that were set together. Rows that were only observed have the empty
one.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnframe.core.errors import DataError, TooLargeError, suggestion
from bnframe.core.limits import MAX_REGIMES
from bnframe.core.tables import Array
from bnframe.core.values import StateNames
from bnframe.core.variables import Variable
from bnframe.learning.chunks import Shard, read_chunks
from bnframe.learning.columns import Columns
from bnframe.rows.notes import Note
from bnframe.rows.parts import Block, Part

Regime = frozenset[int]

OBSERVED: Regime = frozenset()

_NOTHING = re.compile(r"(?i)|-+|none|nothing|obs|observed|observation|observational")
_WRAPPED = re.compile(r"(?i)do\s*\((.*)\)")
_SEPARATORS = (r"[,;|+&]|\sand\s", r"\s")


def read_regimes(
    variables: Sequence[Variable],
    columns: Columns,
    budget: float,
    parts: Sequence[tuple[int, Part]],
) -> dict[Regime, Shard]:
    """What `read_shard` gives, for each regime. The notes on all the rows are under OBSERVED."""
    reader = _RegimeReader(variables, columns)
    shards: dict[Regime, Shard] = defaultdict(Shard)
    room = budget * len(parts)
    for chunk in read_chunks(variables, columns, parts, shards[OBSERVED].tally, reader.labels):
        labels, chunk = chunk.numbers[-1], replace(chunk, numbers=chunk.numbers[:-1])
        for regime, label in list(reader.label_of.items()):
            own = chunk.only(np.flatnonzero(labels == label))
            if own.codes.size:
                shard, key = shards[regime], (*chunk.key, len(regime), *sorted(regime))
                room += shard.coded_bytes
                shard.add(replace(own, key=key), room)
                room -= shard.coded_bytes
    return dict(shards)


def read_only_observed(
    variables: Sequence[Variable],
    columns: Columns,
    budget: float,
    parts: Sequence[tuple[int, Part]],
) -> Shard:
    """What `read_shard` gives, with a weight of 0 for each row in which anything was set."""
    reader, shard = _RegimeReader(variables, columns), Shard()
    for chunk in read_chunks(variables, columns, parts, shard.tally, reader.labels):
        is_observed = chunk.numbers[-1] == reader.label_of.get(OBSERVED)
        weights = is_observed * chunk.row_weights()
        shard.add(replace(chunk, weights=weights, numbers=chunk.numbers[:-1]), budget * len(parts))
        left_out = Note(f"from experiments, as {columns.interventions} says: left out", "row")
        shard.tally[left_out] += int((~is_observed).sum())
    return shard


class _RegimeReader:
    """Gives each regime that it meets a number, as its label. Threads may share one."""

    def __init__(self, variables: Sequence[Variable], columns: Columns) -> None:
        self.label_of: dict[Regime, int] = {}
        self._columns = columns
        self._names = [variable.name for variable in variables]
        self._spellings = StateNames(self._names)
        self._unused_labels = itertools.count()

    def labels(self, block: Block, places: Mapping[str, int]) -> Array:
        """The label of each row's regime."""
        place = places[self._columns.interventions or ""]
        column = block.column(place)
        texts = [*column.texts(), ""]  # A null cell points one past the last distinct value.
        labels = np.zeros(len(texts))
        for value, row in zip(*np.unique(column.places, return_index=True)):
            regime = self._regime(texts[value].strip(), block.cell(int(row), place))
            labels[value] = self.label_of.setdefault(regime, next(self._unused_labels))
            if len(self.label_of) > MAX_REGIMES:
                raise TooLargeError(
                    f"{block.origin} has over {MAX_REGIMES:,} different experiments, the limit"
                )
        return labels.take(column.places)

    def _regime(self, text: str, cell: str) -> Regime:
        """The variables that a text names, singly or in a list."""
        if self._position(text) is None:
            missing = self._columns.reading.missing
            if _NOTHING.fullmatch(text) or missing.means_missing(text, is_state=False):
                return OBSERVED
        inside = _WRAPPED.fullmatch(text)
        for whole in [text, inside[1]] if inside else [text]:
            for names in [[whole], *(_split(whole, each) for each in _SEPARATORS)]:
                positions = [self._position(name) for name in names]
                if None not in positions:
                    return frozenset(each for each in positions if each is not None)

        name = next(each for each in _split(text, _SEPARATORS[0]) if self._position(each) is None)
        hint = suggestion(name, self._names)
        if "=" in name:
            hint = "give only its name there, and its value in its own column"
        raise DataError(
            f"{cell}: {name!r:.60} is not a variable that was set; {hint} "
            "(leave the cell blank if nothing was)"
        )

    def _position(self, name: str) -> int | None:
        position = self._spellings.loosely(name)
        inside = _WRAPPED.fullmatch(name)
        return self._spellings.loosely(inside[1]) if position is None and inside else position


def _split(text: str, separator: str) -> list[str]:
    return [name.strip() for name in re.split(separator, text) if name.strip()]
