"""The arguments and flags that several commands share.

Flags that go together are the fields of a dataclass, whose methods turn them into what the Python
interface takes. `command` lets a command have such a group as one parameter.
"""

import dataclasses
import functools
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from bnframe.cli.messages import keep_verbatim
from bnframe.core.errors import warn
from bnframe.core.network import Network
from bnframe.files.streams import is_same_file, is_standard_output
from bnframe.files.transfer import load
from bnframe.hooks.options import Settings
from bnframe.kinds.unrolling import taken_as_dynamic

_NO_NUMBER = "true"
_NUMBER = re.compile(r"(?i)\s*[-+]?((\d(_?\d)*(\.\d*)?|\.\d+)(e[-+]?\d+)?%?|inf|infinity|nan)\s*")

Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of whatever is random.")]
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
Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help="What separates cells: a character, tab or space.")
]
HeaderRow = Annotated[
    int | None, Option(metavar="N", help="The header's line, from 1; 0 if there is none.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")]
Allow = Annotated[
    list[str] | None,
    Option(
        metavar="KIND",
        help="With --strict, pass this kind of loss, such as order.",
        show_default=False,
    ),
]
Steps = Annotated[
    int | None, Option(metavar="N", help="For a dynamic network, the number of steps, from step 0.")
]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of times, where each row is a step.")
]
SequenceColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that tells several sequences apart.")
]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")]
Intervened = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column that names what an experiment set in each row."),
]
Test = Annotated[
    str | None,
    Option(metavar="NAME", help="The test of independence; `bnframe plugins` lists them."),
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Plot the result, as .svg, .png or .pdf.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Variables = Annotated[list[str] | None, Argument(metavar="VAR", help="By default, all.")]
Data = Annotated[
    str, Argument(metavar="DATA", help="CSV, TSV, ARFF, Parquet, xlsx, or a folder of them.")
]


def repeated(*flags: str, metavar: str, help: str) -> Any:
    """An option that may be given several times."""
    return Option(*flags, metavar=metavar, help=help, show_default=False)


def optional_number(metavar: str, help: str) -> Any:
    """An option whose number may be left out. It is then True."""
    return Option(metavar=f"[{metavar}]", help=help, parser=_number_or_true, show_default=False)


def with_bare_flags_filled(options: Iterable[Any], arguments: list[str]) -> list[str]:
    """The arguments, with a value for each `optional_number` that has none, as typer needs."""
    flags = set()
    for option in options:
        if getattr(option.type, "func", None) is _number_or_true:
            flags.update(option.opts)
    filled = list(arguments)
    for place, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""])):
        if argument in flags and not _NUMBER.fullmatch(following):
            filled[place] = f"{argument}={_NO_NUMBER}"
    return filled


def _number_or_true(text: Any) -> float | bool:
    if text == _NO_NUMBER:
        return True
    if not _NUMBER.fullmatch(str(text)):
        raise BadParameter(f"{text!r} is not a number")
    return float(text[:-1]) / 100 if str(text).endswith("%") else float(text)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as a parameter, which typer then sees as its fields."""
    parameters = []  # what typer sees
    groups: dict[str, tuple[Any, list[str]]] = {}  # each dataclass, and the names of its fields
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        annotation: Any = parameter.annotation
        if dataclasses.is_dataclass(parameter.annotation):
            fields = inspect.signature(annotation, eval_str=True).parameters
            groups[name] = (annotation, list(fields))
            parameters += list(fields.values())
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        instances = {}
        for name, (group, field_names) in groups.items():
            values = {field: arguments.pop(field) for field in field_names}
            instances[name] = group(**values)
        function(**arguments, **instances)

    # Only keyword parameters may have defaults in any order.
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def assignment(text: str, form: str, names: Collection[str] = ()) -> tuple[str, str]:
    """Split at the first `=` that ends a known name, since names and states may hold one too."""
    equals_signs = [position for position in range(1, len(text)) if text[position] == "="]
    if not equals_signs:
        raise BadParameter(f"expected {form}, not {text!r}")

    for position in equals_signs:
        name, value = text[:position], text[position + 1 :]
        if name in names:
            return name, value

    # No known name matches, so split at the first sign and allow spaces around it.
    first = equals_signs[0]
    return text[:first].strip(), text[first + 1 :].strip()


def listed(texts: Iterable[str] | None, names: Collection[str] = ()) -> list[str]:
    """Names given one by one, or several at once with commas. A known name is never split."""
    result = []
    for text in texts or ():
        if text in names:
            result.append(text)
        else:
            result += [part.strip() for part in text.split(",")]
    return result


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
    """The options given with `-o`, by name."""
    return dict(assignments(texts, "-o KEY=VALUE"))


def check_is_another_file(out: str, given: str) -> None:
    """Refuse to write a network over rows, or rows over a network. A workbook can hold either."""
    if is_same_file(out, given):
        raise BadParameter(f"{out} is an input too, and would be lost; name another file for OUT")


def check_plot(out: str | None) -> None:
    """Refuse a file for --plot that cannot be written, before the work starts."""
    if out is not None:
        from bnframe.drawing.picture import format_for

        if is_standard_output(out):
            raise BadParameter("--plot needs a file, since the figures go to standard output")
        format_for(out)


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
    steps: Steps = None
    _unrolls = True  # With no annotation, this is no flag.

    def take_steps(self) -> int | None:
        """The number of steps, for a command that runs them itself. `load` then does not unroll."""
        self._unrolls = False
        return self.steps

    def take_encoding(self) -> str | None:
        """--encoding, for a command's rows, which need it far more often than a network does."""
        encoding, self.encoding = self.encoding, None
        return encoding

    def load(self, options: dict[str, object] | None = None, **strictness: Any) -> Network:
        """Read it, taking the importer's options out of `options`. With --steps, unroll it."""
        _refuse_model_string(self.path)
        options = {} if options is None else options
        importer_keys = [key for key in options if key.startswith("importer.")]
        importer_options = {key: options.pop(key) for key in importer_keys}
        network = load(
            self.path,
            format=self.source_format,
            options=importer_options,
            normalize=self.normalize,
            encoding=self.encoding,
            **strictness,
        )
        keep_names_verbatim(network)
        if self.steps is None:
            return network
        return network.unroll(self.steps) if self._unrolls else taken_as_dynamic(network)

    def load_alone(self, texts: Iterable[str] | None) -> Network:
        """Read it, for a command whose only options are the importer's."""
        options = options_from(texts)
        return self.load(
            {f"importer.{key.removeprefix('importer.')}": options[key] for key in options}
        )


def _refuse_model_string(path: str) -> None:
    # Path.exists would raise for a text that is too long to be a file's name.
    if os.path.exists(path):  # noqa: PTH110
        return
    from bnframe.learning.arcs import is_model_string

    if is_model_string(path):
        raise BadParameter(
            "a model string has arcs but no tables; `learn --structure` fits them to rows"
        )


@dataclass
class ScenarioFlags:
    """A table of scenarios, and how to read it."""

    scenarios: Annotated[
        str | None,
        Option(metavar="FILE", help="A table with a row of findings for each named scenario."),
    ] = None
    delimiter: Delimiter = None
    header_row: HeaderRow = None
    sheet: Sheet = None

    def read(self, file: NetworkFile) -> dict[str, Any]:
        """The keywords for reading the table. If there is one, --encoding is for that."""
        keywords = {key: value for key, value in vars(self).items() if key != "scenarios"}
        if self.scenarios is None:
            if any(value is not None for value in keywords.values()):
                raise BadParameter("--delimiter, --header-row and --sheet are for --scenarios")
            return {}
        keywords["encoding"] = file.take_encoding()
        return keywords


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
    """Options, the seed and the memory budget, with the choice of a backend."""

    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The inference backend.")
    ] = "auto"

    def engine(self, file: NetworkFile, queries: int = 1) -> Any:
        """Load the network, and prepare it for about so many queries."""
        from bnframe.querying.engine import engine_for

        network, settings = self.open(file)
        return engine_for(network, self.backend, settings, queries)


@dataclass
class TableFlags:
    """How to read a table."""

    delimiter: Delimiter = None
    header_row: HeaderRow = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")
    ] = None
    sheet: Sheet = None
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
        Literal["error", "missing"],
        Option(metavar="error|missing", help="What a cell that is no state counts as."),
    ] = "error"

    def read(self) -> dict[str, Any]:
        """The flags, as keyword arguments."""
        return vars(self) | {
            "categorical": self.categorical or (),
            "numeric": self.numeric or (),
            "missing": listed(self.missing) if self.missing else None,
        }
