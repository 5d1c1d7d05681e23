import re
from pathlib import Path

import pytest
from lxml import html

import bnframe as bf
from support import BURGLARY, EXAMPLES, random_network

pytest.importorskip("pygraphviz")


def section(name, path="out.html"):
    page = html.fromstring(Path(path).read_bytes())
    return " ".join(" ".join(page.get_element_by_id(name).itertext()).split())


def test_a_report_has_everything_and_fetches_nothing(cli):
    Path("nights.csv").write_text("name,MaryCalls,Alarm\nalone,no,\nboth,yes,\nquiet,,no\n")
    flags = ["-e", "JohnCalls=yes", "--scenarios", "nights.csv", "-t", "Burglary"]
    assert cli("report", BURGLARY, "out.html", *flags).status == 0
    assert section("findings") == "Findings JohnCalls=yes"
    assert "1.6%" in section("picture")
    assert "alone both quiet Burglary yes 0.5% 28.4% <0.1%" in section("scenarios")
    assert "Burglary Earthquake yes no yes yes 0.95 0.05" in section("tables")
    assert not re.search(
        r"https?:|<script|src=|@import|url\(|href=\"[^#]", Path("out.html").read_text()
    )


def test_names_and_notes_stay_text():
    name = "<script>alert(1)</script>{title}"
    network = bf.Network(name=name, description="<b>All</b> about it")
    network = network.add(name, ["<i>", "&amp;"], [0.5, 0.5], description="From <Ann>")
    bf.report(network, "out.html", scenarios={"<u>": {name: "<i>"}})
    page = html.fromstring(Path("out.html").read_bytes())
    assert page.xpath("//script | //b | //i | //u | //ann") == []
    assert page.findtext(".//h1") == name
    assert "From <Ann> <i> &amp; 0.5 0.5" in section("tables")


def test_a_large_picture_keeps_its_beliefs():
    names = [f"V{number}" for number in range(120)]
    bf.report(random_network(dict.fromkeys(names, ()), dict.fromkeys(names, 2)), "out.html")
    assert section("picture").count("%") == 240


def test_reports_of_numbers_and_decisions(cli):
    run = cli("report", EXAMPLES / "oil.xdsl", "out.html")
    assert run.err == "note: the best policy is followed for Test, Drill\n"
    assert "best policy 22.5" in section("decisions")
    cli("report", EXAMPLES / "crop.net", "out.html", "-e", "Price=12")
    assert "intercept × Harvest sd yes 16 -1 1" in section("tables")


def test_a_report_never_replaces_a_network(cli):
    Path("net.bif").write_bytes(BURGLARY.read_bytes())
    run = cli("report", "net.bif", "net.bif")
    assert (run.status, Path("net.bif").read_bytes()) == (1, BURGLARY.read_bytes())
    assert "must end in .html" in run.err
