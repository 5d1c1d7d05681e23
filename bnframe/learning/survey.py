"""A first pass over the rows, to see what each column holds.

Profiles merge to the same result however the rows are split, and their size is bounded.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core import progress
from bnframe.core.errors import counted
from bnframe.core.limits import MAX_STATES
from bnframe.core.tables import Array
from bnframe.core.values import MissingCells
from bnframe.learning.columns import Columns
from bnframe.rows.cells import Column
from bnframe.rows.parts import Block, Part
from bnframe.rows.runners import LocalRunner
from bnframe.rows.threads import imap

MAX_TEXTS = 1000
"""A column with more distinct values than this has no list of them, unless the user wants it."""
MAX_CLASSES = 100

_MAX_NUMBERS = 2**15  # past this, numbers lose their last bits until fewer are distinct
_MAX_WORDS = 8
_TOTAL = re.compile(r"\s*((grand|sub)\W?)?(totals?|sum|average|mean)\W*", re.IGNORECASE)


@dataclass
class Profile:
    """What has been seen of one column, leaving out blank cells."""

    max_texts: int = MAX_TEXTS
    rows: int = 0
    texts: set[str] | None = field(default_factory=set)
    declared: dict[str, None] = field(default_factory=dict)
    """The categories that the column's type lists, in their order."""
    words: set[str] = field(default_factory=set)
    """The first few texts, in sorted order, that are not numbers."""
    numbers: dict[str | None, tuple[Array, Array]] = field(default_factory=dict)
    """For each text of the class column, the distinct numbers and their weights."""
    totals: Counter[str] = field(default_factory=Counter)
    """How many rows have each text that often labels a row of totals."""
    lost_bits: int = 0
    floating: bool = False
    """Whether the column's type is for measurements, and so not for numbering rows."""

    @property
    def values(self) -> Array:
        """The distinct numbers, in order."""
        return np.unique(np.concatenate([[], *(own for own, _ in self.numbers.values())]))

    @property
    def is_whole(self) -> bool:
        """Whether every number is a whole one."""
        return all((own == own.round()).all() for own, _ in self.numbers.values())

    def merge(self, other: Profile) -> None:
        self.rows += other.rows
        texts = None if self.texts is None or other.texts is None else self.texts | other.texts
        self.texts = texts if texts is not None and len(texts) <= self.max_texts else None
        self.declared |= other.declared
        self.floating |= other.floating
        self.totals += other.totals
        self.words = set(sorted(self.words | other.words)[:_MAX_WORDS])
        self.lost_bits = max(self.lost_bits, other.lost_bits)
        for label, theirs in other.numbers.items():
            mine = self.numbers.get(label, (np.empty(0), np.empty(0)))
            self.numbers[label] = np.append(mine[0], theirs[0]), np.append(mine[1], theirs[1])
        while True:
            self.numbers = {label: self._distinct(*pair) for label, pair in self.numbers.items()}
            if all(len(values) <= _MAX_NUMBERS for values, _ in self.numbers.values()):
                return
            self.lost_bits += 1

    def _distinct(self, values: Array, weights: Array) -> tuple[Array, Array]:
        shift = np.uint64(self.lost_bits)
        coarse = ((values + 0.0).view(np.uint64) >> shift << shift).view(np.float64)
        distinct, places = np.unique(coarse, return_inverse=True)
        return distinct, np.bincount(places, weights).astype(np.float64)


def survey(
    parts: Sequence[Part],
    columns: Columns,
    class_name: str | None,
    wanted: Collection[str],
    runner: LocalRunner,
) -> dict[str, Profile]:
    """The profile of each of these columns. The `wanted` ones may list far more texts."""
    limits = {name: MAX_STATES if name in wanted else MAX_TEXTS for name in columns.names}
    results = runner.map(partial(_of_parts, columns, class_name, limits), runner.shares(parts))
    return _merged(limits, results)


def _of_parts(
    columns: Columns, class_name: str | None, limits: Mapping[str, int], parts: Sequence[Part]
) -> dict[str, Profile]:
    blocks = (pair for part in parts for pair in columns.blocks(part))
    return _merged(limits, imap(lambda pair: _of_block(columns, class_name, limits, *pair), blocks))


def _merged(limits: Mapping[str, int], results: Any) -> dict[str, Profile]:
    profiles = {name: Profile(limit) for name, limit in limits.items()}
    rows = Counter[str]()
    for result in results:
        for name, profile in result.items():
            profiles[name].merge(profile)
            rows[name] += profile.rows
        progress.report(f"surveying: {counted(max(rows.values(), default=0), 'row')}")
    return profiles


def _of_block(
    columns: Columns,
    class_name: str | None,
    limits: Mapping[str, int],
    block: Block,
    places: Mapping[str, int],
) -> dict[str, Profile]:
    weights, missing = columns.weights(block, places), columns.reading.missing
    classes: dict[str | None, Any] = {None: slice(None)}
    if class_name and class_name in columns.names:
        labels = block.column(places[class_name])
        if len(labels.values) <= MAX_CLASSES:
            classes = {text: labels.places == at for at, text in enumerate([*labels.texts(), ""])}
    profiles = {}
    for name, limit in limits.items():
        column = block.column(places[name])
        profiles[name] = _profile(column, missing, classes, weights, limit)
        kind = block.batch.field(places[name]).type
        profiles[name].floating = pa.types.is_floating(kind) or column.holds_durations
        if block.typed and pa.types.is_dictionary(kind) and len(column.values) <= limit:
            texts = (text for text in column.texts() if not missing.is_blank(text))
            profiles[name].declared = dict.fromkeys(texts)
    return profiles


def _profile(
    column: Column,
    missing: MissingCells,
    classes: Mapping[str | None, Any],
    weights: Array | None,
    max_texts: int,
) -> Profile:
    numbers, size = column.numbers(), len(column.values)
    counts = np.bincount(column.places, minlength=size + 1)[:size]
    may_be_blank = np.isnan(numbers)
    if missing.marks:
        may_be_blank |= np.isin(
            numbers, Column.of_texts(list(missing.marks), column.notation).numbers()
        )
    doubtful = np.flatnonzero((counts > 0) & may_be_blank)
    words, totals = [], Counter[str]()
    for place, text in zip(doubtful.tolist(), column.texts(doubtful)):
        if missing.is_blank(text):
            counts[place] = 0
        elif np.isnan(numbers[place]):
            words.append(text.strip())
            if _TOTAL.fullmatch(text):
                totals[text.strip().casefold()] += int(counts[place])
    seen = np.flatnonzero(counts)
    profile = Profile(max_texts, int(counts.sum()), None, totals=totals)
    profile.words = set(sorted(set(words))[:_MAX_WORDS])
    if len(seen) <= max_texts:
        profile.texts = set(column.texts(seen))
    numeric = (counts > 0) & ~np.isnan(numbers)
    for label, rows in classes.items() if numeric.any() else ():
        own = None if weights is None else weights[rows]
        sums = np.bincount(column.places[rows], own, size + 1)[:size]
        present = numeric & (sums > 0)
        profile.numbers[label] = numbers[present], sums[present].astype(np.float64)
    return profile
