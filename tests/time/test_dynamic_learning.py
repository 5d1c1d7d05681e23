"""Learning from sequences."""

import numpy as np
import pandas as pd
import pytest

import bnframe as bf
from dynamic_networks import UMBRELLA, hidden_markov_model, random_dynamic, split, unrolled
from support import corpus, quietly, told

KEYS = {"time": "step", "sequence": "sequence"}
EXACTLY = {"smoothing": 0}


def between_steps(network):
    """The arcs into the last slice from earlier ones, as parent, lag and child."""
    last = max(split(name)[1] or 0 for name in network)
    ends = [(*split(parent), *split(child)) for parent, child in network.arcs]
    return {(a, last - at, b) for a, at, b, step in ends if step == last and at not in (None, last)}


def frame_of(network, sequences, steps, seed=0):
    return bf.sample(network, sequences, steps=steps, seed=seed).to_pandas()


def log_likelihood_by_unrolling(network, frame):
    total = 0
    for _, rows in frame.groupby("sequence"):
        seen = {}
        for row in rows.to_dict("records"):
            for name in row.keys() - {"step", "sequence"}:
                if not pd.isna(row[name]):
                    seen[name if name in network else f"{name}[{row['step']}]"] = row[name]
        total += bf.query(
            unrolled(network, int(rows["step"].max()) + 1), evidence=seen
        ).log_evidence
    return total


@pytest.mark.parametrize(
    ("file", "lags"),
    [
        ("clinic.xdsl", 1),
        ("hugin-clones.oobn", 1),
        ("genie-latch.xdsl", 1),
        ("second-order.xdsl", 2),
        ("pyagrum-two-slices.bif", 1),
        ("pyagrum-three-slices.jgum", 3),
    ],
)
def test_the_true_arcs_between_steps_are_found(file, lags):
    truth = quietly(quietly(bf.load, corpus("dynamic") / file).as_dynamic)
    rows = frame_of(truth, 200, 100).sample(frac=1, random_state=0).reset_index(drop=True)
    learnt = bf.learn(rows, lags=lags, **KEYS)
    assert between_steps(learnt.network) == between_steps(truth)
    static = [name for name in truth if split(name)[1] is None]
    assert [name for name in learnt.network if split(name)[1] is None] == static


@pytest.mark.parametrize("blanks", [0, 0.03, 0.2])
def test_arcs_within_and_between_steps_are_found_with_gaps_too(blanks):
    truth = bf.load(UMBRELLA)
    rows = frame_of(truth, 200, 100)
    generator = np.random.default_rng(0)
    for name in ("Rain", "Umbrella"):
        rows.loc[generator.random(len(rows)) < blanks, name] = None
    learnt = bf.learn(rows, **KEYS)
    assert not bf.diff(learnt.network, truth, tolerance=0.08)
    assert learnt.network.table("Rain[1]")[0, 0] == pytest.approx(0.7, abs=0.015)


def test_no_transition_is_counted_across_two_sequences():
    rows = {"who": list("ababa"), "t": [0, 5, 1, 6, 2], "X": list("ppqqq")}
    learnt = bf.learn(rows, time="t", sequence="who", structure="X[0] -> X[1]", options=EXACTLY)
    assert learnt.network.table("X[0]").tolist() == [1, 0]
    assert learnt.network.table("X[1]").tolist() == [[0, 1], [0, 1]]
    assert (learnt.rows, learnt.log_likelihood) == (5, 0)


def test_a_table_with_the_same_parents_is_counted_over_all_steps():
    rows = frame_of(bf.load(UMBRELLA), 30, 4)
    learnt = bf.learn(rows, structure=["Rain -> Rain", "Rain -> Umbrella"], options=EXACTLY, **KEYS)
    share = (rows[rows["Rain"] == "yes"]["Umbrella"] == "yes").mean()
    for name in ("Umbrella[0]", "Umbrella[1]"):
        answer = bf.query(learnt.network, name, evidence={name.replace("Umbrella", "Rain"): "yes"})
        assert answer[name]["yes"] == pytest.approx(share)
    assert learnt.log_likelihood == pytest.approx(log_likelihood_by_unrolling(learnt.network, rows))
    assert learnt.score == pytest.approx(learnt.log_likelihood - 5 * np.log(120) / 2)


def test_a_skipped_time_is_a_step_with_nothing_seen():
    rows = frame_of(bf.load(UMBRELLA), 20, 30)
    is_skipped = rows["step"].isin([3, 4, 17])
    blanked = rows.copy()
    blanked.loc[is_skipped, ["Rain", "Umbrella"]] = None
    skipped, notes = told(bf.learn, rows[~is_skipped], structure=UMBRELLA, **KEYS)
    assert "60 skipped times" in notes
    assert not bf.diff(skipped.network, bf.learn(blanked, structure=UMBRELLA, **KEYS).network)


@pytest.mark.parametrize("learner", ["em", "gradient"])
@pytest.mark.parametrize("seed", range(3))
def test_em_reaches_a_maximum_of_the_unrolled_likelihood(seed, learner):
    truth = random_dynamic(seed, discrete=2, slices=2 + seed % 2)
    rows = frame_of(truth, 12, 6, seed)
    for name in ("D0", "D1"):
        rows.loc[rows.sample(frac=0.25, random_state=len(name) + seed).index, name] = None
    learnt = quietly(bf.learn, rows, structure=truth, learner=learner, options=EXACTLY, **KEYS)
    assert learnt.log_likelihood == pytest.approx(log_likelihood_by_unrolling(learnt.network, rows))
    assert learnt.log_likelihood > log_likelihood_by_unrolling(truth, rows)
    assert min(np.diff(learnt.trace)) > -1e-9


def test_a_hidden_variable_alone_makes_a_hidden_markov_model():
    truth = hidden_markov_model([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], ([1e6, 1e6 + 3], [1, 0.5]))
    rows = frame_of(truth, 20, 200).drop(columns="State")
    options = {"restarts": 1, "tolerance": 1e-6}
    learnt = quietly(bf.learn, rows, hidden={"H": None}, continuous=True, options=options, **KEYS)
    emission = learnt.network.distribution("Output[1]")
    order = emission.intercepts.argsort()
    assert emission.intercepts[order] - 1e6 == pytest.approx([0, 3], abs=0.08)
    assert emission.sds[order] == pytest.approx([1, 0.5], abs=0.05)
    assert learnt.network.table("H[1]").diagonal()[order] == pytest.approx([0.95, 0.9], abs=0.02)


def test_numbers_with_gaps_and_a_hidden_level_are_fitted_by_the_kalman_smoother():
    truth = bf.Network().add("Level[0]", (), bf.gaussian(0, sd=2))
    truth = truth.add("Gauge[0]", (), bf.gaussian(0, {"Level[0]": 1}, sd=0.5), parents=["Level[0]"])
    moves = bf.gaussian(1, {"Level[0]": 0.8}, sd=1)
    truth = truth.add("Level[1]", (), moves, parents=["Level[0]"]).as_dynamic()
    rows = frame_of(truth, 20, 100).drop(columns="Level")
    rows.loc[::7, "Gauge"] = None
    options = {"restarts": 0}
    learnt = quietly(bf.learn, rows, structure=truth, freeze=["Gauge"], options=options, **KEYS)
    fitted = learnt.network.distribution("Level[1]")
    assert (fitted.coefficients[0], fitted.sds) == pytest.approx((0.8, 1), abs=0.05)
    assert learnt.network.distribution("Gauge[1]").sds == 0.5
    assert learnt.log_likelihood == pytest.approx(log_likelihood_by_unrolling(learnt.network, rows))


def test_one_series_of_numbers_gets_least_squares_and_a_start_with_some_spread():
    generator, values = np.random.default_rng(0), [5.0]
    for _ in range(500):
        values.append(2 + 0.6 * values[-1] + generator.normal())
    days = pd.date_range("2024-01-01", periods=501, freq="2D")
    learnt, notes = told(bf.learn, {"day": days, "Y": values}, time="day", continuous=True)
    fitted = learnt.network.distribution("Y[1]")
    assert (fitted.coefficients[0], fitted.intercepts) == pytest.approx(
        np.polyfit(values[:-1], values[1:], 1)
    )
    assert learnt.network.distribution("Y[0]").sds == pytest.approx(np.std(values), rel=0.15)
    assert "a step of day is 2 days" in notes
    assert "the start of only 1 sequence" in notes

    # A later table is measured by the step that was learnt, and not by its own least gap.
    later = {"day": ["2025-01-01", "2025-01-05"], "Y": [1.0, 2.0]}
    scored = quietly(bf.prepare(learnt.network).predict, later, time="day")
    expected = bf.query(learnt.network, evidence={"Y[0]": 1, "Y[2]": 2}).log_evidence
    assert sum(scored["log_evidence"].to_pylist()) == pytest.approx(expected)


def test_gaps_that_would_make_a_mixture_are_left_out_with_a_note():
    truth = bf.Network().add("D[0]", ["a", "b"], [0.5, 0.5]).add("X[0]", (), bf.gaussian(0, sd=1))
    laws = {"a": bf.gaussian(1, {"X[0]": 0.5}, sd=1), "b": bf.gaussian(-1, {"X[0]": -0.5}, sd=1)}
    truth = truth.add("D[1]", ["a", "b"], [0.5, 0.5]).add(
        "X[1]", (), laws, parents=["D[1]", "X[0]"]
    )
    rows = frame_of(truth.as_dynamic(), 20, 200).drop(index=[50, 51, 700])
    learnt, notes = told(bf.learn, rows, structure=truth.as_dynamic(), **KEYS)
    assert "blanks were not inferred" in notes
    assert learnt.network.distribution("X[1]").coefficients[:, 0] == pytest.approx(
        [0.5, -0.5], abs=0.06
    )
    with pytest.raises(bf.DeclinedError, match="EM needs exact inference"):
        bf.learn(rows.drop(columns="D"), structure=truth.as_dynamic(), **KEYS)


def test_constraints_name_processes_or_steps():
    rows = frame_of(bf.load(UMBRELLA), 50, 50)
    forbidden = bf.learn(rows, forbid=["Rain -> Rain"], **KEYS).network
    assert ("Rain", 1, "Rain") not in between_steps(forbidden)
    required = bf.learn(rows, require=["Umbrella[0] -> Rain[2]"], **KEYS).network
    assert ("Umbrella", 2, "Rain") in between_steps(required)
    tiered = bf.learn(rows, tiers=[["umbrella"], ["Rain"]], **KEYS).network
    assert ("Umbrella[1]", "Rain[1]") in tiered.arcs


def test_static_columns_are_related_by_one_row_for_each_sequence():
    generator = np.random.default_rng(0)
    sex, town = generator.integers(2, size=(2, 60))
    static = {"Sex": sex, "Twin": sex, "Town": town}
    rows = {name: [f"v{each}" for each in column.repeat(50)] for name, column in static.items()}
    rows |= {"who": np.arange(60).repeat(50), "X": generator.choice(["p", "q"], 3000)}
    learnt = bf.learn(rows, sequence="who")
    assert [set(arc) for arc in learnt.network.arcs] == [{"Sex", "Twin"}]


def test_em_on_sequences_resumes_from_its_checkpoint():
    rows = frame_of(bf.load(UMBRELLA), 5, 50).drop(columns="Rain")
    keywords = {"structure": UMBRELLA, "checkpoint": "state", **KEYS}
    quietly(bf.learn, rows, time_limit=0, options={"restarts": 0}, **keywords)
    resumed = quietly(bf.learn, rows, options={"restarts": 0}, **keywords)
    whole = quietly(bf.learn, rows, options={"restarts": 0}, structure=UMBRELLA, **KEYS)
    assert resumed.trace == pytest.approx(whole.trace)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"weights": "step"}, "cannot be used in learning from sequences"),
        ({"bootstrap": 3}, "cannot be used in learning from sequences"),
        ({"lags": 0}, "from 1 to 100"),
        ({"lags": 9}, "no sequence has 10 steps"),
        ({"structure": "Rain[1] -> Rain[0]"}, "must lead forward in time"),
        ({"structure": "Rain[0] -> Umbrella"}, "give the child a step too"),
        ({"structure": ["Rain -> Umbrella", "Umbrella -> Rain"]}, "cycle"),
        ({"hidden": {"H": 2}, "learner": "boss"}, "cannot search"),
        ({"learner": "em"}, "known structure"),
        ({"time": "stp"}, "did you mean 'step'"),
    ],
)
def test_what_does_not_suit_sequences_is_refused(keywords, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.learn(frame_of(bf.load(UMBRELLA), 9, 5), **KEYS | keywords)


def test_the_command_learns_and_refuses_a_format_with_no_time_first(cli):
    cli("sample", UMBRELLA, "rows.csv", "-n", 100, "--steps", 50)
    keys = ["--time", "step", "--sequence", "sequence"]
    run = cli("learn", "rows.csv", "model.xdsl", *keys, "--json")
    assert ["Rain[0]", "Rain[1]"] in run.json["arcs"]
    assert not bf.diff(bf.load("model.xdsl"), bf.load(UMBRELLA), tolerance=0.15)
    assert "cannot hold a dynamic network" in cli("learn", "absent.csv", "model.bif", *keys).err


@pytest.mark.parametrize(("step", "is_static"), [(0, True), (3, False)])
def test_a_column_that_is_filled_once_is_static_only_at_the_start(step, is_static):
    rows = bf.sample(bf.load(UMBRELLA), 30, steps=6).to_pandas()
    rows["Lab"] = rows["Rain"].where(rows["step"] == step)
    network = quietly(bf.learn, rows, structure=[("Rain[0]", "Rain[1]")], **KEYS).network
    assert ("Lab" in network) == is_static


def test_a_required_arc_into_a_static_column_is_refused():
    rows = bf.sample(bf.load(UMBRELLA), 30, steps=6).to_pandas()
    rows["Town"] = np.where(rows["sequence"] % 2, "north", "south")
    with pytest.raises(bf.OptionError, match="cannot have the parent Rain"):
        quietly(bf.learn, rows, require=[("Rain", "Town")], **KEYS)
    with pytest.raises(bf.OptionError, match="whole number"):
        bf.learn(rows, lags=2.0, **KEYS)
