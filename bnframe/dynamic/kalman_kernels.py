"""The inner loops of the Kalman filter and smoother, which `kalman.py` describes.

A step works on a matrix with a row for each quantity. Its last column has their means, and the
others their loadings on independent standard normal noises. With an interface of n members, the
first n noises are those that enter the step, and each node adds one. The rows are:

- n rows for those entering noises themselves, through which the smoother reaches the step before;
- n rows for the interface that enters;
- a row for each node.

A `plan` is where each slice's nodes start, the nodes, the rows of their parents, their regressions,
and for each slice the rows of the interface that leaves it. `data` is the `values`, `is_set` and
`steps` of some sequences, and then which regression each process has in each row. A *belief* is a
matrix of the same form with n rows and n noises.
"""

import math
from typing import Any

import numpy as np

from bnframe.hooks.jit import bare_kernel, kernel
from bnframe.inference.gaussian.kernels import LOG_ROOT_2_PI, NO_SPREAD

NONE = -1

_SAME_NUMBER = 1e-11  # the relative gap within which a number lies on a point mass


@kernel
def forward(
    plan: Any, data: Any, first: int, work: Any, beliefs: Any, log_likelihoods: Any
) -> None:
    """Find the belief that leaves each row from `first` on, given that which enters it."""
    starts, _, _, _, leaving = plan
    steps, size = data[2], beliefs.shape[1]
    for row in range(first, len(steps)):
        log_likelihoods[row] += _step(plan, data, row, beliefs[row - first], work)
        number = min(steps[row], len(starts) - 2)
        for member in range(size):
            source = leaving[number, member]
            for column in range(-1, size):
                value = 0.0 if source == NONE else work[source, column]
                beliefs[row - first + 1, member, column] = value


@kernel
def backward(
    plan: Any, data: Any, first: int, work: Any, beliefs: Any, filtered: bool, results: Any
) -> None:
    """Find each node's posterior, by putting in the posterior of the noises that leave its step.

    `results` are the `moments`, of shape (2, rows, targets), and the `sums` of z zᵀ for each
    regression, which are empty if they are not wanted.
    """
    starts, nodes, parents, _, _ = plan
    _, _, steps, combinations = data
    moments, sums = results
    size = beliefs.shape[1]
    later, mixed = np.empty((size, size + 1)), np.empty(size)
    for row in range(len(steps) - 1, first - 1, -1):
        _step(plan, data, row, beliefs[row - first], work)
        if not (filtered or row + 1 == len(steps) or steps[row + 1] == 0):
            _substitute(work, later, mixed)
        number = min(steps[row], len(starts) - 2)
        for place in range(starts[number], starts[number + 1]):
            node, own = nodes[place], 2 * size + place - starts[number]
            if node.target != NONE:
                moments[0, row, node.target] = work[own, -1]
                moments[1, row, node.target] = math.sqrt(_covariance(work, own, own))
            if len(sums):
                _add_products(work, node, own, parents, combinations[row, node.process], sums)

        for member in range(size):
            _concentrate(work, member, member)
        for member in range(size):
            for column in range(-1, size):
                later[member, column] = work[member, column]


@kernel
def _step(plan: Any, data: Any, row: int, belief: Any, work: Any) -> float:
    """Predict and measure each node, and return the log density of the row's numbers.

    The noises are then turned so that the interface that leaves depends on only the first n.
    """
    starts, nodes, parents, regressions, leaving = plan
    values, is_set, steps, combinations = data
    size, number = len(belief), min(steps[row], len(starts) - 2)
    work[:] = 0.0
    for member in range(size):
        work[member, member] = 1.0
        for column in range(-1, size):
            work[size + member, column] = belief[member, column] if steps[row] else 0.0

    log_density = 0.0
    for place in range(starts[number], starts[number + 1]):
        node, own = nodes[place], 2 * size + place - starts[number]
        value = values[row, node.process]
        if is_set[row, node.process]:
            work[own, -1] = value
            continue
        start = node.regression + combinations[row, node.process] * (node.slopes + 2)
        sd = regressions[start + node.slopes + 1]
        work[own, -1], work[own, own - size] = regressions[start], sd
        magnitude, scale = abs(regressions[start]), 0.0
        for arc in range(node.slopes):
            parent, slope = parents[node.first_parent + arc], regressions[start + 1 + arc]
            for column in range(work.shape[1]):
                work[own, column] += slope * work[parent, column]
            if not sd:
                magnitude += abs(slope * work[parent, -1])
                scale = max(scale, abs(slope) * math.sqrt(_covariance(work, parent, parent)))
        if not sd and math.sqrt(_covariance(work, own, own)) <= NO_SPREAD * scale:
            work[own, :-1] = 0.0
            if abs(value - work[own, -1]) > _SAME_NUMBER * (magnitude + scale):
                log_density = -math.inf
        elif not math.isnan(value):
            log_density += _measure(work, own, value, sd == 0)

    for member in range(size):
        if leaving[number, member] != NONE:
            _concentrate(work, leaving[number, member], member)
    return log_density


@bare_kernel
def _measure(work: Any, own: int, value: float, is_exact: bool) -> float:
    """Condition every row on the value of one, and return the log density of that value."""
    _concentrate(work, own, 0)
    spread = work[own, 0]
    noise = (value - work[own, -1]) / spread
    for row in range(len(work)):
        loading = work[row, 0]
        work[row, -1] += loading * noise
        work[row, 0] = 0.0
        # A measurement with no noise of its own may settle others, but for rounding errors.
        if is_exact and math.sqrt(_covariance(work, row, row)) < NO_SPREAD * abs(loading):
            work[row, :-1] = 0.0
    work[own, -1] = value
    return float(-noise * noise / 2 - math.log(abs(spread)) - LOG_ROOT_2_PI)


@bare_kernel
def _concentrate(work: Any, own: int, first: int) -> None:
    """Turn the noises from `first` on, so that of those one row depends on only that one.

    This is a Householder reflection onto the row's largest loading, which keeps the most digits.
    """
    noises = work.shape[1] - 1
    pivot, square = first, 0.0
    for column in range(first, noises):
        square += work[own, column] ** 2
        if abs(work[own, column]) > abs(work[own, pivot]):
            pivot = column
    if not square:
        return
    for row in range(len(work)):
        work[row, first], work[row, pivot] = work[row, pivot], work[row, first]
    length = math.copysign(math.sqrt(square), work[own, first])
    for row in range(len(work)):
        if row == own:
            continue
        along = 0.0
        for column in range(first, noises):
            along += work[row, column] * work[own, column]
        along /= length
        share = (along + work[row, first]) / (length + work[own, first])
        for column in range(first + 1, noises):
            work[row, column] -= share * work[own, column]
        work[row, first] = along
    for column in range(first, noises):
        work[own, column] = length if column == first else 0.0


@bare_kernel
def _substitute(work: Any, later: Any, mixed: Any) -> None:
    """Write the first n noises as their posterior mean plus their loadings on new ones."""
    size = len(later)
    for row in range(len(work)):
        mixed[:] = 0.0
        for noise in range(size):
            work[row, -1] += work[row, noise] * later[noise, -1]
            for column in range(size):
                mixed[column] += work[row, noise] * later[noise, column]
        for column in range(size):
            work[row, column] = mixed[column]


@bare_kernel
def _covariance(work: Any, one: int, other: int) -> float:
    total = 0.0
    for column in range(work.shape[1] - 1):
        total += work[one, column] * work[other, column]
    return total


@bare_kernel
def _add_products(
    work: Any, node: Any, own: int, parents: Any, combination: int, sums: Any
) -> None:
    """Add the expectation of z zᵀ to a regression's sums, for z = (1, parents, node)."""
    width = node.slopes + 2
    start = node.sums + combination * width * width
    sums[start] += 1
    for i in range(1, width):
        one = parents[node.first_parent + i - 1] if i <= node.slopes else own
        sums[start + i] += work[one, -1]
        sums[start + i * width] += work[one, -1]
        for j in range(1, width):
            other = parents[node.first_parent + j - 1] if j <= node.slopes else own
            product = work[one, -1] * work[other, -1] + _covariance(work, one, other)
            sums[start + i * width + j] += product
