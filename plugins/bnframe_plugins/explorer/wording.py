"""Rewords bnframe's messages for the page, whose user has neither keywords nor flags.

A message names a keyword in backticks, as in 'raise `max_memory`, or use `backend="importance"`'.
Advice that the page can follow is put in the page's words, and any other advice is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_KEYWORD = re.compile(r"`[a-z_]+(?:[=(][^`]*)?`")

_PHRASES = {
    r'`backend="([^"`]+)"`': r"\1 from the Backend menu",
    r", as with `evidence=[^`]+`": ", with a click",
    r"`evidence`": "an observation",
    r"`do`": "an intervention",
}


class Wording:
    """Rewords messages, and leaves the network's names alone even if they hold backticks."""

    def __init__(self, names: Iterable[str]) -> None:
        lookalikes = {name for name in names if "`" in name}
        self._lookalikes = sorted(lookalikes, key=len, reverse=True)

    def for_page(self, message: str) -> str:
        """The message, with no keyword left in it."""
        # While the message is reworded, such a name is a number between two null characters.
        for number, name in enumerate(self._lookalikes):
            message = message.replace(name, f"\0{number}\0")
        for pattern, phrase in _PHRASES.items():
            message = re.sub(pattern, phrase, message)

        problem, *remedies = message.split("; ")
        parts = [_KEYWORD.sub(_in_words, problem)]
        for remedy in remedies:
            choices = [choice for choice in remedy.split(", or ") if not _KEYWORD.search(choice)]
            parts += [", or ".join(choices)] if choices else []

        message = "; ".join(parts)
        for number, name in enumerate(self._lookalikes):
            message = message.replace(f"\0{number}\0", name)
        return message


def _in_words(keyword: re.Match[str]) -> str:
    return re.split("[=(]", keyword[0].strip("`"))[0].replace("_", " ")
