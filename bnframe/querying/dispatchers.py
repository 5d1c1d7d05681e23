"""The dispatcher for a network of any kinds."""

from __future__ import annotations

from bnframe.core.distributions import is_diagram
from bnframe.core.network import Network, compact_model
from bnframe.hooks.options import Settings
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.hybrid import dispatcher_for


def dispatcher_of(network: Network, backend: str, settings: Settings, queries: int) -> Dispatcher:
    """One that will prepare for about so many queries. A dynamic network's has its first slices."""
    if is_diagram(network.kinds):
        from bnframe.decisions.dispatch import DiagramDispatcher

        return DiagramDispatcher(network, backend, settings, queries)
    return dispatcher_for(compact_model(network), backend, settings, queries)
