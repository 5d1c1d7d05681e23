"""`evaluate`: judges learners by cross-validation, and networks on rows that are new to them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from bnframe.core import progress
from bnframe.core.counts import BLANKS, recorded_number
from bnframe.core.distributions import is_diagram
from bnframe.core.errors import (
    DataError,
    DeclinedError,
    OptionError,
    collected_warnings,
    counted,
    listing,
    note,
    warn,
)
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.network import Network, check_is_network
from bnframe.core.results import Result
from bnframe.core.slices import DYNAMIC
from bnframe.core.values import MissingCells
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings
from bnframe.inference.backends import AUTO
from bnframe.learning.arcs import Arcs, read_structure
from bnframe.learning.decisions import without_decisions
from bnframe.learning.defaults import DEFAULT_BINS, DEFAULT_FOLDS, DEFAULT_SCORE
from bnframe.learning.folds import (
    assign_folds,
    baseline_accuracy,
    baseline_rmse,
    job_for_folds,
    table_for_folds,
)
from bnframe.learning.held_out import HeldOutScorer
from bnframe.learning.job import (
    BackendOptions,
    GraphOptions,
    Job,
    LearnerOptions,
    VariableOptions,
    take_backend_options,
)
from bnframe.learning.schema import infer_schema
from bnframe.learning.workflow import run_job
from bnframe.querying.engine import engine_for
from bnframe.rows.keys import Keys
from bnframe.rows.notes import Note, messages_of
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadOptions
from bnframe.rows.runners import LocalRunner


@dataclass(frozen=True)
class Evaluation(Result):
    """Results on held-out rows. Without a class, only the likelihood can be judged.

    Attributes:
        learner: The learner that was cross-validated, or None if a network was scored.
        rows: The number of rows that were scored.
        log_likelihood: The mean for a row, as a natural logarithm.
        parameters: The number of free parameters, as a mean over the folds.
        accuracy: The share of rows whose most probable class is the true one.
        log_loss: The mean of -log P(the true class).
        confusion: `confusion[true][predicted]` is a number of rows.
        auc: The area under the ROC curve, over the held-out rows of all the folds together. With
            more than two classes, it is the plain mean for each class against the rest. It is
            None if all the rows have the same class.
        brier: The mean squared error of the probabilities. With two classes it is that of either
            one, from 0 to 1. With more it is summed over the classes, from 0 to 2.
        baseline: The accuracy of always guessing the commonest class of the training rows or,
            if a network was scored, of the rows themselves. For a continuous class, it is the
            `rmse` of always guessing their mean.
        rmse: For a continuous class, the root mean squared error of its posterior mean.
        r2: One less the ratio of the squared errors to the class's squared deviations from its
            mean, over the held-out rows of all the folds together. It is None for a constant.
        roc: For each class that some rows have and others lack, the points of its ROC curve
            against the rest: the false positive rate and the true positive rate.
        calibration: For each such class, the rows in bands of a tenth of its predicted probability.
            A band has the mean prediction, the share of its rows in the class, and their number.
    """

    learner: str | None
    rows: int
    log_likelihood: float
    parameters: float
    accuracy: float | None = None
    log_loss: float | None = None
    confusion: Mapping[str, Mapping[str, int]] | None = None
    auc: float | None = None
    brier: float | None = None
    baseline: float | None = None
    rmse: float | None = None
    r2: float | None = None
    roc: Mapping[str, Sequence[tuple[float, float]]] | None = field(default=None, repr=False)
    calibration: Mapping[str, Sequence[tuple[float, float, int]]] | None = field(
        default=None, repr=False
    )


def evaluate(
    rows: Any,
    *,
    network: Network | None = None,
    learner: str | None = None,
    class_variable: str | None = None,
    folds: int = DEFAULT_FOLDS,
    structure: Network | PathLike | Arcs | None = None,
    score: str = DEFAULT_SCORE,
    options: Mapping[str, object] | None = None,
    hidden: Mapping[str, int | None] | None = None,
    max_parents: int | None = None,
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
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    backend: str = AUTO,
    continuous: bool = False,
    time: str | None = None,
    sequence: str | None = None,
) -> Evaluation:
    """Score a network on some rows or, with no network, cross-validate `learn` on them.

    Args:
        rows: A file, a folder of parts, or a table in memory such as a data frame.
        network: The network to score. Nothing is learnt then.
        learner: The name of the learner to cross-validate. By default, as `learn` chooses.
        class_variable: The column to predict from the others, for the accuracy and the like.
        folds: The number of folds. Each class is dealt out evenly among them.
        structure: The arcs to keep in every fold, in any form that `learn` takes.
        score: The name of the score by which the learner compares graphs.
        options: The options of the learner, the score and the backend.
        hidden: Variables that have no column, with their numbers of states, as for `learn`.
            Those of a `network` are left unobserved.
        max_parents: The most parents that a variable may have.
        bins: The number of intervals for a numeric column, as in `learn`. Each fold finds its own
            intervals.
        ignore: Columns to leave out. Their variables in a `network` are left unobserved.
        missing: The texts that mark a missing cell, such as ["?"].
        unknown: Whether a cell that is not a state of its variable is an "error" or "missing".
        encoding: The encoding of a text file. This and the next three are detected by default.
        delimiter: The character between the cells of a text file.
        header_row: The number of the row that names the columns, from 1, or 0 if none does.
        decimal: The decimal mark, "." or ",".
        sheet: The sheet of a workbook.
        categorical: Columns in which each different text is a state, whatever it looks like.
        numeric: Columns that hold numbers, to bin or to keep continuous, whatever they look like.
        seed: The random seed, for the folds and the learner.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        backend: The backend that scores the held-out rows, and that the learner uses if it
            needs inference.
        continuous: Make numeric columns continuous variables, as for `learn`.
        time: For a dynamic `network`, the column of times. Each row is then a step.
        sequence: The column that says which sequence a row is in, if there are several.

    Returns:
        An `Evaluation`, with the mean log-likelihood and, given a class, the accuracy, log
        loss, AUC and Brier score, or for a continuous class the RMSE and R².

    Raises:
        DataError: The rows cannot be read, or have no column for the class or for any variable.
        OptionError: An argument has a wrong value, or both a network and a learner are given.
        UnknownNameError: No column, variable, component or option has a name that was given.
        DeclinedError: The learner or the backend cannot do this job, or it is too large.

    Example:
        >>> truth = bf.load("examples/credit.bif")
        >>> rows = bf.sample(truth, 500, seed=1)
        >>> bf.evaluate(rows, network=truth, class_variable="Repays").accuracy > 0.75
        True
        >>> result = bf.evaluate(rows, class_variable="Repays", folds=2)
        >>> result.learner, result.rows
        ('tan', 500)
    """
    backend_options, settings = take_backend_options(
        backend, Settings.of(options, seed, max_memory), is_learning=network is None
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
    if network is not None and (learner or structure is not None):
        raise OptionError("give either a network to score or a learner to cross-validate")
    given = read_structure(structure, encoding)
    keys = Keys(time, sequence)
    is_dynamic = any(isinstance(n, Network) and DYNAMIC in n.kinds for n in (network, given))
    is_over_time = is_dynamic or keys != (None, None)
    if is_over_time and network is None:
        raise DeclinedError(
            "the steps of a sequence cannot be dealt out to folds; learn from some sequences, and "
            "score the result on the others with `network`"
        )
    variables = VariableOptions.of(given, hidden, class_variable, ignore, bins, continuous)

    if network is None:
        job = Job(
            reading=reading,
            variables=variables,
            graph=GraphOptions(max_parents=max_parents),
            learner=LearnerOptions(learner, score, settings),
            backend=backend_options,
        )
        return _cross_validate(rows, without_decisions(job), folds)

    check_is_network(network)
    is_given = {
        "`folds`": folds != DEFAULT_FOLDS,
        "`score`": score != DEFAULT_SCORE,
        "`options`": bool(settings.options),
        "`max_parents`": max_parents is not None,
        "`bins`": bins != DEFAULT_BINS,
        "`continuous`": continuous,
    }
    unused = [keyword for keyword in is_given if is_given[keyword]]
    if unused:
        warn(f"nothing is learnt when a network is scored, so {listing(unused)} had no effect")
    if is_over_time:
        from bnframe.learning.temporal.scoring import score_sequences

        roles = variables.class_name, [*variables.ignore, *variables.hidden]
        scorer = score_sequences(network, rows, keys, reading, roles, backend_options)
        return _summarise(scorer, learner=None)
    if is_diagram(network.kinds):
        network = engine_for(network, AUTO, Settings(*settings.core), 1).decide().network
        note("the rows are scored by the network that follows the best policy")
    return _score_network(rows, network, variables, reading, backend_options)


def _score_network(
    rows: Any,
    network: Network,
    variables: VariableOptions,
    reading: ReadOptions,
    backend: BackendOptions,
) -> Evaluation:
    class_name = network[variables.class_name].name if variables.class_name else None
    unobserved = [*variables.ignore, *(network[name].name for name in variables.hidden)]
    scorer = HeldOutScorer(backend)
    scorer.add(network, parts_of(rows, reading, network), class_name, reading, unobserved)
    emptied = []
    for name, blanks in scorer.blanks.items():
        usual = recorded_number(network[name].properties, BLANKS) * scorer.rows
        if blanks - usual >= scorer.rows / 2 > 0:
            emptied.append(name)
    if emptied:
        note(
            f"half or more of the cells of {listing(emptied)} are blank, so the log-likelihood "
            "cannot be compared with that of fuller rows; check says what else has drifted"
        )
    return _summarise(scorer, learner=None)


def _cross_validate(rows: Any, job: Job, folds: int) -> Evaluation:
    """For each fold, learn from the rows of all the others and score on its own."""
    parts = parts_of(rows, job.reading, job.variables.expected_columns)
    schema = infer_schema(parts, job, LocalRunner())
    for remark in schema.notes:
        # Each fold bins for itself, and continuous variables are what the user has asked for.
        if not remark.startswith(("binned", "continuous")):
            warn(remark)
    binned_unasked = set(schema.binned) - set(schema.columns.reading.numeric)
    if schema.class_name in binned_unasked:
        warn(
            f"the class {schema.class_name} was cut into intervals; to predict it as a number, "
            "with an RMSE and R², use `continuous=True`"
        )
    scorer = HeldOutScorer(job.backend)
    to_bin = [name for name in schema.binned if name != schema.class_name]
    table = table_for_folds(parts, schema, to_bin, scorer.tally)
    if not 2 <= folds <= table.num_rows:
        raise OptionError(f"`folds` must be from 2 to the {table.num_rows:,} rows, not {folds}")
    fold_of_row = assign_folds(table, schema.class_name, folds, job.learner.settings.seed)

    fold_job = job_for_folds(job, schema, table.column_names, to_bin)
    reading = ReadOptions(MissingCells(frozenset(), unknown=True))
    for fold in range(folds):
        progress.report(f"fold {fold + 1} of {folds}")
        with progress.heard_by(None), collected_warnings() as warnings:
            learnt = run_job(table.filter(fold_of_row != fold), fold_job)
        scorer.tally.update(map(Note, warnings))  # so that each is given once, not for every fold
        held_out = parts_of(table.filter(fold_of_row == fold), reading)
        scorer.add(learnt.network, held_out, schema.class_name, reading, learnt.hidden)
    result = _summarise(scorer, learnt.learner)
    if schema.class_name and result.rmse is not None:
        result = replace(result, baseline=baseline_rmse(table, schema.class_name, fold_of_row))
    elif schema.class_name:
        result = replace(result, baseline=baseline_accuracy(table, schema.class_name, fold_of_row))
    return result


def _summarise(scorer: HeldOutScorer, learner: str | None) -> Evaluation:
    """The means of what the scorer has added up, after giving the warnings that it gathered."""
    if not scorer.rows:
        raise DataError("there are no rows to score")
    for message in messages_of(scorer.tally):
        warn(message)
    if scorer.log_likelihood == -math.inf:
        warn("some held-out rows have probability 0, so the log-likelihood is infinite")
    parameters = float(np.mean(scorer.parameter_counts))
    result = Evaluation(learner, scorer.rows, scorer.log_likelihood / scorer.rows, parameters)
    errors = scorer.regression_errors
    if errors is not None:
        _check_rows_have_class(errors.rows, scorer.rows, "RMSE")
        baseline = errors.rmse_of_the_mean()
        return replace(result, baseline=baseline, rmse=errors.rmse(), r2=errors.r2())
    if not scorer.class_states:
        return result

    classified = scorer.outcomes.total()
    _check_rows_have_class(classified, scorer.rows, "accuracy")
    states = scorer.class_states
    confusion = {}
    for true in states:
        confusion[true] = {predicted: scorer.outcomes[true, predicted] for predicted in states}
    correct = sum(confusion[state][state] for state in states)
    rows_by_class = Counter[str]()
    for (true, _), count in scorer.outcomes.items():
        rows_by_class[true] += count
    rankings = dict(zip(states, scorer.area_under_curve.rankings))
    rankings = {state: ranking for state, ranking in rankings.items() if ranking.area() is not None}
    return replace(
        result,
        accuracy=correct / classified,
        log_loss=scorer.log_loss / classified,
        confusion=confusion,
        auc=scorer.area_under_curve.mean(),
        roc={state: ranking.roc() for state, ranking in rankings.items()},
        calibration={state: ranking.calibration() for state, ranking in rankings.items()},
        brier=scorer.squared_error / classified,
        baseline=max(rows_by_class.values()) / classified,
    )


def _check_rows_have_class(with_class: int, rows: int, measure: str) -> None:
    if not with_class:
        raise DataError("no row has a class")
    if with_class < rows:
        warn(f"{counted(rows - with_class, 'row')} with no class: left out of the {measure}")
