"""The particle filter (Gordon, Salmond and Smith, 1993), and its smoother (Kitagawa, 1996).

Each particle is a sample of the interface, with a weight. A step moves every particle by the
network's own distributions, and weighs it by the findings. When the weights have grown uneven, the
particles are resampled, so that the heavy ones multiply and the light ones die.

Particles that share an ancestor depend on each other. So they are grouped in *families* by their
ancestors, and the families count as the independent samples from which a standard error is found
(Chan and Lai, 2013). One family would in time be the only one left, so the ancestors are those of
some resamplings ago and not of step 0 (Olsson and Douc, 2019).

To smooth, each particle's ancestors get its weight. After many resamplings, few different ancestors
are left. So a step's belief is settled once some have followed it, and later findings are left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from bnframe.core import progress
from bnframe.core.errors import DeclinedError, counted, listing
from bnframe.core.limits import check_memory
from bnframe.core.tables import Array
from bnframe.dynamic.interface import Belief, InterfaceAlgorithm
from bnframe.dynamic.sequences import Estimates, Mixtures, Sequences
from bnframe.dynamic.simulation import Samples, Simulator
from bnframe.dynamic.template import Lagged, Template

METHOD = "particle filter"
DEFAULT_PARTICLES = 20_000

_FAMILIES = 200  # each of which begins as a run of neighbouring particles
_ENOUGH_FAMILIES = 10  # effective ones, below which their spread says little
_ENOUGH_PARTICLES = 100  # effective ones, below which the posterior may lie beyond them all
_MEMORY = 15  # resamplings, after which the network is taken to have forgotten a step
_COMPONENTS = 40  # in the mixture that sums up the samples of a number
_MAX_HISTORY_BYTES = 2**29


class Particles(NamedTuple):
    """Samples of an interface, with weights that sum to 1.

    Each has two numbers for its family. That in `next_families` is by its ancestor of `age`
    resamplings ago, and that in `families` is by an earlier one.
    """

    samples: Samples
    weights: Array
    families: Any
    next_families: Any
    age: int = 0


class _Generation(NamedTuple):
    """The targets' samples in one row, and whom each descends from if they were just resampled."""

    row: int
    samples: dict[int, Any]
    families: Any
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
        self.count = particles
        self.max_memory = max_memory
        self.reason = reason
        arrays = 2 * (len(template.entering(template.last)) + len(template.names)) + 8
        check_memory(f"a filter of {self.count:,} particles", 8 * arrays * self.count, max_memory)
        self._new_families = (np.arange(particles) * _FAMILIES // particles).astype(np.uint8)

    @property
    def caveat(self) -> str:
        """The warning that every answer of its needs."""
        return f"the answer is approximate, from a particle filter: {self.reason}"

    def first_particles(self) -> Particles:
        """The particles that enter step 0."""
        weights = np.full(self.count, 1 / self.count)
        return Particles({}, weights, self._new_families, self._new_families)

    def with_younger_families(self, particles: Particles) -> Particles:
        return particles._replace(
            families=particles.next_families, next_families=self._new_families, age=0
        )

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


class ParticleRun:
    """A filter at work on some sequences, or from given `particles` on a stream's next step."""

    def __init__(
        self,
        particle_filter: ParticleFilter,
        sequences: Sequences,
        generator: np.random.Generator,
        particles: Particles | None = None,
    ) -> None:
        self.particles = particles or particle_filter.first_particles()
        self._filter = particle_filter
        self._sequences = sequences
        self._generator = generator
        self._errors: dict[int, Array] = {}
        self._estimates = Estimates(METHOD, np.zeros(len(sequences)), standard_errors=self._errors)
        self._make_room_for_beliefs()

        # A blank static variable is never forgotten, and nor is what it affects.
        template = particle_filter.simulator.template
        static = [node.process for node in template.slices[-1] if node.distribution is None]
        self._forgets = not np.isnan(sequences.values[:, static]).any()

        # What the warnings tell of.
        self._fewest_steps_ahead = math.inf
        self._fewest_particles = math.inf
        self._doubtful_rows: set[int] = set()

    def estimates(self, filtered: bool = False) -> Estimates:
        """The targets' beliefs, given all the rows of their sequence or only those so far."""
        sequences = self._sequences
        bytes_per_row = 8 * self._filter.count * (len(self._filter.targets) + 1)
        most_rows = max(min(self._filter.max_memory, _MAX_HISTORY_BYTES) // bytes_per_row, 2)
        history: list[_Generation] = []
        for row in range(sequences.past, len(sequences)):
            progress.report(f"step {row:,} of {len(sequences):,}, by a particle filter")
            history.append(self._advance(row))
            is_last = row + 1 == len(sequences) or sequences.steps[row + 1] == 0
            if filtered or is_last:
                self._settle(history, len(history))
            elif count := self._count_to_settle(history, most_rows):
                self._settle(history, count)
                self._fewest_steps_ahead = min(self._fewest_steps_ahead, len(history))
        self._add_warnings()
        return self._estimates

    def _make_room_for_beliefs(self) -> None:
        sizes, rows = self._filter.simulator.template.sizes, len(self._sequences)
        columns = sum(2 * sizes[target] or 3 * _COMPONENTS + 2 for target in self._filter.targets)
        check_memory("the beliefs of every step", 8 * rows * columns, self._filter.max_memory)
        for target in self._filter.targets:
            self._errors[target] = np.zeros((rows, sizes[target] or 2))
            if sizes[target]:
                self._estimates.marginals[target] = np.zeros((rows, sizes[target]))
            else:
                self._estimates.mixtures[target] = Mixtures(*np.zeros((3, rows, _COMPONENTS)))

    def _advance(self, row: int) -> _Generation:
        """Take the particles through one row: resample them if need be, move them, weigh them."""
        simulator, count = self._filter.simulator, self._filter.count
        step = int(self._sequences.steps[row])
        before = self.particles if step else self._filter.first_particles()
        ancestors = None
        if _effective_size(before.weights) < count / 2:
            ancestors = _systematic_resample(before.weights, self._generator)
            before = self._descendants(before, ancestors)

        samples, logs = simulator.advance(
            before.samples, count, self._sequences, row, self._generator
        )
        with np.errstate(divide="ignore"):
            logs = logs + np.log(before.weights)
        peak = logs.max()
        if peak == -np.inf:
            raise DeclinedError(
                f"no particle fits the findings of step {step}, which are impossible or very "
                'rare; if they are possible, raise `options={"samples": ...}`'
            )
        weights = np.exp(logs - peak)
        total = weights.sum()
        weights /= total
        self._estimates.log_likelihoods[row] = peak + math.log(total)
        self.particles = before._replace(samples=simulator.leaving(samples, step), weights=weights)
        self._watch(row, before.families, weights)

        present = [each for each in self._filter.targets if Lagged(each, 0) in samples]
        of_targets = {each: samples[Lagged(each, 0)] for each in present}
        return _Generation(row, of_targets, before.families, ancestors)

    def _descendants(self, particles: Particles, ancestors: Any) -> Particles:
        descendants = Particles(
            {member: values[ancestors] for member, values in particles.samples.items()},
            np.full(len(ancestors), 1 / len(ancestors)),
            particles.families[ancestors],
            particles.next_families[ancestors],
            particles.age + 1,
        )
        if self._forgets and descendants.age >= _MEMORY:
            return self._filter.with_younger_families(descendants)
        return descendants

    def _count_to_settle(self, history: list[_Generation], most_rows: int) -> int:
        """How many of the oldest generations to settle before their sequence has ended."""
        if len(history) >= most_rows:
            return len(history) // 2
        if not self._forgets or history[-1].ancestors is None:
            return 0
        resampled = [place for place, each in enumerate(history) if each.ancestors is not None]
        return resampled[-_MEMORY] if len(resampled) >= 2 * _MEMORY else 0

    def _settle(self, history: list[_Generation], count: int) -> None:
        """Find the beliefs of the oldest generations, and drop them from the history."""
        weights = self.particles.weights
        for place in reversed(range(len(history))):
            generation = history[place]
            if place < count:
                if generation is not history[-1]:  # The latest was watched with these weights.
                    self._watch(generation.row, generation.families, weights)
                for target in generation.samples:
                    self._summarise(generation, target, weights)
            if place and generation.ancestors is not None:
                weights = _sums_by(generation.ancestors, weights, len(weights))
        del history[:count]

    def _summarise(self, generation: _Generation, target: int, weights: Array) -> None:
        """Record one target's belief in one row, and its standard errors."""
        row, values, families = generation.row, generation.samples[target], generation.families
        family_weights = _sums_by(families, weights, _FAMILIES)
        if target in self._estimates.marginals:
            size = self._estimates.marginals[target].shape[1]
            cells = size * families.astype(np.intp) + values
            sums = _sums_by(cells, weights, _FAMILIES * size).reshape(_FAMILIES, size)
            self._estimates.marginals[target][row] = sums.sum(axis=0)
            # The families agree on a state that none of them has drawn, and it may yet be possible.
            errors = np.maximum(_standard_errors(sums, family_weights), weights @ weights)
        else:
            components = _narrow_components(values, weights)
            for array, numbers in zip(self._estimates.mixtures[target], components):
                array[row] = numbers
            deviations = values - weights @ values
            sums = np.column_stack(
                [_sums_by(families, weights * deviations**power, _FAMILIES) for power in (1, 2)]
            )
            # By the delta method, an error in the variance is 2 sd times that in the sd.
            sd = math.sqrt(sums[:, 1].sum())
            errors = _standard_errors(sums, family_weights) / [1, 2 * sd or 1]
        if np.isnan(self._sequences.values[row, target]):
            self._errors[target][row] = errors

    def _watch(self, row: int, families: Any, weights: Array) -> None:
        """Remember a row whose weight lies in too few particles, or in too few families."""
        particles = _effective_size(weights)
        self._fewest_particles = min(self._fewest_particles, particles)
        has_few_particles = particles < max(_ENOUGH_PARTICLES, math.sqrt(len(weights)))
        family_weights = _sums_by(families, weights, _FAMILIES)
        if has_few_particles or _effective_size(family_weights) < _ENOUGH_FAMILIES:
            self._doubtful_rows.add(row)

    def _add_warnings(self) -> None:
        estimates = self._estimates
        estimates.diagnostics = {
            "samples": self._filter.count,
            "effective_sample_size": self._fewest_particles,
        }
        estimates.warnings.append(self._filter.caveat)
        if self._fewest_steps_ahead < math.inf and self._filter.targets:
            estimates.warnings.append(
                f"each step's belief takes in the findings of the next "
                f"{counted(self._fewest_steps_ahead, 'step')} or more; its errors leave out what "
                "later findings would add"
            )
        if self._doubtful_rows:
            steps = np.unique(self._sequences.steps[list(self._doubtful_rows)])
            estimates.warnings.append(
                f"at step {listing(steps, 4)} the weight fell on very few particles, so beliefs "
                "there may be much further off than their errors say; either a finding is very "
                'unlikely, or the filter needs more `options={"samples": ...}`'
            )


def _sums_by(groups: Any, numbers: Array, count: int) -> Array:
    """The sum of the numbers in each of so many groups."""
    return cast(Array, np.bincount(groups, numbers, count))


def _effective_size(weights: Array) -> float:
    """How many equal weights would be worth as much as these, which sum to 1."""
    return float(1 / (weights @ weights))


def _standard_errors(sums: Array, family_weights: Array) -> Array:
    """Those of some weighted means, from each family's part of them: families by means."""
    residuals = sums - family_weights[:, None] * sums.sum(axis=0)
    # This is Bessel's correction for unequal weights, which has no meaning for a single family.
    correction = max(1 - family_weights @ family_weights, 1 / _FAMILIES)
    errors: Array = np.sqrt((residuals**2).sum(axis=0) / correction)
    return errors


def _systematic_resample(weights: Array, generator: np.random.Generator) -> Any:
    """The ancestor of each new particle, from evenly spaced points of the cumulative weights."""
    count, cumulative = len(weights), weights.cumsum()
    ends = np.ceil(cumulative / cumulative[-1] * count - generator.random())
    copies = np.diff(ends.clip(0, count).astype(np.intp), prepend=0)
    return np.arange(count).repeat(copies)


def _narrow_components(values: Array, weights: Array) -> tuple[Any, Array, Array]:
    """The weight, mean and sd of each of some runs of the sorted samples, of about equal weight."""
    order = values.argsort()
    values, weights = values[order], weights[order]
    runs = np.minimum((weights.cumsum() - weights) * _COMPONENTS, _COMPONENTS - 1).astype(np.intp)
    totals = _sums_by(runs, weights, _COMPONENTS)
    divisors = np.where(totals > 0, totals, 1)
    means = _sums_by(runs, weights * values, _COMPONENTS) / divisors
    variances = _sums_by(runs, weights * (values - means[runs]) ** 2, _COMPONENTS) / divisors
    return totals, means, np.sqrt(variances)
