"""The arrays of a compiled circuit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

# The columns of `steps`. Each but the first two is followed by the end of its range.
KIND, CONSUMER, TERMS, OUT, LEFT, RIGHT = 0, 1, 2, 4, 6, 8

# A term is (out, left, right, length): a run along which these of the three slots advance.
SCATTERED, SCALE, PRODUCT, DOT = range(4)
STRIDES = np.array([(0, 0, 0), (1, 1, 0), (1, 1, 1), (0, 1, 1)], np.uint32)


@dataclass(frozen=True)
class Circuit:
    """The part of a circuit that does not depend on the numbers, other than on their zeros."""

    steps: npt.NDArray[np.int64]
    terms: npt.NDArray[np.uint32]
    first_steps: npt.NDArray[np.int64]
    """The step that reads each variable's indicators."""
    offsets: npt.NDArray[np.int64]
    """Where each variable's indicators start, and where the table entries do."""
    entries: npt.NDArray[np.intp]
    """For each entry's slot, its place in all the tables laid end to end."""
    zeros: npt.NDArray[np.intp]
    """The places of the entries that were taken to be 0."""
    slots: int

    @property
    def entry_slots(self) -> slice:
        return slice(int(self.offsets[-1]), int(self.offsets[-1]) + len(self.entries))
