"""Diagrams in files: the public ones, each format's traps, and what pyAgrum makes of ours."""

import json
import math
import shutil
from importlib import resources
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnframe as bf
from diagrams import YES_NO, maintenance, of_kind, oil, random_diagram, recall
from support import CORPUS, corpus, expectations, quietly, told

FORMATS = ["json", "xdsl", "net", "dne", "xmlbif", "jgum"]
PUBLIC = dict(expectations("decisions/expected.json"))


def public(name):
    shutil.copy(CORPUS / PUBLIC[name].get("shared", f"decisions/{name}"), "nameless")
    return quietly(bf.load, "nameless")


def best(network, **findings):
    return quietly(bf.prepare(network).decide, **findings).expected_utility


def assert_cases(network, cases):
    engine = bf.prepare(network)
    for case in cases:
        strategy, close = engine.decide(evidence=case.get("evidence")), {"abs": case["tolerance"]}
        assert strategy.expected_utility == pytest.approx(case["expected_utility"], rel=0, **close)
        for decision, options in case.get("options", {}).items():
            assert strategy.options == {decision: pytest.approx(options, rel=0, **close)}
        for name, gain in case.get("value_of_information", {}).items():
            assert strategy.value_of_information[name] == pytest.approx(gain, rel=0, **close)


def loaded(text, name, **keywords):
    Path(name).write_text(text)
    return told(bf.load, name, **keywords)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_diagrams_give_their_known_answers(name):
    assert_cases(public(name), PUBLIC[name]["cases"])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", PUBLIC)
def test_public_diagrams_survive_each_format(name, format):
    network = public(name)
    quietly(bf.save, network, "copy", format=format)
    copy = quietly(bf.load, "copy")
    assert not bf.diff(network, copy)
    assert_cases(copy, PUBLIC[name]["cases"])


def by_pyagrum(path):
    pyagrum = pytest.importorskip("pyagrum")
    inference = pyagrum.ShaferShenoyLIMIDInference(pyagrum.loadID(path))
    inference.makeInference()
    return inference.MEU()["mean"]


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("path", ["copy.xml", "copy.jgum"])
@pytest.mark.parametrize("name", PUBLIC)
def test_pyagrum_opens_what_we_write_and_agrees(name, path, portable):
    quietly(bf.save, public(name), path, portable=portable)
    case = PUBLIC[name]["cases"][0]
    assert by_pyagrum(path) == pytest.approx(case["expected_utility"], abs=case["tolerance"])


@pytest.mark.parametrize("path", ["copy.xml", "copy.jgum"])
@pytest.mark.parametrize(("remembers", "worth"), [(True, 1), (False, 0.5)])
def test_pyagrum_is_given_the_arcs_for_memory(path, remembers, worth):
    assert bf.save(recall(remembers), path) == []
    assert by_pyagrum(path) == pytest.approx(worth)


@pytest.mark.parametrize("path", ["theirs.bifxml", "theirs.jgum"])
def test_what_pyagrum_writes_has_its_meaning_and_says_so(path):
    pyagrum = pytest.importorskip("pyagrum")
    pyagrum.initRandom(1)
    diagram = pyagrum.fastID("A[3]->*D[2]->B[2]->*E[3]->$U<-A;C[2]->U;D->$V")
    diagram.cpt("B").fillWith([0.5] * 4)
    pyagrum.saveID(diagram, path)
    network, said = told(bf.load, path)
    assert "E is taken to know only its parents" in said
    inference = pyagrum.ShaferShenoyLIMIDInference(diagram)
    inference.addNoForgettingAssumption(["D", "E"])
    inference.makeInference()
    remembering = bf.load(path, options={"remember": True})
    assert best(remembering) == pytest.approx(inference.MEU()["mean"], abs=1e-3)
    assert best(network) < best(remembering) - 0.1


def test_a_public_jgum_diagram():
    network = bf.load(corpus("dialects/json/agrum-influence.jgum"))
    assert network.distribution("U").values.tolist() == [[10, 20], [-5, 5]]
    assert best(network) == pytest.approx(12.5)


@pytest.mark.parametrize("format", FORMATS)
def test_random_diagrams_come_back_as_they_were(format):
    for seed in range(25):
        network = random_diagram(seed, barring=0.1).add("Bonus (€)", (), bf.utility(2.5))
        quietly(bf.save, network, "copy", format=format)
        copy = quietly(bf.load, "copy")
        assert not bf.diff(network, copy, tolerance=0)
        for name in of_kind(network, "decision"):
            assert copy[name].parents == network[name].parents
            assert copy.distribution(name).remembers == network.distribution(name).remembers


def test_losses_say_what_other_tools_would_read_otherwise():
    def lost(network, path):
        return [str(loss) for loss in quietly(bf.save, network, path)]

    assert lost(recall(False), "a.dne") == [
        "changed memory: Call (other tools take it to remember)"
    ]
    barred = oil().replace(tables={"Fee": bf.utility([-math.inf, 0])})
    assert lost(barred, "a.xdsl") == ["changed what is barred: Fee (a utility of -1e+12)"]
    assert lost(barred, "a.dne") == lost(barred, "a.json") == []
    assert "(@imposs, 0.0)" in Path("a.dne").read_text()
    schema = resources.files("bnframe_formats").joinpath("network-2.schema.json").read_text()
    jsonschema.validate(json.loads(Path("a.json").read_text()), json.loads(schema))


def test_arcs_for_memory_are_kept_once_the_file_has_been_edited():
    bf.save(recall(True), "a.xml")
    text = Path("a.xml").read_text()
    network, said = loaded(text.replace("<GIVEN>Wait</GIVEN>\n    </DEF", "</DEF"), "a.xml")
    assert network["Call"].parents == ("Bell", "Coin")
    assert "the arcs into Call have changed" in said


def test_fifty_stages_go_through_a_format_without_memory():
    network = maintenance(50)
    bf.save(network, "a.xml")
    assert bf.load("a.xml").replace(name="") == network


@pytest.mark.parametrize("format", ["bif", "dsc", "uai", "bayesjs", "pgmpy"])
def test_a_format_without_decisions_names_the_way_to_the_solved_network(format):
    with pytest.raises(bf.DeclinedError, match=r"use xmlbif or json or .*`decide\(\).network`"):
        bf.save(oil(), "copy", format=format)
    assert not Path("copy").exists()


def test_graph_languages_show_the_shapes():
    quietly(bf.save, oil(), "a.dot")
    assert '"Test" [label="Test", shape=box]' in Path("a.dot").read_text()
    assert '"Fee" [label="Fee", shape=diamond]' in Path("a.dot").read_text()
    quietly(bf.save, oil(), "a.mmd")
    assert all(each in Path("a.mmd").read_text() for each in ('(["Oil"])', '1["Test"]', '{"Fee"}'))


XDSL = """<smile version="1.0" id="Sums"><nodes>
<decision id="D"><state id="a"/><state id="b"/></decision>
<mau id="Outer"><parents>Inner U</parents><weights>2 10</weights></mau>
<utility id="U"><parents>D</parents><utilities>1 2</utilities></utility>
<utility id="V"><parents>D</parents><utilities>4 0</utilities></utility>
<utility id="W"><utilities>7</utilities></utility>
<mau id="Inner"><parents>U V</parents><weights>-1 3</weights></mau>
</nodes></smile>"""


def test_nested_sums_multiply_and_a_shared_utility_counts_in_each():
    network, said = loaded(XDSL, "a.xdsl")
    assert [network.distribution(name).values.tolist() for name in "UVW"] == [[8, 16], [24, 0], 7]
    assert "expanded weighted sum into its utilities: Outer, Inner" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<weights>-1 3</weights>", "<expressions>U*V</expressions>", "line 7: .*by an expression"),
        ("U V</parents>", "U D</parents>", "line 7: Inner has the parent D, which is no utility"),
        ("U V</parents>", "U X</parents>", "line 7: Inner has the unknown parent 'X'"),
        ("U V</parents>", "U Outer</parents>", "cycle"),
        ("-1 3", "-1", "line 7: Inner needs one weight for each of its 2 parents"),
        ("-1 3", "-1 nan", "line 7: .*not finite"),
        ("4 0", "4", "line 5: the table of V has 1 numbers and needs 2"),
        (
            "<parents>D</parents><utilities>4",
            "<parents>U</parents><utilities>4",
            "line 5: .*a utility",
        ),
    ],
)
def test_faulty_sums_are_refused_at_their_line(old, new, message):
    with pytest.raises(bf.FormatError, match=message):
        loaded(XDSL.replace(old, new), "a.xdsl")


DNE = """bnet Mine {
node Depth { kind = NATURE; discrete = FALSE; levels = (9, 5, 0); probs = (0.75, 0.25); };
node Dig { kind = DECISION; states = (Deep, Shallow); parents = (); functable = (Deep); };
node Find { kind = NATURE; states = (Gold, Rock); parents = (Dig, Depth);
  probs = (((1, 0), (@imposs, @imposs)), ((0.1, 0.9), (0.5, 0.5))); };
node Gain { kind = UTILITY; discrete = TRUE; states = (Poor, Rich); levels = (0, 100);
  parents = (Find); functable = (Rich, #0); };
node Toil { kind = UTILITY; discrete = FALSE; parents = (Depth); functable = (-8, *); };
};"""


def test_netica_bars_impossible_rows_and_its_saved_policy_is_no_constraint():
    network, said = loaded(DNE, "a.dne")
    assert network.distribution("Toil").values.tolist() == [0, -8]  # the intervals were reversed
    assert bf.prepare(network).decide().options == {
        "Dig": {"Deep": -math.inf, "Shallow": pytest.approx(14)}
    }
    assert best(network, evidence={"Depth": 7}) == pytest.approx(92)
    for words in (
        "dropped saved policy: Dig",
        "barred by the new utility",
        "Toil; the missing util",
    ):
        assert words in said
    with pytest.raises(bf.FormatError, match="Toil has an unfinished table and an equation"):
        loaded(DNE.replace("(-8, *);", '(-8, *); equation = "Toil (Depth) = -Depth";'), "a.dne")


NET = """net { }
node Coin { states = ("h" "t"); }
discrete decision Wait { states = ("short" "long"); }
node Bell { states = ("rings"); }
DECISION Call { states = ("h" "t"); }
decision Idle { states = ("yes" "no"); }
utility Prize { states = ("Utility"); }
potential (Coin) { data = (0.5 0.5); }
potential (Wait | Coin) { }
potential (Bell | Wait) { data = ((1) (1)); }
potential (Call | Bell) { POLICY }
potential (Prize | Coin Call) { data = ((1 0) (0 1)); }
"""


def test_hugin_remembers_and_says_so_where_the_file_may_mean_otherwise():
    network, said = loaded(NET.replace("POLICY", ""), "a.net")
    assert (best(network), said) == (pytest.approx(1), "")
    network, said = loaded(NET.replace("POLICY", "data = ((1 1));"), "a.net")
    assert best(network) == pytest.approx(1)
    assert "Call is taken to know all that earlier decisions knew" in said
    assert best(quietly(bf.load, "a.net", options={"remember": False})) == pytest.approx(0.5)


def test_unbbayes_has_its_first_parent_fastest_and_decisions_only_in_its_edges():
    def table(name, parents, numbers):
        listed = "".join(f'<parent index="{at}" name="{each}"/>' for at, each in enumerate(parents))
        tag = "dependentParentIndex"
        cells = "".join(f'<{tag} index="{at}">{each}</{tag}>' for at, each in enumerate(numbers))
        return (
            f'<conditionalDistribution><owner name="{name}"/><parents>{listed}</parents>'
            f"<CPT>{cells}</CPT></conditionalDistribution>"
        )

    network, _ = loaded(
        f"""<XMLBIF version="0.6"><network><variables>
        <variable name="S" type="DiscreteProbabilistic">
        <state name="a"/><state name="b"/></variable>
        <variable name="D" type="Decision"><state name="yes"/><state name="no"/></variable>
        <variable name="U" type="Utility"><state name="Utility"/></variable></variables>
        <structure><edge parent="S" child="D"/><edge parent="D" child="U"/>
        <edge parent="S" child="U"/></structure><conditionalDistributionSet>
        {table("S", "", [0.25, 0.75])}{table("U", "SD", [8, 0, 2, 4])}
        </conditionalDistributionSet></network></XMLBIF>""",
        "a.xml",
    )
    assert (network["D"].states, network["D"].parents) == (tuple(YES_NO), ("S",))
    assert best(network) == pytest.approx(0.25 * 8 + 0.75 * 4)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=40)
@given(data=st.data())
def test_damaged_diagrams_give_a_bnframe_error_or_a_valid_network(format, data):
    if not Path(format).exists():
        network = oil().replace(tables={"Fee": bf.utility([-math.inf, 0])})
        quietly(bf.save, network, format, format=format)
    content = Path(format).read_bytes()
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(
        st.sampled_from([b"", b"}", b"(", b'"', b"-1", b"1e999", b";", b"[]", b"null"])
    )
    Path("damaged").write_bytes(
        content[:start] + patch + content[start + data.draw(st.sampled_from([0, 1, 9])) :]
    )
    try:
        network = quietly(bf.load, "damaged", format=format)
    except bf.BnframeError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        for name in of_kind(network, "utility"):
            assert (network.distribution(name).values < math.inf).all()


def test_an_infinite_cost_bars_and_an_infinite_gain_is_refused():
    costs = XDSL.replace("-1 3", "-1 -3")
    network, _ = loaded(costs.replace(">4 0<", ">inf 0<"), "a.xdsl")
    assert network.distribution("V").values.tolist() == [-math.inf, 0]
    with pytest.raises(bf.FormatError, match="V has the utility -inf and the weight -6"):
        loaded(costs.replace(">4 0<", ">-inf 0<"), "a.xdsl")


def test_a_weight_cannot_bar_a_combination_by_overflow():
    Path("far.xdsl").write_text(
        '<smile version="1.0" id="N"><nodes><utility id="U"><utilities>-1e10</utilities></utility>'
        '<mau id="M"><parents>U</parents><weights>1e300</weights></mau></nodes></smile>'
    )
    with pytest.raises(bf.FormatError, match="too large at the weight"):
        quietly(bf.load, "far.xdsl")
