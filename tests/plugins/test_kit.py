"""Every built-in passes the conformance kit, and the kit catches planted faults."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bnframe as bf
from bnframe.plugin import Beliefs, Fit, Model, hookimpl, register
from bnframe.registry import REQUIRED, registry
from bnframe.testing import check
from bnframe_formats import native
from bnframe_plugins.inference.circuit.backend import Compiled
from bnframe_plugins.inference.clustering import Clustering
from bnframe_plugins.inference.loopy import Loopy
from bnframe_plugins.inference.sampling import LikelihoodWeighting
from bnframe_plugins.learning.em import ExpectationMaximisation
from bnframe_plugins.learning.frequencies import Frequencies
from bnframe_plugins.learning.hill_climb import HillClimb
from bnframe_plugins.learning.trees import TreeAugmented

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


class SoundSampler(Sound):
    capabilities = frozenset()

    def inner(self):
        return LikelihoodWeighting(samples=5000)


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


@pytest.mark.parametrize("readable", [True, False])
def test_an_exporter_that_drops_something_unreported_is_caught(readable):
    class Forgetful(native.Writer):
        def write(self, export):
            bare = [replace(variable, description="") for variable in export.network.values()]
            return super().write(replace(export, network=export.network.replace(variables=bare)))

    report = checked(exporter=Forgetful, **({"importer": native.Reader} if readable else {}))
    assert "description" in failures(report)["loss reports"]


def status(report, title):
    return next(each.status for each in report.outcomes if each.check == title)


class Sketch:
    """An exporter with no importer. It writes what `facts` gives, and reports all but tables."""

    extensions = (".planted",)

    def facts(self, network):
        return [(v.states, v.parents, network.table(n).tolist()) for n, v in network.items()]

    def write(self, export):
        fields = ("name", "label", "description", "position", "edges", "properties")
        export.losses.extend(bf.Loss("dropped", field) for field in fields)
        return repr(self.facts(export.network))


class WritesOnlyRoots(Sketch):
    def facts(self, network):
        return [fact for fact in super().facts(network) if not fact[1]]


class SortsParentsInFile(Sketch):
    def facts(self, network):
        return [(states, sorted(own), table) for states, own, table in super().facts(network)]


class RefusesLabelsAndDropsStates(Sketch):
    def facts(self, network):
        if any(variable.label for variable in network.values()):
            raise bf.FormatError("labels cannot be written")
        return [fact[1:] for fact in super().facts(network)]


@pytest.mark.parametrize(
    ("exporter", "catcher"),
    [
        (WritesOnlyRoots, "parent order"),
        (SortsParentsInFile, "parent order"),
        (RefusesLabelsAndDropsStates, "loss reports"),
    ],
)
def test_faulty_exporters_with_no_importer_are_caught(exporter, catcher):
    assert checked(exporter=Sketch).passed
    assert catcher in failures(checked(exporter=exporter))


def test_an_exporter_that_refuses_everything_has_passed_nothing():
    class Refuses(Sketch):
        def write(self, export):
            raise bf.FormatError("nothing can be written")

    assert {each.status for each in checked(exporter=Refuses).outcomes} == {"skipped"}


@pytest.mark.parametrize(
    ("substitute", "catcher"),
    [
        (None, "other content"),
        (bf.Network(), "other content"),
        (bf.Network().add("A", ["s0", "s1"], [0.5, 0.5]), "its own files, whole and cut short"),
    ],
)
def test_an_importer_that_makes_up_a_result_is_caught(substitute, catcher):
    class Lenient(native.Reader):
        def read(self, source):
            try:
                return super().read(source)
            except bf.BnframeError:
                return substitute

    assert catcher in failures(checked(importer=Lenient, exporter=native.Writer))


def test_a_command_without_help_is_caught():
    def silent():
        pass

    assert list(failures(checked(command=silent))) == ["help"]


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
