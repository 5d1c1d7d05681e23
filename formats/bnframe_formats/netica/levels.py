"""Converts between the `levels` of a continuous node and the `edges` of a variable.

Edges rise strictly. Levels may fall instead, and two equal levels make an interval of one point.
In both, an interval includes its smaller end.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence


def are_falling(levels: Sequence[float]) -> bool:
    steps = itertools.pairwise(levels)
    return all(first >= second for first, second in steps) and levels[0] > levels[-1]


def to_edges(levels: Sequence[float]) -> list[float]:
    """The edges for rising levels. A point ends at the next float, so it holds just one number."""
    edges = [levels[0]]
    for previous, level in itertools.pairwise(levels):
        edges.append(math.nextafter(level, math.inf) if level == previous else level)
    return edges


def from_edges(edges: Sequence[float]) -> list[float]:
    """The levels that give these edges, with a point written as Netica writes it."""
    levels = [edges[0]]
    for edge in edges[1:]:
        is_point = edge == math.nextafter(levels[-1], math.inf)
        levels.append(levels[-1] if is_point else edge)
    return levels
