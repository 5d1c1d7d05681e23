"""Writes CSV and TSV so that no spreadsheet takes a cell for a formula.

A cell that looks like a formula gets a `'` in front, which we call a guard. Reading takes it off.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnframe.rows.cells import with_plain_type

# The start of a formula. Text that already has guards gets one more, so that it reads back whole.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-](?:[0-9]*[.,]?[0-9]*|[0-9.]+[eE][+-]?[0-9]+) *$"
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def encode_csv(batch: Any, separator: str, header: bool) -> bytes:
    """A record batch as UTF-8 text with guards, below the names of its columns if `header`."""
    names = batch.schema.names
    columns = [_apply_to_text(_add_guards, with_plain_type(column)) for column in batch.columns]
    if len(columns) == 1:  # A missing cell would be an empty line, which looks like a blank row.
        columns = [columns[0].cast(pa.string()).fill_null("?")]
    body = _encode_lines(pa.record_batch(columns, names), separator)
    if not header:
        return body
    return _encode_lines(_header_as_row(names), separator) + body


def remove_guards(column: Any) -> Any:
    """A column without the `'` that `encode_csv` puts before a formula."""
    return _apply_to_text(_strip_guards, column)


def _header_as_row(names: list[str]) -> Any:
    """The names of the columns as a batch of one row, so that they are written like any cells."""
    guarded = _add_guards(pa.array(names, pa.string()))
    cells = [guarded[place : place + 1] for place in range(len(guarded))]
    return pa.record_batch(cells, guarded.to_pylist())


def _encode_lines(batch: Any, separator: str) -> bytes:
    quoting = "needed" if any(map(_needs_quotes, batch.columns)) else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting
    )
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(batch, buffer, options)
    return buffer.getvalue()


def _needs_quotes(column: Any) -> bool:
    texts = _texts_in(column)
    if texts is None:
        return False
    # A spreadsheet may split at any of these, and must not find a formula after one.
    return bool(pc.any(pc.match_substring_regex(texts, r'[",;\t\r\n]')).as_py())


def _texts_in(column: Any) -> Any:
    """The strings in a column or in its dictionary, or None if it holds another type."""
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    return values.cast(pa.string()) if values.type in _TEXT_TYPES else None


def _apply_to_text(function: Callable[[Any], Any], column: Any) -> Any:
    """A column whose strings have been through `function`. Other columns are left as they are."""
    texts = _texts_in(column)
    if texts is None:
        return column
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, function(texts), safe=False)
    return function(texts)


def _add_guards(texts: Any) -> Any:
    guarded = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, _SIGNED_NUMBER), texts, guarded)


def _strip_guards(texts: Any) -> Any:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)
