"""The tornado, and the calibration and ROC curves."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import bnframe as bf
from support import BURGLARY, EXAMPLES, posterior

pytest.importorskip("pygraphviz")


def texts_in(svg):
    return [
        node.text.strip()
        for node in ElementTree.fromstring(svg).iter()
        if node.tag.endswith("text")
    ]


@pytest.mark.parametrize("spread", [0.05, 1])
def test_the_ends_of_a_bar_are_the_posteriors_with_its_entry_moved(credit, spread):
    evidence = {"Repays": "no"}
    result = bf.prepare(credit).sensitivity("Age", "young", spread=spread, evidence=evidence)
    for entry in result.entries:
        variable = credit[entry.variable]
        row = tuple(credit[parent].index(entry.given[parent]) for parent in variable.parents)
        for found, value in (
            (entry.lowered, entry.value - spread),
            (entry.raised, entry.value + spread),
        ):
            table, value = np.array(credit.table(entry.variable)), min(max(value, 0), 1)
            table[row] *= (1 - value) / (1 - entry.value)
            table[row][variable.index(entry.state)] = value
            moved = credit.replace(tables={entry.variable: table})
            assert found == pytest.approx(posterior(moved, "Age", evidence=evidence)["young"])


def test_the_tornado_has_its_widest_bar_on_top_and_keeps_names_as_text():
    name = '<b>&"\\N é雨 -x'
    network = bf.load(BURGLARY).rename({"Earthquake": name})
    result = bf.prepare(network).sensitivity("Burglary", "yes", evidence={"Alarm": "yes"})
    labels = [text for text in texts_in(bf.plot(result).render()) if text.startswith("P(")]
    widest_first = sorted(result.entries, key=lambda entry: -abs(entry.raised - entry.lowered))
    expected = [f"{entry} = {entry.value:.3g}" for entry in widest_first]
    assert labels == [*expected, "P(Burglary=yes | Alarm=yes) = 0.3736"]


def test_the_curves_equal_scikit_learns(credit):
    metrics = pytest.importorskip("sklearn.metrics")
    from sklearn.calibration import calibration_curve

    rows = bf.sample(credit, 2000)
    result = bf.evaluate(rows, network=credit, class_variable="Age")
    scored = bf.prepare(credit).predict(rows, "Age")
    for state in credit["Age"].states:
        truth = np.array(rows["Age"].to_pylist()) == state
        chances = scored[f"P(Age={state})"].to_numpy().round(11)
        theirs = np.column_stack(metrics.roc_curve(truth, chances, drop_intermediate=False)[:2])
        ours = np.array(result.roc[state])
        assert np.abs(ours[:, None] - theirs).sum(axis=2).min(axis=1).max() < 1e-12
        area = metrics.auc(*ours.T)
        assert area == pytest.approx(metrics.roc_auc_score(truth, chances), abs=1e-4)
        shares, means = calibration_curve(truth, chances, n_bins=10)
        assert np.array(result.calibration[state])[:, :2] == pytest.approx(np.c_[means, shares])
    assert sum("AUC" in text for text in texts_in(bf.plot(result).render())) == 3


def test_the_commands_plot(cli, credit):
    bf.sample(credit, 300, out="rows.csv")
    learners = ["-l", "tan", "-l", "naive-bayes", "--folds", 2]
    content = cli(
        "evaluate", "rows.csv", "--class", "Repays", *learners, "--plot", "e.svg", "--json"
    ).json
    keys = [f"{each['learner']}, class yes: AUC {each['auc']:.3f}" for each in content["results"]]
    assert [text for text in texts_in(Path("e.svg").read_bytes()) if "AUC" in text] == keys
    assert cli("sensitivity", BURGLARY, "Alarm=yes", "--plot", "t.pdf").status == 0
    assert Path("t.pdf").read_bytes().startswith(b"%PDF")

    bf.sample(bf.load(EXAMPLES / "crop.net"), 100, out="crop.csv")
    for arguments, complaint in (
        (["evaluate", "rows.csv", "--plot", "e.png"], "name it with --class"),
        (
            ["evaluate", "crop.csv", "--class", "Sales", "--continuous", "--plot", "e.png"],
            "with states",
        ),
        (["sensitivity", BURGLARY, "Alarm=yes", "--plot", "t.gif"], "choose from svg, png, pdf"),
        (["sensitivity", BURGLARY, "Alarm=yes", "--spread", "0"], "above 0"),
    ):
        assert complaint in cli(*arguments).err
    with pytest.raises(bf.OptionError, match="draw takes a network"):
        bf.plot(credit)
