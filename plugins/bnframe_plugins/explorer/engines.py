"""A network's engines, one for each backend, and which beliefs the findings can move."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import bnframe
from bnframe import Answer, DeclinedError, Engine, Network
from bnframe_plugins.explorer.decisions import names_of_kind
from bnframe_plugins.explorer.listening import heard_warnings


class Engines:
    """Prepares each backend when it is first asked for. The others need not wait meanwhile.

    With `keeps` off, a query is answered without preparing, which is quicker for a network that is
    about to be edited again.
    """

    def __init__(self, network: Network, max_memory: str, keeps: bool) -> None:
        self.network = network
        self._max_memory = max_memory
        self._keeps = keeps or "utility" in network.kinds
        self._engines: dict[str, Engine] = {}
        self._priors: dict[str, Answer] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def prepared(self, backend: str) -> Engine:
        """The engine of a backend."""
        with self._locks[backend]:
            if backend not in self._engines:
                engine = bnframe.prepare(self.network, backend, max_memory=self._max_memory)
                self._engines[backend] = engine
        return self._engines[backend]

    def query(self, backend: str, **findings: Any) -> Answer:
        """Every variable's posterior."""
        if self._keeps:
            return self.prepared(backend).query(**findings)
        return bnframe.query(self.network, backend=backend, max_memory=self._max_memory, **findings)

    def prior(self, backend: str) -> Answer:
        """Every variable's distribution with no findings."""
        if backend not in self._priors:
            with heard_warnings():
                try:
                    self._priors[backend] = self.query(backend)
                except DeclinedError:  # It may still answer under findings.
                    self._priors[backend] = self.query("auto")
        return self._priors[backend]


def names_on_cards(network: Network) -> dict[str, str]:
    """What each variable's card calls it. Where cards share a label, the name is added."""
    shown = {name: variable.label or name for name, variable in network.items()}
    counts = Counter(shown.values())
    for name, label in shown.items():
        if counts[label] > 1 and label != name:
            shown[name] = f"{label} ({name})"
    are_distinct = len(set(shown.values())) == len(shown)
    return shown if are_distinct else {name: name for name in network}


def unmoved(network: Network, observed: Collection[str], intervened: Collection[str]) -> list[bool]:
    """For each variable, whether the graph shows that the findings leave it at its prior.

    An observation moves only what shares an ancestor with it, once the arcs into the interventions
    are cut. An intervention moves only its descendants. A policy may follow any finding.
    """
    import networkx

    graph = networkx.DiGraph([arc for arc in network.arcs if arc[1] not in intervened])
    graph.add_nodes_from(network)
    sources = set(intervened)
    if observed or intervened:
        sources.update(names_of_kind(network, "decision"))
    for layer in networkx.bfs_layers(
        graph.reverse(copy=False), [name for name in observed if name in network]
    ):
        sources.update(layer)
    moved = set()
    for layer in networkx.bfs_layers(graph, [name for name in sources if name in network]):
        moved.update(layer)
    return [name not in moved for name in network]
