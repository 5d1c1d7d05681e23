"""A column of any type, as its distinct values in text and in numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from bnframe.core.errors import DataError
from bnframe.core.limits import MAX_STATES
from bnframe.core.tables import Array
from bnframe.core.values import is_null, short_moment, text_of
from bnframe.rows.numerals import Notation, as_numbers


@dataclass(frozen=True)
class Column:
    """A column's distinct values, and each cell's place among them; a null's is past the end.

    The values are floats, durations or text. `written` says that they came as text.
    """

    values: Any
    places: npt.NDArray[np.integer[Any]]
    notation: Notation = Notation()  # noqa: RUF009
    written: bool = True

    @classmethod
    def of(cls, cells: Any, name: str, notation: Notation) -> Column:
        try:
            encoded = _encoded(cells)
            kind, places = encoded.dictionary.type, encoded.indices
            values = _plain_values(encoded.dictionary)
        except pa.ArrowException:
            raise DataError(
                f"the column {name} holds {cells.type}, not text or numbers; leave it out"
            ) from None
        if places.null_count:
            places = places if len(values) < 127 else places.cast(pa.int32())
            places = places.fill_null(len(values))
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return cls(values, places.to_numpy(), written=False)
        return cls(values, places.to_numpy(), notation)

    @classmethod
    def of_texts(cls, texts: Sequence[str], notation: Notation = Notation()) -> Column:  # noqa: B008
        return cls(pa.array(texts, pa.string()), np.arange(len(texts)), notation)

    @property
    def holds_durations(self) -> bool:
        return bool(pa.types.is_duration(self.values.type))

    def texts(self, where: Any = None) -> list[str]:
        """The distinct values, or those at some places, as text."""
        values = self.values if where is None else self.values.take(where)
        texts: list[str] = with_plain_type(values).cast(pa.string()).to_pylist()
        return texts

    def numbers(self) -> Array:
        """The distinct values as numbers, with NaN for the others. A duration is its seconds."""
        if self.holds_durations:
            seconds: Array = self.values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
            return seconds
        values = self.values
        if values.type != pa.float64():
            values = as_numbers(values, self.notation)
        return np.array(values.to_numpy(zero_copy_only=False))


def with_plain_type(cells: Any) -> Any:
    """A column with any durations, periods or intervals as text, which Arrow cannot write."""
    if pa.types.is_dictionary(cells.type):
        dictionary = cells.dictionary
        plain = with_plain_type(dictionary)
        return (
            cells if plain is dictionary else pa.DictionaryArray.from_arrays(cells.indices, plain)
        )
    if pa.types.is_duration(cells.type):
        objects = cells.to_numpy(zero_copy_only=False)
    elif not isinstance(cells.type, pa.BaseExtensionType):
        return cells
    elif cells.type.extension_name.startswith("pandas."):
        objects = cells.type.to_pandas_dtype().__from_arrow__(cells)
    else:
        objects = cells.to_pylist()
    return text_array(objects)


def text_array(objects: Iterable[Any]) -> Any:
    """Python values of any types as an Arrow array of text, in which a missing one is null."""
    return pa.array([None if is_null(cell) else text_of(cell) for cell in objects], pa.string())


def _encoded(cells: Any) -> Any:
    """A column as a dictionary array, in which NaN is null."""
    kind = cells.type
    if not pa.types.is_duration(kind):
        cells = with_plain_type(cells)
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float32()) if kind == pa.float16() else cells
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    elif pa.types.is_null(kind) or pa.types.is_string_view(kind):
        cells = cells.cast(pa.string())
    return cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()


def _plain_values(values: Any) -> Any:
    kind = values.type
    if pa.types.is_floating(kind):
        values = pc.add(values, pa.scalar(0, kind))  # which turns -0 into 0
    if (kind == pa.float64() and not values.null_count) or pa.types.is_duration(kind):
        return values
    texts = values.cast(pa.string()).fill_null("")
    # Arrow pads times with zeros to the column's unit, which differs from program to program.
    if (pa.types.is_timestamp(kind) or pa.types.is_time(kind)) and len(texts) <= MAX_STATES:
        return pa.array([short_moment(text) for text in texts.to_pylist()], pa.string())
    return texts
