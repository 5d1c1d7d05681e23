"""How `importance` draws one variable, guided by the messages of loopy propagation.

Variables are drawn parents first. Each factor of the network is applied when the last variable of
its scope is drawn. Before that, a *guess* stands in for it: the factor with its later variables
summed out against their messages. A variable is drawn in proportion to all the factors and guesses
that end with it, and the weight divides the guesses out again. Every table here holds logarithms.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from bnframe.plugin import Array
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import Factor, log, log_sum, peak
from bnframe_plugins.inference.gates import Gate
from bnframe_plugins.inference.messages import Messages

_MAX_MERGED_CELLS = 4096


class Guidance:
    """The factors and the guesses, each filed under the last variable of its scope to be drawn.

    `order` has the variables of the messages' region in the order of drawing. No guess favours a
    possible state less than `floor` times as much as the best.

    Attributes:
        factors: The network's tables and findings, sliced at the evidence.
        guesses: What each family says of its earlier members.
        log_constant: The product of the factors that have no unobserved variable.
    """

    def __init__(self, messages: Messages, order: Sequence[int], floor: float) -> None:
        evidence = messages.region.query.evidence
        unobserved = [variable for variable in order if variable not in evidence]
        self.factors: dict[int, list[Factor]] = {variable: [] for variable in unobserved}
        self.guesses: dict[int, list[Factor]] = {variable: [] for variable in unobserved}
        self.log_constant = 0.0
        self._position = {variable: position for position, variable in enumerate(order)}
        self._floor = floor

        for variable, parents in messages.region.parents.items():
            logs = messages.tables[variable][0] + messages.findings[variable][0]
            family = Factor((*parents, variable), logs).given(evidence)
            if family.scope:
                self._file(family, self.factors)
            else:
                self.log_constant += float(family.table)
            if parents:
                self._add_guesses_about_parents(messages, variable)

    def _add_guesses_about_parents(self, messages: Messages, child: int) -> None:
        """Guess what the findings at and below a child say of each parent, given earlier ones."""
        parents = messages.region.parents[child]
        is_observed = child in messages.region.query.evidence
        with_findings = messages.tables[child][0] + messages.diagnostic(child)[0]
        remaining = sorted(parents, key=self._position.__getitem__)
        guess = Factor(tuple(parents), log_sum(with_findings, -1)).along(remaining)
        while remaining:
            # The table of an observed child ends with its last parent, which so needs no guess.
            is_exact = is_observed and len(remaining) == len(parents)
            if not is_exact:
                self._add_guess(Factor(tuple(remaining), guess))
            last = remaining.pop()
            guess = log_sum(guess + messages.sent[last, child][0], -1)

    def _add_guess(self, guess: Factor) -> None:
        """Soften a guess, since a wrong one makes weights explode. Its zeros are sure, and stay."""
        logs = guess.table - peak(guess.table, -1)
        softened = np.where(logs == -np.inf, logs, np.maximum(logs, np.log(self._floor)))
        favours_some_state = softened.min() < -1e-9
        if favours_some_state:
            self._file(Factor(guess.scope, softened), self.guesses)

    def _file(self, factor: Factor, by_last_variable: Mapping[int, list[Factor]]) -> None:
        scope = sorted(factor.scope, key=self._position.__getitem__)
        by_last_variable[scope[-1]].append(Factor(tuple(scope), factor.along(scope)))


class GuidedStep:
    """Draws one variable in proportion to its factors and guesses, and to its gate if it has one.

    Its part of the weight is the sum of that product over the states, divided by the guesses at
    the state drawn.
    """

    def __init__(self, variable: int, guidance: Guidance, gate: Gate | None) -> None:
        guesses = guidance.guesses[variable]
        self.variable = variable
        self.has_guesses = bool(guesses)
        self._gate = gate
        self._guesses = _merge_small_factors(guesses)
        self._factors = _merge_small_factors(guidance.factors[variable] + guesses)
        self._by_state_and_row = []
        for _, table in self._factors:
            self._by_state_and_row.append(
                np.ascontiguousarray(table.reshape(-1, table.shape[-1]).T)
            )
        # With a single table, the thresholds of every row can be worked out ahead.
        self._precomputed = None
        if len(self._factors) == 1 and gate is None:
            self._precomputed = _thresholds_and_log_total(self._by_state_and_row[0])

    def draw(self, batch: SampleBatch) -> Array:
        """Draw the variable, and return this step's part of the log-weights."""
        rows = [batch.row_numbers(scope[:-1], table.shape) for scope, table in self._factors]
        log_weights: Array
        if self._precomputed is not None:
            thresholds = self._precomputed[0].take(rows[0], axis=-1)
            log_weights = self._precomputed[1].take(rows[0], axis=-1)
        else:
            terms = []
            for table, its_rows in zip(self._by_state_and_row, rows):
                terms.append(table.take(np.atleast_1d(its_rows), 1))
            if self._gate is not None:
                terms.append(self._gate.log_probabilities(batch))
            thresholds, log_weights = _thresholds_and_log_total(sum(terms[1:], start=terms[0]))
        batch.draw(self.variable, thresholds)

        for scope, logs in self._guesses:
            # A zero is drawn only where every state is ruled out, and the weight is 0 already.
            guessed = logs.take(batch.row_numbers(scope, logs.shape))
            log_weights = log_weights - np.maximum(guessed, -1e300)
        return log_weights

    def scout(self, batch: SampleBatch, uniform_share: float) -> tuple[Array, Array]:
        """Draw without the guesses, and now and then uniformly among the possible states.

        Returns this step's part of the log-weights, and the part that `draw` would have given.
        """
        size = len(self._by_state_and_row[0])
        guided = _log_product(self._factors, batch, size)
        if self._gate is not None:
            guided += self._gate.log_probabilities(batch)
        possible = guided > -np.inf
        guessed = np.where(possible, _log_product(self._guesses, batch, size), 0)
        exact = guided - guessed

        from_tables = np.exp(exact - peak(exact, 0))
        from_tables /= np.maximum(from_tables.sum(0), 1)
        uniform = possible / np.maximum(possible.sum(0), 1)
        mixture = (1 - uniform_share) * from_tables + uniform_share * uniform
        states = batch.draw(self.variable, itertools.accumulate(mixture[:-1]))

        # Where no state is possible, the exact factors make the weight 0.
        drawn = states, np.arange(batch.count)
        log_chance = np.log(np.maximum(mixture[drawn], 1e-300))
        return exact[drawn] - log_chance, log_sum(guided, 0) - guessed[drawn]


def _merge_small_factors(factors: list[Factor]) -> list[Factor]:
    """Multiply factors that end with the same variable, as far as the products stay small."""
    merged: list[Factor] = []
    for factor in sorted(factors, key=lambda factor: -factor.table.size):
        last = factor.scope[-1]
        for position, other in enumerate(merged):
            sizes = dict(zip(factor.scope + other.scope, factor.table.shape + other.table.shape))
            if math.prod(sizes.values()) <= max(_MAX_MERGED_CELLS, other.table.size):
                scope = (*(variable for variable in sizes if variable != last), last)
                merged[position] = Factor(scope, factor.along(scope) + other.along(scope))
                break
        else:
            merged.append(factor)
    return merged


def _log_product(factors: list[Factor], batch: SampleBatch, size: int) -> Array:
    """The product of factors that end with the same variable, with axes (its state, sample)."""
    logs = np.zeros((size, batch.count))
    for scope, table in factors:
        rows = np.atleast_1d(batch.row_numbers(scope[:-1], table.shape))
        logs += table.reshape(-1, size).T.take(rows, 1)
    return logs


def _thresholds_and_log_total(logs: Array) -> tuple[Array, Array]:
    """From log-weights by state and row: where each state but the last ends, and the log-total."""
    highest = peak(logs, 0)
    sums = np.exp(logs - highest)
    for state in range(1, len(sums)):
        sums[state] += sums[state - 1]
    # The largest weight is 1, so a total is below 1 only if it is 0.
    return sums[:-1] / np.maximum(sums[-1], 1), log(sums[-1]) + highest[0]
