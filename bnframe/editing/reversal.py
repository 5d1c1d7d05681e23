"""Bayes' rule for one arc: from P(A | ...) and P(B | A, ...) to P(B | ...) and P(A | B, ...).

Both ends get the parents of both. The method is Shachter's (1986) for tables, and Shachter and
Kenley's (1989) for Gaussians.
"""

from __future__ import annotations

import numpy as np

from bnframe.core.gates import normalised
from bnframe.core.relabelling import Labelled
from bnframe.core.tables import Array, labelled_table
from bnframe.editing.families import (
    family_of,
    from_rows,
    joined,
    parents_without,
    refusal,
    rows_over,
)
from bnframe.editing.lowering import table_or_gaussian


def reversed_pair(parent: Labelled, child: Labelled) -> tuple[Labelled, Labelled]:
    """The distributions of an arc's parent and of its child, once the arc points the other way."""
    first, second = parent.family[-1], child.family[-1]
    if first.continuous != second.continuous:
        number, discrete = (first, second) if first.continuous else (second, first)
        raise refusal(
            number,
            f"is continuous and {discrete.name} is discrete, so the result would not be a "
            "Gaussian and a table",
        )
    parent, child = table_or_gaussian(parent), table_or_gaussian(child)
    shared = joined(parents_without(child, first.name), parent.family[:-1])
    prior, conditional = rows_over(parent, shared), rows_over(child, [*shared, first])

    marginal_family = family_of(second, shared)
    posterior_family = family_of(first, [*shared, second])
    if first.continuous:
        marginal, posterior = _condition_regressions(prior, conditional)
        return from_rows(parent, posterior, posterior_family), from_rows(
            child, marginal, marginal_family
        )
    marginal, posterior = _condition_tables(normalised(prior), normalised(conditional))
    return labelled_table(posterior, posterior_family), labelled_table(marginal, marginal_family)


def _condition_tables(prior: Array, conditional: Array) -> tuple[Array, Array]:
    """P(B) and P(A | B), from P(A) and P(B | A). The leading axes are the shared parents'."""
    joint = (prior[..., None] * conditional).swapaxes(-1, -2)
    marginal = joint.sum(axis=-1, keepdims=True)
    posterior = np.broadcast_to(prior[..., None, :], joint.shape).copy()
    np.divide(joint, marginal, out=posterior, where=marginal > 0)
    return marginal[..., 0], posterior


def _condition_regressions(prior: Array, conditional: Array) -> tuple[Array, Array]:
    """The same for rows of an intercept, slopes and an sd. The last slope of B's is for A."""
    mean_of_a, sd_of_a = prior[..., :-1], prior[..., -1:]
    rest_of_b, slope, noise = conditional[..., :-2], conditional[..., -2:-1], conditional[..., -1:]
    sd_of_b = np.hypot(slope * sd_of_a, noise)
    marginal = np.concatenate([rest_of_b + slope * mean_of_a, sd_of_b], axis=-1)

    # If the shared parents settle B, then it tells nothing about A.
    is_settled = sd_of_b == 0
    divisor = np.where(is_settled, 1, sd_of_b)
    gain = slope * (sd_of_a / divisor) ** 2
    shrinkage = np.where(is_settled, 1, noise / divisor)  # of A's sd
    mean_given_b = shrinkage**2 * mean_of_a - gain * rest_of_b
    return marginal, np.concatenate([mean_given_b, gain, shrinkage * sd_of_a], axis=-1)
