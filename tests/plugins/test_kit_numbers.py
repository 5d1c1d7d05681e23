"""The conformance kit catches faults planted in components that take continuous variables."""

from dataclasses import replace

import numpy as np
import pytest

from bnframe.hooks.options import Settings
from bnframe.hooks.registry import registry
from bnframe.inference.hybrid import dispatcher_for
from bnframe.plugin import Fit, Gaussian, Mixture, hookimpl, register
from bnframe.testing import backends, formats
from bnframe_plugins.inference.sampling import LikelihoodWeighting
from bnframe_plugins.learning.hill_climb import HillClimb
from bnframe_plugins.learning.scores import BIC
from planted import checked, failures

OF_BACKENDS = ["gaussians", "hybrid networks", "zero variances", "impossible numbers"]
OF_METHODS = ["joint given numbers", "mpe given numbers", "batch of numbers"]
OF_EXPORTERS = ["gaussians", "hybrid networks", "equations"]


def checks_of(role, component):
    """The kit's checks by title, so that a test need not wait for those on discrete networks."""
    hook = hookimpl(lambda self: {"planted": component})
    register(type("Planted", (), {f"bnframe_{role}s": hook})())
    suite = backends.checks if role == "backend" else formats.exporter_checks
    return dict(suite(registry().find(role, "planted")))


class Sound:
    kinds = frozenset({"dense", "gaussian"})
    capabilities = frozenset({"exact", "joint", "mpe", "batch"})

    def prepare(self, request):
        held = [self.read(d) if isinstance(d, Gaussian) else d for d in request.model.distributions]
        self.inner = dispatcher_for(request.model.with_tables(held), "auto", Settings())
        return self

    def read(self, gaussian):
        return gaussian

    def marginals(self, query):
        return self.inner.marginals(query)[0]

    def joint(self, query):
        return self.inner.joint(query)[0]

    def mpe(self, query):
        return self.inner.run("mpe", query)[0]

    def batch(self, batch):
        return self.inner.batch(batch)[0]


def changed(gaussian, **arrays):
    names = ("intercepts", "coefficients", "sds", "parent_sizes")
    return Gaussian(**{name: getattr(gaussian, name) for name in names} | arrays)


class TakesSdsForVariances(Sound):
    def read(self, gaussian):
        return changed(gaussian, sds=np.sqrt(gaussian.sds))


class ReversesSlopes(Sound):
    def read(self, gaussian):
        return changed(gaussian, coefficients=gaussian.coefficients[..., ::-1])


class AddsJitter(Sound):
    def read(self, gaussian):
        return changed(gaussian, sds=np.maximum(gaussian.sds, 1e-4))


class CollapsesMixtures(Sound):
    def marginals(self, query):
        beliefs = super().marginals(query)
        moments = {v: np.array([[1], [m.mean], [m.sd]]) for v, m in beliefs.mixtures.items()}
        return replace(beliefs, mixtures={v: Mixture(*each) for v, each in moments.items()})


class HasOnlyMarginalsOfNumbers(Sound):
    def joint(self, query):
        return super().joint(replace(query, numbers={}))

    def mpe(self, query):
        return super().mpe(replace(query, numbers={}))

    def batch(self, batch):
        return super().batch(replace(batch, numbers={}))


class Overconfident(Sound):
    capabilities = frozenset()

    def prepare(self, request):
        self.inner = LikelihoodWeighting(samples=2000).prepare(request)
        return self

    def marginals(self, query):
        beliefs = self.inner.marginals(query)
        errors = {v: error / 3 for v, error in beliefs.standard_errors.items()}
        return replace(beliefs, standard_errors=errors)


def test_a_sound_backend_passes():
    checks = checks_of("backend", Sound)
    for title in OF_BACKENDS + OF_METHODS:
        checks[title]()


@pytest.mark.parametrize(
    ("backend", "title", "complaint"),
    [
        (TakesSdsForVariances, "gaussians", "the mean and sd of"),
        (ReversesSlopes, "gaussians", "the mean and sd of"),
        (AddsJitter, "zero variances", "smallest network"),
        (AddsJitter, "impossible numbers", "smallest network"),
        (CollapsesMixtures, "hybrid networks", "the distribution function of"),
        (HasOnlyMarginalsOfNumbers, "joint given numbers", "the joint"),
        (HasOnlyMarginalsOfNumbers, "mpe given numbers", "log_joint"),
        (HasOnlyMarginalsOfNumbers, "batch of numbers", "in the row"),
        (Overconfident, "calibration of moments", "times their standard errors"),
    ],
)
def test_faulty_backends_are_caught(backend, title, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checks_of("backend", backend)[title]()


class Sketch:
    """An exporter with no importer."""

    kinds = frozenset({"dense", "gaussian", "equation"})
    extensions = (".planted",)

    def write(self, export):
        network = export.network
        lines = [
            (v.states, v.parents, self.facts(network.distribution(n))) for n, v in network.items()
        ]
        return repr(lines)

    def facts(self, held):
        if held.kind == "gaussian":
            return [array.tolist() for array in self.arrays(held)]
        return self.text(held) if held.kind == "equation" else held.tolist()

    def arrays(self, gaussian):
        return gaussian.intercepts, gaussian.coefficients, gaussian.sds

    def text(self, equation):
        return str(equation.tree)


class Rounds(Sketch):
    def arrays(self, gaussian):
        return [array.round(4) for array in super().arrays(gaussian)]


class WritesOneSd(Sketch):
    def arrays(self, gaussian):
        return gaussian.intercepts, gaussian.coefficients, gaussian.sds.flat[0]


class DropsBrackets(Sketch):
    def text(self, equation):
        return super().text(equation).replace("(", "").replace(")", "")


def test_a_sound_exporter_passes():
    checks = checks_of("exporter", Sketch)
    for title in OF_EXPORTERS:
        checks[title]()


@pytest.mark.parametrize(
    ("exporter", "title"),
    [(Rounds, "gaussians"), (WritesOneSd, "hybrid networks"), (DropsBrackets, "equations")],
)
def test_faulty_exporters_are_caught(exporter, title):
    with pytest.raises(AssertionError, match="table"):
        checks_of("exporter", exporter)[title]()


@pytest.mark.parametrize(("role", "base"), [("backend", Sound), ("exporter", Sketch)])
def test_only_declared_kinds_are_checked(role, base):
    checks = checks_of(role, type("Discrete", (base,), {"kinds": frozenset({"dense"})}))
    assert not checks.keys() & {*OF_BACKENDS, *OF_METHODS, *OF_EXPORTERS}


class IgnoresDiscreteFindings(LikelihoodWeighting):
    def proposal(self, model, query):
        return super().proposal(model, replace(query, evidence={}))


def test_a_backend_that_misreads_equations_is_caught():
    with pytest.raises(AssertionError, match="the mean and sd of X"):
        checks_of("backend", IgnoresDiscreteFindings)["equations"]()


def test_a_learner_that_leaves_numbers_unlinked_is_caught():
    class OnlyStates(HillClimb):
        def learn(self, task):
            parents = super().learn(task).parents
            return Fit([own if size else [] for own, size in zip(parents, task.cardinalities)])

    assert "numbers" in failures(checked(learner=OnlyStates))


def test_a_score_that_pays_for_parameters_is_caught():
    class Generous(BIC):
        def penalty(self, rows):
            return -1

    assert "penalty" in failures(checked(score=Generous))
