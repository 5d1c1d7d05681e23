"""`learn` for a table of sequences.

1. The columns become processes, as those of any table become variables.
2. The rows are put in their sequences, and a column that never changes within one is static.
3. The arcs are those given, those of a hidden Markov model, or those that `search.py` finds.
4. `fitting.py` fits the tables.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnframe.core.distributions import kind_of
from bnframe.core.equivalence import UNDECIDED
from bnframe.core.errors import DataError, DeclinedError, OptionError, listing, warn
from bnframe.core.gaussians import Gaussian
from bnframe.core.network import Network
from bnframe.core.queries import cells_of
from bnframe.core.slices import DYNAMIC, TIME_STEP, first_steps, split_step
from bnframe.core.tables import DENSE, Array
from bnframe.core.variables import Variable
from bnframe.inference.backends import AUTO
from bnframe.kinds.admission import with_full_tables
from bnframe.kinds.continuous import linear_gaussians
from bnframe.kinds.unrolling import one_step, taken_as_dynamic
from bnframe.learning.arcs import Arc
from bnframe.learning.chunks import read_shard
from bnframe.learning.constraints import build_constraints
from bnframe.learning.hidden_states import fit_with_best_hidden_states
from bnframe.learning.job import GraphOptions, Job
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.report import warn_of_unfinished_run
from bnframe.learning.results import Learnt
from bnframe.learning.schema import Schema, infer_schema
from bnframe.learning.temporal.arcs import MAX_LAG, LaggedArc, in_slices, lagged_arcs, without_steps
from bnframe.learning.temporal.fitting import FittedSlices, fit_slices
from bnframe.learning.temporal.search import Found, search
from bnframe.learning.temporal.windows import Windows
from bnframe.querying.temporal.tables import sequences_of, start_in_time
from bnframe.rows.keys import Keys, find_keys
from bnframe.rows.notes import messages_of
from bnframe.rows.parts import Part, parts_of
from bnframe.rows.runners import LocalRunner
from bnframe.rows.sequences import Arrangement, arrange


def learn_over_time(
    rows: Any, job: Job, columns: tuple[str | None, str | None], lags: int | None
) -> Learnt:
    """Take those steps, and report. `columns` are those of the time and of the sequence."""
    _check_suits_sequences(job, lags)
    monitor = LearningMonitor(job.run.time_limit, job.run.checkpoint)
    job, notes = _with_plain_structure(job)
    table_job = _for_one_step(job)
    parts = parts_of(rows, job.reading, table_job.variables.expected_columns)
    keys, key_notes = find_keys(parts[0], Keys(*columns), table_job.variables.names_in_structure)
    ignored = [*job.variables.ignore, *filter(None, keys)]
    table_job = replace(table_job, variables=replace(table_job.variables, ignore=ignored))
    schema = infer_schema(parts, table_job, LocalRunner())
    schema = replace(schema, variables=[replace(each, parents=()) for each in schema.variables])

    cells, tally = _read_cells(parts, schema)
    arrangement = arrange([block for part in parts for block in part.blocks()], keys, None)
    firsts, static_notes = _first_steps(schema, cells, arrangement, job)
    arrangement, late_notes = start_in_time(arrangement, cells, firsts)
    windows = Windows(sequences_of(cells, arrangement, firsts), schema.names, job.backend)
    static = [name for name, first in firsts.items() if first is None]
    notes += [*key_notes, *arrangement.notes, *late_notes, *static_notes, *schema.notes]

    found = None
    if job.learns_structure and not schema.hidden:
        arcs = lagged_arcs(job.graph.required, schema.names)
        reach = max([lags or 1, *(arc.lag for arc in arcs)])
        found = search(schema.variables, static, reach, windows, job, monitor.without_checkpoint())
        arcs, notes = found.arcs, notes + found.notes
    else:
        arcs, arc_notes = _known_arcs(schema, static, job)
        notes += arc_notes

    def fit(candidate: Schema) -> FittedSlices:
        variables = _variables(candidate, static, arcs, found, job)
        return fit_slices(
            variables, candidate, windows, job, found.learner if found else None, monitor
        )

    fitted = fit_with_best_hidden_states(fit, schema, table_job, monitor)
    for message in messages_of(tally, serious=True):
        warn(message)
    warn_of_unfinished_run(fitted.learner, fitted.fit, monitor)
    notes = [*messages_of(tally, serious=False), *notes, *fitted.fit.notes, *fitted.notes]
    if schema.hidden:
        notes.append(f"hidden, having no column: {listing(schema.hidden)}")
    if job.backend.name != AUTO:
        notes.append(f"the tables need no backend, so {job.backend.name} had no part in them")
    return Learnt(
        network=_with_time_step(fitted.network, arrangement),
        learner=fitted.learner.name,
        score=fitted.score,
        log_likelihood=fitted.log_likelihood,
        rows=len(cells),
        hidden=schema.hidden,
        undecided=found.undecided if found else [],
        trace=list(fitted.fit.trace),
        converged=fitted.fit.converged and not monitor.ran_out_of_time,
        notes=notes,
    )


def _check_suits_sequences(job: Job, lags: int | None) -> None:
    is_given = {
        "`class_variable`": job.variables.class_name is not None,
        "`weights`": job.variables.weight_column is not None,
        "`update`": job.tables.update is not None,
        "`compact`": job.tables.compact,
        "`bootstrap`": job.run.bootstrap > 0,
        "`intervened`": job.variables.intervention_column is not None,
        "`keep_counts`": job.tables.keep_counts,
        "`client`": job.run.client is not None,
    }
    for keyword in is_given:
        if is_given[keyword]:
            raise OptionError(f"{keyword} cannot be used in learning from sequences; leave it out")
    if lags is not None and not (isinstance(lags, int | np.integer) and 1 <= lags <= MAX_LAG):
        raise OptionError(f"`lags` must be a whole number from 1 to {MAX_LAG}, not {lags!r:.40}")
    if lags is not None and (not job.learns_structure or job.variables.hidden):
        raise OptionError("`lags` is for a search, and here the arcs are not searched for")
    if job.learns_structure and job.tables.freeze:
        raise OptionError(f"{job.learner.name} changes the structure, so it cannot freeze tables")


def _with_plain_structure(job: Job) -> tuple[Job, list[str]]:
    """The job with any network as a dynamic one of tables and Gaussians, and a note of that."""
    if job.variables.network is None:
        return job, []
    given = taken_as_dynamic(job.variables.network)
    plain = with_full_tables(given.replace(tables=linear_gaussians(given)))
    for name in plain:
        kind = kind_of(plain.distribution(name))
        if kind not in (DENSE, Gaussian.kind):
            raise DeclinedError(
                f"only tables and Gaussians are learnt from sequences, and {name} has the kind "
                f"{kind}; give only arcs as the `structure`"
            )
    lowered = given.kinds - {DENSE, Gaussian.kind, DYNAMIC}
    notes = ["each gate became a full table, and each equation a Gaussian"] if lowered else []
    return replace(job, variables=replace(job.variables, structure=plain)), notes


def _for_one_step(job: Job) -> Job:
    """The job in the names of the processes, which are those of the columns."""
    structure = job.variables.structure
    if isinstance(structure, Network):
        structure = one_step(structure)
    elif structure is not None:
        structure = without_steps(structure)
    graph = replace(job.graph, required=without_steps(job.graph.required))
    if graph.allowed:
        graph = replace(graph, allowed=without_steps(graph.allowed))
    return replace(job, variables=replace(job.variables, structure=structure), graph=graph)


def _read_cells(parts: Sequence[Part], schema: Schema) -> tuple[Array, Any]:
    """The rows in their own order, as an array of rows by processes; and the notes on them."""
    shard = read_shard(schema.variables, schema.columns, np.inf, list(enumerate(parts)))
    if not shard.rows:
        raise DataError(f"{parts[0].origin} has no rows to learn from")
    pieces = [cells_of(each.load().as_batch()).T for each in shard.chunks]
    return np.concatenate(pieces), shard.tally


def _first_steps(
    schema: Schema, cells: Array, arrangement: Arrangement, job: Job
) -> tuple[dict[str, int | None], list[str]]:
    """The first step of each process, or None for a static variable; and a note of any guess."""
    if job.variables.network is not None:
        firsts = first_steps(job.variables.network)
        return {name: firsts.get(name, 0) for name in schema.names}, []

    given: list[Arc] = [*(job.variables.structure or ()), *job.graph.required]
    named_static: set[str] = set()
    named_in_time: set[str] = set()
    for ends, arc in zip(given, [lagged_arcs([each], schema.names)[0] for each in given]):
        has_steps = [split_step(end)[1] is not None for end in ends]
        if has_steps[0] or arc.lag:
            named_in_time.update((arc.parent, arc.child))
        elif has_steps[1]:
            named_static.add(arc.parent)
            named_in_time.add(arc.child)

    constant = []
    if len(arrangement.lengths) > 1 and arrangement.lengths.max() > 1:
        for name, column in zip(schema.names, cells.T):
            is_open = name not in {*named_static, *named_in_time, *schema.hidden}
            if is_open and _looks_static(column, arrangement):
                constant.append(name)
    static = {*constant, *named_static} - named_in_time
    for arc in lagged_arcs(job.graph.required, schema.names):
        if arc.child in static and arc.parent not in static:
            raise OptionError(
                f"{arc.child} never changes within a sequence, so it stands outside time and "
                f"cannot have the parent {arc.parent}"
            )
    if len(static) == len(schema.names):
        raise DataError("no column changes within a sequence, so there is no time to learn")
    notes = [f"outside time, since it never changes within a sequence: {listing(constant)}"]
    return {name: None if name in static else 0 for name in schema.names}, notes if constant else []


def _looks_static(column: Array, arrangement: Arrangement) -> bool:
    """Whether no sequence has two values, and either some repeat theirs or all begin with it.

    A column that is filled in once in each sequence, at any step, may be a rare measurement.
    """
    is_filled = ~np.isnan(column)
    is_repeated = np.bincount(arrangement.sequence_of_row[is_filled]).max(initial=0) > 1
    is_only_first = not arrangement.step_of_row[is_filled].any()
    return arrangement.shared_values(column)[1] is None and bool(is_repeated or is_only_first)


def _known_arcs(
    schema: Schema, static: Sequence[str], job: Job
) -> tuple[list[LaggedArc], list[str]]:
    """The user's list of arcs or, with hidden variables alone, those of a hidden Markov model."""
    structure = job.variables.structure
    if job.learner.name and job.learns_structure:
        raise DeclinedError(
            f"{job.learner.name} cannot search for the arcs of {listing(schema.hidden)}, which is "
            "hidden, in sequences; leave out `learner`, and give any arcs as the `structure`"
        )
    if any(vars(job.graph).values()):
        raise OptionError("arcs are not searched for here, so give them all as the `structure`")
    if structure is not None:
        return [] if isinstance(structure, Network) else lagged_arcs(structure, schema.names), []
    if not schema.hidden:
        raise OptionError(
            f"{job.learner.name} fits tables to a known structure; give one with `structure`"
        )
    arcs = []
    for hidden in schema.hidden:
        arcs.append(LaggedArc(hidden, 1, hidden))
        shown = [name for name in schema.names if name not in (*schema.hidden, *static)]
        arcs += [LaggedArc(hidden, 0, name) for name in shown]
    note = "the arcs are those of a hidden Markov model; for others, give them as the `structure`"
    return arcs, [note]


def _variables(
    schema: Schema, static: Sequence[str], arcs: Sequence[LaggedArc], found: Found | None, job: Job
) -> list[Variable]:
    """The variables of the first slices, with their parents."""
    if job.variables.network is not None and found is None:
        return list(job.variables.network.values())
    lags = max([1, *(arc.lag for arc in arcs)])
    # Within a step first, and then further and further back, which is the order that GeNIe has.
    variables = in_slices(schema.variables, static, sorted(arcs, key=lambda arc: arc.lag), lags)
    build_constraints(variables, GraphOptions())  # which refuses a number as the parent of a state
    undecided = without_steps(found.undecided if found else ())
    return [_with_undecided(variable, undecided) for variable in variables]


def _with_undecided(variable: Variable, undecided: Sequence[Arc]) -> Variable:
    process, _ = split_step(variable.name)
    step = variable.name.removeprefix(process)
    others = [end + step for arc in undecided if process in arc for end in arc if end != process]
    properties = {key: value for key, value in variable.properties.items() if key != UNDECIDED}
    return replace(
        variable, properties=properties | ({UNDECIDED: ", ".join(others)} if others else {})
    )


def _with_time_step(network: Network, arrangement: Arrangement) -> Network:
    """The network with its step recorded, so that later tables are measured by the same one."""
    if str(arrangement.time_step or 1) == "1" and TIME_STEP not in network.properties:
        return network
    step = str(arrangement.time_step or network.properties[TIME_STEP])
    return network.replace(properties={**network.properties, TIME_STEP: step})
