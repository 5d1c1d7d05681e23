"""What a guess about a table could get wrong is told, and a flag settles it."""

import gzip
import itertools
import math
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import bnframe as bf
from support import quietly, told

SHOP = "red,big\ngreen,small\n" * 10
CLEAN = bf.learn({"colour": ["red", "green"] * 10, "size": ["big", "small"] * 10}).network
WEIGHTS = [f"{weight:.1f}" for weight in np.random.default_rng(0).normal(50, 10, 200)]


def saved(text, path="t.csv"):
    Path(path).write_text(text, "utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (f"colour,size\n{SHOP}".replace(",", ":"), ["--delimiter", ":"]),
        (f"colour,size\n{SHOP}".replace(",", "¦"), ["--delimiter", "¦"]),
        (f"colour,size\n{SHOP}".replace(",", "\t"), ["--delimiter", r"\t"]),
        (f"Shop\ncolour,size\n{SHOP}".replace(",", "   "), ["--delimiter", "space"]),
        (f"q one,q two\n\ncolour,size\n{SHOP}", ["--header-row", "3"]),
        ("a;b;c\n" * 300 + f"colour,size\n{SHOP}", ["--header-row", "301"]),
        ("colour  size\n" + "   red   big\n green small\n" * 10, []),
    ],
)
def test_every_command_that_reads_rows_heeds_the_flags(cli, text, flags):
    saved(text)
    assert cli("learn", "t.csv", "m.json", *flags).status == 0
    assert bf.load("m.json") == CLEAN
    assert cli("evaluate", "t.csv", "--network", "m.json", "--json", *flags).json["rows"] == 20
    assert cli("evaluate", "t.csv", "--class", "size", "--json", *flags).json["accuracy"] == 1
    assert cli("predict", "m.json", "t.csv", "-", "-t", "size", *flags).out.count("big,big") == 10


def test_aligned_cells_may_hold_spaces():
    result = bf.learn(saved("home city   size\n" + "New York    big\nOslo        small\n" * 9))
    assert result.network["home city"].states == ("New York", "Oslo")
    assert "`delimiter`" in result.notes[0]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (SHOP, "`header_row=0`"),
        ("".join(f"{a},{b}\n" for a, b in itertools.pairwise(WEIGHTS)), "`header_row=0`"),
        (f"colour,size\n{SHOP}" * 2, "header is repeated"),
        (f"colour,size\n{SHOP}".replace(",", ":"), "`delimiter`"),
    ],
)
def test_a_doubtful_layout_names_its_keyword(text, advice):
    with pytest.warns(bf.BnframeWarning, match=advice):
        bf.learn(saved(text), structure=[])


def test_an_unknown_cell_names_keywords_in_python_and_flags_in_a_command(cli):
    network = bf.learn(saved(f"colour,size\n{SHOP}")).network
    bf.save(network, "m.json")
    path = saved("colour,size\nmauve,\n")
    with pytest.raises(bf.DataError, match='use `missing` or `unknown="missing"`'):
        bf.prepare(network).predict(path, "size")
    run = cli("predict", "m.json", path, "out.csv", "-t", "size")
    assert "use --missing or --unknown missing" in run.err


def test_with_no_header_the_columns_are_numbered():
    result = bf.learn(saved(SHOP), header_row=0)
    assert (list(result.network), result.rows) == (["V1", "V2"], 20)
    scores = bf.prepare(result.network).predict("t.csv", "V2", header_row=0)
    assert scores["predicted(V2)"].to_pylist() == ["big", "small"] * 10


@pytest.mark.parametrize(
    ("decimal", "cells", "numbers"),
    [
        (",", ["1,250", "2.500", "3.000,5"], [1.25, 2500, 3000.5]),
        (".", ["1.250", "2,500", "3,000.5"], [1.25, 2500, 3000.5]),
    ],
)
def test_the_decimal_mark_settles_every_cell(decimal, cells, numbers):
    edges = [1, 1.3, 2500.1, 3000.6]
    network = bf.Network().add("x", list("abc"), [0.2, 0.3, 0.5], edges=edges).add("T", ["t"], [1])
    scores = bf.prepare(network).predict({"x": cells}, "T", decimal=decimal)
    assert scores["log_evidence"].to_pylist() == pytest.approx(np.log([0.2, 0.3, 0.5]))
    typed = bf.prepare(network).predict({"x": np.float32(numbers)}, "T", decimal=decimal)
    assert typed["log_evidence"] == scores["log_evidence"]


def test_a_sheet_is_chosen_by_name_or_number():
    book = openpyxl.Workbook()
    for title, count in (("Train", 30), ("Test", 7)):
        sheet = book.create_sheet(title)
        for row in [["Sales"], ["x", "y"], *[[1.125, "b"]] * count]:
            sheet.append(row)
    book.save("t.xlsx")
    assert "`sheet`" in told(bf.learn, "t.xlsx")[1]
    assert (
        bf.learn("t.xlsx", sheet="test").rows == bf.learn("t.xlsx", sheet=3, header_row=2).rows == 7
    )
    with pytest.raises(bf.DataError, match="no sheet 'Tset'; did you mean 'Test'"):
        bf.learn("t.xlsx", sheet="Tset")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sheet": "Data"}, "`sheet` has no effect on t.csv"),
        ({"header_row": -1}, "counts from 1"),
        ({"header_row": 99}, "that row is empty"),
        ({"delimiter": "::"}, "one character"),
        ({"decimal": ";"}, "`decimal` must be"),
        ({"categorical": ["colur"]}, "did you mean 'colour'"),
        ({"categorical": ["size"], "numeric": ["SIZE"]}, "cannot be both"),
        ({"numeric": ["size"]}, "size cannot be numeric"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.learn(saved(f"colour,size\n{SHOP}"), **settings)


def test_a_stray_word_does_not_turn_numbers_into_states():
    rows = {"weight": [*WEIGHTS, "pending"]}
    with pytest.warns(bf.BnframeWarning, match="`numeric`, passing over 'pending'"):
        network = bf.learn(rows).network
    assert network["weight"].edges == bf.learn({"weight": WEIGHTS}).network["weight"].edges
    with pytest.raises(bf.DataError, match="row 201, column weight: 'pending' is not a number"):
        bf.learn(rows, numeric=["weight"])
    assert bf.learn(rows, numeric=["weight"], unknown="missing").network == network
    assert "pending" in bf.learn(rows, categorical=["weight"]).network["weight"].states


def test_a_numeric_class_is_told_how_to_be_binned():
    rows = {"mark": [round(float(weight)) for weight in WEIGHTS], "weight": WEIGHTS}
    with pytest.warns(bf.BnframeWarning, match=r"`numeric=\['mark'\]` for intervals"):
        bf.learn(rows, class_variable="mark")
    assert len(bf.learn(rows, class_variable="mark", numeric="mark").network["mark"].states) == 5
    assert bf.evaluate(rows, class_variable="mark", numeric="mark", folds=3).accuracy > 0.7


@pytest.mark.parametrize("mark", ["*", "NULL", "N/A", "#N/A", "-", ".", "nan"])
def test_a_state_that_often_means_missing_is_named(mark):
    rows = {"size": ["big", "small", mark]}
    with pytest.warns(bf.BnframeWarning, match="is a state of size; if it means missing"):
        bf.learn(rows)
    assert bf.learn(rows, missing=[mark]).network["size"].states == ("big", "small")


def test_a_minus_beside_a_plus_is_a_state():
    assert bf.learn({"test": ["+", "-"]}).network["test"].states == ("+", "-")


def test_a_numeric_mark_is_missing_however_it_was_saved():
    result = bf.learn(
        {"x": [*WEIGHTS, *["-999.0"] * 200]}, missing=[-999], options={"smoothing": 0}
    )
    assert result.network.table("x") == pytest.approx([0.2] * 5, abs=0.01)


ARFF = r"""% A comment
@RELATION 'the shop'

@attribute 'its colour' {red,'dark, green', "it\'s", unseen}
@ATTRIBUTE age INTEGER % years
@attribute	code{ 01 , 1 }
@attribute note string
@data
red, 20, 01, 'a b'
% between the rows
'dark, green',21,1,x % and after one
"it\'s"	?	?	?
{1 22, 3 y}
"""


@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_arff(encode):
    Path("rows").write_bytes(encode(ARFF))
    network = bf.learn("rows", structure=[]).network
    assert network["its colour"].states == ("red", "dark, green", "it's", "unseen")
    assert bf.prepare(network).predict("rows", "code").select(range(4)).to_pydict() == {
        "its colour": ["red", "dark, green", "it's", "red"],
        "age": ["20", "21", None, "22"],
        "code": ["01", "1", None, "01"],
        "note": ["a b", "x", None, "y"],
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("blue,1,1,x", "line 14: 'blue' is not a declared value"),
        ("red,old,1,x", "line 14: age is numeric"),
        ("red,1,1", "line 14: there are 4 attributes and the row has 3"),
        ("red,1,1,'x", "line 14 opens a quote"),
        ("red,1,1,x,{5}", "weight in braces"),
        ("{9 x}", "columns 0 to 3"),
    ],
)
def test_a_bad_row_of_arff_is_located(line, message):
    with pytest.raises(bf.DataError, match=message):
        bf.learn(saved(ARFF + line, "t.arff"))


def test_a_number_that_is_also_a_states_name():
    network = bf.Network().add("x", ["1", "2"], [0.25, 0.75], edges=[0, 5, 9]).add("T", ["t"], [1])
    by_name, by_size = (
        quietly(bf.prepare(network).predict, {"x": [2]}, "T", numeric=numeric)["log_evidence"][0]
        for numeric in ([], ["x"])
    )
    assert (by_name.as_py(), by_size.as_py()) == pytest.approx((math.log(0.75), math.log(0.25)))
