"""A question about an effect, and what the graph alone says about it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from bnframe.causes.formulas import Formula, probability, summed
from bnframe.causes.identification import Hedge, identify
from bnframe.core.graphs import reachable, without_arcs
from bnframe.core.limits import MAX_ADJUSTMENT_SETS
from bnframe.core.model import Model
from bnframe.diagnosis.separators import minimal_separators
from bnframe.inference.findings import Findings


@dataclass(frozen=True)
class Question:
    """The effect of `cause` on `outcome`, among the cases that have the `findings`."""

    cause: int
    outcome: int
    findings: Findings
    unobserved: frozenset[int]

    @property
    def evidence(self) -> frozenset[int]:
        return frozenset(self.findings.keywords)


@dataclass(frozen=True)
class Identification:
    """How observations give an effect.

    Attributes:
        formula: The effect in the observed distribution, or the reason why there is none.
        adjustment_sets: The minimal ones, the smallest first.
        adjusted_for: The set that the formula adjusts for, if that is what it does.
        has_path: Whether arcs lead from the cause to the outcome or to the evidence.
    """

    formula: Formula | Hedge
    adjustment_sets: Sequence[frozenset[int]]
    adjusted_for: frozenset[int] | None
    has_path: bool


def identification_of(question: Question, model: Model) -> Identification:
    """Adjustment gives the simplest formula, and so is preferred where it is possible."""
    cause, outcome, evidence = question.cause, question.outcome, question.evidence
    consequences = reachable([cause], model.children)
    has_path = not consequences.isdisjoint({outcome, *evidence})
    sets = _adjustment_sets(question, model, consequences)
    if not has_path:
        return Identification(probability([outcome], evidence), sets, None, has_path)
    if not sets:
        formula = identify(model.parents, question.unobserved, cause, outcome, evidence)
        return Identification(formula, sets, None, has_path)

    def difficulty(variables: frozenset[int]) -> tuple[bool, int]:
        """States come first, since counting them assumes no form."""
        sizes = [model.cardinalities[variable] for variable in variables]
        return 0 in sizes, math.prod(filter(None, sizes))

    best = min(sets, key=difficulty)
    terms = probability([outcome], {cause} | best | evidence) * probability(best, evidence)
    return Identification(summed(best, terms), sets, best, has_path)


def _adjustment_sets(
    question: Question, model: Model, consequences: set[int]
) -> list[frozenset[int]]:
    """The minimal sets that meet Pearl's back-door criterion, together with the evidence.

    They hold no consequence of the cause, and block every path that begins with an arc into it.
    """
    if not consequences.isdisjoint(question.evidence):
        return []
    usable = set(range(len(model))) - consequences - question.unobserved
    back_doors = without_arcs(model.parents, out_of=[question.cause])
    sets = minimal_separators(
        back_doors, question.cause, question.outcome, usable, question.evidence
    )
    listed = itertools.islice(sets, MAX_ADJUSTMENT_SETS)
    return sorted(listed, key=lambda variables: (len(variables), sorted(variables)))
