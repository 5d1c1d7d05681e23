"""Finds the rows that a network finds least likely, and the cell of each that is most to blame.

A blank cell raises a row's likelihood. So for the ranking, each blank is charged what that column's
cells typically cost. The cell to blame is the one that is least likely given the rest of its row.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.checking.results import Outlier
from bnframe.core import progress
from bnframe.core.errors import warn
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import MISSING, Batch, BatchBeliefs, cells_of, code_type
from bnframe.core.tables import Array
from bnframe.learning.chunks import Chunk
from bnframe.learning.held_out import dispatcher_for_rows
from bnframe.learning.observations import Observations

_SAMPLED_ROWS = 1000
_ROWS_FOR_TYPICAL = 50  # of those, for each column


@dataclass(frozen=True)
class Surprises:
    """The outliers, the mean log-likelihood of all the rows, and the weight of the impossible."""

    outliers: list[Outlier]
    log_likelihood: float
    impossible: float


def find_outliers(network: Network, observations: Observations, top: int) -> Surprises:
    """Score every row, and describe the `top` worst."""
    dataset = observations.dataset
    scorer = _Scorer(compact_model(network), observations)
    worst: list[tuple[float, int, int, float, Array]] = []
    total = impossible = 0.0
    for part, first_row, chunk in _numbered_chunks(observations):
        progress.report(f"scoring rows: {first_row:,}")
        cells = cells_of(chunk.as_batch())
        weights = chunk.row_weights()
        logs, rows = scorer.beliefs(cells).log_evidence, np.flatnonzero(weights)
        total += float(weights[rows] @ logs[rows])
        impossible += float(weights[logs == -np.inf].sum())

        ranks = logs + scorer.typical @ np.isnan(cells)
        rows = rows[~np.isnan(cells[:, rows]).all(axis=0)]
        for row in rows[np.argsort(ranks[rows], kind="stable")[:top]].tolist():
            number = first_row + row + 1
            worst.append((float(ranks[row]), part, number, float(logs[row]), cells[:, row].copy()))
        worst = heapq.nsmallest(top, worst, key=lambda each: each[:3])

    outliers = []
    for _, part, number, log_likelihood, row_cells in worst:
        blame = scorer.blame(network, row_cells, log_likelihood)
        outliers.append(Outlier(number, observations.parts[part].origin, log_likelihood, *blame))
    return Surprises(outliers, total / dataset.size, impossible)


def _numbered_chunks(observations: Observations) -> Iterator[tuple[int, int, Chunk]]:
    """Each chunk, after the number of its part and that of the rows before it in its file."""
    next_rows = [part.first_row for part in observations.parts]
    for chunk in observations.chunks():
        part = chunk.key[0]
        yield part, next_rows[part], chunk
        next_rows[part] += chunk.codes.shape[1]


class _Scorer:
    """Scores rows whose cells are as `cells_of` gives them.

    Attributes:
        typical: The usual log-probability of a column's cell given the rest of its row. It is
            found only for the numbers and for the columns with blanks, and is otherwise 0.
    """

    def __init__(self, model: Model, observations: Observations) -> None:
        dataset = observations.dataset
        self._model = model
        self._dispatcher = dispatcher_for_rows(model, dataset.backend)
        self._continuous = dataset.continuous
        self._code_type = code_type(model.cardinalities)
        self.typical = np.zeros(len(model))
        sample = cells_of(dataset.sample(_SAMPLED_ROWS, 0))
        for variable in sorted({*dataset.continuous, *dataset.incomplete}):
            cells = sample[:, ~np.isnan(sample[variable])][:, :_ROWS_FOR_TYPICAL]
            if cells.size:
                self.typical[variable] = self._typical(cells, variable)

    def beliefs(self, cells: Array, targets: Sequence[int] = ()) -> BatchBeliefs:
        codes = np.where(np.isnan(cells), MISSING, cells)
        codes[self._continuous] = MISSING
        numbers = {
            each: cells[each] for each in self._continuous if not np.isnan(cells[each]).all()
        }
        batch = Batch(np.ascontiguousarray(codes, self._code_type), targets, None, numbers)
        beliefs, warnings = self._dispatcher.batch(batch)
        for warning in sorted(warnings):
            warn(warning)
        return beliefs

    def blame(
        self, network: Network, cells: Array, log_likelihood: float
    ) -> tuple[str, str | float, float | None, str | float | None]:
        """The last fields of an `Outlier`, for the row with these cells."""
        filled = [variable for variable in self._model.order if not np.isnan(cells[variable])]
        rests = np.tile(cells[:, None], len(filled))
        rests[filled, range(len(filled))] = np.nan
        of_rests = self.beliefs(rests).log_evidence
        # A density depends on its unit, so a number is judged against its column's usual one.
        allowances = np.where(np.isin(filled, self._continuous), self.typical[filled], 0)
        place = int(np.argmax(of_rests + allowances))
        if of_rests[place] == -np.inf:
            place = self._first_impossible(cells, filled)

        target = filled[place]
        variable, value = network[self._model.names[target]], float(cells[target])
        if of_rests[place] == -np.inf:
            return (
                variable.name,
                variable.states[int(value)] if variable.states else value,
                None,
                None,
            )
        beliefs = self.beliefs(rests[:, [place]], [target])
        if variable.continuous:
            return variable.name, value, None, float(beliefs.moments[target][0, 0])
        likeliest = variable.states[int(beliefs.marginals[target].argmax())]
        probability = min(math.exp(log_likelihood - of_rests[place]), 1.0)
        return variable.name, variable.states[int(value)], probability, likeliest

    def _typical(self, cells: Array, variable: int) -> float:
        rests = cells.copy()
        rests[variable] = np.nan
        with np.errstate(invalid="ignore"):  # where the rest is impossible too
            logs = self.beliefs(cells).log_evidence - self.beliefs(rests).log_evidence
        logs = logs[np.isfinite(logs)]
        return float(np.median(logs)) if len(logs) else 0.0

    def _first_impossible(self, cells: Array, filled: Sequence[int]) -> int:
        """The place of the first cell, parents first, that those before it rule out."""
        starts = np.tile(cells[:, None], len(filled))
        for place in range(len(filled)):
            starts[filled[place + 1 :], place] = np.nan
        return int(np.argmin(self.beliefs(starts).log_evidence))
