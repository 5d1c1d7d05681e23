"""Reads a question about an effect by its names, with its network or bare graph, and any rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bnframe.causes.questions import Question
from bnframe.core.counts import is_hidden
from bnframe.core.decisions import Utility
from bnframe.core.distributions import is_diagram
from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError, QueryError, listing, note, warn
from bnframe.core.limits import check_memory
from bnframe.core.network import Network
from bnframe.core.queries import Batch
from bnframe.core.slices import DYNAMIC, slice_count, split_step
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.inference.findings import States, finding_items, position_of, read_findings
from bnframe.kinds.diagrams import without_policies
from bnframe.kinds.unrolling import unroll
from bnframe.learning.arcs import Arc
from bnframe.learning.defaults import DEFAULT_SCORE
from bnframe.learning.job import BackendOptions, GraphOptions, Job, LearnerOptions, VariableOptions
from bnframe.learning.observations import Observations
from bnframe.learning.schema import infer_schema
from bnframe.querying.engine import engine_for
from bnframe.rows.coding import column_names
from bnframe.rows.parts import Part
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import LocalRunner


def network_of_arcs(
    arcs: list[Arc],
    parts: Sequence[Part],
    reading: ReadOptions,
    backend: BackendOptions,
) -> Network:
    """A network with these arcs, and the states that the columns show. Its numbers mean nothing."""
    variables = VariableOptions(arcs)
    named = variables.names_in_structure
    header = column_names(parts[0].header()[0], named, parts[0].origin)
    variables = replace(
        variables,
        ignore=[column for column in header if column and column not in named],
        continuous=True,
    )
    learner = LearnerOptions(None, DEFAULT_SCORE, backend.settings)
    schema = infer_schema(
        parts, Job(reading, variables, GraphOptions(), learner, backend), LocalRunner(), quiet=True
    )
    # Only an equation can give a variable with states a parent that is a number.
    return Network(schema.variables, dict.fromkeys(schema.names, Equation("0", quiet=True)))


def read_question(
    network: Network,
    ends: tuple[Any, Any],
    unobserved: list[str],
    evidence: States,
    backend: BackendOptions | None,
) -> tuple[Network, Question]:
    """The question in integers, and its network with no time and no decisions.

    `ends` are the cause and the outcome. There is no `backend` for an estimate from rows.
    """
    cause, outcome = ends
    if isinstance(cause, list | tuple | set) or isinstance(outcome, list | tuple | set):
        raise QueryError("an effect has one cause and one outcome; a query with `do` sets several")
    if DYNAMIC in network.kinds and backend is None:
        raise DeclinedError(
            "an estimate from `data` needs independent rows, which the steps of a dynamic network "
            "are not; learn the network from them, and ask it without `data`"
        )
    if DYNAMIC in network.kinds:
        seen = [name for name, _ in finding_items(evidence, "evidence", network)]
        steps = slice_count(map(str, [cause, outcome, *seen]))
        network = unroll(network, max(steps, slice_count(network)))
        every_step = [name for name in network if split_step(name)[0] in unobserved]
        processes = {split_step(name)[0] for name in every_step}
        unobserved = [*every_step, *(name for name in unobserved if name not in processes)]
    if is_diagram(network.kinds):
        network = _without_decisions(network, ends, backend)
    hidden = frozenset(position_of(network, name) for name in unobserved)
    positions = position_of(network, cause), position_of(network, outcome)
    return network, Question(*positions, read_findings(network, evidence=evidence), hidden)


def _without_decisions(
    diagram: Network, ends: tuple[Any, Any], backend: BackendOptions | None
) -> Network:
    """The graph of the rows or, for the diagram's own numbers, the network of its best policy."""
    for name in map(str, ends):
        if isinstance(diagram.distribution(name), Utility):
            raise DeclinedError(
                f"{name} is a utility; decide compares a decision's options, and a query with "
                "`do` gives a utility's mean"
            )
    if backend is None:
        return without_policies(diagram, remembering=True)
    strategy = engine_for(diagram, AUTO, Settings(*backend.settings.core), 1).decide()
    note("each decision that is not set follows the best policy for no findings")
    return strategy.network


def with_hidden_variables(question: Question, network: Network) -> Question:
    """The question, in which whatever was hidden when the network was learnt is unobserved."""
    names = list(network)
    hidden = {each for each, name in enumerate(names) if is_hidden(network[name])}
    named = hidden & {question.cause, question.outcome, *question.evidence}
    if named:
        warn(
            f"{listing(names[each] for each in sorted(named))} was hidden in learning, so the rows "
            "may fit other numbers for it as well as these"
        )
    others = sorted(hidden - named - question.unobserved)
    if others:
        note(
            f"{listing(names[each] for each in others)} was hidden in learning: taken as unobserved"
        )
    return replace(question, unobserved=question.unobserved.union(others))


def with_rows(question: Question, observations: Observations) -> tuple[Question, Batch]:
    """The question, in which whatever no row has is unobserved; and all the rows."""
    dataset = observations.dataset
    absent = [each for each in observations.unobserved if each not in question.unobserved]
    observations.note_unobserved(absent)
    needed = 16 * len(dataset) * len(dataset.names)
    check_memory("holding the rows", needed, dataset.backend.settings.max_memory)
    question = replace(question, unobserved=question.unobserved.union(absent))
    return question, dataset.sample(len(dataset), 0)


def check_question(question: Question, network: Network, has_rows: bool) -> None:
    names = list(network)
    named = [question.cause, question.outcome, *question.evidence]
    if len(set(named)) < len(named):
        raise QueryError("the cause and the outcome must differ, and neither may have a finding")
    for variable in named:
        if variable in question.unobserved:
            raise QueryError(
                f"{names[variable]} is unobserved, so no observation can tell about it as a cause, "
                "an outcome or a finding"
            )
    if question.findings.conditions and (question.unobserved or has_rows):
        name = names[min(question.findings.conditions)]
        raise QueryError(f"with `unobserved` or `data`, the finding on {name} must be one state")
