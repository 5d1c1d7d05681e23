"""`--help`, and the examples that come with the package."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import pytest
import typer

import bnframe as bf
from bnframe.hooks.registry import registry
from bnframe.plugin import hookimpl, names, register
from support import EXAMPLES

COMMANDS = [entry.name for entry in registry().built_ins("command")]


def sections(text):
    return dict(re.findall(r"(?m)^(\w[\w ]*):\n((?:  .*\n)+)", text))


def test_every_command_is_under_a_task_with_a_whole_summary_on_one_line(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    tasks = sections(cli("--help").out)
    del tasks["Options"]
    assert tasks.keys().isdisjoint({"Others", "From plugins"})
    lines = dict(line.split(None, 1) for text in tasks.values() for line in text.splitlines())
    assert sorted(lines) == sorted(names("command"))
    for name, summary in lines.items():
        assert f"\n  {summary}\n" in cli(name, "--help").out


def test_a_long_command_has_panels_and_a_short_one_none(cli):
    panels = sections(cli("query", "--help").out)
    assert "--evidence" in panels["Findings"]
    assert "--trace" in panels["Options"]
    assert list(sections(cli("diff", "--help").out)) == ["Arguments", "Options"]


def test_a_plugins_command_has_its_own_heading_and_panels(cli):
    def greet(loud: Annotated[bool, typer.Option(rich_help_panel="Manner")] = False):
        """Say hello to everybody, at a length that would not fit on one line of a narrow screen."""

    register(type("Mine", (), {"bnframe_commands": hookimpl(lambda self: {"greet": greet})})())
    listed = sections(cli("--help").out)["From plugins"]
    assert " ".join(listed.split()) == f"greet {greet.__doc__}"
    assert "--loud" in sections(cli("greet", "--help").out)["Manner"]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_of_a_command_run_with_no_clone(cli, name):
    pytest.importorskip("pygraphviz")
    Path("nights.csv").write_text("name,JohnCalls\ncall,yes\n")
    for example in ("week.csv", "days.csv"):
        Path(example).write_text("Day,Umbrella\n1,yes\n")
    examples = re.findall(r"(?m)^  bnframe (.*)", cli(name, "--help").out.replace("\\\n", ""))
    assert examples
    for example in examples:
        if "examples/" in example and name != "explore":
            run = cli(*shlex.split(example))
            assert run.status == 0, run.err


def test_an_example_is_read_only_where_no_file_can_be_meant(cli):
    run = cli("query", "examples/burglary.bif", "Alarm")
    assert run.err.startswith("note: examples/burglary.bif is read from bnframe's own examples")
    assert run.out == cli("query", EXAMPLES / "burglary.bif", "Alarm").out
    for path in ("burglary.bif", "other/examples/burglary.bif", "examples/" + "x" * 300):
        assert cli("query", path).err.startswith("error: cannot read")
    Path("examples").mkdir()
    with pytest.raises(bf.FormatError, match="No such file"):
        bf.load("examples/burglary.bif")


def test_a_built_in_whose_name_a_plugin_took_stays_under_its_task(cli):
    def show():
        """Show my things."""

    register(type("Mine", (), {"bnframe_commands": hookimpl(lambda self: {"show": show})})())
    tasks = sections(cli("--help").out)
    assert "bnframe.show" in tasks["Open and convert networks"]
    assert tasks["From plugins"].split() == ["show", "Show", "my", "things."]
