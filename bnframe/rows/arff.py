"""Reads Weka's ARFF, dense or sparse. A nominal attribute keeps its declared states."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bnframe.core.errors import DataError, suggestion
from bnframe.core.values import NUMBER
from bnframe.rows.delimited import encoding_of, text_lines
from bnframe.rows.notes import Tally
from bnframe.rows.reading import ReadOptions
from bnframe.rows.sources import TEXT, Source, column_chunks

# Weka's tokenizer takes commas for white space, and starts a comment at % outside quotes.
_TOKEN = re.compile(
    r"""
    ( '(?:[^'\\]|\\.)*'   # text in single quotes
    | "(?:[^"\\]|\\.)*"   # text in double quotes
    | %.*                 # a comment
    | [{}]                # a brace
    | [^\s,{}%'"]+        # a bare word
    )
    | ['"].*              # a quote that is not closed gives an empty token, and ends the line
    """,
    re.VERBOSE,
)
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xff\xfe"  # the bytes of those of UTF-8 and UTF-16
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


def is_arff(head: bytes) -> bool:
    """Whether the first bytes of a file declare a relation before anything but comments."""
    text = head.replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS)  # UTF-16 pads ASCII with zeros
    for line in text.splitlines():
        if line.strip() and not line.lstrip().startswith(b"%"):
            return re.match(rb"(?i)\s*@relation\s", line) is not None
    return False


@dataclass(frozen=True)
class _Attribute:
    """A declared column. If it is nominal, `states` gives the position of each of its values."""

    name: str
    numeric: bool = False
    states: dict[str, int] | None = None

    def value(self, token: str | None) -> Any:
        """A cell's text, or its state's position. `token` is None if a sparse row omits it."""
        if token is None:
            return self._omitted_value()
        if token == "?":
            return None
        text = _unquote(token)
        if self.states is not None:
            if text not in self.states:
                hint = suggestion(text, self.states)
                raise DataError(f"{text!r} is not a declared value of {self.name}; {hint}")
            return self.states[text]
        if not self.numeric:
            return text
        if not re.fullmatch(rf"{NUMBER}|[+-]?Infinity|NaN", text):
            raise DataError(f"{self.name} is numeric, and {text!r:.40} is not a number")
        return text.replace("Infinity", "inf")  # A number stays text, to keep every digit.

    def _omitted_value(self) -> Any:
        """A sparse row omits its zeros. For a nominal attribute, zero is the first state."""
        if self.states:
            return 0
        return "0" if self.numeric else None

    def field(self) -> Any:
        """The name and type of the attribute's Arrow column."""
        return pa.field(self.name, pa.string() if self.states is None else TEXT)

    def array(self, values: tuple[Any, ...]) -> Any:
        """Results of `value` as an Arrow column."""
        if self.states is None:
            return pa.array(values, pa.string())
        states = pa.array(list(self.states), pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(values, pa.int32()), states)


class ArffFile(Source):
    """An ARFF file whose attributes have been read."""

    typed = True

    def __init__(self, path: str, reading: ReadOptions) -> None:
        self._path = path
        self._encoding = encoding_of(path, reading.encoding)
        self._attributes, self._data_line = self._read_header()
        self.schema = pa.schema([attribute.field() for attribute in self._attributes])

    def batches(self, tally: Tally) -> Iterator[Any]:
        for columns in column_chunks(self._rows(), len(self._attributes)):
            arrays = [
                attribute.array(values) for attribute, values in zip(self._attributes, columns)
            ]
            yield pa.record_batch(arrays, schema=self.schema)

    def _read_header(self) -> tuple[list[_Attribute], int]:
        """The attributes, and the number of the line that says @data."""
        attributes: list[_Attribute] = []
        for line, tokens in self._tokenized_lines():
            keyword = tokens[0].lower()
            if keyword == "@data":
                return attributes, line
            if keyword == "@attribute" and len(tokens) > 2:
                attributes.append(_parse_attribute(tokens[1], tokens[2:], line))
            elif keyword != "@relation":
                raise DataError(f"line {line}: expected @attribute or @data, not {tokens[0]!r:.40}")
        raise DataError("there is no @data line")

    def _tokenized_lines(self) -> Iterator[tuple[int, list[str]]]:
        """The number and the tokens of each line that holds more than a comment."""
        for line, text in enumerate(text_lines(self._path, self._encoding), 1):
            tokens = [token for token in _TOKEN.findall(text) if token[:1] != "%"]
            if "" in tokens:
                raise DataError(f"line {line:,} opens a quote that is not closed")
            if tokens:
                yield line, tokens

    def _rows(self) -> Iterator[list[Any]]:
        for line, tokens in self._tokenized_lines():
            if line <= self._data_line:
                continue
            try:
                cells = _row_cells(tokens, len(self._attributes))
                yield [attribute.value(cell) for attribute, cell in zip(self._attributes, cells)]
            except DataError as error:
                raise DataError(f"line {line:,}: {error}") from None


def _parse_attribute(name: str, type_tokens: list[str], line: int) -> _Attribute:
    """An attribute from its declaration. The type is a word, or a list of states in braces."""
    name = _unquote(name)
    if type_tokens[0] == "{" and type_tokens[-1] == "}":
        states = dict.fromkeys(map(_unquote, type_tokens[1:-1]))
        return _Attribute(name, states={state: position for position, state in enumerate(states)})
    type_name = type_tokens[0]
    if type_name.lower() not in (*_NUMERIC, "string", "date"):
        raise DataError(
            f"line {line}: {name} has the type {type_name!r:.40}; a table can hold numeric, "
            "nominal, string and date attributes"
        )
    return _Attribute(name, numeric=type_name.lower() in _NUMERIC)


def _row_cells(tokens: list[str], width: int) -> list[str | None]:
    """A row's token for each column."""
    if "{" in tokens[1:]:
        raise DataError("a row has a weight in braces; make it an attribute, and use `weights`")
    if tokens[0] == "{":
        return _sparse_row_cells(tokens, width)
    if len(tokens) != width:
        raise DataError(f"there are {width} attributes and the row has {len(tokens)} values")
    return list(tokens)


def _sparse_row_cells(tokens: list[str], width: int) -> list[str | None]:
    """A sparse row lists pairs of a column's number and its value. Other columns get None."""
    inside_braces = tokens[1:-1]
    columns, values = inside_braces[::2], inside_braces[1::2]
    columns_exist = all(
        each.isdecimal() and len(each) < 10 and int(each) < width for each in columns
    )
    if tokens[-1] != "}" or len(columns) != len(values) or not columns_exist:
        raise DataError(f"a sparse row is {{column value, ...}}, with columns 0 to {width - 1}")
    cells: list[str | None] = [None] * width
    for column, value in zip(columns, values):
        cells[int(column)] = value
    return cells


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
