import math
import pickle

import numpy as np
import pytest

import bnframe as bf

YES_NO = ["yes", "no"]
COIN = bf.Network().add("A", YES_NO, [0.5, 0.5])


def test_the_ways_to_write_a_table_agree():
    two = COIN.add("B", ["x", "y", "z"], [0.2, 0.3, 0.5])
    rows = [[k / 10, 1 - k / 10] for k in range(6)]
    keyed = dict(zip([(a, b) for a in YES_NO for b in "xyz"], rows))
    tables = [rows, np.ravel(rows), np.reshape(rows, (2, 3, 2)), dict(reversed(keyed.items()))]
    for table in tables:
        assert two.add("C", YES_NO, table, parents=["A", "B"]).table("C")[1, 0, 0] == 0.3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([0.5, 0.4], "sums to 0.9"),
        ([0, 0], "all zeros"),
        ([1.5, -0.5], "negative"),
        ([math.nan, 1], "not finite"),
        ([0.2, 0.3, 0.5], "shape"),
        (["a", "b"], "must be numbers"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(bf.NetworkError, match=message):
        COIN.add("B", YES_NO, table)


def test_a_sloppy_row_is_kept_as_given_and_scaled_for_queries():
    with pytest.warns(bf.BnframeWarning, match="sums to 0.99"):
        network = bf.Network().add("A", YES_NO, [0.33, 0.66])
    assert network.table("A").tolist() == [0.33, 0.66]
    assert bf.query(network)["A"]["yes"] == pytest.approx(1 / 3)


def test_a_cycle_is_shown():
    variables = [bf.Variable(name, YES_NO, [parent]) for name, parent in ("AC", "BA", "CB")]
    with pytest.raises(bf.NetworkError, match="A -> B -> C -> A"):
        bf.Network(variables, dict.fromkeys("ABC", np.eye(2)))


def test_a_huge_table_is_refused_before_it_is_built():
    causes = {f"C{number}": 0.5 for number in range(40)}
    variables = [
        *(bf.Variable(name, YES_NO) for name in causes),
        bf.Variable("E", YES_NO, list(causes)),
    ]
    with pytest.raises(bf.TooLargeError, match="E needs"):
        bf.Network(variables, dict.fromkeys(causes, (0.5, 0.5)) | {"E": bf.noisy_or(causes)})


def test_a_network_cannot_be_changed(burglary):
    source = np.array([0.5, 0.5])
    edited = burglary.replace(tables={"Burglary": source})
    source[0] = 9
    assert (edited.table("Burglary")[0], burglary.table("Burglary")[0]) == (0.5, 0.001)
    with pytest.raises(ValueError, match="WRITEABLE"):
        edited.table("Alarm").flags.writeable = True
    assert pickle.loads(pickle.dumps(edited)) == edited != burglary


def test_numbers_select_intervals_but_never_positions():
    age = bf.Variable("Age", ["young", "18", "old"], edges=[0, 10, 60, 100])
    assert [age.index(value) for value in (0, 9.99, 10, "60", 100, 18)] == [0, 0, 1, 2, 2, 1]
    with pytest.raises(bf.QueryError, match="outside the range"):
        age.index(101)
    assert bf.Variable("N", ["1", "2", "0"]).index(1) == 0


def test_noisy_or_has_its_closed_form():
    table = bf.noisy_or({"A": 0.8, "B": 0.6}, leak=0.1)
    network = COIN.add("B", YES_NO, [0.5, 0.5]).add("E", YES_NO, table, parents=["A", "B"])
    expected = 1 - 0.9 * np.array([[0.2 * 0.4, 0.2], [0.4, 1]])
    assert network.table("E")[..., 0] == pytest.approx(expected)


def test_noisy_max_is_the_strongest_of_independent_effects():
    a, b = [0.5, 0.3, 0.2], [0.1, 0.6, 0.3]
    table = bf.noisy_max({"A": {"yes": a}, "B": {"yes": b}})
    network = COIN.add("B", YES_NO, [0.5, 0.5]).add(
        "E", ["high", "low", "none"], table, parents=["A", "B"]
    )
    expected = [
        sum(a[i] * b[j] for i in range(3) for j in range(3) if min(i, j) == k) for k in range(3)
    ]
    assert network.table("E")[0, 0] == pytest.approx(expected)
    assert network.table("E")[1, 1].tolist() == [0, 0, 1]


def test_deterministic_tables():
    opposite = bf.deterministic(lambda a: "no" if a == "yes" else "yes")
    assert COIN.add("B", YES_NO, opposite, parents=["A"]).table("B").tolist() == [[0, 1], [1, 0]]


def test_graph_views(burglary):
    assert burglary.markov_blanket("Burglary") == ["Earthquake", "Alarm"]
    assert set(burglary.to_networkx().successors("Alarm")) == {"JohnCalls", "MaryCalls"}
    assert burglary.parameters == 10
