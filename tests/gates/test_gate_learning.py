"""Learning and scoring networks that have gates."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

import bnframe as bf
from bnframe.core.network import compact_model
from bnframe.core.queries import Batch
from bnframe.learning.observed_families import SplitModel
from bnframe.plugin import Task
from gate_networks import YES_NO, expanded, random_gate, table_by_enumeration, two_layers
from support import quietly

NO_SMOOTHING = {"smoothing": 0}


def noisy_or(strengths, leak=0.05, prior=0.3):
    """Causes C0, C1 ... of Y."""
    network = bf.Network()
    causes = {f"C{number}": strength for number, strength in enumerate(strengths)}
    for name in causes:
        network = network.add(name, YES_NO, [prior, 1 - prior])
    return network.add("Y", YES_NO, bf.noisy_or(causes, leak, compact=True), parents=list(causes))


def graded():
    effects = {
        "Flu": {"bad": [0.6, 0.3, 0.1], "mild": [0.1, 0.5, 0.4]},
        "Cold": {"yes": [0.2, 0.3, 0.5]},
    }
    rule = bf.noisy_max(effects, [0.03, 0.07, 0.9], compact=True)
    return (
        bf.Network()
        .add("Flu", ["bad", "mild", "none"], [0.2, 0.3, 0.5])
        .add("Cold", YES_NO, [0.4, 0.6])
        .add("Fever", ["high", "low", "none"], rule, parents=["Flu", "Cold"])
        .add("Tired", YES_NO, [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]], parents=["Fever"])
    )


def sample(network, count, blanks=0.0):
    frame = bf.sample(network, count, seed=1).to_pandas()
    return frame.mask(np.random.default_rng(0).random(frame.shape) < blanks)


def rows_of(result, name="Y"):
    return result.network.distribution(name).rows


def never_falls(trace):
    return np.diff(trace).min() >= -1e-9 * abs(trace[-1])


SMALL = noisy_or([0.8, 0.5, 0.3])
SMALL_ROWS = sample(SMALL, 1000)
WIDE = noisy_or(np.linspace(0.1, 0.9, 40), prior=0.04)


@pytest.mark.parametrize("blanks", [0, 0.1])
def test_by_default_a_gate_is_fitted_as_its_expanded_network_is(blanks):
    rows = sample(SMALL, 200, blanks)
    full = SMALL.replace(tables={"Y": SMALL.table("Y")})
    settings = {"update": 5, "freeze": ["C0"], "learner": "em", "checkpoint": "state"}
    expected = bf.learn(rows, structure=full, **settings)
    found = bf.learn(rows, structure=SMALL, **settings)
    assert found.network.kinds == {"dense"}
    assert (found.network, found.score) == (expected.network, expected.score)
    assert "`compact=True`" in found.notes[0]
    assert "resumed from state" in found.notes


def test_forty_causes_are_recovered_without_being_asked():
    rows = sample(WIDE, 20_000)
    result = bf.learn(rows, structure=noisy_or([0.0] * 40, leak=0))
    assert (result.learner, result.network.parameters) == ("em", 81)
    assert "own parameters were fitted" in result.notes[0]
    assert rows_of(result) == pytest.approx(WIDE.distribution("Y").rows, abs=0.1)
    assert rows_of(result)[1:-1:2].tolist() == [[0, 1]] * 40
    assert never_falls(result.trace)
    assert result.score == pytest.approx(result.log_likelihood - 81 * math.log(20_000) / 2)
    scored = bf.evaluate(rows, network=result.network)
    assert 20_000 * scored.log_likelihood == pytest.approx(result.log_likelihood)


@pytest.mark.parametrize("blanks", [0, 0.15])
def test_a_graded_gate_is_recovered(blanks):
    truth = graded()
    rows = sample(truth, 10_000, blanks)
    result = bf.learn(rows, structure=truth, compact=True)
    assert rows_of(result, "Fever") == pytest.approx(truth.distribution("Fever").rows, abs=0.04)
    assert never_falls(result.trace)
    as_tables = bf.evaluate(rows, network=expanded(result.network))
    assert result.log_likelihood == pytest.approx(10_000 * as_tables.log_likelihood)


def test_the_strengths_of_a_hidden_cause_are_recovered():
    truth = bf.Network().add("H", YES_NO, [0.3, 0.7]).add("C", YES_NO, [0.4, 0.6])
    for number, strength in enumerate([0.9, 0.8, 0.7, 0.6]):
        rule = bf.noisy_or({"H": strength, "C": 0.4}, 0.05, compact=True)
        truth = truth.add(f"F{number}", YES_NO, rule, parents=["H", "C"])
    counts = sample(truth, 20_000).drop(columns="H").value_counts().reset_index(name="n")
    result = quietly(
        bf.learn, counts, structure=truth, compact=True, weights="n", options={"restarts": 1}
    )
    assert result.hidden == ["H"]
    for name in ("F0", "F3"):
        assert rows_of(result, name) == pytest.approx(truth.distribution(name).rows, abs=0.04)


def test_observed_causes_do_not_tie_gates_together():
    truth = two_layers(30, [30] * 26)
    rows = sample(truth, 30)
    settings = {"structure": truth, "options": {"max_iterations": 1, "restarts": 0}}
    result = quietly(bf.learn, rows, ignore=["D0"], **settings)
    each_state = []
    for state in YES_NO:
        scored = bf.evaluate(rows[:1].assign(D0=state), network=result.network)
        each_state.append(scored.log_likelihood)
    summed_out = bf.evaluate(rows[:1], network=result.network, ignore=["D0"])
    assert summed_out.log_likelihood == pytest.approx(np.logaddexp(*each_state))
    with pytest.raises(bf.TooLargeError, match="EM must infer the blank or hidden cells of D0"):
        bf.learn(sample(truth, 30, blanks=0.3), max_memory="10M", **settings)


def test_em_reaches_the_numerical_maximum_of_the_likelihood():
    present = (SMALL_ROWS == "yes").to_numpy()

    def loss(chances):
        absent = (1 - chances[3]) * np.where(present[:, :3], 1 - chances[:3], 1).prod(axis=1)
        return -np.log(np.where(present[:, 3], 1 - absent, absent)).sum()

    best = minimize(loss, np.full(4, 0.5), bounds=[(1e-6, 1 - 1e-6)] * 4, tol=1e-12)
    result = bf.learn(SMALL_ROWS, structure=SMALL, compact=True, options=NO_SMOOTHING)
    assert rows_of(result)[::2, 0] == pytest.approx(best.x, abs=5e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_closed_form_equals_enumeration(seed):
    """With zeros, impossible rows, any order of states, and causes with no harmless state."""
    generator = np.random.default_rng(seed)
    sizes = [2, 3, 2][: seed % 4]
    gate = random_gate(sizes, 3, generator, zeros=0.5)
    network = bf.Network()
    for number, size in enumerate(sizes):
        network = network.add(f"C{number}", list("abc")[:size], np.full(size, 1 / size))
    model = compact_model(network.add("Y", list("abc"), gate, parents=list(network)))
    cases = list(itertools.product(*map(range, gate.shape)))
    weights = generator.random(len(cases))

    table, expected = table_by_enumeration(gate), np.zeros(gate.rows.shape)
    starts = np.cumsum([0, *sizes])
    for case, weight in zip(cases, weights):
        acting = starts + np.array([*case[:-1], 0])
        for effects in itertools.product(range(3), repeat=len(acting)):
            if table[case] and min(effects, key=gate.order.index) == case[-1]:
                expected[acting, effects] += (
                    weight * gate.rows[acting, effects].prod() / table[case]
                )

    batch = Batch(np.array(cases, np.int8).T.copy(), (), weights)
    found = SplitModel(model, ()).expected_counts(batch, None, None)
    assert found.tables[-1] == pytest.approx(expected, abs=1e-12)
    assert found.impossible == pytest.approx(weights[table.ravel() == 0].sum())
    possible = table.ravel() > 0
    log_likelihood = weights[possible] @ np.log(table.ravel()[possible] / math.prod(sizes))
    assert found.log_likelihood == pytest.approx(log_likelihood)


def test_a_blank_finding_is_left_out_of_its_gate():
    rows = SMALL_ROWS.copy()
    rows.loc[500:, "Y"] = None
    found, expected = (bf.learn(each, structure=SMALL, compact=True) for each in (rows, rows[:500]))
    assert rows_of(found) == pytest.approx(rows_of(expected), abs=1e-3)


def test_a_backend_without_expected_counts_fits_gates_too():
    settings = {"structure": SMALL, "compact": True, "options": {"max_iterations": 2}}
    rows = sample(SMALL, 40, 0.1)
    found = quietly(bf.learn, rows, backend="clustering", **settings)
    assert rows_of(found) == pytest.approx(rows_of(quietly(bf.learn, rows, **settings)))


def test_a_gate_is_frozen_or_updated_only_on_request():
    other = noisy_or([0.1, 0.1, 0.9], leak=0.3)
    settings = {"structure": other, "compact": True}
    given = other.distribution("Y").rows
    assert rows_of(bf.learn(SMALL_ROWS, freeze="Y", **settings)).tolist() == given.tolist()
    assert rows_of(bf.learn(SMALL_ROWS, update=1e8, **settings)) == pytest.approx(given, abs=1e-3)
    plain = bf.learn(SMALL_ROWS, structure=SMALL, compact=True)
    assert bf.learn(SMALL_ROWS, **settings).network == plain.network


def test_a_frozen_gate_that_rules_out_rows_is_warned_of():
    with pytest.warns(bf.BnframeWarning, match="make some rows impossible"):
        result = bf.learn(SMALL_ROWS, structure=noisy_or([1, 1, 1], 0), compact=True, freeze="Y")
    assert result.log_likelihood == -math.inf


def test_a_checkpoint_of_gates_is_resumed_only_for_gates():
    settings = {"structure": SMALL, "learner": "em", "checkpoint": "state"}
    with pytest.warns(bf.BnframeWarning, match="time limit"):
        bf.learn(SMALL_ROWS, compact=True, time_limit=0, **settings)
    resumed = bf.learn(SMALL_ROWS, compact=True, **settings)
    assert "resumed from state" in resumed.notes
    assert resumed.network == bf.learn(SMALL_ROWS, structure=SMALL, compact=True).network
    with pytest.raises(bf.DataError, match="checkpoint of other"):
        bf.learn(SMALL_ROWS, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compact": True}, "no gate to fit"),
        ({"structure": expanded(SMALL), "compact": True}, "no gate to fit"),
        ({"structure": SMALL, "compact": True, "learner": "gradient"}, 'use `learner="em"`'),
        ({"structure": WIDE, "learner": "frequencies"}, '40 parents.*use `learner="em"`'),
        ({"structure": SMALL, "compact": True, "bootstrap": 2}, "for learnt arcs"),
    ],
)
def test_what_cannot_be_done_with_gates_is_refused(settings, message):
    with pytest.raises(bf.BnframeError, match=message):
        bf.learn(SMALL_ROWS, **settings)


@pytest.mark.parametrize("blanks", [0, 0.2])
@pytest.mark.parametrize("target", ["Flu", "Fever"])
def test_gates_are_scored_as_their_tables_are(blanks, target):
    rows = sample(graded(), 200, blanks)
    found, expected = (
        quietly(bf.evaluate, rows, network=network, class_variable=target)
        for network in (graded(), expanded(graded()))
    )
    assert found.confusion == expected.confusion
    assert found.log_loss == pytest.approx(expected.log_loss)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood)


def test_a_wide_structure_is_cross_validated():
    result = bf.evaluate(sample(WIDE, 600), structure=WIDE, class_variable="C39", folds=2)
    assert (result.learner, result.parameters) == ("em", 81)
    assert result.accuracy > 0.9


def test_a_task_pickled_before_it_had_gates_has_none():
    task = Task(["A"], [2], None, None, None, None)
    del vars(task)["gates"]
    assert replace(pickle.loads(pickle.dumps(task)), seed=1).gates == {}


def test_the_command_keeps_gates_on_request(cli):
    bf.save(SMALL, "gates.json")
    SMALL_ROWS.to_csv("rows.csv", index=False)
    command = ["learn", "rows.csv", "out.json", "--structure", "gates.json"]
    assert "use --compact" in cli(*command).err
    assert cli(*command, "--compact", "--json").json["parameters"] == 7
    assert bf.load("out.json").distribution("Y").kind == "noisy-max"
