"""What `em` and `gradient` share: the objective, seeded starts, restarts and checkpoints.

Both look for the tables that maximise the log-likelihood of the rows plus the logarithm of a
Dirichlet prior. With blank cells or hidden variables that objective can have many local maxima,
so both use random restarts:

1. Choose initial tables, from the seed and the number of the start.
2. Climb from them to a local maximum. This is the only step in which the two learners differ.
3. Repeat for each start, and keep the tables with the highest objective.

After every iteration the monitor is offered a checkpoint, which holds the number of the start,
the ascent in progress, and the best ascent of the earlier starts.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bnframe.plugin import Array, Fit, Model, Moments, Task, option
from bnframe_plugins.learning.frequencies import Smoothed, families_of, unseen_rows
from bnframe_plugins.learning.gates import as_distributions, weak_effects, with_fixed_rows
from bnframe_plugins.learning.gaussian_em import GaussianSteps
from bnframe_plugins.learning.least_squares import irregularities

_RESTARTS_IF_HIDDEN = 7


class Expected(NamedTuple):
    """The expected counts of each variable's family, and the moments of each continuous one's."""

    tables: Sequence[Array]
    moments: Mapping[int, Moments]


@dataclass
class Ascent:
    """One run from one start. The names of its fields are keys in checkpoints.

    `tables` are the latest tables, and `trace` has the objective of each set of tables so far.
    For a gate, the table is the array of its rows, and for a Gaussian that of its regressions.
    """

    tables: Sequence[Array]
    trace: list[float] = field(default_factory=list)
    converged: bool = False

    @classmethod
    def from_checkpoint(cls, saved: Mapping[str, Any]) -> Ascent:
        tables = [np.array(table) for table in saved["tables"]]
        return cls(tables, saved["trace"], saved["converged"])

    @property
    def objective(self) -> float:
        return self.trace[-1] if self.trace else -math.inf

    def record(self, tables: Sequence[Array], objective: float) -> None:
        """Take in the result of one more iteration."""
        self.tables = tables
        self.trace = [*self.trace, objective]


def model_of(task: Task, tables: Sequence[Array]) -> Model:
    """The model of a task's structure, given arrays such as an `Ascent` holds."""
    assert task.parents is not None
    model = Model(task.names, tuple(task.parents), tables)
    return model.with_tables(as_distributions(task, tables))


@dataclass(frozen=True)
class Climber(Smoothed):
    """Maximises the log-likelihood plus the log-prior, from several starts."""

    capabilities = frozenset({"missing", "hidden", "interventions"})

    restarts: int | None = option(
        None, "Further random starts; 7 if a variable is hidden, else 0", low=0
    )
    tolerance: float = option(
        1e-8, "Converged when the gain to come is this share of the objective", low=0
    )
    max_iterations: int = option(2000, "The most for one start", low=1)

    def climb(self, task: Task, ascent: Ascent, should_continue: Callable[[], bool]) -> None:
        """Improve the ascent in place, until it converges or `should_continue` returns false.

        `should_continue` also reports progress and saves the checkpoint, so it must be called
        after every iteration.
        """
        raise NotImplementedError

    def learn(self, task: Task) -> Fit:
        assert task.parents is not None
        saved = task.monitor.restore()
        if saved:
            first_start = saved["start"]
            best = Ascent.from_checkpoint(saved["best"])
        else:
            first_start = 0
            best = Ascent(())

        # The start that a checkpoint holds is finished even if fewer starts are asked for.
        end = max(self._number_of_starts(task), first_start + 1)
        for start in range(first_start, end):
            if saved and start == first_start:
                current = Ascent.from_checkpoint(saved["current"])
            else:
                current = Ascent(self.initial(task, start))
            if not current.converged:
                self.climb(task, current, partial(self._end_iteration, task, start, best, current))
            if current.objective > best.objective:
                best = current
            if task.monitor.expired:
                break

        expected, _ = self.evaluate(task, best.tables)
        notes = unseen_rows(task, expected.tables) + irregularities(task, expected.moments)
        tables = as_distributions(task, best.tables)
        return Fit(task.parents, tables, best.trace, best.converged, notes)

    def initial(self, task: Task, start: int) -> list[Array]:
        """The tables from which a start climbs. They have no zeros, since a zero would stay one.

        With no hidden variable, the first start takes each table from the rows that show its whole
        family, and the restarts take random tables.

        With hidden variables, every start takes random tables for the families that hold one,
        since tables that are symmetric in its states are a saddle point. The other tables come
        from the rows.

        In either case, a table that has a prior begins from that prior on the first start.

        A gate has no family to count, so it takes weak effects wherever a table would take counts.
        """
        assert task.parents is not None
        generator = np.random.default_rng([task.seed, start])
        families = families_of(task.parents)
        is_first_start = start == 0
        regressions = GaussianSteps(task, self.smoothing).initial(generator, is_first_start)
        uncounted = {*task.gates, *regressions}
        scopes = [() if child in uncounted else family for child, family in enumerate(families)]
        weights = task.rows.counts(scopes)
        for child, family in enumerate(families):
            if child in regressions:
                weights[child] = regressions[child]
                continue
            if child in task.gates:
                weights[child] = weak_effects(task.gates[child])
            is_observed = set(family).isdisjoint(task.hidden)
            if is_first_start and child in task.prior:
                weights[child] = weights[child] + task.prior[child] + 1e-3
            elif is_observed and (is_first_start or task.hidden):
                weights[child] = weights[child] + 1
            else:
                weights[child] = generator.gamma(2, size=weights[child].shape) + 0.1
            if child in task.gates:
                weights[child] = with_fixed_rows(task.gates[child], weights[child])
        # The weights hold their pseudo-counts already, so they are only normalised.
        return Smoothed(smoothing=0).tables(replace(task, prior={}), weights)

    def evaluate(self, task: Task, tables: Sequence[Array]) -> tuple[Expected, float]:
        """What these tables lead one to expect, and the objective without the Gaussians' priors."""
        expected, moments = task.rows.expected_moments(model_of(task, tables))
        objective = expected.log_likelihood
        for variable, table in enumerate(tables):
            has_prior = self.smoothing > 0 or variable in task.prior
            if has_prior and variable not in task.frozen and variable not in moments:
                log_table = np.log(np.maximum(table, 1e-300))
                objective += float((self.pseudo_counts(task, variable) * log_table).sum())
        return Expected(expected.tables, moments), objective

    def _number_of_starts(self, task: Task) -> int:
        if self.restarts is not None:
            return 1 + self.restarts
        if task.hidden:
            return 1 + _RESTARTS_IF_HIDDEN
        return 1

    def _end_iteration(self, task: Task, start: int, best: Ascent, current: Ascent) -> bool:
        """Report progress, offer a checkpoint, and return whether another iteration may follow."""
        assert task.parents is not None
        leader = best if best.objective > current.objective else current
        iteration = len(current.trace)
        progress = f"start {start + 1} of {self._number_of_starts(task)}, iteration {iteration}"
        status = f"{progress}: {leader.objective:,.2f}"
        task.monitor.report(Fit(task.parents, as_distributions(task, leader.tables)), status)
        task.monitor.save({"start": start, "best": vars(best), "current": vars(current)})
        return iteration <= self.max_iterations and not task.monitor.expired
