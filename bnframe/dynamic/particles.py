"""The particle filter (Gordon, Salmond and Smith, 1993), and its smoother (Kitagawa, 1996).

Each particle is a sample of the interface, with a weight. A step moves every particle by the
network's own distributions, and weighs it by the findings. When the weights have grown uneven, the
particles are resampled, so that the heavy ones multiply and the light ones die.

Resampling makes the particles of one filter depend on each other. So several filters run side by
side, and the spread of their estimates gives the standard errors.

To smooth, each particle's ancestors get its weight. After many resamplings, few different ancestors
are left. So a step's belief is settled once some have followed it, and later findings are left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import DeclinedError, counted
from bnframe.core.limits import check_memory
from bnframe.core.tables import Array
from bnframe.dynamic.interface import Belief, InterfaceAlgorithm
from bnframe.dynamic.sequences import Estimates, Mixtures, Sequences
from bnframe.dynamic.simulation import Samples, Simulator
from bnframe.dynamic.template import Lagged, Template

METHOD = "particle filter"
DEFAULT_PARTICLES = 20_000

_FILTERS = 20
_COMPONENTS = 40  # in the mixture that sums up the samples of a number
_RESAMPLINGS_AHEAD = 25  # the least that follow a step before its belief is settled
_MAX_HISTORY_BYTES = 2**29
_TOO_FEW = 5  # effective particles in one filter, below which its spread says little


class Particles(NamedTuple):
    """Samples of an interface, and their weights, which sum to 1 in each row: one filter's."""

    samples: Samples
    weights: Array


class _Generation(NamedTuple):
    """The targets' samples in one row, and whom each descends from if they were resampled."""

    row: int
    samples: dict[int, Any]
    ancestors: Any


class ParticleFilter:
    """The filter for one template and some targets. `reason` is why nothing exact would do."""

    def __init__(
        self,
        template: Template,
        targets: Sequence[int],
        particles: int,
        max_memory: int,
        reason: str,
    ) -> None:
        self.simulator = Simulator(template)
        self.targets = targets
        self.shape = _FILTERS, max(math.ceil(particles / _FILTERS), 2)
        self.count = math.prod(self.shape)
        self.max_memory = max_memory
        self.reason = reason
        arrays = 2 * (len(template.entering(template.last)) + len(template.names)) + 8
        check_memory(f"a filter of {self.count:,} particles", 8 * arrays * self.count, max_memory)

    def first_particles(self) -> Particles:
        """The particles that enter step 0."""
        return Particles({}, np.full(self.shape, 1 / self.shape[1]))

    def particles_from(
        self, algorithm: InterfaceAlgorithm, belief: Belief, sequences: Sequences, generator: Any
    ) -> Particles:
        """Particles drawn from the exact belief that enters a stream's last row."""
        template, row = algorithm.template, len(sequences) - 1
        step = sequences.steps[row]
        samples: dict[Lagged, Any] = {}
        blank = []
        for member in template.entering(step):
            value = sequences.values_of(member, row)
            if template.sizes[member.process] and np.isnan(value):
                blank.append(member)
            elif template.sizes[member.process]:
                samples[member] = np.full(self.count, value, np.int16)
        if blank:
            chances = np.exp(belief.message)
            cells = generator.choice(len(chances), self.count, p=chances / chances.sum())
            shape = [template.sizes[member.process] for member in blank]
            samples.update(zip(blank, np.unravel_index(cells, shape)))
        for group, loadings in zip(algorithm.groups, belief.groups):
            if loadings is not None:
                noises = generator.standard_normal((group.size, self.count))
                values = loadings[:, -1:] + loadings[:, :-1] @ noises
                samples.update(zip(group.numbers_among(group.template.entering(step)), values))
        return self.first_particles()._replace(samples=samples)


@dataclass
class ParticleRun:
    """A filter at work on some sequences, or from given `particles` on a stream's next step."""

    filter: ParticleFilter
    sequences: Sequences
    generator: np.random.Generator
    particles: Particles | None = None
    _least_ahead: float = math.inf  # steps, of any belief that was settled before the end
    _least_effective: tuple[float, int] = (math.inf, 0)  # particles, and at which step

    def estimates(self, filtered: bool = False) -> Estimates:
        """The targets' beliefs, given all the rows of their sequence or only those so far."""
        sequences = self.sequences
        self._begin()
        history: list[_Generation] = []
        resamplings = 0
        for row in range(sequences.past, len(sequences)):
            progress.report(f"step {row:,} of {len(sequences):,}, by a particle filter")
            history.append(self._advance(row))
            resamplings += history[-1].ancestors is not None
            is_last = row + 1 == len(sequences) or sequences.steps[row + 1] == 0
            if filtered or is_last:
                self._settle(history, len(history))
            elif resamplings >= self._most_resamplings or len(history) >= self._most_rows:
                self._settle(history, self._older_half(history, resamplings))
                self._least_ahead = min(self._least_ahead, len(history))
            else:
                continue
            resamplings = sum(each.ancestors is not None for each in history)
        self._add_warnings()
        return self._estimates

    def _begin(self) -> None:
        template, rows = self.filter.simulator.template, len(self.sequences)
        targets, budget = self.filter.targets, self.filter.max_memory
        columns = sum(2 * template.sizes[target] or 3 * _COMPONENTS + 2 for target in targets)
        check_memory("the beliefs of every step", 8 * rows * columns, budget)
        self._errors = {each: np.zeros((rows, template.sizes[each] or 2)) for each in targets}
        self._estimates = Estimates(METHOD, np.zeros(rows), standard_errors=self._errors)
        for target in targets:
            if template.sizes[target]:
                self._estimates.marginals[target] = np.zeros((rows, template.sizes[target]))
            else:
                self._estimates.mixtures[target] = Mixtures(*np.zeros((3, rows, _COMPONENTS)))

        bytes_per_row = 8 * self.filter.count * (len(targets) + 1)
        self._most_rows = max(min(budget, _MAX_HISTORY_BYTES) // bytes_per_row, 2)
        # What a static variable is depends on all the findings, and so does all that it affects.
        static = [node.process for node in template.slices[-1] if node.distribution is None]
        has_blank_static = np.isnan(self.sequences.values[:, static]).any()
        self._most_resamplings = math.inf if has_blank_static else 2 * _RESAMPLINGS_AHEAD

    def _advance(self, row: int) -> _Generation:
        simulator, shape = self.filter.simulator, self.filter.shape
        step = int(self.sequences.steps[row])
        before = self.particles if step and self.particles else self.filter.first_particles()
        samples, logs = simulator.advance(
            before.samples, self.filter.count, self.sequences, row, self.generator
        )
        with np.errstate(divide="ignore"):
            logs = logs.reshape(shape) + np.log(before.weights)
        peaks = logs.max(axis=1)
        is_alive = peaks > -np.inf
        if not is_alive.any():
            raise DeclinedError(
                f"no particle fits the findings of step {step}, which are impossible or very "
                'rare; if they are possible, raise `options={"samples": ...}`'
            )
        # A filter with no particle left goes on as a copy of one that has some.
        sources = np.where(is_alive, np.arange(_FILTERS), peaks.argmax())
        weights = np.exp(logs[sources] - peaks[sources, None])
        totals = weights.sum(axis=1)
        weights /= totals[:, None]
        log_total = np.logaddexp.reduce((peaks[sources] + np.log(totals))[is_alive])
        self._estimates.log_likelihoods[row] = log_total - math.log(_FILTERS)

        effective = is_alive / (weights**2).sum(axis=1)
        self._least_effective = min(self._least_effective, (float(effective.sum()), step))
        ancestors = None
        if effective.min() < shape[1] / 2:
            ancestors = _systematic_resample(weights, sources, self.generator)
            samples = {member: values[ancestors] for member, values in samples.items()}
            weights = self.filter.first_particles().weights
        self.particles = Particles(simulator.leaving(samples, step), weights)
        present = [each for each in self.filter.targets if Lagged(each, 0) in samples]
        return _Generation(row, {each: samples[Lagged(each, 0)] for each in present}, ancestors)

    def _older_half(self, history: list[_Generation], resamplings: int) -> int:
        if resamplings < self._most_resamplings:
            return len(history) // 2
        resampled = [place for place, each in enumerate(history) if each.ancestors is not None]
        return resampled[-_RESAMPLINGS_AHEAD]

    def _settle(self, history: list[_Generation], count: int) -> None:
        """Find the beliefs of the oldest generations, and drop them from the history."""
        assert self.particles is not None
        lines = np.arange(self.filter.count)
        for place in reversed(range(len(history))):
            row, samples, ancestors = history[place]
            for target, values in samples.items() if place < count else ():
                values = values[lines].reshape(self.filter.shape)
                self._summarise(row, target, values, self.particles.weights)
            if ancestors is not None:
                lines = ancestors[lines]
        del history[:count]

    def _summarise(self, row: int, target: int, values: Any, weights: Array) -> None:
        if target in self._estimates.marginals:
            size = self._estimates.marginals[target].shape[1]
            cells = values + size * np.arange(_FILTERS)[:, None]
            by_filter = np.bincount(cells.ravel(), weights.ravel(), _FILTERS * size)
            by_filter = by_filter.reshape(_FILTERS, size)
            self._estimates.marginals[target][row] = by_filter.mean(axis=0)
        else:
            means = (weights * values).sum(axis=1)
            variances = (weights * (values - means.mean()) ** 2).sum(axis=1)
            # By the delta method, an error in the variance is 2 sd times that in the sd.
            by_filter = np.column_stack([means, variances / (2 * math.sqrt(variances.mean()) or 1)])
            components = _narrow_components(values.ravel(), weights.ravel() / _FILTERS)
            for array, numbers in zip(self._estimates.mixtures[target], components):
                array[row] = numbers
        errors = by_filter.std(axis=0, ddof=1) / math.sqrt(_FILTERS)
        if not np.isnan(self.sequences.values[row, target]):
            errors[:] = 0
        elif target in self._estimates.marginals:
            # The filters agree on a state that none of them has drawn, and it may yet be possible.
            errors = np.maximum(errors, 1 / self.filter.count)
        self._errors[target][row] = errors

    def _add_warnings(self) -> None:
        estimates = self._estimates
        effective, step = self._least_effective
        estimates.diagnostics = {"samples": self.filter.count, "effective_sample_size": effective}
        estimates.warnings.append(
            f"the answer is approximate, from a particle filter: {self.filter.reason}"
        )
        if self._least_ahead < math.inf and self.filter.targets:
            estimates.warnings.append(
                f"each step's belief takes in the findings of the next "
                f"{counted(self._least_ahead, 'step')} or more; its errors leave out what later "
                "findings would add"
            )
        if effective < _TOO_FEW * _FILTERS:
            estimates.warnings.append(
                f"at step {step} the findings left only "
                f"{counted(effective, 'effective particle')}, so the errors may be too small; "
                'raise `options={"samples": ...}`'
            )


def _systematic_resample(weights: Array, sources: Any, generator: np.random.Generator) -> Any:
    """The ancestor of each new particle. Each filter takes evenly spaced points of its weights."""
    filters, size = weights.shape
    cumulative = weights.cumsum(axis=1)
    ends = np.ceil(cumulative / cumulative[:, -1:] * size - generator.random((filters, 1)))
    copies = np.diff(ends.clip(0, size).astype(np.intp), prepend=0)
    particles = sources[:, None] * size + np.arange(size)
    return particles.ravel().repeat(copies.ravel())


def _narrow_components(values: Array, weights: Array) -> tuple[Any, Array, Array]:
    """The weight, mean and sd of each of some runs of the sorted samples, of about equal weight."""
    order = values.argsort()
    values, weights = values[order], weights[order]
    runs = np.minimum((weights.cumsum() - weights) * _COMPONENTS, _COMPONENTS - 1).astype(np.intp)
    totals = np.bincount(runs, weights, _COMPONENTS)
    divisors = np.where(totals > 0, totals, 1)
    means = np.bincount(runs, weights * values, _COMPONENTS) / divisors
    variances = np.bincount(runs, weights * (values - means[runs]) ** 2, _COMPONENTS) / divisors
    return totals, means, np.sqrt(variances)
