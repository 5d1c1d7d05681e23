"""Arguments that several commands share, in groups that each know how to be used."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from bnframe.cli.messages import keep_verbatim
from bnframe.core.errors import QueryError, warn
from bnframe.core.network import Network
from bnframe.files.transfer import load
from bnframe.hooks.options import Settings

Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Seed = Annotated[int, Option(help="The seed of whatever is random.")]
MaxMemory = Annotated[str, Option(metavar="SIZE", help="Refuse work that needs more.")]
Options = Annotated[
    list[str] | None,
    Option(
        "--option", "-o", metavar="KEY=VALUE", help="Set an option; `bnframe plugins` lists them."
    ),
]
From = Annotated[str | None, Option("--from", metavar="FORMAT", help="Read as this format.")]
To = Annotated[str | None, Option("--to", metavar="FORMAT", help="Write this format.")]
Normalize = Annotated[bool, Option("--normalize", help="Scale rows that do not sum to 1.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text's encoding, if not guessed.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Data = Annotated[
    str, Argument(metavar="DATA", help="CSV, TSV, ARFF, Parquet, xlsx, or a folder of them.")
]


def repeated(*flags: str, metavar: str, help: str) -> Any:
    """An option that may be given several times."""
    return Option(*flags, metavar=metavar, help=help, show_default=False)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as a parameter, which typer then sees as its fields."""
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(function)
    def run(**given: Any) -> None:
        made = {
            name: groups[name](**{key: given.pop(key) for key in fields[name]}) for name in groups
        }
        function(**given, **made)

    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def assignment(text: str, form: str, names: Collection[str] = ()) -> tuple[str, str]:
    """Split at the first `=` that ends a known name, since names and states may hold one too."""
    splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "=" and at]
    if not splits:
        raise BadParameter(f"expected {form}, not {text!r}")
    return next((split for split in splits if split[0] in names), tuple(map(str.strip, splits[0])))  # type: ignore[return-value]


def listed(texts: Iterable[str] | None, names: Collection[str] = ()) -> list[str]:
    """Names given one by one, or several at once with commas."""
    parts = ([text] if text in names else map(str.strip, text.split(",")) for text in texts or ())
    return [name for part in parts for name in part]


def assignments(
    texts: Iterable[str] | None, form: str, names: Collection[str] = ()
) -> dict[str, str]:
    """The values of a repeated flag such as `-o KEY=VALUE`, by name."""
    values: dict[str, str] = {}
    for text in texts or ():
        name, value = assignment(text, form, names)
        if values.get(name, value) != value:
            warn(f"{form.split()[0]} {name} is given twice; only the last, {value}, is used")
        values[name] = value
    return values


def options_from(texts: Iterable[str] | None) -> dict[str, object]:
    return dict(assignments(texts, "-o KEY=VALUE"))


def keep_names_verbatim(network: Network) -> None:
    """Keep messages from rewriting a variable or state whose name looks like a keyword."""
    for name, variable in network.items():
        keep_verbatim((name, *variable.states))


@dataclass
class NetworkFile:
    """The network that a command is about."""

    path: Annotated[str, Argument(metavar="NET", help="A network file, in any format.")]
    source_format: From = None
    normalize: Normalize = False
    encoding: Encoding = None

    def load(self, options: dict[str, object] | None = None) -> Network:
        """Read it, taking the importer's options out of `options`."""
        keys = [key for key in options or () if key.startswith("importer.")]
        own = {key: options.pop(key) for key in keys} if options else {}
        network = load(
            self.path,
            format=self.source_format,
            options=own,
            normalize=self.normalize,
            encoding=self.encoding,
        )
        keep_names_verbatim(network)
        return network


@dataclass
class FindingFlags:
    """What is known."""

    evidence: Annotated[
        list[str] | None,
        repeated("--evidence", "-e", metavar="VAR=STATE", help="VAR was observed."),
    ] = None
    likelihood: Annotated[
        list[str] | None,
        repeated(metavar="VAR=W,W", help="Weigh VAR's states (Pearl's virtual evidence)."),
    ] = None
    fixed: Annotated[
        list[str] | None, repeated(metavar="VAR=P,P", help="Fix VAR's posterior (Jeffrey's rule).")
    ] = None
    do: Annotated[list[str] | None, repeated(metavar="VAR=STATE", help="Intervene on VAR.")] = None
    case: Annotated[
        list[str] | None, repeated(metavar="FILE", help="Findings, as JSON or UAI evidence.")
    ] = None

    def read(self, network: Network) -> Any:
        """The findings, as keyword arguments."""
        from bnframe.files.cases import KINDS, read_case

        findings: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}

        def add(kind: str, name: str, value: Any) -> None:
            if findings[kind].setdefault(name, value) != value:
                raise QueryError(f"{name} is given twice, as {findings[kind][name]} and as {value}")

        for path in self.case or ():
            for kind, own in read_case(path, network).items():
                for name, value in own.items():
                    add(kind, name, value)
        for kind in ("evidence", "do"):
            for text in getattr(self, kind) or ():
                name, value = assignment(text, f"--{kind} VAR=STATE", network)
                # A blank is missing in a record, but here it is a slip, such as an unset $STATE.
                state = network[name].index(value)
                add(kind, name, value if network[name].edges else network[name].states[state])
        for kind in ("likelihood", "fixed"):
            for text in getattr(self, kind) or ():
                name, value = assignment(text, f"--{kind} VAR=0.8,0.2", network)
                add(kind, name, value.split(","))
        return findings


@dataclass
class Tuning:
    """Options, the seed and the memory budget."""

    option: Options = None
    seed: Seed = 0
    max_memory: MaxMemory = "4GiB"

    def open(self, file: NetworkFile) -> tuple[Network, Settings]:
        """A network, and the settings that are left for the work on it."""
        options = options_from(self.option)
        return file.load(options), Settings.of(options, self.seed, self.max_memory)


@dataclass
class BackendFlags(Tuning):
    """The same, with the choice of a backend."""

    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The inference backend.")
    ] = "auto"

    def engine(self, file: NetworkFile, queries: int = 1) -> Any:
        from bnframe.querying.engine import engine_for

        network, settings = self.open(file)
        return engine_for(network, self.backend, settings, queries)


@dataclass
class TableFlags:
    """How to read a table."""

    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="What separates cells: a character, tab or space.")
    ] = None
    header_row: Annotated[
        int | None, Option(metavar="N", help="The header's line, from 1; 0 if there is none.")
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        repeated(metavar="COLUMN", help="A column of codes: each text is a state, as written."),
    ] = None
    numeric: Annotated[
        list[str] | None, repeated(metavar="COLUMN", help="A column of numbers, for intervals.")
    ] = None
    missing: Annotated[
        list[str] | None,
        repeated(metavar="TEXT", help="Cells that are missing, in place of ? and NA."),
    ] = None
    unknown: Annotated[
        Literal["error", "missing"], Option(help="What a cell that is no state is.")
    ] = "error"

    def read(self) -> dict[str, Any]:
        """The flags, as keyword arguments."""
        return vars(self) | {
            "categorical": self.categorical or (),
            "numeric": self.numeric or (),
            "missing": listed(self.missing) if self.missing else None,
        }
