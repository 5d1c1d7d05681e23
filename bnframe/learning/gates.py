"""Decides whether the gates of a given structure are fitted as gates or as full tables."""

from __future__ import annotations

from dataclasses import replace

from bnframe.core.distributions import check_full_tables_fit
from bnframe.core.errors import DeclinedError, OptionError, TooLargeError, listing
from bnframe.core.gates import NoisyMax
from bnframe.core.network import compact_model
from bnframe.hooks.registry import registry
from bnframe.kinds.admission import declared_kinds
from bnframe.learning.job import Job


def settle_gates(job: Job) -> tuple[Job, list[str]]:
    """The job with only those gates left in its structure that are to be fitted as gates.

    Gates are expanded to full tables unless the user has asked for `compact`, or the tables would
    be past the limits. The second result has any note for the report.
    """
    network = job.variables.network
    if network is None or not job.variables.has_gates:
        if job.tables.compact:
            raise OptionError(
                "`compact=True` fits the gates of a network given as `structure`, and there is "
                "no gate to fit"
            )
        return job, []

    learner = job.learner.name
    takes_gates = not learner or _takes_gates(learner)  # the default is chosen to take them
    if job.tables.compact:
        if not takes_gates:
            raise DeclinedError(f"{learner} takes only full tables, not `compact=True`{_advice()}")
        return job, []

    try:
        check_full_tables_fit(dict(zip(network, compact_model(network).distributions)))
    except TooLargeError as error:
        if not takes_gates:
            raise TooLargeError(
                f"{learner} takes only full tables, and {error}{_advice()}"
            ) from None
        return job, [f"the gates' own parameters were fitted, not full tables, since {error}"]

    gate_names = [name for name in network if isinstance(network.distribution(name), NoisyMax)]
    expanded = network.replace(tables={name: network.table(name) for name in gate_names})
    note = (
        f"each gate became a full table: {listing(gate_names, 4)}; to keep the gates and fit "
        "their own parameters, use `compact=True`"
    )
    return replace(job, variables=replace(job.variables, structure=expanded)), [note]


def _takes_gates(learner: str) -> bool:
    return NoisyMax.kind in declared_kinds(registry().find("learner", learner).component)


def _advice() -> str:
    """The end of a refusal, which names the learners that take gates."""
    able = [entry.name for entry in registry().usable("learner") if _takes_gates(entry.name)]
    return "; use " + " or ".join(f'`learner="{name}"`' for name in able)
