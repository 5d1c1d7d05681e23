import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import bnframe as bf
from bnframe.core import progress
from bnframe.learning import dataset
from bnframe.plugin import hookimpl, register
from bnframe_plugins.learning.gradient import GradientAscent
from support import corpus, joint, quietly

RAW = {"smoothing": 0}
CLIMBERS = pytest.mark.parametrize("learner", ["em", "gradient"])
ROWS = {"A": list("xxxy"), "B": list("ppqq")}


def test_frequencies_and_the_prior():
    assert bf.learn(ROWS, structure="A -> B", options=RAW).network.table("B") == pytest.approx(
        np.array([[2 / 3, 1 / 3], [0, 1]])
    )
    assert bf.learn(ROWS, structure="A -> B", options={"smoothing": 1}).network.table("B")[
        1
    ] == pytest.approx([1 / 3, 2 / 3])
    assert bf.learn(ROWS, structure="A -> B").network.table("B").min() > 0


def test_an_unseen_combination_gets_a_uniform_row_and_a_note():
    result = bf.learn(ROWS | {"C": list("uvuv")}, structure="A->C, B->C", options=RAW)
    assert result.network.table("C")[1, 0].tolist() == [0.5, 0.5]
    assert "never seen" in result.notes[0]


def test_weights_count_as_repeated_rows():
    weighted = bf.learn(
        {"A": list("xxy"), "B": list("pqq"), "n": [2, 1, 1]}, structure="A -> B", weights="n"
    )
    plain = bf.learn(ROWS, structure="A -> B")
    assert (weighted.network, weighted.score) == (plain.network, plain.score)
    with pytest.raises(bf.DataError, match="row 2, column n: a weight"):
        bf.learn({"A": list("xy"), "n": [1, -1]}, weights="n")


def test_updating_equals_learning_from_all_the_rows(credit):
    rows = bf.sample(credit, 3000)
    tree = [("Age", "Income"), ("Income", "Repays")]
    first = bf.learn(rows[:2000], structure=tree, options=RAW).network
    updated = bf.learn(rows[2000:], structure=first, update=2000, options=RAW).network
    assert not bf.diff(updated, bf.learn(rows, structure=tree, options=RAW).network)


@pytest.mark.parametrize("learner", ["frequencies", "em", "gradient"])
def test_a_frozen_table_keeps_its_digits(credit, learner):
    learnt = bf.learn(
        bf.sample(credit, 500), structure=credit, learner=learner, freeze=["Repays"]
    ).network
    assert [name for name in credit if np.array_equal(learnt.table(name), credit.table(name))] == [
        "Repays"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "A -> B\n",
        "from,to\nA,B\n",
        "# mine\n\nA\tB\n",
        '"A";"B"\r\n',
        "A B",
        "to,from\nB,A\n",
        "My arcs\n\nParent;Child;Why\nA;B;\n;;\n",
        '"","from","to"\n"1","A","B"\n',
        "sep=;\nfrom;to\nA;B\n",
    ],
)
def test_a_list_of_arcs_as_people_write_it(text):
    Path("arcs.txt").write_text(text)
    assert bf.learn(ROWS, structure="arcs.txt").network.arcs == [("A", "B")]


def test_a_mistyped_name_in_a_structure_is_not_silently_hidden():
    with pytest.warns(bf.BnframeWarning, match="did you mean 'Smoker'"):
        bf.learn({"Smoker": list("yyn"), "B": list("pqq")}, structure="Smokes -> B")
    with pytest.warns(bf.BnframeWarning, match="did you mean 'B'"):
        bf.learn({"A": list("yyn"), "B": list("pqq"), "C": list("ppq")}, structure="A->B, b->C")


@pytest.mark.parametrize("text", ['"from" "to"\n"1" "A" "B"\n', "from,to\nA,\n"])
def test_a_row_that_does_not_fit_the_header_of_arcs_is_refused(text):
    Path("arcs.txt").write_text(text)
    with pytest.raises(bf.FormatError, match="line 2: not an arc under the header"):
        bf.learn(ROWS, structure="arcs.txt")


@CLIMBERS
@pytest.mark.parametrize("seed", range(10))
def test_the_corpus_rows_with_gaps(learner, seed):
    settings = {"learner": learner, "seed": seed, "options": RAW}
    blanks = bf.learn(corpus("cases/blanks.csv"), structure="A -> B", **settings).network
    assert [blanks.table("A")[1], *blanks.table("B")[:, 1]] == pytest.approx(
        [7 / 12, 0.4, 6 / 7], abs=1e-6
    )
    hidden = bf.learn(corpus("cases/hidden.csv"), structure="H->A, H->B, H->C", **settings)
    assert (round(hidden.log_likelihood, 3), hidden.hidden) == (-314.606, ["H"])
    credit = bf.learn(
        corpus("cases/credit.csv"), structure=corpus("cases/credit.bif"), learner=learner, seed=seed
    )
    assert credit.log_likelihood >= -22829.18


def test_the_other_corpus_rows():
    with pytest.warns(bf.BnframeWarning, match="`missing="):
        pain = bf.learn(corpus("cases/none_state.csv"), options=RAW).network
    assert bf.query(pain)["Pain"] == pytest.approx({"None": 0.4, "NA": 0.2, "Mild": 0.4})
    engine = bf.prepare(
        bf.learn(
            corpus("cases/train.csv"), learner="naive-bayes", class_variable="Buy", options=RAW
        ).network
    )
    scored = quietly(engine.predict, corpus("cases/score.csv"), "Buy", unknown="missing")
    assert scored["P(Buy=y)"].to_pylist() == pytest.approx([6 / 7, 0.6, 0.8])
    with pytest.raises(bf.DataError, match="row 3, column Colour"):
        engine.predict(corpus("cases/score.csv"), "Buy")
    wide = corpus("cases/wide.csv")
    with pytest.raises(bf.TooLargeError, match=r"table of Y needs .*2\^41"):
        bf.learn(
            wide,
            structure=[
                (name, "Y") for name in wide.read_text().split()[0].split(",") if name != "Y"
            ],
        )


@CLIMBERS
def test_the_objective_never_falls_and_the_likelihood_is_the_true_one(credit, learner):
    rows = bf.sample(credit, 150).drop_columns("RemainsEmployed")
    result = bf.learn(rows, structure=credit, learner=learner, options={"restarts": 1})
    assert len(result.trace) > 5
    assert np.diff(result.trace).min() > -1e-9
    masses = joint(result.network, rows.column_names)
    assert result.log_likelihood == pytest.approx(
        sum(math.log(masses[row]) for row in zip(*rows.to_pydict().values()))
    )


def test_the_gradient_matches_finite_differences(credit):
    pairs = []

    class Probe(GradientAscent):
        def learn(self, task):
            tables = self.initial(task, 1)
            for variable, slopes in enumerate(self.slope(task, tables)[1]):
                objectives = []
                for step in (1e-5, -1e-5):
                    moved = tables[variable].copy()
                    moved.flat[0] *= math.exp(step)
                    objectives.append(
                        self.evaluate(
                            task,
                            [
                                *tables[:variable],
                                moved / moved.sum(-1, keepdims=True),
                                *tables[variable + 1 :],
                            ],
                        )[1]
                    )
                pairs.append((slopes.flat[0], (objectives[0] - objectives[1]) / 2e-5))
            return super().learn(task)

    register(type("Plugin", (), {"bnframe_learners": hookimpl(lambda self: {"probe": Probe})})())
    bf.learn(
        bf.sample(credit, 300).drop_columns("RemainsEmployed"), structure=credit, learner="probe"
    )
    found, expected = zip(*pairs)
    assert found == pytest.approx(expected, abs=1e-5)


def test_rows_kept_on_disk_give_the_same_result(credit, monkeypatch):
    rows = bf.sample(credit, 140_000).drop_columns("Age")
    options = {"restarts": 0, "max_iterations": 3}
    in_memory = quietly(bf.learn, rows, structure=credit, options=options).network
    monkeypatch.setattr(dataset, "RESIDENT_BYTES", 0)
    assert quietly(bf.learn, rows, structure=credit, options=options).network == in_memory


def test_an_interrupted_run_resumes_from_its_checkpoint(credit, monkeypatch):
    monkeypatch.setattr("bnframe.learning.monitor._BETWEEN_SAVES", 0)
    rows = bf.sample(credit, 500).drop_columns("RemainsEmployed")
    settings = {"structure": credit, "options": {"restarts": 2}}
    statuses = []

    def interrupt(status):
        if status.startswith("start 2 of 3, iteration 5"):
            raise KeyboardInterrupt

    with progress.heard_by(interrupt), pytest.raises(KeyboardInterrupt) as stopped:
        bf.learn(rows, checkpoint="state", **settings)
    assert stopped.value.network.arcs == credit.arcs
    with progress.heard_by(statuses.append):
        resumed = bf.learn(rows, checkpoint="state", **settings)
    assert next(status for status in statuses if "start" in status).startswith(
        "start 2 of 3, iteration 4"
    )
    assert resumed.network == bf.learn(rows, **settings).network
    with pytest.raises(bf.DataError, match="checkpoint of other data"):
        bf.learn(pa.concat_tables([rows, rows[:1]]), checkpoint="state", **settings)


def test_a_very_long_line_is_not_a_list_of_arcs(burglary):
    Path("arcs.txt").write_text("x" * 200_000)
    with pytest.raises(bf.FormatError, match="neither a network nor an arc"):
        bf.learn(bf.sample(burglary, 10), structure="arcs.txt")
