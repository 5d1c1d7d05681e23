"""What to observe next: the mutual information of each variable with the target.

For a test X and the target T, I(X; T) = Σ P(t) P(x | t) log(P(x | t) / P(x)). So one query for
each state t of the target gives what is needed for every test. Where X is continuous, the sum
is over the points of `quadrature.py`. Where only T is, the two change places, and
`continuous_information.py` has the case in which both are.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.core.distributions import DIAGRAM_KINDS, kind_of
from bnframe.core.errors import OptionError, QueryError
from bnframe.core.network import compact_model
from bnframe.core.results import Result
from bnframe.core.tables import Array
from bnframe.diagnosis.continuous_information import bits_about_number
from bnframe.diagnosis.estimates import ExactnessTracker
from bnframe.diagnosis.quadrature import on_common_points
from bnframe.diagnosis.separation import active_paths
from bnframe.diagnosis.targets import check_unobserved
from bnframe.inference.posterior import Posterior

_NEGLIGIBLE_BITS = 1e-14  # less than this is only rounding
_POINTS_IN_A_PANEL = 16


@dataclass(frozen=True)
class Test(Result):
    """A variable that could be observed next, as `Engine.next_test` ranks it.

    Attributes:
        variable: The variable.
        bits: Its mutual information with the target, given the findings. It is infinite for a
            number that can give the exact value of a continuous target.
        cost: The cost of observing it.
        bits_per_cost: The ratio of the two, by which tests are ranked.

    Example:
        >>> best = bf.prepare(bf.load("examples/burglary.bif")).next_test("Burglary")[0]
        >>> best.variable, round(best.bits, 4)
        ('Alarm', 0.0081)
    """

    __test__ = False  # for pytest, should a user import this name

    variable: str
    bits: float
    cost: float
    bits_per_cost: float


def rank_tests(
    posterior: Posterior, target: int, allowed: Mapping[str, int] | None, costs: Mapping[str, float]
) -> list[Test]:
    """The allowed variables or, with None, all unobserved ones, the best for its cost first."""
    check_unobserved(posterior, target)
    names = posterior.dispatcher.model.names
    for name, cost in costs.items():
        variable = posterior.network[name]  # this refuses an unknown name
        if not 0 < cost < math.inf:
            raise OptionError(f"the cost of {variable.name} must be above 0, not {cost}")
    if allowed and target in allowed.values():
        raise QueryError(f"{names[target]} is the target, so it cannot be one of the tests")
    held = compact_model(posterior.network).distributions
    by_chance = [each for each in range(len(names)) if kind_of(held[each]) not in DIAGRAM_KINDS]
    candidates = by_chance if allowed is None else allowed.values()
    tests = [test for test in candidates if test != target and test not in posterior.observed]

    ranked = []
    information = _mutual_information(posterior, target, tests)
    for test in tests:
        if test in information:
            bits = information[test] if information[test] > _NEGLIGIBLE_BITS else 0.0
            cost = float(costs.get(names[test], 1))
            ranked.append(Test(names[test], bits, cost, bits / cost))
    # Tests that are equal but for rounding keep their order.
    ranked.sort(key=lambda test: -float(f"{test.bits_per_cost:.11g}"))
    return ranked


def _mutual_information(
    posterior: Posterior, target: int, tests: Sequence[int]
) -> dict[int, float]:
    """The bits that each test tells about the target. One that is left out gets a warning."""
    tracker = ExactnessTracker()
    model = posterior.dispatcher.model
    if all(model.cardinalities):
        return _bits_about_states(posterior, target, tests, tracker)

    # Numbers cost more queries than states, so only the tests that can matter are asked about.
    visits = active_paths(model, target, posterior.observed, posterior.likelihood)
    connected = {visit.variable for visit in visits}
    bits = {test: 0.0 for test in tests if test not in connected}
    useful = [test for test in tests if test in connected]
    if model.cardinalities[target]:
        return bits | _bits_about_states(posterior, target, useful, tracker)

    tracker.beliefs(posterior, [target])  # so that a fault in the findings is raised as an error
    numbers = [test for test in useful if not model.cardinalities[test]]
    for test in useful:
        if model.cardinalities[test]:  # Mutual information is symmetric.
            bits[test] = _bits_about_states(posterior, test, [target], tracker)[target]
    return bits | bits_about_number(posterior, target, numbers, tracker)


def _bits_about_states(
    posterior: Posterior, target: int, tests: Sequence[int], tracker: ExactnessTracker
) -> dict[int, float]:
    """The bits that each test, of either sort, tells about a discrete target."""
    target_marginal = tracker.beliefs(posterior, [target]).marginals[target]
    if not tests:
        return {}
    possible_states = np.flatnonzero(target_marginal).tolist()
    chances = target_marginal[possible_states, None]
    by_state = [tracker.beliefs(posterior.given(target, state), tests) for state in possible_states]

    bits = {}
    cardinalities = posterior.dispatcher.model.cardinalities
    for test in tests:
        if not cardinalities[test]:
            mixtures = [beliefs.mixtures[test] for beliefs in by_state]
            conditional = on_common_points(mixtures, tracker.exact, _POINTS_IN_A_PANEL)
            bits[test] = float(_bits_by_outcome(chances, conditional).sum())

    # The discrete tests are done at once, with all their states end to end in each row.
    discrete = [test for test in tests if cardinalities[test]]
    if discrete:
        rows = [np.concatenate([each.marginals[test] for test in discrete]) for each in by_state]
        starts = np.cumsum([0, *(cardinalities[test] for test in discrete[:-1])])
        sums = np.add.reduceat(_bits_by_outcome(chances, np.array(rows)), starts)
        bits |= dict(zip(discrete, sums.tolist()))
    return bits


def _bits_by_outcome(chances: Array, conditional: Array) -> Array:
    """Each outcome x's part of the sum, from a column of P(t) and a row of P(x | t) for each t."""
    joint = chances * conditional
    ones = np.ones_like(conditional)
    ratio = np.divide(conditional, joint.sum(axis=0), out=ones, where=joint > 1e-300)
    bits: Array = (joint * np.log2(ratio)).sum(axis=0)
    return bits
