"""The one tokenizer for the brace-style formats: BIF, NET, DNE and DSC.

It cuts text only at `;`, `{` and `}`, so a table of a million numbers is one statement, to be
split at C speed, and each format is left with a tree of blocks to interpret.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bnframe import FormatError

_MAX_DEPTH = 50
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


@dataclass(slots=True)
class Block:
    """`header { statements; and inner blocks }`. `start` is an offset into the text."""

    header: str
    start: int
    statements: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def attributes(self, separators: str = "=") -> dict[str, str]:
        """The statements of the form `key = value`, of which each key may come once."""
        found: dict[str, str] = {}
        for statement in self.statements:
            match = re.match(rf"([^\s{separators}]+)\s*[{separators}]\s*(.*)", statement, re.S)
            if not match:
                raise FormatError(f"expected key = value, not {excerpt(statement)}")
            if found.setdefault(match[1], match[2]) != match[2]:
                raise FormatError(f"{match[1]} is given twice")
        return found

    def keywords(self, separators: str = "=") -> dict[str, str]:
        """The attributes, with keys in lower case."""
        return {key.lower(): value for key, value in self.attributes(separators).items()}


class Syntax:
    """How one format writes comments and strings."""

    def __init__(self, comments: str, escapes: bool) -> None:
        # An unclosed string or comment runs to the end, lest each later quote search it again.
        self._string = r'"(?:[^"\\]++|\\[\s\S])*+"?' if escapes else r'"[^"\n]*+"'
        self._comments, self._escapes = comments, escapes
        self._token = re.compile(rf'{self._string}|[^\s,()"]+')

    def parse(self, text: str) -> Document:
        """The blocks of a file."""
        if any(mark in text for mark in ("//", "/*", "%")):
            text = re.sub(f"{self._string}|{self._comments}", _blank_if_comment, text)
        document = Document(text, Block("", 0))
        open_blocks = [document.root]
        for match in re.finditer(rf'\s*+((?:[^;{{}}"]++|{self._string}|")*+)([;{{}}]|\Z)', text):
            content, mark = match.groups()
            if mark == "{":
                block = Block(content.rstrip(), match.start(1))
                open_blocks[-1].blocks.append(block)
                open_blocks.append(block)
                if len(open_blocks) > _MAX_DEPTH:
                    raise FormatError("braces are nested too deeply", document.line(block.start))
                continue
            if len(open_blocks) == 1 and (content or mark == "}"):
                line = document.line(match.start(1))
                raise FormatError(f"unexpected {excerpt(content or mark)} outside any block", line)
            if content:
                open_blocks[-1].statements.append(content.rstrip())
            if mark == "}":
                open_blocks.pop()
        if len(open_blocks) > 1:
            raise FormatError(
                f"the file ends inside {excerpt(open_blocks[-1].header)}; it may be cut short",
                document.line(open_blocks[-1].start),
            )
        return document

    def words(self, text: str) -> list[str]:
        """The names or strings in a list, however it is bracketed and separated."""
        return [self._unquoted(token) for token in self._token.findall(text)]

    def text(self, value: str) -> str:
        """A value as text: adjacent strings are joined, and anything else is left as it is."""
        return "".join(self.words(value)) if value.startswith('"') else value

    def _unquoted(self, token: str) -> str:
        if not token.startswith('"'):
            return token
        inner = token[1:].removesuffix('"')
        if not self._escapes:
            return inner
        return re.sub(r"\\(?:\n[ \t]*|(.))", lambda m: _ESCAPES.get(m[1], m[1] and m[0]), inner)


@dataclass(frozen=True)
class Document:
    """A parsed file."""

    text: str
    root: Block

    def line(self, offset: int) -> int:
        """Lines are counted only when an error needs one."""
        return self.text.count("\n", 0, offset) + 1


def quoted(text: str) -> str:
    """A string with backslash escapes."""
    return '"' + text.translate({ord(char): f"\\{code}" for code, char in _ESCAPES.items()}) + '"'


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    words = " ".join(text[:200].split())
    return repr(words if len(words) <= 40 else words[:37] + "...")


def family(header: str, syntax: Syntax) -> Iterator[str]:
    """The child and then its parents, from `probability (C | A, B)` or `("C" "A" "B")`."""
    match = re.fullmatch(r'\w+\s*\(\s*("[^"]*"|[^\s,|"]+)\s*\|?(.*)\)', header, re.S)
    if not match:
        raise FormatError(f"expected (child | parents) in {excerpt(header)}")
    yield from syntax.words(f"{match[1]} {match[2]}")


def _blank_if_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else " " + "\n" * match[0].count("\n")


C_COMMENTS = r"(?<!:)//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"  # the // of a URL starts no comment
