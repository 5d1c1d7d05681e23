"""What a learner or a score is asked and what it replies, in integers."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from bnframe.core.model import Model
from bnframe.core.queries import ExpectedCounts
from bnframe.core.tables import Array


class Families(NamedTuple):
    """A child with these parents and, in turn, each candidate as one more. None adds nobody."""

    child: int
    parents: Sequence[int]
    candidates: Sequence[int | None] = (None,)


@dataclass(frozen=True, slots=True)
class Counts:
    """How often each state of one child was seen, in each of several families.

    `table` has the shape (families, parent configurations, states). Family f has
    `configurations[f]` of them, which come first; zeros fill the rest. `rows` is the sample size.
    """

    table: Array
    configurations: Array
    rows: float


class Score(Protocol):
    """A decomposable score: a graph's is the sum of its families'. Higher is better."""

    def score(self, counts: Counts, /) -> Array:
        """One number for each family."""


class Rows(Protocol):
    """The data, which may be on disk or on other machines, so that only sums of it are offered."""

    @property
    def size(self) -> float:
        """The number of rows, or their total weight."""

    @property
    def complete(self) -> bool:
        """Whether every variable has a state in every row."""

    def counts(self, scopes: Sequence[Sequence[int]], /) -> list[Array]:
        """The contingency table of each list of variables, from the rows that have them all."""

    def families(self, requests: Sequence[Families], /) -> list[Counts]:
        """Counts for a score. Many candidates in one request cost far less than many requests."""

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        """Each family's posterior under the model, summed over the rows."""

    def completed(self, model: Model, draws: int, seed: int, /) -> Rows:
        """The rows with their gaps drawn from the model's posterior, several times, same size."""


@dataclass(frozen=True)
class Constraints:
    """Which graphs may be learnt. Both matrices are indexed [parent, child]."""

    allowed: npt.NDArray[np.bool_]
    required: npt.NDArray[np.bool_]
    max_parents: int


@dataclass(frozen=True)
class Fit:
    """A learnt graph. Without `tables`, they are estimated from the rows.

    `trace` is the objective after each iteration. `notes` are for the user's report.
    """

    parents: Sequence[Sequence[int]]
    tables: Sequence[Array] | None = None
    trace: Sequence[float] = ()
    converged: bool = True
    notes: Sequence[str] = ()


class Monitor(Protocol):
    """A learner's line to the user during a long run."""

    @property
    def expired(self) -> bool:
        """Whether the time limit has passed, so that the best so far should be returned."""

    def report(self, best: Fit, status: str, /) -> None:
        """Show progress, and name what to keep if the user interrupts."""

    def save(self, state: Mapping[str, Any], /) -> None:
        """Offer a checkpoint of numbers, arrays, lists and dicts."""

    def restore(self) -> Mapping[str, Any] | None:
        """The last checkpoint of this same task, with its arrays as lists, if there is one."""


@dataclass(frozen=True)
class Task:
    """A network to learn.

    `parents` is the structure if it is known. `hidden` variables have no column. `prior` holds
    pseudo-counts, and `frozen` the tables to keep as they are, both shaped like the tables.
    """

    names: Sequence[str]
    cardinalities: Sequence[int]
    rows: Rows
    score: Score
    constraints: Constraints
    monitor: Monitor
    parents: Sequence[tuple[int, ...]] | None = None
    hidden: Collection[int] = ()
    class_variable: int | None = None
    prior: Mapping[int, Array] = field(default_factory=dict)
    frozen: Mapping[int, Array] = field(default_factory=dict)
    seed: int = 0

    def score_of(self, model: Model, counts: ExpectedCounts) -> float:
        """A model's score from its expected counts (Cheeseman and Stutz, 1996).

        It is the model's log-likelihood, less what the score takes off the best fit to those
        counts. For BIC and AIC that is exactly their penalty. Tables fitted freely to complete
        rows get the plain score of their graph, whatever their smoothing.
        """
        total = best_fit = 0.0
        for own in counts.tables:
            family = own.reshape(1, -1, own.shape[-1])
            configurations = np.array([family.shape[1]], float)
            total += self.score.score(Counts(family, configurations, self.rows.size))[0]
            seen = own > 0
            row_sums = np.broadcast_to(own.sum(-1, keepdims=True), own.shape)
            best_fit += own[seen] @ (np.log(own[seen]) - np.log(row_sums[seen]))
        if self.rows.complete and not self.frozen and not self.prior:
            return float(total)
        return -math.inf if counts.impossible else float(total - best_fit + counts.log_likelihood)
