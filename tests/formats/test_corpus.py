import gzip
import re
import shutil

import pytest

import bnframe as bf
from support import (
    CORPUS,
    FORMATS,
    NETWORKS,
    assert_marginals,
    corpus,
    expectations,
    findings_of,
    quietly,
    standard,
)

DIALECTS = expectations("dialects/expected.json")
READABLE = [pytest.param(each, id=each["file"]) for each in DIALECTS if "refuse" not in each]
BUILT = ("continuous", "decisions", "dynamic")
REFUSED = [each for each in DIALECTS if "refuse" in each and each.get("until") not in BUILT]
MORE_DIALECTS = dict(expectations("more-dialects/expected.json"))
REASONS = {
    "no table": "has no table",
    "needs 12": "has 10 numbers and needs 12",
    "all zeros": "is all zeros",
    "DISCONNECTED": "DISCONNECTED",
    "Markov": "Markov networks",
}


@pytest.mark.parametrize("expected", READABLE)
def test_real_files_give_their_known_answers(expected):
    network = quietly(bf.load, CORPUS / "dialects" / expected["file"])
    assert {name: list(v.parents) for name, v in network.items()} == expected["parents"]
    assert_marginals(bf.query(network), expected["marginals"], 1e-6)


@pytest.mark.parametrize("expected", REFUSED, ids=lambda each: each["file"])
def test_other_models_are_refused_for_the_true_reason(expected):
    reason = next(message for key, message in REASONS.items() if key in expected["refuse"])
    with pytest.raises(bf.FormatError, match=reason) as refusal:
        quietly(bf.load, CORPUS / "dialects" / expected["file"])
    assert refusal.value.line or expected["file"].startswith("json")


@pytest.mark.parametrize("expected", READABLE)
def test_real_files_go_to_every_format_with_their_numbers(expected):
    network = quietly(bf.load, CORPUS / "dialects" / expected["file"])
    for format in FORMATS if len(network) < 60 else ["json"]:
        quietly(bf.save, network, "copy", format=format)
        copy = quietly(bf.load, "copy")
        assert sorted(copy.table(n).tobytes() for n in copy) == sorted(
            network.table(n).tobytes() for n in network
        )


def assert_known_answers(network, cases):
    for case in cases:
        answer = bf.query(network, **findings_of(case))
        assert_marginals(answer, case["marginals"], case["tolerance"])


@pytest.mark.parametrize("file", MORE_DIALECTS)
def test_rarer_dialects_are_recognised_by_content_and_give_their_known_answers(file):
    shutil.copy(CORPUS / "more-dialects" / file, "nameless")
    assert_known_answers(quietly(bf.load, "nameless"), MORE_DIALECTS[file]["cases"])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("file", MORE_DIALECTS)
def test_rarer_dialects_go_to_every_format_and_back(file, format):
    network = quietly(bf.load, CORPUS / "more-dialects" / file)
    quietly(bf.save, network, "copy", format=format)
    copy = quietly(bf.load, "copy")
    assert sorted(copy.table(n).tobytes() for n in copy) == sorted(
        network.table(n).tobytes() for n in network
    )
    if format not in ("dsc", "uai", "bayesjs"):  # these lose names or edges
        assert_known_answers(copy, MORE_DIALECTS[file]["cases"])


@pytest.mark.parametrize("name", NETWORKS)
def test_the_standard_networks_survive_three_formats(name):
    network = standard(name)
    for path in ("copy.xml", "copy.json", "copy.bif"):
        assert bf.save(network, path) == []
        network = bf.load(path)
    assert network == standard(name)


def test_the_readers_agree_with_a_plain_reading_of_the_text():
    text = gzip.decompress(corpus("networks/alarm.bif.gz").read_bytes()).decode()
    block = re.search(r"probability \( BP \| CO, TPR \) \{(.*?)\}", text, re.S)[1]
    network = standard("alarm")
    rows = re.findall(r"\((\w+), (\w+)\) (.*);", block)
    assert len(rows) == 9
    for co, tpr, numbers in rows:
        row = network.table("BP")[network["CO"].index(co), network["TPR"].index(tpr)]
        assert row.tolist() == [float(number) for number in numbers.split(",")]
