"""Writes rows to one sheet of a workbook, with all text as text and never as a formula."""

from __future__ import annotations

import errno
import io
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

import openpyxl
from lxml import etree
from openpyxl.cell import WriteOnlyCell

from bnframe.core.errors import DataError, TooLargeError
from bnframe.rows.cells import with_plain_type

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT = 2**20, 2**14, 32_767  # Excel's own limits

# The characters that XML cannot carry, and the underscore of text that looks like their escape.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_sheet_size(rows: int, columns: int = 0) -> None:
    """Refuse more than a sheet can hold below its header."""
    if rows >= _MAX_ROWS or columns > _MAX_COLUMNS:
        raise TooLargeError(
            f"a sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns; write CSV or Parquet"
        )


def write_workbook(batches: Iterable[Any], file: IO[bytes]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    # Packed in memory, since a zip file that fails half written complains when it is collected.
    packed = io.BytesIO()
    try:
        _fill(sheet, batches)
        sheet.close()
        book.save(packed)
    except BaseException as error:
        _abandon(sheet)
        if isinstance(error, etree.SerialisationError):  # lxml's word for a failed write
            problem = f"there is no room for the sheet in {tempfile.gettempdir()}"
            raise OSError(errno.ENOSPC, problem) from None
        raise
    file.write(packed.getbuffer())


def _fill(sheet: Any, batches: Iterable[Any]) -> None:
    count = 0
    for place, batch in enumerate(batches):
        count += batch.num_rows
        check_sheet_size(count, batch.num_columns)
        if place == 0:
            sheet.append([_cell(sheet, name) for name in batch.schema.names])
        for row in zip(*(with_plain_type(column).to_pylist() for column in batch.columns)):
            sheet.append([_cell(sheet, value) for value in row])


def _cell(sheet: Any, value: Any) -> Any:
    if value is None or (isinstance(value, int | float) and abs(value) < 1e15):
        return value
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MAX_TEXT:
        raise DataError(f"a cell is longer than Excel's limit of {_MAX_TEXT:,}; write CSV")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _abandon(sheet: Any) -> None:
    """End openpyxl's open streams and remove its temporary file, which it does only on success."""
    writer = sheet._writer
    if writer is None:
        return
    for step in (getattr(sheet._rows, "close", None), writer.close, writer.cleanup):
        with suppress(Exception):
            step()  # type: ignore[misc]
