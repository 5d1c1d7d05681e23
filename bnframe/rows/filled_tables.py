"""Writes a table again with its blanks filled, whatever chooses the values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bnframe.core.errors import DataError, listing
from bnframe.core.queries import BatchBeliefs
from bnframe.files.streams import PathLike, extension, is_same_file
from bnframe.rows.cells import has_empty_cells
from bnframe.rows.coding import most_probable_states
from bnframe.rows.evidence import EvidenceReader
from bnframe.rows.filling import ColumnSurvey, Filler
from bnframe.rows.notes import Note
from bnframe.rows.parts import Block, Part
from bnframe.rows.reading import ReadOptions
from bnframe.rows.sources import TEXT_STANDS_FOR_VALUES

Surveys: TypeAlias = dict[int, ColumnSurvey]
"""The survey of each variable's column, by the variable's position."""


class Fill(NamedTuple):
    """The rows of a block in which a variable is to be filled, and its number or code in each."""

    rows: Any
    values: Any


def survey_block(reader: EvidenceReader, block: Block) -> Surveys:
    """What the columns of one block are like."""
    return {v: ColumnSurvey.of(block, at, reader.coders[v]) for v, at in reader.places.items()}


def combined(surveys: Iterable[Surveys]) -> Surveys:
    """The surveys of several blocks or parts, as one."""
    total: Surveys = {}
    for later in surveys:
        for variable, survey in later.items():
            total[variable] = total[variable] + survey if variable in total else survey
    return total


def check_no_sheet_is_lost(rows: Any, first_part: Part, out: PathLike | None) -> None:
    """Refuse to replace a workbook of several sheets by the one sheet that is filled."""
    if out is None or extension(out) != ".xlsx":
        return
    if first_part.kind != "xlsx" or not is_same_file(out, rows):
        return
    from bnframe.rows.workbooks import sheet_titles

    titles = sheet_titles(str(rows))
    if len(titles) > 1:
        raise DataError(
            f"{out} has the sheets {listing(titles)}, and only one would be written back; "
            "write to another file"
        )


@dataclass(frozen=True)
class TableFiller:
    """Puts values into the blanks of a table's blocks, spelt as its columns spell them."""

    surveys: Surveys
    decimal: str
    to_workbook: bool

    @classmethod
    def of(cls, surveys: Surveys, reading: ReadOptions, out: PathLike | None) -> TableFiller:
        has_commas = any(survey.decimal_comma for survey in surveys.values())
        decimal = reading.decimal or ("," if has_commas else ".")
        return cls(surveys, decimal, to_workbook=out is not None and extension(out) == ".xlsx")

    @property
    def delimiter(self) -> str:
        """What is to separate the cells of a CSV file."""
        return ";" if self.decimal == "," else ","

    def fillers(self, reader: EvidenceReader, block: Block) -> dict[int, Filler]:
        """A filler for each variable whose column has a blank anywhere in the table."""
        fillers = {}
        for variable, place in reader.places.items():
            survey, cell_type = self.surveys[variable], block.batch.field(place).type
            if survey.blanks:
                fillers[variable] = Filler(reader.coders[variable], survey, cell_type, self.decimal)
        return fillers

    def filled(
        self,
        reader: EvidenceReader,
        block: Block,
        fillers: Mapping[int, Filler],
        fills: Mapping[int, Fill],
    ) -> Any:
        """The block's rows with these values. Its tally notes the columns that keep blanks."""
        names, columns = block.batch.schema.names, block.batch.columns
        for place in set(range(len(names))) - set(reader.places.values()):
            # A column with no name comes from a separator at the end of every line.
            if names[place] and has_empty_cells(block.batch.column(place)):
                text = f"the column {names[place]} is not a variable: its blanks were left"
                block.tally[Note(text)] = 1
        for variable, filler in fillers.items():
            place = reader.places[variable]
            columns[place] = filler.filled(columns[place], *fills[variable])
        batch = pa.record_batch(columns, names)
        if self.to_workbook and not block.typed:
            batch = batch.replace_schema_metadata(TEXT_STANDS_FOR_VALUES)
        return batch


def best_values(beliefs: BatchBeliefs, variable: int, filler: Filler, rows: Any) -> Any:
    """For each of some rows, the variable's posterior mean or the code of its likeliest state."""
    if filler.continuous:
        return beliefs.moments[variable][0, rows]
    posterior = beliefs.marginals[variable].compress(rows, axis=1)
    if filler.takes_numbers:
        return filler.interval_means() @ posterior
    return most_probable_states(posterior)
