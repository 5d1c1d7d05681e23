"""`Filter`: a dynamic network that takes its findings as a stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from bnframe.core.answers import Answer
from bnframe.core.errors import DeclinedError, QueryError, UnknownNameError, reason_of, warn
from bnframe.core.network import Network
from bnframe.core.slices import split_step
from bnframe.dynamic.interface import Belief, InterfaceAlgorithm, InterfaceRun
from bnframe.dynamic.particles import ParticleFilter, ParticleRun, Particles
from bnframe.dynamic.sequences import Estimates, Sequences
from bnframe.dynamic.template import Lagged
from bnframe.hooks.options import Settings
from bnframe.inference.findings import FindingKeywords, Findings, finding_items, read_findings
from bnframe.kinds.unrolling import checked_steps
from bnframe.querying.dispatchers import dispatcher_of
from bnframe.querying.temporal.answers import OverTime, answer_from, check_is_possible
from bnframe.querying.temporal.names import Place


@dataclass(frozen=True)
class _State:
    """All that a filter remembers, which is never changed but only replaced.

    `recent` has the values of as many steps as an arc can reach back. The belief over the interface
    is either `exact`, or in `particles`, for the `reason` given. Both are None before step 0.
    """

    steps: int
    log_evidence: float
    recent: Any
    exact: Belief | None = None
    particles: Particles | None = None
    reason: str = ""


class Filter:
    """Takes the findings of one step after another, as `Engine.filter` returns it.

    A step takes the same time and memory however many came before it. A filter can be pickled or
    copied, and the copy goes on from where it was. It is exact for as long as it can be, and then
    becomes a particle filter, with a warning.
    """

    def __init__(self, over_time: OverTime, targets: Sequence[int]) -> None:
        self._over_time = over_time
        self._targets = list(targets)
        self._template = template = over_time.template
        recent = np.full((template.last, len(template.names)), np.nan)
        self._state = _State(0, 0.0, recent, reason=over_time.reason_to_sample)
        self._particle_filter: ParticleFilter | None = None

    @property
    def steps(self) -> int:
        """How many steps it has taken, which is also the number of the next."""
        return self._state.steps

    @property
    def log_evidence(self) -> float:
        """The natural logarithm of the probability, or the density, of all the findings so far."""
        return self._state.log_evidence

    def update(self, evidence: Any = None, **findings: Unpack[FindingKeywords]) -> Answer:  # type: ignore[misc]
        """Take the next step, of which the first is step 0.

        Args:
            evidence: What was seen at this step, such as {"Umbrella": "yes"}. It may be nothing.
            findings: `likelihood` and `do` for this step, as `Engine` describes them.

        Returns:
            The beliefs at this step, given the findings so far, by names such as "Rain". Its
            `log_evidence` is that of all those findings.

        Raises:
            ImpossibleEvidenceError: The findings are impossible after the earlier ones. As after
                any error, the filter is as it was.

        Example:
            >>> stream = bf.prepare(bf.load("examples/umbrella.xdsl")).filter()
            >>> [round(stream.update({"Umbrella": "yes"})["Rain"]["yes"], 3) for _ in range(2)]
            [0.818, 0.883]
        """
        known = self._read({"evidence": evidence, **findings})
        state, estimates = self._advance(self._state, known)
        answer = self._answer(state, estimates)
        self._state = state
        return answer

    def forecast(self, steps: int = 1) -> Answer:
        """Look ahead, without moving on.

        Args:
            steps: How far past the latest step to look. With 1, that is the next step.

        Returns:
            The beliefs at that step, given the findings so far.

        Example:
            >>> stream = bf.prepare(bf.load("examples/umbrella.xdsl")).filter()
            >>> _ = stream.update({"Umbrella": "yes"})
            >>> round(stream.forecast(1)["Rain"]["yes"], 3), stream.steps
            (0.627, 1)
        """
        state = self._state
        for _ in range(checked_steps(steps)):
            state, estimates = self._advance(state, Findings({}, {}, {}, {}))
        return self._answer(state, estimates)

    def __repr__(self) -> str:
        return f"<Filter for {self._over_time.network!r}, before step {self.steps}>"

    def __copy__(self) -> Filter:
        other = object.__new__(Filter)
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        # Only plain values are stored, so that a later release can lay its own objects out anew.
        over_time, state = self._over_time, self._state
        settings = dict(over_time.settings.options), *over_time.settings.core
        exact = state.exact and (state.exact.message, list(state.exact.groups))
        particles = None
        if state.particles is not None:
            samples = {tuple(member): each for member, each in state.particles.samples.items()}
            particles = samples, *state.particles[1:]
        memory = state.steps, state.log_evidence, state.recent, exact, particles, state.reason
        return _unpickled, (over_time.network, over_time.backend, settings, self._targets, memory)

    @cached_property
    def _algorithm(self) -> InterfaceAlgorithm:
        budget = self._over_time.settings.max_memory
        return InterfaceAlgorithm(self._template, self._targets, budget)

    def _read(self, keywords: dict[str, Any]) -> Findings:
        names, step = self._over_time.names, self.steps
        if keywords.get("fixed"):
            raise QueryError("a filter takes no `fixed`, which later findings would undo")
        try:
            known = read_findings(names.one_step, **keywords)
        except UnknownNameError:  # The names may have their step, as those of a query do.
            known = read_findings(names.one_step, **self._without_steps(keywords))
        if step < names.slice_count or known.do:
            for process in known.keywords:
                first, name = names.first_steps[process], names.processes[process]
                if first is None and step and process in known.do:
                    raise QueryError(f"{name} stands outside time, so it can be set only at step 0")
                if step < (first or 0):
                    raise QueryError(
                        f"{name} begins at step {first}, and this is step {step}; first update the "
                        "filter with no findings"
                    )
        return known

    def _without_steps(self, keywords: dict[str, Any]) -> dict[str, Any]:
        stripped = dict(keywords)
        for keyword in keywords.keys() & {"evidence", "likelihood", "do"}:
            stripped[keyword] = {}
            for name, value in finding_items(keywords[keyword], keyword, ()):
                process, step = split_step(str(name))
                if step not in (None, self.steps):
                    raise QueryError(
                        f"the filter is at step {self.steps}, so it cannot take {name}"
                    )
                stripped[keyword][process] = value
        return stripped

    def _advance(self, state: _State, findings: Findings) -> tuple[_State, Estimates]:
        window = self._window(state, findings)
        exact, particles, reason = None, None, state.reason
        if not reason:
            try:
                run = InterfaceRun(
                    self._algorithm, window, state.exact or self._algorithm.first_belief()
                )
                estimates = run.estimates(filtered=True)
                check_is_possible(estimates.log_likelihoods[-1:], state.steps)
                exact = run.leaving()
            except DeclinedError as refusal:
                reason = reason_of(refusal)
        if reason:
            particles, estimates = self._move_particles(state, window, reason)
        log_evidence = (
            state.log_evidence + float(estimates.log_likelihoods[-1]) + findings.log_scale
        )
        recent = window.values[1:]
        return _State(state.steps + 1, log_evidence, recent, exact, particles, reason), estimates

    def _window(self, state: _State, findings: Findings) -> Sequences:
        """The recent rows, and one more with these findings."""
        past = len(state.recent)
        steps = np.arange(state.steps - past, state.steps + 1)
        window = Sequences.blank(steps, len(self._template.names))
        window.values[:past], window.past = state.recent, past
        window.add(past, findings)
        for process in self._template.static:
            if np.isnan(window.values[past, process]) and not np.isnan(state.recent[-1, process]):
                window.values[past, process] = state.recent[-1, process]
                window.is_set[past, process] = True
        return window

    def _move_particles(
        self, state: _State, window: Sequences, reason: str
    ) -> tuple[Particles | None, Estimates]:
        particle_filter = self._particle_filter
        if particle_filter is None:
            particle_filter = self._over_time.particle_filter(self._template, self._targets, reason)
            self._particle_filter = particle_filter
        # Each step has its own random numbers, so that a copy of the filter goes on as it does.
        generator = np.random.default_rng([self._over_time.settings.seed, state.steps])
        particles = state.particles
        if state.exact is not None:
            particles = particle_filter.particles_from(
                self._algorithm, state.exact, window, generator
            )
        run = ParticleRun(particle_filter, window, generator, particles)
        estimates = run.estimates(filtered=True)
        if self._state.particles is not None:  # It is said once, and not at every step.
            estimates.warnings.remove(particle_filter.caveat)
        return run.particles, estimates

    def _answer(self, state: _State, estimates: Estimates) -> Answer:
        names, row = self._over_time.names, len(state.recent)
        places = {}
        for process in self._targets:
            if (names.first_steps[process] or 0) < state.steps:
                places[names.processes[process]] = Place(process, row)
        for warning in estimates.warnings:
            warn(warning)
        return answer_from(estimates, names, places, state.log_evidence)


def _unpickled(
    network: Network, backend: str, settings: Any, targets: Sequence[int], memory: Any
) -> Filter:
    options, seed, max_memory = settings
    dispatcher = dispatcher_of(network, backend, Settings(seed, max_memory, options), 1)
    resumed = Filter(OverTime(network, dispatcher), targets)
    steps, log_evidence, recent, exact, particles, reason = memory
    if particles:
        samples = {Lagged(*member): values for member, values in particles[0].items()}
        particles = Particles(samples, *particles[1:])
    resumed._state = _State(
        steps, log_evidence, recent, exact and Belief(*exact), particles, reason
    )
    return resumed
