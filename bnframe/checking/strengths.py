"""The strength of each arc: what the score loses without it, and the p-value of its test.

Both compare the child's family with and without the parent, on the rows that have the whole family.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from bnframe.checking.independences import fits_a_table, run_tests
from bnframe.checking.results import ArcStrength
from bnframe.core.errors import DeclinedError
from bnframe.core.gaussians import Gaussian
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.hooks.moments import Moments
from bnframe.hooks.tasks import one_family
from bnframe.kinds.admission import declared_kinds
from bnframe.kinds.continuous import nonlinear_equations
from bnframe.learning.dataset import Dataset
from bnframe.learning.independence import ConfiguredTest
from bnframe.learning.learners import ConfiguredScore

_ROWS_FOR_A_CELL = 5  # on average, for a reliable test (Tsamardinos, Brown and Aliferis, 2006)
_EXACT = 1e-12  # the share of a variance below which a residual is only rounding


def arc_strengths(
    model: Model,
    dataset: Dataset,
    observed: Collection[int],
    score: ConfiguredScore,
    test: ConfiguredTest,
) -> list[ArcStrength]:
    """All the arcs, with the strongest first, and those that cannot be judged last."""
    arcs, nonlinear = [], nonlinear_equations(model)
    for child, parents in enumerate(model.parents):
        family = model.family(child)
        strengths: Sequence[float] = [math.nan] * len(parents)
        outcomes: Sequence[tuple[float, float] | None] = [None] * len(parents)
        is_seen = all(member in observed for member in family)
        if parents and is_seen and fits_a_table(family, model) and child not in nonlinear:
            of_family = _of_table if model.cardinalities[child] else _of_gaussian
            strengths = of_family(model, child, dataset, score)
            scopes = [(*_without(parent, parents), parent, child) for parent in parents]
            outcomes = run_tests(scopes, dataset, test)
        for parent, strength, outcome in zip(parents, strengths, outcomes):
            figures = None if math.isnan(strength) else strength, outcome[0] if outcome else None
            arcs.append(ArcStrength(model.names[parent], model.names[child], *figures))
    return sorted(arcs, key=lambda arc: math.inf if arc.strength is None else arc.strength)


def with_sparse_tables(model: Model, dataset: Dataset) -> set[str]:
    """The variables whose tables have so many cells that a test may miss even a strong arc."""
    sparse = set()
    for child, name in enumerate(model.names):
        cells = math.prod(model.cardinalities[member] for member in model.family(child))
        if dataset.size < _ROWS_FOR_A_CELL * cells:
            sparse.add(name)
    return sparse


def _without(parent: int, parents: Sequence[int]) -> list[int]:
    return [each for each in parents if each != parent]


def _of_table(model: Model, child: int, dataset: Dataset, score: ConfiguredScore) -> list[float]:
    parents = model.parents[child]
    [counts] = dataset.counts([model.family(child)])

    def score_of(table: Array, own_parents: Sequence[int]) -> float:
        family = one_family(table, float(counts.sum()), model, child, own_parents)
        return float(score.score(family)[0])

    whole = score_of(counts, parents) if counts.any() else math.nan
    return [
        score_of(counts.sum(axis), _without(parent, parents)) - whole
        for axis, parent in enumerate(parents)
    ]


def _of_gaussian(model: Model, child: int, dataset: Dataset, score: ConfiguredScore) -> list[float]:
    if Gaussian.kind not in declared_kinds(score.component):
        raise DeclinedError(
            f"{score.entry.name} does not take continuous variables, and {model.names[child]} is "
            "one; leave out `score`"
        )
    family = model.family(child)
    if not dataset.moments([family])[0].weights.any():
        return [math.nan] * (len(family) - 1)
    rows = dataset
    for member in family:
        rows = rows.having(member)

    def score_of(parents: Sequence[int]) -> float:
        [moments] = rows.moments([(*parents, child)])
        parameters = moments.means.size + len(moments.weights)
        return _best_log_likelihood(moments) - score.penalty(rows.size) * parameters

    whole = score_of(family[:-1])
    return [score_of(_without(parent, family[:-1])) - whole for parent in family[:-1]]


def _best_log_likelihood(moments: Moments) -> float:
    """That of the last variable's regressions, with unbiased variances as bnlearn has them.

    A group with too few rows for a regression of its own is taken to fit as the average row does
    when all the groups are merged. An exact fit makes the result infinite.
    """
    total, thin_weight = 0.0, 0.0
    for weight, products in zip(moments.weights.tolist(), moments.products):
        freedom = weight - len(products)
        if freedom < 1:
            thin_weight += weight
            continue
        scales = np.sqrt(products.diagonal())
        scales[scales == 0] = 1
        correlations = products / scales / scales[:, None]
        slopes = np.linalg.lstsq(correlations[:-1, :-1], correlations[:-1, -1], rcond=_EXACT)[0]
        unexplained = correlations[-1, -1] - slopes @ correlations[:-1, -1]
        if unexplained <= _EXACT:
            return math.inf
        variance = unexplained * scales[-1] ** 2 / freedom
        total -= (weight * math.log(math.tau * variance) + freedom) / 2
    if not thin_weight:
        return total
    if len(moments.weights) == 1:
        return math.nan
    per_row = _best_log_likelihood(moments.pooled()) / float(moments.weights.sum())
    return total + per_row * thin_weight
