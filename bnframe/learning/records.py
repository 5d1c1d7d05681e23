"""Writes into a learnt network how it was learnt, and the cases behind its numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bnframe.core import counts as record
from bnframe.core.counts import (
    BLANKS,
    COUNTS,
    SEEN,
    cases_of,
    counts_as_text,
    has_counts,
    is_hidden,
    recorded_number,
    seen_of,
)
from bnframe.core.distributions import stored_numbers
from bnframe.core.errors import warn
from bnframe.core.gaussians import Gaussian
from bnframe.core.network import Network
from bnframe.learning.fitting import FittedNetwork
from bnframe.learning.job import Job

_OF_NETWORK = (record.ROWS, record.LEARNER, record.CLASS, record.SMOOTHING)


def with_record(fitted: FittedNetwork, job: Job) -> Network:
    """The learnt network, with a record if one is wanted, and never with that of its structure.

    An update of a network that has a record goes on keeping it. What a causal question needs to
    know is always recorded: the hidden variables, and the column of any experiments.
    """
    network, given = fitted.network, job.variables.network
    had_record = given is not None and has_counts(given)
    keeps_record = job.tables.keep_counts or (had_record and bool(job.tables.update))
    if keeps_record:
        of_variables = _records_of_variables(fitted, job)
    else:
        of_variables = {name: {BLANKS: "1"} for name in _never_seen(fitted, job)}

    variables = []
    for name, variable in network.items():
        stale = (COUNTS, SEEN, BLANKS) if had_record else (BLANKS,) * is_hidden(variable)
        own = _without(variable.properties, stale) | of_variables.get(name, {})
        variables.append(
            variable if own == variable.properties else replace(variable, properties=own)
        )
    properties = _without(network.properties, _OF_NETWORK if had_record else ())
    if keeps_record:
        properties |= _record_of_network(fitted, job)
    if fitted.schema.columns.interventions:
        properties[record.INTERVENED] = fitted.schema.columns.interventions
    if variables == list(network.values()) and properties == network.properties:
        return network
    tables = {name: network.distribution(name) for name in network}
    return network.replace(variables=variables, tables=tables, properties=properties)


def _never_seen(fitted: FittedNetwork, job: Job) -> list[str]:
    """The hidden variables, but for those of which the structure's own numbers tell."""
    given = job.variables.network
    if given is None or not (job.tables.update or job.tables.freeze):
        return fitted.schema.hidden
    return [name for name in fitted.schema.hidden if name not in given or is_hidden(given[name])]


def _without(properties: Mapping[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in properties.items() if key not in keys}


def _record_of_network(fitted: FittedNetwork, job: Job) -> dict[str, str]:
    properties = {
        record.ROWS: f"{fitted.dataset.size + (job.tables.update or 0):.12g}",
        record.LEARNER: fitted.learner.name,
        record.SMOOTHING: f"{fitted.learner.smoothing:.12g}",
    }
    class_name = fitted.schema.class_name
    if class_name is None and job.tables.update:
        class_name = fitted.network.properties.get(record.CLASS)
    return properties | ({record.CLASS: class_name} if class_name else {})


def _records_of_variables(fitted: FittedNetwork, job: Job) -> dict[str, dict[str, str]]:
    dataset, given = fitted.dataset, job.variables.network
    earlier_rows = job.tables.update or 0
    counts = _counts(fitted)
    records: dict[str, dict[str, str]] = {}
    for variable, (name, seen) in enumerate(zip(dataset.names, dataset.seen())):
        earlier = given[name].properties if given is not None and name in given else {}
        records[name] = {}
        if variable in fitted.task.frozen:
            records[name] = {key: earlier[key] for key in (COUNTS, SEEN) if key in earlier}
        elif variable in counts:
            records[name] = {COUNTS: counts[variable]} | _seen(fitted, job, variable)

        blanks = dataset.size - seen + recorded_number(earlier, BLANKS) * earlier_rows
        if blanks:
            records[name][BLANKS] = f"{blanks / (dataset.size + earlier_rows):.6g}"
    return records


def _counts(fitted: FittedNetwork) -> dict[int, str]:
    """The property `counts` of each variable whose numbers were estimated from its own cases."""
    task, learner = fitted.task, fitted.learner
    if fitted.fit.effects or "fine_intervals" in learner.component.capabilities:
        warn(f"the numbers of {learner.name} do not come from counts, so it has none to keep")
        return {}
    model = task.model_of(fitted.fit)
    expected, moments = fitted.dataset.expected_moments(model)
    texts = {}
    for variable, held in enumerate(model.distributions):
        if variable in task.frozen:
            continue
        numbers = np.asarray(stored_numbers(held))
        if isinstance(held, Gaussian):
            sums = moments[variable]
            if variable in task.prior_moments:
                sums += task.prior_moments[variable]
            parts = numbers, sums.weights, sums.means, sums.products
            rows = np.hstack([part.reshape(len(sums.weights), -1) for part in parts])
        else:
            cells = expected.tables[variable] + task.prior.get(variable, 0) + learner.smoothing
            rows = numbers * cells.sum(axis=-1, keepdims=True)
        texts[variable] = counts_as_text(rows)
    return texts


def _seen(fitted: FittedNetwork, job: Job, variable: int) -> dict[str, str]:
    """The property `seen`, if the new rows or the old had blanks in a variable's family."""
    task, given = fitted.task, job.variables.network
    name, family = task.names[variable], (*fitted.fit.parents[variable], variable)
    had_blanks = bool(job.tables.update) and given is not None and SEEN in given[name].properties
    if variable in task.gates or (fitted.dataset.incomplete.isdisjoint(family) and not had_blanks):
        return {}
    rows = fitted.dataset.without_interventions_on(variable)
    if task.cardinalities[variable]:
        seen = rows.counts([family])[0].sum(axis=-1).ravel()
    else:
        seen = rows.moments([family])[0].weights

    if variable in task.prior or variable in task.prior_moments:
        assert given is not None
        is_table = variable in task.prior
        prior = (
            task.prior[variable].sum(axis=-1) if is_table else task.prior_moments[variable].weights
        )
        old_seen, old_cases = seen_of(given, name), cases_of(given, name)
        share = (
            1 if old_seen is None or old_cases is None else old_seen / np.maximum(old_cases, 1e-300)
        )
        seen = seen + np.ravel(prior) * share
    return {SEEN: counts_as_text(seen)}
