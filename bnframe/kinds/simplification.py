"""Simplifies a network's gates for one question, before they are lowered to tables.

Three things make a gate cheaper, and none changes the answer:

1. A gate that the question does not need is dropped.
2. An observed cause has a known effect, which is merged into the leak.
3. A gate observed in state k says that no effect is stronger than k, and that one is k. The first
   part is a likelihood on each cause. The second is a noisy-OR that is observed to be true, and it
   is not needed if k is the absent state. So a negative finding links no causes at all.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnframe.core.errors import ImpossibleEvidenceError
from bnframe.core.gates import NoisyMax, no_stronger_than, strongest_of
from bnframe.core.model import Model
from bnframe.core.queries import Query
from bnframe.core.tables import Array
from bnframe.kinds.chains import ModelBuilder, gates_of

_LOG_WIDEST_RATIO = 500.0  # between two weights of one likelihood; a float holds about 700


def simplify(model: Model, query: Query) -> tuple[Model, Query, float]:
    """A simpler model and query, and what to add to their `log_evidence` to get the true one."""
    needed = set(model.ancestors(query.variables))
    builder = ModelBuilder(model)
    evidence = dict(query.evidence)
    log_weights: dict[int, Array] = {}
    log_scale = 0.0
    for variable, gate in gates_of(model).items():
        if variable not in needed:
            drop(builder, variable)
            continue
        causes, gate = _merge_observed_causes(model.parents[variable], gate, query.evidence)
        if variable not in query.evidence:
            builder.replace(variable, causes, gate)
            continue

        state = query.evidence[variable]
        rank = gate.order.index(state)
        builder.replace(variable, (), np.eye(1, len(gate.order), state)[0])
        by_strength = gate.rows.take(gate.order, axis=-1)
        at_most = no_stronger_than(by_strength)[:, rank]
        if rank > 0:
            with np.errstate(divide="ignore"):
                logs = replace(gate, rows=np.log(at_most))
            log_scale += float(logs.leak)
            for cause, cause_logs in zip(causes, logs.effects):
                log_weights[cause] = log_weights.get(cause, 0) + cause_logs
        if state != gate.order[-1]:
            reached = _reaches_state(gate, by_strength, rank)
            evidence[builder.append(variable, causes, reached)] = 0

    likelihood = dict(query.likelihood)
    for cause, logs_of_cause in log_weights.items():
        log_scale += _add_likelihood(builder, cause, logs_of_cause, likelihood, evidence)
    if log_scale == -math.inf:
        raise ImpossibleEvidenceError
    return builder.build(), replace(query, evidence=evidence, likelihood=likelihood), log_scale


def drop(builder: ModelBuilder, variable: int) -> None:
    """Make a barren variable a uniform root, so that the others keep their numbers."""
    states = builder.distributions[variable].shape[-1]
    builder.replace(variable, (), np.full(states, 1 / states))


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


def _reaches_state(gate: NoisyMax, by_strength: Array, rank: int) -> NoisyMax:
    """The noisy-OR that is true if some effect has this rank, given that none is stronger."""
    rows = np.column_stack([by_strength[:, rank], by_strength[:, rank + 1 :].sum(axis=1)])
    # A cause that is always stronger has the likelihood 0, so any distribution will do for it.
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
        evidence[builder.append(variable, (variable,), table)] = 0
        logs = logs - share
    likelihood[variable] = np.exp(logs)
    return log_scale
