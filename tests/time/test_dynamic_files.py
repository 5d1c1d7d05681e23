"""Temporal plates, temporal clones, k-TBNs and JSON."""

import json
from pathlib import Path

import pytest

import bnframe as bf
from dynamic_networks import UMBRELLA, assert_same, random_dynamic
from support import ROOT, corpus, expectations, quietly, told

FILES = list(expectations("dynamic/expected.json"))
PLATE = UMBRELLA.read_text()
CLONES = """class c {
    temporal T_Rain : Rain { }
    node Rain { states = ("yes" "no"); }
    potential (T_Rain) { data = (0.2 0.8); }
    potential (Rain | T_Rain) { data = ((0.7 0.3) (0.4 0.6)); }
}"""


def loaded(text):
    Path("file").write_text(text)
    return bf.load("file")


def assert_survives(network, format):
    try:
        losses = quietly(bf.save, network, "copy", format=format)
    except bf.DeclinedError as refusal:
        if format == "json" or "json" not in str(refusal):
            raise  # JSON holds everything, and a refusal must point to it
        return False
    copy = quietly(bf.load, "copy")
    assert "dynamic" in copy.kinds
    assert_same(bf.query(copy, steps=6), bf.query(network, steps=6))
    assert losses or not bf.diff(network, copy)
    return True


@pytest.mark.parametrize("file", FILES)
def test_real_files_go_to_each_format_that_can_hold_them(file):
    network = quietly(quietly(bf.load, corpus("dynamic") / file).as_dynamic)
    held = {
        format for format in ("json", "xdsl", "net", "jgum") if assert_survives(network, format)
    }
    assert {"json", {".oobn": "net", ".xdsl": "xdsl"}.get(Path(file).suffix, "jgum")} <= held


@pytest.mark.parametrize("format", ["json", "xdsl", "net", "jgum"])
def test_random_networks_survive_each_format(format):
    shape = {"static": 0, "continuous": 1} if format == "net" else {}
    networks = [random_dynamic(seed, slices=1 + seed % 3, **shape) for seed in range(12)]
    assert sum(assert_survives(network, format) for network in networks) >= 6


@pytest.mark.parametrize("format", ["xdsl", "net", "jgum"])
@pytest.mark.parametrize("name", ["Rain, or \\ snow", "T_Rain", "a[b]", "Läuft"])
def test_awkward_names_come_back(name, format):
    network = bf.load(UMBRELLA).rename({"Umbrella": name})
    quietly(bf.save, network, "copy", format=format)
    assert not bf.diff(bf.load("copy"), network)
    quietly(bf.save, network, "copy", format=format, portable=True)
    assert bf.load("copy").parameters == network.parameters


def test_pyagrum_reads_what_we_write_and_we_what_it_writes():
    ktbn = pytest.importorskip("pyagrum.ktbn")
    network = random_dynamic(1, slices=3).rename({"D0": "a,b"})
    bf.save(network, "ours.jgum")
    model = ktbn.KTBN.load("ours.jgum")
    inference = ktbn.KTBNInference(model)
    inference.addObservation("D1", 5, "b")
    inference.makeInference(8)
    model.save("theirs.jgum")
    for each in (network, bf.load("theirs.jgum")):
        answer = bf.query(each, "a,b[7]", evidence={"D1[5]": "b"})
        assert list(answer["a,b[7]"].values()) == pytest.approx(
            inference.posterior("a,b", 7).tolist()
        )


def test_json_marks_time_in_version_2_and_follows_its_schema():
    import jsonschema

    bf.save(bf.load(UMBRELLA), "a.json")
    content = json.loads(Path("a.json").read_text())
    schema = ROOT / "formats/bnframe_formats/network-2.schema.json"
    jsonschema.validate(content, json.loads(schema.read_text()))
    assert (content["version"], content["dynamic"]) == (2, True)
    with pytest.raises(bf.FormatError, match="true or false"):
        loaded(json.dumps(content | {"dynamic": "no"}))


def test_a_format_with_no_time_names_the_way_to_unroll(cli):
    refused = cli("convert", UMBRELLA, "a.bif")
    assert refused.status == 1
    assert "convert --steps N" in refused.err
    assert not Path("a.bif").exists()
    assert cli("convert", UMBRELLA, "a.bif", "--steps", 4).status == 0
    assert not bf.diff(bf.load("a.bif"), bf.load(UMBRELLA).unroll(4))


def test_a_clone_is_the_first_slice_wherever_it_is_declared():
    network = loaded(CLONES)
    assert bf.query(network, "Rain[1]")["Rain[1]"]["yes"] == pytest.approx(0.2 * 0.7 + 0.8 * 0.4)


def test_an_anchor_touches_only_the_first_slice():
    anchor = """<cpt id="Season" dynamic="anchor"><state id="wet"/><state id="dry"/>
        <probabilities>0.25 0.75</probabilities></cpt>"""
    text = PLATE.replace("<nodes>", f"<nodes>{anchor}").replace(
        "<probabilities>0.5 0.5", "<parents>Season</parents><probabilities>1 0 0 1"
    )
    network = loaded(text)
    assert (network["Rain[0]"].parents, network["Rain[1]"].parents) == (("Season",), ("Rain[0]",))


def test_a_gate_may_be_a_temporal_table():
    gate = """<noisymax id="Rain" order="1"><parents>Rain</parents><strengths>0 1</strengths>
        <parameters>0.8 0.2 0 1 0.1 0.9</parameters></noisymax></dynamic>"""
    network = loaded(PLATE[: PLATE.index('<cpt id="Rain" order')] + gate + "</smile>")
    assert network.table("Rain[1]")[:, 0] == pytest.approx([0.82, 0.1])


def test_the_order_of_two_lags_is_stated_where_it_matters():
    second = """<cpt id="Rain" order="2"><parents>Rain</parents>
        <probabilities>0.9 0.1 0.6 0.4 0.3 0.7 0.1 0.9</probabilities></cpt></dynamic>"""
    network, notes = told(loaded, PLATE.replace("</dynamic>", second))
    assert "in the order Rain[1], Rain[0]" in notes
    bf.save(network, "ours.xdsl")
    assert not bf.diff(bf.load("ours.xdsl"), network)


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (
            PLATE,
            '"Umbrella" dynamic="plate"',
            '"Umbrella" dynamic="terminal"',
            "is a terminal node",
        ),
        (PLATE, '"Umbrella" dynamic="plate"', '"Umbrella"', "Umbrella is outside the plate"),
        (PLATE, '"Umbrella" dynamic="plate"', '"Umbrella" dynamic="odd"', "plate or anchor"),
        (PLATE, 'order="1"', 'order="0"', "an order from 1"),
        (PLATE, 'order="1"', 'order="99999999"', "an order from 1"),
        (PLATE, '"Rain" order', '"Snow" order', "Snow has a temporal table"),
        (PLATE, "0.7 0.3 0.3 0.7", "0.7 0.3", "needs 4"),
        (CLONES, ": Rain", ": Rian", "did you mean 'Rain'"),
        (CLONES, ": Rain", ": T_Rain", "no ordinary node"),
        (CLONES, " : Rain", "", "expected temporal CLONE : NODE"),
    ],
)
def test_what_cannot_be_held_is_refused_by_name_and_line(text, old, new, message):
    with pytest.raises(bf.FormatError, match=message) as refusal:
        loaded(text.replace(old, new))
    assert refusal.value.line


def test_neticas_delays_are_refused_by_name():
    node = "node A { discrete = TRUE; states = (y, n); parents = (A); delays = ((1)); };"
    with pytest.raises(bf.FormatError, match="A has a link with a time delay"):
        loaded(f"// ~->[DNET-1]->~\nbnet b {{ {node} }};")


def test_a_ktbn_whose_marks_and_names_disagree_is_refused():
    bf.save(bf.load(UMBRELLA), "a.jgum")
    with pytest.raises(bf.FormatError, match=r"KTBN\.k is '3'"):
        loaded(Path("a.jgum").read_text().replace('"KTBN.k": "2"', '"KTBN.k": "3"'))


def test_a_dynamic_jgum_file_with_no_nodes_is_refused():
    quietly(bf.save, bf.load(ROOT / "examples/umbrella.xdsl"), "empty.jgum")
    content = json.loads(Path("empty.jgum").read_text())
    Path("empty.jgum").write_text(json.dumps(content | {"nodes": []}))
    with pytest.raises(bf.FormatError):
        bf.load("empty.jgum")
