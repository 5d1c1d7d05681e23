"""How a posterior depends on the tables (Chan and Darwiche, When do numbers really matter?, 2002).

As one entry changes, with the rest of its row in proportion, the probability of any evidence is
linear in the entry. So the derivatives of P(target = s, findings), one pass for each state s,
give both every slope of the posterior and every exact value at which two states draw level.

The odds may be far longer than 1e16, so each state keeps a scale of its own, and no small number
is ever found as the difference of two large ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from bnframe.core.errors import ImpossibleEvidenceError, OptionError
from bnframe.core.queries import Derivatives
from bnframe.core.tables import Array
from bnframe.diagnosis.posteriors import check_unobserved
from bnframe.inference.posterior import Posterior

_ROUNDING = 1e-12  # relative
_TRACE = 1e-100  # the weight that other states keep, so that an impossible one can be asked about


@dataclass(frozen=True)
class Entry:
    """The table entry P(variable = state | given), and the posterior's derivative by it."""

    variable: str
    state: str
    given: dict[str, str]
    value: float
    derivative: float

    def __str__(self) -> str:
        given = ", ".join(f"{name}={state}" for name, state in self.given.items())
        return f"P({self.variable}={self.state}{' | ' if given else ''}{given})"


@dataclass(frozen=True)
class Flip:
    """Once `entry` passes `threshold`, the target's likeliest state is `to` instead.

    A threshold too near 0 for a float to hold is 0.
    """

    entry: Entry
    threshold: float
    to: str


@dataclass(frozen=True)
class Sensitivity:
    """The entries that `probability` depends on most; of a row with two, only the smaller."""

    probability: float
    likeliest: str
    entries: Sequence[Entry]
    flip: Flip | None


def analyse(situation: Posterior, target: int, state: int, top: int) -> Sensitivity:
    check_unobserved(situation, target)
    if top < 1:
        raise OptionError(f"top must be at least 1, not {top}")
    model, network = situation.dispatcher.model, situation.network
    beliefs = situation.exact_marginals([target], purpose="sensitivity")
    posterior = beliefs.marginals[target]
    likeliest = int(posterior.argmax())
    states = network[model.names[target]].states
    by_state = _derivatives(situation, target)
    variables = [
        variable
        for variable in by_state[likeliest].tables
        if variable not in situation.intervened and model.cardinalities[variable] > 1
    ]
    if not variables:
        return Sensitivity(float(posterior[state]), states[likeliest], [], None)

    # From here on, all the tables lie end to end, with a row for each state of the target.
    starts = np.cumsum([0, *(model.tables[variable].size for variable in variables)])
    values = np.concatenate([model.tables[variable].ravel() for variable in variables])
    lines = [
        _lines(model.tables[variable], np.array([own.tables[variable] for own in by_state]))
        for variable in variables
    ]
    at_zero, at_one, slopes = (np.concatenate(part, 1) for part in zip(*lines))
    log_scales = np.array([own.log_evidence - beliefs.log_evidence for own in by_state])[:, None]
    listed = np.concatenate([_listed(model.tables[variable]) for variable in variables])

    slopes = slopes * np.exp(log_scales)
    others = np.arange(len(states)) != state
    own_term = slopes[state] * posterior[others].sum()
    others_term = slopes[others].sum(0) * posterior[state]
    derivatives = own_term - others_term

    def entry(place: int) -> Entry:
        which = int(np.searchsorted(starts, place, "right")) - 1
        cell = np.unravel_index(place - starts[which], model.tables[variables[which]].shape)
        family = [network[model.names[member]] for member in model.family(variables[which])]
        *given, own = ((member.name, member.states[k]) for member, k in zip(family, cell))
        return Entry(*own, dict(given), float(values[place]), float(derivatives[place]))

    noise = _ROUNDING * (np.abs(own_term) + posterior[state] * posterior[others].sum())
    sizes = np.where(listed & (np.abs(derivatives) > noise), np.abs(derivatives), 0)
    ranked = [place for place in np.argsort(-sizes, kind="stable")[:top].tolist() if sizes[place]]

    flip = None
    with np.errstate(divide="ignore"):
        logs = np.log(at_zero) + log_scales, np.log(at_one) + log_scales
    if nearest := _nearest_flip(values, _level_log_odds(*logs, likeliest), listed):
        rival, place, threshold = nearest
        flip = Flip(entry(place), threshold, states[rival])
    return Sensitivity(float(posterior[state]), states[likeliest], [*map(entry, ranked)], flip)


def _derivatives(situation: Posterior, target: int) -> list[Derivatives]:
    """For each state, ∂P(target = state, findings) by each entry, in units of exp(log_evidence)."""
    case, reasoner = situation, situation.dispatcher
    size = reasoner.model.cardinalities[target]
    given = case.likelihood.get(target, np.ones(size))

    def weighted(weights: Array) -> Derivatives:
        likelihood = case.likelihood | {target: weights / weights.max()}
        query = replace(situation.query(), likelihood=likelihood)
        found: Derivatives = reasoner.run("derivatives", query)[0]
        return replace(found, log_evidence=found.log_evidence + math.log(weights.max()))

    by_state = []
    possible_states: Derivatives | None = None  # found once, and only if some state is impossible
    for state, indicator in enumerate(np.eye(size)):
        if given[state]:
            with suppress(ImpossibleEvidenceError):
                by_state.append(weighted(given * indicator))
                continue
        # An impossible state has no logarithm to derive, but a mixture with the other states has.
        if possible_states is None:
            possible_states = weighted(given)
        mixture = weighted(given * np.maximum(indicator, _TRACE))
        by_state.append(_less(mixture, possible_states))
    return by_state


def _less(mixture: Derivatives, rest: Derivatives) -> Derivatives:
    """What is left of a mixture's derivatives without the rest's, where it is more than noise."""
    tables = {}
    for variable, table in mixture.tables.items():
        own = table - rest.tables[variable]
        tables[variable] = np.where(own > 1e3 * _ROUNDING * table, own, 0)
    return Derivatives(tables, mixture.log_evidence)


def _lines(table: Array, gradients: Array) -> tuple[Array, Array, Array]:
    """P(state, findings) with each entry set to 0 and to 1, and the slope between the two.

    The rest of the entry's row makes room in proportion or, if it is all zero, evenly.
    """
    rows = table.reshape(-1, table.shape[-1])
    gradients = gradients.reshape(len(gradients), *rows.shape)
    # Each term of the probability holds one entry of the table, so it is Σ entry × gradient.
    terms = rows * gradients
    other_rows = _others(terms.sum(-1))[..., None]
    rest, evenly = _others(rows), _others(gradients) / (rows.shape[-1] - 1)
    rest_of_row = np.divide(_others(terms), rest, out=evenly, where=rest > 0)
    at_zero, at_one, slopes = (
        other_rows + rest_of_row,
        other_rows + gradients,
        gradients - rest_of_row,
    )
    shape = len(gradients), -1
    return at_zero.reshape(shape), at_one.reshape(shape), slopes.reshape(shape)


def _listed(table: Array) -> npt.NDArray[np.bool_]:
    """Which entries to report. The two of a row say the same, so the smaller stands for both."""
    rows = table.reshape(-1, table.shape[-1])
    listed = np.ones(rows.shape, bool)
    if rows.shape[1] == 2:
        listed[np.arange(len(rows)), 1 - rows.argmin(1)] = False
    return listed.ravel()


def _level_log_odds(at_zero: Array, at_one: Array, likeliest: int) -> Array:
    """The log-odds of each entry at which each state draws level with the likeliest, or NaN.

    The arguments are logarithms. Two lines cross if each leads at one end, and they do so where
    the entry's odds are the lead at 0 over the lead at 1.
    """
    signs, log_leads = [], []
    with np.errstate(all="ignore"):
        for logs in (at_zero, at_one):
            gap = logs[likeliest] - logs
            signs.append(np.where(np.abs(gap) > _ROUNDING, np.sign(gap), 0))
            log_leads.append(np.maximum(logs[likeliest], logs) + np.log(-np.expm1(-np.abs(gap))))
        return np.where(signs[0] * signs[1] < 0, log_leads[0] - log_leads[1], np.nan)


def _nearest_flip(
    values: Array, log_odds: Array, listed: npt.NDArray[np.bool_]
) -> tuple[int, int, float] | None:
    """The rival state, the entry and its threshold, for the least change that turns the answer."""
    rivals, places = np.nonzero(~np.isnan(log_odds))
    if not len(places):
        return None
    log_odds = log_odds[rivals, places]
    thresholds = np.exp(-np.logaddexp(0, -log_odds))
    steps = np.abs(thresholds - values[places])
    tied = np.flatnonzero(steps <= steps.min() * (1 + 1e-9))
    # A threshold near 1 loses its digits, so an equal change that leads towards 0 is preferred.
    # Of thresholds that crowd at one end, the one with the shortest odds is passed first.
    near_one = thresholds[tied] > 1 - 1e-6
    order = np.lexsort((np.abs(log_odds[tied]), ~listed[places[tied]], near_one))
    best = tied[order[0]]
    return int(rivals[best]), int(places[best]), float(thresholds[best])


def _others(values: Array) -> Array:
    """The sum of the rest of each row. Subtracting from the total would lose a small rest."""
    sums = np.zeros_like(values)
    sums[..., 1:] = values[..., :-1].cumsum(-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(-1)[..., ::-1]
    return sums
