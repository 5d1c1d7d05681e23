"""Answers what would have been, by an ordinary query on a twin network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bnframe.core.answers import Answer
from bnframe.core.distributions import is_diagram
from bnframe.core.errors import DeclinedError, QueryError, warn
from bnframe.core.network import Network, compact_model
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import FindingKeywords, intervention_warnings, read_findings
from bnframe.inference.hybrid import dispatcher_for
from bnframe.kinds.twins import twin_network
from bnframe.querying.results import answer_for


def counterfactual_answer(
    network: Network,
    dispatcher: Dispatcher,
    positions: Mapping[str, int],
    findings: FindingKeywords,
    joint: bool,
) -> Answer:
    """The targets' posteriors had `do` been done, if the other findings are what happened."""
    if is_diagram(network.kinds):
        raise DeclinedError(
            "a counterfactual needs to know how each decision was taken; ask it of the network "
            "from `decide().network`, which follows the best policy"
        )
    others: dict[str, Any] = dict(findings)
    action = read_findings(network, do=others.pop("do", None))
    if not action.do:
        raise QueryError("a counterfactual needs `do`, for what might have been done")
    facts = read_findings(network, **others)

    model, twins = twin_network(
        compact_model(network), action.do, positions.values(), facts.evidence, facts.keywords
    )
    for warning in intervention_warnings(network, action):
        warn(warning)
    targets = {name: twins.get(position, position) for name, position in positions.items()}
    of_twins = dispatcher_for(model, dispatcher.backend, dispatcher.settings)
    return answer_for(network, of_twins, targets, facts, joint)
