"""Every other command and method on a diagram, which follows the best policy."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import bnframe as bf
from diagrams import YES_NO, Worlds, of_kind, oil, random_diagram, random_findings
from support import EXAMPLES, quietly, told

OIL = EXAMPLES / "oil.xdsl"


def test_the_example_is_the_wildcatter():
    assert not bf.diff(bf.load(OIL), oil())


def test_random_queries_equal_enumeration_under_the_policy():
    checked = 0
    for seed in range(40):
        network = random_diagram(seed)
        findings = random_findings(network, seed)
        worlds, engine = Worlds(network, **findings), bf.prepare(network)
        if not worlds.mass:
            continue
        weights = worlds.following(quietly(engine.decide, **findings).network)
        answer = quietly(engine.query, **findings)
        assert answer.log_evidence == pytest.approx(math.log(worlds.mass), abs=1e-9)
        for name, states in worlds.states.items():
            expected = np.bincount(states, weights, len(network[name].states)) / worlds.mass
            assert list(answer[name].values()) == pytest.approx(expected, abs=1e-9)
        total = sum(answer[name].mean for name in of_kind(network, "utility"))
        assert total == pytest.approx(worlds.value(weights), abs=1e-9)
        checked += 1
    assert checked > 30


@pytest.mark.parametrize(
    "backend", ["auto", "clustering", "cutset", "circuit", "sampling", "importance", "loopy"]
)
def test_each_backend_answers_with_a_note(backend):
    answer, said = told(bf.query, oil(), backend=backend)
    assert "the best policy is followed for Test, Drill" in said
    assert answer["Drill"]["yes"] == pytest.approx(0.59, abs=0.01)
    assert answer["Profit"].mean == pytest.approx(32.5, abs=1e-9 if answer.exact else 1.5)


def test_findings_inform_the_policy_unless_they_come_too_late():
    engine = bf.prepare(oil())
    answer, said = told(engine.query, evidence={"Oil": "dry"})
    assert answer["Drill"]["no"] == 1
    assert "as if Oil had been known" in said
    late = quietly(engine.query, evidence={"Result": "diffuse"})
    assert (late["Test"]["yes"], late["Drill"]["no"]) == (1, 1)
    assert late["Oil"]["dry"] == pytest.approx(0.3 / 0.41)
    # A decision that is taken is no evidence about what it would have seen, and needs no note.
    taken = engine.query(evidence={"Test": "yes", "Drill": "no"})
    assert (taken["Oil"]["dry"], taken.log_evidence) == (pytest.approx(0.5), pytest.approx(0))
    with pytest.raises(bf.ImpossibleEvidenceError, match=r"Result=none.*best policy.*if Test was"):
        quietly(engine.query, evidence={"Result": "none"})
    with pytest.raises(bf.QueryError, match="Profit is a utility"):
        engine.query(evidence={"Profit": 50})


def test_without_utilities_the_choice_is_said_to_be_arbitrary():
    _, said = told(bf.query, bf.Network().add("D", YES_NO, bf.decision()))
    assert "no utility, so every policy ties" in said


@pytest.mark.parametrize("backend", ["auto", "importance"])
def test_samples_follow_the_policy_and_earn_its_utility(backend):
    rows, said = told(bf.sample, oil(), 20_000, backend=backend)
    frame = rows.to_pandas()
    assert "best policy" in said
    assert ((frame.Drill == "no") == (frame.Result == "diffuse")).all()
    assert (frame.Fee + frame.Profit).mean() == pytest.approx(22.5, abs=2.5)


def test_samples_given_findings():
    frame = quietly(
        bf.sample, oil(), 5000, evidence={"Test": "yes", "Result": "closed"}
    ).to_pandas()
    assert set(frame.Drill) == {"yes"}
    assert frame.Profit.mean() == pytest.approx(87.5, abs=6)


def test_diagnosis():
    engine = bf.prepare(oil())
    account = quietly(engine.explain, "Drill", evidence={"Oil": "soaking"})
    assert (account.prior["yes"], account.posterior["yes"]) == pytest.approx((0.59, 1))
    assert account.impacts[0].relevant
    assert quietly(engine.explain, "Profit", evidence={"Oil": "wet"}).posterior["mean"] == 50
    assert [test.variable for test in quietly(engine.next_test, "Oil")] == ["Result"]
    found, said = told(engine.sensitivity, "Drill", "yes", top=100)
    assert {entry.variable for entry in found.entries} == {"Oil", "Result"}
    assert "the policy is held fixed" in said
    [best] = quietly(engine.mpe)
    assert best.assignment == {"Oil": "dry", "Test": "yes", "Result": "diffuse", "Drill": "no"}


def test_each_row_gets_the_decision_that_is_best_for_it():
    rows = [
        {"Test": "yes", "Result": "closed"},
        {"Test": "yes", "Result": "diffuse"},
        {"Test": "no", "Result": None},
        {"Test": None, "Result": "open"},
        {"Test": "no", "Result": "open"},
        {"Test": "yes", "Result": "closed"},
    ]
    engine = bf.prepare(oil())
    scored, said = told(engine.predict, rows, "Drill", "Profit")
    assert scored["predicted(Drill)"].to_pylist() == ["yes", "no", "yes", "yes", None, "yes"]
    assert scored["predicted(Profit)"].to_pylist() == pytest.approx(
        [87.5, 0, 20, 115 / 3.5, None, 87.5]
    )
    assert "best policy" in said
    assert "1 row with impossible evidence" in said


def test_what_a_row_shows_in_hindsight_does_not_change_the_policy():
    table = pa.table({"Oil": ["dry", "wet"], "Drill": [None, None], "Profit": [123.0, None]})
    filled = quietly(bf.prepare(oil()).impute, table).to_pydict()
    # The policy drills unless the pattern is diffuse, which it is for 0.6 and 0.3 of these.
    assert filled["Drill"] == ["no", "yes"]
    assert filled["Profit"] == pytest.approx([123, 0.7 * 50])

    rows = quietly(bf.sample, oil(), 300)
    scored = quietly(bf.prepare(oil()).predict, rows, "Drill")
    assert scored["predicted(Drill)"].to_pylist() == rows["Drill"].to_pylist()


def test_random_rows_equal_enumeration_with_their_decisions_taken():
    checked = 0
    for seed in range(30):
        network = random_diagram(seed)
        engine, decisions = bf.prepare(network), of_kind(network, "decision")
        followed = quietly(engine.decide).network
        target, *others = (name for name in followed if name not in decisions[:1])
        taken = {decisions[0]: network[decisions[0]].states[-1]}
        seen = {name: network[name].states[0] for name in others[-1:] if name not in decisions}
        try:
            expected = bf.query(followed, target, evidence=seen, do=taken)[target]
        except bf.ImpossibleEvidenceError:
            continue
        scored = quietly(engine.predict, [taken | seen], target)
        for state, probability in expected.items():
            assert scored[f"P({target}={state})"].to_pylist() == pytest.approx([probability])
        checked += 1
    assert checked > 20


def test_a_row_that_is_barred_gets_no_answer():
    network = oil().replace(tables={"Fee": bf.utility([-math.inf, 0])})
    scored, said = told(bf.prepare(network).predict, [{"Test": "yes"}, {"Test": "no"}], "Drill")
    assert scored["predicted(Drill)"].to_pylist() == [None, "yes"]
    assert "barred" in said


def test_learning_fits_the_chance_variables_and_keeps_the_rest():
    truth = oil().replace(tables={"Oil": [0.8, 0.15, 0.05]})
    exploring = truth.replace(tables={"Test": [0.5, 0.5], "Drill": [[0.5, 0.5]] * 4})
    rows = quietly(bf.sample, exploring, 20_000)
    learnt, said = told(bf.learn, rows, structure=oil())
    assert not bf.diff(learnt.network, truth, tolerance=0.07)
    assert "decisions and utilities were kept" in said
    with pytest.raises(bf.OptionError, match="only the tables of an influence diagram"):
        bf.learn(rows, structure=oil(), learner="hill-climb")

    followed = quietly(bf.sample, oil(), 300).drop_columns(["Fee", "Profit"])
    scored, said = told(bf.evaluate, followed, network=oil(), class_variable="Drill")
    assert scored.accuracy == 1
    assert "follows the best policy" in said
    assert quietly(bf.evaluate, followed, structure=oil(), folds=2).rows == 300


def test_the_command_shows_options_policies_risk_and_information(cli):
    run = cli("decide", OIL, "--information", "--risk")
    lines = [line.split() for line in run.out.splitlines()]
    assert (run.status, run.err) == (0, "")
    assert lines[0] == ["Maximum", "expected", "utility:", "22.5"]
    assert ["Test=no", "20", "103.9", "-70", "-70", "-70", "200", "200"] in lines
    assert ["yes", "none", "(cannot", "arise)"] in lines
    assert ["no", "(any)", "yes", "not", "reached"] in lines
    assert ["-10", "0.410000", "0.410000"] in lines
    assert lines[-1] == ["Oil", "32.5"]


def test_the_command_as_json_and_the_solved_network(cli):
    run = cli("decide", OIL, "-e", "Test=no", "--json", "--out", "solved.bif", "-b", "cutset")
    assert run.json == bf.prepare(oil()).decide(evidence={"Test": "no"}).to_dict()
    assert run.json["options"] == {"Drill": pytest.approx({"yes": 20, "no": 0})}
    assert "has the policy for these findings and not the findings" in run.err
    assert bf.query(bf.load("solved.bif"))["Result"]["none"] == 1

    bf.save(oil().replace(tables={"Fee": bf.utility([-math.inf, 0])}), "barred.json")
    assert cli("decide", "barred.json", "--json").json["options"]["Test"]["yes"] is None
    assert "barred" in cli("decide", "barred.json").out
    before = Path("barred.json").read_bytes()
    assert cli("decide", "barred.json", "--out", "./barred.json").status == 2
    assert Path("barred.json").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decide", OIL, "-e", "Result=open"], "take that decision too, as with -e Test=yes"),
        (["decide", OIL, "--solver", "eliminate"], "did you mean 'elimination'?"),
        (["decide", OIL, "-o", "max_cells=-1"], "max_cells must be at least 0"),
        (["decide", OIL, "-b", "sampling"], "needs an exact backend"),
        (["decide", EXAMPLES / "burglary.bif"], "has no utility"),
        (["convert", OIL, "oil.bif"], "follows the best policy, with decide --out FILE"),
    ],
)
def test_refusals_say_what_to_type(cli, arguments, message):
    run = cli(*arguments)
    assert (run.status, run.out) == (1, "")
    assert message in run.err


def test_other_commands_take_a_diagram(cli):
    run = cli("query", OIL, "--json")
    assert run.err == "note: the best policy is followed for Test, Drill\n"
    assert run.json["moments"]["Profit"]["mean"] == pytest.approx(32.5)
    about = cli("info", OIL, "--json").json
    assert (about["decisions"], about["utilities"]) == (["Test", "Drill"], ["Fee", "Profit"])
    assert about["continuous"] == []
    assert "(decision) yes, no" in cli("info", OIL, "--states").out
    run = cli("compare", OIL, "--json")
    assert "best policy" in run.err
    assert {each["backend"]: each["error"] for each in run.json["backends"]}["cutset"] < 1e-12


def test_pictures_and_notebooks_show_shapes_and_expected_utilities():
    pytest.importorskip("pygraphviz")
    svg = bf.draw(oil()).render().decode()
    assert all(f">{text}<" in svg for text in ("22.5", "20", "&#45;10", "32.5"))
    assert "expected utility 22.5, following the best policy" in svg
    assert svg.count('<polygon fill="#fbf6c4"') == 2
    assert "expected utility 20," in bf.draw(oil(), evidence={"Test": "no"}).render().decode()
    assert "was followed" in bf.draw(oil(), evidence={"Result": "open"}).render().decode()
    assert bf.draw(oil(), style="plain").render().count(b'<polygon fill="#cdeee3"') == 2

    assert "<td>(cannot arise)</td>" in bf.prepare(oil()).decide()._repr_html_()
    assert "<th>soaking</th><td>200</td>" in oil().distribution("Profit")._repr_html_()
    assert "sees Result, and remembers" in oil().distribution("Drill")._repr_html_()


def test_an_option_is_labelled_as_always_taken_where_the_policy_varies(cli):
    lines = [line.split()[:3] for line in cli("decide", OIL, "-e", "Test=yes").out.splitlines()]
    assert ["best", "policy", "22.5"] in lines
    assert ["always", "Drill=yes", "10"] in lines


def test_a_diagram_that_cannot_be_solved_is_still_drawn():
    pytest.importorskip("pygraphviz")
    network = oil().replace(tables={"Fee": bf.utility([-math.inf, -math.inf])})
    picture, said = told(bf.draw, network)
    assert ">Drill<" in picture.render().decode()
    assert "only the graph is drawn" in said
    with pytest.raises(bf.QueryError, match="barred"):
        bf.draw(network, style="cards")


def test_check_takes_the_decisions_as_they_were_made():
    oil = bf.load(OIL)
    # This wildcatter tests half the time, and drills by what he remembers and sees.
    drills = [[[0.9, 0.1], [0.6, 0.4], [0.1, 0.9], [0.5, 0.5]], [[0.2, 0.8]] * 4]
    habits = (
        bf.Network()
        .add("Oil", oil["Oil"].states, oil.table("Oil").tolist())
        .add("Test", oil["Test"].states, [0.5, 0.5])
        .add("Result", oil["Result"].states, oil.table("Result"), parents=oil["Result"].parents)
    )
    honest = habits.add("Drill", ["yes", "no"], drills, parents=["Test", "Result"])
    found, said = told(bf.check, oil, bf.sample(honest, 3000))
    assert (found.violations, found.drift) == ([], [])
    assert "each decision, here Test, Drill, was taken to be made as in the rows" in said

    peeks = habits.add(
        "Drill", ["yes", "no"], [[0.1, 0.9], [0.9, 0.1], [0.9, 0.1]], parents=["Oil"]
    )
    [violation] = quietly(bf.check, oil, bf.sample(peeks, 3000)).violations
    assert set(violation.between) == {"Oil", "Drill"}
    wetter = bf.sample(honest.replace(tables={"Oil": [0.2, 0.6, 0.2]}), 3000)
    assert quietly(bf.check, oil, wetter).drift[0].variable == "Oil"
    with pytest.raises(bf.DataError, match="no row says how Drill was decided"):
        bf.check(oil, wetter.drop_columns("Drill"))


def test_an_effect_in_a_diagram_follows_the_best_policy():
    found = quietly(bf.effect, bf.load(OIL), "Oil", "Drill")
    # He drills unless the pattern is diffuse.
    drills = {oil: outcome["yes"] for oil, outcome in found.outcomes.items()}
    assert drills == pytest.approx({"dry": 0.4, "wet": 0.7, "soaking": 0.9})


def lender():
    """Lending pays if repayment is likelier than not. Each sign multiplies its odds by 9."""
    network = bf.Network().add("Repays", YES_NO, [0.2, 0.8])
    for sign in "ABCD":
        network = network.add(sign, YES_NO, [[0.9, 0.1], [0.1, 0.9]], parents=["Repays"])
    network = network.add("Lend", YES_NO, bf.decision())
    return network.add("Profit", (), bf.utility([[1, -1], [0, 0]]), parents=["Lend", "Repays"])


def test_findings_that_settle_a_decision_only_together_are_not_called_irrelevant():
    account = quietly(bf.prepare(lender()).explain, "Lend", evidence={"A": "yes", "B": "yes"})
    assert (account.prior["yes"], account.posterior["yes"]) == (0, 1)
    assert [(each.change, each.relevant) for each in account.impacts] == [(0, True)] * 2
    assert account.sentences[1].startswith("No one finding decides that")


def test_rows_as_scenarios_each_get_their_own_decision_and_predict_says_so():
    rows = pa.table(dict.fromkeys("ABCD", YES_NO))
    engine = bf.prepare(lender())
    scored, said = told(engine.predict, rows, "Lend")
    assert scored["predicted(Lend)"].to_pylist() == ["no", "no"]
    assert "query the rows as `scenarios`" in said
    answers, said = told(engine.scenarios, rows, "Lend")
    assert [answer["Lend"]["yes"] for answer in answers.values()] == [1, 0]
    assert said.count("as if the findings had been known") == 1
