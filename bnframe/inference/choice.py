"""Which backend answers: the one named, or for `auto` the cheapest built-in that can."""

from __future__ import annotations

import copy
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from bnframe.core.errors import DeclinedError, PluginError, listing, suggestion
from bnframe.core.queries import Cost, Preparation
from bnframe.hooks.options import Settings
from bnframe.hooks.protocols import CAPABILITIES
from bnframe.hooks.registry import Entry, registry
from bnframe.inference.guard import Guarded

AUTO = "auto"

_AUTO_NAMES = ("polytree", "clustering", "cutset", "circuit", "importance")
"""Of the other built-ins, one has errors that are unknown and one has larger errors."""

_PURPOSES = {
    "marginals": "give posteriors",
    "joint": "give joint posteriors",
    "mpe": "find explanations",
    "posterior": "sample from a posterior",
    "expected_counts": "give expected counts",
    "derivatives": "give derivatives",
}


@dataclass(frozen=True)
class Candidate:
    """A backend with its options set."""

    entry: Entry
    backend: Any

    @property
    def capabilities(self) -> Collection[str]:
        declared: Collection[str] = self.backend.capabilities
        for name in sorted(set(declared) - CAPABILITIES):
            hint = suggestion(name, sorted(CAPABILITIES))
            raise PluginError(f"{self.entry} declares the unknown capability {name!r}; {hint}")
        return declared

    def offers(self, method: str) -> bool:
        return method == "marginals" or method in self.capabilities

    def cost(self, request: Preparation) -> Cost | None:
        """The backend's estimate, if it gives any."""
        with self.entry.blamed():
            return self.backend.cost(request) if hasattr(self.backend, "cost") else None

    def prepare(self, request: Preparation) -> Prepared:
        with self.entry.blamed():
            # A copy, since a backend may be its own solver and `do` prepares a second network.
            solver = copy.copy(self.backend).prepare(request)
        if not self.entry.built_in:
            solver = Guarded(solver, self.entry, request.model)
        return Prepared(self.entry.name, solver, frozenset(self.capabilities))


@dataclass(frozen=True, slots=True)
class Prepared:
    """A solver, with its backend's name and capabilities."""

    name: str
    solver: Any
    capabilities: frozenset[str]


class Choice:
    """The backends that a user's choice allows."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings
        entries = [registry().find("backend", n) for n in (_AUTO_NAMES if name == AUTO else [name])]
        with entries[0].blamed():
            backends = settings.configure(entry.part for entry in entries)
        self.candidates = [Candidate(*pair) for pair in zip(entries, backends)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Choice, (self.name, self.settings)

    def exact(self, method: str, request: Preparation) -> Prepared:
        """The backend named, or else the cheapest exact one that accepts, prepared."""
        able = [candidate for candidate in self.candidates if candidate.offers(method)]
        if not able:
            others = (c.entry.name for c in Choice(AUTO, Settings()).candidates if c.offers(method))
            raise DeclinedError(f"{self.name} cannot {_PURPOSES[method]}; {listing(others)} can")
        if self.name != AUTO:
            return able[0].prepare(request)
        costs, refusals = [], {}
        for candidate in able:
            try:
                if "exact" in candidate.capabilities and (cost := candidate.cost(request)):
                    costs.append((cost.seconds, candidate))
            except DeclinedError as refusal:
                refusals[candidate.entry.name] = refusal
        for _, candidate in sorted(costs, key=lambda pair: pair[0]):
            try:
                return candidate.prepare(request)
            except DeclinedError as refusal:
                refusals[candidate.entry.name] = refusal
        raise refusals.get("clustering") or refusals["circuit"]

    def approximate(self, request: Preparation) -> Prepared:
        """The sampler that `auto` turns to when nothing exact fits."""
        return self.candidates[-1].prepare(request)
