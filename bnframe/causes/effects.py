"""`effect`: from a question by name to what the graph says of it, and then to its numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from bnframe.causes.equivalents import other_equivalents, undecided_pattern
from bnframe.causes.estimation import Estimation
from bnframe.causes.formulas import Formula
from bnframe.causes.interventions import Interventions
from bnframe.causes.questions import Identification, Question, identification_of
from bnframe.causes.results import (
    DEFAULT_CONFIDENCE,
    DEFAULT_RESAMPLES,
    Effect,
    Figures,
    Labels,
    with_differences,
)
from bnframe.causes.wording import formula_text, sentences_of
from bnframe.core.distributions import is_diagram
from bnframe.core.errors import (
    DeclinedError,
    OptionError,
    QueryError,
    each_warning_once,
    listing,
    note,
    reason_of,
    warn,
)
from bnframe.core.limits import DEFAULT_MEMORY, MAX_RESAMPLES, check_memory
from bnframe.core.network import Network, check_is_network, compact_model
from bnframe.core.queries import Batch
from bnframe.core.rounding import rounded
from bnframe.core.slices import DYNAMIC, slice_count, split_step
from bnframe.core.tables import Array
from bnframe.core.values import truth_of
from bnframe.hooks.options import Settings, read_share
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import States, finding_items, position_of, read_findings
from bnframe.kinds.unrolling import unroll
from bnframe.learning.job import BackendOptions
from bnframe.learning.observations import Observations
from bnframe.rows.reading import ReadingKeywords, ReadOptions, as_names

_WITHOUT_DATA = (None, DEFAULT_RESAMPLES, DEFAULT_CONFIDENCE, ReadOptions.of())
_REMEDY = "to settle that, learn again with `tiers`, `require` or `intervened`"


def effect(
    network: Network,
    cause: str,
    outcome: str,
    *,
    unobserved: Iterable[str] | str = (),
    evidence: States = None,
    data: Any = None,
    weights: str | None = None,
    bootstrap: int = DEFAULT_RESAMPLES,
    interval: float = DEFAULT_CONFIDENCE,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **reading: Unpack[ReadingKeywords],
) -> Effect:
    """Find what setting one variable does to another, and whether observations can tell.

    The network's arcs are taken to be causes, and to leave out no common cause of two variables.

    Args:
        network: The network. With `data`, only its graph and its states are used.
        cause: The variable that is set.
        outcome: The variable that is watched.
        unobserved: Variables that cannot be observed. So is any that `data` has no column for.
        evidence: States or numbers, to ask only about the cases that have them.
        data: Rows from which to estimate the effect: a file, a folder, or a table in memory.
        weights: The column that says how many cases each row stands for.
        bootstrap: The number of resamples of the rows, for an interval. With 0 there is none.
        interval: The confidence of that interval.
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
        DeclinedError: The network has decisions, or the rows cannot estimate this sort of effect.

    Example:
        >>> found = bf.effect(bf.load("examples/stones.bif"), "Treatment", "Success")
        >>> found.adjustment_sets
        [['Size']]
        >>> round(found.outcomes["open"]["yes"], 4), round(found.observed["open"]["yes"], 4)
        (0.8325, 0.78)
    """
    check_is_network(network)
    settings = Settings.of(options, seed, max_memory)
    level = read_share("interval", interval, DEFAULT_CONFIDENCE) or DEFAULT_CONFIDENCE
    if not (isinstance(bootstrap, int | np.integer) and 0 <= bootstrap <= MAX_RESAMPLES):
        raise OptionError(f"`bootstrap` must be from 0 to {MAX_RESAMPLES:,}, not {bootstrap!r:.40}")
    read_options = ReadOptions.of(**reading)
    network, question = _read_question(network, cause, outcome, as_names(unobserved), evidence)

    rows = None
    if data is not None:
        engine = BackendOptions(backend, settings)
        observations = Observations.read(network, data, read_options, weights, (), engine)
        question, rows = _with_rows(question, observations, settings)
        if backend != AUTO or settings.options:
            warn(
                "an estimate from `data` needs no backend, so `backend` and `options` had no effect"
            )
    elif (weights, bootstrap, level, read_options) != _WITHOUT_DATA:
        raise OptionError("`weights`, `bootstrap`, `interval` and how to read rows are for `data`")
    _check_question(question, network, has_rows=rows is not None)

    identification = identification_of(question, compact_model(network))
    result = _without_numbers(network, question, identification)
    with each_warning_once():
        if not result.identifiable:
            _warn_if_identifiable_otherwise(network, question)
            return result
        if rows is None:
            return _from_network(result, network, question, backend, settings)
        return _from_rows(
            result, network, question, identification, rows, (bootstrap, level, settings.seed)
        )


def _read_question(
    network: Network, cause: str, outcome: str, unobserved: list[str], evidence: States
) -> tuple[Network, Question]:
    """The question in integers, and its network, which is unrolled if it is dynamic."""
    if is_diagram(network.kinds):
        raise DeclinedError(
            "effect is for a network of chance variables; decide compares a decision's options, "
            "and the network from `decide().network` follows the best policy"
        )
    if DYNAMIC in network.kinds:
        named = [
            cause,
            outcome,
            *(name for name, _ in finding_items(evidence, "evidence", network)),
        ]
        network = unroll(network, max(slice_count(map(str, named)), slice_count(network)))
        every_step = [name for name in network if split_step(name)[0] in unobserved]
        processes = {split_step(name)[0] for name in every_step}
        unobserved = [*every_step, *(name for name in unobserved if name not in processes)]
    hidden = frozenset(position_of(network, name) for name in unobserved)
    ends = position_of(network, cause), position_of(network, outcome)
    return network, Question(*ends, read_findings(network, evidence=evidence), hidden)


def _with_rows(
    question: Question, observations: Observations, settings: Settings
) -> tuple[Question, Batch]:
    """The question, in which whatever no row has is unobserved; and all the rows."""
    dataset = observations.dataset
    absent = [each for each in observations.unobserved if each not in question.unobserved]
    if absent:
        note(f"no row has {listing(dataset.names[each] for each in absent)}: taken as unobserved")
    check_memory("holding the rows", 16 * len(dataset) * len(dataset.names), settings.max_memory)
    question = replace(question, unobserved=question.unobserved.union(absent))
    return question, dataset.sample(len(dataset), 0)


def _check_question(question: Question, network: Network, has_rows: bool) -> None:
    names = list(network)
    named = [question.cause, question.outcome, *question.evidence]
    if len(set(named)) < len(named):
        raise QueryError("the cause and the outcome must differ, and neither may have a finding")
    for variable in named:
        if variable in question.unobserved:
            raise QueryError(
                f"{names[variable]} is unobserved, so no observation can tell about it as a cause, "
                "an outcome or a finding"
            )
    for variable in question.findings.conditions if question.unobserved or has_rows else ():
        raise QueryError(
            f"with `unobserved` or `data`, the finding on {names[variable]} must be a single state"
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
        sentences=sentences_of(question, identification, names),
    )


def _from_network(
    result: Effect, network: Network, question: Question, backend: str, settings: Settings
) -> Effect:
    """Where a formula exists it equals the network's own intervention, which is quicker to find."""
    interventions = Interventions.of(network, question, backend, settings)
    values = interventions.values()
    labels = _labels(network, result, values)
    figures, errors = interventions.effect(values)

    def in_equivalent(other: Network, _: Identification) -> Figures:
        return Interventions.of(other, question, backend, settings).effect(values)[0]

    result = _with_figures(result, labels, figures, interventions.observed(values))
    result = replace(result, standard_errors=None if errors is None else labels.named(errors))
    return _with_ranges(result, labels, figures, network, question, in_equivalent)


def _from_rows(
    result: Effect,
    network: Network,
    question: Question,
    identification: Identification,
    rows: Batch,
    bootstrap: tuple[int, float, int],
) -> Effect:
    """`bootstrap` has the number of resamples, the interval's confidence, and the seed."""
    estimation = Estimation.of(network, question, identification, rows)
    estimation.warn_of_assumptions()
    labels = _labels(network, result, range(len(network[result.cause].states)) or None)
    figures = estimation.effect()

    def in_equivalent(other: Network, its_identification: Identification) -> Figures:
        return Estimation.of(other, question, its_identification, rows).effect()

    result = _with_figures(result, labels, figures, estimation.observed())
    result = replace(result, rows=float(estimation.estimator.weights.sum()))
    if bootstrap[0]:
        ends = estimation.interval(*bootstrap, labels.baseline)
        result = replace(result, intervals=labels.named(ends))
    return _with_ranges(result, labels, figures, network, question, in_equivalent)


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
        **labels.named(with_differences(figures, labels.baseline)),
        baseline=labels.values[labels.baseline] if labels.values else None,
        observed=seen.get("outcomes"),
        observed_slope=seen.get("slope"),
    )


def _with_ranges(
    result: Effect,
    labels: Labels,
    figures: Figures,
    network: Network,
    question: Question,
    in_equivalent: Callable[[Network, Identification], Figures],
) -> Effect:
    """The result with the range of its figures over the equivalent networks, if it has any."""
    pattern = undecided_pattern(network)
    if not pattern.undirected[question.cause]:
        return result
    doubt = _doubt(network, question, pattern.undirected[question.cause])
    every: list[Array] = [with_differences(figures, labels.baseline)]
    try:
        for other in other_equivalents(network, pattern, question.cause):
            identification = identification_of(question, compact_model(other))
            if not isinstance(identification.formula, Formula):
                raise DeclinedError("the effect is not identifiable if they lead another way")
            every.append(with_differences(in_equivalent(other, identification), labels.baseline))
    except DeclinedError as refusal:
        warn(f"{doubt}, and there is no range over those, since {reason_of(refusal)}; {_REMEDY}")
        return result

    warn(f"{doubt}, so the effect may be anywhere in its range; {_REMEDY}")
    ends = np.stack([np.min(every, axis=0), np.max(every, axis=0)], axis=-1)
    return replace(result, ranges=labels.named(ends))


def _warn_if_identifiable_otherwise(network: Network, question: Question) -> None:
    neighbours = undecided_pattern(network).undirected[question.cause]
    if neighbours:
        doubt = _doubt(network, question, neighbours)
        warn(f"{doubt}, and the effect may be identifiable if they lead another way; {_REMEDY}")


def _doubt(network: Network, question: Question, neighbours: set[int]) -> str:
    names = list(network)
    others = listing(names[neighbour] for neighbour in sorted(neighbours))
    return (
        f"the data could not decide the direction of the arcs between {names[question.cause]} "
        f"and {others}"
    )
