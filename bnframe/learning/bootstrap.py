"""Confidence in learnt arcs, by the bootstrap.

The search is repeated on resamples of the rows. An arc's confidence is the share of the resulting
graphs that link its two ends, in either direction (Friedman, Goldszmidt and Wyner, Data analysis
with Bayesian networks, 1999).
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from bnframe.core import progress
from bnframe.core.errors import warn
from bnframe.hooks.tasks import Fit
from bnframe.learning.fitting import FittedNetwork, arcs_of
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.results import Interrupted


def arc_confidence(
    fitted: FittedNetwork, samples: int, monitor: LearningMonitor
) -> dict[tuple[str, str], float]:
    """The confidence of each arc, from so many resamples or as many as there is time for."""
    links = Counter[frozenset[int]]()
    finished = 0
    while finished < samples:
        progress.report(f"bootstrap sample {finished + 1} of {samples}")
        try:
            fit = _learn_from_resample(fitted, seed=fitted.task.seed * samples + finished)
        except KeyboardInterrupt:
            raise Interrupted(fitted.network) from None
        links.update(frozenset(arc) for arc in arcs_of(fit))
        finished += 1
        if monitor.expired and finished < samples:
            warn(f"the time limit allowed only {finished} bootstrap samples")
            break

    names = fitted.task.names
    confidence = {}
    for parent, child in arcs_of(fitted.fit):
        confidence[names[parent], names[child]] = links[frozenset((parent, child))] / finished
    return confidence


def _learn_from_resample(fitted: FittedNetwork, seed: int) -> Fit:
    with progress.heard_by(None):
        rows = fitted.dataset.resampled(seed)
        task = replace(fitted.task, rows=rows, monitor=LearningMonitor(), seed=seed)
        return fitted.learner.learn(task)
