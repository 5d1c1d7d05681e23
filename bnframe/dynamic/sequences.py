"""What inference over time is given and what it finds, in arrays with a row for each step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.tables import Array
from bnframe.dynamic.template import Lagged, Template
from bnframe.inference.findings import Findings


@dataclass
class Sequences:
    """The findings of one or more sequences, end to end.

    Attributes:
        values: For each row and process, a number or the position of a state, or NaN for a blank.
        is_set: Where a value was set by an intervention, and so says nothing of its parents.
        steps: Each row's step in its own sequence. A sequence begins where this is 0.
        likelihoods: For some processes, a weight for each row and state.
        past: How many rows at the start were dealt with before, and are here only as parents.
    """

    values: Array
    is_set: Any
    steps: Any
    likelihoods: dict[int, Array] = field(default_factory=dict)
    past: int = 0

    @classmethod
    def blank(cls, steps: Any, processes: int) -> Sequences:
        """Rows at these steps, with nothing known."""
        shape = len(steps), processes
        return cls(np.full(shape, np.nan), np.zeros(shape, bool), steps)

    def __len__(self) -> int:
        return len(self.steps)

    def add(self, row: int, findings: Findings) -> None:
        """Enter one step's findings, which know each process by its number."""
        for process, value in findings.evidence.items():
            self.values[row, process] = value
        for process, value in findings.do.items():
            self.values[row, process], self.is_set[row, process] = value, True
        for process, weights in findings.likelihood.items():
            if process not in self.likelihoods:
                self.likelihoods[process] = np.ones((len(self), len(weights)))
            self.likelihoods[process][row] = weights

    def hold_static(self, static: Iterable[int]) -> None:
        """Keep each static value from the first row that has it on. It counts only in that row."""
        rows = np.arange(len(self))
        for process in static:
            is_source = ~np.isnan(self.values[:, process]) | (self.steps == 0)
            self.values[:, process] = self.values[np.maximum.accumulate(rows * is_source), process]
            was_known = (self.steps > 0) & ~np.isnan(self.values[rows - 1, process])
            self.is_set[:, process] |= was_known

    def leave_out(self, cells: Any, template: Template) -> None:
        """Take some blank states out of the question. It declines unless they are barren.

        A barren variable sums to 1, which is also what one that is set contributes.
        """
        parents = set(self.likelihoods)
        for _, node in template.nodes():
            if node.distribution is not None:
                parents.update(parent.process for parent in node.parents)
        for number, node in template.nodes():
            rows = self.rows_of_slice(template, number)
            rows = rows[cells[rows, node.process]]
            if len(rows) and template.sizes[node.process]:
                if node.process in parents:
                    raise DeclinedError(f"{template.names[node.process]} must be summed out")
                self.values[rows, node.process], self.is_set[rows, node.process] = 0, True

    def with_findings(self) -> list[int]:
        """The processes about which something is known in some row."""
        is_known = ~np.isnan(self.values).all(axis=0)
        return [*np.flatnonzero(is_known).tolist(), *self.likelihoods]

    def rows_of_slice(self, template: Template, number: int) -> Any:
        """The rows to which a slice applies."""
        steps = self.steps[self.past :]
        is_in_slice = steps >= number if number == template.last else steps == number
        return self.past + np.flatnonzero(is_in_slice)

    def values_of(self, parent: Lagged, rows: Any) -> Array:
        """A parent's value for each of some rows."""
        values: Array = self.values[rows - parent.lag, parent.process]
        return values

    def bounds(self) -> list[tuple[int, int]]:
        """Where each sequence starts and stops."""
        starts = np.flatnonzero(self.steps == 0).tolist()
        return list(zip(starts, [*starts[1:], len(self)]))


class Mixtures(NamedTuple):
    """A mixture of normal distributions for each row. Each array is of rows by components."""

    weights: Array
    means: Array
    sds: Array

    def at(self, rows: Any) -> Mixtures:
        return Mixtures(*(array[rows] for array in self))

    def moments(self) -> Array:
        """Each row's mean and sd, in an array of shape (2, rows)."""
        mean = (self.weights * self.means).sum(axis=1)
        squares = self.sds**2 + (self.means - mean[:, None]) ** 2
        return np.array([mean, np.sqrt((self.weights * squares).sum(axis=1))])


@dataclass
class Estimates:
    """The beliefs about some processes in every row.

    Attributes:
        log_likelihoods: The log-probability of each row's findings, given the rows before it. From
            the row at which a sequence becomes impossible, it is -inf, and no belief in that
            sequence means anything.
        marginals: For each discrete target, an array of rows by states.
        mixtures: The same for each continuous target.
        standard_errors: From a particle filter, those of the marginals, or of the mean and the sd.
    """

    method: str
    log_likelihoods: Array
    marginals: dict[int, Array] = field(default_factory=dict)
    mixtures: dict[int, Mixtures] = field(default_factory=dict)
    standard_errors: dict[int, Array] | None = None
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of_no_rows(cls, sizes: Mapping[int, int]) -> Estimates:
        """Those for an empty table, given each target's number of states."""
        marginals = {target: np.zeros((0, size)) for target, size in sizes.items() if size}
        numbers = sizes.keys() - marginals.keys()
        return cls(
            "", np.zeros(0), marginals, dict.fromkeys(numbers, Mixtures(*np.zeros((3, 0, 1))))
        )
