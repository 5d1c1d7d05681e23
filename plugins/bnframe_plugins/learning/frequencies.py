"""Tables from counts: the whole of learning when the structure is known and the rows complete.

1. For each variable X with parents U, count the rows N(x, u) that show each combination of states.
2. Add the pseudo-counts a(x, u) of a Dirichlet prior.
3. Normalise over the states of X: P(x | u) = (N(x, u) + a(x, u)) / (N(u) + a(u)).

That is the posterior mean. With no pseudo-counts it is the maximum-likelihood estimate.
A continuous variable gets its regressions from `least_squares`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Fit, Gaussian, Moments, Rows, Task, option
from bnframe_plugins.learning.gates import as_distributions, fixed_rows, with_fixed_rows
from bnframe_plugins.learning.least_squares import continuous_variables, fit_family, irregularities

_MAX_LISTED = 6  # variables that a note names


@dataclass(frozen=True)
class Smoothed:
    """The Dirichlet prior that every learner of tables has."""

    smoothing: float = option(0.1, "Added to every count; 0 gives observed frequencies", low=0)

    def pseudo_counts(self, task: Task, variable: int) -> Array | float:
        """What is added to a variable's counts: the task's prior, if any, and the smoothing."""
        pseudo_counts = task.prior.get(variable, 0.0) + self.smoothing
        if variable in task.gates:
            # A fixed row gets counts only for the absent state, and so stays at no effect.
            return with_fixed_rows(task.gates[variable], pseudo_counts)
        return pseudo_counts

    def tables(self, task: Task, counts: Sequence[Array]) -> list[Array]:
        """The posterior mean of each table given these counts. Frozen tables are kept.

        A row of a table that has neither counts nor pseudo-counts is uniform. The entry of a
        continuous variable is passed on as it is.
        """
        tables = []
        for variable, family_counts in enumerate(counts):
            if not task.cardinalities[variable]:
                tables.append(family_counts)
                continue
            if variable in task.frozen:
                weights = task.frozen[variable]
            else:
                weights = family_counts + self.pseudo_counts(task, variable)
            row_has_weight = weights.any(axis=-1, keepdims=True)
            weights = np.where(row_has_weight, weights, 1.0)
            tables.append(weights / weights.sum(axis=-1, keepdims=True))
        return tables


@dataclass(frozen=True)
class Frequencies(Smoothed):
    """Known structure, complete rows: count and divide, or fit by least squares."""

    capabilities = frozenset({"interventions"})
    kinds = frozenset({"dense", Gaussian.kind})

    unbiased: bool = option(True, "Whether a Gaussian's variance is unbiased, or the likeliest")

    def learn(self, task: Task) -> Fit:
        assert task.parents is not None
        families = families_of(task.parents)
        counts = counts_of_families(task, families)
        tables = self.tables(task, counts)

        moments: dict[int, Moments] = {}
        for rows, variables in _by_rows(task, continuous_variables(task)):
            moments.update(zip(variables, rows.moments([families[each] for each in variables])))
        for variable in moments:
            if variable in task.frozen:
                tables[variable] = task.frozen[variable]
            else:
                tables[variable] = fit_family(task, variable, moments[variable], self.unbiased).rows
        notes = unseen_rows(task, counts) + irregularities(task, moments)
        return Fit(task.parents, as_distributions(task, tables), notes=notes)


def counts_of_families(task: Task, families: Sequence[Sequence[int]]) -> list[Array]:
    """The counts of each variable's family. A continuous variable has none, and gets zeros."""
    discrete = [variable for variable, size in enumerate(task.cardinalities) if size]
    counts: dict[int, Array] = {}
    for rows, variables in _by_rows(task, discrete):
        counts.update(zip(variables, rows.counts([families[each] for each in variables])))
    return [counts.get(variable, np.zeros(0)) for variable in range(len(families))]


def _by_rows(task: Task, variables: Sequence[int]) -> list[tuple[Rows, Sequence[int]]]:
    """The variables in groups, each with the rows in which no experiment set them."""
    if not task.interventions:
        return [(task.rows, variables)]
    return [(task.rows.without_interventions_on(each), [each]) for each in variables]


def families_of(graph: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """Each variable's parents and then the variable itself, which are the axes of its table."""
    return [(*parents, child) for child, parents in enumerate(graph)]


def unseen_rows(task: Task, counts: Sequence[Array]) -> list[str]:
    """A note on the parent combinations that the data never shows, or no note if there are none.

    Tables that are frozen or have a prior are left out, since their unseen rows are not uniform.
    """
    descriptions = []
    for variable, family_counts in enumerate(counts):
        if variable in task.frozen or variable in task.prior or not task.cardinalities[variable]:
            continue
        is_unseen = family_counts.sum(axis=-1) == 0
        if variable in task.gates:
            is_unseen &= ~fixed_rows(task.gates[variable])
        unseen = np.count_nonzero(is_unseen)
        if unseen:
            descriptions.append(f"{unseen:,} of {task.names[variable]}")
    if not descriptions:
        return []

    listed = ", ".join(descriptions[:_MAX_LISTED])
    if len(descriptions) > _MAX_LISTED:
        listed += f" and others in {len(descriptions) - _MAX_LISTED} more tables"
    return [f"parent combinations never seen got uniform rows: {listed}"]
