"""Writes CSV and TSV so that no spreadsheet takes a cell for a formula.

A cell that looks like a formula gets a `'` in front, which we call a guard. Reading takes it off.
"""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnframe.rows.cells import with_nulls_as, with_plain_type

# The start of a formula. Text that already has guards gets one more, so that it reads back whole.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-](?:[0-9]*[.,]?[0-9]*|[0-9.]+[eE][+-]?[0-9]+) *$"
# A spreadsheet may split at any of these, and must not find a formula after one.
_TO_QUOTE = r'[",;\t\r\n]'
_MAX_COMBINATIONS = 512  # of the categories of neighbouring columns that are written as one
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def encode_csv(batch: Any, separator: str, header: bool) -> bytes | memoryview:
    """A record batch as UTF-8 text with guards, below the names of its columns if `header`."""
    names = batch.schema.names
    columns = [with_plain_type(column) for column in batch.columns]
    is_plain = not _any_text_matches(columns, f"^{_FORMULA}|{_TO_QUOTE}")
    if not is_plain:
        columns = [_apply_to_text(_add_guards, column) for column in columns]
    if len(columns) == 1:  # A missing cell would be an empty line, which looks like a blank row.
        columns = [columns[0].cast(pa.string()).fill_null("?")]
    body: bytes | memoryview
    if is_plain and separator in ",;\t":
        body = _join_plain_cells(columns, separator)
    else:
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
    quoting = "needed" if _any_text_matches(batch.columns, _TO_QUOTE) else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting
    )
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(batch, buffer, options)
    return buffer.getvalue()


def _join_plain_cells(columns: Sequence[Any], separator: str) -> memoryview:
    """The lines of cells that need no quotes.

    The time goes on each cell, however short. So neighbouring columns of a few categories are first
    joined into one, whose categories are their combinations.
    """
    groups, combinations = [], math.inf
    for column in columns:
        count = _category_count(column)
        if combinations * count > _MAX_COMBINATIONS:
            groups.append([column])
            combinations = count
        else:
            groups[-1].append(column)
            combinations *= count
    *cells, last = (_as_one_column(group, separator) for group in groups)
    last = pc.binary_join_element_wise(last, "\n", "", null_handling="replace")
    lines = pc.binary_join_element_wise(*cells, last, separator, null_handling="replace")
    _, ends, characters = lines.buffers()
    return memoryview(characters)[: np.frombuffer(ends, np.int32)[len(lines)]]


def _category_count(column: Any) -> float:
    """How many categories a column of text has, with null as one. Any other has too many."""
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string():
        return max(len(column.dictionary) + bool(column.indices.null_count), 1)
    return math.inf


def _as_one_column(columns: Sequence[Any], separator: str) -> Any:
    """The text of one column, or the cells of several with categories, with separators between."""
    if len(columns) == 1:
        return columns[0].cast(pa.string())
    categories, places = [], np.zeros(len(columns[0]), np.int32)
    for column in columns:
        texts = column.dictionary.to_pylist() + [None] * bool(column.indices.null_count)
        categories.append([text or "" for text in texts])
        places *= len(texts)
        places += with_nulls_as(len(column.dictionary), column.indices).astype(np.int32, copy=False)
    combinations = [separator.join(cells) for cells in itertools.product(*categories)]
    return pa.array(combinations, pa.string()).take(places)


def _any_text_matches(columns: Sequence[Any], pattern: str) -> bool:
    texts = [each for each in map(_texts_in, columns) if each is not None]
    matches = pc.match_substring_regex(pa.chunked_array(texts, pa.string()), pattern)
    return bool(pc.any(matches).as_py())


def _texts_in(column: Any) -> Any:
    """The strings in a column or in its dictionary, or None if it holds another type."""
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    if values.type == pa.string():
        return values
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
