"""A message names the keyword in Python and the flag on the command line."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import bnframe as bf
from bnframe.cli import messages
from bnframe.cli.messages import FLAGS, flags_for, with_flags
from bnframe.hooks.registry import registry
from bnframe.plugin import hookimpl, register
from support import BURGLARY

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _no_earlier_command():
    messages.forget_verbatim()


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("max_memory", "--max-memory"),
        ("class_variable", "--class"),
        ("tiers", "--tier"),
        ("backend", "--backend"),
        ("header_row=0", "--header-row 0"),
        ("bins=...", "--bins"),
        ('unknown="missing"', "--unknown missing"),
        ("normalize=True", "--normalize"),
        ('numeric=["X", "Größe"]', "--numeric X --numeric Größe"),
        ("categorical=['Post code']", "--categorical 'Post code'"),
        ('categorical=["it\'s"]', "--categorical 'it'\"'\"'s'"),
        ("categorical=['a `seed` b']", "--categorical 'a `seed` b'"),
        ("missing=['?', '-999', 'NA']", "--missing '?' --missing '-999' --missing NA"),
        ("missing=['N/A']", "--missing 'N/A'"),
        ('backend="importance"', "-b importance"),
        ('learner="boss"', "-l boss"),
        ('options={"samples": ...}', "-o samples"),
        ('options={"importer.order": "agrum", "a": True}', "-o importer.order=agrum -o a=true"),
        ('hidden={"H": 2, "G": None}', "--hidden H:2 --hidden G"),
        ('tiers=[["A", "B"], ["C"]]', "--tier A,B --tier C"),
        ('require=[("A", "B")]', "--require 'A->B'"),
        ('likelihood={"A": [0.8, 0.2]}', "--likelihood A=0.8,0.2"),
        (r'delimiter="\t"', "--delimiter tab"),
        ('bins=3, numeric=["X"]', "--bins 3 --numeric X"),
        ("load(format=...)", "--from"),
        ('load(format="unbbayes")', "--from unbbayes"),
        ("save(format=...)", "--to"),
    ],
)
def test_keywords_become_flags(code, flags):
    assert with_flags(f"it's 'odd'; use `{code}`, or `seed`") == (
        f"it's 'odd'; use {flags}, or --seed"
    )


@pytest.mark.parametrize(
    "text",
    [
        "`bnframe plugins` lists them",
        "`Alarm` and `colour=3` and `format`",
        "`seed=x` and `seed=` and `seed=1)(top=2` and `strict=False`",
        "a`seed`b and ``seed``",
        "unknown variable '`seed`'; did you mean 'the `seed` used'?",
        "`seed=" + "[" * 500 + "`",
    ],
)
def test_other_text_is_left_alone(text):
    assert with_flags(text) == text


def test_a_lone_backtick_does_not_hide_a_keyword():
    assert with_flags("`top is wide; use `bins=3`") == "`top is wide; use --bins 3"


def test_names_and_paths_are_left_alone(cli):
    network = bf.Network([bf.Variable("the `seed`", ["`top`", "b"])], {"the `seed`": [0, 1]})
    bf.save(network, "odd.json")
    Path("case.json").write_text('{"evidence": {"the `seed`": "`top`"}}')
    assert "the `seed`=`top`" in cli("query", "odd.json", "--case", "case.json").err
    assert "my `seed` file.bif" in cli("info", "my `seed` file.bif").err


def test_a_plugins_refusal_is_rewritten_wherever_it_is_shown(cli):
    class Refuser:
        capabilities = frozenset({"exact"})

        def prepare(self, request):
            raise bf.DeclinedError("raise `max_memory`")

    class Plugin:
        @hookimpl
        def bnframe_backends(self):
            return {"refuser": Refuser}

    register(Plugin())
    with pytest.raises(bf.DeclinedError, match="raise `max_memory`"):
        bf.query(bf.load(BURGLARY), backend="refuser")
    assert "raise --max-memory" in cli("query", BURGLARY, "-b", "refuser").err
    assert "raise --max-memory" in cli("compare", BURGLARY).out
    assert "raise --max-memory" in cli("compare", BURGLARY, "--json").json["backends"][-1]["reason"]


def test_every_keyword_with_a_flag_of_its_name_is_known():
    flags = set()
    for entry in registry().usable("command"):
        if inspect.isfunction(entry.component):
            app = typer.Typer()
            app.command()(entry.component)
            flags.update(*(each.opts for each in typer.main.get_command(app).params))
    assert set(FLAGS.values()) - flags <= {"OUT", "--compact"}

    public = [getattr(bf, name) for name in bf.__all__] + [
        method for name, method in vars(bf.Engine).items() if not name.startswith("_")
    ]
    for function in filter(inspect.isfunction, public):
        for keyword in set(inspect.signature(function).parameters) - {"rows", "target"}:
            if "--" + keyword.replace("_", "-") in flags:
                assert keyword in FLAGS


def message_texts(node):
    """The line and text of each string, with 0 for what an f-string fills in."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_help = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Option", "Argument"))
    if is_docstring or is_help:
        return
    if isinstance(node, ast.JoinedStr):
        parts = [part.value if isinstance(part, ast.Constant) else "0" for part in node.values]
        yield node.lineno, "".join(parts)
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                yield from message_texts(part)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from message_texts(child)


def texts_outside_the_command_line():
    for folder in ("bnframe", "plugins/bnframe_plugins", "plugins/peers", "formats"):
        for path in (ROOT / folder).rglob("*.py"):
            if {"cli", "tests", "explorer"}.isdisjoint(path.relative_to(ROOT).parts):
                for line, text in message_texts(ast.parse(path.read_text("utf-8"))):
                    yield f"{path.relative_to(ROOT)}:{line}", text


def test_every_backticked_keyword_in_the_source_has_a_flag():
    unknown = []
    for place, text in texts_outside_the_command_line():
        for code in re.findall("`([^`]*)`", text):
            is_keyword = re.fullmatch(r"[a-z_]+(=.*)?|(load|save)\(.*", code)
            if is_keyword and flags_for(code) is None:
                unknown.append(f"{place}: `{code}`")
    assert not unknown


def test_no_message_for_python_names_a_flag():
    flag = re.compile(r"(?:^|[ (])(--[a-z]|-[belno] [a-z0])")
    assert [place for place, text in texts_outside_the_command_line() if flag.search(text)] == []


def test_thousands_of_backticks_take_a_linear_number_of_tries(monkeypatch):
    tries = []
    monkeypatch.setattr(messages, "flags_for", tries.append)
    message = "`seed=1` " * 1000
    assert with_flags(message) == message
    assert len(tries) < 10 * 1000
