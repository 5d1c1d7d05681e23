"""Lays out `--help`: the commands by task, and the flags of a long command in panels.

It is plain text, which reads the same in a pipe, and spares `--help` the loading of rich.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

_TASKS = {
    "Open and convert networks": ("info", "show", "convert", "diff"),
    "Ask questions": ("query", "mpe", "compare"),
    "Understand an answer": ("explain", "next-test", "sensitivity", "independent"),
    "Choose an action": ("effect", "decide"),
    "Learn from a table": ("learn", "evaluate", "check"),
    "Work on rows": ("sample", "predict", "impute"),
    "Look at a network": ("draw", "report", "explore"),
    "Extend bnframe": ("plugins",),
}
_OTHERS = "Others"
_FROM_PLUGINS = "From plugins"

_OWN_PANEL = "Options"
_PANELS = {
    "Findings": "--evidence --likelihood --fixed --do --case --scenarios",
    "Columns": "--class --hidden --ignore --bins --continuous --weights --intervened",
    "Arcs": "--structure --require --forbid --only --tier --max-parents --bootstrap --average",
    "Tables": "--keep-counts --update --freeze --compact",
    "Time": "--steps --observations --time --sequence --lags --filtered",
    "Reading files": "--from --normalize --encoding --delimiter --header-row --decimal --sheet "
    "--categorical --numeric --missing --unknown",
    "Running": "--backend --option --seed --max-memory --time-limit --checkpoint --scheduler",
}
_PANEL_OF_FLAG = {flag: title for title, flags in _PANELS.items() for flag in flags.split()}
_FEW_FLAGS = 16  # which need no panels
_WIDEST_FLAG = 28  # characters, past which a flag has its help on the next line

Rows = list[tuple[str, str]]


def commands_by_task(
    built_in: Mapping[str, str | None], from_plugins: Mapping[str, str | None]
) -> dict[str, Rows]:
    """Each command's name and summary, under the title of its task, given each one's help."""
    # A built-in whose name a plugin has taken is listed as "bnframe.name".
    listed_as = {name.rpartition(".")[2]: name for name in built_in}
    tasks = {}
    for title, short_names in _TASKS.items():
        names = [listed_as.pop(name) for name in short_names if name in listed_as]
        tasks[title] = [(name, summary(built_in[name])) for name in names]
    tasks[_OTHERS] = [(name, summary(built_in[name])) for name in listed_as.values()]
    tasks[_FROM_PLUGINS] = [(name, summary(text)) for name, text in from_plugins.items()]
    return {title: rows for title, rows in tasks.items() if rows}


def summary(text: str | None) -> str:
    """The first paragraph of a command's help, whole and on one line."""
    paragraph = inspect.cleandoc(text or "").partition("\n\n")[0]
    return " ".join(paragraph.split())


def flags_in_panels(command: Any, context: Any) -> dict[str, Rows]:
    """Each argument and flag with its help, under the title of its panel.

    A plugin's command names its own panels, as it would for typer, with `rich_help_panel`.
    """
    panels: dict[str, Rows] = {title: [] for title in ("Arguments", _OWN_PANEL, *_PANELS)}
    parameters = command.get_params(context)
    is_long = getattr(command, "is_built_in", False) and len(parameters) > _FEW_FLAGS
    usual_titles = [_PANEL_OF_FLAG.get(max(each.opts, key=len)) for each in parameters]
    for parameter, usual in zip(parameters, usual_titles):
        record = parameter.get_help_record(context)
        title = "Arguments" if parameter.param_type_name == "argument" else _OWN_PANEL
        if is_long and usual and usual_titles.count(usual) > 1:
            title = usual
        if record is not None:
            panels.setdefault(getattr(parameter, "rich_help_panel", None) or title, []).append(
                record
            )
    return {title: rows for title, rows in panels.items() if rows}


def write_sections(formatter: Any, sections: Mapping[str, Sequence[tuple[str, str]]]) -> None:
    """Write titled lists, whose second columns all start at the same place."""
    widths = [len(term) for rows in sections.values() for term, _ in rows]
    width = max((each for each in widths if each <= _WIDEST_FLAG), default=0)
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl([(term.ljust(width), text) for term, text in rows], col_max=width)
