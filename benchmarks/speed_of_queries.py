"""Prepared queries, diagnosis and samplers."""

import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyagrum

import bnframe as bf
from bnframe_peers import to_pgmpy, to_pyagrum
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
)

NOT_TIMED = {"cancer", "earthquake", "survey", "sachs", "link", "munin1"}
"""Toys, and the two that pyAgrum does not finish quickly."""


def all_marginals(engine, evidence):
    """As for the peers, every posterior is fetched and not just computed."""
    answer = engine.query(evidence=evidence)
    return [answer[name] for name in answer]


def per_query(ask, findings, seconds=0.6):
    return median_time(lambda: [ask(each) for each in findings], seconds) / len(findings)


def pyagrum_time(network, findings):
    """Of the faster of its two junction-tree engines."""
    model, times = to_pyagrum(network), []
    for kind in (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference):
        engine = kind(model)

        def ask(evidence, engine=engine):
            engine.updateEvidence(evidence)
            engine.makeInference()
            return [engine.posterior(node) for node in range(len(network))]

        times.append(per_query(ask, findings))
    return min(times)


def pgmpy_time(network, evidence):
    from pgmpy.inference import VariableElimination

    engine = VariableElimination(to_pgmpy(network))
    targets = [name for name in network if name not in evidence]
    return median_time(
        lambda: [engine.query([name], evidence, show_progress=False) for name in targets], 0.3, 1
    )


def prepared(folder):
    header(
        "network",
        "pgmpy ms",
        "pyAgrum ms",
        "clustering ms",
        "times faster",
        "circuit ms",
        "times faster",
    )
    ratios = []
    for name, network in standard_networks(folder):
        if name in NOT_TIMED:
            continue
        findings = cases(network, leaves(network)[::2], 3)
        peer, figures = pyagrum_time(network, findings), []
        for backend in ("clustering", "circuit"):
            engine = bf.prepare(network, backend)
            ours = per_query(
                lambda evidence, engine=engine: all_marginals(engine, evidence), findings
            )
            figures += [1e3 * ours, peer / ours]
        ratios.append(figures[1::2])
        slowest = 1e3 * pgmpy_time(network, findings[0]) if peer < 0.01 else "not run"
        row(name, slowest, 1e3 * peer, *figures)
    means = [statistics.geometric_mean(column) for column in zip(*ratios)]
    row("geometric mean", "", "", "", means[0], "", means[1])


def compiled(folder):
    from ck.pgm import PGM
    from ck.pgm_circuit.marginals_program import MarginalsProgram
    from ck.pgm_compiler import DEFAULT_PGM_COMPILER

    header("network", "its compile ms", "our compile ms", "its query µs", "our query µs")
    bf.prepare(load(folder, "asia"), "circuit").query()  # so that numba is loaded
    for name in ("alarm", "insurance", "hepar2", "hailfinder", "pathfinder", "andes"):
        network, model = load(folder, name), PGM()
        nodes = {each: model.new_rv(each, variable.states) for each, variable in network.items()}
        for each, variable in network.items():
            table = np.moveaxis(network.table(each), -1, 0)
            factor = model.new_factor(nodes[each], *(nodes[parent] for parent in variable.parents))
            factor.set_dense().set_iter(table.ravel().tolist())
        findings = cases(network, leaves(network)[::2], 3)
        its_compile, program = timed(
            lambda model=model: MarginalsProgram(DEFAULT_PGM_COMPILER(model))
        )
        our_compile, engine = timed(lambda network=network: bf.prepare(network, "circuit"))

        def ask(evidence, program=program, nodes=nodes):
            return program.marginal_for_rvs(
                nodes.values(), [nodes[n](s) for n, s in evidence.items()]
            )

        ours = per_query(lambda evidence, engine=engine: all_marginals(engine, evidence), findings)
        row(name, 1e3 * its_compile, 1e3 * our_compile, 1e6 * per_query(ask, findings), 1e6 * ours)


def diagnosis(folder):
    network = load(folder, "munin")
    [evidence] = cases(network, leaves(network)[::3][:50], 1)
    engine, target = bf.prepare(network), "DIFFN_TYPE"
    query = median_time(lambda: all_marginals(engine, evidence))
    header(f"on munin, by {engine.backend}", "ms", "prepared queries")
    for title, work in {
        "explain": lambda: engine.explain(target, evidence=evidence),
        "next-test": lambda: engine.next_test(target, evidence=evidence),
        "sensitivity": lambda: engine.sensitivity(
            target, network[target].states[0], evidence=evidence
        ),
    }.items():
        seconds = timed(work)[0]
        row(title, 1e3 * seconds, seconds / query)


def samplers(folder):
    header("all leaves observed, 2 s", "sampling's mean error", "importance's", "ratio")
    for name in ("andes", "pigs", "munin1"):
        network = load(folder, name)
        errors = {"sampling": [], "importance": []}
        findings = cases(network, leaves(network), 5)
        for evidence in findings:
            hidden = [each for each in network if each not in evidence]
            truth = bf.query(network, hidden, evidence=evidence)
            for backend, own in errors.items():
                try:
                    answer = bf.query(
                        network,
                        hidden,
                        evidence=evidence,
                        backend=backend,
                        options={"time_limit": 2},
                    )
                except bf.DeclinedError:
                    continue
                gaps = (np.subtract([*answer[n].values()], [*truth[n].values()]) for n in hidden)
                own.append(statistics.mean(map(abs, itertools.chain(*gaps))))
        means = [
            statistics.mean(own)
            if len(own) == len(findings)
            else f"no sample in {len(findings) - len(own)} of {len(findings)}"
            for own in errors.values()
        ]
        row(name, *means, "" if any(isinstance(m, str) for m in means) else means[1] / means[0])


def threads(folder):
    network = load(folder, "munin")
    ask = partial(all_marginals, bf.prepare(network))
    findings = cases(network, leaves(network)[::2], 20)

    def on_threads(count):
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(ask, findings))

    one, two = interleaved_times([partial(on_threads, count) for count in (1, 2)], 11)
    header("20 queries on one engine", "1 thread, ms", "2 threads, ms", "times faster")
    row("munin", 1e3 * one, 1e3 * two, one / two)
