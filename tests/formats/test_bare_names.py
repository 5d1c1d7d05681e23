"""bnlearn writes the names of a data frame's columns as they are, without quotes."""

from pathlib import Path

import pytest

import bnframe as bf

TABLE = [[[0.1, 0.9], [0.2, 0.8]], [[0.3, 0.7], [0.4, 0.6]]]
LAYOUTS = {
    "bif": """\
network unknown {
}
variable ONE {
  type discrete [ 2 ] { <140, >140 };
}
variable TWO {
  type discrete [ 2 ] { very low, 5 or more };
}
variable CHILD {
  type discrete [ 2 ] { no, yes };
}
probability ( ONE ) {
  table 0.5, 0.5;
}
probability ( TWO ) {
  table 0.25, 0.75;
}
probability ( CHILD | ONE, TWO ) {
  (<140, very low) 0.1, 0.9;
  (>140, very low) 0.3, 0.7;
  (<140, 5 or more) 0.2, 0.8;
  (>140, 5 or more) 0.4, 0.6;
}
""",
    "net": """\
net
{
}
node ONE
{
  states = ( "<140" ">140" );
}
node TWO { states = ( "very low" "5 or more" ); }
node CHILD { states = ( "no" "yes" ); }
potential ( ONE ) { data = ( 0.5 0.5 ); }
potential ( TWO ) { data = ( 0.25 0.75 ); }
potential ( CHILD | ONE TWO ) { data = (((0.1 0.9)(0.2 0.8))((0.3 0.7)(0.4 0.6))) ; }
""",
    "dsc": """\
belief network "unknown"
node ONE { type : discrete [ 2 ] = { "<140", ">140" }; }
node TWO { type : discrete [ 2 ] = { "very low", "5 or more" }; }
node CHILD { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( ONE ) { 0.5, 0.5; }
probability ( TWO ) { 0.25, 0.75; }
probability ( CHILD | ONE, TWO ) {
  (0, 0) : 0.1, 0.9;
  (1, 0) : 0.3, 0.7;
  (0, 1) : 0.2, 0.8;
  (1, 1) : 0.4, 0.6;
}
""",
}


def load(text, one, two, child):
    Path("file").write_text(text.replace("ONE", one).replace("TWO", two).replace("CHILD", child))
    return bf.load("file")


@pytest.mark.parametrize("format", LAYOUTS)
@pytest.mark.parametrize(
    "names",
    [
        ("Pressure", "P. Work", "M. Work"),
        ("Age group", "Age", "Age at first visit"),
        ("Weight (kg)", "a,b", "x|y"),
        ("node of probability", "two  spaces", "a: b"),
    ],
)
def test_names_may_hold_spaces_and_punctuation(format, names):
    one, two, child = names
    network = load(LAYOUTS[format], *names)
    assert [(v.name, v.states, v.parents) for v in network.values()] == [
        (one, ("<140", ">140"), ()),
        (two, ("very low", "5 or more"), ()),
        (child, ("no", "yes"), (one, two)),
    ]
    assert network.table(child).tolist() == TABLE


@pytest.mark.parametrize("format", ["bif", "dsc"])
def test_commas_tell_two_names_from_one(format):
    assert load(LAYOUTS[format], "A", "B", "A B")["A B"].parents == ("A", "B")


def test_a_header_with_two_readings_is_refused():
    with pytest.raises(bf.FormatError, match=r"line 12: .* could name"):
        load(LAYOUTS["net"], "A", "B", "A B")


@pytest.mark.parametrize("format", LAYOUTS)
def test_the_unknown_parent_is_the_one_named(format):
    text = LAYOUTS[format].replace("TWO )", "Tow )").replace("( Tow )", "( TWO )")
    with pytest.raises(bf.FormatError, match=r"M\. Work has the unknown parent 'Tow'"):
        load(text, "P. Work", "Two", "M. Work")
