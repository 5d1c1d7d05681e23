"""Decides how `importance` treats each gate in a query, and leaves a network of tables to guide it.

- A gate observed at rank k says that no effect is stronger than k. That is exactly a likelihood on
  each cause, and for a negative finding it is all there is.
- A positive finding also says that some effect has rank k. That part weights the samples.
- An unobserved gate is drawn from its causes.
- A small gate above the findings becomes its table, through which loopy propagation can guide.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bnframe.plugin import Array, Model, NoisyMax, Query
from bnframe_plugins.inference.gates import Gate, gates_among
from bnframe_plugins.inference.messages import Messages, Region

_SMALL_TABLE = 4096  # cells


class GateRoles:
    """The roles of the gates in one query. In a network of tables there are none.

    Attributes:
        variables: The query's variables and their ancestors, parents first.
        above_findings: The variables with findings, and their ancestors.
        drawn: The unobserved gates that are not made tables.
        positive: The gates with positive findings that are not made tables, each with the rank
            that was observed.
        below_drawn: The variables of `drawn`, and all that depend on them through unobserved ones.
        log_constant: The part of the logarithm of every weight that depends on no sample.
    """

    def __init__(self, model: Model, query: Query) -> None:
        self.query = query
        self.variables = model.ancestors(query.variables)
        self.above_findings = set(model.ancestors([*query.evidence, *query.likelihood]))
        self.drawn: dict[int, Gate] = {}
        self.positive: list[tuple[Gate, int]] = []
        self.below_drawn: set[int] = set()
        self.log_constant = 0.0
        self._log_likelihoods: dict[int, Array] = {}

        gates = gates_among(model, self.variables, query.evidence)
        self._tables = model
        if NoisyMax.kind in model.kinds:
            expanded = self._assign_roles(model, gates)
            blank = set()
            for variable, distribution in enumerate(model.distributions):
                is_kept_as_gate = isinstance(distribution, NoisyMax) and variable not in expanded
                if is_kept_as_gate or model.cardinalities[variable] == 1:
                    blank.add(variable)
            self._tables = _with_blank_roots(model, blank)

    def messages(self, variables: list[int]) -> Messages:
        """Messages, none yet sent, for some variables that include their own unobserved parents.

        A gate that was not made a table is a root here, whose table says nothing.
        """
        kept = set(variables)
        evidence = self.query.evidence
        likelihood = {v: weights for v, weights in self.query.likelihood.items() if v in kept}
        tables = self._tables
        if not kept.issuperset(evidence):
            # An observed variable that is left out may still be the parent of one that is kept.
            tables = _with_blank_roots(tables, evidence.keys() - kept)
        targets = [variable for variable in variables if variable not in evidence]
        query = replace(self.query, targets=targets, likelihood=likelihood)
        messages = Messages(Region(tables, query))
        for cause, logs in self._log_likelihoods.items():
            if cause in kept:
                messages.findings[cause] = messages.findings[cause] + logs
        return messages

    def _assign_roles(self, model: Model, gates: dict[int, Gate]) -> set[int]:
        """Fill in the attributes, and return the gates that are to be tables."""
        evidence = self.query.evidence
        cells = {variable: math.prod(model.distributions[variable].shape) for variable in gates}
        positives = set()
        for variable in gates.keys() & evidence.keys():
            if evidence[variable] != gates[variable].order[-1]:
                positives.add(variable)
        # Annealing copes far better with many positive findings, even if each has a small table.
        few_positives = sum(cells[variable] for variable in positives) <= _SMALL_TABLE

        expanded = set()
        for variable in self.variables:
            if model.cardinalities[variable] == 1:
                continue  # It depends on nothing, and becomes a root.
            unobserved_parents = set(model.parents[variable]).difference(evidence)
            if not self.below_drawn.isdisjoint(unobserved_parents):
                self.below_drawn.add(variable)
            if variable not in gates:
                continue
            is_small = cells[variable] <= _SMALL_TABLE
            if variable not in evidence:
                if is_small and variable in self.above_findings:
                    expanded.add(variable)
                else:
                    self.drawn[variable] = gates[variable]
                    self.below_drawn.add(variable)
            elif (
                is_small
                and variable in positives
                and (few_positives or variable in self.below_drawn)
            ):
                expanded.add(variable)
            else:
                self._split_finding(gates[variable], evidence[variable])
        return expanded

    def _split_finding(self, gate: Gate, state: int) -> None:
        """Turn the misses of all stronger ranks into likelihoods, and keep the rest to weight."""
        rank = gate.order.index(state)
        if rank > 0:
            self.log_constant += float(gate.leak_log_misses[:rank].sum())
            for cause, log_misses in zip(gate.causes, gate.log_misses):
                so_far = self._log_likelihoods.get(cause, 0.0)
                self._log_likelihoods[cause] = so_far + log_misses[:, :rank].sum(axis=1)
        if state != gate.order[-1]:
            self.positive.append((gate, rank))


def _with_blank_roots(model: Model, blank: Collection[int]) -> Model:
    """A model of tables, in which these variables are roots whose tables are all ones."""
    parents: list[tuple[int, ...]] = []
    tables = []
    for variable, size in enumerate(model.cardinalities):
        if variable in blank:
            parents.append(())
            tables.append(np.ones(size))
        else:
            parents.append(model.parents[variable])
            tables.append(model.tables[variable])
    return Model(model.names, parents, tables)
