"""Long jobs say how far they are. Only a command on a terminal listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("_listener", default=None)


def report(status: str) -> None:
    """Replace the status line, if there is one."""
    show = _listener.get()
    if show is not None:
        show(status)


@contextmanager
def heard_by(show: Callable[[str], None] | None) -> Iterator[None]:
    """Send the statuses within a block to a function, or to nobody."""
    token = _listener.set(show)
    try:
        yield
    finally:
        _listener.reset(token)
