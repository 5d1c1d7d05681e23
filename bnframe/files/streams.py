"""Paths as users give them: `-` is standard input or output, and `.gz` is transparent."""

from __future__ import annotations

import errno
import gzip
import io
import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeAlias, cast

from bnframe.core.errors import BnframeError, FormatError, TooLargeError, file_problem
from bnframe.core.limits import MAX_FILE_BYTES, format_bytes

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


def is_standard_output(path: PathLike) -> bool:
    """Whether a path is `-`, or a name for the same stream, such as /dev/stdout."""
    return path == "-" or _descriptor(Path(path)) == 1


def check_writable(path: PathLike, error: type[BnframeError] = FormatError) -> None:
    """Refuse now a file that could not be written once the work is done."""
    if path == "-" or _descriptor(Path(path)) is not None:
        return
    try:
        if Path(path).is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if not _is_device(Path(path)):
            draft = _draft_for(Path(path).resolve())
            draft.touch(exist_ok=False)
            draft.unlink()
    except OSError as cause:
        raise error(file_problem("write", os.fspath(path), cause)) from None


@contextmanager
def writing(path: PathLike, error: type[BnframeError] = FormatError) -> Iterator[IO[bytes]]:
    """Open a file for writing. It replaces the old one only once the block has ended well."""
    try:
        with _opened(path) as file:
            if os.fspath(path).lower().endswith(".gz"):
                # With no name and no date in the header, equal content gives equal bytes.
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield file
            file.flush()
    except OSError as cause:
        if isinstance(cause, BrokenPipeError) and is_standard_output(path):
            raise  # the reader, such as `head`, has had enough, and a command ends quietly
        name = "standard output" if path == "-" else os.fspath(path)
        raise error(file_problem("write", name, cause)) from None


def _opened(path: PathLike) -> AbstractContextManager[IO[bytes]]:
    descriptor = _descriptor(Path(path))
    if path == "-" or descriptor == 1:
        sys.stdout.flush()
    if path == "-":
        if not isinstance(sys.stdout.buffer, io.RawIOBase):
            return nullcontext(sys.stdout.buffer)
        # Unbuffered, it may take only part of what it is given, and raise no error.
        descriptor = sys.stdout.fileno()
    if descriptor is not None:
        return os.fdopen(descriptor, "wb", closefd=False)
    return Path(path).open("wb") if _is_device(Path(path)) else _atomic(Path(path).resolve())


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for.

    Opening it by name would empty or replace the file that it is redirected to.
    """
    for _ in range(8):
        folder = os.path.realpath(path.parent)
        if path.name.isdecimal() and re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}/fd", folder):
            return int(path.name)
        if not os.path.islink(path):  # noqa: PTH114
            break
        path = path.parent / path.readlink()
    return None


def _is_device(path: Path) -> bool:
    """A device or a pipe is written to, and must not be replaced."""
    return path.exists() and not path.is_file()


def _draft_for(target: Path) -> Path:
    """A name beside the target for its new content, if the target may be replaced."""
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "there is no such folder")
    if target.exists():
        # Replacing a file asks only the folder's permission, and root passes every access check.
        anyone_may_write = target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        if not (anyone_may_write and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "it is read-only")
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")


@contextmanager
def _atomic(target: Path) -> Iterator[IO[bytes]]:
    draft = _draft_for(target)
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
