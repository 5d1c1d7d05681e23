import json
import re
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from urllib.parse import quote

import jsonschema
import numpy as np
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

import bnframe as bf
from number_files import TEXTS as TEXTS_WITH_NUMBERS
from support import FORMATS, ROOT, networks, quietly

AWKWARD = [
    "a b",
    "a,b",
    'q"q',
    "it's",
    "(x)",
    "[y]",
    "{z}",
    "table",
    "node",
    "None",
    "1",
    "0",
    "1.5",
    "-1",
    "é",
    "水",
    "<5",
    "a;b",
    "a|b",
    "//",
    "/*",
    "%",
    "#",
    "\\",
    " x",
    "a\nb",
    "a_b",
    "=",
    "&amp;",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)
VERSION_1 = ROOT / "tests/fixtures/version1.json"


@st.composite
def awkward_networks(draw):
    network = draw(networks(most=4))
    names = dict(zip(network, draw(st.lists(TEXTS, min_size=4, max_size=4, unique=True))))
    variables = []
    for name, variable in network.items():
        count = len(variable.states)
        awkward = bf.Variable(
            names[name],
            draw(st.lists(TEXTS, min_size=count, max_size=count, unique=True)),
            [names[parent] for parent in variable.parents],
            label=draw(st.just("") | TEXTS),
            description=draw(st.just("") | TEXTS),
            position=draw(st.sampled_from([None, (10, 20), (-3.5, 0)])),
            edges=draw(st.sampled_from([None, [-np.inf, *range(1, count), 9.5]])),
            properties=draw(st.dictionaries(TEXTS, TEXTS, max_size=1)),
        )
        variables.append(awkward)
    tables = {names[name]: network.table(name) for name in network}
    return bf.Network(variables, tables, name=draw(st.just("") | TEXTS))


@pytest.mark.parametrize("portable", [False, True])
@given(network=awkward_networks())
def test_everything_survives_or_is_reported(portable, network):
    """Drawing a network takes as long as saving and loading it, so the formats share each one."""
    for format in FORMATS:
        note(f"format: {format}")
        assert_survives_or_is_reported(network, format, portable)


def assert_survives_or_is_reported(network, format, portable):
    losses = quietly(bf.save, network, "copy", format=format, portable=portable)
    copy = quietly(bf.load, "copy")
    assert sorted(copy.table(n).tobytes() for n in copy) == sorted(
        network.table(n).tobytes() for n in network
    )
    for name, variable in network.items():
        lost = {loss.what for loss in losses if loss.variable in (name, None)}
        if not any(loss.what == "name" and loss.variable for loss in losses):
            for field in {"states", "description", "edges"} - lost:
                assert getattr(copy[name], field) == getattr(variable, field)
    if format == "json":
        assert (copy, losses) == (network, [])


@cache
def whole_file(format):
    quietly(bf.save, bf.load(VERSION_1), "whole", format=format)
    return Path("whole").read_bytes()


@pytest.mark.parametrize(
    ("format", "has_numbers"),
    [(each, False) for each in FORMATS] + [(each, True) for each in TEXTS_WITH_NUMBERS],
)
@given(data=st.data())
def test_damaged_files_give_a_bnframe_error_or_a_valid_network(format, has_numbers, data):
    content = TEXTS_WITH_NUMBERS[format].encode() if has_numbers else whole_file(format)
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(
        st.sampled_from(
            [b"", b"{", b"}", b"(", b'"', b"<", b"-1", b"1e999", b";", b"\xff", b"[]", b"null"]
        )
    )
    end = start + data.draw(st.sampled_from([0, 1, 9, 10**6]))
    Path("damaged").write_bytes(content[:start] + patch + content[end:])
    try:
        network = quietly(bf.load, "damaged", format=format)
    except bf.BnframeError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        for name in network:
            distribution = network.distribution(name)
            if distribution.kind == "dense":
                assert np.allclose(distribution.sum(-1), 1, atol=0.021)
            elif distribution.kind == "gaussian":
                assert np.isfinite(distribution.intercepts).all()
                assert (distribution.sds >= 0).all()


WAYS_TO_SAVE = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
    "Windows-1252": lambda text: text.replace("UTF-8", "windows-1252").encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs": lambda text: re.sub(r"(?m)^ +", "\t", text).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
}


@pytest.mark.parametrize("saving", WAYS_TO_SAVE)
@pytest.mark.parametrize("format", FORMATS)
def test_the_way_a_file_was_saved_makes_no_difference(format, saving, burglary):
    network = burglary.add("Größe", ["klein", "groß"], [0.25, 0.75])
    quietly(bf.save, network, "clean", format=format)
    Path("saved").write_bytes(WAYS_TO_SAVE[saving](Path("clean").read_text("utf-8")))
    assert quietly(bf.load, "saved") == quietly(bf.load, "clean")


@pytest.mark.parametrize("format", ["bif", "net", "dne", "dsc"])
def test_keywords_may_be_in_upper_case(format, burglary):
    quietly(bf.save, burglary.replace(description=""), "clean", format=format)
    keywords = (
        r"\b(belief|network|variable|type|discrete|probability|table|net|node|states|"
        r"potential|data|bnet|kind|parents|probs)\b"
    )
    Path("upper").write_text(
        re.sub(keywords, lambda match: match[0].upper(), Path("clean").read_text())
    )
    assert not bf.diff(bf.load("upper"), burglary)


def test_a_version_1_file_opens_whole():
    network = bf.load(VERSION_1)
    assert (network.name, network.description, dict(network.properties)) == (
        "every field",
        "Two\nlines",
        {"source": "a test"},
    )
    assert network["Größe"] == bf.Variable(
        "Größe",
        ["small", "large"],
        (),
        "Size",
        "In metres",
        (10.5, -20),
        (-np.inf, 1.5, np.inf),
        {"unit": "m"},
    )
    assert network["Fits"].parents == ("Größe", "Kind")
    assert network.table("Fits")[1, 0].tolist() == [0.4, 0.6]


def test_the_json_follows_its_schema():
    schema = json.loads(
        resources.files("bnframe_formats").joinpath("network.schema.json").read_text()
    )
    bf.save(bf.load(VERSION_1), "copy.json")
    content = json.loads(Path("copy.json").read_text("utf-8"))
    jsonschema.validate(content, schema)
    assert content == json.loads(VERSION_1.read_text("utf-8"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": 1', '"version": 3', "version"), ('"dense"', '"noisy"', "kind")],
)
def test_json_from_a_later_release_is_refused(old, new, message):
    Path("later.json").write_text(VERSION_1.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(bf.FormatError, match=message):
        bf.load("later.json")


def test_a_layout_keeps_its_orientation(burglary):
    placed = [
        replace(v, position=(100, 50 * number)) for number, v in enumerate(burglary.values(), 1)
    ]
    bf.save(burglary.replace(variables=placed, description=""), "hugin.net")
    heights = [
        float(y) for y in re.findall(r"position = \(\S+ (\S+)\)", Path("hugin.net").read_text())
    ]
    assert heights == sorted(heights, reverse=True)  # Hugin's y points up
    assert [v.position for v in bf.load("hugin.net").values()] == [v.position for v in placed]


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_names_that_are_respelt_alike_stay_distinct(format, portable):
    names = ["1", "(1)", "[1]", "table", "(table)", "水", "火", "x" * 40, "x" * 41]
    network = bf.Network([bf.Variable(n, names) for n in names], {n: [1 / 9] * 9 for n in names})
    quietly(bf.save, network, "copy", format=format, portable=portable)
    copy = quietly(bf.load, "copy")
    assert [len(set(variable.states)) for variable in copy.values()] == [9] * 9


@pytest.mark.parametrize("format", ["net", "dne", "xdsl"])
def test_a_label_that_is_the_respelt_name_survives(format):
    network = bf.Network().add("a b", ["x", "y"], [0.5, 0.5], label="a_b")
    quietly(bf.save, network, "copy", format=format)
    assert quietly(bf.load, "copy")["a b"].label == "a_b"


@pytest.mark.parametrize("format", ["dsc", "net", "dne"])
@pytest.mark.parametrize("header", ["node()Alarm", "node", "node Alarm Bell"])
def test_a_node_without_one_name_is_refused(format, header, burglary):
    quietly(bf.save, burglary, "saved", format=format)
    Path("damaged").write_text(Path("saved").read_text().replace("node Alarm", header))
    with pytest.raises(bf.FormatError):
        quietly(bf.load, "damaged", format=format)


def test_json_holds_half_a_surrogate_pair():
    network = bf.Network().add("A\ud800", ["é\\\udc80"], [1])
    assert bf.save(network, "half.json") == []
    assert bf.load("half.json") == network


def test_a_stash_with_a_number_too_large_for_a_float_is_left_packed():
    bf.save(bf.Network().add("U", (), bf.utility(1)), "diagram.xml")
    stash = quote(json.dumps({"barred": 10**400}))
    text = Path("diagram.xml").read_text()
    text = text.replace("</VARIABLE>", f"<PROPERTY>bnframe = {stash}</PROPERTY></VARIABLE>")
    Path("diagram.xml").write_text(text)
    with pytest.warns(bf.BnframeWarning, match="not restored"):
        bf.load("diagram.xml")
