"""Finds the arcs within and between steps, by an ordinary search on windows.

Only the families of a window's last step matter, and no arc leads back in time (Friedman, Murphy
and Russell, 1998). The first slices take those of its arcs that fit in them, since there is only
one row for them in each sequence. For the same reason, static variables have a search of their own.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnframe.core.errors import DataError, counted
from bnframe.core.slices import at_step, split_step
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.hooks.tasks import Constraints, Task
from bnframe.learning.arcs import Arc
from bnframe.learning.binning import state_values
from bnframe.learning.constraints import build_constraints
from bnframe.learning.defaults import default_structure_learner
from bnframe.learning.fitting import arcs_of, undecided_arcs
from bnframe.learning.job import GraphOptions, Job
from bnframe.learning.learners import ConfiguredLearner
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.temporal.arcs import LaggedArc, in_slices, lagged_arcs
from bnframe.learning.temporal.windows import Windows

Mask = Any
"""An array of booleans."""


@dataclass
class Found:
    """The arcs, those of them whose reverse would do as well, and the learner that found them."""

    learner: ConfiguredLearner
    arcs: list[LaggedArc] = field(default_factory=list)
    undecided: list[Arc] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def search(
    processes: Sequence[Variable],
    static: Collection[str],
    lags: int,
    windows: Windows,
    job: Job,
    monitor: LearningMonitor,
) -> Found:
    """The best arcs that reach back at most `lags` steps."""
    variables = in_slices(processes, static, (), lags)
    steps = np.array([-1 if name in static else split_step(name)[1] for name in _names(variables)])
    cells, notes = _usable(windows.cells(variables, lags), steps == lags, lags)
    has_blanks = bool(np.isnan(cells).any())
    is_complete = not np.isnan(windows.sequences.values).any()
    name = job.learner.name or default_structure_learner(not has_blanks, job.learner.test)
    found = Found(ConfiguredLearner(name, job, is_complete), notes=notes)
    constraints = build_constraints(
        variables, _in_window(job.graph, windows.processes, static, lags)
    )

    def search_among(kept: Mask, rows: Array, allowed: Mask, children: Mask) -> None:
        """Search some of the variables, and keep the arcs into the `children`."""
        among = [variable for variable, is_kept in zip(variables, kept) if is_kept]
        names, square = _names(among), np.ix_(kept, kept)
        rules = Constraints(
            (constraints.allowed & allowed)[square],
            (constraints.required & children)[square],
            constraints.max_parents,
        )
        dataset = windows.dataset(among, rows[kept])
        task = Task(
            names,
            dataset.cardinalities,
            dataset,
            found.learner.score,
            rules,
            monitor,
            seed=job.learner.settings.seed,
            state_values=state_values(among),
            max_memory=job.learner.settings.max_memory,
            test=found.learner.test,
        )
        fit = found.learner.learn(task)
        is_child = children[kept]
        arcs = [(names[parent], names[child]) for parent, child in arcs_of(fit) if is_child[child]]
        found.arcs += lagged_arcs(arcs, windows.processes)
        for parent, child in undecided_arcs(fit, task):
            if is_child[child]:
                found.undecided.append((names[parent], names[child]))

    # Blank cells of the earlier steps are drawn from the network, which then needs arcs there too.
    follows_time = (steps[:, None] <= steps) & ((steps == lags) | has_blanks)
    is_static = steps < 0
    if is_static.sum() > 1:
        first_rows, _ = _usable(windows.cells(variables, 0, 0), is_static, 0, is_static)
        if has_blanks or not np.isnan(first_rows[is_static]).any():
            search_among(is_static, first_rows, np.ones_like(follows_time), is_static)
    search_among(np.ones_like(is_static), cells, follows_time, steps == lags)
    return found


def _usable(
    cells: Array, is_present: Mask, lags: int, is_needed: Mask | None = None
) -> tuple[Array, list[str]]:
    """The windows to search: only the complete ones, unless they are fewer than the others."""
    is_blank = np.isnan(cells)
    cells = cells[:, ~is_blank[is_present].all(axis=0)]
    if not cells.shape[1]:
        raise DataError(
            f"no sequence has {counted(lags + 1, 'step')}, so there is no transition to learn from"
        )
    is_complete: Mask = ~np.isnan(cells if is_needed is None else cells[is_needed]).any(axis=0)
    if is_complete.all() or 2 * is_complete.sum() < len(is_complete):
        return cells, []
    note = (
        f"the arcs were found from the {is_complete.sum():,} of {len(is_complete):,} transitions "
        "that have no blank, and the tables from all"
    )
    return cells[:, is_complete], [note]


def _in_window(
    options: GraphOptions, processes: Sequence[str], static: Collection[str], lags: int
) -> GraphOptions:
    """The user's constraints, on the arcs into a window's last step.

    An arc that is forbidden or allowed with no steps in its names is so at every lag.
    """

    def name_of(process: str, lag: int = 0) -> str:
        return at_step(process, None if process in static else lags - lag)

    def names_of(arcs: Sequence[LaggedArc]) -> list[Arc]:
        return [
            (name_of(parent, lag), name_of(child)) for parent, lag, child in arcs if lag <= lags
        ]

    def at_each_lag(arcs: Sequence[Arc]) -> list[Arc]:
        found = []
        for given in arcs:
            [arc] = lagged_arcs([given], processes)
            has_steps = split_step(given[0])[1] is not None
            found += [arc] if has_steps else [arc._replace(lag=lag) for lag in range(lags + 1)]
        return names_of(found)

    tiers = []
    for tier in options.tiers:
        loops = lagged_arcs([(name, name) for name in tier], processes)
        tiers.append([name_of(loop.child) for loop in loops])
    required = names_of(lagged_arcs(options.required, processes))
    forbidden = at_each_lag(options.forbidden)
    allowed = None if options.allowed is None else at_each_lag(options.allowed)
    return replace(options, required=required, forbidden=forbidden, tiers=tiers, allowed=allowed)


def _names(variables: Sequence[Variable]) -> list[str]:
    return [variable.name for variable in variables]
