"""Scoring and drawing rows, memory, and Dask."""

import os
import pickle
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
    header,
    interleaved_times,
    load,
    measured,
    median_time,
    path_of,
    row,
    timed,
    with_blanks,
)

MILLION = 1_000_000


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
