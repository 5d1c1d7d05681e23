"""Credible intervals for a posterior, from the counts that a learnt network has kept.

Given its counts, each row of a table has a Dirichlet distribution, and each regression of a
Gaussian a normal-inverse-gamma one. The question is put to many networks drawn from those, and an
interval holds the middle of their answers. The arcs are taken to be right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from bnframe.core import progress
from bnframe.core.answers import Answer
from bnframe.core.counts import (
    cases_of,
    counts_of,
    has_counts,
    has_hidden_member,
    moments_in,
    seen_of,
)
from bnframe.core.decisions import Decision, Utility
from bnframe.core.distributions import Distribution
from bnframe.core.errors import DeclinedError, QueryError, listing, warn
from bnframe.core.gates import NoisyMax, normalised
from bnframe.core.gaussians import Gaussian, point_mass
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Beliefs
from bnframe.core.tables import Array
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO, configure_backends, offering
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import FindingKeywords, read_findings
from bnframe.inference.hybrid import dispatcher_for
from bnframe.inference.posterior import Posterior
from bnframe.kinds.builder import ModelBuilder
from bnframe.querying.results import answer_for

_LEAST_DRAWS, _MOST_DRAWS = 1000, 20_000
_DRAWS_IN_A_TAIL = 20  # at least, if the most allow it
_LEAST_COUNT = 0.1  # of a cell, so that what was never seen is not taken to be impossible

_Drawer = Callable[[np.random.Generator], Distribution]


def answer_with_intervals(
    network: Network,
    dispatcher: Dispatcher,
    positions: Mapping[str, int],
    findings: FindingKeywords,
    level: float,
) -> Answer:
    """The usual answer, with an interval of this probability for each of its numbers."""
    check_has_counts(network)
    known = read_findings(network, **findings)
    if known.fixed:
        raise QueryError(
            "an interval cannot take a fixed distribution, whose fit depends on the tables"
        )
    posterior = Posterior(network, dispatcher, known)
    posterior.exact_marginals(positions.values(), purpose="an interval")
    dispatcher.note_policy(known)
    answer = answer_for(network, dispatcher, positions, known, joint=False)

    drawn = drawn_figures(posterior, positions.values(), level)
    answer.intervals = {}
    for name, figures in (answer.marginals | answer.moments).items():
        samples = drawn.get(positions[name], np.array([list(figures.values())]))
        answer.intervals[name] = dict(zip(figures, map(tuple, middle_of(samples, level).tolist())))
    return answer


def check_has_counts(network: Network) -> None:
    if not has_counts(network):
        raise DeclinedError(
            "an interval needs the counts behind the tables, and this network has none; it keeps "
            "them if it comes from `learn(keep_counts=True)`"
        )


def middle_of(samples: Array, level: float) -> Array:
    """The ends of the middle share of the samples along the first axis, on a last axis."""
    return np.moveaxis(np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=0), 0, -1)


def drawn_figures(posterior: Posterior, targets: Iterable[int], level: float) -> dict[int, Array]:
    """For each unobserved target, its probabilities, or its mean and sd, in each drawn network."""
    query, settings = posterior.query(targets), posterior.dispatcher.settings
    if not query.targets:
        return {}
    draws = min(max(round(2 * _DRAWS_IN_A_TAIL / (1 - level)), _LEAST_DRAWS), _MOST_DRAWS)
    needed = posterior.dispatcher.model.ancestors(query.variables)
    model = _with_only(needed, posterior.dispatcher.model)
    drawers = _drawers(posterior, model, needed)
    dispatcher = _prepared(model, posterior.dispatcher.backend, settings, draws)

    generator = np.random.default_rng(settings.seed)
    figures: dict[int, list[Array]] = {target: [] for target in query.targets}
    distributions = list(model.distributions)
    for draw in range(draws):
        progress.report(f"drawing networks: {draw:,} of {draws:,}")
        for variable, drawer in drawers.items():
            distributions[variable] = drawer(generator)
        drawn = dispatcher.with_model(model.with_tables(distributions))
        beliefs = drawn.exact_marginals(query, purpose="an interval")
        for target, found in figures.items():
            found.append(_figures_of(beliefs, target))
    return {target: np.array(found) for target, found in figures.items()}


def _prepared(model: Model, backend: str, settings: Settings, draws: int) -> Dispatcher:
    """For `auto`, a backend is preferred that can keep its plan when the numbers change."""
    if backend == AUTO:
        for entry, _ in offering(configure_backends(AUTO, Settings()), "with_tables"):
            with suppress(DeclinedError):
                return _prepared(model, entry.name, Settings(*settings.core), draws)
    dispatcher = dispatcher_for(model, backend, settings, queries=draws)
    dispatcher.shared()
    return dispatcher


def _figures_of(beliefs: Beliefs, target: int) -> Array:
    if target in beliefs.mixtures:
        return np.array([beliefs.mixtures[target].mean, beliefs.mixtures[target].sd])
    return np.array(beliefs.marginals[target])


def _with_only(needed: list[int], model: Model) -> Model:
    """The model with every other variable as a root, which costs a backend nothing."""
    builder = ModelBuilder(model)
    for variable in set(range(len(model))).difference(needed):
        if model.cardinalities[variable]:
            builder.make_uniform_root(variable)
        else:
            builder.replace(variable, (), point_mass(0))
    return builder.build()


def _drawers(posterior: Posterior, model: Model, needed: list[int]) -> dict[int, _Drawer]:
    """What draws each of the distributions that the answer needs, and that have counts."""
    network = posterior.network
    drawers: dict[int, _Drawer] = {}
    without_counts, never_seen = [], []
    for variable in needed:
        name, held = model.names[variable], model.distributions[variable]
        is_chance = not isinstance(network.distribution(name), Decision | Utility)
        if variable in posterior.intervened or not is_chance:
            continue
        counts = counts_of(network, name)
        if counts is None:
            without_counts.append(name)
            continue
        has_hidden = has_hidden_member(network, name)
        if isinstance(held, NoisyMax) or has_hidden:
            never_seen.append(name)
        shares = np.ones(1) if has_hidden else _shares_seen(network, name)
        if isinstance(held, Gaussian):
            drawers[variable] = _GaussianPosterior(held, counts, shares).draw
        elif isinstance(held, NoisyMax):
            drawers[variable] = partial(_draw_gate, held, counts)
        else:
            discounted = counts.reshape(-1, counts.shape[-1]) * shares[:, None]
            drawers[variable] = partial(
                _draw_table, discounted.reshape(counts.shape).clip(_LEAST_COUNT)
            )

    if without_counts:
        warn(
            f"the intervals take the numbers of {listing(without_counts)} as exact, since those "
            "were not learnt from counts, or have been changed since"
        )
    if never_seen:
        warn(
            f"the intervals are too narrow, since the counts of {listing(never_seen)} were "
            "inferred for a hidden variable or a gate, and are taken as if they had been seen"
        )
    return drawers


def _shares_seen(network: Network, name: str) -> Array:
    """For each row, the share of its cases that showed the whole family.

    The counts include the others, whose blanks were inferred. Those tell less than they seem to,
    and so are discounted altogether.
    """
    seen, cases = seen_of(network, name), cases_of(network, name)
    assert seen is not None
    assert cases is not None
    shares: Array = np.divide(seen, cases, out=np.ones(len(cases)), where=cases > 0)
    return shares


def _draw_table(counts: Array, generator: np.random.Generator) -> Array:
    return normalised(generator.gamma(counts) + 1e-300)


def _draw_gate(gate: NoisyMax, counts: Array, generator: np.random.Generator) -> NoisyMax:
    """The rows of the states in which a cause has no effect stay as they are."""
    has_effect = gate.rows[:, gate.order[:-1]].any(axis=1, keepdims=True)
    drawn = _draw_table(np.maximum(counts, _LEAST_COUNT), generator)
    return replace(gate, rows=np.where(has_effect, drawn, gate.rows))


class _GaussianPosterior:
    """The posterior of a Gaussian's regressions under a flat prior. `shares` of its cases count."""

    def __init__(self, gaussian: Gaussian, counts: Array, shares: Array) -> None:
        weights, means, products = moments_in(counts, gaussian)
        self._gaussian = gaussian
        self._cases = np.maximum(weights * shares, 1)
        self._centres = means[:, :-1]
        self._freedom = np.maximum(self._cases - means.shape[1], 1)
        # The slopes' covariance is the noise's variance times the inverse of the parents' products.
        # Those are scaled first, so that a parent's unit does not decide what counts as zero.
        of_parents = products[:, :-1, :-1] * shares[:, None, None]
        scales = np.sqrt(of_parents.diagonal(axis1=1, axis2=2))[..., None]
        scales = np.where(scales > 0, scales, 1)
        values, vectors = np.linalg.eigh(of_parents / scales / scales.transpose(0, 2, 1))
        self._roots = vectors / scales / np.sqrt(np.where(values > 1e-12, values, np.inf))[:, None]

    def draw(self, generator: np.random.Generator) -> Gaussian:
        gaussian = self._gaussian
        sds = gaussian.sds.ravel() * np.sqrt(self._freedom / generator.chisquare(self._freedom))
        normals = generator.standard_normal(self._centres.shape)
        slope_errors = sds[:, None] * np.einsum("gij,gj->gi", self._roots, normals)
        # At the parents' means, the error of the line does not depend on that of its slopes.
        height_errors = sds / np.sqrt(self._cases) * generator.standard_normal(len(sds))
        intercept_errors = height_errors - (slope_errors * self._centres).sum(axis=1)
        return Gaussian(
            gaussian.intercepts + intercept_errors.reshape(gaussian.sds.shape),
            gaussian.coefficients + slope_errors.reshape(gaussian.coefficients.shape),
            sds.reshape(gaussian.sds.shape),
            gaussian.parent_sizes,
        )
