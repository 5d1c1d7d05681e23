"""Edits of tables and gates, against the joint distribution by enumeration."""

import itertools
import pickle

import networkx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bnframe as bf
from gate_networks import gated_networks, two_layers
from support import joint, networks, posterior, quietly, standard, told

ANY = st.one_of(networks(least=2, most=6), gated_networks(least=2, most=5))


def assert_same(found, expected):
    for states in found.keys() | expected.keys():
        assert found.get(states, 0) == pytest.approx(expected.get(states, 0), abs=1e-12)


def pick(data, items):
    items = list(items)
    assume(items)
    return data.draw(st.sampled_from(items))


def has_other_path(network, parent, child):
    graph = networkx.DiGraph(network.arcs)
    graph.remove_edge(parent, child)
    return networkx.has_path(graph, parent, child)


@given(ANY, st.data())
def test_adding_an_arc_keeps_the_joint_distribution(network, data):
    parent, child = pick(data, set_apart(network))
    if networkx.has_path(network.to_networkx(), child, parent):
        with pytest.raises(bf.NetworkError, match="cycle"):
            network.add_arc(parent, child)
        return
    edited = network.add_arc(parent, child)
    assert set(edited.arcs) == {*network.arcs, (parent, child)}
    assert edited.kinds == network.kinds
    assert_same(joint(edited, network), joint(network, network))
    assert not bf.diff(edited.remove_arc(parent, child), network, tolerance=1e-12)


def set_apart(network):
    return [pair for pair in itertools.permutations(network, 2) if pair not in network.arcs]


@given(ANY, st.data())
def test_reversing_an_arc_keeps_the_joint_distribution(network, data):
    parent, child = pick(data, network.arcs)
    if has_other_path(network, parent, child):
        with pytest.raises(bf.NetworkError, match="cycle"):
            network.reverse_arc(parent, child)
        return
    edited = quietly(network.reverse_arc, parent, child)
    assert (child, parent) in edited.arcs
    assert_same(joint(edited, network), joint(network, network))


@given(ANY, st.data())
def test_removing_a_variable_keeps_the_joint_distribution_of_the_rest(network, data):
    name = pick(data, network)
    edited = quietly(network.remove, name)
    assert list(edited) == [other for other in network if other != name]
    assert_same(joint(edited, edited), joint(network, edited))


@given(ANY, st.data())
def test_renaming_keeps_the_joint_distribution_even_where_names_swap(network, data):
    names = dict(zip(network, data.draw(st.permutations([*network, "new"]))))
    edited = network.rename(names)
    assert joint(edited, names.values()) == joint(network, network)

    name = pick(data, network)
    old = network[name].states
    states = dict(zip(old, data.draw(st.permutations([*old, "new"]))))
    edited = network.rename_states(name, states)
    expected = joint(network, [name, *network.keys() - {name}])
    found = joint(edited, [name, *network.keys() - {name}])
    assert found == {(states[first], *rest): p for (first, *rest), p in expected.items()}


@given(ANY, st.data())
def test_removing_an_arc_takes_the_mean_of_the_rows(network, data):
    parent, child = pick(data, network.arcs)
    table, axis = np.asarray(network.table(child)), network[child].parents.index(parent)
    weights = np.arange(1.0, table.shape[axis] + 1)
    by_name = dict(reversed(list(zip(network[parent].states, weights))))
    for chosen, expected in ((None, None), (by_name, weights)):
        edited = network.remove_arc(parent, child, chosen)
        assert edited.kinds == network.kinds
        assert edited.table(child) == pytest.approx(np.average(table, axis, expected), abs=1e-12)


@given(ANY, st.data())
def test_reordering_adding_and_splitting_states_keep_the_joint_distribution(network, data):
    name = pick(data, network)
    states, before = network[name].states, joint(network, network)
    order = data.draw(st.permutations(states))
    edited = network.reorder_states(name, order)
    assert (edited[name].states, edited.kinds) == (tuple(order), network.kinds)
    assert_same(joint(edited, network), before)

    edited = network.add_state(name, "new", like=order[0])
    assert edited.kinds == network.kinds
    assert_same(joint(edited, network), before)
    others = [other for other in network if other != name]
    assert_same(
        joint(edited, others, do={name: "new"}), joint(network, others, do={name: order[0]})
    )
    assert not bf.diff(edited.remove_state(name, "new"), network, tolerance=1e-12)

    edited = quietly(network.split_state, name, order[0], ["x", "y"], {"y": 3, "x": 1})
    whole = joint(network, others, evidence={name: order[0]})
    assert_same(
        joint(edited, others, evidence={name: "y"}), {k: 0.75 * p for k, p in whole.items()}
    )
    merged = edited.merge_states(name, ["y", "x"], order[0])
    assert_same(joint(merged, network), before)


@given(ANY, st.data())
def test_merging_states_adds_their_chances(network, data):
    name = pick(data, [name for name in network if len(network[name].states) > 1])
    first, second = data.draw(st.permutations(network[name].states))[:2]
    edited = quietly(network.merge_states, name, [first, second], "both")
    expected = posterior(network, name)
    expected["both"] = expected.pop(first) + expected.pop(second)
    assert posterior(edited, name) == pytest.approx(expected, abs=1e-12)
    for child in network:
        if network[child].parents == (name,):
            assert posterior(edited, child) == pytest.approx(posterior(network, child), abs=1e-12)


def test_removing_a_state_scales_the_rows():
    network = bf.Network().add("A", ["a", "b"], [0.5, 0.5])
    network = network.add("B", ["x", "y", "z"], [[0.1, 0.3, 0.6], [0, 0, 1]], parents=["A"])
    network = network.add("C", ["c", "d"], [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], parents=["B"])
    edited, said = told(network.remove_state, "B", "z")
    assert edited.table("B") == pytest.approx(np.array([[0.25, 0.75], [0.5, 0.5]]))
    assert edited.table("C").tolist() == [[0.1, 0.9], [0.2, 0.8]]
    assert said == "B had no other state in 1 row, which is now uniform"


@given(gated_networks(least=2, most=4), st.data())
def test_removing_a_state_of_a_gate_scales_its_full_table(network, data):
    name = pick(data, [name for name in network if len(network[name].states) > 1])
    place = pick(data, range(len(network[name].states)))
    rest = np.delete(np.asarray(network.table(name)), place, axis=-1)
    assume(rest.any(axis=-1).all())
    edited = quietly(network.remove_state, name, network[name].states[place])
    assert edited.table(name) == pytest.approx(rest / rest.sum(axis=-1, keepdims=True), abs=1e-12)
    if getattr(network.distribution(name), "order", [None])[0] == place:
        assert edited.distribution(name).kind == "noisy-max"


def test_intervals_keep_their_bounds():
    ages = bf.Network().add("Age", ["a", "b", "c"], [0.2, 0.5, 0.3], edges=[0, 20, 60, 100])
    assert ages.merge_states("Age", ["c", "b"], "adult")["Age"].edges == (0, 20, 100)
    assert ages.remove_state("Age", "a")["Age"].edges == (20, 60, 100)
    assert ages.add_state("Age", "unborn", edge=-1)["Age"].states[0] == "unborn"
    split = ages.split_state("Age", "b", ["b1", "b2"], edges=[30])
    assert split["Age"].edges == (0, 20, 30, 60, 100)
    assert split.table("Age").tolist() == [0.2, 0.125, 0.375, 0.3]
    for edit, problem in (
        (lambda: ages.merge_states("Age", ["a", "c"], "x"), "only neighbours"),
        (lambda: ages.remove_state("Age", "b"), "gap"),
        (lambda: ages.reorder_states("Age", ["b", "a", "c"]), "must increase"),
        (lambda: ages.add_state("Age", "x"), "give the new bound"),
        (lambda: ages.add_state("Age", "x", edge=50), "split that one"),
        (lambda: ages.split_state("Age", "b", ["x", "y"], edges=[70]), "between 20 and 60"),
    ):
        with pytest.raises(bf.NetworkError, match=f"Age .*{problem}"):
            edit()


EDITS = [
    lambda network: network.remove("JohnCalls"),
    lambda network: network.remove("Burglary"),
    lambda network: network.rename({"MaryCalls": "Mary"}),
    lambda network: network.add_arc("JohnCalls", "MaryCalls"),
    lambda network: network.remove_arc("Burglary", "Alarm"),
    lambda network: network.reverse_arc("Alarm", "JohnCalls"),
    lambda network: network.rename_states("Alarm", {"yes": "on"}),
    lambda network: network.reorder_states("Alarm", ["no", "yes"]),
    lambda network: network.add_state("Alarm", "odd"),
    lambda network: network.remove_state("Alarm", "no"),
    lambda network: network.merge_states("Alarm", ["yes", "no"], "any"),
    lambda network: network.split_state("Alarm", "yes", ["soft", "loud"]),
]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_keeps_the_annotations_and_leaves_the_original(burglary, edit):
    notes = {"label": "L", "description": "D", "position": (1, 2), "properties": {"k": "v"}}
    variables = [bf.Variable(v.name, v.states, v.parents, **notes) for v in burglary.values()]
    network = burglary.replace(variables=variables, description="About", properties={"a": "b"})
    before = pickle.dumps(network)
    edited = edit(network)
    assert pickle.dumps(network) == before
    assert (edited.name, edited.description, edited.properties) == ("burglary", "About", {"a": "b"})
    for variable in edited.values():
        assert {field: getattr(variable, field) for field in notes} == notes


def test_what_learning_noted_follows_the_names_and_the_arcs():
    noted = {"confidence:A": "0.9", "undecided": "A, C"}
    network = bf.Network().add("A", ["a", "b"], [0.5, 0.5])
    network = network.add("B", ["a", "b"], [[1, 0], [0, 1]], parents=["A"], properties=noted)
    assert network.rename({"A": "Z"})["B"].properties == {
        "confidence:Z": "0.9",
        "undecided": "Z, C",
    }
    for edited in (network.remove_arc("A", "B"), network.remove("A")):
        assert edited["B"].properties == {"undecided": "C"}


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda n: n.remove("Alarn"), bf.UnknownNameError, "did you mean 'Alarm'"),
        (lambda n: n.rename({"Alarm": "Burglary"}), bf.NetworkError, "already a variable named"),
        (lambda n: n.rename({"Alarm": ""}), bf.NetworkError, "not empty"),
        (lambda n: n.rename("Alarm"), bf.OptionError, "must be a dict"),
        (lambda n: n.rename_states("Alarm", {"yes": "no"}), bf.NetworkError, "already has a state"),
        (lambda n: n.add_state("Alarm", "no"), bf.NetworkError, "already has a state"),
        (lambda n: n.add_arc("Burglary", "Alarm"), bf.NetworkError, "already has the parent"),
        (lambda n: n.add_arc("Alarm", "Alarm"), bf.NetworkError, "cycle: Alarm -> Alarm"),
        (lambda n: n.add_arc("JohnCalls", "Burglary"), bf.NetworkError, "Alarm -> JohnCalls ->"),
        (lambda n: n.remove_arc("Alarm", "Burglary"), bf.NetworkError, "goes from Burglary to"),
        (lambda n: n.remove_arc("Burglary", "Alarm", [1]), bf.OptionError, "each of yes, no"),
        (lambda n: n.remove_arc("Burglary", "Alarm", [1, -1]), bf.OptionError, "none negative"),
        (lambda n: n.reorder_states("Alarm", ["no"]), bf.NetworkError, "needs all its states"),
        (lambda n: n.remove(["Alarm"]), bf.OptionError, "one variable"),
        (lambda n: n.split_state("Alarm", "yes", 3), bf.OptionError, "must be a list"),
        (lambda n: n.merge_states("Alarm", ["yes", "no"], ["x"]), bf.OptionError, "needs a name"),
        (lambda n: n.merge_states("Alarm", "yes", "x"), bf.OptionError, "must be a list"),
    ],
)
def test_a_mistake_is_named(burglary, edit, error, message):
    with pytest.raises(error, match=message):
        edit(burglary)


def test_a_wide_gate_stays_a_gate_or_is_refused_before_it_is_expanded():
    network = two_layers(80, [80])
    cause = network["F0"].parents[0]
    expected = bf.query(network, "F0")["F0"]
    for edited in (network.remove(cause), network.add_state(cause, "maybe")):
        assert edited.distribution("F0").kind == "noisy-max"
        assert bf.query(edited, "F0")["F0"] == pytest.approx(expected, abs=1e-12)
    with pytest.raises(bf.TooLargeError, match="F0 is a noisy-max gate"):
        network.reverse_arc(cause, "F0")


def test_a_gate_that_becomes_a_table_is_noted():
    network = two_layers(3, [3])
    edited, said = told(network.reverse_arc, "D0", "F0")
    assert edited.kinds == {"dense"}
    assert said == "F0 now has a full table, since the result is not a noisy-MAX gate"


def test_a_table_past_the_limits_is_refused_by_name():
    network = bf.Network().add("Cause", ["a", "b"], [0.5, 0.5])
    for number in range(4):
        table = np.random.default_rng(number).dirichlet(np.ones(200), 2)
        network = network.add(f"Sign{number}", range(200), table, parents=["Cause"])
    with pytest.raises(bf.TooLargeError, match="Sign3"):
        network.remove("Cause")


def test_alarm_keeps_its_beliefs_through_many_edits():
    network = edited = standard("alarm")
    for name in ("HR", "VENTALV", "LVFAILURE", "INTUBATION"):
        edited = edited.remove(name)
    edited = edited.reverse_arc("CO", "BP")
    evidence = {"BP": "LOW", "HISTORY": "TRUE"}
    expected = bf.query(network, list(edited), evidence=evidence)
    for name, found in bf.query(edited, evidence=evidence).items():
        assert found == pytest.approx(expected[name], abs=1e-12)
