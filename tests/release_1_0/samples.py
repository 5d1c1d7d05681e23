"""Networks, rows and results, made with nothing but the public interface of release 1.0.0."""

import contextlib
import io
import math
from pathlib import Path

import pytest

import bnframe as bf
from bnframe.cli.main import main

STORED = Path(__file__).resolve().parent / "stored"
COMPLETE_ROWS = STORED / "complete.csv"
ROWS_WITH_GAPS = STORED / "gaps.csv"

YES_NO = ["yes", "no"]
WET = {"Wet": "yes"}

# In `garden`, P(Rain, Wet) = 0.2 × (0.1 × 0.99 + 0.9 × 0.8), and
# P(no Rain, Wet) = 0.8 × (0.4 × 0.9 + 0.6 × 0.05).
P_RAIN_AND_WET = 0.1638
P_WET = 0.1638 + 0.312
P_RAIN_GIVEN_WET = P_RAIN_AND_WET / P_WET

AGE = "Âge (years)"
SMOKER = 'smokes "a lot"?'
RISK = "2nd risk; a|b"

FORMATS = {
    "json": "json",
    "bif": "bif",
    "xmlbif": "xml",
    "net": "net",
    "xdsl": "xdsl",
    "dne": "dne",
    "jgum": "jgum",
    "dsc": "dsc",
    "uai": "uai",
    "bayesjs": "json",
}


# Two features, of which the first tells the class.
FEATURES = [[number, number % 3] for number in range(40)]
CLASSES = ["small"] * 20 + ["large"] * 20


def network_file(format, portable=False):
    return STORED / f"{format}{'-portable' if portable else ''}.{FORMATS[format]}"


def garden():
    variables = [
        bf.Variable("Rain", YES_NO),
        bf.Variable("Sprinkler", YES_NO, ["Rain"]),
        bf.Variable("Wet", YES_NO, ["Rain", "Sprinkler"]),
    ]
    tables = {
        "Rain": [0.2, 0.8],
        "Sprinkler": [[0.1, 0.9], [0.4, 0.6]],
        "Wet": [[[0.99, 0.01], [0.8, 0.2]], [[0.9, 0.1], [0.05, 0.95]]],
    }
    return bf.Network(variables, tables, name="garden")


def clinic():
    """A network with every annotation, and with names that most formats cannot spell."""
    age = bf.Variable(
        AGE,
        ["< 18", "18 to 65", "65+"],
        label="Age at entry",
        description='In whole years,\nas "stated" & <checked>',
        position=(40, 60),
        edges=[0, 18, 65.5, math.inf],
        properties={"unit": "year", "asked by": "nurse; doctor"},
    )
    smoker = bf.Variable(SMOKER, ["no", "yes, daily"], label="Smoker", position=(220, 60))
    risk = bf.Variable(
        RISK,
        ["low", "médium", "高"],
        [SMOKER, AGE],
        label="Risk",
        description="Over ten years",
        position=(130, 200),
        properties={"source": "table 2"},
    )
    tables = {
        AGE: [0.2, 0.7, 0.1],
        SMOKER: [2 / 3, 1 / 3],
        RISK: [
            [[0.97, 0.03, 0.0], [0.8, 0.15, 0.05], [0.5, 0.3, 0.2]],
            [[0.9, 0.06, 0.04], [0.45, 0.35, 0.2], [0.125, 0.25, 0.625]],
        ],
    }
    return bf.Network(
        [age, smoker, risk],
        tables,
        name="St. Mary's clinic",
        description="Risk by age\nand habit",
        properties={"version": "3 (draft)"},
    )


def results():
    """One result of each kind, by the name that its class has in surface.txt."""
    network = garden()
    engine = bf.prepare(network)
    account = engine.explain("Rain", evidence=WET)
    sensitivity = engine.sensitivity("Rain", "yes", top=2, evidence=WET)
    drier = network.replace(tables={"Rain": [0.1, 0.9]})
    diff = bf.diff(network, drier)
    return {
        "Answer": engine.query("Rain", "Wet", evidence=WET),
        "Explanation": engine.mpe(evidence=WET)[0],
        "Account": account,
        "Impact": account.impacts[0],
        "Test": engine.next_test("Rain", costs={"Wet": 2, "Sprinkler": 4})[0],
        "Sensitivity": sensitivity,
        "Entry": sensitivity.entries[0],
        "Flip": sensitivity.flip,
        "Independence": bf.independent(network, "Rain", "Wet"),
        "Diff": diff,
        "Difference": diff.differences[0],
        "Learnt": bf.learn(COMPLETE_ROWS, bootstrap=2),
        "Evaluation": bf.evaluate(COMPLETE_ROWS, network=network, class_variable="Rain"),
    }


def checkpointed_runs():
    """The arguments of `learn` for each stored checkpoint."""
    return {
        "em": {"learner": "em", "structure": garden()},
        "gradient": {"learner": "gradient", "structure": garden()},
        "structural-em": {"learner": "structural-em", "seed": 3},
        "em-annotated": {"learner": "em", "structure": annotated_garden(), "freeze": ["Rain"]},
    }


def annotated_garden():
    """`garden` with a hidden variable that has every annotation."""
    return garden().add(
        "Growth",
        ["slow", "fast"],
        [[0.3, 0.7], [0.8, 0.2]],
        parents=["Wet"],
        label="Growth of grass",
        description="In a week",
        position=(10, 20),
        edges=[0, 5, 50],
        properties={"unit": "mm"},
    )


def run_command(*arguments, statuses=(0,)):
    """Run the command line, check its exit status, and return what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    assert (stopped.value.code or 0) in statuses, arguments
    return out.getvalue()
