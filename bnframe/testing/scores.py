"""Checks of a score, on tables of counts with a row for each configuration of the parents."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from bnframe.core.gaussians import Gaussian
from bnframe.core.tables import Array
from bnframe.hooks.registry import Entry
from bnframe.hooks.tasks import Counts
from bnframe.kinds.admission import declared_kinds
from bnframe.testing.truth import Checks, expect, expect_close

_ROWS = 200.0
_NO_PARENTS = [[100, 100]]
_DEPENDENT = [[90, 10], [10, 90]]
_INDEPENDENT = [[50, 50], [50, 50]]
_WITH_ZEROS = [[100, 0], [0, 0], [0, 100]]
_UNEVEN = [[70, 5], [0, 0], [20, 45], [35, 25]]
_PARENTS_BY_HEIGHT = {1: (), 2: ("A",), 3: ("C",), 4: ("A", "B")}


def checks(entry: Entry) -> Checks:
    """The checks that apply to a score, given the kinds that it declares."""
    yield "zeros and fractions", partial(_takes_zeros_and_fractions, entry)
    yield "batches", partial(_scores_batches, entry)
    yield "order of rows", partial(_ignores_order, entry)
    yield "dependence", partial(_prefers_dependence, entry)
    if Gaussian.kind in declared_kinds(entry.component):
        yield "penalty", partial(_has_a_penalty, entry)


def _scores(entry: Entry, *tables: Sequence[Sequence[float]], padding: int = 0) -> Array:
    """Score the tables as one batch, with `padding` more rows of zeros than the tallest needs."""
    heights = [len(table) for table in tables]
    padded = np.zeros((len(tables), max(heights) + padding, 2))
    for family, table in enumerate(tables):
        padded[family, : len(table)] = table
    parents = [_PARENTS_BY_HEIGHT[height] for height in heights]
    counts = Counts(padded, np.array(heights, float), _ROWS, "Child", parents)
    with entry.catching_crashes():
        scores = np.asarray(entry.component().score(counts), float)
    expect(
        scores.shape == (len(tables),),
        f"it gives the shape {scores.shape} for {len(tables)} families",
    )
    expect(
        np.isfinite(scores).all(), f"it gives {scores.tolist()} for the counts {padded.tolist()}"
    )
    return scores


def _takes_zeros_and_fractions(entry: Entry) -> None:
    _scores(entry, _WITH_ZEROS, [[199.5, 0.5]])
    # A score that rounds its counts, whether up, down or to the nearest, cannot tell these apart.
    one = [[90.125, 9.875], [9.875, 90.125]]
    other = [[90.375, 9.625], [9.625, 90.375]]
    first, second = _scores(entry, one, other)
    expect(first != second, f"it gives {one} and {other} the same score; counts may be fractions")


def _scores_batches(entry: Entry) -> None:
    tables = (_NO_PARENTS, _DEPENDENT, _WITH_ZEROS, _UNEVEN)
    singly = [_scores(entry, table)[0] for table in tables]
    expect_close("a batch's scores", _scores(entry, *tables, padding=2), singly)


def _ignores_order(entry: Entry) -> None:
    swapped = _scores(entry, _UNEVEN[::-1])
    expect_close("with rows swapped, the score", swapped, _scores(entry, _UNEVEN))


def _prefers_dependence(entry: Entry) -> None:
    for rival in (_NO_PARENTS, _INDEPENDENT):
        expect(
            _scores(entry, _DEPENDENT) > _scores(entry, rival),
            f"it does not prefer {_DEPENDENT} to {rival}; higher must be better",
        )


def _has_a_penalty(entry: Entry) -> None:
    with entry.catching_crashes():
        penalty = float(entry.component().penalty(_ROWS))
    expect(0 <= penalty < np.inf, f"its price for a parameter is {penalty}, and not 0 or more")
