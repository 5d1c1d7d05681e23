"""How a posterior depends on the tables (Chan and Darwiche, When do numbers really matter?, 2002).

As one entry changes, with the rest of its row in proportion, the probability of any evidence is
linear in the change. So the derivatives of P(target = s, findings), one pass for each state s,
give both every slope of the posterior and every exact change at which two states draw level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bnframe.diagnosis.posteriors import check_unobserved
from bnframe.errors import OptionError
from bnframe.inference.situation import Situation
from bnframe.tables import Array

_MARGIN = 1e-12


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
    """Once `entry` passes `threshold`, the target's likeliest state is `to` instead."""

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


def analyse(situation: Situation, target: int, state: int, top: int) -> Sensitivity:
    check_unobserved(situation, target)
    if top < 1:
        raise OptionError(f"top must be at least 1, not {top}")
    model, network = situation.reasoner.model, situation.network
    posterior, gradients = _gradients(situation, target)
    likeliest = int(posterior.argmax())
    variables = [v for v in gradients if v not in situation.case.do and model.cardinalities[v] > 1]
    states = network[model.names[target]].states
    if not variables:
        return Sensitivity(float(posterior[state]), states[likeliest], [], None)

    # From here on, all the tables lie end to end.
    starts = np.cumsum([0, *(model.tables[variable].size for variable in variables)])
    values = np.concatenate([model.tables[variable].ravel() for variable in variables])
    widths = np.repeat([model.cardinalities[variable] for variable in variables], np.diff(starts))
    slopes = np.concatenate([gradients[v].reshape(len(states), -1) for v in variables], 1)
    listed = np.ones(len(values), bool)
    for width in np.unique(widths).tolist():
        cells = np.flatnonzero(widths == width).reshape(-1, width)
        slopes[:, cells] = _covaried(values[cells], slopes[:, cells])
        if width == 2:
            listed[cells[np.arange(len(cells)), 1 - values[cells].argmin(1)]] = False
    derivatives = slopes[state] - posterior[state] * slopes.sum(0)

    def entry(place: int) -> Entry:
        which = int(np.searchsorted(starts, place, "right")) - 1
        cell = np.unravel_index(place - starts[which], model.tables[variables[which]].shape)
        family = [network[model.names[member]] for member in model.family(variables[which])]
        *given, own = ((member.name, member.states[k]) for member, k in zip(family, cell))
        return Entry(*own, dict(given), float(values[place]), float(derivatives[place]))

    sizes = np.abs(derivatives) * listed
    ranked = [
        p for p in np.argsort(-sizes, kind="stable")[:top].tolist() if sizes[p] > _MARGIN * 1e-2
    ]
    with np.errstate(all="ignore"):
        steps = (posterior[likeliest] - posterior)[:, None] / (slopes - slopes[likeliest])
        # Where the findings themselves become impossible, all states draw level at 0.
        possible = 1 + steps * slopes.sum(0) > 1e-9
    inside = (values + steps > _MARGIN) & (values + steps < 1 - _MARGIN) & possible & listed
    flip = None
    if inside.any():
        rival, place = divmod(int(np.where(inside, np.abs(steps), np.inf).argmin()), len(values))
        flip = Flip(entry(place), float(values[place] + steps[rival, place]), states[rival])
    return Sensitivity(float(posterior[state]), states[likeliest], [*map(entry, ranked)], flip)


def _gradients(situation: Situation, target: int) -> tuple[Array, dict[int, Array]]:
    """The posterior, and for each table ∂P(target = s, findings) / P(findings), by s and entry."""
    reasoner, case = situation.reasoner, situation.case
    beliefs = situation.ask(partial(reasoner.exact_marginals, purpose="sensitivity"), [target])
    posterior = beliefs.marginals[target]
    prior_weights = case.likelihood.get(target, 1.0)

    def weighted(weights: Array) -> tuple[float, dict[int, Array]]:
        likelihood = case.likelihood | {target: weights * prior_weights}
        varied = replace(situation, case=replace(case, likelihood=likelihood))
        found = varied.ask(partial(reasoner.ask, "derivatives"))[0]
        return float(np.exp(found.log_evidence - beliefs.log_evidence)), found.tables

    rows, whole = [], None
    for state, indicator in enumerate(np.eye(len(posterior))):
        if posterior[state] > 1e-200:
            share, tables = weighted(indicator)
            rows.append({v: share * table for v, table in tables.items()})
        else:  # an impossible state has no logarithm to derive, but a mixture with it has
            whole = whole or weighted(np.ones(len(posterior)))[1]
            share, tables = weighted((1 + indicator) / 2)
            rows.append({v: 2 * share * table - whole[v] for v, table in tables.items()})
    return posterior, {variable: np.array([row[variable] for row in rows]) for variable in rows[0]}


def _covaried(rows: Array, gradients: Array) -> Array:
    """The slope by each entry as the rest of its row makes room: in proportion, or else evenly."""
    rest, width = _others(rows), rows.shape[-1]
    evenly = _others(gradients) / (width - 1)
    slopes: Array = gradients - np.divide(
        _others(rows * gradients), rest, out=evenly, where=rest > 0
    )
    return slopes


def _others(values: Array) -> Array:
    """The sum of the rest of each row. Subtracting from the total would lose a small rest."""
    sums = np.zeros_like(values)
    sums[..., 1:] = values[..., :-1].cumsum(-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(-1)[..., ::-1]
    return sums
