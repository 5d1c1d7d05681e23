"""`learn`: from rows and what the user knows to a network and a report."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from bnframe.core.errors import OptionError
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings, read_share
from bnframe.inference.backends import AUTO
from bnframe.learning.arcs import Arcs, read_structure
from bnframe.learning.constraints import build_constraints
from bnframe.learning.dataset import Dataset
from bnframe.learning.decisions import with_decisions, without_decisions
from bnframe.learning.defaults import DEFAULT_BINS, DEFAULT_SCORE
from bnframe.learning.effects import check_no_effect_is_refitted
from bnframe.learning.equations import settle_equations, with_frozen_equations
from bnframe.learning.experiments import Experiments
from bnframe.learning.fitting import FittedNetwork, fit_network
from bnframe.learning.gates import settle_gates
from bnframe.learning.hidden_states import fit_with_best_hidden_states
from bnframe.learning.job import (
    GraphOptions,
    Job,
    LearnerOptions,
    RunOptions,
    TableOptions,
    VariableOptions,
    take_backend_options,
)
from bnframe.learning.monitor import LearningMonitor
from bnframe.learning.report import build_report
from bnframe.learning.results import Learnt
from bnframe.learning.schema import Schema, infer_schema
from bnframe.learning.updating import with_new_states, with_recorded_smoothing, worth_of_update
from bnframe.rows.frames import frame_of, with_weights
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadOptions, as_names
from bnframe.rows.runners import runner


def learn(
    rows: Any,
    *,
    structure: Network | PathLike | Arcs | None = None,
    learner: str | None = None,
    score: str = DEFAULT_SCORE,
    options: Mapping[str, object] | None = None,
    hidden: Mapping[str, int | None] | None = None,
    class_variable: str | None = None,
    weights: str | npt.ArrayLike | None = None,
    update: float | None = None,
    freeze: Collection[str] = (),
    require: Arcs = (),
    forbid: Arcs = (),
    tiers: Iterable[Iterable[str]] = (),
    max_parents: int | None = None,
    bootstrap: int = 0,
    bins: int = DEFAULT_BINS,
    ignore: Collection[str] = (),
    missing: Sequence[str] | None = None,
    unknown: Literal["error", "missing"] = "error",
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    time_limit: float | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    client: Any = None,
    compact: bool = False,
    backend: str = AUTO,
    continuous: bool = False,
    time: str | None = None,
    sequence: str | None = None,
    lags: int | None = None,
    only: PathLike | Arcs | None = None,
    test: str | None = None,
    average: float | bool = False,
    intervened: str | None = None,
    keep_counts: bool = False,
) -> Learnt:
    """Learn a network's tables from rows, and its arcs too if no structure is given.

    Args:
        rows: A file, a folder of parts, or a table in memory such as a data frame.
        structure: The arcs to keep. It may be a network or its file, which also gives the
            states; arcs such as "A -> B" or ("A", "B"); a model string such as "[A][B|A]"; or a
            file, frame or graph of arcs.
        learner: A learner's name. By default one is chosen to suit the other arguments and
            whether the rows are complete.
        score: The name of the score by which graphs are compared.
        options: The options of the learner, the score and the backend, such as {"smoothing": 0}.
            Where two have the same, say whose it is, as in "learner.tolerance".
        hidden: Variables that have no column, each with its number of states, or with None to
            have that number chosen by the score.
        class_variable: The column to predict. Numbers are then binned so as to tell its states
            apart, and the default learner is a classifier.
        weights: The name of the column of row weights or, for a table in memory, the weights
            themselves. A row of weight 3 counts as three rows.
        update: Use the structure's own numbers as a prior that is worth so many rows. If it has
            kept its counts, True takes them as they are, and the rows may bring new states.
        freeze: Variables that keep the distributions that the structure gives them.
        require: Arcs that the graph must have.
        forbid: Arcs that it must not have.
        tiers: Groups of variables, earliest first. No arc leads to an earlier group.
        max_parents: The most parents that a variable may have.
        bootstrap: Repeat the search on so many resamples, to get each arc's confidence.
        bins: The number of intervals for a numeric column, if there is no class. With the
            learner "discriminative" it applies to every feature, and the default is 32.
        ignore: Columns to leave out.
        missing: The texts that mark a missing cell, such as ["?"].
        unknown: Whether a cell that is not a state of its variable is an "error" or "missing".
        encoding: The encoding of a text file. This and the next three are detected by default.
        delimiter: The character between the cells of a text file.
        header_row: The number of the row that names the columns, from 1, or 0 if none does.
        decimal: The decimal mark, "." or ",".
        sheet: The sheet of a workbook.
        categorical: Columns in which each different text is a state, whatever it looks like.
        numeric: Columns that hold numbers, to bin or to keep continuous, whatever they look like.
        time_limit: Seconds after which the best network so far is returned, with a warning.
        checkpoint: A file in which to save progress, and from which to resume if it exists.
        seed: The random seed, for starting points and resamples.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        client: A `distributed.Client`, or the address of a Dask scheduler, to run on.
        compact: Keep the structure's noisy-MAX gates, and fit their own parameters. Otherwise
            each is fitted as a full table, unless those tables would be too large.
        backend: The backend that infers blank cells, hidden variables and the prior of
            `update`. It must be exact. "auto" takes one that is fast on many rows.
        continuous: Make numeric columns continuous variables with Gaussian distributions, in
            place of binning them. A network given as the structure says itself which are.
        time: The column of times, as numbers or dates. Each row is then a step, and the network is
            dynamic. Its arcs are written as in "Rain[0] -> Rain[1]".
        sequence: The column that says which sequence a row is in, if there are several.
        lags: How many steps back a learnt arc may reach. By default, one.
        only: The only arcs that the graph may have, beside those that are required.
        test: The name of the test of independence, for a learner such as "pc", which is then the
            default.
        average: Give the averaged network of the bootstrap, whose arcs are those with at least
            this confidence. True stands for a half.
        intervened: The column that names the variables that an experiment set in each row, with
            commas between them. It is blank in a row that was only observed.
        keep_counts: Have the network remember the cases behind each row of its tables, for the
            credible intervals of `query`, and how it was learnt.

    Returns:
        A `Learnt`, which has the `network`, its score and log-likelihood, and notes on what was
        decided along the way.

    Raises:
        DataError: The rows cannot be read, or the checkpoint is that of another job.
        OptionError: An argument has a wrong value, or contradicts another.
        UnknownNameError: No column, variable, component or option has a name that was given.
        DeclinedError: The learner or the backend cannot do this job, or it is too large.
        KeyboardInterrupt: After Ctrl-C. Once there is a best network so far, it is `.network`.

    Example:
        >>> truth = bf.load("examples/credit.bif")
        >>> rows = bf.sample(truth, 2000, seed=1)
        >>> result = bf.learn(rows, structure=truth)
        >>> result.learner, result.rows, result.network.parameters
        ('frequencies', 2000, 26)
    """
    backend_options, settings = take_backend_options(
        backend, Settings.of(options, seed, max_memory)
    )
    reading = ReadOptions.of(
        missing=missing,
        unknown=unknown,
        encoding=encoding,
        delimiter=delimiter,
        header_row=header_row,
        decimal=decimal,
        sheet=sheet,
        categorical=categorical,
        numeric=numeric,
    )
    given = read_structure(structure, encoding)
    variables = VariableOptions.of(given, hidden, class_variable, ignore, bins, continuous)
    if intervened is not None:
        variables = replace(variables, intervention_column=str(intervened))
    threshold = read_share("average", average, default=0.5, may_be_all=True)
    job = Job(
        reading=reading,
        variables=variables,
        graph=GraphOptions.of(require, forbid, tiers, max_parents, only, encoding),
        learner=LearnerOptions(learner, score, settings, test),
        backend=backend_options,
        tables=TableOptions(worth_of_update(update, given), as_names(freeze), compact, keep_counts),
        run=RunOptions(time_limit, checkpoint, client, bootstrap, threshold),
    )
    if weights is not None:
        rows, job = _with_weight_column(rows, job, weights)
    is_dynamic = isinstance(given, Network) and DYNAMIC in given.kinds
    if is_dynamic or (time, sequence, lags) != (None, None, None):
        from bnframe.learning.temporal.workflow import learn_over_time

        return learn_over_time(rows, job, (time, sequence), lags)
    return with_decisions(run_job(rows, without_decisions(job)), job)


def run_job(rows: Any, job: Job) -> Learnt:
    """Settle the variables, read the rows, run the learner, and report."""
    monitor = LearningMonitor(job.run.time_limit, job.run.checkpoint)
    job_as_given = job
    job, equation_notes = settle_equations(job)
    job, gate_notes = settle_gates(job)
    parts = parts_of(rows, job.reading, job.variables.expected_columns)
    with runner(job.run.client) as workers:
        job = with_new_states(with_recorded_smoothing(job), parts, workers)
        first_schema = infer_schema(parts, job, workers)
        check_no_effect_is_refitted(first_schema, job)
        constraints = build_constraints(first_schema.variables, job.graph)

        def fit(schema: Schema) -> FittedNetwork:
            kind = Experiments if schema.columns.interventions else Dataset
            dataset = kind.read(parts, schema, job.backend, workers, job.learns_structure)
            return fit_network(job, schema, dataset, constraints, monitor)

        best = fit_with_best_hidden_states(fit, first_schema, job, monitor)
        best = with_frozen_equations(best, job_as_given)
        return build_report(best, job, monitor, [*equation_notes, *gate_notes])


def _with_weight_column(rows: Any, job: Job, weights: str | npt.ArrayLike) -> tuple[Any, Job]:
    """The rows with their weights as a column, and the job with the name of that column."""
    if np.isscalar(weights):
        column = str(weights)
    elif isinstance(rows, str | os.PathLike):
        raise OptionError("for rows in a file, `weights` must be the name of a column")
    else:
        frame = frame_of(rows, job.reading.header_row, job.variables.expected_columns)
        rows, column = with_weights(rows, frame, weights)
    return rows, replace(job, variables=replace(job.variables, weight_column=column))
