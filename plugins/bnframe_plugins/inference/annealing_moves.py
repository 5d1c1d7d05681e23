"""The kernel of `annealing.py`: a Markov chain whose target has softened findings on gates.

A finding here is a noisy-OR that either fires or misses, and it has a weight for each. Its
likelihood, softened by s, is

    L = s + (1 - s) (P(fires) weight if it fires + P(misses) weight if it misses)

P(misses) is a running product over the causes. One more cause, which fires the gate with
probability p, multiplies L by 1 + p slope, where the slope depends on the other causes alone. So
weighing a cause takes one multiplication for each finding that it can fire.

Each variable has a *usual* state, such as a disease's absence, and a sample is the short list of
the states that are not. A move adds, removes or replaces an item of that list:

1. With probability 1/2 it takes a random item out. Call the length of the remaining list m.
2. It draws K candidate items from a fixed distribution q. An item taken out is the first of them.
3. It adds one candidate or none. None has the weight 1, and a candidate has the factor by which it
   would multiply the target, divided by K q(candidate) (m + 1).

The divisor makes up for the chances of steps 1 and 2, so that step 3 is a Gibbs step and leaves the
target as it is. Replacing a cause in one move matters: without it, one explanation could only turn
into another through an improbable sample that has both or neither.

`annealing_layout.py` describes the arrays, in which an item is a *row*.
"""

import math
from typing import Any

import numpy as np

from bnframe.plugin import kernel

_NO_ROW = -1


@kernel
def anneal(layout: Any, moves: Any, softnesses: Any, states: Any, seeds: Any, results: Any) -> None:
    """Take each sample through all steps, changing `states`, whose axes are (sample, variable).

    `moves` is a `Moves`, `seeds` has a random 64-bit number for each sample, and `results` is a
    `Results` that holds zeros.
    """
    first_rows, row_variables, usual_states, _, links, findings, tables = layout
    first_links, link_findings, link_chances = links
    first_terms, terms, first_members, members, strides, first_cells, log_cells = tables
    moves_per_step, candidates, lottery, row_log_parts, row_parts = moves
    log_weights, log_gains, gain_sums, row_counts = results
    unusual_rows = np.zeros(len(usual_states), np.int64)

    # For each finding, in the sample at hand.
    present_causes = np.zeros(len(findings))
    misses = np.zeros(len(findings))
    likelihoods = np.zeros(len(findings))
    slopes = np.zeros(len(findings))

    counter = np.zeros(1, np.uint64)  # of the random numbers

    # These helpers are closures, which numba inlines with no counting of references to arrays.

    def random() -> float:
        counter[0] += np.uint64(0x9E3779B97F4A7C15)
        return _split_mix(counter[0])

    def count_cause(row: int, sign: int, softness: float) -> None:
        """Add a cause to the findings that it can fire or, with the sign -1, take it out."""
        for link in range(first_links[row], first_links[row + 1]):
            finding = link_findings[link]
            present_causes[finding] += sign
            miss = _changed_miss(misses[finding], link_chances[link], sign, present_causes[finding])
            misses[finding] = miss
            likelihoods[finding], slopes[finding] = _likelihood_and_slope(
                miss, findings[finding, 0], findings[finding, 1], softness
            )

    def set_softness(softness: float) -> float:
        """Return the logarithm of the gain in the likelihood of all findings."""
        log_part, part = 0.0, 1.0
        for finding in range(len(findings)):
            before = likelihoods[finding]
            likelihoods[finding], slopes[finding] = _likelihood_and_slope(
                misses[finding], findings[finding, 0], findings[finding, 1], softness
            )
            log_part, part = _multiply(log_part, part, likelihoods[finding] / before)
        return log_part + math.log(part)

    def weigh(sample: int, row: int) -> tuple[float, float]:
        """A candidate's weight but for the division by m + 1, in the form of `_multiply`."""
        log_part, part = row_log_parts[row], row_parts[row]
        for link in range(first_links[row], first_links[row + 1]):
            factor = 1 + link_chances[link] * slopes[link_findings[link]]
            log_part, part = _multiply(log_part, part, factor)

        variable = row_variables[row]
        for term in range(first_terms[variable], first_terms[variable + 1]):
            table = terms[term]
            cell = first_cells[table]
            shift = 0
            for member in range(first_members[table], first_members[table + 1]):
                cell += strides[member] * states[sample, members[member]]
                if members[member] == variable:
                    shift = strides[member] * (row - first_rows[variable] - usual_states[variable])
            log_part += log_cells[cell + shift] - log_cells[cell]
        return log_part, part

    for sample in range(len(states)):
        counter[0] = seeds[sample]
        for finding in range(len(findings)):
            present_causes[finding] = 0
            misses[finding] = 1
            likelihoods[finding] = 1
        length = 0
        for variable in range(len(usual_states)):
            if states[sample, variable] != usual_states[variable]:
                unusual_rows[length] = first_rows[variable] + states[sample, variable]
                count_cause(unusual_rows[length], 1, 1.0)
                length += 1

        for step in range(len(softnesses)):
            softness = softnesses[step]
            log_gain = set_softness(softness)
            log_gains[sample] += log_gain
            gain_sums[step, 0] += log_gain
            gain_sums[step, 1] += log_gain * log_gain

            for _ in range(moves_per_step):
                taken_out = _NO_ROW
                if random() < 0.5:
                    if length == 0:
                        continue
                    position = int(random() * length)
                    taken_out = unusual_rows[position]
                    length -= 1
                    unusual_rows[position] = unusual_rows[length]
                    variable = row_variables[taken_out]
                    states[sample, variable] = usual_states[variable]
                    count_cause(taken_out, -1, softness)

                # Each candidate replaces the choice so far by its share of the total so far.
                chosen = _NO_ROW
                log_unit, total = 0.0, length + 1.0
                for candidate in range(candidates):
                    row = taken_out
                    if candidate > 0 or row == _NO_ROW:
                        row = lottery[int(random() * len(lottery))]
                    variable = row_variables[row]
                    if states[sample, variable] == usual_states[variable]:
                        log_part, part = weigh(sample, row)
                        log_unit, total, weight = _add(log_unit, total, log_part, part)
                        if random() * total < weight:
                            chosen = row

                if chosen != _NO_ROW:
                    unusual_rows[length] = chosen
                    length += 1
                    variable = row_variables[chosen]
                    states[sample, variable] = chosen - first_rows[variable]
                    count_cause(chosen, 1, softness)

            for position in range(length):
                row_counts[unusual_rows[position]] += 1

        # Back at the softness 1, the weight has no part of the findings' likelihood left in it.
        log_weights[sample] = log_gains[sample] + set_softness(1.0)


@kernel
def _split_mix(counter: Any) -> float:
    """A uniform number by the generator SplitMix64. Calling numpy's would take much of the time."""
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel
def _changed_miss(miss: float, chance: float, sign: int, present_causes: float) -> float:
    """A finding's chance of a miss, once a cause has been added or taken out."""
    if present_causes == 0:
        return 1.0  # exactly, since a rounding error would swamp a tiny leak
    if sign > 0:
        return miss * (1 - chance)
    return min(miss / (1 - chance), 1.0)


@kernel
def _likelihood_and_slope(
    miss: float, if_fired: float, if_missed: float, softness: float
) -> tuple[float, float]:
    likelihood = softness + (1 - softness) * (max(1 - miss, 0.0) * if_fired + miss * if_missed)
    return likelihood, (1 - softness) * (if_fired - if_missed) * miss / likelihood


@kernel
def _multiply(log_part: float, part: float, factor: float) -> tuple[float, float]:
    """Extend the product exp(log_part) * part, with a slow logarithm only near a float's limits."""
    part *= factor
    if part < 1e-100 or part > 1e100:
        return log_part + math.log(part), 1.0
    return log_part, part


@kernel
def _add(log_unit: float, total: float, log_part: float, part: float) -> tuple[float, float, float]:
    """Add exp(log_part) * part to exp(log_unit) * total, in the larger of the two units.

    Returns the logarithm of that unit, and in that unit the sum and the term that was added.
    """
    if log_part > log_unit:
        return log_part, total * math.exp(log_unit - log_part) + part, part
    if log_part < log_unit:
        part *= math.exp(log_part - log_unit)
    return log_unit, total + part, part
