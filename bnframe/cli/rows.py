"""`sample`, `predict` and `impute`."""

from typing import Annotated, Any

from typer import Argument, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Data,
    NetworkFile,
    Scheduler,
    SequenceColumn,
    TableFlags,
    Time,
    check_is_another_file,
    command,
    listed,
    repeated,
)
from bnframe.cli.findings import FindingFlags
from bnframe.core.errors import note

Out = Annotated[
    str, Argument(metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx file, or a folder.")
]


@command
def sample(
    file: NetworkFile,
    out: Out,
    rows: Annotated[
        int, Option("--rows", "-n", metavar="N", help="How many rows to draw, or sequences.")
    ],
    findings: FindingFlags,
    flags: BackendFlags,
    scheduler: Scheduler = None,
) -> None:
    """Draw synthetic rows from a network.

    With findings, the rows come from the posterior.

    \b
    bnframe sample examples/burglary.bif rows.csv -n 10000 --seed 1
    bnframe sample examples/burglary.bif alarms.parquet -n 10000 -e Alarm=yes
    bnframe sample examples/umbrella.xdsl days.csv -n 20 --steps 100
    """
    check_is_another_file(out, file.path)
    steps = file.take_steps()
    network, settings = flags.open(file)
    with display.working():
        bnframe.sample(
            network,
            rows,
            out=out,
            client=scheduler,
            backend=flags.backend,
            steps=steps,
            **vars(settings),
            **findings.read(network),
        )


@command
def predict(
    file: NetworkFile,
    data: Data,
    out: Out,
    target: Annotated[
        list[str], repeated("--target", "-t", metavar="VAR", help="A variable to predict.")
    ],
    table: TableFlags,
    flags: BackendFlags,
    scheduler: Scheduler = None,
    time: Time = None,
    sequence: SequenceColumn = None,
    filtered: Annotated[
        bool, Option("--filtered", help="Give each step's beliefs from only the steps so far.")
    ] = False,
) -> None:
    """Add each row's posterior and likeliest state to a table.

    A continuous target gets its posterior mean and standard deviation. For a dynamic network, each
    row is a step, and its beliefs are given its whole sequence.

    \b
    bnframe predict model.bif applicants.csv scored.csv -t Repays
    bnframe predict examples/umbrella.xdsl days.csv scored.csv -t Rain --time Day
    """
    check_is_another_file(out, file.path)
    if filtered or time or sequence:
        _leave_steps_to_table(file)
    encoding = file.take_encoding()
    engine = flags.engine(file, queries=1)
    with display.working():
        targets = listed(target, engine.network)
        keywords: dict[str, Any] = table.read() | {
            "time": time,
            "sequence": sequence,
            "filtered": filtered,
        }
        engine.predict(data, targets, out=out, encoding=encoding, client=scheduler, **keywords)


@command
def impute(
    file: NetworkFile,
    data: Data,
    out: Out,
    table: TableFlags,
    flags: BackendFlags,
    scheduler: Scheduler = None,
    time: Time = None,
    sequence: SequenceColumn = None,
) -> None:
    """Fill a table's blanks with their best guesses.

    A blank gets its likeliest state or, in a column of numbers, its posterior mean. Every other
    cell stays as it is. For a dynamic network, a blank is filled from its whole sequence.

    \b
    bnframe impute model.json survey.csv filled.csv
    """
    check_is_another_file(out, file.path)
    if time or sequence:
        _leave_steps_to_table(file)
    encoding = file.take_encoding()
    engine = flags.engine(file, queries=1)
    with display.working():
        keywords: dict[str, Any] = table.read() | {"time": time, "sequence": sequence}
        engine.impute(data, out=out, encoding=encoding, client=scheduler, **keywords)


def _leave_steps_to_table(file: NetworkFile) -> None:
    if file.take_steps() is not None:
        note(
            "the table says how many steps there are, and not --steps; to forecast, add a row that "
            "has only a later time"
        )
