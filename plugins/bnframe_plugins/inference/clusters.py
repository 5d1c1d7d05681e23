"""Merges variables into meganodes: the shape of a junction tree, from an elimination order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bnframe_plugins.inference.planning import Plan

_OVERHEAD = 200  # cells that cost as much as the numpy calls for one more cluster
_MAX_OWN = 256  # joint states of a cluster's own variables
_LARGE = 4096  # cells; each child of a cluster this large costs real time
_HOSTS = 32  # siblings to try, so that a hub's children stay linear work


@dataclass(eq=False, slots=True)
class Cluster:
    """Some variables of its own, and the separator that it shares with its parent."""

    own: list[int]
    separator: tuple[int, ...]
    height: int
    """The joint states of its own variables."""
    width: int
    """The joint states of its separator."""
    children: list[Cluster] = field(default_factory=list)

    @property
    def cells(self) -> int:
        return self.height * self.width


def clusters(plan: Plan, sizes: Sequence[int]) -> list[Cluster]:
    """The clusters of a junction forest, children first. All variables are in elimination order."""
    waiting: dict[int | None, list[Cluster]] = {}
    for variable, separator in plan.separators.items():
        width = math.prod(sizes[other] for other in separator)
        cluster = Cluster([variable], separator, sizes[variable], width)
        for child in sorted(waiting.pop(variable, ()), key=lambda c: -len(c.separator)):
            merged = child.height * cluster.cells
            worthwhile = merged <= child.cells + cluster.cells + _OVERHEAD
            if worthwhile and child.height * cluster.height <= _MAX_OWN:
                cluster.own += child.own
                cluster.height *= child.height
                cluster.children += child.children
            else:
                cluster.children.append(child)
        waiting.setdefault(separator[0] if separator else None, []).append(cluster)

    position = {variable: place for place, variable in enumerate(plan.separators)}
    found = waiting.get(None, [])
    for cluster in found:  # which grows, parents first
        cluster.own.sort(key=position.__getitem__)
        if cluster.cells > _LARGE:
            _delegate(cluster)
        found += cluster.children
    return found[::-1]


def _delegate(cluster: Cluster) -> None:
    """Hang children under a smaller sibling that has all their separator."""
    kept: list[Cluster] = []
    for child in sorted(cluster.children, key=lambda c: -c.width):
        needed = set(child.separator)
        hosts = [c for c in kept[-_HOSTS:] if c.cells < cluster.cells and needed <= {*c.separator}]
        (min(hosts, key=lambda c: c.cells).children if hosts else kept).append(child)
    cluster.children = kept
