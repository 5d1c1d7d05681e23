"""Conditions a linear Gaussian network on observed numbers, one observation at a time.

Each unobserved variable is kept as its mean plus a weighted sum of independent standard normal
noises. Those weights, the *loadings* L, are a square root of the covariance L Lᵀ. The variables are
visited parents first, and each one's regression predicts a mean and a row of loadings, a, for it.

- An unobserved variable keeps that prediction, with its own noise as one more column.
- An observed one, whose noise has the deviation σ, is a measurement with the variance
  s² = a·a + σ². Its density is that of its residual. The others are then updated by a square-root
  form of the Kalman filter. The means move by L a × residual / s². A Householder reflection mixes
  the noises so that the measurement depends on only one, whose column of L then shrinks by σ / s.

The reflection is onto the noise with the largest loading in a. That keeps the digits of a precise
measurement, however vague the prior was.

No matrix is inverted and no variance is subtracted from another, so σ may be 0. If s is 0 too, the
earlier observations have already fixed the value. It is then a point mass, which either holds the
observed number or makes it impossible.

The work grows with the square of the number of unobserved variables, so they are first split into
groups that are independent given the observations. A measurement updates only the variables that
are still needed: the targets, and those with a child that is yet to be visited.

In every function, `graph` is a pair of arrays: where each variable's continuous parents start in a
list of all of them, and that list. `observed` has a number for each variable, or NaN.
"""

import math
from typing import Any

import numpy as np

from bnframe.hooks.jit import kernel

LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)

# Conditioning leaves rounding errors in proportion to the deviation that a variable had before.
NO_SPREAD = 1e-11  # a share of that deviation below which a measurement is a point mass
_ROUNDING_ONLY = 1e-14  # a share of it below which a posterior deviation is given as 0
_SAME_NUMBER = 1e-12  # the relative gap within which a number lies on a point mass


@kernel
def find_groups(graph: Any, members: Any, observed: Any, leaders: Any) -> None:
    """Give `leaders` one member of each member's group, by union-find.

    A variable is in one group with each of its unobserved parents.
    """
    parent_starts, parents = graph
    for variable in members:
        leaders[variable] = variable
        for arc in range(parent_starts[variable], parent_starts[variable + 1]):
            ancestor = parents[arc]
            if math.isnan(observed[ancestor]):
                # All on the way to the parent's leader now point to this variable.
                while ancestor != variable:
                    onward = leaders[ancestor]
                    leaders[ancestor] = variable
                    ancestor = onward
    # A variable always points to a later one, so one backward pass finds the end of every path.
    for place in range(len(members) - 1, -1, -1):
        leaders[members[place]] = leaders[leaders[members[place]]]


@kernel
def condition(graph: Any, regressions: Any, members: Any, cases: Any, results: Any) -> bool:
    """Condition some variables, `members`, in each of many cases, and say if nothing overflowed.

    `regressions` is all the variables' rows (intercept, slopes, sd) end to end, where each
    variable's rows start, and where its sums start in `sums`.

    `cases` has the `numbers` of some rows of data, the row of each case, and which regression
    each member has in it. Then come two arrays that may be empty: standard normal `noise` for each
    case and member, to draw values in place of means; and `weights`, to add each case to `sums`.

    `results` receives each case's log density and its number of point masses, and the `moments`
    of the members that are `targets`.
    """
    parent_starts, parents = graph
    parameters, starts, sum_starts = regressions
    numbers, rows, combinations, noise, weights = cases
    log_densities, point_masses, targets, moments, sums = results

    size = len(starts)
    outputs = np.full(size, -1)  # a target's place in `moments`
    for place, target in enumerate(targets):
        outputs[target] = place
    needed_until = np.full(size, -1)  # the place of a variable's last child, or past the end
    for place, variable in enumerate(members):
        for arc in range(parent_starts[variable], parent_starts[variable + 1]):
            needed_until[parents[arc]] = place
    for variable in members:
        if outputs[variable] >= 0 or len(weights):
            needed_until[variable] = len(members)
    is_finite = True
    leaders = np.empty(size, np.int64)
    first = np.empty(size, np.int64)  # by leader, the place of its group's first member
    following = np.empty(len(members), np.int64)  # the place of the next in the same group
    unobserved = np.empty(size, np.int64)  # by leader, how many of its group are
    slots = np.empty(size, np.int64)  # an unobserved variable's row in the next four arrays
    last_uses = np.empty(len(members), np.int64)
    means = np.empty(len(members))
    scales = np.empty(len(members))  # deviations before conditioning, to judge rounding errors
    loadings = np.empty((1, 1))

    for case in range(len(rows)):
        observed = numbers[rows[case]]
        find_groups(graph, members, observed, leaders)
        for variable in members:
            first[variable], unobserved[variable] = -1, 0
        for place in range(len(members) - 1, -1, -1):
            leader = leaders[members[place]]
            following[place], first[leader] = first[leader], place
            unobserved[leader] += math.isnan(observed[members[place]])

        for leader in members:
            if unobserved[leader] >= len(loadings):
                loadings = np.empty((unobserved[leader] + 1, unobserved[leader]))
            count = 0  # of the group's unobserved variables so far
            all_have_noise = True  # and then no posterior deviation is 0
            place = first[leader]
            while place >= 0:
                variable = members[place]
                first_arc = parent_starts[variable]
                slopes = parent_starts[variable + 1] - first_arc
                start = starts[variable] + combinations[case, place] * (slopes + 2)
                sd = parameters[start + slopes + 1]
                all_have_noise &= sd > 0

                # The prediction is made in the first free row of the loadings.
                mean, magnitude, scale = parameters[start], abs(parameters[start]), 0.0
                for column in range(count):
                    loadings[count, column] = 0.0
                for arc in range(slopes):
                    parent, slope = parents[first_arc + arc], parameters[start + 1 + arc]
                    value = observed[parent]
                    if math.isnan(value):
                        slot = slots[parent]
                        value = means[slot]
                        scale = max(scale, abs(slope) * scales[slot])
                        for column in range(count):
                            loadings[count, column] += slope * loadings[slot, column]
                    mean += slope * value
                    magnitude += abs(slope * value)
                variance = _product(loadings, count, count, count)
                spread = math.sqrt(variance + sd * sd) if variance else sd
                is_finite &= math.isfinite(spread)

                residual = observed[variable] - mean
                if math.isnan(observed[variable]):
                    for slot in range(count):
                        loadings[slot, count] = 0.0
                    loadings[count, count] = sd
                    slots[variable], means[count] = count, mean
                    last_uses[count] = needed_until[variable]
                    scales[count] = spread if sd else max(spread, scale)
                    count += 1
                elif sd == 0 and spread <= NO_SPREAD * scale:
                    point_masses[case] += 1
                    if abs(residual) > _SAME_NUMBER * magnitude + NO_SPREAD * scale:
                        log_densities[case] = -math.inf
                else:
                    score = residual / spread
                    log_densities[case] -= score * score / 2 + math.log(spread) + LOG_ROOT_2_PI
                    if variance:
                        _measure(means, loadings, count, last_uses, place, score, spread, sd)
                place = following[place]

            place = first[leader]
            while place >= 0:
                variable = members[place]
                if outputs[variable] >= 0:
                    mean, sd = observed[variable], 0.0
                    if math.isnan(mean):
                        slot = slots[variable]
                        mean, sd = means[slot], math.sqrt(_product(loadings, slot, slot, count))
                        if sd <= _ROUNDING_ONLY * scales[slot] and not all_have_noise:
                            sd = 0.0
                        elif len(noise):
                            # Each noise is that of one member of the group, so none is used twice.
                            owner = first[leader]
                            for column in range(count):
                                mean += loadings[slot, column] * noise[case, owner]
                                owner = following[owner]
                    moments[0, outputs[variable], case] = mean
                    moments[1, outputs[variable], case] = sd
                    is_finite &= math.isfinite(mean) and math.isfinite(sd)
                if len(weights):
                    first_arc, last_arc = parent_starts[variable], parent_starts[variable + 1]
                    cells = (last_arc - first_arc + 2) ** 2
                    start = sum_starts[variable] + combinations[case, place] * cells
                    belief = observed, slots, means, loadings, count
                    family = parents[first_arc:last_arc]
                    _add_products(sums[start:], weights[case], family, variable, belief)
                place = following[place]
        is_finite &= not math.isnan(log_densities[case])
    return is_finite


@kernel
def _product(loadings: Any, one: int, other: int, count: int) -> float:
    """The covariance of the variables in two rows of the loadings."""
    total = 0.0
    for column in range(count):
        total += loadings[one, column] * loadings[other, column]
    return total


@kernel
def _measure(
    means: Any,
    loadings: Any,
    count: int,
    last_uses: Any,
    place: int,
    score: float,
    spread: float,
    sd: float,
) -> None:
    """Update the variables that are needed after `place`, by the measurement in the row `count`."""
    pivot = 0
    for column in range(count):
        if abs(loadings[count, column]) > abs(loadings[count, pivot]):
            pivot = column
    length = math.sqrt(_product(loadings, count, count, count))
    length = math.copysign(length, loadings[count, pivot])

    for slot in range(count):
        if last_uses[slot] <= place:
            continue
        covariance = _product(loadings, slot, count, count)
        means[slot] += covariance / spread * score
        along = covariance / length
        share = (along + loadings[slot, pivot]) / (length + loadings[count, pivot])
        if share:
            for column in range(count):
                loadings[slot, column] -= share * loadings[count, column]
        loadings[slot, pivot] = along * (sd / spread)


@kernel
def _add_products(sums: Any, weight: float, parents: Any, child: int, belief: Any) -> None:
    """Add the weighted expectation of z zᵀ to the start of `sums`, for z = (1, parents, child)."""
    observed, slots, means, loadings, count = belief
    width = len(parents) + 2
    sums[0] += weight
    for i in range(1, width):
        one = parents[i - 1] if i < width - 1 else child
        is_blank = math.isnan(observed[one])
        mean = means[slots[one]] if is_blank else observed[one]
        sums[i] += weight * mean
        sums[i * width] += weight * mean
        for j in range(1, width):
            other = parents[j - 1] if j < width - 1 else child
            if not math.isnan(observed[other]):
                product = mean * observed[other]
            else:
                product = mean * means[slots[other]]
                if is_blank:
                    product += _product(loadings, slots[one], slots[other], count)
            sums[i * width + j] += weight * product
