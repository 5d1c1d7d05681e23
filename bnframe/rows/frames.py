"""Turns any table in memory into an Arrow table.

That covers frames of pandas, polars and Arrow, dicts of columns, lists of records, and arrays.
Tables of other libraries are recognised by their methods, so that none of those is imported.
"""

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
from bnframe.rows.headers import default_column_names
from bnframe.rows.notes import Note, Tally
from bnframe.rows.sources import Source, block_rows

_Columns = list[tuple[Any, Any]]
"""Each column's name and its cells, in any form that `_arrow_column` takes."""


@dataclass
class Frame(Source):
    """An Arrow table as a source of rows. `index` names the columns that only label the rows."""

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
    rows = _simplify(rows)
    if hasattr(rows, "iloc") and hasattr(rows, "to_records"):
        frame = _from_pandas(rows, expected)
    elif hasattr(rows, "__arrow_c_stream__") or hasattr(rows, "__arrow_c_array__"):
        frame = _from_arrow(rows)
    elif isinstance(rows, np.ndarray) and rows.dtype.names:  # a structured array
        frame = Frame(_table([(name, rows[name]) for name in rows.dtype.names]))
    elif isinstance(rows, np.ndarray) and rows.ndim == 2:
        return _from_bare_rows(rows, header_row, expected)
    elif isinstance(rows, Mapping):
        frame = _from_dict(rows)
    elif _is_iterable_of_rows(rows):
        rows = [_as_record(row) for row in rows]
        if rows and not isinstance(rows[0], Mapping):
            return _from_bare_rows(rows, header_row, expected)
        frame = _from_records(rows)
    else:
        raise DataError(
            "the rows must be a path, a pandas, polars or Arrow table, a dict of columns, or a "
            f"list of records, not {type(rows).__name__}"
        )
    if header_row is not None:
        raise OptionError("`header_row` has no effect on a table whose columns have names")
    return frame


def pandas_index(schema: Any, rows: int) -> tuple[list[str], dict[str, range]]:
    """The index that pandas stored with an Arrow table of so many rows.

    Returns the names of the levels that are columns of the table, and the labels of those that
    are ranges, which pandas keeps only in the metadata.
    """
    metadata = schema.pandas_metadata or {}
    stored, ranges = [], {}
    for level in metadata.get("index_columns", ()):
        if isinstance(level, str):
            stored.append(level)
            continue
        labels = range(level["start"], level["stop"], level["step"])
        name = "index" if level["name"] is None else str(level["name"])
        is_default = level["name"] is None and labels == range(rows)
        # Slicing a table leaves its metadata as it was, so the range may no longer fit.
        if not is_default and len(labels) == rows and name not in schema.names:
            ranges[name] = labels
    return stored, ranges


def without_range_index(rows: Any) -> tuple[Any, dict[str, str] | None]:
    """A pandas frame renumbered from 0 if its index is a bare range, and metadata that restores it.

    Arrow gives such an index no column, so the chunks of one file all have the same columns.
    """
    index: Any = getattr(rows, "index", None)
    is_bare_range = type(index).__name__ == "RangeIndex" and index.name is None
    if not is_bare_range or _counts_from_zero(index):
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

    if is_series(weights) and hasattr(rows, "reindex"):
        weights = _align_weights(weights, rows.index)
    row_count = frame.table.num_rows
    if np.ndim(weights) != 1 or len(weights) != row_count:
        raise OptionError(
            f"`weights` must name a column, or be a number for each of {row_count:,} rows"
        )
    name = _unused_name("weights", frame.table.column_names)
    table = frame.table.append_column(name, _arrow_column(weights))
    return replace(frame, table=table), name


def _align_weights(weights: Any, index: Any) -> Any:
    """A series of weights in the order of the rows that have this index."""
    if weights.index.equals(index):
        return weights
    if weights.index.is_unique and index.isin(weights.index).all():
        return weights.reindex(index)
    if list(weights.index) == list(range(len(weights))):  # with no labels, it goes by position
        return weights
    raise OptionError("the weights have an index that does not match that of the rows")


# Each sort of table


def _simplify(rows: Any) -> Any:
    """Turn the rarer sorts of table into a frame or an array. Others are returned as they are."""
    if hasattr(rows, "collect_schema"):  # polars, which may not have computed the rows yet
        return rows.lazy().collect()
    if isinstance(rows, np.matrix):
        return np.asarray(rows)
    if is_series(rows):
        return rows.to_frame()
    if isinstance(rows, Mapping) and rows and all(map(is_series, rows.values())):
        import pandas  # The caller has it, and it aligns the series by their labels.

        return pandas.DataFrame(rows)
    return rows


def _from_pandas(rows: Any, expected: Collection[str]) -> Frame:
    """Each level of the index becomes a column too, unless the index only counts the rows."""
    columns: _Columns = list(rows.items())
    if rows.index.names == [None] and _counts_from_zero(rows.index):
        return Frame(_table(columns), [])

    column_names = [str(name) for name in rows.columns]
    index_names: list[str] = []
    for level, level_name in enumerate(rows.index.names):
        if level_name is None:
            name = _unused_name("index", [*column_names, *index_names, *expected])
        elif str(level_name) in column_names:  # as set_index(drop=False) leaves it
            continue
        else:
            name = str(level_name)
        index_names.append(name)
        columns.append((name, rows.index.get_level_values(level).to_series()))
    return Frame(_table(columns), index_names)


def _from_arrow(rows: Any) -> Frame:
    """From any object that exports an Arrow table, as polars does."""
    try:
        table = pa.table(rows)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"the rows are not a table with columns: {error}") from None
    stored, ranges = pandas_index(table.schema, table.num_rows)
    for name, labels in ranges.items():
        table = table.append_column(name, pa.array(labels, pa.int64()))
    return Frame(table.replace_schema_metadata(), [*stored, *ranges])


def _from_dict(rows: Mapping[Any, Any]) -> Frame:
    """A dict holds columns or, if each of its values is a single cell, one record."""
    if any(map(_holds_cells, rows.values())):
        return Frame(_table(list(rows.items())))
    return _from_records([rows])


def _from_records(records: Sequence[Any]) -> Frame:
    """The table has a column for every key that any record has."""
    names: dict[Any, None] = {}  # a set that keeps its order
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise DataError(f"row {number:,} is {record!r:.40}, and not a record like the first")
        names |= dict.fromkeys(record)

    columns: _Columns = []
    for name in names:
        columns.append((name, [record.get(name) for record in records]))
    return Frame(_table(columns))


def _from_bare_rows(rows: Any, header_row: int | None, expected: Collection[str]) -> Frame:
    """From an array or a list of lists. The columns are numbered from 0, as pandas numbers them."""
    numbered = [str(number) for number in range(_common_width(rows))]
    names, notes = default_column_names(numbered, expected)
    if header_row:
        if header_row > len(rows):
            raise DataError(f"`header_row` is {header_row}, and there are only {len(rows)} rows")
        names = [text_of(cell) for cell in rows[header_row - 1]]
        notes = []
        rows = rows[header_row:]
    elif header_row is None and not notes:
        notes = [Note("the columns were numbered from 0; if row 1 names them, pass `header_row=1`")]

    if isinstance(rows, np.ndarray):
        columns = list(rows.T)
    elif rows:
        columns = list(zip(*rows))
    else:
        columns = [()] * len(names)
    return Frame(_table(list(zip(names, columns))), notes=notes)


def _common_width(rows: Any) -> int:
    """The number of cells in each of some bare rows."""
    if isinstance(rows, np.ndarray):
        return int(rows.shape[1])
    widths = {len(row) if _holds_cells(row) else None for row in rows}
    if None in widths or len(widths) > 1:
        raise DataError("the rows must be records, or lists that are all of one length")
    return len(rows[0])


def _as_record(row: Any) -> Any:
    """A row as a mapping if its cells have names, and otherwise as it is."""
    if hasattr(row, "_asdict"):  # a named tuple
        return row._asdict()
    if dataclasses.is_dataclass(row):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    if hasattr(row, "keys") and not isinstance(row, Mapping):  # a series, or a database's row
        return dict(row)
    return row


def _is_iterable_of_rows(rows: Any) -> bool:
    """An open file and a sparse matrix can be iterated too, but do not give rows of cells."""
    return _holds_cells(rows) and not hasattr(rows, "read") and not hasattr(rows, "tocsr")


def _counts_from_zero(index: Any) -> bool:
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


# Columns as Arrow arrays


def _table(columns: _Columns) -> Any:
    """An Arrow table from columns, which must all be lists of cells of one length."""
    for name, cells in columns:
        if not _holds_cells(cells):
            raise DataError(f"the column {name} is {cells!r:.40}, and not a list of cells")
    names = [str(name) for name, _ in columns]
    arrays = [_arrow_column(_as_sequence(cells)) for _, cells in columns]
    for name, array in zip(names, arrays):
        if len(array) != len(arrays[0]):
            raise DataError(
                f"{names[0]} has {len(arrays[0]):,} cells and {name} has {len(array):,}"
            )
    return pa.Table.from_arrays(arrays, names)


def _arrow_column(cells: Any) -> Any:
    """Cells as an Arrow array: of their own type if they share one, and otherwise of text."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if hasattr(cells, "to_arrow"):
        return cells.to_arrow()

    holds_objects = getattr(cells, "dtype", np.dtype(object)) == np.dtype(object)
    try:
        array = pa.array(cells, from_pandas=True)
        # Arrow silently converts objects of several types to one: True to 1.0, or a date and time
        # to a date. Only an array of text is sure to have been made from one type.
        if not holds_objects or array.type == pa.string() or _share_one_type(cells):
            return array
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass  # Arrow has no type for these cells, so they become text.

    if hasattr(cells, "cat"):  # pandas' categories, whose order is kept
        codes = cells.cat.codes.to_numpy()
        states = pa.array([text_of(category) for category in cells.cat.categories], pa.string())
        return pa.DictionaryArray.from_arrays(codes, states, mask=codes < 0)
    return text_array(cells)


def _as_sequence(cells: Any) -> Any:
    """A column's cells in a form that can be gone through more than once."""
    if isinstance(cells, Mapping):  # as DataFrame.to_dict() gives a column
        raise DataError("a dict of dicts could be rows or columns; make it a data frame first")
    return cells if hasattr(cells, "__len__") else list(cells)


def _holds_cells(value: Any) -> bool:
    """Whether a value is a collection of cells, and not a single cell."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _share_one_type(cells: Iterable[Any]) -> bool:
    """Whether all cells that are not missing have one type, counting all numbers as one type."""
    types = {type(cell) for cell in cells if not is_null(cell)}
    if all(map(_is_number_type, types)):
        return True
    if len(types) > 1:
        return False
    [only_type] = types
    if issubclass(only_type, datetime.datetime):  # Arrow would shift them all to one time zone.
        time_zones = {cell.tzinfo for cell in cells if not is_null(cell)}
        return len(time_zones) == 1
    return True


def _is_number_type(cell_type: type) -> bool:
    return issubclass(cell_type, int | float | np.number) and cell_type is not bool
