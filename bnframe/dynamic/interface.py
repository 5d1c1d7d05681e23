"""Exact inference over time, by passing the belief over the interface from each step to the next.

The continuous processes fall into groups that are linked by arcs. A group whose discrete parents
are observed throughout is independent of all else, and gets a Kalman filter. Any other must serve
as emissions for the frontier algorithm, which has the discrete processes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError
from bnframe.core.limits import check_memory
from bnframe.core.tables import Array
from bnframe.dynamic.emissions import Emission, growing_mixture
from bnframe.dynamic.frontier import FrontierRun
from bnframe.dynamic.frontier_plan import FrontierPlan
from bnframe.dynamic.kalman import KalmanPlan, KalmanRun
from bnframe.dynamic.sequences import Estimates, Mixtures, Sequences
from bnframe.dynamic.template import Node, Template

METHOD = "interface"
"""What an answer gives as its backend."""


class Belief(NamedTuple):
    """What a stream passes on: the frontier's message, and the belief of each group of numbers."""

    message: Array
    groups: Sequence[Array | None]


class InterfaceAlgorithm:
    """The plans for one template and some targets. It declines one with a nonlinear equation."""

    def __init__(self, template: Template, targets: Sequence[int], max_memory: int) -> None:
        for _, node in template.nodes():
            if isinstance(node.distribution, Equation):
                name = template.names[node.process]
                raise DeclinedError(f"the equation of {name} is not linear Gaussian")
        self.template = template
        self.targets = targets
        self.max_memory = max_memory
        self.groups = [KalmanPlan(template.restricted(each), targets) for each in _groups(template)]
        self._plans: dict[frozenset[int], FrontierPlan] = {}

    def first_belief(self) -> Belief:
        """The belief that enters step 0 of a stream."""
        return Belief(np.zeros(1), [None] * len(self.groups))

    def plan_for(self, sequences: Sequences) -> FrontierPlan:
        weighed = frozenset(sequences.likelihoods)
        if weighed not in self._plans:
            self._plans = {weighed: FrontierPlan(self.template, self.targets, weighed)}
        return self._plans[weighed]


class InterfaceRun:
    """The algorithm at work on some sequences, or with `entering` on the next step of a stream."""

    def __init__(
        self, algorithm: InterfaceAlgorithm, sequences: Sequences, entering: Belief | None = None
    ) -> None:
        self._algorithm = algorithm
        self._sequences = sequences
        self._plan = plan = algorithm.plan_for(sequences)
        self._filters: dict[int, KalmanRun] = {}
        self._emissions: list[Emission] = []
        budget = algorithm.max_memory
        check_memory("weighing every step", 48 * len(sequences) * plan.width, budget)
        for place, group in enumerate(algorithm.groups):
            # Where every number is observed, weighing them all at once is much the quicker.
            is_weighed = entering is None and group.is_all_observed(sequences)
            combinations = None if is_weighed else group.combinations(sequences)
            if combinations is not None:
                belief = entering.groups[place] if entering else None
                self._filters[place] = KalmanRun(group, sequences, combinations, budget, belief)
                continue
            for number, node in group.template.nodes():
                is_target = node.process in algorithm.targets
                self._emissions.append(Emission(group.template, number, node, sequences, is_target))
        message = entering.message if entering else None
        self._frontier = FrontierRun(plan, sequences, self._log_weights(), budget, message)

    def estimates(self, filtered: bool = False) -> Estimates:
        """The targets' beliefs, given all the rows of their sequence or only those so far."""
        estimates = Estimates(METHOD, self._forward())
        if not self._algorithm.targets:
            return estimates
        emitted = [each for each in self._emissions if each.node.process in self._algorithm.targets]
        marginals, counts = self._frontier.backward(filtered, with_counts=bool(emitted))
        for target, columns in self._plan.marginal_columns.items():
            estimates.marginals[target] = marginals[:, columns]
        for run in self._filters.values():
            estimates.mixtures |= run.backward(filtered, with_sums=False)[0]
        for emission in emitted:
            process = emission.node.process
            if process not in estimates.mixtures:
                columns = self._plan.weight_columns[process]
                shape = 3, len(self._sequences), columns.stop - columns.start
                estimates.mixtures[process] = Mixtures(*np.zeros(shape))
            emission.write_posterior(self._posterior(emission, counts), estimates.mixtures[process])
        return estimates

    def expected_counts(self) -> tuple[list[tuple[Node, Array]], Array]:
        """Each node's expected counts or sums of z zᵀ, flat; and each row's log-likelihood."""
        log_likelihoods = self._forward()
        _, counts = self._frontier.backward(filtered=False, with_counts=True)
        found = []
        for number, node in self._algorithm.template.nodes():
            if (number, node.process) in self._plan.table_cells:
                found.append((node, counts[self._plan.table_cells[number, node.process]]))
        for run in self._filters.values():
            found += run.backward(filtered=False, with_sums=True)[1]
        for emission in self._emissions:
            found.append((emission.node, emission.sums(self._posterior(emission, counts))))
        return [pair for pair in found if pair[0].distribution is not None], log_likelihoods

    def likeliest_path(self) -> tuple[Array, float]:
        """One possible sequence with its likeliest states filled in, and their log-probability."""
        log_joint = float(self._forward(maximise=True).sum())
        return self._frontier.likeliest_path(), log_joint

    def leaving(self) -> Belief:
        """The belief that leaves a stream's step, once its `estimates` have been found."""
        sequences, groups = self._sequences, []
        for place, group in enumerate(self._algorithm.groups):
            if place in self._filters:
                groups.append(self._filters[place].leaving())
                continue
            belief = np.zeros((group.size, group.size + 1))
            members = group.numbers_among(group.template.leaving(sequences.steps[-1]))
            for row, member in zip(belief, members):
                row[-1] = sequences.values_of(member, len(sequences) - 1)
                if np.isnan(row[-1]):
                    raise growing_mixture(group.template.names[member.process])
            groups.append(belief)
        return Belief(self._frontier.leaving(), groups)

    def _forward(self, maximise: bool = False) -> Array:
        log_likelihoods = self._frontier.forward(maximise)
        for run in self._filters.values():
            log_likelihoods += run.forward()
        return log_likelihoods

    def _log_weights(self) -> Array:
        log_weights = np.zeros((len(self._sequences), self._plan.width))
        for process, weights in self._sequences.likelihoods.items():
            with np.errstate(divide="ignore"):
                log_weights[:, self._plan.weight_columns[process]] = np.log(weights)
        for emission in self._emissions:
            columns = log_weights[:, self._plan.weight_columns[emission.node.process]]
            columns[emission.rows, : emission.regressions] = emission.log_weights()
            columns[emission.rows, emission.regressions :] = -np.inf  # which other slices have
        return log_weights

    def _posterior(self, emission: Emission, counts: Array) -> Array:
        """The posterior of an emission's regressions, which is its weights' expected count."""
        of_weights = counts[len(self._plan.tables) :].reshape(len(self._sequences), -1)
        columns = of_weights[:, self._plan.weight_columns[emission.node.process]]
        posterior: Array = columns[emission.rows, : emission.regressions]
        return posterior


def _groups(template: Template) -> list[set[int]]:
    """The continuous processes, in sets that arcs between numbers connect."""
    groups: list[set[int]] = []
    for _, node in template.nodes():
        family = {node.process, *(parent.process for parent in node.parents)}
        linked = {process for process in family if not template.sizes[process]}
        if linked:
            apart = [group for group in groups if group.isdisjoint(linked)]
            linked.update(*(group for group in groups if not group.isdisjoint(linked)))
            groups = [*apart, linked]
    return groups
