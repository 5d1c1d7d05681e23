"""Fills the blanks of a table of sequences, each from all else that its sequence shows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import muted, warn
from bnframe.core.queries import BatchBeliefs
from bnframe.core.tables import Array
from bnframe.files.streams import PathLike
from bnframe.querying.temporal.answers import OverTime
from bnframe.querying.temporal.prediction import StepBeliefs, estimates_for
from bnframe.querying.temporal.tables import SequenceTable, read_sequences
from bnframe.rows.filled_tables import (
    Fill,
    TableFiller,
    best_values,
    check_no_sheet_is_lost,
    combined,
    survey_block,
)
from bnframe.rows.filling import Filler
from bnframe.rows.frames import without_range_index
from bnframe.rows.keys import Keys
from bnframe.rows.notes import Tally, messages_of
from bnframe.rows.output import check_output, write_rows
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import LocalRunner


def impute_sequences(
    over_time: OverTime, rows: Any, keys: Keys, reading: ReadOptions, out: PathLike | None
) -> Any:
    """The rows in their own order with their blanks filled, or None once they are written."""
    check_output(out, ())
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    table = read_sequences(rows, over_time.names, keys, reading)
    check_output(out, (block.batch.num_rows for block in table.blocks))
    check_no_sheet_is_lost(rows, table.parts[0], out)

    surveys = combined(map(survey_block, table.readers, table.blocks))
    filler = TableFiller.of(surveys, reading, out)
    targets = [process for process, survey in surveys.items() if survey.blanks]
    beliefs = StepBeliefs(over_time, table, targets, outcome="the blanks were left")
    completed = table.sequences.values.copy()

    def filled_blocks(_: None) -> Iterator[tuple[Any, Tally]]:
        for reader, (block, places) in zip(table.readers, table.blocks_with_places()):
            of_block, _ = beliefs.at(places)
            fillers, fills = filler.fillers(reader, block), {}
            for process, own in fillers.items():
                is_blank = reader.coders[process].blanks(block, reader.places[process])
                is_blank = is_blank & ~beliefs.is_early(process, places)
                fills[process] = _fill(of_block, process, own, is_blank)
                if not own.takes_numbers:
                    completed[places[fills[process].rows], process] = fills[process].values
            yield filler.filled(reader, block, fillers, fills), block.tally

    filled, tally = write_rows(filled_blocks, [None], out, LocalRunner(), filler.delimiter)
    for message in messages_of(tally):
        warn(message)
    _warn_if_states_disagree(over_time, table, beliefs, completed)
    return filled.replace_schema_metadata(metadata) if metadata else filled


def _fill(beliefs: BatchBeliefs, process: int, filler: Filler, is_blank: Any) -> Fill:
    is_filled = is_blank & (beliefs.log_evidence > -np.inf)
    return Fill(np.flatnonzero(is_filled), best_values(beliefs, process, filler, is_filled))


def _warn_if_states_disagree(
    over_time: OverTime, table: SequenceTable, before: StepBeliefs, completed: Array
) -> None:
    """States that are each the likeliest may exclude one another, where a table has zeros."""
    if np.array_equal(completed, table.sequences.values, equal_nan=True):
        return
    with muted():
        after = estimates_for(over_time, replace(table.sequences, values=completed), (), False)
    is_new = np.isneginf(after.log_likelihoods) & ~before.is_empty
    if is_new.any():
        warn(
            f"from row {table.first_row_among(is_new)}, the states that were filled in are each "
            "the likeliest, but cannot all hold together; mpe gives the likeliest path"
        )
