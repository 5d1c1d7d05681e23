"""Runs the tests of conditional independence on which `pc` rests.

The test itself is a component, by default the G-test of `g_tests`. Any test misleads where one
variable determines another: given a variable that determines it, a variable is constant, and so
independent of everything. This module detects those cases.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bnframe.plugin import Array, Task
from bnframe_plugins.learning.g_tests import GTest, information
from bnframe_plugins.learning.gaussian_independence import are_copies
from bnframe_plugins.learning.gaussian_scoring import MAX_GROUPS
from bnframe_plugins.learning.scoring import MAX_FAMILY

TESTS_PER_BATCH = 256  # counted between two checks of the time limit
_MAX_EXCEPTIONS = 10  # rows, too few for a test to find anything in

Pair = tuple[int, int]


class TestResult(NamedTuple):
    """The result of one test. Of two results, the greater is the more independent.

    The statistic is negated so that it breaks ties in that direction, as when p-values round to 0.
    """

    p_value: float
    negated_statistic: float
    given: tuple[int, ...]


MOST_DEPENDENT = TestResult(0.0, -math.inf, ())


class IndependenceTests:
    """Tests pairs of variables on a task's rows, at the significance level `alpha`.

    Variables are numbered by their place in `order`, which lists the task's numbers for them.

    Attributes:
        copies: The pairs, of those given to `marginal`, in which each determines the other.
    """

    def __init__(self, task: Task, order: Sequence[int], alpha: float) -> None:
        self.task = task
        self.order = order
        self.alpha = alpha
        self.copies: list[Pair] = []
        self._test: Any = task.test or GTest()
        self._sizes = [task.cardinalities[variable] for variable in order]

    def cells(self, variables: Sequence[int]) -> int:
        """The size of the contingency table of those of these variables that are discrete."""
        return math.prod(self._sizes[variable] or 1 for variable in variables)

    def marginal(self, pairs: Sequence[Pair]) -> list[TestResult]:
        """Test each pair given nothing, and record the pairs that are copies."""
        outcomes, copies = {}, set()
        discrete = [pair for pair in pairs if self._are_discrete(pair)]
        for pair, table in zip(discrete, self._count(discrete)):
            outcomes[pair] = self._test.test(table[None])
            if _row_determines_column(table) and _row_determines_column(table.T):
                copies.add(pair)

        others = [pair for pair in pairs if pair not in outcomes]
        for pair, outcome in zip(others, self._test_numbers(others)):
            outcomes[pair] = outcome or (1.0, 0.0)  # no edge is made without evidence
        numbers = [pair for pair in others if not any(self._sizes[end] for end in pair)]
        copies.update(
            itertools.compress(numbers, are_copies(self.task.rows, self._in_task(numbers)))
        )

        self.copies += [pair for pair in pairs if pair in copies]
        return [TestResult(outcomes[pair][0], -outcomes[pair][1], ()) for pair in pairs]

    def most_independent(
        self, pair: Pair, adjacent: Sequence[frozenset[int]], sizes: Sequence[int]
    ) -> TestResult:
        """The most independent result for a pair, given neighbours of one end or of the other.

        Every set of neighbours of each of these sizes is tried, until the time limit passes.
        """
        best = MOST_DEPENDENT
        conditioning_sets = self._conditioning_sets(pair, adjacent, sizes)
        while True:
            batch = list(itertools.islice(conditioning_sets, TESTS_PER_BATCH))
            if not batch or self.task.monitor.expired:
                return best
            scopes = [given + pair for given in batch]
            if not self._are_discrete(pair):
                for given, outcome in zip(batch, self._test_numbers(scopes)):
                    if outcome:
                        p_value, statistic = outcome
                        best = max(best, TestResult(p_value, -statistic, given))
                continue
            for given, counts in zip(batch, self._count(scopes)):
                table = counts.reshape(-1, *counts.shape[-2:])
                p_value, statistic = self._test.test(table)
                result = TestResult(p_value, -statistic, given)
                if result > best and not self._is_due_to_determinism(table):
                    best = result

    def _test_numbers(self, scopes: Sequence[Sequence[int]]) -> list[tuple[float, float] | None]:
        return self._test.test_numbers(self.task.rows, self._in_task(scopes)) if scopes else []

    def _count(self, scopes: Sequence[Sequence[int]]) -> list[Array]:
        """The contingency table of each list of variables."""
        return self.task.rows.counts(self._in_task(scopes))

    def _in_task(self, scopes: Sequence[Sequence[int]]) -> list[list[int]]:
        """Lists of variables by the task's numbers for them."""
        return [[self.order[variable] for variable in scope] for scope in scopes]

    def _are_discrete(self, variables: Sequence[int]) -> bool:
        return all(self._sizes[variable] for variable in variables)

    def _conditioning_sets(
        self, pair: Pair, adjacent: Sequence[frozenset[int]], sizes: Sequence[int]
    ) -> Iterator[tuple[int, ...]]:
        """Each set of neighbours to test a pair given, unless its table would be too large."""
        first_neighbours = adjacent[pair[0]] - set(pair)
        second_neighbours = adjacent[pair[1]] - set(pair)
        most_cells = MAX_GROUPS
        if self._are_discrete(pair):
            # Their ancestors are all discrete, so no continuous variable is needed to part them.
            first_neighbours = frozenset(each for each in first_neighbours if self._sizes[each])
            second_neighbours = frozenset(each for each in second_neighbours if self._sizes[each])
            most_cells = MAX_FAMILY
        for size in sizes:
            for given in _subsets_of_either(first_neighbours, second_neighbours, size):
                if not given or self.cells(given + pair) <= most_cells:
                    yield given
                elif self.task.monitor.expired:  # Skipping very many sets takes time too.
                    return

    def _is_due_to_determinism(self, table: Array) -> bool:
        """Whether a pair looks independent only because the given variables determine one end.

        That end is then independent of everything, so the test says nothing. The edge belongs to
        that end if the end tells the other end all that the given variables could.

        The axes of `table` are the stratum and the two ends.
        """
        for end_axis, other_axis in ((1, 2), (2, 1)):
            if not _row_determines_column(table.sum(axis=other_axis)):
                continue
            # Test whether the given variables are independent of the other end, given this end.
            p_value, remaining_statistic = GTest().test(table.transpose(end_axis, 0, other_axis))
            # With many cells that test is weak, so the end must also carry most of the dependence.
            pair_statistic = 2 * information(table.sum(axis=0)[None])
            if p_value > self.alpha and pair_statistic > remaining_statistic:
                return True
        return False


def _subsets_of_either(
    first: frozenset[int], second: frozenset[int], size: int
) -> Iterator[tuple[int, ...]]:
    """Each subset of this size of the first set or of the second, once."""
    yield from itertools.combinations(sorted(first), size)
    for subset in itertools.combinations(sorted(second), size):
        if not first.issuperset(subset):
            yield subset


def _row_determines_column(table: Array) -> bool:
    """Whether, in a table of counts, the row fixes the column with only a few exceptions.

    The exceptions are the cases outside their row's most frequent column. They must be few in
    number, and at most a fiftieth of what they would be if the row were ignored. A column variable
    that is constant does not count as determined.
    """
    exceptions = table.sum() - table.max(axis=1).sum()
    exceptions_ignoring_row = table.sum() - table.sum(axis=0).max()
    if exceptions_ignoring_row <= 0:
        return False
    return bool(exceptions <= min(exceptions_ignoring_row / 50, _MAX_EXCEPTIONS))
