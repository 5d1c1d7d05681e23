"""Finds, in impossible evidence, a minimal set of findings that cannot hold together."""

from __future__ import annotations

from collections.abc import Callable, Collection

from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError, listing
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.core.values import text_of
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO, takes_any_graph
from bnframe.inference.conditions import describe
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.hybrid import HybridDispatcher, dispatcher_for


def impossible_evidence(
    network: Network, dispatcher: Dispatcher, query: Query, intervened: Collection[int]
) -> ImpossibleEvidenceError:
    """The error for a query whose findings are impossible, which names those at fault."""
    # The search asks about subsets of the findings, which other backends might decline.
    shared = None if isinstance(dispatcher, HybridDispatcher) else dispatcher.shared()
    if not (shared and shared.entry.built_in and takes_any_graph(shared.capabilities)):
        settings = Settings(max_memory=dispatcher.settings.max_memory)
        dispatcher = dispatcher_for(dispatcher.model, AUTO, settings)

    def impossible(variables: list[int]) -> bool:
        evidence = {v: query.evidence[v] for v in variables if v in query.evidence}
        likelihood = {v: query.likelihood[v] for v in variables if v in query.likelihood}
        numbers = {v: query.numbers[v] for v in variables if v in query.numbers}
        try:
            dispatcher.run("marginals", Query((), evidence, likelihood, numbers=numbers))
        except ImpossibleEvidenceError:
            return True
        return False

    suspects = [*query.evidence, *query.likelihood, *query.numbers]
    try:
        culprits = _quick_xplain([], suspects, impossible)
    except DeclinedError:
        return ImpossibleEvidenceError()

    names = [dispatcher.model.names[variable] for variable in culprits]
    shown = []
    for variable, name in zip(culprits, names):
        if variable in query.likelihood:
            weights = query.likelihood[variable]
            if set(weights.tolist()) == {0, 1}:
                shown.append(describe(network[name], weights.nonzero()[0]))
            else:
                shown.append(f"the likelihood of {name}")
            continue
        if variable in query.numbers:
            finding = f"{name}={text_of(query.numbers[variable])}"
        else:
            finding = f"{name}={network[name].states[query.evidence[variable]]}"
        shown.append(f"do({finding})" if variable in intervened else finding)
    problem = "has probability 0" if len(shown) == 1 else "cannot hold together"
    message = f"the evidence is impossible: {listing(shown, 30)} {problem}"
    return ImpossibleEvidenceError(message, names)


def _quick_xplain(
    kept: list[int], suspects: list[int], impossible: Callable[[list[int]], bool]
) -> list[int]:
    """A minimal set of suspects that is impossible together with `kept` (QuickXplain).

    The method is Junker's (2004).
    `kept` must be possible alone, and impossible with all the suspects.
    """
    if len(suspects) <= 1:
        return suspects
    first_half = suspects[: len(suspects) // 2]
    second_half = suspects[len(suspects) // 2 :]
    if impossible(kept + first_half):
        return _quick_xplain(kept, first_half, impossible)
    from_second = _quick_xplain(kept + first_half, second_half, impossible)
    if impossible(kept + from_second):
        return from_second
    return _quick_xplain(kept + from_second, first_half, impossible) + from_second
