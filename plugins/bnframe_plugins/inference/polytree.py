"""The `polytree` backend: Pearl's algorithm, exact and linear where there are no loops."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe import DeclinedError, ImpossibleEvidenceError
from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query
from bnframe_plugins.inference.factors import distribution, log_sum
from bnframe_plugins.inference.messages import Messages, Region, scaled


@dataclass(frozen=True)
class Polytree:
    """Exact: Pearl's message passing, for questions that involve no loop."""

    capabilities = frozenset({"exact"})

    def cost(self, request: Preparation) -> Cost:
        region = _loop_free(request.model, request.typical)
        each = 6e-5 * len(region.variables) + 1e-8 * region.work
        return Cost((request.queries + request.rows) * each, 16 * region.work)

    def prepare(self, request: Preparation) -> _Solver:
        return _Solver(request.model)


@dataclass(frozen=True)
class _Solver:
    model: Model

    def marginals(self, query: Query) -> Beliefs:
        messages = Messages(_loop_free(self.model, query))
        log_evidence = float(propagate(messages)[0])
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        return Beliefs(
            {v: distribution(messages.belief(v))[0] for v in query.targets}, log_evidence
        )


def propagate(messages: Messages) -> Array:
    """Send each message once, towards the roots and then back. Returns log P(findings)."""
    region = messages.region
    towards = region.spanning_forest()
    log_evidence = np.zeros(1)
    for variable, inward in reversed(towards.items()):
        if inward is None:
            log_evidence = log_evidence + log_sum(messages.belief(variable), -1)
            continue
        for _, message in messages.outgoing(variable, (inward,)):
            messages.sent[variable, inward], scale = scaled(message)
            log_evidence = log_evidence + scale
    wanted = set(region.query.targets)
    for variable, inward in reversed(towards.items()):
        if inward is not None and variable in wanted:
            wanted.add(inward)
    for variable, inward in towards.items():
        outward = wanted.intersection(region.neighbours(variable)) - {inward}
        for receiver, message in messages.outgoing(variable, outward):
            messages.sent[variable, receiver] = scaled(message)[0]
    return log_evidence


def _loop_free(model: Model, query: Query) -> Region:
    region = Region(model, query)
    towards = region.spanning_forest()
    for child, parents in region.parents.items():
        for parent in parents:
            if towards[child] != parent and towards[parent] != child:
                names = [model.names[variable] for variable in _loop(towards, parent, child)]
                shown = names if len(names) <= 12 else [*names[:10], "...", names[-1]]
                raise DeclinedError(
                    f"polytree needs a network without loops, and this question involves "
                    f"{' - '.join(shown)}; use -b clustering"
                )
    return region


def _loop(towards: dict[int, int | None], one: int, other: int) -> list[int]:
    """The loop that an edge closes in a spanning forest."""
    up, down = [one], [other]
    for path in (up, down):
        while (step := towards[path[-1]]) is not None:
            path.append(step)
    while len(up) > 1 and len(down) > 1 and up[-2] == down[-2]:
        up.pop()
        down.pop()
    return [*up, *reversed(down[:-1]), one]
