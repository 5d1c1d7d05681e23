"""A network under some findings, reduced to the two kinds that backends know."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import ImpossibleEvidenceError
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.core.variables import Variable
from bnframe.inference.conflict import impossibility
from bnframe.inference.findings import Case
from bnframe.inference.jeffrey import fitted
from bnframe.inference.reasoner import Reasoner

T = TypeVar("T")


@dataclass(slots=True)
class Situation:
    """The reasoner is that of the network with the arcs into `case.do` cut.

    The case has no fixed distributions left, and its evidence includes the interventions.
    """

    network: Network
    reasoner: Reasoner
    case: Case

    @classmethod
    def of(cls, network: Network, reasoner: Reasoner, case: Case) -> Situation:
        if case.do:
            # Observing a root with a uniform table changes nothing but P(findings).
            sizes = reasoner.model.cardinalities
            log_scale = case.log_scale + sum(math.log(sizes[variable]) for variable in case.do)
            case = replace(case, evidence=case.evidence | case.do, log_scale=log_scale)
        situation = cls(network, reasoner, case)
        if case.fixed:
            situation.case = situation.ask(lambda _: fitted(reasoner, case))
        return situation

    def query(self, targets: Iterable[int] = (), top: int = 1) -> Query:
        """The question about those of the targets that are unobserved."""
        evidence = self.case.evidence
        return Query([v for v in targets if v not in evidence], evidence, self.case.likelihood, top)

    def ask(self, method: Callable[[Query], T], targets: Iterable[int] = (), top: int = 1) -> T:
        """Put the unobserved targets to a method; if the findings are impossible, say which."""
        query = self.query(targets, top)
        try:
            return method(query)
        except ImpossibleEvidenceError:
            raise impossibility(self.network, self.reasoner, query, self.case.do) from None


def mutilated(model: Model, intervened: Iterable[int]) -> Model:
    """The model with these variables made roots, each with a uniform table."""
    parents = list(model.parents)
    tables = list(model.tables)
    for variable in intervened:
        size = model.cardinalities[variable]
        parents[variable] = ()
        tables[variable] = np.full(size, 1 / size)
    return Model(model.names, tuple(parents), tuple(tables))


def doubts_about_directions(intervened: Iterable[Variable]) -> list[str]:
    """A warning for each intervention whose effect rests on arcs that might be the other way."""
    doubts = []
    for variable in intervened:
        if others := variable.properties.get(UNDECIDED):
            doubts.append(
                f"the data could not decide the direction of the arcs between {variable.name} and "
                f"{others}, so do({variable.name}) may not be its causal effect; learn again "
                "with --tier or --require to say what causes what"
            )
    return doubts
