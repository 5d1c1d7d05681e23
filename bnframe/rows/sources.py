"""The base class of the readers of each sort of table, and steps shared by those of text."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnframe.rows.notes import Note, Tally

TEXT = pa.dictionary(pa.int32(), pa.string())
"""The Arrow type of a column of text, which stores each distinct text once."""

TEXT_STANDS_FOR_VALUES = {b"text": b"values"}
"""Marks a batch of text whose numbers, dates and booleans are to be such in a workbook."""

BLANK_ROW = Note("with no cell filled in: left out (write ? for a row of missing cells)", "row")
_BLANK_CELL = Note("left blank in a table of one column: taken as missing cells", "row")


class Source:
    """An opened table."""

    schema: Any
    """The names and types of the columns."""
    typed = False
    """Whether the types are the table's own, so that a dictionary lists declared categories."""
    index: Sequence[str] = ()
    """The columns that only label the rows."""
    semicolons = False
    """Whether semicolons separate the cells, as they do where decimals have a comma."""
    notes: Sequence[Note] = ()
    """The guesses that were made in opening it, which the user should hear of."""

    def batches(self, tally: Tally) -> Iterator[Any]:
        """The rows as record batches. Whatever is odd about them is added to the tally."""
        raise NotImplementedError


def block_rows(columns: int) -> int:
    """How many rows to handle at a time: about four million cells, within limits.

    That is enough to make Python's overhead small, and still takes little memory.
    """
    rows = 2**22 // max(columns, 1)
    return min(max(rows, 256), 2**16)


def text_schema(names: Iterable[str]) -> Any:
    """The Arrow schema of a table whose columns all hold text."""
    return pa.schema([(name, TEXT) for name in names])


def column_chunks(rows: Iterable[Sequence[Any]], width: int) -> Iterator[list[tuple[Any, ...]]]:
    """Rows of Python values as columns, a few thousand rows at a time."""
    remaining = iter(rows)
    while chunk := list(itertools.islice(remaining, block_rows(width) // 8)):
        yield list(zip(*chunk))


def text_batches(rows: Iterable[Sequence[str]], schema: Any, tally: Tally) -> Iterator[Any]:
    """Batches from rows of text that are as wide as the table, or are empty."""
    has_one_column = len(schema) == 1
    if has_one_column:
        rows = _empty_lines_as_cells(rows, tally)
    not_empty = filter(None, rows)
    for columns in column_chunks(not_empty, len(schema)):
        arrays = [pa.array(cells, pa.string()).dictionary_encode() for cells in columns]
        batch = pa.record_batch(arrays, schema=schema)
        yield batch if has_one_column else without_blank_rows(batch, tally)


def without_blank_rows(batch: Any, tally: Tally) -> Any:
    """Drop the rows of nothing but separators, with which spreadsheets pad a table."""
    blank = np.ones(batch.num_rows, bool)
    for column in batch.columns:
        value_is_empty = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "")
        blank &= value_is_empty.to_numpy(zero_copy_only=False)[column.indices.to_numpy()]
        if not blank.any():
            return batch
    tally[BLANK_ROW] += int(blank.sum())
    return batch.filter(~blank)


def _empty_lines_as_cells(rows: Iterable[Sequence[str]], tally: Tally) -> Iterator[Sequence[str]]:
    """With one column an empty line is a missing cell, unless only empty lines follow it."""
    empty_lines = 0
    for row in rows:
        if not row:
            empty_lines += 1
            continue
        if empty_lines:
            tally[_BLANK_CELL] += empty_lines
            yield from [[""]] * empty_lines
            empty_lines = 0
        yield row
    tally[BLANK_ROW] += empty_lines
