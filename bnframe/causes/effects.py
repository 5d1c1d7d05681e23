"""`effect`: from a question by name to what the graph says of it, and then to its numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from bnframe.causes.estimation import Estimation, Resampling
from bnframe.causes.formulas import Formula
from bnframe.causes.interventions import Interventions
from bnframe.causes.questions import Identification, Question, identification_of
from bnframe.causes.ranges import with_doubt, with_ranges
from bnframe.causes.reading import (
    check_question,
    network_of_arcs,
    read_question,
    with_hidden_variables,
    with_rows,
)
from bnframe.causes.results import (
    DEFAULT_CONFIDENCE,
    DEFAULT_RESAMPLES,
    Effect,
    Figures,
    Labels,
    with_differences,
)
from bnframe.causes.wording import formula_text, sentences_of
from bnframe.core.errors import OptionError, each_warning_once, warn
from bnframe.core.limits import DEFAULT_MEMORY, MAX_RESAMPLES
from bnframe.core.network import Network, check_is_network, compact_model
from bnframe.core.queries import Batch
from bnframe.core.rounding import rounded
from bnframe.core.values import truth_of
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings, read_share
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import States
from bnframe.learning.arcs import Arcs, read_structure
from bnframe.learning.job import BackendOptions, VariableOptions
from bnframe.learning.observations import ColumnRoles, Observations
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadingKeywords, ReadOptions, as_names


def effect(
    network: Network | PathLike | Arcs,
    cause: str,
    outcome: str,
    *,
    unobserved: Iterable[str] | str = (),
    evidence: States = None,
    data: Any = None,
    weights: str | None = None,
    intervened: str | None = None,
    bootstrap: int = DEFAULT_RESAMPLES,
    interval: float | bool = False,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **reading: Unpack[ReadingKeywords],
) -> Effect:
    """Find what setting one variable does to another, and whether observations can tell.

    The network's arcs are taken to be causes, and to leave out no common cause of two variables.

    Args:
        network: The network. With `data`, only its graph and its states are used, so it may
            be bare arcs in any form that `learn` takes, such as "[Z][X|Z][Y|X:Z]".
        cause: The variable that is set.
        outcome: The variable that is watched.
        unobserved: Variables that cannot be observed. So is any that `data` has no column for.
        evidence: States or numbers, to ask only about the cases that have them.
        data: Rows from which to estimate the effect: a file, a folder, or a table in memory.
        weights: The column that says how many cases each row stands for.
        intervened: The column that names what an experiment set. Such rows are left out.
        bootstrap: The number of resamples of the rows, for an interval. With 0 there is none.
        interval: The level of that interval, by default 0.95. Without `data`, it asks for a
            credible interval, from the counts that the network has kept.
        backend: The backend that works out the network's own numbers.
        options: The backend's options, such as {"samples": 100_000}.
        seed: The random seed, for the resamples and for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        reading: `missing`, `delimiter` and the other keywords with which `learn` reads rows.

    Returns:
        An `Effect`, which says whether it is `identifiable`, by what `formula` and
        `adjustment_sets`, and gives the `outcomes` or the `slope` beside what is `observed`.

    Raises:
        UnknownNameError: No variable, state, backend or option has a name that was given.
        QueryError: The cause, the outcome, the evidence and the unobserved variables overlap.
        DataError: The rows cannot be read, or have too little for an estimate.
        DeclinedError: The outcome is a utility, or the rows cannot estimate this sort of effect.

    Example:
        >>> found = bf.effect(bf.load("examples/stones.bif"), "Treatment", "Success")
        >>> found.adjustment_sets
        [['Size']]
        >>> round(found.outcomes["open"]["yes"], 4), round(found.observed["open"]["yes"], 4)
        (0.8325, 0.78)
    """
    engine = BackendOptions(backend, Settings.of(options, seed, max_memory))
    read_options, hidden = ReadOptions.of(**reading), as_names(unobserved)
    level = read_share("interval", interval, DEFAULT_CONFIDENCE)
    if not (isinstance(bootstrap, int | np.integer) and 0 <= bootstrap <= MAX_RESAMPLES):
        raise OptionError(f"`bootstrap` must be from 0 to {MAX_RESAMPLES:,}, not {bootstrap!r:.40}")

    ends = cause, outcome
    if data is None:
        _check_needs_no_rows(network, (weights, intervened, bootstrap, read_options))
        network, question = read_question(cast(Network, network), ends, hidden, evidence, engine)
        question, rows = with_hidden_variables(question, network), None
    else:
        if backend != AUTO or engine.settings.options:
            warn("an estimate from `data` needs no backend, so `backend` and `options` did nothing")
        given: Any = read_structure(network, read_options.encoding)
        parts = parts_of(data, read_options, VariableOptions(given).expected_columns)
        if not isinstance(given, Network):
            given = network_of_arcs(given or [], parts, read_options, engine)
        network, question = read_question(given, ends, hidden, evidence, None)
        roles = ColumnRoles(weights, intervened)
        observations = Observations.read(network, parts, read_options, roles, engine)
        question, rows = with_rows(question, observations)
    check_question(question, network, has_rows=rows is not None)

    identification = identification_of(question, compact_model(network))
    with each_warning_once():
        result = with_doubt(_without_numbers(network, question, identification), network, question)
        if not result.identifiable:
            return result
        if rows is None:
            return _from_network(result, network, question, engine, level)
        estimation = Estimation.of(network, question, identification, rows)
        resampling = Resampling(int(bootstrap), level or DEFAULT_CONFIDENCE, engine.settings.seed)
        return _from_rows(result, estimation, rows, resampling)


def _check_needs_no_rows(network: object, arguments: tuple[Any, ...]) -> None:
    check_is_network(network)
    if arguments != (None, None, DEFAULT_RESAMPLES, ReadOptions.of()):
        raise OptionError(
            "`weights`, `intervened`, `bootstrap` and how to read rows are for `data`"
        )


def _without_numbers(
    network: Network, question: Question, identification: Identification
) -> Effect:
    names, formula = list(network), identification.formula
    sets = [[names[each] for each in sorted(own)] for own in identification.adjustment_sets]
    return Effect(
        cause=names[question.cause],
        outcome=names[question.outcome],
        identifiable=isinstance(formula, Formula),
        adjustment_sets=sets,
        formula=formula_text(question, formula, names) if isinstance(formula, Formula) else None,
        sentences=sentences_of(question, identification, network),
    )


def _from_network(
    result: Effect,
    network: Network,
    question: Question,
    backend: BackendOptions,
    level: float | None,
) -> Effect:
    """Where a formula exists it equals the network's own intervention, which is quicker to find."""
    interventions = Interventions.of(network, question, backend)
    values = interventions.values()
    labels = _labels(network, result, values)
    figures, errors = interventions.effect(values)

    def in_equivalent(other: Network, _: Identification) -> Figures:
        return Interventions.of(other, question, backend).effect(values)[0]

    result = _with_figures(result, labels, figures, interventions.observed(values))
    result = replace(result, standard_errors=None if errors is None else labels.named(errors))
    if level is not None:
        ends = interventions.interval(values, level, labels.reference)
        result = replace(result, intervals=labels.named(ends))
    return with_ranges(result, labels, figures, network, question, in_equivalent)


def _from_rows(
    result: Effect, estimation: Estimation, rows: Batch, resampling: Resampling
) -> Effect:
    network, question = estimation.network, estimation.question
    estimation.warn_of_assumptions()
    labels, figures = _labels(network, result, estimation.estimator.values), estimation.effect()

    def in_equivalent(other: Network, identification: Identification) -> Figures:
        return Estimation.of(other, question, identification, rows).effect()

    result = _with_figures(result, labels, figures, estimation.observed())
    sentences = [*result.sentences, estimation.describe()]
    result = replace(result, rows=float(estimation.estimator.weights.sum()), sentences=sentences)
    if resampling.resamples:
        ends = estimation.interval(resampling, labels.reference)
        result = replace(result, intervals=labels.named(ends))
    return with_ranges(result, labels, figures, network, question, in_equivalent)


def _labels(network: Network, result: Effect, values: Sequence[float] | None) -> Labels:
    states, columns = network[result.cause].states, network[result.outcome].states or ["mean"]
    if not states:
        return Labels([rounded(value, 0) for value in values] if values else None, columns, 0)
    negative = [place for place, state in enumerate(states) if truth_of(state) is False]
    return Labels(states, columns, negative[0] if negative else 0)


def _with_figures(
    result: Effect, labels: Labels, figures: Figures, observed: Figures | None
) -> Effect:
    seen = {} if observed is None else labels.named(observed)
    return replace(
        result,
        **labels.named(with_differences(figures, labels.reference)),
        reference=labels.values[labels.reference] if labels.values else None,
        observed=seen.get("outcomes"),
        observed_slope=seen.get("slope"),
    )
