"""Annealed importance sampling (Neal, 2001), for positive findings on gates with many causes.

Many such findings are explained by a few causes together, and by any of a great many such sets. A
proposal that draws each cause once, in a fixed order, seldom hits on one. So each sample is first
drawn without these findings, and then led towards them:

1. Each finding's likelihood L is softened to s + (1 - s) L. At the softness s = 1 it says nothing.
2. The softness is lowered in small steps. After each, a Markov chain adds, removes and replaces
   causes (`annealing_moves.py`), and the sample's weight is multiplied by the softened likelihood
   before these moves over that after them.
3. The caller multiplies the weight by the true likelihood.

The samples stay independent, and their weights are right however badly the chain mixes. Poor mixing
only makes the weights uneven, which the effective sample size shows. Short pilot runs choose the
steps, and which causes the chain tries most often.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnframe.plugin import Array
from bnframe_plugins.inference.annealing_layout import (
    Layout,
    Moves,
    NoisyOrFinding,
    Results,
    lay_out,
)
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import Factor
from bnframe_plugins.inference.weighting import DEFAULT_SAMPLES

_PILOTS = 4
_PILOT_SAMPLES = 128
_PILOT_STEPS = 64
_LEAST_SOFTNESS = 1e-30
_EARLY_DENSITY = 0.5  # of steps, against the densest that follow

_CANDIDATES = 6  # in each move
_FEWEST_MOVES = 4  # in each step
_FLATTENING = 0.7  # a power of the pilot's frequencies, so that rare rows are tried more often
_LOTTERY_TICKETS_PER_ROW = 8  # on average, beside the one that every row has

# The steps are made so many that the logarithms of the weights have about this variance.
_WANTED_VARIANCE = 0.4
_FEWEST_STEPS = 4
_FEWEST_SAMPLES = 1000

# Work is counted in links visited. It is never timed, so that a seed always gives the same answer.
_WORK_OF_A_RUN = 2.2e9
_WORK_OF_A_CANDIDATE = 15
_WORK_OF_A_FINDING = 6  # each time that its likelihood is worked out
_WORK_OF_A_TABLE = 15


class Annealing:
    """Leads samples towards the findings.

    `sizes` has the number of states of each variable that may change, and some variable has two or
    more. `start` draws those variables, as weighted samples from the product of `log_factors`.

    Attributes:
        default_samples: As many samples as take a few seconds, within limits.
    """

    def __init__(
        self,
        sizes: Mapping[int, int],
        log_factors: Sequence[Factor],
        findings: Sequence[NoisyOrFinding],
        start: Callable[[SampleBatch], object],
    ) -> None:
        self._variables = list(sizes)
        self._layout = lay_out(sizes, log_factors, findings)
        self._softnesses = _first_softnesses(self._layout)
        self._moves = _choose_moves(self._layout, np.zeros(len(self._layout.log_priors)))

        # The pilots have a fixed seed, so that every run on this query has the same proposal.
        generator = np.random.default_rng(0)
        for _ in range(_PILOTS):
            batch = SampleBatch(_PILOT_SAMPLES, generator)
            start(batch)
            pilot = self._run(batch)
            self._softnesses = _improve_softnesses(self._softnesses, pilot)
            frequencies = pilot.row_counts / (_PILOT_SAMPLES * _PILOT_STEPS)
            self._moves = _choose_moves(self._layout, frequencies)

        # The variance of the log-weights falls about in inverse proportion to the steps.
        wanted_steps = _PILOT_STEPS * pilot.log_gains.var() / _WANTED_VARIANCE
        steps_in_all = _WORK_OF_A_RUN / _work_of_a_step(self._layout, self._moves)
        steps = math.ceil(max(min(wanted_steps, steps_in_all / _FEWEST_SAMPLES), _FEWEST_STEPS))
        self._softnesses = _respace(self._softnesses, np.ones(_PILOT_STEPS), steps)
        affordable = int(round(steps_in_all / steps, -2))
        self.default_samples = min(max(affordable, _FEWEST_SAMPLES), DEFAULT_SAMPLES)

    def move(self, batch: SampleBatch) -> Array:
        """Anneal the samples, and return what to add to the logarithms of their weights."""
        return self._run(batch).log_weights

    def _run(self, batch: SampleBatch) -> Results:
        from bnframe_plugins.inference.annealing_moves import anneal  # numba is slow to load

        states = np.column_stack([batch.samples[variable] for variable in self._variables])
        results = Results(
            log_weights=np.zeros(batch.count),
            log_gains=np.zeros(batch.count),
            gain_sums=np.zeros((len(self._softnesses), 2)),
            row_counts=np.zeros(len(self._layout.log_priors)),
        )
        seeds = batch.generator.integers(2**64, size=batch.count, dtype=np.uint64)
        anneal(self._layout, self._moves, self._softnesses, states, seeds, results)
        batch.samples.update(zip(self._variables, np.ascontiguousarray(states.T)))
        return results


def _first_softnesses(layout: Layout) -> Array:
    """Steps in equal ratios, down to a softness that is negligible beside every likelihood."""
    negligible = layout.findings.min() / (10 * len(layout.findings))
    return np.geomspace(1, max(negligible, _LEAST_SOFTNESS), _PILOT_STEPS + 1)[1:]


def _improve_softnesses(softnesses: Array, pilot: Results) -> Array:
    """Space the steps so that each one's gain varies about equally among the samples."""
    means, mean_squares = pilot.gain_sums.T / len(pilot.log_weights)
    spreads = np.sqrt(np.maximum(mean_squares - means**2, 0))
    widths = -np.diff(np.log([1, *softnesses]))
    densities = spreads / widths
    # Early on few samples have any cause, so the pilot's gains hardly vary. Yet wide steps there
    # would give a huge weight to the rare sample that has a good one.
    densest_ahead = np.maximum.accumulate(densities[::-1])[::-1]
    densities = np.maximum(densities, _EARLY_DENSITY * densest_ahead) + 1e-9
    return _respace(softnesses, densities * widths, _PILOT_STEPS)


def _respace(softnesses: Array, lengths: Array, steps: int) -> Array:
    """Cut a path whose steps have these lengths into so many steps of equal length."""
    distances = np.cumsum([0, *lengths])
    wanted = np.linspace(0, distances[-1], steps + 1)[1:]
    respaced: Array = np.exp(np.interp(wanted, distances, np.log([1, *softnesses])))
    return respaced


def _choose_moves(layout: Layout, frequencies: Array) -> Moves:
    """Moves that try each row the more often, the more frequent it was in the pilot's samples."""
    merits = frequencies**_FLATTENING
    shares = merits / max(merits.sum(), 1e-300)
    tickets = 1 + np.round(shares * _LOTTERY_TICKETS_PER_ROW * len(shares)).astype(np.int64)
    tickets[layout.first_rows[:-1] + layout.usual_states] = 0
    lottery = np.repeat(np.arange(len(tickets), dtype=np.uint32), tickets)

    draws_per_move = _CANDIDATES * np.maximum(tickets, 1) / len(lottery)
    logs = layout.log_priors - np.log(draws_per_move)
    log_parts = np.where(np.abs(logs) < 100, 0, logs)  # The kernel is fastest where these are 0.
    # So many moves take each unusual state out about once in two steps.
    per_step = max(math.ceil(frequencies.sum()) + 1, _FEWEST_MOVES)
    return Moves(per_step, _CANDIDATES, lottery, log_parts, np.exp(logs - log_parts))


def _work_of_a_step(layout: Layout, moves: Moves) -> float:
    links = np.diff(layout.links.first)[moves.lottery].mean()
    tables = np.diff(layout.tables.first_terms)[layout.row_variables[moves.lottery]].mean()
    of_a_candidate = _WORK_OF_A_CANDIDATE + links + _WORK_OF_A_TABLE * tables
    of_a_move = moves.candidates * of_a_candidate + _WORK_OF_A_FINDING * links
    return float(moves.per_step * of_a_move + _WORK_OF_A_FINDING * len(layout.findings))
