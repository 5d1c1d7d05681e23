"""Writes rows to one sheet of a workbook, with all text as text and never as a formula."""

from __future__ import annotations

import errno
import io
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time
from typing import IO, Any

import openpyxl
from lxml import etree
from openpyxl.cell import WriteOnlyCell

from bnframe.core.errors import DataError, TooLargeError
from bnframe.core.limits import MAX_SHEET_ROWS
from bnframe.core.values import NUMBER, text_of
from bnframe.rows.cells import with_plain_type
from bnframe.rows.sources import TEXT_STANDS_FOR_VALUES

# Excel's own limits.
_MAX_COLUMNS = 2**14
_MAX_TEXT = 32_767  # characters in a cell
_MAX_NUMBER = 1e15  # Excel keeps 15 digits, so a larger number is written as text

# Excel counts days from 1900, and keeps a time only to about a millisecond.
_EXCEL_DATE = r"(?:19(?!00)|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}(?!.*\.)"

# The characters that XML cannot carry, and the underscore of text that looks like their escape.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def check_sheet_size(rows: int, columns: int = 0) -> None:
    """Refuse more than a sheet can hold below its header."""
    if rows >= MAX_SHEET_ROWS or columns > _MAX_COLUMNS:
        raise TooLargeError(
            f"a sheet holds {MAX_SHEET_ROWS:,} rows and {_MAX_COLUMNS:,} columns; write CSV or "
            "Parquet"
        )


def write_workbook(batches: Iterable[Any], file: IO[bytes]) -> None:
    """Write record batches, below their header, as the only sheet of a workbook."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("rows")
    # The workbook is zipped in memory. If writing a zip file fails halfway, Python prints another
    # error when it collects the object.
    packed = io.BytesIO()
    try:
        _fill_sheet(sheet, batches)
        sheet.close()
        book.save(packed)
    except BaseException as error:
        _discard_sheet(sheet)
        if isinstance(error, etree.SerialisationError):  # how lxml reports a failed write
            problem = f"there is no room for the sheet in {tempfile.gettempdir()}"
            raise OSError(errno.ENOSPC, problem) from None
        raise
    file.write(packed.getbuffer())


def _fill_sheet(sheet: Any, batches: Iterable[Any]) -> None:
    row_count = 0
    for place, batch in enumerate(batches):
        row_count += batch.num_rows
        check_sheet_size(row_count, batch.num_columns)
        if place == 0:
            sheet.append([_cell(sheet, name) for name in batch.schema.names])
        columns = [with_plain_type(column).to_pylist() for column in batch.columns]
        has_values = batch.schema.metadata == TEXT_STANDS_FOR_VALUES
        if has_values:
            columns = [list(map(_value_of, column)) for column in columns]
        for row in zip(*columns):
            sheet.append([_cell(sheet, value, takes_dates=has_values) for value in row])


def _value_of(text: str | None) -> Any:
    """The cell that would be read back as this very text, so not 7 for `007`; or else the text."""
    if not text:
        return None
    if text in ("True", "False"):
        return text == "True"
    value: Any = text
    if re.fullmatch(NUMBER, text) and abs(float(text)) < _MAX_NUMBER:
        value = float(text)
    elif re.match(_EXCEL_DATE, text):
        with suppress(ValueError):
            value = datetime.fromisoformat(text)
    has_zone = isinstance(value, datetime) and value.tzinfo is not None
    return value if text_of(value) == text and not has_zone else text


def _cell(sheet: Any, value: Any, takes_dates: bool = False) -> Any:
    """What to put in a sheet for a value. Text is marked as such."""
    if value is None or (isinstance(value, int) and abs(value) < _MAX_NUMBER):
        return value
    if isinstance(value, float) and abs(value) < _MAX_NUMBER:
        cell = WriteOnlyCell(sheet, text_of(value))  # openpyxl itself would keep only 16 digits
        cell.data_type = "n"
        return cell
    if takes_dates and isinstance(value, datetime):
        return value if value.time() != time() else value.date()
    text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _MAX_TEXT:
        raise DataError(f"a cell is longer than Excel's limit of {_MAX_TEXT:,}; write CSV")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _discard_sheet(sheet: Any) -> None:
    """End openpyxl's open streams and remove its temporary file, which it does only on success."""
    writer = sheet._writer
    if writer is None:
        return
    with suppress(Exception):
        sheet._rows.close()
    with suppress(Exception):
        writer.close()
    with suppress(Exception):
        writer.cleanup()
