"""The score of a variable with every set of parents, for the exact search.

A penalised likelihood such as BIC has a short way for discrete variables. Let T(S) be Σ n log n
over the counts of a set of variables S. A family's log-likelihood is T(family) − T(parents), so
one count of each set serves all its members. And since no log-likelihood is above 0, parents whose
penalty alone puts them below the required parents need not be counted (de Campos and Ji, 2011).

Any other family is scored by the task's score, one at a time, and far fewer can be afforded.

Sets of variables are masks, as in `scoring`. They index the arrays here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bnframe import TooLargeError
from bnframe.plugin import Array, Rows, check_memory, kernel
from bnframe_plugins.learning.gaussian_scoring import MAX_GROUPS
from bnframe_plugins.learning.scoring import MAX_FAMILY, Scorer, mask_of, members

# These hold for the families that are scored one at a time, and take a minute or two.
_MAX_FAMILIES = 2**20
_MAX_CELLS = 2**30

_FAMILIES_PER_BATCH = 256
_VARIABLES_PER_CALL = 12  # whose subsets the kernel counts between two checks of the time limit


class LocalScores:
    """The scores of all the families that a task allows. Making it refuses too many."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._task = task = scorer.task
        self._sizes = np.array(task.cardinalities)
        self._set_sizes = sums_over_members(np.ones(scorer.size))
        # The number of combinations of each set's discrete variables.
        self._cells = np.exp(sums_over_members(np.log(self._sizes.clip(1)))).round()
        is_penalised = getattr(task.score, "is_penalised_likelihood", False)
        self._has_short_way = (self._sizes > 0) & is_penalised
        self._latest_sums: tuple[Rows, Array] | None = None
        self._check_work()

    def of(self, child: int) -> Array:
        """The score of each set as the child's parents, or -inf if it need not be considered."""
        scores = np.full(len(self._cells), -np.inf)
        sets = self._allowed_sets(child)
        if self._has_short_way[child]:
            sums = self._sums_for(self._task.rows.without_interventions_on(child))
            sets = sets[~np.isnan(sums[sets | (1 << child)])]
            penalties = self._price * (self._sizes[child] - 1) * self._cells[sets]
            scores[sets] = sums[sets | (1 << child)] - sums[sets] - penalties
            sets = sets[:0]

        required = self._scorer.required[child]
        for start in range(0, len(sets), _FAMILIES_PER_BATCH):
            if self._task.monitor.expired:
                break
            batch = sets[start : start + _FAMILIES_PER_BATCH]
            scores[batch] = self._scorer.scores([(child, each) for each in batch.tolist()])
        [scores[required]] = self._scorer.scores([(child, required)])
        return scores

    @property
    def _price(self) -> float:
        return self._task.score.penalty(self._task.rows.size)  # type: ignore[attr-defined,no-any-return]

    def _allowed_sets(self, child: int) -> Any:
        """The sets of parents that keep to the constraints, and whose table is not too large."""
        constraints, required = self._task.constraints, self._scorer.required[child]
        allowed = mask_of(np.flatnonzero(constraints.allowed[:, child]))
        most_cells = MAX_FAMILY // self._sizes[child] if self._sizes[child] else MAX_GROUPS
        is_small = (self._set_sizes <= constraints.max_parents) & (self._cells <= most_cells)
        sets = np.flatnonzero(is_small)
        return sets[(sets & ~allowed == 0) & (sets & required == required)]

    def _check_work(self) -> None:
        families, cells = 0, 0.0
        for child in np.flatnonzero(~self._has_short_way).tolist():
            sets = self._allowed_sets(child)
            families += len(sets)
            cells += self._cells[sets].sum() * max(self._sizes[child], 1)
            if families > _MAX_FAMILIES or cells > _MAX_CELLS:
                raise TooLargeError(
                    "with this score or with continuous variables, the exact search scores each "
                    f"family alone, and these are past its limit of {_MAX_FAMILIES:,} families or "
                    f'{_MAX_CELLS:,} cells; lower `max_parents`, or use `learner="boss"`'
                )

    def _most_useful_cells(self) -> int:
        """The size of the largest table that could score higher than its required parents do."""
        children = np.flatnonzero(self._has_short_way & (self._sizes > 1)).tolist()
        if not self._price:
            return MAX_FAMILY
        floors = self._scorer.scores([(child, self._scorer.required[child]) for child in children])
        states = self._sizes[children]
        most = -np.array(floors) / self._price * states / (states - 1)
        return int(min(most.max(initial=0) + 1, MAX_FAMILY))

    def _sums_for(self, rows: Rows) -> Array:
        """T(S) for each set of discrete variables, or NaN if it is too large to be of use."""
        if self._latest_sums is None or self._latest_sums[0] is not rows:
            self._latest_sums = rows, self._count_all_sets(rows)
        return self._latest_sums[1]

    def _count_all_sets(self, rows: Rows) -> Array:
        task, sizes = self._task, self._sizes
        needed = len(rows) * (4 * _VARIABLES_PER_CALL + 8 * len(sizes))
        check_memory("holding the rows for an exact search", needed, task.max_memory)
        batch = rows.sample(len(rows), task.seed)
        codes, distinct_row = np.unique(batch.codes, axis=1, return_inverse=True)
        codes = np.ascontiguousarray(codes)
        weights = np.bincount(distinct_row.ravel(), batch.weights, codes.shape[1])

        most_cells, most_members = self._most_useful_cells(), task.constraints.max_parents + 1
        sums = np.full(len(self._cells), np.nan)
        first = min(len(sizes), _VARIABLES_PER_CALL)
        for base in range(0, len(sums), 1 << first):
            chosen = members(base)
            if task.monitor.expired:
                break
            if (
                self._cells[base] <= most_cells
                and len(chosen) <= most_members
                and sizes[chosen].all()
            ):
                cells = np.zeros(len(weights), np.uint32)
                for variable in chosen:
                    cells = cells * np.uint32(sizes[variable]) + codes[variable].astype(np.uint32)
                limits = int(self._cells[base]), most_cells, most_members - len(chosen)
                own = sums[base : base + (1 << first)]
                _count_supersets(codes, weights, sizes[:first], cells, *limits, own)
        return sums


def sums_over_members(values: Array) -> Array:
    """For each set, the sum of its members' values."""
    sums = np.zeros(1 << len(values))
    for variable, value in enumerate(values):
        _, with_it = by_bit(sums, variable)
        with_it += value
    return sums


def by_bit(array: Array, variable: int) -> tuple[Array, Array]:
    """Views of the entries for the sets without a variable, and for the same sets with it."""
    halves = array.reshape(-1, 2, 1 << variable)
    return halves[:, 0], halves[:, 1]


@kernel
def _count_supersets(
    codes: Any,
    weights: Any,
    sizes: Any,
    base_cells: Any,
    base_size: int,
    most_cells: int,
    most_added: int,
    sums: Any,
) -> None:
    """Fill in T for a base set with each subset of the first variables, within the limits.

    The subsets are visited depth first. `cells[depth]` has each row's cell in the table of the set
    at that depth, so that one more variable costs one pass over the rows.
    """
    cells = np.empty((len(sizes) + 1, len(weights)), np.uint32)
    table_sizes = np.empty(len(sizes) + 1, np.int64)
    added = np.empty(len(sizes) + 1, np.int64)
    counts = np.zeros(most_cells)
    cells[0], table_sizes[0] = base_cells, base_size
    sums[0] = _sum_n_log_n(cells[0], weights, counts, base_size)

    depth, subset, variable = 0, 0, 0
    while depth > 0 or variable < len(sizes):
        if variable == len(sizes):  # Nothing more can be added, so take the last one back.
            variable = added[depth]
            subset ^= 1 << variable
            depth -= 1
        elif depth < most_added and 0 < table_sizes[depth] * sizes[variable] <= most_cells:
            size, old, new = np.uint32(sizes[variable]), cells[depth], cells[depth + 1]
            for row in range(len(weights)):
                new[row] = old[row] * size + np.uint32(codes[variable, row])
            depth += 1
            added[depth], table_sizes[depth] = variable, table_sizes[depth - 1] * size
            subset |= 1 << variable
            sums[subset] = _sum_n_log_n(new, weights, counts, table_sizes[depth])
        variable += 1


@kernel
def _sum_n_log_n(cells: Any, weights: Any, counts: Any, table_size: int) -> float:
    """`counts` is room for the table. It holds only zeros before and after."""
    for row in range(len(weights)):
        counts[cells[row]] += weights[row]
    total = 0.0
    for place in range(min(table_size, len(weights))):
        cell = place if table_size <= len(weights) else np.int64(cells[place])
        if counts[cell] > 0:
            total += counts[cell] * np.log(counts[cell])
            counts[cell] = 0
    return total
