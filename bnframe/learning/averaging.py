"""The averaged network of a bootstrap, which has the arcs that enough of its samples agree on.

The samples' classes are averaged, and not their graphs. Otherwise the chance directions of
undecided arcs would meet in v-structures that no sample has.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnframe.core.equivalence import Pattern
from bnframe.core.errors import listing
from bnframe.hooks.tasks import Constraints, Fit
from bnframe.learning.bootstrap import Pair, Votes
from bnframe.learning.fitting import FittedNetwork, arcs_of, finish_fit
from bnframe.learning.job import Job
from bnframe.learning.monitor import LearningMonitor


def averaged_network(fitted: FittedNetwork, job: Job, votes: Votes) -> FittedNetwork:
    """The result of a run, with the averaged graph and tables for that in place of its own."""
    threshold, task = job.run.average, fitted.task
    assert threshold is not None
    chosen = [arc for arc in votes.arcs() if votes.confidence(arc) >= threshold]
    directed = _directed(chosen, votes, fitted)
    parents, left_out = _within_constraints(directed, task.constraints)

    notes = [f"the arcs are those of at least {threshold:.0%} of {votes.samples:,} resamples"]
    if left_out:
        arcs = listing(f"{task.names[parent]} - {task.names[child]}" for parent, child in left_out)
        notes.append(f"left out, to make no cycle and keep to the constraints: {arcs}")
    task = replace(task, monitor=LearningMonitor())
    fit = fitted.learner.add_tables(Fit(parents, notes=notes), task)
    return finish_fit(fit, job, fitted.schema, fitted.dataset, task, fitted.learner)


def _directed(arcs: list[Pair], votes: Votes, fitted: FittedNetwork) -> list[Pair]:
    """The arcs in the directions that won, and the undecided ones as Meek's rules then have them.

    What those rules leave open follows the single best graph.
    """
    pattern = Pattern(len(fitted.task.names), arcs)
    for arc in arcs:
        if votes.directed[arc] > votes.undecided(arc):
            pattern.orient(*arc)
    pattern.propagate()
    for parent, child in [*arcs_of(fitted.fit), *arcs]:
        if child in pattern.undirected[parent]:
            pattern.orient(parent, child)
            pattern.propagate()
    return [arc if arc[0] in pattern.parents[arc[1]] else arc[::-1] for arc in arcs]


def _within_constraints(
    arcs: list[Pair], constraints: Constraints
) -> tuple[list[list[int]], list[Pair]]:
    """The parents from adding each arc in turn, or else its reverse; and the arcs that fit neither.

    Every sample has the required arcs, and so those go first.
    """
    parents: list[list[int]] = [[] for _ in constraints.allowed]
    reaches = np.eye(len(parents), dtype=bool)  # [a, b] says that a is b or an ancestor of b
    left_out = []
    for arc in sorted(arcs, key=lambda arc: not constraints.required[arc]):
        for parent, child in (arc, arc[::-1]):
            has_room = len(parents[child]) < constraints.max_parents
            if has_room and constraints.allowed[parent, child] and not reaches[child, parent]:
                parents[child].append(parent)
                reaches[reaches[:, parent]] |= reaches[child]
                break
        else:
            left_out.append(arc)
    return [sorted(each) for each in parents], left_out
