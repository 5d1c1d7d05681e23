"""Warns of arcs that a learnt graph lacks because of the arguments, and not of the data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from bnframe.core.errors import listing, warn
from bnframe.core.tables import Array
from bnframe.core.values import exact_number
from bnframe.core.variables import Variable
from bnframe.hooks.tasks import Task
from bnframe.learning.defaults import STRUCTURE_FROM_COMPLETE_ROWS
from bnframe.learning.schema import Schema

_MAX_PAIRS = 2000
_SIGNIFICANCE = 0.01  # for all the pairs together


def warn_of_unused_features(task: Task, graph: Sequence[Sequence[int]], classifier: bool) -> None:
    """Say so if the class ends up linked to nothing, or a classifier could not use a feature."""
    target = task.class_variable
    if target is None or len(task.names) == 1:
        return
    name = task.names[target]
    children = [child for child, parents in enumerate(graph) if target in parents]
    linked = {*graph[target], *children}
    allowed = task.constraints.allowed
    # Where the reverse arc is ruled out too, the user has asked for the two to stay apart.
    barred = [
        task.names[other]
        for other in range(len(task.names))
        if other not in linked and allowed[other, target] and not allowed[target, other]
    ]
    if classifier and barred:
        warn(
            f"a classifier's arcs lead from the class, and the tiers or forbidden arcs allow none "
            f"from {name} to {listing(barred)}; put {name} in the first tier, or use "
            f'`learner="{STRUCTURE_FROM_COMPLETE_ROWS}"`'
        )
    elif not linked:
        warn(f"the class {name} has no arc, so every prediction will be its prior")


def warn_of_too_many_bins(task: Task, graph: Sequence[Sequence[int]], schema: Schema) -> None:
    """Say so if two unconnected variables plainly depend on each other once cut in halves.

    With k intervals each, an arc costs (k − 1)² parameters, which few rows cannot pay for.
    """
    ordered = [
        position
        for position, variable in enumerate(schema.variables)
        if variable.name in schema.binned or _is_a_scale(variable)
    ]
    if not any(task.cardinalities[variable] > 2 for variable in ordered):
        return
    pairs = list(itertools.islice(_unconnected_pairs(task, graph, ordered), _MAX_PAIRS))
    if not pairs or task.constraints.max_parents == 0:
        return
    from scipy.special import chdtrc

    statistics = [_chi_square(_halved(table)) for table in task.rows.counts(pairs)]
    p_value = chdtrc(1, max(statistics))
    if p_value < _SIGNIFICANCE / len(pairs):
        first, second = (schema.variables[each] for each in pairs[int(np.argmax(statistics))])
        scales = [variable.name for variable in (first, second) if _is_a_scale(variable)]
        also = f", with `numeric={scales!r}`" if scales else ""
        warn(
            f"{first.name} and {second.name} are related but got no arc, since "
            f"{task.rows.size:,.0f} rows are too few for so many states; "
            f"try `bins=3` or `bins=2`{also}"
        )


def _unconnected_pairs(
    task: Task, graph: Sequence[Sequence[int]], ordered: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Pairs that no path joins and an arc could, and whose states can both be cut in halves."""
    component = _connected_components(graph)
    allowed = task.constraints.allowed
    for first in ordered:
        if task.cardinalities[first] <= 2:
            continue
        for second in range(len(graph)):
            if component[first] == component[second]:
                continue
            can_be_halved = second in ordered or task.cardinalities[second] == 2
            if can_be_halved and (allowed[first, second] or allowed[second, first]):
                yield first, second


def _is_a_scale(variable: Variable) -> bool:
    """Whether a variable's states are several numbers in order, such as marks out of ten."""
    numbers = [number for number in map(exact_number, variable.states) if number is not None]
    return len(numbers) == len(variable.states) >= 5 and numbers == sorted(numbers)


def _connected_components(graph: Sequence[Sequence[int]]) -> list[int]:
    """A number for each variable, shared by those that some path connects."""
    component = np.arange(len(graph))
    for child, parents in enumerate(graph):
        for parent in parents:
            component[component == component[parent]] = component[child]
    return list(component)


def _halved(table: Array) -> Array:
    """The two-by-two table of the lower and upper intervals, without any in the middle."""
    for axis in (0, 1):
        size = table.shape[axis]
        lower = table.take(np.arange(size // 2), axis).sum(axis)
        upper = table.take(np.arange(size - size // 2, size), axis).sum(axis)
        table = np.stack([lower, upper], axis)
    return table


def _chi_square(table: Array) -> float:
    """Pearson's statistic for a two-by-two table."""
    margins = table.sum(0).prod() * table.sum(1).prod()
    cross = table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]
    return float(table.sum() * cross**2 / margins) if margins else 0.0
