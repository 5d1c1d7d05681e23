"""Why a posterior moved: each finding's effect, found by leaving it out (Suermondt, 1992)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bnframe.diagnosis.posteriors import Posteriors, check_unobserved
from bnframe.diagnosis.separation import reachable
from bnframe.errors import listing
from bnframe.inference.findings import Findings
from bnframe.inference.situation import Situation

_NEGLIGIBLE = 1e-12
_CONFLICT = math.log(2)  # a smaller positive measure is common among findings that agree


@dataclass(frozen=True)
class Impact:
    """What one finding adds to all the others.

    `change` is the total variation distance from the posterior `without` it, and `towards` the
    state that it favours most. An irrelevant finding is d-separated from the target by the others.
    """

    variable: str
    finding: str
    change: float
    towards: str | None
    relevant: bool
    without: Mapping[str, float]


@dataclass(frozen=True)
class Account:
    """A posterior explained, with the largest impact first.

    `conflict` is log(∏ P(finding) / P(findings)) (Jensen, Chamberlain, Nordahl and Jensen, 1991):
    it is positive if the findings are less likely together than apart.
    """

    target: str
    prior: Mapping[str, float]
    posterior: Mapping[str, float]
    impacts: Sequence[Impact]
    conflict: float
    exact: bool
    sentences: Sequence[str]


def account(situate: Callable[[Findings], Situation], target: int, findings: Findings) -> Account:
    situation, ask = situate(findings), Posteriors()
    check_unobserved(situation, target)
    model = situation.reasoner.model
    case = situation.case
    network = situation.network
    name = model.names[target]
    given: dict[str, Any] = {kind: own for kind, own in findings.items() if own}
    states = network[name].states
    position = {n: v for v, n in enumerate(model.names)}
    beliefs = ask(situation, [target])
    posterior = beliefs.marginals[target]
    connected = {v for v, _ in reachable(model, target, case.evidence, case.likelihood)}

    impacts = []
    for kind, variable in ((kind, variable) for kind, own in given.items() for variable in own):
        without, relevant = posterior, position[variable] in connected
        if relevant or kind == "do":  # to leave out an intervention also restores arcs
            others: Any = given | {kind: {n: x for n, x in given[kind].items() if n != variable}}
            without = ask(situate(others), [target]).marginals[target]
        change = float(abs(posterior - without).sum() / 2)
        towards = states[int((posterior - without).argmax())] if change > _NEGLIGIBLE else None
        text = f"the {kind} {'distribution ' * (kind == 'fixed')}of {variable}"
        if position[variable] in case.evidence:
            text = f"{variable}={network[variable].states[case.evidence[position[variable]]]}"
        text = f"do({text})" if kind == "do" else text
        named = dict(zip(states, without.tolist()))
        impacts.append(Impact(variable, text, change, towards, relevant or bool(towards), named))
    impacts.sort(key=lambda impact: (-round(impact.change, 12), not impact.relevant))

    observed = [position[n] for kind in ("evidence", "likelihood") for n in given.get(kind, ())]
    before = ask(situate({"do": given.get("do")}), dict.fromkeys([target, *observed]))
    apart = [
        before.marginals[v][case.evidence[v]]
        if v in case.evidence
        else before.marginals[v] @ case.likelihood[v]
        for v in observed
    ]
    if given.get("fixed"):  # which are no events, and so have no part in a conflict
        unfixed: Any = given | {"fixed": None}
        beliefs = ask(situate(unfixed), [])
    together = beliefs.log_evidence - before.log_evidence
    conflict = (
        math.fsum(math.log(max(p, 1e-308)) for p in apart) - together if len(apart) > 1 else 0.0
    )
    prior, after = (dict(zip(states, p.tolist())) for p in (before.marginals[target], posterior))
    sentences = list(_sentences(name, prior, after, impacts, conflict if len(apart) > 1 else None))
    return Account(name, prior, after, impacts, conflict, ask.exact, sentences)


def _sentences(
    target: str,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    impacts: Sequence[Impact],
    conflict: float | None,
) -> Iterator[str]:
    state = max(posterior, key=lambda state: posterior[state] - prior[state])
    if not impacts:
        yield f"There are no findings, so {target} is at its prior."
        return
    if posterior[state] - prior[state] > _NEGLIGIBLE:
        rise = f"from {prior[state]:.3g} to {posterior[state]:.3g}"
        yield f"The findings raise P({target}={state}) {rise}."
    else:
        yield f"The observations leave {target} where it was."
    moving = [impact for impact in impacts if impact.towards]
    if moving:
        finding, without = moving[0].finding, moving[0].without[state]
        yield f"Most telling is {finding}: without it, that would be {without:.3g}."
    against = [i.finding for i in moving if i.without[state] > posterior[state] + _NEGLIGIBLE]
    if against:
        yield f"Against {target}={state}: {listing(against, 4)}."
    if irrelevant := [impact.finding for impact in impacts if not impact.relevant]:
        yield f"Irrelevant, given the other findings: {listing(irrelevant, 4)}."
    if conflict is not None and conflict > _CONFLICT:
        ratio = (
            f"{math.exp(conflict):,.1f}" if conflict < 20 else f"10^{conflict / math.log(10):.0f}"
        )
        yield (
            f"The findings conflict: together they are {ratio} times less likely than if they "
            "were unrelated, so one may be wrong or the case rare."
        )
    elif conflict is not None:
        yield "The findings do not conflict."
