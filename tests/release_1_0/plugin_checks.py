"""Uses each component of old_plugin.py. test_plugins.py runs this in a process of its own."""

import json
import math
from pathlib import Path

import pytest

import bnframe as bf
from bnframe import plugin, testing
from release_1_0 import old_plugin
from release_1_0.samples import P_RAIN_GIVEN_WET, P_WET, WET, garden, run_command

# In the rows, B copies A 9 times in 10 and C is independent of both. The graph A -> B has
# 4 free parameters.
ROW_COUNTS = {"x,x": 45, "x,y": 5, "y,x": 5, "y,y": 45}
LOG_LIKELIHOOD = 400 * math.log(0.5) + 180 * math.log(0.9) + 20 * math.log(0.1)


def write_inputs():
    bf.save(garden(), "garden.bif")
    lines = ["A,B,C"]
    for pair, count in ROW_COUNTS.items():
        lines += [f"{pair},x", f"{pair},y"] * count
    Path("rows.csv").write_text("\n".join(lines) + "\n")


def run_json(command):
    return json.loads(run_command(*command.split(), "--json"))


def check_backend():
    engine = bf.prepare(garden(), "old-exact")
    answer = engine.query("Rain", evidence=WET)
    assert (answer.backend, answer.exact) == ("old-exact", True)
    assert answer["Rain"]["yes"] == pytest.approx(P_RAIN_GIVEN_WET)
    assert answer.log_evidence == pytest.approx(math.log(P_WET))

    weighted = engine.query("Rain", likelihood={"Sprinkler": [1, 0.5]})
    assert weighted["Rain"]["yes"] == pytest.approx(0.11 / 0.67)
    forced = engine.query("Wet", do={"Sprinkler": "yes"})
    assert forced["Wet"]["yes"] == pytest.approx(0.2 * 0.99 + 0.8 * 0.9)
    together = engine.query("Rain", "Sprinkler", joint=True)
    assert together.joint["no", "yes"] == pytest.approx(0.32)
    assert engine.explain("Rain", evidence=WET).prior["yes"] == pytest.approx(0.2)

    desert = garden().replace(tables={"Rain": [0, 1]})
    with pytest.raises(bf.ImpossibleEvidenceError):
        bf.query(desert, "Wet", evidence={"Rain": "yes"}, backend="old-exact")

    printed = run_json("query garden.bif Rain -e Wet=yes -b old-exact")
    assert printed["backend"] == "old-exact"
    assert printed["marginals"]["Rain"]["yes"] == pytest.approx(P_RAIN_GIVEN_WET)


def check_learner():
    learnt = bf.learn("rows.csv", learner="old-best-parent")
    assert list(learnt.network.arcs) == [("A", "B")]
    assert learnt.network.table("B")[0, 0] == pytest.approx(0.9, abs=0.01)
    strict = bf.learn("rows.csv", learner="old-best-parent", options={"margin": 1000})
    assert not strict.network.arcs

    assert run_json("learn rows.csv out.bif -l old-best-parent")["learner"] == "old-best-parent"
    assert list(bf.load("out.bif").arcs) == [("A", "B")]
    run_json("learn rows.csv strict.bif -l old-best-parent -o margin=1000")
    assert not bf.load("strict.bif").arcs


def check_score():
    learnt = bf.learn("rows.csv", learner="hill-climb", score="old-penalised")
    assert learnt.score == pytest.approx(LOG_LIKELIHOOD - 4 * 3)
    printed = run_json("learn rows.csv out.bif -l hill-climb --score old-penalised -o price=5")
    assert printed["score"] == pytest.approx(LOG_LIKELIHOOD - 4 * 5)


def check_importer():
    Path("coin.txt").write_text('#old-lines 1\n["Coin", ["heads", "tails"], [], [0.25, 0.75]]\n')
    assert bf.load("coin.txt") == bf.Network().add("Coin", ["heads", "tails"], [0.25, 0.75])
    assert run_json("query coin.txt")["marginals"]["Coin"]["heads"] == pytest.approx(0.25)

    Path("broken.lines").write_text("#old-lines 1\nnonsense\n")
    with pytest.raises(bf.FormatError) as refusal:
        bf.load("broken.lines")
    assert refusal.value.line == 2


def check_exporter():
    with pytest.warns(bf.LossWarning):
        bf.save(garden(), "saved.lines")
    assert Path("saved.lines").read_text().splitlines()[1] == (
        '["Rain", ["yes", "no"], [], [0.2, 0.8]]'
    )
    assert bf.load("saved.lines") == garden().replace(name="")
    with pytest.raises(bf.LossError):
        bf.save(garden(), "strict.lines", strict=True)

    [loss] = run_json("convert garden.bif converted.lines")["losses"]
    assert (loss["kind"], loss["what"]) == ("dropped", "name")
    assert Path("converted.lines").read_text() == Path("saved.lines").read_text()


def check_command():
    assert "old-roots" in plugin.names("command")
    assert run_command("old-roots", "garden.bif") == "Rain\n"
    assert "old-roots" in run_command("--help")


def check_conformance():
    for name in ("old-exact", "old-best-parent", "old-penalised", "old-lines", "old-roots"):
        report = testing.check(name)
        assert report.passed, f"{name}\n{report}"


if __name__ == "__main__":
    plugin.register(old_plugin)
    write_inputs()
    check_backend()
    check_learner()
    check_score()
    check_importer()
    check_exporter()
    check_command()
    check_conformance()
