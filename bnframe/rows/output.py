"""Sends rows where the user wants them: to a table, a file, or a folder of parts."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import pyarrow as pa

from bnframe.core import progress
from bnframe.core.errors import DataError, counted, file_problem, listing
from bnframe.files.streams import PathLike, check_writable, extension, writing
from bnframe.rows.cells import with_plain_type
from bnframe.rows.csv_output import encode_csv
from bnframe.rows.notes import ROWS, Tally
from bnframe.rows.parts import MARKER, STAGING
from bnframe.rows.runners import LocalRunner
from bnframe.rows.threads import imap

Producer: TypeAlias = Callable[[Any], Iterable[tuple[Any, Tally]]]
"""Makes the record batches for one part of a job, each with a tally of what was odd."""

_EXTENSIONS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")

# The names that an earlier run may have left in an output folder, and that may be replaced.
_OUTPUT_NAME = re.compile(rf"part-\d{{5,}}\.\w+(\.gz)?|{MARKER}|{re.escape(STAGING)}.*")


def check_output(out: PathLike | None, row_counts: Iterable[int]) -> None:
    """Refuse, before the work is done, a file that could not take the rows.

    `row_counts` add up to the number of rows. They are drawn only if `out` is a workbook.
    """
    if out is None or _is_folder(os.fspath(out)):
        return
    suffix = extension(out)
    if suffix and suffix not in _EXTENSIONS:  # With none, as for standard output, it is CSV.
        raise DataError(
            f"cannot write rows to {os.fspath(out)}; use {listing(_EXTENSIONS)} or a folder"
        )
    check_writable(out, DataError)
    if suffix == ".xlsx":
        from bnframe.rows.xlsx_output import check_sheet_size

        for rows in itertools.accumulate(row_counts):
            check_sheet_size(rows)


def write_rows(
    produce: Producer,
    parts: Sequence[Any],
    out: PathLike | None,
    runner: LocalRunner,
    separator: str = ",",
) -> tuple[Any, Tally]:
    """Produce the rows of every part, and write them to `out`. `separator` is for a CSV file.

    Returns the rows as an Arrow table if `out` is None, or else None; and the sum of the tallies.
    """
    if out is not None and _is_folder(os.fspath(out)):
        try:
            return None, _write_folder(produce, parts, Path(out).resolve(), runner)
        except OSError as error:
            raise DataError(file_problem("write", os.fspath(out), error)) from None

    tally = Tally()
    results = runner.chain(produce, parts)
    batches = _with_one_schema(_count_batches(results, tally))
    if out is None:
        return pa.Table.from_batches(batches), tally
    _write_file(batches, out, separator)
    return None, tally


def _is_folder(out: str) -> bool:
    """Whether a path is a folder. One that does not exist yet is judged by its name."""
    if out == "-":
        return False
    if Path(out).exists():
        return Path(out).is_dir()
    return out.endswith(("/", os.sep)) or not extension(out)


def _count_batches(results: Iterable[tuple[Any, Tally]], tally: Tally) -> Iterator[Any]:
    """Pass on the batches, adding their tallies and rows to `tally` and reporting progress."""
    for batch, batch_tally in results:
        tally.update(batch_tally)
        tally[ROWS] += batch.num_rows
        progress.report(counted(tally[ROWS], "row"))
        yield batch


def _with_one_schema(batches: Iterator[Any]) -> Iterator[Any]:
    """Give every part's batches the columns and types of the first."""
    schema = None
    for batch in batches:
        if not schema:
            schema = batch.schema
        if not batch.schema.equals(schema):
            unshared = sorted(set(schema.names) ^ set(batch.schema.names))
            if unshared:
                raise DataError(f"only some parts have {listing(unshared)}; write to a folder")
            batch = batch.select(schema.names).cast(schema)
        yield batch


def _write_file(batches: Iterator[Any], path: PathLike, separator: str = ",") -> None:
    """Write record batches in the format that the path's extension names."""
    suffix = extension(path)
    try:
        with writing(path, DataError) as file:
            if suffix in (".parquet", ".pq"):
                _write_parquet(batches, file)
            elif suffix == ".xlsx":
                from bnframe.rows.xlsx_output import write_workbook

                write_workbook(batches, file)
            else:
                _write_text(batches, file, "\t" if suffix == ".tsv" else separator)
    except pa.ArrowException as error:
        raise DataError(file_problem("write", os.fspath(path), error)) from None


def _write_text(batches: Iterator[Any], file: IO[bytes], separator: str) -> None:
    """Write CSV or TSV, encoding the batches on several threads."""

    def encode(numbered_batch: tuple[int, Any]) -> bytes | memoryview:
        number, batch = numbered_batch
        return encode_csv(batch, separator, header=number == 0)

    for text in imap(encode, enumerate(batches)):
        file.write(text)


def _write_parquet(batches: Iterator[Any], file: IO[bytes]) -> None:
    import pyarrow.parquet

    first = _with_plain_categories(next(batches))
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(_with_plain_categories(batch))


def _with_plain_categories(batch: Any) -> Any:
    """Turn categories that Parquet cannot store, such as those of `pandas.cut`, into text."""
    for place, field in enumerate(batch.schema):
        if pa.types.is_dictionary(field.type):
            batch = batch.set_column(place, field.name, with_plain_type(batch.column(place)))
    return batch


def _write_folder(
    produce: Producer, parts: Sequence[Any], folder: Path, runner: LocalRunner
) -> Tally:
    """Write a file for each part.

    They go to a hidden folder inside `folder`, and replace its contents only when all are written.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _check_replaceable(folder)
    suffix = _part_suffix(folder)
    staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder))
    shutil.copymode(folder, staging)

    tally = Tally()
    try:
        jobs = [(staging / f"part-{number:05}{suffix}", part) for number, part in enumerate(parts)]
        part_tallies = runner.map(partial(_write_part, produce), jobs)
        for done, part_tally in enumerate(part_tallies, 1):
            tally.update(part_tally)
            progress.report(f"{counted(tally[ROWS], 'row')}, {done} of {len(jobs)} parts")
        _commit(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return tally


def _check_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier output, since its contents are deleted."""
    others = [path.name for path in folder.iterdir() if not _OUTPUT_NAME.fullmatch(path.name)]
    if others:
        raise DataError(
            f"{folder} holds {min(others)}; an output folder must be empty or an earlier output"
        )


def _part_suffix(folder: Path) -> str:
    """Parts have the extension of their folder, as in `rows.csv.gz/`, or else are Parquet."""
    suffix = extension(folder)
    if suffix not in _EXTENSIONS:
        suffix = ".parquet"
    if folder.name.endswith(".gz"):
        suffix += ".gz"
    return suffix


def _commit(staging: Path, folder: Path) -> None:
    """Put the staged parts in the folder's place, so that it never holds some old and some new.

    The staging folder is moved out to stand beside the folder, and the two then swap by renaming.
    """
    (staging / MARKER).touch()
    if _is_working_folder(folder):  # The working folder must stay where it is.
        _commit_in_place(staging, folder)
        return

    new = folder.with_name(f".{folder.name[:50]}{staging.name}")
    old = new.with_name(f"{new.name}.old")
    try:
        staging.rename(new)
    except OSError:  # The folder is a mounted volume, or its parent is read-only.
        _commit_in_place(staging, folder)
        return

    try:
        folder.rename(old)
        new.rename(folder)
    finally:
        if not folder.exists():  # The second renaming failed, so put the old parts back.
            old.rename(folder)
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _is_working_folder(folder: Path) -> bool:
    try:
        return folder == Path.cwd()
    except OSError:  # The working folder has been deleted.
        return False


def _commit_in_place(staging: Path, folder: Path) -> None:
    """Exchange the parts one by one. The marker is gone meanwhile, so readers refuse the folder."""
    (folder / MARKER).unlink(missing_ok=True)
    for old in folder.iterdir():
        if old == staging:
            continue
        if old.is_dir():
            shutil.rmtree(old)
        else:
            old.unlink()
    for part in sorted(staging.glob("part-*")):
        part.rename(folder / part.name)
    (staging / MARKER).rename(folder / MARKER)


def _write_part(produce: Producer, job: tuple[Path, Any]) -> Tally:
    path, part = job
    tally = Tally()
    _write_file(_count_batches(produce(part), tally), path)
    return tally
