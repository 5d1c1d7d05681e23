"""The columns that a learning job reads from every part."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.errors import DataError
from bnframe.rows.cells import Reading
from bnframe.rows.coding import match_columns
from bnframe.rows.parts import Block, Part
from bnframe.tables import Array


@dataclass(frozen=True)
class Columns:
    """Columns of variables, and perhaps one of row weights."""

    names: Sequence[str]
    weight: str | None
    reading: Reading

    def blocks(self, part: Part) -> Iterator[tuple[Block, dict[str, int]]]:
        """A part's blocks, each with the place of every column in it."""
        wanted = [*self.names, *([self.weight] if self.weight else [])]
        places = None
        for block in part.blocks():
            places = places or match_columns(wanted, block.batch.schema.names, part.origin)
            for name in [name for name in wanted if name not in places]:
                raise DataError(f"{part.origin} lacks the column {name}, which the first part has")
            yield block, places

    def weights(self, block: Block, places: Mapping[str, int]) -> Array | None:
        """Each row's weight, if rows have weights."""
        if self.weight is None:
            return None
        column = block.column(places[self.weight])
        weights: Array = np.append(column.numbers(), np.nan).take(column.places)
        if (bad := ~((weights >= 0) & (weights <= 1e100))).any():
            cell = block.cell(int(bad.argmax()), places[self.weight])
            raise DataError(f"{cell}: a weight must be a number from 0 to 1e100")
        return weights
