"""Checks of a backend that takes the kind `gaussian`.

The truth is found by going through every combination of the discrete states. For each, all the
continuous variables have one joint normal distribution, which is conditioned as in a textbook.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.gaussians import Gaussian, gaussian_from_rows, point_mass
from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model, model_of
from bnframe.core.queries import MISSING, Batch, Preparation, Query
from bnframe.core.tables import Array
from bnframe.inference.backends import PreparedBackend
from bnframe.testing.scenarios import LOOPS, UNSORTED, Parents, Scenario, check_each, random_model
from bnframe.testing.truth import Checks, expect, expect_close, marginals_unless_impossible

_Prepare: TypeAlias = Callable[[Preparation], PreparedBackend]

_NO_VARIANCE = 1e-12
_ROUGH = 0.1  # how far off an approximation may be if it gives no standard error
_CALIBRATION_SEEDS = 12

# E has a discrete parent on each side of a continuous one, and D, the first of them, comes later
# than the second.
_HYBRID: Parents = [(), (0,), (0,), (), (3, 2, 1), (4, 2)]
_HYBRID_SIZES = [2, 2, 0, 2, 0, 0]


def checks(prepare: _Prepare, capabilities: frozenset[str]) -> Checks:
    """The checks on continuous variables, for a backend with these capabilities."""

    def check_marginals(scenario: Scenario) -> None:
        model, query = scenario.model, scenario.query
        _compare(prepare(Preparation(model, 100)), query)
        single = replace(query, targets=query.targets[:1])
        _compare(prepare(Preparation(model, query=single)), single)

    yield "gaussians", partial(check_each, _with_only_numbers(), check_marginals)
    yield "hybrid networks", partial(check_each, _with_states_and_numbers(), check_marginals)
    yield "zero variances", partial(check_each, _with_zero_variances(), check_marginals)
    if "exact" in capabilities:
        yield "impossible numbers", partial(check_each, _with_impossible_numbers(), check_marginals)
    else:
        yield "calibration of moments", partial(_check_calibration, prepare)
    for method, test in {"joint": _check_joint, "mpe": _check_mpe}.items():
        if method in capabilities:
            scenarios = _with_states_and_numbers()
            yield f"{method} given numbers", partial(check_each, scenarios, partial(test, prepare))
    if "batch" in capabilities:
        yield "batch of numbers", partial(_check_batch, prepare)


def _random_model(parents: Parents, sizes: Sequence[int]) -> Model:
    """A model in which each variable of size 0 has a Gaussian, all in multiples of a quarter."""
    model = random_model(parents, [size or 1 for size in sizes], seed=0)
    generator = np.random.default_rng(0)
    distributions = list(model.distributions)
    for variable, size in enumerate(sizes):
        if not size:
            parent_sizes = [sizes[parent] for parent in parents[variable]]
            shape = [*filter(None, parent_sizes), parent_sizes.count(0) + 2]
            rows = generator.choice([-1, -0.75, -0.5, 0.25, 0.5, 1.25], shape)
            rows[..., -1] = generator.choice([0.75, 1.5, 2], shape[:-1])  # no sd is its variance
            distributions[variable] = gaussian_from_rows(rows, parent_sizes)
    return model.with_tables(distributions)


def _with_only_numbers() -> Iterator[Scenario]:
    unsorted, loops = _random_model(UNSORTED, [0] * 4), _random_model(LOOPS, [0] * 6)
    yield Scenario(unsorted)
    yield Scenario(unsorted, {1: 1.5})
    yield Scenario(loops, {0: -0.5})
    yield Scenario(loops, {5: 1.0, 2: -0.5})


def _with_states_and_numbers() -> Iterator[Scenario]:
    model = _random_model(_HYBRID, _HYBRID_SIZES)
    yield Scenario(model)
    yield Scenario(model, {1: 1})
    yield Scenario(model, {2: 1.5})
    yield Scenario(model, {5: -2.0, 3: 0})
    yield Scenario(model, {4: 2.5}, {0: np.array([0.25, 1])})


def _with_zero_variances() -> Iterator[Scenario]:
    """An intervention as a backend sees it, a sum with no noise, and a point mass in one state."""
    model = _random_model([(), (), (0, 1), (2,)], [0] * 4)
    first, second, third, last = model.distributions
    yield Scenario(model.with_tables([point_mass(1.5), second, third, last]), {0: 1.5, 3: 1.0})
    exact_sum = gaussian_from_rows(np.array([0.5, 1, -2, 0]), (0, 0))
    yield Scenario(model.with_tables([first, second, exact_sum, last]), {3: 1.0})

    sometimes_zero = gaussian_from_rows(np.array([[0.0, 0], [1, 2]]), (2,))
    model = model_of("AB", [(), (0,)], [np.array([0.25, 0.75]), sometimes_zero])
    for number in (0.0, 0.5):
        yield Scenario(model, {1: number})


def _with_impossible_numbers() -> Iterator[Scenario]:
    double = gaussian_from_rows(np.array([0.0, 2, 0]), (0,))
    model = _random_model([(), (0,), (1,)], [0] * 3)
    first, _, last = model.distributions
    yield Scenario(model.with_tables([first, double, last]), {0: 1.0, 1: 3.0})


class _Case(NamedTuple):
    """One combination of the discrete states, and the posterior of the numbers within it."""

    states: dict[int, int]
    weight: float
    point_masses: int
    means: Array
    sds: Array


class DenseGaussians:
    """Exact inference with one covariance matrix for each combination of the discrete states."""

    def __init__(self, model: Model, query: Query) -> None:
        self._model = model
        discrete = [variable for variable, size in enumerate(model.cardinalities) if size]
        combinations = itertools.product(*(range(model.cardinalities[v]) for v in discrete))
        cases = [self._case(dict(zip(discrete, states)), query) for states in combinations]
        cases = [case for case in cases if case.weight]
        self.possible = bool(cases)
        if not cases:
            return
        # A probability is infinitely larger than a density.
        most = max(case.point_masses for case in cases)
        self._cases = [case for case in cases if case.point_masses == most]
        weights = np.array([case.weight for case in self._cases])
        self._weights = weights / weights.sum()
        self.log_evidence = math.log(weights.sum())

    def posterior(self, *variables: int) -> Array:
        """The joint posterior of some discrete variables, with an axis for each."""
        table = np.zeros([self._model.cardinalities[variable] for variable in variables])
        for case, weight in zip(self._cases, self._weights):
            table[tuple(case.states[variable] for variable in variables)] += weight
        return table

    def mixture(self, variable: int) -> Mixture:
        """The posterior of a continuous variable."""
        means = np.array([case.means[variable] for case in self._cases])
        return Mixture(self._weights, means, np.array([case.sds[variable] for case in self._cases]))

    def _case(self, states: dict[int, int], query: Query) -> _Case:
        weight = float(all(states[v] == state for v, state in query.evidence.items()))
        for variable, state in states.items():
            cell = tuple(states[member] for member in self._model.family(variable))
            weight *= self._model.tables[variable][cell]
            weight *= query.likelihood[variable][state] if variable in query.likelihood else 1

        means, covariance = self._joint_normal(states)
        point_masses = 0
        for variable, number in query.numbers.items():
            variance, surprise = covariance[variable, variable], number - means[variable]
            if variance < _NO_VARIANCE:
                point_masses += 1
                weight *= surprise**2 < _NO_VARIANCE
                continue
            weight *= math.exp(-(surprise**2) / variance / 2) / math.sqrt(2 * math.pi * variance)
            gains = covariance[variable] / variance
            means = means + gains * surprise
            covariance = covariance - np.outer(gains, covariance[variable])
        sds = np.sqrt(np.where(covariance.diagonal() < _NO_VARIANCE, 0, covariance.diagonal()))
        return _Case(states, weight, point_masses, means, sds)

    def _joint_normal(self, states: dict[int, int]) -> tuple[Array, Array]:
        """The means and covariances of x = a + Bx + noise. A discrete variable's are 0."""
        size = len(self._model)
        intercepts, slopes, sds = np.zeros(size), np.zeros((size, size)), np.zeros(size)
        for variable, gaussian in enumerate(self._model.distributions):
            if isinstance(gaussian, Gaussian):
                parents = self._model.parents[variable]
                row = tuple(states[parent] for parent in parents if parent in states)
                continuous = [parent for parent in parents if parent not in states]
                intercepts[variable], sds[variable] = gaussian.intercepts[row], gaussian.sds[row]
                slopes[variable, continuous] = gaussian.coefficients[row]
        effects = np.linalg.inv(np.eye(size) - slopes)
        return effects @ intercepts, (effects * sds**2) @ effects.T


def _compare(solver: PreparedBackend, query: Query) -> None:
    """Expect the true answers: exactly, or within the stated errors, or else roughly."""
    model = solver.model
    truth = DenseGaussians(model, query)
    beliefs = marginals_unless_impossible(solver, query, truth.possible)
    if beliefs is None:
        return

    errors = beliefs.standard_errors
    plain_tolerance = 1e-9 if solver.exact else _ROUGH
    for target in query.targets:
        name = model.names[target]
        tolerance = plain_tolerance if errors is None else 6 * errors[target] + 1e-9
        if errors is not None:
            expect(
                errors[target].shape == (model.cardinalities[target] or 2,),
                f"{errors[target].tolist()} are not the standard errors of {name}; there must be "
                "one for each state, or one each for the mean and the sd",
            )
        if model.cardinalities[target]:
            found = beliefs.marginals[target]
            expect_close(f"the posterior of {name}", found, truth.posterior(target), tolerance)
            continue

        mixture, true = beliefs.mixtures[target], truth.mixture(target)
        expect_close(f"the sum of the weights of {name}", mixture.weights.sum(), 1)
        moments = [mixture.mean, mixture.sd]
        expect_close(f"the mean and sd of {name}", moments, [true.mean, true.sd], tolerance)
        if true.sd > _NO_VARIANCE:  # The right moments can belong to the wrong shape.
            points = true.mean + true.sd * np.array([-1.1, 0.1, 0.9])
            what = f"the distribution function of {name} at {points.tolist()}"
            expect_close(what, mixture.cdf(points), true.cdf(points), plain_tolerance)
    expect_close("log_evidence", beliefs.log_evidence, truth.log_evidence, plain_tolerance)


def _about_states(scenario: Scenario) -> Query:
    """The scenario's query with only its discrete targets, in reverse."""
    query, sizes = scenario.query, scenario.model.cardinalities
    return replace(query, targets=[target for target in query.targets[::-1] if sizes[target]])


def _check_joint(prepare: _Prepare, scenario: Scenario) -> None:
    query = _about_states(scenario)
    found = prepare(Preparation(scenario.model, 100)).run("joint", query)
    expect_close(
        "the joint", found, DenseGaussians(scenario.model, query).posterior(*query.targets)
    )


def _check_mpe(prepare: _Prepare, scenario: Scenario) -> None:
    """The best explanation is of the discrete targets, with the other numbers integrated out."""
    query = _about_states(scenario)
    truth = DenseGaussians(scenario.model, query)
    joint = truth.posterior(*query.targets)
    best = prepare(Preparation(scenario.model, 100)).run("mpe", query)[0]
    expect_close("the posterior of its best explanation", joint[tuple(best.states)], joint.max())
    expect_close("its log_joint", best.log_joint, math.log(joint.max()) + truth.log_evidence)


def _check_calibration(prepare: _Prepare) -> None:
    """The z-scores of the means, and of the sds, must have a root mean square near 1."""
    # The targets are independent, so that few runs give many z-scores.
    model = _random_model([(), (), (), (), (3,)], [0] * 5)
    query = Query(range(4), numbers={4: 1.0})
    truth = DenseGaussians(model, query)
    z_scores = []
    for seed in range(_CALIBRATION_SEEDS):
        beliefs = prepare(Preparation(model, 100, seed=seed)).run("marginals", query)
        if beliefs.standard_errors is None:
            raise DeclinedError("it gives no standard errors")
        for target in query.targets:
            found, true = beliefs.mixtures[target], truth.mixture(target)
            errors = np.array([found.mean - true.mean, found.sd - true.sd])
            z_scores.append(errors / np.maximum(beliefs.standard_errors[target], 1e-12))
    for what, ratio in zip(("means", "sds"), np.sqrt(np.mean(np.square(z_scores), axis=0))):
        expect(
            0.5 < ratio < 1.6,
            f"over {_CALIBRATION_SEEDS} seeds, the errors of its {what} are {ratio:.3g} times "
            f"their standard errors on\n{Scenario(model, dict(query.numbers))}",
        )


def _check_batch(prepare: _Prepare) -> None:
    """Each row of a batch, whichever of its numbers are blank, gets the answer it would alone."""
    model = _random_model(_HYBRID, _HYBRID_SIZES)
    rows: list[dict[int, float]] = [{}, {2: 1.5}, {5: -2.0, 3: 0}, {2: 0.0, 5: 1.0, 1: 1}]
    codes = np.full((len(model), len(rows)), MISSING, np.int8)
    for variable in (1, 3):
        codes[variable] = [row.get(variable, MISSING) for row in rows]
    numbers = {v: np.array([row.get(v, np.nan) for row in rows]) for v in (2, 5)}
    solver = prepare(Preparation(model, rows=len(rows)))
    found = solver.run("batch", Batch(codes, [0, 4], numbers=numbers))

    tolerance = 1e-9 if solver.exact else _ROUGH
    for place, row in enumerate(rows):
        scenario = Scenario(model, row)
        truth = DenseGaussians(model, scenario.query)
        comparisons = {
            "the posterior of A": (found.marginals[0][:, place], truth.posterior(0)),
            "the mean of E": (found.moments[4][0, place], truth.mixture(4).mean),
            "the sd of E": (found.moments[4][1, place], truth.mixture(4).sd),
            "log_evidence": (found.log_evidence[place], truth.log_evidence),
        }
        for what, (given, true) in comparisons.items():
            expect_close(f"in the row\n{scenario}\n{what}", given, true, tolerance)
