"""Makes the `Learnt` that the user gets from a fitted network, with its notes and warnings."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bnframe.core.errors import listing, warn
from bnframe.core.network import Network
from bnframe.hooks.options import options_of
from bnframe.hooks.tasks import Fit
from bnframe.learning.averaging import averaged_network
from bnframe.learning.bootstrap import Votes
from bnframe.learning.fitting import FittedNetwork, arcs_of, undecided_arcs
from bnframe.learning.graph_warnings import warn_of_too_many_bins, warn_of_unused_features
from bnframe.learning.job import Job
from bnframe.learning.learners import ConfiguredLearner
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.records import with_record
from bnframe.learning.results import CONFIDENCE, Learnt
from bnframe.rows.notes import messages_of

_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d\d")
_FEW_DATES = 12  # which may be meant as groups, such as the waves of a survey


def build_report(
    fitted: FittedNetwork, job: Job, monitor: LearningMonitor, first_notes: Sequence[str]
) -> Learnt:
    """Give the warnings, run any bootstrap, and gather the result."""
    fit, learner, names = fitted.fit, fitted.learner, fitted.task.names
    _give_warnings(fitted, monitor)
    if job.learner.test is not None and not learner.test.was_used:
        warn(f"`test` had no effect, since {learner.name} tested nothing")
    # This comes before the bootstrap, which may run out of time when the fit itself did not.
    converged = fit.converged and not monitor.ran_out_of_time

    bootstrap_arcs = []
    if job.run.bootstrap:
        votes = Votes.of_resamples(fitted, job.run.bootstrap, monitor)
        if job.run.average is not None:
            fitted = averaged_network(fitted, job, votes)
        bootstrap_arcs = votes.describe(fitted.fit)
    notes = [*first_notes, *_gather_notes(fitted, monitor)]

    undecided = []
    # A predictor's directions are set by its shape, so its report need not list them.
    if learner.learns_structure and not learner.is_classifier and not learner.is_regressor:
        for parent, child in undecided_arcs(fitted.fit, fitted.task):
            undecided.append((names[parent], names[child]))

    shares = {(arc.parent, arc.child): arc.confidence for arc in bootstrap_arcs}
    arcs = [(names[parent], names[child]) for parent, child in arcs_of(fitted.fit)]
    confidence = {arc: shares[arc] for arc in arcs if arc in shares}
    network = with_record(fitted, job)
    if confidence:
        network = _with_confidence(network, confidence)

    return Learnt(
        network=network,
        learner=learner.name,
        score=fitted.score,
        log_likelihood=fitted.log_likelihood,
        rows=fitted.dataset.rows,
        hidden=[*fitted.schema.hidden, *_effect_variables(fitted)],
        undecided=undecided,
        confidence=confidence,
        trace=list(fit.trace),
        converged=converged,
        notes=notes,
        bootstrap_arcs=bootstrap_arcs,
    )


def _effect_variables(fitted: FittedNetwork) -> list[str]:
    return list(fitted.network)[len(fitted.task.names) :]


def _give_warnings(fitted: FittedNetwork, monitor: LearningMonitor) -> None:
    learner = fitted.learner
    for message in messages_of(fitted.dataset.tally, serious=True):
        warn(message)
    warn_of_unfinished_run(learner, fitted.fit, monitor)
    if learner.learns_structure and not monitor.ran_out_of_time:
        warn_of_unused_features(fitted.task, fitted.fit.parents, learner.is_classifier)
        if "fine_intervals" not in learner.component.capabilities:
            warn_of_too_many_bins(fitted.task, fitted.fit.parents, fitted.schema)


def warn_of_unfinished_run(learner: ConfiguredLearner, fit: Fit, monitor: LearningMonitor) -> None:
    """Warn if the run stopped early, or left no checkpoint from which to go on."""
    if monitor.checkpoint is not None and not monitor.learner_uses_checkpoints:
        warn(f"{learner.name} keeps no checkpoint, so {monitor.checkpoint} was not written")
    if monitor.ran_out_of_time:
        warn("the time limit ended the search; this is the best network found by then")
    elif not fit.converged:
        can_go_on = "max_iterations" in options_of(learner.component)
        advice = '; raise `options={"max_iterations": ...}`' if can_go_on else ""
        warn(f"{learner.name} had not converged{advice}")


def _gather_notes(fitted: FittedNetwork, monitor: LearningMonitor) -> list[str]:
    learner, schema = fitted.learner, fitted.schema
    notes = [*messages_of(fitted.dataset.tally, serious=False), *schema.notes]
    notes += [*_notes_on_numbers(fitted), *_notes_on_dates(fitted), *fitted.fit.notes]
    if not learner.score.is_penalised_likelihood:
        if not fitted.dataset.complete:
            notes.append("with cells unobserved, the score is the Cheeseman-Stutz approximation")
        elif fitted.task.gates:
            notes.append("with gates, the score is the Cheeseman-Stutz approximation")
    if schema.hidden:
        notes.append(f"hidden, having no column: {listing(schema.hidden)}")
    if fitted.fit.effects:
        notes.append(
            "to keep the tables small, the effect of each discrete feature is a variable of its "
            f"own, which needs no column: {listing(_effect_variables(fitted), 4)}"
        )
    if learner.learns_structure and fitted.task.parents is not None:
        notes.append(f"{learner.name} learns its own arcs, and may not keep those of the structure")
    if monitor.resumed:
        notes.append(f"resumed from {monitor.checkpoint}")
        if not monitor.checkpoint_has_settings:
            notes.append("the checkpoint does not record its score, which may have differed")
    return notes


def _notes_on_numbers(fitted: FittedNetwork) -> list[str]:
    """Name any continuous variable that is constant, or say where numbers would beat intervals."""
    schema, dataset = fitted.schema, fitted.dataset
    constant = []
    singles = dataset.moments([[variable] for variable in dataset.continuous])
    for variable, moments in zip(dataset.continuous, singles):
        if moments.weights.any() and not moments.products.any():
            constant.append(schema.names[variable])
    if constant:
        return [f"constant, and so given a tiny sd in place of 0: {listing(constant)}"]

    # Intervals serve well to predict a discrete class. They lose most where a number is predicted.
    relates_numbers = schema.class_name is None and len(schema.binned) > 1
    if relates_numbers or schema.class_name in schema.binned:
        return ["to keep those numbers as numbers, in a Gaussian network, use `continuous=True`"]
    return []


def _notes_on_dates(fitted: FittedNetwork) -> list[str]:
    notes = []
    for name, variable in fitted.network.items():
        states = variable.states
        if len(states) > _FEW_DATES and all(map(_DATE.match, states)):
            notes.append(
                f"each of the {len(states):,} dates in {name} became a state; to learn how the "
                f"rows follow one another, use `time={name!r}`, or else `ignore={[name]!r}`"
            )
    return notes


def _with_confidence(network: Network, confidence: Mapping[tuple[str, str], float]) -> Network:
    """The network, with each arc's confidence as a property of its child."""
    variables = []
    for variable in network.values():
        properties = dict(variable.properties)
        for parent in variable.parents:
            if (parent, variable.name) in confidence:  # which an effect's variable is not
                properties[CONFIDENCE + parent] = f"{confidence[parent, variable.name]:.3g}"
        variables.append(replace(variable, properties=properties))
    tables = {name: network.distribution(name) for name in network}
    return network.replace(variables=variables, tables=tables)
