"""Fits the tables of a dynamic network whose arcs are known, with any learner of tables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe.core.distributions import same_numbers, stored_numbers
from bnframe.core.errors import counted, listing, unknown, warn
from bnframe.core.graphs import by_name, check_graph
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.relabelling import with_family
from bnframe.core.slices import check_slices, shifted, split_step
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.hooks.moments import Moments
from bnframe.hooks.tasks import Constraints, Fit, Task, graph_score_and_best_fit
from bnframe.learning.defaults import default_table_learner
from bnframe.learning.job import Job
from bnframe.learning.learners import ConfiguredLearner
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.results import Interrupted
from bnframe.learning.schema import Schema
from bnframe.learning.temporal.dataset import SequenceDataset
from bnframe.learning.temporal.windows import Windows

_ENOUGH_SEQUENCES = 10  # for the distributions of the first steps to rest on them alone


@dataclass(frozen=True)
class FittedSlices:
    """The outcome of one run. `schema` is that of the processes."""

    schema: Schema
    learner: ConfiguredLearner
    fit: Fit
    network: Network
    score: float
    log_likelihood: float
    notes: Sequence[str]


def fit_slices(
    variables: Sequence[Variable],
    schema: Schema,
    windows: Windows,
    job: Job,
    learner: ConfiguredLearner | None,
    monitor: LearningMonitor,
) -> FittedSlices:
    """Fit the tables of some slices. `learner` is the one that found their arcs, if one did."""
    parents = check_graph(by_name(variables))
    check_slices(by_name(variables))
    given = None if learner else job.variables.network
    owners = _owners(variables, given)
    settings = job.learner.settings
    dataset = SequenceDataset(windows, variables, owners, settings.max_memory)
    if learner is None:
        name = job.learner.name or default_table_learner(dataset.complete)
        learner = ConfiguredLearner(name, job, dataset.complete)

    names, count = [variable.name for variable in variables], len(variables)
    frozen = _frozen(variables, owners, job)
    sequences = int((windows.sequences.steps == 0).sum())
    task = Task(
        names,
        [len(variable.states) for variable in variables],
        dataset,
        learner.score,
        Constraints(~np.eye(count, dtype=bool), np.zeros((count, count), bool), count),
        monitor,
        parents,
        hidden=[place for place in range(count) if split_step(names[place])[0] in schema.hidden],
        frozen=frozen,
        seed=settings.seed,
        max_memory=settings.max_memory,
        prior_moments=_first_step_priors(variables, parents, owners, frozen, dataset, sequences),
    )
    monitor.identify(task, list(variables), learner)

    try:
        fit = (
            learner.add_tables(Fit(parents), task)
            if learner.learns_structure
            else learner.learn(task)
        )
    except KeyboardInterrupt:
        if monitor.best is None or monitor.best.tables is None:
            raise
        raise Interrupted(_network(variables, owners, task.model_of(monitor.best), job)) from None
    model = task.model_of(fit)
    network = _network(variables, owners, model, job)
    score, log_likelihood = _score(task, model, owners)
    notes = _notes(task, owners, dataset, sequences)
    return FittedSlices(schema, learner, fit, network, score, log_likelihood, notes)


def _owners(variables: Sequence[Variable], given: Network | None) -> list[int]:
    """For each variable, the earliest whose table it shares.

    It shares that of the slice before if its parents are the same, a step later, unless the network
    that the user gave has two different tables there.
    """
    positions = {variable.name: position for position, variable in enumerate(variables)}
    owners = list(range(len(variables)))
    for variable in sorted(variables, key=lambda each: split_step(each.name)[1] or 0):
        earlier = positions.get(shifted(variable.name, -1))
        if earlier is None or variables[earlier] is variable:
            continue
        is_shared = [shifted(each, 1) for each in variables[earlier].parents] == [*variable.parents]
        if is_shared and given is not None:
            pair = given.distribution(variable.name), given.distribution(variables[earlier].name)
            is_shared = same_numbers(*pair)
        if is_shared:
            owners[positions[variable.name]] = owners[earlier]
    return owners


def _frozen(variables: Sequence[Variable], owners: Sequence[int], job: Job) -> dict[int, Array]:
    """The tables that the user keeps, and one of no account for each that is another's."""
    named = by_name(variables)
    frozen = {}
    for position, variable in enumerate(variables):
        if owners[position] != position:
            frozen[position] = np.ones(_shape_of_numbers(variable, named))
    for name in job.tables.freeze:
        assert job.variables.network is not None
        meant = [at for at, each in enumerate(named) if name in (each, split_step(each)[0])]
        if not meant:
            raise unknown("variable", name, named)
        for position in meant:
            numbers = stored_numbers(job.variables.network.distribution(variables[position].name))
            frozen[owners[position]] = numbers
    return frozen


def _shape_of_numbers(variable: Variable, named: Mapping[str, Variable]) -> list[int]:
    """That of a table or, for a number, of its regressions: an intercept, slopes and an sd."""
    sizes = [len(named[parent].states) for parent in variable.parents]
    discrete_sizes = [size for size in sizes if size]
    if variable.states:
        return [*discrete_sizes, len(variable.states)]
    return [math.prod(discrete_sizes), sizes.count(0) + 2]


def _first_step_priors(
    variables: Sequence[Variable],
    parents: Sequence[Sequence[int]],
    owners: Sequence[int],
    frozen: Mapping[int, Array],
    dataset: SequenceDataset,
    sequences: int,
) -> dict[int, Moments]:
    """Imagined rows for the regressions that have one real row in each of too few sequences.

    Such a regression would have next to no variance. The rows are as those of all steps are.
    """
    priors = {}
    for position in _of_first_steps([variable.name for variable in variables], owners):
        if variables[position].states or position in frozen or sequences >= _ENOUGH_SEQUENCES:
            continue
        moments = dataset.moments_at_any_step([*parents[position], position])
        if moments.weights.any():
            share = np.minimum((_ENOUGH_SEQUENCES - sequences) / np.maximum(moments.weights, 1), 1)
            products = moments.products * share[:, None, None]
            priors[position] = Moments(moments.weights * share, moments.means, products)
    return priors


def _of_first_steps(names: Sequence[str], owners: Sequence[int]) -> list[int]:
    """The variables whose tables serve only the first steps."""
    last_owners = {}
    for position in sorted(range(len(names)), key=lambda at: split_step(names[at])[1] or 0):
        last_owners[split_step(names[position])[0]] = owners[position]
    return sorted(set(owners) - set(last_owners.values()))


def _network(
    variables: Sequence[Variable], owners: Sequence[int], model: Model, job: Job
) -> Network:
    named = by_name(variables)
    tables: dict[str, Any] = {}
    for variable, owner in zip(variables, owners):
        held: Any = model.distributions[owner]
        family = tuple(named[name] for name in (*variable.parents, variable.name))
        tables[variable.name] = held if variable.states else with_family(held, family)
    given = job.variables.network or Network()
    details: Any = {key: getattr(given, key) for key in ("name", "description", "properties")}
    return Network(variables, tables, dynamic=True, **details)


def _score(task: Task, model: Model, owners: Sequence[int]) -> tuple[float, float]:
    """The score, in which a shared table counts once, and the log-likelihood."""
    counts = task.rows.expected_counts(model)
    if counts.impossible:
        warn("the frozen tables make some sequences impossible")
        return -math.inf, -math.inf
    graph_score, best_fit = graph_score_and_best_fit(
        task, model, counts.tables, sorted(set(owners))
    )
    return graph_score - best_fit + counts.log_likelihood, counts.log_likelihood


def _notes(
    task: Task, owners: Sequence[int], dataset: SequenceDataset, sequences: int
) -> list[str]:
    notes = []
    thin = [task.names[at] for at in _of_first_steps(task.names, owners) if at not in task.frozen]
    if thin and sequences < _ENOUGH_SEQUENCES:
        helped = "; for a number, later steps were counted too" if task.prior_moments else ""
        notes.append(
            f"the distribution of {listing(thin, 4)} rests on the start of only "
            f"{counted(sequences, 'sequence')}{helped}"
        )
    if dataset.refusal:
        notes.append(
            "blanks were not inferred, so each table, and the log-likelihood, is from the steps "
            f"that show a whole family: {dataset.refusal}"
        )
    return notes
