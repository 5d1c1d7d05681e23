"""Every installed backend side by side, for a user who is choosing between them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from bnframe.core import progress
from bnframe.core.answers import Answer
from bnframe.core.errors import BnframeError, DeclinedError, muted
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Preparation, Query
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import registry
from bnframe.inference.backends import AUTO, estimate_cost
from bnframe.inference.findings import FindingKeywords
from bnframe.querying.engine import engine_for


@dataclass(frozen=True)
class Trial:
    """One backend's result, or its `reason` for giving none.

    `first_seconds` includes preparing. `error` is the largest difference from an exact posterior.
    """

    backend: str
    exact: bool | None = None
    first_seconds: float | None = None
    seconds: float | None = None
    error: float | None = None
    log_evidence_error: float | None = None
    reason: str | None = None


def compare(
    network: Network, targets: Sequence[str], findings: FindingKeywords, settings: Settings
) -> list[Trial]:
    """Each option goes to the backends that have it."""
    usable = list(registry().usable("backend"))
    settings.configure(entry.role_and_class for entry in usable)
    own = {entry.name: options_of(entry.component) for entry in usable}
    trials = []
    with muted():
        try:
            truth = engine_for(network, AUTO, Settings(*settings.core), 1).query(
                targets or network, **findings
            )
        except DeclinedError:
            truth = None
        for entry in registry().entries("backend"):
            progress.report(f"running {entry.name}")
            keys = own.get(entry.name, ())
            options = {
                k: v
                for k, v in settings.options.items()
                if k.replace("-", "_").rpartition(".")[2] in keys
            }
            try:
                start = time.perf_counter()
                engine = engine_for(network, entry.name, Settings(*settings.core, options), 2)
                answer = engine.query(targets or network, **findings)
                middle = time.perf_counter()
                engine.query(targets or network, **findings)
                first = middle - start
                again = time.perf_counter() - middle
            except BnframeError as refusal:
                trials.append(Trial(entry.name, reason=str(refusal)))
            else:
                trials.append(
                    Trial(entry.name, answer.exact, first, again, *_errors(answer, truth))
                )
    return trials


def _errors(answer: Answer, truth: Answer | None) -> tuple[float | None, float | None]:
    if truth is None or not truth.exact:
        return None, None
    gaps = (abs(p - answer[name][s]) for name, own in truth.items() for s, p in own.items())
    return max(gaps, default=0.0), abs(answer.log_evidence - truth.log_evidence)


@dataclass(frozen=True)
class Estimate:
    """What a backend expects all marginals to cost, or its `reason` for declining."""

    backend: str
    seconds: float | None = None
    bytes: int | None = None
    reason: str | None = None


def costs(network: Network, settings: Settings) -> list[Estimate]:
    """Ask every backend, and run none."""
    usable = list(registry().usable("backend"))
    estimates = []
    request = Preparation(compact_model(network), 1, 0, Query(range(len(network))), *settings.core)
    for entry, backend in zip(usable, settings.configure(entry.role_and_class for entry in usable)):
        try:
            cost = estimate_cost(entry, backend, request)
        except BnframeError as refusal:
            estimates.append(Estimate(entry.name, reason=str(refusal)))
        else:
            figures = (
                (cost.seconds, cost.bytes, None) if cost else (None, None, "gives no estimate")
            )
            estimates.append(Estimate(entry.name, *figures))
    return estimates
