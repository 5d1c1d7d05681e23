"""Every value and row of a table arrives, in whatever form the table comes."""

import csv
import datetime
import itertools
import math
import warnings
import zipfile
from collections import Counter, namedtuple
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.worksheet.datavalidation import DataValidation

import bnframe as bf
from support import quietly, told

RAW = {"structure": [], "options": {"smoothing": 0}}
SHOP = [["colour", "size"], *[["red", "big"], ["green", "small"]] * 10]
PAIR = (
    bf.Network()
    .add("Fault", ["yes", "no"], [0.2, 0.8])
    .add("Alarm", ["yes", "no"], [[0.9, 0.1], [0.1, 0.9]], parents=["Fault"])
)
CODES = [
    *["1.1", "1.10", "01", "1", "1.0", "2E1", "20", "-0", "0", "1,5", "1.5", "1e400"],
    *["9007199254740992", "9007199254740993", "12345678901234567890", "12345678901234567891"],
    *["a", "A", "a b", 'say "no"', "x,y", "two\nlines", "_x000D_", "=1+1", "None", "NULL", "é"],
]
DAY = datetime.datetime(2024, 3, 1)
KINDS = {
    "words": ["red", "dark green", "None", "é", "x,y"],
    "counts": [0, 1, 2, 10, -3],
    "fractions": [0.5, 1.25, 2.0, -0.125],
    "mixed": [0, 1, 2, "3+"],
    "days": [DAY, DAY + datetime.timedelta(200)],
    "moments": [DAY, DAY + datetime.timedelta(hours=9, minutes=30)],
    "measures": [round(0.37 * k + 0.01, 2) for k in range(40)],
}


def save_csv(rows, path="t.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def save_xlsx(rows, merge=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as old:
        contents = {name: old.read(name) for name in old.namelist()}
    contents[member] = change(contents.get(member))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in contents.items():
            new.writestr(name, content)


def shares(result, name):
    return dict(zip(result.network[name].states, result.network.table(name).tolist()))


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(CODES), min_size=1, max_size=6, unique=True),
    st.sampled_from(["csv", "xlsx", "parquet", "records"]),
    st.booleans(),
)
def test_every_distinct_value_and_row_arrives_or_is_spoken_of(codes, form, alone):
    cells = [code for place, code in enumerate(codes) for _ in range(place + 3)]
    columns = {"code": cells} | ({} if alone else {"kind": ["k"] * len(cells)})
    rows = pa.table(columns).to_pylist()
    if form == "csv":
        rows = save_csv([list(columns), *zip(*(map(_as_saved, own) for own in columns.values()))])
    elif form == "xlsx":
        sink = bf.prepare(bf.Network().add("code", codes, [1 / len(codes)] * len(codes)))
        quietly(sink.predict, rows, out=(rows := "t.xlsx"))
    elif form == "parquet":
        pyarrow.parquet.write_table(pa.table(columns), rows := "t.parquet")

    result, said = told(bf.learn, rows, **RAW)
    assert result.rows == len(cells)
    assert [
        code for code in codes if code not in result.network["code"].states and code not in said
    ] == []
    exact = quietly(bf.learn, rows, categorical="code", **RAW)
    assert shares(exact, "code") == pytest.approx(
        {c: n / len(cells) for c, n in Counter(cells).items()}
    )


def _as_saved(cell):
    return f"'{cell}" if cell.startswith("=") else cell


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=2, max_size=4, unique=True), st.integers(0, 99)
)
def test_the_same_table_in_every_form_gives_the_same_network(names, seed):
    generator = np.random.default_rng(seed)
    cause, columns = generator.integers(0, 40, 120), {}
    for name in names:
        places = np.where(generator.random(120) < 0.7, cause, generator.integers(0, 40, 120))
        columns[name] = [KINDS[name][place * len(KINDS[name]) // 40] for place in places]
    columns[names[0]] = [None if row % 7 == 0 else c for row, c in enumerate(columns[names[0]])]
    lines = [names, *zip(*columns.values())]
    texts = [[_as_typed(cell) for cell in line] for line in lines]
    typed = {
        n: [c if c is None else str(c) for c in own] if n == "mixed" else own
        for n, own in columns.items()
    }
    pyarrow.parquet.write_table(pa.table(typed), "t.parquet")
    frame = pd.DataFrame(columns)
    records = frame.to_dict("records")
    Row = namedtuple("Row", names)
    forms = [
        *(save_csv(texts), save_xlsx(lines), "t.parquet"),
        *(frame, frame.convert_dtypes(), pl.DataFrame(typed), pl.LazyFrame(typed), pa.table(typed)),
        *(columns, records, iter(records), [Row(**record) for record in records]),
        [{key: cell for key, cell in zip(names, line) if cell is not None} for line in lines[1:]],
    ]
    structure = list(itertools.pairwise(names))
    first, *others = (quietly(bf.learn, form, structure=structure) for form in forms)
    for other in others:
        assert (other.rows, bf.diff(first.network, other.network).differences) == (120, [])


def _as_typed(cell):
    if isinstance(cell, float):
        return f"{cell:g}"
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.datetime) else cell


def test_codes_are_kept_apart_with_a_warning_and_merged_on_request():
    rows = {"code": ["1.1", "1.10", "7"] * 4}
    with pytest.warns(bf.BnframeWarning, match=r"kept apart, as codes: 1\.1 and 1\.10"):
        assert bf.learn(rows).network["code"].states == ("1.1", "1.10", "7")
    assert list(shares(bf.learn(rows, numeric="code", **RAW), "code").values()) == [2 / 3, 1 / 3]


@pytest.mark.parametrize(
    "codes", [[f"{k:02}" for k in range(1, 13)], [f"1.{k}" for k in range(1, 15)]]
)
def test_what_looks_like_codes_is_not_binned_in_silence(codes):
    with pytest.warns(bf.BnframeWarning, match="--categorical code"):
        assert bf.learn({"code": codes * 5}).network["code"].edges


def test_long_whole_numbers_keep_their_last_digit():
    codes = [2**60 + k for k in range(15)]
    assert bf.learn({"code": codes * 5}).network["code"].states == tuple(map(str, codes))


def test_predict_says_when_it_takes_a_code_for_a_number():
    engine = bf.prepare(bf.Network().add("code", ["1", "2"], [0.25, 0.75]).add("T", ["t"], [1]))
    with pytest.warns(bf.BnframeWarning, match="'01' was taken for the state '1'"):
        engine.predict({"code": ["01"]}, "T")
    with pytest.raises(bf.DataError, match="'01' is not a state"):
        engine.predict({"code": ["01"]}, "T", categorical=["code"])
    scores = engine.predict({"code": ["01"]}, "T", numeric=["code"])
    assert scores["log_evidence"].to_pylist() == [math.log(0.25)]


@pytest.mark.parametrize(
    "stray",
    ['red,"big', '"red,big', 'red,"big\nred,big\ngreen,"small'],
    ids=["last", "first", "two"],
)
@pytest.mark.parametrize("before", [20, 600_000])
def test_a_quote_that_swallows_rows_is_refused_at_its_line(stray, before):
    rows = "red,big\n" * before
    Path("t.csv").write_text(f"colour,size\n{rows}{stray}\n{rows}")
    with pytest.raises(bf.DataError, match=f"line {before + 2:,} opens a quote"):
        bf.learn("t.csv")


def test_a_cell_may_span_lines_but_not_hide_rows():
    save_csv([*SHOP, ["red", "big\nand tall"]])
    assert bf.learn("t.csv").rows == 21
    save_csv([*SHOP, ["red", "big\nred,big\n# a comment\ngreen,small"]])
    with pytest.warns(bf.BnframeWarning, match="1 row with a quoted cell over several lines"):
        bf.learn("t.csv")


def test_no_row_is_lost_or_repeated_where_the_slow_reader_takes_over():
    rows = "".join(f"{number},yes\n\n" for number in range(500_000))
    Path("t.csv").write_text(f'id,Alarm\n{rows}  \n"x\ny",no\n')
    ids = bf.prepare(PAIR, "circuit").predict("t.csv", "Fault")["id"].to_pylist()
    assert ids == [*map(str, range(500_000)), "x\ny"]


def test_a_late_row_in_another_encoding_gets_one_line(cli):
    Path("t.csv").write_bytes(b"a,b\n" + b"red,big\n" * 600_000 + b"caf\xe9,big,extra\n")
    run = cli("learn", "t.csv", "m.bif")
    assert (run.status, run.err.count("\n"), "--encoding" in run.err) == (1, 1, True)


@pytest.mark.parametrize(
    "text", ["Alarm\nyes\n\nno\n", "Alarm\nyes\n\nno\n\n\n", 'Alarm\nyes\n""\nno']
)
def test_a_blank_row_of_one_column_is_a_missing_cell(text):
    Path("t.csv").write_text(text)
    for path in ("t.csv", save_xlsx([["Alarm"], ["yes"], [None], ["no"]])):
        scores = quietly(bf.prepare(PAIR).predict, path, "Fault")
        assert scores["P(Fault=yes)"].to_pylist() == pytest.approx([9 / 13, 0.2, 1 / 37])


def test_merged_cells_have_their_value_in_every_row_but_a_merged_title_does_not():
    rows = [["Sales"], ["region", "size"], ["north", "big"], *[[None, "big"]] * 3, ["south", "big"]]
    result = bf.learn(save_xlsx(rows, merge=["A1:B1", "A3:A6"]), **RAW)
    assert shares(result, "region") == {"north": 0.8, "south": 0.2}
    assert any("merged" in note for note in result.notes)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("=A2", "formula with no saved value, first in B22"), ("#DIV/0!", "1 cell with an error")],
)
def test_a_cell_with_no_value_is_missing_with_a_warning(cell, message):
    with pytest.warns(bf.BnframeWarning, match=message):
        result = bf.learn(save_xlsx([*SHOP, ["red", cell]]))
    assert (result.rows, result.network["size"].states) == (21, ("big", "small"))


def test_a_formula_gives_its_saved_value():
    save_xlsx([*SHOP, ["red", "=A2"], ["red", "=A3"]])
    saved = {b"B22": b"<f>A2</f><v>huge</v>", b"B23": b"<f>A3</f><v></v>"}

    def calculate(xml):
        for cell, content in saved.items():
            start = xml.index(b'<c r="' + cell)
            xml = (
                xml[:start]
                + b'<c r="%s" t="str">%s' % (cell, content)
                + xml[xml.index(b"</c>", start) :]
            )
        return xml

    rewrite("t.xlsx", "xl/worksheets/sheet1.xml", calculate)
    assert bf.learn("t.xlsx").network["size"].states == ("big", "huge", "small")


def test_escapes_in_a_workbook_are_the_characters_that_they_stand_for():
    rows = [["size_x000D_"], ["big_x000D_"], ["big"], ["a_x0020_b"], ["a_x005F_x0020_b"]]
    assert bf.learn(save_xlsx(rows)).network["size"].states == ("a b", "a_x0020_b", "big")


def test_openpyxl_is_not_heard():
    book = openpyxl.load_workbook(save_xlsx(SHOP))
    book.active.add_data_validation(DataValidation(type="list", formula1='"a,b"', sqref="A2"))
    book.save("t.xlsx")
    extension = b'<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}"/></extLst></worksheet>'
    rewrite("t.xlsx", "xl/worksheets/sheet1.xml", lambda x: x.replace(b"</worksheet>", extension))
    with pytest.warns(UserWarning, match="Data Validation"):
        openpyxl.load_workbook("t.xlsx")
    with warnings.catch_warnings(action="error"):
        assert bf.learn("t.xlsx").rows == 20


def test_a_damaged_workbook_is_an_error_of_ours():
    content = Path(save_xlsx(SHOP * 20)).read_bytes()
    refusals = 0
    for place in range(40, len(content), 97):
        Path("t.xlsx").write_bytes(content[:place] + b"\xff" * 4 + content[place + 4 :])
        try:
            assert quietly(bf.learn, "t.xlsx", structure=[]).rows == 419
        except (bf.DataError, bf.TooLargeError):  # the latter if a size is what was damaged
            refusals += 1
    assert refusals > 10


INDEXES = {
    "unnamed": (pd.Index([37 * k % 101 for k in range(40)]), ["index"]),
    "named": (pd.Index([f"p{k // 2}" for k in range(40)], name="patient"), ["patient"]),
    "range": (pd.RangeIndex(100, 140, name="n"), ["n"]),
    "levels": (
        pd.MultiIndex.from_product([list("ab"), range(20)], names=["site", "n"]),
        ["site", "n"],
    ),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet"])
def test_an_index_is_not_learnt_and_not_lost(index, form):
    labels, names = INDEXES[index]
    rows = frame = bf.sample(PAIR, 40).to_pandas().set_axis(labels)
    if form == "arrow":
        rows = pa.table(frame)
    elif form == "parquet":
        frame.to_parquet(rows := "t.parquet")
    assert list(bf.learn(rows).network) == list(PAIR)
    scores = bf.prepare(PAIR).predict(rows, "Fault")
    kept = scores.select(range(2, 2 + len(names))).to_pydict().values()
    assert list(kept) == [list(labels.get_level_values(k)) for k in range(len(names))]


def test_an_index_is_learnt_when_it_is_asked_for_or_is_all_there_is():
    frame = bf.sample(PAIR, 200).to_pandas()
    plain = bf.learn(frame, structure=PAIR).network
    assert bf.learn(frame.set_index("Fault"), structure=PAIR).network == plain
    assert "Fault" in bf.learn(frame.set_index("Fault"), class_variable="Fault").network
    counts = frame.value_counts().to_frame("n")
    for rows in (counts, counts.reset_index("Alarm")):
        learnt = bf.learn(rows, weights=rows["n"]).network
        assert (set(learnt), len(learnt.arcs)) == (set(PAIR), 1)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"Fault" "Alarm"', '"{}" "{}" "{}"'),
        ("Fault\tAlarm", "{}\t{}\t{}"),
        ('"Fault","Alarm"', '"{}","{}","{}"'),
        ("    Fault Alarm", "{:<3} {:>5} {:>5}"),
        ("rownames,Fault,Alarm", "{},{},{}"),
        ("Unnamed: 0,Fault,Alarm", "{},{},{}"),
    ],
)
def test_row_names_as_r_and_pandas_write_them(header, row):
    frame = bf.sample(PAIR, 40).to_pandas().astype(str).set_axis(INDEXES["unnamed"][0])
    Path("t.txt").write_text("\n".join([header, *(row.format(*r) for r in frame.itertuples())]))
    assert bf.learn("t.txt").network == bf.learn(frame).network
    scores = quietly(bf.prepare(PAIR).predict, "t.txt", "Fault")
    assert scores[0].to_pylist() == list(map(str, frame.index))


def test_partitions_are_columns():
    frame = bf.sample(PAIR, 200).to_pandas().astype(object)
    frame["where it is"] = ["a/b", "c d", None, "a/b"] * 50
    frame.to_parquet("parts", partition_cols=["where it is", "Fault"])
    arcs = [("Fault", "Alarm")]
    assert not bf.diff(*(bf.learn(rows, structure=arcs).network for rows in ("parts", frame)))


COLUMNS = {
    "intervals": pd.cut([5, 30, 70] * 8, [0, 18, 65, 99]),
    "bare intervals": pd.IntervalIndex.from_breaks([0, 1, 2, 3])[[0, 1, 2] * 8],
    "periods": pd.period_range("2024-01", periods=3, freq="M")[[0, 1, 2] * 8],
    "durations": pd.to_timedelta([1, 90, 3000] * 8, unit="min"),
    "zoned times": pd.date_range("2024-01-01", periods=3, tz="Europe/Oslo")[[0, 1, 2] * 8],
    "times": [datetime.time(9), datetime.time(9, 30), datetime.time(0)] * 8,
    "halves": np.array([0.5, -0.0, 2] * 8, np.float16),
    "dates and times": [DAY.date(), DAY.replace(hour=9), DAY.replace(hour=10)] * 8,
    "booleans and numbers": [True, 1.5, 2] * 8,
    "mixed categories": pd.Categorical([1, 2, "3+"] * 8),
    "sparse": pd.arrays.SparseArray([0, 1, 2] * 8),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_type_of_column_is_learnt_scored_queried_and_written(kind):
    rows = pd.DataFrame({"x": COLUMNS[kind], "kind": list("abc") * 8})
    engine = bf.prepare(bf.learn(rows).network)
    assert len(engine.network["x"].states) == 3
    for out in ("t.csv", "t.xlsx", "t.parquet"):
        engine.predict(rows, "kind", out=out)
        assert (
            quietly(engine.predict, out, "kind")["predicted(kind)"].to_pylist() == list("abc") * 8
        )
    for cell, state in zip(rows["x"], "abc"):
        assert engine.query("kind", evidence={"x": cell})["kind"][state] > 0.9


def test_many_durations_are_binned_in_seconds():
    waits = pd.Series(pd.to_timedelta(np.arange(100) % 50, unit="min"))
    network = quietly(bf.learn, {"wait": waits}).network
    assert network["wait"].edges[1:-1] == (600, 1200, 1800, 2400)
    assert bf.query(network, evidence={"wait": waits[25]})["wait"]["1200_to_1800"] == 1


def test_rows_with_no_names_are_numbered_or_take_a_networks():
    cells = [["yes", "yes"], ["no", "no"]] * 10
    for rows in (cells, np.array(cells), pd.DataFrame(cells)):
        assert bf.learn(rows, class_variable=1).network.arcs == [("1", "0")]
    assert list(bf.learn(SHOP, header_row=1).network) == SHOP[0]
    with pytest.warns(bf.BnframeWarning, match="taken to be Fault, Alarm, in that order"):
        scores = bf.prepare(PAIR).predict(np.array(cells[:1]), "Fault")
    assert scores["P(Fault=yes)"].to_pylist() == pytest.approx([9 / 13])


def test_other_containers():
    record, engine = {"Alarm": "yes"}, bf.prepare(PAIR)
    structured = np.array([("yes",)], [("Alarm", "U3")])
    for rows in (
        record,
        [make_dataclass("Row", ["Alarm"])("yes")],
        structured,
        pd.Series(["yes"], name="Alarm"),
    ):
        assert engine.predict(rows, "Fault")["P(Fault=yes)"].to_pylist() == pytest.approx([9 / 13])
    aligned = {"id": pd.Series([1, 2], ["p", "q"]), "Alarm": pd.Series(["no", "yes"], ["q", "p"])}
    assert engine.predict(aligned, "Fault")["Alarm"].to_pylist() == ["yes", "no"]


@pytest.mark.parametrize(
    "rows",
    [7, None, [1, 2], [[1], [1, 2]], {"a": [1], "b": [1, 2]}, {"a": [[1]]}, [{"a": 1}, 2], []],
)
def test_what_is_no_table_is_an_error_of_ours(rows):
    with pytest.raises(bf.DataError):
        bf.learn(rows)


def test_a_no_break_space_is_a_space():
    with pytest.warns(bf.BnframeWarning, match="taken as one"):
        assert (
            len(bf.learn({"city": ["La Paz", "La\u00a0Paz", "Oslo"]}).network["city"].states) == 2
        )


def test_the_scores_of_chunks_can_be_joined_and_keep_their_rows_numbers():
    frame = bf.sample(PAIR, 40).to_pandas()
    first, second = (bf.prepare(PAIR).predict(rows, "Fault") for rows in (frame[:9], frame[9:]))
    assert len(pa.concat_tables([first, second]).to_pandas()) == 40
    assert list(second.to_pandas().index) == list(range(9, 40))


def test_a_column_that_the_first_part_lacks_is_named():
    Path("parts").mkdir()
    save_csv(SHOP, "parts/1.csv")
    save_csv([[*SHOP[0], "price"], ["red", "big", "low"]], "parts/2.csv")
    with pytest.warns(bf.BnframeWarning, match="left out price: only some parts have it"):
        bf.learn("parts")


def test_a_header_of_two_rows_is_named():
    for path in (
        save_csv([["Item", "Fit"], *SHOP, *SHOP[1:]]),
        save_xlsx([["Item", None, "Sale"], [*SHOP[0], "sold"], ["red", "big", "y"]], ["A1:B1"]),
    ):
        assert "--header-row" in told(bf.learn, path)[1]
        assert list(bf.learn(path, header_row=2).network)[:2] == SHOP[0]


def test_numbers_with_a_unit_are_named():
    with pytest.warns(bf.BnframeWarning, match="its numbers have a unit, as in '0%'"):
        bf.learn({"rate": [f"{k}%" for k in range(20)] * 3})
