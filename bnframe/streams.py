"""Paths as users give them: `-` is standard input or output, and `.gz` is transparent."""

from __future__ import annotations

import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TypeAlias, cast

from bnframe.errors import BnframeError, FormatError, TooLargeError, file_problem
from bnframe.limits import MAX_FILE_BYTES, format_bytes

PathLike: TypeAlias = str | os.PathLike[str]


def extension(path: PathLike) -> str:
    """The extension in lower case, looking past `.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextmanager
def reading(path: PathLike, error: type[BnframeError] = FormatError) -> Iterator[IO[bytes]]:
    """Open a file, decompressing it if its content is gzip."""
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if hasattr(file, "peek") and file.peek(2).startswith(b"\x1f\x8b"):
                yield cast(IO[bytes], stack.enter_context(gzip.open(file)))
            else:
                yield file
    except (OSError, EOFError, zlib.error) as cause:
        raise error(file_problem("read", os.fspath(path), cause)) from None


def read_bytes(path: PathLike) -> bytes:
    """A whole file, which must be within the size limit once decompressed."""
    pieces, size = [], 0
    with reading(path) as file:
        while piece := file.read(2**22):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_FILE_BYTES:
                limit = format_bytes(MAX_FILE_BYTES)
                raise TooLargeError(f"{os.fspath(path)} holds more than the limit of {limit}")
    return b"".join(pieces)


@contextmanager
def writing(path: PathLike, error: type[BnframeError] = FormatError) -> Iterator[IO[bytes]]:
    """Open a file for writing. It replaces the old one only once the block has ended well."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with _atomic(Path(path)) as file:
            if os.fspath(path).lower().endswith(".gz"):
                # With no name and no date in the header, equal content gives equal bytes.
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield file
    except OSError as cause:
        raise error(file_problem("write", os.fspath(path), cause)) from None


@contextmanager
def _atomic(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
