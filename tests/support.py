"""The corpus, random networks, and an enumeration that shares no code with bnframe."""

import itertools
import json
import math
import os
import shutil
import subprocess
import sys
import warnings
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import bnframe as bf

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
BURGLARY = EXAMPLES / "burglary.bif"
BNFRAME = [sys.executable, "-m", "bnframe"]
CORPUS = Path(os.environ["BNFRAME_CORPUS"]).resolve() if os.environ.get("BNFRAME_CORPUS") else None
EXACT = ["auto", "polytree", "clustering", "cutset", "circuit"]
FORMATS = ["bif", "xmlbif", "json", "net", "xdsl", "dne", "dsc", "uai", "jgum", "bayesjs"]
NETWORKS = sorted(path.stem for path in CORPUS.glob("answers/*.json")) if CORPUS else []


def corpus(path):
    if CORPUS is None:
        pytest.skip("BNFRAME_CORPUS is not set")
    return CORPUS / path


def expectations(path):
    return json.loads((CORPUS / path).read_text()) if CORPUS else []


@cache
def standard(name):
    return bf.load(corpus(f"networks/{name}.bif.gz"))


def run_r(script):
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if not rscript:
        pytest.skip("R is not installed")
    return subprocess.check_output(
        [rscript, "-e", f"suppressMessages(library(bnlearn)); {script}"], text=True
    )


def quietly(function, *arguments, **keywords):
    with warnings.catch_warnings(action="ignore", category=bf.BnframeWarning):
        return function(*arguments, **keywords)


def told(function, *arguments, **keywords):
    """A call's result, and all its warnings and notes as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments, **keywords)
    messages = [str(warning.message) for warning in caught]
    return result, "\n".join([*messages, *getattr(result, "notes", ())])


def own_members(kind):
    """What a class defines, or inherits from another class of ours."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("bnframe")]
    return {name: member for base in reversed(ours) for name, member in vars(base).items()}


def findings_of(case):
    return {kind: case[kind] for kind in ("evidence", "likelihood", "fixed", "do") if kind in case}


def assert_marginals(answer, expected, tolerance=1e-9):
    for name, posterior in expected.items():
        assert answer[name] == pytest.approx(posterior, abs=tolerance), name


def worlds(network, evidence=None, likelihood=None, do=None):
    """Each possible assignment, with its probability together with the findings."""
    known = (evidence or {}) | (do or {})
    tables = {name: np.asarray(network.table(name)) for name in network}
    for states in itertools.product(
        *([known[n]] if n in known else v.states for n, v in network.items())
    ):
        world = dict(zip(network, states))
        at = {name: network[name].states.index(state) for name, state in world.items()}
        terms = [
            tables[n][tuple(at[m] for m in (*v.parents, n))]
            for n, v in network.items()
            if n not in (do or ())
        ]
        weight = math.prod(terms) * math.prod(w[at[n]] for n, w in (likelihood or {}).items())
        if weight:
            yield world, float(weight)


def joint(network, names, **findings):
    """The probability of each combination of these variables' states with the findings."""
    sums = defaultdict(float)
    for world, weight in worlds(network, **findings):
        sums[tuple(world[name] for name in names)] += weight
    return dict(sums)


def posterior(network, name, **findings):
    sums = joint(network, [name], **findings)
    return {state: sums.get((state,), 0) / sum(sums.values()) for state in network[name].states}


def mass_and_posteriors(network, names, **findings):
    """The probability of the findings and, unless it is zero, the posteriors of these variables."""
    mass = 0.0
    sums = {name: dict.fromkeys(network[name].states, 0.0) for name in names}
    for world, weight in worlds(network, **findings):
        mass += weight
        for name in names:
            sums[name][world[name]] += weight
    if not mass:
        return 0.0, None
    return mass, {name: {state: p / mass for state, p in sums[name].items()} for name in names}


def row_counts(table):
    """How often each row occurs. Arrow counts far faster than it makes rows for Python."""
    names = table.column_names
    groups = table.unify_dictionaries().group_by(names).aggregate([([], "count_all")]).to_pylist()
    return Counter({tuple(group[name] for name in names): group["count_all"] for group in groups})


def random_network(parents, sizes, seed=0, zeros=0.0):
    generator = np.random.default_rng(seed)
    variables = []
    tables = {}
    for name, own in parents.items():
        variables.append(bf.Variable(name, [f"s{k}" for k in range(sizes[name])], own))
        weights = generator.random([sizes[member] for member in (*own, name)]) + 0.02
        weights *= (generator.random(weights.shape) >= zeros) | (
            weights == weights.max(-1, keepdims=True)
        )
        tables[name] = weights / weights.sum(-1, keepdims=True)
    return bf.Network(variables, tables)


def grid(side, states=2):
    cells = list(itertools.product(range(side), repeat=2))
    parents = {
        f"G{i}_{j}": [f"G{a}_{b}" for a, b in ((i - 1, j), (i, j - 1)) if min(a, b) >= 0]
        for i, j in cells
    }
    return random_network(parents, dict.fromkeys(parents, states))


@st.composite
def networks(draw, least=1, most=7, zeros=(0, 0.4)):
    """With zeros, one-state variables, disconnected parts, and children listed before parents."""
    names = [f"V{number}" for number in range(draw(st.integers(least, most)))]
    parents = {
        n: draw(st.permutations(names[:k]))[: draw(st.integers(0, 3))] for k, n in enumerate(names)
    }
    sizes = {name: draw(st.sampled_from([2, 2, 3, 3, 1, 4])) for name in names}
    shuffled = {name: parents[name] for name in draw(st.permutations(names))}
    return random_network(shuffled, sizes, draw(st.integers(0, 999)), draw(st.sampled_from(zeros)))


@st.composite
def situations(draw, kinds=("evidence", "likelihood", "do"), **shape):
    """A network, and findings on some of its variables but never on the first."""
    network, findings = draw(networks(**shape)), {}
    for name, variable in list(network.items())[1:]:
        kind = draw(st.sampled_from([None, None, None, *kinds]))
        if kind == "likelihood":
            weights = [draw(st.sampled_from([0.3, 2.5, 0, 1])) for _ in variable.states[1:]]
            findings.setdefault(kind, {})[name] = [0.6, *weights]
        elif kind:
            findings.setdefault(kind, {})[name] = draw(st.sampled_from(variable.states))
    return network, findings
