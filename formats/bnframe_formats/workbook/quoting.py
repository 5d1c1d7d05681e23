"""Puts a text, or a list of names, into one cell so that it comes back unchanged.

Spaces around a cell's text mean nothing, so a text that has its own is put in quotes, with any
quote in it doubled as in CSV. So is a text with a character that a spreadsheet would change. Inside
quotes, such a character is written as in JSON, where a carriage return is `\\u000D`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from bnframe import FormatError

# Spreadsheets drop the carriage return of a line break, and do not show other control characters.
# They also take `_x0041_` for the letter A, and do not agree on how to prevent that.
_FRAGILE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{1,4}_)")
_ESCAPE = re.compile(r"\\u(00[0-9A-F]{2}|FFF[EF])")

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_ITEM = re.compile(rf'[^\S\n]*+(?P<item>{_QUOTED.pattern}|(?!")[^,\n]*+)[^\S\n]*+(?:[,\n]|\Z)')


def as_cell(text: str) -> str:
    """What to write in a cell for a text."""
    if text != text.strip() or _QUOTED.fullmatch(text) or _FRAGILE.search(text):
        return _quoted(text)
    return text


def from_cell(content: str) -> str:
    """The text that a cell stands for. The cell's outer spaces have been removed."""
    if not _QUOTED.fullmatch(content):
        return content
    text = content[1:-1].replace('""', '"')
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)


def list_as_cell(names: Iterable[str]) -> str:
    """What to write in a cell for a list of names."""
    items = []
    for name in names:
        has_punctuation = any(mark in name for mark in ',;"\n')
        items.append(_quoted(name) if has_punctuation else as_cell(name))
    return ", ".join(items)


def list_from_cell(content: str) -> list[str]:
    """The names in a cell, which commas or line breaks separate."""
    names = []
    position = 0
    while position < len(content):
        match = _ITEM.match(content, position)
        if match is None:
            raise FormatError(
                f"the quotes in {content[position:].strip()!r:.60} do not enclose one whole name; "
                'write a list such as low, "high, rising"'
            )
        item = match["item"].strip()
        if ";" in item and not item.startswith('"'):
            raise FormatError(
                f"{item!r:.60} has a semicolon; separate the items of a list with commas, or put "
                "double quotes around it if it is one name"
            )
        if item:
            names.append(from_cell(item))
        position = match.end()
    return names


def _quoted(text: str) -> str:
    text = _ESCAPE.sub(r"\\u005Cu\1", text)  # the text's own backslash must not start an escape
    text = _FRAGILE.sub(lambda fragile: f"\\u{ord(fragile[0]):04X}", text)
    return '"' + text.replace('"', '""') + '"'
