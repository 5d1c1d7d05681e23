"""Linear and logistic regression on weighted rows. Each array has a row for each variable."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bnframe.core.tables import Array

Predictor = Callable[[Array], Array]
"""From the regressors of some rows, to each one's mean or to its probability of each state."""

_COLLINEAR = 1e-10  # the least eigenvalue of a matrix of correlations, below which it is singular
_RIDGE = 1e-3  # on standardised slopes, which keeps them finite if a line parts the states
_MAX_STEPS = 100
_SETTLED = 1e-8  # a step of Newton's method that is no larger ends it


def linear(regressors: Array, outcomes: Array, weights: Array) -> Predictor | None:
    """Least squares, or None if a regressor is constant or follows from the others."""
    design_of = _standardiser(regressors, weights)
    if design_of is None:
        return None
    design, mean = design_of(regressors), np.average(outcomes, weights=weights)
    weighted = design * weights
    coefficients = np.linalg.solve(weighted @ design.T, weighted @ (outcomes - mean))
    return lambda values: mean + (coefficients @ design_of(values))[None]


def logistic(regressors: Array, outcomes: Array, weights: Array, states: int) -> Predictor | None:
    """Multinomial logistic regression by Newton's method, or None as for `linear`."""
    design_of = _standardiser(regressors, weights)
    if design_of is None:
        return None
    design, seen = design_of(regressors), np.unique(outcomes).astype(int)
    is_state = seen[:, None] == outcomes
    # The first state that is seen keeps the coefficients 0.
    coefficients = np.zeros((len(seen), len(design)))
    penalties = np.tile([0, *[_RIDGE] * len(regressors)], len(seen) - 1)
    for _ in range(_MAX_STEPS if len(seen) > 1 else 0):
        chances = _softmax(coefficients @ design)[1:]
        gradient = ((is_state[1:] - chances) * weights) @ design.T
        gradient = gradient.ravel() - penalties * coefficients[1:].ravel()
        step = np.linalg.solve(
            _information(design, chances, weights) + np.diag(penalties), gradient
        )
        # A step is kept short, since from far away Newton's may overshoot.
        coefficients[1:] += step.reshape(len(seen) - 1, -1) / max(abs(step).max() / 4, 1)
        if abs(step).max() < _SETTLED:
            break

    def predict(values: Array) -> Array:
        probabilities = np.zeros((states, values.shape[1]))
        probabilities[seen] = _softmax(coefficients @ design_of(values))
        return probabilities

    return predict


def is_singular(correlations: Array) -> bool:
    return bool(len(correlations) and np.linalg.eigvalsh(correlations)[0] < _COLLINEAR)


def _standardiser(regressors: Array, weights: Array) -> Callable[[Array], Array] | None:
    """What makes a design of any rows: a 1, and each regressor in the sds that it has in these."""
    if not np.ptp(regressors, axis=1).all():
        return None
    means = regressors @ weights / weights.sum()
    deviations = regressors - means[:, None]
    covariances = (deviations * weights) @ deviations.T / weights.sum()
    sds = np.sqrt(covariances.diagonal())
    if is_singular(covariances / sds / sds[:, None]):
        return None
    return lambda values: np.vstack(
        [np.ones(values.shape[1]), (values - means[:, None]) / sds[:, None]]
    )


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    probabilities: Array = odds / odds.sum(axis=0)
    return probabilities


def _information(design: Array, chances: Array, weights: Array) -> Array:
    """Fisher's information, with a block for each two states."""
    blocks = []
    for first, own in enumerate(chances):
        covariances = [own * ((first == second) - other) for second, other in enumerate(chances)]
        blocks.append([(design * (weights * each)) @ design.T for each in covariances])
    information: Array = np.block(blocks) + 1e-12 * np.eye(len(chances) * len(design))
    return information
