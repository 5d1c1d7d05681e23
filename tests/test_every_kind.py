"""Every command on every kind of network. The manual's table says what must happen."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

import bnframe as bf
from bnframe.plugin import names
from support import EXAMPLES, ROOT, quietly

YES_NO = ["yes", "no"]


class Case(NamedTuple):
    """A network, a cause with one of its values, and a finding on a descendant of that."""

    network: bf.Network
    cause: str
    value: str
    sign: str
    seen: str


def gated():
    fever = bf.noisy_or({"Flu": 0.9, "Cold": 0.3}, leak=0.02, compact=True)
    causes = bf.Network().add("Flu", YES_NO, [0.1, 0.9]).add("Cold", YES_NO, [0.3, 0.7])
    return causes.add("Fever", YES_NO, fever, parents=["Flu", "Cold"])


def gaussian():
    return (
        bf.Network()
        .add("Age", (), bf.gaussian(8, sd=2))
        .add("Height", (), bf.gaussian(0.75, {"Age": 0.06}, sd=0.06), parents=["Age"])
        .add("Weight", (), bf.gaussian(-20, {"Height": 40}, sd=3), parents=["Height"])
    )


def equation():
    inside = bf.equation('Triangular(-5, 12, 30) + If(Vent = "open", 2, 8)')
    return (
        bf.Network()
        .add("Vent", ["shut", "open"], [0.6, 0.4])
        .add("Inside", (), inside, parents=["Vent"])
        .add("Chilly", YES_NO, bf.equation("Inside < 12"), parents=["Inside"])
    )


CASES = {
    "dense": Case(bf.load(EXAMPLES / "sprinkler.bif"), "Rain", "yes", "WetGrass", "yes"),
    "gated": Case(gated(), "Flu", "yes", "Fever", "yes"),
    "Gaussian": Case(gaussian(), "Age", "8", "Weight", "30"),
    "hybrid": Case(bf.load(EXAMPLES / "crop.net"), "Rain", "good", "Price", "14"),
    "equation": Case(equation(), "Vent", "open", "Chilly", "yes"),
    "decision": Case(bf.load(EXAMPLES / "oil.xdsl"), "Oil", "dry", "Result", "open"),
    "dynamic": Case(bf.load(EXAMPLES / "umbrella.xdsl"), "Rain[1]", "yes", "Umbrella[1]", "yes"),
}

RUNS = {
    "info": "info net.json",
    "show": "show net.json",
    "convert": "convert net.json out.xdsl",
    "convert --to bif": "convert net.json out.bif",
    "diff": "diff net.json net.json",
    "query": "query net.json {cause} -e {sign}={seen}",
    "query --do": "query net.json {sign} --do {cause}={value}",
    "query --joint": "query net.json {cause} {sign} --joint",
    "query --trace": "query net.json {cause} -e {sign}={seen} --trace",
    "query --scenarios": "query net.json {cause} --scenarios scenarios.csv",
    "query --counterfactual": "query net.json --counterfactual -e {sign}={seen} "
    "--do {cause}={value}",
    "mpe": "mpe net.json -e {sign}={seen}",
    "compare": "compare net.json -e {sign}={seen}",
    "explain": "explain net.json {cause} -e {sign}={seen}",
    "next-test": "next-test net.json {cause}",
    "sensitivity": "sensitivity net.json {cause}={value} -e {sign}={seen}",
    "independent": "independent net.json {cause} {sign}",
    "effect": "effect net.json {cause} {sign}",
    "effect --data": "effect net.json {cause} {sign} --data rows.csv --bootstrap 10",
    "decide": "decide net.json",
    "learn --structure": "learn rows.csv out.json --structure net.json",
    "evaluate --structure": "evaluate rows.csv --structure net.json --folds 2",
    "evaluate --network": "evaluate rows.csv --network net.json --class {column}",
    "check": "check net.json rows.csv --top 1",
    "sample": "sample net.json out.csv -n 5 -e {sign}={seen}",
    "predict": "predict net.json gaps.csv out.csv -t {column}",
    "impute": "impute net.json gaps.csv out.csv",
    "draw": "draw net.json out.svg -e {sign}={seen}",
    "draw --style moral": "draw net.json out.svg --style moral",
    "draw --style junction-tree": "draw net.json out.svg --style junction-tree",
    "report": "report net.json out.html -e {sign}={seen}",
    "explore": "explore net.json --no-browser",
}


def documented():
    """For each row and kind, None if it works, and otherwise what the refusal must name."""
    page = (ROOT / "docs/reference/kinds.md").read_text("utf-8")
    remedies = dict(re.findall(r"(?m)^\| (\d+) \|.*\| [^`|]*`([^`]+)`[^|]*\|$", page))
    expected = {}
    for command, cells in re.findall(r"(?m)^\| `([^`]+)` \|(.*)\|$", page):
        for kind, cell in zip(CASES, cells.split("|"), strict=True):
            number = re.fullmatch(r" (?:yes|no \((\d+)\)) ", cell)[1]
            expected[command, kind] = number and remedies[number]
    return expected


EXPECTED = documented()


def test_the_table_has_every_command():
    assert {command for command, _ in EXPECTED} == set(RUNS)
    assert {command.split()[0] for command in RUNS} | {"plugins"} == set(names("command"))


@pytest.fixture
def served(monkeypatch):
    """In place of running the explorer's server, ask it for the beliefs."""
    starlette = pytest.importorskip("starlette.testclient")
    from bnframe_plugins.explorer.server import application

    def ask(session, port, browser):
        client = starlette.TestClient(application(session), base_url="http://127.0.0.1")
        reply = client.post("/api/query", json={})
        assert reply.status_code == 200, reply.text
        print(reply.text)

    monkeypatch.setattr("bnframe_plugins.explorer.command._serve", ask)


@pytest.mark.parametrize(("command", "kind"), EXPECTED)
def test_it_works_or_names_what_would(cli, request, command, kind):
    if command.startswith(("draw", "report", "explore")):
        pytest.importorskip("pygraphviz")
        request.getfixturevalue("served")
    case = CASES[kind]
    column, sign_column = (name.partition("[")[0] for name in (case.cause, case.sign))
    bf.save(case.network, "net.json")
    steps = 5 if kind == "dynamic" else None
    quietly(bf.sample, case.network, 20 if kind == "equation" else 60, out="rows.csv", steps=steps)
    Path("scenarios.csv").write_text(f"name,{case.sign}\nseen,{case.seen}\n")
    Path("gaps.csv").write_text(f"{column},{sign_column}\n,{case.seen}\n{case.value},\n")

    arguments = shlex.split(RUNS[command].format(column=column, **case._asdict()))
    if kind == "equation" and arguments[0] in ("evaluate", "check", "next-test", "compare"):
        arguments += ["-o", "backend.samples=2000"]
    run = cli(*arguments)
    remedy = EXPECTED[command, kind]
    if remedy is None:
        assert run.status == 0, run.err
        written = [path.read_text("utf-8") for path in Path().glob("out.*")]
        assert run.out or any(written)
        assert not re.search(r"(?i)\bnan\b", "".join([run.out, *written]))
    else:
        assert (run.status, run.out, list(Path().glob("out.*"))) == (1, "", [])
        assert re.fullmatch(rf"error: .*[;,] .*{re.escape(remedy)}.*\n", run.err)
