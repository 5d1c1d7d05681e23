import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bnframe as bf
from support import joint, networks, posterior, situations, standard

POSSIBLE = situations(least=2, most=5).filter(lambda pair: joint(pair[0], [], **pair[1]))


def entropy(weights):
    total = sum(weights.values())
    return -sum(w / total * math.log2(w / total) for w in weights.values())


@given(networks(least=3), st.data())
def test_d_separation_agrees_with_networkx_and_its_path_is_active(network, data):
    a, b, *others = data.draw(st.permutations(list(network)))
    known = set(others[: data.draw(st.integers(0, 3))])
    graph = network.to_networkx()
    result = bf.independent(network, a, b, known)
    assert bool(result) == nx.is_d_separator(graph, a, b, known)
    if path := result.path:
        assert (path[0], path[-1], nx.is_simple_path(graph.to_undirected(), path)) == (a, b, True)
    for before, middle, after in zip(path, path[1:], path[2:]):
        collider = graph.has_edge(before, middle) and graph.has_edge(after, middle)
        assert known & {middle, *nx.descendants(graph, middle)} if collider else middle not in known


@given(POSSIBLE)
def test_information_equals_brute_force(situation):
    network, findings = situation
    target = next(iter(network))
    tests = bf.prepare(network, "clustering").next_test(target, **findings)
    assert {t.variable for t in tests} == set(network) - {
        target,
        *findings.get("evidence", ()),
        *findings.get("do", ()),
    }
    assert [round(t.bits, 9) for t in tests] == sorted(
        (round(t.bits, 9) for t in tests), reverse=True
    )
    for test in tests:
        alone, other, both = (
            entropy(joint(network, names, **findings))
            for names in ([target], [test.variable], [target, test.variable])
        )
        assert test.bits == pytest.approx(alone + other - both, abs=1e-10)


def test_costs_change_the_ranking(burglary):
    engine = bf.prepare(burglary)
    assert engine.next_test("Burglary")[0].variable == "Alarm"
    ranked = engine.next_test("Burglary", tests=["Alarm", "MaryCalls"], costs={"Alarm": 100})
    assert [(test.variable, test.cost) for test in ranked] == [("MaryCalls", 1), ("Alarm", 100)]


@given(POSSIBLE)
def test_impacts_equal_leaving_each_finding_out(situation):
    network, findings = situation
    target = next(iter(network))
    without = {
        name: {k: {n: x for n, x in own.items() if n != name} for k, own in findings.items()}
        for own in findings.values()
        for name in own
    }
    assume(all(joint(network, [], **each) for each in without.values()))
    account = bf.prepare(network, "clustering").explain(target, **findings)
    assert {impact.variable for impact in account.impacts} == set(without)
    for impact in account.impacts:
        assert impact.without == pytest.approx(
            posterior(network, target, **without[impact.variable])
        )


def test_a_conflict_and_an_irrelevant_finding_are_told(burglary):
    evidence = {"Alarm": "no", "MaryCalls": "yes", "Earthquake": "yes"}
    account = bf.prepare(burglary).explain("Burglary", evidence=evidence)
    apart = math.prod(posterior(burglary, name)[state] for name, state in evidence.items())
    assert account.conflict == pytest.approx(
        math.log(apart / joint(burglary, [], evidence=evidence)[()])
    )
    assert [impact.variable for impact in account.impacts if not impact.relevant] == ["MaryCalls"]
    odd = bf.prepare(burglary).explain("JohnCalls", evidence={"Alarm": "no", "Burglary": "yes"})
    assert "The findings conflict" in odd.sentences[-1]


def with_entry(network, name, cell, value):
    table = np.array(network.table(name))
    row, k = table[cell[:-1]], cell[-1]
    row[k] = 0
    row[:] = (row / row.sum() if row.any() else 1 / (len(row) - 1)) * (1 - value)
    row[k] = value
    return network.replace(tables={name: table})


def cell_of(network, entry):
    return tuple(
        network[n].index(s) for n, s in (*entry.given.items(), (entry.variable, entry.state))
    )


@given(POSSIBLE)
def test_derivatives_equal_finite_differences_at_zeros_and_ones_too(situation):
    network, findings = situation
    target = next(iter(network))
    result = bf.prepare(network, "circuit").sensitivity(target, "s0", top=10_000, **findings)
    listed = {
        (entry.variable, cell_of(network, entry)): entry.derivative for entry in result.entries
    }
    for name in [name for name in network if len(network[name].states) > 1]:
        table = network.table(name)
        for cell in itertools.islice(np.ndindex(table.shape), 6):
            if table.shape[-1] > 2 or cell[-1] == table[cell[:-1]].argmin():
                step = 1e-8 if table[cell] < 0.5 else -1e-8
                moved = posterior(
                    with_entry(network, name, cell, table[cell] + step), target, **findings
                )
                slope = (moved["s0"] - result.probability) / step
                assert listed.get((name, cell), 0) == pytest.approx(slope, rel=1e-3, abs=1e-6)


@given(POSSIBLE)
def test_the_flip_flips(situation):
    network, findings = situation
    target = next(iter(network))
    result = bf.prepare(network, "circuit").sensitivity(target, "s0", **findings)
    assume(flip := result.flip)
    beyond = math.copysign(1e-7, flip.threshold - flip.entry.value)
    for step, winner in ((-beyond, result.likeliest), (beyond, flip.to)):
        changed = with_entry(
            network, flip.entry.variable, cell_of(network, flip.entry), flip.threshold + step
        )
        found = posterior(changed, target, **findings)
        assert found[winner] == pytest.approx(max(found.values()), abs=1e-12)


def test_the_figures_on_alarm():
    engine = bf.prepare(standard("alarm"))
    findings = {
        "evidence": {"BP": "LOW", "HRBP": "HIGH", "HISTORY": "FALSE"},
        "likelihood": {"CVP": [0.1, 0.2, 0.7]},
    }
    account = engine.explain("HYPOVOLEMIA", **findings)
    tests = engine.next_test("HYPOVOLEMIA", **findings)
    assert round(account.posterior["TRUE"], 6) == 0.474650
    assert round(engine.mpe(**findings)[0].probability, 6) == 0.037377
    assert [(i.variable, round(i.change, 3)) for i in account.impacts[:2]] == [
        ("CVP", 0.201),
        ("BP", 0.1),
    ]
    assert [(t.variable, round(t.bits, 4)) for t in tests[:2]] == [
        ("LVEDVOLUME", 0.5969),
        ("PCWP", 0.5077),
    ]


def test_an_intervention_is_explained_from_the_prior(burglary):
    account = bf.prepare(burglary).explain("JohnCalls", do={"Alarm": "yes"})
    assert account.prior == pytest.approx(posterior(burglary, "JohnCalls"))
    assert account.sentences[0] == "The findings raise P(JohnCalls=yes) from 0.0521 to 0.9."


def test_evidence_that_only_an_intervention_makes_possible(cli):
    network = (
        bf.Network()
        .add("Switch", ["on", "off"], [0, 1])
        .add("Lamp", ["lit", "dark"], [[0.9, 0.1], [0, 1]], parents=["Switch"])
        .add("Moths", ["yes", "no"], [[0.7, 0.3], [0.1, 0.9]], parents=["Lamp"])
    )
    bf.save(network, "m.bif")
    flags = ["explain", "m.bif", "Moths", "--do", "Switch=on", "-e", "Lamp=lit"]
    changes = {each["variable"]: each["change"] for each in cli(*flags, "--json").json["impacts"]}
    assert changes == {"Switch": None, "Lamp": pytest.approx(0.7 - 0.64)}
    assert "Without do(Switch=on), the other findings would be impossible" in cli(*flags).out


def test_a_state_is_shown_beside_its_own_move(cli):
    rows = [[0.4, 0.35, 0.25], [0.16, 0.19, 0.65]]
    network = bf.Network().add("A", ["y", "n"], [0.5, 0.5])
    bf.save(network.add("T", ["p", "q", "r"], rows, parents=["A"]), "m.bif")
    lines = [line.split() for line in cli("explain", "m.bif", "T", "-e", "A=y").out.splitlines()]
    assert ["A=y", "0.1200", "p", "0.2000"] in lines


def naive_bayes(prior, features, rows=((0.9, 0.1), (0.1, 0.9))):
    variables = [bf.Variable(f"F{k}", ["yes", "no"], ["Class"]) for k in range(features)]
    tables = {variable.name: rows for variable in variables}
    classes = bf.Variable("Class", list("abc")[: len(prior)])
    engine = bf.prepare(bf.Network([classes, *variables], tables | {"Class": prior}), "circuit")
    return engine.sensitivity("Class", "a", evidence=dict.fromkeys(tables, "yes"))


@pytest.mark.parametrize("features", [3, 13, 40, 250])
def test_long_odds_can_still_be_turned(features):
    result = naive_bayes([0.5, 0.5], features)
    flip, odds_against = result.flip, 9.0**-features
    assert (str(flip.entry), flip.to) == ("P(Class=a)", "b")
    assert flip.threshold == pytest.approx(odds_against / (1 + odds_against), rel=1e-9, abs=0)
    slopes = {str(entry): entry.derivative for entry in result.entries}
    slope = 0.9 * odds_against / (1 + odds_against) ** 2 / 0.09
    assert max(map(abs, slopes.values())) == pytest.approx(slope, rel=1e-9, abs=0)


def test_odds_too_long_for_a_float_and_a_state_with_no_chance():
    assert naive_bayes([0.5, 0.5], 400).flip.threshold == 0
    flip = naive_bayes([1, 0], 20).flip
    assert (str(flip.entry), flip.threshold) == ("P(Class=a)", pytest.approx(9.0**-20, 1e-9, 0))


def test_the_nearest_rival_wins_at_long_odds():
    flip = naive_bayes([0.4, 0.3, 0.3], 60, [[0.9, 0.1], [0.1, 0.9], [0.2, 0.8]]).flip
    assert (str(flip.entry), flip.to) == ("P(Class=a)", "c")
