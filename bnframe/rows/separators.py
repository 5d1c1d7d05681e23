"""Splits lines of text into cells, and works out what separates them."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from bnframe.rows.headers import SAMPLE_ROWS, Rows, is_filled, most_expected_names, usual_width

# Two separators for columns that are lined up with spaces. With WIDE_GAPS, a cell may itself hold
# single spaces.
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

    any_gaps = separator == ANY_GAPS
    row_lines: list[str] = []

    def record_lines() -> Iterator[str]:
        """Feed the CSV reader, and keep the lines that it takes for the row that it is reading."""
        for line in lines:
            row_lines.append(line)
            if any_gaps:
                yield line.replace("\t", " ").strip() + "\n"
            else:
                yield line

    delimiter = " " if any_gaps else separator
    for cells in csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=any_gaps):
        yield cells, row_lines
        row_lines = []


def first_rows(lines: Sequence[str], separator: str) -> list[tuple[list[str], list[str]]]:
    """The first rows that `split_rows` gives, enough to work out the layout from."""
    rows = []
    try:
        for row in itertools.islice(split_rows(lines, separator), SAMPLE_ROWS):
            rows.append(row)
    except csv.Error:  # a very long cell, which only ends the sample early
        pass
    return rows


def find_separator(lines: Sequence[str], delimiter: str | None, expected: Collection[str]) -> str:
    """The `delimiter` given, or the separator that splits the first lines best.

    A `delimiter` of one space stands for any of the separators that are made of spaces.
    """
    if delimiter is not None and delimiter != " ":
        return delimiter
    samples: dict[str, Rows] = {}
    for separator in _MARKS + _SPACES:
        rows = first_rows(lines, separator)
        samples[separator] = [cells for cells, _ in rows if is_filled(cells)]

    spaces = _find_space_separator(samples)
    if delimiter == " ":
        return spaces or ANY_GAPS

    scores = {mark: _score(samples[mark], expected) for mark in _MARKS}
    best_mark = max(_MARKS, key=lambda mark: scores[mark])
    best = scores[best_mark]
    if spaces is None or best.evenness >= 0.5:
        return best_mark
    # No mark splits the rows evenly, so spaces win unless they reveal fewer expected names.
    if most_expected_names(samples[spaces], expected) >= best.expected_names:
        return spaces
    return best_mark


class _Score(NamedTuple):
    """How well a separator splits some rows. Scores are compared field by field, in this order."""

    expected_names: int  # how many of them it reveals in one row
    evenness: float  # the share of rows that have the usual width, or 0 if it splits nothing
    width: int


def _score(rows: Rows, expected: Collection[str]) -> _Score:
    width = usual_width(rows)
    evenness = 0.0
    if width > 1:
        evenness = sum(len(row) == width for row in rows) / len(rows)
    return _Score(most_expected_names(rows, expected), evenness, width)


def _find_space_separator(samples: dict[str, Rows]) -> str | None:
    """Spaces are common inside cells, so they separate only if they split every row alike."""
    for separator in _SPACES:
        if _splits_every_row(samples[separator]):
            return separator
    return None


def _splits_every_row(rows: Rows) -> bool:
    """Whether all rows have the same number of cells, at least two, and the header names them.

    The header may lack a name for the first column, as it does above row names.
    """
    width = usual_width(rows)
    if width < 2:
        return False
    header, body = rows[0], rows[1:]
    header_fits = len(header) >= 2 and len(header) in (width, width - 1)
    return header_fits and all(header[1:]) and all(len(row) == width for row in body)
