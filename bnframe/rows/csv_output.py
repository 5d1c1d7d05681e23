"""Writes CSV and TSV so that no spreadsheet takes a cell for a formula."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnframe.rows.cells import with_plain_type

_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^ *[+-](?:[0-9]*[.,]?[0-9]*|[0-9.]+[eE][+-]?[0-9]+) *$"  # a signed number


def encoded(batch: Any, separator: str, header: bool) -> bytes:
    """Rows as UTF-8 text. A cell that looks like a formula gets a `'`, which reading takes off."""
    columns = [_on_text(_with_guards, with_plain_type(column)) for column in batch.columns]
    if len(columns) == 1:  # where an empty line would be a blank row
        columns = [columns[0].cast(pa.string()).fill_null("?")]
    parts = [pa.record_batch(columns, batch.schema.names)]
    if header:
        names = _with_guards(pa.array(batch.schema.names, pa.string()))
        parts.insert(
            0, pa.record_batch([names[i : i + 1] for i in range(len(names))], names.to_pylist())
        )
    return b"".join(_lines(part, separator) for part in parts)


def unguarded(column: Any) -> Any:
    """A column of text without the `'` that `encoded` puts before a formula."""
    return _on_text(_without_guards, column)


def _lines(batch: Any, separator: str) -> bytes:
    # A spreadsheet may split at any of these, and must not find a formula after one.
    risky = any(
        pc.any(pc.match_substring_regex(text, r'[",;\t\r\n]')).as_py()
        for text in map(_text_of, batch.columns)
        if text is not None
    )
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if risky else "none"
    )
    pyarrow.csv.write_csv(batch, buffer := io.BytesIO(), options)
    return buffer.getvalue()


def _text_of(column: Any) -> Any:
    """The strings in a column, if it has any."""
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return values.cast(pa.string()) if values.type in texts else None


def _on_text(function: Callable[[Any], Any], column: Any) -> Any:
    if (text := _text_of(column)) is None:
        return column
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, function(text), safe=False)
    return function(text)


def _with_guards(texts: Any) -> Any:
    marked = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, _HARMLESS), texts, marked)


def _without_guards(texts: Any) -> Any:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)
