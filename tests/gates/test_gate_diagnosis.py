"""Diagnosis, `diff`, pictures and the explorer's tables, on networks with gates."""

import math
from dataclasses import replace

import numpy as np
import pytest
from lxml import html

import bnframe as bf
from bnframe.diagnosis import derivatives
from bnframe.drawing.notebook import render
from bnframe.plugin import NoisyMax
from bnframe_plugins.explorer.session import Session
from gate_networks import YES_NO, expanded, quickscore, random_gate, two_layers

WIDE = two_layers(45, [40, 40, 40, 3])
EVIDENCE = {"F0": "yes", "F1": "no", "F3": "yes"}


def clinic(seed):
    """Three causes and two graded gates, the second of which depends on the first."""
    generator = np.random.default_rng(seed)
    network = bf.Network()
    for name, size in (("A", 2), ("B", 3), ("C", 2)):
        network = network.add(name, list("xyz")[:size], generator.dirichlet([3] * size))
    for name, parents in (("F", "ABC"), ("G", "AF")):
        sizes = [len(network[parent].states) for parent in parents]
        gate = random_gate(sizes, 3, generator, zeros=0)
        network = network.add(name, list("xyz"), gate, parents=list(parents))
    return network


def with_entry(network, entry, value):
    """The network with one number changed, and the rest of its row in proportion."""
    variable, held = network[entry.variable], network.distribution(entry.variable)
    if entry.kind == "dense":
        numbers = np.array(held)
        row = numbers[tuple(network[name].index(state) for name, state in entry.given.items())]
    else:
        numbers = np.array(held.rows)
        labels = [{name: state} for name in variable.parents for state in network[name].states]
        row = numbers[[*labels, {}].index(entry.given)]
    column = variable.index(entry.state)
    row[column] = 0
    row[:] = (row / row.sum() if row.any() else 1 / (len(row) - 1)) * (1 - value)
    row[column] = value
    changed = numbers if entry.kind == "dense" else replace(held, rows=numbers)
    return network.replace(tables={entry.variable: changed})


def check_sensitivity(network, target, state, evidence, checked):
    """Compare the flip, and some of the gates' derivatives, with the answers after a change."""

    def after(entry, value):
        return bf.query(with_entry(network, entry, value), target, evidence=evidence)[target]

    result = bf.prepare(network).sensitivity(target, state, top=1000, evidence=evidence)
    in_gates = [entry for entry in result.entries if entry.kind == "noisy-max"]
    assert in_gates
    for entry in in_gates[:: math.ceil(len(in_gates) / checked)]:
        step = 1e-7 if entry.value < 0.5 else -1e-7
        slope = (after(entry, entry.value + step)[state] - result.probability) / step
        assert entry.derivative == pytest.approx(slope, rel=1e-4, abs=1e-7)
    if result.flip:
        level = after(result.flip.entry, result.flip.threshold)
        assert level[result.flip.to] == pytest.approx(level[result.likeliest], abs=1e-9)
    return result


@pytest.mark.parametrize("seed", range(3))
def test_small_gates_have_the_entries_of_their_tables(seed):
    compact, dense = (
        bf.prepare(network).sensitivity("A", "x", top=1000, evidence={"G": "y"})
        for network in (clinic(seed), expanded(clinic(seed)))
    )
    assert {str(entry): entry.derivative for entry in compact.entries} == pytest.approx(
        {str(entry): entry.derivative for entry in dense.entries}
    )
    assert compact.flip.threshold == pytest.approx(dense.flip.threshold)


def test_a_gates_own_parameters_agree_with_finite_differences(monkeypatch):
    monkeypatch.setattr(derivatives, "_SMALL_GATE", 0)
    flipped_kinds = set()
    for seed in range(9):
        network = clinic(seed)
        evidence = {"G": "xyz"[network.distribution("G").order[-(seed % 2)]]}
        result = check_sensitivity(network, "AF"[seed % 3 > 0], "x", evidence, checked=5)
        flipped_kinds.add(result.flip and result.flip.entry.kind)
    assert "noisy-max" in flipped_kinds


def test_wide_gates_are_analysed_in_their_own_parameters_beside_small_ones():
    target = WIDE["F3"].parents[0]
    result = check_sensitivity(WIDE, target, "yes", EVIDENCE, checked=3)
    texts = [str(entry) for entry in result.entries]
    assert "P(F0=yes | no cause)" in texts
    assert any(text.endswith(f"| only {WIDE['F0'].parents[0]}=yes)") for text in texts)
    assert not any("only" in text and text.endswith("=no)") for text in texts)
    assert {entry.kind for entry in result.entries if entry.variable == "F3"} == {"dense"}


def test_small_gates_stay_compact_if_their_tables_would_not_fit_in_memory():
    network = two_layers(40, [8] * 30)
    evidence = {f"F{number}": "no" for number in range(30)}
    engine = bf.prepare(network, max_memory="16MiB")
    entries = engine.sensitivity("D0", "yes", evidence=evidence).entries
    assert "noisy-max" in {entry.kind for entry in entries}


def test_explain_and_next_test_on_wide_gates():
    engine, target = bf.prepare(WIDE), WIDE["F3"].parents[0]
    account = engine.explain(target, evidence=EVIDENCE)
    assert account.exact
    for impact in account.impacts:
        others = {name: state for name, state in EVIDENCE.items() if name != impact.variable}
        assert impact.without["yes"] == pytest.approx(quickscore(WIDE, others)[1][target])
    tests = engine.next_test(target, evidence=EVIDENCE)
    assert {test.variable for test in tests} == set(WIDE) - {target, *EVIDENCE}
    assert not bf.independent(WIDE, *WIDE["F0"].parents[:2], given=["F0"])


def test_diff_matches_gates_by_name_and_names_the_cause():
    reordered = [
        replace(variable, states=variable.states[::-1], parents=variable.parents[::-1])
        for variable in WIDE.values()
    ]
    assert not bf.diff(WIDE, WIDE.replace(variables=reordered))
    gate = WIDE.distribution("F0")
    for row, condition in ((2, f"only {WIDE['F0'].parents[1]}=yes"), (-1, "no cause")):
        rows = np.array(gate.rows)
        rows[row] = [0.96875, 0.03125]
        edited = WIDE.replace(tables={"F0": replace(gate, rows=rows)})
        [found] = bf.diff(WIDE, edited.replace(variables=reordered)).differences
        assert f"| {condition}) is " in found.description
        assert found.size == pytest.approx(0.96875 - gate.rows[row, 0])
    [found] = bf.diff(WIDE, WIDE.replace(tables={"F0": replace(gate, order=(1, 0))})).differences
    assert found.description == "F0 ranks its states as yes > no and as no > yes"


def test_diff_finds_no_difference_where_the_tables_are_the_same():
    assert not bf.diff(clinic(0), expanded(clinic(0)))
    assert not bf.diff(expanded(clinic(0)), clinic(0))
    assert {"F", "G"} <= {d.variable for d in bf.diff(clinic(0), expanded(clinic(1))).differences}

    def with_gate(rows):
        network = bf.Network().add("A", YES_NO, [0.5, 0.5])
        return network.add("F", YES_NO, NoisyMax(np.array(rows), (2,), (0, 1)), parents=["A"])

    leaky = with_gate([[0.5, 0.5], [0, 1], [0.5, 0.5]])
    assert not bf.diff(leaky, with_gate([[0.75, 0.25], [0.5, 0.5], [0, 1]]))


def test_a_gate_shows_its_own_parameters():
    gate, first_cause = WIDE.distribution("F0"), WIDE["F0"].parents[0]
    table = html.fromstring(render(gate))
    rows = [[cell.text or "" for cell in row] for row in table.iter("tr")]
    assert "noisy-MAX gate" in table.find("caption").text
    assert (len(rows), rows[2], rows[-1][0]) == (82, [first_cause, "no", "0", "1"], "(leak)")
    on_page = Session(WIDE, "wide", "auto", "1GiB").table({"target": "F0"})
    assert (on_page["title"], on_page["rows"], on_page["more"]) == ("Noisy-MAX gate", rows[1:], 0)


def test_a_picture_has_only_the_networks_variables():
    pytest.importorskip("pygraphviz")
    svg = bf.draw(WIDE, around="F3", evidence=EVIDENCE).render()
    assert svg.count(b'class="node"') == 4


def test_next_test_says_when_it_rests_on_estimates():
    engine = bf.prepare(WIDE, "importance", options={"samples": 2000})
    with pytest.warns(bf.BnframeWarning, match="rests on estimates from importance"):
        engine.next_test(WIDE["F3"].parents[0], tests=["F2"], evidence=EVIDENCE)


def test_the_commands_take_wide_gates(cli):
    bf.save(WIDE, "wide.json")
    assert cli("info", "wide.json", "--json").json["kinds"] == {"dense": 45, "noisy-max": 4}
    assert "Kinds: 45 dense tables, 4 noisy-max gates" in cli("info", "wide.json").out

    analysis = ["sensitivity", "wide.json", "F0=yes", "--top", "100"]
    assert "P(F0=yes | no cause)" in cli(*analysis).out
    entries = cli(*analysis, "--json").json["entries"]
    [leak] = [entry for entry in entries if entry["variable"] == "F0" and not entry["given"]]
    assert leak["kind"] == "noisy-max"

    refused = cli("sample", "wide.json", "rows.csv", "-n", "1", "-e", "F0=yes", "-b", "loopy")
    assert "loopy cannot sample from a posterior" in refused.err
