"""`impute` and `evaluate` on sequences, against queries on a network that is unrolled by hand."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnframe as bf
from dynamic_networks import hidden_markov_model, random_dynamic, split, unrolled
from support import EXAMPLES, quietly, told

STEPS = 5
UMBRELLA = EXAMPLES / "umbrella.xdsl"


def with_gaps(network, seed):
    """Three sequences in shuffled rows, with a third of the cells of each process blank."""
    frame = bf.sample(network, 3, steps=STEPS, seed=seed).to_pandas()
    generator = np.random.default_rng(seed)
    for column in frame.columns[2:]:
        if column[0] != "S":
            frame[column] = frame[column].mask(generator.random(len(frame)) < 0.35)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def evidence_of(frame, sequence, without=""):
    evidence = {}
    for _, row in frame[frame["sequence"] == sequence].iterrows():
        for column, value in row.iloc[2:].dropna().items():
            if column != without:
                evidence[column if column[0] == "S" else f"{column}[{row['step']:.0f}]"] = value
    return evidence


def network_of(seed):
    is_gaussian = seed % 2
    return random_dynamic(seed, discrete=0 if is_gaussian else 3, continuous=3 * is_gaussian)


@pytest.mark.parametrize("seed", range(6))
def test_a_blank_gets_the_best_guess_from_its_whole_sequence(seed):
    network = network_of(seed)
    frame, flat = with_gaps(network, seed), unrolled(network, STEPS)
    filled = quietly(bf.prepare(network).impute, frame).to_pandas()
    for sequence in frame["sequence"].unique():
        answer = bf.query(flat, evidence=evidence_of(frame, sequence))
        for at, row in frame[frame["sequence"] == sequence].iterrows():
            for column in frame.columns[2:]:
                name, cell = f"{column}[{row['step']:.0f}]", filled.loc[at, column]
                if not pd.isna(row[column]):
                    assert cell == row[column]
                elif name not in flat:  # the process begins later
                    assert pd.isna(cell)
                elif flat[name].continuous:
                    assert cell == pytest.approx(answer[name].mean)
                else:
                    assert cell == max(answer[name], key=answer[name].get)


@pytest.mark.parametrize("seed", range(6))
def test_the_scores_are_those_of_the_unrolled_network(seed):
    network = network_of(seed)
    frame, flat = with_gaps(network, seed), unrolled(network, STEPS)
    target = min(split(name)[0] for name in network if name[0] != "S")
    found = quietly(bf.evaluate, frame, network=network, class_variable=target)
    total, losses = 0, []
    for sequence in frame["sequence"].unique():
        evidence = evidence_of(frame, sequence)
        total += bf.query(flat, evidence=evidence).log_evidence
        answer = bf.query(flat, evidence=evidence_of(frame, sequence, without=target))
        for name, truth in evidence.items():
            if split(name)[0] == target and flat[name].continuous:
                losses.append((answer[name].mean - truth) ** 2)
            elif split(name)[0] == target:
                losses.append(-math.log(answer[name][truth]))
    assert (found.rows, found.log_likelihood) == (15, pytest.approx(total / 15))
    assert (found.log_loss or found.rmse**2) == pytest.approx(np.mean(losses))


def test_a_column_that_is_ignored_is_unobserved():
    network = bf.load(UMBRELLA)
    rows = {"Rain": ["no", "no"], "Umbrella": ["yes", "yes"]}
    found = bf.evaluate(rows, network=network, ignore=["rain"])
    assert 2 * found.log_likelihood == pytest.approx(math.log(0.55 * (0.9 * 69 + 0.2 * 41) / 110))
    with pytest.raises(bf.UnknownNameError, match="Rian"):
        bf.evaluate(rows, network=network, ignore=["Rian"])
    with pytest.raises(bf.DataError, match="no column for Rain"):
        bf.evaluate({"Umbrella": ["yes"]}, network=network, class_variable="Rain")


def test_states_that_cannot_hold_together_and_an_impossible_sequence():
    # The likeliest first state is s0, which is always followed by s0 or s1, and then s2 leads.
    moves = [[0.5, 0.5, 0], [0, 0, 1], [0, 0, 1]]
    engine = bf.prepare(hidden_markov_model([0.4, 0.3, 0.3], moves, [[1.0]] * 3))
    filled, said = told(engine.impute, {"State": [None, None], "Output": ["o0", "o0"]})
    assert filled["State"].to_pylist() == ["s0", "s2"]
    assert "from row 2, the states that were filled in are each the likeliest" in said
    filled, said = told(engine.impute, {"State": ["s2", "s0", None], "Output": ["o0"] * 3})
    assert filled["State"].to_pylist() == ["s2", "s0", None]
    assert said == "1 sequence with impossible evidence, first at row 2: the blanks were left"


def test_the_commands(cli):
    Path("days.csv").write_text("Day;Rain;Umbrella\n3;yes;yes\n1;yes;\n2;?;yes\n")
    assert cli("impute", UMBRELLA, "days.csv", "-", "--time", "Day").out == (
        "Day,Rain,Umbrella\n3,yes,yes\n1,yes,yes\n2,yes,yes\n"
    )
    run = cli("evaluate", "days.csv", "--network", UMBRELLA, "--time", "Day", "--json")
    chance = 0.5 * (0.7 * 0.9 * 0.7 + 0.3 * 0.2 * 0.3) * 0.9
    assert run.json["log_likelihood"] == pytest.approx(math.log(chance) / 3)
    assert "--network" in cli("evaluate", "days.csv", "--time", "Day").err


@pytest.mark.parametrize("cells", [[], [None, None], ["yes", "no"]])
def test_tables_with_nothing_to_fill_or_to_go_by(cells):
    filled = quietly(bf.prepare(bf.load(UMBRELLA)).impute, {"Umbrella": cells})
    assert filled["Umbrella"].to_pylist() == [cell or "yes" for cell in cells]


@pytest.mark.parametrize("network", [UMBRELLA, EXAMPLES / "sprinkler.bif"])
def test_a_text_file_that_is_named_as_a_workbook_is_filled_in_place(network):
    Path("days.xlsx").write_text("Rain\nyes\n?\n")
    quietly(bf.prepare(bf.load(network)).impute, "days.xlsx", out="days.xlsx")
    assert pd.read_excel("days.xlsx")["Rain"].tolist() == ["yes", "yes"]
