"""Structural EM (Friedman, Learning belief networks in the presence of missing values, 1997).

A search over structures needs complete rows, so each round does this:

1. Complete the rows, by drawing their blank cells and hidden variables from the current network.
2. Search for a graph on the completed rows, with `boss`.
3. Fit that graph's tables by EM, and score it on the rows as observed.

The network with the best score on the observed rows is kept, and the rounds end when they stop
raising it. They reach only a local maximum, so they are run from several starts:

- The given graph, or one with only the required arcs.
- Chow and Liu's tree, if it scores higher than the result so far. Where most cells are blank,
  completed rows mostly repeat the network that completed them, so that no arc ever raises the
  score. The tree is found from the observed cells alone.
- For each hidden variable that has no children yet, graphs in which it is the common cause of a
  group of observed variables. Until its turn comes, the search gives it no arcs.

Where numbers have discrete parents with blanks, `blank_parents` first limits which those may be.

A checkpoint holds the parents and tables of the best network so far.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnframe import TooLargeError
from bnframe.plugin import Array, Constraints, Fit, Gaussian, Model, Task, option
from bnframe_plugins.learning.blank_parents import with_few_blank_parents
from bnframe_plugins.learning.boss import Boss
from bnframe_plugins.learning.climbing import Ascent, model_of
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Smoothed, counts_of_families, families_of
from bnframe_plugins.learning.gates import as_distributions
from bnframe_plugins.learning.graph import Graph
from bnframe_plugins.learning.least_squares import continuous_variables, fit_family, irregularities
from bnframe_plugins.learning.monitors import SilentMonitor
from bnframe_plugins.learning.starting_graphs import (
    Parents,
    chow_liu_forests,
    placements,
    within_constraints,
)

_COMPLETED_ROWS = 20_000  # aimed for, so that the noise of drawing stays below that of the data
_MAX_DRAWS = 20  # completions of each row
_PATIENCE = 2  # rounds in a row without a gain, after which a start is given up

# Graphs are compared after a rough fit by EM. Only the final one is fitted to convergence.
_ROUGH_TOLERANCE = 2e-5
_ROUGH_ITERATIONS = 60


@dataclass(frozen=True)
class _Effort:
    """How far to go for a better network."""

    restarts: int  # of `boss`, in each round
    min_gain: float  # the share of the score that a round must add to count as a gain
    final_tolerance: float  # of EM, on the graph that is returned


_FOR_TABLES = _Effort(20, 1e-5, ExpectationMaximisation.tolerance)
# Gaussians have many more parents, and so cost more to search. And where numbers nearly determine
# one another, EM creeps on for hundreds of iterations that add next to nothing.
_FOR_GAUSSIANS = _Effort(0, 1e-4, 1e-4)


@dataclass(frozen=True)
class _ScoredModel:
    """A network, its numbers as EM holds them, and its score on the rows as observed."""

    score: float
    model: Model
    tables: Sequence[Array]


@dataclass(frozen=True)
class StructuralEM(Smoothed):
    """Unknown structure, with blank cells or hidden variables."""

    capabilities = frozenset({"structure", "missing", "hidden", "interventions"})
    kinds = frozenset({"dense", Gaussian.kind})

    rounds: int = option(15, "The most searches from one start", low=1)
    starts: int = option(3, "Placings of a hidden variable that are followed to the end", low=1)

    def learn(self, task: Task) -> Fit:
        task, notes = with_few_blank_parents(task)
        search = _Search(task, self.smoothing, self.rounds)
        saved = task.monitor.restore()
        if saved:
            graph = tuple(tuple(parents) for parents in saved["parents"])
            unplaced = _childless(task.hidden, graph)
            start = search.fit_and_score(graph, [np.array(table) for table in saved["tables"]])
        else:
            given = task.parents or [()] * len(task.names)
            unplaced = _childless(task.hidden, given)
            start = search.fit_and_score(Graph(task.constraints, given).parents)
        best = search.improve(start, unplaced)

        if not saved:
            for forest in search.fit_and_score_each(chow_liu_forests(task)):
                if forest.score > best.score:
                    best = search.improve(forest, unplaced)

        while unplaced:
            hidden = unplaced.pop(0)
            graphs = within_constraints(placements(best.model, hidden, task), task.constraints)
            starts = sorted(search.fit_and_score_each(graphs), key=lambda scored: -scored.score)
            for start in starts[: self.starts]:
                candidate = search.improve(start, unplaced)
                if candidate.score > best.score:
                    best = candidate

        ascent = search.run_em(
            best.model.parents,
            best.tables,
            search.effort.final_tolerance,
            ExpectationMaximisation.max_iterations,
        )
        unused = [task.names[hidden] for hidden in _childless(task.hidden, best.model.parents)]
        if unused:
            notes.append(f"no place for {', '.join(unused)} improved the score")
        task = replace(task, parents=best.model.parents, searched=True)
        tables = as_distributions(task, ascent.tables)
        if continuous_variables(task):
            notes += irregularities(
                task, task.rows.expected_moments(model_of(task, ascent.tables))[1]
            )
        return Fit(best.model.parents, tables, search.trace, ascent.converged, notes)


class _Search:
    """Runs the rounds from any start. `trace` has each score that was the best so far."""

    def __init__(self, task: Task, smoothing: float, rounds: int) -> None:
        self.trace: list[float] = []
        self.effort = _FOR_GAUSSIANS if continuous_variables(task) else _FOR_TABLES
        self._smoothing = smoothing
        self._rounds = rounds
        self._monitor = task.monitor
        self._task = replace(task, monitor=SilentMonitor(task.monitor), searched=True)

    def improve(self, start: _ScoredModel, unplaced: Sequence[int]) -> _ScoredModel:
        """The best network in the rounds from one start. The `unplaced` variables get no arcs."""
        constraints = _forbid_arcs_of(unplaced, self._task.constraints)
        best = current = start
        rounds_without_gain = 0
        for round_number in range(self._rounds):
            self._record_if_best(best)
            if rounds_without_gain == _PATIENCE or self._monitor.expired:
                break
            seed = self._task.seed * 1000 + round_number
            graph, tables = self._learn_from_completed_rows(current.model, constraints, seed)
            try:
                current = self.fit_and_score(graph, tables)
            except TooLargeError:
                break

            if current.score > best.score + self.effort.min_gain * abs(best.score):
                rounds_without_gain = 0
            else:
                rounds_without_gain += 1
            if current.score > best.score:
                best = current
        return best

    def fit_and_score(self, graph: Parents, tables: Sequence[Array] | None = None) -> _ScoredModel:
        """A graph with roughly fitted tables, and its score on the rows as observed."""
        task = self._task
        ascent = self.run_em(graph, tables, _ROUGH_TOLERANCE, _ROUGH_ITERATIONS)
        model = model_of(replace(task, parents=graph), ascent.tables)
        return _ScoredModel(
            task.score_of(model, task.rows.expected_counts(model)), model, ascent.tables
        )

    def fit_and_score_each(self, graphs: Iterable[Parents]) -> Iterator[_ScoredModel]:
        """Fit and score each graph, but skip those that are too large for inference."""
        for graph in graphs:
            try:
                yield self.fit_and_score(graph)
            except TooLargeError:
                continue

    def run_em(
        self, graph: Parents, tables: Sequence[Array] | None, tolerance: float, max_iterations: int
    ) -> Ascent:
        """Fit a graph's tables by EM, from `tables` if they are given."""
        task = replace(self._task, parents=graph)
        em = ExpectationMaximisation(self._smoothing, tolerance=tolerance)
        ascent = Ascent(tables or em.initial(task, start=0))

        def should_continue() -> bool:
            return len(ascent.trace) <= max_iterations and not task.monitor.expired

        em.climb(task, ascent, should_continue)
        return ascent

    def _record_if_best(self, scored: _ScoredModel) -> None:
        """Trace, report and save a network if it beats all earlier ones, from whichever start."""
        if not self.trace or scored.score > self.trace[-1]:
            self.trace.append(scored.score)
            model = scored.model
            tables = as_distributions(replace(self._task, parents=model.parents), scored.tables)
            self._monitor.report(Fit(model.parents, tables), f"score {scored.score:,.2f}")
            self._monitor.save({"parents": model.parents, "tables": scored.tables})

    def _learn_from_completed_rows(
        self, model: Model, constraints: Constraints, seed: int
    ) -> tuple[Parents, list[Array]]:
        """The graph found on rows that a model completes, and tables from which EM can start."""
        task = self._task
        rows = task.rows.completed(model, self._draws_per_row(), seed)
        completed_task = replace(
            task, rows=rows, parents=model.parents, constraints=constraints, seed=seed
        )
        found = Boss(restarts=self.effort.restarts).learn(completed_task)
        graph = _direct_arcs_out_of_hidden(found.parents, task)
        # These tables are always smoothed, because EM could never move an entry away from 0.
        estimator = Smoothed(max(self._smoothing, 0.1))
        families = families_of(graph)
        tables = estimator.tables(task, counts_of_families(completed_task, families))
        for variable in continuous_variables(task):
            [moments] = rows.without_interventions_on(variable).moments([families[variable]])
            tables[variable] = fit_family(task, variable, moments).rows
        return graph, tables

    def _draws_per_row(self) -> int:
        rows = self._task.rows
        if rows.complete:
            return 1
        wanted = round(_COMPLETED_ROWS / rows.size)
        return max(1, min(_MAX_DRAWS, wanted))


def _childless(variables: Iterable[int], graph: Sequence[Sequence[int]]) -> list[int]:
    """Those of the variables that are nobody's parent."""
    all_parents: set[int] = set()
    for parents in graph:
        all_parents.update(parents)
    return [variable for variable in variables if variable not in all_parents]


def _forbid_arcs_of(variables: Sequence[int], constraints: Constraints) -> Constraints:
    """The constraints, with every arc into or out of these variables forbidden unless required."""
    allowed = constraints.allowed.copy()
    allowed[list(variables), :] = False
    allowed[:, list(variables)] = False
    return replace(constraints, allowed=allowed | constraints.required)


def _direct_arcs_out_of_hidden(graph: Sequence[Sequence[int]], task: Task) -> Parents:
    """An equivalent graph in which arcs lead out of hidden variables wherever they can.

    An arc is covered if its ends have the same other parents, and reversing a covered arc gives an
    equivalent graph (Chickering, 1995), unless an experiment has set one of them.
    """
    parent_sets = [set(parents) for parents in graph]
    stay = set(task.hidden).union(*task.interventions)
    for hidden in task.hidden:
        for observed in sorted(parent_sets[hidden] - stay):
            is_covered = parent_sets[hidden] == parent_sets[observed] | {observed}
            if is_covered and task.constraints.allowed[hidden, observed]:
                parent_sets[hidden].remove(observed)
                parent_sets[observed].add(hidden)
    return tuple(tuple(sorted(parents)) for parents in parent_sets)
