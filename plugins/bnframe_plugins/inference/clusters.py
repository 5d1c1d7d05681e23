"""The shape of a junction tree, made from an elimination order.

When a variable is eliminated, it and its neighbours form a cluster. Those neighbours are the
cluster's separator. Its parent is the cluster of whichever of them is eliminated first, which
contains them all. A cluster with an empty separator is a root, so a network in several parts gives
a forest.

The variables of a cluster that are not in its separator are its residual. Every variable is in the
residual of exactly one cluster.

Two changes then make propagation faster and keep the tree a junction tree: small clusters are
merged with their parents, and a large cluster passes some of its children on to its other children.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bnframe_plugins.inference.planning import Plan

# The numpy calls for one more cluster take as long as the arithmetic on this many cells.
_OVERHEAD_CELLS = 200

# Merging stops before a residual has more joint states than this.
_MAX_RESIDUAL_SIZE = 256

# In a cluster with more cells than this, each child's message takes noticeable time.
_LARGE_CELLS = 4096

# How many siblings to try as a new parent. The limit keeps the work linear in their number.
_SIBLINGS_TO_TRY = 32


@dataclass(eq=False, slots=True)
class Cluster:
    """A node of a junction tree.

    Attributes:
        residual: The variables that it does not share with its parent, in elimination order.
        separator: The variables that it shares with its parent, in elimination order.
        residual_size: The number of joint states of the residual.
        separator_size: The number of joint states of the separator.
        children: The clusters that send it a message on the way to the root.
    """

    residual: list[int]
    separator: tuple[int, ...]
    residual_size: int
    separator_size: int
    children: list[Cluster] = field(default_factory=list)

    @property
    def cells(self) -> int:
        """The size of the cluster's potential."""
        return self.residual_size * self.separator_size


def build_clusters(plan: Plan, sizes: Sequence[int], tuned: bool = True) -> list[Cluster]:
    """The clusters of a junction forest, children first. `sizes` counts each variable's states.

    Unless they are `tuned` by those two changes, they are the maximal cliques, as in a textbook.
    """
    roots = []
    children_of: dict[int, list[Cluster]] = {}  # By the variable whose cluster is their parent.
    for variable, separator in plan.separators.items():
        separator_size = math.prod(sizes[other] for other in separator)
        cluster = Cluster([variable], separator, sizes[variable], separator_size)
        children = children_of.pop(variable, [])
        # The more variables a child shares with the cluster, the less it costs to merge them.
        children.sort(key=lambda child: -len(child.separator))
        for child in children:
            if _is_worth_merging(cluster, child) if tuned else _is_within(cluster, child):
                _merge(cluster, child)
            else:
                cluster.children.append(child)
        if separator:
            children_of.setdefault(separator[0], []).append(cluster)
        else:
            roots.append(cluster)

    position = {variable: place for place, variable in enumerate(plan.separators)}
    parents_first = roots
    for cluster in parents_first:  # The list grows as the loop runs.
        cluster.residual.sort(key=position.__getitem__)
        if tuned and cluster.cells > _LARGE_CELLS:
            _move_children_under_siblings(cluster)
        parents_first += cluster.children
    return parents_first[::-1]


def _is_within(parent: Cluster, child: Cluster) -> bool:
    """Whether a child has all the variables of its parent."""
    return len(child.separator) == len(parent.residual) + len(parent.separator)


def _is_worth_merging(parent: Cluster, child: Cluster) -> bool:
    """Whether one cluster costs no more than the two."""
    cells_if_merged = child.residual_size * parent.cells
    cells_if_apart = child.cells + parent.cells + _OVERHEAD_CELLS
    residual_size = child.residual_size * parent.residual_size
    return cells_if_merged <= cells_if_apart and residual_size <= _MAX_RESIDUAL_SIZE


def _merge(parent: Cluster, child: Cluster) -> None:
    parent.residual += child.residual
    parent.residual_size *= child.residual_size
    parent.children += child.children


def _move_children_under_siblings(parent: Cluster) -> None:
    """Move each child, if possible, under a sibling whose separator contains its own.

    Its message is then multiplied into the sibling's potential, which is smaller than the parent's.
    """
    staying: list[Cluster] = []
    for child in sorted(parent.children, key=lambda child: -child.separator_size):
        separator = set(child.separator)
        candidates = []
        for sibling in staying[-_SIBLINGS_TO_TRY:]:
            if sibling.cells < parent.cells and separator.issubset(sibling.separator):
                candidates.append(sibling)
        if candidates:
            smallest = min(candidates, key=lambda sibling: sibling.cells)
            smallest.children.append(child)
        else:
            staying.append(child)
    parent.children = staying
