"""The cost model by which `auto` chooses, and how near it comes to the best backend."""

import subprocess
import sys
from functools import partial

import numpy as np
import scipy.optimize

import bnframe as bf
from bnframe.plugin import Batch, Preparation, Query
from bnframe_plugins.inference.circuit.backend import Compiled
from bnframe_plugins.inference.clustering import Clustering
from bnframe_plugins.inference.costs import SECONDS
from bnframe_plugins.inference.cutset import Cutset
from bnframe_plugins.inference.polytree import Polytree
from common import (
    cases,
    header,
    interleaved_times,
    leaves,
    load,
    median_time,
    row,
    standard_networks,
    timed,
    with_blanks,
)
from speed_of_files import chain
from speed_of_queries import all_marginals

BACKENDS = {"polytree": Polytree, "cutset": Cutset, "clustering": Clustering, "circuit": Compiled}

LOADING_NUMBA = """
import time, bnframe as bf
network = bf.Network().add("A", ["a", "b"], [0.5, 0.5])
bf.query(network)
start = time.perf_counter()
bf.prepare(network, "circuit").query()
print(time.perf_counter() - start)
"""


def codes_of(network, count, blank_share):
    rows = with_blanks(bf.sample(network, count), blank_share)
    return np.array([column.chunk(0).indices.fill_null(-1) for column in rows.columns])


def questions(network):
    """All marginals given some leaves, and one given a few cells of a row or given most of them."""
    positions = {name: position for position, name in enumerate(network)}
    states = codes_of(network, 1, 0)[:, 0].tolist()
    seen = {positions[name] for name in leaves(network)[::2]}
    others = [variable for variable in range(len(network)) if variable not in seen]
    yield Query(others, {variable: states[variable] for variable in seen})
    for share in (0.9, 0.3):
        codes = codes_of(network, 1, share)[:, 0].tolist()
        yield Query([0], {v: state for v, state in enumerate(codes) if state >= 0 and v != 0})


def requests(network, name):
    """Requests to time a backend on, each with what to ask of its solver."""
    model, asked = network.model, list(questions(network))
    if name != "circuit":
        for query in asked:
            yield Preparation(model, query=query), lambda solver, q=query: solver.marginals(q)
    if name in ("clustering", "circuit"):
        for count in (2, 30, 1000):
            yield (
                Preparation(model, count),
                lambda solver, count=count: [solver.marginals(asked[0]) for _ in range(count)],
            )
    if name == "circuit":
        codes = codes_of(network, 20_000, 0.3)
        codes[0] = -1
        yield Preparation(model, 0, 20_000), lambda solver: solver.batch(Batch(codes, [0]))


def measurements(networks, name):
    """The units of work and the seconds. Planning is left out, since estimating has done it."""
    backend = BACKENDS[name]()
    for network in networks:
        for request, ask in requests(network, name):
            try:
                work = backend.work(request)
            except bf.DeclinedError:
                continue
            if work.cost.seconds < 1.5:

                def job(request=request, ask=ask):
                    ask(backend.prepare(request))

                yield work.units, median_time(job, 0.02, least=1)


def costs(folder):
    networks = [network for _, network in standard_networks(folder)]
    networks += [chain(30, 2), chain(1000, 3), chain(30, 100), chain(10, 500)]
    header("backend", "timings", "median error", "worst tenth", "fitted seconds for each unit")
    for name, in_use in SECONDS.items():
        units = [unit for unit in in_use if unit != "numba"]
        works, seconds = zip(*measurements(networks, name))
        counts = np.array([[work.get(unit, 0) for unit in units] for work in works], float)

        # Each timing counts alike, so the errors to be made small are relative ones.
        relative = counts / np.array(seconds)[:, np.newaxis]
        scales = relative.max(0)
        weights, _ = scipy.optimize.nnls(relative / scales, np.ones(len(seconds)))
        fitted = dict(zip(units, weights / scales))
        if "numba" in in_use:
            command = [sys.executable, "-c", LOADING_NUMBA]
            fitted["numba"] = min(float(subprocess.check_output(command)) for _ in range(3))

        ratios = relative @ [in_use[unit] for unit in units]
        errors = np.quantile(np.maximum(ratios, 1 / ratios), [0.5, 0.9])
        shown = ", ".join(f'"{unit}": {fitted[unit]:.1e}' for unit in in_use)
        row(name, len(seconds), *map(float, errors), shown)


def engines_of(network):
    """An engine for each exact backend that takes the network."""
    engines = {}
    for name in BACKENDS:
        if name == "cutset" and len(network) > 20:
            continue  # It takes minutes for one query on some of these.
        try:
            engines[name] = bf.prepare(network, name)
        except bf.DeclinedError:
            continue
    return engines


def first_times(jobs):
    """The time of each job that is not declined, at its second call."""
    times = {}
    for name, job in jobs.items():
        try:
            seconds = timed(job)[0]
        except bf.DeclinedError:
            continue
        times[name] = timed(job)[0] if seconds < 2 else seconds
    return times


def against(automatic, named):
    """The ratio of two jobs' times, from as many turns as a second allows."""
    rounds = int(np.clip(0.5 / timed(automatic)[0], 1, 200))
    automatic_time, named_time = interleaved_times([automatic, named], rounds)
    return automatic_time / named_time


def classifiers(folder):
    for name, target in (("hepar2", "PBC"), ("andes", "SNode_151")):
        rows = bf.sample(load(folder, name), 5000)
        for learner in ("naive-bayes", "tan"):
            learnt = bf.learn(rows, learner=learner, class_variable=target)
            yield f"{learner} on {name}", learnt.network, target


def auto(folder):
    """The best backend for 100 rows is taken for more too, since the others would need hours."""
    sizes = (100, 10_000, 1_000_000)
    header("network", "a query: best", "`auto` to it", "rows: best", *(f"{n:,}" for n in sizes))
    standard = [(name, network, next(iter(network))) for name, network in standard_networks(folder)]
    for title, network, target in [*standard, *classifiers(folder)]:
        automatic, engines = bf.prepare(network), engines_of(network)
        [evidence] = cases(network, leaves(network)[::2], 1)
        jobs = {name: partial(all_marginals, each, evidence) for name, each in engines.items()}
        times = first_times(jobs)
        best = min(times, key=times.get)
        figures = [best, against(partial(all_marginals, automatic, evidence), jobs[best])]

        rows = with_blanks(bf.sample(network, sizes[0]), 0.3).drop_columns(target)
        times = first_times({n: partial(each.predict, rows, target) for n, each in engines.items()})
        best = min(times, key=times.get)
        figures.append(best)
        seconds_per_row = 0
        for size in sizes:
            if size * seconds_per_row > 10:
                figures.append("not run")
                continue
            rows = with_blanks(bf.sample(network, size), 0.3).drop_columns(target)
            jobs = [partial(each.predict, rows, target) for each in (automatic, engines[best])]
            figures.append(against(*jobs))
            seconds_per_row = timed(jobs[0])[0] / size
        row(title, *figures)
