"""Any source of rows, as parts that can each be read alone, a block at a time."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from bnframe.errors import DataError, counted, file_problem
from bnframe.rows.cells import Column
from bnframe.streams import extension, reading

PART_ROWS = 2**20
"""A large table or Parquet file is cut into parts of about this many rows."""

STAGING = ".writing-"
MARKER = "_SUCCESS"
EXTENSIONS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")


def block_rows(columns: int) -> int:
    """Enough rows to make Python's overhead small, and few enough to keep memory so."""
    return min(max(2**22 // max(columns, 1), 256), 2**16)


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of a part. `tally` counts what was odd about them."""

    batch: Any
    origin: str
    first_row: int
    typed: bool = False
    decimal_comma: bool = False
    tally: Counter[str] = field(default_factory=Counter)

    def column(self, place: int) -> Column:
        return Column.of(self.batch.column(place), self.batch.field(place).name, self.decimal_comma)

    def cell(self, row: int, place: int) -> str:
        """A cell's address for a message. Rows count from 1 below the header."""
        return (
            f"{self.origin}, row {self.first_row + row + 1}, column {self.batch.field(place).name}"
        )


@dataclass(frozen=True)
class Part:
    """A table in memory, a file, or some row groups of a Parquet file.

    `expected` names columns that help to find a header. `typed` says that the columns have types
    of their own, so that a dictionary is a list of categories that someone declared.
    """

    origin: str
    source: Any
    kind: str
    encoding: str | None = None
    expected: Collection[str] = ()
    groups: range | None = None
    first_row: int = 0

    @property
    def typed(self) -> bool:
        return self.kind in ("table", "parquet")

    def columns(self) -> list[str]:
        with self._blamed():
            if not self.typed:
                return list(self._text().names)
            schema = (
                self.source.schema if self.kind == "table" else _parquet(self.source).schema_arrow
            )
            return list(schema.names)

    def blocks(self) -> Iterator[Block]:
        """At least one block, so that even a part with no rows has columns."""
        tally = Counter[str]()
        row = self.first_row
        decimal_comma = False
        with self._blamed():
            if self.typed:
                batches = self._typed_batches()
            else:
                text = self._text()
                batches = text.batches(tally)
                decimal_comma = text.header.separator == ";"
                if text.header.title:
                    tally[
                        f"the title {text.header.title!r:.50} above the header was passed over"
                    ] = 1
            for batch in batches:
                yield Block(batch, self.origin, row, self.typed, decimal_comma, tally.copy())
                row += batch.num_rows
                tally.clear()

    def _typed_batches(self) -> Iterator[Any]:
        if self.kind == "table":
            schema = self.source.schema
            size = block_rows(self.source.num_columns)
            starts = range(0, self.source.num_rows, size)
            pieces = (self.source.slice(start, size).combine_chunks() for start in starts)
            batches = (batch for piece in pieces for batch in piece.to_batches())
        else:
            file = _parquet(self.source)
            schema = file.schema_arrow
            size = block_rows(len(file.schema_arrow))
            groups = ([group] for group in self.groups or ())
            batches = (b for g in groups for b in file.iter_batches(size, g, use_threads=False))
        yield next(batches, None) or pa.RecordBatch.from_pylist([], schema)
        yield from batches

    def _text(self) -> Any:
        if self.kind == "xlsx":
            from bnframe.rows.workbooks import Workbook

            return Workbook(self.source, self.expected)
        from bnframe.rows.delimited import DelimitedFile

        return DelimitedFile(self.source, self.encoding, self.expected)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (DataError, pa.ArrowException, OSError) as error:
            raise DataError(f"{self.origin}: {' '.join(str(error).split())}") from None


def parts_of(rows: Any, encoding: str | None, expected: Collection[str] = ()) -> list[Part]:
    """The parts of a file, a folder of files, or a pandas, polars or Arrow table."""
    if not isinstance(rows, str | os.PathLike):
        table = _table(rows)
        return [
            Part("the table", table.slice(start, PART_ROWS), "table", first_row=start)
            for start in range(0, max(table.num_rows, 1), PART_ROWS)
        ]
    paths = _folder(Path(rows)) if Path(rows).is_dir() else [os.fspath(rows)]
    return [part for path in paths for part in _file(path, encoding, tuple(expected))]


def remarks(tally: Counter[str]) -> list[str]:
    """What a tally has to tell the user."""
    phrases = {
        "blank": ("row", "with no cell filled in: left out (write ? for a row of missing cells)"),
        "unknown": ("cell", "with an unknown state: counted as missing"),
        "impossible": ("row", "with impossible evidence: the results are empty"),
    }
    return [
        f"{counted(count, phrases[key][0])} {phrases[key][1]}" if key in phrases else key
        for key, count in sorted(tally.items())
        if count and key != "rows"
    ]


def _table(rows: Any) -> Any:
    try:
        table = pa.Table.from_pylist(rows) if isinstance(rows, list) else pa.table(rows)
    except (pa.ArrowException, TypeError, ValueError, AttributeError) as error:
        raise DataError(
            f"the rows must be a path, or a pandas, polars or Arrow table: {error}"
        ) from None
    # pandas stores an index that has no name, and that nobody thinks of as a column, like this.
    unnamed = [name for name in table.column_names if name.startswith("__index_level_")]
    return table.drop_columns(unnamed).replace_schema_metadata()


def _folder(folder: Path) -> list[str]:
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_", "~")))
    for inner in filter(Path.is_dir, visible):
        raise DataError(f"{folder} holds the folder {inner.name}; parts must lie directly in it")
    if any(folder.glob(f"{STAGING}*")) and not (folder / MARKER).exists():
        raise DataError(f"{folder} is incomplete: the run that was writing it did not finish")
    if files := [str(path) for path in visible if extension(path) in EXTENSIONS]:
        return files
    raise DataError(f"{folder} holds no file that ends in {', '.join(EXTENSIONS)}")


def _file(name: str, encoding: str | None, expected: Collection[str]) -> Iterator[Part]:
    path = str(Path(name).resolve()) if Path(name).is_file() else _spooled(name)
    try:
        with Path(path).open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise DataError(file_problem("read", name, error)) from None
    is_parquet = magic == b"PAR1" or extension(name) in (".parquet", ".pq")
    kind = "xlsx" if magic == b"PK\x03\x04" else "parquet" if is_parquet else "text"
    part = Part("standard input" if name == "-" else name, path, kind, encoding, expected)
    if kind != "parquet":
        yield part
        return
    with part._blamed():
        metadata = _parquet(path).metadata
    start = first_row = row = 0
    for group in range(metadata.num_row_groups):
        if row - first_row >= PART_ROWS:
            yield replace(part, groups=range(start, group), first_row=first_row)
            start, first_row = group, row
        row += metadata.row_group(group).num_rows
    yield replace(part, groups=range(start, metadata.num_row_groups), first_row=first_row)


def _spooled(name: str) -> str:
    """Copy a pipe to a file, since rows may have to be read twice."""
    with reading(name, DataError) as pipe, tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(pipe, copy)
    return copy.name


def _parquet(path: str) -> Any:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(path, buffer_size=2**18, pre_buffer=False)
