"""Turns each policy into a short table, with the probability of each of its situations."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnframe.core.diagrams import Policy
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.core.results import Result
from bnframe.core.tables import Array
from bnframe.core.variables import Variable
from bnframe.decisions.solving import Solved
from bnframe.inference.dispatch import Dispatcher
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.diagrams import at_random

_FEW_SITUATIONS = 128  # that can be the states of an auxiliary variable
_CANNOT_ARISE = -1


@dataclass(frozen=True)
class Situation(Result):
    """One row of a policy.

    Attributes:
        given: The state of each variable that matters to the choice here.
        choice: The best option, or None if the situation cannot arise whatever is decided, or only
            by way of what is barred.
        ties: Any other options that are as good.
        probability: That of the situation, if the best policy is followed.
    """

    given: dict[str, str]
    choice: str | None
    ties: list[str]
    probability: float

    @property
    def verdict(self) -> str:
        """The choice with any ties, in words."""
        if self.choice is None:
            return "(cannot arise)"
        if not self.ties:
            return self.choice
        return f"{' or '.join([self.choice, *self.ties])} (a tie)"


def policy_tables(
    network: Network, solved: Solved, dispatcher_of: Callable[[Model], Dispatcher]
) -> dict[str, list[Situation]]:
    """The situations of each open decision, in the order of the decisions."""
    policies, variables = solved.solution.policies, list(network.values())
    chances = _situation_probabilities(solved.model, policies, solved.query, dispatcher_of)
    at_all = _situation_probabilities(
        at_random(solved.diagram.model), policies, solved.query, dispatcher_of
    )
    step_of = {variable: step for step, variable in enumerate(solved.diagram.model.order)}

    tables = {}
    for decision in filter(policies.__contains__, solved.diagram.known):
        policy = policies[decision]
        can_arise = ((at_all[decision] > 0) | (chances[decision] > 0)) & policy.is_best.any(-1)
        labels, verdicts = _labelled(policy, can_arise, variables[decision].states)
        # A table reads best with what comes first on its left.
        axes = sorted(range(len(policy.parents)), key=lambda axis: step_of[policy.parents[axis]])
        parents = [variables[policy.parents[axis]] for axis in axes]
        block = _Block({}, parents, labels.transpose(axes), chances[decision].transpose(axes))
        rows = []
        for given, label, probability in _rows(block):
            if label == _CANNOT_ARISE:
                rows.append(Situation(given, None, [], probability))
            else:
                choice, *ties = verdicts[label]
                rows.append(Situation(given, choice, ties, probability))
        tables[variables[decision].name] = rows
    return tables


def as_text(decision: str, situations: Sequence[Situation]) -> tuple[list[str], list[list[str]]]:
    """The head and the rows of a policy's table, for people to read."""
    columns: list[str] = []
    for situation in situations:  # Each row names its variables in one order, but may skip some.
        place = len(columns)
        for name in reversed(situation.given):
            if name in columns:
                place = columns.index(name)
            else:
                columns.insert(place, name)
    rows = []
    for situation in situations:
        chance = f"{situation.probability:.4g}" if situation.probability else "not reached"
        states = [situation.given.get(name, "(any)") for name in columns]
        rows.append([*states, situation.verdict, "" if situation.choice is None else chance])
    return [*columns, f"best {decision}", "probability"], rows


def option_label(decision: str, option: str, situations: Sequence[Situation]) -> str:
    """Such as "always Drill=yes", where the policy varies and so may be better than any option."""
    always = "always " if len(situations) > 1 else ""
    return f"{always}{decision}={option}"


def _situation_probabilities(
    model: Model,
    policies: Mapping[int, Policy],
    query: Query,
    dispatcher_of: Callable[[Model], Dispatcher],
) -> dict[int, Array]:
    """The joint posterior of each policy's parents.

    Most come from one query, about auxiliary variables that have a state for each situation. A
    query for each decision would take quadratic time in a long run of them.
    """
    builder, shapes, stand_ins, large = ModelBuilder(model), {}, {}, []
    for decision, policy in policies.items():
        shape = shapes[decision] = policy.choices.shape
        count = math.prod(shape)
        if len(shape) == 1:
            stand_ins[decision] = policy.parents[0]
        elif count > _FEW_SITUATIONS:
            large.append(decision)
        elif shape:
            table = np.eye(count).reshape(*shape, count)
            stand_ins[decision] = builder.append(decision, policy.parents, table)

    found = {decision: np.ones(()) for decision in policies}
    if stand_ins:
        question = replace(query, targets=sorted(set(stand_ins.values())))
        beliefs = dispatcher_of(builder.build()).exact_marginals(question, "a policy's table")
        for decision, variable in stand_ins.items():
            found[decision] = beliefs.marginals[variable].reshape(shapes[decision])
    for decision in large:
        found[decision], _ = dispatcher_of(model).joint(
            replace(query, targets=policies[decision].parents)
        )
    return found


def _labelled(
    policy: Policy, can_arise: np.ndarray, options: Sequence[str]
) -> tuple[np.ndarray, list[list[str]]]:
    """A number for each situation, and for each number the choice followed by those that tie."""
    keys = np.column_stack([policy.choices.ravel(), policy.is_best.reshape(-1, len(options))])
    distinct, labels = np.unique(keys, axis=0, return_inverse=True)
    verdicts = []
    for choice, *is_best in distinct.tolist():
        ties = [name for option, name in enumerate(options) if is_best[option] and option != choice]
        verdicts.append([options[choice], *ties])
    return np.where(can_arise, labels.reshape(can_arise.shape), _CANNOT_ARISE), verdicts


class _Block(NamedTuple):
    """The situations that agree on `given`. The arrays have an axis for each of the `others`."""

    given: dict[str, str]
    others: list[Variable]
    labels: np.ndarray
    probabilities: Array


def _rows(block: _Block) -> Iterator[tuple[dict[str, str], int, float]]:
    """Split a block by one variable after another, for as long as that changes the choice."""
    label = int(block.labels.max())
    if ((block.labels == label) | (block.labels == _CANNOT_ARISE)).all():
        yield block.given, label, min(float(block.probabilities.sum()), 1.0)
        return
    for axis in reversed(range(len(block.others))):
        if _is_idle(block.labels, axis):
            others = block.others[:axis] + block.others[axis + 1 :]
            block = _Block(
                block.given, others, block.labels.max(axis), block.probabilities.sum(axis)
            )
    first, *others = block.others
    for state, labels, probabilities in zip(first.states, block.labels, block.probabilities):
        yield from _rows(_Block(block.given | {first.name: state}, others, labels, probabilities))


def _is_idle(labels: np.ndarray, axis: int) -> bool:
    """Whether all the states along an axis that can arise at all have the same labels."""
    by_state = np.moveaxis(labels, axis, 0).reshape(labels.shape[axis], -1)
    possible = by_state[(by_state != _CANNOT_ARISE).any(axis=1)]
    return bool((possible == possible[0]).all())
