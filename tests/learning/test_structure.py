import itertools
import math
import os
import subprocess

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import bnframe as bf
from support import BNFRAME, corpus, quietly, random_network, standard

SEARCHES = ["boss", "hill-climb", "pc", "structural-em"]
SMALL = {"A": list("xxxxyyyyyzzz"), "B": list("ppqppqqqqpqq"), "C": list("uuvuuvvvuuuv")}
BNLEARN = {
    "bic": -36.8941926393,
    "aic": -34.2272060654,
    "bdeu": -38.2384439285,
    "k2": -31.8758329104,
    "loglik": -23.2272060654,
}


@pytest.fixture(scope="module")
def rows(credit):
    return bf.sample(credit, 40_000, seed=1)


@pytest.mark.parametrize("score", BNLEARN)
def test_scores_equal_bnlearns(score):
    """The figures are from bnlearn 5.1's score(), with `bde` at iss = 1 for BDeu."""
    result = bf.learn(SMALL, structure="A -> C, B -> C, A -> B", score=score)
    assert result.score == pytest.approx(BNLEARN[score], abs=1e-9)


@pytest.mark.parametrize("learner", SEARCHES)
def test_the_true_class_is_found(learner, rows, credit):
    options = {"tabu": 10, "restarts": 10} if learner == "hill-climb" else {}
    result = bf.learn(rows, learner=learner, options=options)
    assert bf.diff(result.network, credit).structural_hamming_distance == 0
    assert [set(arc) for arc in result.undecided] == [{"Age", "Income"}]


@pytest.mark.parametrize("seed", range(3))
def test_the_default_search_reaches_the_best_of_all_graphs(seed):
    network = random_network(
        {"A": [], "B": [], "C": ["A", "B"], "D": ["C", "A"]}, dict.fromkeys("ABCD", 3), seed
    )
    rows = bf.sample(network, 1500)
    codes = {name: rows[name].combine_chunks().indices.to_numpy() for name in network}

    def bic(child, parents):
        counts = np.zeros([3] * (len(parents) + 1))
        np.add.at(counts, tuple(codes[name] for name in (*parents, child)), 1)
        shares = counts / np.maximum(counts.sum(-1, keepdims=True), 1)
        return (counts * np.log(np.where(counts, shares, 1))).sum() - math.log(1500) * 3 ** len(
            parents
        )

    def best(order):
        return sum(
            max(bic(v, s) for n in range(k + 1) for s in itertools.combinations(order[:k], n))
            for k, v in enumerate(order)
        )

    assert bf.learn(rows).score == pytest.approx(max(map(best, itertools.permutations("ABCD"))))


@pytest.mark.parametrize("seed", range(3))
def test_on_alarm_the_default_search_passes_the_true_graph(seed):
    rows = bf.sample(standard("alarm"), 5000, seed=seed)
    rows = rows.select(np.random.default_rng(seed).permutation(rows.column_names).tolist())
    assert bf.learn(rows).score > bf.learn(rows, structure=standard("alarm")).score


@pytest.mark.parametrize("learner", [*SEARCHES, "chow-liu"])
def test_constraints_hold(learner, rows):
    settings = {
        "require": ["Savings -> Sector"],
        "forbid": [("Age", "Income")],
        "tiers": [["Repays"], ["Income", "History"]],
        "max_parents": 1,
    }
    network = bf.learn(rows[:5000], learner=learner, **settings).network
    assert ("Savings", "Sector") in network.arcs
    assert {("Age", "Income"), ("Income", "Repays"), ("History", "Repays")}.isdisjoint(network.arcs)
    assert max(len(variable.parents) for variable in network.values()) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"require": ["A -> B", "B -> A"]}, "cycle"),
        ({"require": ["A -> B"], "tiers": [["B"], ["A"]]}, "both required and ruled out"),
        ({"forbid": ["A -> D"]}, "unknown variable 'D'"),
        ({"learner": "tan"}, "`class_variable`"),
        ({"learner": "em"}, "`structure`"),
        ({"learner": "hill-climb", "hidden": {"H": 2}}, 'use `learner="structural-em"`'),
        ({"hidden": {"A": 2}}, "has a column"),
        ({"structure": "A -> B", "update": 5}, "give a network"),
        ({"structure": "A -> B -> A"}, "cycle"),
    ],
)
def test_jobs_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.learn(SMALL, **settings)


def test_pc_ignores_the_order_of_the_columns():
    rows = bf.sample(standard("insurance"), 400)
    first, second = (
        bf.learn(each, learner="pc").network
        for each in (rows, rows.select(rows.column_names[::-1]))
    )
    assert set(first.arcs) == set(second.arcs)


def test_chow_liu_and_tan_find_their_trees():
    tree = {"A": [], "B": ["A"], "C": ["A"], "D": ["C"]}
    for learner, parents in (
        ("chow-liu", tree),
        ("tan", {"K": []} | {n: ["K", *own] for n, own in tree.items()}),
    ):
        truth = random_network(parents, dict.fromkeys(parents, 4))
        learnt = bf.learn(
            bf.sample(truth, 20_000), learner=learner, class_variable=next(iter(parents))
        ).network
        assert nx.utils.edges_equal(nx.Graph(learnt.arcs).edges, nx.Graph(truth.arcs).edges)


def test_ties_break_the_same_under_every_hash_seed():
    command = [*BNFRAME, "learn", corpus("cases/ties.csv"), "-", "--to", "json"]
    assert (
        len(
            {
                subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed})
                for seed in "12"
            }
        )
        == 1
    )
    result = bf.learn(corpus("cases/ties.csv"))
    assert (round(result.score, 4), "Noise" in result.network) == (-832.5585, True)


@pytest.mark.parametrize("states", [2, None])
def test_structural_em_places_a_hidden_cause(states):
    network = bf.learn(corpus("cases/credit.csv"), hidden={"H": states}).network
    assert {("H", "History"), ("H", "Savings"), ("H", "OwnsHome")} <= set(network.arcs)
    assert len(network["H"].states) == 2


def test_bootstrap_confidence_tells_strong_arcs_from_forced_ones(rows):
    result = bf.learn(rows[:400], learner="chow-liu", bootstrap=30)
    shares = sorted(result.confidence.values())
    assert shares[0] < 0.9 < shares[-1]
    parent, child = max(result.confidence, key=result.confidence.get)
    assert result.network[child].properties[f"confidence:{parent}"] == "1"


def test_a_time_limit_returns_a_network_and_says_so(rows):
    with pytest.warns(bf.BnframeWarning, match="time limit"):
        assert not bf.learn(rows, time_limit=0).converged


def test_counting_by_bits_and_by_weighted_rows_agree(rows):
    weighted = rows.append_column("w", pa.array(np.ones(len(rows))))
    first = bf.learn(rows, learner="hill-climb")
    second = quietly(bf.learn, weighted, learner="hill-climb", weights="w")
    assert (first.network, first.score) == (second.network, second.score)


def test_structural_em_resumes_from_the_best_graph_in_its_checkpoint(rows, monkeypatch):
    monkeypatch.setattr("bnframe.learning.monitor._BETWEEN_SAVES", 0)
    visible = rows[:2000].drop_columns("RemainsEmployed")
    settings = {"hidden": {"H": 2}, "checkpoint": "state"}
    first, resumed = (bf.learn(visible, **settings) for _ in range(2))
    assert "resumed from state" in resumed.notes
    assert first.trace[0] < first.trace[-1] <= resumed.trace[0] + 1e-6


def test_a_learner_that_keeps_no_checkpoint_says_so(rows):
    with pytest.warns(bf.BnframeWarning, match="boss keeps no checkpoint"):
        bf.learn(rows[:100], checkpoint="state")
