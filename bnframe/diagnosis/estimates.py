"""Lets an analysis make many queries, and warn only once if their answers are estimates."""

from __future__ import annotations

from collections.abc import Iterable

from bnframe.core.errors import warn
from bnframe.core.queries import Beliefs
from bnframe.inference.posterior import Posterior


class ExactnessTracker:
    """Makes the queries of one analysis. `exact` stays true while every answer is exact."""

    def __init__(self) -> None:
        self.exact = True

    def beliefs(self, posterior: Posterior, targets: Iterable[int]) -> Beliefs:
        """The targets' marginals, with a warning if they are the first that are estimated."""
        beliefs, prepared = posterior.marginals(targets)
        if self.exact and not prepared.exact:
            self.exact = False
            basis = f"this analysis rests on estimates from {prepared.name}"
            warn("; ".join([basis, *beliefs.warnings]))
        return beliefs
