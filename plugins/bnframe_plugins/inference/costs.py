"""The cost model by which `auto` chooses among the exact backends.

A backend counts the work of a request in a few units, from the network's shape alone. Its estimate
is the sum of those counts, each times the seconds that one unit takes. The benchmark suite `costs`
fits the seconds to measurements, and prints them in the form that they have here.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from bnframe.plugin import Cost, Preparation

SECONDS: dict[str, dict[str, float]] = {
    "polytree": {"query": 1.4e-05, "variable": 2.8e-05, "cell": 7.6e-09},
    "cutset": {"query": 2.0e-04, "variable": 2.7e-05, "cell": 7.8e-09},
    "clustering": {
        "tree": 2.6e-05,
        "tree variable": 3.5e-05,
        "tree cell": 3.6e-09,
        "query": 1.0e-05,
        "variable": 5.5e-06,
        "cell": 3.7e-09,
    },
    "circuit": {
        "numba": 3.4e-01,
        "compiled variable": 3.0e-04,
        "compiled cell": 1.4e-08,
        "query": 1.1e-05,
        "variable": 7.8e-08,
        "cell": 5.2e-10,
        "row variable": 1.0e-08,
        "row cell": 1.9e-10,
    },
}

_ROWS_PER_BATCH = 2**16


class Work(NamedTuple):
    """How much of each unit a backend would need for a request, and the bytes."""

    backend: str
    units: dict[str, float]
    bytes: int

    @property
    def cost(self) -> Cost:
        seconds = SECONDS[self.backend]
        return Cost(sum(count * seconds[unit] for unit, count in self.units.items()), self.bytes)


def query_units(count: float, variables: float, cells: float) -> dict[str, float]:
    """The units of so many queries, each of which visits these variables and table cells."""
    return {"query": count, "variable": count * variables, "cell": count * cells}


def queries_without_batches(request: Preparation) -> int:
    """How many queries a backend gets if it takes no batch: one for each distinct row of each."""
    patterns = 1
    for states in request.model.cardinalities:
        patterns = min(patterns * (states + 1), _ROWS_PER_BATCH)  # A cell may also be blank.
    return request.queries + min(request.rows, patterns * math.ceil(request.rows / _ROWS_PER_BATCH))
