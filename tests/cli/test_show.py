"""`show`, data frames, and `to_dict`."""

import json

import pytest
from hypothesis import given

import bnframe as bf
from gate_networks import two_layers
from support import BURGLARY, EXAMPLES, networks, quietly


def test_a_table_is_printed_with_its_labels(cli):
    lines = cli("show", BURGLARY, "Alarm").out.splitlines()
    assert lines[0] == "Alarm: table, given Burglary, Earthquake"
    assert lines[1].split() == ["Burglary", "Earthquake", "yes", "no"]
    assert lines[4].split() == ["no", "yes", "0.29", "0.71"]
    assert cli("show", BURGLARY).out.count(": table") == 5
    assert "did you mean 'Alarm'?" in cli("show", BURGLARY, "alarm").err
    assert "Interval bounds: 0, 3, 3.6, 4" in cli("show", EXAMPLES / "admissions.bif", "GPA").out


def test_every_kind_is_shown(cli):
    network = two_layers(2, [2]).add("X", (), bf.gaussian(1.5, sd=2))
    network = network.add("Y", (), bf.equation("Exp(X)"), parents=["X"])
    network = network.add("Act", ["go", "stay"], bf.decision(), parents=["F0"])
    network = network.add("Gain", (), bf.utility([-float("inf"), 7]), parents=["Act"])
    bf.save(network, "all.json")
    lines = [line.split() for line in cli("show", "all.json").out.splitlines()]
    for words in (
        ["1.5", "2"],
        ["Y", "=", "Exp(X)"],
        ["go", "barred"],
        ["cause", "state", "yes", "no"],
    ):
        assert words in lines
    assert "(leak)" not in cli("show", "all.json", "F0", "--expand").out

    tables = cli("show", "all.json", "--json").json["tables"]
    assert tables == {name: network.distribution(name).to_dict() for name in network}
    assert tables["Gain"]["rows"][1] == {"given": {"Act": "stay"}, "values": {"utility": 7}}
    assert (tables["Y"]["equation"], tables["Act"]["remembers"]) == ("Exp(X)", True)
    with pytest.raises(bf.DeclinedError, match="Y has no rows"):
        network.distribution("Y").to_pandas()
    frame = network.distribution("Gain").to_pandas()
    assert network.replace(tables={"Gain": bf.utility(frame[::-1])}) == network


@given(networks())
def test_a_table_comes_back_from_its_frame_in_any_order(network):
    for name, variable in network.items():
        frame = network.table(name).to_pandas()
        assert (frame.columns.name, list(frame.index.names)) == (
            name,
            list(variable.parents) or [None],
        )
        shuffled = frame.iloc[::-1, ::-1]
        if len(variable.parents) > 1:
            shuffled = shuffled.swaplevel()
        assert network.replace(tables={name: shuffled}) == network


def test_a_frame_is_labelled_even_where_states_share_a_variables_name():
    network = bf.Network().add("Rain", ["Rain", "Dry"], [0.2, 0.8])
    network = network.add("Wet", ["Rain", "Wet"], [[0.9, 0.1], [0.3, 0.7]], parents=["Rain"])
    assert network.table("Wet").to_pandas().loc["Dry", "Rain"] == 0.3
    assert (
        network.replace(tables={name: network.table(name).to_pandas() for name in network})
        == network
    )


def to_nine_places(content):
    return json.loads(json.dumps(content), parse_float=lambda text: round(float(text), 9))


def test_every_result_has_what_its_command_prints(cli, burglary):
    engine, findings = bf.prepare(burglary, "circuit"), {"evidence": {"JohnCalls": "yes"}}
    bf.sample(burglary, 200, out="rows.csv", fixed={"Alarm": [0.5, 0.5]})
    other = burglary.remove("JohnCalls")
    bf.save(other, "other.json")

    def printed(command, *arguments):
        return cli(command, BURGLARY, *arguments, "-eJohnCalls=yes", "-bcircuit", "--json").json

    pairs = [
        (engine.query("Alarm", **findings), printed("query", "Alarm")),
        (engine.mpe(**findings)[0], printed("mpe")["explanations"][0]),
        (engine.explain("Alarm", **findings), printed("explain", "Alarm")),
        (engine.next_test("Alarm", **findings)[0], printed("next-test", "Alarm")["tests"][0]),
        (engine.sensitivity("Alarm", "yes", **findings), printed("sensitivity", "Alarm=yes")),
        (bf.diff(burglary, other), cli("diff", BURGLARY, "other.json", "--json").json),
        (
            bf.independent(burglary, "Alarm", "Burglary"),
            cli("independent", BURGLARY, "Alarm", "Burglary", "--json").json,
        ),
        (quietly(bf.learn, "rows.csv"), cli("learn", "rows.csv", "out.json", "--json").json),
        (
            quietly(bf.evaluate, "rows.csv", class_variable="Alarm", folds=2),
            cli("evaluate", "rows.csv", "--class", "Alarm", "--folds", "2", "--json").json,
        ),
    ]
    for result, content in pairs:
        plain = result.to_dict()
        assert json.loads(json.dumps(plain, allow_nan=False)) == plain
        assert plain.keys() == content.keys() - {"losses", "results"}
        for key in plain.keys() - {"notes", "seconds"}:
            assert to_nine_places(plain[key]) == to_nine_places(content[key]), key
    price = bf.query(bf.load(EXAMPLES / "crop.net"))["Harvest"].to_dict()
    assert [price["mean"], *sorted(price["means"])] == pytest.approx([5.1, 3, 6])
