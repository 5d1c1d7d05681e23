"""A network that keeps its counts: its credible intervals, its record, and its updates."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bnframe as bf
from support import EXAMPLES, FORMATS, posterior, quietly, told

COIN = {"Coin": ["heads"] * 7 + ["tails"] * 13}


def counted(rows, **keywords):
    return bf.learn(rows, keep_counts=True, **keywords).network


def test_one_row_of_a_table_has_the_interval_of_a_beta_distribution():
    answer = bf.query(counted(COIN), interval=0.8)
    expected = stats.beta(7.1, 13.1).ppf([0.1, 0.9])
    assert answer.intervals["Coin"]["heads"] == pytest.approx(tuple(expected), abs=0.02)
    assert answer["Coin"]["heads"] == pytest.approx(7.1 / 20.2)
    assert pickle.loads(pickle.dumps(answer)).to_dict() == answer.to_dict()
    assert answer.to_arrow().column_names[-2:] == ["low", "high"]


def test_a_regression_has_students_interval():
    truth = bf.Network().add("X", (), bf.gaussian(1e6, sd=1e3))
    truth = truth.add("Y", (), bf.gaussian(2, {"X": 1e-3}, sd=1), parents=["X"])
    rows = bf.sample(truth, 12)
    x, y, at = rows["X"].to_numpy(), rows["Y"].to_numpy(), 1.003e6
    line = stats.linregress(x, y)
    error = line.stderr * np.sqrt(x.var() + (at - x.mean()) ** 2)
    expected = line.intercept + line.slope * at + stats.t(10).ppf([0.05, 0.95]) * error
    answer = bf.query(counted(rows, structure=truth), evidence={"X": at}, interval=True)
    assert answer.intervals["Y"]["mean"] == pytest.approx(expected, abs=0.2 * error)
    assert answer.intervals["X"] == {"mean": (at, at), "sd": (0, 0)}


def test_intervals_cover_the_truth_as_often_as_they_say(credit):
    findings = {"evidence": {"Repays": "no", "Savings": credit["Savings"].states[0]}}
    names = ["Age", "Income", "RemainsEmployed", "Sector", "OwnsHome", "History"]
    truth = {name: posterior(credit, name, **findings) for name in names}
    covered = []
    for seed in range(40):
        learnt = counted(bf.sample(credit, 500, seed=seed), structure=credit)
        intervals = bf.query(learnt, names, interval=0.9, seed=seed, **findings).intervals
        for name in names:
            state = credit[name].states[0]
            covered.append(
                intervals[name][state][0] <= truth[name][state] <= intervals[name][state][1]
            )
    assert 0.85 <= np.mean(covered) <= 0.95


def test_blanks_widen_an_interval_and_an_intervention_needs_no_counts_of_its_own():
    rows = {"A": ["a", "b"] * 200, "B": (["x", "x", "y", "y"] + [None] * 12) * 25}
    low, high = bf.query(counted(rows, structure=[]), "B", interval=True).intervals["B"]["x"]
    assert (low, high) == pytest.approx(stats.beta(50, 50).ppf([0.05, 0.95]), abs=0.01)

    edited = counted(rows, structure=["A -> B"]).replace(tables={"A": [0.9, 0.1]})
    low, high = bf.query(edited, "B", do={"A": "a"}, interval=True).intervals["B"]["x"]
    assert (low, high) == pytest.approx(stats.beta(25, 25).ppf([0.05, 0.95]), abs=0.015)
    assert "take the numbers of A as exact" in told(bf.query, edited, "B", interval=True)[1]


def test_a_row_whose_cases_were_mostly_blank_has_a_wide_interval_even_after_an_update():
    rows = {"S": ["a"] * 1000 + ["b"] * 1000, "Y": ["no", "yes"] * 502 + [None] * 996}
    learnt = counted(rows, structure="S->Y")
    updated = quietly(bf.learn, {"S": ["a", "c"], "Y": ["no", "no"]}, structure=learnt, update=True)
    for network in (learnt, updated.network):
        found = bf.query(network, "Y", evidence={"S": "b"}, interval=True).intervals["Y"]["no"]
        assert found == pytest.approx(tuple(stats.beta(2, 2).ppf([0.05, 0.95])), abs=0.03)
    thin = quietly(bf.check, learnt, rows).thin_rows
    assert [(row.given, row.cases) for row in thin] == [({"S": "b"}, 4)]


def test_an_update_keeps_the_recorded_smoothing():
    old = counted(COIN, options={"smoothing": 3})
    for options, heads in (({}, 17 / 46), ({"smoothing": 0}, 14 / 40)):
        network = bf.learn(COIN, structure=old, update=True, options=options).network
        assert bf.query(network)["Coin"]["heads"] == pytest.approx(heads)


def test_counts_that_no_longer_fit_their_table_are_never_used(credit):
    learnt = counted(bf.sample(credit, 500), structure=credit)
    for edited in (learnt.reverse_arc("Age", "Income"), learnt.remove_arc("Age", "Income")):
        assert "Income" in told(bf.query, edited, "Income", interval=True)[1]
    renamed = learnt.rename({"Age": "Years"}).rename_states("Income", {"high": "large"})
    assert bf.query(renamed, "Repays", interval=True).intervals == (
        bf.query(learnt, "Repays", interval=True).intervals
    )
    anew = bf.learn(bf.sample(credit, 50), structure=learnt).network
    assert (anew.properties, anew["Age"].properties) == (
        credit.properties,
        credit["Age"].properties,
    )


@pytest.mark.parametrize(
    ("place", "number"), [(3, "1e308"), (4, "1e200"), (6, "-1"), (6, "1e300"), (7, "1e200")]
)
def test_moments_that_no_rows_could_have_are_never_used(place, number):
    rows = {"X": [0.5, 1.5, 2.5, 4.5], "Y": [1.5, 2.5, 5.5, 6.5]}
    learnt = quietly(counted, rows, structure=["X -> Y"], continuous=True)
    numbers = learnt["Y"].properties["counts"].split()
    numbers[place] = number
    damaged = replace(learnt["Y"], properties={"counts": " ".join(numbers)})
    network = learnt.replace(variables=[learnt["X"], damaged])
    assert "Y has no counts that fit" in told(bf.learn, rows, structure=network, update=True)[1]


@pytest.mark.parametrize(("rows", "counts"), [("1e-320", "7.1 13.1"), ("20", "7.1e300 13.1e300")])
def test_counts_of_an_absurd_size_are_never_used(rows, counts):
    learnt = counted(COIN)
    network = learnt.replace(
        variables=[replace(learnt["Coin"], properties={"counts": counts})],
        properties={**learnt.properties, "rows": rows},
    )
    updated = quietly(bf.learn, COIN, structure=network, update=500).network
    assert updated.table("Coin") == pytest.approx([0.35, 0.65], abs=0.01)


def test_inferred_counts_get_a_warning(credit):
    rows = bf.sample(credit, 300).drop_columns("RemainsEmployed")
    learnt = quietly(counted, rows, structure=credit, options={"restarts": 0, "tolerance": 1e-3})
    assert "too narrow" in told(bf.query, learnt, "Repays", interval=True)[1]
    assert bf.query(learnt, "Income", interval=True).intervals


@pytest.mark.parametrize("format", [*FORMATS, "xlsx"])
def test_the_counts_come_back_from_a_file_or_their_loss_is_reported(format):
    learnt = counted({"A": list("aab"), "B": list("xyy")}, structure=["A -> B"])
    losses = quietly(bf.save, learnt, "net", format=format)
    loaded = quietly(bf.load, "net", format=format)
    if any(loss.what == "properties" for loss in losses):
        with pytest.raises(bf.DeclinedError, match="this network has none"):
            bf.query(loaded, interval=True)
    else:
        assert (
            bf.query(loaded, interval=True).intervals == bf.query(learnt, interval=True).intervals
        )


def test_the_record_and_the_command(cli, credit):
    bf.sample(credit, 400, out="rows.csv")
    cli("learn", "rows.csv", "net.bif", "--class", "Repays", "--keep-counts")
    record = {"rows": "400", "learner": "tan", "smoothing": "0.1", "class": "Repays"}
    assert bf.load("net.bif").properties == record

    def width(*flags):
        low, high = cli("query", "net.bif", *flags, "--json").json["intervals"]["Repays"]["yes"]
        return high - low

    assert width("--interval", "Repays") == width("Repays", "--interval", "0.9")
    assert width("Repays", "--interval=0.5") == width("Repays", "--interval", "50%") < 0.04
    assert "90% credible intervals" in cli("query", "net.bif", "Repays", "--interval").out
    for flags, complaint in (
        ([EXAMPLES / "credit.bif", "--interval"], "learn --keep-counts"),
        (["net.bif", "--interval", "90"], "between 0 and 1"),
        (["net.bif", "--interval", "-b", "sampling"], "needs an exact backend"),
        (["net.bif", "--interval", "--fixed", "Repays=0.5,0.5"], "fixed distribution"),
    ):
        assert complaint in cli("query", *flags).err


@pytest.mark.parametrize("name", ["credit.bif", "crop.net"])
def test_updates_in_turn_equal_learning_from_all_the_rows(name):
    truth = bf.load(EXAMPLES / name)
    rows = bf.sample(truth, 900)
    network = counted(rows.slice(0, 300), structure=truth)
    for start in (300, 600):
        network = bf.learn(rows.slice(start, 300), structure=network, update=True).network
    at_once = counted(rows, structure=truth, options={"unbiased": False})
    assert not bf.diff(network, at_once, tolerance=1e-7).differences
    assert network.properties["rows"] == "900"


def test_an_update_takes_a_new_category(cli):
    old = {"Shop": ["a", "a", "b", "b"], "Sold": ["y", "n", "y", "y"], "Pay": [1.0, 2.0, 5.0, 7.5]}
    new = {"Shop": ["c", " C", "a", "c"], "Sold": ["y", "maybe", "n", "y"], "Pay": [9, 8, 3, 7.0]}
    keywords = {
        "structure": ["Shop -> Sold", "Shop -> Pay"],
        "continuous": True,
        "numeric": ["Pay"],
    }
    network = counted(old, **keywords)
    result, said = told(bf.learn, new, structure=network, update=4)
    assert "Shop has gained" in said
    assert "Sold has gained 'maybe'" in said
    updated = result.network
    shop = updated["Shop"].states[2]
    assert (shop.lower(), len(updated["Shop"].states)) == ("c", 3)
    assert bf.query(updated, "Shop")["Shop"][shop] == pytest.approx(3.1 / 8.3)
    answer = bf.query(updated, evidence={"Shop": shop})
    assert answer["Sold"] == pytest.approx({"n": 0.1 / 3.3, "y": 2.1 / 3.3, "maybe": 1.1 / 3.3})
    assert (answer["Pay"].mean, answer["Pay"].sd) == pytest.approx((8, np.std([9, 8, 7])))

    as_missing = quietly(bf.learn, new, structure=network, update=4, unknown="missing").network
    assert as_missing["Shop"].states == ("a", "b")
    with pytest.raises(bf.OptionError, match="Sold has no numbers for the new state"):
        bf.learn(new, structure=network, update=4, freeze=["Sold"])
    with pytest.raises(bf.DataError, match="is not a state of Shop"):
        bf.learn(new, structure=bf.learn(old, **keywords).network, update=4)


def test_a_new_category_keeps_the_record_of_the_rows_that_had_no_blank():
    old = {
        "Shop": ["a", "a", "a", "b", "b", "b", "b"],
        "Sold": ["y", "n", None, "y", "y", "n", None],
        "Pay": [1.0, 2.0, None, 5.0, 7.5, 6.0, None],
    }
    new = {"Shop": ["c", "c", "a", "c"], "Sold": ["y", "maybe", "n", "y"], "Pay": [9, 8, 3, 7.0]}
    arcs = ["Shop -> Sold", "Shop -> Pay"]
    network = counted(old, structure=arcs, continuous=True, numeric=["Pay"])
    updated = quietly(bf.learn, new, structure=network, update=True).network
    for name in ("Sold", "Pay"):
        seen = [float(cases) for cases in updated[name].properties["seen"].split()]
        assert seen == pytest.approx([3, 3, 3])


def test_update_with_or_without_a_number(cli, credit):
    bf.sample(credit, 100, out="rows.csv")
    cli("learn", "rows.csv", "old.json", "--keep-counts")
    for flags, rows in ((["--update"], "200"), (["--update", "1e3"], "1100")):
        assert cli("learn", "rows.csv", "new.json", *flags, "--structure", "old.json").status == 0
        assert bf.load("new.json").properties["rows"] == rows
    run = cli("learn", "rows.csv", "new.json", "--structure", EXAMPLES / "credit.bif", "--update")
    assert "has kept no counts" in run.err
