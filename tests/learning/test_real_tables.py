import math
import statistics

import numpy as np
import pandas as pd
import pytest

import bnframe as bf
from support import corpus, quietly

GENERATOR = np.random.default_rng(0)
AGES = GENERATOR.permutation(np.repeat(np.arange(20, 70), 8))
TABLE = {
    "id": np.arange(1, 401),
    "Comment": [f"free text {number}" for number in range(400)],
    "Age": AGES,
    "Rooms": GENERATOR.choice([1, 2, 10], 400),
    "Country": ["FR"] * 400,
    "Empty": [None] * 400,
    "Old": np.where(AGES >= 45, "yes", "no"),
}


def test_a_table_as_it_is():
    result = bf.learn(TABLE)
    assert {name: v.states for name, v in result.network.items() if name != "Age"} == {
        "Rooms": ("1", "2", "10"),
        "Country": ("FR",),
        "Old": ("no", "yes"),
    }
    assert result.network["Age"].edges == (-math.inf, 30, 40, 50, 60, math.inf)
    assert [note.partition(":")[0] for note in result.notes[:3]] == [
        "left out id",
        "left out Comment",
        "left out Empty",
    ]


def test_with_a_class_the_cut_is_where_the_class_changes_and_raw_numbers_work():
    bf.save(bf.learn(TABLE, class_variable="Old").network, "model.bif")
    network = bf.load("model.bif")
    assert network["Age"].edges == (-math.inf, 44.5, math.inf)
    assert bf.query(network, "Old", evidence={"Age": 370})["Old"]["yes"] > 0.99
    assert quietly(bf.prepare(network).predict, {"Age": [44, 45]}, "Old")[
        "predicted(Old)"
    ].to_pylist() == ["no", "yes"]


def test_a_common_value_takes_up_only_one_interval():
    values = np.concatenate([np.zeros(900), np.arange(1, 101) + 0.5])
    assert bf.learn({"X": values}, options={"smoothing": 0}).network.table("X") == pytest.approx(
        [0.9, *[0.025] * 4]
    )


def test_very_many_distinct_numbers_are_binned_near_their_quantiles():
    values = 1.7e9 + np.random.default_rng(0).random(200_000)
    assert bf.learn({"X": values}).network.table("X") == pytest.approx([0.2] * 5, abs=1e-3)


def test_spellings_of_one_value_are_one_state():
    with pytest.warns(bf.BnframeWarning, match="taken as one"):
        network = bf.learn(
            {"A": ["yes", "Yes", " yes", "no"], "N": ["1", "1.0", "2", "NA"]}, structure=[]
        ).network
    assert [len(variable.states) for variable in network.values()] == [2, 2]
    with pytest.warns(bf.BnframeWarning, match="kept apart"):
        assert len(bf.learn({"Gene": ["AA", "Aa", "aa"]}).network["Gene"].states) == 3


def test_a_word_among_numbers_is_named():
    cells = [*map(str, AGES[:-1]), "unknown"]
    with pytest.warns(bf.BnframeWarning, match="'unknown'; if that means missing, use `missing`"):
        bf.learn({"Age": cells})
    assert bf.learn({"Age": cells}, missing=["unknown"]).network["Age"].edges


@pytest.mark.parametrize(
    ("table", "weka", "seeds"),
    [("vote", (90.3, 94.9), 3), ("soybean", (93.1, 95.5), 1), ("credit-g", (75.4, 74.2), 3)],
)
def test_accuracy_is_near_wekas(table, weka, seeds):
    for learner, theirs in zip(("naive-bayes", "tan"), weka):
        runs = (
            bf.evaluate(
                corpus(f"tables/{table}.csv"), class_variable="class", learner=learner, seed=seed
            )
            for seed in range(seeds)
        )
        assert 100 * statistics.mean(run.accuracy for run in runs) >= theirs - 1.5


def test_cross_validation_learns_nothing_from_noise():
    noise = {f"X{number}": GENERATOR.random(120) for number in range(40)} | {"K": ["a", "b"] * 60}
    assert bf.evaluate(noise, class_variable="K", learner="naive-bayes", folds=4).accuracy < 0.62


def test_a_network_is_scored_on_new_rows():
    network = (
        bf.Network()
        .add("K", ["a", "b"], [0.5, 0.5])
        .add("X", ["p", "q"], [[0.8, 0.2], [0.2, 0.8]], parents=["K"])
    )
    result = bf.evaluate({"K": list("aab"), "X": list("pqq")}, network=network, class_variable="K")
    assert (result.accuracy, result.parameters) == (2 / 3, 3)
    assert result.log_loss == pytest.approx(-math.log(0.8 * 0.2 * 0.8) / 3)
    assert result.log_likelihood == pytest.approx(math.log(0.4 * 0.1 * 0.4) / 3)
    assert result.confusion == {"a": {"a": 1, "b": 1}, "b": {"a": 0, "b": 1}}


def test_the_classifier_passes_scikit_learns_checks():
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    from bnframe.sklearn import BayesianNetworkClassifier

    results = checks.check_estimator(BayesianNetworkClassifier(), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    frame = pd.DataFrame(TABLE).astype({"Country": "category"})
    fitted = BayesianNetworkClassifier().fit(frame.drop(columns="Old"), frame["Old"])
    assert fitted.score(frame.drop(columns="Old"), frame["Old"]) == 1


def test_a_question_mark_that_missing_made_a_state_is_named():
    with pytest.warns(bf.BnframeWarning, match=r"\? is a state of A"):
        network = bf.learn({"A": ["x", "?", "NA", "x"]}, missing=["NA"]).network
    assert network["A"].states == ("?", "x")
