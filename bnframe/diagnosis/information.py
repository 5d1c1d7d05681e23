"""What to observe next: the mutual information of each variable with the target."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnframe.core.errors import OptionError, QueryError
from bnframe.diagnosis.posteriors import Posteriors, check_unobserved
from bnframe.inference.posterior import Posterior


@dataclass(frozen=True)
class Test:
    """A variable to observe, and the `bits` that it is expected to tell about the target."""

    __test__ = False  # for pytest, should a user import this name

    variable: str
    bits: float
    cost: float
    bits_per_cost: float


def rank_tests(
    situation: Posterior, target: int, allowed: Mapping[str, int] | None, costs: Mapping[str, float]
) -> list[Test]:
    """One query for each state of the target serves every test, as I(X; T) = E KL(X | T ‖ X)."""
    check_unobserved(situation, target)
    names = situation.dispatcher.model.names
    ask = Posteriors()
    for name, cost in costs.items():
        if not 0 < cost < math.inf:
            raise OptionError(
                f"the cost of {situation.network[name].name} must be above 0, not {cost}"
            )
        _ = situation.network[name]
    if allowed and target in allowed.values():
        raise QueryError(f"{names[target]} is the target, so it cannot be one of the tests")
    candidates = range(len(names)) if allowed is None else allowed.values()
    tests = [v for v in candidates if v != target and v not in situation.evidence]

    chances = ask(situation, [target]).marginals[target]
    states = np.flatnonzero(chances).tolist()
    supposed = [ask(situation.given(target, state), tests).marginals for state in states]
    if not tests:
        return []
    # All tests at once: their states lie end to end.
    given = np.array(
        [np.concatenate([marginals[test] for test in tests]) for marginals in supposed]
    )
    joint = chances[states, None] * given
    ratio = np.divide(given, joint.sum(0), out=np.ones_like(given), where=joint > 1e-300)
    sizes = [situation.dispatcher.model.cardinalities[test] for test in tests]
    bits = np.add.reduceat((joint * np.log2(ratio)).sum(0), np.cumsum([0, *sizes[:-1]]))
    found = []
    for test, value in zip(tests, np.where(bits > 1e-14, bits, 0).tolist()):
        cost = float(costs.get(names[test], 1))
        found.append(Test(names[test], value, cost, value / cost))
    return sorted(found, key=lambda test: -float(f"{test.bits_per_cost:.11g}"))
