"""Hugin propagation (Jensen, Lauritzen and Olesen, 1990), with every shape planned ahead.

1. A cluster's potential starts as the product of the factors assigned to it (`_multiply_factors`).
2. Collect, from the leaves to the root: a cluster multiplies in its findings and its children's
   messages. Its message to its parent is its potential, summed down to their separator. The root's
   potential then sums to the probability of the findings (`_collect`).
3. Distribute, from the root to the targets: the parent's posterior is summed down to the separator
   and divided by the message that came up, which would otherwise count twice. Multiplying the
   child's potential by this ratio makes it the child's posterior (`_distribute`).

A potential is stored as a matrix. It has a column for each joint state of the separator, and a row
for each joint state of the residual, that is, of the cluster's other variables. So its column sums
are the message to the parent, and its row sums are the belief in the residual.

Every variable is in the residual of exactly one cluster, its home. Its findings are entered there,
as weights on rows, and its posterior is read there, from row sums. The rows of all clusters are
numbered in one sequence, so that each of these takes a few numpy calls for the whole tree.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bnframe import ImpossibleEvidenceError
from bnframe.plugin import Array, Model
from bnframe_plugins.inference.clusters import Cluster, build_clusters
from bnframe_plugins.inference.factors import UNDERFLOW, Factor, log, peak
from bnframe_plugins.inference.planning import Plan
from bnframe_plugins.inference.projections import Projection, make_projection

# Added to a divisor, so that 0/0 comes out as 0.
_TINY = 1e-307


@dataclass(eq=False, slots=True)
class _Node:
    """A cluster, with what propagation needs to know about it.

    Attributes:
        axes: The variables of its residual, and then those of its separator.
        shape: The numbers of rows and columns of its potential.
        rows: Where its rows are among the rows of all clusters.
        factors: The factors assigned to it.
        children: Each child, with the projection from this cluster onto the child's separator.
        parent: The next cluster on the way to the root, or None for a root.
    """

    axes: tuple[int, ...]
    shape: tuple[int, int]
    rows: slice
    factors: list[Factor] = field(default_factory=list)
    children: list[tuple[_Node, Projection]] = field(default_factory=list)
    parent: _Node | None = None


# The result of collecting: for each cluster, its potential and its message to its parent.
_Collected = dict[_Node, tuple[Array, Array]]


class ClusterRecord(NamedTuple):
    """What propagation did in one cluster, for a trace.

    `parent` is a place among the records. `collected` is None if its numbers would underflow.
    """

    parent: int | None
    separator: Sequence[int]
    factors: Sequence[Factor]
    collected: Factor | None
    posterior: Factor


class JunctionTree:
    """The junction tree of some factors, for an elimination order.

    With `reuse`, the tree collects once with no findings and keeps the result, the prior. A query
    then collects again only from the clusters with findings, up to the root. `tuned` is as for
    `build_clusters`.
    """

    def __init__(
        self, model: Model, factors: Sequence[Factor], plan: Plan, reuse: bool, tuned: bool = True
    ) -> None:
        self._sizes = model.cardinalities
        self._offsets = model.offsets
        self._nodes: list[_Node] = []  # Children come before their parents.
        self._home: dict[int, _Node] = {}
        clusters = build_clusters(plan, self._sizes, tuned)
        self._add_nodes(clusters)
        self._index_rows(clusters)
        self._roots = [node for node in self._nodes if node.parent is None]

        # A variable with a single state is in no cluster, and its posterior is always 1.
        self._certain_states = []
        for variable, size in enumerate(self._sizes):
            if size == 1:
                self._certain_states.append(self._offsets[variable])

        # The home of the variable of a factor that is eliminated first has all its other variables.
        position = {variable: place for place, variable in enumerate(plan.separators)}
        log_constants = []
        for factor in factors:
            if factor.scope:
                first_eliminated = min(factor.scope, key=position.__getitem__)
                self._home[first_eliminated].factors.append(factor)
            else:
                log_constants.append(float(log(factor.table)))
        self._log_constant = math.fsum(log_constants)
        self._products = {node: self._multiply_factors(node, in_logs=False) for node in self._nodes}

        self._prior: _Collected = {}
        if reuse:
            self._prior = self._collect(self._nodes, with_findings=(), row_weights=np.empty(0))

    def propagate(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array], targets: Sequence[int]
    ) -> tuple[Array, float]:
        """Enter the findings, collect and distribute.

        Returns the posteriors, and log P(findings). The posteriors are one vector over all states
        of all variables, in which only the targets' parts are sure to be filled in.
        """
        collected, log_evidence, _ = self._enter_and_collect(evidence, likelihood)

        # Distribute. A state's posterior is the sum over the rows in which it occurs.
        to_distribute = self._paths_to_roots(self._homes_of(targets))
        row_beliefs = self._distribute(to_distribute, collected)
        beliefs = np.bincount(
            self._pair_states, row_beliefs.take(self._pair_rows), self._offsets[-1]
        )
        posteriors = beliefs.astype(np.float64)  # With no rows at all, `bincount` gives integers.
        posteriors[self._certain_states] = 1
        return posteriors, log_evidence

    def records(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array]
    ) -> list[ClusterRecord]:
        """Propagate to every cluster of a tree without `reuse`, and keep its potentials."""
        collected, _, is_plain = self._enter_and_collect(evidence, likelihood)
        potentials = {node: potential for node, (potential, _) in collected.items()}
        before = {node: potential.copy() for node, potential in potentials.items()}
        self._distribute(self._nodes, collected)  # which changes the potentials in place

        places = {node: place for place, node in enumerate(self._nodes)}
        records = []
        for node in self._nodes:
            shape = [self._sizes[variable] for variable in node.axes]
            record = ClusterRecord(
                parent=None if node.parent is None else places[node.parent],
                separator=[each for each in node.axes if self._home[each] is not node],
                factors=node.factors,
                collected=Factor(node.axes, before[node].reshape(shape)) if is_plain else None,
                posterior=Factor(node.axes, potentials[node].reshape(shape)),
            )
            records.append(record)
        return records

    def _enter_and_collect(
        self, evidence: Mapping[int, int], likelihood: Mapping[int, Array]
    ) -> tuple[_Collected, float, bool]:
        """What was collected, log P(findings), and whether that needed no logarithms."""
        # The findings give a weight to each state. A row's weight is the product over its states,
        # which `_index_rows` has listed.
        offsets = self._offsets
        weights = np.ones(offsets[-1])
        for variable, state in evidence.items():
            weights[offsets[variable] : offsets[variable + 1]] = 0
            weights[offsets[variable] + state] = 1
        for variable, given in likelihood.items():
            weights[offsets[variable] : offsets[variable + 1]] = given
        row_weights = np.multiply.reduceat(weights.take(self._pair_states), self._first_pairs)

        # Collect. A root's message is a single number, and P(findings) is their product.
        with_findings = self._homes_of((*evidence, *likelihood))
        to_collect = self._paths_to_roots(with_findings) if self._prior else self._nodes
        collected = self._prior | self._collect(to_collect, with_findings, row_weights)
        root_totals = []
        for root in self._roots:
            _, message = collected[root]
            root_totals.append(float(message[0]))
        is_plain = min(root_totals, default=1) >= UNDERFLOW
        if is_plain:
            log_evidence = math.fsum(map(math.log, root_totals))
        else:
            collected.clear()  # This frees the potentials before they are made again.
            row_logs = np.add.reduceat(log(weights).take(self._pair_states), self._first_pairs)
            collected, log_evidence = self._collect_in_logs(row_logs)
        log_evidence += self._log_constant
        if log_evidence == -math.inf:
            raise ImpossibleEvidenceError
        return collected, log_evidence, is_plain

    def _collect(
        self, nodes: Iterable[_Node], with_findings: Collection[_Node], row_weights: Array
    ) -> _Collected:
        """Collect in these clusters, children first. Any other child sends its prior message."""
        collected: _Collected = {}
        for node in nodes:
            onto_product, product = self._products[node]
            table = onto_product.expand(product) if onto_product else product.copy()
            for child, onto_separator in node.children:
                _, message = collected.get(child) or self._prior[child]
                onto_separator.combine(np.multiply, table, message)
            potential = table.reshape(node.shape)
            if node in with_findings:
                potential *= row_weights[node.rows, np.newaxis]
            column_sums = np.add.reduce(potential)
            collected[node] = potential, column_sums
        return collected

    def _collect_in_logs(self, row_logs: Array) -> tuple[_Collected, float]:
        """Collect in every cluster, in logarithms. Also returns log P(findings).

        The potentials come back as plain numbers, with each column divided by its largest entry.
        That makes no difference to `_distribute`, which divides each column by its sum.
        """
        collected: _Collected = {}
        log_messages: dict[_Node, Array] = {}
        log_scales = []
        for node in self._nodes:
            onto_product, product = self._multiply_factors(node, in_logs=True)
            table = onto_product.expand(product) if onto_product else product
            for child, onto_separator in node.children:
                onto_separator.combine(np.add, table, log_messages.pop(child))
            potential = table.reshape(node.shape)
            potential += row_logs[node.rows, np.newaxis]

            column_peaks = peak(potential, 0)
            potential -= column_peaks
            np.exp(potential, out=potential)
            column_sums = potential.sum(0)
            collected[node] = potential, column_sums

            # Each message is divided by its largest entry. P(findings) is the product of those.
            log_message = log(column_sums) + column_peaks[0]
            log_scale = float(log_message.max())
            if log_scale == -math.inf:
                return collected, -math.inf
            log_scales.append(log_scale)
            log_messages[node] = log_message - log_scale
        return collected, math.fsum(log_scales)

    def _distribute(self, nodes: Sequence[_Node], collected: _Collected) -> Array:
        """Distribute to these clusters, given children first, and return each row's posterior.

        Potentials are taken out of `collected` as they are used, to free their memory.
        """
        row_beliefs = np.zeros(len(self._first_pairs))
        # The posterior of each separator. A root's is empty, and so has the probability 1.
        separator_beliefs: dict[_Node, Array | float] = dict.fromkeys(self._roots, 1.0)
        receivers = set(nodes)
        for node in reversed(nodes):
            result = collected.pop(node)
            potential, message = result
            ratio = separator_beliefs.pop(node) / (message + _TINY)
            if result is self._prior.get(node):
                potential = potential * ratio  # Other queries share the prior, so it is copied.
            else:
                potential *= ratio
            np.add.reduce(potential, 1, out=row_beliefs[node.rows])
            for child, onto_separator in node.children:
                if child in receivers:
                    separator_beliefs[child] = onto_separator.marginalise(potential.ravel())
        return row_beliefs

    def _homes_of(self, variables: Iterable[int]) -> set[_Node]:
        """The homes of these variables. One that was sliced out of the factors has none."""
        homes = set()
        for variable in variables:
            if variable in self._home:
                homes.add(self._home[variable])
        return homes

    def _paths_to_roots(self, nodes: set[_Node]) -> list[_Node]:
        """These clusters and all between them and their roots, children first."""
        found = set(nodes)
        for node in nodes:
            ancestor = node.parent
            while ancestor is not None and ancestor not in found:
                found.add(ancestor)
                ancestor = ancestor.parent
        return [node for node in self._nodes if node in found]

    def _multiply_factors(self, node: _Node, in_logs: bool) -> tuple[Projection | None, Array]:
        """The product of a cluster's factors, as a flat table over the variables that they have.

        It is preceded by the projection that expands it to the whole cluster, or by None if it
        covers the whole cluster already.
        """
        variables: set[int] = set()
        for factor in node.factors:
            variables.update(factor.scope)
        axes = [variable for variable in node.axes if variable in variables]

        product = np.full([1] * len(axes), 0.0 if in_logs else 1.0)
        # Taking the small factors first keeps the product small for as long as possible.
        for factor in sorted(node.factors, key=lambda factor: factor.table.size):
            table = factor.along(axes)
            product = product + log(table) if in_logs else product * table

        if len(axes) == len(node.axes):
            return None, product.ravel()
        return make_projection(node.axes, variables, self._sizes), product.ravel()

    def _add_nodes(self, clusters: Sequence[Cluster]) -> None:
        """Make a node for each cluster, link it to its children, and record the homes."""
        node_of: dict[Cluster, _Node] = {}
        row_count = 0
        for cluster in clusters:
            node = _Node(
                axes=(*cluster.residual, *cluster.separator),
                shape=(cluster.residual_size, cluster.separator_size),
                rows=slice(row_count, row_count + cluster.residual_size),
            )
            row_count += cluster.residual_size
            for child in cluster.children:
                onto_separator = make_projection(node.axes, child.separator, self._sizes)
                node.children.append((node_of[child], onto_separator))
                node_of[child].parent = node
            for variable in cluster.residual:
                self._home[variable] = node
            node_of[cluster] = node
            self._nodes.append(node)

    def _index_rows(self, clusters: Sequence[Cluster]) -> None:
        """List, row by row, every pair of a row and a state that occurs in it.

        `_pair_rows` has the row of each pair, and `_pair_states` the state, as its place in the
        vector of all states. `_first_pairs` says where each row's pairs start.

        Say that A has the states 0 and 1 of that vector, and B has 2 and 3. A cluster of the two
        has four rows, so `_pair_rows` is 0 0 1 1 2 2 3 3, `_pair_states` is 0 2 0 3 1 2 1 3, and
        `_first_pairs` is 0 2 4 6.
        """
        pair_states = [np.empty(0, np.intp)]
        pair_rows = [np.empty(0, np.intp)]
        row_count = 0
        for cluster in clusters:
            residual = cluster.residual
            sizes = [self._sizes[variable] for variable in residual]
            offsets = np.array([self._offsets[variable] for variable in residual], np.intp)
            states_by_row = np.indices(sizes).reshape(len(residual), -1).T
            pair_states.append((states_by_row + offsets).ravel())
            rows = np.arange(row_count, row_count + cluster.residual_size)
            pair_rows.append(rows.repeat(len(residual)))
            row_count += cluster.residual_size
        self._pair_states = np.concatenate(pair_states)
        self._pair_rows = np.concatenate(pair_rows)
        self._first_pairs = np.searchsorted(self._pair_rows, np.arange(row_count))
