"""The searches' shortcuts give what counting and searching in the plain way give."""

import math
from collections import Counter
from itertools import permutations
from unittest import mock

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import bnframe as bf
from bnframe.core import progress
from bnframe_plugins.learning import boss, likelihood_scoring
from bnframe_plugins.learning.indicators import indicator_words, log_likelihoods, merge_equal_rows
from support import quietly, random_network


def log_likelihood(codes, family):
    cells = Counter(zip(*codes[family].tolist()))
    configurations = Counter()
    for cell, count in cells.items():
        configurations[cell[:-1]] += count
    return sum(n * math.log(n / configurations[cell[:-1]]) for cell, n in cells.items())


@pytest.mark.parametrize(
    ("sizes", "rows"),
    [
        ([3, 1, 70, 2, 61, 4], 500),  # Some candidates' bits lie in two words.
        ([2, 2, 2], 400_000),  # One row is repeated more often than a counter can hold.
        ([2, 3, 40, 40, 40], 150_000),  # So many distinct rows fall in one cell.
        ([1, 1, 1], 1),
    ],
)
@pytest.mark.parametrize("family", [[0], [1, 0], [2, 0, 1]])
def test_the_kernel_gives_the_log_likelihood_with_each_further_parent(sizes, rows, family):
    generator = np.random.default_rng(0)
    codes = np.array([size * generator.random(rows) ** 3 for size in sizes], np.int8)
    sizes, variables = np.array(sizes), np.arange(len(sizes))
    owners = np.repeat(variables.astype(np.uint32), sizes - 1)
    merged, repeats = merge_equal_rows(codes)
    words = indicator_words(merged, sizes, variables, math.ceil(len(owners) / 64))
    n_log_n = np.arange(rows + 1) * np.log(np.arange(rows + 1).clip(1))

    extended = np.empty(len(sizes))
    own = log_likelihoods(
        merged, repeats, sizes, n_log_n, np.array(family), words, owners, extended
    )
    assert own == pytest.approx(log_likelihood(codes, family), abs=1e-7)
    expected = [log_likelihood(codes, [added, *family]) for added in variables]
    assert extended == pytest.approx(expected, abs=1e-7)


def sample_of_random_network(size, rows, seed):
    generator = np.random.default_rng(seed)
    names = [f"V{number}" for number in range(size)]
    parents = {
        name: generator.permutation(names[:place])[:2].tolist() for place, name in enumerate(names)
    }
    sizes = {name: int(generator.integers(2, 5)) for name in names}
    return bf.sample(random_network(parents, sizes, seed), rows, seed=seed)


@pytest.mark.parametrize("learner", ["hill-climb", "boss"])
@pytest.mark.parametrize("limit", ["_MAX_ROWS", "_MAX_COUNTERS"])
def test_rows_in_memory_give_the_graph_that_requests_for_counts_give(learner, limit, monkeypatch):
    rows = sample_of_random_network(12, 3000, seed=1)
    quick = bf.learn(rows, learner=learner, max_parents=3)
    monkeypatch.setattr(likelihood_scoring, limit, 0)
    assert bf.learn(rows, learner=learner, max_parents=3).network.arcs == quick.network.arcs


def test_equal_weights_count_as_repeated_rows():
    rows = sample_of_random_network(8, 300, seed=2)
    weighted = rows.append_column("n", pa.array(np.full(300, 5.0)))
    repeated = bf.learn(pa.concat_tables([rows] * 5), learner="hill-climb")
    assert bf.learn(weighted, weights="n", learner="hill-climb").score == pytest.approx(
        repeated.score
    )
    assert len(repeated.network.arcs) > len(bf.learn(rows, learner="hill-climb").network.arcs)


@pytest.mark.parametrize("options", [{}, {"tabu": 5}, {"restarts": 5}])
@pytest.mark.parametrize("seed", range(2))
def test_no_change_of_one_arc_improves_on_a_climb(options, seed):
    rows = sample_of_random_network(7, 5000, seed)
    climbed = bf.learn(rows, learner="hill-climb", options=options)
    arcs = set(climbed.network.arcs)
    for one, other in permutations(rows.column_names, 2):
        changed = arcs - {(other, one)} ^ {(one, other)}
        if nx.is_directed_acyclic_graph(nx.DiGraph(changed)):
            assert quietly(bf.learn, rows, structure=sorted(changed)).score < climbed.score + 1e-6


@pytest.mark.parametrize("max_bytes", [2**29, 0])
def test_a_wide_table_is_searched_among_candidates_and_beats_a_climb(monkeypatch, max_bytes):
    monkeypatch.setattr(boss, "_MAX_UNRESTRICTED", 50)
    monkeypatch.setattr(likelihood_scoring, "_MAX_BYTES", max_bytes)
    rows = sample_of_random_network(100, 1000, seed=3)
    rows = rows.select(rows.column_names[::-1])
    settings = {"require": [("V99", "V0")], "forbid": [("V0", "V2"), ("V2", "V0")]}
    statuses = []
    with progress.heard_by(statuses.append):
        learnt = bf.learn(rows, options={"restarts": 2}, **settings)
    assert learnt.score > bf.learn(rows, learner="hill-climb", **settings).score
    assert ("V99", "V0") in learnt.network.arcs
    assert not set(settings["forbid"]) & set(learnt.network.arcs)
    assert "choosing candidate parents" in statuses
    assert any(status.startswith("ordering: 100 of 100") for status in statuses)


def test_indicators_that_do_not_all_fit_are_made_again_and_give_the_same_graph(monkeypatch):
    monkeypatch.setattr(boss, "_MAX_UNRESTRICTED", 50)
    rows = sample_of_random_network(100, 1000, seed=3)
    arcs, makings = [], []
    for max_bytes in (2**29, 2**19):
        making = mock.Mock(wraps=indicator_words)
        monkeypatch.setattr(likelihood_scoring, "indicator_words", making)
        monkeypatch.setattr(likelihood_scoring, "_MAX_BYTES", max_bytes)
        arcs.append(bf.learn(rows, options={"restarts": 2}).network.arcs)
        makings.append(making.call_count)
    assert arcs[0] == arcs[1]
    assert makings[0] <= 101 < makings[1]
