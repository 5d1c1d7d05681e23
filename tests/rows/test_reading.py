import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import bnframe as bf
from support import quietly

NETWORK = (
    bf.Network()
    .add("Class", ["yes", "no"], [0.3, 0.7])
    .add("Größe", ["low", "high"], [[0.9, 0.1], [0.4, 0.6]], parents=["Class"], edges=[0, 1.5, 10])
    .add("Pain", ["None", "Très"], [[0.2, 0.8], [0.7, 0.3]], parents=["Class"])
    .add("Kids", ["1", "0"], [[0.6, 0.4], [0.1, 0.9]], parents=["Class"])
)
ENGINE = bf.prepare(NETWORK, "clustering")
COLUMNS = {"Kids": [1, 0, None], "Größe": [1.25, None, 1.5], "Pain": ["None", "Très", None]}
CASES = [
    {"Kids": "1", "Größe": "low", "Pain": "None"},
    {"Kids": "0", "Pain": "Très"},
    {"Größe": "high"},
]
EXPECTED = pytest.approx([ENGINE.query("Class", evidence=case)["Class"]["yes"] for case in CASES])
CLEAN = "Kids,Größe,Pain\n1,1.25,None\n0,,Très\n?,1.5,NA\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVINGS = {
    "clean": CLEAN.encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "Excel's": ("sep=;\n" + SEMICOLONS).replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "letter case": CLEAN.replace("Größe", "GRÖßE")
    .replace("Très", "TRÈS")
    .replace("Kids", "kids")
    .encode(),
    "1.0 for 1": CLEAN.replace("\n1,", "\n1.0,").encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n").encode(),
    "title": ("Patients, by visit, 2024\n\n" + CLEAN).encode(),
    "title with a comma": ("Patients, 2024\n" + CLEAN).encode(),
    "padded title": ("Patients;;\n;;\n" + SEMICOLONS).encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "no final newline": CLEAN.strip().encode(),
}


def scored(rows, **settings):
    return quietly(ENGINE.predict, rows, "Class", **settings)["P(Class=yes)"].to_pylist()


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_as_people_save_it(saving):
    Path("rows.csv").write_bytes(SAVINGS[saving])
    assert scored("rows.csv") == EXPECTED


@pytest.mark.parametrize("saving", sorted(SAVINGS.keys() - {"letter case"}))
def test_learning_finds_the_header_with_no_names_to_go_by(saving):
    Path("rows.csv").write_bytes(SAVINGS[saving])
    network = quietly(bf.learn, "rows.csv", structure=[], missing=["?", "NA"]).network
    assert {name: len(v.states) for name, v in network.items()} == {
        "Kids": 2,
        "Größe": 2,
        "Pain": 2,
    }


@pytest.mark.parametrize(
    "rows",
    [
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS, index=[5, 3, 9]),
        pd.DataFrame(COLUMNS).astype("category"),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"Pain": pl.Categorical, "Größe": pl.Float32}),
    ],
)
def test_tables_in_memory(rows):
    assert scored(rows) == EXPECTED


def test_parquet_xlsx_and_folders():
    Path("parts").mkdir()
    pyarrow.parquet.write_table(pa.table(COLUMNS)[:2], "parts/a.parquet", row_group_size=1)
    pyarrow.parquet.write_table(pa.table(COLUMNS)[2:].select([2, 0, 1]), "parts/b.parquet")
    book = openpyxl.Workbook()
    for row in [["Patients"], [], list(COLUMNS), [], *zip(*COLUMNS.values())]:
        book.active.append(row)
    book.save("rows.xlsx")
    assert scored("parts") == scored("rows.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Pain,Kids\nNone,1\nTres,0\n", r"row 2, column Pain: 'Tres' .* did you mean 'Très'"),
        ("Größe\n11\n", "row 1, column Größe: '11' is not a number from 0 to 10"),
        ('Größe,Kids\n"1,250",1\n', "'1,250' has a mark that could be for thousands"),
        ("Größe;Kids\n1.250;1\n2,5;0\n", "'1.250' has a mark that could be for thousands"),
        ("Pain,Kids\nNone,1\nNone,1\nNone,1,7\n", "has 2 columns and a row has 3"),
        ("Pain,Kids\n1,None,1\n2,None,0\n", "header has 2 columns and the rows have 3"),
        ("Pain,Pain\nNone,None\n", "several columns for Pain"),
        ("a,b\n1,2\n", "no column named after a variable"),
        ("", "no header"),
    ],
)
def test_faults_are_named_and_the_output_is_left_alone(text, message):
    Path("rows.csv").write_text(text, "utf-8")
    Path("out.csv").write_text("old")
    with pytest.raises(bf.DataError, match=message):
        ENGINE.predict("rows.csv", "Class", out="out.csv")
    assert (Path("out.csv").read_text(), len(list(Path().iterdir()))) == ("old", 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["999.5", "1,000", "1,234.5", "2,000,000"],
        ["999,5", "1.000", "1.234,5", "2.000.000"],
        ["999,5", "1 000", "1\u202f234,5", "2\u00a0000\u00a0000"],
        ["999.5", "1'000", "1'234.5", "2'000'000"],
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_thousands_marks(cells, separator):
    bands = ["a", "b", "c", "d"]
    network = (
        bf.Network()
        .add("Pay", bands, [0.25] * 4, edges=[999, 1000, 1234, 1235, 3e6])
        .add("Band", bands, np.eye(4), parents=["Pay"])
    )
    Path("rows.csv").write_text(
        "".join(f'"{cell}"{separator}x\n' for cell in ["Pay", *cells]), "utf-8"
    )
    scores = bf.prepare(network, "clustering").predict("rows.csv", "Band")
    assert scores["predicted(Band)"].to_pylist() == bands


def test_learning_names_a_mark_that_nothing_settles():
    rows = {"Pay": [f"{1000 + 7 * row:,}" for row in range(30)], "B": list("pq") * 15}
    with pytest.warns(bf.BnframeWarning, match="Pay is not binned, since '1,000' has a mark"):
        bf.learn(rows, structure=[])


@pytest.mark.parametrize("label", ["Total", " TOTAL: ", "Grand total", "Average"])
def test_learning_names_a_row_of_totals(label):
    rows = {"City": [*["Oslo", "Rome"] * 5, label], "Cars": [*[1, 2] * 5, 15]}
    with pytest.warns(bf.BnframeWarning, match="under City.*sums up the others"):
        bf.learn(rows, structure=[])


def test_a_state_called_total_is_no_row_of_totals(recwarn):
    network = bf.learn({"Loss": ["partial", "total"] * 5}, structure=[]).network
    assert (network["Loss"].states, recwarn.list) == (("partial", "total"), [])


def save_sheets(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_learning_passes_over_cover_sheets_and_hidden_ones():
    save_sheets(
        "rows.xlsx",
        Cover=[["Survey"], ["Exported", "today"]],
        Hidden=[["X", "Y"], *[["p", "q"]] * 40],
        Data=[["A", "B"], *[["y", "n"], ["n", "y"]] * 10],
    )
    learnt = bf.learn("rows.xlsx")
    assert list(learnt.network) == ["A", "B"]
    assert "only the sheet 'Data' was read, and not 'Cover'" in learnt.notes


def test_prediction_reads_the_sheet_that_has_the_columns(burglary):
    save_sheets(
        "rows.xlsx",
        Log=[["Day", "Note"], *[["Monday", "quiet"]] * 40],
        Calls=[["JohnCalls", "MaryCalls", "Alarm", "Earthquake"], ["yes", "yes"]],
    )
    with pytest.warns(bf.BnframeWarning, match="sheet 'Calls' was read"):
        scores = bf.prepare(burglary, "clustering").predict("rows.xlsx", "Burglary")
    assert scores["P(Burglary=yes)"].to_pylist() == pytest.approx([0.284172], abs=1e-6)


def test_what_counts_as_missing_can_be_chosen():
    assert scored({"Pain": ["None", "odd"]}, missing=["None"], unknown="missing") == pytest.approx(
        [0.3, 0.3]
    )
    assert scored({"Größe": [1.0, 5.0]}, missing=["1"])[0] == pytest.approx(0.3)
    with pytest.raises(bf.DataError, match="'NA' is not a state"):
        scored({"Pain": ["NA"]}, missing=["-"])


def test_letter_case_is_not_guessed_where_it_tells_states_apart():
    engine = bf.prepare(
        bf.Network().add("Gene", ["AA", "Aa", "aa"], [0.5, 0.25, 0.25]).add("T", ["t"], [1])
    )
    assert engine.predict({"Gene": ["AA", " aa"]}, "T")[
        "log_evidence"
    ].to_pylist() == pytest.approx([-0.693147, -1.386294])
    with pytest.raises(bf.DataError, match="'aA' is not a state"):
        engine.predict({"Gene": ["aA"]}, "T")


@pytest.mark.parametrize("text", ["Kids,Pain,No\ftes\n", "Kids,Pain\n,\n,\n,,,\n"])
def test_a_header_with_nothing_under_it_gives_no_rows(text):
    Path("rows.csv").write_text(text)
    assert scored("rows.csv") == []


def test_a_sparse_column_with_too_many_digits_is_refused():
    row = "{" + "0" * 10 + "5 1}"
    Path("rows.arff").write_text(f"@relation r\n@attribute X real\n@data\n{row}\n")
    with pytest.raises(bf.DataError, match="with columns 0 to 0"):
        bf.learn("rows.arff")


def test_a_column_named_by_a_number_may_hold_an_infinite_one():
    Path("rows.csv").write_text("0,X\n1e999,a\n,b\n")
    assert "X" in quietly(bf.learn, "rows.csv", structure=[]).network
