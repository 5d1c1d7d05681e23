"""Netica's classes: `define node C {...}` holds fields that `node X (C) {...}` inherits."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bnframe import FormatError
from bnframe.plugin import suggestion
from bnframe_formats.netica.syntax import SYNTAX, keyword
from bnframe_formats.shared.blocks import Block, Fields, excerpt

_HEADER = re.compile(r"(?i)(?:define\s+)?(?:node|param)\s+([^\s()]+)\s*(?:\(([^()]*)\))?")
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
        """A node's own fields win, then those of its first class, then those of the next."""
        match = _HEADER.fullmatch(block.header)
        if not match:
            raise FormatError(f"expected 'node Name', not {excerpt(block.header)}")
        declaration = Declaration(match[1], block.fields(), list(block.blocks))
        for name in SYNTAX.words(match[2] or ""):
            if name not in self._defined:
                hint = f"; {suggestion(name, self._defined)}" if self._defined else ""
                raise FormatError(f"{match[1]} has the class {name!r}, not defined above it{hint}")
            _inherit(declaration, self._defined[name])
        return declaration


def _inherit(heir: Declaration, ancestor: Declaration) -> None:
    # The two kinds of table fill one role, so either hides both.
    hidden = _TABLE_KEYS if _TABLE_KEYS & heir.fields.keys() else set()
    for key, statement in ancestor.fields.items():
        if key not in hidden:
            heir.fields.setdefault(key, statement)
    own_kinds = {keyword(block) for block in heir.blocks}
    heir.blocks += [block for block in ancestor.blocks if keyword(block) not in own_kinds]
