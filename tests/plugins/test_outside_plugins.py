"""Packages that are found by their entry points, as installed ones are."""

import tomllib
from pathlib import Path

import pytest

import bnframe as bf
from bnframe.hooks.registry import registry
from support import BURGLARY, EXAMPLES

HOOK = "from bnframe.plugin import hookimpl\n@hookimpl\ndef {}(): return {}\n"
BROKEN = {
    "no_import": ("import absent_module", "No module named 'absent_module'"),
    "exits": ("raise SystemExit(3)", "SystemExit: 3"),
    "misspelt": (HOOK.format("bnframe_backend", "{}"), "did you mean 'bnframe_backends'"),
    "wrong_type": (HOOK.format("bnframe_backends", "[int]"), "must return a dict"),
    "usurper": (HOOK.format("bnframe_backends", "{'clustering': 'a:B'}"), "belongs to bnframe"),
    "future": ("BNFRAME_API = 99\n" + HOOK.format("bnframe_scores", "{}"), "interface version 99"),
    "lazy": (
        HOOK.format("bnframe_importers", "{'lazy': 'nowhere:Reader'}"),
        "No module named 'nowhere'",
    ),
    "half": (
        HOOK.format("bnframe_backends", "{'half': 'a:B'}") + HOOK.format("bnframe_scores", "7"),
        "returned 7",
    ),
}
CRASHING = (
    """
class Crash:
    capabilities = {"exact"}
    def prepare(self, request): return self
    def marginals(self, query): return 1 / 0
def boom():
    "Fail."
    raise KeyError("x")
"""
    + HOOK.format("bnframe_backends", "{'crash': Crash}")
    + HOOK.format("bnframe_commands", "{'boom': boom}")
)


def test_broken_plugins_are_named_and_stop_nothing(install, cli):
    for name, (source, _) in BROKEN.items():
        install(name, f"broken_{name}", ".", source)
    listing = cli("plugins", "--json").json
    reasons = {fault["package"]: fault["reason"] for fault in listing["faults"]}
    assert all(message in reasons[name] for name, (_, message) in BROKEN.items())
    assert "half" not in [component["name"] for component in listing["components"]]
    for arguments in (
        ["--help"],
        ["query", BURGLARY],
        ["info", BURGLARY],
        ["convert", BURGLARY, "b.xml"],
        ["plugins"],
    ):
        assert cli(*arguments).status == 0
    assert "exits failed to load" in cli("query", BURGLARY, "-b", "mine").err


def test_a_crash_names_its_package_and_one_switch_turns_plugins_off(install, cli):
    install("shaky-package", "shaky", ".", CRASHING)
    for arguments in (["query", BURGLARY, "-b", "crash"], ["boom"]):
        run = cli(*arguments)
        assert (run.status, "of the package shaky-package crashed" in run.err) == (1, True)
    trials = {each["backend"]: each for each in cli("compare", BURGLARY, "--json").json["backends"]}
    assert (
        "ZeroDivisionError" in trials["crash"]["reason"],
        trials["cutset"]["error"] < 1e-12,
    ) == (True, True)
    registry.cache_clear()
    assert "shaky" not in cli("--no-plugins", "plugins").out


def test_a_backend_that_is_its_own_solver_survives_an_intervention(install, cli, burglary):
    cli("plugins", "new", "mine", "--kind", "backend")
    install("bnframe-mine", "bnframe_mine", "mine")
    engine = bf.prepare(burglary, "mine")
    engine.query(do={"Alarm": "yes"})
    assert engine.query("Alarm")["Alarm"]["yes"] == pytest.approx(0.002516442)


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        ("backend", ["query", BURGLARY, "-b", "my-backend"]),
        (
            "learner",
            [
                "learn",
                "rows.csv",
                "out.bif",
                "-l",
                "my-learner",
                "-o",
                "smoothing=0",
                "-o",
                "margin=1",
            ],
        ),
        ("solver", ["decide", EXAMPLES / "oil.xdsl", "--solver", "my-solver", "-e", "Test=yes"]),
        ("score", ["learn", "rows.csv", "out.bif", "--score", "my-score"]),
        ("test", ["learn", "rows.csv", "out.bif", "--test", "my-test"]),
        ("format", ["convert", BURGLARY, "out.my-format"]),
        ("command", ["my-command", BURGLARY]),
    ],
)
def test_a_scaffold_works_as_it_is(install, cli, credit, kind, use):
    name = f"my-{kind}"
    assert cli("plugins", "new", name, "--kind", kind).status == 0
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    install(project["name"], module := project["entry-points"]["bnframe"][name], name)
    bf.sample(credit, 200, out="rows.csv")
    assert name in cli("plugins").out
    assert cli(*use).status == 0
    run = cli("plugins", "check", name)
    assert (run.status, "skipped" in run.out) == (0, False), run.out
    assert (
        kind != "backend" or len(Path(name, module, "__init__.py").read_text().splitlines()) <= 40
    )
    assert cli("plugins", "new", name, "--kind", kind).status == 1
