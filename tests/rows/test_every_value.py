"""Every value and row of a table arrives, in whatever form the table comes."""

import datetime
import itertools
import math
from collections import Counter, namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnframe as bf
from small_tables import DAY, PAIR, RAW, SHOP, save_csv, save_xlsx, shares
from support import quietly, told

CODES = [
    *["1.1", "1.10", "01", "1", "1.0", "2E1", "20", "-0", "0", "1,5", "1.5", "1e400"],
    *["9007199254740992", "9007199254740993", "12345678901234567890", "12345678901234567891"],
    *["a", "A", "a b", 'say "no"', "x,y", "two\nlines", "_x000D_", "=1+1", "None", "NULL", "é"],
]
KINDS = {
    "words": ["red", "dark green", "None", "é", "x,y"],
    "counts": [0, 1, 2, 10, -3],
    "fractions": [0.5, 1.25, 2.0, -0.125],
    "mixed": [0, 1, 2, "3+"],
    "days": [DAY, DAY + datetime.timedelta(200)],
    "moments": [DAY, DAY + datetime.timedelta(hours=9, minutes=30)],
    "measures": [round(0.37 * k + 0.01, 2) for k in range(40)],
}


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
    with pytest.warns(bf.BnframeWarning, match=r"`categorical=\['code'\]`"):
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


def test_a_no_break_space_is_a_space():
    with pytest.warns(bf.BnframeWarning, match="taken as one"):
        assert (
            len(bf.learn({"city": ["La Paz", "La\u00a0Paz", "Oslo"]}).network["city"].states) == 2
        )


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
        assert "`header_row`" in told(bf.learn, path)[1]
        assert list(bf.learn(path, header_row=2).network)[:2] == SHOP[0]


def test_numbers_with_a_unit_are_named():
    with pytest.warns(bf.BnframeWarning, match="its numbers have a unit, as in '0%'"):
        bf.learn({"rate": [f"{k}%" for k in range(20)] * 3})
