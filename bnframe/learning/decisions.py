"""Fits the chance variables of an influence diagram, since no learner meets its other kinds.

The rows record what was decided. So during learning each decision is a chance variable with the
same parents, and the utilities are left out. Both are put back afterwards, as they were.
"""

from __future__ import annotations

from dataclasses import replace

from bnframe.core.distributions import DIAGRAM_KINDS, is_diagram
from bnframe.core.errors import OptionError
from bnframe.kinds.diagrams import without_policies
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
    structure = without_policies(diagram, remembering=False)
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
