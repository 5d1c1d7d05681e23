"""Hugin propagation (Jensen, Lauritzen and Olesen, 1990), with every shape planned ahead.

A cluster's potential is flat, its own variables slowest, so that as a matrix its column sums are
the message to its parent and its row sums the belief in its own variables.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Model
from bnframe_plugins.inference.clusters import clusters
from bnframe_plugins.inference.factors import UNDERFLOW, Factor, log, peak
from bnframe_plugins.inference.planning import Plan
from bnframe_plugins.inference.projections import Projection, projection

_TINY = 1e-307  # added to a divisor, to make 0/0 come out as 0


@dataclass(eq=False, slots=True)
class _Node:
    axes: tuple[int, ...]
    shape: tuple[int, int]
    span: slice
    """Its place in the list of all clusters' own joint states."""
    factors: list[Factor] = field(default_factory=list)
    children: list[tuple[_Node, Projection]] = field(default_factory=list)
    parent: _Node | None = None


_Collected = dict[_Node, tuple[Array, Array]]
"""Each cluster's potential, and its column sums, after the upward pass."""


class JunctionTree:
    """The tree for a list of factors. With `reuse`, the work that findings spare is kept."""

    def __init__(self, model: Model, factors: Sequence[Factor], plan: Plan, reuse: bool) -> None:
        self._sizes, self._offsets = model.cardinalities, model.offsets
        self._nodes: list[_Node] = []
        self._home: dict[int, _Node] = {}
        self._build(plan)
        position = {variable: place for place, variable in enumerate(plan.separators)}
        constants = [float(log(factor.table)) for factor in factors if not factor.scope]
        self._log_constant = math.fsum(constants)
        for factor in factors:
            if factor.scope:
                self._home[min(factor.scope, key=position.__getitem__)].factors.append(factor)
        self._roots = [node for node in self._nodes if node.parent is None]
        self._bases = {node: self._base(node, logs=False) for node in self._nodes}
        self._prior: _Collected = {}
        if reuse:
            self._prior = self._collect(self._nodes, (), np.empty(0))

    def propagate(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], targets: Sequence[int]
    ) -> tuple[Array, float]:
        """A vector over all states that holds the targets' posteriors, and log P(findings)."""
        offsets = self._offsets
        weights = np.ones(self._offsets[-1])
        for variable, state in evidence.items():
            weights[offsets[variable] : offsets[variable + 1]] = 0
            weights[offsets[variable] + state] = 1
        for variable, given in likelihood.items():
            weights[offsets[variable] : offsets[variable + 1]] = given
        observed = {self._home[v] for v in (*evidence, *likelihood) if v in self._home}

        stale = self._above(observed) if self._prior else self._nodes
        own_weights = np.multiply.reduceat(weights.take(self._states), self._starts)
        collected = self._prior | self._collect(stale, observed, own_weights)
        masses = [float(collected[root][1][0]) for root in self._roots]
        if min(masses, default=1) >= UNDERFLOW:
            log_evidence = math.fsum(map(math.log, masses))
        else:
            collected.clear()
            own_logs = np.add.reduceat(log(weights).take(self._states), self._starts)
            log_evidence = self._collect_logs(own_logs, collected)
        if log_evidence + self._log_constant == -math.inf:
            raise ImpossibleEvidenceError

        wanted = self._above({self._home[v] for v in targets if v in self._home})
        own_beliefs = self._distribute(wanted, collected).take(self._cells)
        beliefs = np.bincount(self._states, own_beliefs, len(weights)).astype(np.float64)
        beliefs[self._certain] = 1
        return beliefs, log_evidence + self._log_constant

    def _collect(self, nodes: Iterable[_Node], observed: Iterable[_Node], own: Array) -> _Collected:
        collected: _Collected = {}
        observed, prior = set(observed), self._prior
        for node in nodes:
            spreader, base = self._bases[node]
            table = spreader.spread(base) if spreader else base.copy()
            for child, link in node.children:
                link.combine(np.multiply, table, (collected.get(child) or prior[child])[1])
            matrix = table.reshape(node.shape)
            if node in observed:
                matrix *= own[node.span, None]
            collected[node] = matrix, np.add.reduce(matrix)
        return collected

    def _collect_logs(self, own: Array, collected: _Collected) -> float:
        """The upward pass in logarithms. It leaves each column scaled for the usual way down."""
        messages: dict[_Node, Array] = {}
        scales = []
        for node in self._nodes:
            spreader, base = self._base(node, logs=True)
            table = spreader.spread(base) if spreader else base
            for child, link in node.children:
                link.combine(np.add, table, messages.pop(child))
            matrix = table.reshape(node.shape)
            matrix += own[node.span, None]
            highest = peak(matrix, 0)
            np.exp(np.subtract(matrix, highest, out=matrix), out=matrix)
            collected[node] = matrix, matrix.sum(0)
            message = log(collected[node][1]) + highest[0]
            scales.append(float(message.max()))
            if scales[-1] == -math.inf:
                return -math.inf
            messages[node] = message - scales[-1]
        return math.fsum(scales)

    def _distribute(self, nodes: Sequence[_Node], collected: _Collected) -> Array:
        own = np.zeros(len(self._starts))
        incoming: dict[_Node, Array | float] = dict.fromkeys(self._roots, 1.0)
        wanted = set(nodes)
        for node in reversed(nodes):
            entry = collected.pop(node)
            matrix = entry[0]
            ratio = incoming.pop(node) / (entry[1] + _TINY)
            shared = entry is self._prior.get(node)
            matrix = np.multiply(matrix, ratio, None if shared else matrix)
            np.add.reduce(matrix, 1, out=own[node.span])
            for child, link in node.children:
                if child in wanted:
                    incoming[child] = link.total(matrix.ravel())
        return own

    def _above(self, nodes: set[_Node]) -> list[_Node]:
        """These clusters and those between them and the root, children first."""
        found = set(nodes)
        for node in nodes:
            while node.parent and node.parent not in found:
                node = node.parent
                found.add(node)
        return [node for node in self._nodes if node in found]

    def _base(self, node: _Node, logs: bool) -> tuple[Projection | None, Array]:
        """The product of a cluster's factors, over their own variables if those are fewer."""
        used = {variable for factor in node.factors for variable in factor.scope}
        axes = [variable for variable in node.axes if variable in used]
        product = np.full([1] * len(axes), 0.0 if logs else 1.0)
        for factor in sorted(node.factors, key=lambda factor: factor.table.size):
            table = factor.along(axes)
            product = product + log(table) if logs else product * table
        spreader = projection(node.axes, used, self._sizes) if len(axes) < len(node.axes) else None
        return spreader, product.ravel()

    def _build(self, plan: Plan) -> None:
        """Make the nodes, and the index that takes states to their clusters' own joint states."""
        sizes, offsets, nodes, end = self._sizes, self._offsets, {}, 0
        states = [np.empty(0, np.intp)]
        cells = [np.empty(0, np.intp)]
        for cluster in clusters(plan, sizes):
            axes = (*cluster.own, *cluster.separator)
            start = end
            end = end + cluster.height
            node = nodes[cluster] = _Node(axes, (cluster.height, cluster.width), slice(start, end))
            for child in cluster.children:
                node.children.append((nodes[child], projection(axes, child.separator, sizes)))
                nodes[child].parent = node
            self._home.update(dict.fromkeys(cluster.own, node))
            grid = np.indices([sizes[v] for v in cluster.own]).reshape(len(cluster.own), -1)
            states.append((grid.T + np.array([offsets[v] for v in cluster.own], np.intp)).ravel())
            cells.append(np.arange(start, end).repeat(len(cluster.own)))
        self._nodes = list(nodes.values())
        self._states = np.concatenate(states)
        self._cells = np.concatenate(cells)
        self._starts = np.searchsorted(self._cells, np.arange(end))
        self._certain = [offsets[v] for v, size in enumerate(sizes) if size == 1]
