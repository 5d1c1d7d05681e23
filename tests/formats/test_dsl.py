from pathlib import Path

import numpy as np
import pytest

import bnframe as bf
from support import quietly

TEXT = """\
net Garden
{
 HEADER = { ID = Garden; NAME = "A garden"; COMMENT = "One line\\r\\nand \\ \n   another"; };
 CREATION = { CREATOR = "Someone"; };
 SCREENCOMMENT = { (1, 2, 3, 4),"first; {caption}"};
 SCREENCOMMENT = { (1, 2, 3, 4),"second"};
 /# node Unused { } #/
 node A
  {
   TYPE = CPT;
   HEADER = { ID = A; NAME = "The first"; };
   SCREEN = { POSITION = { CENTER_X = 10; CENTER_Y = 20; }; };
   DOCUMENTATION = { };
   DOCUMENTATION = { };
   PARENTS = ();
   DEFINITION = { NAMESTATES = (a0, a1); PROBABILITIES = (0.25, 0.75); };
  };
 node B
  {
   TYPE = TRUTHTABLE;
   PARENTS = (A);
   DEFINITION =
    {
     NAMESTATES = (b0, b1, b2);
     RESULTINGSTATES = (b2,
       b0);
    };
  };
 node C
  {
   TYPE = CPT;
   PARENTS = (A, B);
   DEFINITION =
    {
     NAMESTATES = (c0, c1);
     PROBABILITIES = (0.1, 0.9, 0.2, 0.8, 0.3, 0.7,
       0.4, 0.6, 0.45, 0.55, 0.65, 0.35);
    };
  };
 node D
  {
   TYPE = NOISY_MAX;
   PARENTS = (A);
   DEFINITION =
    {
     NAMESTATES = (present, absent);
     STRENGTHS = (1, 0);
     PROBABILITIES = (0.8, 0.2, 0, 1,
       0.125, 0.875);
    };
  };
 OBSERVATION_COST = { node A { PARENTS = (); COSTS = (0); }; node B { COSTS = (5); }; };
};
"""


def load(text, **options):
    Path("file").write_text(text)
    return quietly(bf.load, "file", **options)


def test_each_kind_of_node_has_the_right_table():
    network = load(TEXT)
    assert list(network) == ["A", "B", "C", "D"]
    assert network.table("B").tolist() == [[0, 0, 1], [1, 0, 0]]
    assert network.table("C")[..., 0].tolist() == [[0.1, 0.2, 0.3], [0.4, 0.45, 0.65]]
    assert np.allclose(network.table("D")[:, 0], [0.125, 1 - 0.2 * 0.875])


def test_annotations_are_kept_or_reported():
    network = load(TEXT)
    assert (network.name, network.description) == ("Garden", "One line\nand another")
    assert network.properties == {"title": "A garden", "creator": "Someone"}
    assert (network["A"].label, network["A"].position) == ("The first", (10, 20))
    with pytest.raises(bf.LossError) as refusal:
        load(TEXT, strict=True)
    for loss in ("caption", "observation cost: B", "deterministic node: B"):
        assert loss in str(refusal.value)


def test_the_nodes_of_a_submodel_are_read():
    grouped = TEXT.replace(" node B\n", " submodel S {\n node B\n").replace(" node D", "}; node D")
    assert load(grouped) == load(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("TRUTHTABLE", "LIST", "B is a decision node"),
        ("TRUTHTABLE", "TABLE", "B is a utility node"),
        ("TRUTHTABLE", "EQUATION", "B is an equation node"),
        ("NOISY_MAX", "NOISY_ADDER", "D is a noisy_adder node"),
        ("TRUTHTABLE;", "TRUTHTABLE", "';' is missing"),
        ("node D", "nod D", "expected 'node Name'"),
        ("PARENTS = (A, B)", "PARENTS (A, B)", "expected key = value"),
        ("(A, B)", "(A, E)", "unknown parent 'E'"),
        ("b0);", "b9);", "no state 'b9'"),
        ("0.45", "0.4S", "'0.4S' is not a number"),
        ("0.45", "0.95", r"row \(a1, b1\) of C sums to 1.5"),
        ("(1, 0)", "(1, 1)", "do not order A's states"),
        ("0.875", "x", "'x' is not a number"),
        ("(0.8, 0.2", "(0.8, 0.8", "the effect of A=a1 on D sums to 1.6"),
    ],
)
def test_a_fault_is_reported_at_its_own_line(old, new, message):
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    with pytest.raises(bf.FormatError, match=f"line {line}: .*{message}"):
        load(TEXT.replace(old, new, 1))


def test_a_file_cut_short_anywhere_is_refused():
    for end in range(1, TEXT.rindex("}"), 7):
        with pytest.raises(bf.FormatError):
            load(TEXT[:end], format="dsl")
