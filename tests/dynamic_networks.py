"""Random dynamic networks, and an unrolling that shares no code with bnframe."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bnframe as bf
from support import EXAMPLES

UMBRELLA = EXAMPLES / "umbrella.xdsl"


def split(name):
    process, _, step = name.partition("[")
    return process, int(step[:-1]) if step else None


def random_dynamic(seed, discrete=3, continuous=0, static=1, slices=2, mixed=True, zeros=0.0):
    """Processes D0.. and X0.., static variables S0.., and other arcs and numbers in each slice."""
    generator = np.random.default_rng(seed)
    processes = [f"D{i}" for i in range(discrete)] + [f"X{i}" for i in range(continuous)]
    names = [f"S{i}" for i in range(static)]
    names += [f"{process}[{step}]" for step in range(slices) for process in processes]
    if len(processes) > 1 and slices > 1 and seed % 3 == 0:
        names.remove(f"{processes[-1]}[0]")
    sizes = {split(name)[0]: int(generator.integers(2, 4)) for name in names}
    variables, tables = {}, {}
    for name in names:
        is_number = name[0] == "X" or (name[0] == "S" and not discrete)
        parents = [str(each) for each in generator.permutation(list(variables))]
        if not (is_number and mixed):
            parents = [each for each in parents if variables[each].continuous == is_number]
        parents = [each for each in parents if generator.random() < 0.45][:3]
        states = [] if is_number else ["a", "b", "c"][: sizes[split(name)[0]]]
        keys = list(itertools.product(*filter(None, (variables[p].states for p in parents))))
        variables[name] = bf.Variable(name, states, parents)
        if states:
            rows = generator.dirichlet(np.ones(len(states)), len(keys))
            rows *= (generator.random(rows.shape) >= zeros) | (rows == rows.max(1, keepdims=True))
            tables[name] = rows / rows.sum(1, keepdims=True)
            continue
        tables[name] = {}
        for key in keys:
            slopes = {p: generator.uniform(-0.6, 0.6) for p in parents if variables[p].continuous}
            sd = generator.uniform(0.3, 2)
            tables[name][key] = bf.gaussian(generator.normal(), slopes, sd=sd)
    shuffled = [variables[name] for name in generator.permutation(list(variables))]
    return bf.Network(shuffled, tables, dynamic=True)


def unrolled(network, steps):
    last = max(split(name)[1] or 0 for name in network)
    variables, tables = [], {}
    for name, variable in network.items():
        step = split(name)[1]
        for later in range(steps - last) if step == last else [0] * ((step or 0) < steps):

            def moved(each, later=later):
                process, step = split(each)
                return each if step is None else f"{process}[{step + later}]"

            parents = [moved(parent) for parent in variable.parents]
            variables.append(bf.Variable(moved(name), variable.states, parents))
            held = network.distribution(name)
            tables[moved(name)] = np.array(held) if variable.states else replace(held, family=())
    return bf.Network(variables, tables)


def random_findings(network, steps, seed, share=0.4, always=(), kinds=("likelihood", "do")):
    """Findings that are possible, since they come from one sampled run."""
    generator = np.random.default_rng(seed)
    flat = unrolled(network, steps)
    findings = {"evidence": {}, "likelihood": {}, "do": {}}
    for name, value in bf.sample(flat, 1, seed=seed).to_pylist()[0].items():
        chance = generator.random()
        if chance < 0.05 and "do" in kinds:
            findings["do"][name] = value
        elif chance < share or split(name)[0] in always:
            findings["evidence"][name] = value
        elif chance > 0.9 and flat[name].states and "likelihood" in kinds:
            findings["likelihood"][name] = generator.uniform(0.1, 3, len(flat[name].states))
    return findings


def assert_same(answer, expected, tolerance=1e-9, names=None):
    """`names` gives the expected answer's name for each of the answer's, where they differ."""
    for name in answer:
        mine, theirs = answer[name], expected[(names or {}).get(name, name)]
        if isinstance(theirs, dict):
            assert mine == pytest.approx(theirs, abs=tolerance), name
        else:
            assert (mine.mean, mine.sd) == pytest.approx((theirs.mean, theirs.sd), abs=tolerance)
    assert answer.log_evidence == pytest.approx(expected.log_evidence, abs=tolerance)


def hidden_markov_model(start, transitions, emissions):
    """`State` and `Output`. The emissions are a table, or a mean and an sd for each state."""
    states = [f"s{i}" for i in range(len(start))]
    network = bf.Network().add("State[0]", states, start)
    if isinstance(emissions, tuple):
        normals = {s: bf.gaussian(mean, sd=sd) for s, mean, sd in zip(states, *emissions)}
        network = network.add("Output[0]", (), normals, parents=["State[0]"])
    else:
        symbols = [f"o{i}" for i in range(len(emissions[0]))]
        network = network.add("Output[0]", symbols, emissions, parents=["State[0]"])
    return network.add("State[1]", states, transitions, parents=["State[0]"]).as_dynamic()
