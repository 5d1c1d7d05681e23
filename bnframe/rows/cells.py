"""What a cell means: a state, a number, or nothing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from bnframe.errors import DataError, OptionError
from bnframe.rows.numerals import NUMBER, as_numbers, is_ambiguous
from bnframe.tables import Array


@dataclass(frozen=True)
class Reading:
    """How the user wants rows read. `missing`, if given, replaces `?` and `NA`."""

    missing: frozenset[str] | None = None
    unknown_is_missing: bool = False
    encoding: str | None = None

    @classmethod
    def of(cls, missing: Sequence[str] | None, unknown: str, encoding: str | None) -> Reading:
        if unknown not in ("error", "missing"):
            raise OptionError(f"unknown must be 'error' or 'missing', not {unknown!r}")
        marks = [missing] if isinstance(missing, str) else missing
        stripped = None if marks is None else frozenset(str(mark).strip() for mark in marks)
        return cls(stripped, unknown == "missing", encoding)

    def is_blank(self, text: str) -> bool:
        """Whether a cell is missing, leaving aside `NA`, which depends on its column."""
        return not text.strip() or text.strip() in ({"?"} if self.missing is None else self.missing)


@dataclass(frozen=True)
class Column:
    """A column's distinct values, and each cell's place among them; a null's is past the end."""

    values: Any
    places: npt.NDArray[np.integer[Any]]
    decimal_comma: bool = False

    @classmethod
    def of(cls, cells: Any, name: str, decimal_comma: bool) -> Column:
        try:
            if pa.types.is_floating(cells.type):
                cells = pc.if_else(pc.is_nan(cells), None, cells)
            if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
                cells = cells.cast(pa.string())
            encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
            values, places = encoded.dictionary, encoded.indices
            if values.type != pa.float64():
                values = values.cast(pa.string()).fill_null("")
        except pa.ArrowException:
            raise DataError(f"the column {name} holds {cells.type}, not text or numbers") from None
        if places.null_count:
            places = (places if len(values) < 127 else places.cast(pa.int32())).fill_null(
                len(values)
            )
        return cls(values, places.to_numpy(), decimal_comma)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Column:
        return cls(pa.array(texts, pa.string()), np.arange(len(texts)))

    def texts(self, where: Any = None) -> list[str]:
        """The distinct values, or those at some places, as text."""
        values = self.values if where is None else self.values.take(where)
        texts: list[str] = values.cast(pa.string()).to_pylist()
        return texts

    def numbers(self) -> Array:
        """The distinct values as numbers, with NaN for the others."""
        values = self.values
        if values.type != pa.float64():
            values = as_numbers(values, self.decimal_comma)
        return np.array(values.to_numpy(zero_copy_only=False))


def loose(text: str) -> str:
    """A form shared by spellings that differ in spaces, letter case or a number's notation."""
    text = unicodedata.normalize("NFC", text.strip())
    dotted = text if is_ambiguous(text) else text.replace(",", ".")
    if len(text) <= 16 and re.fullmatch(NUMBER, dotted):
        return repr(float(dotted) + 0.0).removesuffix(".0")
    return text.casefold()
