"""The exact search, averaged networks, model strings, allowed arcs, and plugins' parts."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import bnframe as bf
from bnframe import testing
from bnframe.plugin import hookimpl, register
from hybrid_networks import random_hybrid
from support import EXAMPLES, quietly, random_network, standard, told

FIVE = {"A": [], "B": ["A"], "C": ["A", "B"], "D": ["C"], "E": ["B", "D"]}


def best_by_enumeration(rows, is_allowed=lambda child, parents: True, **keywords):
    """Every graph fits some order, in which each variable may take any set of those before it."""
    names = rows.column_names
    empty = quietly(bf.learn, rows, structure=[], **keywords).score
    gains = {}
    for child in names:
        others = [name for name in names if name != child]
        for size in range(len(names)):
            for parents in itertools.combinations(others, size):
                if is_allowed(child, parents):
                    arcs = [(parent, child) for parent in parents]
                    score = quietly(bf.learn, rows, structure=arcs, **keywords).score
                    gains[child, frozenset(parents)] = score - empty

    def best(child, earlier):
        fitting = [g for (c, parents), g in gains.items() if c == child and parents <= set(earlier)]
        return max(fitting, default=-np.inf)

    orders = itertools.permutations(names)
    return empty + max(sum(best(c, order[:k]) for k, c in enumerate(order)) for order in orders)


@pytest.mark.parametrize(("seed", "score"), [(0, "bic"), (1, "aic"), (2, "bdeu"), (3, "k2")])
def test_the_exact_search_equals_enumeration_on_five_variables(seed, score):
    network = random_network(FIVE, dict(zip(FIVE, [2, 3, 2, 3, 2])), seed, zeros=0.3)
    rows = bf.sample(network, 300, seed=seed)
    found = bf.learn(rows, learner="exact", score=score)
    assert found.score == pytest.approx(best_by_enumeration(rows, score=score), abs=1e-7)


def test_the_exact_search_keeps_to_constraints_and_takes_numbers():
    rows = bf.sample(random_network(FIVE, dict.fromkeys(FIVE, 2), zeros=0.3), 2000)

    def is_allowed(child, parents):
        has_required = child != "A" or "E" in parents
        return len(parents) <= 1 and has_required and (child, parents) != ("D", ("C",))

    found = bf.learn(rows, learner="exact", max_parents=1, require="E->A", forbid="C->D")
    assert found.score == pytest.approx(best_by_enumeration(rows, is_allowed), abs=1e-7)

    rows = bf.sample(random_hybrid(0, discrete=1, continuous=3), 500)
    best = best_by_enumeration(rows, lambda c, parents: c != "D0" or not parents, continuous=True)
    assert bf.learn(rows, learner="exact", continuous=True).score == pytest.approx(best, abs=1e-6)


def test_the_exact_search_finds_what_no_single_arc_shows_and_says_how_boss_did():
    bits = np.random.default_rng(0).integers(2, size=(14, 1000))
    bits[13] = bits[0] ^ bits[5] ^ bits[12]
    rows = {f"V{number}": column for number, column in enumerate(bits)}
    exact, boss = bf.learn(rows, learner="exact"), bf.learn(rows)
    assert len(exact.network.arcs) >= 3
    assert exact.notes == [
        f"this graph scores {exact.score - boss.score:,.3f} more than that of boss"
    ]
    assert exact.score - boss.score > 600


@pytest.mark.parametrize("name", ["asia", "sachs", "child"])
def test_the_exact_search_is_never_below_boss(name):
    rows = bf.sample(standard(name), 500)
    assert bf.learn(rows, learner="exact").score >= bf.learn(rows).score - 1e-7


def test_the_exact_search_refuses_too_much_and_keeps_the_time_limit():
    bits = np.random.default_rng(0).integers(2, size=(25, 50))
    rows = {f"V{number}": column for number, column in enumerate(bits)}
    twenty = dict(list(rows.items())[:20])
    for table, keywords, complaint in (
        (rows, {}, "at most 24 variables"),
        (twenty, {"max_memory": "10MiB"}, "raise `max_memory`"),
        (twenty, {"score": "bdeu"}, "lower `max_parents`"),
    ):
        with pytest.raises(bf.TooLargeError, match=complaint):
            bf.learn(table, learner="exact", **keywords)
    result, said = told(bf.learn, twenty, learner="exact", time_limit=0)
    assert (result.converged, "time limit" in said) == (False, True)


def test_the_bootstrap_gives_directions_and_the_arcs_that_the_best_graph_lacks(credit, cli):
    bf.sample(credit, 400, out="rows.csv")
    result = bf.learn("rows.csv", bootstrap=20, learner="hill-climb")
    own = {
        (arc.parent, arc.child): arc.confidence for arc in result.bootstrap_arcs if arc.in_network
    }
    assert own == result.confidence
    assert set(own) == set(result.network.arcs)
    others = [arc for arc in result.bootstrap_arcs if not arc.in_network]
    assert others
    assert all(arc.confidence > 0 and arc.direction >= 0.5 for arc in others)
    assert "(not in the network)" in cli("learn", "rows.csv", "n.bif", "--bootstrap", 20).out

    rows = bf.sample(bf.load(EXAMPLES / "crop.net"), 3000).select(["Harvest", "Price"])
    [open_arc] = bf.learn(rows, bootstrap=5, continuous=True).bootstrap_arcs
    [told_arc] = bf.learn(
        rows, bootstrap=5, continuous=True, tiers=["Price", "Harvest"]
    ).bootstrap_arcs
    assert (open_arc.direction, told_arc.direction, told_arc.parent) == (0.5, 1, "Price")


@pytest.mark.parametrize("threshold", [True, 0.05, 0.3, 1])
def test_the_averaged_network_has_the_arcs_that_enough_samples_have(credit, threshold):
    rows = bf.sample(credit, 300, seed=4)
    keywords = {"learner": "hill-climb", "require": "Sector->Savings", "forbid": "Age->Income"}
    result = bf.learn(rows, bootstrap=20, average=threshold, **keywords)
    least = 0.5 if threshold is True else threshold
    assert all(arc.in_network == (arc.confidence >= least) for arc in result.bootstrap_arcs)
    assert ("Sector", "Savings") in result.network.arcs
    assert ("Age", "Income") not in result.network.arcs
    refitted = bf.learn(rows, structure=result.network)
    assert (result.score, result.log_likelihood) == pytest.approx(
        (refitted.score, refitted.log_likelihood)
    )


def test_averaging_an_undecided_chain_makes_no_v_structure(cli):
    network = bf.Network().add("V0", ["a", "b"], [0.5, 0.5])
    for number in range(1, 6):
        table = [[0.85, 0.15], [0.15, 0.85]]
        network = network.add(f"V{number}", ["a", "b"], table, parents=[f"V{number - 1}"])
    rows = bf.sample(network, 2000).select(["V3", "V0", "V5", "V1", "V4", "V2"])
    result = bf.learn(rows, bootstrap=10, average=True)
    assert nx.is_arborescence(result.network.to_networkx())
    assert len(result.undecided) == 5
    with pytest.raises(bf.OptionError, match="needs samples"):
        bf.learn(rows, average=True)


@pytest.mark.parametrize(
    "text",
    [
        "[A][B|A][C|A:B][D|C][E|B:D]",
        " [E | B : D]\n  [D|C] [C|A:B]\r\n[B|A][A]\n",
        '[1] "[A][B|A][C|A:B][D|C][E|B:D]"\n',
    ],
)
def test_a_model_string_goes_wherever_arcs_do(text, cli):
    network = random_network(FIVE, dict.fromkeys(FIVE, 2))
    bf.sample(network, 100, out="rows.csv")
    Path("model.txt").write_text(text)
    for given in (text, "model.txt"):
        for flag in ("--structure", "--require"):
            run = cli("learn", "rows.csv", "out.json", flag, given, "--max-parents", 2, "--json")
            assert set(network.arcs) <= set(map(tuple, run.json["arcs"]))
            assert flag == "--require" or len(run.json["arcs"]) == len(network.arcs)
        assert bf.evaluate("rows.csv", structure=given, folds=2).parameters == network.parameters


@pytest.mark.parametrize(
    "text",
    [
        "[A][B|A",
        "[A][B|]",
        "[A][B|A][B]",
        "[A][B|A|C]",
        "[A|B][B|A]",
        "[B|A,C]",
        "A <-> B",
        "dag { A -> B }",
    ],
)
def test_a_bad_model_string_is_refused(text):
    with pytest.raises(bf.BnframeError, match=r"model string|cycle|arcs are written"):
        bf.learn({"A": list("aab"), "B": list("xyy")}, structure=text)


def test_a_misspelt_variable_with_no_arc_is_noticed(credit):
    _, said = told(bf.learn, bf.sample(credit, 50), structure="[Agee][Income|Sector][Sector]")
    assert "Agee has no column, so it is taken to be hidden; did you mean 'Age'?" in said


def test_a_model_string_over_time_and_allowed_arcs_over_time():
    rows = bf.sample(bf.load(EXAMPLES / "umbrella.xdsl"), 20, steps=50)
    keys = {"time": "step", "sequence": "sequence"}
    given = bf.learn(rows, structure="[Rain[0]][Rain[1]|Rain[0]][Umbrella[1]|Rain[1]]", **keys)
    allowed = bf.learn(rows, only=["Rain -> Rain", "Rain[1] -> Umbrella[1]"], **keys)
    assert set(given.network.arcs) == set(allowed.network.arcs) >= {("Rain[0]", "Rain[1]")}


@pytest.mark.parametrize("learner", ["boss", "hill-climb", "exact", "pc", "chow-liu"])
def test_only_allowed_arcs_are_learnt(credit, learner, cli):
    bf.sample(credit, 3000, out="rows.csv")
    Path("arcs.csv").write_text("from,to\nIncome,Age\nRemainsEmployed,History\n")
    flags = ["--only", "arcs.csv", "--only", "Age->Repays", "--require", "Sector->OwnsHome"]
    content = cli("learn", "rows.csv", "out.json", "-l", learner, *flags, "--json").json
    sure = {("Income", "Age"), ("RemainsEmployed", "History"), ("Sector", "OwnsHome")}
    assert sure <= set(map(tuple, content["arcs"])) <= sure | {("Age", "Repays")}
    assert content["undecided"] == []


@dataclass(frozen=True)
class WithPrior:
    """No fit at all: only a prior, which likes two arcs."""

    def score(self, counts):
        liked = {("Savings", "Age"), ("Sector", "Age")}
        return np.array(
            [sum(9 if (p, counts.child) in liked else -1 for p in own) for own in counts.parents],
            float,
        )


@dataclass(frozen=True)
class Credulous:
    def test(self, counts):
        return 1.0, 0.0


@dataclass(frozen=True)
class Broken:
    def test(self, counts):
        return 0.5


class Plugin:
    @hookimpl
    def bnframe_scores(self):
        return {"prior": WithPrior}

    @hookimpl
    def bnframe_tests(self):
        return {"credulous": Credulous, "broken": Broken}


@pytest.mark.parametrize("learner", ["boss", "hill-climb", "exact", "structural-em"])
def test_a_plugins_score_can_hold_a_prior_over_arcs(credit, learner):
    register(Plugin())
    result = bf.learn(bf.sample(credit, 50), score="prior", learner=learner)
    assert (set(result.network.arcs), result.score) == ({("Savings", "Age"), ("Sector", "Age")}, 18)


def test_a_plugins_test_serves_pc_and_check(credit):
    register(Plugin())
    rows = bf.sample(credit, 2000)
    result = bf.learn(rows, test="credulous")
    assert (result.learner, result.network.arcs) == ("pc", [])
    assert bf.check(result.network, rows, test="credulous").violations == []
    assert bf.check(result.network, rows).violations != []
    assert "had no effect" in told(bf.learn, rows, test="g", learner="boss")[1]
    with pytest.raises(bf.PluginError, match="must return a p-value and a statistic"):
        bf.learn(rows, test="broken")
    with pytest.raises(bf.DeclinedError, match="does not take continuous variables"):
        bf.learn(bf.sample(bf.load(EXAMPLES / "crop.net"), 50), test="credulous", continuous=True)
    assert [testing.check(name).passed for name in ("g", "semiparametric", "credulous")] == [
        True,
        True,
        False,
    ]
