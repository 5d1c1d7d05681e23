"""How Netica writes comments, strings and the headers of blocks."""

from __future__ import annotations

import contextlib
import re

from bnframe_formats.shared.blocks import C_COMMENTS, Block, Syntax, unescape

EXTENSIONS = (".dne", ".dnet")

_BYTE = r"\\([0-9A-F]{2})"
# Netica wraps long strings anywhere, even between the bytes of one character.
_CONTINUATION = r"\\\n[ \t]*"
_BYTES = f"{_BYTE}(?:{_BYTE}|{_CONTINUATION})*"
_BYTES_OR_OTHER_ESCAPE = re.compile(rf"{_BYTES}|{_CONTINUATION}|\\.")


def _unescape(text: str) -> str:
    """The inside of a string, where `\\HH` is a byte in hexadecimal."""
    return _BYTES_OR_OTHER_ESCAPE.sub(_decode_escape, text)


def _decode_escape(escape: re.Match[str]) -> str:
    if not escape[1]:  # no byte, so an ordinary escape
        return unescape(escape[0])
    data = bytes.fromhex("".join(re.findall(_BYTE, escape[0])))
    # Netica 5 writes UTF-8. Bytes that are not UTF-8 are most likely in Windows' code page.
    for encoding in ("utf-8", "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode(encoding)
    return data.decode("latin-1")


SYNTAX = Syntax(C_COMMENTS, _unescape)


def keyword(block: Block) -> str:
    """The first word of a block's header, in lower case."""
    words = block.header.lower().split()
    return words[0] if words else ""
