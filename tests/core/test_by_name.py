"""Numbers that have labels are matched by them, in whatever order they come."""

import copy
import itertools
import pickle
import warnings
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnframe as bf
from support import networks, posterior

YES_NO = ["yes", "no"]
LEAK = (
    bf.Network()
    .add("Frost", YES_NO, [0.1, 0.9])
    .add("Rust", YES_NO, [0.4, 0.6])
    .add("Leak", YES_NO, [[0.9, 0.1], [0.7, 0.3], [0.2, 0.8], [0, 1]], parents=["Frost", "Rust"])
)


def entries(network, name):
    """Each number of a table under the names of its states, with no order left."""
    family = [*network[name].parents, name]
    cells = itertools.product(*(network[member].states for member in family))
    numbers = np.ravel(network.table(name)).tolist()
    return {frozenset(zip(family, states)): p for states, p in zip(cells, numbers)}


def edited(name, **changes):
    return LEAK.replace(
        variables=[replace(v, **changes) if v.name == name else v for v in LEAK.values()]
    )


def labelled_forms(network, name, chance):
    """A table in each labelled form, with its rows, columns and levels shuffled."""
    parents = list(network[name].parents)
    records = [dict(sorted(key)) | {"p": p} for key, p in entries(network, name).items()]
    chance.shuffle(records)
    chance.shuffle(parents)
    levels = chance.sample([*parents, name], len(parents) + 1)
    long = pd.DataFrame(records)
    yield long
    yield long.set_index(levels)["p"]
    yield pl.DataFrame(records)
    if not parents:
        yield {record[name]: record["p"] for record in records}
        return
    wide = long.pivot(index=parents, columns=name, values="p")
    wide = wide.sample(frac=1, random_state=0).sample(frac=1, random_state=1, axis=1)
    yield from (wide, wide.T, wide.reset_index(), pa.table(wide.reset_index()))
    in_order = wide.reorder_levels(network[name].parents) if len(parents) > 1 else wide
    yield dict(in_order.iterrows())
    yield in_order.to_dict("index")


@given(networks(most=4), st.randoms(use_true_random=False))
def test_a_labelled_table_in_any_order_gives_the_same_network(network, chance):
    name = max(network, key=lambda name: len(network[name].parents))
    for table in labelled_forms(network, name, chance):
        assert network.replace(tables={name: table}) == network


@given(networks(), st.randoms(use_true_random=False))
def test_numbers_follow_their_names_when_states_and_parents_are_reordered(network, chance):
    def shuffled(items):
        return chance.sample(list(items), len(items))

    variables = [
        replace(v, states=shuffled(v.states), parents=shuffled(v.parents))
        for v in shuffled(network.values())
    ]
    rebuilt = bf.Network(variables, {name: network.table(name) for name in network})
    for other in (network.replace(variables=variables), rebuilt):
        assert list(other.values()) == variables
        assert all(entries(other, name) == entries(network, name) for name in network)


@given(networks(least=2, most=4, zeros=[0]), st.randoms(use_true_random=False))
def test_labelled_findings_in_any_order_give_the_same_answer(network, chance):
    target, name = list(network)[:2]
    states = network[name].states
    shares = np.arange(1, len(states) + 1) / sum(range(len(states) + 1))
    series = pd.Series(shares, states)[chance.sample(states, len(states))]
    truth = posterior(network, target, likelihood={name: shares})
    for numbers in (series, series.to_dict(), series.to_frame(), pl.DataFrame([series.to_dict()])):
        assert bf.query(network, likelihood={name: numbers})[target] == pytest.approx(truth)
        fixed = bf.query(network, fixed={name: numbers})[name]
        assert list(fixed.values()) == pytest.approx(shares)


def test_counts_from_pandas_leave_out_what_never_occurs():
    rows = pd.DataFrame({"Frost": ["no"] * 3 + ["yes"], "Rust": ["no", "no", "yes", "no"]})
    shares = rows.groupby("Frost")["Rust"].value_counts(normalize=True)
    network = bf.Network().add("Frost", YES_NO, rows["Frost"].value_counts(normalize=True))
    network = network.add("Rust", YES_NO, shares, parents=["Frost"])
    assert network.table("Frost").tolist() == [0.25, 0.75]
    assert network.table("Rust").tolist() == [[0, 1], [1 / 3, 2 / 3]]


def test_what_has_no_labels_is_read_by_position():
    rows = [[0.5, 0.5], [0.6, 0.4], [0.7, 0.3], [0.8, 0.2]]
    columns_only = pd.DataFrame(rows, columns=YES_NO)[["no", "yes"]]
    for table in (pd.DataFrame(rows), columns_only, pl.from_pandas(columns_only.astype(float))):
        assert LEAK.replace(tables={"Leak": table}).table("Leak").reshape(4, 2).tolist() == rows
    assert LEAK.replace(tables={"Rust": pd.Series([0.3, 0.7])}).table("Rust")[0] == 0.3
    with pytest.warns(bf.BnframeWarning, match="p, q are not states of Rust"):
        LEAK.replace(tables={"Rust": pd.Series({"p": 0.3, "q": 0.7})})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.Series({"yes": 0.3, "nope": 0.7}), "no state 'nope'"),
        (pd.Series([0.3, 0.7], ["yes", "yes"]), "given twice"),
        (pd.Series({"yes": 0.3}), "sums to 0.3"),
    ],
)
def test_wrong_labels_are_refused(table, message):
    with pytest.raises(bf.BnframeError, match=message):
        LEAK.replace(tables={"Rust": table})


def test_a_renamed_state_keeps_its_numbers():
    assert edited("Rust", states=["some", "no"]).table("Rust").tolist() == [0.4, 0.6]
    assert edited("Rust", states=["No", "Yes"]).table("Rust").tolist() == [0.6, 0.4]


@pytest.mark.parametrize(
    "changes",
    [
        {"states": ["yes", "no", "some"]},
        {"parents": ["Rust"]},
        {"parents": ["Rust"], "states": list("abcd")},
    ],
)
def test_a_table_that_no_longer_fits_is_refused(changes):
    with pytest.raises(bf.NetworkError, match="Leak needs a new table"):
        edited("Leak", **changes)


def test_replace_says_what_it_drops_or_exchanges():
    with pytest.warns(bf.BnframeWarning, match="dropped Rust, Leak"):
        assert list(LEAK.replace(variables=[LEAK["Frost"]])) == ["Frost"]
    windy = LEAK.add("Wind", YES_NO, [0.5, 0.5])
    leak = replace(windy["Leak"], parents=["Frost", "Wind"])
    with pytest.warns(bf.BnframeWarning, match="with Wind in the place of Rust"):
        windy.replace(variables=(dict(windy) | {"Leak": leak}).values())


def test_a_row_that_is_off_is_warned_of_once():
    with pytest.warns(bf.BnframeWarning, match="sums to 0.99"):
        network = bf.Network().add("A", YES_NO, [0.5, 0.49])
    with warnings.catch_warnings(action="error"):
        assert len(network.add("B", YES_NO, [0.5, 0.5])) == 2


def test_states_in_a_set_have_no_order():
    with pytest.warns(bf.BnframeWarning, match="in a set, which has no order"):
        bf.Network().add("A", {"yes", "no"}, [0.2, 0.8])


@pytest.mark.parametrize(
    ("rain", "wet"), [(["no", "yes"], YES_NO), (YES_NO, [False, True]), ([0, 1], [0, 1])]
)
def test_noisy_or_warns_of_a_first_state_that_looks_false(rain, wet):
    network = bf.Network().add("Rain", rain, [0.7, 0.3])
    with pytest.warns(bf.BnframeWarning, match="takes each first state to mean true"):
        network = network.add("Wet", wet, bf.noisy_or({"Rain": 0.8}), parents=["Rain"])
    assert network.table("Wet")[0] == pytest.approx([0.8, 0.2])


def test_noisy_or_takes_any_value_for_true():
    network = bf.Network().add("Rain", [1, 0], [0.7, 0.3])
    network = network.add("Wet", [1, 0], bf.noisy_or({"Rain": 0.8}, true=0), parents=["Rain"])
    assert network.table("Wet").ravel() == pytest.approx([1, 0, 0.2, 0.8])


def test_noisy_max_takes_labelled_rows_and_warns_of_reversed_states():
    gate = bf.noisy_max({"Rust": {"yes": pd.Series({"none": 0.25, "bad": 0.75})}})
    network = LEAK.add("Stain", ["bad", "none"], gate, parents=["Rust"])
    assert network.table("Stain").tolist() == [[0.75, 0.25], [0, 1]]
    with pytest.warns(bf.BnframeWarning, match="'none', the first state of Stain"):
        LEAK.add("Stain", ["none", "bad"], gate, parents=["Rust"])


def test_a_rule_whose_parameters_name_the_parents_gets_them_by_name():
    rule = bf.deterministic(lambda rust, frost: rust)
    network = LEAK.add("Stain", YES_NO, rule, parents=["Frost", "Rust"])
    assert bf.query(network)["Stain"]["yes"] == pytest.approx(0.4)


@pytest.mark.parametrize("states", [["no", "some"], ["false", "true"]])
def test_a_renaming_that_may_not_be_meant_by_position_is_warned_of(states):
    with pytest.warns(bf.BnframeWarning, match="of Rust took the numbers of yes, no"):
        assert edited("Rust", states=states).table("Rust").tolist() == [0.4, 0.6]


@pytest.mark.parametrize(
    "duplicate", [lambda t: t.copy(), copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copy_of_a_table_keeps_its_labels_and_is_checked_again(duplicate):
    swapped, table = edited("Leak", parents=["Rust", "Frost"]), duplicate(LEAK.table("Leak"))
    assert swapped.replace(tables={"Leak": table}) == swapped
    table[0, 0, 0] = 0.5
    with pytest.raises(bf.NetworkError, match=r"sums to 0\.6"):
        LEAK.replace(tables={"Leak": table})


def test_other_labelled_rows():
    prior = bf.Network().add("Rust", ["no", "yes"], [0.1, 0.9]).table("Rust")
    for numbers in (prior, namedtuple("Row", "no yes")(0.1, 0.9)):
        assert bf.query(LEAK, fixed={"Rust": numbers})["Rust"]["yes"] == pytest.approx(0.9)
    keys = pd.Index(list(itertools.product(YES_NO, YES_NO)), tupleize_cols=False)
    frame = pd.DataFrame(np.reshape(LEAK.table("Leak"), (4, 2)), keys, YES_NO).iloc[::-1]
    for table in (frame, [row for _, row in frame.iterrows()]):
        assert LEAK.replace(tables={"Leak": table}) == LEAK


def test_labels_that_may_be_positions_or_are_no_states_are_warned_of():
    with pytest.warns(bf.BnframeWarning, match="taken for the names of X's states"):
        bf.Network().add("X", ["1", "0"], pd.Series([0.9, 0.1]))
    with pytest.warns(bf.BnframeWarning, match="0, 1 are not states of X"):
        bf.Network().add("X", YES_NO, pd.Series([0, 0, 1]).value_counts(normalize=True))
    with pytest.warns(bf.BnframeWarning, match="17, 4 are not states of X"):
        network = bf.Network().add("X", YES_NO, pd.Series([0.3, 0.7], [17, 4]), edges=[0, 9, 99])
    rows = pd.DataFrame([[0.1, 0.9], [0.2, 0.8]], ["X=yes", "X=no"], ["no", "yes"])
    with pytest.warns(bf.BnframeWarning, match="rows of Y are not labelled by states"):
        network = network.add("Y", YES_NO, rows, parents=["X"])
    assert bf.query(network)["Y"]["yes"] == pytest.approx(0.3 * 0.9 + 0.7 * 0.8)


def test_counted_zeros_and_ones_are_not_taken_for_yes_and_no_in_silence():
    shares = pd.crosstab(pd.Series([0, 1], name="Rust"), pd.Series(YES_NO), normalize="index")
    with pytest.warns(bf.BnframeWarning, match="read by position"):
        LEAK.add("Stain", YES_NO, shares, parents=["Rust"])


def test_a_parent_whose_states_reverse_their_meaning_is_warned_of():
    network = bf.Network().add("Rain", ["yes", "no"], [0.2, 0.8])
    network = network.add("Wet", ["yes", "no"], [[0.9, 0.1], [0.1, 0.9]], parents=["Rain"])
    variables = [bf.Variable("Rain", ["false", "true"]), network["Wet"]]
    with pytest.warns(bf.BnframeWarning, match="false, true of Rain took the numbers of yes, no"):
        network.replace(variables=variables, tables={"Rain": [0.8, 0.2]})


def test_a_function_with_a_misspelt_parameter_is_warned_of():
    network = bf.Network().add("Rain", ["yes", "no"], [0.2, 0.8]).add("Hose", ["yes", "no"], [1, 0])
    rule = bf.deterministic(lambda hose, rian: hose)
    with pytest.warns(bf.BnframeWarning, match="hose was given the state of Rain, by position"):
        network.add("Wet", ["yes", "no"], rule, parents=["Rain", "Hose"])
