"""The time limit, the best network so far, and checkpoints."""

from __future__ import annotations

import hashlib
import json
import math
import os
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import DataError
from bnframe.core.variables import Variable
from bnframe.files.streams import PathLike, check_writable, read_bytes, writing
from bnframe.hooks.tasks import Fit, Task
from bnframe.learning.learners import ConfiguredLearner

_VERSION = 1
_BETWEEN_SAVES = 2.0  # seconds


class LearningMonitor:
    """Implements `Monitor`: enforces the time limit, keeps the best fit, and saves checkpoints.

    `fingerprint` is a hash of the rows, the variables and the learner, and `settings` has the score
    and the options. A checkpoint is resumed only if it was saved with the same of both. One of
    release 1.0.0 has no settings, and is resumed on its fingerprint alone.
    """

    def __init__(self, time_limit: float | None = None, checkpoint: PathLike | None = None) -> None:
        self.best: Fit | None = None
        self.checkpoint = checkpoint
        self.fingerprint = ""
        self.settings: dict[str, str] = {}
        self.ran_out_of_time = False
        self.learner_uses_checkpoints = False
        self.resumed = False
        self.checkpoint_has_settings = False
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._last_save = -math.inf
        if checkpoint is not None and not os.path.exists(checkpoint):  # noqa: PTH110
            check_writable(checkpoint, DataError)  # before the long run, and not during it

    @property
    def expired(self) -> bool:
        self.ran_out_of_time = time.monotonic() > self._deadline
        return self.ran_out_of_time

    def identify(self, task: Task, variables: list[Variable], learner: ConfiguredLearner) -> None:
        """Record what a checkpoint of this task must have been made with."""
        if self.checkpoint is not None:
            self.fingerprint = fingerprint_of(task, variables, learner)
            self.settings = learner.checkpoint_settings()
            self.settings["max_parents"] = str(task.constraints.max_parents)

    def without_checkpoint(self) -> LearningMonitor:
        """A monitor with the same time limit, for a task that comes before this one's."""
        return LearningMonitor(self._deadline - time.monotonic())

    def report(self, best: Fit, status: str, /) -> None:
        self.best = best
        progress.report(status)

    def save(self, state: Mapping[str, Any], /) -> None:
        is_due = time.monotonic() - self._last_save >= _BETWEEN_SAVES or self.expired
        if self.checkpoint is None or not is_due:
            return
        content = {
            "bnframe_checkpoint": _VERSION,
            "task": self.fingerprint,
            "settings": self.settings,
            "state": state,
        }
        with writing(self.checkpoint, DataError) as file:
            file.write(json.dumps(content, default=lambda array: array.tolist()).encode())
        self._last_save = time.monotonic()

    def restore(self) -> Mapping[str, Any] | None:
        self.learner_uses_checkpoints = True
        if self.checkpoint is None or not os.path.exists(self.checkpoint):  # noqa: PTH110
            return None
        try:
            content = json.loads(read_bytes(self.checkpoint))
            version = content["bnframe_checkpoint"]
            fingerprint = content["task"]
            state = content["state"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DataError(f"{self.checkpoint} is not a checkpoint; name a new file") from None
        if version != _VERSION or fingerprint != self.fingerprint:
            raise DataError(
                f"{self.checkpoint} is the checkpoint of other data, options or structure; "
                "remove it, or name a new file"
            )
        self.checkpoint_has_settings = "settings" in content
        if self.checkpoint_has_settings:
            self._check_same_settings(content["settings"])
        self.resumed = True
        return dict(state)

    def _check_same_settings(self, saved: dict[str, str]) -> None:
        for key in self.settings | saved:
            if saved.get(key) != self.settings.get(key):
                raise DataError(
                    f"{self.checkpoint} is the checkpoint of a run whose {key} was "
                    f"{saved.get(key)}, not {self.settings.get(key)}; remove it, or name a new file"
                )


def fingerprint_of(task: Task, variables: list[Variable], learner: ConfiguredLearner) -> str:
    """A hash of what a checkpoint depends on. Any change here makes saved checkpoints useless.

    The rows are stood for by the counts of each variable, alone and with the one before it, since
    counts are the same however the rows are split into parts. So are moments, which serve where
    a variable is continuous.
    """
    positions = range(len(task.names))
    pairs = [range(max(variable - 1, 0), variable + 1) for variable in positions]
    singles = [[variable] for variable in positions]
    scopes = [*pairs, *singles]
    with_numbers = [
        scope for scope in scopes if not all(task.cardinalities[each] for each in scope)
    ]
    arrays: list[Any] = task.rows.counts([scope for scope in scopes if scope not in with_numbers])
    for moments in [*task.rows.moments(with_numbers), *task.prior_moments.values()]:
        # Mantissas and exponents fit in single precision, however large the numbers are.
        arrays += [moments.weights, *np.frexp(moments.means), *np.frexp(moments.products)]
    for variable in sorted(set[int]().union(*task.interventions)):
        arrays.append([variable, task.rows.without_interventions_on(variable).size])
    arrays += task.prior.values()
    arrays += task.frozen.values()
    if learner.learns_structure:
        arrays += [task.constraints.allowed, task.constraints.required]
    for variable, gate in task.gates.items():  # only its form, as its numbers are not used
        arrays += [[variable], gate.order, gate.rows[:, gate.order[:-1]].any(axis=1)]
    # Single precision drops the last bits, in which sums taken in another order differ.
    numbers = [np.float32(array).tolist() for array in arrays]

    facts = (variables, task.seed, learner.name, sorted(task.frozen))
    smoothing = getattr(learner.component, "smoothing", None)
    return hashlib.sha256(repr((facts, smoothing, numbers)).encode()).hexdigest()
