"""The `polytree` backend: Pearl's algorithm, exact and linear where there are no loops.

A loop is a cycle of arcs, whatever their directions, and a polytree is a network without one. Any
arc splits a polytree in two, so a π message down the arc and a λ message up it can say all that
each side needs to know about the findings on the other. `messages.py` has their formulas.

A query is answered in these steps:

1. Keep only the part of the network that matters, and drop the arcs out of observed variables
   (`messages.Region`). Decline if a loop remains (`_loop_free_region`).
2. Choose a root in each connected part (`Region.spanning_forest`).
3. Collect: from the leaves inwards, each variable sends a message towards its root (`propagate`).
   The root has then heard of every finding, which gives the probability of the findings.
4. Distribute: from the roots outwards, messages go back to the targets (`propagate`).
5. A target's posterior is its belief π(x) λ(x), normalised (`_Solver.marginals`).

The way to the root may run with or against an arc, so both passes send both kinds of message.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe import DeclinedError, ImpossibleEvidenceError
from bnframe.plugin import Array, Beliefs, Cost, Model, Preparation, Query, Trace
from bnframe_plugins.inference.costs import Work, queries_without_batches, query_units
from bnframe_plugins.inference.factors import distribution, log_sum
from bnframe_plugins.inference.messages import Messages, Region, rescale


@dataclass(frozen=True)
class Polytree:
    """Exact: Pearl's message passing, for questions that involve no loop."""

    capabilities = frozenset({"exact", "trace"})

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, or decline a question that involves a loop."""
        return self.work(request).cost

    def work(self, request: Preparation) -> Work:
        """What that estimate counts."""
        region = _loop_free_region(request.model, request.typical)
        units = query_units(queries_without_batches(request), len(region.variables), region.work)
        return Work("polytree", units, 16 * region.work)

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver. Nothing is computed ahead, because each query has its own region."""
        return _Solver(request.model)


@dataclass(frozen=True)
class _Solver:
    """Answers queries on one network."""

    model: Model

    def marginals(self, query: Query) -> Beliefs:
        """The posterior of each target, and log P(findings)."""
        messages = Messages(_loop_free_region(self.model, query))
        # The index 0 selects the only instantiation: there is no cutset here.
        log_evidence = float(propagate(messages)[0])
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        posteriors = {target: distribution(messages.belief(target))[0] for target in query.targets}
        if query.trace is not None:
            _add_stages(query.trace, messages)
        return Beliefs(posteriors, log_evidence)


def _add_stages(trace: Trace, messages: Messages) -> None:
    from bnframe_plugins.inference import traces

    model, towards_root = messages.region.model, messages.region.spanning_forest
    roots = [model.names[each] for each, inward in towards_root.items() if inward is None]
    traces.add_relevant_part(trace, model, messages.region.query)
    how = (
        f"Messages are collected towards {' and '.join(roots[:5]) or 'a root'}, and then sent back "
        "as far as the targets."
    )
    traces.add_messages(trace, traces.as_in_textbooks(messages), how)


def propagate(messages: Messages) -> Array:
    """Collect and distribute messages in a region without loops, and store them in `messages`.

    Afterwards each target has a message from all its neighbours, so its belief is exact.
    Returns log P(findings) for each instantiation.
    """
    region = messages.region
    towards_root = region.spanning_forest

    # Collect. P(findings) is the product of the roots' total beliefs and of all the factors that
    # were divided out of the messages on the way.
    log_evidence = np.zeros(1)
    for variable, inward in reversed(towards_root.items()):
        if inward is None:
            log_evidence = log_evidence + log_sum(messages.belief(variable), -1)
            continue
        for receiver, message in messages.outgoing(variable, (inward,)):
            rescaled, log_scale = rescale(message)
            messages.sent[variable, receiver] = rescaled
            log_evidence = log_evidence + log_scale

    # Only the targets, and the variables between them and their roots, need a message back.
    needs_message = set(region.query.targets)
    for variable, inward in reversed(towards_root.items()):
        if inward is not None and variable in needs_message:
            needs_message.add(inward)

    # Distribute.
    for variable, inward in towards_root.items():
        if variable not in needs_message:
            continue
        outward = needs_message.intersection(region.neighbours(variable)) - {inward}
        for receiver, message in messages.outgoing(variable, outward):
            rescaled, _ = rescale(message)
            messages.sent[variable, receiver] = rescaled
    return log_evidence


def _loop_free_region(model: Model, query: Query) -> Region:
    """The region of a query. Raises `DeclinedError`, which shows a loop, if it has any."""
    region = Region(model, query)
    towards_root = region.spanning_forest
    for child, parents in region.parents.items():
        for parent in parents:
            if towards_root[child] == parent or towards_root[parent] == child:
                continue
            # An arc that is not in the spanning forest closes a loop.
            loop = _loop_closed_by(parent, child, towards_root)
            names = [model.names[variable] for variable in loop]
            if len(names) > 12:
                names = [*names[:10], "...", names[-1]]
            raise DeclinedError(
                f"polytree needs a network without loops, and this question involves "
                f'{" - ".join(names)}; use `backend="clustering"`'
            )
    return region


def _loop_closed_by(parent: int, child: int, towards_root: dict[int, int | None]) -> list[int]:
    """The loop that an arc closes in a spanning forest, starting and ending at the parent."""
    from_parent = _path_to_root(parent, towards_root)
    from_child = _path_to_root(child, towards_root)
    # The two paths meet and then run together. Shorten both to end where they meet.
    while len(from_parent) > 1 and len(from_child) > 1 and from_parent[-2] == from_child[-2]:
        from_parent.pop()
        from_child.pop()
    return [*from_parent, *reversed(from_child[:-1]), parent]


def _path_to_root(start: int, towards_root: dict[int, int | None]) -> list[int]:
    """The variables from `start` to its root, both included."""
    path = []
    variable: int | None = start
    while variable is not None:
        path.append(variable)
        variable = towards_root[variable]
    return path
