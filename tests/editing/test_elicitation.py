"""Ranked nodes and tables from equations, against integrals that scipy works out."""

import itertools

import numpy as np
import pytest
from scipy import stats

import bnframe as bf
from support import quietly, told

FIVE = ["very low", "low", "medium", "high", "very high"]


def table_of(rule, child=FIVE, edges=None, **parents):
    """Each parent is given by its states, or by the bounds of its intervals."""
    network = bf.Network()
    for name, given in parents.items():
        bounds = None if isinstance(given[0], str) else given
        states = [f"s{k}" for k in range(len(given) - 1)] if bounds else given
        network = network.add(name, states, [1 / len(states)] * len(states), edges=bounds)
    return np.asarray(network.add("Y", child, rule, parents=list(parents), edges=edges).table("Y"))


CENTRES = {
    "mean": lambda a, b: (3 * a + 2 * b) / 5,
    "min": lambda a, b: np.minimum((3 * a + b) / 4, (a + 2 * b) / 3),
    "max": lambda a, b: np.maximum((3 * a + b) / 4, (a + 2 * b) / 3),
}


@pytest.mark.parametrize("function", CENTRES)
def test_a_ranked_node_is_the_papers_truncated_normal(function):
    rule = bf.ranked({"B": 2, "A": 3}, sd=0.15, function=function)
    table = table_of(rule, A=FIVE, B=["low", "medium", "high"])
    within = (np.arange(40) + 0.5) / 40
    for a, b in itertools.product(range(5), range(3)):
        centres = CENTRES[function](*np.meshgrid((a + within) / 5, (b + within) / 3)).reshape(-1, 1)
        law = stats.truncnorm(-centres / 0.15, (1 - centres) / 0.15, centres, 0.15)
        expected = np.diff(law.cdf(np.linspace(0, 1, 6))).mean(axis=0)
        assert table[a, b] == pytest.approx(expected, abs=1e-4)


def test_the_extremes_of_a_ranked_node():
    assert table_of(bf.ranked({"A": 1}, sd=0), A=FIVE).tolist() == np.eye(5).tolist()
    assert table_of(bf.ranked({"A": -1}, sd=0), A=FIVE).tolist() == np.eye(5)[::-1].tolist()
    assert table_of(bf.ranked({"A": 1}, sd=1e30), A=FIVE) == pytest.approx(np.full((5, 5), 0.2))
    lowest = table_of(bf.ranked({"A": 1e9, "B": 1e9}, sd=0, function="min"), A=FIVE, B=FIVE)
    assert lowest.argmax(axis=-1).tolist() == np.minimum.outer(range(5), range(5)).tolist()


def test_a_ranked_node_names_mistakes():
    with pytest.raises(bf.NetworkError, match="Y has the parents A but weights for B"):
        table_of(bf.ranked({"B": 1}, sd=0.1), A=FIVE)
    with pytest.warns(bf.BnframeWarning, match="states of A seem to run from high to low"):
        table_of(bf.ranked({"A": 1}, sd=0.1), A=FIVE[::-1])
    with pytest.warns(bf.BnframeWarning, match="states of A, Y seem to run from high to low"):
        table_of(bf.ranked({"A": 2}, sd=0.1, function="min"), FIVE[::-1], A=FIVE[::-1])
    for weights, keywords in (
        ({"A": 0}, {}),
        ({"A": 1}, {"sd": -1}),
        ({"A": 1}, {"function": "or"}),
    ):
        with pytest.raises(bf.OptionError):
            bf.ranked(weights, **{"sd": 0.1} | keywords)


def test_a_sum_of_intervals_is_triangular():
    rule = bf.equation_table("A + B")
    table = table_of(rule, ["a", "b", "c"], [0, 0.5, 2, 4], A=[0, 1, 2], B=[0, 1, 2])
    expected = [[[0.125, 0.875, 0], [0, 0.5, 0.5]], [[0, 0.5, 0.5], [0, 0, 1]]]
    assert table == pytest.approx(np.array(expected), abs=1e-3)


def test_noise_and_named_states_in_an_equation():
    rule = bf.equation_table('Normal(A, If(Rough = "yes", 2, 0.5))')
    table = table_of(
        rule, ["under", "over"], [-np.inf, 1, np.inf], A=[0, 2, 4], Rough=["yes", "no"]
    )
    means = np.linspace(2, 4, 2001)
    expected = [stats.norm.cdf(1, means, sd).mean() for sd in (2, 0.5)]
    assert table[1, :, 0] == pytest.approx(expected, abs=5e-3)

    table = table_of(bf.equation_table('A > 1 and B = "s1"'), ["no", "yes"], A=[0, 4], B=[0, 1, 2])
    assert table[0, :, 1] == pytest.approx([0, 0.75], abs=1e-3)


def test_what_an_equations_table_assumes_is_said():
    rule = bf.equation_table("2 * A")
    table, said = told(table_of, rule, ["a", "b"], [0, 4, 6], A=[-np.inf, 1, 2, np.inf])
    assert table.tolist() == [[1, 0], [1, 0], [0, 1]]
    assert said == "A is unbounded, and was taken to run from 0 to 3"

    table, said = told(table_of, rule, ["a", "b"], [0, 1, 3], A=[0, 1, 2])
    assert table[1].tolist() == [0, 1]
    assert (
        "beyond its intervals, and counts for the nearest, in 50.0% of the cases in row (s1)"
        in said
    )
    with pytest.raises(bf.NetworkError, match=r"Y is undefined in row \(s0\)"):
        quietly(table_of, bf.equation_table("Sqrt(A)"), ["a", "b"], [0, 1, 2], A=[-2, -1, 2])
    with pytest.raises(bf.NetworkError, match="uses A as a number and also compares it"):
        table_of(bf.equation_table('If(A = "s0", 0, A)'), ["a", "b"], [0, 5, 9], A=[0, 5, 9])
