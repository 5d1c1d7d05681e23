"""What the user has said about how a table is to be read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnframe.core.errors import OptionError, unknown
from bnframe.core.values import MissingCells, StateNames

_SEPARATOR_NAMES = {
    "tab": "\t",
    r"\t": "\t",
    "space": " ",
    "whitespace": " ",
    r"\s+": " ",
    "comma": ",",
    "semicolon": ";",
}


@dataclass(frozen=True)
class Reading:
    """Whatever is None, or is not listed, is worked out from the table."""

    missing: MissingCells = MissingCells()  # noqa: RUF009
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    sheet: str | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        *,
        missing: Iterable[object] | None,
        unknown: str,
        encoding: str | None,
        delimiter: str | None,
        header_row: int | None,
        decimal: str | None,
        sheet: str | None,
        categorical: Iterable[str],
        numeric: Iterable[str],
    ) -> Reading:
        """Check the arguments of these names, which every function that reads rows has."""
        if delimiter is not None:
            delimiter = _SEPARATOR_NAMES.get(str(delimiter).lower(), str(delimiter))
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise OptionError(
                    f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}"
                )
        if header_row is not None:
            is_whole = isinstance(header_row, int | np.integer) and not isinstance(header_row, bool)
            if not (is_whole and 0 <= header_row < 2**31):
                raise OptionError(
                    f"header_row counts from 1, or is 0 for no header, and cannot be {header_row!r}"
                )
        if decimal not in (None, ".", ","):
            raise OptionError(f"decimal must be '.' or ',', not {decimal!r}")
        return cls(
            MissingCells.of(missing, unknown),
            encoding,
            delimiter,
            header_row,
            decimal,
            None if sheet is None else str(sheet),
            as_names(categorical),
            as_names(numeric),
        )

    @property
    def rows_above_header(self) -> int:
        """How many rows to skip because `header_row` puts the header below them."""
        return self.header_row - 1 if self.header_row else 0

    def among(self, columns: Sequence[str]) -> Reading:
        """The same, with each column that it lists spelt as it is among these."""
        categorical = find_columns(self.categorical, columns)
        numeric = find_columns(self.numeric, columns)
        for name in categorical:
            if name in numeric:
                raise OptionError(f"{name} cannot be both categorical and numeric")
        return replace(self, categorical=categorical, numeric=numeric)


def as_names(given: Any) -> list[str]:
    """One name or several, as text, since a frame's columns may be numbers."""
    if given is None:
        return []
    return [str(name) for name in ([given] if np.isscalar(given) else given)]


def find_columns(given: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The columns that a user means. A name that is no column may be a list, with commas."""
    spellings = StateNames(columns)
    found = []
    for text in given:
        is_list = spellings.loosely(text) is None
        for name in text.split(",") if is_list else [text]:
            place = spellings.loosely(name)
            if place is None:
                raise unknown("column", name.strip(), columns)
            found.append(columns[place])
    return found
