"""Sends rows where the user wants them: to a table, a file, or a folder of parts."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from bnframe import progress
from bnframe.errors import DataError, counted, file_problem, listing
from bnframe.rows.parts import EXTENSIONS, MARKER, STAGING
from bnframe.rows.runners import Local
from bnframe.rows.threads import imap
from bnframe.streams import PathLike, extension, writing

Producer: TypeAlias = Callable[[Any], Iterable[tuple[Any, Counter[str]]]]
"""Makes the record batches for one part of a job, each with a tally of what was odd."""

_OURS = re.compile(rf"part-\d{{5,}}\.\w+(\.gz)?|{MARKER}|{re.escape(STAGING)}.*")


def deliver(
    produce: Producer, parts: Sequence[Any], out: PathLike | None, runner: Local
) -> tuple[Any, Counter[str]]:
    """Run a job. Returns its table, unless that went to `out`, and its tally."""
    tally = Counter[str]()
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
        return Path(out).is_dir()
    return out.endswith(("/", os.sep)) or not extension(out)


def _tallied(results: Iterable[tuple[Any, Counter[str]]], tally: Counter[str]) -> Iterator[Any]:
    for batch, own in results:
        tally.update(own, rows=batch.num_rows)
        progress.report(counted(tally["rows"], "row"))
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
    kind = extension(path) or ".csv"
    if kind not in EXTENSIONS:
        raise DataError(
            f"cannot write rows to {os.fspath(path)}; use {listing(EXTENSIONS)} or a folder"
        )
    try:
        with writing(path, DataError) as file:
            if kind in (".parquet", ".pq"):
                import pyarrow.parquet

                first = next(batches)
                with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
                    for batch in itertools.chain([first], batches):
                        writer.write_batch(batch)
            elif kind == ".xlsx":
                from bnframe.rows.workbooks import write_workbook

                write_workbook(batches, file)
            else:
                from bnframe.rows.delimited import encoded

                separator = "\t" if kind == ".tsv" else ","
                for text in imap(lambda n: encoded(n[1], separator, n[0] == 0), enumerate(batches)):
                    file.write(text)
    except pa.ArrowException as error:
        raise DataError(file_problem("write", os.fspath(path), error)) from None


def _write_folder(
    produce: Producer, parts: Sequence[Any], folder: Path, runner: Local
) -> Counter[str]:
    """Parts are staged inside the folder, and replace its old ones only when all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    for stranger in sorted(
        path.name for path in folder.iterdir() if not _OURS.fullmatch(path.name)
    ):
        raise DataError(
            f"{folder} holds {stranger}; an output folder must be empty or an earlier output"
        )
    suffix = extension(folder) if extension(folder) in EXTENSIONS else ".parquet"
    suffix += ".gz" if folder.name.endswith(".gz") else ""
    staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder))
    tally = Counter[str]()
    shutil.copymode(folder, staging)
    try:
        jobs = [(staging / f"part-{number:05}{suffix}", part) for number, part in enumerate(parts)]
        for done, own in enumerate(runner.map(partial(_write_part, produce), jobs), 1):
            tally.update(own)
            progress.report(f"{counted(tally['rows'], 'row')}, {done} of {len(jobs)} parts")
        (folder / MARKER).unlink(missing_ok=True)
        for old in folder.iterdir():
            if old != staging:
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        for path, _ in jobs:
            path.rename(folder / path.name)
        (folder / MARKER).touch()
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return tally


def _write_part(produce: Producer, job: tuple[Path, Any]) -> Counter[str]:
    tally = Counter[str]()
    _write_file(_tallied(produce(job[1]), tally), job[0])
    return tally
