"""Scores a single record as one query, for a service that gets its rows one at a time.

Reading a table costs milliseconds before its first row. So a record whose cells are all plain
goes round that. Any other, and any that needs a note on its cells or has no exact answer, is left
to `prediction.py`, which gives the same table.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnframe.core.distributions import DISCRETE_KINDS
from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError, warn
from bnframe.core.gaussians import Gaussian
from bnframe.core.network import Network
from bnframe.core.queries import MISSING, Beliefs, Query
from bnframe.inference.dispatch import Dispatcher
from bnframe.querying.prediction import result_names
from bnframe.rows.coding import TIE
from bnframe.rows.evidence import EvidenceReader
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadOptions

_KEPT_SCORERS = 64
_PLAIN_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    type(None): pa.null(),
}
_PLAIN_COLUMNS = {*_PLAIN_TYPES.values(), pa.large_string()}


class _Record(NamedTuple):
    """The names and values of one row's cells, and their columns if they came in an Arrow table."""

    names: tuple[str, ...]
    values: Sequence[Any]
    columns: Sequence[Any] | None = None


class Records:
    """Scores an engine's records, with a scorer for each set of columns that it meets."""

    def __init__(self, network: Network, dispatcher: Dispatcher) -> None:
        # Decisions follow a policy for all rows, and equations may need a sampler's notes.
        self._is_usable = network.kinds <= DISCRETE_KINDS | {Gaussian.kind}
        self._scorer = lru_cache(_KEPT_SCORERS)(partial(_Scorer, network, dispatcher))

    def score(self, rows: Any, targets: Sequence[int], reading: ReadOptions) -> Any:
        """The table that `predict` gives, or None if the rows are not one plain record."""
        record = _record_in(rows) if self._is_usable else None
        if record is None:
            return None
        return self._scorer(record.names, tuple(targets), reading).score(record)


def _record_in(rows: Any) -> _Record | None:
    """The record in a dict, a list of one dict, or an Arrow table of one row."""
    if type(rows) is list and len(rows) == 1:
        rows = rows[0]
    elif type(rows) is pa.Table and rows.num_rows == 1 and not rows.schema.metadata:
        kinds = {
            kind.value_type if pa.types.is_dictionary(kind) else kind for kind in rows.schema.types
        }
        if not kinds <= _PLAIN_COLUMNS:
            return None
        columns = rows.columns
        return _Record(tuple(rows.column_names), [each[0].as_py() for each in columns], columns)
    if type(rows) is dict and set(map(type, rows)) == {str}:
        values = list(rows.values())
        if _PLAIN_TYPES.keys() >= set(map(type, values)):
            return _Record(tuple(rows), values)
    return None


class _Scorer:
    """Scores records that have these columns. Threads may share one."""

    def __init__(
        self,
        network: Network,
        dispatcher: Dispatcher,
        names: Sequence[str],
        targets: Sequence[int],
        reading: ReadOptions,
    ) -> None:
        variables = list(network.values())
        no_rows = pa.table([pa.nulls(0)] * len(names), list(names))
        [part] = parts_of(no_rows, reading, network)
        reader = EvidenceReader(variables, part, reading, targets)
        self._dispatcher = dispatcher
        self._targets = targets
        self._note = reader.note
        self._readers = [(v, place, reader.coders[v]) for v, place in reader.places.items()]
        self._names = [*names, *result_names([variables[target] for target in targets])]
        self._is_usable = len(set(self._names)) == len(self._names)
        # Arrow arrays are slow to make, so those of one cell are kept for the states.
        self._states = {state for variable in variables for state in variable.states}
        self._state_cells: dict[str | None, Any] = {None: pa.nulls(1)}
        self._predicted = {}
        for target in targets:
            states = pa.array(variables[target].states, pa.string())
            all_states = pa.DictionaryArray.from_arrays(np.arange(len(states), dtype="i4"), states)
            self._predicted[target] = [all_states[n : n + 1] for n in range(len(states))]

    def score(self, record: _Record) -> Any:
        """The table that `predict` gives for a record, or None if this is not the way to it."""
        query = self._query(record.values) if self._is_usable else None
        if query is None:
            return None
        try:
            columns = record.columns or self._columns(record.values)
            beliefs, prepared = self._dispatcher.marginals_as_asked(query)
        except (OverflowError, UnicodeError, ImpossibleEvidenceError, DeclinedError):
            return None
        if not prepared.exact or beliefs.warnings:
            self._is_usable = False
            return None
        if self._note:
            warn(self._note.text)
        return pa.Table.from_arrays([*columns, *self._results(beliefs)], self._names)

    def _query(self, values: Sequence[Any]) -> Query | None:
        evidence, numbers = {}, {}
        for variable, place, coder in self._readers:
            value = values[place]
            found = coder.plain_texts.get(value) if type(value) is str else coder.plain(value)
            if found is None:
                return None
            if type(found) is float:
                numbers[variable] = found
            elif found != MISSING:
                evidence[variable] = int(found)
        return Query(self._targets, evidence, numbers=numbers)

    def _columns(self, values: Sequence[Any]) -> list[Any]:
        columns = []
        for value in values:
            column = self._state_cells.get(value)
            if column is None:
                is_nan = type(value) is float and math.isnan(value)
                column = pa.nulls(1) if is_nan else pa.array([value], _PLAIN_TYPES[type(value)])
                if value in self._states:
                    self._state_cells[value] = column
            columns.append(column)
        return columns

    def _results(self, beliefs: Beliefs) -> list[Any]:
        """The columns that `result_names` names."""
        columns = []
        for target in self._targets:
            if target in beliefs.mixtures:
                mixture = beliefs.mixtures[target]
                numbers = np.array([mixture.mean, mixture.sd])
            else:
                numbers = np.minimum(beliefs.marginals[target], 1)
                posterior = numbers.tolist()
                least_tied = max(posterior) - TIE
                best = next(state for state, p in enumerate(posterior) if p >= least_tied)
                columns.append(self._predicted[target][best])
            together = pa.array(numbers)
            columns += [together.slice(place, 1) for place in range(len(numbers))]
        return [*columns, pa.array(np.array([beliefs.log_evidence]))]
