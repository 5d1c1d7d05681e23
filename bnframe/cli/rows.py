"""`sample`, `predict` and `impute`."""

from typing import Annotated

from typer import Argument, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Data,
    FindingFlags,
    MaxMemory,
    NetworkFile,
    Scheduler,
    Seed,
    TableFlags,
    check_is_another_file,
    command,
    listed,
    repeated,
)

Out = Annotated[
    str, Argument(metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx file, or a folder.")
]


@command
def sample(
    file: NetworkFile,
    out: Out,
    rows: Annotated[int, Option("--rows", "-n", metavar="N", help="How many rows to draw.")],
    findings: FindingFlags,
    seed: Seed = 0,
    max_memory: MaxMemory = "4GiB",
    scheduler: Scheduler = None,
    backend: Annotated[
        str,
        Option("--backend", "-b", metavar="NAME", help="The backend that applies the findings."),
    ] = "auto",
) -> None:
    """Write synthetic rows, from the prior or exactly from a posterior.

    \b
    bnframe sample burglary.bif rows.csv -n 10000 --seed 1
    bnframe sample burglary.bif alarms.parquet -n 10000 -e Alarm=yes
    """
    check_is_another_file(out, file.path)
    network = file.load()
    with display.working():
        bnframe.sample(
            network,
            rows,
            out=out,
            seed=seed,
            max_memory=max_memory,
            client=scheduler,
            backend=backend,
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
) -> None:
    """Add each row's posterior, likeliest state and log-probability.

    A continuous target gets its posterior mean and standard deviation.

    \b
    bnframe predict model.bif applicants.csv scored.csv -t Repays
    """
    check_is_another_file(out, file.path)
    engine, encoding = _engine_and_encoding(file, flags)
    with display.working():
        targets = listed(target, engine.network)
        engine.predict(data, targets, out=out, encoding=encoding, client=scheduler, **table.read())


@command
def impute(
    file: NetworkFile,
    data: Data,
    out: Out,
    table: TableFlags,
    flags: BackendFlags,
    scheduler: Scheduler = None,
) -> None:
    """Fill a table's blanks from the other cells of their rows.

    A blank gets its likeliest state or, in a column of numbers, its posterior mean. Every other
    cell stays as it is.

    \b
    bnframe impute model.json survey.csv filled.csv
    """
    check_is_another_file(out, file.path)
    engine, encoding = _engine_and_encoding(file, flags)
    with display.working():
        engine.impute(data, out=out, encoding=encoding, client=scheduler, **table.read())


def _engine_and_encoding(
    file: NetworkFile, flags: BackendFlags
) -> tuple["bnframe.Engine", str | None]:
    """--encoding is for the rows here, which need it far more often than a network does."""
    encoding, file.encoding = file.encoding, None
    return flags.engine(file, queries=1), encoding
