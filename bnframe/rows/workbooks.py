"""Excel workbooks, read and written."""

from __future__ import annotations

import datetime
import itertools
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from bnframe.errors import DataError, TooLargeError
from bnframe.limits import MAX_WORKBOOK_BYTES, format_bytes
from bnframe.rows.delimited import without_blank_rows
from bnframe.rows.headers import SAMPLE, find_header

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 32_767  # Excel's own limits
_BATCH = 8192


class Workbook:
    """The first sheet of a workbook that has anything on it."""

    def __init__(self, path: str, expected: Collection[str]) -> None:
        self._path = path
        sample = list(itertools.islice(self._rows(), SAMPLE))
        self._width = max(map(len, sample), default=0)
        self.header = find_header([self._padded(row) for row in sample], expected)
        self.names = self.header.names

    def batches(self, tally: Counter[str]) -> Iterator[Any]:
        """The rows, with every column as dictionary-encoded text."""
        rows = map(self._padded, itertools.islice(self._rows(), self.header.lines, None))
        chunk = list(itertools.islice(rows, _BATCH))
        while True:
            columns = [pa.array([row[i] for row in chunk], pa.string()) for i in range(self._width)]
            batch = pa.record_batch([column.dictionary_encode() for column in columns], self.names)
            yield without_blank_rows(batch, tally)
            if not (chunk := list(itertools.islice(rows, _BATCH))):
                return

    def _padded(self, row: list[str]) -> list[str]:
        if len(row) > self._width:
            raise DataError(
                f"the cell {row[-1]!r:.40} is to the right of every column of the header"
            )
        return row + [""] * (self._width - len(row))

    def _rows(self) -> Iterator[list[str]]:
        try:
            with Path(self._path).open("rb") as file:
                if sum(i.file_size for i in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
                    limit = format_bytes(MAX_WORKBOOK_BYTES)
                    raise TooLargeError(f"the workbook unpacks to over {limit}; save it as CSV")
                with warnings.catch_warnings(action="ignore"):  # about styles
                    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # which some programs record wrongly
                    rows = map(_texts, sheet.iter_rows(values_only=True))
                    if first := next(filter(None, rows), None):
                        yield from itertools.chain([first], rows)
                        return
        except (
            zipfile.BadZipFile,
            KeyError,
            ValueError,
            TypeError,
            SyntaxError,
            EOFError,
        ) as error:
            raise DataError(f"this is not a readable xlsx workbook: {error}") from None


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
