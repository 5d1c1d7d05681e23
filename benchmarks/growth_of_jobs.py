"""How the time of a job grows with its size."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv

import bnframe as bf
from common import BNFRAME, bnlearn, header, load, measured, median_time, row, timed
from speed_of_learning import shuffled_sample


def random_network(parents):
    """Binary variables, from the numbers of each one's parents."""
    generator = np.random.default_rng(0)
    variables, tables = [], {}
    for number, own in enumerate(parents):
        variables.append(bf.Variable(f"X{number}", ["a", "b"], [f"X{each}" for each in own]))
        tables[f"X{number}"] = generator.dirichlet([5, 5], [2] * len(own))
    return bf.Network(variables, tables)


def star(size):
    return random_network([[], *[[0]] * (size - 1)])


def sparse(size):
    """Each variable has up to two parents among the twenty before it."""
    generator = np.random.default_rng(0)
    return random_network(
        [[], *(sorted(set(generator.integers(max(n - 20, 0), n, 2))) for n in range(1, size))]
    )


def explain(network):
    evidence = dict.fromkeys(list(network)[1:], "a")
    bf.prepare(network).explain("X0", evidence=evidence)


def mpe(network):
    bf.prepare(network).mpe(top=1000)


def draw(network):
    bf.draw(network).render("svg")


def jobs(_):
    header("job", "variables", "s", "with ten times as many, s", "ratio")
    for title, job, shape, size in [
        ("`explain` on a star, with every leaf observed", explain, star, 500),
        ("`mpe --top 1000` on a star", mpe, star, 500),
        ("`draw` of a star", draw, star, 300),
        ("`draw` of a sparse network", draw, sparse, 300),
    ]:
        small = median_time(partial(job, shape(size)), 0, least=3)
        large, _ = timed(partial(job, shape(10 * size)))
        row(title, size, small, large, large / small)


def wide(folder):
    network = load(folder, "munin")
    rows = shuffled_sample(network, 10_000)
    with tempfile.TemporaryDirectory() as work:
        pyarrow.csv.write_csv(rows, path := Path(work, "rows.csv"))
        [(its_time, its_score, *_)] = bnlearn("hc", path)
    seconds, learnt = timed(lambda: bf.learn(rows))
    header("10,000 rows of munin", "`hc` s", "boss s", "times faster", "its BIC", "our BIC")
    figures = float(its_time), seconds, float(its_time) / seconds, float(its_score), learnt.score
    row(f"{rows.num_columns:,} columns", *figures)


def learning(folder):
    """The narrow table has the first tenth of the columns, which keeps neighbours together."""
    network = load(folder, "munin")
    header("`learn` on munin", "columns", "s", "MiB")
    with tempfile.TemporaryDirectory() as work:
        for count, columns in [(10_000, len(network) // 10), (10_000, None), (100_000, None)]:
            rows = bf.sample(network, count, seed=1).select(list(network)[:columns])
            pyarrow.csv.write_csv(rows, path := Path(work, "rows.csv"))
            figures = measured(BNFRAME, "learn", path, Path(work, "learnt.json"))
            row(f"{count:,} rows", rows.num_columns, *figures)
