"""Tests the independences that a graph claims.

They all follow from the local Markov property: given its parents, a variable is independent of
whatever is not its descendant. That is tested for each such variable in turn. Where a parent is
unobserved, the nearest observed variables that d-separate the pair stand in for the parents.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bnframe.checking.holm import holm
from bnframe.checking.results import Violation
from bnframe.core import progress
from bnframe.core.gaussians import Gaussian
from bnframe.core.graphs import reachable
from bnframe.core.limits import MAX_TESTED_CELLS, MAX_TESTS
from bnframe.core.model import Model
from bnframe.diagnosis.separators import minimal_separators
from bnframe.kinds.continuous import nonlinear_equations
from bnframe.learning.dataset import Dataset
from bnframe.learning.independence import ConfiguredTest

_TESTS_PER_BATCH = 256

Scope = tuple[int, ...]
"""The variables of one test: those given, then the other variable, and then the child."""


@dataclass(frozen=True)
class Tested:
    """The violations among so many `tests`. With `is_cut_short`, the limit left some pairs out."""

    violations: list[Violation]
    tests: int
    is_cut_short: bool


def find_violations(
    model: Model, dataset: Dataset, observed: Collection[int], test: ConfiguredTest, alpha: float
) -> Tested:
    """Each pair that fails a test, with its worst one."""
    scopes = list(itertools.islice(_claims(model, observed), MAX_TESTS + 1))
    is_cut_short = len(scopes) > MAX_TESTS
    outcomes = zip(scopes, run_tests(scopes[:MAX_TESTS], dataset, test))
    results = [(*outcome, scope) for scope, outcome in outcomes if outcome is not None]
    results.sort(key=lambda result: (result[0], -result[1]))

    violations: dict[frozenset[int], Violation] = {}
    corrected = holm([p_value for p_value, _, _ in results]).tolist()
    for p_value, (_, statistic, scope) in zip(corrected, results):
        if p_value <= alpha:
            *given, other, child = (model.names[variable] for variable in scope)
            violation = Violation((other, child), given, p_value, statistic)
            violations.setdefault(frozenset(scope[-2:]), violation)
    return Tested(list(violations.values()), len(results), is_cut_short)


def run_tests(
    scopes: Sequence[Scope], dataset: Dataset, test: ConfiguredTest
) -> list[tuple[float, float] | None]:
    """The p-value and the statistic of each test, or None if the rows cannot tell."""
    sizes = dataset.cardinalities
    outcomes: dict[Scope, tuple[float, float] | None] = {}
    for start in range(0, len(scopes), _TESTS_PER_BATCH):
        progress.report(f"testing independences: {start:,} of {len(scopes):,}")
        batch = scopes[start : start + _TESTS_PER_BATCH]
        discrete = [scope for scope in batch if all(sizes[variable] for variable in scope)]
        for scope, counts in zip(discrete, dataset.counts(discrete)):
            strata = counts.reshape(-1, *counts.shape[-2:])
            outcomes[scope] = test.test(strata) if strata.any() else None
        others = [scope for scope in batch if scope not in outcomes]
        if others:
            outcomes.update(zip(others, test.test_numbers(dataset, others)))
    return [outcomes[scope] for scope in scopes]


def fits_a_table(scope: Collection[int], model: Model) -> bool:
    """Whether the discrete ones among some variables have few enough combinations to count."""
    return math.prod(model.cardinalities[each] or 1 for each in scope) <= MAX_TESTED_CELLS


def _claims(model: Model, observed: Collection[int]) -> Iterator[Scope]:
    """The claims that can be tested, with those about variables that are near each other first."""
    sizes = model.cardinalities
    children = set(observed) - nonlinear_equations(model)
    descendants = {child: reachable([child], model.children) for child in children}
    is_all_gaussian = model.kinds == {Gaussian.kind}
    made = set()
    for child, other in _pairs_by_distance(model, sorted(children)):
        given: Collection[int] | None = model.parents[child]
        if other not in observed or other in descendants[child] or other in model.parents[child]:
            continue
        if not all(parent in observed for parent in model.parents[child]):
            if not sizes[child] and not is_all_gaussian:  # it is then no longer Gaussian itself
                continue
            given = next(minimal_separators(model.parents, child, other, observed), None)
        if given is None:
            continue
        scope = (*sorted(given), other, child)
        # A number is tested against a state only as the child, where the network says it is normal.
        has_a_test = not sizes[child] or all(sizes[variable] for variable in scope)
        claim = frozenset(given), frozenset((child, other))
        if has_a_test and fits_a_table(scope, model) and claim not in made:
            made.add(claim)
            yield scope


def _pairs_by_distance(model: Model, starts: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each start with each other variable, by the number of arcs between them."""
    reached = {start: {start} for start in starts}
    frontiers = {start: {start} for start in starts}
    while any(frontiers.values()):
        for start, frontier in frontiers.items():
            steps = [(*model.parents[each], *model.children[each]) for each in frontier]
            frontiers[start] = set[int]().union(*steps) - reached[start]
            reached[start] |= frontiers[start]
            yield from ((start, other) for other in sorted(frontiers[start]))
    for start in starts:
        yield from ((start, other) for other in range(len(model)) if other not in reached[start])
