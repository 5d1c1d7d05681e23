"""Checks of a backend, against enumeration."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.inference.choice import Candidate
from bnframe.model import Model
from bnframe.queries import MISSING, Batch, Beliefs, Preparation, Query
from bnframe.registry import Entry
from bnframe.testing import scenarios
from bnframe.testing.scenarios import CHAIN, ISLANDS, LOOPS, UNSORTED, Scenario, observed, over
from bnframe.testing.truth import Checks, Enumeration, expect, expect_close

_ROUGHLY = 0.1  # what an approximation with unknown error must reach where there are no loops
_SEEDS = 40


def checks(entry: Entry) -> Checks:
    subject = _Subject(entry)
    able, exact = subject.candidate.capabilities, subject.exact
    suites = {
        "evidence": observed(CHAIN, [2, 3, 2]),
        "likelihood": scenarios.weighted(),
        "parent order": observed(UNSORTED, [2, 2, 2, 2]),
        "loops": observed(LOOPS, [2, 3, 2, 2, 3, 2]),
        "zeros": observed(UNSORTED, [3, 3, 2, 2], zeros=0.4),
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

    def solver(self, model: Model, queries: int = 100, seed: int = 0) -> Any:
        return self.candidate.prepare(Preparation(model, queries, seed=seed)).solver

    def answers(self, scenario: Scenario) -> None:
        query = scenario.query
        self._compare(self.solver(scenario.model), scenario.model, query)
        self._compare(
            self.solver(scenario.model, 1),
            scenario.model,
            replace(query, targets=query.targets[:1]),
        )
        self._compare(self.solver(scenario.model), scenario.model, replace(query, targets=[]))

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

    def calibrated(self) -> None:
        scenario = Scenario(scenarios.random_model(LOOPS, [2] * 6, seed=3), {5: 0, 3: 1})
        query, scores = scenario.query, []
        truth = Enumeration(scenario.model, query)
        for seed in range(_SEEDS):
            beliefs = self.solver(scenario.model, seed=seed).marginals(query)
            if beliefs.standard_errors is None:
                raise DeclinedError("it gives no standard errors")
            errors = [max(beliefs.standard_errors[v][0], 1e-12) for v in query.targets]
            scores += [
                (beliefs.marginals[v][0] - truth.posterior([v])[0]) / e
                for v, e in zip(query.targets, errors)
            ]
        spread = float(np.sqrt(np.mean(np.square(scores))))
        expect(
            0.5 < spread < 1.5,
            f"over {_SEEDS} seeds, its errors are {spread:.3g} times its standard errors on\n"
            f"{scenario}",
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
        codes, truths = _rows(scenario.model)
        found = self.solver(scenario.model).batch(Batch(codes, [0]))
        expect_close("log_evidence", found.log_evidence, [truth.log_evidence for truth in truths])
        for row, truth in enumerate(truths):
            if truth.possible:
                expect_close(
                    f"the posterior in the row {codes[:, row].tolist()}",
                    found.marginals[0][:, row],
                    truth.posterior([0]),
                )

    def expected_counts(self, scenario: Scenario) -> None:
        model, (codes, truths) = scenario.model, _rows(scenario.model)
        weights = np.arange(1.0, len(truths) + 1)
        found = self.solver(model).expected_counts(Batch(codes, (), weights))
        possible = [(weight, truth) for weight, truth in zip(weights, truths) if truth.possible]
        expect_close(
            "the log-likelihood", found.log_likelihood, sum(w * t.log_evidence for w, t in possible)
        )
        expect_close(
            "the impossible weight", found.impossible, weights.sum() - sum(w for w, _ in possible)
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
        except DeclinedError:
            if truth.possible or self.exact:
                raise
            return  # a sampler's right answer to impossible evidence
        expect(
            truth.possible, "it answers impossible evidence, and must raise ImpossibleEvidenceError"
        )
        errors = beliefs.standard_errors
        if self.exact:
            expect(errors is None, "it claims to be exact, yet gives standard errors")
        elif errors is None:
            expect(
                beliefs.warnings,
                "an approximation must give standard errors, or warn that its error is unknown",
            )
            if sum(map(len, model.parents)) >= len(model):
                return
        for target in query.targets:
            tolerance = (
                1e-9 if self.exact else _ROUGHLY if errors is None else 6 * errors[target] + 1e-9
            )
            expect_close(
                f"the posterior of {model.names[target]}",
                beliefs.marginals[target],
                truth.posterior([target]),
                tolerance,
            )
        expect_close(
            "log_evidence",
            beliefs.log_evidence,
            truth.log_evidence,
            1e-9 if self.exact else 3 * _ROUGHLY,
        )


def _rows(model: Model) -> tuple[Any, list[Enumeration]]:
    """Rows with gaps, in which the first variable is never observed, and the truth for each."""
    codes = (
        np.random.default_rng(0)
        .integers(MISSING, model.cardinalities, (9, len(model)))
        .astype(np.int8)
    )
    codes[:, 0] = MISSING
    cases = ({v: state for v, state in enumerate(row) if state >= 0} for row in codes.tolist())
    return codes.T.copy(), [Enumeration(model, Query((), evidence)) for evidence in cases]
