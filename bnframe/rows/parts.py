"""Any source of rows, as parts that can each be read alone, a block at a time."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from bnframe.core.errors import DataError, OptionError, file_problem
from bnframe.files.streams import extension
from bnframe.files.streams import reading as opened
from bnframe.rows.arff import ArffFile, is_arff
from bnframe.rows.cells import Column
from bnframe.rows.delimited import DelimitedFile
from bnframe.rows.frames import Frame, frame_of
from bnframe.rows.notes import Tally
from bnframe.rows.numerals import Notation
from bnframe.rows.reading import Reading
from bnframe.rows.sources import Source

PART_ROWS = 2**20
"""A large table or Parquet file is cut into parts of about this many rows."""

STAGING = ".writing-"
MARKER = "_SUCCESS"

_EXTENSIONS = (".csv", ".tsv", ".txt", ".arff", ".parquet", ".pq", ".xlsx")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

# The names under which pandas, Dask and R save the labels of their rows.
_INDEX = re.compile(r"row[._]?names|Unnamed: 0|\.\.\.1|__index_level_\d+__|__null_dask_index__")

# The settings that only some kinds of file have a use for.
_LAYOUT = {"text": ("delimiter", "header_row"), "xlsx": ("sheet", "header_row")}


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of a part. `tally` counts what was odd about them."""

    batch: Any
    origin: str
    first_row: int
    typed: bool
    notation: Notation
    tally: Tally

    def column(self, place: int) -> Column:
        return Column.of(self.batch.column(place), self.batch.field(place).name, self.notation)

    def cell(self, row: int, place: int) -> str:
        """A cell's address for a message. Rows count from 1 below the header."""
        return (
            f"{self.origin}, row {self.first_row + row + 1}, column {self.batch.field(place).name}"
        )


@dataclass(frozen=True)
class Part:
    """A table in memory, a file, or some row groups of a Parquet file.

    `kind` is `frame`, `text`, `arff`, `xlsx` or `parquet`. `partition` has the values that all
    its rows share, from folders named as in `year=2024`.
    """

    origin: str
    kind: str
    open: Callable[[], Source]
    decimal: str | None = None
    first_row: int = 0
    partition: Mapping[str, str | None] = field(default_factory=dict)

    def header(self) -> tuple[list[str], list[str]]:
        """The names of all the columns, and of those that only label the rows."""
        with _blamed(self.origin):
            source = self.open()
        names = list(source.schema.names)
        names += [name for name in self.partition if name not in names]
        return names, [name for name in names if name in source.index or is_index_name(name)]

    def blocks(self) -> Iterator[Block]:
        """At least one block, so that even a part with no rows has columns."""
        with _blamed(self.origin):
            source = self.open()
            notation = Notation(self.decimal, source.semicolons)
            tally, row = Tally(source.notes), self.first_row
            for batch in source.batches(tally):
                if batch.num_rows:
                    batch = self._with_partition(batch)
                    yield Block(batch, self.origin, row, source.typed, notation, tally.copy())
                    row += batch.num_rows
                    tally.clear()
            if row == self.first_row or tally.total():
                batch = self._with_partition(pa.RecordBatch.from_pylist([], source.schema))
                yield Block(batch, self.origin, row, source.typed, notation, tally)

    def _with_partition(self, batch: Any) -> Any:
        for name, value in self.partition.items():
            if name not in batch.schema.names:
                column = pa.repeat(pa.scalar(value, pa.string()), batch.num_rows)
                batch = batch.append_column(name, column)
        return batch


def is_index_name(name: str) -> bool:
    """Whether a name is one that a program gives to row labels that had none."""
    return _INDEX.fullmatch(name) is not None


def parts_of(rows: Any, reading: Reading, expected: Collection[str] = ()) -> list[Part]:
    """The parts of a file, a folder of files, or a table in memory.

    `expected` names columns, which help to find a header. If it is a network, they also stand
    in for a header that is not there.
    """
    if not isinstance(rows, str | os.PathLike):
        _check_used(reading, ["header_row"], "a table in memory")
        frame = rows if isinstance(rows, Frame) else frame_of(rows, reading.header_row, expected)
        parts = []
        for start in range(0, max(frame.table.num_rows, 1), PART_ROWS):
            piece = partial(Frame, frame.table.slice(start, PART_ROWS), frame.index, frame.notes)
            parts.append(Part("the table", "frame", piece, reading.decimal, start))
        return parts

    name = os.fspath(rows)
    files = _folder(Path(name)) if name != "-" and Path(name).is_dir() else {name: {}}
    parts = [
        replace(part, decimal=reading.decimal, partition=partition)
        for path, partition in files.items()
        for part in _file(path, reading, expected, alone=len(files) == 1)
    ]
    _check_used(reading, [key for part in parts for key in _LAYOUT.get(part.kind, ())], name)
    return parts


def _check_used(reading: Reading, used: Collection[str], origin: str) -> None:
    for key in ("delimiter", "header_row", "sheet"):
        if getattr(reading, key) is not None and key not in used:
            raise OptionError(f"--{key.replace('_', '-')} has no effect on {origin}; leave it out")


def _folder(folder: Path) -> dict[str, dict[str, str | None]]:
    """The files in a folder and in its partitions, each with the values of its partition."""
    if any(folder.glob(f"{STAGING}*")) and not (folder / MARKER).exists():
        raise DataError(f"{folder} is incomplete: the run that was writing it did not finish")
    files = {}
    folders: list[tuple[Path, dict[str, str | None]]] = [(folder, {})]
    for parent, partition in folders:
        for path in sorted(parent.iterdir()):
            key, is_partition, value = map(unquote, path.name.partition("="))
            if path.name.startswith((".", "_", "~")) and not (is_partition and path.is_dir()):
                continue
            if not path.is_dir():
                if extension(path) in _EXTENSIONS:
                    files[str(path)] = partition
            elif is_partition and key not in partition:
                folders.append(
                    (path, partition | {key: None if value == _NULL_PARTITION else value})
                )
            else:
                raise DataError(
                    f"{parent} holds the folder {path.name}; parts must lie directly in it, or in "
                    "folders named as in year=2024"
                )
    if not files:
        raise DataError(f"{folder} holds no file that ends in {', '.join(_EXTENSIONS)}")
    return files


def _file(name: str, reading: Reading, expected: Collection[str], alone: bool) -> Iterator[Part]:
    path = str(Path(name).resolve()) if Path(name).is_file() else _spooled(name)
    origin = "standard input" if name == "-" else name
    with opened(path, DataError) as file:
        head = file.read(2**17)
    with _blamed(origin):
        if head.startswith(b"PAR1") or extension(name) in (".parquet", ".pq"):
            from bnframe.rows.parquet import RowGroups, divided

            for groups, row in divided(path, PART_ROWS):
                yield Part(
                    origin, "parquet", partial(RowGroups, path, groups, row, alone), None, row
                )
        elif head.startswith(b"PK\x03\x04"):
            from bnframe.rows.workbooks import Workbook

            yield Part(origin, "xlsx", partial(Workbook, path, reading, expected))
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            raise DataError("this is an old or encrypted Excel file; save it as xlsx or CSV")
        elif is_arff(head):
            yield Part(origin, "arff", partial(ArffFile, path, reading))
        else:
            yield Part(origin, "text", partial(DelimitedFile, path, reading, expected))


def _spooled(name: str) -> str:
    """Copy a pipe to a file, since rows may have to be read twice."""
    with opened(name, DataError) as pipe:
        try:
            with tempfile.NamedTemporaryFile(delete=False) as copy:
                atexit.register(Path(copy.name).unlink, missing_ok=True)
                shutil.copyfileobj(pipe, copy)
        except OSError as error:
            raise DataError(file_problem("make a temporary copy of", name, error)) from None
    return copy.name


@contextmanager
def _blamed(origin: str) -> Iterator[None]:
    try:
        yield
    except (DataError, pa.ArrowException, OSError) as error:
        raise DataError(f"{origin}: {' '.join(str(error).split())}") from None
