"""Answers a query with its workings."""

from __future__ import annotations

from collections.abc import Mapping

from bnframe.core.answers import Answer
from bnframe.core.errors import listing
from bnframe.core.network import Network
from bnframe.core.traces import Trace
from bnframe.inference.backends import AUTO, configure_backends, not_offered, offering
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import FindingKeywords, Findings, read_findings
from bnframe.querying.dispatchers import dispatcher_of
from bnframe.querying.results import answer_for


def answer_with_trace(
    network: Network, shared: Dispatcher, positions: Mapping[str, int], findings: FindingKeywords
) -> Answer:
    """The targets' posteriors, with the stages by which they were found.

    Nothing that an engine has prepared is used, so that the trace shows all the work.
    """
    backend, settings = shared.backend, shared.settings
    if backend != AUTO and not offering(configure_backends(backend, settings), "trace"):
        raise not_offered(backend, "trace")
    dispatcher = dispatcher_of(network, backend, settings, queries=1)
    known = read_findings(network, **findings)
    dispatcher.note_policy(known)

    trace = Trace([variable.states for variable in network.values()])
    _add_changes_to_network(trace, network, known)
    return answer_for(network, dispatcher, positions, known, joint=False, trace=trace)


def _add_changes_to_network(trace: Trace, network: Network, known: Findings) -> None:
    """Say how the network and the findings that the backend gets differ from the user's."""
    names, sentences = list(network), []
    if "decision" in network.kinds:
        sentences.append("Each open decision was given its best policy as a table.")
    if "utility" in network.kinds:
        sentences.append("Each utility became a number that its parents fix.")
    if known.do:
        sentences.append(
            f"The arcs into {listing(names[each] for each in known.do)} were cut. What was set is "
            "then observed, and a variable with states gets a uniform table, which scales every "
            "weight alike."
        )
    if known.likelihood:
        sentences.append("Each likelihood was scaled so that its largest weight is 1.")
    if known.fixed:
        sentences.append(
            "Iterative proportional fitting found likelihoods that give "
            f"{listing(names[each] for each in known.fixed)} the posteriors that were fixed."
        )
    if sentences:
        trace.add("The question", " ".join(sentences))
