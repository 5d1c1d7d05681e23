"""Opens the paths that users give, for reading or writing.

`-` is standard input or output. A gzipped file is decompressed as it is read, and a name that ends
in `.gz` is compressed as it is written. A regular file is written under a temporary name and then
renamed, so a failure never leaves half a file in its place.
"""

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
from bnframe.files.examples import or_example

PathLike: TypeAlias = str | os.PathLike[str]

GZIP_MAGIC = b"\x1f\x8b"  # the first bytes of every gzip file

_PIECE_BYTES = 2**22
_STANDARD_OUTPUT = 1  # its file descriptor
_MAX_LINKS = 8  # the longest chain of symbolic links that is followed


def extension(path: PathLike) -> str:
    """The extension in lower case, looking past `.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@contextmanager
def reading(path: PathLike, error: type[BnframeError] = FormatError) -> Iterator[IO[bytes]]:
    """Open a file, decompressing it if its content is gzip."""
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if hasattr(file, "peek") and file.peek(2).startswith(GZIP_MAGIC):
                yield cast(IO[bytes], stack.enter_context(gzip.open(file)))
            else:
                yield file
    except (OSError, EOFError, zlib.error) as cause:
        raise error(file_problem("read", os.fspath(path), cause)) from None


def read_bytes(path: PathLike) -> bytes:
    """A whole file, which must be within the size limit once decompressed."""
    pieces, size = [], 0
    with reading(or_example(os.fspath(path))) as file:
        while piece := file.read(_PIECE_BYTES):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_FILE_BYTES:
                limit = format_bytes(MAX_FILE_BYTES)
                raise TooLargeError(f"{os.fspath(path)} holds more than the limit of {limit}")
    return b"".join(pieces)


def is_standard_output(path: PathLike) -> bool:
    """Whether a path is `-`, or a name for the same stream, such as /dev/stdout."""
    return path == "-" or _descriptor(Path(path)) == _STANDARD_OUTPUT


def is_same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two paths lead to one file that exists."""
    return Path(first).exists() and Path(second).exists() and Path(first).samefile(second)


def check_writable(path: PathLike, error: type[BnframeError] = FormatError) -> None:
    """Raise `error` if a file cannot be written, so that long work is not done in vain."""
    if path == "-" or _descriptor(Path(path)) is not None:
        return
    try:
        if Path(path).is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if not _is_device(Path(path)):
            temporary = _temporary_path(Path(path).resolve())
            temporary.touch(exist_ok=False)
            temporary.unlink()
    except OSError as cause:
        raise error(file_problem("write", os.fspath(path), cause)) from None


@contextmanager
def writing(path: PathLike, error: type[BnframeError] = FormatError) -> Iterator[IO[bytes]]:
    """Open a file for writing. It replaces the old one only if the block raises no error."""
    try:
        with _open_for_writing(path) as file:
            if os.fspath(path).lower().endswith(".gz"):
                # With no name and no date in the header, equal content gives equal bytes.
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield file
            file.flush()
    except OSError as cause:
        if isinstance(cause, BrokenPipeError) and is_standard_output(path):
            raise  # A reader such as `head` has closed the pipe. Commands end quietly on this.
        name = "standard output" if path == "-" else os.fspath(path)
        raise error(file_problem("write", name, cause)) from None


def _open_for_writing(path: PathLike) -> AbstractContextManager[IO[bytes]]:
    """Open standard output, a file descriptor, a device or a regular file, each in its own way."""
    descriptor = _descriptor(Path(path))
    if path == "-" or descriptor == _STANDARD_OUTPUT:
        sys.stdout.flush()  # so that text already printed comes first
    if path == "-":
        if not isinstance(sys.stdout.buffer, io.RawIOBase):
            return nullcontext(sys.stdout.buffer)
        # An unbuffered stream may write only part of what it is given, and raise no error.
        # Opening its descriptor again gives a buffered one.
        descriptor = sys.stdout.fileno()
    if descriptor is not None:
        return os.fdopen(descriptor, "wb", closefd=False)
    if _is_device(Path(path)):
        return Path(path).open("wb")
    return _open_atomically(Path(path).resolve())


def _descriptor(path: Path) -> int | None:
    """The file descriptor that a name such as /dev/stdout or /dev/fd/3 stands for, or None.

    Opening such a stream by name would empty or replace the file that it is redirected to.
    """
    for _ in range(_MAX_LINKS):
        folder = os.path.realpath(path.parent)
        if path.name.isdecimal() and re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}/fd", folder):
            return int(path.name)
        if not os.path.islink(path):  # noqa: PTH114
            break
        path = path.parent / path.readlink()
    return None


def _is_device(path: Path) -> bool:
    """Whether a path is a device or a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _temporary_path(target: Path) -> Path:
    """A temporary name beside the target. Raises OSError if the target may not be replaced."""
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "there is no such folder")
    if target.exists():
        # Renaming over a file needs only the folder's permission, so the file's is checked here.
        # Its mode is checked too, because `os.access` lets root write to anything.
        has_write_bit = target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        if not (has_write_bit and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "it is read-only")
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")


@contextmanager
def _open_atomically(target: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file, which takes the target's place if the block raises no error."""
    temporary = _temporary_path(target)
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
