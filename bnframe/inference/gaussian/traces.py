"""The stages of a trace that show how the continuous variables were conditioned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnframe.core.mixtures import Mixture
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.core.traces import Trace
from bnframe.inference.gaussian.densities import Factor


class Components(NamedTuple):
    """Each combination of some discrete parents, with its weight and the targets' moments.

    `moments` has the axes (mean or sd, target, combination).
    """

    scope: Sequence[int]
    weights: Array
    moments: Array


def add_conditioning(
    trace: Trace, model: Model, priors: Mapping[int, Mixture], posteriors: Mapping[int, Mixture]
) -> None:
    """Add the only stage of a network that has no discrete variable."""
    trace.add(
        "The Gaussian",
        "The variables together are one Gaussian, which is conditioned on the observed numbers.",
        ["variable", "prior mean", "prior sd", "posterior mean", "posterior sd"],
        (
            [model.names[target], priors[target].mean, priors[target].sd, after.mean, after.sd]
            for target, after in posteriors.items()
        ),
    )


def add_densities(trace: Trace, model: Model, factors: Sequence[Factor]) -> None:
    """Add the stage in which the observed numbers become findings on discrete variables."""

    def rows() -> Iterator[list[Any]]:
        for factor in factors:
            combinations = _combinations(trace, model, factor.scope)
            for states, log_density in zip(combinations, factor.log_densities.flat):
                yield [model.names[factor.owner], states, log_density]

    trace.add(
        "The densities of the numbers",
        "The observed numbers fall into groups, each named here by its last. Given its unobserved "
        "discrete parents, a group is one Gaussian, and has this density. The densities become a "
        "likelihood on one parent or, for several, a child with their name that is observed as 0.",
        ["group", "given", "log density"],
        rows(),
    )


def add_mixtures(trace: Trace, model: Model, targets: Sequence[int], found: Components) -> None:
    """Add the stage in which the posterior of the discrete parents weighs the Gaussians."""

    def rows() -> Iterator[list[Any]]:
        for target, means, sds in zip(targets, *found.moments):
            combinations = _combinations(trace, model, found.scope)
            for states, weight, mean, sd in zip(combinations, found.weights, means, sds):
                if weight:
                    yield [model.names[target], states, weight, mean, sd]

    trace.add(
        "The mixtures",
        "A number's posterior has a Gaussian for each combination of its group's discrete parents, "
        "whose joint posterior gives the weights.",
        ["variable", "given", "weight", "mean", "sd"],
        rows(),
    )


def _combinations(trace: Trace, model: Model, scope: Sequence[int]) -> Iterator[dict[str, str]]:
    """The states of some variables by name, with the last changing fastest."""
    for states in np.ndindex(*(model.cardinalities[variable] for variable in scope)):
        yield {model.names[each]: trace.state(each, state) for each, state in zip(scope, states)}
