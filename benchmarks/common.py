"""Timing, tables and inputs for all the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import bnframe as bf

BNFRAME = str(Path(sys.executable).with_name("bnframe"))


def path_of(folder, name):
    return next(folder.glob(f"{name}.*"))


def load(folder, name):
    return bf.load(path_of(folder, name))


def standard_networks(folder):
    """Each network in the folder with its name, from the smallest."""
    names = sorted(path.name.partition(".")[0] for path in folder.iterdir())
    return sorted(((name, load(folder, name)) for name in names), key=lambda pair: len(pair[1]))


def timed(function):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def median_time(function, seconds=1.0, least=3):
    """After a first call that is not counted."""
    function()
    times = []
    while len(times) < least or sum(times) < seconds:
        times.append(timed(function)[0])
    return statistics.median(times)


def interleaved_times(functions, rounds=21):
    """Each function's median. They take turns, so that a drift in the machine's speed hits all."""
    times = [[timed(function)[0] for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def measured(*command):
    """The seconds and the peak MiB of a command, started by a parent too small to count in it."""
    watch = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    seconds, peak = timed(
        lambda: subprocess.check_output([sys.executable, "-S", "-c", watch, *map(str, command)])
    )
    return seconds, float(peak)


def row(*cells):
    print(f"| {' | '.join(map(shown, cells))} |", flush=True)


def shown(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"


def header(*titles):
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def leaves(network):
    parents = {parent for parent, _ in network.arcs}
    return [name for name in network if name not in parents]


def cases(network, observed, count):
    """Evidence on these variables, from rows that the network itself produced."""
    return bf.sample(network, count, seed=1).select(observed).to_pylist()


def with_blanks(table, share):
    generator, columns = np.random.default_rng(0), {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        blank = generator.random(len(column)) < share
        columns[name] = pa.DictionaryArray.from_arrays(
            column.indices.to_numpy(), column.dictionary, mask=blank
        )
    return pa.table(columns)


def bnlearn(task, *arguments):
    """The words that bnlearn.R prints, line by line. RSCRIPT names R's program if not on PATH."""
    command = [
        os.environ.get("RSCRIPT", "Rscript"),
        Path(__file__).with_name("bnlearn.R"),
        task,
        *arguments,
    ]
    return [
        line.split()
        for line in subprocess.check_output(list(map(str, command)), text=True).splitlines()
    ]
