"""Each fault is reported at its own line. A test makes one change to a sound file."""

from pathlib import Path

import pytest

import bnframe as bf
from support import quietly

FILES = {
    "bif": """\
/* A comment
   of two lines. */
variable A {
  property "first";
  type discrete [ 2 ] { a0, a1 };
  property "last";
}
variable B {
  type discrete [ 3 ] { b0, b1, b2 };
}
probability ( A ) {
  table 0.25,
        0.75;
}
probability ( B | A ) {
  (a0) 0.1, 0.2, 0.7; // a remark
  (a1) 0.3, 0.15, 0.55;
}
""",
    "net": """\
net { }
% a comment
node A {
  label = "First";
  states = ("a0" "a1");
  position = (1 2);
}
node B { states = ("b0" "b1" "b2"); }
potential ( A ) { data = (0.25 0.75); }
potential ( B | A )
{
  data = ((0.1 0.2 0.7)  % a0
          (0.3 0.15 0.55));
}
""",
    "dsc": """\
belief network "n"
node A {
  name : "First";
  type : discrete [ 2 ] = { "a0", "a1" };
}
node B { type : discrete [ 3 ] = { "b0", "b1", "b2" }; }
probability ( A ) {
  0.25, 0.75;
}
probability ( B | A ) {
  (0) : 0.1, 0.2, 0.7;
  (1) : 0.3, 0.15, 0.55;
}
""",
    "dne": """\
bnet n {
node A {
  title = "First";
  states = (a0, a1);
  levels = (4, 5);
  probs = (0.25, 0.75);
  visual V1 { center = (1, 2); };
  };
node B {
  states = (b0, b1, b2);
  parents = (A);
  probs =
    // b0   b1   b2
    (0.1, 0.2, 0.7,     // a0
     0.3, 0.15, 0.55);  // a1 ;
  };
};
""",
}
IN_EVERY_FORMAT = [
    ("0.15", "0.1S", "'0.1S' is not a number"),
    ("0.75", "O.75", "'O.75' is not a number"),
    ("0.15", "", "numbers and needs"),
    ("0.15", "0.15 0", "numbers and needs"),
    ("0.15", "0.95", r"row \(a1\) of B sums to 1.8"),
    ("0.15", "-0.15", "negative"),
    ("b1", "b0", "lists the state 'b0' twice"),
]
FAULTS = [(format, *fault) for format in FILES for fault in IN_EVERY_FORMAT]
FAULTS += [
    ("bif", 'property "last"', 'proprety "last"', "expected a property"),
    ("bif", "type discrete [ 2 ]", "type discreet [ 2 ]", "has no 'type discrete"),
    ("bif", "(a1)", "(a2)", "has no state 'a2'"),
    ("bif", "(a1)", "(a0)", "given twice"),
    ("bif", "(a1)", "(a1", r"'\)' is missing"),
    ("bif", "(a1)", "a1)", "unexpected"),
    ("bif", "(a1) 0.3,", "default 0.4,", "sums to 1.1"),
    ("bif", "(a1) 0.3,", "default", "has 2 numbers"),
    ("bif", "0.7;", "0.7", "';' is missing"),
    ("bif", "table", "tabel", "unexpected"),
    ("bif", "B | A", "B | C", "unknown parent"),
    ("net", "position =", "position", "expected key = value"),
    ("net", "position =", "label =", "label is given twice"),
    ("net", "position = (1 2)", "state_values = (1 x)", "'x' is not a number"),
    ("net", '"a1");', '"a1")', "';' is missing after the value of states"),
    ("net", '"First";', '"First"', "';' is missing after the value of label"),
    ("net", '"First"', '"First', "no closing quote"),
    ("net", "B | A", "B | C", "unknown parent"),
    ("dsc", "node A", "knot A", "expected node or probability"),
    ("dsc", "name :", "name", "expected key = value"),
    ("dsc", '"First";', '"First"', "';' is missing"),
    ("dsc", "discrete [ 2 ]", "discreet [ 2 ]", "needs one 'type"),
    ("dsc", "(1)", "(2)", "has no state '2'"),
    ("dsc", "0.7;", "0.7", "';' is missing"),
    ("dne", "levels =", "levels", "expected key = value"),
    ("dne", "(4, 5)", "(4, five)", "'five' is not a number"),
    ("dne", "0.75);", "0.75)", "';' is missing after the value of probs"),
    ("dne", "(A)", "(C)", "unknown parent"),
]


@pytest.mark.parametrize("format", FILES)
def test_the_files_are_sound(format):
    Path("sound").write_text(FILES[format])
    assert quietly(bf.load, "sound").table("B").tolist() == [[0.1, 0.2, 0.7], [0.3, 0.15, 0.55]]


@pytest.mark.parametrize(("format", "old", "new", "message"), FAULTS)
def test_a_fault_is_reported_at_its_own_line(format, old, new, message):
    text = FILES[format]
    line = text[: text.index(old)].count("\n") + 1
    Path("faulty").write_text(text.replace(old, new, 1))
    with pytest.raises(bf.FormatError, match=f"faulty, line {line}: .*{message}"):
        quietly(bf.load, "faulty", format=format)


def test_a_missing_table_is_reported_at_its_variable():
    Path("faulty.bif").write_text(FILES["bif"].partition("probability ( B")[0])
    with pytest.raises(bf.FormatError, match="line 8: B has no table"):
        bf.load("faulty.bif")


def test_a_missing_row_is_reported_at_its_table():
    Path("faulty.bif").write_text(FILES["bif"].replace("(a1) 0.3, 0.15, 0.55;", ""))
    with pytest.raises(bf.FormatError, match=r"line 15: B has no row \(a1\)"):
        bf.load("faulty.bif")


def test_a_line_break_in_a_name_does_not_break_the_message():
    with pytest.raises(bf.UnknownNameError, match=r"^unknown .* choose from a\\nb$"):
        bf.Network().add("a\nb", ["only"], [1])["Other"]
