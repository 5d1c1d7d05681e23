"""Simplifies a network's gates for one question, before they are lowered to tables.

Three things make a gate cheaper, and none changes the answer:

1. A gate that the question does not need is dropped.
2. An observed cause has a known effect, which is merged into the leak.
3. A gate observed in state k says that no effect is stronger than k, and that one is k. The first
   part is a likelihood on each cause. The second is a noisy-OR that is observed to be true, and it
   is not needed if k is the absent state. So a negative finding links no causes at all.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnframe.core.errors import ImpossibleEvidenceError
from bnframe.core.gates import NoisyMax, strongest_of
from bnframe.core.model import Model
from bnframe.core.queries import Query
from bnframe.core.tables import Array
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.chains import gates_of

_TRUE = 0  # the first state of an auxiliary variable
_LOG_WIDEST_RATIO = 500.0  # between two weights of one likelihood; a float holds about 700


def simplify(model: Model, query: Query) -> tuple[Model, Query, float]:
    """A simpler model and query, and what to add to their `log_evidence` to get the true one."""
    needed = set(model.ancestors(query.variables))
    builder = ModelBuilder(model)
    evidence = dict(query.evidence)
    log_weights: dict[int, Array] = {}  # on each cause, from all the findings together
    log_scale = 0.0
    for variable, gate in gates_of(model).items():
        if variable not in needed:  # 1
            builder.make_uniform_root(variable)
            continue
        causes, gate = _merge_observed_causes(model.parents[variable], gate, query.evidence)  # 2
        if variable not in query.evidence:
            builder.replace(variable, causes, gate)
            continue

        # 3. The variable stays for the sake of its children, but is now certain of its state. What
        # its observation says about the causes is put back in two parts.
        state = query.evidence[variable]
        builder.replace(variable, (), np.eye(1, len(gate.order), state)[0])
        if state != gate.order[0]:
            *cause_logs, leak_logs = _log_no_stronger_than(gate, state)
            log_scale += float(leak_logs[0])
            for cause, logs in zip(causes, cause_logs):
                log_weights[cause] = log_weights.get(cause, 0) + logs
        if state != gate.order[-1]:
            some_effect_is_state = builder.append(variable, causes, _reaches_state(gate, state))
            evidence[some_effect_is_state] = _TRUE

    likelihood = dict(query.likelihood)
    for cause, logs in log_weights.items():
        log_scale += _add_likelihood(builder, cause, logs, likelihood, evidence)
    if log_scale == -math.inf:
        raise ImpossibleEvidenceError
    return builder.build(), replace(query, evidence=evidence, likelihood=likelihood), log_scale


def _merge_observed_causes(
    causes: Sequence[int], gate: NoisyMax, evidence: Mapping[int, int]
) -> tuple[Sequence[int], NoisyMax]:
    """The unobserved causes, and their gate."""
    if evidence.keys().isdisjoint(causes):
        return causes, gate
    unobserved, effects, known_effects = [], [], [gate.leak]
    for cause, effect in zip(causes, gate.effects):
        if cause in evidence:
            known_effects.append(effect[evidence[cause]])
        else:
            unobserved.append(cause)
            effects.append(effect)
    rows = np.vstack([*effects, strongest_of_all(np.array(known_effects), gate.order)])
    return unobserved, NoisyMax(rows, tuple(map(len, effects)), gate.order)


def strongest_of_all(effects: Array, order: Sequence[int]) -> Array:
    """The distribution of the strongest of independent effects, which are the rows of a matrix."""
    remaining = effects.take(order, axis=-1)
    while len(remaining) > 1:  # Each round merges the rows in pairs.
        half = len(remaining) // 2
        merged = strongest_of(remaining[:half], remaining[half : 2 * half])
        remaining = np.vstack([merged, remaining[2 * half :]])
    strongest: Array = remaining[0].take(np.argsort(order))
    return strongest


def _log_no_stronger_than(gate: NoisyMax, state: int) -> list[Array]:
    """log P(the effect is no stronger than this state), by state of each cause, and of the leak."""
    allowed_states = gate.order[gate.order.index(state) :]
    with np.errstate(divide="ignore"):
        logs = np.log(gate.rows.take(allowed_states, axis=-1).sum(axis=-1))
    ends = itertools.accumulate((*gate.parent_sizes, 1), initial=0)
    return [logs[start:end] for start, end in itertools.pairwise(ends)]


def _reaches_state(gate: NoisyMax, state: int) -> NoisyMax:
    """The noisy-OR that is true if some effect is this state, given that none is stronger."""
    weaker_states = gate.order[gate.order.index(state) + 1 :]
    weaker = gate.rows.take(weaker_states, axis=-1).sum(axis=-1)
    rows = np.column_stack([gate.rows[:, state], weaker])
    # A cause whose effect is surely stronger than this state has been ruled out by its likelihood.
    # Its row would be 0/0, and any distribution will do there.
    rows[~rows.any(axis=1), 1] = 1
    return NoisyMax(rows / rows.sum(axis=1, keepdims=True), gate.parent_sizes, (0, 1))


def _add_likelihood(
    builder: ModelBuilder,
    variable: int,
    logs: Array,
    likelihood: dict[int, Array],
    evidence: dict[int, int],
) -> float:
    """Multiply a variable's likelihood by exp(logs). Returns the log of the scale taken out."""
    if variable in likelihood:
        with np.errstate(divide="ignore"):
            logs = logs + np.log(likelihood[variable])
    log_scale = float(logs.max())
    if log_scale == -math.inf:
        return log_scale
    logs = logs - log_scale
    # Hundreds of findings can make a weight too small for a float, though other findings may yet
    # restore that state. Such a weight is shared out among observed auxiliary children.
    while logs[logs > -math.inf].min() < -_LOG_WIDEST_RATIO:
        share = np.maximum(logs, -_LOG_WIDEST_RATIO)
        table = np.column_stack([np.exp(share), -np.expm1(share)])
        child = builder.append(variable, (variable,), table)
        evidence[child] = _TRUE
        logs = logs - share
    likelihood[variable] = np.exp(logs)
    return log_scale
