"""Why a variable moved and what to test next, as the side panel shows them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from bnframe import Engine

_MAX_TESTS = 8


def why_for_page(engine: Engine, target: str, findings: Any) -> dict[str, Any]:
    """The `sentences` and the `impacts` of an explanation, and the best `tests`."""
    account = engine.explain(target, **findings)
    tests = engine.next_test(target, **findings)
    continuous = engine.network[target].continuous
    describe = _with_shifts if continuous else _with_rise
    return {
        "continuous": continuous,
        "sentences": list(account.sentences),
        "impacts": [describe(impact, account.posterior) for impact in account.impacts],
        "tests": [test.to_dict() for test in tests[:_MAX_TESTS] if test.bits],
    }


def _with_rise(impact: Any, posterior: Mapping[str, float]) -> dict[str, Any]:
    """An impact, with how far it raised the state that it favours."""
    state = impact.towards
    rise = impact.change if state is None else posterior[state] - impact.without[state]
    return {**impact.to_dict(), "rise": rise}


def _with_shifts(impact: Any, posterior: Mapping[str, float]) -> dict[str, Any]:
    """An impact on a continuous target, with how far it moved the mean and the sd."""
    shifts = {}
    for key, without in impact.without.items():
        is_rounding = math.isclose(
            posterior[key], without, abs_tol=1e-12 * posterior["sd"], rel_tol=1e-14
        )
        shifts[key] = 0 if is_rounding else posterior[key] - without
    return {**impact.to_dict(), "shifts": shifts}
