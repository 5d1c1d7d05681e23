"""Scores rows: each one's posterior, likeliest state and probability."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core.errors import DataError, listing, warn
from bnframe.core.network import Network
from bnframe.core.queries import Batch, code_type
from bnframe.core.variables import Variable
from bnframe.files.streams import PathLike
from bnframe.inference.reasoner import Reasoner
from bnframe.rows.coding import (
    NO_HEADER,
    Coder,
    coded,
    column_names,
    likeliest,
    match_columns,
    unobserved,
)
from bnframe.rows.frames import without_range_index
from bnframe.rows.notes import Note, Tally, messages_of
from bnframe.rows.output import check_output, deliver
from bnframe.rows.parts import Block, Part, parts_of
from bnframe.rows.reading import Reading
from bnframe.rows.runners import runner
from bnframe.rows.threads import imap

_IMPOSSIBLE = Note("with impossible evidence: the results are empty", "row")


def predict(
    network: Network,
    reasoner: Reasoner,
    rows: Any,
    targets: Sequence[int],
    reading: Reading,
    out: PathLike | None,
    client: Any,
) -> Any:
    """The rows with the results added, as a table, or None once they are written to `out`."""
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    parts = parts_of(rows, reading, network)
    check_output(out, (block.batch.num_rows for part in parts for block in part.blocks()))
    scorer = _Scorer(list(network.values()), reasoner, targets, reading)
    with runner(client) as where:
        table, tally = deliver(scorer, parts, out, where)
    for remark in messages_of(tally):
        warn(remark)
    return table.replace_schema_metadata(metadata) if metadata else table


@dataclass(frozen=True)
class _Scorer:
    variables: Sequence[Variable]
    reasoner: Reasoner
    targets: Sequence[int]
    reading: Reading

    def __call__(self, part: Part) -> Iterator[tuple[Any, Tally]]:
        names = [variable.name for variable in self.variables]
        columns, _ = part.header()
        found = match_columns(names, columns, part.origin)
        if not found:
            raise DataError(
                f"{part.origin} has no column named after a variable; its columns are "
                f"{listing(columns, 5)} and the variables are {listing(names, 5)}; {NO_HEADER}"
            )
        places = [None if v in self.targets else found.get(name) for v, name in enumerate(names)]
        absent = [
            name for v, name in enumerate(names) if name not in found and v not in self.targets
        ]
        reading = self.reading.among(column_names(columns, names, part.origin))
        coders = [Coder(variable, reading) for variable in self.variables]
        for batch, tally in imap(partial(self._scored, coders, places), part.blocks()):
            if absent:
                tally[unobserved(absent)] = 1
            yield batch, tally

    def _scored(
        self, coders: Sequence[Coder], places: Sequence[int | None], block: Block
    ) -> tuple[Any, Tally]:
        codes = coded(block, coders, places, code_type(self.reasoner.model.cardinalities))
        beliefs, warnings = self.reasoner.batch(Batch(codes, self.targets))
        impossible = beliefs.log_evidence == -np.inf
        block.tally.update(map(Note, warnings))
        block.tally[_IMPOSSIBLE] += int(impossible.sum())
        mask = impossible if impossible.any() else None
        results = {}
        for target in self.targets:
            variable, posterior = self.variables[target], beliefs.marginals[target]
            results[f"predicted({variable.name})"] = pa.DictionaryArray.from_arrays(
                likeliest(posterior), pa.array(variable.states), mask=mask, safe=False
            )
            for state, column in zip(variable.states, posterior):
                results[f"P({variable.name}={state})"] = pa.array(np.minimum(column, 1), mask=mask)
        results["log_evidence"] = pa.array(beliefs.log_evidence, mask=mask)
        kept = [
            (n, c)
            for n, c in zip(block.batch.schema.names, block.batch.columns)
            if n not in results
        ]
        if stale := [name for name in block.batch.schema.names if name in results]:
            block.tally[Note(f"the columns {listing(stale)} were replaced by new results")] = 1
        names, columns = zip(*kept, *results.items())
        return pa.record_batch(list(columns), list(names)), block.tally
