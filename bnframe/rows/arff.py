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
from bnframe.rows.reading import Reading
from bnframe.rows.sources import TEXT, Source, in_chunks

# Weka's tokenizer takes commas for white space, and starts a comment at % outside quotes.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^\s,{}%'"]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


def is_arff(head: bytes) -> bool:
    """Whether a file that starts so declares a relation before anything but comments."""
    for line in head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").splitlines():
        if line.strip() and not line.lstrip().startswith(b"%"):
            return re.match(rb"(?i)\s*@relation\s", line) is not None
    return False


@dataclass(frozen=True)
class _Attribute:
    name: str
    numeric: bool = False
    states: dict[str, int] | None = None

    def value(self, token: str | None) -> Any:
        """A cell's text, or its state's position. A sparse row leaves out its zeros."""
        if token is None:
            return 0 if self.states else "0" if self.numeric else None
        if token == "?":
            return None
        text = _unquoted(token)
        if self.states is not None:
            if text not in self.states:
                hint = suggestion(text, self.states)
                raise DataError(f"{text!r} is not a declared value of {self.name}; {hint}")
            return self.states[text]
        if self.numeric and not re.fullmatch(rf"{NUMBER}|[+-]?Infinity|NaN", text):
            raise DataError(f"{self.name} is numeric, and {text!r:.40} is not a number")
        return text.replace("Infinity", "inf") if self.numeric else text  # with every digit

    def array(self, values: tuple[Any, ...]) -> Any:
        if self.states is None:
            return pa.array(values, pa.string())
        states = pa.array(list(self.states), pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(values, pa.int32()), states)


class ArffFile(Source):
    """An ARFF file whose attributes have been read."""

    typed = True

    def __init__(self, path: str, reading: Reading) -> None:
        self._path = path
        self._encoding = encoding_of(path, reading.encoding)
        self._attributes = []
        for line, tokens in self._lines():
            keyword = tokens[0].lower()
            if keyword == "@data":
                self._data_line = line
                break
            if keyword == "@attribute" and len(tokens) > 2:
                self._attributes.append(_attribute(tokens[1], tokens[2:], line))
            elif keyword != "@relation":
                raise DataError(f"line {line}: expected @attribute or @data, not {tokens[0]!r:.40}")
        else:
            raise DataError("there is no @data line")
        self.schema = pa.schema(
            [(each.name, pa.string() if each.states is None else TEXT) for each in self._attributes]
        )

    def batches(self, tally: Tally) -> Iterator[Any]:
        for columns in in_chunks(self._rows(), len(self._attributes)):
            arrays = [each.array(values) for each, values in zip(self._attributes, columns)]
            yield pa.record_batch(arrays, schema=self.schema)

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        for line, text in enumerate(text_lines(self._path, self._encoding), 1):
            tokens = [token for token in _TOKEN.findall(text) if token[0] != "%"]
            if "'" in tokens or '"' in tokens:
                raise DataError(f"line {line:,} opens a quote that is not closed")
            if tokens:
                yield line, tokens

    def _rows(self) -> Iterator[list[Any]]:
        for line, tokens in self._lines():
            if line > self._data_line:
                try:
                    cells = _cells(tokens, len(self._attributes))
                    yield [each.value(cell) for each, cell in zip(self._attributes, cells)]
                except DataError as error:
                    raise DataError(f"line {line:,}: {error}") from None


def _attribute(name: str, kind: list[str], line: int) -> _Attribute:
    name = _unquoted(name)
    if kind[0] == "{" and kind[-1] == "}":
        states = dict.fromkeys(map(_unquoted, kind[1:-1]))
        return _Attribute(name, False, {state: position for position, state in enumerate(states)})
    if kind[0].lower() not in (*_NUMERIC, "string", "date"):
        raise DataError(
            f"line {line}: {name} has the type {kind[0]!r:.40}; a table can hold numeric, nominal, "
            "string and date attributes"
        )
    return _Attribute(name, kind[0].lower() in _NUMERIC)


def _cells(tokens: list[str], width: int) -> list[str | None]:
    """A row's tokens by column. A sparse row lists pairs of a column's number and its value."""
    if "{" in tokens[1:]:
        raise DataError("a row has a weight in braces; make it an attribute, and use --weights")
    if tokens[0] != "{":
        if len(tokens) != width:
            raise DataError(f"there are {width} attributes and the row has {len(tokens)} values")
        return list(tokens)
    pairs = tokens[1:-1]
    is_column = (number.isdecimal() and int(number[:10]) < width for number in pairs[::2])
    if tokens[-1] != "}" or len(pairs) % 2 or not all(is_column):
        raise DataError(f"a sparse row is {{column value, ...}}, with columns 0 to {width - 1}")
    cells: list[str | None] = [None] * width
    for number, value in zip(pairs[::2], pairs[1::2]):
        cells[int(number)] = value
    return cells


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
