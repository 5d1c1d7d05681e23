"""Each kernel that scores rows against enumeration, and the backend that `auto` gives them to."""

import math
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnframe as bf
from bnframe.plugin import Batch, Preparation
from bnframe_plugins.inference.circuit.backend import Compiled
from support import (
    BURGLARY,
    mass_and_posteriors,
    networks,
    quietly,
    random_network,
    standard,
    worlds,
)

PLANS = {
    "slices": {"max_sliced_terms": 1e18, "has_lanes": False},
    "lanes": {"max_sliced_terms": -1.0, "has_lanes": True},
    "single": {"max_sliced_terms": -1.0, "has_lanes": False},
    "slices and lanes": {"max_sliced_terms": 40.0, "has_lanes": True},
}


def scored(network, plan, codes, targets):
    solver = Compiled().prepare(Preparation(network.model, 0, codes.shape[1]))
    vars(solver.rows.plan).update(PLANS[plan])
    return solver.batch(Batch(codes, targets))


def random_codes(network, count, seed):
    generator = np.random.default_rng(seed)
    codes = np.array([generator.integers(0, size, count) for size in network.model.cardinalities])
    return np.where(generator.random(codes.shape) < 0.5, -1, codes).astype(np.int8)


@pytest.mark.parametrize("plan", PLANS)
@given(networks(most=6), st.integers(0, 999))
def test_a_kernel_equals_enumeration(plan, network, seed):
    names, codes = list(network), random_codes(network, 19, seed)
    targets = sorted({0, len(names) - 1})
    codes[targets] = -1
    found = scored(network, plan, codes, targets)
    for row in (0, 7, 18):
        cells = zip(names, codes[:, row].tolist())
        evidence = {name: network[name].states[code] for name, code in cells if code >= 0}
        mass, expected = mass_and_posteriors(network, names, evidence=evidence)
        assert math.exp(found.log_evidence[row]) == pytest.approx(mass, rel=1e-9, abs=0)
        for target in targets if mass else ():
            wanted = list(expected[names[target]].values())
            assert found.marginals[target][:, row] == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("plan", PLANS)
def test_a_row_too_improbable_for_a_float_has_its_logarithm(plan):
    signs = [f"S{number}" for number in range(2000)]
    star = random_network({"C": [], **{s: ["C"] for s in signs}}, dict.fromkeys(["C", *signs], 2))
    codes = np.zeros((len(star), 3), np.int8)
    codes[0] = -1
    prior, *tables = star.model.tables
    logs = np.log(prior) + sum(np.log(table[:, 0]) for table in tables)
    found = scored(star, plan, codes, [0])
    assert found.log_evidence == pytest.approx(np.logaddexp.reduce(logs))
    assert found.marginals[0][:, 2] == pytest.approx(np.exp(logs - np.logaddexp.reduce(logs)))


@pytest.mark.parametrize("name", ["asia", "cancer", "sachs"])
def test_auto_compiles_even_a_small_network_for_many_rows(name):
    network = standard(name)
    target = next(iter(network))
    rows = bf.sample(network, 100_000).drop_columns(target)
    with mock.patch.object(Compiled, "prepare", autospec=True, side_effect=Compiled.prepare) as spy:
        quietly(bf.prepare(network).predict, rows, target)
    assert spy.call_count == 1


def test_an_answer_that_has_been_read_is_pickled_whole():
    network = bf.load(BURGLARY)
    answer = bf.prepare(network, "circuit").query(evidence={"Alarm": "yes"})
    read = {name: answer[name] for name in answer}
    assert dict(pickle.loads(pickle.dumps(answer))) == read


@given(networks(most=5), st.integers(1, 12))
def test_the_best_explanations_are_those_of_enumeration(network, top):
    weights = sorted((weight for _, weight in worlds(network) if weight), reverse=True)
    found = bf.prepare(network, "clustering").mpe(top=top)
    assert [each.probability for each in found] == pytest.approx(weights[:top])
    assert len({tuple(each.assignment.items()) for each in found}) == len(found)
