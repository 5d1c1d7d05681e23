"""What the checks compare with: the joint distribution, written out in full."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.model import Model
from bnframe.core.queries import Query
from bnframe.core.tables import Array

Checks: TypeAlias = Iterator[tuple[str, Callable[[], None]]]
"""Checks by title. Each raises AssertionError to fail, or DeclinedError to be skipped."""


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def expect_close(what: str, found: Any, expected: Any, tolerance: Any = 1e-9) -> None:
    found = np.asarray(found, float)
    expected = np.asarray(expected, float)
    close = found.shape == expected.shape and np.isclose(found, expected, 1e-11, tolerance).all()
    expect(close, f"{what} is {found.tolist()} and should be {expected.tolist()}")


def run_all(parts: Iterable[Callable[[], object]]) -> None:
    """Run every part of a check before skipping it, so that a refusal cannot hide a failure."""
    refusals = []
    for part in parts:
        try:
            part()
        except DeclinedError as refusal:
            if not str(refusal):
                raise
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


class Enumeration:
    """The logarithm of P(every state of every variable, findings)."""

    def __init__(self, model: Model, query: Query) -> None:
        states = np.indices(model.cardinalities, sparse=True)
        factors = [
            model.tables[v][tuple(states[u] for u in model.family(v))] for v in range(len(model))
        ]
        factors += [np.asarray(states[v] == state, float) for v, state in query.evidence.items()]
        factors += [weights[states[v]] for v, weights in query.likelihood.items()]
        with np.errstate(divide="ignore"):
            self.logs: Array = sum(map(np.log, factors), np.zeros(model.cardinalities))
        self.log_evidence = float(np.logaddexp.reduce(self.logs, axis=None))
        self.possible = self.log_evidence > -np.inf

    def log_joint(self, variables: Sequence[int]) -> Array:
        """With an axis for each of these, and all others summed out."""
        moved = np.moveaxis(self.logs, variables, range(len(variables)))
        logs: Array = np.logaddexp.reduce(moved.reshape(*moved.shape[: len(variables)], -1), -1)
        return logs

    def posterior(self, variables: Sequence[int]) -> Array:
        return np.exp(self.log_joint(variables) - self.log_evidence)
