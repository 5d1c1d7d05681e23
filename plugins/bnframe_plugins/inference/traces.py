"""What the traces of several backends share: cells with names, and the stages of Pearl's messages.

`junction_tree_trace.py` and `sampling_trace.py` have the stages of the other methods.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from bnframe.plugin import Array, Model, Query, Trace
from bnframe_plugins.inference.factors import distribution
from bnframe_plugins.inference.messages import Messages, Region, rescale

MAX_COLUMNS = 12  # for variables, in one table
LOG_SMALLEST = -690.0  # Below this logarithm, a number would soon round to 0.


def by_state(trace: Trace, variable: int, values: Array) -> dict[str, float]:
    """A cell with a number for each state of a variable."""
    return {trace.state(variable, state): value for state, value in enumerate(values.tolist())}


def assignment(trace: Trace, model: Model, states: Mapping[int, Any]) -> dict[str, str]:
    """A cell with a state for each of some variables."""
    return {model.names[each]: trace.state(each, int(state)) for each, state in states.items()}


def names_of(model: Model, variables: Iterable[int]) -> list[str]:
    """A cell with the names of some variables, in the network's order."""
    return [model.names[variable] for variable in sorted(variables)]


def add_relevant_part(trace: Trace, model: Model, query: Query) -> None:
    """Add the stage that lists the variables that matter, and their findings."""
    needed, targets = model.ancestors(query.variables), set(query.targets)

    def role(variable: int) -> Any:
        if variable in query.evidence:
            return f"observed as {trace.state(variable, query.evidence[variable])}"
        if variable in query.numbers:
            return f"observed as {query.numbers[variable]:g}"
        return "target" if variable in targets else ""

    def likelihood(variable: int) -> list[Any]:
        if variable in query.likelihood:
            return [by_state(trace, variable, query.likelihood[variable])]
        return [""] if query.likelihood else []

    trace.add(
        "The variables that matter",
        "These are the targets, the findings and their ancestors. Any others are barren: they sum "
        "to 1, and are left out.",
        ["variable", "parents", "role", *(["likelihood"] if query.likelihood else [])],
        (
            [model.names[each], names_of(model, model.parents[each]), role(each), *likelihood(each)]
            for each in needed
        ),
    )


def _has_dropped_arcs(region: Region) -> bool:
    """Whether any arc carries no message, because its parent's state is known."""
    all_parents = region.model.parents
    return any(len(kept) < len(all_parents[child]) for child, kept in region.parents.items())


def add_messages(trace: Trace, messages: Messages, how: str) -> None:
    """Add the stages of the messages, and of the targets' beliefs. `how` says how they went."""
    region, model = messages.region, messages.region.model
    text = (
        f"{how} A π message goes down an arc and a λ message up it, and both are about the "
        "parent's states. A message may be scaled by any constant, and here each π sums to 1."
    )
    if _has_dropped_arcs(region):
        text += " An observed variable sends no π, since it just selects its children's rows."

    def message_rows() -> Iterator[list[Any]]:
        for (sender, receiver), message in messages.sent.items():
            is_downward = sender in region.parents[receiver]
            about = sender if is_downward else receiver
            values = distribution(message[0]) if is_downward else _plain_or_scaled(message[0])
            ends = [model.names[each] for each in (sender, receiver, about)]
            yield ["π" if is_downward else "λ", *ends, by_state(trace, about, values)]

    def belief_rows() -> Iterator[list[Any]]:
        for target in region.query.targets:
            causal = distribution(messages.causal(target)[0])
            diagnostic = _plain_or_scaled(messages.diagnostic(target)[0])
            belief = distribution(messages.belief(target)[0])
            for state, figures in enumerate(zip(causal, diagnostic, belief)):
                yield [model.names[target], trace.state(target, state), *figures]

    trace.add("The messages", text, ["message", "from", "to", "about", "values"], message_rows())
    trace.add(
        "The beliefs",
        "π(x) is the variable's table, summed over its parents with their messages as weights. "
        "λ(x) is the product of its children's messages and any likelihood. The belief is π(x) "
        "λ(x), scaled to sum to 1.",
        ["variable", "state", "π(x)", "λ(x)", "belief"],
        belief_rows(),
    )


def as_in_textbooks(messages: Messages) -> Messages:
    """A polytree's messages, sent again with each π summing to 1 and no λ scaled at all.

    The backend scales every message by its largest entry, which would hide the tables' numbers.
    """
    region, again = messages.region, Messages(messages.region)
    # A variable's messages of one pass were sent together, and that takes linear time.
    batches: list[tuple[int, set[int]]] = []
    for sender, receiver in messages.sent:
        if not batches or batches[-1][0] != sender:
            batches.append((sender, set()))
        batches[-1][1].add(receiver)
    for sender, receivers in batches:
        for receiver, message in list(again.outgoing(sender, receivers)):
            is_downward = sender in region.parents[receiver]
            scale = np.logaddexp.reduce(message, axis=None) if is_downward else 0
            again.sent[sender, receiver] = message - scale
    return again


def weight_cells(log_weights: Array) -> tuple[str, Array]:
    """A heading and the weights or, if some are too small to be numbers, their logarithms."""
    if ((log_weights < LOG_SMALLEST) & np.isfinite(log_weights)).any():
        return "log weight", log_weights
    return "weight", np.exp(log_weights)


def _plain_or_scaled(logs: Array) -> Array:
    """The numbers of a message, which are divided by the largest if that is too small to show."""
    return np.exp(rescale(logs)[0] if logs.max() < LOG_SMALLEST else logs)
