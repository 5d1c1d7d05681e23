"""Finds the header among the first rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bnframe.core.errors import DataError, listing
from bnframe.core.network import Network
from bnframe.core.values import NUMBER, loose
from bnframe.rows.notes import Note

SAMPLE = 200
"""The rows that are looked at."""

ROW_NAMES = "rownames"
"""What a first column of row names is called if the header has no name for it."""

_HEADER_WITHIN = 30  # rows
_ENOUGH_ROWS = 20  # to tell that a word does not recur

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """The names of the columns, and how many rows come before the data."""

    names: list[str]
    rows: int
    notes: Sequence[Note] = ()


def find_header(rows: Rows, header_row: int | None, expected: Collection[str]) -> Header:
    """The header of a table whose first rows these are, counting from `header_row` if given.

    Otherwise it is the row with the most `expected` names, or the first that is not a title.
    """
    filled = [place for place, row in enumerate(rows) if is_filled(row)]
    if header_row and 0 not in filled:
        raise DataError(f"--header-row is {header_row}, and that row is empty")
    if not filled:
        raise DataError("there is no header and no rows")
    if header_row == 0:
        names = [f"V{number + 1}" for number in range(usual_width(rows))]
        names, notes = names_in_place_of_none(names, expected)
        return Header(names, 0, notes)
    if header_row:
        return Header(list(rows[0]), 1)

    candidates = filled[:_HEADER_WITHIN]
    named = _names_in_each_row(rows, expected)
    if any(named):
        place = candidates[named.index(max(named))]
    else:
        place = next((place for place in candidates if not _is_title(rows, place)), filled[0])
    notes = []
    if place != filled[0]:
        title = " ".join(rows[filled[0]]).strip()
        text = f"the title {title!r:.50} above the header was passed over"
        notes.append(Note(f"{text}; if that is wrong, name the header with --header-row"))
    below = [rows[each] for each in filled if each > place]
    if len(below) > _ENOUGH_ROWS and _is_second_header(below[0], below[1:]):
        text = f"the first row, {listing(below[0], 4)}, looks like a second header or like units"
        notes.append(Note(f"{text}; remove it, or name the header with --header-row", serious=True))
    return Header(list(rows[place]), place + 1, notes)


def names_in_place_of_none(
    numbered: list[str], expected: Collection[str]
) -> tuple[list[str], list[Note]]:
    """Names for columns that have none: a network's if there is a column for each, or numbers."""
    fits = isinstance(expected, Network) and len(expected) == len(numbered)
    if not fits or set(numbered) == set(expected):
        return numbered, []
    text = f"the columns have no names, and were taken to be {listing(expected)}, in that order"
    return list(expected), [Note(text, serious=True)]


def columns_named(rows: Rows, expected: Collection[str]) -> int:
    """The most `expected` names in any one of the first rows."""
    return max(_names_in_each_row(rows, expected), default=0)


def is_filled(row: Sequence[str]) -> bool:
    return bool("".join(row).strip())


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row. Later rows decide a tie, as titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if is_filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def _names_in_each_row(rows: Rows, expected: Collection[str]) -> list[int]:
    """How many `expected` names stand in each of the filled rows that could be the header."""
    known = {loose(name) for name in expected}
    first = [row for row in rows if is_filled(row)][:_HEADER_WITHIN] if known else []
    return [len(known.intersection(map(loose, row))) for row in first]


def _is_title(rows: Rows, place: int) -> bool:
    """Whether a row is too short for a header, or is set apart from a better one below it."""
    row, width = rows[place], usual_width(rows)
    below = [each for each in rows[place + 1 :] if is_filled(each)]
    set_apart = below and (not is_filled(rows[place + 1]) or len(row) != width)
    if set_apart and _headings(below[0], below[1:]):
        return True
    if len(row) != width:  # though one cell short is more likely a header above row names
        return width == 1 or len(row) == 1 or len(row) < width - 1
    used = max(_last_filled(each) for each in rows if len(each) == width and is_filled(each))
    return 2 * sum(bool(cell.strip()) for cell in row) <= used and _last_filled(row) < used


def _is_second_header(row: Sequence[str], below: Rows) -> bool:
    """Whether each of a row's several cells is a word that never recurs in the data below it."""
    return _headings(row, below) == sum(bool(cell.strip()) for cell in row) > 1


def _headings(row: Sequence[str], below: Rows) -> int:
    """How many cells head a column of numbers or of repeats; none, if any cell looks like data."""
    count = 0
    for place, cell in enumerate(row):
        column = {each[place] for each in below if place < len(each)}
        if not cell.strip():
            continue
        if cell in column or _is_number(cell):
            return 0
        count += bool(column) and (2 * len(column) <= len(below) or any(map(_is_number, column)))
    return count


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, loose(cell)) is not None


def _last_filled(row: Sequence[str]) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell.strip())
