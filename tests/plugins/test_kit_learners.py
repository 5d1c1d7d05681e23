"""The conformance kit catches faults planted in learners and scores."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import Fit
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Frequencies
from bnframe_plugins.learning.hill_climb import HillClimb
from bnframe_plugins.learning.trees import TreeAugmented
from planted import checked, failures, status


def anything(limits):
    return ~np.eye(len(limits.allowed), dtype=bool)


OVERSIGHTS = {
    "forbid": lambda limits: replace(limits, allowed=anything(limits)),
    "require": lambda limits: replace(limits, required=np.zeros_like(limits.required)),
    "max_parents": lambda limits: replace(limits, max_parents=99),
    # It heeds a few forbidden arcs, and not the many that tiers rule out.
    "tiers": lambda limits: (
        replace(limits, allowed=anything(limits))
        if (anything(limits) & ~limits.allowed).sum() > 3
        else limits
    ),
}


def overlooking(kind, learner):
    class Overlooks:
        capabilities = learner.capabilities

        def learn(self, task):
            return learner().learn(replace(task, constraints=OVERSIGHTS[kind](task.constraints)))

    return Overlooks


@pytest.mark.parametrize("learner", [HillClimb, TreeAugmented])
@pytest.mark.parametrize("kind", OVERSIGHTS)
def test_a_learner_that_ignores_one_kind_of_constraint_is_caught(kind, learner):
    found = failures(checked(learner=overlooking(kind, learner)))
    assert list(found) == ["constraints"]
    assert f"{kind}=" in found["constraints"]


def declining_forbidden_arcs(learner):
    class Declines:
        capabilities = frozenset({"structure"})

        def learn(self, task):
            if (anything(task.constraints) & ~task.constraints.allowed).any():
                raise bf.DeclinedError("it cannot rule arcs out")
            return learner().learn(task)

    return Declines


def test_declining_a_constraint_is_a_skip_that_hides_no_failure():
    honest = checked(learner=declining_forbidden_arcs(HillClimb))
    assert (honest.passed, status(honest, "constraints")) == (True, "skipped")
    faulty = checked(learner=declining_forbidden_arcs(overlooking("max_parents", HillClimb)))
    assert "max_parents" in failures(faulty)["constraints"]


def test_a_learner_of_tables_that_changes_the_arcs_is_caught():
    class AddsAnArc:
        capabilities = frozenset()

        def learn(self, task):
            parents = list(task.parents)
            parents[task.names.index("Noise")] = (0,)
            return Frequencies().learn(replace(task, parents=parents))

    assert list(failures(checked(learner=AddsAnArc))) == ["fit"]


def test_an_unseeded_start_for_hidden_variables_is_caught():
    class UnseededStart:
        capabilities = ExpectationMaximisation.capabilities
        seeds = itertools.count()

        def learn(self, task):
            seed = next(self.seeds) if task.hidden else task.seed
            return ExpectationMaximisation().learn(replace(task, seed=seed))

    assert list(failures(checked(learner=UnseededStart))) == ["seeding"]


def log_likelihood(table):
    shares = table / np.maximum(table.sum(2, keepdims=True), 1e-300)
    return (table * np.log(np.where(table > 0, shares, 1))).sum((1, 2))


@pytest.mark.parametrize(
    ("formula", "catcher"),
    [
        (lambda counts: log_likelihood(counts.table.round()), "zeros and fractions"),
        (lambda counts: log_likelihood(counts.table.astype(int)), "zeros and fractions"),
        (lambda counts: log_likelihood(counts.table[:, :1]), "order of rows"),
        (lambda counts: counts.configurations, "dependence"),
        (lambda counts: log_likelihood(counts.table) - counts.table.shape[1], "batches"),
    ],
)
def test_faulty_scores_are_caught(formula, catcher):
    class Faulty:
        def score(self, counts):
            return formula(counts)

    assert catcher in failures(checked(score=Faulty))


def test_faulty_learners_and_scores_are_caught():
    class Restless:
        capabilities = frozenset({"structure"})
        calls = iter(range(100))

        def learn(self, task):
            turn = next(self.calls) % 2
            return Fit([(), (0,), (0,), (0,), (0,) * turn, ()])

    class UpsideDown:
        def score(self, counts):
            return -counts.table.max(2).sum(1)

    found = failures(checked(learner=Restless, score=UpsideDown))
    assert list(found) == ["seeding", "constraints", "dependence"]
