"""Checks of a test of independence, on tables of counts that are drawn at random."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import bnframe
from bnframe.core.gaussians import Gaussian, gaussian
from bnframe.core.network import Network
from bnframe.hooks.registry import Entry
from bnframe.kinds.admission import declared_kinds
from bnframe.learning.independence import ConfiguredTest
from bnframe.testing.truth import Checks, expect

_ROWS = 1000
_DRAWS = 200
_ALPHA = 0.05
_MOST_FALSE_ALARMS = 24  # A test that keeps to its level has more once in 40,000 times.

# The two variables are independent in each stratum, and strongly dependent if those are merged.
_CONFOUNDED = np.array(
    [np.outer([0.8, 0.2], [0.6, 0.3, 0.1]), np.outer([0.2, 0.8], [0.1, 0.3, 0.6])]
)
# They are dependent in each stratum, and independent if those are merged.
_OPPOSED = np.array([[[40, 10], [10, 40]], [[10, 40], [40, 10]]])
_CHAIN = (
    Network()
    .add("A", ["a0", "a1"], [0.5, 0.5])
    .add("X", (), {"a0": gaussian(0, sd=1), "a1": gaussian(2, sd=1)}, parents=["A"])
    .add("Y", (), gaussian(0, {"X": 1}, sd=1), parents=["X"])
    .add("Z", (), gaussian(0, {"Y": 1}, sd=1), parents=["Y"])
)


def checks(entry: Entry) -> Checks:
    """The checks that apply to a test, given the kinds that it declares."""
    yield "dependence", partial(_finds_dependence, entry)
    yield "false alarms", partial(_keeps_its_level, entry)
    yield "empty strata", partial(_takes_empty_strata, entry)
    if Gaussian.kind in declared_kinds(entry.component):
        yield "numbers", partial(_finds_a_chain, entry)


def _p_value(entry: Entry, counts: Any) -> float:
    return ConfiguredTest(entry, entry.component()).test(np.asarray(counts, float))[0]


def _finds_dependence(entry: Entry) -> None:
    p_value = _p_value(entry, _OPPOSED)
    expect(p_value < _ALPHA, f"it gives the p-value {p_value:.3g} for {_OPPOSED.tolist()}")


def _keeps_its_level(entry: Entry) -> None:
    cells = _CONFOUNDED.ravel() / _CONFOUNDED.sum()
    tables = np.random.default_rng(0).multinomial(_ROWS, cells, _DRAWS)
    alarms = sum(_p_value(entry, table.reshape(_CONFOUNDED.shape)) < _ALPHA for table in tables)
    expect(
        alarms <= _MOST_FALSE_ALARMS,
        f"it gives a p-value below {_ALPHA} for {alarms} of {_DRAWS} tables in which the two "
        "variables are independent in each stratum",
    )


def _takes_empty_strata(entry: Entry) -> None:
    counts = [[[0, 0], [0, 0]], [[5.5, 0], [3, 0]], [[20, 20], [0, 0]]]
    p_value = _p_value(entry, counts)
    expect(p_value > _ALPHA, f"it gives the p-value {p_value:.3g} for {counts}")


def _finds_a_chain(entry: Entry) -> None:
    rows = bnframe.sample(_CHAIN, _ROWS)
    arcs = bnframe.learn(rows, test=entry.name, continuous=True).network.arcs
    expect(
        set(map(frozenset, arcs)) == set(map(frozenset, _CHAIN.arcs)),
        f"on {_ROWS:,} rows from A -> X -> Y -> Z, it leads to the arcs {arcs}",
    )
