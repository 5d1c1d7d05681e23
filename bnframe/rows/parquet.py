"""Reads Parquet files, some row groups at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from bnframe.rows.frames import pandas_index
from bnframe.rows.notes import Tally
from bnframe.rows.sources import Source, block_rows


class RowGroups(Source):
    """Some row groups of a file, which start at its row `first_row`.

    A file that is not `alone` in its folder numbers its rows differently from the others, or not
    at all, so an index that is only a range is passed over.
    """

    typed = True

    def __init__(self, path: str, groups: range, first_row: int, alone: bool) -> None:
        self._file, self._groups, self._first_row = _opened(path), groups, first_row
        schema = self._file.schema_arrow
        stored, ranges = pandas_index(schema, self._file.metadata.num_rows)
        self._ranges = ranges if alone else {}
        self.index = [*stored, *self._ranges]
        self.schema = pa.schema([*schema, *((name, pa.int64()) for name in self._ranges)])

    def batches(self, tally: Tally) -> Iterator[Any]:
        row = self._first_row
        for group in self._groups:
            for batch in self._file.iter_batches(
                block_rows(len(self.schema)), [group], use_threads=False
            ):
                for name, labels in self._ranges.items():
                    own = labels[row : row + batch.num_rows]
                    batch = batch.append_column(name, pa.array(own, pa.int64()))
                row += batch.num_rows
                yield batch


def divided(path: str, rows: int) -> Iterator[tuple[range, int]]:
    """Runs of row groups with about so many rows, each with the number of its first row."""
    metadata = _opened(path).metadata
    start = first_row = row = 0
    for group in range(metadata.num_row_groups):
        if row - first_row >= rows:
            yield range(start, group), first_row
            start, first_row = group, row
        row += metadata.row_group(group).num_rows
    yield range(start, metadata.num_row_groups), first_row


def _opened(path: str) -> Any:
    # Periods and intervals read back as bare numbers unless pandas has told Arrow of their types.
    for field in pyarrow.parquet.read_schema(path):
        if (field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."):
            with suppress(ImportError):
                import_module("pandas.core.arrays.arrow.extension_types")
    return pyarrow.parquet.ParquetFile(path, buffer_size=2**18, pre_buffer=False)
