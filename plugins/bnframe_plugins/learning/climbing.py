"""What `em` and `gradient` share: the objective, seeded starts, restarts and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnframe.plugin import Array, ExpectedCounts, Fit, Model, Task, option
from bnframe_plugins.learning.frequencies import Smoothed, unseen_rows


@dataclass
class Ascent:
    """One run from one start. The trace has the objective of each set of tables so far."""

    tables: Sequence[Array]
    trace: list[float] = field(default_factory=list)
    converged: bool = False

    @property
    def objective(self) -> float:
        return self.trace[-1] if self.trace else -math.inf


@dataclass(frozen=True)
class Climber(Smoothed):
    """Maximises the log-likelihood plus the log-prior, from several starts."""

    capabilities = frozenset({"missing", "hidden"})

    restarts: int | None = option(
        None, "Further random starts; 7 if a variable is hidden, else 0", low=0
    )
    tolerance: float = option(
        1e-8, "Converged when the gain to come is this share of the objective", low=0
    )
    max_iterations: int = option(2000, "The most for one start", low=1)

    def climb(self, task: Task, ascent: Ascent, stepped: Callable[[], bool]) -> None:
        """Improve the ascent, calling `stepped` after each iteration until it is false."""
        raise NotImplementedError

    def learn(self, task: Task) -> Fit:
        assert task.parents is not None
        starts = 1 + ((7 if task.hidden else 0) if self.restarts is None else self.restarts)
        state = task.monitor.restore() or {}
        best = _restored(state.get("best")) or Ascent(())
        for start in range(state.get("start", 0), max(starts, state.get("start", 0) + 1)):
            resumed = _restored(state.get("current")) if start == state.get("start") else None
            current = resumed or Ascent(self.initial(task, start))

            def stepped(start: int = start, best: Ascent = best, current: Ascent = current) -> bool:
                leader = max(current, best, key=lambda ascent: ascent.objective)
                place = f"start {start + 1} of {starts}, iteration {len(current.trace)}"
                status = f"{place}: {leader.objective:,.2f}"
                task.monitor.report(Fit(task.parents or (), leader.tables), status)
                task.monitor.save({"start": start, "best": vars(best), "current": vars(current)})
                return len(current.trace) <= self.max_iterations and not task.monitor.expired

            if not current.converged:
                self.climb(task, current, stepped)
            best = max(best, current, key=lambda ascent: ascent.objective)
            if task.monitor.expired:
                break
        notes = unseen_rows(task, self.evaluate(task, best.tables)[0].tables)
        return Fit(task.parents, best.tables, best.trace, best.converged, notes)

    def initial(self, task: Task, start: int) -> list[Array]:
        """Tables with no zeros: at first from the rows that are there, and otherwise random.

        A hidden variable's tables are always random, since symmetric ones are a saddle point.
        """
        assert task.parents is not None
        generator = np.random.default_rng([task.seed, start])
        families = [(*own, child) for child, own in enumerate(task.parents)]
        weights = task.rows.counts(families)
        for child, family in enumerate(families):
            if child in task.prior and not start:
                weights[child] = weights[child] + task.prior[child] + 1e-3
            elif set(family).isdisjoint(task.hidden) and (task.hidden or not start):
                weights[child] = weights[child] + 1
            else:
                weights[child] = generator.gamma(2, size=weights[child].shape) + 0.1
        return Smoothed(0).tables(replace(task, prior={}), weights)

    def evaluate(self, task: Task, tables: Sequence[Array]) -> tuple[ExpectedCounts, float]:
        """The expected counts under these tables, and the objective."""
        assert task.parents is not None
        counts = task.rows.expected_counts(Model(task.names, tuple(task.parents), tables))
        objective = counts.log_likelihood
        for variable, table in enumerate(tables):
            if variable not in task.frozen and (self.smoothing or variable in task.prior):
                logs = np.log(np.maximum(table, 1e-300))
                objective += float((self.pseudo_counts(task, variable) * logs).sum())
        return counts, objective


def _restored(saved: Any) -> Ascent | None:
    return saved and Ascent(
        [np.array(t) for t in saved["tables"]], saved["trace"], saved["converged"]
    )
