"""Scoring and drawing rows, memory, and Dask."""

import os
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pyagrum

import bnframe as bf
from bnframe_peers import to_pyagrum
from common import (
    BNFRAME,
    bnlearn,
    cases,
    header,
    interleaved_times,
    leaves,
    load,
    measured,
    median_time,
    path_of,
    row,
    timed,
    with_blanks,
)

MILLION = 1_000_000

# It reads the rows, and writes them with as many more columns as `predict` adds for `BP`.
PYARROW_SCRIPT = """
import sys, numpy, pyarrow.csv
rows = pyarrow.csv.read_csv(sys.argv[1])
rows = rows.append_column("predicted", rows[0])
for number, column in enumerate(numpy.random.default_rng(0).random((4, len(rows)))):
    rows = rows.append_column(f"p{number}", [column])
pyarrow.csv.write_csv(rows, sys.argv[2], pyarrow.csv.WriteOptions(quoting_style="none"))
"""


def on_threads(count, job):
    with mock.patch.dict(os.environ, BNFRAME_THREADS=str(count)):
        job()


def predict(folder):
    header(
        "million rows, half blank",
        "pyAgrum rows/s",
        "1 thread",
        "2 threads",
        "2 against 1",
        "against pyAgrum",
    )
    for name, target in (("alarm", "HYPOVOLEMIA"), ("hepar2", "PBC")):
        network = load(folder, name)
        rows = with_blanks(bf.sample(network, MILLION), 0.5).drop_columns(target)
        few = [{n: s for n, s in each.items() if s} for each in rows[:500].to_pylist()]
        peer = pyagrum.LazyPropagation(to_pyagrum(network))
        peer.addTarget(target)

        def score(peer=peer, few=few, target=target):
            for evidence in few:
                peer.setEvidence(evidence)
                peer.posterior(target)

        theirs = len(few) / median_time(score)
        job = partial(bf.prepare(network, "circuit").predict, rows, target)
        times = interleaved_times([partial(on_threads, count, job) for count in (1, 2)])
        ours = [MILLION / seconds for seconds in times]
        row(name, theirs, *ours, ours[1] / ours[0], ours[1] / theirs)


def record(folder):
    network = load(folder, "alarm")
    engine = bf.prepare(network)
    [evidence] = cases(network, leaves(network), 1)
    jobs = [
        lambda: engine.query("HYPOVOLEMIA", evidence=evidence)["HYPOVOLEMIA"],
        lambda: engine.predict(evidence, "HYPOVOLEMIA"),
    ]
    querying, predicting = interleaved_times(jobs, 2001)
    header("one record, as a dict", "`query` µs", "`predict` µs", "ratio")
    row("alarm", 1e6 * querying, 1e6 * predicting, predicting / querying)


def csv(folder):
    alarm = path_of(folder, "alarm")
    with tempfile.TemporaryDirectory() as work:
        rows, out = Path(work, "rows.csv"), Path(work, "out.csv")
        bf.sample(bf.load(alarm), MILLION, out=rows)
        commands = {
            "the pyarrow script": [sys.executable, "-c", PYARROW_SCRIPT, rows, out],
            "`predict`": [BNFRAME, "predict", alarm, rows, out, "-t", "BP"],
        }
        runs = {title: [] for title in commands}
        for _ in range(3):
            for title, command in commands.items():
                out.unlink(missing_ok=True)
                runs[title].append(measured(*command))
    medians = {title: sorted(figures)[1] for title, figures in runs.items()}
    header("a million rows of alarm, as CSV", "s", "MiB", "ratio of times")
    for title, (seconds, peak) in medians.items():
        row(title, seconds, peak, seconds / medians["the pyarrow script"][0])


def sample(folder):
    network = load(folder, "alarm")
    with tempfile.TemporaryDirectory() as work:
        bf.save(network, path := Path(work, "alarm.bif"))
        theirs = float(bnlearn("sample", path, MILLION)[0][0])
    ours = median_time(lambda: bf.sample(network, MILLION))
    header("a million rows", "bnlearn s", "bnframe s", "times faster")
    row("alarm", theirs, ours, theirs / ours)


def memory(folder):
    alarm = path_of(folder, "alarm")
    header("command, on alarm", "s", "MiB")
    with tempfile.TemporaryDirectory() as work:
        for millions, kind in ((1, "csv"), (10, "csv"), (10, "parquet")):
            bf.sample(bf.load(alarm), millions * MILLION, out=(rows := Path(work, f"rows.{kind}")))
            out = Path(work, f"out.{kind}")
            row(
                f"predict, {millions} million rows of {kind}",
                *measured(BNFRAME, "predict", alarm, rows, out, "-t", "BP"),
            )
        bf.sample(bf.load(alarm), 50 * MILLION, out=(rows := Path(work, "parts")))
        row(
            "learn --structure, 50 million rows",
            *measured(BNFRAME, "learn", rows, Path(work, "out.bif"), "--structure", alarm),
        )


def peak_mebibytes():
    """Linux's own figure, since getrusage carries over the peak of the parent process."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def dask(folder):
    from distributed import Client

    network, times = load(folder, "alarm"), []
    options = {"max_iterations": 8, "tolerance": 0, "restarts": 0}
    with tempfile.TemporaryDirectory() as work:
        rows, many = Path(work, "rows"), Path(work, "many")
        bf.sample(network, 4 * 2**20, out=rows)
        bf.sample(network, 50 * MILLION, out=many)
        for workers in (1, 2):
            with Client(n_workers=workers, threads_per_worker=1, dashboard_address=None) as client:

                def em(options, client=client):
                    return bf.learn(
                        rows, structure=network, ignore=["HR"], options=options, client=client
                    )

                em(options | {"max_iterations": 1})  # so that the workers have loaded numba
                times.append(timed(lambda: em(options))[0])
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            seconds = timed(lambda: bf.learn(many, structure=network, client=client))[0]
            peak = max(client.run(peak_mebibytes).values())
    header("on single-threaded workers", "figure")
    row("EM on 4 million rows, one worker, s", times[0])
    row("the same, two workers, s", times[1])
    row("times faster", times[0] / times[1])
    row("fitting 50 million rows, two workers, s", seconds)
    row("the larger worker's peak, MiB", peak)
    row(
        "alarm's tables, pickled, kB",
        len(pickle.dumps(network.model.with_tables(network.model.tables))) / 1e3,
    )
