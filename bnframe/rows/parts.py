"""Cuts a file, a folder or a table in memory into parts, and reads each part in blocks.

A part is the unit of work for one process: it can be sent to a Dask worker and opened there. A
block is a batch of a part's rows that is small enough to hold in memory.
"""

from __future__ import annotations

import atexit
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from bnframe.core.errors import DataError, OptionError, file_problem
from bnframe.files.examples import or_example
from bnframe.files.streams import extension
from bnframe.files.streams import reading as open_for_reading
from bnframe.rows.arff import ArffFile, is_arff
from bnframe.rows.cells import Column
from bnframe.rows.delimited import DelimitedFile
from bnframe.rows.frames import Frame, frame_of
from bnframe.rows.notes import Tally
from bnframe.rows.numerals import Notation
from bnframe.rows.reading import ReadOptions
from bnframe.rows.sources import Source

PART_ROWS = 2**20
"""A large table or Parquet file is cut into parts of about this many rows."""

STAGING = ".writing-"
"""How the name starts of the hidden folder into which the parts of an output are written."""

MARKER = "_SUCCESS"
"""The empty file that marks a folder of parts as complete."""

# Past any of these, it would take noticeable time to count the rows.
_LARGE_BYTES, _MANY_ROWS, _MANY_PARTS = 2**22, 200_000, 20

_EXTENSIONS = (".csv", ".tsv", ".txt", ".arff", ".parquet", ".pq", ".xlsx")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

# The first bytes of each binary format. An xlsx workbook is a zip file.
_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"

_Partition = dict[str, str | None]

# The names under which pandas, Dask and R save the labels of their rows.
_INDEX_NAME = re.compile(
    r"row[._]?names|Unnamed: 0|\.\.\.1|__index_level_\d+__|__null_dask_index__"
)

# The settings that only some kinds of file have a use for.
_SETTINGS_BY_KIND = {"text": ("delimiter", "header_row"), "xlsx": ("sheet", "header_row")}


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of a part.

    Attributes:
        batch: The rows, as an Arrow record batch.
        origin: What to call the table in messages.
        first_row: How many rows of that table come before these.
        typed: Whether the table declares its columns' types, as Parquet does and CSV does not.
        notation: How numbers are written in its text.
        tally: The notes about these rows.
    """

    batch: Any
    origin: str
    first_row: int
    typed: bool
    notation: Notation
    tally: Tally

    def column(self, place: int) -> Column:
        """The distinct values of the column at a position."""
        return Column.of(self.batch.column(place), self.batch.field(place).name, self.notation)

    def cell(self, row: int, place: int) -> str:
        """A cell's address for a message. Rows count from 1 below the header."""
        column_name = self.batch.field(place).name
        return f"{self.origin}, row {self.first_row + row + 1}, column {column_name}"


@dataclass(frozen=True)
class Part:
    """A table in memory, a file, or some row groups of a Parquet file.

    Attributes:
        origin: What to call the table in messages.
        kind: "frame", "text", "arff", "xlsx" or "parquet".
        open: Opens the part. It can be pickled, so a worker can call it.
        decimal: The decimal mark, if the user named it.
        first_row: How many rows of the table come before this part.
        partition: The values that all its rows share, from folders named as in `year=2024`.
        file_bytes: The size of its file, if it has one that can be measured.
    """

    origin: str
    kind: str
    open: Callable[[], Source]
    decimal: str | None = None
    first_row: int = 0
    partition: Mapping[str, str | None] = field(default_factory=dict)
    file_bytes: int = 0

    def header(self) -> tuple[list[str], list[str]]:
        """The names of all the columns, and of those that only label the rows."""
        with _errors_with_origin(self.origin):
            source = self.open()
        names = list(source.schema.names)
        names += [name for name in self.partition if name not in names]
        index = [name for name in names if name in source.index or is_index_name(name)]
        return names, index

    def blocks(self) -> Iterator[Block]:
        """The rows, a block at a time. Even a part with no rows gives one, to show its columns."""
        with _errors_with_origin(self.origin):
            source = self.open()
            notation = Notation(self.decimal, source.semicolons)
            tally = Tally(source.notes)
            row = self.first_row
            for batch in source.batches(tally):
                if batch.num_rows == 0:
                    continue
                batch = self._with_partition(batch)
                yield Block(batch, self.origin, row, source.typed, notation, tally.copy())
                row += batch.num_rows
                tally.clear()

            # An empty block also carries any notes that were made after the last rows.
            if row == self.first_row or tally.total():
                empty = self._with_partition(pa.RecordBatch.from_pylist([], source.schema))
                yield Block(empty, self.origin, row, source.typed, notation, tally)

    def _with_partition(self, batch: Any) -> Any:
        """A batch with a constant column for each value of the partition."""
        for name, value in self.partition.items():
            if name not in batch.schema.names:
                column = pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
                batch = batch.append_column(name, column)
        return batch


def is_index_name(name: str) -> bool:
    """Whether a name is one that a program gives to row labels that had none."""
    return _INDEX_NAME.fullmatch(name) is not None


def parts_of(rows: Any, reading: ReadOptions, expected: Collection[str] = ()) -> list[Part]:
    """The parts of a file, a folder of files, or a table in memory.

    `expected` names columns, which help to find a header. If it is a network, they also stand
    in for a header that is not there.
    """
    if isinstance(rows, str | os.PathLike):
        return _parts_of_path(or_example(os.fspath(rows)), reading, expected)
    return _parts_in_memory(rows, reading, expected)


def rough_row_count(parts: Sequence[Part]) -> int:
    """The number of rows in a small table. `PART_ROWS` stands for that of a large one."""
    if len(parts) > _MANY_PARTS or sum(part.file_bytes for part in parts) > _LARGE_BYTES:
        return PART_ROWS
    count = 0
    for part in parts:
        for block in part.blocks():
            count += block.batch.num_rows
            if count > _MANY_ROWS:
                return PART_ROWS
    return count


def _parts_in_memory(rows: Any, reading: ReadOptions, expected: Collection[str]) -> list[Part]:
    _refuse_unused_settings(reading, ["header_row"], "a table in memory")
    frame = rows if isinstance(rows, Frame) else frame_of(rows, reading.header_row, expected)
    parts = []
    for start in range(0, max(frame.table.num_rows, 1), PART_ROWS):
        open_part = partial(Frame, frame.table.slice(start, PART_ROWS), frame.index, frame.notes)
        parts.append(Part("the table", "frame", open_part, reading.decimal, first_row=start))
    return parts


def _parts_of_path(name: str, reading: ReadOptions, expected: Collection[str]) -> list[Part]:
    is_folder = name != "-" and Path(name).is_dir()
    files = _files_in_folder(Path(name)) if is_folder else {name: {}}

    parts = []
    used_settings: set[str] = set()
    for path, partition in files.items():
        size = Path(path).stat().st_size if Path(path).is_file() else 0
        for part in _parts_of_file(path, reading, expected, alone=len(files) == 1):
            part = replace(part, decimal=reading.decimal, partition=partition, file_bytes=size)
            parts.append(part)
            used_settings.update(_SETTINGS_BY_KIND.get(part.kind, ()))
    _refuse_unused_settings(reading, used_settings, name)
    return parts


def _refuse_unused_settings(reading: ReadOptions, used: Collection[str], origin: str) -> None:
    for keyword in ("delimiter", "header_row", "sheet"):
        if getattr(reading, keyword) is not None and keyword not in used:
            raise OptionError(f"`{keyword}` has no effect on {origin}; leave it out")


def _files_in_folder(folder: Path) -> dict[str, _Partition]:
    """The files in a folder and in its partitions, each with the values of its partition."""
    if any(folder.glob(f"{STAGING}*")) and not (folder / MARKER).exists():
        raise DataError(f"{folder} is incomplete: the run that was writing it did not finish")

    files = {}
    pending: deque[tuple[Path, _Partition]] = deque([(folder, {})])
    while pending:
        parent, partition = pending.popleft()
        for path in sorted(parent.iterdir()):
            if "=" in path.name and path.is_dir():
                pending.append((path, _extend_partition(partition, path)))
            elif path.name.startswith((".", "_", "~")):  # hidden files, markers and lock files
                continue
            elif path.is_dir():
                raise _stray_folder_error(path)
            elif extension(path) in _EXTENSIONS:
                files[str(path)] = partition
    if not files:
        raise DataError(f"{folder} holds no file that ends in {', '.join(_EXTENSIONS)}")
    return files


def _extend_partition(partition: _Partition, folder: Path) -> _Partition:
    """A partition with the value that a folder named as in `year=2024` adds to it."""
    key, value = map(unquote, folder.name.split("=", 1))
    if key in partition:
        raise _stray_folder_error(folder)
    return partition | {key: None if value == _NULL_PARTITION else value}


def _stray_folder_error(folder: Path) -> DataError:
    return DataError(
        f"{folder.parent} holds the folder {folder.name}; parts must lie directly in it, or in "
        "folders named as in year=2024"
    )


def _parts_of_file(
    name: str, reading: ReadOptions, expected: Collection[str], alone: bool
) -> Iterator[Part]:
    """The parts of one file, whose first bytes tell its format. Only Parquet gives several."""
    path = str(Path(name).resolve()) if Path(name).is_file() else _copy_pipe(name)
    origin = "standard input" if name == "-" else name
    with open_for_reading(path, DataError) as file:
        head = file.read(2**17)
    with _errors_with_origin(origin):
        if head.startswith(_PARQUET_MAGIC) or extension(name) in (".parquet", ".pq"):
            from bnframe.rows.parquet import RowGroups, split_row_groups

            for groups, first_row in split_row_groups(path, PART_ROWS):
                open_part = partial(RowGroups, path, groups, first_row, alone)
                yield Part(origin, "parquet", open_part, first_row=first_row)
        elif head.startswith(_ZIP_MAGIC):
            from bnframe.rows.workbooks import Workbook

            yield Part(origin, "xlsx", partial(Workbook, path, reading, expected))
        elif head.startswith(_OLD_EXCEL_MAGIC):
            raise DataError("this is an old or encrypted Excel file; save it as xlsx or CSV")
        elif is_arff(head):
            yield Part(origin, "arff", partial(ArffFile, path, reading))
        else:
            yield Part(origin, "text", partial(DelimitedFile, path, reading, expected))


def _copy_pipe(name: str) -> str:
    """Copy a pipe to a temporary file and return its path, since rows may be read twice."""
    with open_for_reading(name, DataError) as pipe:
        try:
            with tempfile.NamedTemporaryFile(delete=False) as copy:
                atexit.register(Path(copy.name).unlink, missing_ok=True)
                shutil.copyfileobj(pipe, copy)
        except OSError as error:
            raise DataError(file_problem("make a temporary copy of", name, error)) from None
    return copy.name


@contextmanager
def _errors_with_origin(origin: str) -> Iterator[None]:
    """Raise any error of reading as a DataError of one line that starts with the table's name."""
    try:
        yield
    except (DataError, pa.ArrowException, OSError) as error:
        one_line = " ".join(str(error).split())
        raise DataError(f"{origin}: {one_line}") from None
