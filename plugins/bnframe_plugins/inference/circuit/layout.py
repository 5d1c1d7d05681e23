"""The arrays of a compiled circuit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from bnframe_plugins.inference.circuit.contraction import Tensor

# The columns of `Circuit.steps`.
KIND = 0  # One of the four kinds below.
CONSUMER = 1  # The step that reads this step's result, or -1 for the root.
TERMS, TERMS_END = 2, 3  # The step's rows of `Circuit.terms`.
OUT, OUT_END = 4, 5  # The slots of its result.
LEFT, LEFT_END = 6, 7  # The slots of its left operand.
RIGHT, RIGHT_END = 8, 9  # The slots of its right operand.

# A row of `Circuit.terms` is (out, left, right, length). It stands for a run of `length` terms,
# and the step's kind says which slots advance along the run. For k in range(length):
SCATTERED = 0  # values[out] += values[left] * values[right], and the length is always 1
SCALE = 1  # values[out + k] += values[left + k] * values[right]
PRODUCT = 2  # values[out + k] += values[left + k] * values[right + k]
DOT = 3  # values[out] += values[left + k] * values[right + k]

# For each kind, how far the slots (out, left, right) advance from one term of a run to the next.
STRIDES = np.array([(0, 0, 0), (1, 1, 0), (1, 1, 1), (0, 1, 1)], np.int64)


@dataclass(frozen=True)
class Circuit:
    """The structure of a circuit. Of the numbers in the tables, only the zeros affect it.

    Attributes:
        steps: A row for each step. A step comes after those whose results it reads, and the last
            one is the root.
        terms: The runs of terms of all the steps.
        indicator_steps: For each variable, the step that reads its indicators, or -1 if none does.
        offsets: The slot at which each variable's indicators start. The last item is the slot at
            which the table entries start.
        entries: For each slot of a table entry, the entry's place in all tables laid end to end.
        zeros: The places of the entries that were left out because they are 0.
        slots: The number of slots.
        products: For each step, the product of the contraction tree that it stands for.
    """

    steps: npt.NDArray[np.int64]
    terms: npt.NDArray[np.uint32]
    indicator_steps: npt.NDArray[np.int64]
    offsets: npt.NDArray[np.int64]
    entries: npt.NDArray[np.intp]
    zeros: npt.NDArray[np.intp]
    slots: int
    products: Sequence[Tensor]

    @property
    def entry_slots(self) -> slice:
        """The slots that hold table entries."""
        start = int(self.offsets[-1])
        return slice(start, start + len(self.entries))
