"""Every question about a dynamic network equals the unrolled network's."""

import math

import numpy as np
import pytest

import bnframe as bf
from bnframe.dynamic import frontier
from bnframe.querying.temporal import answers
from dynamic_networks import (
    UMBRELLA,
    assert_same,
    hidden_markov_model,
    random_dynamic,
    random_findings,
    split,
    unrolled,
)
from support import assert_marginals, corpus, expectations, findings_of, quietly, told, worlds

CASES = [
    pytest.param(file, case, id=f"{file}-{number}")
    for file, entry in dict(expectations("dynamic/expected.json")).items()
    for number, case in enumerate(entry["cases"])
]


@pytest.fixture
def _never_short(monkeypatch):
    """Even a short run then goes to the interface algorithm, and to the particle filter next."""
    monkeypatch.setattr(answers, "_SHORT_RUN", 0)
    monkeypatch.setattr(answers, "_WORTH_TRYING", 0)


def assert_case(answer, case):
    assert answer.exact
    assert_marginals(answer, case.get("marginals", {}), case["tolerance"])
    for name, moments in case.get("moments", {}).items():
        assert answer.moments[name] == pytest.approx(moments, abs=case["tolerance"]), name
    if "log_evidence" in case:
        assert answer.log_evidence == pytest.approx(case["log_evidence"], abs=case["tolerance"])


@pytest.mark.parametrize("backend", ["auto", "clustering"])
@pytest.mark.parametrize(("file", "case"), CASES)
def test_real_files_give_their_known_answers(file, case, backend):
    network = quietly(bf.load, corpus("dynamic") / file)
    keywords = {"steps": case["steps"], "backend": backend, **findings_of(case)}
    assert_case(quietly(bf.query, network, **keywords), case)


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize(("file", "case"), CASES)
def test_real_files_give_their_known_answers_step_by_step(file, case):
    network = quietly(bf.load, corpus("dynamic") / file)
    answer = quietly(bf.query, network, steps=case["steps"], **findings_of(case))
    if file != "switching.oobn":
        assert answer.backend == "interface"
        assert_case(answer, case)
        return
    assert answer.backend == "particle filter"
    for name, figures in (case["marginals"] | case["moments"]).items():
        for key, figure in figures.items():
            found, error = (answer.marginals | answer.moments)[name], answer.standard_errors[name]
            assert abs(found[key] - figure) <= 5 * error[key] + 1e-3, (name, key)


def test_the_umbrella_world_has_the_numbers_of_the_textbook():
    network, seen = bf.load(UMBRELLA), {"Umbrella[0]": "yes", "Umbrella[1]": "yes"}
    answer = bf.query(network, "Rain", "Rain[3]", evidence=seen)
    assert list(answer) == ["Rain[0]", "Rain[1]", "Rain[2]", "Rain[3]"]
    assert [round(answer[name]["yes"], 3) for name in answer] == [0.883, 0.883, 0.653, 0.561]


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("seed", range(40))
def test_discrete_networks_equal_the_unrolled_network(seed, monkeypatch):
    if seed % 2:  # so that the run has several blocks
        monkeypatch.setattr(frontier, "_BLOCK_CELLS", 1)
    network = random_dynamic(seed, static=seed % 3, slices=1 + seed % 4, zeros=0.3 * (seed % 5 < 2))
    steps = 1 + seed % 11
    findings = random_findings(network, steps, seed)
    answer = bf.query(network, steps=steps, **findings)
    assert answer.backend == "interface"
    assert set(answer) == set(unrolled(network, steps))
    assert_same(answer, bf.query(unrolled(network, steps), **findings))


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("seed", range(5))
def test_a_short_run_equals_enumeration(seed):
    network = random_dynamic(seed, discrete=2, slices=3)
    findings = random_findings(network, 4, seed)
    possible = list(worlds(unrolled(network, 4), **findings))
    total = sum(weight for _, weight in possible)
    answer = bf.query(network, steps=4, **findings)
    assert answer.log_evidence == pytest.approx(math.log(total), abs=1e-9)
    for name in answer:
        chance = sum(weight for world, weight in possible if world[name] == "a") / total
        assert answer[name]["a"] == pytest.approx(chance, abs=1e-9)
    world, weight = max(possible, key=lambda pair: pair[1])
    [best] = bf.prepare(network).mpe(steps=4, **findings)
    assert best.assignment.items() <= world.items()
    assert best.probability == pytest.approx(weight / total, abs=1e-9)


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("seed", range(30))
def test_linear_gaussian_networks_equal_the_unrolled_network(seed):
    network = random_dynamic(seed, discrete=0, continuous=3, static=seed % 3, slices=1 + seed % 4)
    steps = 1 + seed % 13
    findings = random_findings(network, steps, seed)
    answer = bf.query(network, steps=steps, **findings)
    assert answer.backend == "interface"
    assert_same(answer, bf.query(unrolled(network, steps), **findings))


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("always", [("X0", "X1"), ("S0", "D0", "D1")], ids=["numbers", "states"])
@pytest.mark.parametrize("seed", range(15))
def test_hybrid_networks_are_exact_if_the_numbers_or_the_states_are_observed(seed, always):
    network = random_dynamic(seed, discrete=2, continuous=2, slices=2 + seed % 2)
    findings = random_findings(network, 5, seed, always=always)
    answer = bf.query(network, steps=5, **findings)
    assert answer.backend == "interface"
    assert_same(answer, bf.query(unrolled(network, 5), **findings))


@pytest.mark.usefixtures("_never_short")
def test_a_forecast_of_an_emission_is_the_whole_mixture():
    network = hidden_markov_model([0.3, 0.7], [[0.9, 0.1], [0.2, 0.8]], ([-4, 5], [1, 2]))
    findings = {"evidence": {"Output[0]": -3.0, "Output[2]": 1.0}, "do": {"Output[1]": 9.0}}
    answer, expected = (
        bf.query(n, "Output[4]", **findings) for n in (network, unrolled(network, 5))
    )
    assert answer["Output[4]"].cdf([-4, 0, 6]) == pytest.approx(
        expected["Output[4]"].cdf([-4, 0, 6])
    )


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("seed", range(20))
def test_the_likeliest_path_equals_the_unrolled_networks(seed, monkeypatch):
    monkeypatch.setattr(frontier, "_BLOCK_CELLS", 1 + seed % 2 * 10**6)
    network = random_dynamic(seed, continuous=seed % 2, static=seed % 3, slices=2 + seed % 2)
    findings = random_findings(network, 6, seed, always=["X0"])
    [expected] = bf.prepare(unrolled(network, 6)).mpe(**findings)
    monkeypatch.setattr(answers.OverTime, "posterior", None)  # so that it cannot be unrolled
    [best] = bf.prepare(network).mpe(steps=6, **findings)
    assert best.log_joint == pytest.approx(expected.log_joint, abs=1e-9)
    assert best.probability == pytest.approx(expected.probability, rel=1e-9)
    with_path = findings | {"evidence": findings["evidence"] | best.assignment, "likelihood": {}}
    weights = [w["abc".index(best.assignment[n])] for n, w in findings["likelihood"].items()]
    log_joint = bf.query(unrolled(network, 6), **with_path).log_evidence + np.log(weights).sum()
    assert log_joint == pytest.approx(best.log_joint, abs=1e-9)


@pytest.mark.usefixtures("_never_short")
@pytest.mark.parametrize("targets", [["Rain"], ["Rain[1]", "Rain[4]"], ["Umbrella"]])
def test_what_a_path_leaves_out_is_summed_and_not_maximised(targets):
    network, seen = bf.load(UMBRELLA), {"Umbrella[0]": "yes", "Umbrella[4]": "no"}
    flat = unrolled(network, 5)
    names = [name for name in flat if name in targets or split(name)[0] in targets]
    [best], [expected] = (
        bf.prepare(network).mpe(targets, evidence=seen),
        bf.prepare(flat).mpe(names, evidence=seen),
    )
    assert best.assignment.keys() == expected.assignment.keys()
    assert best.log_joint == pytest.approx(expected.log_joint, abs=1e-9)


def test_joints_fixed_distributions_gates_and_named_backends_go_by_unrolling():
    network = bf.Network().add("A[0]", ["yes", "no"], [0.3, 0.7])
    gate = bf.noisy_or({"A[0]": 0.8}, leak=0.1, compact=True)
    network = network.add("A[1]", ["yes", "no"], gate, parents=["A[0]"]).as_dynamic()
    chance = 0.3
    for _ in range(400):
        chance = 1 - 0.9 * (1 - 0.8 * chance)
    for backend in ("auto", "polytree"):
        assert bf.query(network, "A[400]", backend=backend)["A[400]"]["yes"] == pytest.approx(
            chance
        )
    answer = bf.query(network, "A[2]", "A[3]", joint=True, fixed={"A[2]": [0.5, 0.5]})
    assert answer.joint["no", "yes"] == pytest.approx(0.05)


def test_a_state_that_falls_far_behind_is_not_lost():
    """After 1,500 heads the other coin is 10^-1431 as likely, and 1,500 tails bring it back."""
    coin = bf.Network().add("Coin", ["p", "q"], [0.25, 0.75])
    tosses = [[0.9, 0.1], [0.1, 0.9]]
    coin = coin.add("Toss[0]", ["heads", "tails"], tosses, parents=["Coin"]).as_dynamic()
    seen = {f"Toss[{step}]": "heads" if step < 1500 else "tails" for step in range(3000)}
    answer = bf.query(coin, "Coin", evidence=seen)
    assert answer["Coin"]["p"] == pytest.approx(0.25, abs=1e-9)
    assert answer.log_evidence == pytest.approx(1500 * math.log(0.09))


@pytest.mark.usefixtures("_never_short")
def test_a_vague_prior_and_a_precise_gauge_keep_their_digits():
    network = bf.Network().add("X[0]", (), bf.gaussian(0, sd=1e9))
    network = network.add("Y[0]", (), bf.gaussian(0, {"X[0]": 1}, sd=1e-4), parents=["X[0]"])
    network = network.add("X[1]", (), bf.gaussian(1, {"X[0]": 1}, sd=0), parents=["X[0]"])
    seen = {f"Y[{step}]": step + 5.0 for step in range(3, 7)}
    first = bf.query(network.as_dynamic(), "X[0]", evidence=seen)["X[0]"]
    assert (first.mean, first.sd) == pytest.approx((5, 1e-4 / 2), rel=1e-9)


@pytest.mark.usefixtures("_never_short")
def test_numbers_with_no_noise_settle_the_rest_or_are_impossible():
    network = (
        bf.Network().add("X[0]", (), bf.gaussian(0, sd=3)).add("V[0]", (), bf.gaussian(0, sd=2))
    )
    moved = bf.equation("X[0] + 0.1 * V[0]")
    network = network.add("X[1]", (), moved, parents=["X[0]", "V[0]"])
    network = network.add("V[1]", (), bf.equation("V[0]"), parents=["V[0]"]).as_dynamic()
    seen = {"X[1]": 1.0, "X[4]": 1.9, "X[7]": 2.8}
    answer = bf.query(network, steps=9, evidence=seen)
    assert (answer["V[0]"].mean, answer["V[0]"].sd) == pytest.approx((3, 0))
    assert_same(answer, bf.query(network.unroll(9), evidence=seen))
    with pytest.raises(bf.ImpossibleEvidenceError, match="step 7 are impossible"):
        bf.query(network, evidence=seen | {"X[7]": 2.9})


def test_impossible_findings_name_their_step():
    network = hidden_markov_model([1, 0], [[0.5, 0.5], [0, 1]], [[1, 0], [0, 1]])
    seen = {"Output[300]": "o1", "Output[700]": "o0"}
    for ask in (bf.prepare(network).query, bf.prepare(network).mpe):
        with pytest.raises(bf.ImpossibleEvidenceError, match="step 700 are impossible after"):
            ask(evidence=seen)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"steps": 10**9}, bf.TooLargeError, "limit of 10,000,000"),
        ({"evidence": {"Rain[99999999999]": "no"}}, bf.TooLargeError, "limit of 10,000,000"),
        ({"steps": 10**6, "backend": "clustering"}, bf.TooLargeError, "the limits are 500,000"),
        ({"steps": 10**7}, bf.TooLargeError, "name the steps that you want"),
        ({"steps": 0}, bf.OptionError, "from 1 up"),
        ({"steps": 2.5}, bf.OptionError, "from 1 up"),
        ({"steps": 3, "evidence": {"Rain[3]": "no"}}, bf.OptionError, "ends at step 2"),
        ({"evidence": {"Rain": "no"}}, bf.QueryError, r"say which, as in Rain\[0\]"),
        ({"evidence": {"Rian[2]": "no"}}, bf.UnknownNameError, "did you mean 'Rain'"),
        ({"evidence": {"Rain[-1]": "no"}}, bf.UnknownNameError, "a whole number from 0"),
        ({"evidence": {"Rain[900]": "wet"}}, bf.UnknownNameError, "at step 900, Rain has no state"),
    ],
)
def test_bad_questions_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        bf.query(bf.load(UMBRELLA), **keywords)


def test_a_number_that_grows_past_a_float_is_an_error():
    network = bf.Network().add("X[0]", (), bf.gaussian(1, sd=1))
    network = network.add("X[1]", (), bf.gaussian(0, {"X[0]": 2}, sd=1), parents=["X[0]"])
    with pytest.raises(bf.QueryError, match="too large for a float"):
        bf.query(network.as_dynamic(), "X[2000]")


def test_the_other_questions_are_those_of_the_unrolled_network():
    network, seen = bf.load(UMBRELLA), {"Umbrella[1]": "yes", "Umbrella[5]": "no"}
    engine, flat = bf.prepare(network), bf.prepare(unrolled(network, 6))
    for question in ("explain", "next_test"):
        mine, theirs = (
            getattr(each, question)("Rain[3]", evidence=seen) for each in (engine, flat)
        )
        if question == "explain":
            assert mine.posterior == pytest.approx(theirs.posterior)
        else:
            assert {t.variable: t.bits for t in mine} == pytest.approx(
                {t.variable: t.bits for t in theirs}
            )
    found, notes = told(engine.sensitivity, "Rain[3]", "yes", evidence=seen)
    assert found.probability == pytest.approx(flat.query(evidence=seen)["Rain[3]"]["yes"])
    assert "a table of its own" in notes
    both = engine.scenarios({"wet": seen, "set": {"do(Rain[2])": "no"}}, "Rain[3]")
    assert both["wet"]["Rain[3]"] == pytest.approx(flat.query(evidence=seen)["Rain[3]"])
    assert both["set"]["Rain[3]"]["yes"] == pytest.approx(0.3)
    assert bf.independent(network, "Umbrella[2]", "Rain[9]", given=["Rain[5]"])
    assert not bf.independent(network, "Umbrella[2]", "Rain[9]", given=["Umbrella[5]"])


def test_a_dynamic_influence_diagram_is_solved_for_its_run():
    network = bf.Network().add("Wear[0]", ["new", "worn"], [1, 0])
    network = network.add(
        "Fix[0]", ["no", "yes"], bf.decision(remembers=False), parents=["Wear[0]"]
    )
    gains = bf.utility([[10, 6], [2, 1]])
    network = network.add("Gain[0]", (), gains, parents=["Wear[0]", "Fix[0]"])
    wear = np.array([[[0.7, 0.3], [1, 0]], [[0, 1], [1, 0]]])
    network = network.add("Wear[1]", ["new", "worn"], wear, parents=["Wear[0]", "Fix[0]"])
    values = np.zeros(2)
    for _ in range(6):
        values = (np.array([[10, 6], [2, 1]]) + wear @ values).max(axis=1)
    assert bf.prepare(network.as_dynamic().unroll(6)).decide().expected_utility == pytest.approx(
        values[0]
    )
    _, notes = told(bf.prepare(network.as_dynamic()).decide)
    assert "for a run of 2 steps" in notes
    with pytest.raises(bf.DeclinedError, match="must first be unrolled"):
        bf.prepare(network.as_dynamic()).filter()
