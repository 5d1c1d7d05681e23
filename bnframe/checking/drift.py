"""Finds the columns whose values, or whose blanks, are not as a network expects.

Each comparison is of the share of some rows that have one value with the share that is expected, by
a binomial test. A state is compared in all the rows, and in those of each row of its table. A
number is compared at some quantiles of its distribution.

The network's own figures come from a sample too, so a gap has two sources of error. For n new rows
and m old ones, it is as if only a share m / (n + m) of the new rows had been seen.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bnframe.checking.holm import holm
from bnframe.checking.independences import fits_a_table
from bnframe.checking.results import Drift
from bnframe.checking.thin_rows import states_of_row
from bnframe.core.counts import BLANKS, ROWS, has_counts, recorded_number
from bnframe.core.errors import warn
from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.core.rounding import rounded
from bnframe.core.tables import Array
from bnframe.core.variables import EFFECT_OF
from bnframe.inference.hybrid import dispatcher_for
from bnframe.learning.observations import Observations

_ASSUMED_ROWS = 1000  # behind a network that does not say
_QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


@dataclass(frozen=True)
class _Comparisons:
    """Some of one column's. `describe` gives each one's value and parents' states, by its place."""

    variable: str
    kind: str
    counts: Array
    totals: Array
    expected: Array
    describe: Callable[[int], tuple[str, Mapping[str, str]]]


def find_drift(
    network: Network, model: Model, observations: Observations, alpha: float
) -> list[Drift]:
    """For each column, the surest gap in its values and any in its blanks, the widest first."""
    old_rows = recorded_number(network.properties, ROWS) if has_counts(network) else _ASSUMED_ROWS
    groups = [
        *_of_values(network, model, observations),
        *_of_blanks(network, observations, old_rows),
    ]
    worth = old_rows / (old_rows + observations.dataset.size)
    p_values = [
        _two_sided(each.counts * worth, each.totals * worth, each.expected) for each in groups
    ]
    corrected = np.split(holm(np.hstack(p_values)), np.cumsum(list(map(len, p_values)))[:-1])

    found: dict[tuple[str, str], Drift] = {}
    for group, own in zip(groups, corrected):
        shares = group.counts / np.maximum(group.totals, 1e-300)
        # Of equally sure gaps, as the two of a variable with two states are, the excess is named.
        gaps = np.where(own <= min(alpha, own.min() * (1 + 1e-6)), shares - group.expected, np.nan)
        if not np.isnan(gaps).all():
            place = int(np.nanargmax(abs(gaps) + 1e-9 * np.sign(gaps)))
            figures = float(shares[place]), float(group.expected[place]), float(own[place])
            drift = Drift(group.variable, group.kind, *group.describe(place), *figures)
            found.setdefault((group.variable, group.kind), drift)
    return sorted(
        found.values(), key=lambda each: (bool(each.given), -abs(each.share - each.expected))
    )


def _of_values(
    network: Network, model: Model, observations: Observations
) -> Iterator[_Comparisons]:
    """Each column's comparisons in all the rows, and then any for the rows of its table."""
    dataset = observations.dataset
    observed = [variable for variable, weight in enumerate(observations.seen) if weight]
    dispatcher = dispatcher_for(model, dataset.backend.name, dataset.backend.settings)
    beliefs, _ = dispatcher.marginals(Query(observed))
    for warning in beliefs.warnings:
        warn(warning)

    for variable in observed:
        name, held = model.names[variable], model.distributions[variable]
        if not model.cardinalities[variable]:
            yield _of_number(name, variable, beliefs.mixtures[variable], observations)
            continue
        [counts] = dataset.counts([[variable]])
        yield _of_table(network, name, counts, beliefs.marginals[variable])
        family = model.family(variable)
        if isinstance(held, np.ndarray) and len(family) > 1 and fits_a_table(family, model):
            yield _of_table(network, name, dataset.counts([family])[0], held)


def _of_table(network: Network, name: str, counts: Array, expected: Array) -> _Comparisons:
    """Only the cells of the rows that have cases are compared."""
    totals = np.broadcast_to(counts.sum(axis=-1, keepdims=True), counts.shape).ravel()
    cells = np.flatnonzero(totals) if totals.any() else np.zeros(1, int)
    parents = [network[parent] for parent in network[name].parents] if counts.ndim > 1 else []

    def describe(place: int) -> tuple[str, Mapping[str, str]]:
        row, state = divmod(int(cells[place]), counts.shape[-1])
        return network[name].states[state], states_of_row(parents, row)

    figures = counts.ravel()[cells], totals[cells], np.ravel(expected)[cells]
    return _Comparisons(name, "values", *figures, describe)


def _of_number(
    name: str, variable: int, mixture: Mixture, observations: Observations
) -> _Comparisons:
    """The low tail is compared below the median, and the high one from there on."""
    texts = [rounded(edge, mixture.sd) for edge in mixture.quantile(_QUANTILES).tolist()]
    edges, is_high = np.array(texts, float), np.array(_QUANTILES) >= 0.5
    counts = np.zeros(len(edges))
    for chunk in observations.chunks():
        [numbers] = chunk.numbers_of([variable])
        counts += (numbers <= edges[:, None]) @ chunk.row_weights()
    total, expected = observations.seen[variable], mixture.cdf(edges)

    def describe(place: int) -> tuple[str, Mapping[str, str]]:
        return f"{'above' if is_high[place] else 'at most'} {texts[place]}", {}

    counts = np.where(is_high, total - counts, counts)
    expected = np.where(is_high, 1 - expected, expected)
    return _Comparisons(name, "values", counts, np.full(len(edges), total), expected, describe)


def _of_blanks(
    network: Network, observations: Observations, old_rows: float
) -> Iterator[_Comparisons]:
    """With no record of the blanks, a column is compared with the fuller ones of its table."""
    size = observations.dataset.size
    blanks = {name: max(size - seen, 0) for name, seen in zip(network, observations.seen)}
    names = [name for name in observations.columns if EFFECT_OF not in network[name].properties]
    usual = float(np.quantile([blanks[name] for name in names] or [0], 0.25, method="lower")) / size
    for name in names:
        expected = usual
        if has_counts(network):
            expected = min(recorded_number(network[name].properties, BLANKS), 1)
        elif blanks[name] <= usual * size:
            continue
        count, total, share = np.array([[blanks[name]], [size], [expected]])
        yield _Comparisons(name, "blanks", count, total, share, lambda _: ("blank", {}))


def _two_sided(counts: Array, totals: Array, expected: Array) -> Array:
    """Twice the smaller tail of the binomial distribution, for counts that may be fractions."""
    from scipy.special import betainc

    expected, others = expected.clip(0, 1), (totals - counts).clip(0)
    with np.errstate(invalid="ignore"):
        at_least = np.where(counts > 0, betainc(counts, others + 1, expected), 1)
        at_most = np.where(others > 0, betainc(others, counts + 1, 1 - expected), 1)
    p_values: Array = np.minimum(2 * np.minimum(at_least, at_most), 1)
    return p_values
