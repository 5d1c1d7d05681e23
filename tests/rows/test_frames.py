"""Tables from pandas and its like: their indexes, partitions, column types and containers."""

import datetime
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import bnframe as bf
from small_tables import DAY, PAIR, SHOP
from support import quietly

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


def test_the_scores_of_chunks_can_be_joined_and_keep_their_rows_numbers():
    frame = bf.sample(PAIR, 40).to_pandas()
    first, second = (bf.prepare(PAIR).predict(rows, "Fault") for rows in (frame[:9], frame[9:]))
    assert len(pa.concat_tables([first, second]).to_pandas()) == 40
    assert list(second.to_pandas().index) == list(range(9, 40))
