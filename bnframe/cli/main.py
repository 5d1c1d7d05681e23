"""Starts the command line: finds subcommands lazily, and turns errors into one line each."""

from __future__ import annotations

import os
import sys
import warnings
from collections import Counter
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bnframe.cli import display, messages, process
from bnframe.core.errors import BnframeError, BnframeWarning, file_problem, suggestion, warn
from bnframe.hooks.registry import registry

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
        _heed_repeats(command)
        return command


def _heed_repeats(command: Any) -> None:
    """Have a command, and any below it, warn of a flag that takes one value and is given more."""
    command.parse_args = partial(_parse_args, command, command.parse_args)
    for inner in getattr(command, "commands", {}).values():
        _heed_repeats(inner)


def _parse_args(command: Any, parse: Any, context: Any, arguments: list[str]) -> Any:
    values, _, occurrences = command.make_parser(context).parse_args(list(arguments))
    for flag, count in Counter(occurrences).items():
        if count > 1 and not (flag.multiple or flag.is_flag or flag.count):
            name = max(flag.opts, key=len)
            warn(f"{name} is given {count} times; only the last, {values[flag.name]}, is used")
    return parse(context, arguments)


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
    messages.forget_verbatim()
    messages.keep_verbatim(sys.argv[1:] if arguments is None else arguments)
    with process.checked_output(), process.tidy_termination(), warnings.catch_warnings():
        warnings.simplefilter("always", BnframeWarning)
        warnings.showwarning = lambda message, *_, **__: display.remark("warning", str(message))
        try:
            _run(arguments)
        except (BnframeError, OSError) as error:
            if os.environ.get("BNFRAME_DEBUG"):
                raise
            _report(error)
        except MemoryError:
            display.remark("error", "out of memory; lower --max-memory to what this machine has")
    sys.exit(1)


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="bnframe")
    except SystemExit:
        sys.stdout.flush()  # now, while a failure can still be reported and set the exit status
        raise


def _report(error: BnframeError | OSError) -> None:
    if isinstance(error, BnframeError):
        display.remark("error", str(error))
    elif error.filename:
        display.remark("error", file_problem("use", error.filename, error))
    elif not isinstance(error, BrokenPipeError):
        display.remark("error", file_problem("write", "the output", error))
