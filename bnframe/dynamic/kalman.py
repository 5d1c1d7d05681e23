"""The Kalman filter and smoother (Kalman, 1960), for numbers whose discrete parents are all known.

As in `inference/gaussian/kernels.py`, each quantity is its mean plus a weighted sum of independent
standard normal noises, and a measurement turns those noises by a reflection. At the end of a step
they are turned once more, so that the future depends on as many as the interface has members.

Smoothing then needs only the posterior of those few. Given it, the step's other noises are as they
were, and the posterior of the noises that entered the step follows by substitution. No matrix is
inverted and no variance is subtracted, so a deviation may be 0 and a prior may be very vague.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnframe.core.errors import QueryError, listing
from bnframe.core.gaussians import Gaussian, regression_rows
from bnframe.core.limits import check_memory
from bnframe.core.tables import Array
from bnframe.dynamic import kalman_kernels as kernels
from bnframe.dynamic.kalman_kernels import NONE
from bnframe.dynamic.sequences import Mixtures, Sequences
from bnframe.dynamic.template import Lagged, Node, Template

_NODE = np.dtype(
    [
        (name, np.int64)
        for name in ("process", "first_parent", "slopes", "regression", "sums", "target")
    ]
)
_COPY = Gaussian(np.array(0.0), np.ones(1), np.array(0.0), (0,))


def gaussian_of(node: Node) -> Gaussian:
    """The distribution of a continuous node, which for the copy of a static one has no noise."""
    assert node.distribution is None or isinstance(node.distribution, Gaussian)
    return node.distribution or _COPY


class KalmanPlan:
    """The layout of a `template` that has only the nodes of one linked group of numbers."""

    def __init__(self, template: Template, targets: Sequence[int]) -> None:
        self.template = template
        self.processes = sorted({node.process for _, node in template.nodes()})
        self.targets = [target for target in targets if target in self.processes]
        steps = range(len(template.slices))
        self.size = max(len(self.numbers_among(template.entering(step))) for step in steps)
        self.sums: list[tuple[Node, slice]] = []

        nodes: list[tuple[int, ...]] = []
        parents: list[int] = []
        regressions: list[float] = []
        starts, leaving = [0], np.full((len(steps), self.size), NONE)
        for number, its_nodes in enumerate(template.slices):
            entering = self.numbers_among(template.entering(number))
            rows = {member: self.size + place for place, member in enumerate(entering)}
            for place, node in enumerate(its_nodes):
                rows[Lagged(node.process, 0)] = 2 * self.size + place
                slopes, gaussian = self.numbers_among(node.parents), gaussian_of(node)
                first_sum = self.sums[-1][1].stop if self.sums else 0
                target = self.targets.index(node.process) if node.process in self.targets else NONE
                offsets = len(parents), len(slopes), len(regressions), first_sum
                nodes.append((node.process, *offsets, target))
                parents += [rows[parent] for parent in slopes]
                regressions += regression_rows(gaussian).ravel().tolist()
                cells = gaussian.sds.size * (len(slopes) + 2) ** 2
                self.sums.append((node, slice(first_sum, first_sum + cells)))
            starts.append(len(nodes))
            members = self.numbers_among(template.leaving(number))
            leaving[number, : len(members)] = [rows[member] for member in members]
        self.arrays = (
            np.array(starts),
            np.array(nodes, _NODE),
            np.array(parents, np.int64),
            np.array(regressions),
            leaving,
        )

    def numbers_among(self, members: Sequence[Lagged]) -> list[Lagged]:
        return [member for member in members if not self.template.sizes[member.process]]

    def is_all_observed(self, sequences: Sequences) -> bool:
        """Whether each number is known in every row, and has a density there."""
        nodes = [node for _, node in self.template.nodes() if node.distribution is not None]
        has_noise = all(gaussian_of(node).sds.all() for node in nodes)
        return has_noise and not np.isnan(sequences.values[:, self.processes]).any()

    def combinations(self, sequences: Sequences) -> Any:
        """Which regression each process has in each row, or None if a discrete parent is blank."""
        combinations = np.zeros(sequences.values.shape)
        for number, node in self.template.nodes():
            for parent in node.parents:
                size = self.template.sizes[parent.process]
                if size:
                    rows = sequences.rows_of_slice(self.template, number)
                    rows = rows[~sequences.is_set[rows, node.process]]
                    combinations[rows, node.process] *= size
                    combinations[rows, node.process] += sequences.values_of(parent, rows)
        return None if np.isnan(combinations).any() else combinations.astype(np.int64)


class KalmanRun:
    """A plan at work on some sequences. `entering` is as `leaving` gives it."""

    def __init__(
        self,
        plan: KalmanPlan,
        sequences: Sequences,
        combinations: Any,
        max_memory: int,
        entering: Array | None = None,
    ) -> None:
        self._plan = plan
        self._first = sequences.past
        self._data = sequences.values, sequences.is_set, sequences.steps, combinations
        shape = len(sequences) - sequences.past + 1, plan.size, plan.size + 1
        check_memory("the Kalman filter", 8 * shape[0] * shape[1] * shape[2], max_memory)
        self._beliefs = np.zeros(shape)
        if entering is not None:
            self._beliefs[0] = entering
        nodes = len(plan.processes)
        self._work = np.empty((2 * plan.size + nodes, plan.size + nodes + 1))

    def forward(self) -> Array:
        """The log density of each row's numbers, given the rows before it."""
        logs = np.zeros(len(self._data[0]))
        kernels.forward(self._plan.arrays, self._data, self._first, self._work, self._beliefs, logs)
        self._check_is_finite(self._beliefs)
        return logs

    def leaving(self) -> Array:
        """The belief that leaves the last row. Each member has its loadings, and then its mean."""
        belief: Array = self._beliefs[-1]
        return belief

    def backward(
        self, filtered: bool, with_sums: bool
    ) -> tuple[dict[int, Mixtures], list[tuple[Node, Array]]]:
        """The posterior of each target in each row and, if wanted, each node's sums of z zᵀ."""
        plan, rows = self._plan, len(self._data[0])
        moments = np.zeros((2, rows, len(plan.targets)))
        sums = np.zeros(plan.sums[-1][1].stop if with_sums else 0)
        if plan.targets or with_sums:
            arguments = self._first, self._work, self._beliefs, filtered, (moments, sums)
            kernels.backward(plan.arrays, self._data, *arguments)
            self._check_is_finite(moments)
        mixtures = {}
        for place, target in enumerate(plan.targets):
            mixtures[target] = Mixtures(np.ones((rows, 1)), *moments[:, :, place, None])
        return mixtures, [(node, sums[cells]) for node, cells in plan.sums if with_sums]

    def _check_is_finite(self, numbers: Array) -> None:
        if not np.isfinite(numbers).all():
            names = listing(self._plan.template.names[each] for each in self._plan.processes)
            raise QueryError(f"over so many steps, {names} would grow too large for a float")
