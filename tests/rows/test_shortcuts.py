"""The quick ways through rows give what the general ways give."""

import csv
import io
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnframe as bf
from bnframe.querying import engine as engine_module
from bnframe.querying import forward, records
from bnframe.rows import delimited
from bnframe.rows.csv_output import encode_csv
from support import BURGLARY, posterior, quietly, told

NETWORK = bf.load(BURGLARY)
CELLS = st.sampled_from(["yes", "no", None, "", "?", "YES", " no", "maybe", True, 0, float("nan")])


def outcome(engine, rows):
    try:
        table, said = told(engine.predict, rows, "Burglary")
    except bf.BnframeError as error:
        return type(error), str(error)
    rounded = [
        {name: round(cell, 9) if isinstance(cell, float) else cell for name, cell in row.items()}
        for row in table.to_pylist()
    ]
    return table.schema, repr(rounded), said


@given(st.dictionaries(st.sampled_from(["Alarm", "johncalls", "MaryCalls", "id"]), CELLS))
def test_one_record_gives_the_table_and_notes_of_the_general_way(record):
    engine = bf.prepare(NETWORK, "clustering")
    with mock.patch.object(records, "_record_in", return_value=None):
        expected = outcome(engine, [record])
    assert outcome(engine, [record]) == expected


def test_a_plain_record_is_scored_without_reading_a_table():
    record = {"JohnCalls": "yes", "MaryCalls": "no"}
    engine = bf.prepare(NETWORK, "clustering")
    with mock.patch.object(engine_module.Dispatcher, "batch", side_effect=AssertionError):
        [row] = quietly(engine.predict, record, "Burglary").to_pylist()
    expected = posterior(NETWORK, "Burglary", evidence=record)["yes"]
    assert row["P(Burglary=yes)"] == pytest.approx(expected)


@pytest.mark.parametrize("piece_bytes", [7, 64, 301])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("title", ["", "Calls in May"])
@pytest.mark.parametrize("remark", ["née", "a, b", "one\ntwo,no,no\nthree"])
def test_a_file_reads_alike_wherever_it_is_cut(
    tmp_path, monkeypatch, piece_bytes, encoding, ending, title, remark
):
    rows = [["yes" if n % 3 else "no", "no", remark if n % 9 == 8 else f"r{n}"] for n in range(40)]
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if "\n" in remark else csv.QUOTE_MINIMAL
    writer = csv.writer(text, lineterminator=ending, quoting=quoting)
    writer.writerows([[title]] * bool(title) + [["JohnCalls", "MaryCalls", "remark"], *rows])
    path = tmp_path / "rows.csv"
    path.write_bytes(text.getvalue().rstrip().encode(encoding))

    monkeypatch.setattr(delimited, "_PIECE_BYTES", piece_bytes)
    table = quietly(bf.prepare(NETWORK, "clustering").predict, path, "Burglary")
    assert [list(row.values())[:3] for row in table.to_pylist()] == rows


def test_a_wide_file_is_read_whole_in_larger_pieces(tmp_path, monkeypatch):
    rows = [[f"{row}-{column}" for column in range(300)] for row in range(20)]
    path = tmp_path / "rows.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["JohnCalls", *(f"c{column}" for column in range(300))])
        writer.writerows(["yes", *row] for row in rows)

    cutting = mock.Mock(wraps=delimited._whole_lines)
    monkeypatch.setattr(delimited, "_whole_lines", cutting)
    monkeypatch.setattr(delimited, "_PIECE_BYTES", 2000)
    table = quietly(bf.prepare(NETWORK, "clustering").predict, path, "Burglary")
    assert [list(row.values())[1:301] for row in table.to_pylist()] == rows
    assert {call.args[1] for call in cutting.call_args_list} == {6000}


@given(st.lists(st.lists(st.sampled_from(["a", "bb", "é", None]), min_size=9, max_size=9)))
def test_columns_of_categories_are_written_as_the_csv_module_writes_them(rows):
    columns = [pa.array([row[n] for row in rows], pa.string()) for n in range(9)]
    columns = [column if n == 7 else column.dictionary_encode() for n, column in enumerate(columns)]
    names = [f"c{n}" for n in range(9)]
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([names, *rows])
    assert bytes(encode_csv(pa.record_batch(columns, names), ",", True)).decode() == (
        expected.getvalue()
    )


def test_the_sampling_kernel_draws_numpys_own_random_numbers():
    source, ends = np.random.SFC64(5), np.array([[0.1, 0.35, 0.9]])
    stream = source.state["state"]["state"]
    codes = np.empty((1, 5000), np.int8)
    thresholds = np.ceil(ends * forward.CHANCES).astype(np.uint64)
    forward.draw_from_table(codes, np.array([0]), np.array([4]), thresholds, stream)
    chances = np.random.Generator(source).random(5000)
    assert (codes[0] == np.searchsorted(ends[0], chances, side="right")).all()
    assert (stream == source.state["state"]["state"]).all()
