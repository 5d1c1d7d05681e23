"""The one gate: a network is passed on to a component, lowered for it, or declined.

A component lists the kinds of distribution that it takes in its attribute `kinds`. One that has
none takes full tables only, and so never meets a kind that was added after it was written.
"""

from __future__ import annotations

from typing import Any

from bnframe.core.distributions import KINDS, kind_of
from bnframe.core.errors import DeclinedError, TooLargeError, listing, warn
from bnframe.core.model import Model
from bnframe.core.network import Network, compact_model, full_tables
from bnframe.core.tables import DENSE, labelled_table
from bnframe.hooks.registry import Entry, registry
from bnframe.kinds.lowering_backend import LoweringBackend


def declared_kinds(component: Any) -> frozenset[str]:
    """The kinds that a component takes. An attribute that lists no kind means something else."""
    kinds = getattr(component, "kinds", None)
    if isinstance(kinds, set | frozenset | list | tuple) and any(kind in kinds for kind in KINDS):
        return frozenset(kinds)
    return frozenset({DENSE})


def admit_model(model: Model, entry: Entry, backend: Any) -> Any:
    """A backend that takes this model: the one given, or that one behind a lowering to tables."""
    kinds = declared_kinds(backend)
    if model.kinds <= kinds:
        return backend
    _check_takes_tables(model, entry, kinds)
    return LoweringBackend(backend)


def admit_network(network: Network, entry: Entry, component: Any) -> Network:
    """The network as an exporter or a learner takes it: as it is, or with full tables."""
    kinds = declared_kinds(component)
    if network.kinds <= kinds:
        return network
    model = compact_model(network)
    _check_takes_tables(model, entry, kinds)
    try:
        tables = dict(zip(network, full_tables(network)))
    except TooLargeError as error:
        remedy = _what_would_work(network.kinds, entry)
        raise TooLargeError(f"{entry.name} takes only full tables, and {error}{remedy}") from None

    expanded = {}
    for name in _variables_not_taken(model, kinds):
        expanded[name] = labelled_table(tables[name], (), checked=True)
    warn(f"{entry.name} takes no gates, so it was given the full table of {listing(expanded, 4)}")
    return network.replace(tables=expanded)


def _check_takes_tables(model: Model, entry: Entry, kinds: frozenset[str]) -> None:
    """Decline a network for a component that takes no tables, since nothing lowers to its kinds."""
    if DENSE not in kinds:
        name, kind = next(iter(_variables_not_taken(model, kinds).items()))
        raise DeclinedError(
            f"{entry.name} does not take the kind {kind}, which {name} has"
            f"{_what_would_work(model.kinds, entry)}"
        )


def _variables_not_taken(model: Model, kinds: frozenset[str]) -> dict[str, str]:
    """The name and kind of each variable whose kind is not one of these."""
    kind_by_name = dict(zip(model.names, map(kind_of, model.distributions)))
    return {name: kind for name, kind in kind_by_name.items() if kind not in kinds}


def _what_would_work(kinds: frozenset[str], entry: Entry) -> str:
    """The end of a message, which names the components in the same role that take these kinds."""
    able = []
    for other in registry().usable(entry.role):
        # A format that cannot be read back, such as a picture's, would not keep the numbers.
        is_one_way = other.role == "exporter" and registry().counterpart(other, "importer") is None
        if kinds <= declared_kinds(other.component) and not is_one_way:
            able.append(other.name)
    return f"; use {' or '.join(able)}" if able else ""
