"""Calls a test of independence, and checks what it returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from bnframe.core.errors import DeclinedError, PluginError
from bnframe.core.gaussians import Gaussian
from bnframe.core.tables import Array
from bnframe.hooks.registry import Entry
from bnframe.hooks.tasks import Rows
from bnframe.kinds.admission import declared_kinds


class ConfiguredTest:
    """Implements `IndependenceTest`. An outside test's faults are named as its own."""

    def __init__(self, entry: Entry, component: Any) -> None:
        self.entry = entry
        self.component = component
        self.was_used = False

    def test(self, counts: Array, /) -> tuple[float, float]:
        self.was_used = True
        if self.entry.built_in:
            return self.component.test(counts)  # type: ignore[no-any-return]
        with self.entry.catching_crashes():
            return self._checked(self.component.test(counts))

    def test_numbers(
        self, rows: Rows, scopes: Sequence[Sequence[int]], /
    ) -> list[tuple[float, float] | None]:
        if Gaussian.kind not in declared_kinds(self.component):
            raise DeclinedError(
                f"the test {self.entry.name} does not take continuous variables; leave out `test`"
            )
        self.was_used = True
        with self.entry.catching_crashes():
            outcomes = list(self.component.test_numbers(rows, scopes))
            if len(outcomes) != len(scopes):
                raise PluginError(f"{self.entry} must return one result for each scope")
            return [None if outcome is None else self._checked(outcome) for outcome in outcomes]

    def _checked(self, outcome: Any) -> tuple[float, float]:
        is_pair = isinstance(outcome, Sequence) and len(outcome) == 2
        if not (is_pair and 0 <= outcome[0] <= 1 and not math.isnan(outcome[1])):
            raise PluginError(
                f"{self.entry} must return a p-value and a statistic, not {outcome!r:.60}"
            )
        return float(outcome[0]), float(outcome[1])
