"""The range of an effect over the networks that a learnt one is equivalent to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnframe.causes.equivalents import other_equivalents, undecided_pattern
from bnframe.causes.formulas import Formula
from bnframe.causes.questions import Identification, Question, identification_of
from bnframe.causes.results import Effect, Figures, Labels, with_differences
from bnframe.core.errors import DeclinedError, listing, reason_of, warn
from bnframe.core.network import Network, compact_model

_REMEDY = "to settle that, learn again with `tiers`, `require` or `intervened`"


def with_doubt(result: Effect, network: Network, question: Question) -> Effect:
    """The result, with a warning and a first sentence if arcs of the cause are undecided."""
    neighbours = undecided_pattern(network).undirected[question.cause]
    if not neighbours:
        return result
    others = listing(name for place, name in enumerate(network) if place in neighbours)
    warn(
        f"the data could not decide the direction of the arcs between {result.cause} and {others}, "
        f"on which the effect may depend; {_REMEDY}"
    )
    sentence = "What follows holds for the directions that the network happens to have."
    return replace(result, sentences=[sentence, *result.sentences])


def with_ranges(
    result: Effect,
    labels: Labels,
    figures: Figures,
    network: Network,
    question: Question,
    in_equivalent: Callable[[Network, Identification], Figures],
) -> Effect:
    """The result with the range of its figures over the equivalent networks, if it has any."""
    pattern = undecided_pattern(network)
    if not pattern.undirected[question.cause]:
        return result
    every = [with_differences(figures, labels.reference)]
    try:
        for other in other_equivalents(network, pattern, question.cause):
            identification = identification_of(question, compact_model(other))
            if not isinstance(identification.formula, Formula):
                raise DeclinedError("the effect is not identifiable if the arcs lead another way")
            every.append(with_differences(in_equivalent(other, identification), labels.reference))
    except DeclinedError as refusal:
        warn(f"there is no range over those directions, since {reason_of(refusal)}")
        return result
    ends = np.stack([np.min(every, axis=0), np.max(every, axis=0)], axis=-1)
    return replace(result, ranges=labels.named(ends))
