"""Reading files, starting up, and growth with size."""

import gzip
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum

import bnframe as bf
from common import BNFRAME, header, interleaved_times, measured, median_time, path_of, row


def plain_copy(path, folder):
    copy = Path(folder, path.name.removesuffix(".gz"))
    copy.write_bytes(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    )
    return copy


def reading(folder):
    ours = theirs = count = 0
    with tempfile.TemporaryDirectory() as work:
        for path in (plain_copy(path, work) for path in sorted(folder.iterdir())):
            try:
                theirs += median_time(lambda path=path: pyagrum.loadBN(str(path)), 0)
            except pyagrum.GumException:
                continue
            ours = ours + median_time(lambda path=path: bf.load(path), 0)
            count = count + 1
    header("BIF files that both read", "pyAgrum s", "bnframe s", "ratio")
    row(count, theirs, ours, ours / theirs)


def startup(folder):
    with tempfile.TemporaryDirectory() as work:
        alarm = plain_copy(path_of(folder, "alarm"), work)
        commands = {
            "import numpy": [sys.executable, "-c", "import numpy"],
            "query": [BNFRAME, "query", alarm, "-e", "BP=LOW"],
            "convert": [BNFRAME, "convert", alarm, Path(work, "alarm.xml")],
        }
        times = interleaved_times([partial(subprocess.check_output, c) for c in commands.values()])
    header("whole command, on alarm", "ms", "ratio")
    for title, seconds in zip(commands, times):
        row(title, 1e3 * seconds, seconds / times[0])


def chain(length, states):
    names = [f"X{number}" for number in range(length)]
    generator = np.random.default_rng(0)
    labels = [f"s{state}" for state in range(states)]
    variables = [
        bf.Variable(name, labels, names[n - 1 : n] if n else []) for n, name in enumerate(names)
    ]
    tables = {
        v.name: generator.dirichlet([1] * states, states if v.parents else None) for v in variables
    }
    return bf.Network(variables, tables)


def growth(_):
    header("`query` on a chain", "MB of BIF", "s", "MiB")
    with tempfile.TemporaryDirectory() as work:
        for length, states in ((10_000, 2), (100_000, 2), (100, 50), (1000, 50)):
            bf.save(chain(length, states), path := Path(work, "chain.bif"))
            figures = measured(BNFRAME, "query", path, "X0", "-e", f"X{length - 1}=s0")
            row(f"{length:,} variables of {states} states", path.stat().st_size / 1e6, *figures)
