"""Posteriors for an analysis that makes many queries and should warn only once."""

from __future__ import annotations

from collections.abc import Iterable

from bnframe.core.errors import QueryError, warn
from bnframe.core.queries import Beliefs
from bnframe.inference.posterior import Posterior


class Posteriors:
    """Asks situations for posteriors, and remembers whether any was approximate."""

    def __init__(self) -> None:
        self.exact = True

    def __call__(self, situation: Posterior, targets: Iterable[int]) -> Beliefs:
        beliefs, prepared = situation.marginals(targets)
        if self.exact and not prepared.exact:
            self.exact = False
            basis = f"this analysis rests on estimates from {prepared.name}"
            warn("; ".join([basis, *beliefs.warnings]))
        return beliefs


def check_unobserved(situation: Posterior, target: int) -> None:
    if target in situation.evidence:
        name = situation.dispatcher.model.names[target]
        raise QueryError(f"the target {name} is itself a finding; choose an unobserved variable")
