"""Why a posterior moved: each finding's effect, found by leaving it out (Suermondt, 1992)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bnframe.core.errors import QueryError, listing
from bnframe.core.network import Network
from bnframe.core.variables import Variable
from bnframe.diagnosis.estimates import ExactnessTracker
from bnframe.diagnosis.separation import active_paths
from bnframe.diagnosis.targets import check_unobserved
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.inference.posterior import Posterior

_NEGLIGIBLE = 1e-12  # a change in a probability that may be only rounding
_LEAST_CONFLICT = math.log(2)  # a smaller positive measure is common among findings that agree
_SMALLEST_PROBABILITY = 1e-308  # stands in for 0, which has no logarithm
_FINDINGS_NAMED = 4  # in one sentence


@dataclass(frozen=True)
class Impact:
    """What one finding adds to all the others.

    Attributes:
        variable: The variable that the finding is about.
        finding: The finding as text, such as "Alarm=yes" or "do(Alarm=yes)".
        change: The total variation distance between the target's posteriors with and without
            it. It is None for an intervention without which the other findings are impossible.
        towards: The state of the target that it favours most, or None if it changes nothing.
        relevant: False if the other findings d-separate it from the target.
        without: The target's posterior without it, which is empty if `change` is None.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> [impact] = engine.explain("Burglary", evidence={"Alarm": "yes"}).impacts
        >>> impact.finding, round(impact.change, 3), impact.towards
        ('Alarm=yes', 0.373, 'yes')
    """

    variable: str
    finding: str
    change: float | None
    towards: str | None
    relevant: bool
    without: Mapping[str, float]


@dataclass(frozen=True)
class Account:
    """A posterior explained, as `Engine.explain` returns it.

    Attributes:
        target: The variable whose posterior it is.
        prior: Its distribution with no finding and no intervention.
        posterior: Its distribution given all the findings.
        impacts: An `Impact` for each finding, the largest first.
        conflict: log(∏ P(finding) / P(findings)) (Jensen, Chamberlain, Nordahl and Jensen,
            1991). It is positive if the findings are less likely together than apart.
        exact: False if any of these figures is an estimate.
        sentences: A summary in words.

    Example:
        >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
        >>> account = engine.explain("Burglary", evidence={"Alarm": "yes"})
        >>> round(account.prior["yes"], 3), round(account.posterior["yes"], 3)
        (0.001, 0.374)
    """

    target: str
    prior: Mapping[str, float]
    posterior: Mapping[str, float]
    impacts: Sequence[Impact]
    conflict: float
    exact: bool
    sentences: Sequence[str]


def explain(network: Network, dispatcher: Dispatcher, target: int, findings: Findings) -> Account:
    """Explain the target's posterior under some findings, with a query for each of them."""
    variables = list(network.values())
    tracker = ExactnessTracker()

    def target_distribution(conditioned: Posterior) -> dict[str, float]:
        marginal = tracker.beliefs(conditioned, [target]).marginals[target]
        return dict(zip(variables[target].states, marginal.tolist()))

    def distribution_without(left_out: Iterable[int]) -> dict[str, float]:
        return target_distribution(Posterior(network, dispatcher, findings.without(left_out)))

    given_all = Posterior(network, dispatcher, findings)
    check_unobserved(given_all, target)
    posterior = target_distribution(given_all)
    prior = distribution_without(findings.keywords)
    model = given_all.dispatcher.model
    visits = active_paths(model, target, given_all.evidence, given_all.likelihood)
    connected = {visit.variable for visit in visits}

    impacts = []
    for position in findings.keywords:
        without = posterior
        # Leaving out an intervention restores arcs, so it can matter even if it is d-separated.
        if position in connected or position in findings.do:
            try:
                without = distribution_without([position])
            except QueryError:
                without = {}
        variable = variables[position]
        text = _finding_text(variable, position, findings)
        impacts.append(_impact(variable.name, text, posterior, without, position in connected))
    impacts.sort(key=_largest_first)

    conflict = _conflict(network, dispatcher, findings, tracker)
    name = variables[target].name
    sentences = _describe_impacts(name, prior, posterior, impacts)
    if conflict is not None:
        sentences.append(_describe_conflict(conflict))
    return Account(name, prior, posterior, impacts, conflict or 0.0, tracker.exact, sentences)


def _finding_text(variable: Variable, position: int, findings: Findings) -> str:
    if position in findings.evidence:
        return f"{variable.name}={variable.states[findings.evidence[position]]}"
    if position in findings.do:
        return f"do({variable.name}={variable.states[findings.do[position]]})"
    if position in findings.fixed:
        return f"the fixed distribution of {variable.name}"
    return f"the likelihood of {variable.name}"


def _impact(
    variable: str,
    finding: str,
    posterior: Mapping[str, float],
    without: Mapping[str, float],
    connected: bool,
) -> Impact:
    if not without:
        return Impact(variable, finding, change=None, towards=None, relevant=True, without={})
    rises = {state: posterior[state] - without[state] for state in posterior}
    change = sum(abs(rise) for rise in rises.values()) / 2
    towards = max(rises, key=lambda state: rises[state]) if change > _NEGLIGIBLE else None
    return Impact(variable, finding, change, towards, connected or bool(towards), dict(without))


def _largest_first(impact: Impact) -> tuple[float, bool]:
    """The sort key. Among changes that are equal but for rounding, irrelevant ones come last."""
    change = math.inf if impact.change is None else round(impact.change, 12)
    return -change, not impact.relevant


def _conflict(
    network: Network, dispatcher: Dispatcher, findings: Findings, tracker: ExactnessTracker
) -> float | None:
    """The conflict among the observations, under any interventions. One alone has none.

    Fixed distributions are not events, and so have no part in it.
    """
    observed = [*findings.evidence, *findings.likelihood]
    if len(observed) < 2:
        return None
    only_interventions = findings.without([*observed, *findings.fixed])
    before = tracker.beliefs(Posterior(network, dispatcher, only_interventions), observed)
    after = tracker.beliefs(Posterior(network, dispatcher, findings.without(findings.fixed)), [])
    log_together = after.log_evidence - before.log_evidence

    each_alone = []
    for variable, state in findings.evidence.items():
        each_alone.append(before.marginals[variable][state])
    for variable, weights in findings.likelihood.items():
        each_alone.append(before.marginals[variable] @ weights)
    log_apart = math.fsum(math.log(max(chance, _SMALLEST_PROBABILITY)) for chance in each_alone)
    return log_apart - log_together


def _describe_impacts(
    target: str,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    impacts: Sequence[Impact],
) -> list[str]:
    """Sentences about the state that rose most, and about the findings for and against it."""
    if not impacts:
        return [f"There are no findings, so {target} is at its prior."]
    state = max(posterior, key=lambda state: posterior[state] - prior[state])
    if posterior[state] - prior[state] > _NEGLIGIBLE:
        rise = f"from {prior[state]:.3g} to {posterior[state]:.3g}"
        sentences = [f"The findings raise P({target}={state}) {rise}."]
    else:
        sentences = [f"The findings leave P({target}={state}) at its prior, {prior[state]:.3g}."]

    for impact in impacts:
        if impact.change is None:
            sentences.append(f"Without {impact.finding}, the other findings would be impossible.")

    effective = [impact for impact in impacts if impact.towards]
    if effective:
        finding, without = effective[0].finding, effective[0].without[state]
        sentences.append(f"Most telling is {finding}: without it, that would be {without:.3g}.")

    against = []
    for impact in effective:
        if impact.without[state] > posterior[state] + _NEGLIGIBLE:
            against.append(impact.finding)
    if against:
        sentences.append(f"Against {target}={state}: {listing(against, _FINDINGS_NAMED)}.")

    irrelevant = [impact.finding for impact in impacts if not impact.relevant]
    if irrelevant:
        named = listing(irrelevant, _FINDINGS_NAMED)
        sentences.append(f"Irrelevant, given the other findings: {named}.")
    return sentences


def _describe_conflict(conflict: float) -> str:
    if conflict <= _LEAST_CONFLICT:
        return "The findings do not conflict."
    ratio = f"{math.exp(conflict):,.1f}" if conflict < 20 else f"10^{conflict / math.log(10):.0f}"
    return (
        f"The findings conflict: together they are {ratio} times less likely than if they "
        "were unrelated, so one may be wrong or the case rare."
    )
