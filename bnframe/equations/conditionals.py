"""Draws a variable, or weighs an observed value of it, given arrays of its parents' values.

There is a class for each kind of distribution. A discrete variable's value is its state's position.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from bnframe.core.distributions import Distribution
from bnframe.core.equations import Equation, resolution_of
from bnframe.core.errors import DeclinedError, listing
from bnframe.core.expressions import VARIABLE, located_error, walk
from bnframe.core.gates import NoisyMax, strongest_of
from bnframe.core.gaussians import Gaussian
from bnframe.core.tables import Array, thresholds
from bnframe.equations.evaluation import Evaluation
from bnframe.equations.functions import is_whole
from bnframe.equations.laws import normal_log_density
from bnframe.equations.likelihood import Likelihoods, is_diffuse, likelihoods
from bnframe.equations.linear import as_gaussian

if TYPE_CHECKING:
    from numpy.random import Generator

Parents: TypeAlias = Sequence[Any]
"""For each parent, an array with its value in every sample."""

Explain: TypeAlias = Callable[[int], str]
"""Given a sample in which a variable is undefined, the message that says why."""


class Conditional(Protocol):
    """One variable's distribution, ready for sampling. The caller silences numpy's warnings.

    `diffuse` holds the places of the parents whose values are spread over a continuum.
    """

    def draw(self, parents: Parents, count: int, generator: Generator) -> tuple[Any, Explain]:
        """A value for each sample, which is not finite where it is undefined."""

    def weigh(
        self, observed: Array, parents: Parents, diffuse: Collection[int], generator: Generator
    ) -> tuple[Likelihoods, Explain]:
        """The likelihood of each sample's observed value."""

    def is_diffuse(self, diffuse: Collection[int]) -> bool:
        """Whether the variable's values may be spread over a continuum."""


def conditional(name: str, distribution: Distribution) -> Conditional:
    """The conditional for a variable's distribution of any kind."""
    if isinstance(distribution, Equation):
        return _OfEquation(distribution)
    if isinstance(distribution, Gaussian):
        return GaussianConditional(name, distribution)
    if isinstance(distribution, NoisyMax):
        return _OfGate(distribution)
    assert isinstance(distribution, np.ndarray)  # a diagram is solved before it is simulated
    return _OfTable(distribution)


def unknown_density(name: str, observed: float) -> DeclinedError:
    """The refusal of a finding whose likelihood cannot be computed."""
    return DeclinedError(
        f"the finding {name}={observed:.12g} cannot be weighed, since the density of {name} there "
        "does not follow from a distribution that is its outermost term; give it an equation such "
        "as Normal(expression, sd), or observe a discrete child that says which interval it is in"
    )


def _row_numbers(parents: Parents, sizes: Sequence[int]) -> Any:
    """For each sample, its combination of the discrete parents, with the last changing fastest."""
    rows: Any = 0
    for states, size in zip(parents, sizes):
        if size:
            rows = rows * size + states.astype(np.intp)
    return rows


def _never_undefined(sample: int) -> str:
    raise AssertionError("a table or a gate gives a state in every sample")


def _of_probabilities(probabilities: Array) -> tuple[Likelihoods, Explain]:
    nowhere = np.zeros(len(probabilities), bool)
    return Likelihoods(np.log(probabilities), nowhere, nowhere), _never_undefined


def _draw_states(ends: Any, count: int, generator: Generator) -> tuple[Any, Explain]:
    """`ends` yields, for each state but the last, its cumulative probability in every sample."""
    chances, states = generator.random(count), np.zeros(count, np.int16)
    for end in ends:
        states += chances >= end
    return states, _never_undefined


class _OfTable:
    def __init__(self, table: Array) -> None:
        self._sizes = table.shape[:-1]
        self._rows = table.reshape(-1, table.shape[-1])
        self._thresholds = thresholds(table)

    def draw(self, parents: Parents, count: int, generator: Generator) -> tuple[Any, Explain]:
        rows = _row_numbers(parents, self._sizes)
        return _draw_states((by_row.take(rows) for by_row in self._thresholds), count, generator)

    def weigh(
        self, observed: Array, parents: Parents, diffuse: Collection[int], generator: Generator
    ) -> tuple[Likelihoods, Explain]:
        rows = _row_numbers(parents, self._sizes)
        return _of_probabilities(self._rows[rows, observed.astype(np.intp)])

    def is_diffuse(self, diffuse: Collection[int]) -> bool:
        return False


class _OfGate:
    def __init__(self, gate: NoisyMax) -> None:
        self._gate = gate

    def draw(self, parents: Parents, count: int, generator: Generator) -> tuple[Any, Explain]:
        return _draw_states(thresholds(self._probabilities(parents, count)), count, generator)

    def weigh(
        self, observed: Array, parents: Parents, diffuse: Collection[int], generator: Generator
    ) -> tuple[Likelihoods, Explain]:
        rows = self._probabilities(parents, len(observed))
        return _of_probabilities(rows[np.arange(len(observed)), observed.astype(np.intp)])

    def is_diffuse(self, diffuse: Collection[int]) -> bool:
        return False

    def _probabilities(self, parents: Parents, count: int) -> Array:
        """The gate's row for each sample."""
        order = self._gate.order
        by_strength = np.tile(self._gate.leak.take(order), (count, 1))
        for effect, states in zip(self._gate.effects, parents):
            by_strength = strongest_of(by_strength, effect.take(order, axis=1)[states])
        return by_strength.take(np.argsort(order), axis=1)


class GaussianConditional:
    """The conditional of a Gaussian, which also knows its moments."""

    def __init__(self, name: str, gaussian: Gaussian) -> None:
        self._name = name
        self._sizes = gaussian.parent_sizes
        self._intercepts, self._sds = np.ravel(gaussian.intercepts), np.ravel(gaussian.sds)
        places = [place for place, size in enumerate(self._sizes) if not size]
        columns = np.reshape(gaussian.coefficients, (len(self._sds), len(places))).T
        self._coefficients = dict(zip(places, columns))

    def means_and_sds(self, parents: Parents, count: int) -> tuple[Array, Array]:
        """The normal distribution that the variable has in each sample."""
        rows = np.broadcast_to(_row_numbers(parents, self._sizes), count)
        means = self._intercepts[rows]
        for place, coefficients in self._coefficients.items():
            means += coefficients[rows] * parents[place]
        return means, self._sds[rows]

    def draw(self, parents: Parents, count: int, generator: Generator) -> tuple[Any, Explain]:
        rows = _row_numbers(parents, self._sizes)
        values = self._sds[rows] * generator.standard_normal(count)
        values += self._intercepts[rows]
        for place, coefficients in self._coefficients.items():
            values += coefficients[rows] * parents[place]
        return values, self._explain

    def weigh(
        self, observed: Array, parents: Parents, diffuse: Collection[int], generator: Generator
    ) -> tuple[Likelihoods, Explain]:
        rows = np.broadcast_to(_row_numbers(parents, self._sizes), len(observed))
        sds, errors, sizes = self._sds[rows], observed - self._intercepts[rows], abs(observed)
        has_diffuse_mean = np.zeros(len(observed), bool)
        for place, coefficients in self._coefficients.items():
            contributions = coefficients[rows] * parents[place]
            errors, sizes = errors - contributions, sizes + abs(contributions)
            if place in diffuse:
                has_diffuse_mean |= coefficients[rows] != 0

        logs = normal_log_density(errors, 0, sds)
        result = Likelihoods(logs, sds > 0, np.zeros(len(observed), bool))
        points = np.flatnonzero(sds == 0)
        result.set_points(points, errors[points], sizes[points], has_diffuse_mean[points])
        return result, self._explain

    def is_diffuse(self, diffuse: Collection[int]) -> bool:
        return bool(self._sds.any()) or any(self._coefficients[place].any() for place in diffuse)

    def _explain(self, sample: int) -> str:
        return f"{self._name} grows too large for a floating-point number; use larger units"


class _OfEquation:
    def __init__(self, equation: Equation) -> None:
        self._equation = equation
        self._tree = resolution_of(equation).tree
        *self._parents, self._child = equation.family

    def draw(self, parents: Parents, count: int, generator: Generator) -> tuple[Any, Explain]:
        evaluation = self._evaluation(parents, count, generator)
        values = results = evaluation.values(self._tree, evaluation.all_samples)
        if self._child.states:
            is_position = is_whole(results) & (results >= 0) & (results < len(self._child.states))
            values = np.where(is_position, results, np.nan)
        return values, lambda sample: self._explain(evaluation, parents, results, sample)

    def weigh(
        self, observed: Array, parents: Parents, diffuse: Collection[int], generator: Generator
    ) -> tuple[Likelihoods, Explain]:
        if self._as_gaussian is not None:  # which has added up the noises of a sum of Normals
            return self._as_gaussian.weigh(observed, parents, diffuse, generator)
        evaluation = self._evaluation(parents, len(observed), generator)
        names = () if self._child.states else self._names(diffuse)
        result = likelihoods(self._tree, observed, evaluation, names)
        if not self._child.states:
            return result, lambda sample: self._explain(evaluation, parents, None, sample)

        # Only a draw shows whether the equation gives anything that is not a state.
        values, explain = self.draw(parents, len(observed), generator)
        result.logs[np.isnan(values)] = np.nan

        def explain_either(sample: int) -> str:
            if np.isnan(values[sample]):
                return explain(sample)
            return self._explain(evaluation, parents, None, sample)

        return result, explain_either

    def is_diffuse(self, diffuse: Collection[int]) -> bool:
        return not self._child.states and is_diffuse(self._tree, self._names(diffuse))

    @cached_property
    def _as_gaussian(self) -> GaussianConditional | None:
        gaussian = as_gaussian(self._equation)
        return None if gaussian is None else GaussianConditional(self._child.name, gaussian)

    def _names(self, places: Collection[int]) -> set[str]:
        return {self._parents[place].name for place in places}

    def _evaluation(self, parents: Parents, count: int, generator: Generator) -> Evaluation:
        by_name = {parent.name: values for parent, values in zip(self._parents, parents)}
        return Evaluation(by_name, count, generator)

    def _explain(
        self, evaluation: Evaluation, parents: Parents, results: Array | None, sample: int
    ) -> str:
        name, states = self._child.name, self._child.states
        reason = evaluation.reason(sample)
        if results is not None and np.isfinite(results[sample]):
            message = (
                f"the equation of {name} gives {results[sample]:.6g}, which is not the position "
                f"of a state, from 0 to {len(states) - 1}"
            )
        elif reason is not None:
            message = str(located_error(*reason, name))
        else:
            message = f"the equation of {name} gives an infinite value"

        used = {term.value for term in walk(self._tree) if term.symbol == VARIABLE}
        circumstances = []
        for parent, values in zip(self._parents, parents):
            if parent.name in used:
                value = values[sample]
                text = parent.states[int(value)] if parent.states else f"{value:.6g}"
                circumstances.append(f"{parent.name}={text}")
        where = f" (when {listing(circumstances, 4)})" if circumstances else ""
        return f"{message}{where}; keep such cases out with If, Max or Trim"
