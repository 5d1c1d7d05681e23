"""Every installed backend side by side, for a user who is choosing between them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bnframe.core import progress
from bnframe.core.answers import Answer
from bnframe.core.distributions import DISCRETE_KINDS, is_diagram
from bnframe.core.errors import BnframeError, DeclinedError, muted
from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Preparation, Query
from bnframe.core.slices import DYNAMIC
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import Entry, registry
from bnframe.inference.backends import AUTO, estimate_cost
from bnframe.inference.findings import FindingKeywords
from bnframe.inference.hybrid import HybridDispatcher, dispatcher_for
from bnframe.kinds.continuous import discrete_part
from bnframe.kinds.diagrams import at_random
from bnframe.querying.engine import engine_for


@dataclass(frozen=True)
class Trial:
    """One backend's result for a query, or its `reason` for giving none.

    `first_seconds` is for the first query, with preparing, and `seconds` for a second one. `error`
    is the largest difference from an exact posterior, or None if no exact one could be found. The
    error in a mean or an sd is measured in the variable's exact sds.
    """

    backend: str
    exact: bool | None = None
    first_seconds: float | None = None
    seconds: float | None = None
    error: float | None = None
    log_evidence_error: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Estimate:
    """What a backend expects all marginals to cost, or its `reason` for declining."""

    backend: str
    seconds: float | None = None
    bytes: int | None = None
    reason: str | None = None


def compare(
    network: Network, targets: Sequence[str], findings: FindingKeywords, settings: Settings
) -> list[Trial]:
    """Put one query to every backend. Each option goes to the backends that have it."""
    usable = list(registry().usable("backend"))
    settings.configure(entry.role_and_class for entry in usable)  # this refuses unknown options
    options = {entry.name: _options_for(entry, settings.options) for entry in usable}
    if DYNAMIC in network.kinds:  # Every backend is given it unrolled.
        over_time = engine_for(network, AUTO, Settings(*settings.core), 1)._over_time
        question = over_time.question_naming(targets, findings, whole=True)
        network, _, targets, findings = over_time.as_unrolled(question)
    targets = targets or list(network)

    if is_diagram(network.kinds):
        engine_for(network, AUTO, Settings(*settings.core), 1)._findings(findings)  # for its note

    trials = []
    with muted():
        try:
            engine = engine_for(network, AUTO, Settings(*settings.core), queries=1)
            reference = engine.query(targets, **findings)
        except DeclinedError:
            reference = None
        for entry in registry().entries("backend"):
            progress.report(f"running {entry.name}")
            its_settings = Settings(*settings.core, options.get(entry.name, {}))
            try:
                trial = _run_trial(network, entry.name, its_settings, targets, findings, reference)
            except BnframeError as refusal:
                trial = Trial(entry.name, reason=str(refusal))
            trials.append(trial)
    return trials


def costs(network: Network, settings: Settings) -> list[Estimate]:
    """Ask every backend what all marginals would cost, and run none.

    One that is asked only about the discrete part of a hybrid network gives the cost of that part.
    That of an influence diagram is for its chance variables, whatever is decided.
    """
    usable = list(registry().usable("backend"))
    backends = settings.configure(entry.role_and_class for entry in usable)
    all_marginals = Query(range(len(network)))

    whole = compact_model(network)
    if is_diagram(whole.kinds):
        whole = at_random(whole)

    estimates = []
    for entry, backend in zip(usable, backends):
        try:
            model = _model_shown_to(entry, whole, all_marginals, settings)
            request = Preparation(model, 1, 0, all_marginals, *settings.core)
            cost = estimate_cost(entry, backend, request)
        except BnframeError as refusal:
            estimates.append(Estimate(entry.name, reason=str(refusal)))
            continue
        if cost is None:
            estimates.append(Estimate(entry.name, reason="gives no estimate"))
        else:
            estimates.append(Estimate(entry.name, cost.seconds, cost.bytes))
    return estimates


def _model_shown_to(entry: Entry, model: Model, query: Query, settings: Settings) -> Model:
    """The model as a backend gets it for a query: whole, or with only its discrete variables."""
    if model.kinds <= DISCRETE_KINDS:
        return model
    dispatcher = dispatcher_for(model, entry.name, Settings(*settings.core))
    if not isinstance(dispatcher, HybridDispatcher):
        return dispatcher.model
    dispatcher.check_can_condition(query)
    return discrete_part(dispatcher.model)


def _options_for(entry: Entry, options: Mapping[str, object]) -> dict[str, object]:
    """Those of the options that a backend has. A key may have a prefix, and dashes."""
    declared = options_of(entry.component)
    found = {}
    for key, value in options.items():
        name = key.replace("-", "_").rpartition(".")[2]
        if name in declared:
            found[key] = value
    return found


def _run_trial(
    network: Network,
    backend: str,
    settings: Settings,
    targets: Sequence[str],
    findings: FindingKeywords,
    reference: Answer | None,
) -> Trial:
    start = time.perf_counter()
    engine = engine_for(network, backend, settings, queries=2)
    answer = engine.query(targets, **findings)
    middle = time.perf_counter()
    engine.query(targets, **findings)
    end = time.perf_counter()

    error = log_evidence_error = None
    if reference is not None and reference.exact:
        error = _largest_error(answer, reference)
        log_evidence_error = abs(answer.log_evidence - reference.log_evidence)
    return Trial(backend, answer.exact, middle - start, end - middle, error, log_evidence_error)


def _largest_error(answer: Answer, reference: Answer) -> float:
    errors = []
    for name, exact in reference.items():
        found = answer[name]
        if isinstance(exact, Mixture):
            unit = exact.sd or abs(exact.mean) or 1
            errors += [abs(found.mean - exact.mean) / unit, abs(found.sd - exact.sd) / unit]
        else:
            errors += [abs(found[state] - exact[state]) for state in exact]
    return max(errors, default=0.0)
