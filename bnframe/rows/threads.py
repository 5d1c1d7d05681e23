"""An ordered map over all cores that holds only a few items at a time."""

from __future__ import annotations

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from bnframe.core.errors import OptionError

T = TypeVar("T")
R = TypeVar("R")

_thread = threading.local()


def thread_count() -> int:
    """BNFRAME_THREADS, or else the cores that this process may use."""
    if given := os.environ.get("BNFRAME_THREADS"):
        if not given.isdecimal() or not 1 <= int(given) <= 1024:
            raise OptionError(f"BNFRAME_THREADS must be from 1 to 1024, not {given!r}")
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def work_alone() -> None:
    """Mark this thread as one of a pool, which must not start more."""
    _thread.alone = True


def imap(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`. Items are made in the caller's thread, and results come in their order."""
    threads, rest = thread_count(), iter(items)
    first = list(itertools.islice(rest, 2))
    if threads == 1 or len(first) < 2 or hasattr(_thread, "alone"):
        yield from map(function, itertools.chain(first, rest))
        return
    pool = _pool(threads, os.getpid())
    pending: deque[Future[R]] = deque(pool.submit(function, first.pop(0)) for _ in range(2))
    try:
        for item in rest:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a fork inherits a pool but not its threads."""
    return ThreadPoolExecutor(threads, "bnframe", work_alone)
