"""Every line of surface.txt, the public interface of release 1.0.0, still holds."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest
import typer

import bnframe as bf
from bnframe.cli.main import app
from release_1_0 import samples
from release_1_0.samples import run_command

LINES = (Path(__file__).resolve().parent / "surface.txt").read_text("utf-8").splitlines()
KINDS = {
    "python": r"bnframe\.|result ",
    "finding": r"finding ",
    "command line": r"bnframe ",
    "json": r"[\w-]+ --json \.",
    "component": r"(backend|learner|score|importer|exporter|command) ",
}
RUNS = [
    "convert net.bif out.uai",
    "convert net.bif --out-dir out --to bif",
    "info net.bif",
    "diff net.bif out.uai",
    "query net.bif Wet --joint",
    "query net.bif Wet -b sampling",
    "compare net.bif",
    "mpe net.bif",
    "explain net.bif Rain -e Wet=yes",
    "next-test net.bif Rain",
    "sensitivity net.bif Rain=yes",
    "independent net.bif Rain Wet",
    "learn rows.csv out.bif --bootstrap 1",
    "evaluate rows.csv --class Rain --folds 2",
    "plugins",
    "plugins check bic",
]


def lines_of(kind):
    return [line for line in LINES if re.match(KINDS[kind], line)]


def test_every_line_is_of_one_kind_that_is_checked():
    checked = [line for kind in KINDS for line in lines_of(kind)]
    assert sorted(checked) == sorted(LINES)


def has_member(owner, name):
    """A field with no default is not an attribute of its class, only an annotation."""
    bases = getattr(owner, "__mro__", ())
    return hasattr(owner, name) or any(name in inspect.get_annotations(base) for base in bases)


def parameters_of(function):
    """Each parameter as surface.txt writes it: "0: name" or "keyword: name = default"."""
    parameters = inspect.signature(function).parameters.values()
    written = []
    for place, parameter in enumerate(each for each in parameters if each.name != "self"):
        by_keyword = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        written.append(f"{'keyword' if by_keyword else place}: {parameter.name}{default}")
    return written


def python_line_holds(line, results):
    path, _, parameter = line.removesuffix(")").partition("(")
    if path.startswith("result "):
        kind, _, name = path.removeprefix("result ").partition(".")
        if not name:
            return results[kind] is not None
        owner = results[kind]
    else:
        owner_path, _, name = path.rpartition(".")
        owner = pkgutil.resolve_name(owner_path)
    if inspect.ismodule(owner) and name not in owner.__all__:
        return False
    if not has_member(owner, name):
        return False
    return not parameter or parameter in parameters_of(getattr(owner, name))


def test_python_names_and_parameters():
    pytest.importorskip("sklearn")
    pytest.importorskip("pygraphviz")
    results = samples.results() | {"Picture": bf.draw(samples.garden())}
    assert [line for line in lines_of("python") if not python_line_holds(line, results)] == []


@pytest.mark.parametrize("line", lines_of("finding"))
def test_findings(line):
    findings_and_chance_of_rain = {
        "evidence": ("yes", 0.02 / 0.34),
        "likelihood": ([1, 0.5], 0.11 / 0.67),
        "fixed": ([0.5, 0.5], 0.5 * 0.02 / 0.34 + 0.5 * 0.18 / 0.66),
        "do": ("yes", 0.2),
    }
    keyword = line.removeprefix("finding ")
    finding, expected = findings_and_chance_of_rain[keyword]
    findings = {keyword: {"Sprinkler": finding}}
    network = samples.garden()
    assert bf.query(network, "Rain", **findings)["Rain"]["yes"] == pytest.approx(expected)
    assert bf.prepare(network).query("Rain", **findings)["Rain"]["yes"] == pytest.approx(expected)


def command_lines(path, command):
    """The arguments and flags of a command and its subcommands, as surface.txt writes them."""
    lines, place = [], 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            lines.append(f"{path} argument {place}: {parameter.metavar}")
            place += 1
        else:
            lines += [f"{path} {flag}" for flag in parameter.opts + parameter.secondary_opts]
    if hasattr(command, "list_commands"):
        for name in command.list_commands(None):
            lines += command_lines(f"{path} {name}", command.get_command(None, name))
    return lines


def test_arguments_and_flags():
    found = command_lines("bnframe", typer.main.get_command(app))
    assert [line for line in lines_of("command line") if line not in found] == []


def key_paths(path, content):
    paths = []
    if isinstance(content, list):
        for item in content:
            paths += key_paths(f"{path}[]", item)
    elif isinstance(content, dict):
        for key, value in content.items():
            paths += [f"{path}.{key}", *key_paths(f"{path}.{key}", value)]
    return paths


def test_keys_of_json_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bf.save(samples.garden(), "net.bif")
    Path("rows.csv").write_bytes(samples.COMPLETE_ROWS.read_bytes())
    found = set()
    for run in RUNS:
        arguments = run.split()
        output = run_command(*arguments, "--json", statuses=(0, 1) if "diff" in arguments else (0,))
        found.update(key_paths(f"{arguments[0]} --json ", json.loads(output)))
    assert [line for line in lines_of("json") if line not in found] == []


def test_components_and_their_options():
    found = set()
    for component in json.loads(run_command("plugins", "--json"))["components"]:
        title = f"{component['role']} {component['name']}"
        found.add(title)
        found.update(f"{title} -o {option['name']}" for option in component["options"])
    assert [line for line in lines_of("component") if line not in found] == []
