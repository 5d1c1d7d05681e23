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
from bnframe.rows.csv_output import encoded
from bnframe.rows.notes import ROWS, Tally
from bnframe.rows.parts import MARKER, STAGING
from bnframe.rows.runners import Local
from bnframe.rows.threads import imap

Producer: TypeAlias = Callable[[Any], Iterable[tuple[Any, Tally]]]
"""Makes the record batches for one part of a job, each with a tally of what was odd."""

_EXTENSIONS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx")
_OURS = re.compile(rf"part-\d{{5,}}\.\w+(\.gz)?|{MARKER}|{re.escape(STAGING)}.*")


def check_output(out: PathLike | None, row_counts: Iterable[int]) -> None:
    """Refuse a file that could not take the rows. They are counted only for a workbook."""
    if out is None or _is_folder(os.fspath(out)):
        return
    if (extension(out) or ".csv") not in _EXTENSIONS:
        raise DataError(
            f"cannot write rows to {os.fspath(out)}; use {listing(_EXTENSIONS)} or a folder"
        )
    check_writable(out, DataError)
    if extension(out) == ".xlsx":
        from bnframe.rows.xlsx_output import check_sheet_size

        for rows in itertools.accumulate(row_counts):
            check_sheet_size(rows)


def deliver(
    produce: Producer, parts: Sequence[Any], out: PathLike | None, runner: Local
) -> tuple[Any, Tally]:
    """Run a job. Returns its table, unless that went to `out`, and its tally."""
    tally = Tally()
    if out is not None and _is_folder(os.fspath(out)):
        try:
            return None, _write_folder(produce, parts, Path(out).resolve(), runner)
        except OSError as error:
            raise DataError(file_problem("write", os.fspath(out), error)) from None
    batches = _alike(_tallied(runner.chain(produce, parts), tally))
    if out is None:
        return pa.Table.from_batches(batches), tally
    _write_file(batches, out)
    return None, tally


def _is_folder(out: str) -> bool:
    if out == "-" or Path(out).exists():
        return out != "-" and Path(out).is_dir()
    return out.endswith(("/", os.sep)) or not extension(out)


def _tallied(results: Iterable[tuple[Any, Tally]], tally: Tally) -> Iterator[Any]:
    for batch, own in results:
        tally.update(own)
        tally[ROWS] += batch.num_rows
        progress.report(counted(tally[ROWS], "row"))
        yield batch


def _alike(batches: Iterator[Any]) -> Iterator[Any]:
    """Give every part's batches the columns and types of the first."""
    schema = None
    for batch in batches:
        schema = schema or batch.schema
        if not batch.schema.equals(schema):
            if odd := set(schema.names) ^ set(batch.schema.names):
                raise DataError(f"only some parts have {listing(sorted(odd))}; write to a folder")
            batch = batch.select(schema.names).cast(schema)
        yield batch


def _write_file(batches: Iterator[Any], path: PathLike) -> None:
    kind = extension(path)
    try:
        with writing(path, DataError) as file:
            if kind in (".parquet", ".pq"):
                _write_parquet(batches, file)
            elif kind == ".xlsx":
                from bnframe.rows.xlsx_output import write_workbook

                write_workbook(batches, file)
            else:
                separator = "\t" if kind == ".tsv" else ","
                for text in imap(lambda n: encoded(n[1], separator, n[0] == 0), enumerate(batches)):
                    file.write(text)
    except pa.ArrowException as error:
        raise DataError(file_problem("write", os.fspath(path), error)) from None


def _write_parquet(batches: Iterator[Any], file: IO[bytes]) -> None:
    import pyarrow.parquet

    def storable(batch: Any) -> Any:
        """Parquet has no categories that are intervals, as those of `pandas.cut` are."""
        for place, field in enumerate(batch.schema):
            if pa.types.is_dictionary(field.type):
                batch = batch.set_column(place, field.name, with_plain_type(batch.column(place)))
        return batch

    first = storable(next(batches))
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], map(storable, batches)):
            writer.write_batch(batch)


def _write_folder(produce: Producer, parts: Sequence[Any], folder: Path, runner: Local) -> Tally:
    """Parts are staged inside the folder, and take its place only when all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    for stranger in sorted(
        path.name for path in folder.iterdir() if not _OURS.fullmatch(path.name)
    ):
        raise DataError(
            f"{folder} holds {stranger}; an output folder must be empty or an earlier output"
        )
    suffix = extension(folder) if extension(folder) in _EXTENSIONS else ".parquet"
    suffix += ".gz" if folder.name.endswith(".gz") else ""
    staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder))
    tally = Tally()
    shutil.copymode(folder, staging)
    try:
        jobs = [(staging / f"part-{number:05}{suffix}", part) for number, part in enumerate(parts)]
        for done, own in enumerate(runner.map(partial(_write_part, produce), jobs), 1):
            tally.update(own)
            progress.report(f"{counted(tally[ROWS], 'row')}, {done} of {len(jobs)} parts")
        _commit(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return tally


def _commit(staging: Path, folder: Path) -> None:
    """Put the staged parts in the folder's place, so that it never holds some old and some new."""
    (staging / MARKER).touch()
    new = folder.with_name(f".{folder.name[:50]}{staging.name}")
    old = new.with_name(f"{new.name}.old")
    try:
        if folder == Path.cwd():
            raise OSError("the working folder must stay where it is")
        staging.rename(new)
    except OSError:  # also where the folder is a mounted volume, or its parent is read-only
        _commit_in_place(staging, folder)
        return
    try:
        folder.rename(old)
        new.rename(folder)
    finally:
        if not folder.exists():
            old.rename(folder)
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _commit_in_place(staging: Path, folder: Path) -> None:
    """Exchange the parts one by one. The marker is gone meanwhile, so readers refuse the folder."""
    (folder / MARKER).unlink(missing_ok=True)
    for old in folder.iterdir():
        if old != staging:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    for part in sorted(staging.glob("part-*")):
        part.rename(folder / part.name)
    (staging / MARKER).rename(folder / MARKER)


def _write_part(produce: Producer, job: tuple[Path, Any]) -> Tally:
    tally = Tally()
    _write_file(_tallied(produce(job[1]), tally), job[0])
    return tally
