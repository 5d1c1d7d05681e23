"""The noisy-MAX gate: a distribution that needs a few numbers for each parent, and no table.

Each parent is a cause that produces an effect on its own, and so does a leak, which stands for
all causes outside the network. The variable takes the strongest of these effects. With two
states, this is the noisy-OR.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from bnframe.core.tables import Array
from bnframe.core.tabulation import Tabular, Tabulation
from bnframe.core.variables import Variable


@dataclass(frozen=True, eq=False)
class NoisyMax(Tabular):
    """A distribution of the kind `noisy-max`.

    Users make one with `noisy_or` or `noisy_max` and `compact=True`. An importer or a learner
    can give one wherever it would give a table.

    Args:
        rows: An array with a row for each state of each parent, parent after parent, and then
            one for the leak. A row is the distribution over the variable's states that this
            cause produces alone, with the leak left out.
        parent_sizes: The number of states of each parent.
        order: The positions of the variable's states, from the strongest to the absent one.
        family: The parents and then the variable, if the gate was taken from a network. With
            them, its numbers follow their names into a network that has another order.

    Example:
        >>> import numpy as np
        >>> from bnframe.plugin import NoisyMax
        >>> rows = np.array([[0.8, 0.2], [0.0, 1.0], [0.1, 0.9]])
        >>> NoisyMax(rows, parent_sizes=(2,), order=(0, 1)).table().round(2).tolist()
        [[0.82, 0.18], [0.1, 0.9]]
    """

    kind: ClassVar[str] = "noisy-max"

    rows: Array
    parent_sizes: tuple[int, ...]
    order: tuple[int, ...]
    family: tuple[Variable, ...] = field(default=(), repr=False)

    @property
    def effects(self) -> list[Array]:
        """For each parent, its part of `rows`, of shape (its states, the variable's states)."""
        ends = itertools.accumulate(self.parent_sizes, initial=0)
        return [self.rows[start:end] for start, end in itertools.pairwise(ends)]

    @property
    def leak(self) -> Array:
        """The variable's distribution when no parent has any effect."""
        leak: Array = self.rows[-1]
        return leak

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the full table has."""
        return (*self.parent_sizes, len(self.order))

    def table(self) -> Array:
        """Expand the gate, however large the result is; `check_table_size` can say beforehand.

        Returns:
            The full table, of shape (*parents, variable), whose rows sum to 1.

        Example:
            >>> rule = bf.noisy_or({"Flu": 0.9}, compact=True)
            >>> network = bf.Network().add("Flu", ["yes", "no"], [0.1, 0.9])
            >>> network = network.add("Fever", ["yes", "no"], rule, parents=["Flu"])
            >>> network.distribution("Fever").table().round(2).tolist()
            [[0.9, 0.1], [0.0, 1.0]]
        """
        by_strength = replace(self, rows=normalised(self.rows)[:, self.order])
        table = by_strength.leak
        for effect in by_strength.effects:
            table = strongest_of(table[..., None, :], effect)
        return table.take(np.argsort(self.order), axis=-1)

    def _tabulate(self) -> Tabulation:
        *parents, child = self.family
        causes = [(parent.name, state) for parent in parents for state in parent.states]
        return Tabulation(
            "Noisy-MAX gate",
            note="In a noisy-MAX gate, each row is the effect of one cause alone, "
            f"and {child.name} takes the strongest ({' > '.join(self._details()['order'])}).",
            keys=("cause", "state"),
            columns=tuple(child.states),
            numbers=self.rows,
            _labels=lambda: [*causes, ("(leak)", "")],
        )

    def _details(self) -> dict[str, Any]:
        return {"order": [self.family[-1].states[state] for state in self.order]}


def gate_of(
    effects: Sequence[Array], leak: Array, order: Sequence[int], family: Sequence[Variable]
) -> NoisyMax:
    """The gate that has these `effects` and this `leak`."""
    rows = np.vstack([*effects, leak])
    return NoisyMax(rows, tuple(map(len, effects)), tuple(order), tuple(family))


def baseline_rows(gate: NoisyMax) -> npt.NDArray[np.bool_]:
    """Marks, among a gate's rows, the first state of each cause in which it has no effect.

    A cause has no effect in one of its states by definition, so those rows are not free parameters.
    """
    harmless_rows = np.flatnonzero(~gate.rows[:-1, gate.order[:-1]].any(axis=1))
    cause_of_row = np.arange(len(gate.parent_sizes)).repeat(gate.parent_sizes)
    _, first_of_each_cause = np.unique(cause_of_row[harmless_rows], return_index=True)
    is_baseline = np.zeros(len(gate.rows), bool)
    is_baseline[harmless_rows[first_of_each_cause]] = True
    return is_baseline


def strongest_of(first: Array, second: Array) -> Array:
    """The distribution of the stronger of two independent effects.

    The last axis holds the states, strongest first, and the other axes are broadcast. The result
    is state k if the first effect is k and the second no stronger, or if the second is k and the
    first is weaker. Nothing is subtracted, so a tiny probability keeps all its digits.
    """
    first_is_weaker = np.zeros_like(first)
    first_is_weaker[..., :-1] = no_stronger_than(first)[..., 1:]
    return first * no_stronger_than(second) + first_is_weaker * second


def no_stronger_than(effect: Array) -> Array:
    """P(the effect is state k or a weaker one), for each k along the last axis."""
    return effect[..., ::-1].cumsum(axis=-1)[..., ::-1]


def normalised(rows: Array) -> Array:
    """A read-only copy of an array, scaled to sum to 1 along its last axis."""
    scaled: Array = rows / np.add.reduce(rows, -1, keepdims=True)
    scaled.setflags(write=False)
    return scaled
