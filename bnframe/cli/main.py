"""Starts the command line: finds subcommands lazily, and turns errors into one line each."""

from __future__ import annotations

import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bnframe.cli import display, messages, process
from bnframe.core.errors import (
    BnframeError,
    BnframeWarning,
    NoteWarning,
    file_problem,
    suggestion,
    warn,
)
from bnframe.hooks.registry import Entry, registry

_SETTINGS: Any = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}


# A command raises these on purpose, or they come from the reader of its output.
_NOT_CRASHES = (typer.Exit, typer.Abort, typer.BadParameter, SystemExit, BrokenPipeError)


class _Commands(TyperGroup):
    """Imports a subcommand only to run it or to list it."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [entry.name for entry in registry().usable("command")]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        entry = registry().get("command", cmd_name)
        if entry is None:
            hint = suggestion(cmd_name, self.list_commands(ctx))
            ctx.fail(f"unknown command {cmd_name!r}; {hint}{registry().describe_faults()}")
            return None
        app = entry.component
        if not isinstance(app, typer.Typer):
            app = typer.Typer(**_SETTINGS)
            app.command(cmd_name)(entry.component)
        try:
            with entry.catching_crashes():
                command: Any = typer.main.get_command(app)
        except BnframeError:
            is_only_listed = ctx.invoked_subcommand is None and cmd_name not in sys.argv
            if is_only_listed:
                return None  # one broken command must not keep the others from being listed
            raise
        command.name, command.is_built_in = cmd_name, entry.built_in
        if not isinstance(command, TyperGroup):
            command.format_options = partial(_format_flags, command)
        command.invoke = partial(_invoke, entry, command.invoke)
        _warn_of_repeated_flags(command)
        return command

    def format_options(self, ctx: Any, formatter: Any) -> None:
        from bnframe.cli import help

        built_in: dict[str, str | None] = {}
        from_plugins: dict[str, str | None] = {}
        for entry in registry().usable("command"):
            if entry.built_in and not isinstance(entry.component, typer.Typer):
                built_in[entry.name] = entry.component.__doc__  # building the flags takes longer
                continue
            command = self.get_command(ctx, entry.name)
            if command is not None and not command.hidden:
                texts = built_in if entry.built_in else from_plugins
                texts[entry.name] = command.short_help or command.help
        tasks = help.commands_by_task(built_in, from_plugins)
        help.write_sections(formatter, tasks | help.flags_in_panels(self, ctx))


def _format_flags(command: Any, context: Any, formatter: Any) -> None:
    from bnframe.cli import help

    help.write_sections(formatter, help.flags_in_panels(command, context))


def _invoke(entry: Entry, invoke: Callable[[Any], Any], context: Any) -> Any:
    with entry.catching_crashes(sparing=_NOT_CRASHES):
        return invoke(context)


def _warn_of_repeated_flags(command: Any) -> None:
    """Have a command, and any below it, warn of a flag that takes one value and is given more."""
    command.parse_args = partial(_parse_args, command, command.parse_args)
    for subcommand in getattr(command, "commands", {}).values():
        _warn_of_repeated_flags(subcommand)


def _parse_args(command: Any, parse: Any, context: Any, arguments: list[str]) -> Any:
    from bnframe.cli.arguments import with_bare_flags_filled

    arguments = with_bare_flags_filled(command.params, arguments)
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


def _ignore_plugins(wanted: bool) -> None:
    if wanted:
        registry().ignore_installed_plugins()


@app.callback(no_args_is_help=True)
def _root(
    no_plugins: Annotated[
        bool,
        typer.Option(
            "--no-plugins",
            help="Use only what is built in.",
            is_eager=True,
            callback=_ignore_plugins,
        ),
    ] = False,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", is_eager=True, callback=_show_version),
    ] = False,
) -> None:
    """Convert, query and learn Bayesian networks.

    \b
    bnframe query examples/burglary.bif Burglary -e JohnCalls=yes
    bnframe convert examples/credit.bif credit.xdsl
    bnframe learn data.csv model.bif

    The examples come with bnframe, and each command has its own --help.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exit with 0, with 1 for bad input or a refusal, or with 2 for wrong usage."""
    if arguments is None:  # and so no other program is calling
        process.tune_for_one_command()
    messages.forget_verbatim()
    messages.keep_verbatim(sys.argv[1:] if arguments is None else arguments)
    with process.checked_output(), process.tidy_termination(), warnings.catch_warnings():
        warnings.simplefilter("always", BnframeWarning)
        warnings.showwarning = _show_warning
        try:
            _run(arguments)
        except (BnframeError, OSError) as error:
            if os.environ.get("BNFRAME_DEBUG"):
                raise
            _show_error(error)
        except MemoryError:
            display.notify("error", "out of memory; lower --max-memory to what this machine has")
    sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    display.notify("note" if isinstance(message, NoteWarning) else "warning", str(message))


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="bnframe")
    except SystemExit:
        sys.stdout.flush()  # now, while a failure can still be reported and set the exit status
        raise


def _show_error(error: BnframeError | OSError) -> None:
    if isinstance(error, BnframeError):
        display.notify("error", str(error))
    elif error.filename:
        display.notify("error", file_problem("use", error.filename, error))
    elif not isinstance(error, BrokenPipeError):
        display.notify("error", file_problem("write", "the output", error))
