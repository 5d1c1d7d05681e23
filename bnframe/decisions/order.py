"""The order in which a diagram's decisions are taken, and the findings that fit it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from bnframe.core.decisions import Decision, Utility
from bnframe.core.diagrams import known_at_decisions
from bnframe.core.errors import QueryError
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.inference.findings import Findings


class DecisionOrder:
    """The partial order that directed paths give the decisions.

    Attributes:
        decisions: All of them, each after those that have a path to it.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._past = known_at_decisions(model, all_remember=True)
        self.decisions = list(self._past)

    def open(self, findings: Findings) -> list[int]:
        """The decisions that the findings do not take."""
        evidence, do = findings.evidence, findings.do
        return [each for each in self.decisions if each not in evidence and each not in do]

    def first(self, decisions: Sequence[int]) -> list[int]:
        """Those of some decisions that come after none of the others."""
        first: list[int] = []
        for decision in decisions:
            if not any(earlier in self._past[decision] for earlier in first):
                first.append(decision)
        return first

    def unordered_pair(self, decisions: Sequence[int]) -> tuple[int, int] | None:
        """Two of some decisions with no path between them, if there are any."""
        for earlier, later in itertools.pairwise(decisions):
            if earlier not in self._past[later]:
                return earlier, later
        return None

    def consequences(self, findings: Findings) -> dict[int, int]:
        """Each open decision and each variable that one may change, with the earliest that may."""
        causes: dict[int, int] = {}
        taken = [each for each in self.decisions if each in findings.evidence]
        is_set = {*taken, *findings.do}
        for decision in self.open(findings):
            causes.setdefault(decision, decision)
            pending = [decision]
            while pending:
                for child in self._model.children[pending.pop()]:
                    if child not in causes and child not in is_set:
                        causes[child] = decision
                        pending.append(child)
        return causes

    def too_early(self, findings: Findings) -> dict[int, int]:
        """Each variable that has a finding and is a consequence, with its open decision."""
        observed = [*findings.evidence, *findings.likelihood, *findings.fixed]
        if not observed:
            return {}
        causes = self.consequences(findings)
        return {variable: causes[variable] for variable in observed if variable in causes}


def check_kinds_of_findings(model: Model, findings: Findings) -> None:
    """Refuse a finding on a utility, and one on a decision that does not take it."""
    for variable, keyword in findings.keywords.items():
        held, name = model.distributions[variable], model.names[variable]
        if isinstance(held, Utility):
            raise QueryError(
                f"{name} is a utility, and so takes no finding; give findings on its parents"
            )
        if isinstance(held, Decision) and variable in findings.conditions:
            raise QueryError(f"{name} is a decision, which is either open or taken with one option")
        if isinstance(held, Decision) and keyword in ("likelihood", "fixed"):
            raise QueryError(
                f"{name} is a decision, which is either taken or open, and so cannot be in "
                f"`{keyword}`; take it with `evidence`"
            )


def not_yet_observable(network: Network, name: str, decision: str) -> QueryError:
    """The error for a finding on a consequence of an open decision."""
    example = {decision: network[decision].states[0]}
    return QueryError(
        f"{name} is a consequence of {decision}, which is still open, so it cannot be known when "
        f"{decision} is decided; leave it out, or take that decision too, as with "
        f"`evidence={example!r}`"
    )
