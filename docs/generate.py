"""Writes the reference pages that come from docstrings: python docs/generate.py"""

import contextlib
import inspect
import io
import json
import os
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

import bnframe
from bnframe.cli import help
from bnframe.cli.main import app, main

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- docs/generate.py writes this page. Change the docstrings, and run it again. -->"

# The names in `bnframe`, in the order of the page. Its errors follow, and then these results.
SECTIONS = {
    "Files": "load save diff Loss",
    "Networks": "Network Variable",
    "Distributions": "noisy_or noisy_max deterministic ranked equation_table gaussian equation "
    "decision utility",
    "Questions": "query prepare Engine Answer Explanation independent effect sample",
    "Learning": "learn evaluate check",
    "Pictures": "draw plot report",
}
RESULTS = {
    "core.mixtures": "Mixture",
    "core.traces": "Stage",
    "querying.scenarios": "Scenarios",
    "querying.temporal.filtering": "Filter",
    "diagnosis.impact": "Account Impact",
    "diagnosis.information": "Test",
    "diagnosis.sensitivity": "Sensitivity Entry Flip",
    "diagnosis.separation": "Independence",
    "decisions.strategy": "Strategy",
    "decisions.policies": "Situation",
    "decisions.risk": "RiskProfile",
    "causes.results": "Effect",
    "learning.results": "Learnt BootstrapArc",
    "learning.evaluation": "Evaluation",
    "checking.results": "Check ArcStrength Violation ThinRow Outlier Drift",
    "comparison.networks": "Diff Difference",
    "drawing.picture": "Picture",
}
ROLES = {
    "backend": ("Backends", "Choose one with `-b`."),
    "solver": ("Decision solvers", "Choose one with `decide --solver`."),
    "learner": ("Learners", "Choose one with `-l`."),
    "score": ("Scores", "Choose one with `--score`."),
    "test": ("Tests of independence", "Choose one with `--test`."),
    "importer": ("Importers", "A file's content chooses one, or `--from` does."),
    "exporter": ("Exporters", "A file's extension chooses one, or `--to` does."),
}


def pages() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    writers = {"commands.md": commands, "python.md": python, "components.md": components}
    return {name: "\n\n".join([NOTICE, *write()]) + "\n" for name, write in writers.items()}


def commands() -> Iterator[str]:
    """The paragraphs on each command, which has the same text in its `--help`."""
    root: Any = typer.main.get_command(app)
    context = root.make_context("bnframe", [], resilient_parsing=True)
    found = {name: root.get_command(context, name) for name in root.list_commands(context)}
    described: set[tuple[str, str]] = set()  # the flags that the page has shown, with their help
    yield "# Commands"
    yield wrapped(
        "Each command prints this for `--help`. `bnframe --version` gives the version, and "
        "`bnframe --no-plugins COMMAND` uses only what is built in. A flag that several commands "
        "share is described where it first appears."
    )
    texts = {name: command.help for name, command in found.items()}
    for task, rows in help.commands_by_task(texts, {}).items():
        yield f"## {task}"
        for name, _ in rows:
            yield from command_paragraphs(name, found[name], context, described)
            for below, command in getattr(found[name], "commands", {}).items():
                yield from command_paragraphs(f"{name} {below}", command, context, described)


def command_paragraphs(name: str, command: Any, root: Any, described: Any) -> Iterator[str]:
    context = command.make_context(name, [], parent=root, resilient_parsing=True)
    text, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    yield f"### bnframe {name}"
    yield from map(wrapped, text.strip().split("\n\n"))
    if examples:
        yield f"```sh\n{examples}\n```"

    items, shared = [], []
    for title, rows in help.flags_in_panels(command, context).items():
        for term, meaning in rows:
            if title != "Arguments" and (term, meaning) in described:
                shared.append(f"`{re.findall(r'--[a-z-]+', term)[0]}`")
            elif "--help" not in term:
                described.add((term, meaning))
                meaning = re.sub(r"\s+\[default: (.*)\]", r" The default is `\1`.", meaning)
                items.append(item(f"`{term}`", re.sub(r"\s+\[.*\]$", "", meaning)))
    yield "\n".join(items)
    if shared:
        yield wrapped(f"It also takes {', '.join(shared)}.")


def python() -> Iterator[str]:
    """The paragraphs on each public name of `bnframe`, and of its modules for users."""
    yield "# Python"
    yield wrapped(
        "The examples take `import bnframe as bf` as given. Every result has `to_dict()`, which "
        "gives what its command prints for `--json`. [The plugin interface](plugins.md) has a page "
        "of its own."
    )
    listed = set()
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            listed.add(name)
            yield from paragraphs_on(name, getattr(bnframe, name))

    yield "## Errors and warnings"
    errors = [getattr(bnframe, name) for name in bnframe.__all__ if name not in listed]
    errors.sort(key=lambda error: [base.__name__ for base in reversed(error.__mro__)][3:])
    yield "\n".join(map(error_item, errors))

    yield "## Results"
    yield "The functions above return these. They are not made or imported by name."
    for module, names in RESULTS.items():
        for name in names.split():
            yield from paragraphs_on(name, getattr(import_module(f"bnframe.{module}"), name), False)
    for door in map(import_module, ("bnframe.sklearn", "bnframe.testing")):
        yield f"## {door.__name__}"
        for name in door.__all__:
            yield from paragraphs_on(name, getattr(door, name), door.__name__.endswith("sklearn"))


def error_item(error: type[Exception]) -> str:
    assert issubclass(error, Exception), f"{error} needs a place in SECTIONS"
    bases = " and ".join(f"`{base.__name__}`" for base in error.__bases__)
    return item(f"`{error.__name__}`, under {bases}", (error.__doc__ or "").partition("\n\n")[0])


def paragraphs_on(name: str, thing: Any, is_made_by_users: bool = True) -> Iterator[str]:
    """A function, or a class with each of its public members that has a docstring."""
    yield f"### {name}"
    if inspect.isfunction(thing) or (is_made_by_users and "Args:" in (thing.__doc__ or "")):
        yield signature(name, thing)
    yield from docstring(thing)
    members = vars(thing) if inspect.isclass(thing) else {}
    public = {key: member for key, member in members.items() if not key.startswith("_")}
    properties = [
        item(f"`{key}`", member.__doc__ or "")
        for key, member in public.items()
        if type(member).__name__ in ("property", "cached_property")
    ]
    if properties:
        yield from ("**Properties**", "\n".join(properties))
    for base in thing.__mro__[:-1] if members else ():
        for key, member in vars(base).items():
            is_ours = inspect.isfunction(member) and member.__module__.startswith("bnframe")
            if is_ours and not key.startswith(("_", "to_dict")):
                yield f"#### {name}.{key}"
                yield signature(key, member)
                yield from docstring(member)


def signature(name: str, function: Any) -> str:
    """The call with its defaults, and without the annotations, which name private aliases."""
    found = inspect.signature(function)
    parameters = [each for each in found.parameters.values() if each.name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"```text\n{textwrap.fill(f'{name}{bare}', 100, subsequent_indent='    ')}\n```"


def docstring(thing: Any) -> Iterator[str]:
    """The paragraphs of a docstring in Google's style."""
    parts = re.split(
        r"(?m)^(Args|Attributes|Returns|Raises|Example):\n", inspect.getdoc(thing) or ""
    )
    yield parts[0].strip()
    for title, indented in zip(parts[1::2], parts[2::2]):
        text = textwrap.dedent(indented).strip()
        if title == "Example":
            yield f"```pycon\n{text}\n```"
        elif title == "Returns":
            yield wrapped(f"**Returns:** {text}")
        else:
            entries = [entry.partition(": ") for entry in re.split(r"\n(?=\S)", text)]
            yield f"**{'Arguments' if title == 'Args' else title}**"
            yield "\n".join(item(f"`{term}`", meaning) for term, _, meaning in entries)


def components() -> Iterator[str]:
    """The paragraphs on the built-in components, from what `bnframe plugins` knows of them."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main(["plugins", "--json"])
    listed = json.loads(out.getvalue())["components"]
    yield "# Components"
    yield wrapped(
        "These are built in, and `bnframe plugins` lists them with any that you install. Set "
        'an option with `-o key=value`, or in Python with `options={"key": value}`. Where two '
        "components share a key, put the role before it, as in `-o importer.order=agrum`."
    )
    for role, (title, how) in ROLES.items():
        yield from (f"## {title}", how)
        items = []
        for each in (component for component in listed if component["role"] == role):
            traits = ", ".join(each["capabilities"] + each["extensions"])
            items.append(item(f"`{each['name']}`" + (traits and f" ({traits})"), each["summary"]))
            for option in each["options"]:
                default = "" if option["default"] is None else f"={option['default']}"
                text = item(f"`{option['name']}{default}`", f"{option['help']}.", width=96)
                items.append(textwrap.indent(text, "    "))
        yield "\n".join(items)


def item(term: str, meaning: str, width: int = 100) -> str:
    return wrapped(f"- {term}: {meaning}", indent="  ", width=width)


def wrapped(text: str, indent: str = "", width: int = 100) -> str:
    """A paragraph in lines, none of which ends within a piece of code."""
    words = re.sub(r"`[^`]*`", lambda code: code[0].replace(" ", "\0"), " ".join(text.split()))
    lines = textwrap.fill(words, width, subsequent_indent=indent, break_on_hyphens=False)
    return lines.replace("\0", " ")


if __name__ == "__main__":
    os.environ["BNFRAME_NO_PLUGINS"] = "1"
    for file_name, content in pages().items():
        (REFERENCE / file_name).write_text(content, "utf-8")
