"""Checks of a backend, which compare its answers on small networks with enumeration."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian
from bnframe.core.model import Model
from bnframe.core.queries import MISSING, Batch, Beliefs, Preparation, Query
from bnframe.core.traces import Trace
from bnframe.hooks.registry import Entry
from bnframe.inference.backends import PreparedBackend, capabilities_of, prepare_backend
from bnframe.kinds.admission import declared_kinds
from bnframe.testing import gaussians, scenarios
from bnframe.testing.equations import check_equations
from bnframe.testing.scenarios import (
    CHAIN,
    ISLANDS,
    LOOPS,
    UNSORTED,
    Scenario,
    check_each,
    with_evidence,
)
from bnframe.testing.truth import (
    Checks,
    Enumeration,
    SingleGate,
    expect,
    expect_close,
    marginals_unless_impossible,
    run_all,
)

# How far from the truth an approximation may be if it gives no standard errors.
_TOLERANCE_WITHOUT_LOOPS = 0.1
_TOLERANCE_WITH_LOOPS = 0.2

_CALIBRATION_SEEDS = 40

# Every posterior here is far enough from 0 and 1 for a sampler's estimates to vary with the seed.
_UNCERTAIN = Scenario(scenarios.random_model(LOOPS, [2] * 6, seed=3), {5: 0, 3: 1})


def checks(entry: Entry) -> Checks:
    """The checks that apply to a backend, given the capabilities and kinds that it declares."""
    tester = _BackendTester(entry)
    suites = {
        "evidence": with_evidence(CHAIN, [2, 3, 2]),
        "likelihood": scenarios.with_likelihoods(),
        "parent order": with_evidence(UNSORTED, [2, 2, 2, 2]),
        "loops": with_evidence(LOOPS, [2, 3, 2, 2, 3, 2]),
        "zeros": with_evidence(UNSORTED, [3, 3, 2, 2], zeros=0.4),
        "separate modes": scenarios.with_separate_modes(),
        "one-state variables": with_evidence(UNSORTED, [1, 2, 1, 3]),
        "disconnected parts": with_evidence(ISLANDS, [2, 3, 2, 2, 3]),
        "impossible evidence": scenarios.with_impossible_evidence(),
    }
    if tester.exact:
        suites["underflow"] = scenarios.with_underflow()
    if tester.takes_gates:
        suites["gates"] = itertools.chain(scenarios.with_gates(), scenarios.with_impossible_gates())
    for title, suite in suites.items():
        yield title, partial(check_each, suite, tester.check_marginals)
    if tester.takes_gates:
        yield "wide gate", tester.check_wide_gate

    chains = with_evidence(CHAIN, [2, 3, 2])
    yield "state between queries", partial(check_each, chains, tester.check_no_state_is_kept)
    chains_with_zeros = with_evidence(CHAIN, [2, 3, 2], zeros=0.4)
    yield "changed tables", partial(check_each, chains_with_zeros, tester.check_changed_tables)
    if not tester.exact:
        yield "seeding", tester.check_seeding
        yield "calibration", tester.check_calibration

    optional_methods = {
        "joint": tester.check_joint,
        "mpe": tester.check_mpe,
        "posterior": tester.check_posterior,
        "batch": tester.check_batch,
        "expected_counts": tester.check_expected_counts,
        "derivatives": tester.check_derivatives,
        "clusters": tester.check_clusters,
        "trace": tester.check_trace,
    }
    for method, test in optional_methods.items():
        if method in tester.capabilities:
            yield method, partial(check_each, _possible_scenarios(), test)
    if tester.takes_gaussians:
        yield from gaussians.checks(tester.prepare, tester.capabilities)
    if Equation.kind in declared_kinds(entry.component):
        yield "equations", partial(check_equations, tester.prepare)


def _possible_scenarios() -> Iterator[Scenario]:
    """A mixture of scenarios, leaving out those whose findings are impossible."""
    mixture = itertools.chain(
        with_evidence(UNSORTED, [2, 2, 1, 2]),
        with_evidence(LOOPS, [2, 3, 2, 2, 2, 2], zeros=0.3),
        scenarios.with_likelihoods(),
    )
    for scenario in mixture:
        if Enumeration(scenario.model, scenario.query).possible:
            yield scenario


class _BackendTester:
    """Runs checks on one backend, which has its default options."""

    def __init__(self, entry: Entry) -> None:
        with entry.catching_crashes():
            self._entry, self._backend = entry, entry.component()
        self.capabilities = capabilities_of(entry, self._backend)
        self.exact = "exact" in self.capabilities
        self.takes_gates = NoisyMax.kind in declared_kinds(self._backend)
        self.takes_gaussians = Gaussian.kind in declared_kinds(self._backend)

    def prepare(self, request: Preparation) -> PreparedBackend:
        """The backend, prepared for a request."""
        return prepare_backend(self._entry, self._backend, request)

    def solver(self, model: Model, seed: int = 0) -> PreparedBackend:
        """A solver that is prepared for many queries."""
        return self.prepare(Preparation(model, 100, seed=seed))

    def check_marginals(self, scenario: Scenario) -> None:
        """It is right about all variables, about one, and about the evidence alone."""
        model, query = scenario.model, scenario.query
        self._compare(self.solver(model), model, query)
        # A backend that is told its one question beforehand may take a shorter way.
        single = replace(query, targets=query.targets[:1])
        self._compare(self.prepare(Preparation(model, query=single)), model, single)
        self._compare(self.solver(model), model, replace(query, targets=[]))

    def check_wide_gate(self) -> None:
        """It is right about a gate whose full table would never fit."""

        def check(scenario: Scenario) -> None:
            model, query = scenario.model, scenario.query
            try:
                beliefs = self.solver(model).run("marginals", query)
                self._compare_beliefs(beliefs, SingleGate(model, query), model, query)
            except AssertionError as error:
                raise AssertionError(f"{error}\nThe network that shows it:\n{scenario}") from None

        run_all(partial(check, scenario) for scenario in scenarios.with_wide_gate())

    def check_no_state_is_kept(self, scenario: Scenario) -> None:
        """One query changes neither the answer to the next nor an answer already given."""
        model, query = scenario.model, scenario.query
        solver = self.solver(model)
        first = solver.run("marginals", query)
        copies = {target: np.array(first.marginals[target]) for target in query.targets}
        try:
            self._compare(solver, model, Scenario(model).query)
        except AssertionError as error:
            raise AssertionError(f"in a second query with no findings, {error}") from None
        again = solver.run("marginals", query)
        for target, copy in copies.items():
            name = model.names[target]
            what = f"after another query, the first answer for {name}"
            expect_close(what, first.marginals[target], copy, 0)
            what = f"asked again, the posterior of {name}"
            expect_close(what, again.marginals[target], copy, 1e-12)

    def check_changed_tables(self, scenario: Scenario) -> None:
        """Two solvers for the same graph each answer with their own tables."""
        model = scenario.model
        other_tables = scenarios.random_model(model.parents, model.cardinalities, seed=9).tables
        other = model.with_tables(other_tables)
        first = self.solver(model)
        solvers = [self.solver(other)]
        if "with_tables" in self.capabilities:
            solvers.append(first.with_model(other))
        for solver in solvers:
            self._compare(solver, other, scenario.query)
        self._compare(first, model, scenario.query)

    def check_seeding(self) -> None:
        """The same seed gives the same answer, and a sampler's answer changes with the seed."""
        model, query = _UNCERTAIN.model, _UNCERTAIN.query

        def run(seed: int) -> Any:
            return self.solver(model, seed).run("marginals", query)

        def estimates(beliefs: Beliefs) -> list[list[float]]:
            return [beliefs.marginals[target].tolist() for target in query.targets]

        beliefs = run(seed=1)
        first = estimates(beliefs)
        expect_close("with the same seed again, the answer", estimates(run(seed=1)), first, 1e-12)
        is_sampler = beliefs.standard_errors is not None
        if is_sampler:
            others = [estimates(run(seed)) for seed in (2, 3)]
            expect(others != [first, first], "it gives the same estimates whatever the seed")

    def check_calibration(self) -> None:
        """The z-scores of each entry, over many seeds, must have a root mean square near 1."""
        model, query = _UNCERTAIN.model, _UNCERTAIN.query
        truth = Enumeration(model, query)
        runs = [
            self.solver(model, seed).run("marginals", query) for seed in range(_CALIBRATION_SEEDS)
        ]
        if all(run.standard_errors is None for run in runs):
            raise DeclinedError("it gives no standard errors")
        expect(
            all(run.standard_errors is not None for run in runs),
            "it gives standard errors with some seeds and not with others",
        )
        by_entry = []
        for target in query.targets:
            errors = np.array([run.marginals[target] for run in runs]) - truth.posterior([target])
            standard_errors = np.maximum([run.standard_errors[target] for run in runs], 1e-12)
            z_scores = errors / standard_errors
            by_entry += np.sqrt(np.mean(z_scores**2, axis=0)).tolist()
        overall = float(np.sqrt(np.mean(np.square(by_entry))))
        # One entry has fewer z-scores than all together, so its limits are wider.
        expect(
            0.5 < overall < 1.5 and min(by_entry) > 0.25 and max(by_entry) < 2,
            f"over {_CALIBRATION_SEEDS} seeds, its errors are {overall:.3g} times its standard "
            f"errors (from {min(by_entry):.3g} to {max(by_entry):.3g}, by entry) on\n{_UNCERTAIN}",
        )

    def check_joint(self, scenario: Scenario) -> None:
        """The joint of every other target, asked for in reverse, has its axes in that order."""
        query = replace(scenario.query, targets=scenario.query.targets[::-2])
        expected = Enumeration(scenario.model, query).posterior(query.targets)
        expect_close("the joint", self.solver(scenario.model).run("joint", query), expected)

    def check_mpe(self, scenario: Scenario) -> None:
        """It finds the four best explanations, of all the targets and of every other one."""
        for targets in (scenario.query.targets, scenario.query.targets[::-2]):
            query = replace(scenario.query, targets=targets, top=4)
            logs = Enumeration(scenario.model, query).log_joint(targets)
            best = sorted(logs[logs > -np.inf].tolist(), reverse=True)[:4]
            found = self.solver(scenario.model).run("mpe", query)
            expect_close("the log_joint of the best", [each.log_joint for each in found], best)
            # Explanations may tie, so their probabilities are compared and not their states.
            assignments = [tuple(each.states) for each in found]
            true_logs = [logs[states] for states in assignments]
            expect_close("the true log_joint of its states", true_logs, best)
            expect(len(set(assignments)) == len(found), "it lists an explanation twice")

    def check_posterior(self, scenario: Scenario) -> None:
        """The network that it returns has the posterior as its joint distribution."""
        posterior_model = self.solver(scenario.model).run("posterior", scenario.query)
        everything = range(len(scenario.model))
        found = Enumeration(posterior_model, Query()).posterior(everything)
        expected = Enumeration(scenario.model, scenario.query).posterior(everything)
        expect_close("the joint of the posterior network", found, expected)

    def check_batch(self, scenario: Scenario) -> None:
        """Each row of a batch gets the answer that it would get alone."""
        model = scenario.model
        targets = sorted({0, len(model) // 2})
        codes, truths = _random_rows(model, unobserved=targets)
        found = self.solver(model).run("batch", Batch(codes, targets))
        expect_close("log_evidence", found.log_evidence, [truth.log_evidence for truth in truths])
        for target in targets:
            name = model.names[target]
            for row, truth in enumerate(truths):
                if truth.possible:
                    what = f"the posterior of {name} in the row {codes[:, row].tolist()}"
                    expect_close(what, found.marginals[target][:, row], truth.posterior([target]))

    def check_expected_counts(self, scenario: Scenario) -> None:
        """A family's counts are the weighted sum of its posteriors over the possible rows."""
        model = scenario.model
        codes, truths = _random_rows(model, unobserved=[0])
        weights = np.arange(1.0, len(truths) + 1)
        found = self.solver(model).run("expected_counts", Batch(codes, (), weights))

        possible = [(weight, truth) for weight, truth in zip(weights, truths) if truth.possible]
        log_likelihood = sum(weight * truth.log_evidence for weight, truth in possible)
        expect_close("the log-likelihood", found.log_likelihood, log_likelihood)
        impossible_weight = weights.sum() - sum(weight for weight, _ in possible)
        expect_close("the impossible weight", found.impossible, impossible_weight)
        expect(
            len(found.tables) == len(model),
            f"it gives {len(found.tables)} tables of counts for {len(model)} variables",
        )
        for variable, table in enumerate(found.tables):
            family = model.family(variable)
            expected = sum(weight * truth.posterior(family) for weight, truth in possible)
            expect_close(f"the expected count of {model.names[variable]}", table, expected)

    def check_derivatives(self, scenario: Scenario) -> None:
        """It gives the derivative of log P(findings) by each entry of each table."""
        model, query = scenario.model, scenario.query
        found = self.solver(model).run("derivatives", query)
        log_evidence = Enumeration(model, query).log_evidence
        expect_close("log_evidence", found.log_evidence, log_evidence)
        for variable in range(len(model)):
            # P(findings) is linear in a table, so with every entry 1 its terms are the derivatives.
            tables = list(model.tables)
            tables[variable] = np.ones_like(tables[variable])
            terms = Enumeration(model.with_tables(tables), query).log_joint(model.family(variable))
            what = f"the derivative for {model.names[variable]}"
            expect_close(what, found.tables[variable], np.exp(terms - log_evidence))

    def check_clusters(self, scenario: Scenario) -> None:
        """Some cluster holds each family, and those that hold a variable are connected."""
        model = scenario.model
        clusters = self.solver(model).run("clusters", Query(range(len(model))))
        varying = {variable for variable, size in enumerate(model.cardinalities) if size > 1}
        for variable in varying:
            name, family = model.names[variable], varying.intersection(model.family(variable))
            is_held = any(family <= set(members) for members, _ in clusters)
            expect(is_held, f"no cluster holds {name} with its parents")
            # In a tree, a connected set has one member whose parent is outside it.
            holders = [place for place, (members, _) in enumerate(clusters) if variable in members]
            tops = [place for place in holders if clusters[place][1] not in holders]
            expect(len(tops) == 1, f"the clusters that hold {name} are not connected")

    def check_trace(self, scenario: Scenario) -> None:
        """It writes some stage of plain data, and the answer is the one given with no trace."""
        model, query = scenario.model, scenario.query
        trace = Trace([()] * len(model))
        traced = self.solver(model).run("marginals", replace(query, trace=trace))
        plain = self.solver(model).run("marginals", query)
        expect(bool(trace.stages), "it added no stage to the trace")
        json.dumps([stage.to_dict() for stage in trace.stages])  # as --json must
        for target in query.targets:
            what = f"with a trace, the posterior of {model.names[target]}"
            expect_close(what, traced.marginals[target], plain.marginals[target])

    def _compare(self, solver: PreparedBackend, model: Model, query: Query) -> None:
        """Ask for marginals, and expect the true ones or, for impossible evidence, a refusal."""
        truth = Enumeration(model, query)
        try:
            beliefs = marginals_unless_impossible(solver, query, truth.possible)
        except DeclinedError as refusal:
            if truth.possible or self.exact or not str(refusal):
                raise
            # A sampler cannot prove evidence impossible, so it is right to decline. But that shows
            # nothing if it also declines the likeliest evidence on the same variables.
            solver.run("marginals", _with_likeliest_evidence(model, query))
            return
        if beliefs is None:
            return
        self._compare_beliefs(beliefs, truth, model, query)

    def _compare_beliefs(
        self, beliefs: Beliefs, truth: Enumeration | SingleGate, model: Model, query: Query
    ) -> None:
        """Expect the true answers: exactly, or within the stated errors, or else roughly."""
        self._check_stated_errors(beliefs, model, query)

        errors = beliefs.standard_errors
        has_loops = sum(map(len, model.parents)) >= len(model)
        if self.exact:
            tolerance = 1e-9
        elif has_loops and errors is None:
            tolerance = _TOLERANCE_WITH_LOOPS
        else:
            tolerance = _TOLERANCE_WITHOUT_LOOPS
        for target in query.targets:
            expect_close(
                f"the posterior of {model.names[target]}",
                beliefs.marginals[target],
                truth.posterior([target]),
                tolerance if errors is None else 6 * errors[target] + 1e-9,
            )
        log_tolerance = tolerance if self.exact else 3 * tolerance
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


def _with_likeliest_evidence(model: Model, query: Query) -> Query:
    """The query with its evidence taken from the most probable assignment, and no likelihoods."""
    states = np.unravel_index(Enumeration(model, Query()).logs.argmax(), model.cardinalities)
    return Query(query.targets, {variable: int(states[variable]) for variable in query.evidence})


def _random_rows(model: Model, unobserved: Sequence[int]) -> tuple[Any, list[Enumeration]]:
    """Nine rows with gaps, as the codes of a `Batch`, and the exact answers for each."""
    generator = np.random.default_rng(0)
    rows = generator.integers(MISSING, model.cardinalities, (9, len(model))).astype(np.int8)
    rows[:, unobserved] = MISSING
    truths = []
    for row in rows.tolist():
        evidence = {variable: state for variable, state in enumerate(row) if state != MISSING}
        truths.append(Enumeration(model, Query((), evidence)))
    return rows.T.copy(), truths
