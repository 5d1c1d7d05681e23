"""The `cutset` backend: condition on variables that break every loop, and weight the results."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass

import numpy as np

from bnframe import ImpossibleEvidenceError, TooLargeError
from bnframe.plugin import Beliefs, Cost, Preparation, Query, check_memory, magnitude, option
from bnframe_plugins.inference.factors import distribution
from bnframe_plugins.inference.messages import Messages, Region
from bnframe_plugins.inference.polytree import propagate

_WORKSPACE = 2**25  # bytes for one batch of instantiations
_BYTES_PER_CELL = 16
_RUNS = 8
_MAX_SIZE = 300  # variables; the search stops here, far past any limit on instantiations


@dataclass(frozen=True)
class Cutset:
    """Exact: the polytree algorithm for each instantiation of a loop cutset, in little memory."""

    capabilities = frozenset({"exact"})

    max_instantiations: int = option(250_000, "Decline a question that needs more", low=1)

    def cost(self, request: Preparation) -> Cost:
        job = _Job(self, request, request.typical)
        calls = 7e-5 * len(job.region.variables) * math.ceil(job.count / job.batch)
        each = 2e-4 + calls + 1.5e-8 * job.count * job.work
        return Cost((request.queries + request.rows) * each, _BYTES_PER_CELL * job.batch * job.work)

    def prepare(self, request: Preparation) -> _Solver:
        return _Solver(self, request)


@dataclass(frozen=True)
class _Solver:
    options: Cutset
    request: Preparation

    def marginals(self, query: Query) -> Beliefs:
        job = _Job(self.options, self.request, query)
        sums = {v: np.zeros(self.request.model.cardinalities[v]) for v in query.targets}
        mass, scale = 0.0, -math.inf  # the sums so far are in units of exp(scale)
        for start in range(0, job.count, job.batch):
            numbers = np.arange(start, min(start + job.batch, job.count))
            states = np.unravel_index(numbers, job.shape) if job.cutset else ()
            messages = Messages(job.region, dict(zip(job.cutset, states)))
            logs = propagate(messages)
            if logs.max() == -math.inf:
                continue
            old, scale = scale, max(scale, float(logs.max()))
            weights = np.exp(logs - scale)
            shrink = math.exp(old - scale)
            mass = mass * shrink + float(weights.sum())
            for target in sums:
                weighted = weights[:, None] * distribution(messages.belief(target))
                sums[target] = sums[target] * shrink + weighted.sum(0)
        if not mass:
            raise ImpossibleEvidenceError
        diagnostics = {"cutset_size": len(job.cutset), "instantiations": job.count}
        marginals = {target: total / mass for target, total in sums.items()}
        return Beliefs(marginals, scale + math.log(mass), diagnostics=diagnostics)


class _Job:
    """The cutset for one query, and how many of its instantiations to take at a time."""

    def __init__(self, options: Cutset, request: Preparation, query: Query) -> None:
        model = request.model
        self.cutset = loop_cutset(Region(model, query), options.max_instantiations)
        self.shape = [model.cardinalities[variable] for variable in self.cutset]
        self.count = math.prod(self.shape)
        if self.count > min(options.max_instantiations, 2**62):
            least = "at least " if len(self.cutset) >= _MAX_SIZE else ""
            raise TooLargeError(
                f"the loop cutset has {least}{len(self.cutset)} variables and "
                f"{magnitude(self.count)} instantiations, and the limit is "
                f"{options.max_instantiations:,}; use -b clustering, or raise -o max_instantiations"
            )
        self.region = Region(model, query, self.cutset)
        self.work = max(self.region.work, 1)
        each = _BYTES_PER_CELL * self.work
        check_memory("one instantiation of the cutset", each, request.max_memory)
        self.batch = min(max(min(_WORKSPACE, request.max_memory) // each, 1), self.count)


def loop_cutset(region: Region, limit: int) -> list[int]:
    """A loop cutset with few instantiations. The search is longer the nearer it is to `limit`."""
    sizes, found = region.model.cardinalities, []
    for run in range(_RUNS):
        cutset = _greedy(region, random.Random(run), noise=0.5 if run else 0)
        found.append((math.prod(sizes[variable] for variable in cutset), cutset))
        if not 64 < min(found)[0] <= 1000 * limit:
            break
    return min(found)[1]


def _greedy(region: Region, chance: random.Random, noise: float) -> list[int]:
    """Becker and Geiger's greedy algorithm (Approximation algorithms for the loop cutset problem).

    In the split graph, v has its arcs out and ~v its arcs in, so that removing v cuts just the
    loops that an observation of v would block.
    """
    graph = {v: {~v, *(~child for child in region.children[v])} for v in region.variables}
    graph |= {~v: {v, *region.parents[v]} for v in region.variables}
    _prune(graph, list(graph))
    core = {vertex: set(near) for vertex, near in graph.items()}
    sizes = region.model.cardinalities
    cutset: list[int] = []
    weight = {v: math.log(sizes[v]) * (1 + noise * chance.random()) for v in graph if v >= 0}
    while graph and len(cutset) < _MAX_SIZE:
        cutset.append(
            min((v for v in graph if v >= 0), key=lambda v: weight[v] / (len(graph[v]) - 1))
        )
        _prune(graph, _remove(graph, cutset[-1]))
    for variable in [] if graph else cutset[::-1]:  # later choices may have made it needless
        others = set(cutset) - {variable}
        rest = {vertex: near - others for vertex, near in core.items() if vertex not in others}
        _prune(rest, list(rest))
        if not rest:
            cutset.remove(variable)
    return cutset


def _prune(graph: dict[int, set[int]], pending: list[int]) -> None:
    """Remove every vertex that lies on no cycle and between none."""
    while pending:
        vertex = pending.pop()
        if vertex in graph and len(graph[vertex]) < 2:
            pending += _remove(graph, vertex)


def _remove(graph: dict[int, set[int]], vertex: int) -> list[int]:
    for other in graph[vertex]:
        graph[other].remove(vertex)
    return list(graph.pop(vertex))
