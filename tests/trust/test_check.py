"""`check`: false alarms, planted faults, and bnlearn's figures."""

import math

import numpy as np
import pytest
from scipy import stats

import bnframe as bf
from bnframe.checking.holm import holm
from bnframe.hooks.registry import registry
from hybrid_networks import random_hybrid
from support import EXAMPLES, posterior, quietly, run_r, standard, told

YES_NO = ["yes", "no"]


def test_rows_from_alarm_itself_seldom_raise_an_alarm():
    alarm = standard("alarm")
    checks = [bf.check(alarm, bf.sample(alarm, 1000, seed=seed), top=0) for seed in range(20)]
    assert sum(bool(each.violations) for each in checks) <= 2
    assert sum(bool(each.drift) for each in checks) <= 1
    assert checks[0].tests > 900


@pytest.mark.parametrize(
    "arc", [("HR", "HRBP"), ("LVEDVOLUME", "PCWP"), ("TPR", "BP"), ("VENTALV", "ARTCO2")]
)
def test_a_strong_arc_that_is_removed_is_named_first(arc):
    alarm = standard("alarm")
    found = bf.check(alarm.remove_arc(*arc), bf.sample(alarm, 5000), top=0)
    assert set(found.violations[0].between) == set(arc)
    assert " and ".join(found.violations[0].between) in found.sentences[0]


def test_numbers_seldom_raise_an_alarm_and_a_missing_arc_does():
    checks = []
    for seed in range(20):
        network = random_hybrid(seed, discrete=2, continuous=4)
        checks.append(bf.check(network, bf.sample(network, 500, seed=seed), top=0))
    assert sum(bool(each.violations) for each in checks) <= 3
    assert sum(bool(each.drift) for each in checks) <= 1

    crop = bf.load(EXAMPLES / "crop.net")
    found = bf.check(quietly(crop.remove_arc, "Price", "Sales"), bf.sample(crop, 500))
    assert set(found.violations[0].between) == {"Price", "Sales"}


def test_an_unobserved_parent_is_stood_in_for(credit):
    rows = bf.sample(credit, 5000).drop_columns("RemainsEmployed")
    found, said = told(bf.check, credit, rows)
    assert (found.violations, said) == (
        [],
        "no row has RemainsEmployed: taken as unobserved",
    )
    assert [arc.strength is None for arc in found.arcs] == [False] + [True] * 7

    wrong = quietly(bf.check, credit.remove_arc("Income", "Repays"), rows)
    assert (set(wrong.violations[0].between), wrong.violations[0].given) == (
        {"Income", "Repays"},
        ["Age"],
    )


def test_the_plain_test_is_fooled_by_a_sparse_table_and_the_default_is_not():
    generator = np.random.default_rng(0)
    tables = generator.multinomial(1500, np.full(720, 1 / 720), 100).reshape(-1, 20, 6, 6)
    alarms = {}
    for name in ("g", "semiparametric"):
        test = registry().find("test", name).component()
        alarms[name] = sum(test.test(table.astype(float))[0] < 0.05 for table in tables)
    assert (alarms["g"] > 50, alarms["semiparametric"] <= 10) == (True, True)


def test_the_degrees_of_freedom_are_the_mean_of_g_over_shuffles():
    test = registry().find("test", "semiparametric").component()
    rows, columns = [9, 6, 300, 5], [150, 8, 162]
    tables = stats.random_table(rows, columns, seed=0).rvs(20_000).astype(float)
    expected = np.outer(rows, columns) / 320
    g = 2 * (tables * np.log(np.maximum(tables, 1e-300) / expected)).sum(axis=(1, 2))
    assert test.degrees_of_freedom(tables[:1]) == pytest.approx(max(g.mean(), 6), abs=0.1)
    tables = stats.random_table([8] * 4, [8] * 4, seed=0).rvs(20_000).astype(float)
    g = 2 * (tables * np.log(np.maximum(tables, 1e-300) / 2)).sum(axis=(1, 2))
    assert test.degrees_of_freedom(tables[:1]) == pytest.approx(g.mean(), abs=0.1)


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.5])


def test_a_strength_is_the_change_in_bic(credit):
    rows = bf.sample(credit, 1000)
    whole = bf.learn(rows, structure=credit).score
    found = bf.check(credit, rows)
    for arc in found.arcs:
        without = bf.learn(rows, structure=credit.remove_arc(arc.parent, arc.child)).score
        assert arc.strength == pytest.approx(without - whole)
    assert [arc.strength for arc in found.arcs] == sorted(arc.strength for arc in found.arcs)
    assert found.log_likelihood == pytest.approx(bf.evaluate(rows, network=credit).log_likelihood)


@pytest.mark.parametrize(
    ("network", "score", "theirs", "test"),
    [
        (lambda: standard("alarm"), "bic", "bic", "mi-adf"),
        (lambda: standard("child"), "bdeu", "bde", "mi-adf"),
        (lambda: random_hybrid(1, discrete=0), "bic", "bic-g", "cor"),
        (lambda: random_hybrid(2, discrete=2, continuous=3), "bic", "bic-cg", None),
    ],
)
def test_strengths_equal_bnlearns(network, score, theirs, test):
    network = network()
    bf.sample(network, 5000, out="rows.csv")
    families = [f"{n}|{':'.join(v.parents)}".rstrip("|") for n, v in network.items()]
    kinds = ", ".join("'factor'" if each.states else "'numeric'" for each in network.values())
    printed = run_r(
        f"d <- read.csv('rows.csv', colClasses = c({kinds}), na.strings = ''); "
        f"g <- model2network('[{']['.join(families)}]'); "
        f"s <- arc.strength(g, d, criterion = '{theirs}'); "
        f"p <- arc.strength(g, d, criterion = '{test or theirs}')$strength; "
        "cat(sprintf('%s %s %.12g %.12g\\n', s$from, s$to, s$strength, p))"
    )
    ours = {
        (a.parent, a.child): a for a in bf.check(network, "rows.csv", score=score, test="g").arcs
    }
    lines = [line.split() for line in printed.strip().splitlines()]
    assert len(lines) == len(network.arcs)
    for parent, child, strength, p_value in lines:
        assert ours[parent, child].strength == pytest.approx(float(strength), abs=1e-5)
        if test:
            assert ours[parent, child].p_value == pytest.approx(float(p_value), rel=1e-6)


def test_thin_rows_are_those_with_under_five_cases(burglary):
    rows = bf.sample(burglary, 3000)
    seen = rows.to_pandas().value_counts(["Burglary", "Earthquake"])
    thin = [row for row in bf.check(burglary, rows).thin_rows if row.variable == "Alarm"]
    expected = {states: count for states, count in seen.items() if count < 5}
    assert {tuple(row.given.values()): row.cases for row in thin} == {("yes", "yes"): 0} | expected

    # A network that remembers its own cases is judged by those.
    learnt = bf.learn(rows, structure=burglary, keep_counts=True).network
    assert bf.check(learnt, rows.slice(0, 50)).thin_rows == bf.check(burglary, rows).thin_rows


def test_the_surprising_row_and_its_cell(credit):
    alarm = standard("alarm")
    rows = bf.sample(alarm, 200, evidence={"HR": "HIGH", "HRBP": "HIGH"}).to_pydict()
    row = 17
    rows["HR"][row] = "LOW"
    worst = bf.check(alarm, rows).outliers[0]
    assert (worst.row, worst.variable, worst.value, worst.expected) == (18, "HR", "LOW", "HIGH")
    others = {name: cells[row] for name, cells in rows.items() if name != "HR"}
    assert worst.probability == pytest.approx(bf.query(alarm, "HR", evidence=others)["HR"]["LOW"])


def test_blanks_and_units_do_not_decide_which_row_is_surprising():
    network = bf.Network().add("Pay", (), bf.gaussian(5e4, sd=1e4))
    network = network.add("Height", (), bf.gaussian(1.7, sd=0.01))
    rows = bf.sample(network, 300).to_pydict()
    rows["Pay"][100:200] = [None] * 100
    rows["Height"][150], rows["Height"][250] = 1.75, 1.745
    first, second = bf.check(network, rows, top=2).outliers
    assert (first.row, first.variable, first.expected) == (151, "Height", pytest.approx(1.7))
    assert (second.row, second.variable, second.probability) == (251, "Height", None)


def test_impossible_rows_come_first_with_the_cell_that_cannot_be():
    network = (
        bf.Network().add("A", YES_NO, [1, 0]).add("B", YES_NO, [1, 0]).add("C", YES_NO, [0.5] * 2)
    )
    rows = {"A": ["yes", "yes", "no"], "B": ["yes", "no", "no"], "C": ["no"] * 3}
    found = bf.check(network, rows)
    blamed = [(each.row, each.variable, each.probability) for each in found.outliers[:2]]
    assert (blamed, found.log_likelihood) == ([(2, "B", 0), (3, "A", None)], -math.inf)
    assert found.sentences[-1] == "The network makes 2 rows impossible."


@pytest.mark.parametrize("keep_counts", [False, True])
def test_drift_in_values_and_in_blanks(credit, keep_counts):
    learnt = bf.learn(bf.sample(credit, 3000), structure=credit, keep_counts=keep_counts).network
    assert bf.check(learnt, bf.sample(credit, 20_000, seed=1)).drift == []

    moved = credit.replace(tables={"History": credit.table("History")[::-1].tolist()})
    rows = bf.sample(moved, 2000, seed=2).to_pydict()
    rows["Savings"], rows["Sector"][:600] = [None] * 2000, [None] * 600
    found = quietly(bf.check, learnt, rows)
    named = {(each.variable, each.kind): each for each in found.drift}
    assert set(named) == {("History", "values"), ("Savings", "blanks"), ("Sector", "blanks")}
    assert (named["Sector", "blanks"].share, named["Sector", "blanks"].expected) == (0.3, 0)
    history = named["History", "values"]
    assert history.expected == pytest.approx(posterior(learnt, "History")[history.value])
    assert "The share of blanks has drifted in Savings, Sector." in found.sentences
    assert "Savings are blank" in told(bf.evaluate, rows, network=learnt)[1]


def test_blanks_that_were_there_in_learning_are_no_drift(credit):
    def with_blanks(seed):
        rows = bf.sample(credit, 2000, seed=seed).to_pydict()
        rows["Savings"][:1200] = [None] * 1200
        return rows

    learnt = bf.learn(with_blanks(0), structure=credit, keep_counts=True).network
    assert bf.check(learnt, with_blanks(1)).drift == []
    assert told(bf.evaluate, with_blanks(1), network=learnt)[1] == ""
    [drift] = bf.check(learnt, bf.sample(credit, 2000, seed=1)).drift
    assert (drift.variable, drift.share, drift.expected) == ("Savings", 0, 0.6)


def test_a_wrong_table_behind_right_marginals_and_a_number_that_has_moved():
    network = bf.Network().add("A", YES_NO, [0.5, 0.5]).add("X", (), bf.gaussian(0, sd=1))
    network = network.add("B", YES_NO, [[0.9, 0.1], [0.1, 0.9]], parents=["A"])
    moved = network.replace(tables={"B": [[0.6, 0.4], [0.4, 0.6]], "X": bf.gaussian(0, sd=2)})
    number, table = bf.check(network, bf.sample(moved, 2000)).drift
    assert (number.variable, number.value.split()[0] in ("above", "at")) == ("X", True)
    assert (table.variable, list(table.given), table.expected) == ("B", ["A"], pytest.approx(0.1))


def test_a_table_of_counts_equals_its_rows(credit):
    rows = bf.sample(credit, 2000).to_pandas().astype(str)
    wrong = credit.remove_arc("Age", "Income")
    counted = bf.check(wrong, rows.value_counts().rename("n").reset_index(), weights="n")
    plain = bf.check(wrong, rows)
    assert (counted.rows, counted.sentences) == (2000, plain.sentences)
    assert counted.violations[0].p_value == pytest.approx(plain.violations[0].p_value)


def test_gates_and_equations():
    causes = {f"C{number}": 0.8 for number in range(30)}
    network = bf.Network()
    for name in causes:
        network = network.add(
            name, YES_NO, [0.001 if name == "C0" else 0.05, 0.999 if name == "C0" else 0.95]
        )
    gate = bf.noisy_or(causes, leak=0.1, compact=True)
    network = network.add("Fault", YES_NO, gate, parents=list(causes))
    found = bf.check(network, bf.sample(network, 500))
    assert ({arc.strength for arc in found.arcs}, found.violations) == ({None}, [])
    assert [row.given for row in found.thin_rows] == [{"C0": "yes"}]

    curved = bf.Network().add("X", (), bf.gaussian(0, sd=1)).add("Z", (), bf.gaussian(0, sd=1))
    curved = curved.add("Y", (), bf.equation("Normal(X^2, 1)"), parents=["X"])
    found, said = told(bf.check, curved, bf.sample(curved, 100), top=1)
    assert (found.violations, found.drift, "no test has Y" in said) == ([], [], True)


def test_the_command(cli, credit):
    bf.sample(credit, 3000, out="rows.csv")
    bf.save(credit.remove_arc("Income", "Repays"), "wrong.bif")
    run = cli("check", "wrong.bif", "rows.csv")
    assert (run.status, run.err) == (0, "")
    assert "The arcs do not fit: Income and Repays are related given RemainsEmployed" in run.out
    content = cli("check", "wrong.bif", "rows.csv", "--json", "--top", "2").json
    assert content == bf.check(bf.load("wrong.bif"), "rows.csv", top=2).to_dict()
    assert content["violations"][0]["between"] == ["Income", "Repays"]


@pytest.mark.parametrize(
    ("network", "flags", "complaint"),
    [
        ("credit.bif", ["--alpha", "5"], "between 0 and 1"),
        ("credit.bif", ["--top", "-1"], "from 0 to 10,000"),
        ("credit.bif", ["--test", "gg"], "did you mean 'g'"),
        ("burglary.bif", [], "no column named after a variable"),
        ("umbrella.xdsl", [], "evaluate --network"),
    ],
)
def test_bad_checks_are_refused(cli, credit, network, flags, complaint):
    bf.sample(credit, 20, out="rows.csv")
    run = cli("check", EXAMPLES / network, "rows.csv", *flags)
    assert (run.status, complaint in run.err) == (1, True), run.err


def test_an_arc_is_not_called_needless_where_its_table_is_too_large_to_test():
    many = [f"s{state}" for state in range(20)]
    network = bf.Network().add("A", many, np.full(20, 0.05))
    network = network.add("B", many, np.full((20, 20), 0.05), parents=["A"])
    few, enough = (quietly(bf.check, network, bf.sample(network, rows)) for rows in (200, 5000))
    assert "The rows are too few, for tables so large, to judge A -> B." in few.sentences
    assert "The rows give no sign of A -> B." not in few.sentences
    assert "The rows give no sign of A -> B." in enough.sentences
