"""The one tokenizer for the brace-style formats: BIF, NET, DNE, DSC and DSL.

It cuts text only at `;`, `{` and `}`, so a table of a million numbers is one statement, to be
split at C speed, and each format is left with a tree of blocks to interpret.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bnframe import FormatError
from bnframe_formats.shared.places import PlacedError, Statement

_MAX_DEPTH = 50
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}
# An unclosed string runs to the end, lest each later quote search it again.
_ESCAPED_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"?'
_PLAIN_STRING = r'"[^"\n]*+"'


@dataclass(slots=True)
class Block:
    """`header { statements; and inner blocks }`.

    `start` is the header's offset into the text, and `starts` holds that of each statement.
    """

    header: str
    start: int
    statements: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def attributes(self, separators: str = "=") -> dict[str, Statement]:
        """The statements of the form `key = value`, of which each key may come once."""
        assignment = re.compile(rf"([^\s{separators}]+)\s*[{separators}]\s*(.*)", re.S)
        found: dict[str, Statement] = {}
        for text, start in zip(self.statements, self.starts):
            match = assignment.match(text)
            if not match:
                raise PlacedError(f"expected key = value, not {excerpt(text)}", start)
            key, statement = match[1], Statement.ending_in(match[2], text, start)
            if any(separator in statement.value for separator in separators):
                _check_ended(key, statement, rf"\w+\s*[{separators}](?!=)")
            if found.setdefault(key, statement).value != statement.value:
                raise PlacedError(f"{key} is given twice", start)
        # A statement without its semicolon becomes part of the header of a block that follows.
        for inner in self.blocks:
            if match := assignment.match(inner.header):
                statement = Statement.ending_in(match[2], inner.header, inner.start)
                _check_ended(match[1], statement, "[A-Za-z]")
        return found

    def keywords(self, separators: str = "=") -> Fields:
        """The attributes, with keys in lower case."""
        attributes = self.attributes(separators)
        return Fields({key.lower(): each for key, each in attributes.items()}, self.start)


class Fields(dict[str, Statement]):
    """A block's statements by key. One that is absent reads as empty, at the block's start."""

    def __init__(self, statements: dict[str, Statement], start: int) -> None:
        super().__init__(statements)
        self.start = start

    def __missing__(self, key: str) -> Statement:
        return Statement("", self.start, self.start)


def _check_ended(key: str, statement: Statement, next_statement: str) -> None:
    """Refuse a value in which, outside strings and lists, a line starts another statement."""
    depth = 0
    marks = rf"{_ESCAPED_STRING}|[()]|(?<=\S)[ \t]*+\n\s*+(?={next_statement})"
    for mark in re.finditer(marks, statement.value):
        if mark[0] == "(":
            depth += 1
        elif mark[0] == ")":
            depth -= 1
        elif mark[0].isspace() and depth <= 0:
            where = statement.value_start + mark.start()
            raise PlacedError(f"a ';' is missing after the value of {key}", where)


def unescaped(text: str) -> str:
    """The inside of a string with backslash escapes. A backslash also continues a line."""
    return re.sub(r"\\(?:\n[ \t]*|(.))", lambda m: _ESCAPES.get(m[1], m[1] and m[0]), text)


class Syntax:
    """How one format writes comments and strings. `unescape` is None if it has no escapes."""

    def __init__(self, comments: str, unescape: Callable[[str], str] | None = unescaped) -> None:
        self._string = _ESCAPED_STRING if unescape else _PLAIN_STRING
        self._comments, self._unescape = comments, unescape
        self._token = re.compile(rf'{self._string}|[^\s,()"]+')

    def parse(self, text: str) -> Document:
        """The blocks of a file."""
        if any(mark in text for mark in ("//", "/*", "/#", "%")):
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
                self._check_quotes(document)
                line = document.line(match.start(1))
                raise FormatError(f"unexpected {excerpt(content or mark)} outside any block", line)
            if content:
                open_blocks[-1].statements.append(content.rstrip())
                open_blocks[-1].starts.append(match.start(1))
            if mark == "}":
                open_blocks.pop()
        if len(open_blocks) > 1:
            self._check_quotes(document)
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
        return self._unescape(inner) if self._unescape else inner

    def _check_quotes(self, document: Document) -> None:
        """If the braces do not match because a quote is missing, say where that is likely to be."""
        strings = list(re.finditer(self._string, document.text))
        if not strings or (strings[-1][0].endswith('"') and strings[-1][0] != '"'):
            return
        # From the missing quote on, what lies between strings is taken for strings, line ends too.
        for string in strings:
            if re.search(r"(?<!\\)(?<!\\ )\n", string[0]):
                raise FormatError("a string has no closing quote", document.line(string.start()))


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


def _blank_if_comment(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith('"') else " " + "\n" * match[0].count("\n")


C_COMMENTS = r"(?<!:)//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"  # the // of a URL starts no comment
