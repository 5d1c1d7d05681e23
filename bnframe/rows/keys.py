"""Finds and reads the columns that say when each row is, and in which sequence."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnframe.core.errors import DataError, OptionError, listing
from bnframe.core.values import normalize_spelling
from bnframe.rows.coding import match_columns
from bnframe.rows.parts import Block, Part
from bnframe.rows.reading import one_column
from bnframe.rows.times import Times, read_times

STEP, TIME, SEQUENCE = "step", "time", "sequence"
"""The columns of sampled sequences."""

_USUAL_TIMES = (TIME, "date", "timestamp", "datetime")


class Keys(NamedTuple):
    """The columns that say when each row is, and in which sequence. Either may be None."""

    time: str | None
    sequence: str | None


def find_keys(part: Part, given: Keys, variables: Collection[str]) -> tuple[Keys, list[str]]:
    """The columns that the user named or, failing that, any with the usual names; and notes."""
    header, index = part.header()
    taken = match_columns(list(variables), header, part.origin).values()
    others = [name for place, name in enumerate(header) if place not in taken and name.strip()]
    time, sequence = (None if name is None else one_column(str(name), header) for name in given)
    if time is not None and time == sequence:
        raise OptionError(f"`time` and `sequence` cannot both be the column {time}")

    notes = []
    if sequence is None:
        sequence = next(iter(_named((SEQUENCE,), others, time)), None)
        notes += [f"the column {sequence} was taken for `sequence`"] if sequence else []
    if time is None:
        time = _usual_time(part, others, sequence)
        what = "the index" if time in index else f"the column {time}"
        notes += [f"{what} was taken for `time`"] if time else []
    unused = [name for name in others if name not in (time, sequence)]
    if time is None and unused:
        which = "" if sequence else " of one sequence"
        columns = ["the index" if name in index else name for name in unused]
        notes.append(
            f"the rows were taken as the steps{which}, in their order, whatever is in "
            f"{listing(columns, 3)}; a column of times is named with `time`"
        )
    return Keys(time, sequence), notes


def _named(usual_names: Sequence[str], columns: Sequence[str], taken: str | None) -> list[str]:
    return [each for each in columns if normalize_spelling(each) in usual_names and each != taken]


def _usual_time(part: Part, columns: Sequence[str], sequence: str | None) -> str | None:
    """The column that is named as times usually are, or else an index of dates."""
    found = _named((STEP,), columns, sequence) or _named(_USUAL_TIMES, columns, sequence)
    if len(found) > 1:
        raise DataError(
            f"the times could be those in {' or '.join(found)}; name one with `time` or, if a time "
            "is split between them, join them in one column"
        )
    for name in part.header()[1]:
        cell_type = part.open().schema.field(name).type
        is_period = getattr(cell_type, "extension_name", "") == "pandas.period"
        if is_period or pa.types.is_temporal(cell_type):
            found.append(name)
    return next(iter(found), None)


class KeyColumn:
    """One column through all the blocks, which must have no blank."""

    def __init__(self, blocks: Sequence[Block], name: str) -> None:
        self._name = name
        self._blocks = [block for block in blocks if block.batch.num_rows]
        self._ends = np.cumsum([block.batch.num_rows for block in self._blocks])
        self._places = []
        for block in self._blocks:
            found = match_columns([name], block.batch.schema.names, block.origin)
            if not found:
                raise DataError(f"{block.origin} lacks the column {name}, which the first part has")
            self._places.append(found[name])

    def distinct_numbers(self) -> Any:
        """For each row, the place of its text among all the different ones, in sorted order."""
        texts, places = self._texts_and_places()
        _, numbers = np.unique([text.strip() for text in texts], return_inverse=True)
        return numbers[places]

    def times(self) -> Times:
        cells = [block.batch.column(place) for block, place in zip(self._blocks, self._places)]
        if all(pa.types.is_integer(each.type) and not each.null_count for each in cells):
            numbers = np.concatenate([each.to_numpy() for each in cells]).astype(float)
            return read_times(numbers, lambda: [f"{each:.0f}" for each in numbers], self._name)
        texts, places = self._texts_and_places()
        numbers = np.concatenate([column.numbers() for column in self._columns])
        # A column may declare a category that no cell holds.
        used, places = np.unique(places, return_inverse=True)
        if self._columns[0].holds_durations:
            return Times.of_durations(numbers[used])[places]
        return read_times(numbers[used], lambda: [texts[at] for at in used], self._name)[places]

    def cell(self, row: int) -> str:
        block, place, within = self._find(row)
        return block.cell(within, place)

    def row_number(self, row: int) -> int:
        block, _, within = self._find(row)
        return block.first_row + within + 1

    def text(self, row: int) -> str:
        block, place, within = self._find(row)
        column = replace(block, batch=block.batch.slice(within, 1)).column(place)
        [text] = column.texts(column.places)
        return text.strip()

    @cached_property
    def _columns(self) -> list[Any]:
        return [block.column(place) for block, place in zip(self._blocks, self._places)]

    def _texts_and_places(self) -> tuple[list[str], Any]:
        """The distinct texts of each block, end to end, and which of them each row has."""
        texts: list[str] = []
        places = [np.zeros(0, np.intp)]
        for block, place, column in zip(self._blocks, self._places, self._columns):
            its_texts = column.texts()
            is_blank = np.array([not text.strip() for text in its_texts] + [True])[column.places]
            if is_blank.any():
                raise DataError(
                    f"{block.cell(int(is_blank.argmax()), place)} is blank, so the row has no "
                    "place in a sequence"
                )
            places.append(len(texts) + column.places.astype(np.intp))
            texts += its_texts
        return texts, np.concatenate(places)

    def _find(self, row: int) -> tuple[Block, int, int]:
        number = int(np.searchsorted(self._ends, row, side="right"))
        block = self._blocks[number]
        return block, self._places[number], int(row - self._ends[number] + block.batch.num_rows)
