"""The loop of importance sampling, whatever the proposal: draw a batch, tally it, and stop.

Samples come from a proposal in place of the posterior. Each has the weight P(sample, findings) over
its probability under the proposal. Weighted frequencies then estimate the posteriors, and the mean
weight estimates P(findings).
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bnframe.plugin import (
    Array,
    Beliefs,
    Cost,
    Equation,
    Model,
    NoisyMax,
    Preparation,
    Query,
    Term,
    check_memory,
    option,
)
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.digest import BYTES_PER_DIGEST
from bnframe_plugins.inference.sampling_trace import SamplingTrace
from bnframe_plugins.inference.tally import Scouts, Tally

DEFAULT_SAMPLES = 100_000
_MAX_SAMPLES = 100_000_000  # when only a standard error or a time limit is given
_BATCH_SIZE = 8192
_MIN_BATCHES = 8  # in a default run, so that a time limit is checked now and then
_MIN_SCOUTS = 1000
_SAMPLES_PER_SCOUT = 32
_RUNS_BEFORE_GIVING_UP = 10  # default runs' worth of samples, none of which fits the evidence


class Proposal(Protocol):
    """A distribution to draw from in place of the posterior."""

    log_ceiling: float | None
    """The logarithm of a bound on the weights, if one is known."""

    default_samples: int
    """How many samples to draw if no option says when to stop."""

    def draw(self, batch: SampleBatch) -> Array:
        """Draw the unobserved variables that matter, and return the logarithms of the weights."""

    def scout(self, batch: SampleBatch) -> Scouts | None:
        """Look for mass that `draw` misses. A proposal whose weights are bounded need not."""


@dataclass(frozen=True)
class Sampler:
    """What the sampling backends share: all but the proposal."""

    capabilities = frozenset({"trace"})
    kinds = frozenset({"dense", "noisy-max"})
    method = ""  # how a sample is drawn and weighted, for a trace

    samples: int | None = option(
        None, "How many to draw; up to 100,000 if nothing else says", low=1
    )
    standard_error: float | None = option(None, "Stop once every error is this small", low=1e-9)
    time_limit: float | None = option(None, "Stop after this many seconds", low=0)

    def proposal(self, model: Model, query: Query) -> Proposal:
        """The distribution from which to draw the samples for a query."""
        raise NotImplementedError

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, from the number of variables to be drawn."""
        model = request.model
        samples = self.samples or DEFAULT_SAMPLES
        variables = len(model.ancestors(request.typical.variables))
        seconds_per_query = variables * (1e-4 + 2e-8 * samples)
        bytes_needed = min(_BATCH_SIZE * _bytes_per_sample(model), request.max_memory)
        return Cost((request.queries + request.rows) * seconds_per_query, bytes_needed)

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver. Nothing is computed ahead, because each query has its own proposal."""
        return _Solver(self, request)


@dataclass(frozen=True)
class _Solver:
    """Answers queries on one network."""

    sampler: Sampler
    request: Preparation

    def marginals(self, query: Query) -> Beliefs:
        """Estimates of each target's posterior and of log P(findings), with their errors."""
        sampler, model = self.sampler, self.request.model
        deadline = math.inf
        if sampler.time_limit is not None:
            deadline = time.monotonic() + sampler.time_limit
        bytes_per_sample = _bytes_per_sample(model)
        check_memory("one sample", bytes_per_sample, self.request.max_memory)
        digests = BYTES_PER_DIGEST * sum(not model.cardinalities[each] for each in query.targets)
        check_memory("summarising the numbers", digests + bytes_per_sample, self.request.max_memory)
        largest_batch = min(_BATCH_SIZE, (self.request.max_memory - digests) // bytes_per_sample)

        proposal = sampler.proposal(model, query)
        limit = self._sample_limit(proposal)
        scouts = self._draw_scouts(proposal, limit, largest_batch)
        tally = Tally(model, query, proposal.log_ceiling, scouts)
        watcher = self._watcher(query, proposal, scouts, weightless=0)

        batch_size = min(largest_batch, proposal.default_samples // _MIN_BATCHES)
        generator = np.random.default_rng(self.request.seed)
        may_give_up = sampler.samples is None and sampler.time_limit is None
        while tally.count < limit:
            batch = SampleBatch(min(batch_size, limit - tally.count), generator)
            log_weights = proposal.draw(batch)
            if batch.voids_earlier:
                tally = Tally(model, query, proposal.log_ceiling, scouts, weightless=tally.count)
                watcher = self._watcher(query, proposal, scouts, weightless=tally.count)
            tally.add(batch.samples, log_weights)
            if watcher is not None:
                watcher.add(batch.samples, log_weights)
            if batch.error is not None and tally.count >= proposal.default_samples:
                break
            if time.monotonic() > deadline or tally.is_precise(sampler.standard_error):
                break
            is_long_run = tally.count >= _RUNS_BEFORE_GIVING_UP * proposal.default_samples
            if may_give_up and is_long_run and not tally.mass:
                break
        if batch.error is not None:
            raise batch.error
        beliefs = tally.beliefs(sampler.standard_error)
        if watcher is not None:
            watcher.finish(sampler.method)
        return beliefs

    def _watcher(
        self, query: Query, proposal: Proposal, scouts: Scouts | None, weightless: int
    ) -> SamplingTrace | None:
        """What writes the trace, if one was asked for."""
        if query.trace is None:
            return None
        model = self.request.model
        tally = Tally(model, query, proposal.log_ceiling, scouts, weightless)
        return SamplingTrace(query.trace, model, query, tally)

    def _sample_limit(self, proposal: Proposal) -> int:
        sampler = self.sampler
        if sampler.samples is not None:
            return sampler.samples
        if sampler.standard_error is None and sampler.time_limit is None:
            return proposal.default_samples
        return _MAX_SAMPLES

    def _draw_scouts(self, proposal: Proposal, limit: int, largest_batch: int) -> Scouts | None:
        wanted = max(limit // _SAMPLES_PER_SCOUT, _MIN_SCOUTS)
        # A scout takes about twice a sample's memory.
        count = min(wanted, math.ceil(largest_batch / 2))
        # Scouts have a random stream of their own, so their number has no effect on the estimates.
        generator = np.random.default_rng([self.request.seed, 1])
        return proposal.scout(SampleBatch(count, generator))


def _bytes_per_sample(model: Model) -> int:
    """The states of all variables, and the working arrays for drawing one of them."""
    needed = 2 * len(model) + 32 * max(model.cardinalities, default=1) + 64
    if not model.kinds <= Sampler.kinds:
        equations = [each for each in model.distributions if isinstance(each, Equation)]
        arrays = max((_working_arrays(equation.tree) for equation in equations), default=0)
        needed += 10 * len(model) + 8 * arrays + 256
    if NoisyMax.kind not in model.kinds:
        return needed

    # A batch lists where each cause is present, and a gate gathers the lists of its own causes.
    causes: set[int] = set()
    most_causes = 0
    for parents, distribution in zip(model.parents, model.distributions):
        if isinstance(distribution, NoisyMax):
            causes.update(parents)
            most_causes = max(most_causes, len(parents))
    return needed + 12 * len(causes) + 32 * most_causes


def _working_arrays(term: Term) -> int:
    """About how many arrays it takes at once to evaluate a term of an equation."""
    # These take their operands one at a time, and any other function holds them all.
    is_in_turn = term.symbol in ("+", "*", "If", "Choose", "Switch")
    own = 6 if is_in_turn else 4 * len(term.operands)
    return own + max(map(_working_arrays, term.operands), default=0)
