"""The conformance kit catches faults planted in backends."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import Beliefs, Model, NoisyMax
from bnframe_plugins.inference.circuit.backend import Compiled
from bnframe_plugins.inference.clustering import Clustering
from bnframe_plugins.inference.loopy import Loopy
from bnframe_plugins.inference.sampling import LikelihoodWeighting
from planted import checked, failures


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


class TracesNothing(Sound):
    capabilities = frozenset({"exact", "trace"})

    def marginals(self, query):
        return self.solver.marginals(replace(query, trace=None))


class TracesAnArray(TracesNothing):
    def marginals(self, query):
        if query.trace:
            query.trace.add("The tables", "", ["table"], [[self.model.tables[0]]])
        return super().marginals(query)


class UnlinksItsClusters(Sound):
    capabilities = frozenset({"exact", "clusters"})

    def clusters(self, query):
        return [(members, None) for members, _ in self.solver.clusters(query)]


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


class SoundSampler(Sound):
    capabilities = frozenset()

    def inner(self):
        return LikelihoodWeighting(samples=5000)


class ClaimsToBeExact(SoundSampler):
    capabilities = frozenset({"exact"})

    def marginals(self, query):
        return replace(self.solver.marginals(query), standard_errors=None)


class Overconfident(SoundSampler):
    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        return replace(
            beliefs, standard_errors={v: e / 2 for v, e in beliefs.standard_errors.items()}
        )


class Stuck(SoundSampler):
    """Like a Gibbs chain, it never leaves the first state of a root that a child all but copies."""

    def prepare(self, request):
        model = request.model
        tables = list(model.tables)
        for child, own in enumerate(model.parents):
            copies = tables[child].shape == (2, 2) and tables[child].trace() > 1.999
            if copies and not model.parents[own[0]]:
                tables[own[0]] = np.array([1.0, 0])
        return super().prepare(replace(request, model=model.with_tables(tables)))


class IgnoresSeed(SoundSampler):
    def prepare(self, request):
        return super().prepare(replace(request, seed=0))


class Unseeded(SoundSampler):
    seeds = itertools.count()

    def prepare(self, request):
        return super().prepare(replace(request, seed=next(self.seeds)))


class InfiniteErrors(SoundSampler):
    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        errors = {v: np.full_like(e, np.inf) for v, e in beliefs.standard_errors.items()}
        return replace(beliefs, standard_errors=errors)


class PadsLaterStates(SoundSampler):
    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        errors = {v: e + (np.arange(len(e)) > 0) for v, e in beliefs.standard_errors.items()}
        return replace(beliefs, standard_errors=errors)


class GuessesOnLoops(Sound):
    capabilities, inner = frozenset(), Loopy

    def marginals(self, query):
        beliefs = self.solver.marginals(query)
        if sum(map(len, self.model.parents)) < len(self.model):
            return beliefs
        flat = {v: np.full_like(p, 1 / len(p)) for v, p in beliefs.marginals.items()}
        return replace(beliefs, marginals=flat)


class WrongWhenToldTheQuestion(Sound):
    def prepare(self, request):
        self.told = request.query is not None
        return super().prepare(request)

    def marginals(self, query):
        return self.solver.marginals(replace(query, evidence={}) if self.told else query)


class DeclinesWithoutReason(Sound):
    def marginals(self, query):
        if len(query.evidence) > 1:
            raise bf.DeclinedError
        return self.solver.marginals(query)


class CountsNothing(Sound):
    capabilities, inner = frozenset({"exact", "expected_counts"}), Compiled

    def expected_counts(self, batch):
        return replace(self.solver.expected_counts(batch), tables=[])


class MixesUpTargets(Sound):
    capabilities, inner = frozenset({"exact", "batch"}), Compiled

    def batch(self, batch):
        found = self.solver.batch(batch)
        first = found.marginals[batch.targets[0]]
        return replace(found, marginals=dict.fromkeys(batch.targets, first))


class DerivesWithoutEvidence(Sound):
    capabilities, inner = frozenset({"exact", "derivatives"}), Compiled

    def derivatives(self, query):
        return replace(self.solver.derivatives(query), log_evidence=0.0)


class SoundWithGates(SoundSampler):
    kinds = frozenset({"dense", "noisy-max"})

    def misread(self, gate):
        return gate

    def prepare(self, request):
        model = request.model
        read = [self.misread(d) if isinstance(d, NoisyMax) else d for d in model.distributions]
        return super().prepare(replace(request, model=model.with_tables(read)))


class IgnoresOrder(SoundWithGates):
    def misread(self, gate):
        return replace(gate, order=tuple(sorted(gate.order)))


class IgnoresLeak(SoundWithGates):
    def misread(self, gate):
        no_leak = np.eye(len(gate.order))[gate.order[-1]]
        return replace(gate, rows=np.vstack([*gate.effects, no_leak]))


class ReadsOnly32Causes(SoundWithGates):
    def misread(self, gate):
        rows = gate.rows.copy()
        rows[64:-1] = np.eye(len(gate.order))[gate.order[-1]]
        return replace(gate, rows=rows)


def test_only_a_backend_that_takes_gates_is_checked_on_them():
    with_gates, without = checked(backend=SoundWithGates), checked(backend=SoundSampler)
    assert with_gates.passed
    added = {each.check for each in with_gates.outcomes} - {each.check for each in without.outcomes}
    assert added == {"gates", "wide gate"}


@pytest.mark.parametrize(
    ("backend", "catchers"),
    [
        (IgnoresOrder, {"gates"}),
        (IgnoresLeak, {"gates", "wide gate"}),
        (ReadsOnly32Causes, {"wide gate"}),
    ],
)
def test_misread_gates_are_caught(backend, catchers):
    found = failures(checked(backend=backend))
    assert set(found) == catchers
    assert all("a noisy-max gate with order" in complaint for complaint in found.values())


@pytest.mark.parametrize("backend", [Sound, SoundSampler])
def test_the_backends_that_faults_are_planted_in_pass(backend):
    assert checked(backend=backend).passed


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
        (Stuck, "separate modes"),
        (IgnoresSeed, "seeding"),
        (Unseeded, "seeding"),
        (InfiniteErrors, "evidence"),
        (PadsLaterStates, "calibration"),
        (GuessesOnLoops, "loops"),
        (WrongWhenToldTheQuestion, "evidence"),
        (DeclinesWithoutReason, "evidence"),
        (CountsNothing, "expected_counts"),
        (MixesUpTargets, "batch"),
        (DerivesWithoutEvidence, "derivatives"),
        (TracesNothing, "trace"),
        (TracesAnArray, "trace"),
        (UnlinksItsClusters, "clusters"),
    ],
)
def test_faulty_backends_are_caught(backend, catcher):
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


@pytest.mark.parametrize("base", [Sound, SoundSampler])
def test_a_backend_that_declines_all_findings_has_passed_nothing(base):
    class PriorsOnly(base):
        def marginals(self, query):
            if query.evidence or query.likelihood:
                raise bf.DeclinedError("it takes no findings")
            return self.solver.marginals(query)

    report = checked(backend=PriorsOnly)
    assert not report.passed
    assert {each.status for each in report.outcomes} == {"skipped"}
