"""CSV and TSV, read and written so that no spreadsheet takes a cell for a formula."""

from __future__ import annotations

import io
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnframe.documents import detect_encoding
from bnframe.errors import DataError, OptionError
from bnframe.rows.headers import Header, sniff
from bnframe.streams import reading

_BLOCK = 2**22  # bytes; also the longest that a row may be
_TEXT = pa.dictionary(pa.int32(), pa.string())
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^ *[+-](?:[0-9]*[.,]?[0-9]*|[0-9.]+[eE][+-]?[0-9]+) *$"  # a signed number


class DelimitedFile:
    """A text file whose encoding, separator and header are known."""

    def __init__(self, path: str, encoding: str | None, expected: Collection[str]) -> None:
        with reading(path, DataError) as file:
            head = file.read(_BLOCK)
        self._whole = len(head) < _BLOCK
        head = head if self._whole else head[: max(head.rfind(b"\n"), 2)]
        self._path = path
        self._encoding = encoding or detect_encoding(head)
        try:
            text = head.decode(self._encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise DataError(f"{error}; name the right encoding with --encoding") from None
        except LookupError:
            raise OptionError(f"unknown encoding {encoding!r}") from None
        if "\0" in text:
            raise DataError("this is not CSV, TSV, Parquet or xlsx")
        self.header: Header = sniff(text, expected)
        body = itertools.islice(io.StringIO(text, newline=""), self.header.lines, None)
        self._empty = self._whole and all(map(self._is_blank, body))
        self.names = _unguarded(pa.array(self.header.names, pa.string())).to_pylist()

    def _is_blank(self, line: str) -> bool:
        return not line.replace(self.header.separator, "").strip()

    def batches(self, tally: Counter[str]) -> Iterator[Any]:
        """The rows, with every column as dictionary-encoded text."""
        if self._empty:
            yield pa.record_batch([pa.array([], _TEXT)] * len(self.names), self.names)
            return
        places = [str(place) for place in range(len(self.names))]
        ragged = []

        def judge(row: Any) -> str:
            if self._is_blank(row.text):
                return "skip"
            ragged.append(row)
            return "error"

        with Path(self._path).open("rb") as file:
            compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        try:
            with pyarrow.csv.open_csv(
                pa.input_stream(self._path, compression),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK,
                    skip_rows=self.header.lines,
                    column_names=places,
                    encoding=self._encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.header.separator,
                    newlines_in_values=True,
                    invalid_row_handler=judge,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, _TEXT)),
            ) as reader:
                for batch in reader:
                    columns = [_on_text(_unguarded, column) for column in batch.columns]
                    yield without_blank_rows(pa.record_batch(columns, self.names), tally)
        except (pa.ArrowInvalid, UnicodeError) as error:
            if ragged:
                row = ragged[0]
                raise DataError(
                    f"the header has {row.expected_columns} columns and a row has "
                    f"{row.actual_columns}: {row.text!r:.80}"
                ) from None
            hint = "; name its encoding with --encoding" if "utf" in str(error).lower() else ""
            raise DataError(f"{error}{hint}") from None


def without_blank_rows(batch: Any, tally: Counter[str]) -> Any:
    """Drop the rows of nothing but separators, with which spreadsheets pad a table."""
    blank = np.ones(batch.num_rows, bool)
    for column in batch.columns:
        empty = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "")
        blank &= empty.to_numpy(zero_copy_only=False)[column.indices.to_numpy()]
        if not blank.any():
            return batch
    tally["blank"] += int(blank.sum())
    return batch.filter(~blank)


def encoded(batch: Any, separator: str, header: bool) -> bytes:
    """Rows as UTF-8 text. A cell that looks like a formula gets a `'`, which reading takes off."""
    columns = [_on_text(_guarded, column) for column in batch.columns]
    if len(columns) == 1:  # where an empty line would be a blank row
        columns = [columns[0].cast(pa.string()).fill_null("?")]
    parts = [pa.record_batch(columns, batch.schema.names)]
    if header:
        names = _guarded(pa.array(batch.schema.names, pa.string()))
        parts.insert(
            0, pa.record_batch([names[i : i + 1] for i in range(len(names))], names.to_pylist())
        )
    return b"".join(_lines(part, separator) for part in parts)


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


def _guarded(texts: Any) -> Any:
    marked = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, _HARMLESS), texts, marked)


def _unguarded(texts: Any) -> Any:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)
