"""Lays out variables, findings and tables as flat arrays, for `annealing_moves.py`.

Variables are numbered from 0, and a *row* is a state of a variable. An array called `first...` says
where the items of each owner start in another array, and ends with the number of all items.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnframe.plugin import Array
from bnframe_plugins.inference.factors import Factor
from bnframe_plugins.inference.gates import Gate

# The kernel divides by a cause's chance of a miss and subtracts from 1, so it takes no chance that
# is nearer to 0 or 1 than these. That biases nothing, since the true findings give the last weight.
_LEAST_CHANCE = 1e-10
_LEAST_LOG_MISS = math.log(1e-4)

# Stands for the logarithm of 0 in a table, which the kernel must be able to subtract.
_LOG_ZERO = -1e6


class NoisyOrFinding(NamedTuple):
    """A finding on a gate, reduced to whether it *fires*: whether some effect has one of `ranks`.

    The larger of its two weights is 1.
    """

    gate: Gate
    ranks: slice
    if_fired: float
    if_missed: float


class Links(NamedTuple):
    """A link joins a row to a finding that it can fire, with some chance."""

    first: Any  # by row
    findings: Any
    chances: Array


class Tables(NamedTuple):
    """The factors of two or more variables, which are their *members*."""

    first_terms: Any  # by variable
    terms: Any  # the tables of which each variable is a member
    first_members: Any  # by table
    members: Any
    strides: Any  # by member
    first_cells: Any  # by table
    log_cells: Array


class Layout(NamedTuple):
    """All that the kernel knows of a query."""

    first_rows: Any  # by variable
    row_variables: Any
    usual_states: Any  # by variable; a usual state has no links
    log_priors: Array  # by row: the factors of this variable alone, relative to its usual state
    links: Links
    findings: Array  # for each, its weight if some cause fires it, and its weight if none does
    tables: Tables


class Moves(NamedTuple):
    """How the kernel moves a sample."""

    per_step: int
    candidates: int  # in each move
    lottery: Any  # rows, each as often as it is to be drawn as a candidate
    # By row: its prior over the usual state's and over its expected number of draws in a move, as
    # exp(log_parts) * parts.
    log_parts: Array
    parts: Array


class Results(NamedTuple):
    """What the kernel reports. A step's *gain* is the factor by which it changes the likelihood."""

    log_weights: Array  # by sample
    log_gains: Array  # by sample: the sum over the steps
    gain_sums: Array  # by step: the sum of the log-gains, and the sum of their squares
    row_counts: Array  # how often each unusual row was in a sample after a step


def lay_out(
    sizes: Mapping[int, int], log_factors: Sequence[Factor], findings: Sequence[NoisyOrFinding]
) -> Layout:
    """The layout for variables with these numbers of states, which it numbers in this order."""
    first_rows = _starts(list(sizes.values()))
    rows_of = {}
    for variable, (start, end) in zip(sizes, itertools.pairwise(first_rows.tolist())):
        rows_of[variable] = slice(start, end)

    log_priors = np.zeros(first_rows[-1])
    plausibility = np.zeros(first_rows[-1])
    shared_factors = []
    for scope, table in log_factors:
        logs = np.maximum(table, _LOG_ZERO)
        plausibility[rows_of[scope[-1]]] += logs.reshape(-1, logs.shape[-1]).mean(axis=0)
        if len(scope) == 1:
            log_priors[rows_of[scope[0]]] += logs
        else:
            shared_factors.append(Factor(scope, logs))

    # The usual state is the most plausible of those that do least to fire the findings.
    log_misses = _log_misses_by_cause(findings)
    usual_states = {}
    for variable, rows in rows_of.items():
        harm = -sum(log_misses[variable].values(), start=np.zeros(sizes[variable]))
        usual_states[variable] = int(np.lexsort([-plausibility[rows], harm])[0])
        log_priors[rows] -= log_priors[rows][usual_states[variable]]

    # What a cause does even in its usual state is merged into the leak.
    leak_log_misses = [gate.leak_log_misses[ranks].sum() for gate, ranks, _, _ in findings]
    chances_by_row = []
    for variable, usual in usual_states.items():
        chances: list[dict[int, float]] = [{} for _ in range(sizes[variable])]
        for number, by_state in log_misses[variable].items():
            leak_log_misses[number] += by_state[usual]
            for state, chance in enumerate((-np.expm1(by_state - by_state[usual])).tolist()):
                if chance >= _LEAST_CHANCE:
                    chances[state][number] = chance
        chances_by_row += chances

    weights = []
    for (_, _, if_fired, if_missed), log_miss in zip(findings, leak_log_misses):
        weights.append(
            (if_fired, -math.expm1(log_miss) * if_fired + math.exp(log_miss) * if_missed)
        )

    return Layout(
        first_rows=first_rows,
        row_variables=np.repeat(np.arange(len(sizes), dtype=np.uint32), np.diff(first_rows)),
        usual_states=np.array(list(usual_states.values()), np.int64),
        log_priors=log_priors,
        links=_links(chances_by_row),
        findings=np.array(weights),
        tables=_tables(shared_factors, list(sizes)),
    )


def _log_misses_by_cause(findings: Sequence[NoisyOrFinding]) -> defaultdict[int, dict[int, Array]]:
    """For each cause and each of its findings, log P(it does not fire that finding), by state."""
    by_cause: defaultdict[int, dict[int, Array]] = defaultdict(dict)
    for number, (gate, ranks, _, _) in enumerate(findings):
        for cause, log_misses in zip(gate.causes, gate.log_misses):
            by_cause[cause][number] = np.maximum(log_misses[:, ranks].sum(axis=1), _LEAST_LOG_MISS)
    return by_cause


def _links(chances_by_row: Sequence[Mapping[int, float]]) -> Links:
    findings: list[int] = []
    chances: list[float] = []
    for by_finding in chances_by_row:
        findings += by_finding.keys()
        chances += by_finding.values()
    first = _starts([len(by_finding) for by_finding in chances_by_row])
    # Unsigned numbers spare numba its test for negative indices.
    return Links(first.astype(np.uint64), np.array(findings, np.uint32), np.array(chances, float))


def _tables(log_factors: Sequence[Factor], variables: Sequence[int]) -> Tables:
    number_of = {variable: number for number, variable in enumerate(variables)}
    terms: list[list[int]] = [[] for _ in variables]
    members, strides = [], []
    for table_number, (scope, table) in enumerate(log_factors):
        for axis, variable in enumerate(scope):
            terms[number_of[variable]].append(table_number)
            members.append(number_of[variable])
            strides.append(math.prod(table.shape[axis + 1 :]))

    cells = [factor.table.ravel() for factor in log_factors]
    return Tables(
        first_terms=_starts([len(of_variable) for of_variable in terms]),
        terms=np.array(list(itertools.chain.from_iterable(terms)), np.int64),
        first_members=_starts([len(factor.scope) for factor in log_factors]),
        members=np.array(members, np.int64),
        strides=np.array(strides, np.int64),
        first_cells=_starts([len(of_table) for of_table in cells]),
        log_cells=np.concatenate([np.zeros(0), *cells]),
    )


def _starts(lengths: Sequence[int]) -> Any:
    """Where each of these runs starts if they are laid end to end, and where the last one ends."""
    return np.cumsum([0, *lengths], dtype=np.int64)
