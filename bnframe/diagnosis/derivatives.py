"""The derivatives of P(target = state, findings) for each state, which `sensitivity` works from."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bnframe.core.distributions import table_fits, table_size
from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError
from bnframe.core.model import Model
from bnframe.core.queries import Derivatives, Query
from bnframe.core.tables import Array
from bnframe.inference.dispatch import Dispatcher
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.chains import gates_of

_SMALL_GATE = 2**16  # cells; up to here a gate is analysed as its full table
_TINY_WEIGHT = 1e-100  # what other states keep, so that an impossible one can be asked about
_NOISE = 1e-9  # relative to the derivatives that were subtracted


def derivatives_by_state(
    dispatcher: Dispatcher, query: Query, target: int
) -> tuple[Model, list[Derivatives]]:
    """A model, and for each state the derivatives of P(target = state, findings) by its numbers.

    Each state's derivatives are in units of its own exp(log_evidence). In the model, small gates
    are full tables, unless the backend can answer only if they stay compact.
    """
    expanded = _with_small_gates_expanded(dispatcher.model, [target, *query.variables])
    if expanded is not None:
        # A full table links all its causes, which a gate that is observed to be absent does not.
        with suppress(DeclinedError):
            return expanded, _for_each_state(dispatcher.with_model(expanded), query, target)
    return dispatcher.model, _for_each_state(dispatcher, query, target)


def _with_small_gates_expanded(model: Model, variables: list[int]) -> Model | None:
    """The model for a question about these variables, or None if it has nothing to expand.

    It is also None if the small gates are so many that their tables are past the limits.
    """
    gates = gates_of(model)
    if not gates:
        return None
    needed = set(model.ancestors(variables))
    small, cells = [], 0
    for variable, gate in gates.items():
        if variable in needed and table_size(gate) <= _SMALL_GATE:
            if not table_fits(gate, cells):
                return None
            small.append(variable)
            cells += table_size(gate)
    if not small:
        return None

    builder = ModelBuilder(model)
    for variable in small:
        builder.replace(variable, model.parents[variable], gates[variable].table())
    for variable in gates.keys() - needed:
        builder.make_uniform_root(variable)
    return builder.build()


def _for_each_state(dispatcher: Dispatcher, query: Query, target: int) -> list[Derivatives]:
    """Each state is picked out by a likelihood on the target, times any that the user gave."""
    size = dispatcher.model.cardinalities[target]
    given_weights = query.likelihood.get(target, np.ones(size))

    def with_weights(weights: Array) -> Derivatives:
        likelihood = {**query.likelihood, target: weights / weights.max()}
        found: Derivatives = dispatcher.run("derivatives", replace(query, likelihood=likelihood))[0]
        return replace(found, log_evidence=found.log_evidence + math.log(weights.max()))

    by_state = []
    of_possible_states: Derivatives | None = None  # found once, if some state is impossible
    for state, indicator in enumerate(np.eye(size)):
        if given_weights[state]:
            with suppress(ImpossibleEvidenceError):
                by_state.append(with_weights(given_weights * indicator))
                continue
        # Backends differentiate a logarithm, which an impossible state does not have. So the
        # state is mixed with a little of the others, whose part is then subtracted.
        if of_possible_states is None:
            of_possible_states = with_weights(given_weights)
        mixture = with_weights(given_weights * np.maximum(indicator, _TINY_WEIGHT))
        by_state.append(_subtract(mixture, of_possible_states))
    return by_state


def _subtract(mixture: Derivatives, rest: Derivatives) -> Derivatives:
    """What is left of a mixture's derivatives without the rest's, where it is more than noise."""
    tables = {}
    for variable, table in mixture.tables.items():
        difference = table - rest.tables[variable]
        tables[variable] = np.where(difference > _NOISE * table, difference, 0)
    return Derivatives(tables, mixture.log_evidence)
