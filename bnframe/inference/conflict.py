"""Finds, in impossible evidence, a minimal set of findings that cannot hold together."""

from __future__ import annotations

from collections.abc import Callable, Collection

from bnframe.core.errors import DeclinedError, ImpossibleEvidenceError, listing
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.hooks.options import Settings
from bnframe.inference.choice import AUTO, Choice
from bnframe.inference.reasoner import Reasoner


def impossibility(
    network: Network, reasoner: Reasoner, query: Query, intervened: Collection[int]
) -> ImpossibleEvidenceError:
    """The error for this query's findings, naming those at fault."""
    prepared = reasoner.general()
    if not (prepared and prepared.name in ("clustering", "circuit")):  # others may decline a subset
        settings = Settings(max_memory=reasoner.request.max_memory)
        reasoner = Reasoner(reasoner.model, Choice(AUTO, settings))

    def impossible(variables: list[int]) -> bool:
        evidence = {v: query.evidence[v] for v in variables if v in query.evidence}
        weights = {v: query.likelihood[v] for v in variables if v in query.likelihood}
        try:
            reasoner.ask("marginals", Query((), evidence, weights))
        except ImpossibleEvidenceError:
            return True
        return False

    try:
        culprits = _quick_xplain([], query.variables[len(query.targets) :], impossible)
    except DeclinedError:
        return ImpossibleEvidenceError()
    names = [reasoner.model.names[variable] for variable in culprits]
    shown = []
    for variable, name in zip(culprits, names):
        if variable in query.evidence:
            finding = f"{name}={network[name].states[query.evidence[variable]]}"
            shown.append(f"do({finding})" if variable in intervened else finding)
        else:
            shown.append(f"the likelihood of {name}")
    problem = "has probability 0" if len(shown) == 1 else "cannot hold together"
    return ImpossibleEvidenceError(
        f"the evidence is impossible: {listing(shown, 30)} {problem}", names
    )


def _quick_xplain(
    kept: list[int], suspects: list[int], impossible: Callable[[list[int]], bool]
) -> list[int]:
    """Junker's QuickXplain (2004). `kept` is possible alone, and impossible with all suspects."""
    if len(suspects) <= 1:
        return suspects
    first = suspects[: len(suspects) // 2]
    second = suspects[len(suspects) // 2 :]
    if impossible(kept + first):
        return _quick_xplain(kept, first, impossible)
    late = _quick_xplain(kept + first, second, impossible)
    return late if impossible(kept + late) else _quick_xplain(kept + late, first, impossible) + late
