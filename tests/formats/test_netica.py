import math
import warnings
from pathlib import Path

import pytest

import bnframe as bf
from support import FORMATS, quietly

COIN = "node P { states = (p0, p1); probs = (0.25, 0.75); };"


def load(*nodes, **options):
    Path("n.dne").write_text("bnet n {\n" + "\n".join(nodes) + "\n};\n")
    return bf.load("n.dne", **options)


def load_with_messages(*nodes):
    with warnings.catch_warnings(record=True, action="always") as caught:
        network = load(*nodes)
    return network, "\n".join(str(each.message) for each in caught)


def child(fields):
    return f"node C {{ states = (x, y); parents = (P); {fields} }};"


@pytest.mark.parametrize(
    "table", ["", "probs = ();", "functable = @undef;", "probs = ((*, *), (*, *));"]
)
def test_a_node_without_a_table_is_uniform_with_a_warning(table):
    network, messages = load_with_messages(COIN, child(f"{table} belief = (0.9, 0.1);"))
    assert network.table("C").tolist() == [[0.5, 0.5], [0.5, 0.5]]
    assert "for C; the missing rows are taken to be uniform" in messages
    with pytest.raises(bf.LossError, match="missing table: C"):
        quietly(load, COIN, child(table), strict=True)


@pytest.mark.parametrize("table", ["", "probs = (*, *, *, *);", "functable = (x, @undef);"])
def test_an_equation_never_becomes_uniform(table):
    with pytest.raises(bf.FormatError, match=r"line 3: C has .* use Equation to Table"):
        load(COIN, child(f'equation = "C (P) = P"; {table}'))


def test_a_table_swallowed_by_the_field_before_it_never_becomes_uniform():
    with pytest.raises(bf.FormatError, match="';' is missing after the value of title"):
        load(COIN, child('title = "t"\n probs = (1, 0, 0, 1);'))


@pytest.mark.parametrize(
    ("mark", "message"),
    [("@imposs", "impossible rows"), ("*", "missing rows"), ("@undef", "missing rows")],
)
@pytest.mark.parametrize(
    "table", ["probs = ((M, M), (0, 1));", "probs = (M, 0);", "functable = (M, y);"]
)
def test_a_marked_row_is_uniform_and_reported(table, mark, message):
    network, messages = load_with_messages(COIN, child(table.replace("M", mark)))
    assert network.table("C").tolist() == [[0.5, 0.5], [0, 1]]
    assert message in messages


def test_marks_among_numbers():
    network = quietly(load, COIN, child("probs = (@imposs, 1, 0.2, 0.8);"))
    assert network.table("C").tolist() == [[0, 1], [0.2, 0.8]]
    with pytest.raises(bf.FormatError, match="line 4: a row of C is only partly defined"):
        load(COIN, child("probs = (0, 1,\n 0.2, *);"))
    with pytest.raises(bf.FormatError, match="has 3 numbers and needs 4"):
        load(COIN, child("probs = (@imposs, 0.2, 0.8);"))


def intervals(levels):
    return (
        f"node V {{ discrete = FALSE; states = (a, b, c); levels = ({levels}); "
        "probs = (0.2, 0.3, 0.5); };"
    )


@pytest.mark.parametrize(
    ("levels", "states"),
    [
        ("0, 0, 5, INFINITY", {0: "a", 1e-300: "b", 5: "c"}),
        ("-1, 2, 2, 3", {1.999: "a", 2: "b", 2.0000001: "c", 3: "c"}),
        ("0, 1, 2, 2", {1.999: "b", 2: "c"}),
        ("INFINITY, 60, 20, 0", {60: "a", 59: "b", 20: "b", 0: "c"}),
        ("9, 9, 0, 0", {9: "a", 8.9: "b", 0.1: "b", 0: "c"}),
    ],
)
def test_a_number_finds_its_interval_in_every_format_with_edges(levels, states):
    network = quietly(load, intervals(levels))
    for format in sorted(set(FORMATS) - {"dsc", "uai", "bayesjs"}):
        quietly(bf.save, network, "copy", format=format)
        copy = quietly(bf.load, "copy")
        variable = copy["V"]
        assert {number: variable.states[variable.index(number)] for number in states} == states
        assert dict(zip(variable.states, copy.table("V"))) == {"a": 0.2, "b": 0.3, "c": 0.5}


def test_a_point_is_written_as_netica_writes_it():
    bf.save(load(intervals("0, 0, 5, INFINITY")), "copy.dne")
    assert "levels = (0, 0, 5, INFINITY);" in Path("copy.dne").read_text()


def test_edges_that_are_neighbouring_floats_survive():
    second = math.nextafter(1, 2)
    edges = (1, second, math.nextafter(second, 2), 2)
    bf.save(bf.Network().add("V", ["a", "b", "c"], [0.2, 0.3, 0.5], edges=edges), "copy.dne")
    assert bf.load("copy.dne")["V"].edges == edges


def test_falling_levels_turn_every_table_that_they_touch():
    network, messages = load_with_messages(
        "node C { states = (x, y); parents = (P, V); probs = (.1, .2, .3, .4, .5, .6); };",
        "node F { discrete = FALSE; states = (high, mid, low); levels = (9, 5, 2, 0);",
        "  parents = (V); functable = (#0, 1.5, mid); };",
        COIN,
        intervals("3, 2, 1, 0"),
    )
    assert "changed order of states: F (reversed" in messages
    assert network["V"].states == ("c", "b", "a")
    assert network.table("C")[..., 0].tolist() == [[0.3, 0.2, 0.1], [0.6, 0.5, 0.4]]
    results = [network["F"].states[row.argmax()] for row in network.table("F")]
    assert dict(zip(network["V"].states, results)) == {"a": "high", "b": "low", "c": "mid"}


def test_a_bad_row_under_falling_levels_is_reported_at_its_line():
    bad = "node C { states = (x, y); parents = (V); probs = (1, 1,\n 1, 0,\n 1, 0); };"
    with pytest.raises(bf.FormatError, match=r"line 3: row \(a\) of C sums to 2"):
        load(intervals("3, 2, 1, 0"), bad)


def test_levels_in_no_order_are_dropped():
    network, messages = load_with_messages(intervals("3, 1, 2, 0"))
    assert (network["V"].states, network["V"].edges) == (("a", "b", "c"), None)
    assert "dropped interval bounds" in messages


def test_a_function_value_is_not_taken_for_a_title():
    node = 'node V { discrete = FALSE; statetitles = ("1", "2"); levels = (0, 1, 2);'
    assert quietly(load, node, "functable = 1; };").table("V").tolist() == [0, 1]


def test_a_state_without_a_title_still_counts():
    node = 'node V { statetitles = (, "b", "c"); levels = (1, 2, 3); };'
    assert quietly(load, node)["V"].states == ("1", "2", "3")


def test_own_fields_win_and_then_each_class_in_turn():
    network = quietly(
        load,
        'define node base { states = (x, y); title = "base"; user U { unit = "m"; }; };',
        "define node first (base) { probs = (0.1, 0.9); };",
        'define node second { probs = (0.2, 0.8); title = "second"; comment = "second"; };',
        "node A (first, second) {};",
        "node B(second, first) { states = (u, v); };",
        "node C (first) { functable = x; };",
    )
    assert list(network) == ["A", "B", "C"]
    assert [network.table(name)[0] for name in network] == [0.1, 0.2, 1]
    assert (network["A"].label, network["A"].description) == ("base", "second")
    assert (network["B"].states, network["B"].properties) == (("u", "v"), {"unit": "m"})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("node A (choise) {};", "the class 'choise', not defined"),
        ("node A (choice) {};", "A is an adversary node"),
        ("define node choice {};", "defined twice"),
    ],
)
def test_faults_with_classes(node, message):
    with pytest.raises(bf.FormatError, match=f"line 3: .*{message}"):
        load("define node choice { kind = ADVERSARY; };", node)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"Caf\C3\A9", "Café"),
        (r"Caf\E9 \80", "Café €"),
        ("1\\E2\\80\\\n\t\t\\932", "1–2"),
        (r"C:\\2A \"q\"", 'C:\\2A "q"'),
        (r"\\\C3\A9\nab", "\\é\nab"),
    ],
)
def test_escapes(written, meant):
    network = quietly(load, f'node A {{ statetitles = ("{written}"); probs = (1); }};')
    assert network["A"].states == (meant,)


def test_a_binary_file_is_refused_with_the_way_to_save_it_as_text():
    Path("model.neta").write_bytes(bytes(range(256)))
    with pytest.raises(bf.FormatError, match=r"Save As.*\.dne"):
        bf.load("model.neta")
    Path("text.neta").write_text(f"bnet n {{ {COIN} }};")
    assert list(bf.load("text.neta")) == ["P"]
