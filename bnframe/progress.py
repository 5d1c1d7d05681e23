"""Long jobs say how far they are. Only a command on a terminal listens."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report(status: str) -> None:
    """Replace the status line, if there is one."""
    if show := listener.get():
        show(status)
