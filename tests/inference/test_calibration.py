"""The samplers' standard errors hold where weights are uneven and where states are seldom drawn."""

import tracemalloc

import numpy as np
import pytest

import bnframe as bf
from support import grid, quietly, standard

SAMPLERS = pytest.mark.parametrize("backend", ["sampling", "importance"])
YES_NO = ["yes", "no"]


def sampled(network, backend, samples, seed=0, **findings):
    options = {"samples": samples}
    return quietly(bf.query, network, backend=backend, seed=seed, options=options, **findings)


def entries(posteriors, names):
    return np.concatenate([list(posteriors[name].values()) for name in names])


def z_scores(answer, truth):
    gaps = entries(answer, truth) - entries(truth, truth)
    return np.abs(gaps) / (entries(answer.standard_errors, truth) + 1e-9)


def observed_leaves(network, count, seed):
    parents = {parent for parent, _ in network.arcs}
    leaves = [name for name in network if name not in parents][:count]
    return bf.sample(network, 1, seed=seed).select(leaves).to_pylist()[0]


@SAMPLERS
def test_states_with_few_hits(backend):
    """The delta method alone is far too sure of a state that chanced to get one hit, or none."""
    chances = np.linspace(2, 12, 100) / 1000
    network = bf.Network().add("A", [f"s{k}" for k in range(101)], [*chances, 1 - chances.sum()])
    truth = bf.query(network)
    scores = [z_scores(sampled(network, backend, 1000, seed), truth) for seed in range(100)]
    assert np.mean(np.array(scores) > 4) <= 0.001


@SAMPLERS
def test_a_certain_state_has_no_error(backend):
    network = bf.Network().add("A", YES_NO, [0.5, 0.5]).add("B", YES_NO, np.eye(2), parents=["A"])
    answer = sampled(network, backend, 1000, evidence={"B": "yes"})
    assert list(answer.standard_errors["A"].values()) == [0, 0]


@pytest.mark.parametrize("target", ["Cause", "Other"])
@pytest.mark.parametrize(
    "findings", [{"evidence": {"Sign": "yes"}}, {"likelihood": {"Sign": [1, 0]}}]
)
def test_a_rare_cause_that_the_proposal_passes_over(target, findings):
    """Every weight is the same, so only the scouts can tell that almost half the mass is missed."""
    network = (
        bf.Network()
        .add("Cause", YES_NO, [1e-9, 1 - 1e-9])
        .add("Effect", YES_NO, np.eye(2), parents=["Cause"])
        .add("Sign", YES_NO, [[0.8, 0.2], [1e-9, 1 - 1e-9]], parents=["Effect"])
        .add("Other", YES_NO, [[0.9, 0.1], [0.3, 0.7]], parents=["Cause"])
    )
    with pytest.warns(bf.BnframeWarning, match=r"passes over .* by 0\.4"):
        answer = bf.query(network, target, backend="importance", **findings)
    truth = bf.query(network, target, **findings)
    assert z_scores(answer, truth).max() < 4
    error = answer.diagnostics["log_evidence_standard_error"]
    assert abs(answer.log_evidence - truth.log_evidence) < 4 * error


def test_two_rare_causes_that_were_each_drawn_but_never_together():
    sign = np.tile([1e-6, 1 - 1e-6], (2, 2, 1))
    sign[0, 0] = [0.8, 0.2]
    network = (
        bf.Network()
        .add("A", YES_NO, [0.001, 0.999])
        .add("B", YES_NO, [0.001, 0.999])
        .add("Sign", YES_NO, sign, parents=["A", "B"])
    )
    answer = sampled(network, "sampling", 20_000, evidence={"Sign": "yes"})
    assert 0 < answer["A"]["yes"] < 0.01  # and the truth is 0.44
    assert "could fit far better" in answer.warnings[0]


@SAMPLERS
def test_memory_does_not_grow_with_the_samples(backend):
    def peak(samples):
        tracemalloc.start()
        try:
            sampled(grid(2), backend, samples, evidence={"G1_1": "s0"})
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2_000_000) < 1.5 * peak(200_000)


@pytest.mark.parametrize(
    ("name", "leaves", "backend"),
    [
        ("pigs", 80, "importance"),
        ("andes", None, "importance"),
        ("andes", None, "sampling"),
        ("munin1", None, "importance"),
        ("munin1", 6, "sampling"),
        ("alarm", None, "importance"),
    ],
)
def test_errors_hold_with_many_leaves_observed(name, leaves, backend):
    network = standard(name)
    evidence = observed_leaves(network, leaves, seed=0)
    truth = bf.query(network, evidence=evidence, backend="clustering")
    answers = [sampled(network, backend, 30_000, seed, evidence=evidence) for seed in range(3)]
    scores = [z_scores(answer, truth) for answer in answers if not answer.warnings]
    assert len(scores) >= 2
    assert np.mean(np.array(scores) > 4) <= 0.001


def test_a_mode_that_loopy_propagation_overlooks():
    network = standard("barley")
    evidence = observed_leaves(network, None, seed=0)
    answer = sampled(network, "importance", 20_000, evidence=evidence)
    truth = bf.query(network, "aks_vgt", evidence=evidence, backend="clustering")
    assert abs(entries(answer, truth) - entries(truth, truth)).max() > 0.1
    assert z_scores(answer, truth).max() < 4
    assert "passes over" in answer.warnings[0]


@SAMPLERS
@pytest.mark.parametrize("name", ["asia", "alarm", "child", "insurance", "hepar2", "win95pts"])
def test_easy_cases_have_no_warning_and_no_inflated_errors(name, backend):
    network, scores = standard(name), []
    for seed in range(8):
        evidence = observed_leaves(network, seed % 4, seed)
        truth = bf.query(network, evidence=evidence)
        answer = sampled(network, backend, 20_000, seed, evidence=evidence)
        assert not answer.warnings
        exact = entries(truth, truth)
        scores += z_scores(answer, truth)[(exact > 0.01) & (exact < 0.99)].tolist()
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.3
