"""Reads the rows of a table as evidence about a network's variables."""

from __future__ import annotations

from collections.abc import Container, Sequence

from bnframe.core.queries import Batch, code_type
from bnframe.core.variables import EFFECT_OF, Variable
from bnframe.rows.coding import (
    Coder,
    column_names,
    encode_block,
    match_columns,
    no_variable_error,
    numbers_in_block,
    unobserved_note,
)
from bnframe.rows.parts import Block, Part
from bnframe.rows.reading import ReadOptions


class EvidenceReader:
    """Reads the blocks of one part. The columns of the `targets` are not evidence.

    There is a note of each variable that has no column, unless it is `optional`.

    Attributes:
        note: The note of those variables, if there are any.
        coders: The coder of each variable.
        places: The position of each column that is read, by the position of its variable.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        part: Part,
        reading: ReadOptions,
        targets: Sequence[int] = (),
        optional: Container[int] = (),
    ) -> None:
        names = [variable.name for variable in variables]
        columns, _ = part.header()
        found = match_columns(names, columns, part.origin)
        if not found:
            raise no_variable_error(part.origin, columns, names)
        self.places: dict[int, int] = {}
        absent = []
        for position, name in enumerate(names):
            if position in targets:
                continue
            if name in found:
                self.places[position] = found[name]
            elif EFFECT_OF not in variables[position].properties and position not in optional:
                absent.append(name)
        self.note = unobserved_note(absent) if absent else None

        reading = reading.match_names(column_names(columns, names, part.origin))
        self.coders = [Coder(variable, reading) for variable in variables]
        self._targets = targets
        self._code_type = code_type([len(variable.states) for variable in variables])

    def read(self, block: Block) -> Batch:
        """The block's rows as a batch. Whatever is odd about them is added to its tally."""
        if self.note:
            block.tally[self.note] = 1
        places = [self.places.get(variable) for variable in range(len(self.coders))]
        codes = encode_block(block, self.coders, places, self._code_type)
        return Batch(codes, self._targets, numbers=numbers_in_block(block, self.coders, places))
