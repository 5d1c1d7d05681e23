"""Confidence in learnt arcs, by the bootstrap.

The search is repeated on resamples of the rows. An arc's confidence is the share of the resulting
graphs that link its two ends, in either direction (Friedman, Goldszmidt and Wyner, Data analysis
with Bayesian networks, 1999). A graph votes for a direction only if its whole class agrees on it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bnframe.core import progress
from bnframe.core.errors import warn
from bnframe.hooks.tasks import Fit, Task
from bnframe.learning.fitting import FittedNetwork, arcs_of, pattern_of
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.results import BootstrapArc, Interrupted

Pair = tuple[int, int]


class Votes:
    """How many of the `samples` link each pair, either way round, and how many compel each arc."""

    def __init__(self, names: Sequence[str]) -> None:
        self.samples = 0
        self.linked = Counter[Pair]()
        self.directed = Counter[Pair]()
        self._names = names

    @classmethod
    def of_resamples(cls, fitted: FittedNetwork, samples: int, monitor: LearningMonitor) -> Votes:
        """The votes of so many resamples, or of as many as there is time for."""
        votes = cls(fitted.task.names)
        while votes.samples < samples:
            progress.report(f"bootstrap sample {votes.samples + 1} of {samples}")
            try:
                fit = _learn_from_resample(fitted, fitted.task.seed * samples + votes.samples)
            except KeyboardInterrupt:
                raise Interrupted(fitted.network) from None
            votes.add(fit, fitted.task)
            if monitor.expired and votes.samples < samples:
                warn(f"the time limit allowed only {votes.samples} bootstrap samples")
                break
        return votes

    def add(self, fit: Fit, task: Task) -> None:
        self.samples += 1
        pattern = pattern_of(fit, task)
        for parent, child in arcs_of(fit):
            self.linked.update([(parent, child), (child, parent)])
            if parent in pattern.parents[child]:
                self.directed[parent, child] += 1

    def confidence(self, pair: Pair) -> float:
        return self.linked[pair] / self.samples

    def undecided(self, pair: Pair) -> int:
        """The number of samples that link a pair, and leave its direction open."""
        return self.linked[pair] - self.directed[pair] - self.directed[pair[::-1]]

    def direction(self, arc: Pair) -> float:
        """The share of the samples that link a pair in which the arc leads this way."""
        if not self.linked[arc]:
            return 0.5
        return (self.directed[arc] + self.undecided(arc) / 2) / self.linked[arc]

    def arcs(self) -> list[Pair]:
        """Each pair that was ever linked, in its likelier direction, with the surest first."""
        pairs = [pair for pair in sorted(self.linked) if pair[0] < pair[1]]
        arcs = [pair if self.direction(pair) >= 0.5 else pair[::-1] for pair in pairs]
        return sorted(arcs, key=lambda arc: (-self.linked[arc], -self.direction(arc)))

    def describe(self, fit: Fit) -> list[BootstrapArc]:
        """The arcs of a graph, and all the others that got a vote, with the surest first."""
        own = dict.fromkeys(arcs_of(fit))
        others = [arc for arc in self.arcs() if arc not in own and arc[::-1] not in own]
        described = []
        for arc in sorted([*own, *others], key=lambda arc: -self.linked[arc]):
            parent, child = (self._names[end] for end in arc)
            shares = self.confidence(arc), self.direction(arc)
            described.append(BootstrapArc(parent, child, *shares, in_network=arc in own))
        return described


def _learn_from_resample(fitted: FittedNetwork, seed: int) -> Fit:
    with progress.heard_by(None):
        rows = fitted.dataset.resampled(seed)
        task = replace(fitted.task, rows=rows, monitor=LearningMonitor(), seed=seed)
        return fitted.learner.learn(task)
