"""The `cutset` backend: condition on variables that break every loop, and weight the results.

Pearl's polytree algorithm needs a network without loops. Once a variable's state is known, the arcs
out of it can be dropped, which breaks every loop that uses one of them. A loop cutset is a set of
variables that breaks all loops in this way, and an instantiation c gives a state to each of them.
For findings e,

    P(x | e) = the sum over c of P(x | c, e) P(c, e), divided by the sum over c of P(c, e).

A query is answered in these steps:

1. Find a loop cutset with few instantiations (`loop_cutset`). Decline if there are still too many,
   and otherwise drop the arcs out of the cutset, which leaves a polytree (`_Conditioning`).
2. For each instantiation, treat its states as observed and pass π and λ messages
   (`polytree.propagate`). That gives the posteriors P(x | c, e) and the weight P(c, e).
3. Add up the weighted posteriors, and divide by the total weight, P(e) (`_Solver.marginals`).

The time grows exponentially with the size of the cutset, but the memory does not. Instantiations
are taken in batches, along a leading axis of every message, so that numpy does the inner loop.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnframe import ImpossibleEvidenceError, TooLargeError
from bnframe.plugin import Beliefs, Cost, Preparation, Query, Trace, check_memory, magnitude, option
from bnframe_plugins.inference.costs import Work, queries_without_batches, query_units
from bnframe_plugins.inference.factors import distribution
from bnframe_plugins.inference.messages import Messages, Region
from bnframe_plugins.inference.polytree import propagate

_BYTES_PER_BATCH = 2**25
_BYTES_PER_CELL = 16

# Instantiations are numbered with 64-bit integers, whatever limit the user sets.
_MAX_COUNTABLE = 2**62

# The most times that the greedy search for a cutset is run.
_MAX_SEARCHES = 8

# A search gives up at this many variables, which is far past any limit on instantiations.
_MAX_CUTSET_SIZE = 300

# An undirected graph, as the neighbours of each vertex.
_Graph = dict[int, set[int]]


@dataclass(frozen=True)
class Cutset:
    """Exact: the polytree algorithm for each instantiation of a loop cutset, in little memory."""

    capabilities = frozenset({"exact", "trace"})

    max_instantiations: int = option(250_000, "Decline a question that needs more", low=1)

    def cost(self, request: Preparation) -> Cost:
        """Estimate the seconds and bytes needed, or decline if the cutset is too large."""
        return self.work(request).cost

    def work(self, request: Preparation) -> Work:
        """What that estimate counts."""
        conditioning = _Conditioning(self, request, request.typical)
        batches = math.ceil(conditioning.count / conditioning.batch_size)
        visits = len(conditioning.region.variables) * batches
        cells = conditioning.count * conditioning.cells
        memory = _BYTES_PER_CELL * conditioning.batch_size * conditioning.cells
        return Work("cutset", query_units(queries_without_batches(request), visits, cells), memory)

    def prepare(self, request: Preparation) -> _Solver:
        """Make a solver. Nothing is computed ahead, because each query has its own cutset."""
        return _Solver(self, request)


@dataclass(frozen=True)
class _Solver:
    """Answers queries on one network."""

    options: Cutset
    request: Preparation

    def marginals(self, query: Query) -> Beliefs:
        """The posterior of each target, and log P(findings)."""
        conditioning = _Conditioning(self.options, self.request, query)
        cutset, count = conditioning.cutset, conditioning.count
        sizes = self.request.model.cardinalities

        # A weight P(c, e) may be too small for a double. So the sums are kept in units of the
        # largest weight so far, whose logarithm is `log_unit`.
        weighted_sums = {target: np.zeros(sizes[target]) for target in query.targets}
        total_weight = 0.0
        log_unit = -math.inf
        for start in range(0, count, conditioning.batch_size):
            messages = Messages(conditioning.region, conditioning.batch(start))
            log_weights = propagate(messages)
            largest = float(log_weights.max())
            if largest == -math.inf:
                continue  # The findings rule out every instantiation of this batch.

            previous_log_unit = log_unit
            log_unit = max(log_unit, largest)
            change_of_unit = math.exp(previous_log_unit - log_unit)
            weights = np.exp(log_weights - log_unit)
            total_weight = total_weight * change_of_unit + float(weights.sum())
            for target in weighted_sums:
                weighted = weights[:, np.newaxis] * distribution(messages.belief(target))
                weighted_sums[target] = weighted_sums[target] * change_of_unit + weighted.sum(0)

        if total_weight == 0:
            raise ImpossibleEvidenceError
        posteriors = {target: sums / total_weight for target, sums in weighted_sums.items()}
        log_evidence = log_unit + math.log(total_weight)
        if query.trace is not None:
            _add_stages(query.trace, conditioning, log_evidence)
        diagnostics = {"cutset_size": len(cutset), "instantiations": count}
        return Beliefs(posteriors, log_evidence, diagnostics=diagnostics)


class _Conditioning:
    """What to condition on for one query. Raises `TooLargeError` if that is past a limit.

    Attributes:
        cutset: The variables of the loop cutset.
        cardinalities: The number of states of each of them.
        count: The number of instantiations.
        region: The polytree that remains without the arcs out of the cutset.
        cells: The number of table cells that propagation touches for one instantiation.
        batch_size: The number of instantiations to propagate at once.
    """

    def __init__(self, options: Cutset, request: Preparation, query: Query) -> None:
        model = request.model
        self.cutset = loop_cutset(Region(model, query), options.max_instantiations)
        self.cardinalities = [model.cardinalities[variable] for variable in self.cutset]
        self.count = math.prod(self.cardinalities)
        if self.count > min(options.max_instantiations, _MAX_COUNTABLE):
            at_least = "at least " if len(self.cutset) >= _MAX_CUTSET_SIZE else ""
            raise TooLargeError(
                f"the loop cutset has {at_least}{len(self.cutset)} variables and "
                f"{magnitude(self.count)} instantiations, and the limit is "
                f'{options.max_instantiations:,}; use `backend="clustering"`, or raise '
                '`options={"max_instantiations": ...}`'
            )

        self.region = Region(model, query, self.cutset)
        self.cells = max(self.region.work, 1)
        bytes_for_one = _BYTES_PER_CELL * self.cells
        check_memory("one instantiation of the cutset", bytes_for_one, request.max_memory)
        how_many_fit = min(_BYTES_PER_BATCH, request.max_memory) // bytes_for_one
        self.batch_size = min(max(how_many_fit, 1), self.count)

    def batch(self, start: int) -> dict[int, Any]:
        """For each variable of the cutset, its states in a batch of instantiations."""
        # The digits of an instantiation's number are the states of the cutset's variables.
        numbers = np.arange(start, min(start + self.batch_size, self.count))
        states = np.unravel_index(numbers, self.cardinalities) if self.cutset else ()
        return dict(zip(self.cutset, states))


def _add_stages(trace: Trace, conditioning: _Conditioning, log_evidence: float) -> None:
    """The instantiations are propagated again, and only as many as the trace takes."""
    from bnframe_plugins.inference import traces

    model, query = conditioning.region.model, conditioning.region.query
    targets = query.targets[: traces.MAX_COLUMNS]
    is_tiny = log_evidence < traces.LOG_SMALLEST

    def rows() -> Iterator[list[Any]]:
        for start in range(0, conditioning.count, conditioning.batch_size):
            batch = conditioning.batch(start)
            messages = Messages(conditioning.region, batch)
            log_weights = propagate(messages)
            beliefs = {target: distribution(messages.belief(target)) for target in targets}
            for place, log_weight in enumerate(log_weights):
                states = {variable: each[place] for variable, each in sorted(batch.items())}
                row: list[Any] = [traces.assignment(trace, model, states)]
                row.append(log_weight if is_tiny else math.exp(log_weight))
                row.append(math.exp(log_weight - log_evidence))
                for target, belief in beliefs.items():
                    # A belief that no instantiation reaches is stored once for all of them.
                    cell = traces.by_state(trace, target, belief[place % len(belief)])
                    row.append(cell if log_weight > -math.inf else None)
                yield row

    traces.add_relevant_part(trace, model, query)
    text = (
        "Once a variable's state is known, the arcs out of it can be dropped. Doing so for these, "
        "and for the observed ones, leaves no loop."
    )
    children = Region(model, query).children
    trace.add(
        "The loop cutset",
        text if conditioning.cutset else "There is no loop, so the cutset is empty.",
        ["variable", "states", "arcs dropped to"],
        (
            [model.names[each], model.cardinalities[each], traces.names_of(model, children[each])]
            for each in conditioning.cutset
        ),
    )
    trace.add(
        "The instantiations",
        "For each instantiation c, Pearl's messages give its weight P(c, e) with the findings e, "
        "and each target's posterior given c. The answer is the mean of those posteriors, weighted "
        "by the shares P(c | e).",
        ["instantiation", "log weight" if is_tiny else "weight", "share"]
        + [model.names[target] for target in targets],
        rows(),
    )


def loop_cutset(region: Region, limit: int) -> list[int]:
    """A loop cutset with few instantiations: the best of several greedy searches.

    The first search is plain, and the others have random noise, from fixed seeds. They stop early
    if the best cutset is cheap already, or has no hope of coming under `limit` instantiations.
    """
    sizes = region.model.cardinalities
    candidates = []
    for attempt in range(_MAX_SEARCHES):
        noise = 0.5 if attempt > 0 else 0
        cutset = _greedy_cutset(region, random.Random(attempt), noise)
        count = math.prod(sizes[variable] for variable in cutset)
        candidates.append((count, cutset))
        best_count, best_cutset = min(candidates)
        if best_count <= 64 or best_count > 1000 * limit:
            break
    return best_cutset


def _greedy_cutset(region: Region, generator: random.Random, noise: float) -> list[int]:
    """Becker and Geiger's greedy algorithm (Approximation algorithms for the loop cutset problem).

    It takes variables out of the split graph until no cycle is left, each time the one with the
    least weight for its number of edges. A variable's weight is the logarithm of its number of
    states, so the total weight is the logarithm of the number of instantiations.
    """
    graph = _split_graph(region)
    _prune_leaves(graph, list(graph))
    uncut_graph = {vertex: set(neighbours) for vertex, neighbours in graph.items()}

    sizes = region.model.cardinalities
    weights = {}
    for vertex in graph:
        if vertex >= 0:  # Only the vertex with a variable's outgoing arcs can be cut.
            weights[vertex] = math.log(sizes[vertex]) * (1 + noise * generator.random())

    def weight_per_edge(variable: int) -> float:
        return weights[variable] / (len(graph[variable]) - 1)

    cutset: list[int] = []
    while graph:
        if len(cutset) >= _MAX_CUTSET_SIZE:
            return cutset  # Loops remain, but the caller declines a cutset of this size.
        remaining = [variable for variable in weights if variable in graph]
        chosen = min(remaining, key=weight_per_edge)
        cutset.append(chosen)
        neighbours = _remove_vertex(graph, chosen)
        _prune_leaves(graph, neighbours)

    # Later choices may have made an earlier one needless.
    for variable in cutset[::-1]:
        if _breaks_every_cycle(set(cutset) - {variable}, uncut_graph):
            cutset.remove(variable)
    return cutset


def _split_graph(region: Region) -> _Graph:
    """The undirected graph in which each variable v is split into two joined vertices, v and ~v.

    The vertex v has the arcs out of the variable, and ~v, which is negative, has the arcs into it.
    Removing v then cuts just the loops that an observation of the variable would block. A loop
    whose two arcs both point into the variable passes through ~v alone, and remains.
    """
    graph = {}
    for variable in region.variables:
        graph[variable] = {~child for child in region.children[variable]}
        graph[variable].add(~variable)
    for variable in region.variables:
        graph[~variable] = {variable, *region.parents[variable]}
    return graph


def _breaks_every_cycle(vertices: set[int], graph: _Graph) -> bool:
    """Whether the graph would have no cycle without these vertices."""
    rest = {}
    for vertex, neighbours in graph.items():
        if vertex not in vertices:
            rest[vertex] = neighbours - vertices
    _prune_leaves(rest, list(rest))
    return not rest


def _prune_leaves(graph: _Graph, pending: list[int]) -> None:
    """Keep removing vertices with fewer than two neighbours, looking first at those `pending`.

    What remains lies on a cycle or between two, so a graph without cycles ends up empty.
    """
    while pending:
        vertex = pending.pop()
        if vertex in graph and len(graph[vertex]) < 2:
            pending += _remove_vertex(graph, vertex)


def _remove_vertex(graph: _Graph, vertex: int) -> list[int]:
    """Remove a vertex and its edges, and return the neighbours that it had."""
    neighbours = graph.pop(vertex)
    for neighbour in neighbours:
        graph[neighbour].remove(vertex)
    return list(neighbours)
