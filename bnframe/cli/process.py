"""Sets up the process: for speed, to make a failed write an error, and to clean up on a signal."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Terminated(BaseException):
    """A signal arrived. SystemExit would not do: a plugin may catch it, or seem to have crashed."""


def tune_for_one_command() -> None:
    """Settings that suit a process that runs one command and ends. They are not undone."""
    # Large networks and imports make millions of lasting objects, which the collector would visit
    # again and again, and once more at the end.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # OpenBLAS starts its threads as numpy loads, and they would then spin in wait for work,
    # which slows the start. This has them sleep after 2^20 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Arrow's own allocator keeps tens of megabytes for each thread.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


@contextmanager
def checked_output() -> Iterator[None]:
    """Write UTF-8 to files and pipes, and raise an error if standard output cannot take it all."""
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # With PYTHONUNBUFFERED, the part of a write that the system did not take is dropped.
        whole_writes = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
        sys.stdout = io.TextIOWrapper(whole_writes, sys.stdout.encoding, line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # The failure has been reported. Python would try again on exit, with a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def tidy_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that temporary files are removed."""

    def terminate(number: int, _: Any) -> None:
        raise _Terminated(number)

    numbers = _unhandled_signals()
    for number in numbers:
        signal.signal(number, terminate)
    try:
        yield
    except _Terminated as termination:
        sys.exit(128 + termination.args[0])
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _unhandled_signals() -> list[signal.Signals]:
    """SIGTERM and SIGHUP, unless someone else handles or ignores them, as nohup does."""
    if threading.current_thread() is not threading.main_thread():
        return []  # only the main thread may set a handler
    numbers = []
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:
            numbers.append(number)
    return numbers
