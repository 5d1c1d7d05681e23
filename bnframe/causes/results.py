"""What `effect` returns, and the naming of its figures."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.results import Result
from bnframe.core.rounding import rounded
from bnframe.core.tables import Array

DEFAULT_RESAMPLES = 500
DEFAULT_CONFIDENCE = 0.95
QUARTILES = (0.25, 0.5, 0.75)

Figures: TypeAlias = Array
"""A row for each value of the cause, with the outcome's probabilities or its mean; or one slope."""

_ByValue: TypeAlias = Mapping[str, Mapping[str, float] | None]


@dataclass(frozen=True)
class Effect(Result):
    """What setting one variable does to another. If it is not identifiable, it has no number.

    Attributes:
        cause: The variable that is set.
        outcome: The variable that is watched.
        identifiable: Whether the observed variables settle the effect.
        adjustment_sets: The minimal sets of observed variables that block every back-door path.
            One that is empty says that no adjustment is needed.
        formula: The effect in terms of the observed distribution, as plain text.
        sentences: What the graph says about the effect, in words.
        outcomes: For each state of the cause, the outcome's probabilities or its `mean` when the
            cause is set to that. A state has None if the tables or the rows cannot tell. A
            continuous cause that has no single slope is set to its quartiles.
        observed: The same when the cause is only seen to be in that state.
        reference: The state with which the others are compared: one such as "no", or the first.
        differences: For each other state, its `outcomes` less those of the reference.
        slope: For two numbers, how far the outcome's mean moves for each unit of the cause.
        observed_slope: That of the straight line that best predicts the outcome from the cause.
        intervals: The two ends of a bootstrap interval, or of a credible one, for each number.
            They are under the keys `outcomes` and `differences`, or `slope`.
        ranges: If learning left arcs of the cause undecided, the least and the greatest of each
            number over the equivalent networks, under the same keys.
        standard_errors: If a backend sampled, those of the `outcomes` or the `slope`.
        rows: The number of rows behind an estimate, or their weight.
    """

    cause: str
    outcome: str
    identifiable: bool
    adjustment_sets: Sequence[Sequence[str]]
    formula: str | None
    sentences: Sequence[str]
    outcomes: _ByValue | None = None
    observed: _ByValue | None = None
    reference: str | None = None
    differences: _ByValue | None = None
    slope: float | None = None
    observed_slope: float | None = None
    intervals: Mapping[str, Any] | None = None
    ranges: Mapping[str, Any] | None = None
    standard_errors: Mapping[str, Any] | None = None
    rows: float | None = None


def quartiles_as_values(quartiles: Array, sd: float) -> list[float]:
    """The values to which a continuous cause is set, which are rounded so that they can be read."""
    return list(dict.fromkeys(float(rounded(each, sd)) for each in quartiles.tolist()))


def with_differences(figures: Figures, reference: int) -> Array:
    """The figures, and below them each row's difference from that of the reference."""
    return np.vstack([figures, figures - figures[reference]])


@dataclass(frozen=True)
class Labels:
    """The names of the rows and columns of some figures. A slope has no `values`."""

    values: Sequence[str] | None
    columns: Sequence[str]
    reference: int

    def named(self, array: Array) -> dict[str, Any]:
        """Figures, with any differences, under their keys. A third axis holds pairs of ends."""
        if self.values is None:
            return {"slope": _plain(array[0, 0])}
        parts = {}
        for key, start in (("outcomes", 0), ("differences", len(self.values))):
            if start < len(array):
                parts[key] = dict(zip(self.values, map(self._row, array[start:])))
        if "differences" in parts:
            del parts["differences"][self.values[self.reference]]
        return parts

    def _row(self, row: Array) -> dict[str, Any] | None:
        return None if np.isnan(row).any() else dict(zip(self.columns, map(_plain, row)))


def _plain(figure: Any) -> Any:
    if math.isnan(np.sum(figure)):
        return None
    return tuple(figure.tolist()) if np.ndim(figure) else float(figure)
