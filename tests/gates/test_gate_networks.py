"""Gates in a network: how they are written, kept, edited and expanded."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnframe as bf
from bnframe.plugin import NoisyMax
from gate_networks import YES_NO, expanded, gated_networks, two_layers


def fever(compact=True):
    network = bf.Network().add("Flu", YES_NO, [0.1, 0.9])
    network = network.add("Cold", ["no", "mild", "bad"], [0.7, 0.2, 0.1])
    effects = {
        "Flu": {"yes": [0.5, 0.4, 0.1]},
        "Cold": {"mild": [0, 0.2, 0.8], "bad": [0.1, 0.4, 0.5]},
    }
    rule = bf.noisy_max(effects, leak=[0, 0.01, 0.99], compact=compact)
    return network.add("Fever", ["high", "low", "none"], rule, parents=["Flu", "Cold"])


def test_only_compact_keeps_the_gate():
    assert fever().kinds == {"dense", "noisy-max"}
    assert fever().distribution("Fever").kind == "noisy-max"
    assert fever(compact=False).kinds == {"dense"}
    assert fever() == fever(compact=False)
    assert fever().table("Fever")[0, 2, 2] == pytest.approx(0.1 * 0.5 * 0.99)


def test_parameters_count_what_is_stored():
    assert fever(compact=False).parameters == 1 + 2 + 6 * 2
    assert fever().parameters == 1 + 2 + 4 * 2
    assert two_layers(40, [40]).parameters == 40 + 41


@given(network=gated_networks())
def test_full_tables_are_those_of_an_enumeration(network):
    truth = expanded(network)
    graph = network.to_networkx()
    for position, name in enumerate(network):
        for table in (
            network.table(name),
            network.model.tables[position],
            graph.nodes[name]["table"],
        ):
            assert isinstance(table, np.ndarray)
            assert np.asarray(table) == pytest.approx(np.asarray(truth.table(name)), abs=1e-14)


def test_a_tiny_chance_keeps_its_digits():
    network = bf.Network().add("A", YES_NO, [0.5, 0.5])
    network = network.add("B", YES_NO, bf.noisy_or({"A": 1e-20}, leak=2e-20), parents=["A"])
    assert network.table("B")[:, 0].tolist() == pytest.approx([3e-20, 2e-20], rel=1e-14, abs=0)


def test_the_true_state_may_be_the_second():
    network = bf.Network().add("A", ["no", "yes"], [0.5, 0.5])
    rule = bf.noisy_or({"A": 0.8}, leak=0.1, true="yes", compact=True)
    network = network.add("B", ["no", "yes"], rule, parents=["A"])
    assert np.asarray(network.table("B")) == pytest.approx(np.array([[0.9, 0.1], [0.18, 0.82]]))


def test_a_table_too_large_is_refused_by_name():
    network = two_layers(100, [100])
    for ask in (lambda: network.table("F0"), lambda: network.model):
        with pytest.raises(bf.TooLargeError, match="F0 is a noisy-max gate with 100 parents"):
            ask()
    assert "table" not in network.to_networkx().nodes["F0"]
    causes = dict.fromkeys(network["F0"].parents, 0.5)
    with pytest.raises(bf.TooLargeError, match="compact=True"):
        network.add("G", YES_NO, bf.noisy_or(causes), parents=list(causes))


def test_a_gate_pickles_and_cannot_be_changed():
    network = two_layers(100, [100])
    copy = pickle.loads(pickle.dumps(network))
    assert copy == network
    assert copy != two_layers(100, [100], seed=1)
    with pytest.raises(ValueError, match="read-only"):
        copy.distribution("F0").rows[0, 0] = 1


@given(network=gated_networks(), data=st.data())
def test_numbers_follow_their_names_when_parents_and_states_are_reordered(network, data):
    variables = [
        dataclasses.replace(
            variable,
            states=data.draw(st.permutations(variable.states)),
            parents=data.draw(st.permutations(variable.parents)),
        )
        for variable in network.values()
    ]
    truth = expanded(network).replace(variables=variables)
    rebuilt = bf.Network(variables, {name: network.distribution(name) for name in network})
    for edited in (network.replace(variables=variables), rebuilt):
        assert edited.kinds == network.kinds
        for name in network:
            assert np.asarray(edited.table(name)) == pytest.approx(np.asarray(truth.table(name)))


@pytest.mark.parametrize(
    ("rows", "order", "message"),
    [
        ([[0.5, 0.5], [0, 1]], (0, 1), "needs a row of 2 numbers for each state"),
        ([[0.5, 0.5], [0, 1], [0, 1]], (0, 0), "must rank each state once"),
        ([[0.5, 0.9], [0, 1], [0, 1]], (0, 1), "the effect of A=yes on B sums to 1.4"),
        ([[0.5, 0.5], [0, 1], [-1, 2]], (0, 1), "the leak of B holds a negative number"),
    ],
)
def test_a_faulty_gate_is_refused(rows, order, message):
    network = bf.Network().add("A", YES_NO, [0.5, 0.5])
    with pytest.raises(bf.NetworkError, match=message):
        network.add("B", YES_NO, NoisyMax(np.array(rows), (2,), order), parents=["A"])


def test_a_sloppy_row_is_warned_of_once():
    gate = NoisyMax(np.array([[0.5, 0.49], [0, 1], [0, 1]]), (2,), (0, 1))
    network = bf.Network().add("A", YES_NO, [0.5, 0.5])
    with pytest.warns(bf.BnframeWarning, match="the effect of A=yes on B sums to 0.99"):
        network = network.add("B", YES_NO, gate, parents=["A"])
    renamed = network.replace(name="other")
    assert bf.query(renamed, "B")["B"]["yes"] == pytest.approx(0.5 * 0.5 / 0.99)
