"""Turns a network with Gaussians and equations into one of tables over intervals.

The network is sampled once, with a fixed seed, and the samples choose the intervals. A row of a
table is then the mean, over the samples whose parents fall in that row, of the variable's
distribution given those parents. So it allows for where the parents lie within their intervals, and
for their correlation, which midpoints would not.

Some rows have few samples or none, and yet findings or `do` can reach them. So every row also gets
extra cases. Each is a copy of one of the row's n samples or, with probability 1 / (n + 1), has
its parents drawn independently from within their intervals.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from bnframe.core.distributions import DIAGRAM_KINDS, DISCRETE_KINDS, Distribution, kind_of
from bnframe.core.equations import Equation
from bnframe.core.errors import OptionError, TooLargeError, counted
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import MAX_BINS, MAX_DISCRETISED_CELLS, magnitude
from bnframe.core.losses import Loss
from bnframe.core.network import Network, compact_model
from bnframe.core.slices import DYNAMIC
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.equations.conditionals import GaussianConditional, Parents, conditional
from bnframe.equations.linear import as_gaussian
from bnframe.equations.simulation import forward_samples
from bnframe.kinds.diagrams import at_random
from bnframe.kinds.intervals import with_intervals

_SAMPLES = 2**17
_FEWEST_SAMPLES = 2**13
_MOST_VALUES = 2**25  # in all the samples, which are fewer in a very large network
_FEWEST_EXTRA_CASES = 8  # for a row


def discretise(network: Network, bins: int) -> tuple[Network, list[Loss]]:
    """The network with a table for each Gaussian and equation, and a loss for each."""
    if not isinstance(bins, Integral) or not 2 <= bins <= MAX_BINS:
        raise OptionError(f"`bins` must be a whole number from 2 to {MAX_BINS:,}, not {bins!r:.40}")
    if network.kinds <= DISCRETE_KINDS | DIAGRAM_KINDS | {DYNAMIC}:
        return network, []
    if DYNAMIC in network.kinds:
        raise OptionError(
            "`bins` needs the range of each number, which in a dynamic network may grow without "
            "end; write so many steps of it, with `unroll(N)`"
        )

    generator = np.random.default_rng(0)
    count = min(max(_MOST_VALUES // len(network), _FEWEST_SAMPLES), _SAMPLES)
    # The intervals must serve any policy, so any decisions are taken at random.
    model = at_random(compact_model(network))
    samples = dict(zip(network, forward_samples(model, count, generator)))
    kinds = dict(zip(network, map(kind_of, model.distributions)))
    names = [name for name in network if kinds[name] not in DISCRETE_KINDS]
    variables = dict(network)
    for name in names:
        if network[name].continuous:
            variables[name] = with_intervals(network[name], samples[name], bins)
    _check_size(names, network, variables, bins)

    tables, losses = {}, []
    for name in names:
        child = variables[name]
        parents = [_Parent(variables[each], samples[each]) for each in child.parents]
        tables[name] = _table(network.distribution(name), child, parents, count, generator)
        if network[name].continuous:
            intervals = counted(len(child.states), "interval")
            losses.append(Loss("changed", "numbers to intervals", name, intervals))
        else:
            losses.append(Loss("expanded", "equation", name))
    return network.replace(variables=variables.values(), tables=tables), losses


def _check_size(
    names: Sequence[str], network: Network, variables: Mapping[str, Variable], bins: int
) -> None:
    """Refuse tables that are past the limit, and say how many bins would fit."""

    def cells(name: str, most_bins: int) -> int:
        sizes = []
        for member in (*network[name].parents, name):
            size = len(variables[member].states)
            sizes.append(min(size, most_bins) if network[member].continuous else size)
        return math.prod(sizes)

    fitting = bins
    while fitting > 1 and sum(cells(name, fitting) for name in names) > MAX_DISCRETISED_CELLS:
        fitting -= 1
    if fitting == bins:
        return
    largest = max(names, key=lambda name: cells(name, bins))
    remedy = f"at most `bins={fitting}` would fit" if fitting > 1 else "keep the numbers, in json"
    raise TooLargeError(
        f"with {bins} intervals, the table of {largest} needs {magnitude(cells(largest, bins))} "
        f"cells for its {counted(len(network[largest].parents), 'parent')}, and the limit for all "
        f"the new tables together is {MAX_DISCRETISED_CELLS:,}; {remedy}"
    )


class _Groups:
    """The samples, grouped by a number from 0 to `count` - 1, such as a state or a row."""

    def __init__(self, groups: Any, count: int) -> None:
        self.sizes = np.bincount(groups, minlength=count)
        self._starts = self.sizes.cumsum() - self.sizes
        self._samples = np.argsort(groups, kind="stable")

    def draw(self, groups: Any, generator: np.random.Generator) -> Any:
        """A random sample from each of these groups, none of which may be empty."""
        return self._samples[self._starts[groups] + generator.integers(self.sizes[groups])]


class _Parent:
    """A parent's value and its state in each sample. For a discrete one, they are the same."""

    def __init__(self, variable: Variable, values: Any) -> None:
        self.size = len(variable.states)
        self.values = values
        self._is_number = values.dtype.kind == "f"
        self.states = _intervals_of(values, variable) if self._is_number else values
        self._by_state = _Groups(self.states, self.size)

    def draw_within(self, states: Any, generator: np.random.Generator) -> Any:
        """A value in each of these states. Every interval has samples, since they chose it."""
        return self.values[self._by_state.draw(states, generator)] if self._is_number else states


def _table(
    distribution: Distribution,
    child: Variable,
    parents: Sequence[_Parent],
    count: int,
    generator: np.random.Generator,
) -> Array:
    if isinstance(distribution, Equation):
        distribution = as_gaussian(distribution) or distribution
    shape = [parent.size for parent in parents]
    sums = np.zeros((len(child.states), math.prod(shape)))
    with np.errstate(all="ignore"):
        for rows, values in _cases(parents, count, generator):
            if isinstance(distribution, Gaussian):
                columns = _chances_of_intervals(distribution, child, values, len(rows))
            else:
                columns = chances_by_equation(distribution, child, values, len(rows), generator)
            for state, chances in enumerate(columns):
                np.add.at(sums[state], rows, chances)
    # An equation may be undefined throughout a row whose parents never occur together.
    sums[:, ~sums.any(axis=0)] = 1
    table: Array = (sums / sums.sum(axis=0)).T.reshape(*shape, len(child.states))
    return table


def _cases(
    parents: Sequence[_Parent], count: int, generator: np.random.Generator
) -> Iterator[tuple[Any, Parents]]:
    """Batches of cases, each as its rows and its parents' values. The samples come first."""
    sample_rows = np.zeros(count, np.intp)
    for parent in parents:
        sample_rows = sample_rows * parent.size + parent.states
    yield sample_rows, [parent.values for parent in parents]

    row_count = math.prod(parent.size for parent in parents)
    by_row = _Groups(sample_rows, row_count)
    extra_cases = row_count * max(count // row_count, _FEWEST_EXTRA_CASES)
    for start in range(0, extra_cases, _SAMPLES):
        rows = np.arange(start, min(start + _SAMPLES, extra_cases)) % row_count
        is_copy = generator.integers(by_row.sizes[rows] + 1) > 0
        originals = by_row.draw(rows[is_copy], generator)
        values, stride = [], row_count
        for parent in parents:
            stride //= parent.size
            column = np.empty(len(rows), parent.values.dtype)
            column[is_copy] = parent.values[originals]
            states = rows[~is_copy] // stride % parent.size
            column[~is_copy] = parent.draw_within(states, generator)
            values.append(column)
        yield rows, values


def _chances_of_intervals(
    gaussian: Gaussian, child: Variable, parents: Parents, count: int
) -> Iterator[Array]:
    """For each interval, its exact probability in each case."""
    from scipy.special import ndtr

    means, sds = GaussianConditional(child.name, gaussian).means_and_sds(parents, count)
    below = np.zeros(count)
    for edge in _inner_edges(child):
        below_edge = np.where(sds > 0, ndtr((edge - means) / sds), means < edge)
        yield np.maximum(below_edge - below, 0)
        below = below_edge
    yield 1 - below


def chances_by_equation(
    equation: Distribution,
    child: Variable,
    parents: Parents,
    count: int,
    generator: np.random.Generator,
) -> Iterator[Array]:
    """For each state, an estimate of its probability in each case, or 0 where it is undefined."""
    prepared = conditional(child.name, equation)
    is_continuous = not equation.shape[-1]
    if is_continuous:
        values, _ = prepared.draw(parents, count, generator)
        drawn = np.where(np.isfinite(values), _intervals_of(values, child), -1)
        for state in range(len(child.states)):
            yield (drawn == state).astype(np.float64)
        return

    # A likelihood, unlike a draw, keeps a rare state's probability. The states share a seed, so
    # that each sees the same random numbers.
    seed = generator.integers(2**63)
    for state in range(len(child.states)):
        observed = np.full(count, float(state))
        likelihoods, _ = prepared.weigh(observed, parents, (), np.random.default_rng(seed))
        yield np.nan_to_num(np.exp(likelihoods.logs))


def _inner_edges(variable: Variable) -> Sequence[float]:
    return (variable.edges or ())[1:-1]


def _intervals_of(values: Array, variable: Variable) -> Any:
    return np.searchsorted(_inner_edges(variable), values, "right")
