"""Learning from rows in which an experiment set some variables."""

import math

import numpy as np
import pandas as pd
import pytest

import bnframe as bf
from support import quietly, random_network, standard, told

CHAIN = random_network({"A": [], "B": ["A"], "C": ["B"]}, dict.fromkeys("ABC", 2), 3).replace(
    tables={"B": [[0.9, 0.1], [0.2, 0.8]], "C": [[0.8, 0.2], [0.1, 0.9]]}
)
LINE = (
    bf.Network()
    .add("A", (), bf.gaussian(0, sd=1))
    .add("B", (), bf.gaussian(1, {"A": 2}, sd=1), parents=["A"])
    .add("C", (), bf.gaussian(0, {"B": -1}, sd=1), parents=["B"])
)
SMALL = {
    "A": ["y", "y", "n", "n", "y", "y", "n"],
    "B": ["y", "n", "n", "y", "y", "y", "y"],
    "Set": ["", "", "", "B", "B", "A", "A, B"],
}


def experiments(network, names, rows=1000):
    """Observed rows, and as many for each value of each of these variables."""
    frames = [bf.sample(network, rows).to_pandas().assign(Set="")]
    for name in names:
        for value in network[name].states or (-2.0, 3.0):
            drawn = bf.sample(network, rows, do={name: value}, seed=len(frames))
            frames.append(drawn.to_pandas().assign(Set=name))
    return pd.concat(frames, ignore_index=True)


def test_a_row_is_left_out_of_the_counts_of_what_was_set_and_of_no_other():
    result = bf.learn(SMALL, structure=["A -> B"], intervened="Set", options={"smoothing": 0})
    assert bf.query(result.network)["A"]["y"] == pytest.approx(3 / 5)
    assert bf.query(result.network, evidence={"A": "y"})["B"]["y"] == pytest.approx(2 / 3)
    assert bf.query(result.network, evidence={"A": "n"})["B"]["y"] == 0
    log_likelihood = math.log((3 / 5) ** 3 * (2 / 5) ** 2 * (2 / 3) ** 2 * (1 / 3))
    assert (result.rows, result.log_likelihood) == (7, pytest.approx(log_likelihood))
    assert result.score == pytest.approx(log_likelihood - 3 * math.log(7) / 2)


@pytest.mark.parametrize("learner", ["boss", "exact", "structural-em"])
def test_experiments_on_each_variable_orient_all_of_asia(learner):
    asia = standard("asia")
    rows = experiments(asia, asia, rows=2000)
    result = bf.learn(rows, intervened="Set", learner=learner)
    assert (set(result.network.arcs), result.undecided) == (set(asia.arcs), [])

    observed = bf.learn(bf.sample(asia, 100_000))
    left_open = [{"asia", "tub"}, {"smoke", "lung"}, {"smoke", "bronc"}]
    assert set(map(frozenset, observed.undecided)) == set(map(frozenset, left_open))


@pytest.mark.parametrize("network", [CHAIN, LINE], ids=["tables", "gaussians"])
@pytest.mark.parametrize("learner", ["boss", "hill-climb", "exact"])
def test_an_experiment_orients_only_the_arcs_that_it_decides(network, learner):
    keywords = {"intervened": "Set", "continuous": network is LINE, "learner": learner}
    middle = bf.learn(experiments(network, "B"), **keywords)
    assert (set(middle.network.arcs), middle.undecided) == ({("A", "B"), ("B", "C")}, [])
    last = bf.learn(experiments(network, "C"), **keywords)
    assert ("B", "C") in last.network.arcs
    assert list(map(set, last.undecided)) == [{"A", "B"}]


def test_gaussians_are_fitted_to_the_rows_that_left_them_alone():
    rows = experiments(LINE, "B", rows=200)
    learnt = bf.learn(rows, structure=LINE, intervened="Set").network
    alone = rows[rows.Set == ""]
    assert learnt.distribution("B").coefficients == pytest.approx(
        np.polyfit(alone.A, alone.B, 1)[0]
    )
    assert learnt.distribution("C").coefficients == pytest.approx(np.polyfit(rows.B, rows.C, 1)[0])


@pytest.mark.parametrize(("network", "learner"), [(CHAIN, "em"), (CHAIN, "gradient"), (LINE, "em")])
def test_with_blanks_the_likelihood_is_that_of_each_row_under_its_own_intervention(
    network, learner
):
    rows = experiments(network, "B", rows=60).astype(object)
    rows.loc[::3, "A"] = rows.loc[1::4, "C"] = rows.loc[:20, "B"] = None
    options = {"smoothing": 0} if network is CHAIN else {}
    result = bf.learn(rows, structure=network, intervened="Set", learner=learner, options=options)

    def log_likelihood(candidate):
        total = 0
        for row in rows.to_dict("records"):
            do = {"B": row.pop("B")} if row.pop("Set") else {}
            total += bf.query(candidate, "A", evidence=row, do=do).log_evidence
        return total

    assert result.log_likelihood == pytest.approx(log_likelihood(result.network))
    assert result.log_likelihood > log_likelihood(network)


@pytest.mark.parametrize(
    "texts",
    [
        ["none", "-", None, "b", " B ", "do(A)", "B;A"],
        ["NA", "?", "observational", "do(B)", "B,", "A", "do(A, B)"],
        ["", "", "", "B", "B", "A", "do(A) + do(B)"],
        ["", "", "", "B", "B", "A", "A B"],
    ],
)
def test_the_column_as_people_type_it(texts):
    keywords = {"structure": ["A -> B"], "intervened": "set"}
    assert (
        bf.learn(SMALL | {"Set": texts}, **keywords).network == bf.learn(SMALL, **keywords).network
    )


def test_weights_the_bootstrap_and_kept_counts_know_of_the_experiments():
    rows = experiments(CHAIN, "B")
    counted = rows.astype(str).value_counts().rename("n").reset_index()
    result = bf.learn(counted, weights="n", intervened="Set", bootstrap=10, keep_counts=True)
    assert result.score == pytest.approx(bf.learn(rows, intervened="Set").score)
    assert [arc.direction for arc in result.bootstrap_arcs if arc.in_network] == [1, 1]
    totals = {
        name: sum(map(float, variable.properties["counts"].replace(";", "").split()))
        for name, variable in result.network.items()
    }
    assert totals == pytest.approx({"A": 3000.2, "B": 1000.4, "C": 3000.4})


@pytest.mark.parametrize(
    ("change", "keywords", "complaint"),
    [
        ({"Set": ["", "", "C", "", "", "", ""]}, {}, "row 3, column Set: 'C' is not a variable"),
        ({"Set": ["B=y"] * 7}, {}, "give only its name there"),
        ({"B": ["y", "n", "n", None, "y", "y", "y"]}, {}, "B was set in rows that have no value"),
        ({}, {"learner": "pc"}, "pc cannot tell experiments from observations"),
        ({}, {"intervened": "Sett"}, "did you mean 'Set'"),
        ({}, {"lags": 1}, "cannot be used in learning from sequences"),
    ],
)
def test_bad_experiments_are_refused(change, keywords, complaint):
    with pytest.raises(bf.BnframeError, match=complaint):
        quietly(bf.learn, SMALL | change, **{"intervened": "Set"} | keywords)


def test_experiments_that_tell_nothing_get_a_warning():
    assert "names no variable" in told(bf.learn, SMALL | {"Set": [""] * 7}, intervened="Set")[1]
    assert "every row sets B" in told(bf.learn, SMALL | {"Set": ["B"] * 7}, intervened="Set")[1]


def test_effect_and_check_leave_out_the_rows_of_experiments():
    rows = experiments(CHAIN, "B")[::-1]
    learnt = bf.learn(rows, intervened="Set").network
    observed = bf.effect(CHAIN, "A", "C", data=rows[rows.Set == ""], bootstrap=0)
    for network, keywords in ((learnt, {}), (CHAIN, {"intervened": "Set"})):
        found, said = told(bf.effect, network, "A", "C", data=rows, bootstrap=0, **keywords)
        assert (found, said) == (observed, "2,000 rows from experiments, as Set says: left out")
        checked = quietly(bf.check, network, rows, **keywords)
        assert (checked.rows, checked.drift, checked.violations) == (1000, [], [])
        assert min(each.row for each in checked.outliers) > 2000
