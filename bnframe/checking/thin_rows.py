"""Finds the rows of tables, gates and Gaussians that rest on few cases."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from bnframe.checking.results import ThinRow
from bnframe.core.counts import cases_of, has_hidden_member, seen_of
from bnframe.core.equations import Equation
from bnframe.core.gates import NoisyMax, baseline_rows
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import MAX_THIN_ROWS
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.learning.dataset import Dataset

FEW_CASES = 5
"""A row with fewer is thin. A regression needs one more for each slope."""


def thin_rows(
    network: Network, model: Model, dataset: Dataset, observed: Collection[int]
) -> tuple[list[ThinRow], dict[str, int]]:
    """The thinnest rows, up to the limit; and how many each variable has in all, if any."""
    candidates, totals = [], {}
    for variable, (name, held) in enumerate(zip(model.names, model.distributions)):
        if isinstance(held, Equation) or model.cardinalities[variable] == 1:
            continue
        has_hidden = has_hidden_member(network, name)
        cases = cases_of(network, name) if has_hidden else seen_of(network, name)
        if cases is None and all(member in observed for member in model.family(variable)):
            cases = _cases_in_data(model, variable, dataset)
        if cases is None:
            continue
        is_thin = cases < FEW_CASES + (
            held.parent_sizes.count(0) if isinstance(held, Gaussian) else 0
        )
        if isinstance(held, NoisyMax):
            is_thin &= ~baseline_rows(held)
        rows = np.flatnonzero(is_thin)
        if len(rows):
            totals[name] = len(rows)
        for row in rows[np.argsort(cases[rows], kind="stable")[:MAX_THIN_ROWS]].tolist():
            candidates.append((float(cases[row]), variable, row))

    found = []
    for count, variable, row in sorted(candidates)[:MAX_THIN_ROWS]:
        parents = [network[model.names[parent]] for parent in model.parents[variable]]
        is_gate = isinstance(model.distributions[variable], NoisyMax)
        given = _cause_of_row(parents, row) if is_gate else states_of_row(parents, row)
        found.append(ThinRow(model.names[variable], given, count))
    return found, totals


def states_of_row(parents: Sequence[Variable], row: int) -> dict[str, str]:
    """The states of the discrete parents in a row of a table."""
    discrete = [parent for parent in parents if parent.states]
    states = np.unravel_index(row, [len(parent.states) for parent in discrete])
    return {parent.name: parent.states[int(state)] for parent, state in zip(discrete, states)}


def _cause_of_row(causes: Sequence[Variable], row: int) -> dict[str, str]:
    """The one cause of a gate's row. The last row is the leak, and has none."""
    states = [{cause.name: state} for cause in causes for state in cause.states]
    return [*states, {}][row]


def _cases_in_data(model: Model, variable: int, dataset: Dataset) -> Array:
    if isinstance(model.distributions[variable], NoisyMax):
        pairs = dataset.counts([(cause, variable) for cause in model.parents[variable]])
        return np.hstack([*(pair.sum(axis=1) for pair in pairs), dataset.seen()[variable]])
    if not model.cardinalities[variable]:
        return dataset.moments([model.family(variable)])[0].weights
    cases: Array = np.ravel(dataset.counts([model.family(variable)])[0].sum(axis=-1))
    return cases
