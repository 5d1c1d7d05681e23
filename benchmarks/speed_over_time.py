"""Dynamic networks, beside hmmlearn and pyAgrum."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import bnframe as bf
from common import header, interleaved_times, measured, median_time, row, timed

STATES = [f"s{number}" for number in range(10)]
STEPS = 100_000


def hidden_markov_models(is_gaussian):
    """The same model with ten states, as ours and as a function that makes hmmlearn's."""
    from hmmlearn import hmm

    generator = np.random.default_rng(0)
    start, transitions = generator.dirichlet(np.ones(10)), generator.dirichlet(np.ones(10), 10)
    means, emissions = generator.normal(0, 3, 10), generator.dirichlet(np.ones(10), 10)
    network = bf.Network().add("State[0]", STATES, start)
    if is_gaussian:
        normals = {state: bf.gaussian(mean, sd=1) for state, mean in zip(STATES, means)}
        network = network.add("Output[0]", (), normals, parents=["State[0]"])
    else:
        network = network.add("Output[0]", STATES, emissions, parents=["State[0]"])
    network = network.add("State[1]", STATES, transitions, parents=["State[0]"]).as_dynamic()

    def peer(**settings):
        kind = hmm.GaussianHMM if is_gaussian else hmm.CategoricalHMM
        model = kind(10, init_params="", tol=-np.inf, **settings)
        model.startprob_, model.transmat_ = start, transitions
        if is_gaussian:
            model.means_, model.covars_ = means[:, None], np.ones((10, 1))
        else:
            model.emissionprob_ = emissions
        return model

    return network, peer


def markov(folder):
    header(
        f"{STEPS:,} steps, 10 states",
        "bnframe ms",
        "hmmlearn ms",
        "ratio",
        "hmmlearn with `scaling` ms",
        "ratio",
    )
    for title, is_gaussian in (("10 symbols", False), ("Gaussian", True)):
        network, peer = hidden_markov_models(is_gaussian)
        table = bf.sample(network, 1, steps=STEPS).select(["Output"]).combine_chunks()
        cells = table["Output"].chunk(0)
        outputs = (cells.to_numpy() if is_gaussian else cells.indices.to_numpy().astype(int))[
            :, None
        ]
        smoothing = smoothing_times(bf.prepare(network), peer, table, outputs)
        for job, times in (
            ("smoothing", smoothing),
            ("an EM iteration", em_times(network, peer, table, outputs)),
        ):
            ours, default, scaling = (1000 * each for each in times)
            row(f"{job}, {title}", ours, default, ours / default, scaling, ours / scaling)


def smoothing_times(engine, peer, table, outputs):
    posterior = engine.predict(table, "State")["P(State=s0)"].to_numpy()
    np.testing.assert_allclose(posterior, peer().predict_proba(outputs)[:, 0], atol=1e-9)
    jobs = [
        lambda: engine.predict(table, "State"),
        lambda: peer().predict_proba(outputs),
        lambda: peer(implementation="scaling").predict_proba(outputs),
    ]
    return interleaved_times(jobs, rounds=7)


def em_times(network, peer, table, outputs):
    """What ten more iterations add to a run of two, divided by ten."""

    def ours(iterations):
        options = {"restarts": 0, "tolerance": 0, "max_iterations": iterations}
        learnt = bf.learn(table, structure=network, options=options)
        assert len(learnt.trace) == iterations + 1

    def jobs(iterations):
        return [
            lambda: ours(iterations),
            lambda: peer(n_iter=iterations).fit(outputs),
            lambda: peer(n_iter=iterations, implementation="scaling").fit(outputs),
        ]

    ours(2)
    times = np.array(interleaved_times(jobs(12) + jobs(2), rounds=3))
    return ((times[:3] - times[3:]) / 10).tolist()


def coupled_chains(count, size):
    """Hidden chains, each of which depends on its neighbour too and has a sensor of its own."""
    generator, states = np.random.default_rng(0), STATES[:size]
    network = bf.Network()

    def add(name, parents):
        table = generator.dirichlet(np.ones(size), size ** len(parents))
        return network.add(name, states, table, parents=parents)

    for chain in range(count):
        network = add(f"H{chain}[0]", [])
        network = add(f"O{chain}[0]", [f"H{chain}[0]"])
    for chain in range(count):
        network = add(f"H{chain}[1]", [f"H{each}[0]" for each in {max(chain - 1, 0), chain}])
    return network.as_dynamic()


def slices(folder):
    header("smoothing 5,000 steps", "bnframe ms", "pyAgrum ms", "times as fast")
    for count, size in ((2, 4), (3, 3), (4, 2), (5, 3), (8, 2)):
        ours, theirs = times_beside_pyagrum(coupled_chains(count, size), count, 5000)
        row(
            f"{count} chains of {size} states, each with a sensor",
            1000 * ours,
            1000 * theirs,
            theirs / ours,
        )


def times_beside_pyagrum(network, count, steps):
    from pyagrum import ktbn

    with tempfile.TemporaryDirectory() as temporary:
        bf.save(network, Path(temporary, "chains.jgum"))
        model = ktbn.KTBN.load(str(Path(temporary, "chains.jgum")))
    hidden, sensors = ([f"{letter}{chain}" for chain in range(count)] for letter in "HO")
    table = bf.sample(network, 1, steps=steps).select(sensors)
    engine = bf.prepare(network)

    def pyagrum():
        """Only its inference is timed, and not the entering of the findings."""
        inference = ktbn.KTBNInference(model)
        for sensor in sensors:
            for step, state in enumerate(table[sensor].to_pylist()):
                inference.addObservation(sensor, step, state)
        for name in hidden:
            inference.addTarget(name)
        seconds, _ = timed(lambda: inference.makeInference(steps))
        return seconds, [each[0] for each in inference.posteriors("H0")]

    ours, theirs = [], []
    for _ in range(3):
        ours.append(median_time(lambda: engine.predict(table, hidden), seconds=0.3))
        seconds, posterior = pyagrum()
        theirs.append(seconds)
    np.testing.assert_allclose(engine.predict(table, hidden)["P(H0=s0)"], posterior, atol=1e-9)
    return float(np.median(ours)), float(np.median(theirs))


FILTER = """
import sys, bnframe as bf
stream = bf.prepare(bf.load(sys.argv[1])).filter()
for step in range(int(sys.argv[2])):
    stream.update({"Output": f"s{step * step % 10}"})
assert -10 * stream.steps < stream.log_evidence < -stream.steps
"""


def stream(folder):
    network, _ = hidden_markov_models(is_gaussian=False)
    header("10 states", f"{STEPS:,} steps", f"{10 * STEPS:,} steps", "ratio")
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, "model.json")
        bf.save(network, path)
        short, long = (measured(sys.executable, "-c", FILTER, path, n) for n in (STEPS, 10 * STEPS))
    row("`filter`, s", short[0], long[0], long[0] / short[0])
    row("`filter`, peak MiB", short[1], long[1], long[1] / short[1])

    engine = bf.prepare(network)
    table = bf.sample(network, 1000, steps=1000).select(["Output"])
    times = [
        median_time(lambda n=n: engine.predict(table[:n], "State")) for n in (STEPS, 10 * STEPS)
    ]
    row("smoothing, s", *times, times[1] / times[0])
