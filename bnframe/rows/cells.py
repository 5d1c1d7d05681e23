"""Reduces an Arrow column of any type to its distinct values, as text or as numbers.

A column has many cells but usually few distinct values, so slow work such as finding a state is
done once for each value. One array lookup then gives the result for every cell.
"""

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
from bnframe.core.values import is_null, standard_time, text_of
from bnframe.rows.numerals import Notation, as_numbers


@dataclass(frozen=True)
class Column:
    """A column's distinct values, and which of them each cell holds.

    Attributes:
        values: The distinct values, as an Arrow array of floats, durations or text.
        places: For each cell, the position of its value. A null cell has `len(values)`.
        notation: How numbers are written in the text.
        written: False if the column was stored as numbers, so that their spelling means nothing.
    """

    values: Any
    places: npt.NDArray[np.integer[Any]]
    notation: Notation = Notation()  # noqa: RUF009
    written: bool = True

    @classmethod
    def of(cls, cells: Any, name: str, notation: Notation) -> Column:
        """Reduce an Arrow array. `name` is the column's name, for the error message."""
        try:
            encoded = _dictionary_encode(cells)
            values = _plain_values(encoded.dictionary)
        except pa.ArrowException:
            raise DataError(
                f"the column {name} holds {cells.type}, not text or numbers; leave it out"
            ) from None

        places = with_nulls_as(len(values), encoded.indices)
        if is_number_type(encoded.dictionary.type):
            return cls(values, places, written=False)
        return cls(values, places, notation)

    @classmethod
    def of_texts(cls, texts: Sequence[str], notation: Notation = Notation()) -> Column:  # noqa: B008
        """A column with one cell for each of these texts."""
        return cls(pa.array(texts, pa.string()), np.arange(len(texts)), notation)

    @property
    def holds_durations(self) -> bool:
        return bool(pa.types.is_duration(self.values.type))

    def texts(self, where: Any = None) -> list[str]:
        """The distinct values as text: all of them, or those at the positions `where`."""
        values = self.values if where is None else self.values.take(where)
        if values.type != pa.string():
            values = with_plain_type(values).cast(pa.string())
        texts: list[str] = values.to_pylist()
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
    """A column with any durations, periods or intervals as text, since Arrow cannot write those."""
    if pa.types.is_dictionary(cells.type):
        dictionary = cells.dictionary
        plain = with_plain_type(dictionary)
        if plain is dictionary:
            return cells
        return pa.DictionaryArray.from_arrays(cells.indices, plain)
    if pa.types.is_duration(cells.type):
        return text_array(cells.to_numpy(zero_copy_only=False))
    if not isinstance(cells.type, pa.BaseExtensionType):
        return cells
    if cells.type.extension_name.startswith("pandas."):  # periods and intervals
        return text_array(cells.type.to_pandas_dtype().__from_arrow__(cells))
    return text_array(cells.to_pylist())


def text_array(objects: Iterable[Any]) -> Any:
    """Python values of any types as an Arrow array of text, in which a missing one is null."""
    return pa.array([None if is_null(cell) else text_of(cell) for cell in objects], pa.string())


def has_empty_cells(cells: Any) -> bool:
    """Whether any cell of a column is null, or is text with nothing in it."""
    values = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
    if cells.null_count or not is_text_type(values.type):
        return bool(cells.null_count)
    is_empty = pc.equal(values.cast(pa.string()), "")
    if values is not cells:  # a dictionary may have texts that no cell has
        is_empty = is_empty.take(cells.indices)
    return bool(pc.any(is_empty).as_py())


def is_text_type(arrow_type: Any) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def is_number_type(arrow_type: Any) -> bool:
    return bool(
        pa.types.is_floating(arrow_type)
        or pa.types.is_integer(arrow_type)
        or pa.types.is_decimal(arrow_type)
    )


def with_nulls_as(place: int, indices: Any) -> Any:
    """A dictionary's indices as a numpy array, with `place` for each null."""
    if not indices.null_count:
        return indices.to_numpy()
    if place >= 127:  # the indices may be too narrow to hold one more position
        indices = indices.cast(pa.int32())
    # Arrow's `fill_null` tests each cell, and is twenty times as slow as this arithmetic.
    validity, data = indices.buffers()
    start, stop = indices.offset, indices.offset + len(indices)
    numbers = np.frombuffer(data, str(indices.type), stop)[start:]
    bits = np.frombuffer(validity, np.uint8)[start // 8 :]
    is_valid = np.unpackbits(bits, count=start % 8 + len(indices), bitorder="little")[start % 8 :]
    return (numbers - place) * is_valid.view(bool) + place


def _dictionary_encode(cells: Any) -> Any:
    """A column as a dictionary array, in which NaN is null."""
    arrow_type = cells.type
    if not pa.types.is_duration(arrow_type):  # durations may yet be read as seconds
        cells = with_plain_type(cells)

    if pa.types.is_floating(arrow_type):
        if arrow_type == pa.float16():
            cells = cells.cast(pa.float32())
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    elif pa.types.is_null(arrow_type) or pa.types.is_string_view(arrow_type):
        cells = cells.cast(pa.string())

    if pa.types.is_dictionary(cells.type):
        return cells
    return cells.dictionary_encode()


def _plain_values(values: Any) -> Any:
    """Distinct values as one of the types that a `Column` holds: float64, duration or text."""
    arrow_type = values.type
    if pa.types.is_duration(arrow_type):
        return values
    if pa.types.is_floating(arrow_type):
        values = pc.add(values, pa.scalar(0, arrow_type))  # Adding 0 turns -0 into 0.
        if arrow_type == pa.float64() and not values.null_count:
            return values

    texts = values if arrow_type == pa.string() else values.cast(pa.string())
    if texts.null_count:
        texts = texts.fill_null("")
    # Arrow pads times with zeros to the column's unit, which differs from program to program.
    holds_times = pa.types.is_timestamp(arrow_type) or pa.types.is_time(arrow_type)
    if holds_times and len(texts) <= MAX_STATES:
        return pa.array([standard_time(text) for text in texts.to_pylist()], pa.string())
    return texts
