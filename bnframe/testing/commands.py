"""The check of a command: that typer can build it, and that it says what it is for."""

from __future__ import annotations

from functools import partial

from bnframe.hooks.registry import Entry
from bnframe.testing.truth import Checks, expect


def checks(entry: Entry) -> Checks:
    """The one check of a command."""
    yield "help", partial(_has_help, entry)


def _has_help(entry: Entry) -> None:
    import typer

    app = entry.component
    if not isinstance(app, typer.Typer):
        app = typer.Typer()
        app.command(entry.name)(entry.component)
    with entry.catching_crashes():
        command = typer.main.get_command(app)
    expect(command.help, "it has no docstring to show as its help")
