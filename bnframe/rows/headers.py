"""Finds the table in a file as people save it: its separator, and its header below any title."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from bnframe.errors import DataError
from bnframe.rows.cells import loose
from bnframe.rows.numerals import NUMBER

SAMPLE = 200
"""The rows that are looked at."""

_HEADER_WITHIN = 30  # rows
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    """The names of the columns, the lines up to and including them, and any title passed over."""

    names: list[str]
    lines: int
    title: str
    separator: str = ""


def sniff(text: str, expected: Collection[str]) -> Header:
    """The header of delimited text, given its first lines."""
    if declared := re.match(r'"?sep=([^\r\n])"?(?=[\r\n])', text, re.IGNORECASE):  # Excel's hint
        return _header(declared[1], *_parsed(text[declared.end() :], declared[1]), expected)
    readings = {separator: _parsed(text, separator) for separator in _SEPARATORS + " "}
    merits = {separator: _merit(rows, expected) for separator, (rows, _) in readings.items()}
    separator = max(_SEPARATORS, key=merits.__getitem__)
    if merits[separator][1] < 0.5 and merits[" "][:2] >= (merits[separator][0], 1):
        separator = " "  # which is common inside cells, so it must fit every row
    return _header(separator, *readings[separator], expected)


def _header(
    separator: str, rows: Sequence[Sequence[str]], lines: Sequence[int], expected: Collection[str]
) -> Header:
    header = find_header(rows, expected)
    return Header(header.names, lines[header.lines - 1], header.title, separator)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> Header:
    """The first row that fills the table's width, or that names the most `expected` columns."""
    filled = {place: row for place, row in enumerate(rows) if "".join(row).strip()}
    if not filled:
        raise DataError("there is no header and no rows")
    width = _usual_width(list(filled.values()))
    used = max(_last_filled(row) for row in filled.values() if len(row) == width)
    first = dict(itertools.islice(filled.items(), _HEADER_WITHIN))
    named = dict(zip(first, _names_by_row(first.values(), expected)))
    if any(named.values()):
        place = max(named, key=named.__getitem__)
    else:
        headers = (p for p, row in first.items() if not _is_title(row, width, used, rows[p + 1 :]))
        place = next(headers, min(first))
    if len(rows[place]) != width:
        raise DataError(f"the header has {len(rows[place])} columns and the rows have {width}")
    title = next((" ".join(row).strip() for p, row in filled.items() if p < place), "")
    return Header(list(rows[place]), place + 1, title)


def columns_named(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The most `expected` names in any one of the first rows."""
    return max(_names_by_row(rows[:_HEADER_WITHIN], expected), default=0)


def _names_by_row(rows: Iterable[Sequence[str]], expected: Collection[str]) -> list[int]:
    known = {loose(name) for name in expected}
    return [len(known.intersection(map(loose, row))) for row in rows]


def _is_title(row: Sequence[str], width: int, used: int, below: Sequence[Sequence[str]]) -> bool:
    rest = [each for each in below if "".join(each).strip()]
    set_apart = rest and (rest[0] is not below[0] or len(row) != width)
    if set_apart and _stands_out(rest[0], rest[1:]):
        return True
    if len(row) != width:  # though one column short is more likely a header that lacks a name
        return width == 1 or len(row) == 1 or len(row) < width - 1
    return 2 * sum(bool(cell.strip()) for cell in row) <= used and _last_filled(row) < used


def _stands_out(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is all words that never recur, above columns of numbers or of repeats."""
    columns = [{each[place] for each in below if place < len(each)} for place in range(len(row))]
    words = [(cell, column) for cell, column in zip(row, columns) if cell.strip()]
    if any(cell in column or _is_number(cell) for cell, column in words):
        return False
    return any(
        2 * len(column) <= len(below) or any(map(_is_number, column))
        for _, column in words
        if column
    )


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, loose(cell)) is not None


def _parsed(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    rows = []
    lines = []
    try:
        for row in itertools.islice(reader, SAMPLE):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # a very long field, which only ends the sample early
        pass
    return rows, lines


def _merit(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, float, int]:
    """How many expected columns a separator reveals, and how evenly and finely it splits rows."""
    filled = [row for row in rows if "".join(row).strip()]
    width = _usual_width(filled)
    even = sum(len(row) == width for row in filled) / len(filled) if width > 1 else 0
    return columns_named(filled, expected), even, width


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(map(len, reversed(rows)))
    return max(widths, key=widths.__getitem__, default=0)


def _last_filled(row: Sequence[str]) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell.strip())
