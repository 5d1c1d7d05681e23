"""Workbooks are typed and read here with openpyxl, which the format's writer does not use."""

import datetime
import gzip
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnframe as bf
from bnframe.plugin import NoisyMax
from support import EXAMPLES, ROOT, corpus, quietly, told

BLANK = {"blank": True}
VARIABLES = [
    ["Name", "States", "Parents"],
    ["Rain", "yes, no"],
    ["Season", "summer, winter"],
    ["Grass", "wet, dry", "Rain, Season"],
]
GRASS = [
    ["Grass"],
    ["Rain", "Season", "wet", "dry"],
    ["yes", "summer", 0.7, 0.3],
    ["yes", "winter", 0.9, 0.1],
    ["no", "summer", 0.05, 0.95],
    ["no", "winter", 0.333, 0.667],
]
GARDEN = (
    bf.Network()
    .add("Rain", ["yes", "no"], [0.2, 0.8])
    .add("Season", ["summer", "winter"], [0.5, 0.5])
    .add("Grass", ["wet", "dry"], [row[2:] for row in GRASS[2:]], parents=["Rain", "Season"])
)
AWKWARD = [
    *("=1+1", "007", "7", "1e3", "TRUE", "2024-01-02", " x ", "x", "X", " ", "'a", "+1", "@a"),
    *("a\x01b", "a\r\nb", "a\nb", "a\tb", "\x00", "_x000D_", "_xD_", "_x0041_x0042_", "\\u000D\r"),
    *("a,b", "a;b", '"q"', 'q"', "#N/A", "{=A1}", "<r>x</r>", "http://a.b", "😀" * 20, "a/b:[c]"),
    *("Sum", "Variables", "Network", "History", "Name", "States", "(leak)", "y" * 40, "y" * 41),
]


def type_workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("typed.xlsx")
    return "typed.xlsx"


def garden(**changed):
    """The garden as an expert might type it, with some sheets changed, added or left out."""
    sheets = {
        "Variables": VARIABLES,
        "Rain": [["Rain"], ["yes", "no"], [0.2, 0.8]],
        "Season": [["Season"], ["summer", "winter"], [0.5, 0.5]],
        "Grass": GRASS,
    }
    return type_workbook({title: rows for title, rows in (sheets | changed).items() if rows})


def edit(path, title, **cells):
    book = openpyxl.load_workbook(path)
    for address, value in cells.items():
        book[title][address] = value
    book.save(path)
    return path


def rewrite(path, old, new):
    """Change the XML, for what openpyxl cannot write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(re.search(old, text) for text in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub(old, new, text))
    return path


def values(path, title, **keywords):
    return [list(row) for row in openpyxl.load_workbook(path, **keywords)[title].values]


def refusal(path, **keywords):
    with pytest.raises(bf.FormatError) as caught:
        quietly(bf.load, path, **keywords)
    return str(caught.value)


def every_kind():
    rows = np.array([[0.1, 0.4, 0.5], [1, 0, 0], [0.99, 0.01, 0]])
    gate = NoisyMax(rows, parent_sizes=(2,), order=(2, 1, 0))
    price = {"yes": bf.gaussian(1, {"Age": -0.1}, sd=2), "no": bf.gaussian(3, {"Age": 4}, sd=0)}
    return (
        bf.Network(name="every kind", description="Two\nlines\n", properties={"name": "", "": "x"})
        .add("Flu", ["yes", "no"], [0.25, 0.75], label="Influenza", properties={"ask": "yes"})
        .add("Fever", ["none", "mild", "high"], gate, parents=["Flu"], edges=[-np.inf, 37, 39, 45])
        .add("Age", (), bf.gaussian(40, sd=10), position=(1.5, -2), description="=In years")
        .add("Price", (), price, parents=["Age", "Flu"])
        .add("Loss", (), bf.equation("-Price + Normal(0, 1)"), parents=["Price"])
        .add("Treat", ["yes", "no"], bf.decision(remembers=False), parents=["Fever"])
        .add("Cost", (), bf.utility([-1250.5, -np.inf]), parents=["Treat"])
        .add("Fee", (), bf.utility(-3))
    )


def awkward_names():
    network = bf.Network(name="=A1", properties={name: name for name in AWKWARD})
    for number, name in enumerate(AWKWARD):
        # A state has the name of the parent, so two headings are the same.
        parents = [AWKWARD[number - 1]] if number else []
        table = [[0.25, 0.75], [0.5, 0.5]] if parents else [0.25, 0.75]
        states = [name, AWKWARD[number - 1]]
        network = network.add(name, states, table, parents=parents, label=name, description=name)
    return network


def largest_error(network, copy):
    assert list(copy.values()) == list(network.values())
    return max(abs(copy.table(name) - network.table(name)).max() for name in network)


def saved_by_libreoffice(*paths):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run([*command, *paths], check=True, capture_output=True, timeout=600)
    return [Path("saved", path) for path in paths]


# What is written


def test_an_expert_gets_the_variables_and_a_labelled_sheet_for_each_table(cli):
    assert cli("convert", EXAMPLES / "burglary.bif", "net.xlsx").status == 0
    book = openpyxl.load_workbook("net.xlsx")
    assert book.sheetnames[:4] == ["Variables", "Burglary", "Earthquake", "Alarm"]
    listed = values("net.xlsx", "Variables")
    assert listed[0][:4] == ["Name", "Kind", "States", "Parents"]
    assert listed[3][:4] == ["Alarm", "table", "yes, no", "Burglary, Earthquake"]

    name, _, header, *rows = values("net.xlsx", "Alarm", data_only=True)
    assert (name[0], header) == ("Alarm", ["Burglary", "Earthquake", "yes", "no", "Sum"])
    assert rows[1] == ["yes", "no", 0.94, 0.06, 1]
    sheet = book["Alarm"]
    assert (sheet["E5"].value, sheet["A5"].number_format) == ("=SUM(C5:D5)", "@")
    assert sheet.freeze_panes == "C4"
    [highlight] = sheet.conditional_formatting
    assert (str(highlight.sqref), highlight.rules[0].operator) == ("E4:E7", "notBetween")


def test_every_kind_and_every_field_survives():
    assert bf.save(every_kind(), "net.xlsx") == []
    assert bf.load("net.xlsx") == every_kind()
    assert values("net.xlsx", "Cost")[2:] == [
        ["Treat", "utility"],
        ["yes", -1250.5],
        ["no", "barred"],
    ]
    assert values("net.xlsx", "Price")[2:4] == [
        ["Flu", "intercept", "× Age", "sd"],
        ["yes", 1, -0.1, 2],
    ]
    assert values("net.xlsx", "Fever", data_only=True)[-1] == ["(leak)", None, 0.99, 0.01, 0, 1]
    assert "high, mild, none" in values("net.xlsx", "Variables")[2]


def test_all_seventeen_digits_are_written():
    bf.save(bf.Network().add("A", ["a", "b"], [0.1 + 0.2, 0.7]), "net.xlsx")
    assert values("net.xlsx", "A")[3][0] == 0.30000000000000004


def test_names_stay_text():
    bf.save(awkward_names(), "net.xlsx")
    assert bf.load("net.xlsx") == awkward_names()
    book = openpyxl.load_workbook("net.xlsx")
    assert [cell.value for cell in book["Variables"]["A"][1:7]] == AWKWARD[:6]
    for sheet in book:
        formulas = [cell.value for row in sheet for cell in row if cell.data_type == "f"]
        assert all(formula.startswith("=SUM(") for formula in formulas)


@settings(max_examples=30)
@given(st.lists(st.text('a_x0DF\\u",; \n\r\x01é', min_size=1), min_size=3, max_size=3, unique=True))
def test_any_name_survives(names):
    network = bf.Network().add(names[0], names[1:], [0.25, 0.75], description=names[2])
    network = network.add(names[1], names[::2], [[0.5, 0.5], [1, 0]], parents=names[:1])
    bf.save(network, "net.xlsx")
    assert bf.load("net.xlsx") == network


def test_the_same_network_gives_the_same_bytes(burglary):
    bf.save(burglary, "first.xlsx")
    bf.save(burglary, "second.xlsx.gz")
    assert gzip.decompress(Path("second.xlsx.gz").read_bytes()) == Path("first.xlsx").read_bytes()
    with zipfile.ZipFile("first.xlsx") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
    assert openpyxl.load_workbook("first.xlsx").properties.modified.year == 2000


@pytest.mark.parametrize("name", ["asia", "child", "sachs", "insurance", "alarm", "hailfinder"])
def test_standard_networks_survive(name):
    network = quietly(bf.load, corpus(f"networks/{name}.bif.gz"))
    assert quietly(bf.save, network, "net.xlsx") == []
    assert quietly(bf.load, "net.xlsx") == network


def test_numbers_and_names_survive_libreoffice():
    rows = np.random.default_rng(0).dirichlet([0.1] * 7, size=2)
    digits = GARDEN.add("Fine", list("abcdefg"), rows, parents=["Rain"])
    for name, network in [("digits", digits), ("names", awkward_names()), ("kinds", every_kind())]:
        bf.save(network, f"{name}.xlsx")
    edit(garden(), "Grass", C3="=7/10", D3="=1-C3", A4="=A3")
    paths = saved_by_libreoffice("digits.xlsx", "names.xlsx", "kinds.xlsx", "typed.xlsx")
    assert largest_error(digits, bf.load(paths[0])) < 1e-15
    assert [bf.load(path) for path in paths[1:]] == [awkward_names(), every_kind(), GARDEN]


# What is typed


def test_a_network_can_be_typed_from_nothing():
    assert bf.load(garden()) == GARDEN


def test_sheets_rows_and_columns_go_by_their_labels():
    sheets = {
        "third": [
            ["Garden survey", 2024],
            [],
            [None, "Variable:", " GRASS "],
            [],
            [None, "Dry ", "season", "WET", "rain"],
            [None, 0.667, "Winter", 0.333, "no"],
            [None, 0.3, " summer", 0.7, "YES"],
            [],
            [None, 0.95, "summer", 0.05, False],
            [None, 0.1, "winter\N{NO-BREAK SPACE}", 0.9, True],
        ],
        "Rain": [["Season"], ["winter", "summer"], [0.5, 0.5]],
        "list": [
            ["Our variables"],
            [" parents", "STATES", "name"],
            [None, "yes,no,", "Rain "],
            [],
            [None, "summer\nwinter", "Season"],
            ["rain ,SEASON", '"wet", dry', "Grass"],
        ],
        "Season": [["Rain"], ["no", "yes"], [0.8, 0.2]],
    }
    assert bf.load(type_workbook(sheets)) == GARDEN


def test_a_sheet_with_no_name_at_its_top_goes_by_its_title():
    assert bf.load(garden(Grass=GRASS[1:])) == GARDEN


def test_a_label_may_be_left_blank_or_merged_below_the_first_of_a_run():
    book = openpyxl.load_workbook(edit(garden(), "Grass", A4=None))
    book["Grass"].merge_cells("A5:A6")
    book["Grass"].merge_cells("A1:D1")
    book.save("typed.xlsx")
    assert bf.load("typed.xlsx") == GARDEN


def test_merged_cells_of_the_variables_count_for_each_row():
    rows = [["Name", "States", "Parents"], ["A", "x, y"], ["B", None, "A"], ["C"]]
    book = openpyxl.load_workbook(type_workbook({"Variables": rows}))
    book.active.merge_cells("B2:B4")
    book.active.merge_cells("C3:C4")
    book.save("typed.xlsx")
    assert quietly(bf.load, "typed.xlsx", options=BLANK)["C"] == bf.Variable("C", ["x", "y"], ["A"])


def test_labels_that_excel_turned_into_values_are_found():
    states = ["007", "1.50", "10%", "True", "2024-01-02", "1-5", "8:30"]
    typed = [7, 1.5, 0.1, True, datetime.date(2024, 1, 2), datetime.date(2026, 5, 1)]
    typed.append(datetime.time(8, 30))
    rows = [[label, *np.eye(7)[number]] for number, label in enumerate(typed)]
    sheets = {
        "Variables": [
            ["Name", "States", "Parents"],
            [2024, ", ".join(states)],
            ["B", ", ".join(states), 2024],
        ],
        "first": [[2024], typed, [1, 0, 0, 0, 0, 0, 0]],
        "second": [["B"], [2024, *typed], *reversed(rows)],
    }
    network = bf.load(type_workbook(sheets))
    assert network["B"] == bf.Variable("B", states, ["2024"])
    assert network.table("B").tolist() == np.eye(7).tolist()


def test_percentages_and_decimal_commas_are_taken():
    path = edit(garden(), "Grass", C3="70%", D3="30 %", C4="0,9", D4=" 0.1", C6="33,3%", D6="0,667")
    book = openpyxl.load_workbook(path)
    book["Grass"]["C5"].number_format = book["Grass"]["D5"].number_format = "0%"
    book.save(path)
    assert bf.load(path) == GARDEN


def test_wide_digits_and_letters_are_taken():
    assert bf.load(edit(garden(), "Grass", A3="ｙｅｓ", C3="０．７", D3="３０％")) == GARDEN


def test_a_slope_may_be_headed_by_the_name_of_its_parent():
    sheets = {
        "Variables": [
            ["Name", "Kind", "States", "Parents"],
            ["X", "Gaussian"],
            ["Y", "gaussian", None, "X"],
        ],
        "first": [["X"], ["sd", "Intercept"], [2, 1]],
        "second": [["Y"], ["x", "SD", "intercept"], ["−0,5", 3, 4]],
    }
    network = bf.Network().add("X", (), bf.gaussian(1, sd=2))
    network = network.add("Y", (), bf.gaussian(4, {"X": -0.5}, sd=3), parents=["X"])
    assert bf.load(type_workbook(sheets)) == network


def test_a_row_that_sums_to_100_is_taken_as_percentages_with_a_note():
    path = edit(garden(), "Grass", C4=90, D4=10, C6=33.3, D6=66.7)
    network, said = told(bf.load, path, strict=True)
    assert network == GARDEN
    assert "taken as percentages in 2 rows, first in sheet 'Grass', cell C4" in said


def test_a_formula_counts_by_its_saved_value():
    path = rewrite(
        edit(garden(), "Grass", D3="=1-C3"), r"(<f>1-C3</f>)<v ?(/>|></v>)", r"\1<v>0.3</v>"
    )
    assert bf.load(path) == GARDEN


def test_a_written_workbook_can_be_edited_though_its_sums_lose_their_values(burglary):
    bf.save(burglary, "net.xlsx")
    network = bf.load(edit("net.xlsx", "Alarm", C5=0.5, D5=0.5))
    assert network.table("Alarm")[0, 1].tolist() == [0.5, 0.5]


def test_notes_are_reported_as_not_read():
    path = garden(Notes=[["Grass", "ask Kim if"], ["wet"]], Sources=[["Rain", "the almanac"]])
    edit(path, "Grass", E2="Why", E4="#REF!", A9="Source: Kim")
    edit(path, "Variables", D1="Owner", D2="Kim")
    network, said = told(bf.load, path)
    assert network == GARDEN
    for part in (
        "'Notes'",
        "'Sources'",
        "E of sheet 'Grass'",
        "9 of sheet 'Grass'",
        "D of sheet 'Variables'",
    ):
        assert f"{part} was not read" in said


def test_normalize_scales_rows():
    path = edit(garden(), "Grass", C3=3, D3=1)
    assert quietly(bf.load, path, normalize=True).table("Grass")[0, 0].tolist() == [0.75, 0.25]
    edit(path, "Grass", C3="30%", D3=70)
    assert "cell D3: 70 has no percent sign" in refusal(path, normalize=True)


# Mistakes


@pytest.mark.parametrize(
    ("title", "cells", "where", "words"),
    [
        (
            "Grass",
            {"D5": 0.5},
            "C5",
            "sums to 0.55, not 1; correct it, or scale it with `normalize",
        ),
        ("Grass", {"C5": 1.1, "D5": -0.1}, "D5", "-0.1 is negative"),
        ("Grass", {"C5": 0, "D5": 0}, "C5", "all zeros"),
        ("Grass", {"D4": None}, "D4", "the cell is empty"),
        ("Grass", {"D4": "low"}, "D4", "'low' is not a number"),
        ("Grass", {"C4": "high", "D4": "low"}, "C4", "'high' is not a number"),
        ("Rain", {"A3": "high", "B3": "low"}, "A3", "'high' is not a number"),
        ("Grass", {"D4": True}, "D4", "'TRUE' is not a number"),
        ("Grass", {"D4": datetime.date(2026, 1, 4)}, "D4", "has the date or time 2026-01-04"),
        ("Grass", {"D4": "=1-C4"}, "D4", "no saved value; open the workbook"),
        ("Grass", {"D4": "#DIV/0!"}, "D4", "the error #DIV/0!; mend its formula"),
        ("Grass", {"B4": "wintr"}, "B4", "Season has no state 'wintr'; did you mean 'winter'?"),
        ("Grass", {"A3": None}, "A3", "the label is missing; choose from yes, no"),
        ("Grass", {"B4": "summer"}, "A4", "Rain=yes, Season=summer is in row 3 already"),
        ("Grass", dict.fromkeys(["A4", "B4", "C4", "D4"]), "A7", "Season=winter is missing"),
        ("Grass", {"D2": "dyr"}, "D2", "no parent or state 'dyr'; did you mean 'dry'?"),
        ("Grass", {"A2": "Rian"}, "A2", "did you mean 'Rain'?"),
        ("Grass", {"E2": "WET"}, "E2", "'WET' is there twice"),
        ("Grass", {"A1": "Gras"}, "A1", "there is no variable 'Gras'; did you mean 'Grass'?"),
        ("Rain", {"A2": "ja", "B2": "nein"}, "A1", "must be a header row with yes, no"),
        ("Variables", {"C4": "Rain, Seasn"}, "C4", "unknown parent 'Seasn'; did you mean 'Season'"),
        ("Variables", {"C2": "Grass"}, "C2", "cycle: Rain -> Grass -> Rain"),
        ("Variables", {"A3": "Rain"}, "A3", "Rain is in A2 already"),
        ("Variables", {"A3": None}, "A3", "has no name"),
        ("Variables", {"B3": None}, "B3", "Season has no states"),
        ("Variables", {"B3": "a, a"}, "B3", "lists the state 'a' twice"),
        ("Variables", {"B3": "summer; winter"}, "B3", "has a semicolon"),
        ("Variables", {"B3": '"summer, winter'}, "B3", "the quotes"),
        ("Variables", {"B3": 0.1}, "B3", "took this list for the one value 0.1"),
        ("Variables", {"B1": "Values"}, "A1", "needs a header row with the headings Name and"),
        ("Variables", {"D1": "Kind", "D2": "tabel"}, "D2", "did you mean 'table'?"),
        ("Variables", {"D1": "Interval bounds", "D2": "0, 1"}, "D2", "must be 3 numbers"),
        ("Variables", {"D1": "interval_bounds", "D2": "0, 2, 1"}, "D2", "must increase"),
        ("Variables", {"D1": "Equation", "A5": "X", "D5": "2 * Y"}, "D5", "'Y'"),
        ("Variables", {"D1": "Equation", "A5": "X", "D5": "2 * ("}, "D5", "equation of X"),
        ("Variables", {"D1": "Remembers", "D2": "no"}, "D2", "is for the kind decision"),
        ("Variables", {"D1": "Kind", "B2": None, "D2": "gaussian"}, "C4", "continuous parent Rain"),
    ],
)
def test_a_mistake_is_reported_by_sheet_and_cell(title, cells, where, words):
    message = refusal(edit(garden(), title, **cells))
    assert message.startswith(f"typed.xlsx: sheet {title!r}, cell {where}: ")
    assert words in message


@pytest.mark.parametrize(
    ("title", "cells", "where", "words"),
    [
        ("Price", {"D4": -1}, "D4", "the standard deviation -1 is negative"),
        ("Price", {"C5": 1e200}, "C5", "is past 1e+100"),
        ("Price", {"D3": None}, "A3", "needs a column with the heading 'sd'"),
        ("Cost", {"B4": "1,250"}, "B4", "a decimal comma or a mark for thousands"),
        ("Fever", {"A4": "Age"}, "A4", "Fever has no parent 'Age'"),
        ("Fever", {"C6": 0.5}, "C6", "the leak of Fever sums to 0.51"),
        ("Variables", {"I3": "high, none"}, "I3", "list each state of Fever once"),
        ("Network", {"D6": "Flue"}, "D6", "did you mean 'Flu'?"),
    ],
)
def test_a_mistake_in_another_kind_is_reported_by_sheet_and_cell(title, cells, where, words):
    bf.save(every_kind(), "net.xlsx")
    message = refusal(edit("net.xlsx", title, **cells))
    assert message.startswith(f"net.xlsx: sheet {title!r}, cell {where}: ")
    assert words in message


def test_a_table_whose_parents_disagree_with_the_variables_names_both_cells():
    message = refusal(edit(garden(), "Variables", C4="Rain"))
    assert "sheet 'Grass', cell B2: Season is not among the parents of Grass in sheet" in message
    assert "'Variables', cell C4" in message
    message = refusal(edit(garden(), "Variables", C3="Rain"))
    assert "sheet 'Season', cell A2: this header has no column for the parent 'Rain'" in message
    assert "'Variables', cell C3" in message


def test_the_table_of_a_variable_that_was_deleted_is_not_passed_over():
    bf.save(GARDEN, "net.xlsx")
    book = openpyxl.load_workbook("net.xlsx", data_only=True)
    book["Variables"].delete_rows(4)
    book.save("net.xlsx")
    assert "sheet 'Grass', cell A1: this is a table, but there is no" in refusal("net.xlsx")


def test_a_second_table_for_a_variable_is_refused():
    assert "sheet 'Copy', cell A1: Grass has a table in sheet 'Grass'" in refusal(
        garden(Copy=GRASS)
    )


def test_a_label_that_fits_two_states_is_refused():
    sheets = {"Variables": [["Name", "States"], ["A", "01, 1"]], "A": [["A"], [1, 1], [1, 0]]}
    assert "sheet 'A', cell A2: '1' could be '01' or '1'" in refusal(type_workbook(sheets))


def test_rows_of_data_are_not_a_network(cli):
    run = cli("info", type_workbook({"rows": [["Name", "State"], ["Kim", "Ohio"]]}))
    assert run.status == 1
    assert "seems to hold rows of data, and not a network" in run.err


@pytest.mark.parametrize(
    ("content", "words"), [(b"PK\x03\x04", "not a readable"), (b"\xd0\xcf\x11\xe0", "encrypted")]
)
def test_a_damaged_or_old_workbook_is_refused(content, words):
    Path("bad.xlsx").write_bytes(content)
    assert words in refusal("bad.xlsx")


def test_a_link_with_an_unknown_attribute_is_still_followed(burglary):
    quietly(bf.save, burglary, "whole.xlsx")
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile("odd.xlsx", "w") as odd:
        for name in whole.namelist():
            odd.writestr(name, whole.read(name).replace(b" Target=", b' Odd="1" Target='))
    assert bf.load("odd.xlsx") == bf.load("whole.xlsx")


# Blank tables


def test_blank_tables_are_handed_out_and_filled_in(cli):
    bf.save(GARDEN, "garden.json")
    run = cli("convert", "garden.json", "form.xlsx", "-o", "blank=true")
    assert "dropped table: Rain, Season, Grass" in run.err
    assert values("form.xlsx", "Grass", data_only=True)[3] == ["yes", "summer", None, None, 0]

    edit("form.xlsx", "Rain", A4=0.2, B4=0.8)
    edit("form.xlsx", "Season", A4="50%", B4="50%")
    edit("form.xlsx", "Grass", C4=0.7, D4=0.3, C7=0.333, D7=0.667)
    error = cli("convert", "form.xlsx", "filled.json").err
    assert "sheet 'Grass', cell C5: the row of Grass for Rain=yes, Season=winter is not" in error
    assert "the 2 rows left" in error
    assert "-o importer.blank=true" in error

    network, said = told(bf.load, "form.xlsx", options=BLANK)
    assert network.table("Grass")[0].tolist() == [[0.7, 0.3], [0.5, 0.5]]
    assert "Grass (2 rows taken as uniform)" in said
    assert bf.load(edit("form.xlsx", "Grass", C5=0.9, D5=0.1, C6=0.05, D6=0.95)) == GARDEN


def test_a_typed_sheet_of_variables_becomes_a_form(cli):
    path = type_workbook({"Sheet1": VARIABLES})
    assert "sheet 'Sheet1', cell A2: no sheet has the name Rain" in refusal(path)
    run = cli(
        "convert", path, "form.xlsx", "-o", "importer.blank=true", "-o", "exporter.blank=true"
    )
    assert run.status == 0
    assert [row[:4] for row in values("form.xlsx", "Grass")[2:]] == [
        GRASS[1],
        *([*row[:2], None, None] for row in GRASS[2:]),
    ]


def test_a_blank_form_of_every_kind_keeps_all_but_the_numbers():
    losses = quietly(bf.save, every_kind(), "form.xlsx", options=BLANK)
    assert [loss.variable for loss in losses] == ["Flu", "Fever", "Age", "Price", "Cost", "Fee"]
    network = quietly(bf.load, "form.xlsx", options=BLANK)
    assert list(network.values()) == list(every_kind().values())
    assert network.distribution("Price").sds.tolist() == [1, 1]
    assert network.distribution("Cost").values.tolist() == [0, 0]


# Limits


def with_parents(count):
    network = bf.Network()
    for number in range(count):
        network = network.add(f"P{number}", ["a", "b"], [0.5, 0.5])
    return network.add("Wide", ["only"], np.ones(2**count), parents=list(network))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: with_parents(20), "the table of Wide needs 1,048,579 rows"),
        (lambda: with_parents(18), "cells, most of all for Wide"),
        (lambda: GARDEN.replace(description="x" * 40_000), "the description of the network needs"),
        (lambda: bf.Network().add("A", range(9000), np.full(9000, 1 / 9000)), "'States' of A"),
    ],
)
def test_what_is_past_excels_limits_is_refused_by_name(make, words):
    with pytest.raises(bf.TooLargeError, match=words):
        bf.save(make(), "net.xlsx")
    assert not Path("net.xlsx").exists()


def test_a_hostile_size_is_refused():
    with pytest.raises(bf.TooLargeError, match="outside Excel's 1,048,576 rows"):
        bf.load(rewrite(garden(), '<row r="6"', '<row r="4000000000"'))

    with zipfile.ZipFile(garden(), "a") as archive:
        archive.writestr("padding", "")
        archive.getinfo("padding").file_size = 2**30
    with pytest.raises(bf.TooLargeError, match="unpacks to over 256 MiB"):
        bf.load("typed.xlsx")

    rows = [[f"P{number}", "a, b"] for number in range(40)]
    rows.append(["Wide", "a, b", ", ".join(name for name, _ in rows)])
    with pytest.raises(bf.TooLargeError, match="cell C42: the table of Wide needs"):
        bf.load(type_workbook({"Variables": [VARIABLES[0], *rows]}), options=BLANK)


def test_the_size_that_a_sheet_claims_costs_nothing():
    rewrite(garden(), r'<dimension ref="[^"]*"', '<dimension ref="A1:XFD1048576"')
    merged = '</sheetData><mergeCells><mergeCell ref="F1:XFD1048576"/></mergeCells>'
    assert bf.load(rewrite("typed.xlsx", "</sheetData>", merged)) == GARDEN


def test_recognising_a_file_imports_no_library_for_workbooks():
    shutil.copy(ROOT / "tests/fixtures/version1.json", "unnamed")
    code = "import sys, bnframe; bnframe.load('unnamed'); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "bnframe_formats.workbook" in run.stdout.split()
    assert {"openpyxl", "xlsxwriter"}.isdisjoint(run.stdout.split())


def test_a_comment_on_a_cell_is_reported_as_dropped(burglary):
    bf.save(burglary, "net.xlsx")
    book = openpyxl.load_workbook("net.xlsx")
    book["Alarm"]["C4"].comment = openpyxl.comments.Comment("Too high?", "Ann")
    book.save("net.xlsx")
    with pytest.raises(bf.LossError, match="dropped comments on cells"):
        bf.load("net.xlsx", strict=True)
