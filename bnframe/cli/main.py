"""Starts the command line: finds subcommands lazily, and turns errors into one line each."""

from __future__ import annotations

import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bnframe.cli import display
from bnframe.errors import BnframeError, BnframeWarning, suggestion
from bnframe.registry import registry

_SETTINGS: Any = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}


class _Commands(TyperGroup):
    """Imports a subcommand only to run it or to list it."""

    def list_commands(self, ctx: Any) -> list[str]:
        entries = registry().usable("command")
        return [e.name for e in sorted(entries, key=lambda e: "bnframe.cli." not in str(e.target))]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        entry = next((e for e in registry().entries("command") if e.name == cmd_name), None)
        if entry is None:
            faults = "".join(f" ({fault})" for fault in registry().faults())
            hint = suggestion(cmd_name, self.list_commands(ctx))
            ctx.fail(f"unknown command {cmd_name!r}; {hint}{faults}")
            return None
        app = entry.component
        if not isinstance(app, typer.Typer):
            app = typer.Typer(**_SETTINGS)
            app.command(cmd_name)(entry.component)
        try:
            with entry.blamed():
                command = typer.main.get_command(app)
        except BnframeError:
            if ctx.invoked_subcommand is None and cmd_name not in sys.argv:
                return None  # one broken command must not take the list of the others with it
            raise
        command.name, invoke = cmd_name, command.invoke

        def blamed(context: Any) -> Any:
            with entry.blamed(
                sparing=(typer.Exit, typer.Abort, typer.BadParameter, SystemExit, BrokenPipeError)
            ):
                return invoke(context)

        command.invoke = blamed  # type: ignore[method-assign,assignment]
        return command


app = typer.Typer(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]}, **_SETTINGS
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("bnframe", registry().find("command", "query").version)
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _root(
    no_plugins: Annotated[
        bool,
        typer.Option(
            "--no-plugins",
            help="Use only what is built in.",
            is_eager=True,
            callback=lambda wanted: wanted and registry().shut_out(),
        ),
    ] = False,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", is_eager=True, callback=_show_version),
    ] = False,
) -> None:
    """Convert, query and learn discrete Bayesian networks.

    \b
    bnframe query burglary.bif Burglary -e JohnCalls=yes
    bnframe convert model.xdsl model.bif
    bnframe learn data.csv model.bif
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit with 0, with 1 for bad input or a refusal, or with 2 for wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    with warnings.catch_warnings():
        warnings.simplefilter("always", BnframeWarning)
        warnings.showwarning = lambda message, *_, **__: display.remark("warning", str(message))
        try:
            app(arguments, prog_name="bnframe")
        except BnframeError as error:
            if os.environ.get("BNFRAME_DEBUG"):
                raise
            display.remark("error", str(error))
        except MemoryError:
            display.remark("error", "out of memory; lower --max-memory to what this machine has")
    sys.exit(1)
