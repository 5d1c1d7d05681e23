"""Sets a learner's and a score's options, calls the learner, and checks what it returns."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError, OptionError, PluginError, listing
from bnframe.core.gaussians import Gaussian
from bnframe.core.graphs import topological_order
from bnframe.core.limits import check_table_size
from bnframe.core.tables import Array
from bnframe.hooks.options import options_of
from bnframe.hooks.registry import Entry, registry
from bnframe.hooks.tasks import Counts, Fit, Task
from bnframe.kinds.admission import declared_kinds
from bnframe.learning.constraints import BrokenConstraintError, find_violation
from bnframe.learning.defaults import DEFAULT_TEST, GATES, default_table_learner
from bnframe.learning.independence import ConfiguredTest
from bnframe.learning.job import Job

# These options only say how long a run goes on, so a checkpoint may be resumed with other values.
_DURATION_OPTIONS = ("max_iterations", "tolerance", "restarts", "rounds")


class ConfiguredScore:
    """Implements `Score`. An outside score's faults are named as its own, not as the learner's."""

    def __init__(self, entry: Entry, component: Any) -> None:
        self.entry = entry
        self.component = component

    @property
    def is_penalised_likelihood(self) -> bool:
        """Whether the score is the log-likelihood less a price for each parameter, as BIC is."""
        return self.entry.built_in and hasattr(self.component, "penalty")

    def score(self, counts: Counts, /) -> Array:
        if self.entry.built_in:
            return self.component.score(counts)  # type: ignore[no-any-return]
        with self.entry.catching_crashes():
            scores = np.asarray(self.component.score(counts), np.float64)
        if scores.shape != counts.table.shape[:1] or np.isnan(scores).any():
            raise PluginError(f"{self.entry} must return one number for each family")
        return scores

    def penalty(self, rows: float) -> float:
        """The price of one parameter, which a score that takes Gaussians must state."""
        with self.entry.catching_crashes():
            price = float(self.component.penalty(rows))
        if not math.isfinite(price):
            raise PluginError(f"{self.entry} must return a finite penalty, not {price}")
        return price


class ConfiguredLearner:
    """A learner, its score and its test, with the user's options set.

    A learner of structure may return only a graph. The default learner of tables then finishes
    the job, and takes options such as `smoothing`.
    """

    def __init__(self, name: str, job: Job, rows_are_complete: bool) -> None:
        self.entry = registry().find("learner", name)
        self.name = self.entry.name if job.learner.name else self.entry.short_name
        score_entry = registry().find("score", job.learner.score)
        self.learns_structure = "structure" in self.entry.component.capabilities
        self.is_classifier = "classifier" in self.entry.component.capabilities
        self.is_regressor = "regressor" in self.entry.component.capabilities

        test_entry = registry().find("test", job.learner.test or DEFAULT_TEST)
        entries = [self.entry, score_entry, test_entry]
        if self.learns_structure:
            has_gates = job.variables.has_gates
            table_learner = GATES if has_gates else default_table_learner(rows_are_complete)
            entries.append(registry().find("learner", table_learner))
        _check_unambiguous(job.backend.settings.options, entries)
        with self.entry.catching_crashes():
            components = job.learner.settings.configure(entry.role_and_class for entry in entries)
        self.component = components[0]
        self.score = ConfiguredScore(score_entry, components[1])
        self.test = ConfiguredTest(test_entry, components[2])
        self._table_learner = components[3] if self.learns_structure else None

    def learn(self, task: Task) -> Fit:
        """The learner's own result, once it is seen to be a graph that obeys the constraints."""
        self._check_can_learn(task)
        with self.entry.catching_crashes():
            fit: Fit = self.component.learn(task)
        _check_is_graph(fit, len(task.names), self.entry)
        violation = find_violation(task.constraints, fit.parents, task.names)
        if violation:
            graph = f"the graph from {self.name}" if self.learns_structure else "the structure"
            raise BrokenConstraintError(f"{graph} {violation}")
        return fit

    def add_tables(self, fit: Fit, task: Task) -> Fit:
        """The fit, with its tables estimated if it has none."""
        if fit.tables is not None:
            return fit
        task = replace(_with_graph(task, fit.parents), searched=not self.is_classifier)
        _check_table_sizes(task, fit.parents)
        if self._table_learner is None:
            raise PluginError(f"{self.entry} returned no tables")
        table_fit: Fit = self._table_learner.learn(task)
        return Fit(
            fit.parents,
            table_fit.tables,
            trace=fit.trace or table_fit.trace,
            converged=fit.converged and table_fit.converged,
            notes=[*fit.notes, *table_fit.notes],
        )

    @property
    def smoothing(self) -> float:
        """What was added to every count of the tables."""
        estimator = self.component if hasattr(self.component, "smoothing") else self._table_learner
        return float(getattr(estimator, "smoothing", 0))

    def checkpoint_settings(self) -> dict[str, str]:
        """The score and the options that a checkpoint must have been made with."""
        settings = {"score": self.score.entry.name}
        for component in (self.component, self.score.component):
            for name in options_of(component):
                if name not in _DURATION_OPTIONS:
                    settings[name] = str(getattr(component, name))
        return settings

    def _check_can_learn(self, task: Task) -> None:
        name = self.name
        capabilities = self.entry.component.capabilities
        if 0 in task.cardinalities:
            self._check_takes_gaussians(task)
        if task.parents is None and not self.learns_structure:
            raise OptionError(f"{name} fits tables to a known structure; give one with `structure`")
        if task.class_variable is None and self.is_classifier:
            raise OptionError(f"{name} is a classifier; name the class with `class_variable`")
        if self.is_regressor:
            self._check_class_is_continuous(task)
        if task.hidden and "hidden" not in capabilities:
            hidden = listing(task.names[variable] for variable in task.hidden)
            raise DeclinedError(f"{name} cannot learn with {hidden} hidden{self._advice()}")
        if not task.rows.complete and "missing" not in capabilities:
            raise DeclinedError(
                f"{name} needs complete rows, and some cells are blank{self._advice()}"
            )
        if task.interventions and "interventions" not in capabilities:
            raise DeclinedError(
                f"{name} cannot tell experiments from observations; leave out `learner` and `test`"
            )
        if self.learns_structure and (task.prior or task.prior_moments or task.frozen):
            raise OptionError(f"{name} changes the structure, so it cannot update or freeze tables")
        if task.parents is not None:
            _check_table_sizes(task, task.parents)

    def _check_class_is_continuous(self, task: Task) -> None:
        if task.class_variable is None:
            raise OptionError(f"{self.name} predicts a number; name it with `class_variable`")
        if task.cardinalities[task.class_variable]:
            name = task.names[task.class_variable]
            raise OptionError(
                f"{self.name} predicts a number, and {name} has states; if it holds numbers, use "
                f"`continuous=True` and `numeric={[name]!r}`"
            )

    def _check_takes_gaussians(self, task: Task) -> None:
        """Decline continuous variables, unless both the learner and the score declare them."""
        variable = task.names[task.cardinalities.index(0)]
        for entry in (self.entry, self.score.entry):
            if Gaussian.kind in declared_kinds(entry.component):
                continue
            able = []
            for other in registry().usable(entry.role):
                takes_them = Gaussian.kind in declared_kinds(other.component)
                if takes_them and (entry.role == "score" or self._does_same_job(other, task)):
                    able.append(f'`{entry.role}="{other.name}"`')
            remedy = f"; use {' or '.join(able)}" if able else ""
            if "fine_intervals" in self.entry.component.capabilities:
                remedy = "; it cuts numbers into fine intervals, so leave out `continuous`"
                if task.class_variable is not None and not task.cardinalities[task.class_variable]:
                    remedy += ", or leave out `learner` to predict the class as a number"
            raise DeclinedError(
                f"{entry.name} does not take continuous variables, and {variable} is one{remedy}"
            )

    def _does_same_job(self, other: Entry, task: Task) -> bool:
        capabilities = other.component.capabilities
        return (
            ("structure" in capabilities) == self.learns_structure
            and ("classifier" in capabilities) == self.is_classifier
            and ("regressor" in capabilities) == self.is_regressor
            and ("missing" in capabilities or task.rows.complete)
        )

    def _advice(self) -> str:
        """The end of a refusal, which names a learner for the same job that takes any rows."""
        needed = {"missing", "hidden"}
        for entry in registry().usable("learner"):
            capabilities = set(entry.component.capabilities)
            if needed <= capabilities and ("structure" in capabilities) == self.learns_structure:
                return f'; use `learner="{entry.name}"`'
        return ""


def _check_unambiguous(backend_options: Collection[str], entries: Sequence[Entry]) -> None:
    """Refuse a bare option that went to the backend, if the learner or the score has it too."""
    for name in backend_options:
        key = name.replace("-", "_")
        for entry in entries:
            if key in options_of(entry.component):
                raise OptionError(
                    f"the option {key} is ambiguous; write backend.{key} or {entry.role}.{key}"
                )


def _with_graph(task: Task, graph: Sequence[Sequence[int]]) -> Task:
    """The task of fitting this graph. A gate stays one only if it has kept its causes."""
    parents = [tuple(each) for each in graph]
    gates = {}
    for variable, gate in task.gates.items():
        if task.parents is not None and task.parents[variable] == parents[variable]:
            gates[variable] = gate
    return replace(task, parents=parents, gates=gates)


def _check_table_sizes(task: Task, graph: Sequence[Sequence[int]]) -> None:
    cells = 0
    for child, parents in enumerate(graph):
        if child in task.gates:
            continue
        shape = tuple(task.cardinalities[variable] for variable in (*parents, child))
        if 0 in shape:  # a Gaussian has an intercept, slopes and an sd in each row
            shape = (*filter(None, shape), shape.count(0) + 1)
        check_table_size(task.names[child], shape, cells)
        cells += math.prod(shape)


def _check_is_graph(fit: Fit, size: int, entry: Entry) -> None:
    """Refuse a learner's result unless it has an acyclic graph over so many variables."""
    if not isinstance(fit, Fit):
        raise PluginError(f"{entry} returned {type(fit).__name__}, not a Fit")
    has_valid_parents = [all(parent in range(size) for parent in each) for each in fit.parents]
    if len(fit.parents) != size or not all(has_valid_parents):
        raise PluginError(f"{entry} must give a list of parents for each of {size} variables")
    if len(topological_order(fit.parents)) < size:
        raise PluginError(f"{entry} returned a graph with a cycle")
