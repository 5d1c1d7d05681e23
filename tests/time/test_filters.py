"""`engine.filter()`, and the particle filter."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import bnframe as bf
from dynamic_networks import (
    UMBRELLA,
    assert_same,
    hidden_markov_model,
    random_dynamic,
    random_findings,
    split,
    unrolled,
)
from support import quietly, told


def at_steps(findings, steps, strip=False):
    """Those of some steps. A static variable's are given at step 0."""
    return {
        keyword: {
            split(name)[0] if strip else name: value
            for name, value in given.items()
            if (split(name)[1] or 0) in steps
        }
        for keyword, given in findings.items()
    }


SHAPES = [
    ({"discrete": 3}, ()),
    ({"discrete": 0, "continuous": 3}, ()),
    ({"discrete": 2, "continuous": 2}, ("X0", "X1")),
    ({"discrete": 2, "continuous": 2}, ("S0", "S1", "D0", "D1")),
]


@pytest.mark.parametrize(("shape", "always"), SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_each_step_equals_the_unrolled_network_so_far(seed, shape, always):
    network = random_dynamic(seed, static=seed % 3, slices=1 + seed % 3, **shape)
    findings = random_findings(network, 5, seed, always=always)
    stream = bf.prepare(network).filter()
    for step in range(5):
        answer = stream.update(**at_steps(findings, [step], strip=True))
        expected = bf.query(unrolled(network, step + 1), **at_steps(findings, range(step + 1)))
        names = {name: f"{name}[{step}]" for name in answer if name[0] != "S"}
        assert {names.get(name, name) for name in answer} == {
            name for name in expected if split(name)[1] in (None, step)
        }
        assert_same(answer, expected, names=names)
        stream = pickle.loads(pickle.dumps(stream))
    assert (stream.steps, stream.log_evidence) == (5, answer.log_evidence)


def test_a_forecast_leaves_the_filter_where_it_was():
    stream = bf.prepare(bf.load(UMBRELLA)).filter("Rain")
    stream.update({"Umbrella[0]": "yes"})
    assert stream.forecast(3)["Rain"]["yes"] == pytest.approx(0.5 + (9 / 11 - 0.5) * 0.4**3)
    assert round(stream.update({"umbrella": "YES"})["Rain"]["yes"], 3) == 0.883


def test_a_static_variable_may_be_observed_late_but_not_twice_differently():
    network = random_dynamic(4, discrete=2)
    stream = bf.prepare(network).filter()
    for evidence in ({"D0": "a"}, {}, {"S0": "b"}, {"D1": "b"}, {"S0": "b"}):
        answer = stream.update(evidence)
    seen = {"D0[0]": "a", "S0": "b", "D1[3]": "b"}
    names = {"D0": "D0[4]", "D1": "D1[4]"}
    assert_same(answer, bf.query(unrolled(network, 5), evidence=seen), names=names)
    with pytest.raises(bf.ImpossibleEvidenceError):
        stream.update({"S0": "a"})
    with pytest.raises(bf.QueryError, match="only at step 0"):
        stream.update(do={"S0": "a"})


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"evidence": {"Output": "o0"}}, bf.ImpossibleEvidenceError),
        ({"evidence": {"Output": "o7"}}, bf.UnknownNameError),
        ({"evidence": {"Output[1]": "o1"}}, bf.QueryError),
        ({"fixed": {"State": [0.5, 0.5]}}, bf.QueryError),
    ],
)
def test_an_error_leaves_the_filter_as_it_was(keywords, error):
    network = hidden_markov_model([1, 0], [[0.5, 0.5], [0, 1]], [[1, 0], [0, 1]])
    stream = bf.prepare(network).filter()
    stream.update(), stream.update({"Output": "o1"})
    before = pickle.dumps(stream)
    with pytest.raises(error):
        stream.update(**keywords)
    assert pickle.dumps(stream) == before
    assert stream.update({"Output": "o1"}).log_evidence == pytest.approx(np.log(0.5))


def test_a_long_stream_neither_underflows_nor_grows():
    stream = bf.prepare(bf.load(UMBRELLA)).filter()
    for _ in range(3000):
        stream.update({"Umbrella": "yes"})
    size, before = len(pickle.dumps(stream)), stream.log_evidence
    gc.collect()
    tracemalloc.start()
    for _ in range(500):
        answer = stream.update({"Umbrella": "yes"})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000
    assert len(pickle.dumps(stream)) == size
    growth = max(np.linalg.eigvals(np.array([[0.7, 0.3], [0.3, 0.7]]) * [0.9, 0.2]))
    assert answer.log_evidence - before == pytest.approx(500 * np.log(growth))


def switching():
    """A tank whose level follows one of two linear laws."""
    network = bf.Network().add("Valve[0]", ["shut", "open"], [0.8, 0.2])
    network = network.add("Level[0]", (), bf.gaussian(10, sd=2))
    network = network.add(
        "Gauge[0]", (), bf.equation("Normal(Level[0], 1.5)"), parents=["Level[0]"]
    )
    network = network.add(
        "Valve[1]", ["shut", "open"], [[0.9, 0.1], [0.3, 0.7]], parents=["Valve[0]"]
    )
    laws = {
        "shut": bf.gaussian(1, {"Level[0]": 0.95}, sd=0.5),
        "open": bf.gaussian(0, {"Level[0]": 0.7}, sd=1),
    }
    return network.add("Level[1]", (), laws, parents=["Valve[1]", "Level[0]"]).as_dynamic()


def scores(answer, expected, names=None):
    """How many standard errors each estimate is from the truth."""
    found, truth = (each.marginals | each.moments for each in (answer, expected))
    return [
        (figure - truth[(names or {}).get(name, name)][key]) / answer.standard_errors[name][key]
        for name, figures in found.items()
        for key, figure in figures.items()
        if answer.standard_errors[name][key] > 1e-9
    ]


def test_a_filter_is_exact_until_its_belief_becomes_a_mixture_and_says_so_once():
    network = switching()
    stream, seen = bf.prepare(network).filter(), {}
    readings = [{"Valve": "shut", "Gauge": 11.0}] * 2 + [{"Gauge": 9.0}, {"Gauge": 7.5}]
    for step, reading in enumerate(readings):
        twin = copy.copy(stream)
        answer, notes = told(stream.update, reading)
        seen |= {f"{name}[{step}]": value for name, value in reading.items()}
        assert answer.exact == (step < 2)
        assert ("particle filter: the belief about" in notes) == (step == 2)
        assert quietly(pickle.loads(pickle.dumps(twin)).update, reading).moments == answer.moments
    expected = bf.query(network.unroll(4), evidence=seen)
    assert max(map(abs, scores(answer, expected, {name: f"{name}[3]" for name in answer}))) < 4
    assert answer.log_evidence == pytest.approx(expected.log_evidence, abs=0.05)


def test_the_errors_of_the_particle_smoother_are_honest(monkeypatch):
    monkeypatch.setattr("bnframe.querying.temporal.answers._SHORT_RUN", 0)
    monkeypatch.setattr("bnframe.querying.temporal.answers._WORTH_TRYING", 0)
    network, all_scores = switching(), []
    for seed in range(12):
        run = bf.sample(network, 1, steps=8, seed=seed).select(["Gauge"])
        expected = bf.query(network, evidence=run, backend="clustering")
        answer, notes = told(
            bf.query, network, evidence=run, seed=seed, options={"samples": 10_000}
        )
        assert "approximate, from a particle filter" in notes
        all_scores += scores(answer, expected)
    assert 0.7 < np.std(all_scores) < 1.4


def test_a_long_smoothing_by_particles_says_how_far_ahead_it_looked():
    network = hidden_markov_model([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], ([0, 2], [1, 1]))
    rows = bf.sample(network, 1, steps=400, seed=1).select(["Output"])
    exact = bf.prepare(network).predict(rows, "State")
    found, notes = told(
        bf.prepare(network, "sampling", options={"samples": 4000}).predict, rows, "State"
    )
    assert "takes in the findings of the next" in notes
    gaps = found["P(State=s0)"].to_numpy() - exact["P(State=s0)"].to_numpy()
    errors = found["standard_error(State)"].to_numpy()
    assert 0.7 < np.sqrt(np.mean(gaps**2) / np.mean(errors**2)) < 1.4
    assert sum(found["log_evidence"].to_numpy()) == pytest.approx(
        sum(exact["log_evidence"].to_numpy()), abs=1
    )


def sticky(change, accuracy):
    moves, sensor = ([[1 - each, each], [each, 1 - each]] for each in (change, 1 - accuracy))
    return hidden_markov_model([0.5, 0.5], moves, sensor)


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("is_rare_change", [False, True])
def test_few_rows_are_many_errors_from_the_truth(is_rare_change, filtered):
    if is_rare_change:
        network, rows = sticky(1e-4, 0.8), {"Output": ["o0"] * 30 + ["o1"] * 30}
    else:
        network = sticky(0.05, 0.8)
        rows = bf.sample(network, 1, steps=300).select(["Output"])
    exact, found = (
        quietly(bf.prepare(network, backend).predict, rows, "State", filtered=filtered)
        for backend in ("auto", "sampling")
    )
    gaps = abs(found["P(State=s0)"].to_numpy() - exact["P(State=s0)"].to_numpy())
    assert (gaps > 4 * found["standard_error(State)"].to_numpy()).mean() < 0.02
    assert gaps.mean() < 0.03


def test_a_jump_that_leaves_few_particles_is_warned_of():
    engine = bf.prepare(switching())
    for last, is_warned in ((11.0, False), (28.0, True)):
        _, notes = told(engine.predict, {"Gauge": [11.0] * 6 + [last]}, "Level", filtered=True)
        assert ("at step 6 the weight fell on very few" in notes) == is_warned


def test_a_likeliest_path_that_is_out_of_reach_says_why():
    with pytest.raises(bf.TooLargeError, match=r"likeliest path.*mixture.*predict"):
        bf.prepare(switching()).mpe("Valve", evidence=[{"Gauge": 11.0}] * 100)


def test_equations_are_answered_by_particles():
    network = bf.Network().add("Mood[0]", ["calm", "busy"], [0.5, 0.5])
    calls = bf.equation('Poisson(If(Mood[0] == "calm", 1, 4))')
    network = network.add("Calls[0]", (), calls, parents=["Mood[0]"])
    sticky = np.array([[0.9, 0.1], [0.1, 0.9]])
    network = network.add("Mood[1]", ["calm", "busy"], sticky, parents=["Mood[0]"]).as_dynamic()
    answer, notes = told(bf.query, network, "Mood[1]", evidence={"Calls[0]": 3, "Calls[1]": 2})
    rates = np.array([1.0, 4.0])
    weights = (rates**3 * np.exp(-rates)) @ sticky * rates**2 * np.exp(-rates)
    assert "the equation of Calls is not linear Gaussian" in notes
    error = answer.standard_errors["Mood[1]"]["calm"]
    assert abs(answer["Mood[1]"]["calm"] - weights[0] / weights.sum()) < 4 * error < 0.03


def test_a_belief_that_is_too_large_is_carried_by_particles():
    network, count = bf.Network(), 40
    for i in range(count):
        network = network.add(f"C{i}[0]", ["on", "off"], [0.9, 0.1])
    for i in range(count):
        parents = [f"C{(i + gap) % count}[0]" for gap in (0, 7)]
        rows = [[0.9, 0.1], [0.6, 0.4], [0.4, 0.6], [0.1, 0.9]]  # which is linear in the parents
        network = network.add(f"C{i}[1]", ["on", "off"], rows, parents=parents)
    stream = bf.prepare(network.as_dynamic()).filter("C0")
    answer, notes = told(stream.forecast, 4)
    assert "crosses a step has 2^4" in notes
    assert answer["C0"]["on"] == pytest.approx(0.5 + 0.4 * 0.8**3, abs=0.015)


def test_findings_that_no_particle_fits_are_refused():
    network = hidden_markov_model([1, 0], [[1, 0], [0, 1]], [[1, 0], [0, 1]])
    stream = bf.prepare(network, "sampling").filter()
    with pytest.raises(bf.DeclinedError, match="no particle fits the findings of step 0"):
        stream.update({"Output": "o1"})
    assert stream.steps == 0
