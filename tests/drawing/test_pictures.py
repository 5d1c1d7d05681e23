import itertools
import re
import struct
from dataclasses import replace
from pathlib import Path

import networkx
import pytest
from lxml import etree, html

import bnframe as bf
from bnframe.plugin import layout
from gate_networks import two_layers
from support import corpus, quietly, standard

pygraphviz = pytest.importorskip("pygraphviz")

NAMES = ["<script>x</script>", 'say "no"', "back\\Nslash\\", "[bold]", "a&amp;b", "it's]]>"]
ODD = bf.Network(
    [bf.Variable(name, NAMES[:2], NAMES[k - 1 : k]) for k, name in enumerate(NAMES)],
    {name: [0.5] * (4 if k else 2) for k, name in enumerate(NAMES)},
)


def texts(svg):
    return [element.text for element in etree.fromstring(svg).iter("{*}text")]


def test_cards_show_the_posteriors_and_mark_the_findings(burglary):
    shown = texts(bf.draw(burglary, evidence={"JohnCalls": "yes", "MaryCalls": "yes"}).render())
    assert shown[:3] == ["Burglary", "yes", "28.4%"]
    assert shown.count("observed") == 2
    cut = bf.draw(burglary, do={"Alarm": "yes"}).render()
    assert ("do" in texts(cut), cut.count(b"stroke-dasharray")) == (True, 2)


@pytest.mark.parametrize(
    ("path", "magic"), [("p.png", b"\x89PNG"), ("p.pdf", b"%PDF"), ("p.svg", b"<?xml")]
)
def test_formats(burglary, path, magic):
    bf.draw(burglary, path)
    assert Path(path).read_bytes().startswith(magic)


@pytest.mark.parametrize("style", ["cards", "plain"])
def test_names_stay_text_in_svg(style):
    assert set(NAMES) <= set(texts(bf.draw(ODD, style=style).render()))


def test_names_stay_text_in_dot_and_notebooks():
    quietly(bf.save, ODD, "odd.dot")
    assert texts(pygraphviz.AGraph("odd.dot").draw(format="svg", prog="dot")) == NAMES
    assert set(NAMES) <= set(html.fromstring(bf.query(ODD)._repr_html_()).itertext())
    assert NAMES[0] in html.fromstring(ODD.table(NAMES[1])._repr_html_()).itertext()
    assert set(NAMES) <= set(texts(ODD._repr_svg_().encode()))


def star(leaves):
    names = [f"Symptom{k}" for k in range(leaves)]
    return bf.Network(
        [bf.Variable("Cause", ["y", "n"]), *(bf.Variable(n, ["y", "n"], ["Cause"]) for n in names)],
        {"Cause": [0.5] * 2} | {name: [0.5] * 4 for name in names},
    )


@pytest.mark.parametrize(("leaves", "axis"), [(5, 1), (30, 0)])
def test_arcs_run_down_unless_that_is_too_wide_for_a_page(leaves, axis):
    network = star(leaves)
    centres = layout(network, dict.fromkeys(network, (150, 60))).centres
    assert all(centres[parent][axis] < centres[child][axis] for parent, child in network.arcs)


def test_a_large_png_is_scaled_to_the_limit():
    width_and_height = struct.unpack(">II", bf.draw(star(70)).render("png")[16:24])
    assert 7990 <= max(width_and_height) <= 8000


def test_a_neighbourhood_and_confidence(burglary):
    assert texts(bf.draw(burglary, around="JohnCalls", style="plain").render()) == [
        "Alarm",
        "JohnCalls",
    ]
    sure = [
        replace(v, properties={"confidence:Alarm": "1"}) if v.name == "MaryCalls" else v
        for v in burglary.values()
    ]
    assert b'stroke-width="4"' in bf.draw(burglary.replace(variables=sure)).render()


@pytest.mark.parametrize(
    "source", ["child", "alarm", "hepar2", "xdsl/genie-landuse.xdsl", "xdsl/genie-asia.xdsl"]
)
def test_cards_do_not_overlap_and_stored_positions_keep_their_order(source):
    network = quietly(bf.load, corpus(f"dialects/{source}")) if "/" in source else standard(source)
    sizes = {name: (150 + 7 * len(name), 24 + 18 * len(v.states)) for name, v in network.items()}
    centres = layout(network, sizes).centres
    for a, b in itertools.combinations(network, 2):
        assert any(
            abs(centres[a][i] - centres[b][i]) >= (sizes[a][i] + sizes[b][i]) / 2 for i in (0, 1)
        )
        for i in (0, 1) if "/" in source else ():
            assert (network[a].position[i] - network[b].position[i]) * (
                centres[a][i] - centres[b][i]
            ) >= 0


def texts_of(picture):
    return re.findall(r"<text[^>]*>([^<]*)</text>", picture.render().decode())


def test_the_moral_graph_marries_parents_that_have_no_arc(credit):
    svg = bf.draw(credit, style="moral").render().decode()
    marriages = len(networkx.moral_graph(credit.to_networkx()).edges) - len(credit.arcs)
    assert svg.count("stroke-dasharray") == marriages > 0
    assert svg.count('class="edge"') == len(credit.arcs) + marriages
    assert svg.count("<polygon") == 1  # the background, and no arrow's head


def test_the_junction_tree_is_that_of_the_trace(credit):
    texts = texts_of(bf.draw(credit, style="junction-tree"))
    trace = bf.query(credit, backend="clustering", trace=True).trace
    for number, variables, _, _, separator in trace[3].rows:
        assert texts[texts.index(f"cluster {number}") + 1] == ", ".join(variables)
        assert not separator or ", ".join(separator) in texts
    near = texts_of(bf.draw(credit, style="junction-tree", around="Age", radius=0))
    with_age = sum("Age" in row[1] for row in trace[3].rows)
    assert sum(text.startswith("cluster ") for text in near) == with_age < len(trace[3].rows)


def test_a_junction_tree_that_cannot_be_drawn(burglary):
    with pytest.raises(bf.DeclinedError, match="polytree cannot give a junction tree; clustering"):
        bf.draw(burglary, style="junction-tree", backend="polytree")
    with pytest.warns(bf.BnframeWarning, match="findings had no effect"):
        bf.draw(burglary, style="junction-tree", evidence={"Alarm": "yes"})
    with pytest.raises(bf.TooLargeError, match="too many for one cluster"):
        bf.draw(two_layers(70, [70]), style="junction-tree")
