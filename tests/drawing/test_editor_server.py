"""The requests of `explore --edit`, with no browser."""

import shutil
from pathlib import Path

import pytest

import bnframe as bf
from support import BURGLARY, EXAMPLES, quietly

pytest.importorskip("starlette")

from starlette.testclient import TestClient

from bnframe_plugins.explorer.server import application


@pytest.fixture
def start(cli, monkeypatch):
    """Run the command up to where it would serve, and give a way to call its routes."""

    def run(*arguments):
        served = []
        monkeypatch.setattr(
            "bnframe_plugins.explorer.command._serve", lambda *a: served.append(a[0])
        )
        outcome = cli("explore", *arguments)
        if not served:
            return outcome
        client = TestClient(application(served[0]), "http://127.0.0.1")

        def call(method, token=None, **message):
            headers = {"x-token": getattr(served[0], "token", "") if token is None else token}
            response = client.post(f"/api/{method}", json=message, headers=headers)
            return response.json() if response.status_code in (200, 422) else response.status_code

        call.served = served[0]
        return call

    return run


def saved(call, path):
    reply = call("save")["saving"]
    if not reply["isWritten"]:
        call("save", confirmed=reply["receipt"])
    return quietly(bf.load, path)


@pytest.mark.parametrize("token", ["", "wrong"])
def test_a_request_with_no_token_changes_nothing(start, token):
    shutil.copy(BURGLARY, "net.bif")
    call = start("net.bif", "--edit")
    call("edit", edit="delete", name="Alarm")
    before = call("network")
    for method in ("edit", "undo", "redo", "save", "network", "query", "download"):
        assert call(method, token, edit="delete", name="Burglary") == 403
    assert call("network") == before
    assert Path("net.bif").read_bytes() == BURGLARY.read_bytes()


def test_plain_explore_has_no_route_that_edits(start):
    call = start(BURGLARY, "-b", "clustering")
    assert [call(method) for method in ("edit", "undo", "save", "grid")] == [404] * 4
    assert call("query", evidence={"Alarm": "yes"})["beliefs"][0][0] == pytest.approx(
        0.3736, abs=1e-4
    )


def test_only_the_named_file_is_written(start):
    call = start(BURGLARY, "--edit", "--out", "copy.xdsl")
    call("edit", edit="rename", name="Alarm", text="../Siren")
    reply = call("save", path="other.bif", file="other.bif", format="bif")["saving"]
    assert (reply["isWritten"], list(Path().iterdir())) == (False, [])
    assert any(loss.startswith("renamed name") for loss in reply["losses"])
    assert call("save", confirmed=reply["receipt"], path="other.bif")["saving"]["isWritten"]
    assert [path.name for path in Path().iterdir()] == ["copy.xdsl"]
    assert "use Download" in start("--edit")("save")["error"]


def test_consent_is_for_one_version_of_the_file_on_disk(start):
    call = start(BURGLARY, "--edit", "--out", "net.json")
    Path("net.json").write_text("theirs")
    first = call("save")["saving"]
    Path("net.json").write_text("theirs again")
    second = call("save", confirmed=first["receipt"])["saving"]
    assert (first["conflict"], second["isWritten"]) == ("exists already", False)
    assert Path("net.json").read_text() == "theirs again"


def test_a_file_keeps_its_format_and_gains_no_positions(start, burglary):
    quietly(bf.save, burglary, "net.json", format="pgmpy")
    call = start("net.json", "--edit")
    call("edit", edit="set_rows", name="Burglary", rows=[[0, [0.25, 0.75]]])
    edited = saved(call, "net.json")
    assert edited == bf.load("net.json", format="pgmpy")
    assert edited.table("Burglary").tolist() == [0.25, 0.75]
    call = start(BURGLARY, "--edit", "--out", "copy.json")
    assert saved(call, "copy.json") == burglary


def test_a_second_tab_cannot_edit_what_it_has_not_seen(start):
    call = start(BURGLARY, "--edit", "--out", "net.json")
    version = call("network")["version"]
    call("edit", edit="raise_state", name="Alarm", state="no", version=version)
    for method in ("edit", "query", "undo", "save"):
        assert (
            call(method, edit="set_rows", name="JohnCalls", rows=[[0, [1, 0]]], version=version)
            == 409
        )


def test_stopping_with_unsaved_changes_takes_two_tries(start):
    call = start(BURGLARY, "--edit", "--out", "net.json")
    assert not call.served.objects_to_stopping()
    call("edit", edit="sum_out", name="Alarm")
    assert [call.served.objects_to_stopping() for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a network file, or --edit"),
        ([BURGLARY, "--out", "x.bif"], "need --edit"),
        (["absent/net.bif", "--edit"], "in a folder that exists"),
        (["net.txt", "--edit"], "cannot write the format of net.txt"),
        (["locked.bif", "--edit"], "read-only"),
        (["absent.bif", "--edit", "--out", "x.bif"], "cannot read absent.bif"),
        (["--edit", "-b", "circus"], "did you mean 'circuit'"),
    ],
)
def test_what_could_not_be_saved_is_refused_at_the_start(start, arguments, message):
    Path(shutil.copy(BURGLARY, "locked.bif")).chmod(0o444)
    assert message in start(*arguments).err


def test_each_edit_is_pythons(start):
    call = start(EXAMPLES / "admissions.bif", "--edit", "--out", "net.json")
    network = bf.load(EXAMPLES / "admissions.bif")
    steps = [
        (
            "split_state",
            {"name": "GPA", "state": "low"},
            lambda n: n.split_state("GPA", "low", ["low", "low1"], edges=[1.5]),
        ),
        (
            "merge_state",
            {"name": "GRE", "state": "high"},
            lambda n: n.merge_states("GRE", ["medium", "high"], "medium"),
        ),
        ("add_state", {"name": "GRE"}, lambda n: n.add_state("GRE", "state1", edge=375)),
        ("remove_state", {"name": "GPA", "state": "low"}, lambda n: n.remove_state("GPA", "low")),
        (
            "raise_state",
            {"name": "Admit", "state": "no"},
            lambda n: n.reorder_states("Admit", ["no", "yes"]),
        ),
        (
            "reverse_arc",
            {"parent": "Admit", "child": "GPA"},
            lambda n: n.reverse_arc("Admit", "GPA"),
        ),
        (
            "fill_by_rank",
            {"name": "Admit", "weights": [2], "sd": 0.2, "function": "mean"},
            lambda n: n.replace(tables={"Admit": bf.ranked({"GPA": 2}, sd=0.2)}),
        ),
        (
            "fill_by_equation",
            {"name": "Admit", "text": "GPA > 3.3"},
            lambda n: n.replace(tables={"Admit": bf.equation_table("GPA > 3.3")}),
        ),
        ("remove_arc", {"parent": "GPA", "child": "Admit"}, lambda n: n.remove_arc("GPA", "Admit")),
        ("sum_out", {"name": "Admit"}, lambda n: n.remove("Admit")),
    ]
    for edit, details, in_python in steps:
        assert "error" not in call("edit", edit=edit, **details)
        network = in_python(network)
        assert saved(call, "net.json") == network
    for _ in steps:
        call("undo")
    assert saved(call, "net.json") == bf.load(EXAMPLES / "admissions.bif")


def test_every_kind_is_built_and_answered(start):
    call = start("net.json", "--edit")
    assert call("query")["beliefs"] == []
    assert "nothing to save" in call("save")["error"]
    kinds = [
        "dense",
        "noisy-max",
        "gaussian",
        "equation",
        "discrete-equation",
        "decision",
        "utility",
    ]
    for kind in kinds:
        call("edit", edit="add_variable", kind=kind, centre=[0, 0])
    for parent, child in ((1, 2), (1, 3), (3, 4), (4, 5), (6, 7)):
        call("edit", edit="add_arc", parent=f"Node{parent}", child=f"Node{child}")
    call("edit", edit="set_rows", name="Node2", rows=[[0, [0.8, 0.2]]])
    call("edit", edit="set_rows", name="Node3", rows=[[1, [4, 2]]])
    call("edit", edit="set_equation", name="Node4", text="2 * Node3")
    call("edit", edit="set_rows", name="Node7", rows=[[0, [None]], [1, [7]]])
    assert call("grid", target="Node7")["rows"] == [[None], [7]]
    assert call("edit", edit="delete", name="Node5")["remarks"] == []
    answer = quietly(bf.query, saved(call, "net.json"))
    found = answer["Node2"]["yes"], answer["Node4"].mean, answer["Node7"].mean
    assert found == pytest.approx((0.4, 4, 7))

    assert (
        "first remove its arc to"
        in call("edit", edit="set_kind", name="Node1", kind="gaussian")["error"]
    )
    assert call("edit", edit="delete", name="Node1")["remarks"] == [
        "Node3 keeps what it had for Node1=yes"
    ]
    for kind in kinds:
        assert "error" not in call("edit", edit="set_kind", name="Node2", kind=kind)


@pytest.mark.parametrize(
    "message",
    [
        {"edit": "explode"},
        {"edit": "move", "name": "Alarm"},
        {"edit": "move", "name": "Alarm", "centre": [1, "2"]},
        {"edit": "add_variable", "kind": "fuzzy", "centre": [0, 0]},
        {"edit": "set_rows", "name": "Alarm", "rows": [[9, [0.5, 0.5]]]},
        {"edit": "set_rows", "name": "Alarm", "rows": [[0, [0.5, 0.6]]]},
        {"edit": "set_rows", "name": "Alarm", "rows": [7]},
        {"edit": "set_bounds", "name": "Alarm", "text": "1, two, 3"},
        {"edit": "rename", "name": "Alarm", "text": " "},
        {
            "edit": "fill_by_rank",
            "name": "Alarm",
            "weights": [None, 1],
            "sd": 1,
            "function": "mean",
        },
    ],
)
def test_a_bad_edit_is_refused_and_leaves_no_trace(start, message):
    call = start(BURGLARY, "--edit", "--out", "net.json")
    before = call("network")
    assert "`" not in call("edit", **message)["error"]
    assert call("network") == before


def test_a_genie_node_of_odd_size_keeps_its_position(start):
    network = bf.Network(name="one").add("A", ["a", "b"], [0.5, 0.5], position=(80.5, -20.5))
    assert bf.save(network, "net.xdsl") == []
    assert "<position>32 -39 129 -2</position>" in Path("net.xdsl").read_text()
    assert saved(start("net.xdsl", "--edit"), "net.xdsl") == network
