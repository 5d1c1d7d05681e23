"""Netica's classes: `define node C {...}` holds fields that `node X (C) {...}` inherits."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bnframe import FormatError
from bnframe.plugin import suggestion
from bnframe_formats.netica.syntax import SYNTAX, keyword
from bnframe_formats.shared.blocks import Block, Fields, excerpt

_HEADER = re.compile(
    r"""
    (?: define \s+ )? (?: node | param ) \s+
    (?P<name> [^\s()]+ ) \s*
    (?: \( (?P<classes> [^()]* ) \) )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TABLE_KEYS = {"probs", "functable"}


@dataclass
class Declaration:
    """A node or a class, with everything that it inherits."""

    name: str
    fields: Fields
    blocks: list[Block]


class Classes:
    """The classes that a file has defined so far."""

    def __init__(self) -> None:
        self._defined: dict[str, Declaration] = {}

    def define(self, block: Block) -> None:
        declaration = self.resolve(block)
        if declaration.name in self._defined:
            raise FormatError(f"the class {declaration.name} is defined twice")
        self._defined[declaration.name] = declaration

    def resolve(self, block: Block) -> Declaration:
        """Read a node or a class, and add what it inherits.

        Its own fields win, then those of its first class, then those of the next.
        """
        match = _HEADER.fullmatch(block.header)
        if not match:
            raise FormatError(f"expected 'node Name', not {excerpt(block.header)}")
        name = match["name"]
        declaration = Declaration(name, block.fields(), list(block.blocks))
        for class_name in SYNTAX.words(match["classes"] or ""):
            if class_name not in self._defined:
                message = f"{name} has the class {class_name!r}, not defined above it"
                if self._defined:
                    message += f"; {suggestion(class_name, self._defined)}"
                raise FormatError(message)
            _inherit(declaration, self._defined[class_name])
        return declaration


def _inherit(declaration: Declaration, base: Declaration) -> None:
    """Add the fields and the kinds of inner block that `base` has and `declaration` lacks."""
    # `probs` and `functable` both give the table, so a node with either inherits neither.
    has_table = not _TABLE_KEYS.isdisjoint(declaration.fields)
    for key, statement in base.fields.items():
        if not (has_table and key in _TABLE_KEYS):
            declaration.fields.setdefault(key, statement)
    present = {keyword(block) for block in declaration.blocks}
    declaration.blocks += [block for block in base.blocks if keyword(block) not in present]
