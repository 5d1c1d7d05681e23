"""Finds the header among the first rows of a text file or a sheet.

Tables made by people often have a title above the header, or units below it. If the user does not
say which row is the header, it is the row with the most of the names that we expect, such as a
network's variables. Failing that, it is the first row that does not look like a title.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bnframe.core.errors import DataError, listing
from bnframe.core.network import Network
from bnframe.core.values import NUMBER, normalize_spelling
from bnframe.rows.notes import Note

SAMPLE_ROWS = 200
"""How many rows are looked at to work out a table's layout."""

ROW_NAMES = "rownames"
"""What a first column of row names is called if the header has no name for it."""

_HEADER_WITHIN = 30  # the header is among this many first filled rows
_ENOUGH_ROWS = 20  # with fewer, a word of the data may well occur only once

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """The names of the columns, and how many rows come before the data."""

    names: list[str]
    rows: int
    notes: Sequence[Note] = ()


def find_header(rows: Rows, header_row: int | None, expected: Collection[str]) -> Header:
    """The header of a table, from its first rows.

    If `header_row` is 1 or more, `rows` must start at that row. If it is 0, there is no header.
    If it is None, the header is worked out with the help of the `expected` names.
    """
    filled = [place for place, row in enumerate(rows) if is_filled(row)]
    if header_row and 0 not in filled:
        raise DataError(f"`header_row` is {header_row}, and that row is empty")
    if not filled:
        raise DataError("there is no header and no rows")
    if header_row == 0:
        numbered = [f"V{number + 1}" for number in range(usual_width(rows))]
        names, notes = default_column_names(numbered, expected)
        return Header(names, 0, notes)
    if header_row:
        return Header(list(rows[0]), 1)

    header_place = _guess_header_place(rows, filled[:_HEADER_WITHIN], expected)
    notes = []
    if header_place != filled[0]:
        title = " ".join(rows[filled[0]]).strip()
        text = f"the title {title!r:.50} above the header was passed over"
        notes.append(Note(f"{text}; if that is wrong, name the header with `header_row`"))
    below = [rows[place] for place in filled if place > header_place]
    if len(below) > _ENOUGH_ROWS and _is_second_header(below[0], below[1:]):
        text = f"the first row, {listing(below[0], 4)}, looks like a second header or like units"
        notes.append(Note(f"{text}; remove it, or name the header with `header_row`", serious=True))
    return Header(list(rows[header_place]), header_place + 1, notes)


def default_column_names(
    numbered: list[str], expected: Collection[str]
) -> tuple[list[str], list[Note]]:
    """Names for columns that have none, and any note about them.

    If `expected` is a network with as many variables as there are columns, the columns take their
    names in order. Otherwise they keep the `numbered` names.
    """
    fits_network = isinstance(expected, Network) and len(expected) == len(numbered)
    if not fits_network or set(numbered) == set(expected):
        return numbered, []
    text = f"the columns have no names, and were taken to be {listing(expected)}, in that order"
    return list(expected), [Note(text, serious=True)]


def most_expected_names(rows: Rows, expected: Collection[str]) -> int:
    """The most `expected` names in any one of the first rows."""
    return max(_expected_name_counts(rows, expected), default=0)


def is_filled(row: Sequence[str]) -> bool:
    """Whether any cell of a row holds more than spaces."""
    return bool("".join(row).strip())


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row. Later rows decide a tie, as titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if is_filled(row))
    return max(widths, key=lambda width: widths[width], default=0)


def _guess_header_place(rows: Rows, candidates: Sequence[int], expected: Collection[str]) -> int:
    """Which of the `candidates`, the positions of the first filled rows, is the header."""
    name_counts = _expected_name_counts(rows, expected)
    if any(name_counts):
        return candidates[name_counts.index(max(name_counts))]
    for place in candidates:
        if not _is_title(rows, place):
            return place
    return candidates[0]


def _expected_name_counts(rows: Rows, expected: Collection[str]) -> list[int]:
    """How many `expected` names stand in each of the filled rows that could be the header."""
    names = {normalize_spelling(name) for name in expected}
    if not names:
        return []
    candidates = [row for row in rows if is_filled(row)][:_HEADER_WITHIN]
    return [len(names.intersection(map(normalize_spelling, row))) for row in candidates]


def _is_title(rows: Rows, place: int) -> bool:
    """Whether a row is too short for a header, or is set apart from a better one below it."""
    row = rows[place]
    width = usual_width(rows)
    below = [other for other in rows[place + 1 :] if is_filled(other)]
    if below:
        is_set_apart = not is_filled(rows[place + 1]) or len(row) != width
        if is_set_apart and _count_headings(below[0], below[1:]) > 0:
            return True

    if len(row) != width:
        # A row that is just one cell short is more likely a header above row names.
        return width == 1 or len(row) == 1 or len(row) < width - 1

    # Spreadsheets pad a title with empty cells. It then fills at most half of the columns that
    # are in use, and stops short of the last.
    full_rows = [other for other in rows if len(other) == width and is_filled(other)]
    columns_in_use = max(map(_filled_width, full_rows))
    return _count_filled(row) <= columns_in_use / 2 and _filled_width(row) < columns_in_use


def _is_second_header(row: Sequence[str], below: Rows) -> bool:
    """Whether a row has several filled cells, and all of them look like headings."""
    filled = _count_filled(row)
    return filled > 1 and _count_headings(row, below) == filled


def _count_headings(row: Sequence[str], below: Rows) -> int:
    """How many of a row's cells stand above a column of numbers or of repeated values.

    The count is 0 if any cell looks like data, because it is a number or recurs in its column.
    """
    count = 0
    for place, cell in enumerate(row):
        if not cell.strip():
            continue
        values = {other[place] for other in below if place < len(other)}
        if cell in values or _is_number(cell):
            return 0
        values_repeat = 0 < len(values) <= len(below) / 2
        if values_repeat or any(map(_is_number, values)):
            count += 1
    return count


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, normalize_spelling(cell)) is not None


def _count_filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _filled_width(row: Sequence[str]) -> int:
    """The length of a row without the empty cells at its end."""
    return max(place for place, cell in enumerate(row, 1) if cell.strip())
