"""Gradient ascent on the log-likelihood (Binder, Koller, Russell and Kanazawa, 1997)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from bnframe.plugin import Array, Task
from bnframe_plugins.learning.climbing import Ascent, Climber

_BOUND = 30  # on each logit, so that no entry becomes exactly 0 and loses its gradient


@dataclass(frozen=True)
class GradientAscent(Climber):
    """Known structure, with blank cells or hidden variables: follow the gradient, by L-BFGS.

    Each row is the softmax of free logits, so that it stays a distribution.
    """

    def slope(self, task: Task, tables: Sequence[Array]) -> tuple[float, list[Array]]:
        """The objective, and its derivative by the logits of each table.

        By an entry w = P(x | u) the derivative is N / w, where N is the sum over the rows of
        P(x, u | row). Through the softmax that becomes N - w ΣN, with no division left.
        """
        expected, objective = self.evaluate(task, tables)
        counts = [own + self.pseudo_counts(task, v) for v, own in enumerate(expected.tables)]
        return objective, [n - w * n.sum(-1, keepdims=True) for n, w in zip(counts, tables)]

    def climb(self, task: Task, ascent: Ascent, stepped: Callable[[], bool]) -> None:
        start = list(ascent.tables)
        free = [variable for variable in range(len(start)) if variable not in task.frozen]
        ends = np.cumsum([start[variable].size for variable in free], dtype=int)
        counts, objective = self.evaluate(task, start)
        ascent.trace = ascent.trace or [objective]
        if not free or not stepped():
            ascent.converged = not free
            return
        # A row's curvature grows with its count; evening that out makes far fewer steps needed.
        totals = (counts.tables[v].sum(-1, keepdims=True) + np.ones_like(start[v]) for v in free)
        scale = np.sqrt(np.concatenate([total.ravel() for total in totals]))

        def tables_at(point: Array) -> list[Array]:
            tables = list(start)
            for variable, own in zip(free, np.split(np.clip(point / scale, -_BOUND, _BOUND), ends)):
                tables[variable] = softmax(own.reshape(start[variable].shape), -1)
            return tables

        def descent(point: Array) -> tuple[float, Array]:
            objective, slopes = self.slope(task, tables_at(point))
            slope = np.concatenate([slopes[variable].ravel() for variable in free])
            return -objective, -slope / scale * (np.abs(point / scale) < _BOUND)

        def record(intermediate_result: Any) -> None:
            ascent.tables = tables_at(intermediate_result.x)
            ascent.trace = [*ascent.trace, -float(intermediate_result.fun)]
            if not stepped():
                raise StopIteration

        logits = np.log(np.concatenate([start[variable].ravel() for variable in free]))
        limits = {"ftol": self.tolerance / 1000, "gtol": 1e-8, "maxiter": 10**9, "maxfun": 10**9}
        result = minimize(
            descent, logits * scale, jac=True, method="L-BFGS-B", callback=record, options=limits
        )
        # A line search that fails has reached the limit of rounding, and so has converged.
        ascent.converged = result.status != 99
