"""Excel workbooks, read and written."""

from __future__ import annotations

import datetime
import itertools
import operator
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from bnframe.errors import DataError, TooLargeError, listing
from bnframe.limits import MAX_WORKBOOK_BYTES, format_bytes
from bnframe.rows.delimited import without_blank_rows
from bnframe.rows.headers import SAMPLE, columns_named, find_header

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 32_767  # Excel's own limits
_BATCH = 8192


class Workbook:
    """The sheet of a workbook that holds its table."""

    def __init__(self, path: str, expected: Collection[str]) -> None:
        self._path = path
        with _opened(path) as book:
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            starts = {s.title: list(itertools.islice(_rows(s), SAMPLE)) for s in sheets}
        samples = {title: rows for title, rows in starts.items() if rows}
        if not samples:
            raise DataError("there is no header and no rows")
        self._sheet = _table_sheet(samples, expected)
        sample = samples.pop(self._sheet)
        self._others = list(samples)
        self._width = max(map(len, sample))
        self.header = find_header([self._padded(row) for row in sample], expected)
        self.names = self.header.names

    def batches(self, tally: Counter[str]) -> Iterator[Any]:
        """The rows, with every column as dictionary-encoded text."""
        if self._others:
            others = listing(map(repr, self._others))
            tally[f"only the sheet {self._sheet!r} was read, and not {others}"] = 1
        rows = self._body()
        chunk = list(itertools.islice(rows, _BATCH))
        while True:
            columns = [pa.array([row[i] for row in chunk], pa.string()) for i in range(self._width)]
            batch = pa.record_batch([column.dictionary_encode() for column in columns], self.names)
            yield without_blank_rows(batch, tally)
            if not (chunk := list(itertools.islice(rows, _BATCH))):
                return

    def _body(self) -> Iterator[list[str]]:
        with _opened(self._path) as book:
            rows = itertools.islice(_rows(book[self._sheet]), self.header.lines, None)
            yield from map(self._padded, rows)

    def _padded(self, row: list[str]) -> list[str]:
        if len(row) > self._width:
            raise DataError(
                f"the cell {row[-1]!r:.40} is to the right of every column of the header"
            )
        return row + [""] * (self._width - len(row))


def _table_sheet(samples: Mapping[str, list[list[str]]], expected: Collection[str]) -> str:
    """The first sheet with the most expected columns, or else that is too full to be a cover."""
    named = {title: columns_named(rows, expected) for title, rows in samples.items()}
    if max(named.values()) > 1:  # a sheet that explains the columns names one in each row
        return max(named, key=named.__getitem__)
    cells = {title: sum(map(len, rows)) for title, rows in samples.items()}
    return next(title for title, count in cells.items() if 4 * count >= max(cells.values()))


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with Path(path).open("rb") as file:
            if sum(i.file_size for i in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
                limit = format_bytes(MAX_WORKBOOK_BYTES)
                raise TooLargeError(f"the workbook unpacks to over {limit}; save it as CSV")
            with warnings.catch_warnings(action="ignore"):  # about styles
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield book
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, SyntaxError, EOFError) as error:
        raise DataError(f"this is not a readable xlsx workbook: {error}") from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    """From the first that has anything in it."""
    sheet.reset_dimensions()  # which some programs record wrongly
    return itertools.dropwhile(operator.not_, map(_texts, sheet.iter_rows(values_only=True)))


def _texts(cells: Iterable[Any]) -> list[str]:
    texts = ["" if cell is None else str(cell) for cell in map(_plain, cells)]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _plain(cell: Any) -> Any:
    midnight = isinstance(cell, datetime.datetime) and cell.time() == datetime.time()
    return cell.date() if midnight else cell


def write_workbook(batches: Iterable[Any], file: IO[bytes]) -> None:
    """Write rows to one sheet, with all text as text and never as a formula."""
    book = openpyxl.Workbook(write_only=True)
    sheet, count = book.create_sheet("rows"), 0

    def cell(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and abs(value) < 1e15):
            return value
        if len(str(value)) > _MAX_TEXT:
            raise DataError(f"a cell is longer than Excel's limit of {_MAX_TEXT:,}; write CSV")
        text = WriteOnlyCell(sheet, str(value))
        text.data_type = "s"
        return text

    try:
        for place, batch in enumerate(batches):
            count += batch.num_rows
            if count >= _MAX_ROWS or batch.num_columns > _MAX_COLUMNS:
                raise TooLargeError(
                    f"a sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns; "
                    "write CSV or Parquet"
                )
            rows = zip(*(column.to_pylist() for column in batch.columns))
            for row in itertools.chain([] if place else [batch.schema.names], rows):
                sheet.append([cell(value) for value in row])
    except IllegalCharacterError:
        raise DataError("a cell holds a control character, which xlsx cannot; write CSV") from None
    finally:
        book.save(file)  # also after an error, so that openpyxl closes its own temporary file
