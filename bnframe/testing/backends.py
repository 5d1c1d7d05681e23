"""Checks of a backend, against enumeration."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.core.model import Model
from bnframe.core.queries import MISSING, Batch, Beliefs, Preparation, Query
from bnframe.hooks.registry import Entry
from bnframe.inference.choice import Candidate
from bnframe.testing import scenarios
from bnframe.testing.scenarios import CHAIN, ISLANDS, LOOPS, UNSORTED, Scenario, observed, over
from bnframe.testing.truth import Checks, Enumeration, expect, expect_close

_ROUGHLY = 0.1  # what an approximation with unknown error must reach where there are no loops
_VERY_ROUGHLY = 0.2  # and where there are
_SEEDS = 40
_UNCERTAIN = Scenario(scenarios.random_model(LOOPS, [2] * 6, seed=3), {5: 0, 3: 1})


def checks(entry: Entry) -> Checks:
    subject = _Subject(entry)
    able, exact = subject.candidate.capabilities, subject.exact
    suites = {
        "evidence": observed(CHAIN, [2, 3, 2]),
        "likelihood": scenarios.weighted(),
        "parent order": observed(UNSORTED, [2, 2, 2, 2]),
        "loops": observed(LOOPS, [2, 3, 2, 2, 3, 2]),
        "zeros": observed(UNSORTED, [3, 3, 2, 2], zeros=0.4),
        "separate modes": scenarios.separated(),
        "one-state variables": observed(UNSORTED, [1, 2, 1, 3]),
        "disconnected parts": observed(ISLANDS, [2, 3, 2, 2, 3]),
        "impossible evidence": scenarios.impossible(),
    } | ({"underflow": scenarios.improbable()} if exact else {})
    for title, suite in suites.items():
        yield title, partial(over, suite, subject.answers)
    yield "state between queries", partial(over, observed(CHAIN, [2, 3, 2]), subject.forgets)
    yield (
        "changed tables",
        partial(over, observed(CHAIN, [2, 3, 2], zeros=0.4), subject.follows_tables),
    )
    if not exact:
        yield "seeding", subject.seeded
        yield "calibration", subject.calibrated
    for method in ("joint", "mpe", "posterior", "batch", "expected_counts", "derivatives"):
        if method in able:
            yield method, partial(over, _varied(), getattr(subject, method))


def _varied() -> Iterator[Scenario]:
    suites = observed(UNSORTED, [2, 2, 1, 2]), observed(LOOPS, [2, 3, 2, 2, 2, 2], zeros=0.3)
    for scenario in itertools.chain(*suites, scenarios.weighted()):
        if Enumeration(scenario.model, scenario.query).possible:
            yield scenario


class _Subject:
    def __init__(self, entry: Entry) -> None:
        with entry.blamed():
            self.candidate = Candidate(entry, entry.component())
        self.exact = "exact" in self.candidate.capabilities

    def solver(self, model: Model, seed: int = 0) -> Any:
        return self.candidate.prepare(Preparation(model, 100, seed=seed)).solver

    def answers(self, scenario: Scenario) -> None:
        model, query = scenario.model, scenario.query
        self._compare(self.solver(model), model, query)
        # A backend that is told its one question beforehand may take a shorter way.
        single = replace(query, targets=query.targets[:1])
        self._compare(
            self.candidate.prepare(Preparation(model, query=single)).solver, model, single
        )
        self._compare(self.solver(model), model, replace(query, targets=[]))

    def forgets(self, scenario: Scenario) -> None:
        model = scenario.model
        solver = self.solver(scenario.model)
        nothing = Scenario(scenario.model).query
        first = solver.marginals(scenario.query)
        kept = {v: np.array(first.marginals[v]) for v in scenario.query.targets}
        try:
            self._compare(solver, model, nothing)
        except AssertionError as error:
            raise AssertionError(f"in a second query with no findings, {error}") from None
        again = solver.marginals(scenario.query)
        for variable, marginal in kept.items():
            name = model.names[variable]
            expect_close(
                f"after another query, the first answer for {name}",
                first.marginals[variable],
                marginal,
                0,
            )
            expect_close(
                f"asked again, the posterior of {name}", again.marginals[variable], marginal, 1e-12
            )

    def follows_tables(self, scenario: Scenario) -> None:
        model = scenario.model
        other = scenarios.random_model(model.parents, model.cardinalities, seed=9)
        other = model.with_tables(other.tables)
        first = self.solver(model)
        solvers = [self.solver(other)]
        if "with_tables" in self.candidate.capabilities:
            solvers.append(first.with_tables(other))
        for solver in solvers:
            self._compare(solver, other, scenario.query)
        self._compare(first, model, scenario.query)

    def seeded(self) -> None:
        def estimates(seed: int) -> tuple[list[list[float]], bool]:
            beliefs = self.solver(_UNCERTAIN.model, seed).marginals(_UNCERTAIN.query)
            marginals = [beliefs.marginals[v].tolist() for v in _UNCERTAIN.query.targets]
            return marginals, beliefs.standard_errors is not None

        first, is_sampler = estimates(seed=1)
        expect_close("with the same seed again, the answer", estimates(seed=1)[0], first, 1e-12)
        if is_sampler:
            others = [estimates(seed)[0] for seed in (2, 3)]
            expect(others != [first, first], "it gives the same estimates whatever the seed")

    def calibrated(self) -> None:
        """The z-scores of each entry, over many seeds, must have a root mean square near 1."""
        model, query = _UNCERTAIN.model, _UNCERTAIN.query
        truth = Enumeration(model, query)
        runs = [self.solver(model, seed).marginals(query) for seed in range(_SEEDS)]
        if all(run.standard_errors is None for run in runs):
            raise DeclinedError("it gives no standard errors")
        expect(
            all(run.standard_errors is not None for run in runs),
            "it gives standard errors with some seeds and not with others",
        )
        spreads = []
        for target in query.targets:
            gaps = np.array([run.marginals[target] for run in runs]) - truth.posterior([target])
            errors = np.maximum([run.standard_errors[target] for run in runs], 1e-12)
            spreads += np.sqrt(np.mean((gaps / errors) ** 2, axis=0)).tolist()
        # One entry has fewer z-scores than all together, so its limits are wider.
        overall = float(np.sqrt(np.mean(np.square(spreads))))
        expect(
            0.5 < overall < 1.5 and min(spreads) > 0.25 and max(spreads) < 2,
            f"over {_SEEDS} seeds, its errors are {overall:.3g} times its standard errors (from "
            f"{min(spreads):.3g} to {max(spreads):.3g}, by entry) on\n{_UNCERTAIN}",
        )

    def joint(self, scenario: Scenario) -> None:
        query = replace(scenario.query, targets=scenario.query.targets[::-2])
        expected = Enumeration(scenario.model, query).posterior(query.targets)
        expect_close("the joint", self.solver(scenario.model).joint(query), expected)

    def mpe(self, scenario: Scenario) -> None:
        for targets in (scenario.query.targets, scenario.query.targets[::-2]):
            query = replace(scenario.query, targets=targets, top=4)
            logs = Enumeration(scenario.model, query).log_joint(targets)
            found = self.solver(scenario.model).mpe(query)
            best = sorted(logs[logs > -np.inf].tolist(), reverse=True)[:4]
            expect_close("the log_joint of the best", [each.log_joint for each in found], best)
            expect_close(
                "the true log_joint of its states",
                [logs[tuple(each.states)] for each in found],
                best,
            )
            expect(
                len({tuple(each.states) for each in found}) == len(found),
                "it lists an explanation twice",
            )

    def posterior(self, scenario: Scenario) -> None:
        found = self.solver(scenario.model).posterior(scenario.query)
        everything = range(len(scenario.model))
        expected = Enumeration(scenario.model, scenario.query).posterior(everything)
        expect_close(
            "the joint of the posterior network",
            Enumeration(found, Query()).posterior(everything),
            expected,
        )

    def batch(self, scenario: Scenario) -> None:
        targets = sorted({0, len(scenario.model) // 2})
        codes, truths = _rows(scenario.model, targets)
        found = self.solver(scenario.model).batch(Batch(codes, targets))
        expect_close("log_evidence", found.log_evidence, [truth.log_evidence for truth in truths])
        for target, (row, truth) in itertools.product(targets, enumerate(truths)):
            if truth.possible:
                name = scenario.model.names[target]
                expect_close(
                    f"the posterior of {name} in the row {codes[:, row].tolist()}",
                    found.marginals[target][:, row],
                    truth.posterior([target]),
                )

    def expected_counts(self, scenario: Scenario) -> None:
        model, (codes, truths) = scenario.model, _rows(scenario.model, [0])
        weights = np.arange(1.0, len(truths) + 1)
        found = self.solver(model).expected_counts(Batch(codes, (), weights))
        possible = [(weight, truth) for weight, truth in zip(weights, truths) if truth.possible]
        expect_close(
            "the log-likelihood", found.log_likelihood, sum(w * t.log_evidence for w, t in possible)
        )
        expect_close(
            "the impossible weight", found.impossible, weights.sum() - sum(w for w, _ in possible)
        )
        expect(
            len(found.tables) == len(model),
            f"it gives {len(found.tables)} tables of counts for {len(model)} variables",
        )
        for variable, table in enumerate(found.tables):
            expected = sum(
                weight * truth.posterior(model.family(variable)) for weight, truth in possible
            )
            expect_close(f"the expected count of {model.names[variable]}", table, expected)

    def derivatives(self, scenario: Scenario) -> None:
        model, query = scenario.model, scenario.query
        found = self.solver(model).derivatives(query)
        whole = Enumeration(model, query).log_evidence
        expect_close("log_evidence", found.log_evidence, whole)
        for variable, table in enumerate(model.tables):
            # P(findings) is linear in a table, so with every entry 1 its terms are the derivatives.
            ones = model.with_tables([np.ones_like(t) if t is table else t for t in model.tables])
            expected = np.exp(Enumeration(ones, query).log_joint(model.family(variable)) - whole)
            expect_close(
                f"the derivative for {model.names[variable]}", found.tables[variable], expected
            )

    def _compare(self, solver: Any, model: Model, query: Query) -> None:
        truth = Enumeration(model, query)
        try:
            beliefs: Beliefs = solver.marginals(query)
        except ImpossibleEvidenceError:
            expect(not truth.possible, "it calls possible evidence impossible")
            return
        except DeclinedError as refusal:
            if truth.possible or self.exact or not str(refusal):
                raise
            # This is a sampler's right answer to impossible evidence, unless it declines the
            # likeliest evidence on the same variables too.
            solver.marginals(_likeliest(model, query))
            return
        expect(
            truth.possible, "it answers impossible evidence, and must raise ImpossibleEvidenceError"
        )
        self._check_stated_errors(beliefs, model, query)
        errors = beliefs.standard_errors
        if self.exact:
            tolerance = log_tolerance = 1e-9
        else:
            has_loops = sum(map(len, model.parents)) >= len(model)
            tolerance = _VERY_ROUGHLY if has_loops and errors is None else _ROUGHLY
            log_tolerance = 3 * tolerance
        for target in query.targets:
            expect_close(
                f"the posterior of {model.names[target]}",
                beliefs.marginals[target],
                truth.posterior([target]),
                tolerance if errors is None else 6 * errors[target] + 1e-9,
            )
        expect_close("log_evidence", beliefs.log_evidence, truth.log_evidence, log_tolerance)

    def _check_stated_errors(self, beliefs: Beliefs, model: Model, query: Query) -> None:
        if beliefs.standard_errors is None:
            expect(
                self.exact or beliefs.warnings,
                "an approximation must give standard errors, or warn that its error is unknown",
            )
            return
        expect(not self.exact, "it claims to be exact, yet gives standard errors")
        for target in query.targets:
            errors = beliefs.standard_errors[target]
            one_for_each_state = errors.shape == (model.cardinalities[target],)
            expect(
                one_for_each_state and np.isfinite(errors).all() and errors.min() >= 0,
                f"{errors.tolist()} are not standard errors for the states of "
                f"{model.names[target]}",
            )


def _likeliest(model: Model, query: Query) -> Query:
    """The query with its evidence taken from the most probable assignment, and no likelihoods."""
    states = np.unravel_index(Enumeration(model, Query()).logs.argmax(), model.cardinalities)
    return Query(query.targets, {variable: int(states[variable]) for variable in query.evidence})


def _rows(model: Model, unobserved: Sequence[int]) -> tuple[Any, list[Enumeration]]:
    """Rows with gaps, in which some variables are never observed, and the truth for each."""
    codes = (
        np.random.default_rng(0)
        .integers(MISSING, model.cardinalities, (9, len(model)))
        .astype(np.int8)
    )
    codes[:, unobserved] = MISSING
    cases = ({v: state for v, state in enumerate(row) if state >= 0} for row in codes.tolist())
    return codes.T.copy(), [Enumeration(model, Query((), evidence)) for evidence in cases]
