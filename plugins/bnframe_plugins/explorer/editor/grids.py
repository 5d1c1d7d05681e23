"""A distribution as the grid in which the page edits it, and the distribution from such a grid."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe import Network, OptionError
from bnframe.plugin import Array, Decision, Equation, Gaussian, NoisyMax, Utility, tabulate
from bnframe_plugins.explorer.requests import Message

MAX_CELLS = 2**19


def grid_for_page(network: Network, name: str) -> Message:
    """The parts of a `Tabulation`, and an equation's `text` or whether a decision `remembers`."""
    distribution = network.distribution(name)
    tabulation = tabulate(distribution)
    grid: dict[str, Any] = {"title": tabulation.title, "note": tabulation.note}
    if isinstance(distribution, Equation):
        return grid | {"text": distribution.text}
    if isinstance(distribution, Decision):
        return grid | {"remembers": distribution.remembers}
    if tabulation.numbers.size > MAX_CELLS:
        return grid | {"note": "This is too large for a grid. Download it as xlsx to edit it."}
    # JSON has no -inf, which is what a utility that is barred has.
    rows = [
        [None if each == -math.inf else each for each in row] for row in tabulation.numbers.tolist()
    ]
    return grid | {
        "keys": tabulation.keys,
        "columns": tabulation.columns,
        "labels": list(tabulation.labels()),
        "rows": rows,
    }


def with_rows(network: Network, name: str, changes: list[Any]) -> Network:
    """The network with rows of a grid replaced. A change is a row's place and its numbers."""
    distribution = network.distribution(name)
    rows = tabulate(distribution).numbers.copy()
    try:
        for place, numbers in changes:
            if type(place) is not int or place < 0 or len(numbers) != rows.shape[1]:
                raise ValueError
            rows[place] = [-math.inf if each is None else float(each) for each in numbers]
    except (IndexError, TypeError, ValueError, OverflowError):
        raise OptionError(f"these rows do not fit the grid of {name}") from None
    return network.replace(tables={name: _from_rows(distribution, rows)}) if changes else network


def _from_rows(old: Any, rows: Array) -> Any:
    if isinstance(old, NoisyMax):
        return replace(old, rows=rows, family=())
    if isinstance(old, Utility):
        return Utility(rows.ravel())
    if isinstance(old, Gaussian):
        rows = rows.reshape(*np.shape(old.sds), -1)
        return Gaussian(rows[..., 0], rows[..., 1:-1], rows[..., -1], old.parent_sizes)
    return rows
