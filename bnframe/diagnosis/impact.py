"""Why a posterior moved: each finding's effect, found by leaving it out (Suermondt, 1992)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bnframe.core.errors import QueryError, listing
from bnframe.core.network import Network
from bnframe.core.variables import Variable
from bnframe.diagnosis.posteriors import Posteriors, check_unobserved
from bnframe.diagnosis.separation import reachable
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.inference.posterior import Posterior

_NEGLIGIBLE = 1e-12
_CONFLICT = math.log(2)  # a smaller positive measure is common among findings that agree


@dataclass(frozen=True)
class Impact:
    """What one finding adds to all the others.

    `change` is the total variation distance from the posterior `without` it, and `towards` the
    state that it favours most. An irrelevant finding is d-separated from the target by the others.
    If the others are impossible without an intervention, its `change` is None and `without` empty.
    """

    variable: str
    finding: str
    change: float | None
    towards: str | None
    relevant: bool
    without: Mapping[str, float]


@dataclass(frozen=True)
class Account:
    """A posterior explained, with the largest impact first.

    `prior` is the distribution with no finding and no intervention. `conflict` is
    log(∏ P(finding) / P(findings)) (Jensen, Chamberlain, Nordahl and Jensen, 1991): it is
    positive if the findings are less likely together than apart.
    """

    target: str
    prior: Mapping[str, float]
    posterior: Mapping[str, float]
    impacts: Sequence[Impact]
    conflict: float
    exact: bool
    sentences: Sequence[str]


def explain(network: Network, dispatcher: Dispatcher, target: int, case: Findings) -> Account:
    """Explain the target's posterior."""
    situate = partial(Posterior, network, dispatcher)
    situation, ask = situate(case), Posteriors()
    check_unobserved(situation, target)
    variables = list(situation.network.values())

    def distribution(given: Posterior) -> dict[str, float]:
        return dict(zip(variables[target].states, ask(given, [target]).marginals[target].tolist()))

    posterior = distribution(situation)
    prior = distribution(situate(case.without(case.keywords)))
    visits = reachable(situation.dispatcher.model, target, situation.evidence, situation.likelihood)
    connected = {variable for variable, _ in visits}

    impacts = []
    for position, kind in case.keywords.items():
        without = posterior
        if position in connected or kind == "do":  # to leave out an intervention restores arcs
            try:
                without = distribution(situate(case.without([position])))
            except QueryError:
                without = {}
        finding = _described(variables[position], position, case)
        name = variables[position].name
        impacts.append(_impact(name, finding, posterior, without, position in connected))
    impacts.sort(key=_rank)

    conflict = _conflict(situate, case, ask)
    name = variables[target].name
    sentences = [*_movement(name, prior, posterior, impacts), *_agreement(conflict)]
    return Account(name, prior, posterior, impacts, conflict or 0.0, ask.exact, sentences)


def _described(variable: Variable, position: int, case: Findings) -> str:
    if position in case.evidence:
        return f"{variable.name}={variable.states[case.evidence[position]]}"
    if position in case.do:
        return f"do({variable.name}={variable.states[case.do[position]]})"
    return (
        f"the {'fixed distribution' if position in case.fixed else 'likelihood'} of {variable.name}"
    )


def _impact(
    variable: str,
    finding: str,
    posterior: Mapping[str, float],
    without: Mapping[str, float],
    connected: bool,
) -> Impact:
    if not without:
        return Impact(variable, finding, None, None, True, {})
    rises = {state: posterior[state] - without[state] for state in posterior}
    change = sum(map(abs, rises.values())) / 2
    towards = max(rises, key=rises.__getitem__) if change > _NEGLIGIBLE else None
    return Impact(variable, finding, change, towards, connected or bool(towards), dict(without))


def _rank(impact: Impact) -> tuple[float, bool]:
    change = math.inf if impact.change is None else round(impact.change, 12)
    return -change, not impact.relevant


def _conflict(
    situate: Callable[[Findings], Posterior], case: Findings, ask: Posteriors
) -> float | None:
    """The conflict among the observations, under any interventions. One alone has none.

    Fixed distributions are not events, and so have no part in it.
    """
    observed = [*case.evidence, *case.likelihood]
    if len(observed) < 2:
        return None
    before = ask(situate(case.without([*observed, *case.fixed])), observed)
    together = ask(situate(case.without(case.fixed)), []).log_evidence - before.log_evidence
    apart = [before.marginals[variable][state] for variable, state in case.evidence.items()]
    apart += [before.marginals[variable] @ weights for variable, weights in case.likelihood.items()]
    return math.fsum(math.log(max(p, 1e-308)) for p in apart) - together


def _movement(
    target: str,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    impacts: Sequence[Impact],
) -> Iterator[str]:
    if not impacts:
        yield f"There are no findings, so {target} is at its prior."
        return
    state = max(posterior, key=lambda state: posterior[state] - prior[state])
    if posterior[state] - prior[state] > _NEGLIGIBLE:
        rise = f"from {prior[state]:.3g} to {posterior[state]:.3g}"
        yield f"The findings raise P({target}={state}) {rise}."
    else:
        yield f"The findings leave P({target}={state}) at its prior, {prior[state]:.3g}."
    for impact in impacts:
        if impact.change is None:
            yield f"Without {impact.finding}, the other findings would be impossible."
    moving = [impact for impact in impacts if impact.towards]
    if moving:
        finding, without = moving[0].finding, moving[0].without[state]
        yield f"Most telling is {finding}: without it, that would be {without:.3g}."
    against = [i.finding for i in moving if i.without[state] > posterior[state] + _NEGLIGIBLE]
    if against:
        yield f"Against {target}={state}: {listing(against, 4)}."
    if irrelevant := [impact.finding for impact in impacts if not impact.relevant]:
        yield f"Irrelevant, given the other findings: {listing(irrelevant, 4)}."


def _agreement(conflict: float | None) -> Iterator[str]:
    if conflict is None:
        return
    if conflict <= _CONFLICT:
        yield "The findings do not conflict."
        return
    ratio = f"{math.exp(conflict):,.1f}" if conflict < 20 else f"10^{conflict / math.log(10):.0f}"
    yield (
        f"The findings conflict: together they are {ratio} times less likely than if they "
        "were unrelated, so one may be wrong or the case rare."
    )
