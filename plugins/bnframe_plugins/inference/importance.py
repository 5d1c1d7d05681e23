"""The `importance` backend: sampling guided by the evidence.

As in EPIS-BN (Yuan and Druzdzel, 2003), loopy propagation estimates what the evidence below each
variable says about it, and the proposal is the variable's table times that. Here each child's
message is also conditioned on those of the child's other parents that have been drawn already,
which is what finds samples where tables are deterministic. `guidance.py` draws each variable.

Loopy propagation can be confidently wrong, and the proposal then passes over part of the posterior
while its weights look healthy. A few more samples, the scouts, are drawn without that guidance to
measure such mass. They widen the errors, and are no part of the estimates.

Gates are taken as they are (`gate_roles.py`). If findings on them call for some cause to be
present, a sample is made in three stages:

1. The variables above those findings are drawn, guided by the other findings.
2. Annealing changes them until they explain the findings on the gates too (`annealing.py`).
3. The remaining variables are drawn, and the findings on the gates weight the sample.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Model, Query, option
from bnframe_plugins.inference.annealing import Annealing
from bnframe_plugins.inference.annealing_layout import NoisyOrFinding
from bnframe_plugins.inference.batches import SampleBatch
from bnframe_plugins.inference.factors import peak
from bnframe_plugins.inference.gate_roles import GateRoles
from bnframe_plugins.inference.gates import Gate, log_complement
from bnframe_plugins.inference.guidance import Guidance, GuidedStep
from bnframe_plugins.inference.loopy import Loopy
from bnframe_plugins.inference.messages import Messages
from bnframe_plugins.inference.tally import Scouts
from bnframe_plugins.inference.weighting import DEFAULT_SAMPLES, Sampler


@dataclass(frozen=True)
class Importance(Sampler):
    """Approximate, with standard errors: importance sampling informed by the evidence."""

    method = (
        "Each unobserved variable is drawn from a proposal that leans towards the findings. The "
        "weight is the sample's probability with the findings, over that under the proposal."
    )

    rounds: int = option(4, "Rounds of loopy propagation that shape the proposal", low=1)
    floor: float = option(
        0.01,
        "The least that a guess may favour a possible state, against the best",
        low=1e-12,
        high=1,
    )

    def proposal(self, model: Model, query: Query) -> _GuidedProposal:
        """The network's distributions, each tilted towards the findings below it."""
        loopy = Loopy(damping=0, max_iterations=self.rounds, tolerance=1e-4)
        return _GuidedProposal(model, GateRoles(model, query), loopy, self.floor)


class _GuidedProposal:
    """Implements `Proposal`. Without annealing, the first stage has no steps."""

    log_ceiling: float | None = None

    def __init__(self, model: Model, roles: GateRoles, loopy: Loopy, floor: float) -> None:
        self.default_samples = DEFAULT_SAMPLES
        self._roles = roles
        self._first_steps: list[GuidedStep] = []
        self._annealing: Annealing | None = None
        self._annealed: set[int] = set()  # the first stage, and the gates that lead it

        messages = roles.messages(roles.variables)
        loopy.settle(messages)
        findings = _findings_to_anneal(roles, messages)
        first: list[int] = []
        if findings:
            may_come_first = roles.above_findings - roles.below_drawn
            first = [variable for variable in roles.variables if variable in may_come_first]
            self._prepare_annealing(model, first, findings, loopy, floor)

        is_first = set(first)
        last = [variable for variable in roles.variables if variable not in is_first]
        guidance = Guidance(messages, first + last, floor)
        self._log_constant = guidance.log_constant + roles.log_constant
        self._last_steps: list[GuidedStep | Gate] = []
        for variable in last:
            gate = roles.drawn.get(variable)
            if gate is not None and variable not in roles.above_findings:
                self._last_steps.append(gate)
            elif variable not in roles.query.evidence:
                self._last_steps.append(GuidedStep(variable, guidance, gate))

    def draw(self, batch: SampleBatch) -> Array:
        log_weights = self._log_constant + self._draw_first_stage(batch)
        if self._annealing is not None:
            log_weights += self._annealing.move(batch)
        for step in self._last_steps:
            if isinstance(step, Gate):
                step.draw(batch)
            else:
                log_weights += step.draw(batch)
        log_weights += self._log_positive_findings(batch)
        return log_weights

    def scout(self, batch: SampleBatch) -> Scouts | None:
        """Draw without the guesses, which may be wrong, and now and then without the tables.

        About one variable in each scout takes any possible state with equal chance, which is what
        finds a rare cause.
        """
        # The other variables are drawn from their own tables, and leave the weights as they are.
        last_steps = []
        for step in self._last_steps:
            if isinstance(step, GuidedStep) and step.variable in self._roles.above_findings:
                last_steps.append(step)
        steps = self._first_steps + last_steps
        # Annealing tries every state of the variables that it covers, so scouts would add nothing.
        if all(step.variable in self._annealed and not step.has_guesses for step in steps):
            return None

        uniform_share = 1 / (len(steps) + 1)
        both_log_weights = np.full((2, batch.count), self._log_constant)
        for step in self._first_steps:
            both_log_weights += step.scout(batch, uniform_share)
        if self._annealing is not None:
            both_log_weights += self._annealing.move(batch)
        for step in last_steps:
            both_log_weights += step.scout(batch, uniform_share)
        both_log_weights += self._log_positive_findings(batch)
        return Scouts(*both_log_weights)

    def _prepare_annealing(
        self,
        model: Model,
        variables: list[int],
        findings: list[NoisyOrFinding],
        loopy: Loopy,
        floor: float,
    ) -> None:
        # The first stage has messages of its own. Those from later findings could rule out a state
        # that annealing moves through, and the weights would then be wrong.
        messages = self._roles.messages(variables)
        loopy.settle(messages)
        guidance = Guidance(messages, variables, floor)
        self._first_steps = [GuidedStep(variable, guidance, None) for variable in guidance.factors]
        sizes = {variable: model.cardinalities[variable] for variable in guidance.factors}
        factors = list(itertools.chain.from_iterable(guidance.factors.values()))
        self._annealing = Annealing(sizes, factors, findings, self._draw_first_stage)
        self._annealed = {*sizes, *(finding.gate.variable for finding in findings)}
        self.default_samples = self._annealing.default_samples

    def _draw_first_stage(self, batch: SampleBatch) -> Array:
        log_weights = np.zeros(batch.count)
        for step in self._first_steps:
            log_weights += step.draw(batch)
        return log_weights

    def _log_positive_findings(self, batch: SampleBatch) -> Array:
        """log P(each gate with a positive finding has some effect of the rank observed)."""
        log_weights = np.zeros(batch.count)
        for gate, rank in self._roles.positive:
            log_weights += log_complement(gate.total_log_misses(batch)[rank])
        return log_weights


def _findings_to_anneal(roles: GateRoles, messages: Messages) -> list[NoisyOrFinding]:
    """What is known of the gates whose causes can all be drawn in the first stage.

    These findings only lead the samples, so they need not be exact.
    """
    findings = []
    for gate, rank in roles.positive:
        findings.append(NoisyOrFinding(gate, slice(rank, rank + 1), 1.0, 0.0))

    # An unobserved gate has weights from the findings on it and below it. Its states are split
    # into the strong and the weak where those weights differ most.
    for variable, gate in roles.drawn.items():
        if variable not in roles.above_findings or len(gate.order) == 1:
            continue
        logs = messages.diagnostic(variable)[0].take(gate.order)
        weights = np.exp(logs - peak(logs, 0))
        split = int(np.abs(np.diff(weights)).argmax()) + 1
        if_strong, if_weak = weights[:split].max(), weights[split:].max()
        if if_strong != if_weak:
            findings.append(NoisyOrFinding(gate, slice(split), if_strong, if_weak))

    usable = []
    for finding in findings:
        can_vary = any(len(by_state) > 1 for by_state in finding.gate.log_misses)
        if can_vary and roles.below_drawn.isdisjoint(finding.gate.causes):
            usable.append(finding)
    return usable
