"""The risk profile of a solved diagram, which is the distribution of its total utility.

If the utilities have few parents in all, it is read from their joint posterior. Otherwise one pass
goes through the variables, parents first. It keeps a list of paths, each with its probability, its
utility so far, and the states that are still needed. Paths that agree on those two are merged, so
that a long run of stages stays small if its totals are few. If they are too many, the same pass
follows a fixed number of random paths.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bnframe.core.model import Model
from bnframe.core.results import Result
from bnframe.core.tables import Array
from bnframe.decisions.solving import Solved
from bnframe.equations.conditionals import conditional
from bnframe.inference.dispatch import Dispatcher

_MAX_JOINT = 2**16  # cells
_MAX_PATHS = 2**17  # at one step of an exact pass
_MAX_WORK = 2**23  # paths over all its steps
_SAMPLES = 20_000
_SAMPLED_POINTS = 1000
_ROUNDING = 1e-12  # relative to the size of the totals; closer ones are the same


@dataclass(frozen=True)
class RiskProfile(Result):
    """The distribution of the total utility.

    Attributes:
        utilities: The totals that are possible, from the worst to the best.
        probabilities: The probability of each.
        sd: The standard deviation.
        exact: False if there were too many totals to list. They are then quantiles of a sample.
    """

    utilities: list[float]
    probabilities: list[float]
    sd: float
    exact: bool

    def quantile(self, q: float) -> float:
        """The least total that is not exceeded with a given probability.

        Args:
            q: The probability. The worst total is at 0, and the median at 0.5.

        Returns:
            One of `utilities`.

        Example:
            >>> bf.prepare(bf.load("examples/oil.xdsl")).decide().risk.quantile(0)
            -80.0
        """
        place = np.searchsorted(np.cumsum(self.probabilities), q - _ROUNDING) if q < 1 else -1
        return self.utilities[min(int(place), len(self.utilities) - 1)]


def risk_profile(solved: Solved, dispatcher_of: Callable[[Model], Dispatcher]) -> RiskProfile:
    """The profile under a solution's policies and findings."""
    dispatcher, evidence = dispatcher_of(solved.model), solved.query.evidence
    utilities = []
    for variable, values in solved.diagram.utilities.items():
        parents = solved.diagram.model.parents[variable]
        where = tuple([evidence.get(parent, slice(None)) for parent in parents])
        utilities.append((tuple([each for each in parents if each not in evidence]), values[where]))
    scope = sorted({parent for parents, _ in utilities for parent in parents})

    if math.prod([dispatcher.model.cardinalities[variable] for variable in scope]) <= _MAX_JOINT:
        joint, _ = dispatcher.joint(replace(solved.query, targets=scope))
        states = dict(zip(scope, np.argwhere(joint > 0).T))
        paths = _Paths(joint[joint > 0], np.zeros(np.count_nonzero(joint)), states)
        for parents, values in utilities:
            paths.earn(parents, values)
        return paths.profile(exact=True)

    model = dispatcher.model
    if solved.query.variables:
        model, _ = dispatcher.run("posterior", solved.query)
    exact = _forward_pass(model, utilities, None)
    if exact is not None:
        return exact.profile(exact=True)
    sampled = _forward_pass(model, utilities, np.random.default_rng(dispatcher.settings.seed))
    assert sampled is not None
    return sampled.profile(exact=False)


def _forward_pass(
    model: Model,
    utilities: list[tuple[tuple[int, ...], Array]],
    generator: np.random.Generator | None,
) -> _Paths | None:
    """All the paths or, with a generator, some random ones. It is None if all are too many."""
    order = _parents_first(model, [parent for parents, _ in utilities for parent in parents])
    step_of = {variable: step for step, variable in enumerate(order)}
    last_use = dict(step_of)
    earned_at: dict[int, list[tuple[tuple[int, ...], Array]]] = {}
    for variable in order:
        last_use.update(dict.fromkeys(model.parents[variable], step_of[variable]))
    for parents, values in utilities:
        step = max((step_of[parent] for parent in parents), default=0)
        earned_at.setdefault(step, []).append((parents, values))
        for parent in parents:
            last_use[parent] = max(last_use[parent], step)

    count = 1 if generator is None else _SAMPLES
    paths, work = _Paths(np.full(count, 1 / count), np.zeros(count), {}), 0
    for step, variable in enumerate(order):
        if generator is None:
            count = len(paths.totals) * model.cardinalities[variable]
            work += count
            if count > _MAX_PATHS or work > _MAX_WORK:
                return None
            paths.branch(variable, model)
        else:
            paths.draw(variable, model, generator)
        for parents, values in earned_at.get(step, ()):
            paths.earn(parents, values)
        needed = {each: states for each, states in paths.states.items() if last_use[each] > step}
        has_forgotten = len(needed) < len(paths.states)
        paths.states = needed
        if has_forgotten and generator is None:
            paths.merge()
    return paths


def _parents_first(model: Model, wanted: list[int]) -> list[int]:
    """These variables and their ancestors, each as late as can be, so that few are held."""
    step_of = {variable: step for step, variable in enumerate(model.order)}
    placed: dict[int, None] = {}
    pending = sorted(set(wanted), key=step_of.__getitem__, reverse=True)
    while pending:
        lacking = [each for each in model.parents[pending[-1]] if each not in placed]
        if lacking:
            pending += lacking
        else:
            placed[pending.pop()] = None
    return list(placed)


@dataclass
class _Paths:
    """Each array has an entry for each path."""

    probabilities: Array
    totals: Array
    states: Mapping[int, np.ndarray]

    def branch(self, variable: int, model: Model) -> None:
        """Split each path into one for each state that the variable can then have."""
        size = model.cardinalities[variable]
        rows = model.tables[variable][self._states_of(model.parents[variable])]
        joint = self.probabilities[:, None] * rows.reshape(-1, size)
        origins, states = joint.nonzero()
        self.probabilities, self.totals = joint[origins, states], self.totals[origins]
        self.states = {each: old[origins] for each, old in self.states.items()} | {variable: states}

    def draw(self, variable: int, model: Model, generator: np.random.Generator) -> None:
        """Give each path one random state of the variable."""
        given_parents = conditional(model.names[variable], model.tables[variable])
        parents = self._states_of(model.parents[variable])
        states, _ = given_parents.draw(parents, len(self.totals), generator)
        self.states = {**self.states, variable: states}

    def earn(self, parents: tuple[int, ...], values: Array) -> None:
        """Add a utility to each path's total."""
        self.totals = self.totals + values[self._states_of(parents)]

    def merge(self) -> None:
        """Make one of the paths that have the same states and total, and sort them by the total."""
        order = np.lexsort([self.totals, *self.states.values()])
        totals = self.totals[order]
        differs = abs(np.diff(totals)) > _ROUNDING * np.maximum(
            abs(totals[1:]), np.median(abs(totals))
        )
        for states in self.states.values():
            differs |= np.diff(states[order]) != 0
        starts = np.flatnonzero(np.concatenate([[True], differs]))
        self.probabilities = np.add.reduceat(self.probabilities[order], starts)
        self.totals = totals[starts]
        self.states = {each: states[order[starts]] for each, states in self.states.items()}

    def profile(self, exact: bool) -> RiskProfile:
        """The distribution of the totals."""
        mean = self.probabilities @ self.totals
        sd = math.sqrt(self.probabilities @ (self.totals - mean) ** 2)
        self.states = {}
        self.merge()
        if not exact and len(self.totals) > _SAMPLED_POINTS:
            levels = (np.arange(_SAMPLED_POINTS) + 0.5) / _SAMPLED_POINTS
            self.totals = self.totals[np.searchsorted(self.probabilities.cumsum(), levels)]
            self.probabilities = np.full(_SAMPLED_POINTS, 1 / _SAMPLED_POINTS)
            self.merge()
        if len(self.totals) == 1:
            return RiskProfile(self.totals.tolist(), [1.0], 0.0, exact)
        return RiskProfile(self.totals.tolist(), self.probabilities.tolist(), sd, exact)

    def _states_of(self, variables: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        return tuple([self.states[variable] for variable in variables])
