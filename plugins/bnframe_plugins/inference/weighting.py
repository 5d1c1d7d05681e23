"""Importance sampling with honest errors, whatever the proposal."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from bnframe import DeclinedError
from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query, check_memory, option
from bnframe_plugins.inference.factors import Factor

Samples: TypeAlias = dict[int, npt.NDArray[np.int16]]

DEFAULT_SAMPLES = 100_000
_MAX_SAMPLES = 100_000_000  # when only a standard error is asked for
_BATCH = 8192
_FEW = 100  # effective samples, below which the standard errors are themselves unreliable
_NOTICEABLE = 0.01


class Proposal(Protocol):
    """A distribution to draw from in place of the posterior."""

    log_ceiling: float | None
    """The logarithm of a bound on the weights, if one is known."""

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Samples, Array]:
        """States for the unobserved variables that matter, and the logarithms of the weights."""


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
        generator = np.random.default_rng(self.request.seed)
        tally = _Tally(model, query, proposal.log_ceiling)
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


class _Tally:
    """Sums of weights and of their squares, overall and for each state, in units of exp(scale)."""

    def __init__(self, model: Model, query: Query, log_ceiling: float | None) -> None:
        self.count, self.mass, self._squares, self._scale = 0, 0.0, 0.0, -math.inf
        self._model, self._query, self._log_ceiling = model, query, log_ceiling
        self._possible = _possible_states(model, query)
        self._sums = {v: np.zeros((2, model.cardinalities[v])) for v in self._possible}

    def add(self, samples: Samples, log_weights: Array) -> None:
        self.count += len(log_weights)
        if log_weights.max() == -math.inf:
            return
        old = self._scale
        self._scale = max(self._scale, float(log_weights.max()))
        weights = np.exp(log_weights - self._scale)
        shrink = math.exp(old - self._scale)
        squares = weights * weights
        targets = set(self._query.targets)
        self.mass = self.mass * shrink + float(weights.sum())
        self._squares = self._squares * shrink**2 + float(squares.sum())
        for variable, sums in self._sums.items():
            if variable in targets:
                states = samples[variable].astype(np.intp)
                sums[0] = sums[0] * shrink + np.bincount(states, weights, sums.shape[1])
                sums[1] = sums[1] * shrink**2 + np.bincount(states, squares, sums.shape[1])
            elif self._undrawn(variable).any():  # of the others, it only matters what was seen
                sums[0] += np.bincount(samples[variable], weights, sums.shape[1])

    def settled(self, target: float | None) -> bool:
        if target is None or not self.mass or self.mass**2 < _FEW * self._squares:
            return False
        return all(self._errors(variable).max() <= target for variable in self._query.targets)

    def beliefs(self, target: float | None) -> Beliefs:
        if not self.mass:
            raise DeclinedError(
                f"none of {self.count:,} samples fitted the evidence, which may just be very "
                "unlikely; draw more with -o samples, or use another backend"
            )
        effective, warnings = self.mass**2 / self._squares, []
        if effective < _FEW:
            warnings.append(
                f"the effective sample size is only {effective:.3g} of {self.count:,}, "
                "too low to trust the estimates or their errors"
            )
        missed = [self._model.names[v] for v in self._sums if self._undrawn(v).any()]
        if missed and self._reach() > _NOTICEABLE:
            warnings.append(
                f"some states of {', '.join(missed[:3])}{', ...' if missed[3:] else ''} were never "
                f"drawn, and unsampled mass could move the answer by {self._reach():.2g}"
            )
        if target is not None and not self.settled(target):
            warnings.append(f"sampling stopped before the standard error reached {target:g}")
        return Beliefs(
            {v: self._sums[v][0] / self._sums[v][0].sum() for v in self._query.targets},
            self._scale + math.log(self.mass / self.count),
            {v: self._errors(v) for v in self._query.targets},
            {
                "samples": self.count,
                "effective_sample_size": effective,
                "log_evidence_standard_error": math.sqrt(max(1 / effective - 1 / self.count, 0)),
            },
            warnings,
        )

    def _errors(self, variable: int) -> Array:
        """The delta method for a ratio estimator (Owen, Monte Carlo theory, equation 9.9)."""
        weights, squares = self._sums[variable]
        p = weights / weights.sum()
        variance = squares * (1 - p) ** 2 + (squares.sum() - squares) * p**2
        errors: Array = np.sqrt(np.maximum(variance, 0)) / self.mass
        if (undrawn := self._undrawn(variable)).any():
            errors = np.maximum(errors, self._reach() * np.where(undrawn, 1, p))
        return errors

    def _undrawn(self, variable: int) -> npt.NDArray[np.bool_]:
        undrawn: npt.NDArray[np.bool_] = self._possible[variable] & (self._sums[variable][0] == 0)
        return undrawn

    def _reach(self) -> float:
        """The share of the mass that one more sample, of the greatest weight, would have."""
        ceiling = self._scale if self._log_ceiling is None else self._log_ceiling
        return max(
            1 / (1 + self.mass * math.exp(min(self._scale - ceiling, 0))), 1 / self.count / 2
        )


def _possible_states(model: Model, query: Query) -> Mapping[int, npt.NDArray[np.bool_]]:
    """For each sampled variable, the states that the zeros near it do not plainly rule out."""
    variables = model.ancestors(query.variables)
    possible: dict[int, Any] = {v: np.ones(model.cardinalities[v], bool) for v in variables}
    possible |= {v: weights > 0 for v, weights in query.likelihood.items()}
    for variable in [*variables, *reversed(variables), *variables]:
        scope, table = Factor(model.family(variable), model.tables[variable]).given(query.evidence)
        if table.min() > 0:
            continue
        support = table > 0
        for axis, member in enumerate(scope):
            support = support & possible[member].reshape(-1, *[1] * (len(scope) - axis - 1))
        for axis, member in enumerate(scope):
            possible[member] = support.any(tuple(a for a in range(len(scope)) if a != axis))
    return {v: states for v, states in possible.items() if v not in query.evidence}
