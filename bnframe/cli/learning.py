"""`learn` and `evaluate`."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    Data,
    Encoding,
    Json,
    Scheduler,
    TableFlags,
    To,
    Tuning,
    command,
    keep_names_verbatim,
    listed,
    options_from,
    repeated,
)
from bnframe.cli.messages import with_flags
from bnframe.core.errors import counted, listing, warn
from bnframe.files.formats import exporter_for
from bnframe.files.streams import check_writable, extension, is_standard_output
from bnframe.learning.results import Interrupted, Learnt


@dataclass
class ModelFlags(Tuning):
    """What `learn` and `evaluate` are both told."""

    structure: Annotated[
        str | None, Option(metavar="FILE", help="A network, or a list of arcs such as A -> B.")
    ] = None
    class_variable: Annotated[
        str | None, Option("--class", metavar="VAR", help="The column to predict.")
    ] = None
    score: Annotated[str, Option(metavar="NAME", help="bic, aic, bdeu, k2 or loglik.")] = "bic"
    hidden: Annotated[
        list[str] | None, repeated(metavar="NAME[:STATES]", help="A variable with no column.")
    ] = None
    max_parents: Annotated[
        int | None, Option(metavar="N", help="The most parents for a variable.")
    ] = None
    bins: Annotated[
        int, Option(metavar="N", help="Intervals for a numeric column, if there is no class.")
    ] = 5
    ignore: Annotated[
        list[str] | None, repeated(metavar="COLUMN", help="A column to leave out.")
    ] = None
    encoding: Encoding = None

    def read(self) -> dict[str, Any]:
        hidden: dict[str, int | None] = {}
        for text in listed(self.hidden):
            name, colon, count = text.rpartition(":") if ":" in text else (text, "", "")
            if colon and not (count.isdecimal() or count == "auto"):
                raise BadParameter(
                    f"expected --hidden NAME or NAME:STATES, such as H:2, not {text!r}"
                )
            states = int(count) if count.isdecimal() else None
            if hidden.get(name, states) != states:
                warn(f"--hidden {name} is given twice; only the last, {text}, is used")
            hidden[name] = states
        read = {
            "hidden": hidden,
            "ignore": self.ignore or (),
            "options": options_from(self.option),
        }
        return {key: value for key, value in vars(self).items() if key != "option"} | read


@command
def learn(
    data: Data,
    out: Annotated[str, Argument(metavar="OUT", help="The network file to write.")],
    *,
    learner: Annotated[
        str | None,
        Option("--learner", "-l", metavar="NAME", help="By default, one to suit the job."),
    ] = None,
    model: ModelFlags,
    require: Annotated[
        list[str] | None, repeated(metavar="'A->B'", help="An arc that must be there.")
    ] = None,
    forbid: Annotated[
        list[str] | None, repeated(metavar="'A->B'", help="An arc that must not.")
    ] = None,
    tier: Annotated[
        list[str] | None,
        repeated(metavar="A,B", help="Variables that cannot cause those of earlier tiers."),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of row weights.")
    ] = None,
    update: Annotated[
        float | None,
        Option(metavar="ROWS", help="Update the structure's tables, worth so many rows."),
    ] = None,
    freeze: Annotated[
        list[str] | None, repeated(metavar="VAR", help="Keep this table of the structure.")
    ] = None,
    bootstrap: Annotated[
        int, Option(metavar="N", help="Resample so many times, for each arc's confidence.")
    ] = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Then keep the best so far.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="Save EM's progress here, and resume from it.")
    ] = None,
    table: TableFlags,
    scheduler: Scheduler = None,
    target_format: To = None,
    json: Json = False,
) -> None:
    """Learn a network from a table.

    \b
    bnframe learn data.csv model.bif
    bnframe learn data.csv model.bif --class Repays
    bnframe learn data.csv model.bif --structure arcs.txt --hidden Employed:2
    """
    exporter_for(out, target_format)  # so that a long run does not end in a mistyped name
    check_writable(out)
    if json and is_standard_output(out):
        raise BadParameter("--json and the network cannot both go to standard output")
    try:
        with display.working():
            result = bnframe.learn(
                data,
                learner=learner,
                require=require or (),
                forbid=forbid or (),
                tiers=[listed([names]) for names in tier or ()],
                weights=weights,
                update=update,
                freeze=listed(freeze),
                bootstrap=bootstrap,
                time_limit=time_limit,
                checkpoint=checkpoint,
                client=scheduler,
                **model.read(),
                **table.read(),
            )
    except Interrupted as interruption:
        spare = _spare_name(out)
        bnframe.save(interruption.network, spare, format=target_format)
        display.remark("interrupted", f"the best network so far is in {spare}")
        raise Exit(130) from None
    keep_names_verbatim(result.network)
    losses = bnframe.save(result.network, out, format=target_format)
    for note in result.notes:
        display.remark("note", note)
    if json:
        shares = [
            {"parent": p, "child": c, "confidence": x} for (p, c), x in result.confidence.items()
        ]
        facts = {key: value for key, value in vars(result).items() if key != "network"}
        facts["notes"] = [with_flags(note) for note in result.notes]
        size = {"arcs": result.network.arcs, "parameters": result.network.parameters}
        display.as_json(facts | size | {"confidence": shares, "losses": losses})
    elif not is_standard_output(out):
        _report(result, model.score, out)


def _spare_name(out: str) -> str:
    """A name beside the output that nothing has yet."""
    suffix = extension(out)
    stem = "network" if is_standard_output(out) else out.removesuffix(".gz")[: -len(suffix) or None]
    names = (
        f"{stem}.partial{number if number > 1 else ''}{suffix}" for number in itertools.count(1)
    )
    return next(name for name in names if not Path(name).exists())


def _report(result: Learnt, score: str, out: str) -> None:
    network = result.network
    size = (
        counted(len(network), "variable"),
        counted(len(network.arcs), "arc"),
        counted(network.parameters, "parameter"),
    )
    display.line(
        f"Learnt by {result.learner} from {counted(result.rows, 'row')}: {', '.join(size)}."
    )
    steps = (
        f", after {counted(len(result.trace) - 1, 'iteration')}" if len(result.trace) > 1 else ""
    )
    display.line(f"Log-likelihood {result.log_likelihood:.3f}, {score} {result.score:.3f}{steps}.")
    if result.undecided:
        arcs = listing((f"{parent} - {child}" for parent, child in result.undecided), 12)
        display.line(f"The data cannot decide the direction of {arcs}.")
    if result.confidence:
        shares = sorted(result.confidence.items(), key=lambda pair: -pair[1])
        display.table(
            ["arc", "confidence"], ((f"{p} -> {c}", f"{x:.2f}") for (p, c), x in shares), [1]
        )
    display.line(f"Wrote {out}.")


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
    folds: Annotated[int, Option(metavar="K", help="The number of folds.")] = 10,
    model: ModelFlags,
    table: TableFlags,
    json: Json = False,
) -> None:
    """Cross-validate learners, or score a network on new rows.

    \b
    bnframe evaluate data.csv --class Repays -l naive-bayes -l tan
    bnframe evaluate new.csv --class Repays --network model.bif
    """
    given = bnframe.load(network) if network else None
    with display.working():
        results = [
            bnframe.evaluate(
                data, network=given, learner=name, folds=folds, **model.read(), **table.read()
            )
            for name in listed(learner) or [None]  # type: ignore[list-item]
        ]
    if json:
        return display.as_json(vars(results[0]) | {"results": results})
    rows = [
        (r.learner or network, f"{r.parameters:,.0f}", f"{r.log_likelihood:.4f}")
        + (() if r.accuracy is None else (f"{r.accuracy:.1%}", f"{r.log_loss:.4f}"))
        for r in results
    ]
    header = [
        "network" if network else "learner",
        "parameters",
        "log-likelihood a row",
        "accuracy",
        "log loss",
    ]
    display.table(header[: len(rows[0])], rows, right=range(1, 5))
    for result in results:
        if result.confusion:
            display.line()
            display.line(
                f"{result.learner or network}, with the true class down and the predicted across:"
            )
            cells_by_class = ((state, *row.values()) for state, row in result.confusion.items())
            display.table(
                ["", *result.confusion], cells_by_class, right=range(1, len(result.confusion) + 1)
            )
    return None
