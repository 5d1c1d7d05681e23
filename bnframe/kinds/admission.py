"""Admission: the one place where a network is passed on to a component, lowered, or declined.

A component lists the kinds of distribution that it takes in its attribute `kinds`. One that has
none takes full tables only, and so never meets a kind that was added after it was written.
"""

from __future__ import annotations

from typing import Any

from bnframe.core.distributions import (
    DIAGRAM_KINDS,
    DISCRETE_KINDS,
    KINDS,
    check_full_tables_fit,
    full_table,
    kind_of,
)
from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError, TooLargeError, listing, warn
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model
from bnframe.core.slices import DYNAMIC
from bnframe.core.tables import DENSE, labelled_table
from bnframe.hooks.registry import Entry, registry
from bnframe.kinds.continuous import linear_gaussians

_LOWERED_TO = {NoisyMax.kind: DENSE}
"""What each kind can be turned into. Any other is declined where it is not taken."""


def declared_kinds(component: Any) -> frozenset[str]:
    """The kinds that a component takes."""
    kinds = getattr(component, "kinds", None)
    # A plugin that is older than kinds may use this name for something of its own.
    if isinstance(kinds, set | frozenset | list | tuple) and any(kind in kinds for kind in KINDS):
        return frozenset(kinds)
    return frozenset({DENSE})


def admit_model(model: Model, entry: Entry, backend: Any) -> Any:
    """A backend that takes this model: the one given, or that one behind a lowering to tables."""
    kinds = declared_kinds(backend)
    if model.kinds <= kinds:
        return backend
    _check_can_be_lowered(model, entry, kinds)
    from bnframe.kinds.lowering_backend import LoweringBackend  # which few commands need

    return LoweringBackend(backend)


def needs_conditioning(model: Model, backend: Any) -> bool:
    """Whether a backend is to be asked only about the discrete part of a model with numbers.

    That serves any exact backend. Others get the model through `admit_model`, or are declined.
    """
    takes_numbers = model.kinds - DISCRETE_KINDS <= declared_kinds(backend)
    return "exact" in backend.capabilities and not takes_numbers


def admit_network(network: Network, entry: Entry, component: Any) -> Network:
    """The network as an exporter or a learner takes it.

    Where need be, linear equations become Gaussians and gates become full tables. Neither changes
    a probability, so each gets a warning and is not a loss.
    """
    kinds = declared_kinds(component)
    if network.kinds <= kinds:
        return network
    if DYNAMIC in network.kinds - kinds:
        raise DeclinedError(
            f"{entry.name} cannot hold a dynamic network{what_would_work(network.kinds, entry)}, "
            "or write so many steps of it, with `unroll(N)`"
        )
    admitted = network
    recognised = {} if Equation.kind in kinds else linear_gaussians(network)
    if recognised:
        admitted = network.replace(tables=recognised)
    model = compact_model(admitted)
    _check_can_be_lowered(model, entry, kinds, network.kinds & {DYNAMIC})

    gates = _variables_not_taken(model, kinds)
    if gates:
        try:
            admitted = with_full_tables(admitted)
        except TooLargeError as error:
            problem = f"{entry.name} takes only full tables, and {error}"
            raise TooLargeError(problem + what_would_work(network.kinds, entry)) from None
        warn(f"{entry.name} takes no gates, so it was given the full table of {listing(gates, 4)}")
    if recognised:
        names = listing(recognised, 4)
        warn(f"{entry.name} takes no equations, so it was given the equal Gaussian for {names}")
    return admitted


def with_full_tables(network: Network) -> Network:
    """The network with every gate expanded, or TooLargeError if the tables are past the limits."""
    held = {name: network.distribution(name) for name in network}
    discrete = {name: each for name, each in held.items() if kind_of(each) in DISCRETE_KINDS}
    check_full_tables_fit(discrete)
    tables = {}
    for name, distribution in discrete.items():
        tables[name] = labelled_table(full_table(name, distribution), (), checked=True)
    return network.replace(tables=tables)


def what_would_work(kinds: frozenset[str], entry: Entry) -> str:
    """The end of a message, which names the components in the same role that take these kinds."""
    able = []
    if entry.role == "backend" and not kinds <= DISCRETE_KINDS:
        able.append('`backend="auto"`')
    for other in registry().usable(entry.role):
        if not kinds <= declared_kinds(other.component):
            continue
        if other.role == "backend":
            able.append(f'`backend="{other.name}"`')
        elif other.role == "learner":
            able.append(f'`learner="{other.name}"`')
        elif registry().counterpart(other, "importer"):  # a picture's format would keep no numbers
            able.append(other.name)
    return f"; use {' or '.join(able)}" if able else ""


def _check_can_be_lowered(
    model: Model, entry: Entry, kinds: frozenset[str], marks: frozenset[str] = frozenset()
) -> None:
    """Decline a model that has a kind which neither is one of these, nor can be lowered to one.

    `marks` are the kinds that its network has as a whole, which whatever would work must take too.
    """
    not_taken = _variables_not_taken(model, kinds)
    for name, kind in not_taken.items():
        if kind in DIAGRAM_KINDS and entry.role == "exporter":
            raise DeclinedError(
                f"{entry.name} cannot hold an influence diagram, and {name} is a {kind}"
                f"{what_would_work(model.kinds | marks, entry)}, or write the network that "
                "follows the best policy, with `decide().network`"
            )
    for name, kind in not_taken.items():
        if _LOWERED_TO.get(kind) in kinds:
            continue
        problem = f"{entry.name} does not take the kind {kind}, which {name} has"
        remedy = what_would_work(model.kinds | marks, entry)
        if entry.role == "exporter":
            if Gaussian.kind not in kinds and not model.cardinalities[model.names.index(name)]:
                problem = f"{entry.name} cannot hold the continuous variable {name}"
            elif Gaussian.kind in kinds:
                problem = f"{entry.name} cannot hold the equation of {name}, which is no Gaussian"
            first = "unroll it and " if DYNAMIC in marks else ""
            remedy += f", or {first}cut the numbers into intervals with `save(bins=N)`"
        raise DeclinedError(problem + remedy)


def _variables_not_taken(model: Model, kinds: frozenset[str]) -> dict[str, str]:
    """The name and kind of each variable whose kind is not one of these."""
    kind_by_name = dict(zip(model.names, map(kind_of, model.distributions)))
    return {name: kind for name, kind in kind_by_name.items() if kind not in kinds}
