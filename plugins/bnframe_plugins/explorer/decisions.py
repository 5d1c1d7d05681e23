"""What the page shows of an influence diagram: expected utilities, and a decision's policy."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any

from bnframe import Answer, BnframeWarning, Engine, Network, QueryError
from bnframe_plugins.explorer.tables import MAX_ROWS


def names_of_kind(network: Network, kind: str) -> set[str]:
    """The variables that have one kind."""
    if kind not in network.kinds:
        return set()
    return {name for name in network if network.distribution(name).kind == kind}


def utilities(engine: Engine, answer: Answer, findings: Any) -> dict[str, Any] | None:
    """The `total` expected utility and that of each first decision's `options`, if there is any."""
    names = names_of_kind(engine.network, "utility")
    if not names:
        return None
    try:
        by_decision = engine.decide(**findings).options
    except QueryError as error:  # The beliefs stand, but it is too late to compare the options.
        warnings.warn(str(error), BnframeWarning, stacklevel=2)
        by_decision = {}
    options = [_options(decision, each, answer[decision]) for decision, each in by_decision.items()]
    return {"total": math.fsum(answer[name].mean for name in names), "options": options}


def policy_for_page(engine: Engine, decision: str, findings: Any) -> dict[str, Any]:
    """A decision's policy under some findings, in the form of `table_for_page`."""
    situations = engine.decide(**findings).policy.get(decision)
    if situations is None:
        return {"title": "Policy", "note": f"{decision} has been taken.", "rows": []}
    rows = []
    for situation in situations[:MAX_ROWS]:
        given = ", ".join(f"{name}={state}" for name, state in situation.given.items())
        chance = f"{situation.probability:.3g}" if situation.choice else ""
        rows.append([given or "always", situation.verdict, chance])
    head = ["if", "choose", "chance"]
    return {"title": "Policy", "head": head, "rows": rows, "more": len(situations) - len(rows)}


def _options(
    decision: str, by_option: Mapping[str, float], beliefs: Mapping[str, float]
) -> dict[str, Any]:
    return {
        "decision": decision,
        # JSON has no -inf, which is what an option that is barred has.
        "utilities": [each if each > -math.inf else None for each in by_option.values()],
        "isBest": [math.isclose(belief, 1) for belief in beliefs.values()],
    }
