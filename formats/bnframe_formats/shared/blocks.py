"""The one tokenizer for the brace-style formats: BIF, NET, DNE, DSC and DSL.

It cuts text only at `;`, `{` and `}`, and gives each format a tree of blocks to interpret. A
table of a million numbers stays one statement, which `str.split` can divide far faster than a
tokenizer written in Python could.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bnframe import FormatError
from bnframe_formats.shared.locations import LocatedError, Statement

_LINE_COMMENT = r"(?<!:)//[^\n]*"  # the // of a URL starts no comment
_BLOCK_COMMENT = r"/\*[\s\S]*?(?:\*/|\Z)"
C_COMMENTS = f"{_LINE_COMMENT}|{_BLOCK_COMMENT}"
_COMMENT_OPENERS = ("//", "/*", "/#", "%")  # of all the formats

_MAX_DEPTH = 50
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}
_ESCAPE_TABLE = {ord(character): f"\\{code}" for code, character in _ESCAPES.items()}
_ESCAPE_OR_CONTINUATION = re.compile(r"\\(?:\n[ \t]*|(?P<code>.))")
# The closing quote is optional, so an unclosed string matches up to the end of the text.
# Otherwise each later quote would start another search to the end, which takes quadratic time.
_ESCAPED_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"?'
_PLAIN_STRING = r'"[^"\n]*+"'
_UNESCAPED_LINE_BREAK = r"(?<!\\)(?<!\\ )\n"


@dataclass(slots=True)
class Block:
    """`header { statements; and inner blocks }`.

    `start` is the header's offset into the text, and `statement_starts` has each statement's.
    """

    header: str
    start: int
    statements: list[str] = field(default_factory=list)
    statement_starts: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def attributes(self, separators: str = "=") -> dict[str, Statement]:
        """The statements of the form `key = value`, of which each key may come once."""
        assignment = re.compile(rf"([^\s{separators}]+)\s*[{separators}]\s*(.*)", re.S)
        next_assignment = rf"\w+\s*[{separators}](?!=)"
        attributes: dict[str, Statement] = {}
        for text, start in zip(self.statements, self.statement_starts):
            match = assignment.match(text)
            if not match:
                raise LocatedError(f"expected key = value, not {excerpt(text)}", start)
            key, value = match.groups()
            statement = Statement.ending_in(value, text, start)
            if any(separator in value for separator in separators):
                _check_semicolon(key, statement, next_assignment)
            if key not in attributes:
                attributes[key] = statement
            elif attributes[key].value != value:
                raise LocatedError(f"{key} is given twice", start)

        # A statement without its semicolon becomes part of the header of a block that follows.
        for inner in self.blocks:
            match = assignment.match(inner.header)
            if match:
                key, value = match.groups()
                statement = Statement.ending_in(value, inner.header, inner.start)
                _check_semicolon(key, statement, "[A-Za-z]")
        return attributes

    def fields(self, separators: str = "=") -> Fields:
        """The attributes, with keys in lower case and an empty value for any absent key."""
        attributes = self.attributes(separators)
        by_lower_case = {key.lower(): statement for key, statement in attributes.items()}
        return Fields(by_lower_case, self.start)


class Fields(dict[str, Statement]):
    """A block's statements by key. One that is absent reads as empty, at the block's start."""

    def __init__(self, statements: dict[str, Statement], start: int) -> None:
        super().__init__(statements)
        self.start = start

    def __missing__(self, key: str) -> Statement:
        return Statement("", self.start, self.start)


def _check_semicolon(key: str, statement: Statement, next_statement: str) -> None:
    """Refuse a value that runs on into the next statement because its semicolon is missing.

    The sign of that is a line, outside strings and parentheses, whose start matches the pattern
    `next_statement`.
    """
    break_before_statement = rf"(?<=\S)[ \t]*+\n\s*+(?={next_statement})"
    depth = 0
    for token in re.finditer(f"{_ESCAPED_STRING}|[()]|{break_before_statement}", statement.value):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        elif token[0].isspace() and depth <= 0:
            offset = statement.value_start + token.start()
            raise LocatedError(f"a ';' is missing after the value of {key}", offset)


def unescape(text: str) -> str:
    """Replace the backslash escapes in a string. A backslash before a line break joins lines."""
    return _ESCAPE_OR_CONTINUATION.sub(_escaped_character, text)


def _escaped_character(escape: re.Match[str]) -> str:
    if escape["code"] is None:  # a continued line
        return ""
    return _ESCAPES.get(escape["code"], escape[0])  # an unknown escape stays as it is


class Syntax:
    """How one format writes comments and strings.

    `comments` is the pattern of a comment. `unescape` is None if strings have no escapes.
    """

    def __init__(self, comments: str, unescape: Callable[[str], str] | None = unescape) -> None:
        self._unescape = unescape
        self._string = _ESCAPED_STRING if unescape else _PLAIN_STRING
        self._string_or_comment = f"{self._string}|{comments}"
        self._word = re.compile(rf'{self._string}|[^\s,()"]+')
        # A piece is the text up to the next delimiter that is outside any string.
        content = rf'(?:[^;{{}}"]++|{self._string}|")*+'
        self._piece = rf"\s*+(?P<content>{content})(?P<delimiter>[;{{}}]|\Z)"

    def parse(self, text: str) -> Document:
        """Parse the text of a file into a tree of blocks."""
        if any(opener in text for opener in _COMMENT_OPENERS):
            text = re.sub(self._string_or_comment, _blank_if_comment, text)
        document = Document(text, Block("", 0))
        open_blocks = [document.root]
        for piece in re.finditer(self._piece, text):
            content, delimiter = piece.groups()
            start = piece.start(1)
            current = open_blocks[-1]
            if delimiter == "{":
                block = Block(content.rstrip(), start)
                current.blocks.append(block)
                open_blocks.append(block)
                if len(open_blocks) > _MAX_DEPTH:
                    raise FormatError("braces are nested too deeply", document.line(start))
                continue
            if current is document.root and (content or delimiter == "}"):
                self._check_quotes(document)
                message = f"unexpected {excerpt(content or delimiter)} outside any block"
                raise FormatError(message, document.line(start))
            if content:
                current.statements.append(content.rstrip())
                current.statement_starts.append(start)
            if delimiter == "}":
                open_blocks.pop()

        unclosed = open_blocks[-1]
        if unclosed is not document.root:
            self._check_quotes(document)
            message = f"the file ends inside {excerpt(unclosed.header)}; it may be cut short"
            raise FormatError(message, document.line(unclosed.start))
        return document

    def words(self, text: str) -> list[str]:
        """The names or strings in a list, however it is bracketed and separated."""
        return [self._unquote(token) for token in self._word.findall(text)]

    def text(self, value: str) -> str:
        """A value as text: adjacent strings are joined, and anything else is left as it is."""
        return "".join(self.words(value)) if value.startswith('"') else value

    def _unquote(self, token: str) -> str:
        if not token.startswith('"'):
            return token
        inner = token[1:].removesuffix('"')
        return self._unescape(inner) if self._unescape else inner

    def _check_quotes(self, document: Document) -> None:
        """If the braces do not match because a quote is missing, say where that is likely to be."""
        strings = list(re.finditer(self._string, document.text))
        if not strings:
            return
        last = strings[-1][0]
        if len(last) > 1 and last.endswith('"'):
            return
        # After a missing quote, the text between strings is taken for strings. So the first
        # string that holds a line break is most likely the one that lacks its quote.
        for string in strings:
            if re.search(_UNESCAPED_LINE_BREAK, string[0]):
                raise FormatError("a string has no closing quote", document.line(string.start()))


@dataclass(frozen=True)
class Document:
    """A parsed file. In `text` the comments are blanked out, and offsets refer to that text."""

    text: str
    root: Block

    def line(self, offset: int) -> int:
        """The line of an offset. Counting is slow, so this is called only for an error."""
        return self.text.count("\n", 0, offset) + 1


def quoted(text: str) -> str:
    """Text in double quotes, with backslash escapes."""
    return '"' + text.translate(_ESCAPE_TABLE) + '"'


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    words = " ".join(text[:200].split())
    return repr(words if len(words) <= 40 else words[:37] + "...")


def _blank_if_comment(match: re.Match[str]) -> str:
    """Keep a string. Of a comment keep only the line breaks, so that lines keep their numbers."""
    if match[0].startswith('"'):
        return match[0]
    return " " + "\n" * match[0].count("\n")
