"""Tables from counts: the whole of learning when the structure is known and the rows complete."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Fit, Task, option


@dataclass(frozen=True)
class Smoothed:
    """The Dirichlet prior that every learner of tables has."""

    smoothing: float = option(0.1, "Added to every count; 0 gives observed frequencies", low=0)

    def pseudo_counts(self, task: Task, variable: int) -> Array | float:
        return task.prior.get(variable, 0.0) + self.smoothing

    def tables(self, task: Task, counts: Sequence[Array]) -> list[Array]:
        """The posterior mean given these counts. A row with nothing to go by is uniform."""
        tables = []
        for variable, own in enumerate(counts):
            weights = task.frozen.get(variable, own + self.pseudo_counts(task, variable))
            weights = np.where(weights.any(-1, keepdims=True), weights, 1.0)
            tables.append(weights / weights.sum(-1, keepdims=True))
        return tables


@dataclass(frozen=True)
class Frequencies(Smoothed):
    """Known structure, complete rows: count and divide."""

    capabilities = frozenset[str]()

    def learn(self, task: Task) -> Fit:
        assert task.parents is not None
        counts = task.rows.counts([(*own, child) for child, own in enumerate(task.parents)])
        return Fit(task.parents, self.tables(task, counts), notes=unseen_rows(task, counts))


def unseen_rows(task: Task, counts: Sequence[Array]) -> list[str]:
    """A note on the parent combinations that the data never shows."""
    free = [v for v in range(len(counts)) if v not in task.frozen and v not in task.prior]
    unseen = {task.names[v]: n for v in free if (n := int((counts[v].sum(-1) == 0).sum()))}
    listed = ", ".join(f"{number:,} of {name}" for name, number in list(unseen.items())[:6])
    more = f" and others in {len(unseen) - 6} more tables" if len(unseen) > 6 else ""
    return [f"parent combinations never seen got uniform rows: {listed}{more}"] if unseen else []
