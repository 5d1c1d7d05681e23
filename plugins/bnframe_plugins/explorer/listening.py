"""Collects each request's warnings, while other threads collect their own.

Python has one set of warning filters for the whole process. So they are changed when the first
thread starts to listen, and put back when the last one stops.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bnframe import BnframeWarning

_lock = threading.Lock()
_filters = ExitStack()
_listeners: dict[int, list[list[str]]] = {}  # for each thread, the lists of its nested blocks


@contextmanager
def heard_warnings() -> Iterator[list[str]]:
    """Give a list that receives each of bnframe's warnings that this thread issues, once."""
    thread = threading.get_ident()
    messages: list[str] = []
    with _lock:
        if not _listeners:
            _filters.enter_context(
                warnings.catch_warnings(action="always", category=BnframeWarning)
            )
            warnings.showwarning = partial(_show, warnings.showwarning)
        _listeners.setdefault(thread, []).append(messages)
    try:
        yield messages
    finally:
        with _lock:
            _listeners[thread].pop()
            if not _listeners[thread]:
                del _listeners[thread]
            if not _listeners:
                _filters.close()


def _show(show_as_usual: Any, message: Warning | str, *details: Any, **more: Any) -> None:
    blocks = _listeners.get(threading.get_ident())
    if not blocks or not isinstance(message, BnframeWarning):
        show_as_usual(message, *details, **more)
    elif str(message) not in blocks[-1]:
        blocks[-1].append(str(message))
