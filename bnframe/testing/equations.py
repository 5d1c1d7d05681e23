"""The check of a backend that takes equations, against a posterior with a closed form."""

from __future__ import annotations

import math
from collections.abc import Callable

from bnframe.core.equations import equation
from bnframe.core.network import Network, compact_model
from bnframe.core.queries import Preparation, Query
from bnframe.inference.backends import PreparedBackend
from bnframe.testing.truth import expect_close

_ROUGH = 0.05  # how far off an approximation may be if it gives no standard error


def check_equations(prepare: Callable[[Preparation], PreparedBackend]) -> None:
    """X is uniform, and Y is true with the chance X^2. Given Y, X has the density 3 x^2."""
    network = Network().add("X", (), equation("Uniform(0, 1)"))
    network = network.add("Y", ["yes", "no"], equation("Bernoulli(X^2)"), parents=["X"])
    solver = prepare(Preparation(compact_model(network), 100))
    beliefs = solver.run("marginals", Query([0], {1: 0}))

    tolerance = 1e-9 if solver.exact else _ROUGH
    errors = beliefs.standard_errors
    expect_close(
        "for X = Uniform(0, 1), given that Y = Bernoulli(X^2) is true, the mean and sd of X",
        [beliefs.mixtures[0].mean, beliefs.mixtures[0].sd],
        [3 / 4, math.sqrt(3 / 5 - 9 / 16)],
        tolerance if errors is None else 6 * errors[0] + 1e-9,
    )
    expect_close("log_evidence", beliefs.log_evidence, math.log(1 / 3), 3 * tolerance)
