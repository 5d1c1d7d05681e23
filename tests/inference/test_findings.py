"""Findings as Python programs have them, and findings at the limits of arithmetic."""

import datetime
import math
import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnframe as bf
from support import quietly

YES_NO = ["yes", "no"]


@pytest.mark.parametrize(
    ("states", "value", "state"),
    [
        (["false", "true"], True, "true"),
        (["True", "False"], np.False_, "False"),
        (["no", "yes"], True, "yes"),
        (["1", "0"], False, "0"),
        (["2", "1"], 1.0, "1"),
        (["2.0", "1.0"], np.int8(1), "1.0"),
        (["1.10", "2.5"], np.float32(1.1), "1.10"),
        (["1.10", "1.1"], 1.1, "1.1"),
        (["0.1", "0.2"], float(np.float32(0.1)), "0.1"),
        (["x", "1 days"], datetime.timedelta(1), "1 days"),
        (["low", "high"], " High ", "high"),
        (["2024-09-01", "2024-03-01"], pd.Timestamp("2024-03-01"), "2024-03-01"),
        (["2024-09-01", "2024-03-01"], np.datetime64("2024-03-01T00:00", "ns"), "2024-03-01"),
        (["x", "2024-03-01 00:00:00.000"], datetime.date(2024, 3, 1), "2024-03-01 00:00:00.000"),
        (["x", "1:30:00"], pd.Timedelta(minutes=90), "1:30:00"),
        (["x", "(0, 18]"], pd.Interval(0, 18), "(0, 18]"),
        (["x", "NA"], "NA", "NA"),
    ],
)
def test_a_value_selects_the_state_that_it_spells(states, value, state):
    network = bf.Network().add("X", states, [0.5, 0.5])
    for kind in ("evidence", "do"):
        assert bf.query(network, **{kind: {"X": value}})["X"][state] == 1


def test_a_code_is_not_taken_for_an_equal_number_in_silence():
    network = bf.Network().add("Code", ["1.1", "9007199254740993"], [0.5, 0.5])
    with pytest.warns(bf.BnframeWarning, match="'1.10' was taken for the state '1.1'"):
        bf.query(network, evidence={"Code": "1.10"})
    with pytest.raises(bf.UnknownNameError):
        bf.query(network, evidence={"Code": 9007199254740992})


@pytest.mark.parametrize("blank", [None, math.nan, pd.NA, pd.NaT, "", " ", "?", "NA"])
def test_a_record_is_read_as_predict_reads_it(burglary, blank):
    record = {"johncalls": " yes", "MaryCalls": True, "Alarm": blank}
    forms = [record, pd.Series(record), pd.DataFrame([record]), namedtuple("Row", record)(**record)]
    forms += [forms[2].set_index("MaryCalls"), next(forms[2].itertuples())]
    engine = bf.prepare(burglary, "clustering")
    for evidence in forms:
        found = engine.query("Burglary", evidence=evidence)["Burglary"]
        explained = engine.explain("Burglary", evidence=evidence)
        assert found["yes"] == explained.posterior["yes"] == pytest.approx(0.284172, abs=1e-6)
        assert {impact.finding for impact in explained.impacts} == {
            "JohnCalls=yes",
            "MaryCalls=yes",
        }


def test_what_counts_as_missing_can_be_chosen(burglary):
    record = pl.DataFrame([{"id": 7, "JohnCalls": "maybe", "MaryCalls": "-", "Alarm": "yes"}])
    with pytest.warns(bf.BnframeWarning) as caught:
        answer = bf.query(burglary, evidence=record, missing=["-"], unknown="missing")
    assert answer["Burglary"]["yes"] == pytest.approx(0.373551, abs=1e-6)
    assert ["for id" in str(caught[0].message), "'maybe'" in str(caught[1].message)] == [True] * 2
    with pytest.raises(bf.UnknownNameError, match="unknown variable 'id'"):
        bf.query(burglary, evidence=record)


def test_none_is_not_the_state_called_none():
    network = bf.Network().add("Pain", ["None", "Mild"], [0.4, 0.6])
    with pytest.warns(bf.BnframeWarning, match="pass 'None'"):
        assert bf.query(network, evidence={"Pain": None})["Pain"]["None"] == pytest.approx(0.4)


@pytest.mark.parametrize("backend", ["auto", "circuit", "sampling"])
def test_a_pickled_engine_gives_the_same_answers(burglary, backend):
    options = {"samples": 5000} if backend == "sampling" else {}
    engine = bf.prepare(burglary, backend, options=options, seed=3)
    first = quietly(engine.query, do={"Alarm": "yes"})
    second = quietly(pickle.loads(pickle.dumps(engine)).query, do={"Alarm": "yes"})
    assert (dict(first), first.backend) == (dict(second), second.backend)


@pytest.mark.parametrize("slip", [1e-3, 1e-7, 1e-15, 1e-100, 0])
def test_fixed_distributions_near_determinism(slip):
    # With a slip of exactly 0 the second row has none, so the pair is reachable only just.
    rows = [[1 - slip, slip], [slip, 1 - slip]] if slip else [[0.5, 0.5], [0, 1]]
    network = bf.Network().add("A", YES_NO, [0.5, 0.5]).add("B", YES_NO, rows, parents=["A"])
    wanted = 0.3 if slip else 0.5
    answer = bf.query(network, joint=True, fixed={"A": [0.5, 0.5], "B": [wanted, 1 - wanted]})
    both, only_a, only_b, neither = answer.joint.values()
    assert (both + only_a, both + only_b) == pytest.approx((0.5, wanted), abs=1e-9)
    if slip:  # Jeffrey's rule keeps the odds ratio.
        log_odds_ratio = np.log([both, only_a, only_b, neither]) @ [1, -1, -1, 1]
        assert log_odds_ratio == pytest.approx(2 * math.log((1 - slip) / slip))


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([1e-5, 1e-9, 1e-20]))
def test_any_distributions_are_reachable_where_nothing_is_impossible(seed, slip):
    nearly_a_copy = np.eye(3) * (1 - 3 * slip) + slip
    network = bf.Network().add("A", ["a", "b", "c"], [0.2, 0.3, 0.5])
    for parent, child in ("AB", "BC", "AD"):
        network = network.add(child, network["A"].states, nearly_a_copy, parents=[parent])
    fixed = dict(zip("BCD", np.random.default_rng(seed).dirichlet([1, 1, 1], 3)))
    answer = bf.query(network, fixed=fixed, backend="clustering")
    for name, wanted in fixed.items():
        assert list(answer[name].values()) == pytest.approx(wanted, abs=1e-9)
