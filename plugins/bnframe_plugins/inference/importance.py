"""The `importance` backend: sampling guided by the evidence.

As in EPIS-BN (Yuan and Druzdzel, 2003), loopy propagation estimates what the evidence below each
variable says about it, and the proposal is the variable's table times that. Here each child's
message is also conditioned on those of the child's other parents that have been drawn already,
which is what finds samples where tables are deterministic.

Loopy propagation can be confidently wrong, and the proposal then passes over part of the posterior
while its weights look healthy. A few more samples, the scouts, are drawn without that guidance to
measure such mass. They widen the errors, and are no part of the estimates.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Model, Query, option
from bnframe_plugins.inference.factors import Factor, log, log_sum, peak
from bnframe_plugins.inference.loopy import Loopy
from bnframe_plugins.inference.messages import Messages, Region
from bnframe_plugins.inference.tally import Samples, Scouts
from bnframe_plugins.inference.weighting import Sampler, row_numbers


@dataclass(frozen=True)
class Importance(Sampler):
    """Approximate, with standard errors: importance sampling informed by the evidence."""

    rounds: int = option(4, "Rounds of loopy propagation that shape the proposal", low=1)
    floor: float = option(
        0.01,
        "The least that a guess may favour a possible state, against the best",
        low=1e-12,
        high=1,
    )

    def proposal(self, model: Model, query: Query) -> _Guided:
        messages = Messages(Region(model, query))
        Loopy(damping=0, max_iterations=self.rounds, tolerance=1e-4).settle(messages)
        return _Guided(messages, self.floor)


class _Guided:
    log_ceiling: float | None = None

    def __init__(self, messages: Messages, floor: float) -> None:
        region, evidence = messages.region, messages.region.query.evidence
        self._position = {variable: place for place, variable in enumerate(region.variables)}
        self._exact: dict[int, list[Factor]] = {
            v: [] for v in region.variables if v not in evidence
        }
        self._guesses: dict[int, list[Factor]] = {variable: [] for variable in self._exact}
        self._log_constant = 0.0
        for variable, parents in region.parents.items():
            logs = messages.tables[variable][0] + messages.findings[variable][0]
            family = Factor((*parents, variable), logs).given(evidence)
            if family.scope:
                self._add(self._exact, family)
            else:
                self._log_constant += float(family.table)
            # What the family says of each earlier member, given those before that one.
            waiting = sorted(parents, key=self._position.__getitem__)
            below = messages.tables[variable][0] + messages.diagnostic(variable)[0]
            ahead = Factor(tuple(parents), log_sum(below, -1)).along(waiting)
            while waiting:
                if variable not in evidence or len(waiting) < len(parents):
                    self._guess(Factor(tuple(waiting), ahead), floor)
                ahead = log_sum(ahead + messages.sent[waiting.pop(), variable][0], -1)
        self._steps = [_Step(v, self._exact[v], self._guesses[v]) for v in self._exact]
        # The other variables are drawn from their own tables, and leave the weights as they are.
        above_findings = set(region.model.ancestors([*evidence, *region.query.likelihood]))
        self._weighted_steps = [step for step in self._steps if step.variable in above_findings]

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Samples, Array]:
        samples: Samples = {}
        log_weights = np.full(count, self._log_constant)
        for step in self._steps:
            log_weights += step.draw(samples, generator.random(count))
        return samples, log_weights

    def scout(self, count: int, generator: np.random.Generator) -> Scouts | None:
        """Draw without the guesses, which may be wrong, and now and then without the tables.

        About one variable in each scout takes any possible state with equal chance, which is what
        finds a rare cause.
        """
        if not self._weighted_steps:
            return None
        uniform_share = 1 / (len(self._weighted_steps) + 1)
        samples: Samples = {}
        log_weights = np.full(count, self._log_constant)
        log_proposal_weights = log_weights.copy()
        for step in self._weighted_steps:
            own, proposed = step.scout(samples, generator.random(count), uniform_share)
            log_weights += own
            log_proposal_weights += proposed
        return Scouts(log_weights, log_proposal_weights)

    def _guess(self, factor: Factor, floor: float) -> None:
        """Soften a guess, lest it be wrong and weights explode. Its zeros are certain and stay."""
        logs = factor.table - peak(factor.table, -1)
        softened = np.where(logs == -np.inf, logs, np.maximum(logs, np.log(floor)))
        if softened.min() < -1e-9:
            self._add(self._guesses, Factor(factor.scope, softened))

    def _add(self, lists: dict[int, list[Factor]], factor: Factor) -> None:
        scope = sorted(factor.scope, key=self._position.__getitem__)
        lists[scope[-1]].append(Factor(tuple(scope), factor.along(scope)))


class _Step:
    """Draws one variable in proportion to all factors that end with it, exact and guessed.

    The weight is then the proposal's normaliser over the guesses at the state drawn. Factors are
    multiplied ahead of time as far as the product stays small.
    """

    _MAX_CELLS = 4096

    def __init__(self, variable: int, exact: list[Factor], guesses: list[Factor]) -> None:
        self.variable = variable
        self._guesses = self._merged(guesses)
        self._factors = self._merged(exact + guesses)
        self._columns = [
            np.ascontiguousarray(table.reshape(-1, table.shape[-1]).T) for _, table in self._factors
        ]
        self._ready = _cumulative(self._columns[0]) if len(self._factors) == 1 else None

    def draw(self, samples: Samples, chance: Array) -> Array:
        log_total: Array
        rows = [row_numbers(scope[:-1], table.shape, samples) for scope, table in self._factors]
        if self._ready:
            thresholds, log_total = (part.take(rows[0], axis=-1) for part in self._ready)
        else:
            first, *others = (c.take(np.atleast_1d(r), 1) for c, r in zip(self._columns, rows))
            thresholds, log_total = _cumulative(sum(others, first))
        states = samples[self.variable] = np.zeros(len(chance), np.int16)
        for threshold in thresholds:
            states += chance >= threshold
        for scope, logs in self._guesses:
            # A zero is drawn only where every state is ruled out, and the weight is 0 already.
            guessed = logs.take(row_numbers(scope, logs.shape, samples))
            log_total = log_total - np.maximum(guessed, -1e300)
        return log_total

    def scout(self, samples: Samples, chance: Array, uniform_share: float) -> tuple[Array, Array]:
        """Draw from the exact factors, mixed with a uniform distribution over the possible states.

        Returns this step's part of the log-weights, and the part that `draw` would have given.
        """
        shape = len(self._columns[0]), len(chance)
        guided = _log_product(self._factors, samples, shape)
        possible = guided > -np.inf
        guessed = np.where(possible, _log_product(self._guesses, samples, shape), 0)
        exact = guided - guessed

        from_tables = np.exp(exact - peak(exact, 0))
        from_tables /= np.maximum(from_tables.sum(0), 1)
        uniform = possible / np.maximum(possible.sum(0), 1)
        mixture = (1 - uniform_share) * from_tables + uniform_share * uniform
        states = samples[self.variable] = np.zeros(len(chance), np.int16)
        for threshold in itertools.accumulate(mixture[:-1]):
            states += chance >= threshold

        # Where no state is possible, the exact factors make the weight 0.
        drawn = states, np.arange(len(chance))
        log_chance = np.log(np.maximum(mixture[drawn], 1e-300))
        return exact[drawn] - log_chance, log_sum(guided, 0) - guessed[drawn]

    def _merged(self, factors: list[Factor]) -> list[Factor]:
        merged: list[Factor] = []
        for factor in sorted(factors, key=lambda factor: -factor.table.size):
            for place, other in enumerate(merged):
                sizes = dict(
                    zip(factor.scope + other.scope, factor.table.shape + other.table.shape)
                )
                if np.prod([*sizes.values()], dtype=float) <= max(
                    self._MAX_CELLS, other.table.size
                ):
                    scope = (*(v for v in sizes if v != self.variable), self.variable)
                    merged[place] = Factor(scope, factor.along(scope) + other.along(scope))
                    break
            else:
                merged.append(factor)
        return merged


def _log_product(factors: list[Factor], samples: Samples, shape: tuple[int, int]) -> Array:
    """Of factors that end with the same variable, by that variable's state and by sample."""
    logs = np.zeros(shape)
    for scope, table in factors:
        rows = np.atleast_1d(row_numbers(scope[:-1], table.shape, samples))
        logs += table.reshape(-1, table.shape[-1]).T.take(rows, 1)
    return logs


def _cumulative(logs: Array) -> tuple[Array, Array]:
    """From log-weights by state and row: where each state but the last ends, and the log-total."""
    highest = peak(logs, 0)
    sums = np.exp(logs - highest)
    for state in range(1, len(sums)):
        sums[state] += sums[state - 1]
    return sums[:-1] / np.maximum(sums[-1], 1), log(sums[-1]) + highest[0]
