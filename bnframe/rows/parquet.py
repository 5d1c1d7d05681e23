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

    pandas stores an index that is a range in the file's metadata. It becomes a column only if the
    file is `alone`, since the other files of a folder may number their rows differently, or not
    at all.
    """

    typed = True

    def __init__(self, path: str, groups: range, first_row: int, alone: bool) -> None:
        self._file = _open_file(path)
        self._groups = groups
        self._first_row = first_row
        schema = self._file.schema_arrow
        stored, ranges = pandas_index(schema, self._file.metadata.num_rows)
        self._ranges = ranges if alone else {}
        self.index = [*stored, *self._ranges]
        range_fields = [(name, pa.int64()) for name in self._ranges]
        self.schema = pa.schema([*schema, *range_fields])

    def batches(self, tally: Tally) -> Iterator[Any]:
        row = self._first_row
        batch_size = block_rows(len(self.schema))
        for group in self._groups:
            for batch in self._file.iter_batches(batch_size, [group], use_threads=False):
                for name, labels in self._ranges.items():
                    batch_labels = labels[row : row + batch.num_rows]
                    batch = batch.append_column(name, pa.array(batch_labels, pa.int64()))
                row += batch.num_rows
                yield batch


def split_row_groups(path: str, rows: int) -> Iterator[tuple[range, int]]:
    """Cut a file into runs of row groups of about `rows` rows. Each comes with its first row."""
    metadata = _open_file(path).metadata
    first_group = first_row = row = 0
    for group in range(metadata.num_row_groups):
        if row - first_row >= rows:
            yield range(first_group, group), first_row
            first_group, first_row = group, row
        row += metadata.row_group(group).num_rows
    yield range(first_group, metadata.num_row_groups), first_row


def _open_file(path: str) -> Any:
    # Periods and intervals read back as bare numbers unless pandas has told Arrow of their types.
    for field in pyarrow.parquet.read_schema(path):
        metadata = field.metadata or {}
        extension_name = metadata.get(b"ARROW:extension:name", b"")
        if extension_name.startswith(b"pandas."):
            with suppress(ImportError):
                import_module("pandas.core.arrays.arrow.extension_types")
    return pyarrow.parquet.ParquetFile(path, buffer_size=2**18, pre_buffer=False)
