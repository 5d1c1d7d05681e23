"""The likelihood and the expected counts of a gate whose causes are observed, in closed form.

Even in a complete row, nobody sees which cause produced the variable's state y. What is known is
that no effect is stronger than y, and that at least one equals it. For each cause i in its
observed state, and for the leak, let

    F_i = P(the effect is no stronger than y)
    h_i = P(the effect is y) / F_i

The effects are independent, so

    P(at least one effect is y | none is stronger) = 1 - Π (1 - h_i) = q
    P(y | the causes) = q Π F_i
    P(the effect of i is y | y, the causes) = h_i / q

Otherwise the effect of i is weaker than y, and the weaker states keep their prior proportions.

The products are sums of logarithms, which do not underflow with hundreds of causes. A cause in its
harmless state changes neither product, so only the other cells are visited. Where causes are rare,
as diseases are, that is a small part of the table.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnframe.core.gates import NoisyMax, baseline_rows, no_stronger_than
from bnframe.core.queries import Codes
from bnframe.core.tables import Array

_TINY = 1e-300  # stands in for a divisor of 0, which only an impossible case has


class CaseIndex:
    """Finds the cases in which a variable has a state. Gates that share a cause share the search.

    In this module a row of the data is called a case, to tell it from a row of a gate.
    """

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        self._found: dict[tuple[int, int], Any] = {}

    def cases_with(self, variable: int, state: int) -> Any:
        if (variable, state) not in self._found:
            self._found[variable, state] = np.flatnonzero(self.codes[variable] == state)
        return self._found[variable, state]


class ObservedGate:
    """One gate in cases that show all its causes. A case whose child is blank is left out.

    `log_likelihoods` has log P(y | the causes) for each case. Inside, the variable's states are
    numbered by rank, from the strongest to the absent one.
    """

    def __init__(self, gate: NoisyMax, family: Sequence[int], index: CaseIndex) -> None:
        self._gate = gate
        self._is_baseline = baseline_rows(gate)
        self._effects = gate.rows[:, gate.order]
        self._no_stronger = no_stronger_than(self._effects)  # F
        self._hazards = self._effects / np.maximum(self._no_stronger, _TINY)  # h

        child_states = index.codes[family[-1]]
        self._has_child = child_states >= 0
        ranks = np.argsort(gate.order)[child_states]
        # These two list each pair of a case and a gate's row that acts in it. A cell is the flat
        # position of (that row, the case's y) in an array shaped like the gate's rows.
        self._cases, gate_rows = self._acting_rows(family[:-1], index)
        self._cells = gate_rows * len(gate.order) + ranks[self._cases]

        with np.errstate(divide="ignore"):
            log_none_stronger = self._sum_by_case(np.log(self._no_stronger))
            log_none_equal = self._sum_by_case(np.log1p(-self._hazards))
            self._some_equal = -np.expm1(log_none_equal)  # q
            log_likelihoods = log_none_stronger + np.log(self._some_equal)
        self.log_likelihoods: Array = np.where(self._has_child, log_likelihoods, 0.0)

    def expected_counts(self, weights: Array) -> Array:
        """How often each row of the gate produced each effect. Every case must be possible."""
        weights = weights * self._has_child
        # These three are indexed [the gate's row, y].
        acted = self._sum_by_cell(weights)
        equalled = self._hazards * self._sum_by_cell(weights / np.maximum(self._some_equal, _TINY))
        was_weaker = np.maximum(acted - equalled, 0)

        counts: Array = equalled.copy()
        for rank in range(len(self._gate.order) - 1):
            weaker = slice(rank + 1, None)
            total = np.maximum(self._no_stronger[:, [rank + 1]], _TINY)
            counts[:, weaker] += was_weaker[:, [rank]] * (self._effects[:, weaker] / total)

        # A cause was in its harmless state in whatever cases its other states leave.
        sizes = self._gate.parent_sizes
        cause_of_row = np.arange(len(sizes)).repeat(sizes)
        acted_by_cause = np.bincount(cause_of_row, acted[:-1].sum(axis=1), len(sizes))
        remaining = np.maximum(weights.sum() - acted_by_cause, 0)
        counts[self._is_baseline, -1] = remaining[cause_of_row[self._is_baseline[:-1]]]
        return counts.take(np.argsort(self._gate.order), axis=1)

    def _acting_rows(self, causes: Sequence[int], index: CaseIndex) -> tuple[Any, Any]:
        """The pairs of a case and a row of the gate that acts in it, as two arrays."""
        is_baseline = self._is_baseline.tolist()
        rows, cases_by_row = [], []
        row = 0
        for cause, states in zip(causes, self._gate.parent_sizes):
            for state in range(states):
                if not is_baseline[row]:
                    rows.append(row)
                    cases_by_row.append(index.cases_with(cause, state))
                row += 1
        rows.append(row)  # the leak acts in every case
        cases_by_row.append(np.arange(len(self._has_child)))
        lengths = [len(cases) for cases in cases_by_row]
        return np.concatenate(cases_by_row), np.repeat(rows, lengths)

    def _sum_by_case(self, by_cell: Array) -> Any:
        return np.bincount(self._cases, by_cell.ravel()[self._cells], len(self._has_child))

    def _sum_by_cell(self, by_case: Array) -> Any:
        sums = np.bincount(self._cells, by_case[self._cases], self._effects.size)
        return sums.reshape(self._effects.shape)
