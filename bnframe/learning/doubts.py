"""Reasons to doubt a learnt graph that lie in how the job was set, and not in the data."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from bnframe.core.errors import listing, warn
from bnframe.core.tables import Array
from bnframe.core.values import exact_number
from bnframe.core.variables import Variable
from bnframe.hooks.tasks import Task
from bnframe.learning.design import Design

_MAX_PAIRS = 2000
_SIGNIFICANCE = 0.01  # for all the pairs together


def warn_of_unused_features(task: Task, parents: Sequence[Sequence[int]], classifier: bool) -> None:
    """Say so if the class ends up linked to nothing, or a classifier could not use a feature."""
    target = task.class_variable
    if target is None or len(task.names) == 1:
        return
    name = task.names[target]
    linked = {*parents[target], *(child for child, own in enumerate(parents) if target in own)}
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
            f"from {name} to {listing(barred)}; put {name} in the first tier, or use -l boss"
        )
    elif not linked:
        warn(f"the class {name} has no arc, so every prediction will be its prior")


def warn_of_too_many_bins(task: Task, parents: Sequence[Sequence[int]], plan: Design) -> None:
    """Say so if two unconnected variables plainly depend on each other once cut in halves.

    With k intervals each, an arc costs (k − 1)² parameters, which few rows cannot pay for.
    """
    ordered = [
        position
        for position, variable in enumerate(plan.variables)
        if variable.name in plan.binned or _is_a_scale(variable)
    ]
    if not any(task.cardinalities[variable] > 2 for variable in ordered):
        return
    component, allowed = _components(parents), task.constraints.allowed
    candidates = (
        (a, b)
        for a in ordered
        for b in range(len(parents))
        if component[a] != component[b]
        and task.cardinalities[a] > 2
        and (b in ordered or task.cardinalities[b] == 2)
        and (allowed[a, b] or allowed[b, a])
    )
    pairs = list(itertools.islice(candidates, _MAX_PAIRS))
    if not pairs or task.constraints.max_parents == 0:
        return
    from scipy.special import chdtrc

    statistics = [_chi_square(_halved(table)) for table in task.rows.counts(pairs)]
    if chdtrc(1, max(statistics)) < _SIGNIFICANCE / len(pairs):
        a, b = (plan.variables[variable] for variable in pairs[int(np.argmax(statistics))])
        flags = "".join(f" --numeric {each.name}" for each in (a, b) if _is_a_scale(each))
        warn(
            f"{a.name} and {b.name} are related but got no arc, since {task.rows.size:,.0f} rows "
            f"are too few for so many states; try --bins 3 or --bins 2{flags and ', with'}{flags}"
        )


def _is_a_scale(variable: Variable) -> bool:
    """Whether a variable's states are several numbers in order, such as marks out of ten."""
    numbers = [number for number in map(exact_number, variable.states) if number is not None]
    return len(numbers) == len(variable.states) >= 5 and numbers == sorted(numbers)


def _components(parents: Sequence[Sequence[int]]) -> list[int]:
    """A number for each variable, shared by those that some path connects."""
    component = np.arange(len(parents))
    for child, own in enumerate(parents):
        for parent in own:
            component[component == component[parent]] = component[child]
    return list(component)


def _halved(table: Array) -> Array:
    """The two-by-two table of the lower and upper intervals, without any in the middle."""
    for axis in (0, 1):
        half = table.shape[axis] // 2
        ends = (range(half), range(table.shape[axis] - half, table.shape[axis]))
        table = np.stack([table.take(np.array(end, int), axis).sum(axis) for end in ends], axis)
    return table


def _chi_square(table: Array) -> float:
    margins = table.sum(0).prod() * table.sum(1).prod()
    cross = table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]
    return float(table.sum() * cross**2 / margins) if margins else 0.0
