"""Fits the chance variables of an influence diagram, since no learner meets its other kinds.

The rows record what was decided. So during learning each decision is a chance variable with the
same parents, and the utilities are left out. Both are put back afterwards, as they were.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.distributions import DIAGRAM_KINDS, is_diagram
from bnframe.core.errors import OptionError
from bnframe.core.network import Network
from bnframe.learning.job import Job
from bnframe.learning.results import Learnt


def without_decisions(job: Job) -> Job:
    """The job with only chance variables in its structure."""
    diagram = job.variables.network
    if diagram is None or not is_diagram(diagram.kinds):
        return job
    if job.learns_structure:
        raise OptionError(
            f"{job.learner.name} changes the structure, and only the tables of an influence "
            "diagram can be learnt; leave out `learner`"
        )
    variables = []
    tables: dict[str, Any] = {}
    for name, variable in diagram.items():
        held = diagram.distribution(name)
        if not isinstance(held, Utility):
            variables.append(variable)
            tables[name] = _uniform if isinstance(held, Decision) else held
    structure = Network(variables, tables, properties=diagram.properties)
    return replace(job, variables=replace(job.variables, structure=structure))


def with_decisions(learnt: Learnt, job: Job) -> Learnt:
    """The result with the decisions and utilities put back, given the job that still had them."""
    diagram = job.variables.network
    if diagram is None or not is_diagram(diagram.kinds):
        return learnt
    variables = dict(diagram)
    tables = {name: diagram.distribution(name) for name in diagram}
    for name, variable in learnt.network.items():
        if name not in tables or tables[name].kind not in DIAGRAM_KINDS:
            variables[name], tables[name] = variable, learnt.network.distribution(name)
    note = (
        "the decisions and utilities were kept as they were; all else in this report leaves out "
        "the utilities, and takes each decision for a chance variable"
    )
    properties = learnt.network.properties
    network = diagram.replace(variables=variables.values(), tables=tables, properties=properties)
    return replace(learnt, network=network, notes=[*learnt.notes, note])


def _uniform(child: Any, parents: Any) -> Any:
    shape = [len(member.states) for member in (*parents, child)]
    return np.full(shape, 1 / shape[-1])
