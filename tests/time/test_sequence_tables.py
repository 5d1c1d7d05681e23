"""Tables with a row for each step: their times, `predict`, `sample`, and the commands."""

import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnframe as bf
from dynamic_networks import UMBRELLA, hidden_markov_model, random_dynamic, unrolled
from support import quietly, told

SEEN = ["yes", "yes", "no", "yes"]


def rain(table, **keywords):
    scored, notes = told(bf.prepare(bf.load(UMBRELLA)).predict, table, "Rain", **keywords)
    return scored["P(Rain=yes)"].to_pylist(), notes


def smoothed(steps):
    """The rain at these steps, given `SEEN` at them."""
    flat = unrolled(bf.load(UMBRELLA), max(steps) + 1)
    answer = bf.query(flat, evidence={f"Umbrella[{s}]": each for s, each in zip(steps, SEEN)})
    return pytest.approx([answer[f"Rain[{step}]"]["yes"] for step in steps], abs=1e-12)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        ([7, 8, 10, 11], None),
        ([0.1, 0.2, 0.4, 0.5], "0.1"),
        (["2024-02-28", "2024-02-29", "2024-03-02", "2024-03-03"], "1 day"),
        (["2023-12-31", "2024-01-31", "2024-03-31", "2024-04-30"], "1 month"),
        (["2023-01-30", "2023-02-28", "2023-04-30", "2023-05-30"], "1 month"),
        (["2023-02-01", "2023-03-01", "2023-04-26", "2023-05-24"], "4 weeks"),
        (["2020-06-01", "2021-06-01", "2023-06-01", "2024-06-01"], "1 year"),
        (["2023-11", "2023-12", "2024-02", "2024-03"], "1 month"),
        ([202311, 202312, 202402, 202403], "1 month"),
        ([20240130, 20240131, 20240202, 20240203], "1 day"),
        (["2023Q3", "2023Q4", "2024Q2", "2024Q3"], "3 months"),
        (["Nov 2023", "Dec 2023", "Feb 2024", "Mar 2024"], "1 month"),
        (["30/1/2024", "31/1/2024", "2/2/2024", "3/2/2024"], "1 day"),
        (["1/30/24", "1/31/24", "2/2/24", "2/3/24"], "1 day"),
        (["01.02.2024", "02.02.2024", "04.02.2024", "05.02.2024"], "1 day"),
        (["2024/01/30", "2024/01/31", "2024/02/02", "2024/02/03"], "1 day"),
        (["30-Jan-24", "31-JAN-24", "2-feb-24", "3-Feb-24"], "1 day"),
        (["April 29, 2024", "April 30, 2024", "May 2, 2024", "May 3, 2024"], "1 day"),
        (
            ["1/30/2024 11:30 PM", "1/31/2024 12:00 AM", "1/31/2024 1:00 AM", "1/31/2024 1:30 AM"],
            "30 minutes",
        ),
        (["08:00", "09:00", "11:00", "12:00"], "1 hour"),
        (
            [
                "2024-03-30T09:00+01:00",
                "2024-03-31T09:00+02:00",
                "2024-04-02T09:00+02:00",
                "2024-04-03T09:00+02:00",
            ],
            "1 day",
        ),
        (
            pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Paris")[[0, 1, 3, 4]],
            "1 hour",
        ),
        ([datetime.date(2024, 1, day) for day in (1, 8, 22, 29)], "1 week"),
        (pd.period_range("2024-01", periods=5, freq="M")[[0, 1, 3, 4]], "1 month"),
    ],
)
def test_times_in_any_spelling_and_order_give_the_same_steps(times, step):
    order = [2, 0, 3, 1]
    frame = pd.DataFrame({"When": times, "Umbrella": SEEN}).iloc[order].reset_index(drop=True)
    frame.to_csv("rows.csv", index=False)
    for table in (frame, "rows.csv"):
        found, notes = rain(table, time="when")
        assert [found[order.index(row)] for row in range(4)] == smoothed([0, 1, 3, 4])
        assert "1 skipped time" in notes
        if isinstance(times[1], str):
            assert f"the first after {times[1]}:" in notes
        assert step is None or f"a step of When is {step}\n" in notes


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1, 2, 2, 3], "row 3, column t: the time 2 is repeated from row 2; .*`sequence`"),
        ([1, 2, None, 3], "row 3, column t is blank"),
        (["1", "2", "soon", "3"], "'soon', where its other times are numbers"),
        (["1/2/2024", "2/2/2024", "3/2/2024", "4/2/2024"], "the day or the month first"),
        (
            ["2024-01-01", "2024-01-02", "2024-02-30", "2024-03-01"],
            "'2024-02-30', which is neither",
        ),
        (
            ["2024-01-01", "2024-01-08", "2024-01-18", "2024-01-25"],
            "not a whole number of steps of 1 week",
        ),
        (["2024-01-01T00:00Z", "2024-01-02", "2024-01-03", "2024-01-04"], "some have none"),
        ([0, 1, 2, 10**12], "the limit is 10,000,000"),
        (["22:00", "23:00", "00:00", "01:00"], "could run past midnight"),
        (["12:00", "18:00", "00:00", "06:00"], "could run past midnight"),
        (["24-03-13", "24-03-14", "24-03-15", "24-03-16"], "the years in t are in doubt"),
        (["Nov-68", "Dec-68", "Jan-69", "Feb-69"], "the years in t are in doubt"),
        ([17 * 10**17 + 10**6 * i for i in range(4)], "too many digits"),
        (
            ["2024-01-01", "2024-01-08", "2024-01-15", "2024-01-21"],
            r"6 days, which is the least gap, from 2024-01-15 to 2024-01-21 \(row 4\)",
        ),
    ],
)
def test_bad_times_are_refused(times, message):
    columns = {"t": times, "Umbrella": SEEN}
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    for table in (columns, "rows.csv"):
        with pytest.raises(bf.BnframeError, match=message):
            rain(table, time="t")


def test_usual_columns_and_a_dated_index_are_taken_with_a_note():
    found, notes = rain({"Sequence": list("abab"), "Step": [0, 0, 1, 1], "Umbrella": SEEN})
    assert "Sequence was taken for `sequence`" in notes
    assert found == rain({"s": list("abab"), "Umbrella": SEEN}, sequence="s")[0]
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04", "2024-01-05"])
    assert rain(pd.DataFrame({"Umbrella": SEEN}, index=days))[0] == smoothed([0, 1, 3, 4])
    found, notes = rain({"patient": list("aabb"), "Umbrella": SEEN})
    assert found == smoothed([0, 1, 2, 3])
    assert "whatever is in patient" in notes


@pytest.mark.parametrize(
    "text", ["Umbrella\nyes\nyes\n\nno\nyes\n", "Umbrella,Rain\nyes,\nyes,\n,\nno,\nyes,\n"]
)
def test_a_blank_row_with_no_time_is_a_step_or_is_told_of(text):
    Path("rows.csv").write_text(text)
    found, notes = rain("rows.csv")
    if len(found) == 5:
        assert [found[step] for step in (0, 1, 3, 4)] == smoothed([0, 1, 3, 4])
    else:
        assert "no cell filled in: left out" in notes


@pytest.mark.parametrize("filtered", [False, True])
def test_many_sequences_in_any_order_are_each_scored_alone(filtered):
    network = random_dynamic(2, slices=3, static=2)
    frame = bf.sample(network, 3, steps=6).to_pandas().sample(frac=1, random_state=0)
    frame.loc[frame.index[::3], "D1"] = None
    frame.loc[frame["step"] != 2, "S1"] = None
    keys = {"time": "step", "sequence": "sequence", "filtered": filtered}
    scored = (
        bf.prepare(network).predict(frame.reset_index(drop=True), "D0", "S0", **keys).to_pandas()
    )
    assert scored["step"].tolist() == frame["step"].tolist()
    for _, rows in scored.groupby("sequence"):
        for row in rows.to_dict("records"):
            known = rows[rows["step"] <= row["step"]] if filtered else rows
            seen = {
                f"{n}[{r['step']}]": r[n] for r in known.to_dict("records") for n in ("D1", "D2")
            }
            seen["S1"] = next(iter(known["S1"].dropna()), None)
            answer = bf.query(unrolled(network, 6), evidence=seen)
            assert row["P(D0=a)"] == pytest.approx(answer[f"D0[{row['step']}]"]["a"], abs=1e-9)
            assert row["P(S0=a)"] == pytest.approx(answer["S0"]["a"], abs=1e-9)
            assert known["log_evidence"].sum() == pytest.approx(answer.log_evidence, abs=1e-9)


def test_an_impossible_sequence_spoils_no_other():
    network = hidden_markov_model([0.5, 0.5], [[1, 0], [0, 1]], [[1, 0], [0, 1]])
    table = {"run": [1, 1, 1, 2, 2], "Output": ["o0", "o1", "o1", "o1", None]}
    for filtered, first in ((False, None), (True, 1)):
        scored, notes = told(
            bf.prepare(network).predict, table, "State", sequence="run", filtered=filtered
        )
        assert scored["P(State=s0)"].to_pylist() == [first, None, None, 0, 0]
        assert "1 sequence with impossible evidence, first at row 2" in notes


def test_a_static_column_that_changes_and_a_row_for_a_whole_run_are_refused():
    engine = bf.prepare(random_dynamic(1))
    with pytest.raises(bf.DataError, match="S0 stands outside time, and yet row 2"):
        engine.predict({"S0": ["a", "b"]}, "D0")
    with pytest.raises(bf.DataError, match="a row for each step"):
        engine.predict({"D1[0]": ["a"]}, "D0")


def test_a_process_that_begins_late_delays_the_table_unless_its_times_forbid():
    network = random_dynamic(3, discrete=2)
    scored, notes = told(bf.prepare(network).predict, {"D1": ["a", "b"]}, "D0")
    answer = bf.query(network, evidence={"D1[1]": "a", "D1[2]": "b"})
    assert scored["P(D0=a)"][0].as_py() == pytest.approx(answer["D0[1]"]["a"])
    assert "taken for step 1" in notes
    with pytest.raises(bf.DataError, match="D1 begins at step 1"):
        bf.prepare(network).predict({"t": [0, 1], "D1": ["a", "b"]}, "D0", time="t")


@pytest.mark.parametrize("findings", [{"do": {"D1[2]": "b"}}, {"evidence": {"D0[3]": "a"}}])
def test_sampled_sequences_have_the_unrolled_networks_beliefs(findings):
    network = random_dynamic(6, discrete=2, continuous=1, slices=3)
    rows = bf.sample(network, 20_000, steps=5, **findings).to_pandas()
    expected = bf.query(unrolled(network, 5), **findings)
    assert rows.groupby("sequence")["S0"].nunique().max() == 1
    for step, at_step in rows.groupby("step"):
        for name in ("D0", "D1"):
            assert (at_step[name] == "a").mean() == pytest.approx(
                expected[f"{name}[{step}]"]["a"], abs=0.015
            )
        if step:
            number = expected[f"X0[{step}]"]
            assert at_step["X0"].mean() == pytest.approx(number.mean, abs=0.03 * number.sd)
        else:
            assert at_step["X0"].isna().all()


def test_the_commands_take_steps_and_tables(cli):
    Path("week.csv").write_text("Day;umbrella\n13/05/2024;yes\n14/05/2024;YES\n15/05/2024;\n")
    table = ["--observations", "week.csv", "--time", "Day"]
    run = cli("query", UMBRELLA, "Rain", *table, "--json")
    assert [round(each["yes"], 3) for each in run.json["marginals"].values()] == [
        0.883,
        0.883,
        0.653,
    ]
    assert "the time 13/05/2024 is step 0, and the last is " in run.err
    run = cli("query", UMBRELLA, "Rain[4]", *table, "--do", "Rain[3]=no", "--json")
    assert run.json["marginals"]["Rain[4]"]["yes"] == pytest.approx(0.3)
    run = cli("mpe", UMBRELLA, "Rain", *table, "-e", "Umbrella[2]=no", "--steps", 4, "--json")
    assert list(run.json["explanations"][0]["assignment"].values()) == ["yes", "yes", "no", "no"]
    assert (
        cli(
            "predict", UMBRELLA, "week.csv", "out.csv", "-t", "Rain", "--time", "Day", "--filtered"
        ).status
        == 0
    )
    assert pd.read_csv("out.csv")["P(Rain=yes)"].round(3).tolist() == [0.818, 0.883, 0.653]
    assert cli("sample", UMBRELLA, "runs.csv", "-n", 3, "--steps", 4).status == 0
    assert pd.read_csv("runs.csv")["step"].tolist() == [0, 1, 2, 3] * 3
    assert "with --steps" in cli("sample", UMBRELLA, "runs.csv", "-n", 3).err
    assert "predict takes many" in cli("query", UMBRELLA, "--observations", "runs.csv").err
    assert cli("info", UMBRELLA, "--json").json["slices"] == 2
    assert list(cli("show", UMBRELLA, "Rain", "--json").json["tables"]) == ["Rain[0]", "Rain[1]"]
    assert "Umbrella[5]=yes" in cli("explain", UMBRELLA, "Rain[3]", "-e", "Umbrella[5]=yes").out
    trials = cli("compare", UMBRELLA, "Rain[4]", "--json").json["backends"]
    assert all(each["error"] < 0.01 for each in trials)


def test_older_names_are_dynamic_only_with_steps(cli):
    older = bf.load(UMBRELLA).replace(dynamic=False)
    older = older.rename({name: name.replace("[0]", "0").replace("[1]", "t") for name in older})
    bf.save(older, "older.bif")
    assert "Raint" in cli("query", "older.bif").out
    run = cli("query", "older.bif", "Rain[3]", "-e", "Umbrella[2]=yes", "--steps", 4, "--json")
    assert run.json["marginals"]["Rain[3]"]["yes"] == pytest.approx(0.627, abs=1e-3)
    assert run.err.count("note: the network was taken as dynamic") == 1


def test_pictures_have_the_slices_or_the_beliefs_over_time(cli):
    pytest.importorskip("pygraphviz")
    network = bf.load(UMBRELLA)
    slices = bf.draw(network, evidence={"Umbrella[1]": "yes"}).render().decode()
    assert all(text in slices for text in ("step 0", "step 1 and on", "Rain[1]", "81.8%"))
    hybrid = random_dynamic(3, discrete=1, continuous=1).rename_states("D0", {"a": "<b>&"})
    findings = {"evidence": {"D0[2]": "b"}, "do": {"X0[3]": 1.0}}
    for steps in (4, 3000):
        plot = (
            quietly(bf.draw, hybrid, steps=steps, options={"samples": 40}, **findings)
            .render()
            .decode()
        )
        assert all(
            text in plot for text in ("&lt;b&gt;&amp;", "purple marks", "two standard", "100%")
        )
    assert cli("report", UMBRELLA, "a.html", "-e", "Umbrella[4]=yes").status == 0
    assert "steps run from left to right" in Path("a.html").read_text()


def test_a_band_of_the_timeline_is_as_high_as_its_probability():
    pytest.importorskip("pygraphviz")
    svg = bf.draw(
        bf.load(UMBRELLA), steps=3, around="Rain", evidence={"Umbrella[0]": "yes"}
    ).render()
    [points] = re.findall(rb'fill="#b9dff5"[^>]*points="([^"]*)"', svg)
    heights = np.array([float(point.split(b",")[1]) for point in points.split()])
    assert (heights[0] - heights[1:7:2]) / 84 == pytest.approx([0.182, 0.373, 0.449], abs=2e-3)


def test_durations_and_an_index_of_periods_are_times():
    hours = pd.DataFrame({"time": pd.to_timedelta([0, 1, 3, 4], "h"), "Umbrella": SEEN})
    months = pd.PeriodIndex(["2024-01", "2024-02", "2024-04", "2024-05"], freq="M")
    for table, step in ((hours, "1 hour"), (pd.DataFrame({"Umbrella": SEEN}, months), "1 month")):
        found, notes = rain(table)
        assert found == smoothed([0, 1, 3, 4])
        assert step in notes


def test_an_index_that_is_passed_over_is_told_of():
    found, notes = rain(pd.DataFrame({"Umbrella": SEEN}, index=[0, 1, 3, 4]))
    assert found == smoothed([0, 1, 2, 3])
    assert "whatever is in the index" in notes


def test_a_date_beside_a_time_is_not_chosen_between():
    table = {"Date": ["2024-01-01", "2024-01-02"], "Time": ["23:00", "00:00"], "Umbrella": SEEN[:2]}
    with pytest.raises(bf.DataError, match="could be those in Date or Time"):
        rain(table)


def test_a_stray_time_that_sets_the_step_is_warned_of():
    days = [*pd.date_range("2024-01-01", periods=20, freq="7D"), pd.Timestamp("2024-01-09")]
    _, notes = rain(pd.DataFrame({"date": days, "Umbrella": "yes"}))
    assert re.search(r"most steps have no row.* from 2024-01-08.* to 2024-01-09.*\(row 21\)", notes)
    _, notes = rain(pd.DataFrame({"date": days[:5] + days[8:20], "Umbrella": "yes"}))
    assert "most steps" not in notes


def test_a_step_in_other_units_is_told_of():
    network = bf.load(UMBRELLA).replace(properties={"time_step": "10 minutes"})
    _, notes = told(bf.prepare(network).predict, {"time": [0, 1], "Umbrella": SEEN[:2]}, "Rain")
    assert "step of 10 minutes was not used" in notes


@pytest.mark.parametrize("step", ["2", "0.1", "1 week"])
def test_a_learnt_network_reads_its_own_samples(step):
    plain = bf.load(UMBRELLA)
    network = plain.replace(properties={"time_step": step})
    found, expected = (
        quietly(bf.prepare(each).predict, bf.sample(each, 2, steps=4), "Rain")["P(Rain=yes)"]
        for each in (network, plain)
    )
    assert found == expected


def late_processes():
    network = bf.Network().add("A[0]", ["a", "b"], [0.3, 0.7])
    network = network.add("A[1]", ["a", "b"], [[0.9, 0.1], [0.2, 0.8]], parents=["A[0]"])
    network = network.add("B[1]", ["a", "b"], [[0.6, 0.4], [0.1, 0.9]], parents=["A[1]"])
    return network.add("X[1]", (), bf.gaussian(5, sd=1)).as_dynamic()


@pytest.mark.parametrize("backend", ["auto", "sampling"])
def test_a_process_has_no_belief_before_it_begins(backend):
    engine = bf.prepare(late_processes(), backend)
    first, second = quietly(engine.predict, {"A": ["a", "b"]}, "B", "X").to_pylist()
    assert {name for name, cell in first.items() if cell is not None} == {"A", "log_evidence"}
    assert (second["P(B=a)"], second["predicted(X)"]) == pytest.approx((0.1, 5), abs=0.03)
    assert quietly(engine.predict, pd.DataFrame({"A": ["a"]})[:0], "B", "X").num_rows == 0


def test_a_run_must_reach_the_process_that_is_asked_about():
    engine = bf.prepare(late_processes())
    assert list(engine.query("B", evidence={"A[0]": "a"})) == ["B[1]"]
    with pytest.raises(bf.OptionError, match="needs step 1"):
        engine.mpe("B", steps=1)


@pytest.mark.parametrize("seed", range(4))
def test_filtered_rows_use_no_static_value_from_a_later_row(seed):
    network = random_dynamic(seed, discrete=2, static=2)
    rows = bf.sample(network, 1, steps=4, seed=seed).select(["S0", "S1", "D0"]).to_pylist()
    rows[0]["S0"] = rows[1]["S0"] = rows[0]["S1"] = rows[3]["S1"] = None
    engine = bf.prepare(network)
    stream, scored = engine.filter(), quietly(engine.predict, rows, "D1", filtered=True)
    expected = [stream.update(row).marginals.get("D1", {}).get("a") for row in rows]
    assert scored["P(D1=a)"].to_pylist() == pytest.approx(expected, abs=1e-12)
    assert sum(scored["log_evidence"].to_pylist()) == pytest.approx(stream.log_evidence)


def test_a_long_timeline_keeps_a_spike_in_sight():
    pytest.importorskip("pygraphviz")
    network = hidden_markov_model([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], ([0, 2], [1, 1]))
    readings = [{"Output": 40.0 if step == 700 else 0.0} for step in range(1500)]
    svg = bf.draw(network, evidence=readings, around="Output").render("svg").decode()
    assert ">40</text>" in svg
    assert "neighbouring steps are averaged" in svg


def test_a_row_with_only_a_later_time_is_a_forecast_and_steps_is_not(cli):
    Path("days.csv").write_text("Day,Umbrella\n2024-03-04,yes\n2024-03-05,yes\n2024-03-08,\n")
    run = cli("predict", UMBRELLA, "days.csv", "o.csv", "-t", "Rain", "--time", "Day")
    assert "--steps" not in run.err
    # The belief of 0.883 on the second day comes 60% nearer to a half on each of three more.
    assert pd.read_csv("o.csv")["P(Rain=yes)"][2] == pytest.approx(0.5 + 0.383357 * 0.4**3)
    run = cli("impute", UMBRELLA, "days.csv", "o.csv", "--time", "Day", "--steps", "9")
    assert "and not --steps; to forecast, add a row" in run.err


def test_a_query_on_several_sequences_names_no_flag_that_it_lacks(cli):
    Path("days.csv").write_text("Day,Umbrella\n1,yes\n2,no\n1,no\n2,no\n")
    run = cli("query", UMBRELLA, "--observations", "days.csv", "--time", "Day")
    assert run.err.endswith("The findings of a question are one sequence; predict takes many\n")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%d %b %y"])
def test_a_static_network_of_dated_rows_comes_with_a_note(spelling):
    days = list(pd.date_range("2024-01-01", periods=15).strftime(spelling))
    _, said = told(bf.learn, {"Day": days * 4, "Umbrella": SEEN * 15})
    assert "each of the 15 dates in Day became a state" in said
