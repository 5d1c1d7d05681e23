"""Hidden Markov models against hmmlearn, and linear Gaussian ones against statsmodels."""

import numpy as np
import pytest

import bnframe as bf
from dynamic_networks import hidden_markov_model
from support import quietly

LENGTHS = [300, 1, 450]


@pytest.fixture(params=["categorical", "gaussian"])
def both(request):
    """Our network, hmmlearn's model, our table and its array."""
    hmm = pytest.importorskip("hmmlearn.hmm")
    generator = np.random.default_rng(3)
    start, transitions = generator.dirichlet(np.ones(4)), generator.dirichlet(np.ones(4), 4)
    if request.param == "categorical":
        emissions = generator.dirichlet(np.ones(6), 4)
        peer = hmm.CategoricalHMM(4, n_features=6, init_params="", n_iter=1)
        peer.emissionprob_ = emissions
    else:
        emissions = generator.normal(0, 3, 4), generator.uniform(0.5, 2, 4)
        peer = hmm.GaussianHMM(4, init_params="", n_iter=1, covars_prior=0, min_covar=0)
        peer.means_, peer.covars_ = emissions[0][:, None], emissions[1][:, None] ** 2
    peer.startprob_, peer.transmat_ = start, transitions
    outputs, _ = peer.sample(sum(LENGTHS), random_state=0)
    cells = outputs[:, 0] if request.param == "gaussian" else [f"o{each}" for each in outputs[:, 0]]
    table = {"run": np.repeat([0, 1, 2], LENGTHS), "Output": cells}
    return hidden_markov_model(start, transitions, emissions), peer, table, outputs


def test_smoothing_and_the_likelihood_equal_hmmlearns(both):
    network, peer, table, outputs = both
    scored = bf.prepare(network).predict(table, "State", sequence="run")
    posteriors = np.column_stack([scored[f"P(State=s{state})"] for state in range(4)])
    log_likelihood, expected = peer.score_samples(outputs, LENGTHS)
    assert posteriors == pytest.approx(expected, abs=1e-9)
    assert scored["log_evidence"].to_numpy().sum() == pytest.approx(log_likelihood, abs=1e-8)


def test_the_likeliest_path_equals_hmmlearns(both):
    network, peer, table, outputs = both
    [best] = bf.prepare(network).mpe(evidence=[{"Output": cell} for cell in table["Output"]])
    log_joint, states = peer.decode(outputs)
    assert best.log_joint == pytest.approx(log_joint, abs=1e-8)
    # With few symbols, two paths may take the same transitions in another order, and so tie.
    path = np.array([int(state[1:]) for state in best.assignment.values()])
    assert (path == states).mean() > 0.98
    transitions = np.log(peer.transmat_[path[:-1], path[1:]]).sum() + np.log(
        peer.startprob_[path[0]]
    )
    emissions = peer._compute_log_likelihood(outputs)[np.arange(len(path)), path].sum()
    assert transitions + emissions == pytest.approx(log_joint, abs=1e-8)


def test_what_baum_welch_learns_is_a_fixed_point_of_hmmlearns(both):
    network, peer, table, outputs = both
    options = {"smoothing": 0, "restarts": 0, "tolerance": 1e-11, "max_iterations": 20_000}
    learnt = quietly(bf.learn, table, structure=network, sequence="run", options=options)
    peer.startprob_, peer.transmat_ = (
        np.array(learnt.network.table(f"State[{s}]")) for s in (0, 1)
    )
    emission = learnt.network.distribution("Output[1]")
    if emission.kind == "dense":
        peer.emissionprob_ = np.array(emission)
    else:
        peer.means_, peer.covars_ = emission.intercepts[:, None], emission.sds[:, None] ** 2
    assert peer.score(outputs, LENGTHS) == pytest.approx(learnt.log_likelihood, abs=1e-8)
    peer.fit(outputs, LENGTHS)
    assert peer.transmat_ == pytest.approx(learnt.network.table("State[1]"), abs=1e-4)
    assert peer.score(outputs, LENGTHS) == pytest.approx(learnt.log_likelihood, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_filtering_and_smoothing_equal_those_of_statsmodels(seed):
    kalman = pytest.importorskip("statsmodels.tsa.statespace.kalman_smoother")
    generator = np.random.default_rng(seed)
    moves, views = generator.uniform(-0.5, 0.5, (3, 3)), generator.normal(size=(2, 3))
    noises, errors = generator.uniform(0.2, 1, 3), generator.uniform(0.2, 1, 2)
    network, hidden = bf.Network(), [f"X{i}[0]" for i in range(3)]
    for name in hidden:
        network = network.add(name, (), bf.gaussian(1, sd=2))
    for name, slopes, sd in zip(
        ["Y0[0]", "Y1[0]", "X0[1]", "X1[1]", "X2[1]"], [*views, *moves], [*errors, *noises]
    ):
        rule = bf.gaussian(0, dict(zip(hidden, slopes)), sd=sd)
        network = network.add(name, (), rule, parents=hidden)
    readings = generator.normal(size=(500, 2))
    readings[generator.random(readings.shape) < 0.2] = np.nan

    peer = kalman.KalmanSmoother(2, 3, tolerance=0)
    peer.bind(readings)
    peer["design"], peer["transition"], peer["selection"] = views, moves, np.eye(3)
    peer["obs_cov"], peer["state_cov"] = np.diag(errors**2), np.diag(noises**2)
    peer.initialize_known(np.ones(3), 4 * np.eye(3))
    expected = peer.smooth()

    engine, table = bf.prepare(network.as_dynamic()), dict(zip(["Y0", "Y1"], readings.T))
    for filtered, means, covariances in (
        (True, expected.filtered_state, expected.filtered_state_cov),
        (False, expected.smoothed_state, expected.smoothed_state_cov),
    ):
        scored = engine.predict(table, "X0", "X1", "X2", filtered=filtered)
        for i in range(3):
            assert scored[f"predicted(X{i})"].to_numpy() == pytest.approx(means[i], abs=1e-9)
            assert scored[f"sd(X{i})"].to_numpy() ** 2 == pytest.approx(covariances[i, i], abs=1e-9)
        assert scored["log_evidence"].to_numpy() == pytest.approx(expected.llf_obs, abs=1e-9)
