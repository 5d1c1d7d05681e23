"""Expectation maximisation (Dempster, Laird and Rubin, 1977; for networks, Lauritzen, 1995)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bnframe.plugin import Task
from bnframe_plugins.learning.climbing import Ascent, Climber


@dataclass(frozen=True)
class ExpectationMaximisation(Climber):
    """Known structure, with blank cells or hidden variables: fit tables to their expected counts."""

    def climb(self, task: Task, ascent: Ascent, stepped: Callable[[], bool]) -> None:
        counts, objective = self.evaluate(task, ascent.tables)
        ascent.trace = ascent.trace or [objective]
        while stepped() and not ascent.converged:
            tables = self.tables(task, counts.tables)
            counts, objective = self.evaluate(task, tables)
            ascent.tables, ascent.trace = tables, [*ascent.trace, objective]
            ascent.converged = _gain_to_come(ascent.trace) <= self.tolerance * abs(objective)


def _gain_to_come(trace: Sequence[float]) -> float:
    """Aitken's extrapolation. One small step proves nothing, as EM also crawls out of saddles."""
    last = trace[-1] - trace[-2]
    if last <= 1e-14 * abs(trace[-1]):
        return 0
    rate = last / max(trace[-2] - trace[-3], last) if len(trace) > 2 else 1
    return last / (1 - rate) if rate < 1 else float("inf")
