"""The columns that a learning job reads from every part."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe.core.errors import DataError, listing
from bnframe.core.tables import Array
from bnframe.core.values import normalize_spelling
from bnframe.core.variables import Variable
from bnframe.rows.coding import Coder, match_columns
from bnframe.rows.notes import Note
from bnframe.rows.parts import Block, Part
from bnframe.rows.reading import ReadOptions


@dataclass(frozen=True)
class Columns:
    """Columns of variables, and perhaps one of row weights, which are multiplied by `scale`.

    In the columns `with_stray_words`, whatever is not a number counts as missing. `header`
    has all the columns of the first part, to which the others should keep. `interventions` is the
    column that names what was set in each row.
    """

    names: Sequence[str]
    weight: str | None
    reading: ReadOptions
    scale: float = 1.0
    with_stray_words: Collection[str] = ()
    header: Collection[str] = ()
    interventions: str | None = None

    def blocks(self, part: Part) -> Iterator[tuple[Block, dict[str, int]]]:
        """A part's blocks, each with the place of every column in it."""
        places: dict[str, int] = {}
        for number, block in enumerate(part.blocks()):
            if number == 0:
                places = self._find_places(block, part.origin)
            yield block, places

    def coder(self, variable: Variable) -> Coder:
        """What turns a variable's cells into its states."""
        reading = self.reading
        if variable.name in self.with_stray_words:
            reading = replace(reading, missing=replace(reading.missing, unknown=True))
        return Coder(variable, reading)

    def weights(self, block: Block, places: Mapping[str, int]) -> Array | None:
        """Each row's weight, if rows have weights."""
        if self.weight is None:
            return None
        column = block.column(places[self.weight])
        weights: Array = np.append(column.numbers(), np.nan).take(column.places)
        is_valid = (weights >= 0) & (weights <= 1e100)
        if not is_valid.all():
            cell = block.cell(int(is_valid.argmin()), places[self.weight])
            raise DataError(f"{cell}: a weight must be a number from 0 to 1e100")
        return weights * self.scale

    def _find_places(self, block: Block, origin: str) -> dict[str, int]:
        """The place of each column in a part's first block, which gets a note of any extra ones."""
        wanted = [*self.names, *filter(None, (self.weight, self.interventions))]
        present = block.batch.schema.names
        places = match_columns(wanted, present, origin)
        for name in wanted:
            if name not in places:
                raise DataError(f"{origin} lacks the column {name}, which the first part has")

        if self.header:
            known = {normalize_spelling(name) for name in self.header}
            extra = [name for name in present if normalize_spelling(name) not in known]
            if extra:
                text = f"left out {listing(extra)}: only some parts have it, and not the first"
                block.tally[Note(text, serious=True)] = 1
        return places
