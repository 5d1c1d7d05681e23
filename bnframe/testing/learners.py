"""Checks of learners and scores."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import bnframe
from bnframe.network import Network
from bnframe.registry import Entry
from bnframe.tasks import Counts
from bnframe.testing.truth import Checks, expect, expect_close

_ROWS = 2000
_TRUTH = (
    Network()
    .add("A", ["a0", "a1"], [0.4, 0.6])
    .add("B", ["b0", "b1"], [[0.9, 0.1], [0.2, 0.8]], parents=["A"])
    .add("C", ["c0", "c1", "c2"], [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]], parents=["A"])
    .add("D", ["d0", "d1"], [[0.15, 0.85], [0.8, 0.2]], parents=["A"])
    .add("Noise", ["n0", "n1"], [0.5, 0.5])
    .add("Constant", ["only"], [1])
)


def learner_checks(entry: Entry) -> Checks:
    able = entry.component.capabilities
    settings: dict[str, Any] = {"learner": entry.name}
    settings |= {"class_variable": "A"} if "classifier" in able else {}
    settings |= {} if "structure" in able else {"structure": _TRUTH}
    yield "fit", partial(_fits, settings, gaps=False)
    yield "seeding", partial(_seeded, settings)
    if "structure" in able:
        yield "constraints", partial(_constrained, settings)
    if "missing" in able:
        yield "blank cells", partial(_fits, settings, gaps=True)
    if "hidden" in able:
        yield "hidden variables", partial(_finds_hidden, settings)


def _rows(gaps: bool = False) -> Any:
    import pyarrow.compute as pc

    rows = bnframe.sample(_TRUTH, _ROWS)
    generator = np.random.default_rng(0)
    for place, name in enumerate(_TRUTH if gaps else ()):
        rows = rows.set_column(
            place, name, pc.if_else(generator.random(_ROWS) < 0.2, None, rows[name])
        )
    return rows


def _expect_near_truth(network: Network, rows: Any) -> None:
    found, best = (
        bnframe.evaluate(rows, network=each).log_likelihood for each in (network, _TRUTH)
    )
    expect(
        found > best - 0.05,
        f"on {_ROWS:,} rows from A -> B, C, D, its log-likelihood a row is {found:.3f}, "
        f"and the truth's {best:.3f}; it learnt the arcs {network.arcs}",
    )


def _fits(settings: dict[str, Any], gaps: bool) -> None:
    network = bnframe.learn(_rows(gaps), **settings).network
    expect(list(network) == list(_TRUTH), "it lost or reordered variables")
    _expect_near_truth(network, _rows())


def _seeded(settings: dict[str, Any]) -> None:
    first, *others = (bnframe.learn(_rows(), seed=7, **settings).network for _ in range(3))
    expect(
        all(first == other for other in others), "the same rows and seed gave different networks"
    )


def _constrained(settings: dict[str, Any]) -> None:
    """`learn` itself refuses a graph that breaks them, which makes this a skip."""
    network = bnframe.learn(
        _rows(), forbid=[("B", "C"), ("C", "B"), ("D", "A")], **settings
    ).network
    _expect_near_truth(network, _rows())


def _finds_hidden(settings: dict[str, Any]) -> None:
    rows = _rows().drop_columns("A")
    settings = settings | {"class_variable": "B"}
    network = bnframe.learn(rows, hidden={"A": 2}, **settings).network
    _expect_near_truth(network, rows)


def score_checks(entry: Entry) -> Checks:
    def score(*tables: Any, padding: int = 0) -> Any:
        height = max(map(len, tables)) + padding
        padded = np.array(
            [np.pad(np.array(t, float), ((0, height - len(t)), (0, 0))) for t in tables]
        )
        counts = Counts(
            padded, np.array([len(table) for table in tables], float), float(padded[0].sum())
        )
        with entry.blamed():
            scores = np.asarray(entry.component().score(counts), float)
        expect(
            scores.shape == (len(tables),),
            f"it gives the shape {scores.shape} for {len(tables)} families",
        )
        expect(
            np.isfinite(scores).all(),
            f"it gives {scores.tolist()} for the counts {padded.tolist()}",
        )
        return scores

    alone = [[100, 100]]
    linked = [[90, 10], [10, 90]]
    unseen = [[100, 0], [0, 0], [0, 100]]
    yield "zeros and fractions", partial(score, unseen, [[199.5, 0.5]])
    yield (
        "batches",
        lambda: expect_close(
            "a batch's scores",
            score(alone, linked, unseen, padding=2),
            [score(each)[0] for each in (alone, linked, unseen)],
        ),
    )
    yield (
        "order of rows",
        lambda: expect_close("with rows swapped, the score", score(unseen[::-1]), score(unseen)),
    )
    yield (
        "dependence",
        lambda: expect(
            score(linked) > score(alone), f"it prefers {alone} to {linked}; higher must be better"
        ),
    )
