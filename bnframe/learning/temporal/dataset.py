"""Sequences as a learner of tables sees them. With `em`, that makes the Baum-Welch algorithm.

The learner's variables are those of the first slices, and a family's counts are summed over the
steps that its table serves. A variable that has the same parents as in the slice before shares its
*owner's* table, and the owner gets the counts of both.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from bnframe.core.errors import DeclinedError, reason_of
from bnframe.core.gaussians import Gaussian
from bnframe.core.model import Model
from bnframe.core.queries import ExpectedCounts
from bnframe.core.slices import first_steps, slice_count, split_step
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.dynamic.interface import InterfaceAlgorithm, InterfaceRun
from bnframe.dynamic.sequences import Sequences
from bnframe.dynamic.template import Template
from bnframe.hooks.moments import Moments
from bnframe.learning.centring import centred_model, counts_and_moments
from bnframe.learning.dataset import Dataset
from bnframe.learning.temporal.windows import Windows


class SequenceDataset:
    """Implements `Rows`, as far as a learner of tables needs it.

    Attributes:
        refusal: Why blanks could not be inferred, if so. Each family is then counted only at the
            steps that show all of it.
    """

    def __init__(
        self,
        windows: Windows,
        variables: Sequence[Variable],
        owners: Sequence[int],
        max_memory: int,
    ) -> None:
        self.refusal = ""
        self.cardinalities = [len(variable.states) for variable in variables]
        self._windows = windows
        self._variables = variables
        self._owners = owners
        self._max_memory = max_memory
        self._datasets: dict[tuple[int, float], Dataset] = {}
        # A template numbers the processes in the order of the variables.
        self._firsts = first_steps(variable.name for variable in variables)
        self._columns = [windows.processes.index(process) for process in self._firsts]

    def __len__(self) -> int:
        return len(self._windows.sequences)

    @property
    def size(self) -> float:
        return float(len(self))

    @cached_property
    def complete(self) -> bool:
        return not any(blanks.any() for blanks in self._blanks())

    def counts(self, scopes: Sequence[Sequence[int]], /) -> list[Array]:
        return [self._served_by(scope[-1] if scope else 0).counts([scope])[0] for scope in scopes]

    def moments(self, scopes: Sequence[Sequence[int]], /) -> list[Moments]:
        return [self._served_by(scope[-1] if scope else 0).moments([scope])[0] for scope in scopes]

    def moments_at_any_step(self, family: Sequence[int]) -> Moments:
        """The moments of a family of one of the first slices, as if it held at every step."""
        step = split_step(self._variables[family[-1]].name)[1] or 0
        return self._dataset(step, math.inf).moments([family])[0]

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        return self.expected_moments(model)[0]

    def expected_moments(self, model: Model, /) -> tuple[ExpectedCounts, dict[int, Moments]]:
        model = model.with_tables([model.distributions[owner] for owner in self._owners])
        if not self.refusal:
            try:
                return self._inferred(model)
            except DeclinedError as refusal:
                if any(blanks.all() for blanks in self._blanks()):
                    raise DeclinedError(
                        f"EM needs exact inference, and {reason_of(refusal)}"
                    ) from None
                self.refusal = reason_of(refusal)
        return self._observed(model)

    def without_interventions_on(self, variable: int, /) -> SequenceDataset:
        return self

    def _decline(self, *_: Any) -> NoReturn:
        raise DeclinedError(
            'the learner treats rows as independent, and these are steps; use `learner="em"`'
        )

    families = completed = having = sample = _decline

    def _blanks(self) -> list[Any]:
        """For each process, where it is blank in the steps at which it exists."""
        sequences = self._windows.sequences
        return [
            np.isnan(sequences.values[sequences.steps >= (first or 0), column])
            for first, column in zip(self._firsts.values(), self._columns)
        ]

    def _served_by(self, variable: int) -> Dataset:
        """The windows of the steps that a variable's table serves, from its own slice on."""
        steps = [split_step(each.name)[1] for each in self._variables]
        first = steps[variable]
        if first is None:
            return self._dataset(0, 0)
        owner = self._owners[variable]
        last = max(step or 0 for step, other in zip(steps, self._owners) if other == owner)
        repeats = last + 1 == slice_count(each.name for each in self._variables)
        return self._dataset(first, math.inf if repeats else last)

    def _dataset(self, first: int, last: float) -> Dataset:
        if (first, last) not in self._datasets:
            cells = self._windows.cells(self._variables, first, last)
            self._datasets[first, last] = self._windows.dataset(self._variables, cells)
        return self._datasets[first, last]

    @cached_property
    def _centred(self) -> tuple[Sequences, dict[int, float]]:
        """The sequences with each number less its process's mean, and each variable's mean."""
        sequences, processes = self._windows.sequences, list(self._firsts)
        values = np.ascontiguousarray(sequences.values[:, self._columns])
        means, centres = np.zeros(len(processes)), {}
        for position, variable in enumerate(self._variables):
            process = processes.index(split_step(variable.name)[0])
            if variable.continuous:
                seen = values[~np.isnan(values[:, process]), process]
                means[process] = centres[position] = float(seen.mean()) if len(seen) else 0.0
        is_set = np.ascontiguousarray(sequences.is_set[:, self._columns])
        return replace(sequences, values=values - means, is_set=is_set), centres

    def _inferred(self, model: Model) -> tuple[ExpectedCounts, dict[int, Moments]]:
        sequences, centres = self._centred
        template = Template.of(centred_model(model, centres))
        template = template.pruned(range(len(template.names)))
        run = InterfaceRun(InterfaceAlgorithm(template, (), self._max_memory), sequences)
        of_nodes, log_likelihoods = run.expected_counts()
        tables = [np.zeros(_shape_of_counts(each)) for each in model.distributions]
        for node, counts in of_nodes:
            table = tables[self._owners[node.variable]]
            table += counts.reshape(table.shape)
        of_sequences = np.add.reduceat(log_likelihoods, np.flatnonzero(sequences.steps == 0))
        is_possible = of_sequences > -np.inf
        total, impossible = math.fsum(of_sequences[is_possible]), float((~is_possible).sum())
        return counts_and_moments(model, ExpectedCounts(tables, total, impossible), centres)

    def _observed(self, model: Model) -> tuple[ExpectedCounts, dict[int, Moments]]:
        tables, moments, total = [], {}, 0.0
        for variable, distribution in enumerate(model.distributions):
            is_owner = self._owners[variable] == variable
            if isinstance(distribution, Gaussian):
                [moments[variable]] = self.moments([model.family(variable)])
                tables.append(moments[variable].weights.reshape(distribution.sds.shape))
                total += moments[variable].log_likelihood(distribution) if is_owner else 0
            else:
                [counts] = self.counts([model.family(variable)])
                tables.append(counts)
                with np.errstate(divide="ignore"):
                    logs = np.log(model.tables[variable][counts > 0])
                total += float(counts[counts > 0] @ logs) if is_owner else 0
        return ExpectedCounts(tables, total), moments


def _shape_of_counts(distribution: Any) -> tuple[int, ...]:
    if isinstance(distribution, Gaussian):
        width = distribution.coefficients.shape[-1] + 2
        return (*distribution.sds.shape, width, width)
    return tuple(distribution.shape)
