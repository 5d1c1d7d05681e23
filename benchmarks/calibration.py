"""Whether the samplers' standard errors hold, against exact answers."""

import itertools
from dataclasses import dataclass, field

import numpy as np

import bnframe as bf
from common import header, leaves, load, row

SAMPLERS = ("importance", "sampling")
SAMPLE_COUNTS = (3000, 20_000, 100_000)
CASES = 4  # rows of evidence for each network and number of leaves
SEED = 31

MANY_LEAVES = {
    "pigs": (20, 40, 80, 120, None),
    "andes": (8, 16, None),
    "munin1": (8, 16, None),
    "water": (None,),
    "barley": (None,),
    "mildew": (None,),
    "alarm": (None,),
    "win95pts": (None,),
    "pathfinder": (30, None),
}
"""How many leaves are observed. None is all of them."""

EASY = ("asia", "alarm", "child", "insurance", "hepar2", "win95pts", "hailfinder", "andes", "pigs")
FEW_LEAVES = (0, 1, 2, 4)


@dataclass
class Record:
    """One sampler's runs. Only those that gave an answer and no warning have z-scores."""

    runs: int = 0
    far_counts: list = field(default_factory=list)
    entry_counts: list = field(default_factory=list)
    spreads: list = field(default_factory=list)

    def add(self, answer, truth):
        self.runs += 1
        if answer is None or answer.warnings:
            return
        exact, estimates = entries(truth, truth), entries(answer, truth)
        errors = entries(answer.standard_errors, truth)
        gaps = np.abs(estimates - exact)
        self.far_counts.append(int((gaps > 4 * errors + 1e-9).sum()))
        self.entry_counts.append(len(exact))
        middling = (exact > 0.01) & (exact < 0.99) & (errors > 0)
        if middling.any():
            self.spreads.append(np.mean((gaps[middling] / errors[middling]) ** 2))

    def cells(self):
        quiet = len(self.entry_counts)
        if not quiet:
            return self.runs, 0, "", "", ""
        far, total = np.array(self.far_counts), np.array(self.entry_counts)
        per_thousand = float(1000 * far.sum() / total.sum())
        spread = float(np.sqrt(np.mean(self.spreads)))
        return self.runs, quiet, per_thousand, int((1000 * far > total).sum()), spread


def entries(posteriors, names):
    return np.concatenate([list(posteriors[name].values()) for name in names])


def exact_cases(network, leaf_counts):
    """Evidence on leaves chosen at random, from rows of the network, with the exact posteriors."""
    generator = np.random.default_rng(SEED)
    rows = iter(bf.sample(network, CASES * len(leaf_counts), seed=SEED).to_pylist())
    for count, _ in itertools.product(leaf_counts, range(CASES)):
        case = next(rows)
        observed = generator.permutation(leaves(network)).tolist()[:count]
        evidence = {name: case[name] for name in observed}
        hidden = [name for name in network if name not in evidence]
        answer = bf.query(network, hidden, evidence=evidence, backend="clustering")
        yield evidence, {name: dict(answer[name]) for name in hidden}


def table(folder, title, leaf_counts):
    header(title, "sampler", "runs", "no warning", "far per 1,000", "runs over 1", "spread")
    seeds = itertools.count(SEED)
    for name, counts in leaf_counts.items():
        network = load(folder, name)
        records = {backend: Record() for backend in SAMPLERS}
        for evidence, truth in exact_cases(network, counts):
            for backend, samples in itertools.product(SAMPLERS, SAMPLE_COUNTS):
                settings = {"backend": backend, "options": {"samples": samples}}
                try:
                    answer = bf.query(
                        network, list(truth), evidence=evidence, seed=next(seeds), **settings
                    )
                except bf.DeclinedError:
                    answer = None
                records[backend].add(answer, truth)
        for backend, record in records.items():
            row(name, backend, *record.cells())


def calibration(folder):
    table(folder, "many leaves", MANY_LEAVES)
    print()
    table(folder, "up to 4 leaves", dict.fromkeys(EASY, FEW_LEAVES))
