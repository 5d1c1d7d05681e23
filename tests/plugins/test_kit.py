"""Every built-in passes the conformance kit, and the kit catches planted faults."""

from dataclasses import replace

import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import Beliefs, Fit, Model, hookimpl, register
from bnframe.registry import REQUIRED, registry
from bnframe.testing import check
from bnframe_formats import native
from bnframe_plugins.inference.clustering import Clustering
from bnframe_plugins.inference.sampling import LikelihoodWeighting

BUILT_IN = sorted(
    {entry.name for role in REQUIRED for entry in registry().entries(role) if entry.built_in}
)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_conform(name):
    report = check(name)
    assert report.passed, str(report)
    skipped = [each.check for each in report.outcomes if each.status != "passed"]
    assert skipped == {"polytree": ["loops"], "loopy": ["calibration"]}.get(name, [])


def checked(**components):
    hooks = {f"bnframe_{role}s": hookimpl(_listing(each)) for role, each in components.items()}
    register(type("Planted", (), hooks)())
    return check("planted")


def _listing(component):
    return lambda self: {"planted": component}


def failures(report):
    assert not report.passed
    return {each.check: each.detail for each in report.outcomes if each.status == "failed"}


class Sound:
    capabilities = frozenset({"exact"})
    inner = Clustering

    def prepare(self, request):
        self.model = request.model
        self.solver = self.inner().prepare(request)
        return self

    def marginals(self, query):
        return self.solver.marginals(query)


class IgnoresEvidence(Sound):
    def marginals(self, query):
        return self.solver.marginals(replace(query, evidence={}))


class SortsParents(Sound):
    def prepare(self, request):
        model = request.model
        return super().prepare(
            replace(
                request,
                model=Model(
                    model.names, [tuple(sorted(own)) for own in model.parents], model.tables
                ),
            )
        )


class KeepsEvidence(Sound):
    old = None

    def marginals(self, query):
        self.old = (self.old or {}) | query.evidence
        return self.solver.marginals(replace(query, evidence=self.old))


class GivesNaN(Sound):
    def marginals(self, query):
        try:
            return self.solver.marginals(query)
        except bf.ImpossibleEvidenceError:
            return Beliefs(
                {v: np.full(self.model.cardinalities[v], np.nan) for v in query.targets}, np.nan
            )


class UsesBaseTen(Sound):
    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        return replace(beliefs, log_evidence=beliefs.log_evidence / np.log(10))


class Underflows(Sound):
    def marginals(self, query):
        if (beliefs := self.solver.marginals(query)).log_evidence < -745:
            raise bf.ImpossibleEvidenceError
        return beliefs


class ClaimsToBeExact(Sound):
    inner = LikelihoodWeighting

    def marginals(self, query):
        return replace(self.solver.marginals(query), standard_errors=None)


class Overconfident(Sound):
    capabilities, inner = frozenset(), LikelihoodWeighting

    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        return replace(
            beliefs, standard_errors={v: e / 2 for v, e in beliefs.standard_errors.items()}
        )


@pytest.mark.parametrize(
    ("backend", "catcher"),
    [
        (IgnoresEvidence, "evidence"),
        (SortsParents, "parent order"),
        (KeepsEvidence, "state between queries"),
        (GivesNaN, "impossible evidence"),
        (UsesBaseTen, "evidence"),
        (Underflows, "underflow"),
        (ClaimsToBeExact, "evidence"),
        (Overconfident, "calibration"),
    ],
)
def test_faulty_backends_are_caught(backend, catcher):
    assert checked(backend=Sound).passed
    assert catcher in failures(checked(backend=backend))


def test_a_failure_shows_the_smallest_network():
    assert failures(checked(backend=IgnoresEvidence))["loops"].count(" with parents ") == 1


def test_declining_everything_fails_and_a_declared_failure_does_not():
    class Declines(Sound):
        def marginals(self, query):
            raise bf.DeclinedError("not today")

    class Honest(Underflows):
        known_failures = {"underflow": "it works in doubles"}  # noqa: RUF012

    assert failures(checked(backend=Declines)) == {}
    assert checked(backend=Honest).passed


@pytest.mark.parametrize("readable", [True, False])
def test_an_exporter_that_drops_something_unreported_is_caught(readable):
    class Forgetful(native.Writer):
        def write(self, export):
            bare = [replace(variable, description="") for variable in export.network.values()]
            return super().write(replace(export, network=export.network.replace(variables=bare)))

    report = checked(exporter=Forgetful, **({"importer": native.Reader} if readable else {}))
    assert "description" in failures(report)["loss reports"]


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

    assert list(failures(checked(learner=Restless, score=UpsideDown))) == ["seeding", "dependence"]
