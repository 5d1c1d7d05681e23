"""How often `check` and credible intervals are wrong, and what the exact search costs and gains."""

from functools import partial

import numpy as np

import bnframe as bf
from common import header, load, row, timed

RUNS = 200
STRONG = -100  # a change in BIC


def checks(folder):
    """False alarms on rows from the network itself, and whether a missing arc is named first."""
    alarm = load(folder, "alarm")
    header("rows", "runs with a violation", "runs with drift", "strong arcs named first")
    for size in (200, 1000, 5000, 20_000):
        samples = (bf.sample(alarm, size, seed=seed) for seed in range(RUNS))
        found = [bf.check(alarm, sample, top=0) for sample in samples]
        alarms = [
            np.mean([bool(getattr(each, key)) for each in found]) for key in ("violations", "drift")
        ]

        sample = bf.sample(alarm, size)
        strong = [(a.parent, a.child) for a in bf.check(alarm, sample).arcs if a.strength < STRONG]
        named = 0
        for arc in strong:
            violations = bf.check(alarm.remove_arc(*arc), sample, top=0).violations
            named += bool(violations) and set(violations[0].between) == set(arc)
        row(f"{size:,}", *(f"{share:.1%}" for share in alarms), f"{named} of {len(strong)}")


def coverage(folder):
    """Each run learns the tables anew, and asks for a state of each variable given two leaves."""
    header("network", "200 rows", "1,000 rows", "10,000 rows")
    for name in ("asia", "child", "alarm"):
        truth = load(folder, name)
        leaves = [each for each, children in zip(truth, truth.model.children) if not children]
        shares = []
        for size in (200, 1000, 10_000):
            covered = []
            for seed in range(RUNS // 4):
                generator = np.random.default_rng(seed)
                *_, case = bf.sample(truth, 1, seed=RUNS + seed).to_pylist()
                evidence = {
                    str(leaf): case[leaf] for leaf in generator.choice(leaves, 2, replace=False)
                }
                sample = bf.sample(truth, size, seed=seed)
                learnt = bf.learn(sample, structure=truth, keep_counts=True).network
                intervals = bf.query(learnt, evidence=evidence, interval=0.9, seed=seed).intervals
                for target, posterior in bf.query(truth, evidence=evidence).items():
                    state = str(generator.choice(list(posterior)))
                    if 0 < posterior[state] < 1:
                        low, high = intervals[target][state]
                        covered.append(low <= posterior[state] <= high)
            shares.append(f"{np.mean(covered):.1%}")
        row(name, *shares)


def exact(folder):
    """The first 20 variables of each network, parents first."""
    bf.learn(bf.sample(load(folder, "asia"), 100), learner="exact")  # to compile
    header("network", "variables", "seconds", "boss falls short by", "hill-climb by")
    for name in ("sachs", "child", "insurance", "alarm", "hepar2", "win95pts", "andes"):
        network = load(folder, name)
        names = [network.model.names[variable] for variable in network.model.order][:20]
        sample = bf.sample(network, 5000).select(names)
        seconds, best = timed(partial(bf.learn, sample, learner="exact"))
        gaps = [
            best.score - bf.learn(sample, learner=each).score for each in ("boss", "hill-climb")
        ]
        row(name, str(len(names)), f"{seconds:.1f}", *(f"{gap:z.1f}" for gap in gaps))
