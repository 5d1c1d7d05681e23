"""Updates a network that has kept its counts: they are the prior, and its states may grow.

A network with no counts has the prior that `expectation.py` works out from its tables.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.core import counts as record
from bnframe.core.counts import counts_of, has_counts, moments_in, recorded_number, seen_of
from bnframe.core.distributions import stored_numbers
from bnframe.core.errors import DataError, OptionError, listing, warn
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian, gaussian_from_rows
from bnframe.core.limits import check_table_size
from bnframe.core.network import Network
from bnframe.core.queries import MISSING
from bnframe.core.tables import Array
from bnframe.core.values import normalize_spelling
from bnframe.core.variables import Variable
from bnframe.hooks.moments import Moments
from bnframe.hooks.options import options_of
from bnframe.hooks.registry import registry
from bnframe.learning.defaults import TABLES_FROM_COMPLETE_ROWS
from bnframe.learning.job import Job
from bnframe.rows.coding import Coder, column_names, match_columns
from bnframe.rows.parts import Part
from bnframe.rows.reading import ReadOptions, find_columns
from bnframe.rows.runners import LocalRunner

_MOST_NEW_STATES = 100  # of one variable

_Growth = Sequence[tuple[int, int]]
"""As `np.pad` takes it: how much to add before and after each axis that has states."""


def worth_of_update(update: float | None, structure: object) -> float | None:
    """The number of rows that the structure's tables are worth. True takes that of its record."""
    if update is True and isinstance(structure, Network) and has_counts(structure):
        return recorded_number(structure.properties, record.ROWS)
    if update is True and isinstance(structure, Network):
        warn(
            "the structure has kept no counts, so its tables were taken to be worth one row; "
            "say how many they are worth, as in `update=1000`"
        )
    return update


def with_recorded_smoothing(job: Job) -> Job:
    """An update goes on with the smoothing that the network records, unless given another."""
    network, settings = job.variables.network, job.learner.settings
    if network is None or not job.tables.update or not has_counts(network):
        return job
    learner = registry().find("learner", job.learner.name or TABLES_FROM_COMPLETE_ROWS)
    is_given = any(key.endswith("smoothing") for key in settings.options)
    if is_given or "smoothing" not in options_of(learner.component):
        return job
    smoothing = recorded_number(network.properties, record.SMOOTHING)
    settings = replace(settings, options={**settings.options, "learner.smoothing": smoothing})
    return replace(job, learner=replace(job.learner, settings=settings))


def prior_from_counts(network: Network, rows: float) -> tuple[dict[int, Array], dict[int, Moments]]:
    """The kept counts and moments, scaled to be worth so many rows."""
    scale = rows / recorded_number(network.properties, record.ROWS)
    smoothing = recorded_number(network.properties, record.SMOOTHING)
    prior, prior_moments = {}, {}
    for variable, name in enumerate(network):
        held, counts = network.distribution(name), counts_of(network, name)
        if counts is None:
            continue
        if isinstance(held, Gaussian):
            weights, means, products = moments_in(counts, held)
            prior_moments[variable] = Moments(weights * scale, means, products * scale)
        else:  # The learner adds its smoothing again.
            prior[variable] = np.maximum(counts - smoothing, 0).round(9) * scale
    return prior, prior_moments


def has_all_counts(network: Network, frozen: Sequence[str]) -> bool:
    """Whether each variable that is to be updated still has the counts that were kept for it."""
    if not has_counts(network):
        return False
    kept = [network[name].name for name in frozen]
    return all(name in kept or counts_of(network, name) is not None for name in network)


def with_new_states(job: Job, parts: Sequence[Part], runner: LocalRunner) -> Job:
    """The job with a state added to its structure for each category that only the new rows have."""
    network = job.variables.network
    if network is None or not job.tables.update or not has_counts(network):
        return job
    frozen = [network[name].name for name in job.tables.freeze]
    if not has_all_counts(network, frozen):
        lacking = [name for name in network if counts_of(network, name) is None]
        warn(
            f"{listing(lacking)} has no counts that fit its numbers, so all the counts were worked "
            "out from the tables"
        )
        return job
    if job.reading.missing.unknown:
        return job

    header = column_names(parts[0].header()[0], network, parts[0].origin)
    ignored = find_columns(job.variables.ignore, header)
    open_ended = []
    for name, variable in network.items():
        if variable.states and variable.edges is None and name not in ignored:
            open_ended.append(variable)
    reading = job.reading.match_names(header)
    new_states: dict[str, dict[str, str]] = {}
    for found in runner.map(partial(_unknown_texts, open_ended, reading), parts):
        for name, text in found:
            new_states.setdefault(name, {}).setdefault(normalize_spelling(text), text)
    if not new_states:
        return job

    added = {name: sorted(texts.values()) for name, texts in new_states.items()}
    larger = _with_states_added(network, added, frozen)
    for name, states in added.items():
        warn(
            f"{name} has gained {listing(map(repr, states))} beside {listing(network[name].states)}"
            '; to count a cell that is no state as missing, use `unknown="missing"`'
        )
    return replace(job, variables=replace(job.variables, structure=larger))


def _unknown_texts(
    variables: Sequence[Variable], reading: ReadOptions, part: Part
) -> list[tuple[str, str]]:
    """Each variable's name with each text in its column that is neither a state nor missing."""
    places = match_columns([each.name for each in variables], part.header()[0], part.origin)
    coders = {each.name: Coder(each, reading) for each in variables if each.name in places}
    found: dict[str, set[str]] = {name: set() for name in coders}
    for block in part.blocks():
        for name, coder in coders.items():
            column = block.column(places[name])
            texts = column.texts(np.setdiff1d(column.places, [len(column.values)]))
            found[name].update(text.strip() for text in texts if coder.code(text) < MISSING)
            if len(found[name]) > _MOST_NEW_STATES:
                raise DataError(
                    f"{part.origin} has over {_MOST_NEW_STATES} new states for {name}, such as "
                    f"{min(found[name])!r:.60}; learn the network anew, without `update`"
                )
    return [(name, text) for name, texts in found.items() for text in sorted(texts)]


def _with_states_added(
    network: Network, added: Mapping[str, Sequence[str]], frozen: Sequence[str]
) -> Network:
    """The network with more states, which have no cases, as have the rows that they add."""
    smoothing = recorded_number(network.properties, record.SMOOTHING)
    variables, tables = [], dict[str, Any]()
    for name, variable in network.items():
        held = tables[name] = network.distribution(name)
        grown = [member.name for member in held.family if member.name in added]
        if not grown:
            variables.append(variable)
            continue
        if name in frozen or isinstance(held, NoisyMax):
            remedy = "`freeze`" if name in frozen else "`compact`"
            raise OptionError(
                f"{name} has no numbers for the new state {added[grown[0]][0]!r} of {grown[0]}; "
                f'leave out {remedy}, or use `unknown="missing"`'
            )

        growth = [(0, len(added.get(each.name, ()))) for each in held.family if each.states]
        counts = counts_of(network, name)
        assert counts is not None
        if isinstance(held, Gaussian):
            tables[name], counts = _larger_gaussian(held, counts, growth)
        else:
            tables[name], counts = _larger_table(name, counts, growth, smoothing)

        properties = {**variable.properties, record.COUNTS: record.counts_as_text(counts)}
        if record.SEEN in properties:
            seen: Any = seen_of(network, name)
            parent_sizes = [size for size in held.shape[:-1] if size]
            if parent_sizes:
                seen = np.pad(seen.reshape(parent_sizes), growth[: len(parent_sizes)])
            properties[record.SEEN] = record.counts_as_text(seen.ravel())
        states = [*variable.states, *added.get(name, ())]
        variables.append(replace(variable, states=states, properties=properties))
    return network.replace(variables=variables, tables=tables)


def _larger_table(
    name: str, counts: Array, growth: _Growth, smoothing: float
) -> tuple[Array, Array]:
    """A table and its counts, in which each new cell has only the smoothing."""
    check_table_size(name, tuple(size + more for size, (_, more) in zip(counts.shape, growth)))
    counts = np.pad(counts, growth, constant_values=smoothing)
    weights = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return weights / weights.sum(axis=-1, keepdims=True), counts


def _larger_gaussian(held: Gaussian, counts: Array, growth: _Growth) -> tuple[Gaussian, Array]:
    """A Gaussian and its counts, in which each new regression copies the last and has no cases."""
    numbers = np.pad(stored_numbers(held), [*growth, (0, 0)], mode="edge")
    sums = counts.reshape(*held.sds.shape, -1)[..., numbers.shape[-1] :]
    counts = np.concatenate([numbers, np.pad(sums, [*growth, (0, 0)])], axis=-1)
    lengths = iter(numbers.shape)
    parent_sizes = [next(lengths) if size else 0 for size in held.parent_sizes]
    return gaussian_from_rows(numbers, parent_sizes), counts
