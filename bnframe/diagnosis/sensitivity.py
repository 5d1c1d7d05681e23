"""How a posterior depends on the tables (Chan and Darwiche, When do numbers really matter?, 2002).

As one entry changes, with the rest of its row in proportion, the probability of any evidence is
linear in the entry. So the derivatives of P(target = s, findings), one pass for each state s,
give both every slope of the posterior and every exact value at which two states draw level.

A large gate is analysed in its own parameters. Each cause's rows are the table of that cause's
effect, and the leak is the table of one more effect, so the same holds for each of them.

The odds may be far longer than 1e16, so each state keeps a scale of its own, and no small number
is ever found as the difference of two large ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe.core.decisions import Decision
from bnframe.core.distributions import DISCRETE_KINDS, Distribution, kind_of, stored_numbers
from bnframe.core.errors import OptionError, listing, note, warn
from bnframe.core.gates import NoisyMax
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Derivatives
from bnframe.core.results import Result
from bnframe.core.tables import DENSE, Array
from bnframe.diagnosis.derivatives import derivatives_by_state
from bnframe.diagnosis.targets import check_unobserved
from bnframe.inference.posterior import Posterior

_Mask: TypeAlias = npt.NDArray[np.bool_]

_ROUNDING = 1e-12  # relative


@dataclass(frozen=True)
class Entry(Result):
    """One number of the network, and the posterior's derivative by it.

    As text, a table's entry reads `P(F=yes | A=yes, B=no)`. A gate's parameter reads
    `P(F=yes | only A=yes)`, which is that cause's effect with no other cause and no leak, or
    `P(F=yes | no cause)`, which is the leak.

    Attributes:
        variable: The variable whose distribution holds the number.
        state: The state of that variable.
        given: The state of each parent. For a gate it has one cause, or none for the leak.
        value: The number.
        derivative: The posterior's derivative, as the rest of the row varies in proportion.
        kind: "dense" for an entry of a full table, and "noisy-max" for a gate's parameter.
        lowered: The posterior with the number lower by the analysis's `spread`, or at 0.
        raised: The posterior with the number higher by as much, or at 1.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> entry = engine.sensitivity("JohnCalls", "yes").entries[0]
        >>> str(entry), entry.value, round(entry.derivative, 3)
        ('P(JohnCalls=yes | Alarm=no)', 0.05, 0.997)
    """

    variable: str
    state: str
    given: dict[str, str]
    value: float
    derivative: float
    kind: str = DENSE
    lowered: float | None = None
    raised: float | None = None

    def __str__(self) -> str:
        event = f"{self.variable}={self.state}"
        condition = ", ".join(f"{name}={state}" for name, state in self.given.items())
        if self.kind == NoisyMax.kind:
            condition = f"only {condition}" if condition else "no cause"
        return f"P({event} | {condition})" if condition else f"P({event})"


@dataclass(frozen=True)
class Flip(Result):
    """The least change to one number that makes another state of the target the likeliest.

    Attributes:
        entry: The number to change.
        threshold: The value that it must pass. One too near 0 for a float to hold is 0.
        to: The state that is then the likeliest.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> flip = engine.sensitivity("Burglary", "yes", evidence={"Alarm": "yes"}).flip
        >>> flip.to, flip.entry.value, round(flip.threshold, 5)
        ('yes', 0.001, 0.00036)
    """

    entry: Entry
    threshold: float
    to: str


@dataclass(frozen=True)
class Sensitivity(Result):
    """How firm a posterior is, as `Engine.sensitivity` returns it.

    Attributes:
        probability: The posterior of the state that was asked about.
        likeliest: The target's likeliest state.
        entries: The numbers that `probability` depends on most, the steepest first. Of a row
            with two numbers, only the smaller is listed.
        flip: The least change that turns the likeliest state, or None if no single one can.
        target: The variable that was asked about.
        state: Its state.
        spread: How far each entry was moved, for its `lowered` and its `raised`.
        findings: What was known, in words.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> result = engine.sensitivity("Burglary", "yes", top=1, evidence={"Alarm": "yes"})
        >>> round(result.probability, 3), result.likeliest, str(result.entries[0])
        (0.374, 'no', 'P(Burglary=yes)')
    """

    probability: float
    likeliest: str
    entries: Sequence[Entry]
    flip: Flip | None
    target: str = ""
    state: str = ""
    spread: float = 0.0
    findings: Sequence[str] = ()


class _Lines(NamedTuple):
    """P(target = s, findings) as a line in each entry. Each array has shape (states s, entries)."""

    at_zero: Array
    at_one: Array
    slopes: Array


def analyse(posterior: Posterior, target: int, state: int, top: int, spread: float) -> Sensitivity:
    """The `top` entries that P(target = state) depends on most, and the nearest flip."""
    check_unobserved(posterior, target)
    if top < 1:
        raise OptionError(f"`top` must be at least 1, not {top}")
    if not 0 < spread <= 1:
        raise OptionError(f"`spread` must be above 0 and at most 1, not {spread}")
    beliefs = posterior.exact_marginals([target], purpose="sensitivity")
    marginal = beliefs.marginals[target]
    probability, likeliest = float(marginal[state]), int(marginal.argmax())
    model, by_state = derivatives_by_state(posterior.dispatcher, posterior.query(), target)
    states = posterior.network[model.names[target]].states
    _warn_of_numbers_left_out(posterior, target)
    if Decision.kind in posterior.network.kinds:
        note("the policy is held fixed, though a change to a table could make another one the best")

    variables, held = [], compact_model(posterior.network).distributions
    for variable in by_state[likeliest].tables:
        is_set = variable in posterior.intervened or isinstance(held[variable], Decision)
        if not is_set and model.cardinalities[variable] > 1:
            variables.append(variable)
    asked = model.names[target], states[state], spread
    if not variables:
        return Sensitivity(probability, states[likeliest], [], None, *asked)

    parameters = _Parameters(posterior.network, model, variables)
    lines = parameters.lines(by_state)
    # These bring each state's lines from its own scale to units of P(findings).
    log_scales = np.array([[found.log_evidence - beliefs.log_evidence] for found in by_state])
    derivatives, noise = _posterior_derivatives(lines.slopes * np.exp(log_scales), marginal, state)

    is_reported = parameters.is_listed & parameters.is_free & (np.abs(derivatives) > noise)
    steepness = np.where(is_reported, np.abs(derivatives), 0)
    steepest = np.argsort(-steepness, kind="stable")[:top].tolist()

    with np.errstate(divide="ignore"):
        log_at_zero = np.log(lines.at_zero) + log_scales
        log_at_one = np.log(lines.at_one) + log_scales

    def entry_at(place: int) -> Entry:
        entry = parameters.entry(place, derivatives)
        line = log_at_zero[:, place], log_at_one[:, place]
        lowered = _posterior_at(entry.value - spread, *line, state)
        return replace(
            entry, lowered=lowered, raised=_posterior_at(entry.value + spread, *line, state)
        )

    entries = [entry_at(place) for place in steepest if is_reported[place]]
    log_odds = _crossing_log_odds(log_at_zero, log_at_one, likeliest)
    nearest = _nearest_flip(parameters, log_odds)
    flip = None
    if nearest is not None:
        rival, place, threshold = nearest
        flip = Flip(entry_at(place), threshold, states[rival])
    return Sensitivity(probability, states[likeliest], entries, flip, *asked)


def _posterior_at(value: float, log_at_zero: Array, log_at_one: Array, state: int) -> float:
    """The posterior of a state with one entry at a value, which is kept from 0 to 1.

    An entry of exactly 0 or 1 may make the findings impossible. The limit there is the posterior
    at the other end, which is then the same all along.
    """
    value = min(max(value, 0), 1)
    with np.errstate(divide="ignore"):
        logs = np.logaddexp(log_at_zero + np.log1p(-value), log_at_one + np.log(value))
    if logs.max() == -np.inf:
        logs = np.logaddexp(log_at_zero, log_at_one)
    return float(np.exp(logs[state] - np.logaddexp.reduce(logs)))


def _warn_of_numbers_left_out(posterior: Posterior, target: int) -> None:
    model = posterior.dispatcher.model
    if model.kinds <= DISCRETE_KINDS:
        return
    left_out = []
    for variable in model.ancestors(posterior.query([target]).variables):
        if not model.cardinalities[variable] and variable not in posterior.intervened:
            left_out.append(model.names[variable])
    if left_out:
        warn(
            "sensitivity covers only the tables of discrete variables, and not the intercepts, "
            f"slopes and sds of {listing(left_out)}, which may matter too"
        )


class _Parameters:
    """The numbers of some variables' distributions, end to end. A `place` is a position in them.

    Attributes:
        values: The numbers.
        is_listed: False for the larger of a row of two, which says the same as the smaller.
        is_free: False in the rows of a gate for a cause's harmless states, which are never varied.
    """

    def __init__(self, network: Network, model: Model, variables: Sequence[int]) -> None:
        self._network = network
        self._model = model
        self._variables = variables
        distributions = [model.distributions[variable] for variable in variables]
        all_rows = [_rows_of(distribution) for distribution in distributions]
        self._starts = np.cumsum([0] + [rows.size for rows in all_rows])
        self.values = np.concatenate([rows.ravel() for rows in all_rows])
        self.is_listed = np.concatenate([_is_listed(rows).ravel() for rows in all_rows])
        self.is_free = np.concatenate([_is_free(each).ravel() for each in distributions])

    def lines(self, by_state: Sequence[Derivatives]) -> _Lines:
        """The line in each of the numbers, for each state of the target."""
        parts = []
        for variable in self._variables:
            gradients = np.array([found.tables[variable] for found in by_state])
            parts.append(_lines(self._model.distributions[variable], gradients))
        return _Lines(
            np.hstack([part.at_zero for part in parts]),
            np.hstack([part.at_one for part in parts]),
            np.hstack([part.slopes for part in parts]),
        )

    def entry(self, place: int, derivatives: Array) -> Entry:
        """The number at a place, with its names."""
        index = int(np.searchsorted(self._starts, place, side="right")) - 1
        distribution = self._model.distributions[self._variables[index]]
        variable = self._network[self._model.names[self._variables[index]]]
        row, column = divmod(place - int(self._starts[index]), len(variable.states))
        parents = [self._network[name] for name in variable.parents]

        given = {}
        if isinstance(distribution, NoisyMax):
            causes = [(parent.name, state) for parent in parents for state in parent.states]
            if row < len(causes):  # the row after them is the leak
                given = dict([causes[row]])
        else:
            for parent, state in zip(parents, np.unravel_index(row, distribution.shape[:-1])):
                given[parent.name] = parent.states[int(state)]
        value, derivative = float(self.values[place]), float(derivatives[place])
        kind = kind_of(distribution)
        return Entry(variable.name, variable.states[column], given, value, derivative, kind)


def _rows_of(distribution: Distribution) -> Array:
    return stored_numbers(distribution).reshape(-1, distribution.shape[-1])


def _is_listed(rows: Array) -> _Mask:
    is_listed = np.ones(rows.shape, bool)
    if rows.shape[1] == 2:
        is_listed[np.arange(len(rows)), 1 - rows.argmin(axis=1)] = False
    return is_listed


def _is_free(distribution: Distribution) -> _Mask:
    rows = _rows_of(distribution)
    is_free = np.ones(rows.shape, bool)
    if isinstance(distribution, NoisyMax):
        has_effect = rows[:-1, distribution.order[:-1]].any(axis=1, keepdims=True)
        is_free[:-1] = has_effect  # the leak is free even if it is 0
    return is_free


def _lines(distribution: Distribution, gradients: Array) -> _Lines:
    """P(state, findings) with each entry set to 0 and to 1, and the slope between the two.

    The rest of the entry's row makes room in proportion or, if it is all zero, evenly.
    """
    rows = _rows_of(distribution)
    gradients = gradients.reshape(len(gradients), *rows.shape)
    # Each term of the probability holds one entry of the table, so it is Σ entry × gradient.
    terms = rows * gradients
    from_other_rows = _sum_of_other_rows(distribution, terms.sum(axis=-1))[..., None]

    # What the rest of the row would give if it had all the row's probability.
    rest = _sum_of_others(rows)
    if_even = _sum_of_others(gradients) / (rows.shape[-1] - 1)
    from_rest_of_row = np.divide(_sum_of_others(terms), rest, out=if_even, where=rest > 0)

    shape = len(gradients), -1
    return _Lines(
        at_zero=(from_other_rows + from_rest_of_row).reshape(shape),
        at_one=(from_other_rows + gradients).reshape(shape),
        slopes=(gradients - from_rest_of_row).reshape(shape),
    )


def _sum_of_other_rows(distribution: Distribution, by_row: Array) -> Array:
    """For each row, the sum over the rest of its table. In a gate, each cause has its own table."""
    if not isinstance(distribution, NoisyMax):
        return _sum_of_others(by_row)
    ends = np.cumsum(distribution.parent_sizes, dtype=int)
    return np.hstack([_sum_of_others(block) for block in np.split(by_row, ends, axis=-1)])


def _sum_of_others(values: Array) -> Array:
    """The sum of the rest along the last axis. Subtraction would lose a small rest."""
    sums = np.zeros_like(values)
    sums[..., 1:] = values[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums


def _posterior_derivatives(slopes: Array, marginal: Array, state: int) -> tuple[Array, Array]:
    """The derivative of P(state | findings) by each entry, and the size of its rounding error.

    The posterior is a / (a + b), where a is for the state and b for all the others. In units in
    which a + b = 1, the quotient rule gives a'b - b'a.
    """
    is_other = np.arange(len(marginal)) != state
    a, b = marginal[state], marginal[is_other].sum()
    gain = slopes[state] * b
    loss = slopes[is_other].sum(axis=0) * a
    return gain - loss, _ROUNDING * (np.abs(gain) + a * b)


def _crossing_log_odds(log_at_zero: Array, log_at_one: Array, likeliest: int) -> Array:
    """The log-odds of each entry at which each state draws level with the likeliest, or NaN.

    Two lines cross if each leads at one end, and they do so where the entry's odds are the lead
    at 0 over the lead at 1.
    """
    with np.errstate(all="ignore"):
        sign_at_zero, log_lead_at_zero = _lead(log_at_zero, likeliest)
        sign_at_one, log_lead_at_one = _lead(log_at_one, likeliest)
        lines_cross = sign_at_zero * sign_at_one < 0
        return np.where(lines_cross, log_lead_at_zero - log_lead_at_one, np.nan)


def _lead(logs: Array, likeliest: int) -> tuple[Array, Array]:
    """The sign of exp(logs[likeliest]) - exp(logs), and the logarithm of its size."""
    gap = logs[likeliest] - logs
    sign = np.where(np.abs(gap) > _ROUNDING, np.sign(gap), 0)
    return sign, np.maximum(logs[likeliest], logs) + np.log(-np.expm1(-np.abs(gap)))


def _nearest_flip(parameters: _Parameters, log_odds: Array) -> tuple[int, int, float] | None:
    """The rival state, the place and its threshold, for the least change that turns the answer."""
    rivals, places = np.nonzero(~np.isnan(log_odds) & parameters.is_free)
    if not len(places):
        return None
    log_odds = log_odds[rivals, places]
    thresholds = np.exp(-np.logaddexp(0, -log_odds))
    changes = np.abs(thresholds - parameters.values[places])
    tied = np.flatnonzero(changes <= changes.min() * (1 + 1e-9))

    # A threshold near 1 loses its digits, so an equal change that leads towards 0 is preferred,
    # and after that an entry that is listed. Of thresholds that crowd at one end, the one with
    # the shortest odds is passed first. `lexsort` takes its most important key last.
    is_near_one = thresholds[tied] > 1 - 1e-6
    is_unlisted = ~parameters.is_listed[places[tied]]
    best = tied[np.lexsort((np.abs(log_odds[tied]), is_unlisted, is_near_one))[0]]
    return int(rivals[best]), int(places[best]), float(thresholds[best])
