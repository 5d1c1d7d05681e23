"""Chooses a learner for a task, runs it, and has the tables estimated if it gives only a graph."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError, OptionError, PluginError, listing
from bnframe.core.graphs import topological_order
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import Entry, registry
from bnframe.hooks.tasks import Counts, Fit, Task
from bnframe.learning.arcs import violation

# A run may be resumed with other values of the options that only say how long it goes on.
_DURATION = ("max_iterations", "tolerance", "restarts", "rounds")


class BrokenConstraintError(DeclinedError):
    """A graph breaks the constraints. The conformance kit tells this from a learner's refusal."""


def default_learner(known: bool, complete: bool, classifier: bool) -> str:
    """The learner for a structure that is `known` or not, and rows that are `complete` or not."""
    if known:
        return "frequencies" if complete else "em"
    return "tan" if classifier else "boss" if complete else "structural-em"


class Method:
    """A learner and a score, with the user's options."""

    def __init__(self, learner: str, score: str, complete: bool, settings: Settings) -> None:
        self.entry = registry().find("learner", learner)
        self._scoring = registry().find("score", score)
        self.searches = "structure" in self.entry.component.capabilities
        self.classifies = "classifier" in self.entry.component.capabilities
        entries = [self.entry, self._scoring]
        if self.searches:
            entries.append(registry().find("learner", default_learner(True, complete, False)))
        with self.entry.catching_crashes():
            self.learner, self._score, *rest = settings.configure(
                entry.role_and_class for entry in entries
            )
        self._estimator: Any = rest[0] if rest else None

    @property
    def penalises_likelihood(self) -> bool:
        """Whether the score is the log-likelihood less a price for each parameter, as BIC is."""
        return self._scoring.built_in and hasattr(self._score, "penalty")

    def settings(self) -> dict[str, str]:
        """The score and the options that a checkpoint must have been made with."""
        settings = {"score": self._scoring.name}
        for component in (self.learner, self._score):
            for name in options_of(component):
                if name not in _DURATION:
                    settings[name] = str(getattr(component, name))
        return settings

    def score(self, counts: Counts, /) -> Array:
        """The method is also its tasks' score, so that a fault in a score is named as its own."""
        if self._scoring.built_in:
            return self._score.score(counts)  # type: ignore[no-any-return]
        with self._scoring.catching_crashes():
            scores = np.asarray(self._score.score(counts), np.float64)
        if scores.shape != counts.table.shape[:1] or np.isnan(scores).any():
            raise PluginError(f"{self._scoring} must return one number for each family")
        return scores

    def graph(self, task: Task) -> Fit:
        """The learner's own result, checked."""
        self._check_able(task)
        with self.entry.catching_crashes():
            fit: Fit = self.learner.learn(task)
        _check_graph(fit, task, self.entry)
        if problem := violation(task.constraints, fit.parents, task.names):
            whose = f"the graph from {self.entry.name}" if self.searches else "the structure"
            raise BrokenConstraintError(f"{whose} {problem}")
        return fit

    def with_tables(self, fit: Fit, task: Task) -> Fit:
        """The fit, with tables estimated if it has none."""
        if fit.tables is not None:
            return fit
        check_sizes(task, fit.parents)
        if self._estimator is None:
            raise PluginError(f"{self.entry} returned no tables")
        tables: Fit = self._estimator.learn(
            replace(task, parents=[tuple(own) for own in fit.parents])
        )
        notes = [*fit.notes, *tables.notes]
        converged = fit.converged and tables.converged
        return Fit(fit.parents, tables.tables, fit.trace or tables.trace, converged, notes)

    def _check_able(self, task: Task) -> None:
        name, able = self.entry.name, self.entry.component.capabilities
        instead = "structural-em" if self.searches else "em"
        if task.parents is None and not self.searches:
            raise OptionError(f"{name} fits tables to a known structure; give one with --structure")
        if task.class_variable is None and self.classifies:
            raise OptionError(f"{name} is a classifier; name the class with --class")
        if task.hidden and "hidden" not in able:
            hidden = listing(task.names[variable] for variable in task.hidden)
            raise DeclinedError(f"{name} cannot learn with {hidden} hidden; use -l {instead}")
        if not task.rows.complete and "missing" not in able:
            raise DeclinedError(
                f"{name} needs complete rows, and some cells are blank; use -l {instead}"
            )
        if self.searches and (task.prior or task.frozen):
            raise OptionError(f"{name} changes the structure, so it cannot update or freeze tables")
        if task.parents is not None:
            check_sizes(task, task.parents)


def check_sizes(task: Task, parents: Any) -> None:
    cells = 0
    for child, own in enumerate(parents):
        shape = tuple(task.cardinalities[variable] for variable in (*own, child))
        check_table_size(task.names[child], shape, cells)
        cells += int(np.prod(shape))


def model_of(fit: Fit, task: Task) -> Model:
    assert fit.tables is not None
    return Model(
        task.names, tuple(map(tuple, fit.parents)), [np.asarray(t, float) for t in fit.tables]
    )


def _check_graph(fit: Fit, task: Task, entry: Entry) -> None:
    size = len(task.names)
    if not isinstance(fit, Fit):
        raise PluginError(f"{entry} returned {type(fit).__name__}, not a Fit")
    if len(fit.parents) != size or not all(p in range(size) for own in fit.parents for p in own):
        raise PluginError(f"{entry} must give a list of parents for each of {size} variables")
    if len(topological_order(fit.parents)) < size:
        raise PluginError(f"{entry} returned a graph with a cycle")
