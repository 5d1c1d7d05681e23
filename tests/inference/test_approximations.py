import numpy as np
import pytest

import bnframe as bf
from support import assert_marginals, grid, posterior, quietly

SAMPLERS = pytest.mark.parametrize("backend", ["sampling", "importance"])
YES_NO = ["yes", "no"]
RARE_CAUSE = (
    bf.Network()
    .add("Cause", YES_NO, [1e-9, 1 - 1e-9])
    .add("Sign", YES_NO, [[0.8, 0.2], [1e-9, 1 - 1e-9]], parents=["Cause"])
    .add("Other", YES_NO, [[0.9, 0.1], [0.3, 0.7]], parents=["Cause"])
)


@SAMPLERS
def test_errors_match_the_stated_standard_errors(backend):
    network = grid(3)
    evidence = {"G2_2": "s0", "G1_2": "s1"}
    scores = []
    truth = posterior(network, "G1_1", evidence=evidence)["s0"]
    for seed in range(300):
        answer = bf.query(
            network,
            "G1_1",
            evidence=evidence,
            backend=backend,
            seed=seed,
            options={"samples": 2000},
        )
        scores.append((answer["G1_1"]["s0"] - truth) / answer.standard_errors["G1_1"]["s0"])
    assert abs(np.mean(scores)) < 0.2
    assert 0.88 < np.std(scores) < 1.12


@pytest.mark.parametrize("target", ["Cause", "Other"])
def test_mass_that_was_never_drawn_is_warned_of(target):
    with pytest.warns(bf.BnframeWarning, match="unsampled mass"):
        answer = bf.query(RARE_CAUSE, target, evidence={"Sign": "yes"}, backend="sampling")
    if target == "Cause":
        assert answer.standard_errors["Cause"]["yes"] > 0.4


def test_importance_sampling_finds_a_rare_cause():
    answer = bf.query(RARE_CAUSE, "Cause", evidence={"Sign": "yes"}, backend="importance")
    assert answer["Cause"]["yes"] == pytest.approx(0.8 / 1.8, abs=0.01)


@SAMPLERS
def test_only_an_impossible_state_has_no_error(backend):
    network = bf.Network().add("A", ["never", "rare", "usual"], [0, 1e-12, 1])
    errors = bf.query(network, backend=backend).standard_errors["A"]
    assert errors["never"] == 0 < errors["rare"] < 1e-4


def test_no_fitting_sample_is_not_called_impossible():
    network = RARE_CAUSE.replace(tables={"Sign": np.eye(2)})
    with pytest.raises(bf.DeclinedError, match="none of 100,000 samples") as refusal:
        bf.query(network, evidence={"Sign": "yes"}, backend="sampling")
    assert "impossible" not in str(refusal.value)


def test_few_effective_samples_are_warned_of():
    with pytest.warns(bf.BnframeWarning, match="effective sample size"):
        bf.query(grid(2), backend="sampling", options={"samples": 50})


@SAMPLERS
def test_sampling_to_a_standard_error_or_a_time(backend):
    answer = bf.query(grid(2), backend=backend, options={"standard_error": 0.001})
    assert 0.0009 < max(max(own.values()) for own in answer.standard_errors.values()) <= 0.001
    assert (
        bf.query(grid(2), backend=backend, options={"time_limit": 0}).diagnostics["samples"] == 8192
    )


def test_loopy_is_right_without_loops_and_honest_with_them(burglary):
    findings = {"evidence": {"JohnCalls": "yes"}, "likelihood": {"MaryCalls": [0.9, 0.2]}}
    answer = quietly(bf.query, burglary, backend="loopy", **findings)
    truth = bf.query(burglary, **findings)
    assert_marginals(answer, truth, 1e-7)
    assert answer.log_evidence == pytest.approx(truth.log_evidence, abs=1e-6)
    hurried = quietly(
        bf.query, grid(3), backend="loopy", evidence={"G2_2": "s0"}, options={"max_iterations": 2}
    )
    assert (hurried.exact, hurried.diagnostics["converged"]) == (False, False)
    assert ["unknown" in hurried.warnings[0], "did not converge" in hurried.warnings[1]] == [
        True,
        True,
    ]
