"""The samplers take gates as they are, and their stated errors describe their true ones."""

import decimal
import math

import numpy as np
import pytest
from hypothesis import given, settings

import bnframe as bf
from gate_networks import YES_NO, expanded, gated_situations, quickscore, two_layers
from support import joint, posterior, quietly

SAMPLERS = pytest.mark.parametrize("backend", ["sampling", "importance"])


@pytest.fixture
def no_gate_is_small(monkeypatch):
    monkeypatch.setattr("bnframe_plugins.inference.gate_roles._SMALL_TABLE", 0)


def sampled(network, targets=(), backend="importance", samples=2000, **settings):
    options = {"samples": samples}
    return quietly(bf.query, network, *targets, backend=backend, options=options, **settings)


def z_scores(answer, truth):
    """For the state "yes" of each variable in `truth`."""
    return np.array(
        [(answer[n]["yes"] - p) / answer.standard_errors[n]["yes"] for n, p in truth.items()]
    )


def assert_log_evidence(answer, truth):
    error = answer.diagnostics["log_evidence_standard_error"]
    assert answer.log_evidence == pytest.approx(truth, abs=5 * error + 1e-7)


@pytest.mark.parametrize(
    ("backend", "small_table"), [("sampling", 0), ("importance", 0), ("importance", 12)]
)
@settings(max_examples=20)
@given(situation=gated_situations(most=6))
def test_samplers_agree_with_enumeration(backend, small_table, situation):
    network, findings = situation
    tables = expanded(network)
    mass = sum(joint(tables, [], **findings).values())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bnframe_plugins.inference.gate_roles._SMALL_TABLE", small_table)
        try:
            answer = sampled(network, list(network), backend, **findings)
        except bf.DeclinedError:
            assert mass < 0.005
            return

    assert_log_evidence(answer, math.log(mass))
    for name in network:
        for state, truth in posterior(tables, name, **findings).items():
            error = answer.standard_errors[name][state]
            assert answer[name][state] == pytest.approx(truth, abs=5 * error + 1e-12)


def test_errors_hold_under_many_positive_findings():
    network = two_layers(100, [40] * 7 + [20] * 20)
    evidence = {f"F{number}": "yes" if number < 7 else "no" for number in range(27)}
    with decimal.localcontext(prec=60):
        chance, truth = quickscore(network, evidence, decimal.Decimal)
    is_common = np.array([p > 0.03 for p in truth.values()])
    scores = []
    for seed in range(3):
        answer = sampled(network, list(truth), samples=2500, seed=seed, evidence=evidence)
        assert not answer.warnings
        assert answer.diagnostics["effective_sample_size"] > 1000
        assert_log_evidence(answer, math.log(chance))
        scores.append(z_scores(answer, truth))
    assert np.abs(scores).max() < 4.5
    assert 0.4 < np.sqrt(np.mean(np.array(scores)[:, is_common] ** 2)) < 1.3


def test_two_seeds_agree_where_nothing_exact_fits():
    network = two_layers(100, [40] * 40)
    evidence = {f"F{number}": "yes" for number in range(40)}
    diseases = [f"D{number}" for number in range(100)]
    first = sampled(network, diseases, samples=300, evidence=evidence)
    second = sampled(network, diseases, samples=300, seed=1, evidence=evidence)
    assert not first.warnings
    for name in diseases:
        error = math.hypot(first.standard_errors[name]["yes"], second.standard_errors[name]["yes"])
        assert first[name]["yes"] == pytest.approx(second[name]["yes"], abs=4.5 * error)


@pytest.mark.usefixtures("no_gate_is_small")
@pytest.mark.parametrize(
    "findings",
    [{"evidence": {"F": "yes"}}, {"likelihood": {"F": [1, 1e-9]}}, {"evidence": {"Test": "yes"}}],
)
def test_annealing_finds_a_rare_cause_that_has_a_cause_of_its_own(findings):
    network = (
        bf.Network()
        .add("Risk", YES_NO, [0.1, 0.9])
        .add("D", YES_NO, [[1e-5, 1 - 1e-5], [1e-7, 1 - 1e-7]], parents=["Risk"])
        .add("F", YES_NO, bf.noisy_or({"D": 0.9}, 1e-6, compact=True), parents=["D"])
        .add("Test", YES_NO, [[0.9, 0.1], [1e-9, 1 - 1e-9]], parents=["F"])
    )
    exact = bf.query(network, ["Risk", "D"], **findings)
    answer = sampled(network, ["Risk", "D"], **findings)
    assert np.abs(z_scores(answer, {name: exact[name]["yes"] for name in exact})).max() < 4.5
    assert answer.standard_errors["D"]["yes"] < 0.05


@SAMPLERS
@pytest.mark.usefixtures("no_gate_is_small")
def test_tiny_leaks_keep_their_digits_and_many_do_not_underflow(backend):
    network = bf.Network().add("D", YES_NO, [0.0, 1.0])
    for number in range(30):
        rule = bf.noisy_or({"D": 0.5}, 1e-20, compact=True)
        network = network.add(f"F{number}", YES_NO, rule, parents=["D"])
    evidence = {f"F{number}": "yes" for number in range(30)}
    answer = sampled(network, ["D"], backend, samples=200, evidence=evidence)
    assert answer.log_evidence == pytest.approx(30 * math.log(1e-20), abs=1e-9)


def test_negative_findings_cost_no_samples():
    network = two_layers(60, [40] * 100)
    evidence = {f"F{number}": "no" for number in range(100)}
    answer = sampled(network, ["D0"], evidence=evidence)
    assert answer.diagnostics["effective_sample_size"] == pytest.approx(2000)
    assert answer.log_evidence == pytest.approx(math.log(quickscore(network, evidence, float)[0]))


@SAMPLERS
def test_wide_gates_as_targets(backend):
    network = two_layers(60, [40] * 10)
    evidence = {"F0": "yes", "F1": "no"}
    exact = bf.query(network, ["F2", "F3"], evidence=evidence)
    answer = sampled(network, backend=backend, samples=10_000, evidence=evidence)
    assert np.abs(z_scores(answer, {name: exact[name]["yes"] for name in exact})).max() < 4.5


@SAMPLERS
def test_only_what_a_gate_rules_out_has_no_error(backend):
    network = (
        bf.Network()
        .add("Sure", YES_NO, [0.5, 0.5])
        .add("Rare", YES_NO, [1e-12, 1 - 1e-12])
        .add("F", YES_NO, bf.noisy_or({"Sure": 1.0}, compact=True), parents=["Sure"])
        .add("G", YES_NO, bf.noisy_or({"Sure": 0.5}, compact=True), parents=["Sure"])
        .add("H", YES_NO, bf.noisy_or({"Rare": 0.5}, compact=True), parents=["Rare"])
    )
    errors = sampled(network, backend=backend, evidence={"F": "no"}).standard_errors
    assert errors["Sure"]["yes"] == errors["G"]["yes"] == 0 < errors["H"]["yes"]


@pytest.mark.usefixtures("no_gate_is_small")
def test_a_finding_counts_though_a_one_state_variable_links_it_to_a_gate():
    rule = bf.noisy_or({"D": 0.9}, 0.1, compact=True)
    network = (
        bf.Network()
        .add("D", YES_NO, [0.5, 0.5])
        .add("F", YES_NO, rule, parents=["D"])
        .add("G", YES_NO, rule, parents=["D"])
        .add("Always", ["so"], [[1], [1]], parents=["G"])
        .add("Test", YES_NO, [[[0.1, 0.9], [0.8, 0.2]]], parents=["Always", "D"])
    )
    evidence = {"F": "yes", "Test": "yes"}
    truth = {"D": bf.query(network, "D", evidence=evidence)["D"]["yes"]}
    assert abs(z_scores(sampled(network, ["D"], evidence=evidence), truth)) < 4.5
