"""Expectation maximisation (Dempster, Laird and Rubin, 1977; for networks, Lauritzen, 1995)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bnframe.plugin import Task
from bnframe_plugins.learning.climbing import Ascent, Climber


@dataclass(frozen=True)
class ExpectationMaximisation(Climber):
    """Known structure, with blank cells or hidden variables: fit tables to expected counts."""

    def climb(self, task: Task, ascent: Ascent, stepped: Callable[[], bool]) -> None:
        counts, objective = self.evaluate(task, ascent.tables)
        ascent.trace = ascent.trace or [objective]
        while stepped() and not ascent.converged:
            tables = self.tables(task, counts.tables)
            counts, objective = self.evaluate(task, tables)
            ascent.tables, ascent.trace = tables, [*ascent.trace, objective]
            ascent.converged = _converged(ascent.trace, self.tolerance)


def _converged(trace: Sequence[float], tolerance: float) -> bool:
    """Judged by Aitken's extrapolation. One small step proves nothing: EM crawls out of saddles."""
    last, size = trace[-1] - trace[-2], abs(trace[-1])
    if last <= 1e-15 * size:
        return True
    rate = last / max(trace[-2] - trace[-3], last) if len(trace) > 2 else 1
    # While each step halves the gain, the last digits of the tables cost only a few more.
    return last <= (1 - rate) * size * (tolerance**2 if rate < 0.5 else tolerance)
