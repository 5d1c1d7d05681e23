"""Gradient ascent on the log-likelihood (Binder, Koller, Russell and Kanazawa, 1997).

1. Write each row of each table as the softmax of unconstrained numbers, its logits. Any step in
   the logits then leaves the row a distribution.
2. Compute the expected counts, as EM's E-step does. The gradient follows from them directly.
3. Give the objective and its gradient to L-BFGS, a quasi-Newton method, which chooses the step.

The objective, the starts and the checkpoints are those of `climbing`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from bnframe.plugin import Array, Task
from bnframe_plugins.learning.climbing import Ascent, Climber

_MAX_LOGIT = 30  # in magnitude, so that no entry becomes exactly 0 and loses its gradient
_STOPPED_BY_CALLBACK = 99  # the status that scipy gives when the callback raises StopIteration


@dataclass(frozen=True)
class GradientAscent(Climber):
    """Known structure, with blank cells or hidden variables: follow the gradient, by L-BFGS.

    Each row is the softmax of free logits, so that it stays a distribution.
    """

    def slope(self, task: Task, tables: Sequence[Array]) -> tuple[float, list[Array]]:
        """The objective, and its derivative with respect to the logits of each table.

        With respect to an entry w = P(x | u) the derivative is N / w, where the expected count N
        is the sum over the rows of P(x, u | row). Through the softmax that becomes N - w ΣN,
        summing over the states x, with no division left.
        """
        expected, objective = self.evaluate(task, tables)
        gradients = []
        for variable, table in enumerate(tables):
            counts = expected.tables[variable] + self.pseudo_counts(task, variable)
            gradients.append(counts - table * counts.sum(axis=-1, keepdims=True))
        return objective, gradients

    def climb(self, task: Task, ascent: Ascent, should_continue: Callable[[], bool]) -> None:
        expected, objective = self.evaluate(task, ascent.tables)
        if not ascent.trace:
            ascent.trace = [objective]
        free = [variable for variable in range(len(ascent.tables)) if variable not in task.frozen]
        if not free:
            ascent.converged = True
            return
        if not should_continue():
            ascent.converged = False
            return
        logits = _ScaledLogits(ascent.tables, free, expected.tables)

        def loss_and_gradient(point: Array) -> tuple[float, Array]:
            """scipy minimises, so it is given the negated objective."""
            objective, gradients = self.slope(task, logits.tables_at(point))
            return -objective, -logits.gradient_at(point, gradients)

        def end_iteration(intermediate_result: Any) -> None:  # scipy requires this argument name
            tables = logits.tables_at(intermediate_result.x)
            ascent.record(tables, -float(intermediate_result.fun))
            if not should_continue():
                raise StopIteration

        # scipy's limits on iterations are put out of reach, since `should_continue` has its own.
        limits = {"ftol": self.tolerance / 1000, "gtol": 1e-8, "maxiter": 10**9, "maxfun": 10**9}
        result = minimize(
            loss_and_gradient,
            logits.initial_point(),
            jac=True,
            method="L-BFGS-B",
            callback=end_iteration,
            options=limits,
        )
        # A line search that fails has reached the limit of rounding, and so has converged.
        ascent.converged = result.status != _STOPPED_BY_CALLBACK


class _ScaledLogits:
    """Converts between tables and the one vector, the point, that the optimiser works on.

    The point holds the logits of the `free` variables' tables, end to end. The objective's
    curvature in a row's logits grows with that row's count, so each logit is multiplied by the
    square root of the count. This preconditioning evens out the curvature, and saves many steps.
    """

    def __init__(
        self, tables: Sequence[Array], free: Sequence[int], counts: Sequence[Array]
    ) -> None:
        self._initial_tables = list(tables)
        self._free = free
        self._ends = np.cumsum([tables[variable].size for variable in free], dtype=int)
        row_counts = []
        for table, family_counts in zip(tables, counts):
            row_counts.append(family_counts.sum(axis=-1, keepdims=True) + np.ones_like(table))
        self._scale = np.sqrt(self._flatten(row_counts))

    def initial_point(self) -> Array:
        point: Array = np.log(self._flatten(self._initial_tables)) * self._scale
        return point

    def tables_at(self, point: Array) -> list[Array]:
        """Every table of the network, with the frozen ones as they were."""
        logits = np.clip(point / self._scale, -_MAX_LOGIT, _MAX_LOGIT)
        tables = list(self._initial_tables)
        for variable, table_logits in zip(self._free, np.split(logits, self._ends)):
            tables[variable] = softmax(table_logits.reshape(tables[variable].shape), axis=-1)
        return tables

    def gradient_at(self, point: Array, gradients: Sequence[Array]) -> Array:
        """The gradient with respect to the point, given that with respect to the logits."""
        is_unclipped = np.abs(point / self._scale) < _MAX_LOGIT
        gradient: Array = self._flatten(gradients) / self._scale * is_unclipped
        return gradient

    def _flatten(self, arrays: Sequence[Array]) -> Array:
        """One vector of the free variables' arrays, given an array for every variable."""
        return np.concatenate([arrays[variable].ravel() for variable in self._free])
