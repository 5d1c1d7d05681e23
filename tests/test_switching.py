"""Each call on the page for users of other tools runs, in that tool and in ours."""

import math
import re
import shlex
from pathlib import Path

import pytest

import bnframe as bf
from support import EXAMPLES, ROOT, quietly, run_r

PAGE = (ROOT / "docs/guides/switching.md").read_text("utf-8")
OIL = bf.load(EXAMPLES / "oil.xdsl")
ROWS = [[0.9, 0.1], [0.2, 0.8]]
ROOT_ONLY = bf.Network().add("A", ["yes", "no"], [0.3, 0.7])
NET = ROOT_ONLY.add("B", ["yes", "no"], ROWS, parents=["A"]).add(
    "C", ["yes", "no"], ROWS, parents=["B"]
)

pytestmark = pytest.mark.filterwarnings("ignore")


def calls(tool, column):
    table = PAGE.split(f"## From {tool}\n")[1].split("\n\n")[0].strip().splitlines()[2:]
    return [call for row in table for call in re.findall("`([^`]+)`", row.split(" | ")[column])]


@pytest.fixture(autouse=True)
def frame():
    bf.save(NET, "a.bif")
    quietly(bf.save, OIL, "a.xml")
    bf.sample(NET, 200, out="rows.csv")
    return bf.sample(NET, 200).to_pandas().astype(str)


def test_our_calls_in_python(frame):
    pytest.importorskip("pygraphviz")
    names = {"bf": bf, "math": math, "frame": frame, "diagram": OIL, "answer": bf.query(NET)}
    found = calls("pgmpy", 1) + calls("pyAgrum", 1)
    assert len(found) > 25
    for call in found:
        names["net"] = NET
        if ".add(" in call or ".add_arc(" in call:
            names["net"] = ROOT_ONLY if ".add(" in call else NET.remove_arc("A", "B")
        exec(call, names)


def test_our_commands(cli):
    for name in ("w.csv", "b.csv"):
        Path(name).write_text("from,to\nA,B\n" if name == "w.csv" else "from,to\nA,C\n")
    for name in ("first.bif", "second.bif"):
        bf.save(NET, name)
    for call in calls("bnlearn", 1):
        if call.startswith("-"):
            call = f"bnframe learn rows.csv out.bif {call}".replace("200", "3")
            call += " [A][B|A]" if call.endswith("--structure") else ""
        if call.startswith("bnframe"):
            run = cli(*shlex.split(call.replace("-n 1000", "-n 200"))[1:])
            assert run.status == 0, (call, run.err)


def test_pgmpys_calls(frame):
    pytest.importorskip("pgmpy")
    names = {"frame": frame}
    exec("from pgmpy.readwrite import BIFReader, BIFWriter", names)
    exec("from pgmpy.factors.discrete import TabularCPD", names)
    exec("from pgmpy.inference import CausalInference, VariableElimination", names)
    exec("from pgmpy.models import DiscreteBayesianNetwork", names)
    exec("from pgmpy.estimators import PC, HillClimbSearch", names)
    names["model"] = names["BIFReader"]("a.bif").get_model()
    results = {}
    for call in calls("pgmpy", 0):
        names["frame"] = frame[["B", "C"]][:3] if "predict" in call else frame
        results[call] = eval(call, names)
    [theirs] = [result for call, result in results.items() if '.query(["A"]' in call]
    assert theirs.values[0] == pytest.approx(bf.query(NET, evidence={"B": "yes"})["A"]["yes"])
    [table] = [result for call, result in results.items() if call.startswith("TabularCPD")]
    assert table.get_values().T.tolist() == ROWS


def test_pyagrums_calls():
    gum = pytest.importorskip("pyagrum")
    names = {"gum": gum, "diagram": gum.loadID("a.xml")}
    for call in calls("pyAgrum", 0):
        names["bn"] = gum.loadBN("a.bif")
        if "addArc" in call:
            names["bn"].eraseArc("A", "B")
        if call == "MEU()":
            solver = gum.ShaferShenoyLIMIDInference(names["diagram"])
            solver.makeInference()
            assert solver.MEU()["mean"] == pytest.approx(22.5)
        elif "notebook" not in call:  # which needs IPython
            names.setdefault("kept", []).append(names["bn"])  # An engine only borrows its network.
            exec(call, names)


def test_bnlearns_calls():
    start = """
        rows <- read.csv("rows.csv", stringsAsFactors = TRUE); text <- "[A][B|A][C|B]"
        dag <- first <- second <- model2network(text); fit <- bn.fit(dag, rows)
        w <- data.frame(from = "A", to = "B"); b <- data.frame(from = "A", to = "C")
        strengths <- boot.strength(rows, R = 5, algorithm = "hc")
    """
    script = "; ".join(f"invisible({call})" for call in calls("bnlearn", 0))
    assert run_r(f"{start.strip()}; {script}; cat('ran')") == "ran"
