"""Networks with gates, and truths about them that share no code with bnframe."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import bnframe as bf
from bnframe.plugin import NoisyMax
from support import networks, situations

YES_NO = ["yes", "no"]


def table_by_enumeration(gate):
    """A gate's full table, as a sum over every combination of its causes' effects."""
    states = range(len(gate.order))
    table = np.zeros(gate.shape)
    for causes in itertools.product(*map(range, gate.parent_sizes)):
        rows = [effect[state] for effect, state in zip(gate.effects, causes)] + [gate.leak]
        for effects in itertools.product(states, repeat=len(rows)):
            chance = math.prod(row[effect] for row, effect in zip(rows, effects))
            table[(*causes, min(effects, key=gate.order.index))] += chance
    return table


def expanded(network):
    """The same network with each gate as a table."""
    gates = {name: network.distribution(name) for name in network}
    tables = {n: table_by_enumeration(g) for n, g in gates.items() if g.kind == "noisy-max"}
    return network.replace(tables=tables)


def random_gate(parent_sizes, states, generator, zeros=0.3):
    """With any order of states, and with causes that have no harmless state."""
    order = tuple(generator.permutation(states).tolist())
    rows = generator.random((sum(parent_sizes) + 1, states)) + 0.02
    rows *= (generator.random(rows.shape) >= zeros) | (rows == rows.max(-1, keepdims=True))
    rows[generator.random(len(rows)) < 0.3] = np.eye(states)[order[-1]]
    return NoisyMax(rows / rows.sum(-1, keepdims=True), tuple(parent_sizes), order)


def with_gates(network, seed):
    """The network with about two in three of its tables replaced by random gates."""
    generator = np.random.default_rng(seed)
    gates = {}
    for name, variable in network.items():
        if not gates or generator.random() < 0.7:
            sizes = [len(network[parent].states) for parent in variable.parents]
            gates[name] = random_gate(sizes, len(variable.states), generator)
    return network.replace(tables=gates)


@st.composite
def gated_networks(draw, **shape):
    return with_gates(draw(networks(**shape)), draw(st.integers(0, 999)))


@st.composite
def gated_situations(draw, **settings):
    network, findings = draw(situations(**settings))
    return with_gates(network, draw(st.integers(0, 999))), findings


def two_layers(diseases, cause_counts, seed=0):
    """Diseases D0, D1 ... and findings F0, F1 ..., which are noisy-ORs with so many causes each."""
    generator = random.Random(seed)
    names = [f"D{number}" for number in range(diseases)]
    variables = [bf.Variable(name, YES_NO) for name in names]
    priors = {name: generator.uniform(0.001, 0.02) for name in names}
    tables = {name: [prior, 1 - prior] for name, prior in priors.items()}
    for number, count in enumerate(cause_counts):
        causes = {name: generator.uniform(0.05, 0.9) for name in generator.sample(names, count)}
        variables.append(bf.Variable(f"F{number}", YES_NO, list(causes)))
        tables[f"F{number}"] = bf.noisy_or(causes, generator.uniform(0.001, 0.02), compact=True)
    return bf.Network(variables, tables)


def quickscore(network, evidence, number=Fraction):
    """P(evidence) and each disease's posterior in a two-layer network (Heckerman, 1989).

    The sum over the subsets of the positive findings alternates in sign, and loses every digit
    in floats. So it is done with `number`, which is Fraction or a Decimal of many digits.
    """
    diseases = [name for name, variable in network.items() if not variable.parents]
    prior = {name: number(float(network.table(name)[0])) for name in diseases}

    def with_finding_absent(no_leak, no_effect, finding):
        gate = network.distribution(finding)
        no_effect = dict(no_effect)
        for cause, effect in zip(network[finding].parents, gate.effects):
            no_effect[cause] *= 1 - number(float(effect[0, 0]))
        return no_leak * (1 - number(float(gate.leak[0]))), no_effect

    start = number(1), dict.fromkeys(diseases, number(1))
    for finding in (name for name, state in evidence.items() if state == "no"):
        start = with_finding_absent(*start, finding)
    subsets = [start]
    for finding in (name for name, state in evidence.items() if state == "yes"):
        subsets += [with_finding_absent(-weight, rest, finding) for weight, rest in subsets]

    total, together = number(0), dict.fromkeys(diseases, number(0))
    for weight, no_effect in subsets:
        present = {name: prior[name] * no_effect[name] for name in diseases}
        either = {name: present[name] + 1 - prior[name] for name in diseases}
        term = weight * math.prod(either.values())
        total += term
        for name in diseases:
            together[name] += term * present[name] / either[name]
    return float(total), {name: float(together[name] / total) for name in diseases}
