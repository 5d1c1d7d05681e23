"""Fills the blank cells of a table from the other cells of their rows.

A blank gets the likeliest state of its posterior or, in a column of numbers, the posterior mean.
Those make the fewest errors and the least squared error.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.core.diagrams import utilities_of
from bnframe.core.equations import Equation
from bnframe.core.errors import warn
from bnframe.core.network import Network
from bnframe.core.queries import Batch, BatchBeliefs, Query
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.files.streams import PathLike
from bnframe.inference import fallbacks
from bnframe.inference.dispatch import Dispatcher
from bnframe.rows.coding import most_probable_states
from bnframe.rows.evidence import EvidenceReader
from bnframe.rows.filled_tables import (
    Fill,
    Surveys,
    TableFiller,
    best_values,
    check_no_sheet_is_lost,
    combined,
    survey_block,
)
from bnframe.rows.filling import Filler
from bnframe.rows.frames import without_range_index
from bnframe.rows.notes import Note, Tally, messages_of
from bnframe.rows.output import check_output, write_rows
from bnframe.rows.parts import Block, Part, parts_of, rough_row_count
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import runner
from bnframe.rows.threads import imap

_IMPOSSIBLE = Note("with impossible evidence: the blanks were left", "row")
_DECLINED = Note("with no answer: the blanks were left", "row")

_ENOUGH_FOR_A_RANGE = 30  # numbers in a column
_INCREDIBLE = 1e-9  # the prior probability of a tail


def impute(
    network: Network,
    dispatcher: Dispatcher,
    rows: Any,
    reading: ReadOptions,
    out: PathLike | None,
    client: Any,
) -> Any:
    """The rows with their blanks filled, as a table, or None once they are written to `out`."""
    rows, metadata = without_range_index(rows) if out is None else (rows, None)
    parts = parts_of(rows, reading, network)
    check_output(out, (block.batch.num_rows for part in parts for block in part.blocks()))
    check_no_sheet_is_lost(rows, parts[0], out)
    variables = list(network.values())
    dispatcher = dispatcher.for_rows(partial(rough_row_count, parts))
    with runner(client) as where:
        surveys = combined(where.map(partial(_survey, variables, reading), parts))
        filler = TableFiller.of(surveys, reading, out)
        imputer = _Imputer(variables, dispatcher, reading, filler)
        table, tally = write_rows(imputer, parts, out, where, filler.delimiter)
    for message in messages_of(tally):
        warn(message)
    return table.replace_schema_metadata(metadata) if metadata else table


def _survey(variables: Sequence[Variable], reading: ReadOptions, part: Part) -> Surveys:
    reader = EvidenceReader(variables, part, reading)
    return combined(imap(partial(survey_block, reader), part.blocks()))


@dataclass(frozen=True)
class _Imputer:
    """Fills the blocks of one part of the rows. It is pickled to reach other machines."""

    variables: Sequence[Variable]
    dispatcher: Dispatcher
    reading: ReadOptions
    filler: TableFiller

    def __call__(self, part: Part) -> Iterator[tuple[Any, Tally]]:
        utilities = utilities_of(self.dispatcher.model)
        reader = EvidenceReader(self.variables, part, self.reading, optional=utilities)
        return imap(partial(self._fill_block, reader), part.blocks())

    def _fill_block(self, reader: EvidenceReader, block: Block) -> tuple[Any, Tally]:
        evidence = reader.read(block)
        fillers = self.filler.fillers(reader, block)
        blanks = {v: reader.coders[v].blanks(block, reader.places[v]) for v in fillers}
        fills = self._best_fills(evidence, fillers, blanks, block.tally)
        of_states = {v: fill for v, fill in fills.items() if not fillers[v].takes_numbers}
        self._make_states_agree(evidence, of_states, block.tally)
        return self.filler.filled(reader, block, fillers, fills), block.tally

    def _best_fills(
        self,
        evidence: Batch,
        fillers: Mapping[int, Filler],
        blanks: Mapping[int, Any],
        tally: Tally,
    ) -> dict[int, Fill]:
        """The best value for each blank alone. A row's blanks are all asked about at once."""
        has_blank = np.zeros(evidence.codes.shape[1], bool)
        for is_blank in blanks.values():
            has_blank |= is_blank
        beliefs = self._beliefs(evidence, has_blank, list(fillers), tally)
        tally[_IMPOSSIBLE] += int(np.isneginf(beliefs.log_evidence).sum())
        tally[_DECLINED] += int(np.isnan(beliefs.log_evidence).sum())

        rows, is_answered = np.flatnonzero(has_blank), beliefs.log_evidence > -np.inf
        fills = {}
        for variable, filler in fillers.items():
            is_filled = blanks[variable][rows] & is_answered
            values = best_values(beliefs, variable, filler, is_filled)
            if filler.continuous:
                values = self._without_wild_means(variable, values, tally)
            fills[variable] = Fill(rows[is_filled], values)
        return fills

    def _without_wild_means(self, variable: int, means: Array, tally: Tally) -> Array:
        """The means, with any that neither the column nor the network makes credible drawn in.

        A regression follows a mistyped number without limit, and one such mean can have more
        error than all the column's others together.
        """
        extent = self.filler.surveys[variable].extent
        width = extent.greatest - extent.least
        is_wild = (means < extent.least - width) | (means > extent.greatest + width)
        if extent.count < _ENOUGH_FOR_A_RANGE or not is_wild.any():
            return means
        prior = self.dispatcher.marginals(Query([variable]))[0].mixtures[variable]
        low, high = prior.quantile([_INCREDIBLE, 1 - _INCREDIBLE])
        is_wild &= (means < low) | (means > high)
        text = (
            f"of {self.variables[variable].name} got the least or the greatest number of the "
            "column, since the posterior mean lay far beyond it; look for an outlier in the row"
        )
        tally[Note(text, "blank")] += int(is_wild.sum())
        return np.where(is_wild, means.clip(extent.least, extent.greatest), means)

    def _make_states_agree(self, evidence: Batch, fills: Mapping[int, Fill], tally: Tally) -> None:
        """Change the states in any row that they would make impossible.

        States that are each the likeliest may exclude one another. In such a row they are chosen
        again, one at a time, each given those before it.
        """
        codes = evidence.codes.copy()
        for variable, fill in fills.items():
            codes[variable, fill.rows] = fill.values
        filled = replace(evidence, codes=codes)
        has_several = (codes != evidence.codes).sum(axis=0) > 1
        disagrees = has_several.copy()
        together = self._beliefs(filled, has_several, [], Tally())
        disagrees[has_several] = ~(together.log_evidence > -np.inf)

        codes[:, disagrees] = evidence.codes[:, disagrees]
        for variable, fill in fills.items():
            is_asked = np.zeros_like(disagrees)
            is_asked[fill.rows] = disagrees[fill.rows]
            if is_asked.any():
                beliefs = self._beliefs(filled, is_asked, [variable], Tally())
                is_answered = beliefs.log_evidence > -np.inf
                first_choices = fill.values[disagrees[fill.rows]]
                new_choices = most_probable_states(beliefs.marginals[variable])
                codes[variable, is_asked] = np.where(is_answered, new_choices, first_choices)
                fill.values[:] = codes[variable, fill.rows]

    def _beliefs(
        self, evidence: Batch, is_asked: Any, targets: Sequence[int], tally: Tally
    ) -> BatchBeliefs:
        """The beliefs about some of the rows."""
        if not is_asked.any():  # A backend is never given a batch with no rows.
            sizes = self.dispatcher.model.cardinalities
            empty = {target: np.empty((sizes[target] or 2, 0)) for target in targets}
            return BatchBeliefs(empty, np.empty(0), empty)
        rows = replace(fallbacks.rows_of(evidence, is_asked), targets=targets)
        # With equations, one odd row may be declined, as when no sample fits it.
        skip_declined = Equation.kind in self.dispatcher.model.kinds
        beliefs, warnings = self.dispatcher.batch(rows, skip_declined)
        tally.update(map(Note, warnings))
        return beliefs
