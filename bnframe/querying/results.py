"""Turns posteriors, which are in integers, into the answers and explanations that users get.

In every function, the targets come as a mapping from their names to their positions.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from bnframe.core.answers import Answer, Explanation
from bnframe.core.errors import QueryError, warn
from bnframe.core.network import Network, positions_of
from bnframe.core.traces import Trace
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings, intervention_warnings
from bnframe.inference.posterior import Posterior


def answer_for(
    network: Network,
    dispatcher: Dispatcher,
    positions: Mapping[str, int],
    known: Findings,
    joint: bool,
    exactly: bool = False,
    trace: Trace | None = None,
) -> Answer:
    """The posterior of each target and, with `joint`, of all together. It issues any warnings.

    With `exactly`, `auto` declines where it would sample.
    """
    if joint:
        _check_are_discrete(network, positions, "a joint posterior")
    posterior = Posterior(network, dispatcher, known)
    beliefs, prepared = posterior.marginals(positions.values(), exactly, trace)
    together, backend = _joint(posterior, positions) if joint else (None, prepared.name)

    if known.do:
        warnings = [*intervention_warnings(network, known), *beliefs.warnings]
        beliefs = replace(beliefs, warnings=warnings)
    for warning in beliefs.warnings:
        warn(warning)
    log_evidence = beliefs.log_evidence + posterior.log_scale
    observed, exact = posterior.observed, prepared.exact
    answer = Answer(network, positions, observed, beliefs, log_evidence, backend, exact, together)
    if trace is not None:
        answer.trace = trace.stages
    return answer


def explanations_for(
    posterior: Posterior, positions: Mapping[str, int], top: int
) -> list[Explanation]:
    """The likeliest joint states of the targets or, with none, of all unobserved discrete ones."""
    network = posterior.network
    positions = positions or _unobserved_discrete(posterior)
    _check_are_discrete(network, positions, "a most probable explanation")
    best = posterior.mpe(positions.values(), top)
    log_evidence = posterior.exact_marginals((), purpose="mpe").log_evidence

    unobserved = posterior.query(positions.values()).targets
    explanations = []
    for found in best:
        states = posterior.evidence | dict(zip(unobserved, found.states))
        by_name = {name: network[name].states[states[v]] for name, v in positions.items()}
        probability = min(math.exp(found.log_joint - log_evidence), 1.0)
        log_joint = found.log_joint + posterior.log_scale
        explanations.append(Explanation(by_name, log_joint, probability))
    return explanations


def _unobserved_discrete(posterior: Posterior) -> dict[str, int]:
    network = posterior.network
    if network and all(variable.continuous for variable in network.values()):
        raise QueryError(
            "a most probable explanation is for discrete variables, and this network has "
            "none; use a plain query, whose means are the likeliest values of Gaussians"
        )
    positions = {}
    for name, position in positions_of(network).items():
        if position not in posterior.observed and not network[name].continuous:
            positions[name] = position
    return positions


def _check_are_discrete(network: Network, targets: Iterable[str], what: str) -> None:
    for name in targets:
        if network[name].continuous:
            raise QueryError(
                f"{what} is for discrete variables, and {name} is continuous; name only discrete "
                "ones, or use a plain query for its posterior"
            )


def _joint(
    posterior: Posterior, targets: Mapping[str, int]
) -> tuple[dict[tuple[str, ...], float], str]:
    """The joint posterior by names of states. An observed target has only its observed state."""
    table, backend = posterior.joint(targets.values())
    axes = []
    for name, position in targets.items():
        states = posterior.network[name].states
        is_observed = position in posterior.evidence
        axes.append([states[posterior.evidence[position]]] if is_observed else states)
    return dict(zip(itertools.product(*axes), table.ravel().tolist())), backend
