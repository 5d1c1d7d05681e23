"""A layered drawing of a large graph, in time that grows with its size (Sugiyama and others, 1981).

Graphviz gives each arc a node in every layer that it passes, and places all those by the network
simplex method. That is tidier, but its time grows with the square of their number. Here arcs are
straight, so only the variables need places:

1. Put each variable in a layer below those of its parents.
2. Order each layer as a walk through the graph meets it, which keeps neighbours together.
3. Sweep down and up through the layers, and move each variable towards the barycentre of its
   neighbours, as far as the others in its layer leave room.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnframe.core.graphs import children_of, topological_order
from bnframe.core.tables import Array

_SWEEPS = 8  # in each direction

_Adjacency = Sequence[Sequence[int]]


def layered_centres(parents: _Adjacency, sizes: Array) -> Array:
    """Centres for boxes of these widths and heights, so that none overlap and arcs point down."""
    children = children_of(parents)
    neighbours = [(*above, *below) for above, below in zip(parents, children)]
    depths = _depths(parents, children)
    layers: list[list[int]] = [[] for _ in range(max(depths) + 1)]
    for variable in _depth_first(neighbours):
        layers[depths[variable]].append(variable)

    widths = sizes[:, 0].tolist()
    across = [0.0] * len(parents)
    for layer in layers:
        _place(layer, across, widths)
    # A neighbour with many arcs is far from most of them in any case, so it pulls less.
    pulls = [1 / max(len(own), 1) for own in neighbours]
    for layer in [*layers, *reversed(layers)] * _SWEEPS:
        for variable in layer:
            if own := neighbours[variable]:
                moment = sum([pulls[other] * across[other] for other in own])
                across[variable] = moment / sum([pulls[other] for other in own])
        layer.sort(key=across.__getitem__)
        _place(layer, across, widths)

    heights = np.array([sizes[layer, 1].max() for layer in layers])
    middles = heights.cumsum() - heights / 2
    # Layers are staggered like bricks, so that an arc which skips one is not hidden by a chain.
    stagger = np.mod(depths, 2) * np.median(widths) / 2
    return np.column_stack([across + stagger, middles[depths]])


def _depths(parents: _Adjacency, children: _Adjacency) -> list[int]:
    """Each variable's layer: the highest that it can have, unless a lower one shortens its arcs."""
    order = topological_order(parents)
    depths = [0] * len(parents)
    for variable in order:
        depths[variable] = 1 + max([depths[parent] for parent in parents[variable]], default=-1)
    for variable in reversed(order):
        if len(children[variable]) > len(parents[variable]):
            depths[variable] = min([depths[child] for child in children[variable]]) - 1
    return depths


def _depth_first(neighbours: _Adjacency) -> list[int]:
    """The variables in the order of a walk that goes to the neighbour with fewest arcs first."""
    met: dict[int, None] = {}
    stack = list(reversed(range(len(neighbours))))
    while stack:
        variable = stack.pop()
        if variable not in met:
            met[variable] = None
            stack += sorted(neighbours[variable], key=lambda v: len(neighbours[v]), reverse=True)
    return list(met)


def _place(layer: list[int], across: list[float], widths: list[float]) -> None:
    """Move a layer's boxes apart in their order, with the least sum of squared shifts.

    Less the widths of the boxes before it, each place must be no smaller than the last. That is
    isotonic regression, which is solved by pooling adjacent violators.
    """
    offsets = []
    filled = 0.0
    pools: list[tuple[float, int]] = []  # the mean and the count of each run of boxes that touch
    for variable in layer:
        offsets.append(filled + widths[variable] / 2)
        filled += widths[variable]
        mean, count = across[variable] - offsets[-1], 1
        while pools and pools[-1][0] > mean:
            other_mean, other_count = pools.pop()
            mean = (mean * count + other_mean * other_count) / (count + other_count)
            count += other_count
        pools.append((mean, count))

    shifts = [mean for mean, count in pools for _ in range(count)]
    for variable, offset, shift in zip(layer, offsets, shifts):
        across[variable] = offset + shift
