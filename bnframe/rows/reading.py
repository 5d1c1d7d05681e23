"""What the user has said about how a table is to be read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np

from bnframe.core.errors import OptionError, listing, unknown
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


class ReadingKeywords(TypedDict, total=False):
    """The keywords that say how rows are read, which `Engine.predict` describes."""

    missing: Sequence[str] | None
    unknown: Literal["error", "missing"]
    encoding: str | None
    delimiter: str | None
    header_row: int | None
    decimal: str | None
    sheet: str | None
    categorical: Iterable[str]
    numeric: Iterable[str]


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that every function that reads rows has, checked and kept together.

    A setting that is None is worked out from the table. So is the type of a column that is in
    neither `categorical` nor `numeric`.
    """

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
        missing: Iterable[object] | None = None,
        unknown: str = "error",
        encoding: str | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        categorical: Iterable[str] = (),
        numeric: Iterable[str] = (),
    ) -> ReadOptions:
        """Check the values that a user gave for these keywords, and bring them to one form."""
        if delimiter is not None:
            delimiter = _delimiter_character(str(delimiter))
        if header_row is not None:
            _check_header_row(header_row)
        if decimal not in (None, ".", ","):
            raise OptionError(f"`decimal` must be '.' or ',', not {decimal!r}")
        return cls(
            missing=MissingCells.of(missing, unknown),
            encoding=encoding,
            delimiter=delimiter,
            header_row=header_row,
            decimal=decimal,
            sheet=None if sheet is None else str(sheet),
            categorical=tuple(as_names(categorical)),
            numeric=tuple(as_names(numeric)),
        )

    @property
    def rows_above_header(self) -> int:
        """How many rows to skip because `header_row` puts the header below them."""
        return self.header_row - 1 if self.header_row else 0

    def match_names(self, columns: Sequence[str]) -> ReadOptions:
        """A copy whose `categorical` and `numeric` names are spelt as they are in `columns`."""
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
    if not isinstance(given, tuple) and np.isscalar(given):
        return [str(given)]
    return [str(name) for name in given]


def find_columns(given: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The columns that a user means. A name that is no column may be a list, with commas."""
    spellings = StateNames(columns)
    found = []
    for text in given:
        is_one_column = spellings.loosely(text) is not None
        names = [text] if is_one_column else text.split(",")
        for name in names:
            place = spellings.loosely(name)
            if place is None:
                raise unknown("column", name.strip(), columns)
            found.append(columns[place])
    return found


def _delimiter_character(given: str) -> str:
    """The character that a user gave as the delimiter, as itself or by its name."""
    delimiter = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise OptionError(f"`delimiter` must be one character, 'tab' or 'space', not {delimiter!r}")
    return delimiter


def _check_header_row(header_row: int) -> None:
    is_integer = isinstance(header_row, int | np.integer) and not isinstance(header_row, bool)
    if not is_integer or not 0 <= header_row < 2**31:
        raise OptionError(
            f"`header_row` counts from 1, or is 0 for no header, and cannot be {header_row!r}"
        )


def one_column(name: str, names: Sequence[str]) -> str:
    """The column that a user means by a name."""
    found = find_columns([name], names)
    if len(found) > 1:
        raise OptionError(f"expected one column, not {listing(found)}")
    return found[0]
