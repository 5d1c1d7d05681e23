"""The `loopy` backend: Pearl's messages sent around loops until they settle.

See Murphy, Weiss and Jordan, Loopy belief propagation for approximate inference, 1999.

The formulas of `messages.py` are exact only on a polytree. Around a loop the same finding is
counted more than once, but the beliefs are often close all the same.

1. Start with every message uniform.
2. In each round, send all π messages, parents first, and then all λ messages, children first.
   Repeat until no message changes by more than the tolerance (`Loopy.settle`).
3. Normalise each target's belief (`_Solver.marginals`), and estimate the probability of the
   findings from the families' beliefs (`_bethe_log_evidence`).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query, Trace, option
from bnframe_plugins.inference.factors import distribution, log
from bnframe_plugins.inference.messages import Messages, Region, rescale


@dataclass(frozen=True)
class Loopy:
    """Approximate, with unknown error: loopy belief propagation."""

    capabilities = frozenset({"trace"})

    damping: float = option(0.2, "The share of each old message that is kept", low=0, high=0.99)
    max_iterations: int = option(100, "Rounds of messages before giving up", low=1)
    tolerance: float = option(1e-8, "Converged once no message changes by more", low=0)

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, supposing that 30 rounds are enough."""
        region = Region(request.model, request.typical)
        cells = region.work
        rounds = min(self.max_iterations, 30)
        seconds_per_query = rounds * (8e-5 * len(region.variables) + 1e-8 * cells)
        return Cost((request.queries + request.rows) * seconds_per_query, 16 * cells)

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver. Nothing is computed ahead, because each query has its own region."""
        return _Solver(self, request.model)

    def settle(self, messages: Messages) -> list[float]:
        """Send messages until they converge, or for `max_iterations` rounds.

        Returns the largest change to a message in each round.
        """
        region = messages.region
        schedule = []  # Pairs of a sender and its receivers.
        for variable in region.variables:
            schedule.append((variable, set(region.children[variable])))
        for variable in reversed(region.variables):
            schedule.append((variable, set(region.parents[variable])))

        changes: list[float] = []
        change = math.inf
        while len(changes) < self.max_iterations and change > self.tolerance:
            change = 0.0
            for sender, receivers in schedule:
                for receiver, message in messages.outgoing(sender, receivers):
                    new, _ = rescale(message)
                    old = messages.sent.get((sender, receiver))
                    if old is None:
                        change = max(change, 1.0)
                    else:
                        change = max(change, _largest_difference(old, new))
                        if self.damping:
                            # A mean of logarithms is a geometric mean, so a zero stays a zero.
                            new, _ = rescale(self.damping * old + (1 - self.damping) * new)
                    messages.sent[sender, receiver] = new
            changes.append(change)
        return changes


@dataclass(frozen=True)
class _Solver:
    """Answers queries on one network."""

    options: Loopy
    model: Model

    def marginals(self, query: Query) -> Beliefs:
        """Approximations to the posterior of each target and to log P(findings)."""
        region = Region(self.model, query)
        messages = Messages(region)
        changes = self.options.settle(messages)
        rounds, change = len(changes), changes[-1]

        family_beliefs = {}
        for variable in region.variables:
            family_beliefs[variable] = messages.family_belief(variable)
            # A message is zero only at a state that the findings rule out. So a belief that is
            # zero everywhere proves them impossible, even though the method is approximate.
            if family_beliefs[variable].max() == -math.inf:
                raise ImpossibleEvidenceError

        if query.trace is not None:
            _add_stages(query.trace, messages, changes)
        converged = change <= self.options.tolerance
        warnings = ["loopy belief propagation is approximate, and its error is unknown"]
        if not converged:
            warnings.append(
                f"the messages did not converge in {rounds} rounds, and still change by "
                f"{change:.2g}; raise "
                '`options={"damping": ...}` or `options={"max_iterations": ...}`'
            )
        return Beliefs(
            {target: distribution(messages.belief(target))[0] for target in query.targets},
            _bethe_log_evidence(messages, family_beliefs),
            diagnostics={"iterations": rounds, "converged": converged, "last_change": change},
            warnings=warnings,
        )


def _add_stages(trace: Trace, messages: Messages, changes: list[float]) -> None:
    from bnframe_plugins.inference import traces

    traces.add_relevant_part(trace, messages.region.model, messages.region.query)
    trace.add(
        "The rounds",
        "In each round, all π messages are sent, parents first, and then all λ messages.",
        ["round", "largest change to a message"],
        enumerate(changes, start=1),
    )
    traces.add_messages(trace, messages, "These are those of the last round.")


def _largest_difference(old: Array, new: Array) -> float:
    """How far apart two messages are, in probabilities and not in logarithms."""
    return float(np.abs(np.exp(old) - np.exp(new)).max())


def _bethe_log_evidence(messages: Messages, family_beliefs: dict[int, Array]) -> float:
    """The Bethe approximation to log P(findings) (Yedidia, Freeman and Weiss, 2005).

    Each family adds its entropy and the expected logarithm of its table and finding. A variable is
    also in the family of each child, so its own entropy is taken off once for each child.
    """
    total = 0.0
    for variable, log_belief in family_beliefs.items():
        belief = distribution(log_belief.ravel())
        log_factor = (messages.tables[variable] + messages.findings[variable][0]).ravel()
        possible = belief > 0
        total += float(belief[possible] @ (log_factor[possible] - log(belief[possible])))

        marginal = belief.reshape(-1, log_belief.shape[-1]).sum(0)
        marginal = marginal[marginal > 0]
        entropy = -float(marginal @ log(marginal))
        total -= len(messages.region.children[variable]) * entropy
    return total
