"""Lets networks, tables and answers show in a notebook, though the core cannot draw.

`bnframe/__init__.py` supplies the function that does the drawing.
"""

from collections.abc import Callable

Renderer = Callable[[object], str | None]

_renderer: Renderer | None = None


def set_renderer(renderer: Renderer) -> None:
    """Name the function that turns a network into SVG, and a table or an answer into HTML."""
    global _renderer
    _renderer = renderer


def render(thing: object) -> str | None:
    """The markup for a notebook, or None to have it show plain text."""
    return _renderer(thing) if _renderer else None
