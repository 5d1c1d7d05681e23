"""The `loopy` backend: Pearl's messages sent around loops until they settle.

See Murphy, Weiss and Jordan, Loopy belief propagation for approximate inference, 1999.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query, option
from bnframe_plugins.inference.factors import distribution, log
from bnframe_plugins.inference.messages import Messages, Region, scaled


@dataclass(frozen=True)
class Loopy:
    """Approximate, with unknown error: loopy belief propagation."""

    capabilities = frozenset[str]()

    damping: float = option(0.2, "The share of each old message that is kept", low=0, high=0.99)
    max_iterations: int = option(100, "Rounds of messages before giving up", low=1)
    tolerance: float = option(1e-8, "Converged once no message changes by more", low=0)

    def cost(self, request: Preparation) -> Cost:
        region = Region(request.model, request.typical)
        rounds = min(self.max_iterations, 30)
        each = rounds * (8e-5 * len(region.variables) + 1e-8 * region.work)
        return Cost((request.queries + request.rows) * each, 16 * region.work)

    def prepare(self, request: Preparation) -> _Solver:
        return _Solver(self, request.model)

    def settle(self, messages: Messages) -> tuple[int, float]:
        """Send messages until they converge. Returns the rounds, and the last one's change."""
        region, sent, rounds, change = messages.region, messages.sent, 0, math.inf
        upward = [(v, set(region.parents[v])) for v in reversed(region.variables)]
        downward = [(v, set(region.children[v])) for v in region.variables]
        while rounds < self.max_iterations and change > self.tolerance:
            rounds, change = rounds + 1, 0.0
            for variable, receivers in downward + upward:
                for receiver, message in messages.outgoing(variable, receivers):
                    new = scaled(message)[0]
                    old = sent.get((variable, receiver))
                    change = max(change, 1.0 if old is None else _distance(old, new))
                    if old is not None and self.damping:  # geometric, so a zero stays a zero
                        new = scaled(self.damping * old + (1 - self.damping) * new)[0]
                    sent[variable, receiver] = new
        return rounds, change


@dataclass(frozen=True)
class _Solver:
    options: Loopy
    model: Model

    def marginals(self, query: Query) -> Beliefs:
        messages = Messages(Region(self.model, query))
        rounds, change = self.options.settle(messages)
        families = {v: messages.family_belief(v) for v in messages.region.variables}
        # A message is zero only at a state that has been ruled out, so this much is certain.
        if any(logs.max() == -math.inf for logs in families.values()):
            raise ImpossibleEvidenceError
        converged = change <= self.options.tolerance
        warnings = ["loopy belief propagation is approximate, and its error is unknown"]
        if not converged:
            warnings.append(
                f"the messages did not converge in {rounds} rounds, and still change by "
                f"{change:.2g}; raise -o damping or -o max_iterations"
            )
        return Beliefs(
            {v: distribution(messages.belief(v))[0] for v in query.targets},
            _bethe(messages, families),
            diagnostics={"iterations": rounds, "converged": converged, "last_change": change},
            warnings=warnings,
        )


def _distance(old: Array, new: Array) -> float:
    return float(np.abs(np.exp(old) - np.exp(new)).max())


def _bethe(messages: Messages, families: dict[int, Array]) -> float:
    """The Bethe approximation to log P(findings) (Yedidia, Freeman and Weiss, 2005)."""
    total = 0.0
    for variable, logs in families.items():
        belief = distribution(logs.ravel())
        energy = (messages.tables[variable] + messages.findings[variable][0]).ravel()
        held = belief > 0
        total += float(belief[held] @ (energy[held] - log(belief[held])))
        own = belief.reshape(-1, logs.shape[-1]).sum(0)
        own = own[own > 0]
        total += len(messages.region.children[variable]) * float(own @ log(own))
    return total
