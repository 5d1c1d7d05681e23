"""Scores rows: each one's posterior, likeliest state and probability."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core.diagrams import utilities_of
from bnframe.core.equations import Equation
from bnframe.core.errors import listing, warn
from bnframe.core.network import Network
from bnframe.core.queries import BatchBeliefs
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.files.streams import PathLike
from bnframe.inference.dispatch import Dispatcher
from bnframe.rows.coding import most_probable_states
from bnframe.rows.evidence import EvidenceReader
from bnframe.rows.frames import without_range_index
from bnframe.rows.notes import Note, Tally, messages_of
from bnframe.rows.output import check_output, write_rows
from bnframe.rows.parts import Block, Part, parts_of, rough_row_count
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import runner
from bnframe.rows.threads import imap

_IMPOSSIBLE = Note("with impossible evidence: the results are empty", "row")
_DECLINED = Note("with no answer: the results are empty", "row")


def predict(
    network: Network,
    dispatcher: Dispatcher,
    rows: Any,
    targets: Sequence[int],
    reading: ReadOptions,
    out: PathLike | None,
    client: Any,
) -> Any:
    """The rows with the results added, as a table, or None once they are written to `out`."""
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    parts = parts_of(rows, reading, network)
    check_output(out, (block.batch.num_rows for part in parts for block in part.blocks()))
    dispatcher = dispatcher.for_rows(partial(rough_row_count, parts))
    scorer = _Scorer(list(network.values()), dispatcher, targets, reading)
    with runner(client) as where:
        table, tally = write_rows(scorer, parts, out, where)
    for message in messages_of(tally):
        warn(message)
    return table.replace_schema_metadata(metadata) if metadata else table


def result_names(targets: Sequence[Variable]) -> list[str]:
    """The names of the columns that are added to the rows."""
    names = []
    for target in targets:
        names.append(f"predicted({target.name})")
        if target.continuous:
            names.append(f"sd({target.name})")
        names += [f"P({target.name}={state})" for state in target.states]
    return [*names, "log_evidence"]


@dataclass(frozen=True)
class _Scorer:
    """Scores the blocks of one part of the rows. It is pickled to reach other machines."""

    variables: Sequence[Variable]
    dispatcher: Dispatcher
    targets: Sequence[int]
    reading: ReadOptions

    def __call__(self, part: Part) -> Iterator[tuple[Any, Tally]]:
        utilities = utilities_of(self.dispatcher.model)
        reader = EvidenceReader(self.variables, part, self.reading, self.targets, utilities)
        return imap(partial(self._score_block, reader), part.blocks())

    def _score_block(self, reader: EvidenceReader, block: Block) -> tuple[Any, Tally]:
        evidence = reader.read(block)
        # With equations, one odd row may be declined, as when no sample fits it.
        skip_declined = Equation.kind in self.dispatcher.model.kinds
        beliefs, warnings = self.dispatcher.batch(evidence, skip_declined)
        block.tally.update(map(Note, warnings))
        block.tally[_IMPOSSIBLE] += int(np.isneginf(beliefs.log_evidence).sum())
        block.tally[_DECLINED] += int(np.isnan(beliefs.log_evidence).sum())
        return with_results(block, self.variables, self.targets, beliefs), block.tally


def with_results(
    block: Block,
    variables: Sequence[Variable],
    targets: Sequence[int],
    beliefs: BatchBeliefs,
    errors: Mapping[int, Array] | None = None,
    is_absent: Mapping[int, Any] | None = None,
) -> Any:
    """A block's rows with their beliefs.

    `errors` has any standard errors, as rows by figures. `is_absent` marks the rows in which a
    target does not exist, as a process does not before its first step.
    """
    is_empty = ~(beliefs.log_evidence > -np.inf)

    def mask_of(target: int | None) -> Any:
        blanks = is_empty if target is None or not is_absent else is_empty | is_absent[target]
        return blanks if blanks.any() else None

    arrays = []
    for target in targets:
        mask = mask_of(target)
        if variables[target].continuous:
            numbers = beliefs.moments[target]
        else:
            numbers = np.minimum(beliefs.marginals[target], 1)
            best, states = most_probable_states(numbers), pa.array(variables[target].states)
            arrays.append(pa.DictionaryArray.from_arrays(best, states, mask=mask, safe=False))
        arrays += [pa.array(column, mask=mask) for column in numbers]
    arrays.append(pa.array(beliefs.log_evidence, mask=mask_of(None)))
    results = dict(zip(result_names([variables[target] for target in targets]), arrays))
    for target, of_target in (errors or {}).items():
        error = of_target[:, 0] if variables[target].continuous else of_target.max(axis=1)
        results[f"standard_error({variables[target].name})"] = pa.array(error, mask=mask_of(target))

    names, columns, replaced = [], [], []
    for name, column in zip(block.batch.schema.names, block.batch.columns):
        if name in results:
            replaced.append(name)
        else:
            names.append(name)
            columns.append(column)
    if replaced:
        block.tally[Note(f"the columns {listing(replaced)} were replaced by new results")] = 1
    return pa.record_batch([*columns, *results.values()], [*names, *results])
