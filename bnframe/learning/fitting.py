"""One run of a learner: choose it, build its task, call it, and score what it returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from bnframe.core.distributions import Distribution, stored_numbers
from bnframe.core.equivalence import UNDECIDED, Pattern
from bnframe.core.errors import counted, warn
from bnframe.core.gates import NoisyMax
from bnframe.core.graphs import by_name, check_graph
from bnframe.core.network import Network, compact_model
from bnframe.core.tables import Array
from bnframe.core.values import normalize_spelling
from bnframe.core.variables import Variable
from bnframe.hooks.moments import Moments
from bnframe.hooks.tasks import Constraints, Fit, Task
from bnframe.kinds.chains import gates_of
from bnframe.learning import defaults
from bnframe.learning.binning import state_values
from bnframe.learning.dataset import Dataset
from bnframe.learning.effects import with_effect_variables
from bnframe.learning.expectation import prior_counts, prior_counts_and_moments
from bnframe.learning.job import Job
from bnframe.learning.learners import ConfiguredLearner
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.results import CONFIDENCE, Interrupted
from bnframe.learning.schema import Schema
from bnframe.learning.updating import has_all_counts, prior_from_counts


@dataclass(frozen=True)
class FittedNetwork:
    """The outcome of one run, and what went into it."""

    schema: Schema
    dataset: Dataset
    learner: ConfiguredLearner
    task: Task
    fit: Fit
    network: Network
    score: float
    log_likelihood: float


def fit_network(
    job: Job, schema: Schema, dataset: Dataset, constraints: Constraints, monitor: LearningMonitor
) -> FittedNetwork:
    """Run the job's learner on these rows. Ctrl-C raises `Interrupted` if there is a result."""
    name = job.learner.name or _default_learner(job, schema, constraints, dataset.complete)
    learner = ConfiguredLearner(name, job, dataset.complete)
    task = _build_task(job, schema, dataset, learner, constraints, monitor)
    monitor.identify(task, schema.variables, learner)

    try:
        fit = learner.add_tables(learner.learn(task), task)
    except KeyboardInterrupt:
        if monitor.best is None:
            raise
        hurried_task = replace(task, monitor=LearningMonitor(time_limit=0))
        fit = learner.add_tables(monitor.best, hurried_task)
        raise Interrupted(_build_network(fit, job, schema, task, learner)) from None
    return finish_fit(fit, job, schema, dataset, task, learner)


def finish_fit(
    fit: Fit, job: Job, schema: Schema, dataset: Dataset, task: Task, learner: ConfiguredLearner
) -> FittedNetwork:
    """Name and score a fit that has its tables."""
    # This comes before the scoring, because it refuses tables that are not distributions.
    network = _build_network(fit, job, schema, task, learner)
    if fit.effects:  # the network then has variables that the task lacks
        log_likelihood, estimated_rows = dataset.log_likelihood(compact_model(network))
        if estimated_rows:
            rows = counted(estimated_rows, "row")
            note = f"the log-likelihood is estimated by sampling in {rows} with many blanks"
            fit = replace(fit, notes=[*fit.notes, note])
        score = log_likelihood - learner.score.penalty(dataset.size) * network.parameters
    else:
        score, log_likelihood = _score_fit(fit, task, dataset)
    return FittedNetwork(schema, dataset, learner, task, fit, network, score, log_likelihood)


def arcs_of(fit: Fit) -> list[tuple[int, int]]:
    """Every (parent, child) pair."""
    arcs = []
    for child, parents in enumerate(fit.parents):
        arcs += [(parent, child) for parent in parents]
    return arcs


def undecided_arcs(fit: Fit, task: Task) -> list[tuple[int, int]]:
    """The arcs whose reverse is allowed, and would fit the rows equally well."""
    pattern = pattern_of(fit, task)
    return [
        (parent, child) for parent, child in arcs_of(fit) if parent in pattern.undirected[child]
    ]


def pattern_of(fit: Fit, task: Task) -> Pattern:
    """The class of the graphs that neither the rows nor the constraints can tell from this one.

    An experiment that sets just one end of an arc shows its direction (Hauser and Bühlmann, 2012).
    """
    known = []
    for parent, child in arcs_of(fit):
        was_tried = any((parent in each) != (child in each) for each in task.interventions)
        if was_tried or not task.constraints.allowed[child, parent]:
            known.append((parent, child))
    return Pattern.of(fit.parents, known)


def _default_learner(
    job: Job, schema: Schema, constraints: Constraints, rows_are_complete: bool
) -> str:
    if job.variables.has_gates:
        return defaults.GATES
    if job.variables.structure is not None:
        return defaults.default_table_learner(rows_are_complete)
    may_be_a_predictor = job.learner.test is None and job.variables.intervention_column is None
    if may_be_a_predictor and _suits_a_classifier(job, schema):
        return defaults.CLASSIFIER
    if may_be_a_predictor and _suits_a_regressor(schema, constraints):
        return defaults.REGRESSOR
    return defaults.default_structure_learner(rows_are_complete, job.learner.test)


def _suits_a_classifier(job: Job, schema: Schema) -> bool:
    """A classifier's arcs lead from the class, so no variable may have to come before it."""
    if schema.class_name is None or schema.hidden:
        return False
    if schema.variables[schema.names.index(schema.class_name)].continuous:
        return False
    come_later = [child for _, child in job.graph.required]
    for tier in job.graph.tiers[1:]:
        come_later += tier
    return normalize_spelling(schema.class_name) not in map(normalize_spelling, come_later)


def _suits_a_regressor(schema: Schema, constraints: Constraints) -> bool:
    """A regressor's arcs lead to a continuous class, from all the variables that may precede it."""
    if schema.class_name is None or schema.hidden:
        return False
    target = schema.names.index(schema.class_name)
    if not schema.variables[target].continuous or constraints.required[target].any():
        return False
    return bool(0 < constraints.allowed[:, target].sum() <= constraints.max_parents)


def _build_task(
    job: Job,
    schema: Schema,
    dataset: Dataset,
    learner: ConfiguredLearner,
    constraints: Constraints,
    monitor: LearningMonitor,
) -> Task:
    names = schema.names
    parents = None
    if job.variables.structure is not None:
        parents = check_graph(by_name(schema.variables))

    prior: dict[int, Array] = {}
    prior_moments: dict[int, Moments] = {}
    frozen, gates = {}, {}
    given = job.variables.network
    if given is not None:
        if job.variables.has_gates:
            gates = gates_of(compact_model(given))
        if job.tables.update and has_all_counts(given, job.tables.freeze):
            prior, prior_moments = prior_from_counts(given, job.tables.update)
        elif job.tables.update and dataset.continuous:
            prior, prior_moments = prior_counts_and_moments(
                compact_model(given), job.tables.update, dataset.centres, job.backend
            )
        elif job.tables.update:
            prior = prior_counts(compact_model(given), job.tables.update, job.backend)
        for name in job.tables.freeze:
            frozen[names.index(given[name].name)] = stored_numbers(given.distribution(name))

    return Task(
        names=names,
        cardinalities=dataset.cardinalities,
        rows=dataset,
        score=learner.score,
        constraints=constraints,
        monitor=monitor,
        parents=parents,
        hidden=[names.index(name) for name in schema.hidden],
        class_variable=names.index(schema.class_name) if schema.class_name else None,
        prior=prior,
        frozen=frozen,
        seed=job.learner.settings.seed,
        gates=gates,
        state_values=state_values(schema.variables),
        max_memory=job.learner.settings.max_memory,
        prior_moments=prior_moments,
        test=learner.test,
        interventions=dataset.interventions,
    )


def _build_network(
    fit: Fit, job: Job, schema: Schema, task: Task, learner: ConfiguredLearner
) -> Network:
    """The fit with its names. Both ends of an undecided arc get a property that says so."""
    names = task.names
    undecided_neighbours: list[list[str]] = [[] for _ in names]
    if learner.learns_structure:
        for parent, child in undecided_arcs(fit, task):
            undecided_neighbours[parent].append(names[child])
            undecided_neighbours[child].append(names[parent])

    variables = []
    for variable, parents, neighbours in zip(schema.variables, fit.parents, undecided_neighbours):
        properties = dict(variable.properties)
        if learner.learns_structure:  # what an earlier search recorded is about other arcs
            for key in variable.properties:
                if key == UNDECIDED or key.startswith(CONFIDENCE):
                    del properties[key]
        if neighbours:
            properties[UNDECIDED] = ", ".join(neighbours)
        parent_names = [names[parent] for parent in parents]
        variables.append(replace(variable, parents=parent_names, properties=properties))

    # Starting from the given network keeps its name, description and properties.
    given = job.variables.network or Network()
    tables: dict[str, Distribution] = dict(zip(names, fit.tables or ()))
    for position in task.frozen:
        tables[names[position]] = given.distribution(names[position])
    if fit.effects:
        variables, tables = _with_effects(variables, fit, task)
    return given.replace(variables=variables, tables=tables)


def _with_effects(
    variables: list[Variable], fit: Fit, task: Task
) -> tuple[list[Variable], dict[str, Distribution]]:
    """The variables and the distributions, once each effect is a variable of its own."""
    model, variables = task.model_of(fit), with_effect_variables(variables, fit)
    names = [variable.name for variable in variables]
    for position, parents in enumerate(model.parents):
        parent_names = [names[parent] for parent in parents]
        variables[position] = replace(variables[position], parents=parent_names)
    return variables, dict(zip(names, model.distributions))


def _score_fit(fit: Fit, task: Task, dataset: Dataset) -> tuple[float, float]:
    """The score and the log-likelihood of a fit that has tables."""
    model = task.model_of(fit)
    if dataset.complete and NoisyMax.kind not in model.kinds:
        counts = dataset.observed_counts(model)
    else:
        counts = dataset.expected_counts(model)
    score = task.score_of(model, counts)
    log_likelihood = -math.inf if counts.impossible else counts.log_likelihood
    if log_likelihood == -math.inf:
        warn("the frozen tables make some rows impossible")
    return score, log_likelihood
