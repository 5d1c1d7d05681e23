"""Findings that leave several states open, and tables of scenarios."""

import math
from pathlib import Path

import pytest

import bnframe as bf
from diagrams import oil
from support import BURGLARY, joint, posterior, quietly, random_network, told

STATES = {
    "Colour": ["red", "green", "blue", "red, green"],
    "Age": ["child", "young", ">40", "old"],
    "Kids": ["2", "0", "1"],
    "Odd!": [">1", "<1", "a|b"],
    "Out": ["yes", "no"],
}
PARENTS = dict.fromkeys(STATES, ()) | {"Out": ["Colour", "Age", "Kids", "Odd!"]}
_TABLES = random_network(PARENTS, {name: len(states) for name, states in STATES.items()})
NETWORK = bf.Network(
    [
        bf.Variable(
            name, states, PARENTS[name], edges=[0, 18, 40, 65, 120] if name == "Age" else None
        )
        for name, states in STATES.items()
    ],
    {name: _TABLES.table(name).tolist() for name in STATES},
)


def expected(name, states):
    """P(Out=yes) and the probability of the finding, by adding up its states."""
    chances = joint(NETWORK, [name, "Out"])
    yes, no = (sum(chances[state, out] for state in states) for out in ("yes", "no"))
    return pytest.approx((yes / (yes + no), math.log(yes + no)))


@pytest.mark.parametrize(
    ("flags", "name", "states"),
    [
        (["Colour!=red"], "Colour", ["green", "blue", "red, green"]),
        (["Colour != Red", "Colour≠blue"], "Colour", ["green", "red, green"]),
        (["Colour!=red,blue"], "Colour", ["green", "red, green"]),
        (["Colour=red,blue"], "Colour", ["red", "blue"]),
        (["Colour=blue|red, green"], "Colour", ["blue", "red, green"]),
        (["Colour=red, green"], "Colour", ["red, green"]),
        (["Age>40"], "Age", [">40", "old"]),
        (["Age>=40"], "Age", [">40", "old"]),
        (["Age=>40"], "Age", [">40"]),
        (["Age <= 40"], "Age", ["child", "young"]),
        (["Age>18", "Age<65"], "Age", ["young", ">40"]),
        (["Age>18", "Age=old"], "Age", ["old"]),
        (["Odd!=<1,>1"], "Odd!", [">1", "<1"]),
        (["Age>-5"], "Age", STATES["Age"]),
        (["Age<1e3"], "Age", STATES["Age"]),
        (["Age=1,5"], "Age", ["child"]),
        (["Kids>1"], "Kids", ["2"]),
        (["Kids>=1"], "Kids", ["1", "2"]),
        (["Odd!=>1"], "Odd!", [">1"]),
        (["Odd!=a|b"], "Odd!", ["a|b"]),
        (["Odd!!=<1"], "Odd!", [">1", "a|b"]),
    ],
)
def test_flags_mean_what_they_say(cli, flags, name, states):
    bf.save(NETWORK, "net.json")
    found = cli("query", "net.json", "Out", "--json", *(f"-e{flag}" for flag in flags)).json
    assert (found["marginals"]["Out"]["yes"], found["log_evidence"]) == expected(name, states)


@pytest.mark.parametrize(
    ("name", "value", "states"),
    [
        ("Colour", ["red", "Blue"], ["red", "blue"]),
        ("Colour", {"green"}, ["green"]),
        ("Colour", "!=red", ["green", "blue", "red, green"]),
        ("Age", ">=18, <65", ["young", ">40"]),
        ("Age", ">40", [">40"]),
        ("Age", ">=40", [">40", "old"]),
        ("Kids", (0, 2), ["0", "2"]),
    ],
)
def test_python_has_the_same_findings(name, value, states):
    answer = bf.query(NETWORK, "Out", evidence={name: value})
    assert (answer["Out"]["yes"], answer.log_evidence) == expected(name, states)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["Age>50"], "Age>50 cuts through the interval >40; the nearest bounds are 40 and 65"),
        (["Age>120"], "rules out all its states"),
        (["Age<18", "Age>65"], "together rule out all its states"),
        (["Age=>65"], "or write Age>65 for a threshold"),
        (["Age=1,250"], "Age has no state '1'"),
        (["Age>1,250"], "needs a number"),
        (["Age!=30"], "Age has no state '30'"),
        (["Agee>40"], "did you mean 'Age'?"),
        (["Agee=>40"], "unknown variable 'Agee'"),
        (["Colour>red"], "needs states that are intervals or numbers"),
        (["Odd!>1"], "for the state of that name, write Odd!=>1"),
        (["Colour=red,blu"], "did you mean 'blue'?"),
        (["Colour=red", "Colour!=red"], "together rule out all its states"),
    ],
)
def test_a_finding_that_cannot_be_meant_is_refused(cli, flags, message):
    bf.save(NETWORK, "net.json")
    run = cli("query", "net.json", *(f"-e{flag}" for flag in flags))
    assert run.status == 1
    assert message in run.err


def test_text_that_could_be_a_number_or_a_list_is_not_taken_in_silence(cli):
    bf.save(NETWORK, "net.json")
    for flag in ("Kids=1,0", "Kids!=1,0"):
        assert cli("query", "net.json", "-e", flag).err.count("for several, write 1|0") == 1
    assert "write 1|0" in told(bf.query, NETWORK, evidence={"Kids": "1,0"})[1]
    with pytest.raises(bf.QueryError, match="one number or two states"):
        bf.query(NETWORK, evidence={"Kids": "!=1,002"})
    with pytest.raises(bf.UnknownNameError, match="no state '20'"):
        bf.query(NETWORK, evidence={"Age": [20, 70]})
    Path("cases.csv").write_text("name;Kids\na;>1.000\n")
    assert "could be two numbers" in cli("query", "net.json", "--scenarios", "cases.csv").err


def test_a_range_on_a_number_is_refused_with_a_way_out():
    network = bf.Network().add("Height", (), bf.gaussian(1.7, sd=0.1))
    with pytest.raises(bf.QueryError, match=r"Height is continuous.*discrete child"):
        bf.query(network, evidence={"Height": ">1.8"})


def test_conditions_are_named_wherever_findings_are():
    evidence = {"Colour": ["red", "blue"]}
    engine = bf.prepare(NETWORK)
    assert engine.explain("Out", evidence=evidence).impacts[0].finding == "Colour=red or blue"
    assert set(bf.sample(NETWORK, 200, evidence=evidence)["Colour"].to_pylist()) == {"red", "blue"}
    assert b"red or blue" in bf.draw(NETWORK, style="plain", evidence=evidence).render()
    with pytest.raises(bf.QueryError, match="two kinds of finding"):
        engine.query(evidence=evidence, likelihood={"Colour": [1, 2, 3, 4]})
    certain = NETWORK.replace(tables={"Colour": [0, 1, 0, 0]})
    with pytest.raises(bf.ImpossibleEvidenceError, match="Colour=red or blue has probability 0"):
        bf.query(certain, evidence=evidence)


NIGHTS = {
    "quiet": {"evidence": {"JohnCalls": "no", "MaryCalls": "no"}},
    "nothing": {},
    "quake": {"evidence": {"JohnCalls": "yes"}, "do": {"Earthquake": "yes"}},
}


@pytest.mark.parametrize(
    "text",
    [
        "Scenario,JohnCalls,MaryCalls,do(Earthquake)\nquiet,no,no,\nnothing,,,\nquake,yes,,yes\n",
        "Nights;;;\n\nmarycalls;Name;DO(earthquake);JohnCalls\nNo;quiet;; no\n;nothing;;\n;;;\n"
        "?;quake;yes;!=no\n",
        "\tJohnCalls\tMaryCalls\tdo(Earthquake)\nquiet\tno\tno\t\nnothing\t\t\t\nquake\tyes\t\tyes\n",
    ],
)
def test_scenarios_are_answered_side_by_side(cli, burglary, text):
    Path("nights.csv").write_text(text)
    found = cli("query", BURGLARY, "Burglary", "--scenarios", "nights.csv", "--json").json
    assert list(found["scenarios"]) == list(NIGHTS)
    chances = [posterior(burglary, "Burglary", **findings)["yes"] for findings in NIGHTS.values()]
    assert [
        each["marginals"]["Burglary"]["yes"] for each in found["scenarios"].values()
    ] == pytest.approx(chances)
    assert found["scenarios"]["quake"]["findings"] == ["JohnCalls=yes", "do(Earthquake=yes)"]
    in_python = quietly(bf.prepare(burglary).scenarios, "nights.csv", "Burglary")
    assert [each["Burglary"]["yes"] for each in in_python.values()] == pytest.approx(chances)

    lines = cli("query", BURGLARY, "Burglary", "--scenarios", "nights.csv").out.splitlines()
    assert lines[0].split() == list(NIGHTS)
    assert lines[1].split() == ["Burglary", "yes", *(f"{chance:.6f}" for chance in chances)]


def test_a_scenario_overrides_the_common_findings(burglary):
    table = {"same": {}, "other": {"do(JohnCalls)": "no"}}
    common = {"evidence": {"JohnCalls": "yes"}, "likelihood": {"MaryCalls": [6, 2]}}
    found = bf.prepare(burglary).scenarios(table, "Alarm", **common)
    assert found["same"]["Alarm"] == pytest.approx(posterior(burglary, "Alarm", **common))
    weights = joint(burglary, [], likelihood=common["likelihood"])
    assert found["other"].log_evidence == pytest.approx(math.log(weights[()]))
    assert found.to_pandas().loc[("Alarm", "yes"), "other"] == found["other"]["Alarm"]["yes"]


def test_an_impossible_scenario_leaves_the_others(cli):
    bf.save(NETWORK.replace(tables={"Colour": [0, 1, 0, 0]}), "net.json")
    Path("cases.csv").write_text("name,Colour,Age\nred,red,\nolder,,>=40\n")
    run = cli("query", "net.json", "Out", "--scenarios", "cases.csv")
    assert run.status == 1
    assert run.out.splitlines()[1].split()[2] == "impossible"
    assert "older: Age=>40 or old (exact" in run.out
    assert "in the scenario red: the evidence is impossible" in run.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,JohnCalls\na,maybe\n", "in the scenario a: JohnCalls has no state 'maybe'"),
        ("name,JohnCalls\na,yes\na,no\n", "two scenarios named 'a'"),
        ("JonCalls,MaryCalls\nyes,no\n", "did you mean 'JohnCalls'?"),
        ("variable,a,b\nJohnCalls,yes,no\nMaryCalls,no,no\n", "variables down its first column"),
        ("do (Alarm),MaryCalls\nyes,no\n", "did you mean 'do(Alarm)'?"),
        ("a,b\n1,2\n", "no column named after a variable"),
        ("name,JohnCalls\n", "has no rows"),
        ("JohnCalls\n" + "yes\n" * 1001, "over 1,000 scenarios"),
    ],
    ids=range(8),
)
def test_a_mistake_in_the_scenarios_is_named(cli, text, message):
    Path("bad.csv").write_text(text)
    run = cli("query", BURGLARY, "--scenarios", "bad.csv")
    assert (run.status, run.out) == (1, "")
    assert message in run.err


def test_scenarios_of_a_diagram_share_a_note():
    table = {"a": {"Test": "yes"}, "b": {"Test": "no"}}
    found, said = told(bf.prepare(oil()).scenarios, table, "Profit", "Fee")
    totals = [sum(each["mean"] for each in found[name].moments.values()) for name in table]
    assert totals == pytest.approx([22.5, 20])
    assert said == "in the scenarios a, b: the best policy is followed for Drill"
