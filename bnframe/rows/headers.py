"""Finds the header among the first rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bnframe.errors import DataError, listing
from bnframe.network import Network
from bnframe.rows.notes import Note
from bnframe.values import NUMBER, loose

SAMPLE = 200
"""The rows that are looked at."""

ROW_NAMES = "rownames"
"""What a first column of row names is called if the header has no name for it."""

_HEADER_WITHIN = 30  # rows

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
    if columns_named(rows, expected):
        known = {loose(name) for name in expected}
        place = max(candidates, key=lambda place: len(known.intersection(map(loose, rows[place]))))
    else:
        place = next((place for place in candidates if not _is_title(rows, place)), filled[0])
    if place == filled[0]:
        return Header(list(rows[place]), place + 1)
    title = " ".join(rows[filled[0]]).strip()
    note = Note(
        f"the title {title!r:.50} above the header was passed over; if that is wrong, name the "
        "header with --header-row"
    )
    return Header(list(rows[place]), place + 1, [note])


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
    known = {loose(name) for name in expected}
    first = [row for row in rows if is_filled(row)][:_HEADER_WITHIN] if known else []
    return max((len(known.intersection(map(loose, row))) for row in first), default=0)


def is_filled(row: Sequence[str]) -> bool:
    return bool("".join(row).strip())


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row. Later rows decide a tie, as titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if is_filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def _is_title(rows: Rows, place: int) -> bool:
    """Whether a row is too short for a header, or is set apart from a better one below it."""
    row, width = rows[place], usual_width(rows)
    below = [each for each in rows[place + 1 :] if is_filled(each)]
    set_apart = below and (not is_filled(rows[place + 1]) or len(row) != width)
    if set_apart and _looks_like_header(below[0], below[1:]):
        return True
    if len(row) != width:  # though one cell short is more likely a header above row names
        return width == 1 or len(row) == 1 or len(row) < width - 1
    used = max(_last_filled(each) for each in rows if len(each) == width and is_filled(each))
    return 2 * sum(bool(cell.strip()) for cell in row) <= used and _last_filled(row) < used


def _looks_like_header(row: Sequence[str], below: Rows) -> bool:
    """Whether a row is all words that never recur, above a column of numbers or of repeats."""
    above_data = False
    for place, cell in enumerate(row):
        column = {each[place] for each in below if place < len(each)}
        if not cell.strip():
            continue
        if cell in column or _is_number(cell):
            return False
        if column and (2 * len(column) <= len(below) or any(map(_is_number, column))):
            above_data = True
    return above_data


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, loose(cell)) is not None


def _last_filled(row: Sequence[str]) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell.strip())
