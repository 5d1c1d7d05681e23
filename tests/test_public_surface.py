"""Whatever is listed in fixtures/surface.txt has been promised. Lines may be added, never changed.

To add to it, run this file as a script.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import os
import tempfile
import warnings
from pathlib import Path

import pytest
import typer

import bnframe as bf
import bnframe.plugin
import bnframe.testing
from bnframe.cli.main import app, main
from support import own_members

PINNED = Path(__file__).resolve().parent / "fixtures/surface.txt"
NET = str(PINNED.parents[2] / "examples/burglary.bif")
RUNS = [
    ["convert", NET, "out.uai"],
    ["convert", NET, "--out-dir", "out", "--to", "bif"],
    ["info", NET],
    ["show", NET, "Burglary"],
    ["query", NET, "Alarm", "--scenarios", "scenarios.csv"],
    ["diff", NET, "out.uai"],
    ["query", NET, "Alarm", "--joint"],
    ["query", NET, "JohnCalls", "-b", "sampling"],
    ["query", NET, "Alarm", "--trace"],
    ["compare", NET],
    ["mpe", NET],
    ["explain", NET, "Alarm", "-e", "JohnCalls=yes"],
    ["next-test", NET, "Alarm"],
    ["sensitivity", NET, "Alarm=yes"],
    ["independent", NET, "Burglary", "Alarm"],
    ["decide", NET.replace("burglary.bif", "oil.xdsl"), "--information"],
    ["learn", "rows.csv", "out.bif", "--bootstrap", "1"],
    ["evaluate", "rows.csv", "--class", "Alarm", "--folds", "2"],
    ["effect", NET, "Burglary", "Alarm"],
    ["check", "apart.bif", "rows.csv"],
    ["learn", "rows.csv", "counted.json", "--keep-counts"],
    ["query", "counted.json", "Alarm", "--interval"],
    ["plugins"],
    ["plugins", "check", "bic"],
]
BY_USERS_NAMES = {
    "marginals",
    "tables",
    "rows",
    "scenarios",
    "standard_errors",
    "assignment",
    "prior",
    "posterior",
    "without",
    "given",
    "confusion",
    "roc",
    "calibration",
    "intervals",
    "policy",
    "risk_of_options",
    "value_of_information",
}


BY_NAME_IN_ONE_COMMAND = {
    "decide --json options",
    "effect --json outcomes",
    "effect --json observed",
    "effect --json differences",
}


def parameters(path, function):
    yield path
    for place, each in enumerate(
        p for p in inspect.signature(function).parameters.values() if p.name != "self"
    ):
        where = "keyword" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else place
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{path}({where}: {each.name}{default})"


def members(path, thing):
    if inspect.isfunction(thing):
        yield from parameters(path, thing)
        return
    yield path
    if not (inspect.isclass(thing) and thing.__module__.startswith("bnframe")):
        return
    made_by_bnframe = thing.__name__ in ("Engine", "Answer", "Picture") or path.startswith("result")
    if (
        "__init__" in vars(thing)
        and not made_by_bnframe
        and not getattr(thing, "_is_protocol", False)
    ):
        yield from parameters(path, thing)
    fields = (
        [field.name for field in dataclasses.fields(thing)]
        if dataclasses.is_dataclass(thing)
        else []
    )
    for name in sorted({*fields, *own_members(thing)}):
        if not name.startswith("_"):
            yield from members(f"{path}.{name}", getattr(thing, name, None))


def python_surface():
    from bnframe.causes.results import Effect
    from bnframe.checking import results as checked
    from bnframe.comparison.networks import Diff, Difference
    from bnframe.core.tabulation import Tabulation
    from bnframe.core.traces import Stage
    from bnframe.decisions.policies import Situation
    from bnframe.decisions.risk import RiskProfile
    from bnframe.decisions.strategy import Strategy
    from bnframe.diagnosis import impact, information, sensitivity, separation
    from bnframe.drawing.picture import Picture
    from bnframe.inference.findings import FindingKeywords as Findings
    from bnframe.learning.evaluation import Evaluation
    from bnframe.learning.results import BootstrapArc, Learnt
    from bnframe.querying.scenarios import Scenarios
    from bnframe.querying.temporal.filtering import Filter

    pytest.importorskip("sklearn")
    for module in (bf, bf.plugin, bf.testing, importlib.import_module("bnframe.sklearn")):
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    results = [
        impact.Account,
        impact.Impact,
        information.Test,
        sensitivity.Sensitivity,
        sensitivity.Entry,
        sensitivity.Flip,
    ]
    for result in [
        *results,
        separation.Independence,
        Diff,
        Difference,
        Picture,
        Evaluation,
        Learnt,
        Strategy,
        Situation,
        RiskProfile,
        Scenarios,
        Tabulation,
        Stage,
        Filter,
        BootstrapArc,
        Effect,
        checked.Check,
        checked.ArcStrength,
        checked.Violation,
        checked.ThinRow,
        checked.Outlier,
        checked.Drift,
    ]:
        yield from members(f"result {result.__name__}", result)
    yield from (f"finding {kind}" for kind in Findings.__annotations__)


def flags(path, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{path} argument {place}: {each.metavar}" for place, each in enumerate(arguments))
    yield from (
        f"{path} {flag}"
        for each in command.params
        if each not in arguments
        for flag in each.opts + each.secondary_opts
    )
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from flags(f"{path} {name}", command.get_command(None, name))


def keys(path, content):
    if isinstance(content, list):
        for item in content:
            yield from keys(f"{path}[]", item)
    elif isinstance(content, dict):
        for key, value in content.items():
            yield f"{path}.{key}"
            is_by_name = key in BY_USERS_NAMES or path + key in BY_NAME_IN_ONE_COMMAND
            yield from () if is_by_name else keys(f"{path}.{key}", value)


def json_surface():
    bf.sample(bf.load(NET), 300, out="rows.csv", fixed={"Alarm": [0.5, 0.5]})
    bf.save(bf.load(NET).remove_arc("Alarm", "JohnCalls"), "apart.bif")
    Path("scenarios.csv").write_text("name,JohnCalls\ncall,yes\n")
    for arguments in RUNS:
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
            main([*arguments, "--json"])
        content = json.loads(out.getvalue())
        yield from keys(f"{arguments[0]} --json ", content)
        for each in (c for c in content.get("components", ()) if c["package"] == "bnframe"):
            yield f"{each['role']} {each['name']}"
            yield from (
                f"{each['role']} {each['name']} -o {option['name']}" for option in each["options"]
            )


def surface():
    found = [*python_surface(), *flags("bnframe", typer.main.get_command(app)), *json_surface()]
    return [line for line in dict.fromkeys(found) if "_request" not in line]  # scikit-learn's own


def test_the_surface_is_the_one_pinned():
    pinned = set(PINNED.read_text("utf-8").splitlines())
    found = set(surface())
    assert sorted(pinned - found) == [], "this breaks programs written against a release"
    assert sorted(found - pinned) == [], "if this is to be public for good, pin it"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        PINNED.write_text(
            "\n".join(dict.fromkeys([*PINNED.read_text("utf-8").splitlines(), *surface()])) + "\n",
            "utf-8",
        )
