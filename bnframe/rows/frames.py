"""Tables in memory: frames of pandas, polars and Arrow, dicts of columns, records and arrays."""

from __future__ import annotations

import dataclasses
import datetime
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bnframe.core.errors import DataError, OptionError
from bnframe.core.labelled import is_series
from bnframe.core.values import is_null, text_of
from bnframe.rows.cells import text_array
from bnframe.rows.headers import names_in_place_of_none
from bnframe.rows.notes import Note, Tally
from bnframe.rows.sources import Source, block_rows

_Columns = list[tuple[Any, Any]]
"""Each column's name and its cells, in any form that `_arrow_column` takes."""


@dataclass
class Frame(Source):
    """An Arrow table."""

    table: Any
    index: Sequence[str] = ()
    notes: Sequence[Note] = ()
    typed = True

    def __post_init__(self) -> None:
        self.schema = self.table.schema

    def batches(self, tally: Tally) -> Iterator[Any]:
        size = block_rows(self.table.num_columns)
        for start in range(0, self.table.num_rows, size):
            yield from self.table.slice(start, size).combine_chunks().to_batches()


def frame_of(rows: Any, header_row: int | None, expected: Collection[str]) -> Frame:
    """Any table in memory, as an Arrow table. `header_row` is for rows that have no names."""
    if hasattr(rows, "collect_schema"):  # polars, which may not have computed the rows yet
        rows = rows.lazy().collect()
    if isinstance(rows, np.matrix):
        rows = np.asarray(rows)
    if is_series(rows):
        rows = rows.to_frame()
    if isinstance(rows, Mapping) and rows and all(map(is_series, rows.values())):
        import pandas  # the caller has it, and it aligns the series by their labels

        rows = pandas.DataFrame(rows)

    if hasattr(rows, "iloc") and hasattr(rows, "to_records"):
        frame = _from_pandas(rows, expected)
    elif hasattr(rows, "__arrow_c_stream__") or hasattr(rows, "__arrow_c_array__"):
        frame = _from_arrow(rows)
    elif isinstance(rows, np.ndarray) and rows.dtype.names:
        frame = Frame(_table([(name, rows[name]) for name in rows.dtype.names]))
    elif isinstance(rows, Mapping):
        is_one_record = not any(map(_holds_cells, rows.values()))
        frame = Frame(_table(_from_records([rows]) if is_one_record else list(rows.items())))
    elif _holds_cells(rows) and not hasattr(rows, "read") and not hasattr(rows, "tocsr"):
        rows = rows if isinstance(rows, np.ndarray) and rows.ndim == 2 else list(map(_record, rows))
        if isinstance(rows, np.ndarray) or (rows and not isinstance(rows[0], Mapping)):
            return _from_bare_rows(rows, header_row, expected)
        frame = Frame(_table(_from_records(rows)))
    else:
        raise DataError(
            "the rows must be a path, a pandas, polars or Arrow table, a dict of columns, or a "
            f"list of records, not {type(rows).__name__}"
        )
    if header_row is not None:
        raise OptionError("header_row has no effect on a table whose columns have names")
    return frame


def _arrow_column(cells: Any) -> Any:
    """Cells as an Arrow array: of their own type if they share one, and otherwise of text."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "to_arrow"):
        return cells.to_arrow()
    holds_objects = getattr(cells, "dtype", np.dtype(object)) == np.dtype(object)
    try:
        array = pa.array(cells, from_pandas=True)
        # From objects of several types Arrow makes one without a word: 1.0 of True, or a date of
        # a date and time. Only text is sure to have been text.
        if not holds_objects or array.type == pa.string() or _are_alike(cells):
            return array
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    if hasattr(cells, "cat"):  # pandas' categories, whose order is kept
        codes, states = cells.cat.codes.to_numpy(), list(map(text_of, cells.cat.categories))
        return pa.DictionaryArray.from_arrays(codes, pa.array(states, pa.string()), mask=codes < 0)
    return text_array(cells)


def pandas_index(schema: Any, rows: int) -> tuple[list[str], dict[str, range]]:
    """The columns that pandas stored as a table's index, and those that it stored as ranges."""
    stored, ranges = [], {}
    for level in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(level, str):
            stored.append(level)
            continue
        labels = range(level["start"], level["stop"], level["step"])
        name = "index" if level["name"] is None else str(level["name"])
        says_something = level["name"] is not None or labels != range(rows)
        if says_something and len(labels) == rows and name not in schema.names:
            ranges[name] = labels
    return stored, ranges


def without_range_index(rows: Any) -> tuple[Any, dict[str, str] | None]:
    """A pandas frame renumbered from 0 if its index is a bare range, and metadata that restores it.

    Arrow gives such an index no column, so the chunks of one file all have the same columns.
    """
    index: Any = getattr(rows, "index", None)
    if type(index).__name__ != "RangeIndex" or index.name is not None or _counts_from_zero(index):
        return rows, None
    labels = {
        "kind": "range",
        "name": None,
        "start": index.start,
        "stop": index.stop,
        "step": index.step,
    }
    metadata = {"index_columns": [labels], "column_indexes": [], "columns": []}
    return rows.reset_index(drop=True), {"pandas": json.dumps(metadata)}


def with_weights(rows: Any, frame: Frame, weights: Any) -> tuple[Frame, str]:
    """The frame of `rows` with a column of weights added, and that column's name."""
    # A series taken from the table is that column, which must not become a variable too.
    name = str(getattr(weights, "name", ""))
    if frame.table.column_names.count(name) == 1 and frame.table[name].to_pylist() == list(weights):
        return frame, name
    if is_series(weights) and hasattr(rows, "reindex") and not weights.index.equals(rows.index):
        if weights.index.is_unique and rows.index.isin(weights.index).all():
            weights = weights.reindex(rows.index)
        elif list(weights.index) != list(range(len(weights))):
            raise OptionError("the weights have an index that does not match that of the rows")
    if np.ndim(weights) != 1 or len(weights) != frame.table.num_rows:
        raise OptionError(
            f"weights must name a column, or be a number for each of {frame.table.num_rows:,} rows"
        )
    name = _unused("weights", frame.table.column_names)
    return replace(frame, table=frame.table.append_column(name, _arrow_column(weights))), name


def _from_pandas(rows: Any, expected: Collection[str]) -> Frame:
    columns: _Columns = list(rows.items())
    names = [str(name) for name in rows.columns]
    index: list[str] = []
    only_counts = rows.index.names == [None] and _counts_from_zero(rows.index)
    for level, name in enumerate([] if only_counts else rows.index.names):
        if name is not None and str(name) in names:  # as set_index(drop=False) leaves it
            continue
        index.append(_unused("index", [*names, *index, *expected]) if name is None else str(name))
        columns.append((index[-1], rows.index.get_level_values(level).to_series()))
    return Frame(_table(columns), index)


def _counts_from_zero(index: Any) -> bool:
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _from_arrow(rows: Any) -> Frame:
    try:
        table = pa.table(rows)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"the rows are not a table with columns: {error}") from None
    stored, ranges = pandas_index(table.schema, table.num_rows)
    for name, labels in ranges.items():
        table = table.append_column(name, pa.array(labels, pa.int64()))
    return Frame(table.replace_schema_metadata(), [*stored, *ranges])


def _record(row: Any) -> Any:
    """A row as a mapping, if its cells have names."""
    if hasattr(row, "_asdict"):
        return row._asdict()
    if dataclasses.is_dataclass(row):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    return dict(row) if hasattr(row, "keys") and not isinstance(row, Mapping) else row


def _from_records(records: Sequence[Any]) -> _Columns:
    """A column for every key that any record has."""
    names: dict[Any, None] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(f"row {number:,} is {record!r:.40}, and not a record like the first")
        names |= dict.fromkeys(record)
    return [(name, [record.get(name) for record in records]) for name in names]


def _from_bare_rows(rows: Any, header_row: int | None, expected: Collection[str]) -> Frame:
    """From an array or lists. Their columns are numbered from 0, as pandas numbers them."""
    if isinstance(rows, np.ndarray):
        width = rows.shape[1]
    else:
        widths = {len(row) if _holds_cells(row) else None for row in rows}
        if None in widths or len(widths) > 1:
            raise DataError("the rows must be records, or lists that are all of one length")
        width = len(rows[0])
    names, notes = names_in_place_of_none([str(k) for k in range(width)], expected)
    if header_row:
        if header_row > len(rows):
            raise DataError(f"header_row is {header_row}, and there are only {len(rows)} rows")
        names, notes, rows = list(map(text_of, rows[header_row - 1])), [], rows[header_row:]
    elif header_row is None and not notes:
        notes = [Note("the columns were numbered from 0; if row 1 names them, pass header_row=1")]
    columns = rows.T if isinstance(rows, np.ndarray) else list(zip(*rows)) or [()] * len(names)
    return Frame(_table(list(zip(names, columns))), notes=notes)


def _table(columns: _Columns) -> Any:
    for name, cells in columns:
        if not _holds_cells(cells):
            raise DataError(f"the column {name} is {cells!r:.40}, and not a list of cells")
    arrays = [_arrow_column(_listed(cells)) for _, cells in columns]
    for (name, _), array in zip(columns, arrays):
        if len(array) != len(arrays[0]):
            first = columns[0][0]
            raise DataError(f"{first} has {len(arrays[0]):,} cells and {name} has {len(array):,}")
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _listed(cells: Any) -> Any:
    if isinstance(cells, Mapping):  # as DataFrame.to_dict() gives a column
        raise DataError("a dict of dicts could be rows or columns; make it a data frame first")
    return cells if hasattr(cells, "__len__") else list(cells)


def _holds_cells(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _are_alike(cells: Iterable[Any]) -> bool:
    """Whether all cells that are not missing have one type, counting numbers as one."""
    kinds = {type(cell) for cell in cells if not is_null(cell)}
    if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in kinds):
        return True
    if any(issubclass(kind, datetime.datetime) for kind in kinds):  # Arrow would shift time zones
        return len(kinds) == 1 and len({cell.tzinfo for cell in cells if not is_null(cell)}) == 1
    return len(kinds) == 1


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
