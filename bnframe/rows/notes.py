"""Notes for the user about a table, such as that some cells were counted as missing.

Rows are read in many blocks, perhaps on many machines. Each block counts its notes in a tally.
The tallies are added up, so that the user gets each note once, with its total.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, TypeAlias

from bnframe.core.errors import counted


class Note(NamedTuple):
    """Something to tell the user.

    Attributes:
        text: The message, or the rest of it if there is a `noun`.
        noun: What is counted, such as "row". The message then starts as in "3 rows".
        serious: Whether the result may well be wrong. `learn` gives such a note as a warning.
    """

    text: str
    noun: str = ""
    serious: bool = False

    def message(self, count: int) -> str:
        return f"{counted(count, self.noun)} {self.text}" if self.noun else self.text


Tally: TypeAlias = Counter[Note]

ROWS = Note("in all", "row")
"""The key under which a tally counts all rows, for the progress line. It gives no message."""


def messages_of(tally: Tally, serious: bool | None = None) -> list[str]:
    """The messages of all the notes in a tally, or only of those that are or are not `serious`."""
    messages = []
    for note, count in sorted(tally.items()):
        if count == 0 or note == ROWS:
            continue
        if serious is None or note.serious == serious:
            messages.append(note.message(count))
    return messages
