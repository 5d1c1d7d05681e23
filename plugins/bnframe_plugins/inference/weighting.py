"""The loop of importance sampling, whatever the proposal: draw, tally, and stop."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query, check_memory, option
from bnframe_plugins.inference.tally import Samples, Scouts, Tally

DEFAULT_SAMPLES = 100_000
_MAX_SAMPLES = 100_000_000  # when only a standard error is asked for
_BATCH = 8192
_MIN_SCOUTS = 1000
_SAMPLES_PER_SCOUT = 32


class Proposal(Protocol):
    """A distribution to draw from in place of the posterior."""

    log_ceiling: float | None
    """The logarithm of a bound on the weights, if one is known."""

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Samples, Array]:
        """States for the unobserved variables that matter, and the logarithms of the weights."""

    def scout(self, count: int, generator: np.random.Generator) -> Scouts | None:
        """Look for mass that `draw` misses. A proposal whose weights are bounded need not."""


@dataclass(frozen=True)
class Sampler:
    """The options that say when to stop, and the loop that heeds them."""

    capabilities = frozenset[str]()

    samples: int | None = option(None, "How many to draw; 100,000 if nothing else says", low=1)
    standard_error: float | None = option(None, "Stop once every error is this small", low=1e-9)
    time_limit: float | None = option(None, "Stop after this many seconds", low=0)

    def proposal(self, model: Model, query: Query) -> Proposal:
        raise NotImplementedError

    def cost(self, request: Preparation) -> Cost:
        model, samples = request.model, self.samples or DEFAULT_SAMPLES
        each = len(model.ancestors(request.typical.variables)) * (1e-4 + 2e-8 * samples)
        needed = min(_BATCH * _bytes_per_sample(model), request.max_memory)
        return Cost((request.queries + request.rows) * each, needed)

    def prepare(self, request: Preparation) -> _Solver:
        return _Solver(self, request)


@dataclass(frozen=True)
class _Solver:
    sampler: Sampler
    request: Preparation

    def marginals(self, query: Query) -> Beliefs:
        sampler, model = self.sampler, self.request.model
        deadline = time.monotonic() + (
            math.inf if sampler.time_limit is None else sampler.time_limit
        )
        open_ended = sampler.standard_error is not None or sampler.time_limit is not None
        limit = sampler.samples or (_MAX_SAMPLES if open_ended else DEFAULT_SAMPLES)
        each = _bytes_per_sample(model)
        check_memory("one sample", each, self.request.max_memory)
        batch = min(_BATCH, self.request.max_memory // each)

        proposal = sampler.proposal(model, query)
        # A scout takes about twice a sample's memory. Scouts have a random stream of their own, so
        # that their number has no effect on the estimates.
        scout_count = min(max(limit // _SAMPLES_PER_SCOUT, _MIN_SCOUTS), math.ceil(batch / 2))
        scouts = proposal.scout(scout_count, np.random.default_rng([self.request.seed, 1]))
        tally = Tally(model, query, proposal.log_ceiling, scouts)
        generator = np.random.default_rng(self.request.seed)
        while tally.count < limit:
            tally.add(*proposal.draw(min(batch, limit - tally.count), generator))
            if time.monotonic() > deadline or tally.settled(sampler.standard_error):
                break
            if not tally.mass and tally.count >= 10 * DEFAULT_SAMPLES and deadline == math.inf:
                limit = sampler.samples or 0
        return tally.beliefs(sampler.standard_error)


def _bytes_per_sample(model: Model) -> int:
    return 2 * len(model) + 32 * max(model.cardinalities, default=1) + 64


def row_numbers(scope: Sequence[int], shape: Sequence[int], samples: Samples) -> Any:
    """For each sample, the row that it selects in a table whose first axes are `scope`."""
    rows: Any = 0
    for position, variable in enumerate(scope):
        rows = (
            samples[variable].astype(np.intp)
            if not position
            else rows * shape[position] + samples[variable]
        )
    return rows
