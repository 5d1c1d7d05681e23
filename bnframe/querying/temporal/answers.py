"""Chooses how a question about a dynamic network is answered, and puts the names back.

A short run is unrolled, and so is any run for a backend that the user has named. A long one goes to
the interface algorithm. If that declines, the unrolled network may still have an exact answer,
since it can make use of all that is observed. The last resort is the particle filter.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bnframe.core.answers import Answer, Explanation
from bnframe.core.distributions import DISCRETE_KINDS, is_diagram
from bnframe.core.errors import (
    DeclinedError,
    ImpossibleEvidenceError,
    TooLargeError,
    muted,
    note,
    reason_of,
    warn,
)
from bnframe.core.mixtures import Mixture, Normal
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Beliefs
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO, configure_backends, sampler_for_numbers
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import FindingKeywords, each_name, read_findings, read_targets
from bnframe.inference.posterior import Posterior
from bnframe.kinds.continuous import with_gaussians_recognised
from bnframe.kinds.unrolling import check_can_unroll, taken_as_dynamic, unroll, unrolled_size
from bnframe.querying.dispatchers import dispatcher_of
from bnframe.querying.results import answer_for, explanations_for
from bnframe.querying.temporal.names import Place, StepNames
from bnframe.querying.temporal.questions import Question

if TYPE_CHECKING:  # these bring numba with them, which a short run does not need
    from bnframe.dynamic.interface import InterfaceRun
    from bnframe.dynamic.particles import ParticleFilter
    from bnframe.dynamic.sequences import Estimates, Sequences
    from bnframe.dynamic.template import Template
    from bnframe.rows.reading import ReadOptions

_SHORT_RUN = 200  # variables, which take less time to unroll than numba takes to load
_WORTH_TRYING = 20_000  # variables, past which unrolling is not tried before the particle filter
_MIXTURE_MEMORY = 2**27  # bytes; a mixture that fills the whole budget would take minutes


class OverTime:
    """Answers questions about a dynamic network at any steps. `dispatcher` is its engine's."""

    def __init__(self, network: Network, dispatcher: Dispatcher) -> None:
        self.network = taken_as_dynamic(network)
        self.names = StepNames(self.network)
        self.backend: str = dispatcher.backend
        self.settings: Settings = dispatcher.settings
        self._unrolled: dict[int, tuple[Network, Dispatcher]] = {}

    @cached_property
    def template(self) -> Template:
        from bnframe.dynamic.template import Template

        if is_diagram(self.network.kinds):
            raise DeclinedError(
                "a policy depends on how many steps are left, so a network with decisions or "
                "utilities must first be unrolled, with `unroll(N)`"
            )
        return Template.of(with_gaussians_recognised(compact_model(self.network)))

    @cached_property
    def reason_to_sample(self) -> str:
        """Some text if the user has named a backend that is not exact, and otherwise none."""
        _, backend = configure_backends(self.backend, self.settings)[0]
        return (
            "" if "exact" in backend.capabilities else f'`backend="{self.backend}"` was asked for'
        )

    def note_own_method(self) -> None:
        """Tell a user who has named an exact backend that it has no part in what follows."""
        if self.backend != AUTO and not self.reason_to_sample:
            note(
                f"the steps are taken one by one, by the interface algorithm and not {self.backend}"
            )

    def unrolled(self, steps: int) -> tuple[Network, Dispatcher]:
        """The network over so many steps, and its dispatcher. The latest is kept."""
        found = self._unrolled.get(steps)
        if found is None:
            network = unroll(self.network, steps)
            found = network, dispatcher_of(network, self.backend, self.settings, 1)
            self._unrolled = {steps: found}
        return found

    def as_unrolled(self, question: Question) -> tuple[Network, Dispatcher, tuple[str, ...], Any]:
        """A question's unrolled network and dispatcher, with its targets and findings for those."""
        network, dispatcher = self.unrolled(question.steps)
        targets = tuple(question.targets(self.settings.max_memory))
        return network, dispatcher, targets, question.keywords()

    def particle_filter(
        self, template: Template, targets: Sequence[int], reason: str
    ) -> ParticleFilter:
        from bnframe.dynamic.particles import DEFAULT_PARTICLES, ParticleFilter

        count = sampler_for_numbers(self.settings)[1].samples or DEFAULT_PARTICLES
        return ParticleFilter(template, targets, count, self.settings.max_memory, reason)

    def run(self, template: Template, targets: Sequence[int], sequences: Sequences) -> InterfaceRun:
        from bnframe.dynamic.interface import InterfaceAlgorithm, InterfaceRun

        algorithm = InterfaceAlgorithm(template, targets, self.settings.max_memory)
        return InterfaceRun(algorithm, sequences)

    def sample(
        self,
        template: Template,
        targets: Sequence[int],
        sequences: Sequences,
        reason: str,
        filtered: bool = False,
    ) -> Estimates:
        """The estimates of a particle filter."""
        from bnframe.dynamic.particles import ParticleRun

        generator = np.random.default_rng(self.settings.seed)
        particles = self.particle_filter(template, targets, reason)
        return ParticleRun(particles, sequences, generator).estimates(filtered)

    def query(
        self, targets: Sequence[Any], joint: bool, steps: int | None, findings: FindingKeywords
    ) -> Answer:
        """See `Engine.query`."""
        at_least = 1 if targets else self.names.slice_count
        question = Question.of(self.names, targets, findings, steps, at_least)
        if joint or self._must_unroll(question):
            check_can_unroll(self.network, question.steps)
            return self._answer_unrolled(
                question, question.targets(self.settings.max_memory), joint
            )
        places = question.targets(self.settings.max_memory)
        size = unrolled_size(self.network, question.steps)
        if size <= _SHORT_RUN:
            with suppress(DeclinedError):
                return self._answer_unrolled(question, places, exactly=True)

        sequences, log_scale = question.as_sequences(self.settings.max_memory)
        processes = sorted({place.process for place in places.values()})
        template = self.template.pruned([*processes, *sequences.with_findings()])
        try:
            estimates = self.run(template, processes, sequences).estimates()
        except DeclinedError as refusal:
            if _SHORT_RUN < size <= _WORTH_TRYING:
                with suppress(DeclinedError), muted():  # The findings have given their warnings.
                    return self._answer_unrolled(question, places, exactly=True)
            estimates = self.sample(template, processes, sequences, reason_of(refusal))
        check_is_possible(estimates.log_likelihoods)
        for warning in estimates.warnings:
            warn(warning)
        log_evidence = math.fsum(estimates.log_likelihoods) + log_scale
        return answer_from(estimates, self.names, places, log_evidence)

    def mpe(
        self, targets: Sequence[Any], top: int, steps: int | None, findings: FindingKeywords
    ) -> list[Explanation]:
        """See `Engine.mpe`."""
        question = Question.of(self.names, targets, findings, steps)
        is_long = unrolled_size(self.network, question.steps) > _SHORT_RUN
        reason = ""
        if top == 1 and is_long and not self._must_unroll(question):
            try:
                return [self._likeliest_path(question)]
            except DeclinedError as refusal:
                reason = reason_of(refusal)
        try:
            posterior = self.posterior(question)
            asked = question.targets(self.settings.max_memory) if question.asked else ()
            return explanations_for(posterior, read_targets(posterior.network, [asked]), top)
        except TooLargeError:
            if not reason:
                raise
            raise TooLargeError(
                f"the likeliest path of so many steps is out of reach: {reason}; predict "
                "gives the likeliest state of each step alone"
            ) from None

    def question_of_scenarios(
        self, table: Any, targets: Sequence[Any], reading: ReadOptions, findings: FindingKeywords
    ) -> Question:
        """The question that some scenarios share, which lasts to the latest step that any names."""
        from bnframe.querying.scenarios import names_in_scenarios

        names = [name for name in names_in_scenarios(table, reading) if name in self.names]
        steps = self.question_naming([*names, *each_name(targets)], findings, whole=True).steps
        return Question.of(self.names, targets, findings, steps)

    def question_naming(
        self, names: Iterable[str], findings: FindingKeywords, whole: bool = False
    ) -> Question:
        """A question over at least all the slices. Only with `whole` may it name a process."""
        names = list(names)
        for name in () if whole else names:
            self.names.of_one_step(name)
        return Question.of(self.names, names, findings, None, self.names.slice_count)

    def posterior(self, question: Question) -> Posterior:
        """The unrolled network under a question's findings."""
        network, dispatcher = self.unrolled(question.steps)
        findings = read_findings(network, **question.keywords())
        dispatcher.note_policy(findings)
        return Posterior(network, dispatcher, findings)

    def _must_unroll(self, question: Question) -> bool:
        has_fixed = any(finding.keyword == "fixed" for finding in question.findings)
        return self.backend != AUTO or has_fixed or is_diagram(self.network.kinds)

    def _answer_unrolled(
        self, question: Question, targets: Iterable[str], joint: bool = False, exactly: bool = False
    ) -> Answer:
        network, dispatcher = self.unrolled(question.steps)
        if exactly and not network.kinds <= DISCRETE_KINDS:
            budget = min(self.settings.max_memory, _MIXTURE_MEMORY)
            dispatcher = dispatcher_of(network, AUTO, replace(self.settings, max_memory=budget), 1)
        findings = read_findings(network, **question.keywords())
        dispatcher.note_policy(findings)
        positions = read_targets(network, [targets])
        return answer_for(network, dispatcher, positions, findings, joint, exactly)

    def _likeliest_path(self, question: Question) -> Explanation:
        """Viterbi's path. It is declined if a variable with children must be summed out."""
        names, budget = self.names, self.settings.max_memory
        sequences, log_scale = question.as_sequences(budget)
        sizes = self.template.sizes
        is_blank = np.isnan(sequences.values)
        places = question.targets(budget)
        if not question.asked:
            places = {
                name: place
                for name, place in places.items()
                if sizes[place.process] and is_blank[place.step or 0, place.process]
            }
        if not places or not all(sizes[place.process] for place in places.values()):
            raise DeclinedError("a path is one of states")

        processes = {place.process for place in places.values()}
        template = self.template.pruned([*processes, *sequences.with_findings()])
        log_likelihoods = self.run(template, (), sequences).estimates().log_likelihoods
        check_is_possible(log_likelihoods)
        for process, step in places.values():
            is_blank[slice(None) if step is None else step, process] = False
        sequences.leave_out(is_blank, template)
        path, log_joint = self.run(template, (), sequences).likeliest_path()

        assignment = {}
        for name, (process, step) in places.items():
            states = names.one_step[names.processes[process]].states
            assignment[name] = states[int(path[step or 0, process])]
        probability = min(math.exp(log_joint - math.fsum(log_likelihoods)), 1.0)
        return Explanation(assignment, log_joint + log_scale, probability)


def check_is_possible(log_likelihoods: Any, first_step: int = 0) -> None:
    """Refuse the findings of one sequence, if they are impossible."""
    is_impossible = np.isneginf(log_likelihoods)
    if is_impossible.any():
        step = first_step + int(is_impossible.argmax())
        after = " after those before it" if step else ""
        raise ImpossibleEvidenceError(f"the findings of step {step} are impossible{after}")


def answer_from(
    estimates: Estimates, names: StepNames, places: Mapping[str, Place], log_evidence: float
) -> Answer:
    """The answer about some targets, each of whose steps is a row."""
    variables = list(names.one_step.values())
    marginals, mixtures = {}, {}
    errors: Any = None if estimates.standard_errors is None else {}
    for position, (process, step) in enumerate(places.values()):
        row = step or 0
        if process in estimates.marginals:
            marginals[position] = estimates.marginals[process][row]
        else:
            mixtures[position] = _mixture(*(array[row] for array in estimates.mixtures[process]))
        if estimates.standard_errors is not None:
            errors[position] = estimates.standard_errors[process][row]
    return Answer(
        {name: variables[place.process] for name, place in places.items()},
        {name: position for position, name in enumerate(places)},
        {},
        Beliefs(
            marginals, log_evidence, errors, estimates.diagnostics, estimates.warnings, mixtures
        ),
        log_evidence,
        estimates.method,
        exact=errors is None,
    )


def _mixture(weights: Any, means: Any, sds: Any) -> Mixture:
    if len(weights) == 1:
        return Normal(float(means[0]), float(sds[0]))
    has_weight = weights > 0
    return Mixture(weights[has_weight], means[has_weight], sds[has_weight])
