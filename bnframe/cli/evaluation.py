"""`evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import BadParameter, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    Data,
    Json,
    Plot,
    SequenceColumn,
    TableFlags,
    Time,
    check_plot,
    command,
    listed,
    repeated,
)
from bnframe.cli.learning import ModelFlags
from bnframe.core.errors import (
    each_warning_once,
)
from bnframe.learning.defaults import DEFAULT_FOLDS

_MAX_CLASSES_SHOWN = 30  # in a confusion matrix


@command
def evaluate(
    data: Data,
    *,
    learner: Annotated[
        list[str] | None,
        repeated("--learner", "-l", metavar="NAME", help="A learner to cross-validate."),
    ] = None,
    network: Annotated[
        str | None, Option(metavar="NET", help="Score this network instead.")
    ] = None,
    folds: Annotated[int, Option(metavar="K", help="The number of folds.")] = DEFAULT_FOLDS,
    plot: Plot = None,
    model: ModelFlags,
    time: Time = None,
    sequence: SequenceColumn = None,
    table: TableFlags,
    json: Json = False,
) -> None:
    """Cross-validate learners, or score a network on new rows.

    \b
    bnframe evaluate data.csv --class Repays -l naive-bayes -l tan
    bnframe evaluate new.csv --class Repays --network model.bif
    bnframe evaluate data.csv --class Price --continuous
    bnframe evaluate data.csv --class Repays --plot curves.svg
    """
    check_plot(plot)
    if plot is not None and model.class_variable is None:
        raise BadParameter("--plot draws how well a class is predicted; name it with --class")
    given = bnframe.load(network) if network else None
    learners: Sequence[str | None] = listed(learner) or [None]
    results = []
    # Every learner reads the same table, and would warn of the same things.
    with each_warning_once(), display.working():
        keywords = model.read() | table.read()
        keywords |= {"time": time, "sequence": sequence}
        for name in learners:
            results.append(
                bnframe.evaluate(data, network=given, learner=name, folds=folds, **keywords)
            )
    if json:
        display.as_json(vars(results[0]) | {"results": results})
    else:
        _show_evaluations(results, network)
    if plot is not None:  # last, so that a refusal does not lose the figures
        bnframe.plot(results, plot)


def _show_evaluations(results: Sequence[Any], network: str | None) -> None:
    _show_scores(results, network)
    for result in results:
        if result.confusion and len(result.confusion) <= _MAX_CLASSES_SHOWN:
            display.line()
            _show_confusion(result.learner or network, result.confusion)
    if len(results[0].confusion or ()) > _MAX_CLASSES_SHOWN:
        display.line("The classes are too many to show which are confused, but --json has that.")


def _show_scores(results: Sequence[Any], network_path: str | None) -> None:
    header = ["network" if network_path else "learner", "parameters", "log-likelihood a row"]
    if results[0].accuracy is not None:
        header += ["accuracy", "log loss", "AUC", "Brier"]
    elif results[0].rmse is not None:
        header += ["RMSE", "R²"]
    rows = []
    for result in results:
        name = result.learner or network_path
        row = [name, f"{result.parameters:,.0f}", f"{result.log_likelihood:.4f}"]
        if result.accuracy is not None:
            auc = "-" if result.auc is None else f"{result.auc:.3f}"
            row += [f"{result.accuracy:.1%}", f"{result.log_loss:.4f}", auc, f"{result.brier:.4f}"]
        elif result.rmse is not None:
            row += [f"{result.rmse:.5g}", "-" if result.r2 is None else f"{result.r2:.3f}"]
        rows.append(row)
    display.table(header, rows, right=range(1, len(header)))
    if results[0].rmse is not None:
        display.line(f"Always guessing the mean has an RMSE of {results[0].baseline:.5g}.")
    elif results[0].baseline is not None:
        display.line(f"Always guessing the commonest class has accuracy {results[0].baseline:.1%}.")


def _show_confusion(name: str | None, confusion: Mapping[str, Mapping[str, float]]) -> None:
    display.line(f"{name}, with the true class down and the predicted across:")
    rows = [(state, *counts.values()) for state, counts in confusion.items()]
    display.table(["", *confusion], rows, right=range(1, len(confusion) + 1))
