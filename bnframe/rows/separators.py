"""Splits lines of text into cells, and works out what separates them."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from bnframe.rows.headers import SAMPLE, Rows, columns_named, is_filled, usual_width

# Columns that are lined up with spaces. Cells may hold single spaces only in the first kind.
WIDE_GAPS = "two or more spaces"
ANY_GAPS = "any number of spaces"

_MARKS = (",", ";", "\t", "|")
_SPACES = (" ", WIDE_GAPS, ANY_GAPS)


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each row's cells, with the lines that it takes up: several if a quoted cell spans them."""
    if separator == WIDE_GAPS:
        for line in lines:
            cells = re.split(r"\s{2,}|\t", line.strip()) if line.strip() else []
            yield [cell.strip('"') for cell in cells], [line]
        return

    taken: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line.replace("\t", " ").strip() + "\n" if separator == ANY_GAPS else line

    delimiter = " " if separator == ANY_GAPS else separator
    for cells in csv.reader(
        recorded(), delimiter=delimiter, skipinitialspace=separator == ANY_GAPS
    ):
        yield cells, taken
        taken = []


def first_rows(lines: Sequence[str], separator: str) -> list[tuple[list[str], list[str]]]:
    """The start of what `split_rows` gives."""
    rows = []
    try:
        for row in itertools.islice(split_rows(lines, separator), SAMPLE):
            rows.append(row)
    except csv.Error:  # a very long cell, which only ends the sample early
        pass
    return rows


def find_separator(lines: Sequence[str], delimiter: str | None, expected: Collection[str]) -> str:
    """The `delimiter` given, or the separator that splits the first lines best."""
    if delimiter not in (None, " "):
        return str(delimiter)
    samples = {}
    for separator in _MARKS + _SPACES:
        samples[separator] = [
            cells for cells, _ in first_rows(lines, separator) if is_filled(cells)
        ]

    # Spaces are common inside cells, so they separate only if they split every row alike.
    spaces = next((each for each in _SPACES if _splits_every_row(samples[each])), None)
    if delimiter:
        return spaces or ANY_GAPS
    best = max(_MARKS, key=lambda mark: _merit(samples[mark], expected))
    named, evenness, _ = _merit(samples[best], expected)
    if spaces and evenness < 0.5 and columns_named(samples[spaces], expected) >= named:
        return spaces
    return best


def _merit(rows: Rows, expected: Collection[str]) -> tuple[int, float, int]:
    """How many expected columns a separator reveals, and how evenly and finely it splits rows."""
    width = usual_width(rows)
    evenness = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
    return columns_named(rows, expected), evenness, width


def _splits_every_row(rows: Rows) -> bool:
    """The header may lack a name for the first column, as it does above row names."""
    width = usual_width(rows)
    if width < 2 or len(rows[0]) not in (width, max(width - 1, 2)) or not all(rows[0][1:]):
        return False
    return all(len(row) == width for row in rows[1:])
