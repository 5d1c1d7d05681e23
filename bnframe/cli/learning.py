"""`learn`, and the flags that it shares with `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    Data,
    Encoding,
    Intervened,
    Json,
    Scheduler,
    SequenceColumn,
    TableFlags,
    Test,
    Time,
    To,
    Tuning,
    Weights,
    check_is_another_file,
    command,
    keep_names_verbatim,
    listed,
    optional_number,
    options_from,
    repeated,
)
from bnframe.cli.messages import with_flags
from bnframe.core.counts import has_counts
from bnframe.core.errors import (
    DeclinedError,
    collected_warnings,
    counted,
    listing,
    warn,
)
from bnframe.core.gaussians import Gaussian
from bnframe.core.slices import DYNAMIC
from bnframe.files.formats import exporter_for
from bnframe.files.streams import check_writable, extension, is_standard_output
from bnframe.hooks.registry import Entry
from bnframe.kinds.admission import declared_kinds, what_would_work
from bnframe.learning.arcs import read_structure
from bnframe.learning.defaults import DEFAULT_BINS, DEFAULT_SCORE
from bnframe.learning.results import BootstrapArc, Interrupted, Learnt

_LEAST_CONFIDENCE_SHOWN = 0.1  # of an arc that the network lacks


@dataclass
class ModelFlags(Tuning):
    """The flags that `learn` and `evaluate` share."""

    structure: Annotated[
        str | None,
        Option(
            metavar="FILE", help="A network, arcs such as A -> B, or a string such as [A][B|A]."
        ),
    ] = None
    class_variable: Annotated[
        str | None, Option("--class", metavar="VAR", help="The column to predict.")
    ] = None
    score: Annotated[
        str, Option(metavar="NAME", help="The score of a graph; `bnframe plugins` lists them.")
    ] = DEFAULT_SCORE
    hidden: Annotated[
        list[str] | None, repeated(metavar="NAME[:STATES]", help="A variable with no column.")
    ] = None
    max_parents: Annotated[
        int | None, Option(metavar="N", help="The most parents for a variable.")
    ] = None
    bins: Annotated[
        int | None,
        Option(metavar="N", help="Intervals for a numeric column, unless the class decides them."),
    ] = None
    continuous: Annotated[
        bool, Option("--continuous", help="Keep numbers as Gaussian variables, not intervals.")
    ] = False
    ignore: Annotated[
        list[str] | None, repeated(metavar="COLUMN", help="A column to leave out.")
    ] = None
    encoding: Encoding = None
    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The backend for any inference.")
    ] = "auto"

    def read(self) -> dict[str, Any]:
        """The flags, as keyword arguments."""
        keywords = dict(vars(self))
        keywords["hidden"] = _parse_hidden(self.hidden)
        keywords["bins"] = DEFAULT_BINS if self.bins is None else self.bins
        keywords["ignore"] = self.ignore or ()
        keywords["options"] = options_from(keywords.pop("option"))
        return keywords


def _parse_hidden(texts: list[str] | None) -> dict[str, int | None]:
    """Each hidden variable's number of states, or None where that is left to `learn`."""
    hidden: dict[str, int | None] = {}
    for text in listed(texts):
        name, count = text.rsplit(":", 1) if ":" in text else (text, "auto")
        if count != "auto" and not (count.isdecimal() and len(count) < 20):
            raise BadParameter(f"expected --hidden NAME or NAME:STATES, such as H:2, not {text!r}")
        states = None if count == "auto" else int(count)
        if name in hidden and hidden[name] != states:
            warn(f"--hidden {name} is given twice; only the last, {text}, is used")
        hidden[name] = states
    return hidden


@command
def learn(
    data: Data,
    out: Annotated[str, Argument(metavar="OUT", help="The network file to write.")],
    *,
    learner: Annotated[
        str | None,
        Option(
            "--learner", "-l", metavar="NAME", help="The learner. By default, one to suit the job."
        ),
    ] = None,
    model: ModelFlags,
    require: Annotated[
        list[str] | None, repeated(metavar="'A->B'", help="An arc that must be there.")
    ] = None,
    forbid: Annotated[
        list[str] | None, repeated(metavar="'A->B'", help="An arc that must not be there.")
    ] = None,
    only: Annotated[
        list[str] | None,
        repeated(metavar="'A->B'", help="Learn only such arcs, or those in a file."),
    ] = None,
    tier: Annotated[
        list[str] | None,
        repeated(metavar="A,B", help="Variables that cannot cause those of earlier tiers."),
    ] = None,
    test: Test = None,
    weights: Weights = None,
    intervened: Intervened = None,
    keep_counts: Annotated[
        bool, Option("--keep-counts", help="Remember the cases behind the tables, for intervals.")
    ] = False,
    update: Annotated[
        float | None,
        optional_number(
            "ROWS", "Update the structure's tables, worth so many rows or their counts."
        ),
    ] = None,
    freeze: Annotated[
        list[str] | None, repeated(metavar="VAR", help="Keep this table of the structure.")
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="Fit the structure's gates as gates, not as full tables.")
    ] = False,
    bootstrap: Annotated[
        int, Option(metavar="N", help="Resample so many times, for each arc's confidence.")
    ] = 0,
    average: Annotated[
        float | None,
        optional_number("SHARE", "Keep the arcs that this share of the resamples has; or half."),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop then, and keep the best network so far.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="FILE", help="Save EM's progress here, and resume from it.")
    ] = None,
    time: Time = None,
    sequence: SequenceColumn = None,
    lags: Annotated[
        int | None, Option(metavar="N", help="How many steps back an arc may reach; by default, 1.")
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
    bnframe learn data.csv model.json --continuous
    bnframe learn data.csv model.bif --structure arcs.txt --hidden Employed:2
    bnframe learn trials.csv model.bif --intervened Set --keep-counts
    bnframe learn visits.csv model.json --time Date --sequence Patient
    """
    # Whatever is wrong with the output is found before the long run, not after.
    exporter = exporter_for(out, target_format)
    check_writable(out)
    check_is_another_file(out, data)
    if json and is_standard_output(out):
        raise BadParameter("--json and the network cannot both go to standard output")
    is_over_time = (time, sequence, lags) != (None, None, None)
    if is_over_time and DYNAMIC not in declared_kinds(exporter.component):
        remedy = what_would_work(frozenset({DYNAMIC}), exporter)
        raise DeclinedError(f"{exporter.name} cannot hold a dynamic network{remedy}")
    if not is_over_time and Gaussian.kind not in declared_kinds(exporter.component):
        _refuse_numbers(exporter, data, model, weights, table)
    if update is True:
        _check_has_counts(model)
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
                compact=compact,
                bootstrap=bootstrap,
                time_limit=time_limit,
                checkpoint=checkpoint,
                client=scheduler,
                time=time,
                sequence=sequence,
                lags=lags,
                only=only,
                test=test,
                average=False if average is None else average,
                intervened=intervened,
                keep_counts=keep_counts,
                **model.read(),
                **table.read(),
            )
    except Interrupted as interruption:
        partial = _unused_name(out, ".partial", extension(out))
        try:
            bnframe.save(interruption.network, partial, format=target_format)
        except DeclinedError:
            partial = _keep_as_json(interruption.network, out, ".partial")
        display.notify("interrupted", f"the best network so far is in {partial}")
        raise Exit(130) from None
    keep_names_verbatim(result.network)
    try:
        losses = bnframe.save(result.network, out, format=target_format)
    except DeclinedError:
        kept = _keep_as_json(result.network, out)
        display.notify("note", f"the learnt network is in {kept}, which `bnframe convert` can read")
        raise
    for note in result.notes:
        display.notify("note", note)
    if json:
        notes = [with_flags(note) for note in result.notes]
        display.as_json(result.to_dict() | {"notes": notes, "losses": losses})
    elif not is_standard_output(out):
        _show_result(result, model.score, out)


def _check_has_counts(model: ModelFlags) -> None:
    """Refuse --update with no number, unless the structure says itself what it is worth."""
    structure = read_structure(model.structure, model.encoding)
    if isinstance(structure, bnframe.Network) and not has_counts(structure):
        raise BadParameter(
            f"{model.structure} has kept no counts; say how many rows its tables are worth, as in "
            "--update 1000"
        )


def _refuse_numbers(
    exporter: Entry, data: str, model: ModelFlags, weights: str | None, table: TableFlags
) -> None:
    """Refuse a job that would give continuous variables to a format that cannot hold them.

    A network with no arcs shows quickly which columns those are. A structure has variables of its
    own and a pipe can be read only once, so with either the refusal has to wait.
    """
    can_be_read_twice = Path(data).is_file() or Path(data).is_dir()
    if not model.continuous or model.structure or not can_be_read_twice:
        return
    with display.working(), collected_warnings():
        no_arcs = bnframe.learn(
            data,
            structure=[],
            continuous=True,
            weights=weights,
            ignore=model.ignore or (),
            encoding=model.encoding,
            max_memory=model.max_memory,
            **table.read(),
        ).network
    numbers = [name for name, variable in no_arcs.items() if variable.continuous]
    if numbers:
        raise DeclinedError(
            f"{exporter.name} cannot hold continuous variables, such as {listing(numbers, 3)}"
            f"{what_would_work(no_arcs.kinds, exporter)}, or leave out --continuous"
        )


def _keep_as_json(network: bnframe.Network, out: str, mark: str = "") -> str:
    """Save a network that the output's format has declined, and give the file's name."""
    name = _unused_name(out, mark, ".json")
    bnframe.save(network, name)
    return name


def _unused_name(out: str, mark: str, suffix: str) -> str:
    """A name beside the output that no file has yet, such as model.partial.bif."""
    stem = "network"
    if not is_standard_output(out):
        stem = out.removesuffix(".gz")
        stem = stem[: len(stem) - len(extension(out))]  # which may be in another letter case
    name = f"{stem}{mark}{suffix}"
    number = 1
    while Path(name).exists():
        number += 1
        name = f"{stem}{mark}{number}{suffix}"
    return name


def _show_result(result: Learnt, score: str, out: str) -> None:
    size = display.network_size(result.network)
    display.line(f"Learnt by {result.learner} from {counted(result.rows, 'row')}: {size}.")
    fit = f"Log-likelihood {result.log_likelihood:.3f}, {score} {result.score:.3f}"
    iterations = len(result.trace) - 1
    if iterations > 0:
        fit += f", after {counted(iterations, 'iteration')}"
    display.line(f"{fit}.")
    if result.undecided:
        arcs = listing((f"{parent} - {child}" for parent, child in result.undecided), 12)
        display.line(f"The data cannot decide the direction of {arcs}.")
    if result.bootstrap_arcs:
        _show_bootstrap(result.bootstrap_arcs)
    display.line(f"Wrote {out}.")


def _show_bootstrap(arcs: Sequence[BootstrapArc]) -> None:
    rows = []
    for arc in arcs:
        if arc.in_network or arc.confidence >= _LEAST_CONFIDENCE_SHOWN:
            shares = f"{arc.confidence:.2f}", f"{arc.direction:.2f}" if arc.confidence else "-"
            comment = "" if arc.in_network else "(not in the network)"
            rows.append((f"{arc.parent} -> {arc.child}", *shares, comment))
    if rows:
        display.table(["arc", "confidence", "direction", ""], rows, right=(1, 2))
