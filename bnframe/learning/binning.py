"""Cuts a numeric column into intervals, given its distinct values in order and their weights."""

from __future__ import annotations

import math

import numpy as np

from bnframe.core.tables import Array


def quantile_cuts(weights: Array, bins: int) -> list[int]:
    """The places at which a new interval starts, for intervals of about equal weight."""
    cumulative, cuts = np.cumsum(weights), [0]
    for left in range(min(bins, len(weights)), 1, -1):
        # The share is worked out afresh, so that one very common value uses up only one interval.
        done = cumulative[cuts[-1] - 1] if cuts[-1] else 0
        gaps = np.abs(cumulative[cuts[-1] : -1] - done - (cumulative[-1] - done) / left)
        if len(gaps):
            cuts.append(cuts[-1] + int(gaps.argmin()) + 1)
    return cuts[1:]


def mdl_cuts(counts: Array) -> list[int]:
    """The same from counts by value and class, by Fayyad and Irani's criterion (1993)."""
    cuts, pending = [], [(0, len(counts))]
    while pending:
        start, stop = pending.pop()
        cumulative = counts[start:stop].cumsum(0)
        if stop - start < 2 or (size := cumulative[-1].sum()) <= 1:
            continue
        whole, lefts = cumulative[-1], cumulative[:-1]
        rights = np.maximum(whole - lefts, 0)
        remaining = (lefts.sum(1) * _entropy(lefts) + rights.sum(1) * _entropy(rights)) / size
        best = int(remaining.argmin())
        sides = np.stack([whole, lefts[best], rights[best]])
        classes = np.count_nonzero(sides, 1)
        entropy = _entropy(sides)
        delta = math.log2(3 ** int(classes[0]) - 2) - (classes * entropy) @ [1, -1, -1]
        if entropy[0] - remaining[best] > (math.log2(size - 1) + delta) / size:
            cuts.append(start + best + 1)
            pending += [(start, cuts[-1]), (cuts[-1], stop)]
    return sorted(cuts)


def edges_at(values: Array, cuts: list[int]) -> list[float]:
    """Interval edges for these cuts, each the roundest number that falls in its gap."""
    inner = (_roundest(float(values[cut - 1]), float(values[cut])) for cut in cuts)
    return [-math.inf, *(edge for edge in inner if math.isfinite(edge)), math.inf]


def _roundest(below: float, above: float) -> float:
    rounded = (float(f"{below / 2 + above / 2:.{digits}g}") for digits in range(1, 18))
    return next((number for number in rounded if below < number <= above), above)


def _entropy(counts: Array) -> Array:
    shares = counts / np.maximum(counts.sum(-1, keepdims=True), 1e-300)
    entropy: Array = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(-1)
    return entropy
