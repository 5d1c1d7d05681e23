"""What was odd about some rows, counted wherever they are read and told to the user once."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, TypeAlias

from bnframe.core.errors import counted


class Note(NamedTuple):
    """Something to tell the user, after the count of `noun` if there is one.

    It is `serious` if the result may well be wrong, so that `learn` too gives it as a warning.
    """

    text: str
    noun: str = ""
    serious: bool = False

    def told(self, count: int) -> str:
        return f"{counted(count, self.noun)} {self.text}" if self.noun else self.text


Tally: TypeAlias = Counter[Note]

ROWS = Note("in all", "row")
"""Counted for the progress line, and never told."""


def messages_of(tally: Tally, serious: bool | None = None) -> list[str]:
    """What a tally has to tell: all of it, or only what is or is not serious."""
    return [
        note.told(count)
        for note, count in sorted(tally.items())
        if count and note != ROWS and serious in (None, note.serious)
    ]
