"""The assertions that checks make, and the exact answers that they compare with."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.core.gates import NoisyMax
from bnframe.core.model import Model
from bnframe.core.queries import Beliefs, Query
from bnframe.core.tables import Array
from bnframe.inference.backends import PreparedBackend

Checks: TypeAlias = Iterator[tuple[str, Callable[[], None]]]
"""Checks by title. Each raises AssertionError to fail, or DeclinedError to be skipped."""


def expect(condition: object, complaint: str) -> None:
    """Fail the check unless the condition holds. Unlike `assert`, it works under `python -O`."""
    if not condition:
        raise AssertionError(complaint)


def marginals_unless_impossible(
    solver: PreparedBackend, query: Query, is_possible: bool
) -> Beliefs | None:
    """A solver's answer, or None if it rightly finds the evidence impossible."""
    try:
        beliefs: Beliefs = solver.run("marginals", query)
    except ImpossibleEvidenceError:
        expect(not is_possible, "it calls possible evidence impossible")
        return None
    expect(is_possible, "it answers impossible evidence, and must raise ImpossibleEvidenceError")
    return beliefs


def expect_close(what: str, found: Any, expected: Any, tolerance: Any = 1e-9) -> None:
    """Fail the check unless two arrays have one shape and agree within an absolute tolerance."""
    found = np.asarray(found, float)
    expected = np.asarray(expected, float)
    same_shape = found.shape == expected.shape
    close = same_shape and np.allclose(found, expected, rtol=1e-11, atol=tolerance)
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
    """Exact inference by writing out the whole joint distribution, which suits only tiny models.

    `logs` has an axis for each variable, and holds log P(that combination of states, findings).
    """

    def __init__(self, model: Model, query: Query) -> None:
        # `states[variable]` counts along that variable's axis, so whatever is indexed by it
        # broadcasts over the joint distribution.
        states = np.indices(model.cardinalities, sparse=True)
        factors = []
        for variable, table in enumerate(model.tables):
            factors.append(table[tuple(states[member] for member in model.family(variable))])
        for variable, state in query.evidence.items():
            factors.append(np.asarray(states[variable] == state, float))
        for variable, weights in query.likelihood.items():
            factors.append(weights[states[variable]])

        self.logs: Array = np.zeros(model.cardinalities)
        with np.errstate(divide="ignore"):
            for factor in factors:
                self.logs += np.log(factor)
        self.log_evidence = float(np.logaddexp.reduce(self.logs, axis=None))
        self.possible = self.log_evidence > -np.inf

    def log_joint(self, variables: Sequence[int]) -> Array:
        """log P(these variables, findings), with an axis for each and all others summed out."""
        moved = np.moveaxis(self.logs, variables, range(len(variables)))
        others_on_last_axis = moved.reshape(*moved.shape[: len(variables)], -1)
        logs: Array = np.logaddexp.reduce(others_on_last_axis, axis=-1)
        return logs

    def posterior(self, variables: Sequence[int]) -> Array:
        """P(these variables | findings), with an axis for each."""
        return np.exp(self.log_joint(variables) - self.log_evidence)


class SingleGate:
    """Exact answers in closed form, for a noisy-OR that is too wide for `Enumeration`.

    The gate is the last variable, with its absent state second, and the only one that may be
    observed. All the others are its causes, and are roots.
    """

    possible = True

    def __init__(self, model: Model, query: Query) -> None:
        *causes, effect = range(len(model))
        gate = model.distributions[effect]
        assert isinstance(gate, NoisyMax)
        # P(a cause is in each state, and has no effect). The gate is absent if none has any.
        failures = [model.tables[cause] * gate.effects[cause][:, 1] for cause in causes]
        absent = gate.leak[1] * math.prod(failure.sum() for failure in failures)
        gate_prior = np.array([1 - absent, absent])

        finding = np.ones(2)
        if effect in query.evidence:
            finding = np.eye(2)[query.evidence[effect]]
        self._joints = {effect: gate_prior * finding}  # P(a variable's state, the finding)
        for cause, failure in zip(causes, failures):
            with_absent = absent * failure / failure.sum()
            with_present = model.tables[cause] - with_absent
            self._joints[cause] = finding[0] * with_present + finding[1] * with_absent
        self.log_evidence = math.log(gate_prior @ finding)

    def posterior(self, variables: Sequence[int]) -> Array:
        """P(one variable | findings)."""
        (variable,) = variables
        posterior: Array = self._joints[variable] / math.exp(self.log_evidence)
        return posterior
