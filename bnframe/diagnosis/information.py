"""What to observe next: the mutual information of each variable with the target.

For a test X and the target T, I(X; T) = Σ P(t) P(x | t) log(P(x | t) / P(x)). So one query for
each state t of the target gives what is needed for every test.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.core.errors import OptionError, QueryError
from bnframe.diagnosis.estimates import ExactnessTracker
from bnframe.diagnosis.targets import check_unobserved
from bnframe.inference.posterior import Posterior

_NEGLIGIBLE_BITS = 1e-14  # less than this is only rounding


@dataclass(frozen=True)
class Test:
    """A variable that could be observed next, as `Engine.next_test` ranks it.

    Attributes:
        variable: The variable.
        bits: Its mutual information with the target, given the findings.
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
    candidates = range(len(names)) if allowed is None else allowed.values()
    tests = [test for test in candidates if test != target and test not in posterior.evidence]

    ranked = []
    for test, bits in zip(tests, _mutual_information(posterior, target, tests)):
        cost = float(costs.get(names[test], 1))
        ranked.append(Test(names[test], bits, cost, bits / cost))
    # Tests that are equal but for rounding keep their order.
    ranked.sort(key=lambda test: -float(f"{test.bits_per_cost:.11g}"))
    return ranked


def _mutual_information(posterior: Posterior, target: int, tests: Sequence[int]) -> list[float]:
    """The bits that each test tells about the target."""
    tracker = ExactnessTracker()
    target_marginal = tracker.beliefs(posterior, [target]).marginals[target]
    if not tests:
        return []

    # There is a row for each possible state of the target, with all tests' states end to end.
    possible_states = np.flatnonzero(target_marginal).tolist()
    rows = []
    for state in possible_states:
        marginals = tracker.beliefs(posterior.given(target, state), tests).marginals
        rows.append(np.concatenate([marginals[test] for test in tests]))
    conditional = np.array(rows)
    joint = target_marginal[possible_states, None] * conditional
    ones = np.ones_like(conditional)
    ratio = np.divide(conditional, joint.sum(axis=0), out=ones, where=joint > 1e-300)
    bits_by_state = (joint * np.log2(ratio)).sum(axis=0)

    sizes = [posterior.dispatcher.model.cardinalities[test] for test in tests]
    bits = np.add.reduceat(bits_by_state, np.cumsum([0, *sizes[:-1]]))
    return [value if value > _NEGLIGIBLE_BITS else 0.0 for value in bits.tolist()]
