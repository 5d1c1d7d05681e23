"""A diagnostic network of compact gates, of the size of QMR-DT."""

import json
import tempfile
from pathlib import Path

import numpy as np

import bnframe as bf
from common import BNFRAME, cases, header, leaves, load, measured, row, timed

DISEASES = [f"D{number}" for number in range(600)]
YES_NO = ["yes", "no"]


def two_layers():
    """4,000 findings. The first 60 have 150 causes, and each of the others from 1 to 150."""
    generator = np.random.default_rng(0)
    variables = [bf.Variable(name, YES_NO) for name in DISEASES]
    priors = generator.uniform(0.001, 0.02, len(DISEASES))
    tables = {name: [prior, 1 - prior] for name, prior in zip(DISEASES, priors)}
    for number in range(4000):
        count = 150 if number < 60 else generator.integers(1, 151)
        causes = [DISEASES[k] for k in generator.choice(len(DISEASES), count, replace=False)]
        strengths = dict(zip(causes, generator.uniform(0.05, 0.9, count).tolist()))
        variables.append(bf.Variable(f"F{number}", YES_NO, causes))
        tables[f"F{number}"] = bf.noisy_or(strengths, leak=0.01, compact=True)
    return bf.Network(variables, tables)


def findings(positives):
    negatives = {f"F{number}": "no" for number in range(100, 200)}
    return {f"F{number}": "yes" for number in range(positives)} | negatives


def gates(folder):
    header("600 diseases and 4,000 findings", "s", "backend")
    seconds, network = timed(two_layers)
    row("build", seconds, "")
    with tempfile.TemporaryDirectory() as temporary:
        for extension in ("xdsl", "json"):
            path = Path(temporary, f"network.{extension}")
            row(f"save as {extension}", timed(lambda path=path: bf.save(network, path))[0], "")
            row(f"load {extension}", timed(lambda path=path: bf.load(path))[0], "")
        case = Path(temporary, "case.json")
        case.write_text(json.dumps({"evidence": findings(12)}))
        _, peak = measured(BNFRAME, "query", path, *DISEASES, "--case", case)

    for positives in (12, 60):
        evidence = findings(positives)
        seconds, answer = timed(lambda e=evidence: bf.query(network, DISEASES, evidence=e))
        row(f"all diseases, given {positives} positive and 100 negative", seconds, answer.backend)

    munin1 = load(folder, "munin1")
    [evidence] = cases(munin1, leaves(munin1)[::2], 1)
    seconds, answer = timed(lambda: bf.query(munin1, evidence=evidence))
    row("for comparison, all of munin1, given every second leaf", seconds, answer.backend)
    print(f"\nThe whole command with 12 positive findings peaks at {peak:,.0f} MiB.")
