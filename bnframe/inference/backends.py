"""Finds the backends that a user's choice allows, prepares one, and calls it."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import DeclinedError, PluginError, listing, suggestion
from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model
from bnframe.core.queries import Beliefs, Cost, Preparation, Query
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import Entry, registry
from bnframe.hooks.specifications import CAPABILITIES
from bnframe.kinds.admission import admit_model

AUTO = "auto"

DEFAULT_SAMPLER = "importance"
"""The backend that `auto` turns to when no exact one fits."""

SAMPLER_FOR_NUMBERS = "sampling"
"""The one that it turns to if the network has continuous variables."""

_SECONDS_TO_ESTIMATE_A_VARIABLE = 7e-5

_PURPOSES = {
    "joint": "give joint posteriors",
    "mpe": "find explanations",
    "posterior": "sample from a posterior",
    "expected_counts": "give expected counts",
    "derivatives": "give derivatives",
    "clusters": "give a junction tree",
    "trace": "show its workings",
}

Backends: TypeAlias = Sequence[tuple[Entry, Any]]
"""Backends with their options set, each beside its entry in the registry."""


@dataclass(frozen=True, slots=True)
class PreparedBackend:
    """A backend that is ready for requests about one model."""

    entry: Entry
    capabilities: frozenset[str]
    model: Model
    solver: Any

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def exact(self) -> bool:
        return "exact" in self.capabilities

    def offers(self, method: str) -> bool:
        return method == "marginals" or method in self.capabilities

    def run(self, method: str, argument: Any) -> Any:
        """Call a method of the solver. An outside solver's faults are named as its own."""
        if self.entry.built_in:
            return getattr(self.solver, method)(argument)
        with self.entry.catching_crashes():
            result = getattr(self.solver, method)(argument)
            return self._checked(result, argument) if method == "marginals" else result

    def with_model(self, model: Model) -> PreparedBackend:
        """The same backend for other numbers on the same graph, without planning again."""
        return replace(self, model=model, solver=self.run("with_tables", model))

    def _checked(self, beliefs: object, query: Query) -> Beliefs:
        """An outside solver's posteriors as arrays, once they are seen to be distributions."""
        if not isinstance(beliefs, Beliefs):
            raise PluginError(f"{self.entry} returned {type(beliefs).__name__}, not Beliefs")
        if not math.isfinite(beliefs.log_evidence):
            raise PluginError(
                f"{self.entry} gave log_evidence {beliefs.log_evidence}; for impossible "
                "evidence it must raise ImpossibleEvidenceError"
            )
        marginals = {}
        for target in query.targets:
            if not self.model.cardinalities[target]:
                if not isinstance(beliefs.mixtures.get(target), Mixture):
                    name = self.model.names[target]
                    raise PluginError(f"{self.entry} gave no Mixture for {name}")
                continue
            marginal = marginals[target] = np.asarray(beliefs.marginals.get(target, ()), float)
            has_right_shape = marginal.shape == (self.model.cardinalities[target],)
            if not (
                has_right_shape and marginal.min() >= -1e-12 and abs(marginal.sum() - 1) <= 1e-6
            ):
                raise PluginError(
                    f"{self.entry} gave {marginal.tolist()} for {self.model.names[target]}, "
                    "which is not a distribution over its states"
                )
        errors = beliefs.standard_errors
        if errors is not None:
            errors = {target: np.asarray(errors[target], float) for target in query.targets}
        log_evidence = float(beliefs.log_evidence)
        return replace(
            beliefs, marginals=marginals, standard_errors=errors, log_evidence=log_evidence
        )


def configure_backends(name: str, settings: Settings) -> Backends:
    """The backend of this name or, for `auto`, the exact built-ins and the default sampler."""
    if name == AUTO:
        samplers = (DEFAULT_SAMPLER, SAMPLER_FOR_NUMBERS)  # not imported to learn what they are
        others = [entry for entry in registry().built_ins("backend") if entry.name not in samplers]
        entries = [entry for entry in others if "exact" in entry.component.capabilities]
        if settings.options:  # with none to check, it need not be imported until it is used
            entries.append(registry().find("backend", DEFAULT_SAMPLER))
    else:
        entries = [registry().find("backend", name)]
    with entries[0].catching_crashes():
        return list(zip(entries, settings.configure(entry.role_and_class for entry in entries)))


def default_sampler(backends: Backends) -> tuple[Entry, Any]:
    """The sampler for `auto`, with any options that it was given among these backends."""
    for entry, backend in backends:
        if entry.name == DEFAULT_SAMPLER:
            return entry, backend
    return configure_backends(DEFAULT_SAMPLER, Settings())[0]


def sampler_for_numbers(settings: Settings) -> tuple[Entry, Any]:
    """The sampler for `auto` on continuous variables, with those of the options that it has."""
    known = options_of(registry().find("backend", SAMPLER_FOR_NUMBERS).component)
    options = {}
    for name, value in settings.options.items():
        if name.removeprefix("backend.").replace("-", "_") in known:
            options[name] = value
    return configure_backends(SAMPLER_FOR_NUMBERS, replace(settings, options=options))[0]


def takes_any_graph(capabilities: Collection[str]) -> bool:
    """Whether a built-in backend is exact on any question that fits the memory budget.

    Those that give joints eliminate variables, and so never decline a graph for its loops.
    """
    return "joint" in capabilities


def capabilities_of(entry: Entry, backend: Any) -> frozenset[str]:
    """What a backend declares that it can do, checked for spelling."""
    declared = frozenset(backend.capabilities)
    if not declared <= CAPABILITIES:
        name = min(declared - CAPABILITIES)
        hint = suggestion(name, sorted(CAPABILITIES))
        raise PluginError(f"{entry} declares the unknown capability {name!r}; {hint}")
    return declared


def estimate_cost(entry: Entry, backend: Any, request: Preparation) -> Cost | None:
    """A backend's estimate for a request, if it gives any."""
    admitted = admit_model(request.model, entry, backend)
    with entry.catching_crashes():
        return admitted.cost(request) if hasattr(admitted, "cost") else None


def prepare_backend(entry: Entry, backend: Any, request: Preparation) -> PreparedBackend:
    """Have a backend do the work that its queries share."""
    admitted = admit_model(request.model, entry, backend)
    with entry.catching_crashes():
        # A copy, since a backend may be its own solver and `do` prepares a second network.
        solver = copy.copy(admitted).prepare(request)
    return PreparedBackend(entry, capabilities_of(entry, backend), request.model, solver)


def prepare_cheapest(backends: Backends, method: str, request: Preparation) -> PreparedBackend:
    """Prepare the exact backend with this method that expects to be the fastest, and accepts."""
    able = offering(offering(backends, "exact"), method)
    if len(able) == 1:
        return prepare_backend(*able[0], request)

    # Estimating takes time too, so for one question the search ends at an estimate below that.
    variables = request.model.ancestors(request.query.variables) if request.query else ()
    good_enough = _SECONDS_TO_ESTIMATE_A_VARIABLE * len(variables)
    estimates, refusals = [], []
    for entry, backend in able:
        try:
            cost = estimate_cost(entry, backend, request)
        except DeclinedError as refusal:
            refusals.append((backend, refusal))
            continue
        if cost is not None:
            estimates.append((cost.seconds, entry, backend))
            if cost.seconds < good_enough:
                break

    for _, entry, backend in sorted(estimates, key=lambda estimate: estimate[0]):
        try:
            return prepare_backend(entry, backend, request)
        except DeclinedError as refusal:
            refusals.append((backend, refusal))

    # The reason that the user can act on is the memory budget, and not that there is a loop.
    for backend, reason in refusals:
        if takes_any_graph(backend.capabilities):
            raise reason
    raise refusals[0][1]


def offering(backends: Backends, capability: str) -> Backends:
    """Those of the backends that have a capability. All of them give marginals."""
    if capability == "marginals":
        return backends
    return [pair for pair in backends if capability in capabilities_of(*pair)]


def not_offered(name: str, method: str) -> DeclinedError:
    """The error for a backend that lacks a method, which names the built-ins that have it."""
    able = [entry.name for entry, _ in offering(configure_backends(AUTO, Settings()), method)]
    return DeclinedError(f"{name} cannot {_PURPOSES[method]}; {listing(able)} can")
