"""Why a posterior moved: each finding's effect, found by leaving it out (Suermondt, 1992)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bnframe.core.errors import QueryError, listing
from bnframe.core.mixtures import Mixture
from bnframe.core.network import Network
from bnframe.core.results import Result
from bnframe.core.rounding import rounded
from bnframe.core.variables import Variable
from bnframe.diagnosis.disagreement import conflict_among, describe_conflict
from bnframe.diagnosis.estimates import ExactnessTracker
from bnframe.diagnosis.quadrature import on_common_points
from bnframe.diagnosis.retraction import retract_each
from bnframe.diagnosis.separation import active_paths
from bnframe.diagnosis.targets import check_unobserved
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.inference.posterior import Posterior

_NEGLIGIBLE = 1e-12  # a change in a probability that may be only rounding
_NEGLIGIBLE_FOR_NUMBERS = 1e-9  # whose rounding grows with the ratio of the mean to the sd
_LEAST_SHIFT = 0.1  # of a mean, beside the change in the sd, for it to give the direction
_POINTS_IN_A_PANEL = 64  # many, since the integrand has a kink wherever two densities cross
_FINDINGS_NAMED = 4  # in one sentence

_Belief: TypeAlias = Mapping[str, float] | Mixture


@dataclass(frozen=True)
class Impact(Result):
    """What one finding adds to all the others.

    Attributes:
        variable: The variable that the finding is about.
        finding: The finding as text, such as "Alarm=yes" or "do(Alarm=yes)".
        change: The total variation distance between the target's posteriors with and without
            it. It is None for an intervention without which the other findings are impossible.
        towards: The state of the target that it favours most, or None if it changes nothing.
            For a continuous target it is "higher" or "lower", or else "narrower" or "wider" if
            the mean hardly moves.
        relevant: False if the other findings d-separate it from the target. Where the target
            goes by a policy, every finding is relevant.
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
class Account(Result):
    """A posterior explained, as `Engine.explain` returns it.

    Here and in each `Impact`, a continuous target's distribution is given as its `mean` and `sd`.

    Attributes:
        target: The variable whose posterior it is.
        prior: Its distribution with no finding and no intervention.
        posterior: Its distribution given all the findings.
        impacts: An `Impact` for each finding, the largest first.
        conflict: log(∏ P(finding) / P(findings)) (Jensen, Chamberlain, Nordahl and Jensen,
            1991). It is positive if the findings are less likely together than apart. Numbers
            count by their densities, and it is -inf if some of them follow from the others.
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
    """Explain the target's posterior under some findings, by leaving out each of them in turn."""
    variables = list(network.values())
    tracker = ExactnessTracker()

    def target_belief(conditioned: Posterior) -> _Belief:
        beliefs = tracker.beliefs(conditioned, [target])
        if variables[target].continuous:
            return beliefs.mixtures[target]
        return dict(zip(variables[target].states, beliefs.marginals[target].tolist()))

    def belief_without(left_out: Iterable[int]) -> _Belief:
        return target_belief(Posterior(network, dispatcher, findings.without(left_out)))

    given_all = Posterior(network, dispatcher, findings)
    check_unobserved(given_all, target)
    posterior = target_belief(given_all)
    prior = belief_without(findings.keywords)
    model = given_all.dispatcher.model
    visits = active_paths(model, target, given_all.observed, given_all.likelihood)
    connected = {visit.variable for visit in visits}
    # The network that follows a policy has no arcs for the findings that went into choosing it.
    rests_on_policy = not connected.isdisjoint(dispatcher.open_decisions(findings))

    # A fixed distribution and a policy are found anew for the findings that remain, and an
    # intervention takes arcs with it. Where none is in the way, one pass serves many findings.
    retracted = {}
    are_plain = not findings.fixed and not dispatcher.has_decisions
    if are_plain and tracker.exact and isinstance(posterior, Mapping):
        observed = [v for v in (*findings.evidence, *findings.likelihood) if v in connected]
        retracted = retract_each(given_all, target, np.array(list(posterior.values())), observed)

    impacts = []
    for position in findings.keywords:
        name, text = (
            variables[position].name,
            findings.describe(variables[position], position),
        )
        without = posterior
        # Leaving out an intervention restores arcs, so it can matter even if it is d-separated.
        # So can any finding in a diagram, by changing the policy.
        can_matter = position in connected or position in findings.do or dispatcher.has_decisions
        if position in retracted:
            without = dict(zip(variables[target].states, retracted[position].tolist()))
        elif can_matter:
            try:
                without = belief_without([position])
            except QueryError:
                impacts.append(Impact(name, text, None, towards=None, relevant=True, without={}))
                continue
        change, towards = _movement(without, posterior, tracker.exact)
        is_relevant = position in connected or bool(towards) or rests_on_policy
        impacts.append(Impact(name, text, change, towards, is_relevant, _figures(without)))
    impacts.sort(key=_largest_first)

    conflict = conflict_among(network, dispatcher, findings, tracker)
    before, after = _figures(prior), _figures(posterior)
    sentences = _describe_impacts(variables[target], before, after, impacts)
    if conflict is not None:
        sentences.append(describe_conflict(conflict))
    name = variables[target].name
    return Account(name, before, after, impacts, conflict or 0.0, tracker.exact, sentences)


def _figures(belief: _Belief) -> dict[str, float]:
    return {"mean": belief.mean, "sd": belief.sd} if isinstance(belief, Mixture) else dict(belief)


def _movement(before: _Belief, after: _Belief, exact: bool) -> tuple[float, str | None]:
    """The total variation distance between two beliefs, and the way in which it mostly lies."""
    old, new = _figures(before), _figures(after)
    rises = {key: new[key] - old[key] for key in new}
    if not (isinstance(before, Mixture) and isinstance(after, Mixture)):
        change = sum(abs(rise) for rise in rises.values()) / 2
        return change, max(rises, key=lambda state: rises[state]) if change > _NEGLIGIBLE else None

    if before is after:
        return 0.0, None
    first, second = on_common_points([before, after], exact, _POINTS_IN_A_PANEL)
    change = min(float(abs(first - second).sum()) / 2, 1.0)
    if change <= _NEGLIGIBLE_FOR_NUMBERS:
        return change, None
    if abs(rises["mean"]) > _LEAST_SHIFT * abs(rises["sd"]):
        return change, "higher" if rises["mean"] > 0 else "lower"
    return change, "wider" if rises["sd"] > 0 else "narrower"


def _largest_first(impact: Impact) -> tuple[float, bool]:
    """The sort key. Among changes that are equal but for rounding, irrelevant ones come last."""
    change = math.inf if impact.change is None else round(impact.change, 12)
    return -change, not impact.relevant


def _describe_impacts(
    target: Variable,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    impacts: Sequence[Impact],
) -> list[str]:
    """Sentences about how the target moved, and about the findings for and against that."""
    if not impacts:
        return [f"There are no findings, so {target.name} is at its prior."]
    effective = [impact for impact in impacts if impact.towards]
    describe = _describe_number if target.continuous else _describe_states
    overall, *details = describe(target.name, prior, posterior, effective)
    has_moved = any(abs(posterior[key] - prior[key]) > _NEGLIGIBLE for key in prior)
    if has_moved and all(impact.change == 0 for impact in impacts):
        details.append("No one finding decides that: without any one of them, it is the same.")

    sentences = [overall]
    for impact in impacts:
        if impact.change is None:
            sentences.append(f"Without {impact.finding}, the other findings would be impossible.")
    sentences += details
    irrelevant = [impact.finding for impact in impacts if not impact.relevant]
    if irrelevant:
        named = listing(irrelevant, _FINDINGS_NAMED)
        sentences.append(f"Irrelevant, given the other findings: {named}.")
    return sentences


def _describe_states(
    target: str,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    effective: Sequence[Impact],
) -> Iterator[str]:
    """The state that rose most, the most telling finding, and the findings against that state."""
    state = max(posterior, key=lambda state: posterior[state] - prior[state])
    if posterior[state] - prior[state] > _NEGLIGIBLE:
        rise = f"from {prior[state]:.3g} to {posterior[state]:.3g}"
        yield f"The findings raise P({target}={state}) {rise}."
    else:
        yield f"The findings leave P({target}={state}) at its prior, {prior[state]:.3g}."

    if effective:
        finding, without = effective[0].finding, effective[0].without[state]
        yield f"Most telling is {finding}: without it, that would be {without:.3g}."

    against = []
    for impact in effective:
        if impact.without[state] > posterior[state] + _NEGLIGIBLE:
            against.append(impact.finding)
    if against:
        yield f"Against {target}={state}: {listing(against, _FINDINGS_NAMED)}."


def _describe_number(
    target: str,
    prior: Mapping[str, float],
    posterior: Mapping[str, float],
    effective: Sequence[Impact],
) -> Iterator[str]:
    """How the mean and sd moved, the most telling finding, and those that pull the other way."""
    spread = posterior["sd"] or prior["sd"]

    def verb_and_amounts(key: str) -> tuple[str, str]:
        old, new = rounded(prior[key], spread), rounded(posterior[key], spread)
        if old == new:
            return "leave", f"at {old}"
        return "raise" if posterior[key] > prior[key] else "lower", f"from {old} to {new}"

    (mean_verb, means), (sd_verb, sds) = verb_and_amounts("mean"), verb_and_amounts("sd")
    yield f"The findings {mean_verb} the mean of {target} {means}, and {sd_verb} its sd {sds}."

    if effective:
        mean, sd = (rounded(effective[0].without[key], spread) for key in ("mean", "sd"))
        finding = effective[0].finding
        yield f"Most telling is {finding}: without it, the mean would be {mean} and the sd {sd}."

    other_way = {"raise": "lower", "lower": "higher"}.get(mean_verb)
    against = [impact.finding for impact in effective if impact.towards == other_way]
    if against:
        yield f"Pulling {target} {other_way}: {listing(against, _FINDINGS_NAMED)}."
