"""Chooses the number of states of each hidden variable for which the user gave none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

from bnframe.core.errors import OptionError
from bnframe.core.limits import MAX_HIDDEN_STATES
from bnframe.learning.job import Job
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.schema import Schema


class _Scored(Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def score(self) -> float: ...


Result = TypeVar("Result", bound=_Scored)


def fit_with_best_hidden_states(
    fit: Callable[[Schema], Result], schema: Schema, job: Job, monitor: LearningMonitor
) -> Result:
    """Fit once, and then again for each number of hidden states that is worth trying.

    A hidden variable whose number of states is left open starts with two, and gains one more for
    as long as the score rises.
    """
    left_open = []
    for name, states in job.variables.hidden.items():
        if states is None and name not in (job.variables.network or ()):
            left_open.append(name)
    if left_open and job.run.checkpoint is not None:
        raise OptionError(f"with a checkpoint, give the number of states of {left_open[0]}")

    best = fit(schema)
    for name in left_open:
        for states in range(3, MAX_HIDDEN_STATES + 1):
            if monitor.expired:
                break
            candidate = fit(best.schema.with_hidden_states(name, states))
            if candidate.score <= best.score:
                break
            best = candidate
    return best
