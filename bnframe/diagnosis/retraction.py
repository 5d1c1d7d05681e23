"""A target's posterior without each finding in turn, for all the findings at once (Darwiche, 2003).

A finding on X is the same as observing a new child of X, whose table holds the finding's
likelihood. The probability of the findings is linear in that table. So its derivatives by the
entries sum to the probability that the other findings would have alone.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.queries import Query
from bnframe.core.tables import DENSE, Array
from bnframe.diagnosis.derivatives import derivatives_by_state
from bnframe.inference.posterior import Posterior
from bnframe.kinds.builder import ModelBuilder

# Differentiating for one state of the target takes about as long as this many queries.
_QUERIES_FOR_EACH_STATE = 25


def retract_each(
    given_all: Posterior, target: int, marginal: Array, retracted: Collection[int]
) -> dict[int, Array]:
    """For each of these variables, the target's posterior without the finding on it.

    `marginal` is the target's posterior given all the findings. A variable is left out if a query
    of its own is the quicker way, or the only one.
    """
    model = given_all.dispatcher.model
    are_many = len(retracted) > _QUERIES_FOR_EACH_STATE * len(marginal)
    if not are_many or model.kinds != {DENSE}:
        return {}

    builder = ModelBuilder(model)
    evidence, likelihood = dict(given_all.evidence), dict(given_all.likelihood)
    children = {}
    for variable in retracted:
        if variable in evidence:
            weights = np.zeros(model.cardinalities[variable])
            weights[evidence.pop(variable)] = 1
        else:
            weights = likelihood.pop(variable)
            weights = weights / weights.max()
        table = np.column_stack([weights, 1 - weights])
        children[variable] = builder.append(variable, [variable], table)
    evidence |= dict.fromkeys(children.values(), 0)

    dispatcher = given_all.dispatcher.with_model(builder.build())
    try:
        _, by_state = derivatives_by_state(dispatcher, Query([], evidence, likelihood), target)
    except DeclinedError:
        return {}  # The observed variables cut loops, which their new children do not.

    # Each state's derivatives are in units of its own probability. The marginal gives those with
    # less rounding than their logarithms do, but an impossible state has a unit too.
    logs = np.array([derivatives.log_evidence for derivatives in by_state])
    units = np.where(marginal > 0, marginal, np.exp(logs - np.logaddexp.reduce(logs)))
    posteriors = {}
    for variable, child in children.items():
        ratios = np.array([derivatives.tables[child][:, 0].sum() for derivatives in by_state])
        if np.isfinite(ratios).all():
            posteriors[variable] = units * ratios / (units @ ratios)
    return posteriors
