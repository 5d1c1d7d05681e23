"""The numbers of `effect`: from a network of any kind, from rows, and over a class of graphs."""

import itertools
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import bnframe as bf
from support import EXAMPLES, joint, posterior, quietly, random_network, told

STONES, TABLE = EXAMPLES / "stones.bif", EXAMPLES / "stones.csv"


def linear(**equations):
    """A Gaussian network with unit noise, from each variable's slopes."""
    network = bf.Network()
    for name, slopes in equations.items():
        network = network.add(name, (), bf.gaussian(1, slopes, sd=1), parents=list(slopes))
    return network


def test_the_kidney_stones(cli):
    arguments = ["--structure", "[Size][Treatment|Size][Success|Size:Treatment]"]
    cli("learn", TABLE, "own.bif", *arguments, "--weights", "Patients", "-o", "smoothing=0")
    for source in (["own.bif"], [STONES], [STONES, "--data", TABLE, "--weights", "Patients"]):
        found = cli("effect", source[0], "Treatment", "Success", *source[1:], "--json").json
        done = [found["outcomes"][each]["yes"] for each in ("open", "keyhole")]
        seen = [found["observed"][each]["yes"] for each in ("open", "keyhole")]
        assert done == pytest.approx([0.8325, 0.7789], abs=5e-5)
        assert seen == pytest.approx([0.780, 0.826], abs=5e-4)
        assert (found["identifiable"], found["adjustment_sets"]) == (True, [["Size"]])
    assert found["rows"] == 700


def test_bootstrap_intervals_cover_the_truth_as_often_as_they_say():
    network = bf.load(STONES)
    truth = bf.effect(network, "Treatment", "Success").differences["open"]["yes"]
    covered = 0
    for seed in range(100):
        keywords = {"data": bf.sample(network, 700, seed=seed), "bootstrap": 100, "interval": 0.8}
        found = bf.effect(network, "Treatment", "Success", **keywords)
        low, high = found.intervals["differences"]["open"]["yes"]
        covered += low <= truth <= high
    assert 68 <= covered <= 90


def test_a_column_that_the_rows_lack_is_unobserved():
    network = bf.load(STONES)
    rows = bf.sample(network, 100)
    for data in (rows.drop_columns("Size"), rows.to_pydict() | {"Size": [None] * 100}):
        found, said = told(bf.effect, network, "Treatment", "Success", data=data)
        assert (found.identifiable, said) == (False, "no row has Size: taken as unobserved")


def test_a_sort_of_case_that_was_never_treated_widens_the_interval():
    rows = {
        "Size": ["small", "small", "small", "small", "large", "large"],
        "Treatment": ["open", "open", "keyhole", "keyhole", "keyhole", "keyhole"],
        "Success": ["yes", "no"] * 3,
        "n": [8e5, 2e5, 5e5, 5e5, 5e5, 15e5],
    }
    found, said = told(bf.effect, bf.load(STONES), "Treatment", "Success", data=rows, weights="n")
    assert "50.00% of the cases are of a sort that has too few rows with Treatment=open" in said
    assert found.outcomes["open"]["yes"] == pytest.approx(0.8)
    assert found.intervals["outcomes"]["open"]["yes"] == pytest.approx((0.4, 0.9), abs=0.002)
    assert found.intervals["outcomes"]["keyhole"]["yes"] == pytest.approx((0.375,) * 2, abs=0.002)


def test_rows_with_blanks_are_left_out_with_a_warning():
    rows = bf.sample(bf.load(STONES), 300).to_pydict()
    rows["Size"][:20] = [None] * 20
    found, said = told(bf.effect, bf.load(STONES), "Treatment", "Success", data=rows)
    assert (found.rows, said[:20]) == (280, "20 rows with a blank")


def test_the_slope_is_the_sum_over_paths_and_the_observed_one_is_a_regression():
    network = linear(Z={}, X={"Z": 2}, M={"X": 3}, Y={"M": 0.5, "X": -1, "Z": 4})
    found = bf.effect(network, "X", "Y")
    assert (found.slope, found.outcomes, found.adjustment_sets) == (
        pytest.approx(0.5),
        None,
        [["Z"]],
    )
    assert found.observed_slope == pytest.approx(0.5 + 4 * 2 / 5)
    assert bf.effect(network, "X", "Y", evidence={"M": 2}).slope == pytest.approx(-1)
    assert bf.effect(network, "Y", "X").slope == pytest.approx(0, abs=1e-12)

    rows = bf.sample(network, 500)
    x, z, y = (rows[name].to_numpy() for name in "XZY")
    estimated = bf.effect(network, "X", "Y", data=rows)
    by_least_squares = np.linalg.lstsq(np.column_stack([x, z, np.ones(500)]), y, rcond=None)[0]
    assert estimated.slope == pytest.approx(by_least_squares[0])
    assert estimated.observed_slope == pytest.approx(np.polyfit(x, y, 1)[0])
    assert estimated.intervals["slope"][0] < estimated.slope < estimated.intervals["slope"][1]


def test_a_slope_through_the_front_door_is_a_product_of_two_regressions():
    network = linear(U={}, X={"U": 2}, M={"X": 3}, Y={"M": 0.5, "U": 4})
    rows = bf.sample(network, 500).drop_columns("U")
    x, m, y = (rows[name].to_numpy() for name in "XMY")
    second = np.linalg.lstsq(np.column_stack([m, x, np.ones(500)]), y, rcond=None)[0][0]
    found = bf.effect(network, "X", "Y", data=rows, unobserved="U")
    assert found.slope == pytest.approx(np.polyfit(x, m, 1)[0] * second)


def test_states_and_numbers_together():
    regressions = {
        ("a", "no"): bf.gaussian(0, {"Dose": 1}, sd=1),
        ("a", "yes"): bf.gaussian(2, {"Dose": 1}, sd=1),
        ("b", "no"): bf.gaussian(10, {"Dose": 3}, sd=1),
        ("b", "yes"): bf.gaussian(16, {"Dose": 3}, sd=1),
    }
    doses = {"a": bf.gaussian(0, sd=1), "b": bf.gaussian(2, sd=1)}
    network = (
        bf.Network()
        .add("Group", ["a", "b"], [0.75, 0.25])
        .add("Treated", ["yes", "no"], [[0.2, 0.8], [0.7, 0.3]], parents=["Group"])
        .add("Dose", (), doses, parents=["Group"])
        .add("Y", (), regressions, parents=["Group", "Treated", "Dose"])
    )
    rows = bf.sample(network, 20_000)
    for keywords, error in (({}, 1e-9), ({"data": rows, "bootstrap": 5}, 0.15)):
        found = bf.effect(network, "Treated", "Y", **keywords)
        assert found.differences == {"yes": {"mean": pytest.approx(3, abs=error)}}
        assert bf.effect(network, "Dose", "Y", **keywords).slope == pytest.approx(1.5, abs=error)
        among = bf.effect(network, "Treated", "Y", evidence={"Group": "b"}, **keywords)
        assert among.outcomes["yes"]["mean"] == pytest.approx(22, abs=2 * error)


def test_a_curved_effect_is_given_at_the_quartiles_with_its_errors():
    network = linear(X={}).add("Y", (), bf.equation("Normal(X^2, 1)"), parents=["X"])
    found, said = told(bf.effect, network, "X", "Y")
    assert (found.slope, said.count("approximate")) == (None, 1)
    assert list(found.outcomes) == ["0.33", "1", "1.67"]
    for value, figures in found.outcomes.items():
        error = found.standard_errors["outcomes"][value]["mean"]
        assert figures["mean"] == pytest.approx(float(value) ** 2, abs=5 * error + 1e-9)
    assert (
        "fits straight lines" in told(bf.effect, network, "X", "Y", data=bf.sample(network, 50))[1]
    )


def test_gates_steps_and_named_backends():
    gate = bf.noisy_or({"A": 0.8, "B": 0.5}, leak=0.1, compact=True)
    network = bf.Network().add("A", ["yes", "no"], [0.3, 0.7])
    network = network.add("B", ["yes", "no"], [[0.9, 0.1], [0.2, 0.8]], parents=["A"])
    network = network.add("C", ["yes", "no"], gate, parents=["A", "B"])
    for backend in ("auto", "cutset"):
        found = bf.effect(network, "B", "C", backend=backend)
        assert found.outcomes["yes"] == pytest.approx(posterior(network, "C", do={"B": "yes"}))

    umbrella = bf.load(EXAMPLES / "umbrella.xdsl")
    found = bf.effect(umbrella, "Rain[1]", "Rain[3]", unobserved="Umbrella")
    assert found.outcomes["yes"]["yes"] == pytest.approx(0.7 * 0.7 + 0.3 * 0.3)


@pytest.mark.parametrize("others", [0, 100])
def test_bare_arcs_with_no_rows_name_the_way_to_tables(cli, others):
    arcs = "[Drug][Pain|Drug]" + "".join(f"[Other{number}]" for number in range(others))
    run = cli("effect", arcs, "Drug", "Pain")
    assert (run.status, run.out) == (2, "")
    assert "learn --structure" in run.err


def test_bare_arcs_serve_for_a_number_that_confounds_a_treatment(cli):
    """No table could hold Age -> Drug, and intervals of Age would leave some confounding."""
    generator = np.random.default_rng(0)
    age = generator.normal(50, 10, 4000).round(2)
    drug = generator.random(4000) < expit((age - 50) / 5)
    pain = 2 * drug + age / 2 + generator.normal(size=4000)
    cured = generator.random(4000) < expit((50 - age) / 4)
    rows = pd.DataFrame({"Id": range(4000), "Age": age, "Pain": pain})
    rows["Drug"], rows["Cured"] = np.where(drug, "yes", "no"), np.where(cured, "yes", "no")
    rows.to_csv("rows.csv", index=False)
    Path("arcs.txt").write_text("Age -> Drug -> Pain\nAge -> Pain\n")
    for arcs in ("[Age][Drug|Age][Pain|Age:Drug]", "arcs.txt"):
        run = cli("effect", arcs, "Drug", "Pain", "--data", "rows.csv", "--bootstrap", 20, "--json")
        assert (run.err, run.json["differences"]["yes"]["mean"]) == ("", pytest.approx(2, abs=0.1))
    assert "takes Pain to be linear in Age" in run.json["sentences"][-1]

    def mean_chance(group):
        def loss(line):
            scores = line[0] + line[1] * (age[group] - 50)
            return np.logaddexp(0, np.where(cured[group], -scores, scores)).sum()

        line = minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-9).x
        return expit(line[0] + line[1] * (age - 50)).mean()

    arcs = "[Age][Drug|Age][Cured|Age:Drug]"
    found = bf.effect(arcs, "Drug", "Cured", data=rows, bootstrap=50)
    assert found.outcomes["yes"]["yes"] == pytest.approx(mean_chance(drug), abs=1e-5)
    assert found.outcomes["no"]["yes"] == pytest.approx(mean_chance(~drug), abs=1e-5)
    low, high = found.intervals["differences"]["yes"]["yes"]
    assert low < 0 < high
    for value, figures in bf.effect(arcs, "Age", "Cured", data=rows, bootstrap=0).outcomes.items():
        assert figures["yes"] == pytest.approx(expit((50 - float(value)) / 4), abs=0.03)

    binned = bf.learn(rows, structure=arcs, ignore=["Id", "Pain"]).network
    assert "leaves some confounding" in told(bf.effect, binned, "Drug", "Cured", data=rows)[1]
    assert "within the intervals of Age" in bf.effect(binned, "Drug", "Cured").sentences[-1]


def test_untreated_cases_are_not_hidden_by_evidence_on_a_consequence():
    both = ["no", "yes"]
    network = (
        bf.Network()
        .add("Z", both, [0.5, 0.5])
        .add("X", both, [[0.5, 0.5], [1, 0]], parents=["Z"])
        .add("Y", both, [[0.9, 0.1], [0.9, 0.1], [0.1, 0.9], [0.1, 0.9]], parents=["Z", "X"])
        .add("E", both, [[0.6, 0.4], [0.4, 0.6]], parents=["Y"])
    )
    keywords = {"evidence": {"E": "yes"}, "data": bf.sample(network, 5000), "bootstrap": 20}
    found, said = told(bf.effect, network, "X", "Y", **keywords)
    low, high = found.intervals["differences"]["yes"]["yes"]
    assert (low < 0 < high, "too few rows with X=yes" in said) == (True, True)


def test_a_number_that_tells_of_an_unseen_state_is_not_pooled_over():
    signs = {"no": bf.gaussian(0, {"X": 1}, sd=1), "yes": bf.gaussian(0, {"X": -1}, sd=1)}
    network = linear(X={}).add("S", ["no", "yes"], [0.5, 0.5])
    network = network.add(
        "W", (), {"no": bf.gaussian(0, sd=1), "yes": bf.gaussian(9, sd=1)}, parents=["S"]
    )
    network = network.add("Y", (), signs, parents=["X", "S"])
    assert bf.effect(network, "X", "Y", evidence={"W": 9}).slope == pytest.approx(-1)
    with pytest.raises(bf.DeclinedError, match="no number among the evidence"):
        bf.effect(network, "X", "Y", evidence={"W": 9}, data=bf.sample(network, 100))


def test_a_threshold_is_adjusted_for_by_its_states_or_gets_a_warning():
    both = ["no", "yes"]
    jumps = {(d, t): bf.gaussian(10 * (d == "yes"), sd=1) for d in both for t in both}
    network = linear(Z={}).add("T", both, bf.equation("Z + Normal(0, 0.5) > 0"), parents=["Z"])
    network = network.add("D", both, bf.equation("Z > 0"), parents=["Z"])
    network = network.add("Y", (), jumps, parents=["D", "T"])
    keywords = {"data": bf.sample(network, 5000), "bootstrap": 0}
    assert abs(bf.effect(network, "T", "Y", **keywords).differences["yes"]["mean"]) < 0.2
    assert (
        "equation of D bends" in told(bf.effect, network, "T", "Y", unobserved="D", **keywords)[1]
    )


def test_what_was_hidden_in_learning_is_unobserved():
    stones = bf.load(STONES)
    rows = bf.sample(stones, 200)
    learnt = quietly(bf.learn, rows.drop_columns("Size"), structure=stones).network
    found, said = told(bf.effect, learnt, "Treatment", "Success")
    assert (found.identifiable, said) == (False, "Size was hidden in learning: taken as unobserved")
    relearnt = bf.learn(rows, structure=learnt).network
    assert bf.effect(relearnt, "Treatment", "Success").identifiable


def test_kept_counts_give_a_credible_interval_like_the_bootstraps():
    keywords = {"weights": "Patients", "structure": bf.load(STONES), "keep_counts": True}
    found = bf.effect(bf.learn(TABLE, **keywords).network, "Treatment", "Success", interval=True)
    assert found.intervals["differences"]["open"]["yes"] == pytest.approx((-0.01, 0.12), abs=0.015)

    network = linear(X={}, Y={"X": 2})
    rows = bf.sample(network, 400)
    learnt = bf.learn(rows, structure=network, keep_counts=True).network
    by_rows = bf.effect(network, "X", "Y", data=rows).intervals["slope"]
    assert bf.effect(learnt, "X", "Y", interval=0.95).intervals["slope"] == pytest.approx(
        by_rows, abs=0.03
    )


def test_hints_for_a_table_of_counts_and_a_misspelt_column():
    stones, table = bf.load(STONES), pd.read_csv(TABLE)
    assert (
        "if Patients counts the cases" in told(bf.effect, stones, "Size", "Success", data=table)[1]
    )
    misspelt = table.rename(columns={"Size": "Sise"})
    _, said = told(bf.effect, stones, "Treatment", "Success", data=misspelt, weights="Patients")
    assert said.endswith("for Size, did you mean 'Sise'?")


def v_structures(graph):
    pairs = [(pair, c) for c in graph for pair in itertools.combinations(graph.pred[c], 2)]
    return {(frozenset(p), c) for p, c in pairs if not graph.to_undirected().has_edge(*p)}


@pytest.mark.parametrize("seed", range(25))
def test_the_range_is_that_over_every_equivalent_graph(seed):
    generator = np.random.default_rng(seed)
    names = list("ABCDE")
    parents = {n: [p for p in names[:k] if generator.random() < 0.55] for k, n in enumerate(names)}
    network = random_network(parents, dict.fromkeys(names, 2), seed)
    known = network.arcs[: seed % 2]
    cause, outcome = map(str, generator.choice(names, 2, replace=False))

    effects, doubtful = [], set()
    for turned in itertools.product([1, -1], repeat=len(network.arcs)):
        graph = nx.DiGraph([arc[::way] for arc, way in zip(network.arcs, turned)])
        graph.add_nodes_from(names)
        is_allowed = nx.is_directed_acyclic_graph(graph) and set(known) <= set(graph.edges)
        if is_allowed and v_structures(graph) == v_structures(network.to_networkx()):
            doubtful |= {frozenset(arc) for arc in network.arcs if arc not in graph.edges}
            causes = list(graph.pred[cause])
            if outcome in causes:
                effects.append(posterior(network, outcome)["s0"])
                continue
            strata = joint(network, causes).items()
            givens = [(dict(zip(causes, states)) | {cause: "s0"}, p) for states, p in strata]
            effects.append(
                sum(p * posterior(network, outcome, evidence=e)["s0"] for e, p in givens)
            )

    marked = []
    for name, variable in network.items():
        others = ", ".join(other for other in names if {name, other} in doubtful)
        marked.append(replace(variable, properties={"undecided": others} if others else {}))
    found, said = told(bf.effect, network.replace(variables=marked), cause, outcome)
    if any(cause in pair for pair in doubtful):
        assert found.ranges["outcomes"]["s0"]["s0"] == pytest.approx((min(effects), max(effects)))
        assert "could not decide" in said
    else:
        assert (found.ranges, said, np.ptp(effects) < 1e-12) == (None, "", True)


def test_a_learnt_chain_has_a_range_from_no_effect_to_the_regression():
    rows = bf.sample(linear(X={}, Y={"X": 2}), 2000)
    learnt = bf.learn(rows, continuous=True).network
    slope = np.polyfit(rows["X"].to_numpy(), rows["Y"].to_numpy(), 1)[0]
    for keywords in ({}, {"data": rows, "bootstrap": 0}):
        found = quietly(bf.effect, learnt, "X", "Y", **keywords)
        assert found.ranges["slope"] == pytest.approx((0, slope), abs=1e-3)
    decided = bf.learn(rows, continuous=True, tiers=["X", "Y"]).network
    assert bf.effect(decided, "X", "Y").ranges is None


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([STONES, "Size", "Size"], "must differ"),
        ([STONES, "Size", "Success", "-e", "Size=small"], "must differ"),
        ([STONES, "Size", "Succes"], "did you mean 'Success'"),
        ([STONES, "Size", "Success", "--unobserved", "Size"], "Size is unobserved"),
        ([STONES, "Size", "Success", "--weights", "n"], "are for --data"),
        ([STONES, "Size", "Success", "--data", TABLE, "--interval", "95"], "between 0 and 1"),
        ([STONES, "Size", "Success", "--data", TABLE, "--bootstrap", "-1"], "from 0 to 100,000"),
        ([EXAMPLES / "burglary.bif", "Alarm", "JohnCalls", "--data", TABLE], "no column named"),
        ([EXAMPLES / "oil.xdsl", "Test", "Profit"], "decide compares"),
    ],
)
def test_bad_questions_are_refused(cli, arguments, complaint):
    run = cli("effect", *arguments)
    assert (run.status, complaint in run.err) == (1, True), run.err
