"""Edits of Gaussians, equations and influence diagrams."""

import itertools
import math

import numpy as np
import pytest

import bnframe as bf
from diagrams import oil, random_diagram
from equation_networks import network_of
from hybrid_networks import assert_answer, enumerated, random_findings, random_hybrid
from support import quietly, row_counts, told

YES_NO = ["yes", "no"]


def attempts(network):
    """Each removal, reversal and new arc that is not refused."""
    edits = [(network.remove, name) for name in network]
    edits += [(network.reverse_arc, *arc) for arc in network.arcs]
    edits += [(network.add_arc, *pair) for pair in itertools.permutations(network, 2)]
    for edit, *names in edits:
        try:
            yield edit.__name__, names, quietly(edit, *names)
        except bf.NetworkError as error:
            assert error.variable in network  # noqa: PT017


@pytest.mark.parametrize("seed", range(6))
def test_gaussians_keep_their_posteriors(seed):
    network, made = random_hybrid(seed, discrete=2, continuous=4), set()
    for edit, names, edited in attempts(network):
        evidence = random_findings(edited, seed)
        expected = enumerated(network, evidence)
        assert_answer(bf.query(edited, evidence=evidence), expected, 1e-11)
        made.add((edit, names[0][0], names[-1][0]))
    assert {("remove", "X", "X"), ("reverse_arc", "X", "X")} <= made
    assert {f"X{i}" for i in range(4)} <= {n[0] for e, n, _ in attempts(network) if e == "remove"}


def test_a_gaussian_with_no_noise_is_reversed():
    network = bf.Network().add("C", (), bf.gaussian(20, sd=5))
    network = network.add("F", (), bf.gaussian(32, {"C": 1.8}, sd=0), parents=["C"])
    celsius = network.reverse_arc("C", "F").distribution("C")
    found = float(celsius.intercepts), float(celsius.coefficients[0]), float(celsius.sds)
    assert found == pytest.approx((-32 / 1.8, 1 / 1.8, 0))


def test_a_mixture_is_refused_by_name():
    rows = {"yes": bf.gaussian(1, sd=1), "no": bf.gaussian(5, sd=1)}
    network = bf.Network().add("Male", YES_NO, [0.5, 0.5]).add("Height", (), rows, parents=["Male"])
    for edit in (
        lambda: network.remove("Male"),
        lambda: network.remove_arc("Male", "Height"),
        lambda: network.reverse_arc("Male", "Height"),
        lambda: network.merge_states("Male", YES_NO, "any"),
    ):
        with pytest.raises(bf.NetworkError, match="Male") as refused:
            edit()
        assert "Height" in str(refused.value)
    assert bf.query(network.remove_arc("Male", "Height", {"no": 1}))["Height"].mean == 5
    split = network.split_state("Male", "no", ["a", "b"]).add_state("Male", "c", like="yes")
    assert split.distribution("Height").intercepts.tolist() == [1, 5, 5, 1]
    with pytest.raises(bf.NetworkError, match=r"Tall has a table.*continuous parent Height"):
        network.add("Tall", YES_NO, [0.5, 0.5]).add_arc("Height", "Tall")


def test_a_continuous_parent_that_is_cut_off_is_held_at_its_mean():
    network = bf.Network().add("X", (), bf.gaussian(3, sd=1))
    for rule in (bf.gaussian(1, {"X": 2}, sd=0.5), bf.equation("Normal(1 + 2*X, 0.5)")):
        edited, said = told(network.add("Y", (), rule, parents=["X"]).remove_arc, "X", "Y")
        assert bf.query(edited).moments["Y"] == pytest.approx({"mean": 7, "sd": 0.5})
        assert said == "Y takes X to be at its mean, 3"


def test_equations_follow_new_names_and_otherwise_keep_their_text():
    network = network_of(A="Normal(1, 1)", B="Normal(2, 1)", C="C = A  -  2*B", D="C  +  pi")
    edited = network.rename({"A": "B", "B": "a b"})
    assert edited.distribution("C").text == "B-2*`a b`"
    assert edited.distribution("D").text == "C  +  pi"
    assert bf.query(network.rename({"C": "pi"}))["D"].mean == pytest.approx(math.pi - 3)


def chances(network, name, **do):
    """A variable's distribution from forward samples, which use the equations as they stand."""
    counts = row_counts(bf.sample(network, 40_000, do=do or None).select([name]))
    return {state: counts[state,] / 40_000 for state in network[name].states}


LEVELS = ["low", "mid", "high"]
EQUATIONS = [
    (YES_NO, 'Level = "mid"'),
    (YES_NO, 'Level <> "low"'),
    (YES_NO, "Level >= 1"),
    (YES_NO, "Bernoulli(Level / 2)"),
    (YES_NO, 'Level = "low" or Level = "high"'),
    (LEVELS, 'Switch(Level, "mid", "high")'),
    (LEVELS, "Level"),
    (LEVELS, "2 - Level"),
    (LEVELS, 'Choose(Level, "high", Categorical(0.5, 0, 0.5), "mid")'),
    (LEVELS, 'Switch(Level, "high", "low", "mid")'),
]


@pytest.mark.parametrize(("states", "text"), EQUATIONS)
def test_an_equation_keeps_its_meaning_as_states_change(states, text):
    network = quietly(network_of, Level=(LEVELS, [0.2, 0.3, 0.5]), Out=(states, text))
    table = {level: chances(network, "Out", Level=level) for level in LEVELS}

    def check(edited, levels=None, outcomes=None):
        for new_level, level in (levels or dict(zip(LEVELS, LEVELS))).items():
            expected = dict.fromkeys(edited["Out"].states, 0.0)
            for state, chance in table[level].items():
                for new, share in (outcomes or {}).get(state, {state: 1}).items():
                    expected[new] += share * chance
            assert chances(edited, "Out", Level=new_level) == pytest.approx(expected, abs=0.015)

    first, second = states[:2]
    check(network.reorder_states("Level", ["high", "low", "mid"]))
    check(network.reorder_states("Out", states[::-1]))
    check(network.add_state("Out", "new"))
    check(network.add_state("Level", "new", like="mid"), {"new": "mid", "low": "low"})
    check(network.remove_state("Level", "low"), {"mid": "mid", "high": "high"})
    check(network.split_state("Level", "low", ["a", "b"]), {"b": "low", "high": "high"})
    check(network.rename_states("Level", {"low": "mid", "mid": "low"}), {"mid": "low"})
    swapped = network.rename_states("Out", {first: second, second: first})
    check(swapped, None, {first: {second: 1}, second: {first: 1}})
    merged = network.merge_states("Out", [first, second], "both")
    check(merged, None, {first: {"both": 1}, second: {"both": 1}})
    check(
        network.split_state("Out", first, ["b", "a"], [1, 3]), None, {first: {"b": 0.25, "a": 0.75}}
    )

    prior = chances(network, "Out")
    for edited in (
        quietly(network.remove, "Level"),
        quietly(network.merge_states, "Level", ["low", "high"], "ends"),
        quietly(network.remove_arc, "Level", "Out", [0.2, 0.3, 0.5]),
        quietly(network.reverse_arc, "Level", "Out"),
    ):
        assert chances(edited, "Out") == pytest.approx(prior, abs=0.015)


def test_a_rewritten_equation_can_be_read():
    network = network_of(Level=(LEVELS, [0.2, 0.3, 0.5]), Out=(YES_NO, 'Level = "high"'))
    edited = network.split_state("Level", "high", ["a", "b"]).rename_states("Out", {"yes": "top"})
    assert edited.distribution("Out").text == 'If(Or(Level="a",Level="b"),"top","no")'


def test_an_equation_that_gives_a_number_finds_the_shares_of_a_split():
    network = network_of(X="Uniform(0, 4)")
    network = network.add(
        "Y", ["a", "b"], bf.equation("If(X > 0, X^2, 0)"), parents=["X"], edges=[0, 4, 16]
    )
    edited = network.split_state("Y", "b", ["c", "d"], edges=[9])
    assert chances(edited, "Y") == pytest.approx({"a": 0.5, "c": 0.25, "d": 0.25}, abs=0.01)


def test_a_variable_is_written_into_the_equations_that_use_it():
    network = network_of(X="Uniform(0, 1)", Y="X^2", Z="Y + Exp(Y)", W="Y - 1")
    edited = network.remove("Y")
    assert edited.distribution("Z").text == "X^2+Exp(X^2)"
    assert (
        network_of(X="Uniform(0, 1)", Y="X^2").remove("X").distribution("Y").text
        == "Uniform(0,1)^2"
    )
    # Two mentions of a draw would become two draws.
    with pytest.raises(bf.NetworkError, match="X has an equation that is neither"):
        edited.remove("X")


def test_linear_equations_are_reversed_as_gaussians():
    network = network_of(X="Normal(1, 2)", Y="Normal(3*X, 1)", Z="X + Normal(0, 1)")
    expected = bf.query(network, "Z", evidence={"Y": 2}).moments["Z"]
    for edit in (lambda: network.remove("X"), lambda: network.reverse_arc("X", "Y")):
        edited, said = told(edit)
        assert bf.query(edited, evidence={"Y": 2}).moments["Z"] == pytest.approx(expected)
        assert "Y now has a Gaussian in place of its equation" in said


def utility_of(network):
    try:
        strategy = quietly(bf.prepare(network).decide)
    except bf.QueryError:  # Every policy is barred, or there is no utility.
        return None
    return strategy.expected_utility if strategy.exact else None


def test_diagrams_keep_their_expected_utility():
    compared = 0
    for seed in range(25):
        network = random_diagram(seed, barring=0.05 * (seed % 2))
        expected = utility_of(network)
        for edit, names, edited in attempts(network):
            if edit == "add_arc" or network.distribution(names[0]).kind != "dense":
                continue
            found = utility_of(edited)
            if expected is not None and found is not None:
                assert found == pytest.approx(expected, abs=1e-10)
                compared += 1
    assert compared > 30


def test_edits_of_the_wildcatter():
    network = oil()
    assert utility_of(network.remove("Oil")) == pytest.approx(22.5)
    assert utility_of(quietly(network.remove_arc, "Result", "Drill")) == pytest.approx(20)
    assert utility_of(network.add_arc("Oil", "Drill")) == pytest.approx(55)
    assert utility_of(network.add_state("Drill", "later")) == pytest.approx(22.5)
    assert np.array_equal(network.add_arc("Oil", "Fee").distribution("Fee").values[0], [-10] * 3)
    for edit, message in (
        (lambda: network.remove("Result"), "Result is seen by the decision Drill"),
        (lambda: network.remove("Drill"), "Drill is a decision"),
        (lambda: network.reverse_arc("Result", "Drill"), "Drill is a decision"),
        (lambda: network.add_arc("Fee", "Drill"), "Fee is a utility"),
    ):
        with pytest.raises(bf.NetworkError, match=message):
            edit()


def test_a_switch_with_no_default_keeps_giving_zero():
    sky = (["sun", "rain"], [0.8, 0.2])
    network = network_of(Sky=sky, X='Switch(Sky, "rain", 3)', Y="If(X = 0, 100, 5)")
    assert bf.query(network.remove("X"))["Y"].mean == pytest.approx(81)
    network = network_of(Sky=sky, Lawn=(["dry", "wet"], 'Switch(Sky, "rain", "wet")'))
    with pytest.raises(bf.NetworkError, match="counts the states of Lawn by position"):
        network.replace(variables=[network["Sky"], bf.Variable("Lawn", ["wet", "dry"], ["Sky"])])


def test_a_prior_that_was_sampled_is_not_passed_off_as_exact():
    network = network_of(
        X="Lognormal(0, 1)", Y="2 * X", Level=(LEVELS, "Interval(X, 0, 1, 2, Inf())")
    )
    network = network.add("Out", YES_NO, [[0.1, 0.9], [0.5, 0.5], [0.9, 0.1]], parents=["Level"])
    assert "could only be estimated" in told(network.remove_arc, "X", "Y")[1]
    assert "could only be estimated" in told(network.merge_states, "Level", LEVELS[1:], "up")[1]


def test_an_arc_that_changes_what_a_decision_remembers_is_warned_of():
    network = bf.Network().add("Coin", YES_NO, [0.5, 0.5]).add("Noise", YES_NO, [0.5, 0.5])
    network = network.add("First", YES_NO, bf.decision(), parents=["Coin"])
    network = network.add("Second", YES_NO, bf.decision(), parents=["Noise"])
    edited, said = told(network.add_arc, "First", "Noise")
    assert said.startswith("Second now knows Coin, First")
    assert told(edited.remove_arc, "First", "Noise")[1].startswith("Second no longer knows Coin")
